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

use omplower_ir::{
    Block, Build, Clause, ClauseKind, Clauses, Effects, Module, ProcBind, Region, Storage, Symbol,
    Type, Value, Variable, key,
};
use omplower_runtime_abi::{self as abi, ident};

use super::float_flags::Fork;
use super::lowerer::{Lowerer, Team};
use super::queues::{detach, guests, idle};
use super::sharing::passing::{self, Ledger};
use super::sharing::reduction::{self, Participants};
use super::sharing::{copies, threadprivate};
use super::sync::cancel::{self, Ending};
use super::sync::{barrier, own_barrier};
use super::{microtask, rivals};

pub fn lower(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    passing::around_team(b, clauses, body, |b, clauses, ledger| fork(b, clauses, body, ledger));
    detach::after_join(b);
}

fn fork(b: &mut Lowerer, clauses: &mut Clauses, body: Region, ledger: Option<Ledger>) {
    let threads = team_size(b, clauses);
    let policy = clauses.take(key::ProcBind);
    let is_self_contained = clauses.take_flag(ClauseKind::SelfContained);
    let may_make_tasks = b.effects.contains(Effects::TASKS) && !is_self_contained;
    let own_barrier = if is_self_contained { own_barrier::prepare(b) } else { None };
    idle::around_team(b, threads, |b, is_narrow| {
        let start = Start {
            copyins: threadprivate::primary_copies(b, clauses),
            ending: cancel::prepare(b, body),
            ledger,
            may_make_tasks,
        };
        let microtask = microtask::outline(b, Fork::Team, "parallel", |b| {
            if threads.is_some() || policy.is_some() {
                microtask::keep_region(b);
            }
            if let Some(is_narrow) = is_narrow
                && may_make_tasks
            {
                b.frame.team = Team::Narrow;
                idle::marked(b, is_narrow, |b| implicit_task(b, start, clauses, body));
            } else {
                b.frame.team = own_barrier.map_or(Team::Own, Team::SelfContained);
                implicit_task(b, start, clauses, body);
            }
        });
        if let Some(threads) = threads {
            b.runtime(abi::PUSH_NUM_THREADS, args![threads]);
        }
        if let Some(policy) = policy {
            b.runtime(abi::PUSH_PROC_BIND, args![proc_bind_number(policy)]);
        }
        let fork = |b: &mut Lowerer| microtask::fork(b, abi::FORK_CALL, &microtask);
        if may_make_tasks { guests::around_team(b, fork) } else { fork(b) }
    });
}

/// What the forking thread hands to the team, besides what the body captures.
struct Start {
    copyins: Vec<(Symbol, Variable)>,
    ending: Option<Ending>,
    ledger: Option<Ledger>,
    may_make_tasks: bool,
}

/// One thread's part in the region.
fn implicit_task(b: &mut Lowerer, start: Start, clauses: &mut Clauses, body: Region) {
    let needs_barrier = clauses.take_flag(ClauseKind::CopyBarrier) || !start.copyins.is_empty();
    if start.may_make_tasks {
        reduction::put_tasks_first(b, clauses, body);
    }
    rivals::check(b);
    let leaves_tasks = start.may_make_tasks && !completes_tasks(b.module, clauses, body);
    threadprivate::copy_in(b, &start.copyins);
    passing::seated(b, start.ledger, start.ending.is_some(), |b| {
        copies::around(b, clauses, Participants::Team, |b| {
            if needs_barrier {
                barrier::wait(b, ident::BARRIER_IMPLICIT);
            }
            cancel::team_body(b, body, start.ending);
        });
    });
    // No task may be left for the join: see `idle`.
    if leaves_tasks {
        barrier::wait(b, ident::BARRIER_IMPLICIT);
    }
}

/// Whether the last thing that each thread does in the region is a barrier.
fn completes_tasks(module: &Module, clauses: &Clauses, body: Region) -> bool {
    let ends_well = |&block: &Block| match module[block].insts[..] {
        [.., last] if !module[last].op.is_region_exit() => true,
        [.., before, _] => module[before].op.ends_in_barrier(),
        _ => false,
    };
    let mut copies = clauses.iter().filter_map(Clause::binding);
    module[body].blocks.iter().all(ends_well)
        && copies.all(|it| matches!(it.original.storage, Storage::Type(_)))
}

/// The size that the clauses ask for, where 0 leaves it to the runtime.
fn team_size(b: &mut Lowerer, clauses: &mut Clauses) -> Option<Value> {
    let threads = clauses.take(key::NumThreads);
    let Some(condition) = clauses.take(key::If) else { return threads };
    let wanted = threads.unwrap_or_else(|| b.int(Type::I32, 0));
    Some(b.select(condition, wanted, 1))
}

fn proc_bind_number(policy: ProcBind) -> i64 {
    match policy {
        ProcBind::Primary => abi::proc_bind::PRIMARY,
        ProcBind::Close => abi::proc_bind::CLOSE,
        ProcBind::Spread => abi::proc_bind::SPREAD,
    }
}
