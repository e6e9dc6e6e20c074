//! Keeps the threads that a league leaves idle away from libomp's task queues.
//!
//! A worker goes on watching its team's queue after a region ends. libomp reuses that queue for a
//! later, smaller team, and if the worker is still there, the program aborts or hangs. An empty
//! region of the whole team *settles* the workers: each moves on to a queue that has no tasks.
//!
//! - Teams change size as leagues come and go. So from a program's first league on, an outermost
//!   region that has made tasks is settled.
//! - A region is *narrow* if it asks for fewer threads than its team of a league has. The rest stay
//!   at their queue. So the team is settled before and after, and meanwhile tasks run at once.

use omplower_ir::{Build, IntPredicate, Type, Value};
use omplower_runtime_abi as abi;

use super::Lowerer;
use super::support::{Counter, Hook};
use crate::runtime;

/// What the first league installs.
const BEFORE_TEAM: Hook =
    Hook { name: "omp.before_team", params: &[Type::I32], result: Some(Type::I1) };
const AFTER_TEAM: Hook =
    Hook { name: "omp.after_team", params: &[Type::I32, Type::I1], result: None };
const NEW_TASK: Hook = Hook { name: "omp.new_task", params: &[], result: Some(Type::I1) };

const HAS_NEW_TASKS: Counter = Counter("omp.has_new_tasks");
/// How many are running.
const LEAGUES: Counter = Counter("omp.leagues");
const NARROW_REGIONS: Counter = Counter("omp.narrow_regions");

impl Lowerer<'_> {
    /// Surrounds the `fork` of a league.
    pub(super) fn around_league(&mut self, fork: impl FnOnce(&mut Self)) {
        self.call_routine("omp.before_league", &[], |this, _| {
            this.install(AFTER_TEAM, |this, params| this.after_team(params[0], params[1]));
            this.install(BEFORE_TEAM, |this, params| this.before_team(params[0]));
            this.install(NEW_TASK, |this, _| this.new_task());
            this.count(LEAGUES, 1);
        });
        fork(self);
        self.call_routine("omp.after_league", &[], |this, _| {
            this.count(LEAGUES, -1);
            this.dismiss_workers();
        });
    }

    /// Surrounds the `fork` of a team of `threads`, for which 0 too stands for the default.
    pub(super) fn around_team(&mut self, threads: Option<Value>, fork: impl FnOnce(&mut Self)) {
        let threads = threads.map(|threads| self.resize(threads, Type::I32));
        let is_narrow = threads.and_then(|threads| self.call_hook(BEFORE_TEAM, &[threads]));
        fork(self);
        let threads = threads.unwrap_or_else(|| self.int(Type::I32, 0));
        let is_narrow = is_narrow.unwrap_or_else(|| self.int(Type::I1, 0));
        self.call_hook(AFTER_TEAM, &[threads, is_narrow]);
    }

    /// Notes that a task is being made, and gives whether it must run at once.
    pub(super) fn note_new_task(&mut self) -> Option<Value> {
        self.call_hook(NEW_TASK, &[])
    }

    fn new_task(&mut self) {
        // Threads that only read the flag do not fight over it.
        let is_known = self.is_positive(HAS_NEW_TASKS);
        let is_first = self.xor(is_known, 1);
        self.if_then(is_first, |this| this.set_counter(HAS_NEW_TASKS, 1));
        let at_once = self.is_positive(NARROW_REGIONS);
        self.ret(Some(at_once));
    }

    /// Returns whether the region is narrow. libomp tells neither whether a thread is in a league nor
    /// how large its team is, so this errs towards yes, which only costs time.
    fn before_team(&mut self, threads: Value) {
        let [most, limit] = [abi::MAX_THREADS, abi::THREAD_LIMIT].map(|it| self.ask(it, args![]));
        let size = self.smin(most, limit);
        let is_given = self.icmp(IntPredicate::Sgt, threads, 0);
        let is_less = self.icmp(IntPredicate::Slt, threads, size);
        let (has_league, is_outermost) = (self.is_positive(LEAGUES), self.is_outermost());
        let (is_smaller, is_in_league) =
            (self.and(is_given, is_less), self.and(has_league, is_outermost));
        let is_narrow = self.and(is_smaller, is_in_league);
        self.if_then(is_narrow, |this| {
            this.count(NARROW_REGIONS, 1);
            this.settle(None);
        });
        self.ret(Some(is_narrow));
    }

    fn after_team(&mut self, threads: Value, is_narrow: Value) {
        let widen = |this: &mut Self| {
            this.settle(None);
            this.count(NARROW_REGIONS, -1);
        };
        self.if_else(is_narrow, widen, |this| {
            let has_new_tasks = this.is_positive(HAS_NEW_TASKS);
            this.if_then(has_new_tasks, |this| {
                let is_outermost = this.is_outermost();
                this.if_then(is_outermost, |this| {
                    this.set_counter(HAS_NEW_TASKS, 0);
                    this.settle(Some(threads));
                });
            });
        });
    }

    fn settle(&mut self, threads: Option<Value>) {
        let nothing = self.microtask("settle", Self::keep_region);
        if let Some(threads) = threads {
            self.runtime(abi::PUSH_NUM_THREADS, args![threads]);
        }
        self.fork(abi::FORK_CALL, &nothing);
    }

    /// Before libomp 19, a league or a detached task can leave the idle workers at odds with the
    /// first thread over which queue is next. Lowering the default size of a team sends them away.
    pub(super) fn dismiss_workers(&mut self) {
        let is_old = runtime::lacks(self, abi::versions::NEW_IN_19);
        self.if_then(is_old, |this| {
            let threads = this.ask(abi::MAX_THREADS, args![]);
            // Only a change counts, and the setting may be 1 already.
            this.runtime(abi::SET_NUM_THREADS, args![2]);
            this.runtime(abi::SET_NUM_THREADS, args![1]);
            this.runtime(abi::SET_NUM_THREADS, args![threads]);
        });
    }

    fn is_outermost(&mut self) -> Value {
        let level = self.ask(abi::LEVEL, args![]);
        self.icmp(IntPredicate::Eq, level, 0)
    }
}
