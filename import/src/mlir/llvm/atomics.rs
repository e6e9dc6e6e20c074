//! LLVM's atomic instructions. An update that the IR has no instruction for becomes an `omp.atomic`.

use omplower_ir::{
    Atomic, AtomicKind, BinaryOp, Build, Captured, Clause, Constant, Def, Directive, IntPredicate,
    Op, Ordering, RmwOp, Value,
};

use super::intrinsics::call_intrinsic;
use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::facts::ordering;
use crate::syntax::{Attr, Operation};

/// What an `atomicrmw` stores.
#[derive(Clone, Copy)]
enum Update {
    Instruction(RmwOp),
    Binary(BinaryOp),
    Intrinsic(&'static str),
    Nand,
    IncrementAndWrap,
    DecrementAndWrap,
    SubtractIfEnough,
}

/// In the order of MLIR's numbers.
const UPDATES: [Update; 21] = [
    Update::Instruction(RmwOp::Xchg),
    Update::Instruction(RmwOp::Add),
    Update::Instruction(RmwOp::Sub),
    Update::Instruction(RmwOp::And),
    Update::Nand,
    Update::Instruction(RmwOp::Or),
    Update::Instruction(RmwOp::Xor),
    Update::Instruction(RmwOp::Smax),
    Update::Instruction(RmwOp::Smin),
    Update::Instruction(RmwOp::Umax),
    Update::Instruction(RmwOp::Umin),
    Update::Instruction(RmwOp::Fadd),
    Update::Instruction(RmwOp::Fsub),
    Update::Binary(BinaryOp::Fmax),
    Update::Binary(BinaryOp::Fmin),
    Update::IncrementAndWrap,
    Update::DecrementAndWrap,
    Update::SubtractIfEnough,
    Update::Intrinsic("usub.sat"),
    Update::Intrinsic("maximum"),
    Update::Intrinsic("minimum"),
];

pub(super) fn read_modify_write<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Op> {
    let ([address, value], number) = (b.operands(op)?, op.require("bin_op")?);
    let update =
        *UPDATES.get(number.int::<usize>()?).ok_or_else(|| number.unsupported("update"))?;
    let ordering = atomic_ordering(op, "ordering")?;
    check_alignment(b, op, value)?;
    if let Update::Instruction(op) = update {
        return Ok(Op::Rmw { op, address, value, ordering });
    }
    let ty = b.ty(value);
    if !ty.is_int() && !ty.is_float() {
        return Err(op.unsupported("updates something other than one number"));
    }
    let (old, body) = (b.module.new_param(ty), b.module.new_region(&[]));
    b.inside(body, |b| -> Result<()> {
        let value = Some(updated(b, op, update, old, value)?);
        b.emit(Op::Yield { value });
        Ok(())
    })?;
    let kind = AtomicKind::Update { capture: Some(Captured::Old), old: Def(old), body };
    let (directive, clauses) = (Directive::Atomic, [Clause::MemoryOrder(ordering)]);
    let clauses = clauses.into_iter().collect();
    Ok(Op::Atomic(Box::new(Atomic { directive, ty, address, clauses, kind })))
}

fn updated<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    update: Update,
    old: Value,
    value: Value,
) -> Result<Value> {
    Ok(match update {
        Update::Instruction(_) => unreachable!("it needs no region"),
        Update::Binary(binary) => b.binary(binary, old, value),
        Update::Intrinsic(name) => {
            let call = call_intrinsic(b, name, op, vec![old, value], Some(b.ty(old)))?;
            b.value(call)
        }
        Update::Nand => {
            let both = b.and(old, value);
            b.xor(both, -1)
        }
        Update::IncrementAndWrap => {
            let (is_below, next) = (b.icmp(IntPredicate::Ult, old, value), b.add(old, 1));
            b.select(is_below, next, 0)
        }
        Update::DecrementAndWrap => {
            // Below zero comes the largest number.
            let previous = b.sub(old, 1);
            b.umin(previous, value)
        }
        Update::SubtractIfEnough => {
            let (is_enough, rest) = (b.icmp(IntPredicate::Uge, old, value), b.sub(old, value));
            b.select(is_enough, rest, old)
        }
    })
}

/// Gives the pair of what was found, and whether it was replaced.
pub(super) fn compare_exchange<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Op> {
    let [address, expected, new] = b.operands(op)?;
    let success = atomic_ordering(op, "success_ordering")?;
    let failure = atomic_ordering(op, "failure_ordering")?;
    check_alignment(b, op, new)?;
    // A weak exchange may fail for no reason, but need not.
    op.flag("weak");
    let found = b.value(Op::Cas { address, expected, new, success, failure });
    let value = b.icmp(IntPredicate::Eq, found, expected);
    let pair = b.module.struct_type(&[b.ty(found), b.ty(value)]);
    let aggregate = b.module.constant(pair, Constant::Undef);
    let aggregate = b.value(Op::Insert { aggregate, value: found, path: vec![0] });
    Ok(Op::Insert { aggregate, value, path: vec![1] })
}

pub(super) fn fence(op: &Operation<'_>) -> Result<Op> {
    Ok(Op::Fence { ordering: atomic_ordering(op, "ordering")? })
}

fn atomic_ordering(op: &Operation<'_>, key: &str) -> Result<Ordering> {
    let attr = op.require(key)?;
    ordering(attr)?.ok_or_else(|| attr.expected("an atomic ordering"))
}

fn check_alignment(b: &Body<'_, '_>, op: &Operation<'_>, value: Value) -> Result<()> {
    match op.read("alignment", Attr::int::<u64>)? {
        Some(align) if align < b.module.layout(b.ty(value)).size => {
            Err(op.unsupported("is not aligned to its size"))
        }
        _ => Ok(()),
    }
}
