//! The counted loops that are running at a block.

use std::rc::Rc;

use omplower_ir::{BinaryOp, Bound, Cfg, Edge, Flags, IntPredicate, Module, Op, Value};

/// Deeper nests add nothing that could be proved, only time.
const MOST_COUNTERS: usize = 8;
/// How many parameters of a loop's header are tried as its index.
const MOST_PARAMS: usize = 8;

/// The index of a loop that is running: `start + step * n`, for an `n` in `0..trips`.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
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

/// Counters, innermost first.
#[derive(Clone, Default)]
pub(crate) struct Counters(Option<Rc<(Counter, Counters)>>);

impl Counters {
    /// These and those of `cfg`'s own loops, for each of its blocks.
    pub fn by_block(&self, module: &Module, cfg: &Cfg) -> Vec<Self> {
        let mut running: Vec<Self> = Vec::with_capacity(cfg.blocks().len());
        for block in 0..cfg.blocks().len() {
            let outer = running.get(cfg.immediate_dominator(block)).unwrap_or(self);
            running.push(outer.with(Counter::entering(module, cfg, block)));
        }
        running
    }

    pub fn with(&self, counter: Option<Counter>) -> Self {
        match counter {
            Some(counter) if self.iter().count() < MOST_COUNTERS => {
                Self(Some(Rc::new((counter, self.clone()))))
            }
            _ => self.clone(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Counter> {
        std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref())
            .map(|&(counter, _)| counter)
    }
}

impl Counter {
    /// The counter of the loop whose test leads to block `body`, and nothing else does.
    ///
    /// Front ends count in two ways: up to an end, or with the trips left in a counter of their own.
    pub fn entering(module: &Module, cfg: &Cfg, body: usize) -> Option<Self> {
        let &[header] = cfg.predecessors(body) else { return None };
        let &[entry, latch] = cfg.predecessors(header) else { return None };
        let block = cfg.blocks()[header];
        let Op::Branch { condition, then, .. } = module.terminator(block)? else { return None };
        let &Op::Icmp { predicate, lhs, rhs } = module.defining_op(*condition)? else {
            return None;
        };
        if then.block != cfg.blocks()[body] || !cfg.dominates(body, latch) {
            return None;
        }
        let edge_from = |from: usize| {
            module.terminator(cfg.blocks()[from])?.edges().find(|edge| edge.block == block)
        };
        let (Edge { args: starts, .. }, Edge { args: nexts, .. }) =
            (edge_from(entry)?, edge_from(latch)?);
        let stepping = |position: usize| {
            let index = module[block].params[position];
            let &Op::Binary { op, flags, lhs, rhs } = module.defining_op(nexts[position])? else {
                return None;
            };
            let by = i64::try_from(module.as_int(rhs)?).ok().filter(|_| lhs == index)?;
            let step = match op {
                BinaryOp::Add => by,
                BinaryOp::Sub => by.checked_neg()?,
                _ => return None,
            };
            Some((index, starts[position], step, flags.contains(Flags::NSW)))
        };
        let mut counters = (0..starts.len().min(MOST_PARAMS)).filter_map(stepping);
        let (tested, start, step, is_exact) = counters.clone().find(|counter| counter.0 == lhs)?;
        match (predicate, step) {
            (IntPredicate::Slt, 1) => {
                Some(Self { index: tested, start, step, end: End::At(Bound::Exclusive, rhs) })
            }
            (IntPredicate::Sle, 1) if is_exact => {
                Some(Self { index: tested, start, step, end: End::At(Bound::Inclusive, rhs) })
            }
            (IntPredicate::Sgt, -1) if module.as_int(rhs) == Some(0) => {
                let trips = start;
                let (index, start, step, _) =
                    counters.find(|&(index, _, _, is_exact)| index != tested && is_exact)?;
                Some(Self { index, start, step, end: End::After { trips } })
            }
            _ => None,
        }
    }

    /// The values that decide which indices it takes.
    pub fn bounds(self) -> [Value; 2] {
        let (End::At(_, limit) | End::After { trips: limit }) = self.end;
        [self.start, limit]
    }
}
