//! Finds the accesses to shared memory that all threads, or all iterations, are sure to make.
//!
//! They count only up to the first thing that could order the threads, such as a call that might
//! take a lock.

use omplower_ir::{Cfg, Inst, Module, Op, Region, Value, Walk};
use rustc_hash::FxHashSet;

use crate::analysis::{
    Behaviour, Counter, Counters, Polynomial, Scope, is_pure, is_thread_local, natural_loops,
};

/// How many accesses of one region are compared.
const MOST_ACCESSES: usize = 128;
/// How many blocks an inner loop may have, and how many instructions a value may come from.
const MOST_STEPS: usize = 128;

/// A plain load or store of shared memory.
pub(super) struct Access {
    pub inst: Inst,
    pub address: Value,
    /// What a store stores.
    pub stored: Option<Value>,
    pub place: Polynomial,
    /// The serial loops around it.
    pub counters: Counters,
}

/// A region that several threads run at once: the body of a team, or of a worksharing loop.
pub(super) struct Concurrent<'s, 'a> {
    pub scope: Scope<'a>,
    pub body: Region,
    /// For a loop: its team if that is in sight, the serial loops around it, and its own indices.
    pub team: Option<&'s mut Scope<'a>>,
    pub counters: Counters,
    pub indices: Vec<Value>,
}

impl Concurrent<'_, '_> {
    /// In the order in which one thread makes them.
    pub fn certain_accesses(&mut self) -> Vec<Access> {
        let (module, calls) = (self.scope.module, self.scope.memory.calls);
        let cfg = Cfg::new(module, self.body);
        let counters = self.counters.by_block(module, &cfg);
        let orders = |inst: &Inst| {
            let (op, waits) = (&module[*inst].op, Behaviour::TEAM | Behaviour::TASKS);
            calls.of_op(module, op).intersects(Behaviour::ORDERS | waits)
                || op.is_construct() && !op.regions().is_empty()
        };
        let is_certain = self.certain_blocks(&cfg, &counters);
        let is_ordered = blocks_after(module, &cfg, orders);

        let mut accesses = Vec::new();
        for number in (0..counters.len()).filter(|&it| is_certain[it] && !is_ordered[it]) {
            for &inst in module[cfg.blocks()[number]].insts.iter().take_while(|it| !orders(it)) {
                let (address, stored) = match module[inst].op {
                    Op::Load { address, .. } => (address, None),
                    Op::Store { value, address, .. } => (address, Some(value)),
                    _ => continue,
                };
                if accesses.len() < MOST_ACCESSES && self.is_common(address, &counters[number]) {
                    let (place, counters) =
                        (self.scope.polynomial(address), counters[number].clone());
                    accesses.push(Access { inst, address, stored, place, counters });
                }
            }
        }
        accesses
    }

    /// Whether `value` follows from the indices of loops alone, in the same way on every thread.
    fn is_common(&mut self, value: Value, counters: &Counters) -> bool {
        let module = self.scope.module;
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if seen.len() == MOST_STEPS || is_thread_local(module, value) {
                return false;
            } else if !seen.insert(value) || self.is_given(value) {
                continue;
            }
            // What is loaded before a loop may have been read under a lock.
            let is_inside = self.scope.defines(value);
            match (module.defining_op(value), counters.iter().find(|it| it.index == value)) {
                (_, Some(counter)) => pending.push(counter.start),
                (Some(op), _) if is_pure(op) || is_inside && matches!(op, Op::Load { .. }) => {
                    op.each_use(|operand| pending.push(operand));
                }
                _ => return false,
            }
        }
        true
    }

    /// Outside any `parallel` that we can see, only constants are sure to be common.
    fn is_given(&mut self, value: Value) -> bool {
        if self.indices.contains(&value) || self.scope.module.as_constant(value).is_some() {
            return true;
        }
        match &mut self.team {
            _ if self.scope.defines(value) => false,
            Some(team) => team.invariant(value).is_some(),
            None => self.indices.is_empty(),
        }
    }

    /// The blocks on every path through the body, taking it that loops run if all threads' do alike.
    fn certain_blocks(&mut self, cfg: &Cfg, counters: &[Counters]) -> Vec<bool> {
        let module = self.scope.module;
        let mut is_certain = vec![false; cfg.blocks().len()];
        let is_exit =
            |&it: &usize| module.terminator(cfg.blocks()[it]).is_some_and(Op::is_region_exit);
        mark_unavoidable(cfg, (0..is_certain.len()).filter(is_exit), &mut is_certain);
        for inner in natural_loops(cfg, MOST_STEPS) {
            let body = inner.blocks.get(1).filter(|_| is_certain[inner.header]);
            let Some(counter) = body.and_then(|&body| Counter::entering(module, cfg, body)) else {
                continue;
            };
            let is_alike = |bound| {
                self.scope.invariant(bound).is_some()
                    && self.is_common(bound, &counters[inner.header])
            };
            let ends_iteration = |&number: &usize| {
                let mut next =
                    module.successors(cfg.blocks()[number]).filter_map(|to| cfg.number(to));
                next.any(|next| inner.blocks[1..].binary_search(&next).is_err())
            };
            if counter.bounds().into_iter().all(is_alike) {
                let ends = inner.blocks[1..].iter().copied().filter(ends_iteration);
                mark_unavoidable(cfg, ends, &mut is_certain);
            }
        }
        is_certain
    }
}

/// Marks the blocks that dominate all of `ends`, up to the first that has a mark.
pub(super) fn mark_unavoidable(cfg: &Cfg, ends: impl Iterator<Item = usize>, marks: &mut [bool]) {
    let common = ends.reduce(|mut above, end| {
        while !cfg.dominates(above, end) {
            above = cfg.immediate_dominator(above);
        }
        above
    });
    let Some(mut block) = common else { return };
    while !std::mem::replace(&mut marks[block], true) {
        block = cfg.immediate_dominator(block);
    }
}

/// The blocks that may begin after a chosen instruction has run.
fn blocks_after(module: &Module, cfg: &Cfg, is_chosen: impl Fn(&Inst) -> bool) -> Vec<bool> {
    let mut is_after = vec![false; cfg.blocks().len()];
    let mut pending = cfg.blocks().to_vec();
    pending.retain(|&block| module[block].insts.iter().any(&is_chosen));
    while let Some(block) = pending.pop() {
        let is_new = |&next: &_| {
            cfg.number(next).is_some_and(|next| !std::mem::replace(&mut is_after[next], true))
        };
        pending.extend(module.successors(block).filter(is_new));
    }
    is_after
}

/// Whether `value`, or one from which it is computed without a branch, is wanted.
pub(super) fn comes_from(module: &Module, value: Value, is_wanted: impl Fn(Value) -> bool) -> bool {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop().filter(|_| seen.len() < MOST_STEPS) {
        if is_wanted(value) {
            return true;
        } else if seen.insert(value) {
            module.defining_op(value).into_iter().for_each(|op| op.each_use(|it| pending.push(it)));
        }
    }
    false
}
