//! Calls.

use omplower_ir::{Build, Call, Op, Signature, Value};

use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::declarations::function_flags;
use crate::mlir::facts::{flags, flags_for, memory_effects};
use crate::syntax::Operation;

pub(super) fn call_operation<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Op> {
    op.only("TailCallKind", "#llvm.tailcallkind<none>")?;
    let mut args = call_operands(b, op)?;
    let result = b.optional_result_type(op)?;
    let variadic_type = op.get("var_callee_type");

    let (callee, declared) = match op.get("callee") {
        Some(reference) => {
            let symbol = b.symbol(reference)?;
            let function = b.module.function(symbol);
            let function = function.ok_or_else(|| reference.expected("a function"))?;
            let declared = function.signature.clone();
            (b.module.address(symbol), Some(declared))
        }
        None if args.is_empty() => return Err(op.malformed("needs a callee")),
        None => (args.remove(0), None),
    };
    let signature = match (&declared, variadic_type) {
        // The call does not repeat all of the function's attributes, such as `nest`.
        (Some(declared), _) => declared.clone(),
        (None, Some(ty)) => b.unit.types.signature(b.module, ty)?,
        (None, None) => signature_of(b, &args, result),
    };
    let signature = Some(b.unit.declarations(b.module).with_attributes(op, signature)?)
        .filter(|it| Some(it) != declared.as_ref());

    let flags = flags(op)?;
    Ok(Op::Call(Box::new(Call {
        flags: result.map(|ty| flags_for(b.module, ty, flags)).unwrap_or_default(),
        callee,
        args,
        signature,
        attributes: function_flags(op),
        memory: op.read("memory_effects", memory_effects)?,
    })))
}

/// The operands of a call, which may have no bundles.
pub(super) fn call_operands<'a>(b: &Body<'_, 'a>, op: &Operation<'a>) -> Result<Vec<Value>> {
    op.only("op_bundle_sizes", "array<i32>")?;
    match op.get("operandSegmentSizes").map(|_| op.exact_groups()).transpose()? {
        Some([_, [_, ..]]) => Err(op.unsupported("has operand bundles")),
        _ => b.lookup_all(op.operands),
    }
}

pub(super) fn signature_of<'a>(
    b: &Body<'_, 'a>,
    args: &[Value],
    result: Option<omplower_ir::Type>,
) -> Signature {
    Signature::new(&args.iter().map(|&arg| b.ty(arg)).collect::<Vec<_>>(), result)
}
