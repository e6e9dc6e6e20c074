//! Copies that follow a loop's iterations: `linear`, and `lastprivate` of both kinds.

use omplower_ir::{
    AtomicKind, Binding, Build, Clause, Inst, IntPredicate, Lastprivate, Linear, Op, Param,
    ParamFlags, Region, Type, Value, Variable, Walk,
};
use omplower_runtime_abi::{ident, lock};
use rustc_hash::FxHashSet;

use super::schedule::Worksharing;
use super::{Lowerer, Nest, Span};
use crate::lower::copies::copy_of;
use crate::lower::frame::Cleanup;
use crate::runtime;

/// What a thread keeps for such copies while it runs a loop.
#[derive(Default)]
pub(super) struct Tracked {
    /// Each with the value that it had before the loop.
    linears: Vec<(Linear, Value)>,
    conditionals: Vec<Conditional>,
    /// The conditional copies that something may assign unseen. The parts of the loop then run in
    /// order, and hand each value on through its original.
    handed_on: Vec<Binding>,
}

impl Tracked {
    pub fn runs_in_order(&self) -> bool {
        !self.handed_on.is_empty()
    }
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
    pub(super) fn track_iterations(&mut self, nest: &Nest, copies: &[Clause]) -> Tracked {
        let (mut tracked, mut exposed) = (Tracked::default(), None);
        for copy in copies {
            match *copy {
                Clause::Linear(linear) => {
                    let start = self
                        .load(self.element_type(linear.binding.original), linear.binding.copy.0);
                    tracked.linears.push((linear, start));
                }
                Clause::Lastprivate(Lastprivate { conditional: true, binding, .. }) => {
                    let exposed = exposed.get_or_insert_with(|| self.exposed_in(nest.body));
                    if exposed.contains(&self.module.resolve(binding.copy.0)) {
                        tracked.handed_on.push(binding);
                        continue;
                    }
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

    /// The addresses that `body` uses in a way that could assign to them unseen.
    fn exposed_in(&self, body: Region) -> FxHashSet<Value> {
        let (module, mut exposed) = (&*self.module, FxHashSet::default());
        let mut expose = |address| _ = exposed.insert(module.resolve(address));
        for inst in module.nested_insts(body) {
            match &module[inst].op {
                Op::Load { .. } | Op::Bulk { .. } => {}
                Op::Store { value, .. } | Op::Rmw { value, .. } => expose(*value),
                Op::Atomic(atomic) => atomic.kind.each_use(&mut expose),
                Op::Call(call) => {
                    let params = module.call_signature(call).map_or(&[][..], |it| &it.params);
                    let only_reads = |param: &Param| param.flags.contains(ParamFlags::READONLY);
                    for (position, &arg) in call.args.iter().enumerate() {
                        if !params.get(position).is_some_and(only_reads) {
                            expose(arg);
                        }
                    }
                }
                op @ (Op::Loop(_) | Op::Construct(_)) => {
                    for clause in op.clauses() {
                        if !matches!(
                            clause,
                            Clause::Private(_) | Clause::Firstprivate(_) | Clause::Shared(_)
                        ) {
                            clause.each_use(&mut expose);
                        }
                    }
                }
                other => other.each_use(&mut expose),
            }
        }
        exposed
    }

    /// Runs `body`, which runs `part`, from the values that all earlier iterations have left.
    pub(super) fn handing_on(
        &mut self,
        tracked: &Tracked,
        part: Span,
        sharing: Option<&Worksharing>,
        body: impl FnOnce(&mut Self),
    ) {
        if !tracked.runs_in_order() {
            return body(self);
        }
        let is_some = self.icmp(IntPredicate::Slt, part.first, part.end);
        self.if_then(is_some, |this| {
            this.with_cleanups(|this| {
                if let Some(progress) = sharing.and_then(|sharing| sharing.progress) {
                    runtime::yield_until(this, progress, IntPredicate::Sge, part.first);
                    this.frame.cleanups.push(Cleanup::Advance { progress, end: part.end });
                }
                for &binding in &tracked.handed_on {
                    this.assign(copy_of(binding), binding.original.address);
                }
                body(this);
                for binding in &tracked.handed_on {
                    this.assign(binding.original, binding.copy.0);
                }
            });
        });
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
            let overall = self.lend(overall);
            self.locked(lock::REDUCTION, None, |this| {
                this.assign_if_later(own, overall, binding.original, value)
            });
            self.barrier(ident::BARRIER_IMPLICIT);
        }
        // The first thread's `progress` must outlast the others' use of it.
        if is_shared && tracked.runs_in_order() {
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
