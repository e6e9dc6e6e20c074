//! Cancellation.
//!
//! `cancel parallel` releases nobody from a barrier, and a thread in a callee cannot leave the
//! region. So a thread that has reached the region's end keeps meeting the others at their barriers
//! until all have. libomp has one flag for a team, and aborts on two kinds of request. So a loop
//! has its own.
//!
//! ```text
//! omp.cancel kind(parallel)   =>   call @__kmpc_cancel;  if call @__kmpc_cancellationpoint: leave
//! omp.cancel kind(for)        =>   %progress = CANCELLED;  if %progress == CANCELLED: leave
//! omp.cancel .. alone         =>   leave
//! ```

use omplower_ir::{
    Build, CancelKind, ClauseKind, Clauses, Directive, IntPredicate, Op, Ordering, Region, RmwOp,
    Type, Value, key,
};
use omplower_runtime_abi::{self as abi, ident};

use crate::analysis::{children, construct_of};
use crate::lower::lowerer::{Exit, Lowerer, Team};
use crate::lower::query;
use crate::lower::support::atomically;

/// What the progress of a loop is set to when it is cancelled. No iteration waits for more.
const CANCELLED: i64 = i64::MAX;

/// Lowers `cancel` and `cancellation_point`.
pub fn lower(b: &mut Lowerer, directive: Directive, clauses: &mut Clauses) {
    let condition = clauses.take(key::If);
    let kind = clauses.take(key::Kind);
    let Some(exit) = kind.and_then(|kind| b.exit_of(kind)) else {
        // With no `cancel` in the construct, there is nothing for a cancellation point to find.
        if directive == Directive::Cancel {
            b.refuse("a loop that scans cannot be cancelled".into());
        }
        return;
    };
    let requests =
        condition.unwrap_or_else(|| b.int(Type::I1, (directive == Directive::Cancel).into()));
    if clauses.take_flag(ClauseKind::Alone) {
        return b.if_then(requests, |b| b.leave(exit));
    }
    b.when(requests, |b| request(b, exit));
    let is_cancelled = match exit.progress {
        Some(address) => {
            let access = atomically(Ordering::Relaxed);
            let progress = b.value(Op::Load { ty: Type::I64, address, access });
            b.icmp(IntPredicate::Eq, progress, CANCELLED)
        }
        None => b.ask_whether(abi::CANCELLATION_POINT, args![kind_number(exit.kind)]),
    };
    b.if_then(is_cancelled, |b| b.leave(exit));
}

/// Whether a `cancel` of that kind stands directly in `region`.
pub fn stands_in(b: &Lowerer, region: Region, kind: CancelKind) -> bool {
    let mut cancels = children(b.module, region)
        .into_iter()
        .filter_map(|inst| construct_of(b.module, inst, Directive::Cancel));
    cancels.any(|cancel| cancel.clauses.get(key::Kind) == Some(&kind))
}

/// What the threads of a cancellable region share as they come to its end.
#[derive(Clone, Copy)]
pub struct Ending {
    /// An `i64`: how many have finished the body.
    finished: Value,
    /// An `i8`: whether all had at the latest barrier.
    is_complete: Value,
}

/// What [`team_body`] needs if `body` can be cancelled, before the fork.
pub fn prepare(b: &mut Lowerer, body: Region) -> Option<Ending> {
    if !stands_in(b, body, CancelKind::Parallel) {
        return None;
    }
    let (none, no) = (b.i64(0), b.int(Type::I8, 0));
    Some(Ending { finished: b.spill(none), is_complete: b.spill(no) })
}

/// Runs the body of a parallel region.
pub fn team_body(b: &mut Lowerer, body: Region, ending: Option<Ending>) {
    let Some(ending) = ending else { return b.inline(body) };
    let team = b.frame.team;
    b.cancellable(CancelKind::Parallel, None, |b, exit| {
        b.frame.team = Team::Cancellable(exit);
        b.inline(body);
    });
    b.frame.team = team;
    let can_cancel = query::can_cancel(b);
    b.if_then(can_cancel, |b| wait_for_the_rest(b, ending));
}

fn request(b: &mut Lowerer, exit: Exit) {
    let Some(address) = exit.progress else {
        return b.runtime(abi::CANCEL, args![kind_number(exit.kind)]);
    };
    let (can_cancel, value) = (query::can_cancel(b), b.i64(CANCELLED));
    b.if_then(can_cancel, |b| {
        b.emit(Op::Rmw { op: RmwOp::Smax, address, value, ordering: Ordering::Relaxed });
    });
}

/// Attends barriers until every thread has finished the body of the region.
///
/// The others may be at a barrier of any compiler's, so nothing can be assumed of how many they
/// pass. The first thread decides in the middle of each, while the whole team stands still.
fn wait_for_the_rest(b: &mut Lowerer, Ending { finished, is_complete }: Ending) {
    let (value, access) = (b.i64(1), atomically(Ordering::Relaxed));
    b.emit(Op::Rmw { op: RmwOp::Add, address: finished, value, ordering: Ordering::Relaxed });
    let threads = query::thread_rank(b).count;
    let some_are_busy = |b: &mut Lowerer| {
        let is_first = b.ask_whether(abi::SPLIT_BARRIER, args![]);
        b.if_then(is_first, |b| {
            let count = b.value(Op::Load { ty: Type::I64, address: finished, access });
            let are_all = b.icmp(IntPredicate::Eq, count, threads);
            let value = b.resize(are_all, Type::I8);
            b.emit(Op::Store { value, address: is_complete, access });
            b.runtime(abi::END_SPLIT_BARRIER, args![]);
        });
        let verdict = b.value(Op::Load { ty: Type::I8, address: is_complete, access });
        b.icmp(IntPredicate::Eq, verdict, 0)
    };
    b.while_loop(some_are_busy, |_| {});
    // It clears the request, which a serialised region would leave for the next.
    b.runtime_flagged(ident::BARRIER_IMPLICIT, abi::CANCEL_BARRIER, args![]);
}

fn kind_number(kind: CancelKind) -> i64 {
    if kind == CancelKind::Taskgroup { abi::cancel::TASKGROUP } else { abi::cancel::PARALLEL }
}
