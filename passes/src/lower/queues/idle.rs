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
//!
//! ```text
//! fork   =>   %narrow = call @omp.before_team(%threads);  fork;  call @omp.after_team(%threads, %narrow)
//! ```

use omplower_ir::{Build, IntPredicate, Type, Value};
use omplower_runtime_abi as abi;

use crate::lower::lowerer::Lowerer;
use crate::lower::microtask;
use crate::lower::runtime;
use crate::lower::support::{self, Counter, Hook};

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

/// Surrounds the `fork` of a league.
pub fn around_league(b: &mut Lowerer, fork: impl FnOnce(&mut Lowerer)) {
    support::call_routine(b, "omp.before_league", &[], |b, _| {
        support::install(b, AFTER_TEAM, |b, params| after_team(b, params[0], params[1]));
        support::install(b, BEFORE_TEAM, |b, params| before_team(b, params[0]));
        support::install(b, NEW_TASK, |b, _| new_task(b));
        support::count(b, LEAGUES, 1);
    });
    fork(b);
    support::call_routine(b, "omp.after_league", &[], |b, _| {
        support::count(b, LEAGUES, -1);
        dismiss_workers(b);
    });
}

/// Surrounds the `fork` of a team of `threads`, for which 0 too stands for the default.
pub fn around_team(b: &mut Lowerer, threads: Option<Value>, fork: impl FnOnce(&mut Lowerer)) {
    let threads = threads.map(|threads| b.resize(threads, Type::I32));
    let is_narrow = threads.and_then(|threads| support::call_hook(b, BEFORE_TEAM, &[threads]));
    fork(b);
    let threads = threads.unwrap_or_else(|| b.int(Type::I32, 0));
    let is_narrow = is_narrow.unwrap_or_else(|| b.int(Type::I1, 0));
    support::call_hook(b, AFTER_TEAM, &[threads, is_narrow]);
}

/// Notes that a task is being made, and gives whether it must run at once.
pub fn note_new_task(b: &mut Lowerer) -> Option<Value> {
    support::call_hook(b, NEW_TASK, &[])
}

fn new_task(b: &mut Lowerer) {
    // Threads that only read the flag do not fight over it.
    let is_known = support::is_positive(b, HAS_NEW_TASKS);
    let is_first = b.xor(is_known, 1);
    b.if_then(is_first, |b| support::set_counter(b, HAS_NEW_TASKS, 1));
    let at_once = support::is_positive(b, NARROW_REGIONS);
    b.ret(Some(at_once));
}

/// Returns whether the region is narrow. libomp tells neither whether a thread is in a league nor
/// how large its team is, so this errs towards yes, which only costs time.
fn before_team(b: &mut Lowerer, threads: Value) {
    let [most, limit] = [abi::MAX_THREADS, abi::THREAD_LIMIT].map(|it| b.ask(it, args![]));
    let size = b.smin(most, limit);
    let is_given = b.icmp(IntPredicate::Sgt, threads, 0);
    let is_less = b.icmp(IntPredicate::Slt, threads, size);
    let (has_league, is_outermost) = (support::is_positive(b, LEAGUES), is_outermost(b));
    let (is_smaller, is_in_league) = (b.and(is_given, is_less), b.and(has_league, is_outermost));
    let is_narrow = b.and(is_smaller, is_in_league);
    b.if_then(is_narrow, |b| {
        support::count(b, NARROW_REGIONS, 1);
        settle(b, None);
    });
    b.ret(Some(is_narrow));
}

fn after_team(b: &mut Lowerer, threads: Value, is_narrow: Value) {
    let widen = |b: &mut Lowerer| {
        settle(b, None);
        support::count(b, NARROW_REGIONS, -1);
    };
    b.if_else(is_narrow, widen, |b| {
        let has_new_tasks = support::is_positive(b, HAS_NEW_TASKS);
        b.if_then(has_new_tasks, |b| {
            let is_outermost = is_outermost(b);
            b.if_then(is_outermost, |b| {
                support::set_counter(b, HAS_NEW_TASKS, 0);
                settle(b, Some(threads));
            });
        });
    });
}

fn settle(b: &mut Lowerer, threads: Option<Value>) {
    let nothing = microtask::outline(b, "settle", microtask::keep_region);
    if let Some(threads) = threads {
        b.runtime(abi::PUSH_NUM_THREADS, args![threads]);
    }
    microtask::fork(b, abi::FORK_CALL, &nothing);
}

/// Before libomp 19, a league or a detached task can leave the idle workers at odds with the
/// first thread over which queue is next. Lowering the default size of a team sends them away.
pub fn dismiss_workers(b: &mut Lowerer) {
    let is_old = runtime::lacks(b, abi::versions::NEW_IN_19);
    b.if_then(is_old, |b| {
        let threads = b.ask(abi::MAX_THREADS, args![]);
        // Only a change counts, and the setting may be 1 already.
        b.runtime(abi::SET_NUM_THREADS, args![2]);
        b.runtime(abi::SET_NUM_THREADS, args![1]);
        b.runtime(abi::SET_NUM_THREADS, args![threads]);
    });
}

fn is_outermost(b: &mut Lowerer) -> Value {
    let level = b.ask(abi::LEVEL, args![]);
    b.icmp(IntPredicate::Eq, level, 0)
}
