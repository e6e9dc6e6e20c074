//! Combines the copies of a reduction into the originals.
//!
//! Where the order could show, as it does in a floating-point sum, threads and teams take turns by
//! their numbers, so that every run gives the same bits. libomp's own `reduce` promises no order,
//! and its tree is lost if a task that runs meanwhile reduces too.

use omplower_ir::{
    Access, Build, Clause, IntPredicate, Op, Ordering, Reduction, ReductionModifier, Storage, Type,
    Value, Variable,
};
use omplower_runtime_abi::{ident, lock};

use super::Lowerer;
use super::copies::copy_of;
use super::frame::Team;
use crate::analysis::base_of;
use crate::runtime;

/// Who else combines copies into the same originals at the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Participants {
    Nobody,
    /// Every thread of the current team.
    Team,
    /// The first thread of every team of the current league.
    League,
    /// Any threads.
    Anyone,
}

impl Lowerer<'_> {
    /// Completes the reductions among `copies`. The originals are final after the next barrier.
    pub(super) fn reduce(&mut self, copies: &[Clause], among: Participants) {
        let has_turns = among == Participants::Team
            || among == Participants::League && self.frame.league_turn.is_some();
        let (mut in_order, mut private) = (Vec::new(), Vec::new());
        for reduction in reductions(copies) {
            let Reduction { operator, binding, .. } = reduction;
            if among == Participants::Nobody {
                self.combine(operator, binding.original, binding.copy.0);
            } else if among == Participants::Team && self.has_private_original(reduction) {
                private.push(reduction);
            } else if has_turns && self.shows_order(reduction) {
                in_order.push(reduction);
            } else {
                self.combine_exclusively(reduction);
            }
        }
        if !in_order.is_empty() {
            let fold = |this: &mut Self| in_order.iter().for_each(|&it| this.combine_in_turn(it));
            match self.frame.league_turn {
                Some(turn) if among == Participants::League => self.league_in_turn(turn, fold),
                _ => self.in_turn(fold),
            }
        }
        for reduction in private {
            self.reduce_for_each_thread(reduction);
        }
    }

    /// Whether a team that reduces these `copies` needs all its threads to take part.
    pub(super) fn reduces_together(&self, copies: &[Clause]) -> bool {
        reductions(copies).any(|it| self.shows_order(it) || self.has_private_original(it))
    }

    fn shows_order(&self, Reduction { binding, .. }: Reduction) -> bool {
        match binding.original.storage {
            Storage::Type(ty) => self.module.holds_float(ty),
            Storage::Recipe(_) => true,
        }
    }

    /// Whether an orphaned construct reduces into a local variable. What a recipe reduces may be a
    /// local descriptor of shared data.
    fn has_private_original(&self, Reduction { operator, binding, .. }: Reduction) -> bool {
        let base = base_of(self.module, binding.original.address);
        matches!(self.frame.team, Team::Callers)
            && operator.is_some()
            && matches!(self.module.defining_op(base), Some(Op::Alloca { .. }))
    }

    /// Gives every thread's own original the whole result, as OpenMP 6.0 asks.
    fn reduce_for_each_thread(&mut self, Reduction { operator, binding, .. }: Reduction) {
        let total = Variable { address: self.lend(binding.copy.0), ..copy_of(binding) };
        let is_other = self.icmp(IntPredicate::Ne, total.address, binding.copy.0);
        self.in_turn(|this| {
            this.if_then(is_other, |this| this.combine(operator, total, binding.copy.0));
        });
        self.barrier(ident::BARRIER_IMPLICIT);
        self.combine(operator, binding.original, total.address);
        self.barrier(ident::BARRIER_IMPLICIT);
    }

    /// Another team may be reducing into the same variable. But a recipe may itself reduce, so it
    /// cannot hold the lock.
    fn combine_in_turn(&mut self, reduction @ Reduction { operator, binding, .. }: Reduction) {
        match operator {
            Some(_) => self.combine_exclusively(reduction),
            None => self.combine(operator, binding.original, binding.copy.0),
        }
    }

    /// Combines a number by one atomic update if the processor has one, and else under a lock.
    fn combine_exclusively(&mut self, Reduction { operator, binding, .. }: Reduction) {
        if let Some(operator) = operator
            && let Variable { storage: Storage::Type(ty), count: None, address } = binding.original
            && ty.is_scalar()
            && self.atomic_word(ty).is_some()
        {
            let part = self.load(ty, binding.copy.0);
            let op = operator.instruction(ty);
            if op.and_then(|op| self.fetch_and(op, address, part, Ordering::Relaxed)).is_none() {
                self.update_until_stored(ty, address, Ordering::Relaxed, |this, old| {
                    operator.apply(this, old, part)
                });
            }
        } else {
            self.locked(lock::REDUCTION, None, |this| {
                this.combine(operator, binding.original, binding.copy.0);
            });
        }
    }

    /// Runs `body` on each team in the order of their numbers, and leaves `turn` at 0 again.
    fn league_in_turn(&mut self, turn: Value, body: impl FnOnce(&mut Self)) {
        let team = self.team_rank();
        runtime::yield_until(self, turn, IntPredicate::Eq, team.number);
        body(self);
        let next = self.add(team.number, 1);
        let value = self.urem(next, team.count);
        let access = Access { atomic: Some(Ordering::Release), ..Access::default() };
        self.emit(Op::Store { value, address: turn, access });
    }

    /// The word that [`Self::league_in_turn`] needs, before the league starts.
    pub(super) fn first_turn(&mut self) -> Value {
        let first = self.int(Type::I64, 0);
        self.spill(first)
    }
}

/// The reductions among `copies` that end with their construct.
fn reductions(copies: &[Clause]) -> impl Iterator<Item = Reduction> {
    copies.iter().filter_map(|copy| match *copy {
        Clause::Reduction(it) if it.modifier != Some(ReductionModifier::Inscan) => Some(it),
        _ => None,
    })
}
