//! `i80`, which holds the bits of an `f80`.
//!
//! The IR has no such width. An `i80` is held in an `i128` whose upper bits are clear.

use omplower_ir::{
    BinaryOp, Build, CastOp, Constant, Flags, IntPredicate, Op, Type, UnaryOp, Value, Walk,
};

use super::instructions::computation;
use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::constants::constant;
use crate::syntax::Operation;

const SPARE_BITS: i64 = 128 - 80;

/// Whether `op` takes or gives an `i80`.
pub fn involves_i80(op: &Operation<'_>) -> bool {
    op.result_type == "i80"
        || op.operand_types.ends_with("i80")
        || op.operand_types.starts_with("i80")
}

pub(super) fn i80_operation<'a>(
    b: &mut Body<'_, 'a>,
    name: &str,
    op: &Operation<'a>,
) -> Result<Value> {
    let wide = match name {
        "mlir.constant" => constant(b, op.require("value")?, Type::I128)?,
        "intr.ctlz" => {
            let zeros = b.unary(UnaryOp::Ctlz, b.operands::<1>(op)?[0]);
            b.sub(zeros, SPARE_BITS)
        }
        _ => {
            let computation = computation(b, name, op);
            let computation = computation.map_err(|_| op.unsupported("cannot take `i80`"))?;
            widened(b, computation, op.operand_types.ends_with("i80"))
        }
    };
    if op.result_type != "i80" {
        return Ok(wide);
    }
    let mask = b.module.constant(Type::I128, Constant::Bits(u128::MAX >> SPARE_BITS));
    Ok(b.and(wide, mask))
}

/// Appends what `op` means for 80 bits, but for clearing the rest of its result.
fn widened<'a>(b: &mut Body<'_, 'a>, mut op: Op, takes_i80: bool) -> Value {
    use IntPredicate::{Sge, Sgt, Sle, Slt};
    match op {
        Op::Cast { op: CastOp::Bitcast, value, to, .. } => {
            let (slot, zero) = (b.alloca(Type::I128), b.int(Type::I128, 0));
            b.store(zero, slot);
            b.store(value, slot);
            return b.load(to, slot);
        }
        Op::Binary { op: BinaryOp::Ashr | BinaryOp::Sdiv | BinaryOp::Srem, .. }
        | Op::Icmp { predicate: Slt | Sle | Sgt | Sge, .. }
        | Op::Cast { op: CastOp::Sext | CastOp::Sitofp, .. }
        | Op::Gep { .. }
            if takes_i80 =>
        {
            op.map_uses(|value| with_sign(b, value));
        }
        Op::Binary { ref mut flags, .. } => *flags = Flags::empty(),
        _ => {}
    }
    match op {
        Op::Cast { value, to, .. } if b.ty(value) == to => value,
        _ => b.value(op),
    }
}

fn with_sign<'a>(b: &mut Body<'_, 'a>, value: Value) -> Value {
    if b.ty(value) != Type::I128 {
        return value;
    }
    let raised = b.binary(BinaryOp::Shl, value, SPARE_BITS);
    b.binary(BinaryOp::Ashr, raised, SPARE_BITS)
}
