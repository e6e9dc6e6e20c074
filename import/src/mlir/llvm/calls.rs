//! Calls.

use omplower_ir::{Build, Call, Op, Signature, Value};

use super::facts::memory_effects;
use super::functions::function_flags;
use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::Operation;

impl<'a> Importer<'a> {
    pub(super) fn call_operation(&mut self, op: &Operation<'a>) -> Result<Op> {
        op.only("TailCallKind", "#llvm.tailcallkind<none>")?;
        let mut args = self.call_operands(op)?;
        let result = self.optional_result_type(op)?;
        let variadic_type = op.get("var_callee_type");

        let (callee, declared) = match op.get("callee") {
            Some(reference) => {
                let symbol = self.symbol(reference)?;
                self.adapt_to_library(&reference.symbol()?, &mut args)?;
                let function = self.module.function(symbol);
                let function = function.ok_or_else(|| reference.expected("a function"))?;
                let declared = function.signature.clone();
                (self.module.address(symbol), Some(declared))
            }
            None if args.is_empty() => return Err(op.malformed("needs a callee")),
            None => (args.remove(0), None),
        };
        let signature = match (&declared, variadic_type) {
            // The call does not repeat all of the function's attributes, such as `nest`.
            (Some(declared), _) => declared.clone(),
            (None, Some(ty)) => self.function_type(ty)?,
            (None, None) => self.signature_of(&args, result),
        };
        let signature =
            Some(self.with_attributes(op, signature)?).filter(|it| Some(it) != declared.as_ref());

        let flags = self.flags(op)?;
        Ok(Op::Call(Box::new(Call {
            flags: result.map(|ty| self.flags_for(ty, flags)).unwrap_or_default(),
            callee,
            args,
            signature,
            attributes: function_flags(op),
            memory: op.read("memory_effects", memory_effects)?,
        })))
    }

    /// The operands of a call, which may have no bundles.
    pub(super) fn call_operands(&self, op: &Operation<'a>) -> Result<Vec<Value>> {
        op.only("op_bundle_sizes", "array<i32>")?;
        match op.get("operandSegmentSizes").map(|_| op.exact_groups()).transpose()? {
            Some([_, [_, ..]]) => Err(op.unsupported("has operand bundles")),
            _ => self.lookup_all(op.operands),
        }
    }

    pub(super) fn signature_of(
        &self,
        args: &[Value],
        result: Option<omplower_ir::Type>,
    ) -> Signature {
        Signature::new(&args.iter().map(|&arg| self.ty(arg)).collect::<Vec<_>>(), result)
    }
}
