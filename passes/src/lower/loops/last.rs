//! Copies that follow a loop's iterations: `linear`, and `lastprivate` of both kinds.

use omplower_ir::{
    AtomicKind, Binding, Build, Clause, Inst, IntPredicate, Lastprivate, Linear, Op, Type, Value,
    Variable,
};
use omplower_runtime_abi::{ident, lock};

use super::{Lowerer, Nest, Span};

/// What a thread keeps for such copies while it runs a loop.
#[derive(Default)]
pub(super) struct Tracked {
    /// Each with the value that it had before the loop.
    linears: Vec<(Linear, Value)>,
    conditionals: Vec<Conditional>,
}

/// The stack slots that follow the stores to a conditional `lastprivate` copy.
struct Conditional {
    binding: Binding,
    /// Whether the current iteration has stored.
    stored: Value,
    /// The latest iteration that has, or -1. Chunks may come in any order.
    latest: Value,
    /// What that iteration left in the copy.
    value: Value,
}

/// Whether the loop reads the original first and writes it last.
pub(super) fn reads_and_writes(copy: &Clause) -> bool {
    matches!(copy, Clause::Linear(_) | Clause::Lastprivate(Lastprivate { first: true, .. }))
}

impl Lowerer<'_> {
    pub(super) fn track_iterations(&mut self, copies: &[Clause]) -> Tracked {
        let mut tracked = Tracked::default();
        for copy in copies {
            match *copy {
                Clause::Linear(linear) => {
                    let start = self
                        .load(self.element_type(linear.binding.original), linear.binding.copy.0);
                    tracked.linears.push((linear, start));
                }
                Clause::Lastprivate(Lastprivate { conditional: true, binding, .. }) => {
                    let (stored, none) = (self.slot(Type::I1), self.i64(-1));
                    let (latest, value) =
                        (self.spill(none), self.slot(self.element_type(binding.original)));
                    self.shared.watched.insert(self.module.resolve(binding.copy.0), stored);
                    tracked.conditionals.push(Conditional { binding, stored, latest, value });
                }
                _ => {}
            }
        }
        tracked
    }

    pub(super) fn start_iteration(&mut self, tracked: &Tracked, number: Value) {
        for &(Linear { binding, step }, start) in &tracked.linears {
            let is_pointer = self.ty(start) == Type::PTR;
            let ty = if is_pointer { Type::I64 } else { self.ty(start) };
            let mut advance = self.resize(number, ty);
            if let Some(step) = step {
                let step = self.resize(step, ty);
                advance = self.mul(advance, step);
            }
            let value = if is_pointer {
                self.gep(Type::I8, start, advance)
            } else {
                self.add(start, advance)
            };
            self.store(value, binding.copy.0);
        }
        for conditional in &tracked.conditionals {
            let no = self.int(Type::I1, 0);
            self.store(no, conditional.stored);
        }
    }

    /// Notes that `inst` assigns to a conditional `lastprivate` copy, if it does.
    pub(in crate::lower) fn note_store(&mut self, inst: Inst) {
        let address = match self.module[inst].op {
            Op::Store { address, .. } | Op::Bulk { to: address, .. } | Op::Rmw { address, .. } => {
                address
            }
            Op::Atomic(ref atomic) if atomic.kind != AtomicKind::Read => atomic.address,
            _ => return,
        };
        self.note_assignment(address);
    }

    /// Notes an assignment to `address`, if that is a conditional `lastprivate` copy.
    pub(in crate::lower) fn note_assignment(&mut self, address: Value) {
        if let Some(&stored) = self.shared.watched.get(&self.module.resolve(address)) {
            let yes = self.int(Type::I1, 1);
            self.store(yes, stored);
        }
    }

    pub(super) fn end_iteration(&mut self, tracked: &Tracked, number: Value) {
        for &Conditional { binding, stored, latest, value } in &tracked.conditionals {
            let stored = self.load(Type::I1, stored);
            self.if_then(stored, |this| {
                this.assign_if_later(
                    number,
                    latest,
                    Variable { address: value, ..binding.original },
                    binding.copy.0,
                );
            });
        }
    }

    /// Copies out at the end of the part that holds the last iteration: with work stealing,
    /// the same thread may go on to earlier ones.
    pub(super) fn copy_out_if_last(&mut self, nest: &Nest, part: Span, copies: &[Clause]) {
        let last_value = |copy: &Clause| match *copy {
            Clause::Linear(Linear { binding, .. })
            | Clause::Lastprivate(Lastprivate { conditional: false, binding, .. }) => Some(binding),
            _ => None,
        };
        // An inner level's original is the copy of the level before it.
        let bindings: Vec<Binding> = copies.iter().rev().filter_map(last_value).collect();
        if bindings.is_empty() {
            return;
        }
        let is_some = self.icmp(IntPredicate::Slt, part.first, part.end);
        let reaches_end = self.icmp(IntPredicate::Eq, part.end, nest.total);
        let is_last = self.and(is_some, reaches_end);
        self.if_then(is_last, |this| {
            for binding in bindings {
                this.assign(binding.original, binding.copy.0);
            }
        });
    }

    /// Gives each conditional original the value from the latest iteration, in the whole team
    /// if the loop `is_shared`.
    pub(super) fn copy_out_conditionals(&mut self, tracked: &Tracked, is_shared: bool) {
        for &Conditional { binding, latest, value, .. } in &tracked.conditionals {
            let (own, none) = (self.load(Type::I64, latest), self.i64(-1));
            let overall = self.spill(none);
            if !is_shared {
                self.assign_if_later(own, overall, binding.original, value);
                continue;
            }
            // An orphaned loop has no memory that the team shares, so the first thread lends some.
            let (pointer, thread) = (self.spill(overall), self.thread_as_taker().number);
            let is_first = self.icmp(IntPredicate::Eq, thread, 0);
            self.broadcast(&[Variable::plain(Type::PTR, pointer)], is_first);
            let overall = self.load(Type::PTR, pointer);
            self.locked(lock::REDUCTION, None, |this| {
                this.assign_if_later(own, overall, binding.original, value)
            });
            self.barrier(ident::BARRIER_IMPLICIT);
        }
    }

    fn assign_if_later(&mut self, number: Value, latest: Value, to: Variable, from: Value) {
        let known = self.load(Type::I64, latest);
        let is_later = self.icmp(IntPredicate::Sgt, number, known);
        self.if_then(is_later, |this| {
            this.store(number, latest);
            this.assign(to, from);
        });
    }
}
