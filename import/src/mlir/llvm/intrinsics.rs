//! LLVM's intrinsics. Some are instructions of the IR, and the others become calls.

use omplower_ir::{
    BinaryOp, Build, BulkOp, Call, CastOp, Definition, Function, FunctionFlags, MemoryEffects,
    Module, Op, Type, TypeData, UnaryOp, Value,
};

use super::calls::{call_operands, signature_of};
use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::facts::{flags, flags_for};
use crate::syntax::{Attr, Operation};

/// What it takes to call an intrinsic.
struct Intrinsic {
    /// The types that are part of its name: 0 for the result, and 1 for the first argument.
    overloads: &'static [usize],
    /// The properties that become its last arguments, as `i32`s.
    immediates: &'static [&'static str],
    is_pure: bool,
}

fn describe(name: &str) -> Option<Intrinsic> {
    let pure = |overloads| Intrinsic { overloads, immediates: &[], is_pure: true };
    let impure = |overloads| Intrinsic { is_pure: false, ..pure(overloads) };
    Some(match name {
        "acos" | "asin" | "atan" | "atan2" | "cosh" | "sinh" | "tan" | "tanh" | "exp2"
        | "exp10" | "log2" | "log10" | "rint" | "nearbyint" | "roundeven" | "maximum"
        | "minimum" | "fmuladd" | "bitreverse" | "fshl" | "fshr" | "sadd.sat" | "uadd.sat"
        | "ssub.sat" | "usub.sat" | "expect" => pure(&[0]),
        "sincos" | "sadd.with.overflow" | "uadd.with.overflow" | "ssub.with.overflow"
        | "usub.with.overflow" | "smul.with.overflow" | "umul.with.overflow" => pure(&[1]),
        "lround" | "llround" | "lrint" | "llrint" | "scmp" | "ucmp" => pure(&[0, 1]),
        "powi" | "ldexp" => pure(&[0, 2]),
        "is.fpclass" => Intrinsic { immediates: &["bit"], ..pure(&[1]) },
        "prefetch" => Intrinsic { immediates: &["rw", "hint", "cache"], ..impure(&[1]) },
        "assume" | "trap" | "debugtrap" => impure(&[]),
        _ => return None,
    })
}

/// Converts `llvm.call_intrinsic`.
pub(super) fn named_intrinsic<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
) -> Result<Option<Value>> {
    let name = op.require("intrin")?.string()?;
    intrinsic(b, name.strip_prefix("llvm.").unwrap_or(&name), op)
}

/// Converts a use of the intrinsic `llvm.<name>`.
pub(super) fn intrinsic<'a>(
    b: &mut Body<'_, 'a>,
    name: &str,
    op: &Operation<'a>,
) -> Result<Option<Value>> {
    let (args, flags) = (call_operands(b, op)?, flags(op)?);

    let native = match (name, &args[..]) {
        ("stacksave", []) => Op::StackSave,
        ("stackrestore", &[saved]) => Op::StackRestore { saved },
        ("fma", &[lhs, rhs, addend]) => Op::Fma { flags, lhs, rhs, addend },
        ("trunc", &[value]) => Op::Unary { op: UnaryOp::Ftrunc, flags, value },
        ("maxnum", &[lhs, rhs]) => Op::Binary { op: BinaryOp::Fmax, flags, lhs, rhs },
        ("minnum", &[lhs, rhs]) => Op::Binary { op: BinaryOp::Fmin, flags, lhs, rhs },
        ("fptosi.sat" | "fptoui.sat", &[value]) => {
            let cast = if name == "fptosi.sat" { CastOp::FptosiSat } else { CastOp::FptouiSat };
            Op::Cast { op: cast, flags: Default::default(), value, to: b.result_type(op)? }
        }
        (_, &[value]) if let Some(op) = UnaryOp::from_name(name) => Op::Unary { op, flags, value },
        (_, &[lhs, rhs]) if let Some(op) = BinaryOp::from_name(name) => {
            Op::Binary { op, flags, lhs, rhs }
        }
        (_, &[to, source, bytes]) if let Some(bulk) = BulkOp::from_name(name) => {
            Op::Bulk { op: bulk, to, source, bytes, access: b.unit.facts.access(b.module, op)? }
        }
        _ => intrinsic_call(b, name, op, args)?,
    };
    Ok(b.emit(native))
}

fn intrinsic_call<'a>(
    b: &mut Body<'_, 'a>,
    name: &str,
    op: &Operation<'a>,
    mut args: Vec<Value>,
) -> Result<Op> {
    let unsupported = || op.unsupported(&format!("calls the unsupported intrinsic `llvm.{name}`"));
    let Intrinsic { overloads, immediates, is_pure } = describe(name).ok_or_else(unsupported)?;
    for key in immediates {
        args.push(b.int(Type::I32, op.require(key).and_then(Attr::int)?));
    }
    let result = b.optional_result_type(op)?;
    let mut signature = signature_of(b, &args, result);
    signature.raw = result.is_some_and(|ty| !ty.is_scalar());

    let mut mangled = format!("llvm.{name}");
    for &position in overloads {
        let ty = if position == 0 { result } else { args.get(position - 1).map(|&it| b.ty(it)) };
        let suffix = ty.and_then(|ty| mangle(b.module, ty)).ok_or_else(unsupported)?;
        mangled = format!("{mangled}.{suffix}");
    }
    let symbol = b.unit.external(b.module, &mangled, || {
        let memory = is_pure.then_some(MemoryEffects::NONE);
        let mut flags = FunctionFlags::NOUNWIND | FunctionFlags::NOSYNC;
        flags.set(FunctionFlags::WILLRETURN, is_pure);
        Definition::Function(Function { signature, flags, memory, ..Function::default() })
    })?;
    let flags = flags(op)?;
    Ok(Op::Call(Box::new(Call {
        flags: result.map(|ty| flags_for(b.module, ty, flags)).unwrap_or_default(),
        callee: b.module.address(symbol),
        args,
        signature: None,
        attributes: FunctionFlags::empty(),
        memory: None,
    })))
}

/// How `ty` is spelt in the name of an intrinsic.
fn mangle(module: &Module, ty: Type) -> Option<String> {
    match module[ty] {
        TypeData::Int(bits) => Some(format!("i{bits}")),
        TypeData::Float(kind) => Some(kind.to_string()),
        TypeData::Ptr => Some("p0".to_owned()),
        TypeData::Vector { element, lanes } => {
            Some(format!("v{lanes}{}", mangle(module, element)?))
        }
        TypeData::Array { .. } | TypeData::Struct { .. } => None,
    }
}
