//! Finds the accesses to shared memory that all threads, or all iterations, are sure to make.
//!
//! They count only up to the first thing that could order the threads, such as a call that might
//! take a lock.

use omplower_ir::{Block, Cfg, Effects, Inst, Module, Op, Region, Value, Walk};
use rustc_hash::FxHashSet;

use crate::analysis::{LoopKind, Polynomial, Scope, is_thread_local, mark_unavoidable};

/// How many accesses of one region are compared.
const MOST_ACCESSES: usize = 128;
/// How many blocks an inner loop may have, and how many instructions a value may come from.
const MOST_STEPS: usize = 128;

/// A plain load or store of shared memory.
pub(super) struct CertainAccess {
    pub inst: Inst,
    pub address: Value,
    /// What a store stores.
    pub stored: Option<Value>,
    pub place: Polynomial,
    pub block: Block,
}

/// A region that several threads run at once: the body of a team, or of a worksharing loop.
pub(super) struct Concurrent<'s, 'a> {
    pub scope: Scope<'a>,
    pub body: Region,
    /// For a loop: its team if that is in sight, and its own indices.
    pub team: Option<&'s mut Scope<'a>>,
    pub indices: Vec<Value>,
}

impl Concurrent<'_, '_> {
    /// In the order in which one thread makes them.
    pub fn certain_accesses(&mut self) -> Vec<CertainAccess> {
        let Scope { module, analyses, .. } = self.scope;
        let cfg = analyses.cfg(module, self.body);
        let orders = |inst: &Inst| {
            let op = &module[*inst].op;
            analyses.calls.effects(module, op).intersects(Effects::SYNCHRONISES)
                || op.is_construct() && !op.regions().is_empty()
        };
        let is_certain = self.certain_blocks(&cfg);
        let is_ordered = blocks_after(module, &cfg, orders);

        let mut accesses = Vec::new();
        for (number, &block) in cfg.blocks().iter().enumerate() {
            if !is_certain[number] || is_ordered[number] {
                continue;
            }
            for &inst in module[block].insts.iter().take_while(|it| !orders(it)) {
                let (address, stored) = match module[inst].op {
                    Op::Load { address, .. } => (address, None),
                    Op::Store { value, address, .. } => (address, Some(value)),
                    _ => continue,
                };
                if accesses.len() < MOST_ACCESSES && self.is_common(address, block) {
                    let place = self.scope.polynomial(address);
                    accesses.push(CertainAccess { inst, address, stored, place, block });
                }
            }
        }
        accesses
    }

    /// Whether `value` follows from the indices of loops alone, in the same way on every thread.
    fn is_common(&mut self, value: Value, block: Block) -> bool {
        let module = self.scope.module;
        let loops = self.scope.analyses.loops(module);
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if seen.len() == MOST_STEPS || is_thread_local(module, value) {
                return false;
            } else if !seen.insert(value) || self.is_given(value) {
                continue;
            }
            // What is loaded before a loop may have been read under a lock.
            let is_inside = self.scope.defines(value);
            match (module.defining_op(value), loops.inductions(block).find(|it| it.index == value))
            {
                (_, Some(induction)) => pending.push(induction.start),
                (Some(op), _) if op.is_pure() || is_inside && matches!(op, Op::Load { .. }) => {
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
    fn certain_blocks(&mut self, cfg: &Cfg) -> Vec<bool> {
        let module = self.scope.module;
        let mut is_certain = vec![false; cfg.blocks().len()];
        let is_exit =
            |&it: &usize| module.terminator(cfg.blocks()[it]).is_some_and(Op::is_region_exit);
        mark_unavoidable(cfg, (0..is_certain.len()).filter(is_exit), &mut is_certain);
        let loops = self.scope.analyses.loops(module);
        for id in loops.natural_in(module, self.body) {
            let (LoopKind::Natural { header, .. }, Some(induction)) =
                (loops[id].kind, loops[id].induction)
            else {
                continue;
            };
            let Some(numbers) = loops.numbers_in(id, cfg, MOST_STEPS) else { continue };
            let is_alike =
                |bound| self.scope.invariant(bound).is_some() && self.is_common(bound, header);
            let ends_iteration = |&number: &usize| {
                let mut next =
                    module.successors(cfg.blocks()[number]).filter_map(|to| cfg.number(to));
                next.any(|next| numbers[1..].binary_search(&next).is_err())
            };
            if is_certain[numbers[0]] && induction.bounds().into_iter().all(is_alike) {
                let ends = numbers[1..].iter().copied().filter(ends_iteration);
                mark_unavoidable(cfg, ends, &mut is_certain);
            }
        }
        is_certain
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
