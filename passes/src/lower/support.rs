//! The routines, counters and hooks that lowered code shares, since we have no library of our own.

use omplower_ir::{
    Access, Build, Call, Flags, Function, FunctionFlags, IntPredicate, Linkage, Linking, Op,
    Ordering, RmwOp, Signature, Symbol, Type, Value, Visibility,
};

use super::Lowerer;

/// A number that all the threads and modules of a program share. It starts at zero.
#[derive(Clone, Copy)]
pub(super) struct Counter(pub &'static str);

/// A routine that does nothing, and gives zero, until some module installs its body.
///
/// A rare construct can so change what the common ones do, in modules that know nothing of it.
#[derive(Clone, Copy)]
pub(super) struct Hook {
    pub name: &'static str,
    pub params: &'static [Type],
    pub result: Option<Type>,
}

impl Lowerer<'_> {
    /// Calls the routine `name`, which `body` fills on its first use in a module.
    pub(super) fn call_routine(
        &mut self,
        name: &str,
        args: &[Value],
        body: impl FnOnce(&mut Self, &[Value]),
    ) {
        let params: Vec<Type> = args.iter().map(|&arg| self.ty(arg)).collect();
        let routine = self.routine(name, Signature::new(&params, None), body);
        self.call(routine, args);
    }

    pub(super) fn call_pointer(
        &mut self,
        callee: Value,
        args: &[Value],
        result: Option<Type>,
    ) -> Option<Value> {
        let params: Vec<Type> = args.iter().map(|&arg| self.ty(arg)).collect();
        let (args, signature) = (args.to_vec(), Some(Signature::new(&params, result)));
        let (flags, attributes) = (Flags::empty(), FunctionFlags::empty());
        self.emit(Op::Call(Box::new(Call {
            flags,
            callee,
            args,
            signature,
            attributes,
            memory: None,
        })))
    }

    pub(super) fn call_hook(&mut self, hook: Hook, args: &[Value]) -> Option<Value> {
        let signature = Signature::new(hook.params, hook.result);
        let routine = self.routine(hook.name, signature, |this, params| {
            let (address, null) = (this.hook_pointer(hook), this.module.zero(Type::PTR));
            let body = this.value(Op::Load { ty: Type::PTR, address, access: relaxed() });
            let is_installed = this.icmp(IntPredicate::Ne, body, null);
            this.if_then(is_installed, |this| {
                let result = this.call_pointer(body, params, hook.result);
                this.ret(result);
            });
        });
        self.call(routine, args)
    }

    pub(super) fn install(&mut self, hook: Hook, body: impl FnOnce(&mut Self, &[Value])) {
        let signature = Signature::new(hook.params, hook.result);
        let routine = self.routine(&format!("{}.body", hook.name), signature, body);
        let (value, address) = (self.module.address(routine), self.hook_pointer(hook));
        self.emit(Op::Store { value, address, access: relaxed() });
    }

    /// The address of a pointer that leads to our code, and starts as null. Each shared library has
    /// its own, so that it may be unloaded.
    pub(super) fn library_pointer(&mut self, name: &str) -> Value {
        let linking = Linking { visibility: Some(Visibility::Hidden), ..Linkage::Common.into() };
        self.linked_global(name, Type::PTR, 8, linking)
    }

    pub(super) fn count(&mut self, counter: Counter, change: i64) {
        let (address, value) = (self.counter(counter), self.i64(change));
        self.emit(Op::Rmw { op: RmwOp::Add, address, value, ordering: Ordering::Relaxed });
    }

    pub(super) fn set_counter(&mut self, counter: Counter, number: i64) {
        let (address, value) = (self.counter(counter), self.i64(number));
        self.emit(Op::Store { value, address, access: relaxed() });
    }

    pub(super) fn is_positive(&mut self, counter: Counter) -> Value {
        let address = self.counter(counter);
        let count = self.value(Op::Load { ty: Type::I64, address, access: relaxed() });
        self.icmp(IntPredicate::Sgt, count, 0)
    }

    fn routine(
        &mut self,
        name: &str,
        signature: Signature,
        body: impl FnOnce(&mut Self, &[Value]),
    ) -> Symbol {
        if let Some(&routine) = self.shared.routines.get(name) {
            return routine;
        }
        let routine = self.function(name, Function { signature, ..Function::default() }, body);
        self.shared.routines.insert(name.to_owned(), routine);
        routine
    }

    fn hook_pointer(&mut self, hook: Hook) -> Value {
        self.library_pointer(&format!("{}.hook", hook.name))
    }

    fn counter(&mut self, Counter(name): Counter) -> Value {
        self.common_global(name, Type::I64, 8)
    }
}

fn relaxed() -> Access {
    Access { atomic: Some(Ordering::Relaxed), ..Access::default() }
}
