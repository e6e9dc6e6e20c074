//! The compute constructs, and the size of their teams.

use omplower_ir::{
    Build, Builder, Clause, ClauseKind, Clauses, Construct, Directive, Module, Op, Region, Type,
    Value, key,
};

use super::grid::Grid;
use super::{Gangs, Rewriter};
use crate::rewrite::block;

impl Rewriter<'_> {
    /// Who runs the body of a compute construct.
    pub(super) fn gangs_of(&self, module: &Module, construct: &Construct) -> Gangs {
        let Construct { directive, clauses, body } = construct;
        let counts = clauses.get(key::NumGangs).map(Vec::as_slice);
        let has_shared_work = body.is_some_and(|body| self.plan.has_shared_work(body));
        match (directive, counts) {
            (Directive::AccKernels, _) => Gangs::OnDemand {
                most: counts.and_then(<[Value]>::first).copied(),
                condition: clauses.get(key::If).copied(),
            },
            (Directive::AccSerial, _) => Gangs::One,
            (_, Some(&[count])) if module.as_int(count) == Some(1) => Gangs::One,
            (_, Some([_])) => Gangs::Team,
            (_, Some(_)) => Gangs::Grid,
            // More gangs would only repeat the work, and programs count on their being one.
            (_, None) if !has_shared_work => Gangs::One,
            (_, None) => Gangs::Team,
        }
    }

    pub(super) fn compute(
        &mut self,
        b: &mut Builder,
        clauses: &mut Clauses,
        mut body: Region,
        gangs: Gangs,
    ) {
        let counts = clauses.take(key::NumGangs).unwrap_or_default();
        let counts: Vec<Value> = counts.into_iter().map(|count| bounded(b, count)).collect();
        let condition = clauses.take(key::If);
        let is_team = matches!(gangs, Gangs::Team | Gangs::Grid);
        if gangs == Gangs::Grid || self.plan.asks_for_grid(body) {
            let work = body;
            body = b.region(Op::Terminator, |b| {
                let grid = if is_team { Grid::of_team(b, &counts) } else { Grid::of_one(b) };
                grid.run(b, work);
            });
        }

        let kinds = [ClauseKind::Private, ClauseKind::Firstprivate, ClauseKind::Reduction];
        let copies = clauses.take_kinds(&kinds);
        if is_team {
            let most = counts.into_iter().reduce(|product, count| b.mul(product, count));
            let team = self.team(b, most, condition);
            let body = self.postponed.around(b, body);
            b.construct(Directive::Parallel, team.into_iter().chain(copies), Some(body));
        } else {
            block(b, copies, body);
        }
    }

    /// The clauses of an `omp.parallel` with a thread for each core, but no more than `most`.
    pub(super) fn team(
        &mut self,
        b: &mut Builder,
        most: Option<Value>,
        condition: Option<Value>,
    ) -> Vec<Clause> {
        let threads = Clause::NumThreads(self.threads(b, most));
        [threads].into_iter().chain(condition.map(Clause::If)).collect()
    }

    pub(super) fn threads(&mut self, b: &mut Builder, most: Option<Value>) -> Value {
        let cores = *self.cores.get_or_insert_with(|| b.module_mut().new_param(Type::I64));
        most.map_or(cores, |most| b.smin(cores, most))
    }
}

/// A number of gangs as a positive `i64`, so small that the product of three does not overflow.
pub(super) fn bounded(b: &mut Builder, count: Value) -> Value {
    let count = b.resize(count, Type::I64);
    let count = b.smax(count, 1);
    b.smin(count, 1 << 20)
}
