//! What the built-in reduction operators mean.

use omplower_ir::{
    BinaryOp, Build, CastOp, Constant, FloatPredicate, IntPredicate, Module, Operand, Operator,
    Type, TypeData, Value,
};

/// The one instruction that applies `operator` to numbers of type `ty`, if there is one.
pub(crate) fn instruction_of(operator: Operator, ty: Type) -> Option<BinaryOp> {
    match (operator, ty.is_float()) {
        (Operator::Add, false) => Some(BinaryOp::Add),
        (Operator::Add, true) => Some(BinaryOp::Fadd),
        (Operator::Mul, false) => Some(BinaryOp::Mul),
        (Operator::Mul, true) => Some(BinaryOp::Fmul),
        (Operator::Min, false) => Some(BinaryOp::Smin),
        (Operator::Max, false) => Some(BinaryOp::Smax),
        (Operator::Umin, _) => Some(BinaryOp::Umin),
        (Operator::Umax, _) => Some(BinaryOp::Umax),
        (Operator::And, _) => Some(BinaryOp::And),
        (Operator::Or, _) => Some(BinaryOp::Or),
        (Operator::Xor, _) => Some(BinaryOp::Xor),
        (Operator::Min | Operator::Max, true) | (Operator::LogicalAnd | Operator::LogicalOr, _) => {
            None
        }
    }
}

/// Applies `operator` to two numbers, or two vectors.
pub(crate) fn apply_operator(
    b: &mut impl Build,
    operator: Operator,
    lhs: Value,
    rhs: Value,
) -> Value {
    let ty = b.ty(lhs);
    let lane = b.module().lane_type(ty);
    if let Some(op) = instruction_of(operator, lane) {
        return b.binary(op, lhs, rhs);
    }
    if matches!(operator, Operator::Min | Operator::Max) {
        // A NaN is skipped. `fmax` would not skip a signalling one on AArch64.
        let beats =
            if operator == Operator::Min { FloatPredicate::Olt } else { FloatPredicate::Ogt };
        let (is_better, is_nan) = (b.fcmp(beats, rhs, lhs), b.fcmp(FloatPredicate::Uno, lhs, lhs));
        let replaces = b.or(is_better, is_nan);
        return b.select(replaces, rhs, lhs);
    }
    let zero = b.module_mut().zero(ty);
    let [lhs, rhs] = [lhs, rhs].map(|number| match lane.is_float() {
        true => b.fcmp(FloatPredicate::Une, number, zero),
        false => b.icmp(IntPredicate::Ne, number, zero),
    });
    let truth = if operator == Operator::LogicalAnd { b.and(lhs, rhs) } else { b.or(lhs, rhs) };
    match lane {
        Type::I1 => truth,
        _ => b.cast(if lane.is_float() { CastOp::Uitofp } else { CastOp::Zext }, truth, ty),
    }
}

/// Whether a `ty` holds a float, so that the order in which parts are combined can show.
pub(crate) fn holds_float(module: &Module, ty: Type) -> bool {
    match &module[ty] {
        TypeData::Float(_) => true,
        TypeData::Int(_) | TypeData::Ptr => false,
        TypeData::Array { element, .. } | TypeData::Vector { element, .. } => {
            holds_float(module, *element)
        }
        TypeData::Struct { fields, .. } => fields.iter().any(|&field| holds_float(module, field)),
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
