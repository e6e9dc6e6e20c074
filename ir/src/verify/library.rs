//! The functions of the C library that LLVM calls for operations.
//!
//! What a module exports takes the place of the library's symbol in the whole program.

use super::Check;
use crate::{BinaryOp, Definition, Function, Global, Module, Op, Type, UnaryOp};

/// Requires that no other kind of thing has the name of a C function that `op` may become.
pub(super) fn library_functions(module: &Module, op: &Op) -> Check {
    use UnaryOp::{Ceil, Cos, Exp, Floor, Ftrunc, Log, Round, Sin, Sqrt};
    let (stem, operand, arity) = match *op {
        Op::Unary {
            op: op @ (Sin | Cos | Exp | Log | Floor | Ceil | Round | Sqrt), value, ..
        } => (op.name(), value, 1),
        Op::Unary { op: Ftrunc, value, .. } => ("trunc", value, 1),
        Op::Binary { op: op @ (BinaryOp::Pow | BinaryOp::Fmin | BinaryOp::Fmax), lhs, .. } => {
            (op.name(), lhs, 2)
        }
        Op::Binary { op: BinaryOp::Frem, lhs, .. } => ("fmod", lhs, 2),
        Op::Fma { lhs, .. } => ("fma", lhs, 3),
        _ => return Ok(()),
    };
    let (ty, suffix) = match module.lane_type(module.ty(operand)) {
        Type::F64 => (Type::F64, ""),
        wide @ (Type::F80 | Type::F128) => (wide, "l"),
        _ => (Type::F32, "f"),
    };
    let require =
        |stem, types: &[Type]| library_function(module, &format!("{stem}{suffix}"), types);
    require(stem, &[ty; 4][..=arity])?;
    match stem {
        "sin" | "cos" => require("sincos", &[ty, Type::PTR, Type::PTR]),
        "pow" => {
            ["exp2", "exp10", "sqrt"].into_iter().try_for_each(|stem| require(stem, &[ty, ty]))
        }
        _ => Ok(()),
    }
}

/// The function `name` has these `types` for its parameters and its result.
fn library_function(module: &Module, name: &str, types: &[Type]) -> Check {
    let Some(symbol) = module.find_symbol(name) else { return Ok(()) };
    let is_in_the_way = match &module[symbol].definition {
        Definition::Function(Function { linking, signature, body: Some(_), .. }) => {
            let own = signature.params.iter().chain(&signature.result).map(|param| &param.ty);
            !linking.is_local() && !own.eq(types)
        }
        Definition::Global(Global { linking, initialiser: Some(_), .. }) => !linking.is_local(),
        _ => false,
    };
    if is_in_the_way {
        return Err(error!(
            SymbolName,
            "this needs the C library's `{name}`, which the module replaces"
        )
        .note(module.location(module[symbol].loc), "it is defined here")
        .hint(format!("make `@{name}` `internal`, or rename it")));
    }
    Ok(())
}
