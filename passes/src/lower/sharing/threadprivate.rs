//! Threadprivate globals, and `copyin`.
//!
//! ```text
//! %p = omp.threadprivate @g   =>   %p = call @llvm.threadlocal.address(@g), if @g is thread-local
//!                                  %p = call @__kmpc_threadprivate_cached(.., KEY, size, CACHE)
//! ```
//!
//! libomp knows a variable by its key, which it never forgets, and clears the cache when it ends.
//! So that a module may be unloaded, both are in a record on the heap. But other files, and flang's
//! code, must find the same copies of a global that they may name. Its key is its own address and
//! its cache is `@g.cache`, and [`pin`] keeps those loaded. A large local one is treated likewise.

use omplower_ir::{
    Build, CastOp, Clauses, Copyin, Definition, FunctionFlags, Global, IntPredicate, Layout,
    Linkage, Op, Ordering, Storage, Symbol, Type, Value, Variable, key,
};
use omplower_runtime_abi::{self as abi, lock};

use crate::lower::lowerer::{Generated, Lowerer};
use crate::lower::memory::{heap, variables};
use crate::lower::pin;
use crate::lower::support::{self, atomically};
use crate::lower::sync::critical;
use crate::{externals, thread_state};

/// The offset of the stand-in, whose address is the key, in a global's record, after the cache.
const STAND_IN: u64 = 8;

/// The offset of the lock in a global's anchor, after the pointer to its record.
const LOCK: u64 = 8;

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
    let align = align.map_or(natural, u64::from);
    let (key, cache) = if !pin::is_known_by_address(b.module, global) {
        let record = record_of(b, global, size);
        (b.offset(record, STAND_IN), record)
    } else if declared(b, global).linking.is_local() {
        (address, anchor_of(b, global))
    } else {
        let name = format!("{}.cache", b.module[global].name());
        (address, support::common_global(b, &name, Type::PTR, 8))
    };
    let find = |b: &mut Lowerer| {
        let copy = b.ask(abi::THREADPRIVATE, args![key, size as i64, cache]);
        if key == address {
            return copy;
        }
        // The runtime gives the first thread the key itself.
        let is_first = b.icmp(IntPredicate::Eq, copy, key);
        b.select(is_first, address, copy)
    };
    if size >= heap::LEAST_CHECKED {
        make_if_room(b, global, cache, |b| _ = find(b));
    }
    if align > abi::threadprivate::ALIGN {
        let copy = find(b);
        realign(b, copy, size, align, cache);
    } else if key == address && !declared(b, global).linking.is_local() {
        // Another library may have its own cache of the global, and then ours does not grow.
        let (is_listed, answer) = (is_in_every_table(b), b.spill(address));
        let look_up = |b: &mut Lowerer| {
            let copy = find(b);
            b.store(copy, answer);
        };
        b.if_else(is_listed, look_up, |b| {
            let copy = b.ask(abi::THREADPRIVATE_UNCACHED, args![key, size as i64]);
            b.store(copy, answer);
        });
        return b.load(Type::PTR, answer);
    }
    find(b)
}

fn is_in_every_table(b: &mut Lowerer) -> Value {
    let thread = b.thread();
    b.icmp(IntPredicate::Slt, thread, abi::threadprivate::LEAST_CAPACITY)
}

/// The address of a `field` of this thread's [state](thread_state).
pub fn state(b: &mut Lowerer, field: thread_state::Field) -> Value {
    let global = thread_state::global(b.module);
    let state = address_of(b, global);
    field.within(b, state)
}

/// If this thread has not asked for `global` yet, runs `make`, or stops the program where libomp would abort.
fn make_if_room(b: &mut Lowerer, global: Symbol, cache: Value, make: impl FnOnce(&mut Lowerer)) {
    let (size, address) = (b.module.layout(declared(b, global).ty).size, b.module.address(global));
    let (null, thread, done) = (b.module.zero(Type::PTR), b.thread(), b.block("has.copy", &[]));
    let is_listed = is_in_every_table(b);
    b.if_else(is_listed, |_| {}, |b| b.jump(done, &[]));
    let table =
        b.value(Op::Load { ty: Type::PTR, address: cache, access: atomically(Ordering::Acquire) });
    let has_table = b.icmp(IntPredicate::Ne, table, null);
    b.if_then(has_table, |b| {
        let entry = b.gep(Type::PTR, table, thread);
        let copy = b.load(Type::PTR, entry);
        let has_copy = b.icmp(IntPredicate::Ne, copy, null);
        b.if_then(has_copy, |b| b.jump(done, &[]));
    });
    let bytes = b.i64(size as i64);
    critical::locked(b, ".threadprivate", critical::SELF_CONTAINED, |b| {
        // The first thread has the global itself. The first to ask has any value but zeros saved.
        let (is_worker, table) = (b.icmp(IntPredicate::Ne, thread, 0), b.load(Type::PTR, cache));
        let (is_new, own) = (b.icmp(IntPredicate::Eq, table, null), b.resize(is_worker, Type::I64));
        let blocks = b.spill(own);
        b.if_then(is_new, |b| {
            let saves = has_value(b, address, size);
            let saved = b.resize(saves, Type::I64);
            let all = b.add(own, saved);
            b.store(all, blocks);
        });
        heap::check_room(b, bytes, |b| b.load(Type::I64, blocks));
        make(b);
    });
    b.fall_into(done);
    b.switch_to(done);
}

/// Whether any of the `size` bytes at `address` is not zero.
fn has_value(b: &mut Lowerer, address: Value, size: u64) -> Value {
    let (first, rest) = (b.load(Type::I8, address), b.offset(address, 1));
    let starts_so = b.icmp(IntPredicate::Ne, first, 0);
    let varies = b.ask_whether(abi::COMPARE_BYTES, args![address, rest, size as i64 - 1]);
    b.or(starts_so, varies)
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

/// The cache of `global`, and a stand-in with a copy of its `bytes`. It is made on first use, and
/// never freed.
fn record_of(b: &mut Lowerer, global: Symbol, bytes: u64) -> Value {
    let args = [anchor_of(b, global), b.module.address(global), b.i64(bytes as i64)];
    support::ask_routine(b, "omp.record", &args, Type::PTR, |b, args| {
        let (address, null) = (args[0], b.module.zero(Type::PTR));
        let record =
            b.value(Op::Load { ty: Type::PTR, address, access: atomically(Ordering::Acquire) });
        let is_made = b.icmp(IntPredicate::Ne, record, null);
        b.if_then(is_made, |b| b.ret(Some(record)));
        let record = support::ask_routine(b, "omp.make_record", args, Type::PTR, make_record);
        b.ret(Some(record));
    })
}

/// Under the lock, no thread has its copy yet, so none is writing to the global.
fn make_record(b: &mut Lowerer, args: &[Value]) {
    let &[anchor, global, bytes] = args else { unreachable!("`record_of` passes three") };
    let routine = b.module.function_mut(b.frame.function).expect("a frame has a function");
    routine.flags |= FunctionFlags::COLD | FunctionFlags::NOINLINE;
    let (lock, null) = (b.offset(anchor, LOCK), b.module.zero(Type::PTR));
    b.runtime(abi::CRITICAL, args![lock]);
    let record = b.load(Type::PTR, anchor);
    let is_missing = b.icmp(IntPredicate::Eq, record, null);
    b.if_then(is_missing, |b| {
        let whole = b.add(bytes, STAND_IN as i64);
        let record = heap::allocate(b, whole, 8, None).address;
        b.store(null, record);
        let stand_in = b.offset(record, STAND_IN);
        b.memcpy(stand_in, global, bytes);
        b.emit(Op::Store { value: record, address: anchor, access: atomically(Ordering::Release) });
    });
    let record = b.load(Type::PTR, anchor);
    b.runtime(abi::END_CRITICAL, args![lock]);
    b.ret(Some(record));
}

/// The variable that leads to the record, or else is the cache. A local global must not share one with its namesakes.
fn anchor_of(b: &mut Lowerer, global: Symbol) -> Value {
    let name = format!("{}.anchor", b.module[global].name());
    let lock = b.module.array_type(Type::I32, lock::WORDS);
    let ty = b.module.struct_type(&[Type::PTR, lock]);
    if !declared(b, global).linking.is_local() {
        return support::common_global(b, &name, ty, 8);
    }
    let anchor = *b.shared.generated.entry(Generated::Anchor(global)).or_insert_with(|| {
        let (anchor, empty) = (b.module.fresh_symbol(&name), b.module.zero(ty));
        let linking = Linkage::Internal.into();
        let variable = Global { linking, initialiser: Some(empty), ..Global::new(ty) };
        b.module.define(anchor, b.cursor.loc, Definition::Global(variable));
        b.module.share_among_units(anchor);
        anchor
    });
    b.module.address(anchor)
}

fn declared<'b>(b: &'b Lowerer, global: Symbol) -> &'b Global {
    b.module.global(global).expect("the symbol is a global")
}
