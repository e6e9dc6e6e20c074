//! Keeps divisions and mathematical functions where they stand, in a module that makes exceptions trap.
//!
//! LLVM takes them for harmless, and moves them out of the branch that guards them. It cannot move a
//! volatile load.
//!
//! ```text
//! %q = fdiv %a, %b   =>   store %b, %slot;  %kept = load %slot volatile;  %q = fdiv %a, %kept
//! ```

use omplower_ir::{Access, BinaryOp, Build, Inst, Module, Op, Type, TypeData, Value, Walk};

use super::lowerer::Lowerer;
use crate::analysis::callee;

/// Precedes `inst`.
pub fn pin(b: &mut Lowerer, inst: Inst) {
    if !b.summaries.enables_traps {
        return;
    }
    let Some(operand) = guarded_operand(b.module, inst) else { return };
    let ty = b.ty(operand);
    let address = b.frame.scratch.get(&ty).copied().unwrap_or_else(|| b.slot(ty));
    b.frame.scratch.insert(ty, address);
    b.store(operand, address);
    let access = Access { volatile: true, ..Access::default() };
    let kept = b.value(Op::Load { ty, address, access });
    b.module[inst].op.map_uses(|value| if value == operand { kept } else { value });
}

/// A floating-point operand of `inst`, if that is dear enough for one more load not to matter.
fn guarded_operand(module: &Module, inst: Inst) -> Option<Value> {
    use BinaryOp::{Fadd, Fmul, Fsub};
    let op = &module[inst].op;
    let is_pinned = match op {
        Op::Binary { op: Fadd | Fsub | Fmul, .. } => false,
        Op::Binary { .. } | Op::Unary { .. } => op.uses_float_environment(),
        // LLVM knows the C library's functions as well as its own.
        _ => callee(module, inst).is_some_and(|it| module.is_declaration(it)),
    };
    let mut floats = Vec::new();
    op.each_use(|it| floats.extend(is_float(module, module.ty(it)).then_some(it)));
    let variable = floats.iter().copied().find(|&it| module.as_constant(it).is_none());
    // A power may have a constant base. An intrinsic's later constants may have to stay so.
    let base = op.call().and_then(|it| it.args.first().copied()).filter(|it| floats.contains(it));
    variable.or(base).filter(|_| is_pinned)
}

fn is_float(module: &Module, ty: Type) -> bool {
    ty.is_float() || matches!(module[ty], TypeData::Vector { .. }) && module.holds_float(ty)
}
