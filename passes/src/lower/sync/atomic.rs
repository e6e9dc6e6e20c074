//! Atomic constructs, and `flush`.
//!
//! A variable's size and alignment alone choose between the processor's instructions and
//! libatomic, so that all accesses to one variable exclude one another.
//!
//! ```text
//! omp.atomic %p update %old { add %old, %x }   =>   rmw add %p, %x
//! omp.atomic %p update %old { BODY }           =>   do %old = load %p; BODY; until cas %p succeeds
//! ```

use omplower_ir::{
    Atomic, AtomicKind, BinaryOp, Build, Captured, Clauses, FloatPredicate, IntPredicate, Op,
    Ordering, Region, RmwOp, Type, Value, key,
};
use omplower_runtime_abi::{self as abi, memory_order};

use crate::lower::lowerer::Lowerer;
use crate::lower::support::atomically;

/// The values of a variable on either side of an update.
pub struct Change {
    before: Value,
    after: Value,
}

pub fn lower(b: &mut Lowerer, atomic: Atomic) -> Option<Value> {
    let Atomic { directive, ty, address, mut clauses, kind } = atomic;
    let order = clauses.take(key::MemoryOrder).unwrap_or(Ordering::Relaxed);
    let failure = clauses.take(key::Fail).unwrap_or(order.of_read());
    b.finish(directive, clauses);
    match kind {
        AtomicKind::Read => {
            let seen = b.slot(ty);
            read_into(b, seen, ty, address, order.of_read());
            Some(b.load(ty, seen))
        }
        AtomicKind::Write { value } => {
            write(b, value, address, order.of_write());
            None
        }
        AtomicKind::Update { capture, old, body } => {
            let Change { before, after } = update(b, ty, address, order, old.0, body);
            capture.map(|which| if which == Captured::Old { before } else { after })
        }
        AtomicKind::Compare { expected, new } if ty.is_float() || word_of(b, ty) != Some(ty) => {
            let order = stronger(order, failure);
            let Change { before, .. } = update_until_stored(b, ty, address, order, |b, old| {
                let matches = equal(b, old, expected);
                b.select(matches, new, old)
            });
            Some(before)
        }
        AtomicKind::Compare { expected, new } => {
            Some(b.value(Op::Cas { address, expected, new, success: order, failure }))
        }
    }
}

/// The type as which the processor moves a `ty` atomically, if it can.
pub fn word_of(b: &Lowerer, ty: Type) -> Option<Type> {
    let layout = b.module.layout(ty);
    let fits = matches!(layout.size, 1 | 2 | 4 | 8) && layout.align == layout.size;
    if !fits {
        None
    } else if ty == Type::PTR {
        Some(ty)
    } else {
        Type::int(8 * layout.size as u32)
    }
}

/// Applies `op` to memory in one instruction, if there is one, and gives what was there.
pub fn fetch_and(
    b: &mut Lowerer,
    op: BinaryOp,
    address: Value,
    value: Value,
    ordering: Ordering,
) -> Option<Value> {
    let op = rmw_op(b, op, b.ty(value))?;
    Some(b.value(Op::Rmw { op, address, value, ordering }))
}

/// Stores what `update` makes of the variable, again if another thread comes between.
pub fn update_until_stored(
    b: &mut Lowerer,
    ty: Type,
    address: Value,
    order: Ordering,
    update: impl FnOnce(&mut Lowerer, Value) -> Value,
) -> Change {
    // The bytes as read stay in memory, where padding and NaNs compare equal to themselves.
    let (seen, wanted) = (b.slot(ty), b.slot(ty));
    let size = b.module.layout(ty).size as i64;
    read_into(b, seen, ty, address, order.of_read());
    let (attempt, stored) = (b.block("attempt", &[]), b.block("stored", &[]));
    b.jump(attempt, &[]);
    b.switch_to(attempt);
    let before = b.load(ty, seen);
    let after = update(b, before);
    b.memcpy(wanted, seen, size);
    b.store(after, wanted);

    let failure = order.of_read();
    let succeeded = match word_of(b, ty) {
        Some(word) => {
            let (expected, new) = (b.load(word, seen), b.load(word, wanted));
            let found = b.value(Op::Cas { address, expected, new, success: order, failure });
            b.store(found, seen);
            b.icmp(IntPredicate::Eq, found, expected)
        }
        None => b.ask(
            abi::ATOMIC_CAS,
            args![size, address, seen, wanted, c_order(order), c_order(failure)],
        ),
    };
    b.branch(succeeded, stored, attempt);
    b.switch_to(stored);
    Change { before, after }
}

fn update(
    b: &mut Lowerer,
    ty: Type,
    address: Value,
    order: Ordering,
    old: Value,
    body: Region,
) -> Change {
    let run_body = |b: &mut Lowerer, before| {
        b.module.replace_value(old, before);
        b.inline_yielding(body, Some(ty)).expect("an update yields a value")
    };
    let fetched = single_operation(b, old, body)
        .and_then(|(op, value)| fetch_and(b, op, address, value, order));
    match fetched {
        Some(before) => Change { before, after: run_body(b, before) },
        None => update_until_stored(b, ty, address, order, run_body),
    }
}

/// The operation and operand of an update that is just `old op operand`.
fn single_operation(b: &Lowerer, old: Value, body: Region) -> Option<(BinaryOp, Value)> {
    let [only, exit] = b.module.insts(body).collect::<Vec<_>>()[..] else { return None };
    let (&Op::Binary { op, lhs, rhs, .. }, &Op::Yield { value }) =
        (&b.module[only].op, &b.module[exit].op)
    else {
        return None;
    };
    if value != b.module[only].result || lhs == rhs {
        None
    } else if lhs == old {
        Some((op, rhs))
    } else if rhs == old && op.is_commutative() {
        Some((op, lhs))
    } else {
        None
    }
}

fn rmw_op(b: &Lowerer, op: BinaryOp, ty: Type) -> Option<RmwOp> {
    let is_native = matches!(ty, Type::F32 | Type::F64) || word_of(b, ty) == Some(ty);
    if !is_native {
        return None;
    }
    Some(match op {
        BinaryOp::Add => RmwOp::Add,
        BinaryOp::Sub => RmwOp::Sub,
        BinaryOp::And => RmwOp::And,
        BinaryOp::Or => RmwOp::Or,
        BinaryOp::Xor => RmwOp::Xor,
        BinaryOp::Smin => RmwOp::Smin,
        BinaryOp::Smax => RmwOp::Smax,
        BinaryOp::Umin => RmwOp::Umin,
        BinaryOp::Umax => RmwOp::Umax,
        BinaryOp::Fadd => RmwOp::Fadd,
        BinaryOp::Fsub => RmwOp::Fsub,
        _ => return None,
    })
}

fn read_into(b: &mut Lowerer, slot: Value, ty: Type, address: Value, order: Ordering) {
    match word_of(b, ty) {
        Some(word) => {
            let bits = b.value(Op::Load { ty: word, address, access: atomically(order) });
            b.store(bits, slot);
        }
        None => {
            let size = b.module.layout(ty).size as i64;
            b.runtime(abi::ATOMIC_LOAD, args![size, address, slot, c_order(order)]);
        }
    }
}

fn write(b: &mut Lowerer, value: Value, address: Value, order: Ordering) {
    let (ty, slot) = (b.ty(value), b.spill(value));
    match word_of(b, ty) {
        Some(word) => {
            let value = b.load(word, slot);
            b.emit(Op::Store { value, address, access: atomically(order) });
        }
        None => {
            let size = b.module.layout(ty).size as i64;
            b.runtime(abi::ATOMIC_STORE, args![size, address, slot, c_order(order)]);
        }
    }
}

/// Compares number by number, so that zeros of either sign match and NaNs do not.
fn equal(b: &mut Lowerer, lhs: Value, rhs: Value) -> Value {
    let ty = b.ty(lhs);
    if ty.is_float() {
        return b.fcmp(FloatPredicate::Oeq, lhs, rhs);
    } else if ty.is_scalar() {
        return b.icmp(IntPredicate::Eq, lhs, rhs);
    }
    let [real, imaginary] = [0, 1].map(|part| {
        let [lhs, rhs] =
            [lhs, rhs].map(|aggregate| b.value(Op::Extract { aggregate, path: vec![part] }));
        equal(b, lhs, rhs)
    });
    b.and(real, imaginary)
}

/// The weakest ordering that gives both.
fn stronger(success: Ordering, failure: Ordering) -> Ordering {
    match (success, failure) {
        (Ordering::SeqCst, _) | (_, Ordering::SeqCst) => Ordering::SeqCst,
        (either, Ordering::Relaxed) | (Ordering::Relaxed, either) => either,
        _ if success == failure => success,
        _ => Ordering::AcqRel,
    }
}

fn c_order(order: Ordering) -> i64 {
    match order {
        Ordering::Relaxed => memory_order::RELAXED,
        Ordering::Acquire => memory_order::ACQUIRE,
        Ordering::Release => memory_order::RELEASE,
        Ordering::AcqRel => memory_order::ACQ_REL,
        Ordering::SeqCst => memory_order::SEQ_CST,
    }
}

pub fn flush(b: &mut Lowerer, clauses: &mut Clauses) {
    match clauses.take(key::MemoryOrder) {
        None | Some(Ordering::SeqCst) => b.runtime(abi::FLUSH, args![]),
        Some(Ordering::Relaxed) => {}
        Some(ordering) => _ = b.emit(Op::Fence { ordering }),
    }
}
