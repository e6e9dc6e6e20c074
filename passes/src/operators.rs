//! What the built-in reduction operators mean.

use omplower_ir::{BinaryOp, Constant, Module, Operand, Operator, Type, Value};

/// The one instruction that applies `operator` to numbers of type `ty`, if there is one.
pub(crate) fn instruction_of(operator: Operator, ty: Type) -> Option<BinaryOp> {
    let pick = |int, float| Some(if ty.is_float() { float } else { int });
    match operator {
        Operator::Add => pick(BinaryOp::Add, BinaryOp::Fadd),
        Operator::Mul => pick(BinaryOp::Mul, BinaryOp::Fmul),
        Operator::Min => pick(BinaryOp::Smin, BinaryOp::Fmin),
        Operator::Max => pick(BinaryOp::Smax, BinaryOp::Fmax),
        Operator::Umin => Some(BinaryOp::Umin),
        Operator::Umax => Some(BinaryOp::Umax),
        Operator::And => Some(BinaryOp::And),
        Operator::Or => Some(BinaryOp::Or),
        Operator::Xor => Some(BinaryOp::Xor),
        Operator::LogicalAnd | Operator::LogicalOr => None,
    }
}

/// The number or vector that `operator` leaves others unchanged by.
pub(crate) fn identity(module: &mut Module, operator: Operator, ty: Type) -> Value {
    let lane = module.lane_type(ty);
    if lane != ty {
        let identity = identity(module, operator, lane);
        return module.constant(ty, Constant::Splat(identity));
    }
    use Operator::*;
    match (operator, ty.int_bits().map(|bits| 1 << (bits - 1))) {
        (Add | Or | Xor | Umax | LogicalOr, _) => module.zero(ty),
        (Mul | LogicalAnd, _) => 1.to_value(module, ty),
        (And | Umin, _) => module.int(ty, -1),
        (Min, Some(sign_bit)) => module.constant(ty, Constant::Bits(sign_bit - 1)),
        (Max, Some(sign_bit)) => module.constant(ty, Constant::Bits(sign_bit)),
        (Min, None) => module.float(ty, f64::INFINITY),
        (Max, None) => module.float(ty, f64::NEG_INFINITY),
    }
}
