//! Gives a floating-point `min` or `max` reduction its own operator in every update.
//!
//! Front ends write these as a comparison and a choice, whose result depends on the order of the
//! operands if one is a NaN, so LLVM keeps such a loop scalar. The order of a reduction is free
//! anyway, and no rounding is involved.

use omplower_ir::{
    BinaryOp, Flags, FloatPredicate, Module, Op, Operator, Reduction, Value, ValueDef, key,
};
use rustc_hash::FxHashMap;

use super::{Changed, Remarks, Subject};
use crate::analysis::clause_lists;

pub(super) fn run(module: &mut Module, function: &Subject, remarks: &mut Remarks) -> Changed {
    let constructs = function.constructs.iter().map(|&(_, inst)| &module[inst].op);
    let reductions = constructs.flat_map(clause_lists).flat_map(|it| it.all(key::Reduction));
    let extreme = |it: &Reduction| match it.operator? {
        Operator::Min => Some((it.binding.copy.0, BinaryOp::Fmin)),
        Operator::Max => Some((it.binding.copy.0, BinaryOp::Fmax)),
        _ => None,
    };
    let copies: FxHashMap<Value, BinaryOp> = reductions.filter_map(extreme).collect();
    if copies.is_empty() {
        return Changed::No;
    }
    for inst in module.nested_insts(function.body) {
        if let Op::Store { value, address, .. } = module[inst].op
            && let ValueDef::Result(choice) = module.def(value)
            && let Some((op, lhs, rhs)) = chosen_extreme(module, &module[choice].op)
            && copies.get(&address) == Some(&op)
            && [lhs, rhs].iter().any(|&operand| is_load_of(module, operand, address))
        {
            module[choice].op = Op::Binary { op, flags: Flags::empty(), lhs, rhs };
            remarks.did(module[inst].loc, "updates the extreme in a form that vectorises");
        }
    }
    Changed::InPlace
}

/// If `op` chooses the lesser or greater of two floats, which it does, and the two.
fn chosen_extreme(module: &Module, op: &Op) -> Option<(BinaryOp, Value, Value)> {
    let &Op::Select { condition, then, otherwise, .. } = op else { return None };
    let &Op::Fcmp { predicate, lhs, rhs, .. } = module.defining_op(condition)? else { return None };
    let op = match predicate {
        FloatPredicate::Ogt | FloatPredicate::Oge => BinaryOp::Fmax,
        FloatPredicate::Olt | FloatPredicate::Ole => BinaryOp::Fmin,
        _ => return None,
    };
    ((lhs, rhs) == (then, otherwise)).then_some((op, lhs, rhs))
}

fn is_load_of(module: &Module, value: Value, from: Value) -> bool {
    matches!(module.defining_op(value), Some(&Op::Load { address, .. }) if address == from)
}
