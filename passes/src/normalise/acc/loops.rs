//! `acc.loop`. Gangs take fixed parts of the iterations, and do not wait for one another.

use omplower_ir::{
    Axis, Bound, Build, Builder, Clause, ClauseKind, Clauses, Def, Dimension, Directive,
    GangArgument, IntPredicate, Level, Loop, MayFork, Module, Op, Parallelism, Rank, Reduction,
    Schedule, ScheduleKind, Span, Storage, Type, Value, key,
};

use super::compute::bounded;
use super::grid::Row;
use super::plan::Choice;
use super::{Gangs, Rewriter};
use crate::analysis::base_of;
use crate::optimise::share::{AS_MARKED, INSIDE_SHARED, NOT_SHARED};
use crate::rewrite::block;

/// What a `gang` clause asks for.
#[derive(Clone, Copy)]
struct Split {
    dimension: u32,
    most: Option<Value>,
    chunk: Option<Value>,
}

impl Rewriter<'_> {
    /// Appends `nest` with the levels that `clauses` call for.
    pub(super) fn acc_loop(
        &mut self,
        b: &mut Builder,
        nest: Loop,
        clauses: &mut Clauses,
        gangs: Gangs,
    ) {
        let (split, loc) = (take_split(clauses), b.cursor().loc);
        match (self.plan.choice(nest.body), gangs) {
            (None, _) => {}
            (Some(Choice::Open { independent }), Gangs::OnDemand { most, condition }) => {
                let most = most.map(|most| bounded(b, most));
                let mut threads = self.threads(b, most);
                if let Some(condition) = condition {
                    threads = b.select(condition, threads, 1);
                }
                return leave_open(b, nest, clauses, MayFork { independent, threads });
            }
            (Some(Choice::InOrder(reason)), Gangs::OnDemand { .. }) => {
                self.found.did_not(loc, NOT_SHARED, reason.into());
            }
            (Some(_), _) if split.is_some() => {
                self.found.did(loc, AS_MARKED);
            }
            (Some(_), Gangs::OnDemand { .. }) => {
                let reason = "it asks for other levels, or one inside it has the gangs";
                self.found.did_not(loc, NOT_SHARED, reason.into());
            }
            (Some(_), _) => self.found.did(loc, INSIDE_SHARED),
        }
        match (split, gangs) {
            (Some(split), Gangs::OnDemand { most, condition }) => {
                let most = split.most.or(most).map(|most| bounded(b, most));
                let team = self.team(b, most, condition);
                let body = b.region(Op::Terminator, |b| {
                    self.levels(b, nest, clauses, Some(split), Gangs::Team);
                });
                let body = self.postponed.around(b, body);
                b.construct(Directive::Parallel, team, Some(body));
            }
            (Some(Split { dimension: 2.., .. }), Gangs::Team) | (_, Gangs::One) => {
                self.levels(b, nest, clauses, None, gangs);
            }
            (split, _) => self.levels(b, nest, clauses, split, gangs),
        }
    }

    fn levels(
        &mut self,
        b: &mut Builder,
        mut nest: Loop,
        clauses: &mut Clauses,
        split: Option<Split>,
        gangs: Gangs,
    ) {
        use ClauseKind::{Collapse, Firstprivate, Lastprivate, Private, Tile, Vector, Worker};
        let team_split = split.filter(|_| gangs == Gangs::Team);
        let mut levels: Vec<Level> = team_split.map(worksharing).into_iter().collect();
        clauses.take_flag(Worker);
        if clauses.take_flag(Vector) {
            levels.push(Level { directive: Directive::Simd, clauses: Clauses::default() });
        } else if levels.is_empty() {
            clauses.take_flag(Collapse);
            levels.push(Level { directive: Directive::Canonical, clauses: Clauses::default() });
        }
        levels[0].clauses.append(&mut clauses.take_kinds(&[Collapse, Tile, Private, Lastprivate]));

        // A team's reduction is repeatable, and a block's is safe whoever else combines.
        let mut held = clauses.take_kinds(&[Firstprivate]);
        for mut reduction in clauses.take_all(key::Reduction) {
            let mut is_own = self.is_own(b.module(), reduction, gangs);
            if !is_own && team_split.is_none() {
                is_own = self.postponed.redirect(b.module_mut(), &mut reduction);
            }
            let last = levels.len() - 1;
            let site = match levels[last].directive {
                _ if !is_own && team_split.is_some() => Some(0),
                Directive::Simd | Directive::Canonical if is_own => Some(last),
                _ => None,
            };
            let has_lanes = levels[last].directive == Directive::Simd && site != Some(last);
            let reduction =
                if has_lanes { pass_to_lanes(b, reduction, &mut levels[last]) } else { reduction };
            site.map_or(&mut held, |site| &mut levels[site].clauses)
                .push(Clause::Reduction(reduction));
        }

        nest.levels = levels;
        let emit = |b: &mut Builder| match split.filter(|_| team_split.is_none()) {
            Some(split) => split_along_row(b, nest, split),
            None => _ = b.emit(Op::Loop(Box::new(nest))),
        };
        if held.is_empty() {
            return emit(b);
        }
        let body = b.region(Op::Terminator, emit);
        block(b, held, body);
    }

    /// Whether each gang is known to have its own original of `reduction`. What a recipe reduces
    /// may be a private descriptor of shared data.
    fn is_own(&self, module: &Module, reduction: Reduction, gangs: Gangs) -> bool {
        let original = reduction.binding.original;
        let root = base_of(module, original.address);
        !matches!(gangs, Gangs::Team | Gangs::Grid)
            || self.own.contains(&root) && matches!(original.storage, Storage::Type(_))
    }
}

/// Appends `nest` as a loop in order, which the optimiser may share.
fn leave_open(b: &mut Builder, mut nest: Loop, clauses: &mut Clauses, offer: MayFork) {
    use ClauseKind::{Collapse, Firstprivate, Lastprivate, Private, Reduction};
    clauses.take_flag(Collapse);
    let mut kept = clauses.take_kinds(&[Private, Firstprivate, Lastprivate, Reduction]);
    kept.push(Clause::MayFork(offer));
    nest.levels = vec![Level { directive: Directive::Canonical, clauses: kept }];
    b.emit(Op::Loop(Box::new(nest)));
}

fn take_split(clauses: &mut Clauses) -> Option<Split> {
    let Parallelism::Gang(dimension) = clauses.iter().filter_map(Clause::parallelism).max()? else {
        return None;
    };
    let mut split = Split { dimension, most: None, chunk: None };
    for argument in clauses.take(key::Gang)? {
        match argument {
            GangArgument::Num { count } => split.most = Some(count),
            GangArgument::Static { chunk } => split.chunk = chunk,
            GangArgument::Dim { .. } => {}
        }
    }
    Some(split)
}

fn worksharing(Split { chunk, .. }: Split) -> Level {
    let schedule = Schedule { monotonicity: None, simd: false, kind: ScheduleKind::Static, chunk };
    let clauses = [Clause::Schedule(schedule), Clause::Nowait, Clause::PrivateOriginals];
    Level { directive: Directive::For, clauses: clauses.into_iter().collect() }
}

/// Gives the body's copy to the `lanes`, and gives the reduction into which they then combine.
fn pass_to_lanes(b: &mut Builder, mut reduction: Reduction, lanes: &mut Level) -> Reduction {
    let mut inner = reduction;
    inner.binding.original.address = b.module_mut().new_param(Type::PTR);
    reduction.binding.copy = Def(inner.binding.original.address);
    lanes.clauses.push(Clause::Reduction(inner));
    reduction
}

/// Runs this gang's part of the outermost dimension, dealt as a static schedule deals it.
fn split_along_row(b: &mut Builder, mut nest: Loop, split: Split) {
    let Row { position, length } = Row::current(b, split.dimension);
    let axis = Axis::measure(b, nest.dimensions[0]);
    let run = |b: &mut Builder, first: Value, size: Value| {
        nest.dimensions[0] = axis.part(b, first, size);
        b.emit(Op::Loop(Box::new(nest)));
    };
    let Some(chunk) = split.chunk else {
        let whole = Span { first: b.int(Type::I64, 0), end: axis.trips };
        let part = whole.even_share(b, Rank { number: position, count: length });
        let (first, size) = (part.first, part.length(b));
        let is_some = b.icmp(IntPredicate::Ne, size, 0);
        return b.if_then(is_some, |b| run(b, first, size));
    };

    let chunk = b.resize(chunk, Type::I64);
    let chunk = b.smin(chunk, axis.trips);
    let chunk = b.smax(chunk, 1);
    let first = b.module_mut().new_param(Type::I64);
    let (start, step) = (b.mul(position, chunk), Some(b.mul(length, chunk)));
    let chunks = Dimension::new(Def(first), start, Bound::Exclusive, axis.trips, step);
    let body = b.region(Op::Yield { value: None }, |b| run(b, first, chunk));
    let levels = vec![Level { directive: Directive::Canonical, clauses: Clauses::default() }];
    b.emit(Op::Loop(Box::new(Loop { dimensions: vec![chunks], levels, body, scan: None })));
}
