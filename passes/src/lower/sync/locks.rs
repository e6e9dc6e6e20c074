//! Takes and releases libomp's test-and-set locks in line, and lets no waiter starve.
//!
//! ```text
//! call @omp_set_lock(%l)     =>   if (cas %l, FREE, HELD) != FREE { await it, or call @omp_set_lock(%l) }
//! call @omp_unset_lock(%l)   =>   if %l is of that kind { store FREE or RESERVED, %l } else { call .. }
//! ```
//!
//! A thread that polls under such a lock takes it again before any other has seen it free. So one that
//! has waited for some microseconds marks it as wanted, and the holder then leaves it reserved for
//! those who have waited so long. To libomp each of these states is a lock that some thread holds.
//!
//! A poller may also be keeping the processor from the thread that it waits for. So in a team of more
//! threads than processors, a thread yields now and then after a release.

use omplower_ir::{Build, CastOp, Inst, IntPredicate, Op, Ordering, Type, Value};
use omplower_runtime_abi::{self as abi, simple_lock as lock};

use super::own_barrier::pause;
use crate::analysis::callee;
use crate::context::RuntimeCalls;
use crate::lower::lowerer::Lowerer;
use crate::lower::support::{self, atomically};

const FREE: i64 = lock::FREE;
// The owners that these name are too large to be threads.
const HELD: i64 = FREE | 1 << 30;
const WANTED: i64 = HELD | 1 << 29;
const RESERVED: i64 = HELD | 1 << 28;

/// How often a waiter tries before it marks the lock. Each pause is twice as long as the last.
const PATIENT_TRIES: i64 = 8;

/// A thread counts its releases in a byte of one of so many cache lines. It finds that by a hash of
/// its stack's address, since a JIT may have no thread-local variables. Two may share one.
const LINE_BITS: i64 = 7;
const LINE: i64 = 64;

/// Appends `inst` behind its shortcut, if it is a call that has one. Tells whether it is.
pub fn append_with_shortcut(b: &mut Lowerer, inst: Inst) -> bool {
    let call = |b: &mut Lowerer| b.append(inst);
    match libomp_call(b, inst) {
        Some((name, address)) if lock::SET.contains(&name) => take(b, address, call),
        Some((name, address)) if lock::UNSET.contains(&name) => release(b, address, call),
        _ => return false,
    }
    true
}

/// Makes the zeros at `address` a test-and-set lock, unless they are already a lock of any kind.
pub fn initialise_once(b: &mut Lowerer, address: Value) {
    let (word, zero) = (read(b, address), b.int(Type::I32, 0));
    let is_new = b.icmp(IntPredicate::Eq, word, zero);
    b.if_then(is_new, |b| _ = replace(b, address, zero, FREE));
}

/// Takes the lock at `address`, or runs `other_kind`.
pub fn take(b: &mut Lowerer, address: Value, other_kind: impl FnOnce(&mut Lowerer)) {
    let free = b.int(Type::I32, FREE);
    let found = replace(b, address, free, HELD);
    let has_failed = b.icmp(IntPredicate::Ne, found, free);
    let wait = |b: &mut Lowerer| {
        support::call_routine(b, "omp.await_lock", &[address], |b, params| wait(b, params[0]));
    };
    b.if_then(has_failed, |b| {
        let is_known = is_test_and_set(b, found);
        b.if_else(is_known, wait, other_kind);
    });
}

/// Releases the lock at `address`, or runs `other_kind`.
pub fn release(b: &mut Lowerer, address: Value, other_kind: impl FnOnce(&mut Lowerer)) {
    let word = read(b, address);
    let is_known = is_test_and_set(b, word);
    let store = |b: &mut Lowerer| {
        let is_wanted = b.icmp(IntPredicate::Eq, word, WANTED);
        let reserved = b.int(Type::I32, RESERVED);
        let value = b.select(is_wanted, reserved, FREE);
        b.emit(Op::Store { value, address, access: atomically(Ordering::Release) });
        support::call_routine(b, "omp.count_release", &[], |b, _| count_release(b));
    };
    b.if_else(is_known, store, other_kind);
}

/// The routine that `inst` calls, and the one pointer that it passes.
fn libomp_call<'b>(b: &'b Lowerer, inst: Inst) -> Option<(&'b str, Value)> {
    let Op::Call(call) = &b.module[inst].op else { return None };
    let (function, &[address]) = (callee(b.module, inst)?, &call.args[..]) else { return None };
    let suits = b.calls == RuntimeCalls::Lean
        && b.module.is_declaration(function)
        && b.ty(address) == Type::PTR
        && b.module[inst].result.is_none();
    suits.then(|| (b.module[function].name(), address))
}

/// Returns from the routine once it has taken the lock.
fn wait(b: &mut Lowerer, address: Value) {
    let return_if_taken = |b: &mut Lowerer, word: Value, state: i64| {
        let is_open = b.icmp(IntPredicate::Eq, word, state);
        b.if_then(is_open, |b| {
            let found = replace(b, address, word, HELD);
            let is_taken = b.icmp(IntPredicate::Eq, found, word);
            b.if_then(is_taken, |b| b.ret(None));
        });
    };
    let (tries, one) = (b.i64(PATIENT_TRIES), b.i64(1));
    b.for_range(0, tries, |b, round| {
        let pauses = b.shl(one, round);
        b.for_range(0, pauses, |b, _| pause(b));
        let word = read(b, address);
        return_if_taken(b, word, FREE);
    });

    let for_ever = b.int(Type::I1, 1);
    let insist = |b: &mut Lowerer| {
        // The holder, or a thread that has waited longer, may need this very processor.
        b.runtime(abi::YIELD, args![]);
        let word = read(b, address);
        return_if_taken(b, word, FREE);
        return_if_taken(b, word, RESERVED);
        // If libomp has written an owner, it will release the lock too, and knows of no marks.
        let is_unmarked = b.icmp(IntPredicate::Eq, word, HELD);
        b.if_then(is_unmarked, |b| _ = replace(b, address, word, WANTED));
    };
    b.while_loop(|_| for_ever, insist);
}

/// Yields each time that this thread's count wraps, if threads must share processors.
fn count_release(b: &mut Lowerer) {
    const GOLDEN_RATIO: i64 = 0x61c8_8646_80b5_83eb;
    const LEAST_STACK_BITS: i64 = 16;
    let ty = b.module.array_type(Type::I8, (LINE << LINE_BITS) as u64);
    let counts = support::common_global(b, "omp.release_counts", ty, LINE as u32);
    let stack = b.value(Op::StackSave);
    let stack = b.cast(CastOp::Ptrtoint, stack, Type::I64);
    let key = b.lshr(stack, LEAST_STACK_BITS);
    let hash = b.mul(key, GOLDEN_RATIO);
    let line = b.lshr(hash, 64 - LINE_BITS);
    let offset = b.mul(line, LINE);
    let (address, access) = (b.gep(Type::I8, counts, offset), atomically(Ordering::Relaxed));

    let count = b.value(Op::Load { ty: Type::I8, address, access });
    let value = b.add(count, 1);
    b.emit(Op::Store { value, address, access });
    let has_wrapped = b.icmp(IntPredicate::Eq, value, 0);
    b.if_then(has_wrapped, |b| {
        let [threads, processors] =
            [abi::PUBLIC_NUM_THREADS, abi::PROCESSORS].map(|it| b.ask(it, args![]));
        let is_crowded = b.icmp(IntPredicate::Sgt, threads, processors);
        b.if_then(is_crowded, |b| b.runtime(abi::YIELD, args![]));
    });
}

fn is_test_and_set(b: &mut Lowerer, word: Value) -> Value {
    let tag = b.and(word, (1 << lock::TAG_BITS) - 1);
    b.icmp(IntPredicate::Eq, tag, FREE)
}

fn read(b: &mut Lowerer, address: Value) -> Value {
    b.value(Op::Load { ty: Type::I32, address, access: atomically(Ordering::Relaxed) })
}

/// Puts `state` in place of `expected`, and gives what it found.
fn replace(b: &mut Lowerer, address: Value, expected: Value, state: i64) -> Value {
    let (new, success, failure) = (b.int(Type::I32, state), Ordering::Acquire, Ordering::Relaxed);
    b.value(Op::Cas { address, expected, new, success, failure })
}
