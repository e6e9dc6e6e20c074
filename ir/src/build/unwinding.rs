//! Calls that catch exceptions, and passing an exception on.

use crate::{Build, Builder, Call, Code, Diagnostic, IntPredicate, Op, Symbol, Try, Value};

/// An exception that has left a callee. See [`Builder::try_call`].
#[derive(Clone, Copy, Debug)]
pub struct Caught {
    /// An `i32`: the place of the first catch that matches, counted from 1, or -1 if none does.
    pub outcome: Value,
    /// The unwinder's address of the exception.
    pub pointer: Value,
    /// What [`Builder::resume`] takes.
    pub exception: Value,
}

impl Builder<'_> {
    /// Names the personality routine of the function that is being defined.
    pub fn personality(&mut self, routine: Symbol) {
        match self.function.and_then(|symbol| self.module.function_mut(symbol)) {
            Some(function) => function.personality = Some(routine),
            None => {
                let message =
                    "only the builder that has begun a function can give it a personality";
                self.mistake(Diagnostic::error(Code::Unwinding, message));
            }
        }
    }

    /// Appends a call, and runs `handler` if an exception leaves it.
    ///
    /// `catches` are the globals by which the personality routine knows the types to catch, and
    /// [`null`](Self::null) catches any. For an exception that matches none, the handler may only
    /// clean up and [`resume`](Self::resume). Where it goes on instead, the result is undefined.
    ///
    /// ```
    /// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
    /// use omplower::{Build, Module, Signature, Type};
    ///
    /// let mut module = Module::new();
    /// let personality = module.declare_function("__gcc_personality_v0", Signature::new(&[], None));
    /// let work = module.declare_function("work", Signature::new(&[Type::PTR], None));
    /// let free = module.declare_function("free", Signature::new(&[Type::PTR], None));
    /// module.define_function("work_and_free", Signature::new(&[Type::PTR], None), |b, params| {
    ///     b.personality(personality);
    ///     b.try_call(work, params, &[], |b, caught| {
    ///         b.call(free, params);
    ///         b.resume(caught.exception);
    ///     });
    ///     b.call(free, params);
    /// });
    /// module.verify()?;
    /// # Ok::<(), omplower::Diagnostics>(())
    /// ```
    pub fn try_call(
        &mut self,
        function: Symbol,
        args: &[Value],
        catches: &[Value],
        handler: impl FnOnce(&mut Self, Caught),
    ) -> Option<Value> {
        let call = Call::new(self.address(function), args.to_vec());
        self.attempt(Try { call, catches: catches.to_vec() }, handler)
    }

    /// Like [`Self::try_call`], for any call: one through a pointer, or with flags.
    pub fn attempt(
        &mut self,
        attempt: Try,
        handler: impl FnOnce(&mut Self, Caught),
    ) -> Option<Value> {
        let whole = self.value(Op::Try(Box::new(attempt)));
        let outcome = self.extract(whole, Try::OUTCOME);
        let has_thrown = self.icmp(IntPredicate::Ne, outcome, 0);
        self.if_then(has_thrown, |b| {
            let exception = b.extract(whole, Try::EXCEPTION);
            let pointer = b.extract(exception, 0);
            handler(b, Caught { outcome, pointer, exception });
        });
        let has_result = self.module.member_type(self.ty(whole), &[Try::RESULT]).is_some();
        has_result.then(|| self.extract(whole, Try::RESULT))
    }

    /// Ends the block by passing `exception` on to the function's caller.
    pub fn resume(&mut self, exception: Value) {
        self.emit(Op::Resume { exception });
        self.unreachable();
    }
}
