//! The barrier of a self-contained region, which has no tasks to look for.
//!
//! The team shares one word. Each worker adds 1 to it, and thread 0 adds the rest of a [`ROUND`],
//! so the upper half changes just when all have arrived. Thread 0 can also wait for the workers
//! alone, and work while they wait for it, at no further cost.
//!
//! ```text
//! omp.barrier   =>   %old = rmw add %word, this thread's share
//!                    if that completes the round: wake the sleepers;  else await the next round
//! omp.gather    =>   on thread 0: await (%word mod ROUND == threads - 1)
//! ```
//!
//! A thread that waits spins for some microseconds, yields for some milliseconds, and then sleeps.

use omplower_ir::{Arch, Build, IntPredicate, Op, Ordering, Os, Rank, RmwOp, Type, Value};
use omplower_runtime_abi::{self as abi, futex, ident, wait_policy};

use crate::externals;
use crate::lower::lowerer::Lowerer;
use crate::lower::query;
use crate::lower::support::{self, Counter, atomically};

const ROUND: i64 = 1 << 16;
/// A larger team would crowd the word, and uses libomp's tree.
const MOST_THREADS: i64 = 16;
/// The state has a cache line to itself.
const LINE: u64 = 64;

const SPINS: i64 = 512;
/// For each millisecond that libomp would wait before it sleeps.
const YIELDS: i64 = 100;

/// What a thread waits for. Each is its bit for the futex, and the index of the `i32` that counts
/// its sleepers.
const NEXT_ROUND: i64 = 1;
const WORKERS: i64 = 2;

const HAS_READ_POLICY: Counter = Counter("omp.has_read_wait_policy");
const HAS_POLICY: Counter = Counter("omp.has_wait_policy");

/// The state of a new barrier, before the fork, if the target has the means to sleep on it.
pub fn prepare(b: &mut Lowerer) -> Option<Value> {
    if b.target.os() != Os::Linux {
        return None;
    }
    let ty = b.module.array_type(Type::I8, LINE);
    let state =
        b.in_prologue(|b| b.value(Op::Alloca { ty, count: None, align: Some(LINE as u32) }));
    let counts = b.module.array_type(Type::I32, 3);
    let zeros = b.module.zero(counts);
    b.store(zeros, state);
    Some(state)
}

pub fn wait(b: &mut Lowerer, state: Value) {
    call_for_small_team(b, "omp.barrier", state, arrive);
}

pub fn gather(b: &mut Lowerer, state: Value) {
    call_for_small_team(b, "omp.gather", state, |b, state, Rank { number, count }| {
        let is_first = b.icmp(IntPredicate::Eq, number, 0);
        b.if_then(is_first, |b| {
            let workers = b.sub(count, 1);
            wait_until(b, state, ROUND - 1, workers, WORKERS);
        });
    });
}

/// Calls a routine that runs `body`, with a rank of `i32`s, or in a large team, libomp's barrier.
fn call_for_small_team(
    b: &mut Lowerer,
    name: &str,
    state: Value,
    body: fn(&mut Lowerer, Value, Rank),
) {
    let Rank { number, count } = query::thread_rank(b);
    let is_small = b.icmp(IntPredicate::Sle, count, MOST_THREADS);
    let call = |b: &mut Lowerer| {
        let args = [state, b.resize(number, Type::I32), b.resize(count, Type::I32)];
        support::call_routine(b, name, &args, |b, params| {
            body(b, params[0], Rank { number: params[1], count: params[2] })
        });
    };
    b.if_else(is_small, call, |b| {
        b.runtime_flagged(ident::BARRIER_IMPLICIT, abi::BARRIER, args![]);
    });
}

fn arrive(b: &mut Lowerer, state: Value, Rank { number, count }: Rank) {
    let (workers, round) = (b.sub(count, 1), b.int(Type::I32, ROUND));
    let (is_first, rest) = (b.icmp(IntPredicate::Eq, number, 0), b.sub(round, workers));
    let share = b.select(is_first, rest, 1);
    let old = b.value(Op::Rmw {
        op: RmwOp::Add,
        address: state,
        value: share,
        ordering: Ordering::SeqCst,
    });
    let new = b.add(old, share);
    let arrived = b.and(new, ROUND - 1);
    let is_last = b.icmp(IntPredicate::Eq, arrived, 0);
    b.if_else(
        is_last,
        |b| wake(b, state, NEXT_ROUND),
        |b| {
            let is_last_worker = b.icmp(IntPredicate::Eq, arrived, workers);
            b.if_then(is_last_worker, |b| wake(b, state, WORKERS));
            let this_round = b.and(old, -ROUND);
            let next_round = b.add(this_round, ROUND);
            wait_until(b, state, -ROUND, next_round, NEXT_ROUND);
        },
    );
}

/// Waits until the bits of the word that `mask` selects are as `wanted`.
fn wait_until(b: &mut Lowerer, state: Value, mask: i64, wanted: Value, event: i64) {
    let done = b.block("arrived", &[]);
    let poll = |b: &mut Lowerer| {
        let word = b.value(Op::Load {
            ty: Type::I32,
            address: state,
            access: atomically(Ordering::Acquire),
        });
        let bits = b.and(word, mask);
        let has_come = b.icmp(IntPredicate::Eq, bits, wanted);
        b.if_then(has_come, |b| b.jump(done, &[]));
        word
    };
    poll(b);

    let [threads, processors] = [abi::ALL_THREADS, abi::PROCESSORS].map(|it| b.ask(it, args![]));
    // Otherwise the thread that is awaited may need this very processor.
    let has_room = b.icmp(IntPredicate::Sle, threads, processors);
    let patience = patience(b, has_room);
    let is_patient = b.icmp(IntPredicate::Sgt, patience, 0);
    let (may_spin, most) = (b.and(is_patient, has_room), b.i64(SPINS));
    let spins = b.select(may_spin, most, 0);
    b.for_range(0, spins, |b, _| {
        poll(b);
        pause(b);
    });

    let yields = b.mul(patience, YIELDS);
    b.for_range(0, yields, |b, _| {
        poll(b);
        b.runtime(abi::YIELD, args![]);
    });

    let for_ever = b.int(Type::I1, 1);
    b.while_loop(
        |_| for_ever,
        |b| {
            let word = poll(b);
            sleep(b, state, word, event);
        },
    );
    b.emit(Op::Unreachable);
    b.switch_to(done);
}

/// The milliseconds that libomp waits before it sleeps, as an `i64`.
///
/// With no room for its threads it reports 0, yet waits as usual unless it was told not to.
fn patience(b: &mut Lowerer, has_room: Value) -> Value {
    let reported = b.ask(abi::BLOCK_TIME, args![]);
    let reported = b.resize(reported, Type::I64);
    let (answer, is_crowded) = (b.spill(reported), b.xor(has_room, 1));
    b.if_then(is_crowded, |b| {
        let has_policy = has_wait_policy(b);
        let patience = b.select(has_policy, reported, wait_policy::USUAL_BLOCK_TIME);
        b.store(patience, answer);
    });
    b.load(Type::I64, answer)
}

/// Whether the environment says how threads wait. It is read only once.
fn has_wait_policy(b: &mut Lowerer) -> Value {
    let is_known = support::is_positive(b, HAS_READ_POLICY);
    let is_unknown = b.xor(is_known, 1);
    b.if_then(is_unknown, |b| {
        for variable in wait_policy::VARIABLES {
            let is_set = support::is_in_environment(b, variable);
            b.if_then(is_set, |b| support::set_counter(b, HAS_POLICY, 1));
        }
        support::set_counter(b, HAS_READ_POLICY, 1);
    });
    support::is_positive(b, HAS_POLICY)
}

/// Sleeps, unless the word has changed since it was `seen`. It may wake early.
fn sleep(b: &mut Lowerer, state: Value, seen: Value, event: i64) {
    let address = b.gep(Type::I32, state, event);
    let count = |b: &mut Lowerer, change| {
        let value = b.int(Type::I32, change);
        b.emit(Op::Rmw { op: RmwOp::Add, address, value, ordering: Ordering::SeqCst });
    };
    count(b, 1);
    call_futex(b, state, futex::WAIT_BITSET, seen, event);
    count(b, -1);
}

fn wake(b: &mut Lowerer, state: Value, event: i64) {
    let address = b.gep(Type::I32, state, event);
    let sleepers =
        b.value(Op::Load { ty: Type::I32, address, access: atomically(Ordering::SeqCst) });
    let (has_sleepers, all) = (b.icmp(IntPredicate::Ne, sleepers, 0), b.i64(MOST_THREADS));
    b.if_then(has_sleepers, |b| call_futex(b, state, futex::WAKE_BITSET, all, event));
}

fn call_futex(b: &mut Lowerer, state: Value, operation: i64, value: Value, event: i64) {
    let number = match b.target.arch() {
        Arch::X86_64 => futex::ON_X86_64,
        Arch::Aarch64 => futex::ON_AARCH64,
    };
    let value = b.resize(value, Type::I64);
    b.runtime(abi::SYSTEM_CALL, args![number, state, operation, value, 0, 0, event]);
}

/// Tells the processor that this is a spin.
pub fn pause(b: &mut Lowerer) {
    const WHOLE_SYSTEM: i64 = 15;
    match b.target.arch() {
        Arch::X86_64 => externals::call(b, "llvm.x86.sse2.pause", &[], None),
        Arch::Aarch64 => {
            let option = b.int(Type::I32, WHOLE_SYSTEM);
            externals::call(b, "llvm.aarch64.isb", &[option], None)
        }
    };
}
