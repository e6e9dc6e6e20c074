//! Spare threads, which libomp takes for initial threads because it did not start them.
//!
//! A thread with a job takes an idle spare from a list, or starts one, and sleeps until the job is
//! done. A spare never ends, since libomp would free memory that others may still hold.
//!
//! ```text
//! hand_over(@job, %captures)   =>   %spare = take one, or start one
//!                                   give it the settings, @job and %captures;  sleep until done
//!                                   put %spare back
//! ```

use omplower_ir::{Build, IntPredicate, Os, Signature, Type, Value};
use omplower_runtime_abi::{self as abi, Entry, posix};

use super::settings;
use crate::lower::lowerer::Lowerer;
use crate::lower::memory::heap;
use crate::lower::runtime;
use crate::lower::support;
use crate::lower::sync::critical;

/// The fields of a spare. The job is null while there is none.
const NEXT: u64 = 0;
const JOB: u64 = 8;
const CAPTURES: u64 = 16;
const PROCESS: u64 = 24;
const SETTINGS: u64 = 32;
const FLOAT_ENVIRONMENT: u64 = SETTINGS + settings::SIZE;
const MUTEX: u64 = FLOAT_ENVIRONMENT + posix::OPAQUE_SIZE;
const CONDITION: u64 = MUTEX + posix::OPAQUE_SIZE;
const SIZE: u64 = CONDITION + posix::OPAQUE_SIZE;

/// The critical section around the lists.
const LOCK: &str = ".spares";

/// What stands for a stack with no limit.
const LARGEST_STACK: i64 = 1 << 34;
/// Where the address space has a limit, a stack takes no more than this part of it.
const STACKS_IN_ADDRESS_SPACE: i64 = 64;

/// Has a spare from the list `idle` call `job`, with this thread's settings, and waits for it.
pub fn hand_over(b: &mut Lowerer, idle: &str, job: Value, captures: Value) {
    let idle = support::library_pointer(b, idle);
    support::call_routine(b, "omp.hand_over", &[idle, job, captures], |b, params| {
        let spare = take_spare(b, params[0]);
        give_job(b, spare, params[1], params[2]);
        critical::locked(b, LOCK, critical::SELF_CONTAINED, |b| {
            let first = b.load(Type::PTR, params[0]);
            set_field(b, spare, NEXT, first);
            b.store(spare, params[0]);
        });
    });
}

fn take_spare(b: &mut Lowerer, idle: Value) -> Value {
    let taken = b.slot(Type::PTR);
    critical::locked(b, LOCK, critical::SELF_CONTAINED, |b| {
        let has_spares = field_is(b, IntPredicate::Ne, idle, 0);
        b.if_then(has_spares, |b| forget_after_fork(b, idle));
        let is_empty = field_is(b, IntPredicate::Eq, idle, 0);
        b.if_then(is_empty, |b| {
            let spare = start_spare(b);
            b.store(spare, idle);
        });
        let first = b.load(Type::PTR, idle);
        let next = get_field(b, first, NEXT);
        b.store(first, taken);
        b.store(next, idle);
    });
    b.load(Type::PTR, taken)
}

/// The child of a `fork` has the list, but not the threads.
fn forget_after_fork(b: &mut Lowerer, idle: Value) {
    let (first, null) = (b.load(Type::PTR, idle), b.module.zero(Type::PTR));
    let address = b.offset(first, PROCESS);
    let (theirs, ours) = (b.load(Type::I32, address), b.ask(abi::PROCESS_ID, args![]));
    let is_inherited = b.icmp(IntPredicate::Ne, theirs, ours);
    b.if_then(is_inherited, |b| b.store(null, idle));
}

fn give_job(b: &mut Lowerer, spare: Value, job: Value, captures: Value) {
    let [settings, floats, mutex] =
        [SETTINGS, FLOAT_ENVIRONMENT, MUTEX].map(|field| b.offset(spare, field));
    b.runtime(abi::MUTEX_LOCK, args![mutex]);
    settings::save(b, settings);
    float_environment(b, abi::GET_FLOAT_ENVIRONMENT, floats);
    set_field(b, spare, CAPTURES, captures);
    set_job(b, spare, job);
    sleep_while_job_is(b, IntPredicate::Ne, spare);
    float_environment(b, abi::SET_FLOAT_ENVIRONMENT, floats);
    b.runtime(abi::MUTEX_UNLOCK, args![mutex]);
}

/// The life of a spare.
fn serve(b: &mut Lowerer, spare: Value) {
    let [settings, floats, mutex] =
        [SETTINGS, FLOAT_ENVIRONMENT, MUTEX].map(|field| b.offset(spare, field));
    let (for_ever, null) = (b.int(Type::I1, 1), b.module.zero(Type::PTR));
    b.while_loop(
        |_| for_ever,
        |b| {
            b.runtime(abi::MUTEX_LOCK, args![mutex]);
            sleep_while_job_is(b, IntPredicate::Eq, spare);
            let [job, captures] = [JOB, CAPTURES].map(|field| get_field(b, spare, field));
            b.runtime(abi::MUTEX_UNLOCK, args![mutex]);

            settings::restore(b, settings);
            float_environment(b, abi::SET_FLOAT_ENVIRONMENT, floats);
            support::call_pointer(b, job, &[captures], None);
            float_environment(b, abi::GET_FLOAT_ENVIRONMENT, floats);

            b.runtime(abi::MUTEX_LOCK, args![mutex]);
            set_job(b, spare, null);
            b.runtime(abi::MUTEX_UNLOCK, args![mutex]);
        },
    );
}

fn start_spare(b: &mut Lowerer) -> Value {
    let (bytes, null) = (b.i64(SIZE as i64), b.module.zero(Type::PTR));
    let spare = heap::allocate(b, bytes, 8, None).address;
    set_field(b, spare, NEXT, null);
    set_field(b, spare, JOB, null);
    let process = b.ask(abi::PROCESS_ID, args![]);
    set_field(b, spare, PROCESS, process);
    let [mutex, condition] = [MUTEX, CONDITION].map(|field| b.offset(spare, field));
    b.runtime(abi::MUTEX_INIT, args![mutex, 0]);
    b.runtime(abi::CONDITION_INIT, args![condition, 0]);
    let signature = Signature::new(&[Type::PTR], Some(Type::PTR));
    let main = b.outline(
        "spare",
        signature,
        |b, params| serve(b, params[0]),
        |_, _| unreachable!("a spare captures nothing"),
    );
    let main = b.module.address(main);
    start_thread(b, main, spare);
    spare
}

/// A job may come from the first thread or from a worker, so the stack is the larger of theirs.
/// If the system cannot give so much, it is halved until it is a worker's.
fn start_thread(b: &mut Lowerer, main: Value, argument: Value) {
    let [attributes, limits, thread] = [posix::OPAQUE_SIZE, 16, 8].map(|it| b.byte_slot(it));
    let space = if b.target.os() == Os::Linux {
        posix::LINUX_SPACE_LIMIT
    } else {
        posix::DARWIN_SPACE_LIMIT
    };
    let [stack, space] = [posix::STACK_LIMIT, space].map(|resource| {
        b.runtime(abi::GET_LIMITS, args![resource, limits]);
        b.load(Type::I64, limits)
    });
    let least = b.ask(abi::STACK_SIZE, args![]);
    let (limit, share) = (b.umin(stack, LARGEST_STACK), b.udiv(space, STACKS_IN_ADDRESS_SPACE));
    let limit = b.umin(limit, share);
    let next = b.spill(limit);
    b.runtime(abi::THREAD_ATTRIBUTES_INIT, args![attributes]);
    let fails = |b: &mut Lowerer| {
        let size = b.load(Type::I64, next);
        let size = b.umax(size, least);
        b.runtime(abi::SET_THREAD_STACK, args![attributes, size]);
        b.ask_whether(abi::THREAD_CREATE, args![thread, attributes, main, argument])
    };
    b.while_loop(fails, |b| {
        let size = b.load(Type::I64, next);
        let was_least = b.icmp(IntPredicate::Ule, size, least);
        b.if_then(was_least, |b| runtime::stop(b, "cannot start a thread for a target region"));
        let half = b.udiv(size, 2);
        b.store(half, next);
    });
    b.runtime(abi::THREAD_ATTRIBUTES_DESTROY, args![attributes]);
}

/// A program that lacks the mathematics library has only the default environment.
fn float_environment(b: &mut Lowerer, access: Entry, environment: Value) {
    let is_missing = runtime::lacks(b, access.name);
    let is_linked = b.xor(is_missing, 1);
    b.if_then(is_linked, |b| b.runtime(access, args![environment]));
}

fn set_job(b: &mut Lowerer, spare: Value, job: Value) {
    set_field(b, spare, JOB, job);
    let condition = b.offset(spare, CONDITION);
    b.runtime(abi::CONDITION_SIGNAL, args![condition]);
}

/// Sleeps while the job compares so with null.
fn sleep_while_job_is(b: &mut Lowerer, predicate: IntPredicate, spare: Value) {
    let [mutex, condition] = [MUTEX, CONDITION].map(|field| b.offset(spare, field));
    b.while_loop(
        |b| field_is(b, predicate, spare, JOB),
        |b| b.runtime(abi::CONDITION_WAIT, args![condition, mutex]),
    );
}

/// Compares a pointer field with null.
fn field_is(b: &mut Lowerer, predicate: IntPredicate, base: Value, field: u64) -> Value {
    let (value, null) = (get_field(b, base, field), b.module.zero(Type::PTR));
    b.icmp(predicate, value, null)
}

fn get_field(b: &mut Lowerer, base: Value, field: u64) -> Value {
    let address = b.offset(base, field);
    b.load(Type::PTR, address)
}

fn set_field(b: &mut Lowerer, base: Value, field: u64, value: Value) {
    let address = b.offset(base, field);
    b.store(value, address);
}
