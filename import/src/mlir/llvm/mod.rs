//! The `llvm` dialect.

mod atomics;
mod calls;
mod functions;
mod globals;
mod instructions;
mod intrinsics;
mod vectors;
mod x87;

use omplower_ir::{Build, Op, Value};

use self::calls::call_operation;
pub use self::functions::function;
use self::globals::{comdat, global};
use self::instructions::{branch_operation, computation, constant_operation, stack_slot, switch};
use self::intrinsics::{intrinsic, named_intrinsic};
use super::body::Body;
use crate::error::Result;
use crate::syntax::Operation;

/// Converts a top-level operation, whose name without the dialect is `name`.
pub fn definition<'a>(b: &mut Body<'_, 'a>, name: &str, op: &'a Operation<'a>) -> Result<()> {
    match name {
        "mlir.global" => global(b, op),
        "comdat" => comdat(b, op),
        _ => Err(op.unknown()),
    }
}

/// Converts an operation in a block, whose name without the dialect is `name`.
pub fn operation<'a>(
    b: &mut Body<'_, 'a>,
    name: &str,
    op: &'a Operation<'a>,
) -> Result<Option<Value>> {
    op.exact_regions::<0>()?;
    if x87::involves_i80(op) {
        return x87::i80_operation(b, name, op).map(Some);
    }
    if let Some(name) = name.strip_prefix("mlir.") {
        return constant_operation(b, name, op).map(Some);
    }
    if let Some(name) = name.strip_prefix("intr.") {
        return intrinsic(b, name, op);
    }
    let converted = match name {
        "alloca" => return stack_slot(b, op).map(Some),
        "call_intrinsic" => return named_intrinsic(b, op),
        "call" => call_operation(b, op)?,
        "load" => {
            let [address] = b.operands(op)?;
            let (ty, access) = (b.result_type(op)?, b.unit.facts.access(b.module, op)?);
            Op::Load { ty, address, access }
        }
        "store" => {
            let [value, address] = b.operands(op)?;
            Op::Store { value, address, access: b.unit.facts.access(b.module, op)? }
        }
        "atomicrmw" => atomics::read_modify_write(b, op)?,
        "cmpxchg" => atomics::compare_exchange(b, op)?,
        "fence" => atomics::fence(op)?,
        "br" | "cond_br" => branch_operation(b, op)?,
        "switch" => switch(b, op)?,
        "return" => Op::Return { value: b.optional(op, op.operands)? },
        "unreachable" => Op::Unreachable,
        _ => return computation(b, name, op).map(|pure| Some(b.value(pure))),
    };
    Ok(b.emit(converted))
}
