//! LLVM's intrinsics. Some are instructions of the IR, and the others become calls.

use omplower_ir::{
    BinaryOp, Build, BulkOp, Call, CastOp, Definition, Function, FunctionFlags, Intrinsic,
    IntrinsicWord, MemoryEffects, Module, Op, Type, TypeData, UnaryOp, Value,
};

use super::calls::{call_operands, signature_of};
use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::constants::constant;
use crate::mlir::facts::{flags, flags_for};
use crate::syntax::Operation;

/// The properties in which MLIR keeps an intrinsic's constant arguments, in the order of those.
const CONSTANTS: [&str; 9] =
    ["alignment", "bit", "rw", "hint", "cache", "pos", "prob", "size", "failureKind"];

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
    let args = if name == "assume" { assumed(b, op)? } else { call_operands(b, op)? };
    let flags = flags(op)?;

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
        _ => {
            let result = b.optional_result_type(op)?;
            call_intrinsic(b, llvm_name(name), op, args, result)?
        }
    };
    Ok(b.emit(native))
}

/// The condition of an `assume`. The facts in its bundles, such as an alignment, are dropped.
fn assumed<'a>(b: &Body<'_, 'a>, op: &Operation<'a>) -> Result<Vec<Value>> {
    _ = ["op_bundle_sizes", "op_bundle_tags", "operandSegmentSizes"].map(|key| op.get(key));
    b.lookup_all(op.operands.get(..1).unwrap_or_default())
}

fn llvm_name(name: &str) -> &str {
    match name {
        "vastart" => "va_start",
        "vacopy" => "va_copy",
        "vaend" => "va_end",
        _ => name,
    }
}

/// A call of the intrinsic `llvm.<name>`, whichever it is. The IR's table of signatures says where
/// the constants among the properties of `op` go, and which types are part of the name.
pub(super) fn call_intrinsic<'a>(
    b: &mut Body<'_, 'a>,
    name: &str,
    op: &Operation<'a>,
    mut args: Vec<Value>,
    result: Option<Type>,
) -> Result<Op> {
    let mut name = format!("llvm.{name}");
    let intrinsic = *Intrinsic::named(&name).expect("the name starts as an intrinsic's");
    let is_bare = name["llvm.".len()..] == *intrinsic.stem;
    let pattern = intrinsic.pattern().filter(|_| is_bare);
    if let Some(pattern) = &pattern {
        insert_constants(b, op, &pattern.params, &mut args)?;
    } else if op.name != "llvm.call_intrinsic" {
        return Err(op.unsupported(&format!("calls the unsupported intrinsic `{name}`")));
    }
    let mut signature = signature_of(b, &args, result);
    signature.raw = result.is_some_and(|ty| !ty.is_scalar());
    for ty in pattern.map(|it| it.overloads(b.module, &signature)).unwrap_or_default() {
        let suffix = mangle(b.module, ty);
        name = format!("{name}.{}", suffix.ok_or_else(|| op.unsupported("takes an aggregate"))?);
    }
    let symbol = b.unit.external(b.module, &name, || {
        let memory = intrinsic.only_computes().then_some(MemoryEffects::NONE);
        let mut flags = FunctionFlags::NOUNWIND;
        flags.set(FunctionFlags::NOSYNC, intrinsic.is_portable());
        flags.set(FunctionFlags::WILLRETURN, memory.is_some());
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

fn insert_constants<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    params: &[IntrinsicWord],
    args: &mut Vec<Value>,
) -> Result<()> {
    let mut properties = CONSTANTS.iter().filter_map(|key| op.get(key));
    for (place, param) in params.iter().enumerate() {
        if let Some(ty) = param.constant_type()
            && (place..params.len()).contains(&args.len())
            && let Some(property) = properties.next()
        {
            args.insert(place, constant(b, property, ty)?);
        }
    }
    Ok(())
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
