//! Induction variables: the indices of counted loops.

use omplower_ir::{BinaryOp, Bound, Cfg, Dimension, Flags, IntPredicate, Module, Op, Value};

/// How many parameters of a loop's header are tried as its index.
const MOST_PARAMS: usize = 32;

/// The index of a loop whose body is running: `start + step * n`, for an `n` below the trip count.
#[derive(Clone, Copy)]
pub(crate) struct InductionVariable {
    pub index: Value,
    pub start: Value,
    pub step: i64,
    pub end: End,
}

#[derive(Clone, Copy)]
pub(crate) enum End {
    At(Bound, Value),
    After { trips: Value },
}

/// A parameter of a loop's header that grows by a constant in each iteration.
#[derive(Clone, Copy)]
pub(crate) struct Recurrence {
    pub param: Value,
    pub start: Value,
    pub step: i64,
    pub cannot_wrap: bool,
}

impl InductionVariable {
    /// That of a construct's `dimension`, if its step is a constant.
    pub fn of_dimension(module: &Module, dimension: Dimension) -> Option<Self> {
        let Dimension { index, start, bound, end, step, .. } = dimension;
        let step = step.map_or(Some(1), |step| module.as_int(step)?.try_into().ok())?;
        Some(Self { index: index.0, start, step, end: End::At(bound, end) })
    }

    /// That of the plain loop whose `header` tests whether to run the body.
    ///
    /// Front ends count in two ways: up to an end, or with the trips left in a variable of their own.
    pub(super) fn of_header(module: &Module, cfg: &Cfg, header: usize) -> Option<Self> {
        let &[_, latch] = cfg.predecessors(header) else { return None };
        let block = cfg.blocks()[header];
        let Op::Branch { condition, then, .. } = module.terminator(block)? else { return None };
        let &Op::Icmp { predicate, lhs, rhs } = module.defining_op(*condition)? else {
            return None;
        };
        let body = cfg.number(then.block)?;
        if cfg.predecessors(body) != [header] || !cfg.dominates(body, latch) {
            return None;
        }
        // What a construct in the header holds would pass for a part of the body.
        if module[block].insts.iter().any(|&inst| module[inst].op.is_construct()) {
            return None;
        }
        let recurrences = Recurrence::of_header(module, cfg, header)?;
        let tested = *recurrences.iter().find(|it| it.param == lhs)?;
        let (index, end) = match (predicate, tested.step) {
            (IntPredicate::Slt, 1) => (tested, End::At(Bound::Exclusive, rhs)),
            (IntPredicate::Sle, 1) if tested.cannot_wrap => {
                (tested, End::At(Bound::Inclusive, rhs))
            }
            (IntPredicate::Sgt, -1) if module.as_int(rhs) == Some(0) => {
                let index = recurrences
                    .iter()
                    .find(|it| it.param != lhs && it.cannot_wrap)
                    .unwrap_or(&tested);
                (*index, End::After { trips: tested.start })
            }
            _ => return None,
        };
        Some(Self { index: index.param, start: index.start, step: index.step, end })
    }

    /// The values that decide which indices it takes.
    pub fn bounds(self) -> [Value; 2] {
        let (End::At(_, limit) | End::After { trips: limit }) = self.end;
        [self.start, limit]
    }
}

impl Recurrence {
    /// Those of the loop whose `header` has one way in and one way back.
    pub fn of_header(module: &Module, cfg: &Cfg, header: usize) -> Option<Vec<Self>> {
        let &[entry, latch] = cfg.predecessors(header) else { return None };
        let [header, entry, latch] = [header, entry, latch].map(|number| cfg.blocks()[number]);
        let args_from =
            |from| Some(&module.terminator(from)?.edges().find(|edge| edge.block == header)?.args);
        let (starts, nexts) = (args_from(entry)?, args_from(latch)?);
        let recurrence = |position: usize| {
            let param = module[header].params[position];
            let &Op::Binary { op, flags, lhs, rhs } = module.defining_op(nexts[position])? else {
                return None;
            };
            let by = i64::try_from(module.as_int(rhs)?).ok()?;
            let step = match op {
                BinaryOp::Add if lhs == param => by,
                BinaryOp::Sub if lhs == param => by.checked_neg()?,
                _ => return None,
            };
            Some(Self {
                param,
                start: starts[position],
                step,
                cannot_wrap: flags.contains(Flags::NSW),
            })
        };
        Some((0..starts.len().min(MOST_PARAMS)).filter_map(recurrence).collect())
    }
}
