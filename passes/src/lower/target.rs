//! The initial thread that runs a `target` region.
//!
//! ```text
//! omp.parallel origin(omp.target) { BODY }   =>   func @job(%captures) { taskgroup { BODY } }
//!
//!                                                 if this is an initial thread already
//!                                                   save its settings; @job; restore them
//!                                                 else
//!                                                   hand @job to a spare thread, and wait
//! ```
//!
//! A body that has no way to tell which thread it is on simply runs in place.

use omplower_ir::{
    Build, Clauses, Depend, Directive, IntPredicate, Op, Region, Signature, Symbol, Type, Value,
    key,
};
use omplower_runtime_abi::{self as abi, Role};

use super::detach::LONE_EVENTS;
use super::frame::Team;
use super::reduction::Among;
use super::task::Block;
use super::{Lowerer, settings};
use crate::analysis::role_of;

/// The lists of idle spare threads. libomp cannot lift a thread limit, so those that have had one
/// serve only regions that set their own.
const SPARES: &str = "omp.spares";
const LIMITED_SPARES: &str = "omp.limited_spares";

impl Lowerer<'_> {
    /// Submits the task of a `target`, or merges it into the current task if it need not be put off.
    ///
    /// libomp would discard it in a cancelled region, and take its thread for one in a task.
    pub(super) fn submit_target(
        &mut self,
        task: Value,
        entry: Symbol,
        dependences: &[Depend],
        undeferred: Option<Value>,
    ) {
        let merge = |this: &mut Self| {
            this.wait_for(dependences);
            let thread = this.thread();
            this.call(entry, &[thread, task]);
            this.retire(task);
        };
        if undeferred.is_some_and(|it| self.module.as_int(it).is_some_and(|known| known != 0)) {
            return merge(self);
        }
        let is_initial = self.is_initial_thread();
        self.if_else(is_initial, merge, |this| this.submit(task, dependences, undeferred));
    }

    /// Here `num_threads` is the limit of the teams that the thread starts.
    pub(super) fn initial_thread(&mut self, clauses: &mut Clauses, body: Region) {
        let limit = clauses.take(key::NumThreads);
        if !self.may_use_runtime(body) {
            return self.with_copies(clauses, Among::Anyone, |this| this.inline(body));
        }
        let (job, captures) = self.job(|this| {
            this.frame.team = Team::Own;
            if let Some(limit) = limit {
                this.runtime(abi::SET_THREAD_LIMIT, args![limit]);
            }
            this.with_copies(clauses, Among::Team, |this| {
                let finished = this.count_finished(body);
                this.in_taskgroup(&[], |this| this.team_body(body, finished));
            });
        });
        if limit.is_some() {
            return self.hand_over(LIMITED_SPARES, job, captures);
        }
        self.call_routine("omp.target", &[job, captures], |this, params| {
            let is_initial = this.is_initial_thread();
            this.if_else(
                is_initial,
                |this| this.run_in_place(params[0], params[1]),
                |this| this.hand_over(SPARES, params[0], params[1]),
            );
        });
    }

    /// Whether this thread is as good as a new one: it is in no region and no explicit task, and
    /// has no unfinished task. With no team, only one that has an event can be unfinished.
    fn is_initial_thread(&mut self) -> Value {
        let level = self.ask(abi::LEVEL, args![]);
        let is_in_task = self.ask(abi::IN_EXPLICIT_TASK, args![]);
        let has_events = self.is_positive(LONE_EVENTS);
        let has_events = self.resize(has_events, Type::I32);
        let is_inside = self.or(level, is_in_task);
        let is_busy = self.or(is_inside, has_events);
        self.icmp(IntPredicate::Eq, is_busy, 0)
    }

    fn run_in_place(&mut self, job: Value, captures: Value) {
        let saved = self.byte_slot(settings::SIZE);
        self.save_settings(saved);
        self.call_pointer(job, &[captures], None);
        self.restore_settings(saved);
    }

    /// Outlines `body`. Gives the function's address, and that of the values that it captures.
    fn job(&mut self, body: impl FnOnce(&mut Self)) -> (Value, Value) {
        let mut block = Block::after(0);
        let function = self.outline(
            "target",
            Signature::new(&[Type::PTR], None),
            |this, _| body(this),
            |this, value| {
                let captures = this.module.params(this.cursor.region)[0];
                this.receive_field(&mut block, captures, value)
            },
        );
        let captures = self.byte_slot(block.size);
        self.store_captures(block, captures);
        (self.module.address(function), captures)
    }

    fn may_use_runtime(&self, body: Region) -> bool {
        let module = &*self.module;
        let is_inert = |callee: Symbol| {
            module[callee].name().starts_with("llvm.")
                || matches!(role_of(module, callee), Some(Role::Mathematics | Role::Allocator))
        };
        module.nested_insts(body).into_iter().any(|inst| match &module[inst].op {
            Op::Call(call) => !module.as_symbol(call.callee).is_some_and(is_inert),
            Op::Loop(nest) => {
                !matches!(nest.levels[0].directive, Directive::Simd | Directive::Canonical)
            }
            Op::Atomic(_) => false,
            op => op.is_construct(),
        })
    }
}
