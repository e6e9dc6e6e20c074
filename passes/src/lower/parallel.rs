//! `parallel`: a microtask, and the fork that runs it.
//!
//! A false `if` asks for one thread. libomp has an entry for serialised regions too, but in those
//! it loses track of the team's place in a league, which any caller may have started.
//!
//! ```text
//! omp.parallel if(%c) num_threads(%n) {        func @micro(..) { copies; BODY; reductions }
//!   BODY                                  =>   call @__kmpc_push_num_threads(.., %c ? %n : 1)
//! }                                            call @__kmpc_fork_call(.., @micro, captures)
//! ```

use omplower_ir::{Build, ClauseKind, Clauses, Effects, ProcBind, Region, Type, key};
use omplower_runtime_abi::{self as abi, ident};

use super::lowerer::{Lowerer, Team};
use super::microtask::{self, Microtask};
use super::queues::{detach, idle};
use super::sharing::reduction::{self, Participants};
use super::sharing::{copies, threadprivate};
use super::sync::{barrier, cancel};

pub fn lower(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let copyins = threadprivate::primary_copies(b, clauses);
    let needs_barrier = clauses.take_flag(ClauseKind::CopyBarrier) || !copyins.is_empty();
    let has_tasks_before_turns =
        b.effects.contains(Effects::TASKS) && reduction::reduces_together(b, clauses);
    let has_push = clauses.has(ClauseKind::If)
        || clauses.has(ClauseKind::NumThreads)
        || clauses.has(ClauseKind::ProcBind);
    let finished = cancel::count_finished(b, body);
    let microtask = microtask::outline(b, "parallel", |b| {
        b.frame.team = Team::Own;
        if has_push {
            microtask::keep_region(b);
        }
        threadprivate::copy_in(b, &copyins);
        copies::around(b, clauses, Participants::Team, |b| {
            if needs_barrier {
                barrier::wait(b, ident::BARRIER_IMPLICIT);
            }
            cancel::team_body(b, body, finished);
            // A thread that waits for its turn runs no tasks, so those come first.
            if has_tasks_before_turns {
                barrier::wait(b, ident::BARRIER_IMPLICIT);
            }
        });
    });
    start_team(b, clauses, &microtask);
}

fn start_team(b: &mut Lowerer, clauses: &mut Clauses, microtask: &Microtask) {
    let mut threads = clauses.take(key::NumThreads);
    if let Some(condition) = clauses.take(key::If) {
        let wanted = threads.unwrap_or_else(|| b.int(Type::I32, 0));
        threads = Some(b.select(condition, wanted, 1));
    }
    let policy = clauses.take(key::ProcBind);
    idle::around_team(b, threads, |b| {
        if let Some(threads) = threads {
            b.runtime(abi::PUSH_NUM_THREADS, args![threads]);
        }
        if let Some(policy) = policy {
            b.runtime(abi::PUSH_PROC_BIND, args![proc_bind_number(policy)]);
        }
        microtask::fork(b, abi::FORK_CALL, microtask);
    });
    detach::after_join(b);
}

fn proc_bind_number(policy: ProcBind) -> i64 {
    match policy {
        ProcBind::Primary => abi::proc_bind::PRIMARY,
        ProcBind::Close => abi::proc_bind::CLOSE,
        ProcBind::Spread => abi::proc_bind::SPREAD,
    }
}
