//! The event of a detached task, and libomp's trouble with it in a team of one thread.
//!
//! Such a team gets a task queue only when it meets a detachable task, and a barrier asserts that
//! a queue has seen one since the last barrier. But the end of an inner region gives the thread
//! its old queue back. So once the program has detached in a team of one, each join there shows
//! the queue an empty detachable task.
//!
//! ```text
//! detach(%handle)   =>   store (call @__kmpc_task_allow_completion_event(.., %task)), %handle
//!                        if alone: install @omp.after_join
//! ```

use omplower_ir::{Build, IntPredicate, Value};
use omplower_runtime_abi::{self as abi, task};

use super::idle;
use crate::lower::lowerer::Lowerer;
use crate::lower::support::{self, Counter, Hook};

const LONE_EVENTS: Counter = Counter("omp.lone_events");
const AFTER_JOIN: Hook = Hook { name: "omp.after_join", params: &[], result: None };

/// Stores the event of `task`, which has just been allocated, at `handle`.
pub fn make_event(b: &mut Lowerer, task: Value, handle: Value) {
    let event = b.ask(abi::TASK_EVENT, args![task]);
    b.store(event, handle);
    when_alone(b, |b| {
        support::set_counter(b, LONE_EVENTS, 1);
        idle::dismiss_workers(b);
        support::install(b, AFTER_JOIN, |b, _| {
            when_alone(b, |b| {
                show_detachable_task(b);
                idle::dismiss_workers(b);
            })
        });
    });
}

/// Follows every `parallel` and `teams`.
pub fn after_join(b: &mut Lowerer) {
    support::call_hook(b, AFTER_JOIN, &[]);
}

/// Whether a task with an event has been made in a team of one thread.
pub fn has_lone_events(b: &mut Lowerer) -> Value {
    support::is_positive(b, LONE_EVENTS)
}

/// Completes and frees `task`, without running its body.
pub fn retire(b: &mut Lowerer, task: Value) {
    b.runtime(abi::TASK_BEGIN, args![task]);
    b.runtime(abi::TASK_COMPLETE, args![task]);
}

fn show_detachable_task(b: &mut Lowerer) {
    let flags = task::TIED | task::DETACHABLE;
    let task = b.ask(abi::TASK_ALLOC, args![flags, task::SIZE as i64, 0, 0]);
    retire(b, task);
}

fn when_alone(b: &mut Lowerer, then: impl FnOnce(&mut Lowerer)) {
    let threads = b.ask(abi::NUM_THREADS, args![]);
    let is_alone = b.icmp(IntPredicate::Eq, threads, 1);
    b.if_then(is_alone, then);
}
