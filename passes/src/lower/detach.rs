//! The event of a detached task, and libomp's trouble with it in a team of one thread.
//!
//! Such a team gets a task queue only when it meets a detachable task, and a barrier asserts that
//! a queue has seen one since the last barrier. But the end of an inner region gives the thread
//! its old queue back. So once the program has detached in a team of one, each join there shows
//! the queue an empty detachable task.

use omplower_ir::{Build, IntPredicate, Value};
use omplower_runtime_abi::{self as abi, task};

use super::Lowerer;
use super::support::{Counter, Hook};

/// Whether a task with an event has been made in a team of one thread.
pub(super) const LONE_EVENTS: Counter = Counter("omp.lone_events");
const AFTER_JOIN: Hook = Hook { name: "omp.after_join", params: &[], result: None };

impl Lowerer<'_> {
    /// Stores the event of `task`, which has just been allocated, at `handle`.
    pub(super) fn make_event(&mut self, task: Value, handle: Value) {
        let event = self.ask(abi::TASK_EVENT, args![task]);
        self.store(event, handle);
        self.when_alone(|this| {
            this.set_counter(LONE_EVENTS, 1);
            this.dismiss_workers();
            this.install(AFTER_JOIN, |this, _| {
                this.when_alone(|this| {
                    this.show_detachable_task();
                    this.dismiss_workers();
                })
            });
        });
    }

    /// Follows every `parallel` and `teams`.
    pub(super) fn after_join(&mut self) {
        self.call_hook(AFTER_JOIN, &[]);
    }

    fn show_detachable_task(&mut self) {
        let flags = task::TIED | task::DETACHABLE;
        let task = self.ask(abi::TASK_ALLOC, args![flags, task::SIZE as i64, 0, 0]);
        self.retire(task);
    }

    fn when_alone(&mut self, then: impl FnOnce(&mut Self)) {
        let threads = self.ask(abi::NUM_THREADS, args![]);
        let is_alone = self.icmp(IntPredicate::Eq, threads, 1);
        self.if_then(is_alone, then);
    }
}
