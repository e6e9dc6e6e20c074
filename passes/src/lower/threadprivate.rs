//! Threadprivate globals, and `copyin`.

use omplower_ir::{
    Build, CastOp, Clauses, Copyin, Definition, Function, Global, IntPredicate, Layout, Linkage,
    Signature, Storage, Symbol, Type, Value, Variable, key,
};
use omplower_runtime_abi as abi;

use super::Lowerer;
use crate::runtime;

impl Lowerer<'_> {
    /// The address of this thread's copy of `global`.
    ///
    /// A global that is not thread-local gets its copies from the runtime, as flang's do.
    pub(super) fn threadprivate(&mut self, global: Symbol) -> Value {
        let address = self.module.address(global);
        let Global { ty, thread_local, align, .. } = *self.declared(global);
        if thread_local {
            let signature = Signature::new(&[Type::PTR], Some(Type::PTR));
            let declaration = || Function { signature, ..Function::default() };
            let intrinsic =
                runtime::declare(self.module, "llvm.threadlocal.address.p0", declaration);
            return self.call(intrinsic, &[address]).unwrap_or(address);
        }
        let &Layout { size, align: natural, .. } = self.module.layout(ty);
        let cache = self.cache_of(global);
        let find =
            |this: &mut Self| this.ask(abi::THREADPRIVATE, args![address, size as i64, cache]);
        let align = align.map_or(natural, u64::from);
        if align > abi::threadprivate::ALIGN {
            let copy = find(self);
            self.realign(copy, size, align, cache);
        }
        find(self)
    }

    /// If `copy` is misaligned, moves it, and has the table of copies name the new place.
    fn realign(&mut self, copy: Value, size: u64, align: u64, cache: Value) {
        let number = self.cast(CastOp::Ptrtoint, copy, Type::I64);
        let excess = self.and(number, align as i64 - 1);
        let is_misaligned = self.icmp(IntPredicate::Ne, excess, 0);
        self.if_then(is_misaligned, |this| {
            let bytes = this.i64(size as i64);
            let moved = this.allocate(bytes, align, None).address;
            this.memcpy(moved, copy, bytes);
            let (table, thread) = (this.load(Type::PTR, cache), this.thread());
            let entry = this.gep(Type::PTR, table, thread);
            this.store(moved, entry);
        });
    }

    /// Takes the `copyin` clauses, each with the copy of the thread that is about to fork.
    pub(super) fn primary_copies(&mut self, clauses: &mut Clauses) -> Vec<(Symbol, Variable)> {
        let primary = |Copyin { global, recipe }| {
            let storage = recipe.map_or(Storage::Type(self.declared(global).ty), Storage::Recipe);
            (global, Variable { storage, count: None, address: self.threadprivate(global) })
        };
        clauses.take_all(key::Copyin).into_iter().map(primary).collect()
    }

    pub(super) fn copy_in(&mut self, primaries: &[(Symbol, Variable)]) {
        for &(global, primary) in primaries {
            let own = self.threadprivate(global);
            let is_other = self.icmp(IntPredicate::Ne, own, primary.address);
            self.if_then(is_other, |this| {
                this.assign(Variable { address: own, ..primary }, primary.address)
            });
        }
    }

    /// The runtime's table of copies. A local global must not share one with its namesakes.
    fn cache_of(&mut self, global: Symbol) -> Value {
        let name = format!("{}.cache", self.module[global].name());
        if !self.declared(global).linking.is_local() {
            return self.common_global(&name, Type::PTR, 8);
        }
        let cache = *self.shared.caches.entry(global).or_insert_with(|| {
            let (cache, empty) = (self.module.fresh_symbol(&name), self.module.zero(Type::PTR));
            let linking = Linkage::Internal.into();
            let table = Global { linking, initialiser: Some(empty), ..Global::new(Type::PTR) };
            self.module.define(cache, self.cursor.loc, Definition::Global(table));
            cache
        });
        self.module.address(cache)
    }

    fn declared(&self, global: Symbol) -> &Global {
        self.module.global(global).expect("the symbol is a global")
    }
}
