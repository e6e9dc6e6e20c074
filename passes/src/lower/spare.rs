//! Spare threads, which libomp takes for initial threads because it did not start them.
//!
//! A thread with a job takes an idle spare from a list, or starts one, and sleeps until the job is
//! done. A spare never ends, since libomp would free memory that others may still hold.

use omplower_ir::{Build, IntPredicate, Signature, Type, Value};
use omplower_runtime_abi::{self as abi, Entry, posix};

use super::{Lowerer, settings};
use crate::runtime;

/// The fields of a spare. The job is null while there is none.
const NEXT: u64 = 0;
const JOB: u64 = 8;
const CAPTURES: u64 = 16;
const SETTINGS: u64 = 24;
const FLOAT_ENVIRONMENT: u64 = SETTINGS + settings::SIZE;
const MUTEX: u64 = FLOAT_ENVIRONMENT + posix::OPAQUE_SIZE;
const CONDITION: u64 = MUTEX + posix::OPAQUE_SIZE;
const SIZE: u64 = CONDITION + posix::OPAQUE_SIZE;

/// The critical section around the lists.
const LOCK: &str = ".spares";

/// What stands for a stack with no limit.
const LARGEST_STACK: i64 = 1 << 34;

impl Lowerer<'_> {
    /// Has a spare from the list `idle` call `job`, with this thread's settings, and waits for it.
    pub(super) fn hand_over(&mut self, idle: &str, job: Value, captures: Value) {
        let idle = self.library_pointer(idle);
        self.call_routine("omp.hand_over", &[idle, job, captures], |this, params| {
            let spare = this.take_spare(params[0]);
            this.give_job(spare, params[1], params[2]);
            this.locked(LOCK, None, |this| {
                let first = this.load(Type::PTR, params[0]);
                this.set_field(spare, NEXT, first);
                this.store(spare, params[0]);
            });
        });
    }

    fn take_spare(&mut self, idle: Value) -> Value {
        let taken = self.slot(Type::PTR);
        self.locked(LOCK, None, |this| {
            let is_empty = this.field_is(IntPredicate::Eq, idle, 0);
            this.if_then(is_empty, |this| {
                let spare = this.start_spare();
                this.store(spare, idle);
            });
            let first = this.load(Type::PTR, idle);
            let next = this.field(first, NEXT);
            this.store(first, taken);
            this.store(next, idle);
        });
        self.load(Type::PTR, taken)
    }

    fn give_job(&mut self, spare: Value, job: Value, captures: Value) {
        let [settings, floats, mutex] =
            [SETTINGS, FLOAT_ENVIRONMENT, MUTEX].map(|field| self.offset(spare, field));
        self.runtime(abi::MUTEX_LOCK, args![mutex]);
        self.save_settings(settings);
        self.float_environment(abi::GET_FLOAT_ENVIRONMENT, floats);
        self.set_field(spare, CAPTURES, captures);
        self.set_job(spare, job);
        self.sleep_while_job_is(IntPredicate::Ne, spare);
        self.float_environment(abi::SET_FLOAT_ENVIRONMENT, floats);
        self.runtime(abi::MUTEX_UNLOCK, args![mutex]);
    }

    /// The life of a spare.
    fn serve(&mut self, spare: Value) {
        let [settings, floats, mutex] =
            [SETTINGS, FLOAT_ENVIRONMENT, MUTEX].map(|field| self.offset(spare, field));
        let (for_ever, null) = (self.int(Type::I1, 1), self.module.zero(Type::PTR));
        self.while_loop(
            |_| for_ever,
            |this| {
                this.runtime(abi::MUTEX_LOCK, args![mutex]);
                this.sleep_while_job_is(IntPredicate::Eq, spare);
                let [job, captures] = [JOB, CAPTURES].map(|field| this.field(spare, field));
                this.runtime(abi::MUTEX_UNLOCK, args![mutex]);

                this.restore_settings(settings);
                this.float_environment(abi::SET_FLOAT_ENVIRONMENT, floats);
                this.call_pointer(job, &[captures], None);
                this.float_environment(abi::GET_FLOAT_ENVIRONMENT, floats);

                this.runtime(abi::MUTEX_LOCK, args![mutex]);
                this.set_job(spare, null);
                this.runtime(abi::MUTEX_UNLOCK, args![mutex]);
            },
        );
    }

    fn start_spare(&mut self) -> Value {
        let (bytes, null) = (self.i64(SIZE as i64), self.module.zero(Type::PTR));
        let spare = self.allocate(bytes, 8, None).address;
        self.set_field(spare, NEXT, null);
        self.set_field(spare, JOB, null);
        let [mutex, condition] = [MUTEX, CONDITION].map(|field| self.offset(spare, field));
        self.runtime(abi::MUTEX_INIT, args![mutex, 0]);
        self.runtime(abi::CONDITION_INIT, args![condition, 0]);
        let signature = Signature::new(&[Type::PTR], Some(Type::PTR));
        let main = self.outline(
            "spare",
            signature,
            |this, params| this.serve(params[0]),
            |_, _| unreachable!("a spare captures nothing"),
        );
        let main = self.module.address(main);
        self.start_thread(main, spare);
        spare
    }

    /// A job may come from the first thread or from a worker, so the stack is the larger of theirs.
    /// If the system cannot give so much, it is halved until it is a worker's.
    fn start_thread(&mut self, main: Value, argument: Value) {
        let [attributes, limits, thread] = [posix::OPAQUE_SIZE, 16, 8].map(|it| self.byte_slot(it));
        self.runtime(abi::GET_LIMITS, args![posix::STACK_LIMIT, limits]);
        let (limit, least) = (self.load(Type::I64, limits), self.ask(abi::STACK_SIZE, args![]));
        let limit = self.umin(limit, LARGEST_STACK);
        let next = self.spill(limit);
        self.runtime(abi::THREAD_ATTRIBUTES_INIT, args![attributes]);
        let fails = |this: &mut Self| {
            let size = this.load(Type::I64, next);
            let size = this.umax(size, least);
            this.runtime(abi::SET_THREAD_STACK, args![attributes, size]);
            this.ask_whether(abi::THREAD_CREATE, args![thread, attributes, main, argument])
        };
        self.while_loop(fails, |this| {
            let size = this.load(Type::I64, next);
            let was_least = this.icmp(IntPredicate::Ule, size, least);
            this.if_then(was_least, |this| {
                runtime::stop(this, "cannot start a thread for a target region")
            });
            let half = this.udiv(size, 2);
            this.store(half, next);
        });
        self.runtime(abi::THREAD_ATTRIBUTES_DESTROY, args![attributes]);
    }

    /// A program that lacks the mathematics library has only the default environment.
    fn float_environment(&mut self, access: Entry, environment: Value) {
        let is_missing = runtime::lacks(self, access.name);
        let is_linked = self.xor(is_missing, 1);
        self.if_then(is_linked, |this| this.runtime(access, args![environment]));
    }

    fn set_job(&mut self, spare: Value, job: Value) {
        self.set_field(spare, JOB, job);
        let condition = self.offset(spare, CONDITION);
        self.runtime(abi::CONDITION_SIGNAL, args![condition]);
    }

    /// Sleeps while the job compares so with null.
    fn sleep_while_job_is(&mut self, predicate: IntPredicate, spare: Value) {
        let [mutex, condition] = [MUTEX, CONDITION].map(|field| self.offset(spare, field));
        self.while_loop(
            |this| this.field_is(predicate, spare, JOB),
            |this| this.runtime(abi::CONDITION_WAIT, args![condition, mutex]),
        );
    }

    /// Compares a pointer field with null.
    fn field_is(&mut self, predicate: IntPredicate, base: Value, field: u64) -> Value {
        let (value, null) = (self.field(base, field), self.module.zero(Type::PTR));
        self.icmp(predicate, value, null)
    }

    fn field(&mut self, base: Value, field: u64) -> Value {
        let address = self.offset(base, field);
        self.load(Type::PTR, address)
    }

    fn set_field(&mut self, base: Value, field: u64, value: Value) {
        let address = self.offset(base, field);
        self.store(value, address);
    }
}
