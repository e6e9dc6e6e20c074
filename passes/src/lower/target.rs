//! The initial thread that runs a `target` region.
//!
//! ```text
//! omp.initial_thread { BODY }
//!
//! func @job(%captures) { save settings; taskgroup { BODY }; restore settings }
//! if this is an initial thread already, call @job; else hand it to a spare thread, and wait
//! ```
//!
//! A body that has no way to tell which thread it is on simply runs in place. One that only starts
//! teams, which have their own settings and tasks, needs no more than the thread.

use omplower_ir::{
    Build, Clauses, Depend, Directive, IntPredicate, Module, Op, Region, Signature, Symbol, Type,
    Value, Walk, key,
};
use omplower_runtime_abi::{self as abi, Role};

use super::detach::LONE_EVENTS;
use super::frame::Team;
use super::reduction::Participants;
use super::task::Block;
use super::{Lowerer, settings};
use crate::analysis::role_of;

/// The lists of idle spare threads. libomp cannot lift a thread limit, so those that have had one
/// serve only regions that set their own.
const SPARES: &str = "omp.spares";
const LIMITED_SPARES: &str = "omp.limited_spares";

/// What a region must have of its own, because it could tell.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Needs {
    #[default]
    Nothing,
    Thread,
    Task,
}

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

    pub(super) fn initial_thread(&mut self, clauses: &mut Clauses, body: Region) {
        let limit = clauses.take(key::ThreadLimit);
        let needs = needs_of(self.module, body);
        if needs == Needs::Nothing {
            return self.with_copies(clauses, Participants::Anyone, |this| this.inline(body));
        }
        let (job, captures) = self.job(|this| {
            this.frame.team = Team::Own;
            if let Some(limit) = limit {
                this.runtime(abi::SET_THREAD_LIMIT, args![limit]);
            }
            this.with_copies(clauses, Participants::Team, |this| {
                let finished = this.count_finished(body);
                let run = |this: &mut Self| this.team_body(body, finished);
                if needs == Needs::Task { this.as_new_task(run) } else { run(this) }
            });
        });
        if limit.is_some() {
            return self.hand_over(LIMITED_SPARES, job, captures);
        }
        self.call_routine("omp.target", &[job, captures], |this, params| {
            let is_initial = this.is_initial_thread();
            this.if_else(
                is_initial,
                |this| _ = this.call_pointer(params[0], &[params[1]], None),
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

    /// Runs `body` so that its tasks, and its changes to the settings, end with it.
    fn as_new_task(&mut self, body: impl FnOnce(&mut Self)) {
        let saved = self.byte_slot(settings::SIZE);
        self.save_settings(saved);
        self.in_taskgroup(&[], body);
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
}

fn needs_of(module: &Module, region: Region) -> Needs {
    let needs = module.insts(region).map(|inst| {
        let op = &module[inst].op;
        let directive = match op {
            Op::Call(call)
                if module.as_symbol(call.callee).is_some_and(|it| is_inert(module, it)) =>
            {
                None
            }
            Op::Call(_) | Op::Threadprivate { .. } | Op::Query { .. } => return Needs::Task,
            Op::Loop(nest) => Some(nest.levels[0].directive),
            Op::Construct(construct) => Some(construct.directive),
            _ => None,
        };
        match directive {
            Some(Directive::Parallel | Directive::Teams) => Needs::Thread,
            None | Some(Directive::Simd | Directive::Canonical) => op
                .regions()
                .into_iter()
                .map(|inner| needs_of(module, inner))
                .max()
                .unwrap_or_default(),
            Some(_) => Needs::Task,
        }
    });
    needs.max().unwrap_or_default()
}

/// Whether `function` knows nothing of OpenMP.
fn is_inert(module: &Module, function: Symbol) -> bool {
    module.intrinsic(function).is_some()
        || matches!(role_of(module, function), Some(Role::Mathematics | Role::Allocator))
}
