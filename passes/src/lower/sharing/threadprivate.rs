//! Threadprivate globals, and `copyin`.
//!
//! ```text
//! %p = omp.threadprivate @g   =>   %p = call @llvm.threadlocal.address(@g), if @g is thread-local
//!                                  %p = call @__kmpc_threadprivate_cached(.., @g, size, @g.cache)
//! ```

use omplower_ir::{
    Build, CastOp, Clauses, Copyin, Definition, Global, IntPredicate, Layout, Linkage, Storage,
    Symbol, Type, Value, Variable, key,
};
use omplower_runtime_abi as abi;

use crate::lower::lowerer::{Generated, Lowerer};
use crate::lower::memory::{heap, variables};
use crate::lower::support;
use crate::{externals, thread_state};

/// The address of this thread's copy of `global`.
///
/// A global that is not thread-local gets its copies from the runtime, as flang's do.
pub fn address_of(b: &mut Lowerer, global: Symbol) -> Value {
    let address = b.module.address(global);
    let Global { ty, thread_local, align, .. } = *declared(b, global);
    if thread_local {
        let copy = externals::call(b, "llvm.threadlocal.address.p0", &[address], Some(Type::PTR));
        return copy.expect("it has a result");
    }
    let &Layout { size, align: natural, .. } = b.module.layout(ty);
    // With no cache, our own state lets its library be unloaded.
    if thread_state::is_global(b.module, global) {
        return b.ask(abi::UNCACHED_THREADPRIVATE, args![address, size as i64]);
    }
    let cache = cache_of(b, global);
    let find = |b: &mut Lowerer| b.ask(abi::THREADPRIVATE, args![address, size as i64, cache]);
    let align = align.map_or(natural, u64::from);
    if align > abi::threadprivate::ALIGN {
        let copy = find(b);
        realign(b, copy, size, align, cache);
    }
    find(b)
}

/// The address of a `field` of this thread's [state](thread_state).
pub fn state(b: &mut Lowerer, field: thread_state::Field) -> Value {
    let global = thread_state::global(b.module);
    let state = address_of(b, global);
    field.within(b, state)
}

/// If `copy` is misaligned, moves it, and has the table of copies name the new place.
fn realign(b: &mut Lowerer, copy: Value, size: u64, align: u64, cache: Value) {
    let number = b.cast(CastOp::Ptrtoint, copy, Type::I64);
    let excess = b.and(number, align as i64 - 1);
    let is_misaligned = b.icmp(IntPredicate::Ne, excess, 0);
    b.if_then(is_misaligned, |b| {
        let bytes = b.i64(size as i64);
        let moved = heap::allocate(b, bytes, align, None).address;
        b.memcpy(moved, copy, bytes);
        let (table, thread) = (b.load(Type::PTR, cache), b.thread());
        let entry = b.gep(Type::PTR, table, thread);
        b.store(moved, entry);
    });
}

/// Takes the `copyin` clauses, each with the copy of the thread that is about to fork.
pub fn primary_copies(b: &mut Lowerer, clauses: &mut Clauses) -> Vec<(Symbol, Variable)> {
    let primary = |Copyin { global, recipe }| {
        let storage = recipe.map_or(Storage::Type(declared(b, global).ty), Storage::Recipe);
        (global, Variable { storage, count: None, address: address_of(b, global) })
    };
    clauses.take_all(key::Copyin).into_iter().map(primary).collect()
}

pub fn copy_in(b: &mut Lowerer, primaries: &[(Symbol, Variable)]) {
    for &(global, primary) in primaries {
        let own = address_of(b, global);
        let is_other = b.icmp(IntPredicate::Ne, own, primary.address);
        b.if_then(is_other, |b| {
            variables::assign(b, Variable { address: own, ..primary }, primary.address)
        });
    }
}

/// The runtime's table of copies. A local global must not share one with its namesakes.
fn cache_of(b: &mut Lowerer, global: Symbol) -> Value {
    let name = format!("{}.cache", b.module[global].name());
    if !declared(b, global).linking.is_local() {
        return support::common_global(b, &name, Type::PTR, 8);
    }
    let cache = *b.shared.generated.entry(Generated::Cache(global)).or_insert_with(|| {
        let (cache, empty) = (b.module.fresh_symbol(&name), b.module.zero(Type::PTR));
        let linking = Linkage::Internal.into();
        let table = Global { linking, initialiser: Some(empty), ..Global::new(Type::PTR) };
        b.module.define(cache, b.cursor.loc, Definition::Global(table));
        b.module.share_among_units(cache);
        cache
    });
    b.module.address(cache)
}

fn declared<'b>(b: &'b Lowerer, global: Symbol) -> &'b Global {
    b.module.global(global).expect("the symbol is a global")
}
