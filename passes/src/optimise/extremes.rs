//! Gives a floating-point `min` or `max` reduction its own operator in every update.
//!
//! Front ends write these as a comparison and a choice, whose result depends on the order of the
//! operands if one is a NaN, so LLVM keeps such a loop scalar. The order of a reduction is free
//! anyway, and no rounding is involved.

use omplower_ir::{
    BinaryOp, Block, Cfg, Flags, FloatPredicate, Inst, Module, Op, Operator, Reduction, Region,
    Value, ValueDef, key,
};
use rustc_hash::FxHashMap;

use super::{Changed, Remarks, Subject};
use crate::analysis::{clause_lists, is_pure, natural_loops};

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
    for &(_, inst) in &function.constructs {
        let Op::Loop(nest) = &module[inst].op else { continue };
        for block in innermost_bodies(module, nest.body) {
            for (store, choice, op) in vectorisable_updates(module, block, &copies) {
                module[choice].op = op;
                remarks.did(module[store].loc, "updates the extreme in a form that vectorises");
            }
        }
    }
    Changed::InPlace
}

/// The blocks that are each the whole body of a loop, this one or one in it.
fn innermost_bodies(module: &Module, body: Region) -> Vec<Block> {
    if module[body].blocks.len() == 1 {
        return vec![module.entry(body)];
    }
    let cfg = Cfg::new(module, body);
    let carries_float = |header: usize| {
        module[cfg.blocks()[header]].params.iter().any(|&it| module.ty(it).is_float())
    };
    let loops = natural_loops(&cfg, 2).into_iter().filter(|inner| !carries_float(inner.header));
    loops.filter_map(|inner| Some(cfg.blocks()[*inner.blocks.last()?])).collect()
}

/// Each store of an extreme, the choice that it stores, and a new operation for that.
///
/// On scalars the new operation is the slower one. So there are none if something else in the
/// block would keep it scalar: a call, a construct, or another variable that it updates.
fn vectorisable_updates(
    module: &Module,
    block: Block,
    copies: &FxHashMap<Value, BinaryOp>,
) -> Vec<(Inst, Inst, Op)> {
    let mut updates = Vec::new();
    for &inst in &module[block].insts {
        match module[inst].op {
            Op::Store { value, address, .. } => {
                if let ValueDef::Result(choice) = module.def(value)
                    && let Some((op, lhs, rhs)) = chosen_extreme(module, &module[choice].op)
                    && copies.get(&address) == Some(&op)
                    && [lhs, rhs].iter().any(|&operand| is_load_of(module, operand, address))
                {
                    updates.push((
                        inst,
                        choice,
                        Op::Binary { op, flags: Flags::empty(), lhs, rhs },
                    ));
                } else if !matches!(module.defining_op(address), Some(Op::Gep { .. })) {
                    return Vec::new();
                }
            }
            // LLVM turns a copy of a descriptor into loads.
            Op::Bulk { to, .. } if matches!(module.defining_op(to), Some(Op::Alloca { .. })) => {}
            Op::Load { .. } | Op::Alloca { .. } => {}
            ref op if is_pure(op) || op.is_terminator() => {}
            _ => return Vec::new(),
        }
    }
    updates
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
