//! Whether a loop has enough work to pay for a fork.
//!
//! The unit is an iteration of a short loop. It is coarse on purpose: of two loops over one array,
//! both should fork or neither, or else its cache lines would pass between the cores at every step.

use omplower_ir::{
    BinaryOp, Build, Builder, Category, Inst, IntPredicate, MayFork, Op, Type, UnaryOp, Value,
};

use crate::analysis::{Evaluator, InductionVariable, Linear, LoopId, Preheader, Scope};

/// Several times what a fork and its join cost.
const ENOUGH: i64 = 1 << 16;
/// An iteration counts once more for each so many accesses and operations on floats.
const OPERATIONS_PER_UNIT: i64 = 32;
/// In such operations: a division or a root, and a call or a function such as the sine.
const DIVISION: i64 = 8;
const CALL: i64 = 256;
/// A loop that cannot be counted is taken to be this short.
const FEW_TRIPS: i64 = 8;
/// Loops further in are not counted.
const MOST_DEPTH: usize = 16;

pub(super) enum Verdict {
    TooLittle,
    Enough,
    AtRunTime(Work),
}

/// The work of a loop.
pub(super) struct Work {
    trips: Trips,
    /// In each iteration, apart from the loops inside.
    own: i64,
    inner: Vec<Work>,
}

enum Trips {
    Unknown,
    /// The distance from the first index to the last, and the step.
    Counted {
        reach: Linear,
        step: i64,
    },
}

/// Estimates the loop that `scope` is. Where its work cannot be told, a promise is a request.
pub(super) fn estimate(scope: &mut Scope, preheader: &mut Preheader, offer: MayFork) -> Verdict {
    let (module, analyses) = (scope.module, scope.analyses);

    let outermost = analyses.loops(module).of_dimension(scope.insts[0], 0);
    let work = Work::of_loop(scope, preheader, outermost, &[], 0);
    match work.as_number() {
        _ if offer.independent && !work.is_counted() => Verdict::Enough,
        Some(ENOUGH..) => Verdict::Enough,
        Some(_) => Verdict::TooLittle,
        None => Verdict::AtRunTime(work),
    }
}

impl Work {
    fn of_loop(
        scope: &mut Scope,
        preheader: &mut Preheader,
        id: LoopId,
        outer: &[InductionVariable],
        depth: usize,
    ) -> Self {
        let module = scope.module;
        let data = &scope.analyses.loops(module)[id];
        let counted = data.induction.and_then(|induction| {
            let reach = scope.reach_of(induction)?;
            let reach = preheader.linear(scope, &reach, outer)?;
            (induction.step != 0).then_some(Trips::Counted { reach, step: induction.step })
        });
        let insts = data.own_blocks.iter().flat_map(|&block| &module[block].insts);
        let own = 1 + insts.map(|&inst| cost_of(scope, inst)).sum::<i64>() / OPERATIONS_PER_UNIT;
        let mut work = Self { trips: counted.unwrap_or(Trips::Unknown), own, inner: Vec::new() };
        if depth < MOST_DEPTH {
            let inductions: Vec<_> = data.induction.iter().chain(outer).copied().collect();
            let of_child =
                |&child: &LoopId| Self::of_loop(scope, preheader, child, &inductions, depth + 1);
            work.inner = data.children.iter().map(of_child).collect();
        }
        work
    }

    fn is_counted(&self) -> bool {
        matches!(self.trips, Trips::Counted { .. }) && self.inner.iter().all(Self::is_counted)
    }

    /// The amount, up to what is enough, if it is a constant.
    fn as_number(&self) -> Option<i64> {
        let trips = match &self.trips {
            Trips::Unknown => FEW_TRIPS,
            Trips::Counted { reach, step } => {
                reach.as_number()?.checked_div(*step)?.saturating_add(1)
            }
        };
        let inner: i64 = self.inner.iter().map(Self::as_number).sum::<Option<_>>()?;
        Some((trips.clamp(0, ENOUGH) * (self.own + inner)).min(ENOUGH))
    }

    pub fn append_is_enough(&self, b: &mut Builder, evaluator: &mut Evaluator) -> Value {
        let amount = self.append_amount(b, evaluator);
        b.icmp(IntPredicate::Sge, amount, ENOUGH)
    }

    /// Like [`Self::as_number`]. A loop whose length varies counts with its middle length.
    fn append_amount(&self, b: &mut Builder, evaluator: &mut Evaluator) -> Value {
        let trips = match &self.trips {
            Trips::Unknown => b.int(Type::I64, FEW_TRIPS),
            Trips::Counted { reach, step } => {
                let reach = evaluator.range(b, reach);
                let half = b.udiv(reach.width, 2);
                let middle = b.add(reach.low, half);
                let onwards = b.mul(middle, step.signum());
                let onwards = b.smax(onwards, 0);
                let steps = b.udiv(onwards, step.saturating_abs());
                let steps = b.smin(steps, ENOUGH);
                b.add(steps, 1)
            }
        };
        let mut each = b.int(Type::I64, self.own);
        for inner in &self.inner {
            let amount = inner.append_amount(b, evaluator);
            each = b.add(each, amount);
        }
        let amount = b.mul(trips, each);
        b.smin(amount, ENOUGH)
    }
}

fn cost_of(scope: &mut Scope, inst: Inst) -> i64 {
    use UnaryOp::{Cos, Exp, Log, Sin, Sqrt};
    let module = scope.module;
    match &module[inst].op {
        Op::Unary { op: Sin | Cos | Exp | Log, .. }
        | Op::Binary { op: BinaryOp::Frem | BinaryOp::Pow, .. }
        | Op::Bulk { .. }
        | Op::Atomic(_)
        | Op::Call(_) => CALL,
        Op::Unary { op: Sqrt, .. } | Op::Binary { op: BinaryOp::Fdiv, .. } => DIVISION,
        // LLVM takes an invariant out of the loop.
        _ if module[inst].result.is_some_and(|it| scope.invariant(it).is_some()) => 0,
        op if op.category() == Category::Memory || op.uses_float_environment() => 1,
        _ => 0,
    }
}
