//! Combines the copies of a reduction into the originals.

use omplower_ir::{Build, Clause, Ordering, Reduction, ReductionModifier, Storage, Type, Variable};
use omplower_runtime_abi::{self as abi, lock};

use super::Lowerer;
use super::copies::copy_of;
use crate::RuntimeCalls;
use crate::operators::instruction_of;

/// Who else combines copies into the same originals at the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    Nobody,
    /// Every thread of the current team.
    Team,
    /// Any threads, such as the first of each team.
    Anyone,
}

impl Lowerer<'_> {
    /// Completes the reductions among `copies`. The originals are final after the next barrier.
    pub(super) fn reduce(&mut self, copies: &[Clause], among: Among) {
        let reduction = |copy: &Clause| match *copy {
            Clause::Reduction(reduction)
                if reduction.modifier != Some(ReductionModifier::Inscan) =>
            {
                Some(reduction)
            }
            _ => None,
        };
        let mut reductions: Vec<Reduction> = copies.iter().filter_map(reduction).collect();
        if among != Among::Nobody && self.calls == RuntimeCalls::Lean {
            reductions.retain(|&reduction| !self.combine_atomically(reduction));
        }
        if reductions.is_empty() {
            return;
        }
        let fold = |this: &mut Self| {
            for &Reduction { operator, binding, .. } in &reductions {
                this.combine(operator, binding.original, binding.copy.0);
            }
        };
        match among {
            Among::Nobody => fold(self),
            Among::Anyone => self.locked(lock::REDUCTION, None, fold),
            Among::Team => self.reduce_through_runtime(&reductions, fold),
        }
    }

    /// Combines a number with one atomic update, if the processor has one.
    fn combine_atomically(&mut self, Reduction { operator, binding, .. }: Reduction) -> bool {
        let (Some(operator), Variable { storage: Storage::Type(ty), count: None, address }) =
            (operator, binding.original)
        else {
            return false;
        };
        if !ty.is_scalar() || self.atomic_word(ty).is_none() {
            return false;
        }
        let part = self.load(ty, binding.copy.0);
        let op = instruction_of(operator, ty);
        if op.and_then(|op| self.fetch_and(op, address, part, Ordering::Relaxed)).is_none() {
            self.update_until_stored(ty, address, Ordering::Relaxed, |this, old| {
                this.apply_operator(operator, old, part)
            });
        }
        true
    }

    /// A tree reduction is a barrier, in which a thread may run a task that reduces too. The runtime
    /// then forgets the method, and its closing call would release a lock that was never taken.
    /// After a tree that call has nothing to do, so the tree's helper notes that it can be skipped.
    fn reduce_through_runtime(&mut self, reductions: &[Reduction], fold: impl FnOnce(&mut Self)) {
        let [no, yes] = [0, 1].map(|truth| self.int(Type::I1, truth));
        let must_close = self.spill(yes);
        let copies = reductions.iter().map(|reduction| copy_of(reduction.binding));
        let copies: Vec<Variable> = copies.chain([Variable::plain(Type::I1, must_close)]).collect();
        let combine = self.helper("omp.combine", 2, |this, lists| {
            let (own, other) =
                (this.read_list(lists[0], &copies), this.read_list(lists[1], &copies));
            this.store(no, own[reductions.len()].address);
            for ((reduction, into), from) in reductions.iter().zip(own).zip(other) {
                this.combine(reduction.operator, into, from.address);
            }
        });
        let (list, combine) = (self.list_of(&copies), self.module.address(combine));
        let (count, lock) = (copies.len() as i64, self.lock(lock::REDUCTION));
        // Our idents offer no atomic path, so the answer is never 2.
        let must_fold = self.ask_whether(abi::REDUCE, args![count, 8 * count, list, combine, lock]);
        self.if_then(must_fold, |this| {
            fold(this);
            let must_close = this.load(Type::I1, must_close);
            this.if_then(must_close, |this| this.runtime(abi::END_REDUCE, args![lock]));
        });
    }
}
