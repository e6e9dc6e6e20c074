//! Copies that follow a loop's iterations: `linear`, and `lastprivate` of both kinds.
//!
//! ```text
//! linear(%x -> %own, %step)   =>   before iteration %n: %own = start + %n * %step
//! lastprivate(%x -> %own)     =>   after the last part: %x = %own
//! conditional                 =>   a store to %own sets a flag; the latest flagged iteration wins
//! ```

use omplower_ir::{
    AtomicKind, Binding, Build, Clause, Inst, IntPredicate, Lastprivate, Linear, Module, Op,
    Ordering, Region, RmwOp, Span, Type, Value, Variable,
};
use omplower_runtime_abi::{ident, lock};
use rustc_hash::FxHashSet;

use super::nest::{Nest, Worksharing};
use crate::analysis::{base_of, escaping};
use crate::lower::lowerer::Lowerer;
use crate::lower::memory::variables;
use crate::lower::sanitizer;
use crate::lower::sync::{barrier, broadcast, critical, turns};

/// What a thread keeps for such copies while it runs a loop.
#[derive(Default)]
pub struct Tracked {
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
pub fn reads_and_writes(copy: &Clause) -> bool {
    matches!(copy, Clause::Linear(_) | Clause::Lastprivate(Lastprivate { first: true, .. }))
}

pub fn track(b: &mut Lowerer, nest: &Nest, copies: &[Clause]) -> Tracked {
    let (mut tracked, mut unseen) = (Tracked::default(), None);
    for copy in copies {
        match *copy {
            Clause::Linear(linear) => {
                let start = b.load(
                    variables::element_type(b, linear.binding.original),
                    linear.binding.copy.0,
                );
                tracked.linears.push((linear, start));
            }
            Clause::Lastprivate(Lastprivate { conditional: true, binding, .. }) => {
                let unseen = unseen.get_or_insert_with(|| assigned_unseen(b, nest.body));
                if unseen.contains(&b.module.resolve(binding.copy.0)) {
                    tracked.handed_on.push(binding);
                    continue;
                }
                let (stored, none) = (b.slot(Type::I1), b.i64(-1));
                let (latest, value) =
                    (b.spill(none), b.slot(variables::element_type(b, binding.original)));
                b.watched.insert(b.module.resolve(binding.copy.0), stored);
                tracked.conditionals.push(Conditional { binding, stored, latest, value });
            }
            _ => {}
        }
    }
    tracked
}

/// The variables that `body` may assign where [`note_store`] does not see it.
fn assigned_unseen(b: &mut Lowerer, body: Region) -> FxHashSet<Value> {
    let insts = b.module.nested_insts(body);
    insts.iter().for_each(|&inst| b.module.settle_inst(inst));
    let (module, calls) = (&*b.module, b.summaries);
    let mut assigned = escaping(module, calls, body);
    for inst in insts {
        let op = &module[inst].op;
        if let Op::Call(call) = op {
            let uses = calls.pointer_uses(module, call, calls.effects(module, op));
            let written = uses.filter(|(_, used)| used.writes);
            assigned.extend(written.map(|(pointer, _)| base_of(module, pointer)));
        } else if matches!(op, Op::Loop(_) | Op::Construct(_)) || may_not_assign(module, op) {
            op.accesses(module, |access| {
                if access.writes {
                    assigned.insert(base_of(module, access.address));
                }
            });
        }
    }
    assigned
}

/// Whether `op` may run and yet leave its destination unassigned.
fn may_not_assign(module: &Module, op: &Op) -> bool {
    match op {
        Op::Atomic(atomic) => matches!(atomic.kind, AtomicKind::Compare { .. }),
        Op::Bulk { bytes, .. } => module.as_int(*bytes).is_none_or(|bytes| bytes == 0),
        _ => matches!(op, Op::Cas { .. }),
    }
}

/// Runs `body`, which runs `part`, from the values that all earlier iterations have left.
pub fn handing_on(
    b: &mut Lowerer,
    tracked: &Tracked,
    part: Span,
    sharing: Option<&Worksharing>,
    body: impl FnOnce(&mut Lowerer),
) {
    if !tracked.runs_in_order() {
        return body(b);
    }
    let is_some = b.icmp(IntPredicate::Slt, part.first, part.end);
    b.if_then(is_some, |b| {
        b.with_cleanups(|b| {
            if let Some(progress) = sharing.and_then(|sharing| sharing.progress) {
                turns::yield_while(b, progress, IntPredicate::Slt, part.first);
                b.defer(move |b| advance(b, progress, part.end));
            }
            for &binding in &tracked.handed_on {
                variables::assign(b, binding.variable(), binding.original.address);
            }
            body(b);
            for binding in &tracked.handed_on {
                variables::assign(b, binding.original, binding.copy.0);
            }
        });
    });
}

/// Tells the threads that wait for `progress` that the loop has run up to iteration `end`.
fn advance(b: &mut Lowerer, progress: Value, end: Value) {
    // ThreadSanitizer does not see an atomic maximum.
    sanitizer::release(b, progress);
    let ordering = Ordering::Release;
    b.emit(Op::Rmw { op: RmwOp::Smax, address: progress, value: end, ordering });
}

pub fn start_iteration(b: &mut Lowerer, tracked: &Tracked, number: Value) {
    for &(Linear { binding, step }, start) in &tracked.linears {
        let value = crate::rewrite::linear_value(b, start, step, number);
        b.store(value, binding.copy.0);
    }
    for conditional in &tracked.conditionals {
        let no = b.int(Type::I1, 0);
        b.store(no, conditional.stored);
    }
}

/// Notes that `inst` assigns to a conditional `lastprivate` copy, if it does.
pub fn note_store(b: &mut Lowerer, inst: Inst) {
    if b.watched.is_empty() {
        return;
    }
    let address = match b.module[inst].op {
        Op::Store { address, .. } | Op::Bulk { to: address, .. } | Op::Rmw { address, .. } => {
            address
        }
        Op::Atomic(ref atomic) if atomic.kind != AtomicKind::Read => atomic.address,
        _ => return,
    };
    if let Some(&stored) = b.watched.get(&base_of(b.module, address)) {
        let yes = b.int(Type::I1, 1);
        b.store(yes, stored);
    }
}

pub fn end_iteration(b: &mut Lowerer, tracked: &Tracked, number: Value) {
    for &Conditional { binding, stored, latest, value } in &tracked.conditionals {
        let stored = b.load(Type::I1, stored);
        b.if_then(stored, |b| {
            assign_if_later(
                b,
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
pub fn copy_out_if_last(b: &mut Lowerer, nest: &Nest, part: Span, copies: &[Clause]) {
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
    let is_some = b.icmp(IntPredicate::Slt, part.first, part.end);
    let reaches_end = b.icmp(IntPredicate::Eq, part.end, nest.total);
    let is_last = b.and(is_some, reaches_end);
    b.if_then(is_last, |b| {
        for binding in bindings {
            variables::assign(b, binding.original, binding.copy.0);
        }
    });
}

/// Gives each conditional original the value from the latest iteration, in the whole team
/// if the loop `is_shared`.
pub fn copy_out_conditionals(b: &mut Lowerer, tracked: &Tracked, is_shared: bool) {
    for &Conditional { binding, latest, value, .. } in &tracked.conditionals {
        let (own, none) = (b.load(Type::I64, latest), b.i64(-1));
        let overall = b.spill(none);
        if !is_shared {
            assign_if_later(b, own, overall, binding.original, value);
            continue;
        }
        let overall = broadcast::lend(b, overall);
        critical::locked(b, lock::REDUCTION, None, |b| {
            assign_if_later(b, own, overall, binding.original, value)
        });
        barrier::wait(b, ident::BARRIER_IMPLICIT);
    }
    // The first thread's `progress` must outlast the others' use of it.
    if is_shared && tracked.runs_in_order() {
        barrier::wait(b, ident::BARRIER_IMPLICIT);
    }
}

fn assign_if_later(b: &mut Lowerer, number: Value, latest: Value, to: Variable, from: Value) {
    let known = b.load(Type::I64, latest);
    let is_later = b.icmp(IntPredicate::Sgt, number, known);
    b.if_then(is_later, |b| {
        b.store(number, latest);
        variables::assign(b, to, from);
    });
}
