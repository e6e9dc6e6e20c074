//! Keeps each division and square root where it stands, in a module that makes exceptions trap.
//!
//! LLVM takes them for harmless, and moves them out of the branch that guards them. It cannot move a
//! volatile load.
//!
//! ```text
//! %q = fdiv %a, %b   =>   store %b, %slot;  %kept = load %slot volatile;  %q = fdiv %a, %kept
//! ```

use omplower_ir::{Access, BinaryOp, Build, Inst, Op, UnaryOp, Walk};
use omplower_runtime_abi::ENABLE_TRAPS;

use super::lowerer::Lowerer;

/// Precedes `inst`.
pub fn pin(b: &mut Lowerer, inst: Inst) {
    let (Op::Binary { op: BinaryOp::Fdiv, rhs: operand, .. }
    | Op::Unary { op: UnaryOp::Sqrt, value: operand, .. }) = b.module[inst].op
    else {
        return;
    };
    if ENABLE_TRAPS.iter().all(|name| b.module.find_symbol(name).is_none()) {
        return;
    }
    let (ty, address) = (b.ty(operand), b.spill(operand));
    let access = Access { volatile: true, ..Access::default() };
    let kept = b.value(Op::Load { ty, address, access });
    b.module[inst].op.map_uses(|value| if value == operand { kept } else { value });
}
