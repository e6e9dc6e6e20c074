//! Exceptions: `try`, `resume`, and the routines that a function names for them.

use super::operands::Operands;
use super::symbols::symbol_kind;
use super::{Check, Verifier};
use crate::{Constant, Function, FunctionFlags, Module, Op, Try, Type, TypeData, Value};

/// The widest vector that every target passes in a register.
const NARROW: u64 = 16;

pub(super) fn handlers(module: &Module, function: &Function) -> Check {
    for handler in function.personality.into_iter().chain(function.terminate) {
        let is_function = module.function(handler).is_some() && module.intrinsic(handler).is_none();
        symbol_kind(module, handler, is_function, "function")?;
        let has_body = function.body.is_some();
        require!(has_body, Attribute, "a declaration has no `personality` or `terminate`");
    }
    if let Some(terminate) = function.terminate.and_then(|symbol| module.function(symbol)) {
        let is_plain = terminate.signature == Default::default();
        require!(is_plain, Attribute, "the `terminate` routine takes nothing and gives nothing");
    }
    Ok(())
}

impl Verifier<'_, '_> {
    /// Requires the current function to have the routines that `op` needs.
    pub(super) fn unwinding(&self, op: &Op) -> Check {
        let has_personality = self.function.is_some_and(|it| it.personality.is_some());
        match op {
            Op::Try(_) | Op::Resume { .. } if self.function.is_none() => {
                Err(error!(Unwinding, "a recipe cannot handle exceptions")
                    .hint("call a function that does"))
            }
            Op::Try(_) | Op::Resume { .. } if !has_personality => {
                Err(error!(Unwinding, "the function needs a `personality` to handle exceptions"))
            }
            Op::Call(call)
                if self.target.is_some() && call.attributes.contains(FunctionFlags::NOEXCEPT) =>
            {
                let can_end =
                    has_personality && self.function.is_some_and(|it| it.terminate.is_some());
                require!(can_end, NotLowered, "this `noexcept` has not been lowered");
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

impl Operands<'_> {
    /// Checks a `try` whose instruction has a result of type `result`.
    pub(super) fn attempt(self, Try { call, catches }: &Try, result: Option<Type>) -> Check {
        let module = self.0;
        let Some(TypeData::Struct { fields, .. }) = result.map(|ty| &module[ty]) else {
            return Err(error!(TypeMismatch, "the result does not have the operation's type"));
        };
        self.call(call, fields.get(Try::RESULT as usize).copied())?;
        let callee = module.as_symbol(call.callee).and_then(|symbol| module.function(symbol));
        let flags = call.attributes | callee.map_or(FunctionFlags::empty(), |it| it.flags);
        require!(
            !call.attributes.contains(FunctionFlags::NOEXCEPT)
                && !flags.contains(FunctionFlags::RETURNS_TWICE),
            Unwinding,
            "`try` excludes `noexcept` and `returns_twice`"
        );
        let mut types = call.args.iter().map(|&arg| module.ty(arg)).chain(result);
        require!(
            types.all(|ty| module.layout(ty).align <= NARROW),
            Unwinding,
            "`try` passes a vector of more than {NARROW} bytes only by address"
        );
        for (place, &catch) in catches.iter().enumerate() {
            self.pointer(catch)?;
            match module.as_constant(catch) {
                Some(Constant::Zero) => {
                    let is_last = place + 1 == catches.len();
                    require!(is_last, Unwinding, "`null` catches everything, so it must come last");
                }
                _ => {
                    let global = module.as_symbol(catch).and_then(|symbol| module.global(symbol));
                    let is_static = global.is_some_and(|global| !global.thread_local);
                    require!(is_static, Unwinding, "`catch` takes globals, and `null`");
                }
            }
        }
        Ok(())
    }

    pub(super) fn exception(self, value: Value) -> Check {
        let is_exception = matches!(&self.0[self.0.ty(value)], TypeData::Struct { fields, packed: false }
            if fields[..] == [Type::PTR, Type::I32]);
        self.is(value, is_exception, "an exception, `{ptr, i32}`")
    }
}
