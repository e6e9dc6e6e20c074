//! Cancellation, and the barriers that it changes.
//!
//! `cancel parallel` releases nobody from a barrier, and a thread in a callee cannot leave the
//! region. So a thread that has reached the region's end keeps meeting the others at their barriers
//! until all have. While cancellation is on, every barrier in a cancellable region or a callee is
//! two. Between those no thread runs the program, so all read the same state.
//!
//! libomp has one flag for a team, and aborts on two kinds of request. So a loop has its own.

use omplower_ir::{
    Access, Build, CancelKind, Clauses, Directive, IntPredicate, Op, Ordering, Region, RmwOp, Type,
    Value, key,
};
use omplower_runtime_abi::{self as abi, ident};

use super::Lowerer;
use super::frame::{Exit, Team};
use crate::analysis::children;

/// What the progress of a loop is set to when it is cancelled. No iteration waits for more.
const CANCELLED: i64 = i64::MAX;

impl Lowerer<'_> {
    /// Whether a `cancel` of that kind stands directly in `region`.
    pub(super) fn cancels(&self, region: Region, kind: CancelKind) -> bool {
        children(self.module, region).into_iter().any(|inst| {
            matches!(&self.module[inst].op, Op::Construct(cancel)
                if cancel.directive == Directive::Cancel && cancel.clauses.get(key::Kind) == Some(&kind))
        })
    }

    /// Runs `body`, in which cancelling `kind` leads to just after it. A loop has a `progress`.
    pub(super) fn cancellable(
        &mut self,
        kind: CancelKind,
        progress: Option<Value>,
        body: impl FnOnce(&mut Self, Exit),
    ) {
        let (block, depth) = (self.block("exit", &[]), self.frame.cleanups.len());
        let exit = Exit { kind, block, depth, progress };
        self.frame.exits.push(exit);
        body(self, exit);
        self.frame.exits.pop();
        self.fall_into(block);
        self.switch_to(block);
    }

    /// The counter that [`Self::team_body`] needs if `body` can be cancelled, before the fork.
    pub(super) fn count_finished(&mut self, body: Region) -> Option<Value> {
        let none = self.i64(0);
        self.cancels(body, CancelKind::Parallel).then(|| self.spill(none))
    }

    /// Runs the body of a parallel region.
    pub(super) fn team_body(&mut self, body: Region, finished: Option<Value>) {
        let Some(finished) = finished else { return self.inline(body) };
        self.cancellable(CancelKind::Parallel, None, |this, exit| {
            this.frame.team = Team::Cancellable(exit);
            this.inline(body);
        });
        self.frame.team = Team::Own;
        let can_cancel = self.can_cancel();
        self.if_then(can_cancel, |this| this.wait_for_the_rest(finished));
    }

    /// Waits for the team. In a cancellable region, leaves it if it has been cancelled.
    pub(super) fn barrier(&mut self, flags: u32) {
        self.runtime_flagged(flags, abi::BARRIER, args![]);
        let team = self.frame.team;
        if !matches!(team, Team::Own) {
            let can_cancel = self.can_cancel();
            self.if_then(can_cancel, |this| {
                let is_cancelled = this.second_barrier(flags);
                if let Team::Cancellable(exit) = team {
                    this.if_then(is_cancelled, |this| this.leave(exit));
                }
            });
        }
    }

    /// Runs a `protocol` that hangs unless the whole team takes part, if the team is still whole.
    pub(super) fn with_whole_team(&mut self, protocol: impl FnOnce(&mut Self)) {
        let team = self.frame.team;
        if matches!(team, Team::Own) {
            return protocol(self);
        }
        let (can_cancel, skipped) = (self.can_cancel(), self.block("cancelled", &[]));
        self.if_then(can_cancel, |this| {
            this.runtime_flagged(ident::BARRIER_IMPLICIT, abi::BARRIER, args![]);
            let is_cancelled = this.second_barrier(ident::BARRIER_IMPLICIT);
            this.if_then(is_cancelled, |this| match team {
                Team::Cancellable(exit) => this.leave(exit),
                _ => this.jump(skipped, &[]),
            });
        });
        protocol(self);
        self.fall_into(skipped);
        self.switch_to(skipped);
    }

    /// Lowers `cancel` and `cancellation_point`.
    pub(super) fn cancel(&mut self, directive: Directive, clauses: &mut Clauses) {
        let condition = clauses.take(key::If);
        let kind = clauses.take(key::Kind);
        let Some(&exit) = self.frame.exits.iter().rfind(|exit| Some(exit.kind) == kind) else {
            // With no `cancel` in the construct, there is nothing for a cancellation point to find.
            if directive == Directive::Cancel {
                self.refuse("a loop that scans cannot be cancelled".into());
            }
            return;
        };
        let requests = condition
            .unwrap_or_else(|| self.int(Type::I1, (directive == Directive::Cancel).into()));
        self.when(requests, |this| this.request(exit));
        let is_cancelled = match exit.progress {
            Some(address) => {
                let access = Access { atomic: Some(Ordering::Relaxed), ..Access::default() };
                let progress = self.value(Op::Load { ty: Type::I64, address, access });
                self.icmp(IntPredicate::Eq, progress, CANCELLED)
            }
            None => self.ask_whether(abi::CANCELLATION_POINT, args![kind_number(exit.kind)]),
        };
        self.if_then(is_cancelled, |this| this.leave(exit));
    }

    /// Whether `cancel` has any effect in this run of the program.
    pub(super) fn can_cancel(&mut self) -> Value {
        let answer = self.ask_once(abi::CAN_CANCEL, "cancellation");
        self.icmp(IntPredicate::Ne, answer, 0)
    }

    fn request(&mut self, exit: Exit) {
        let Some(address) = exit.progress else {
            return self.runtime(abi::CANCEL, args![kind_number(exit.kind)]);
        };
        let (can_cancel, value) = (self.can_cancel(), self.i64(CANCELLED));
        self.if_then(can_cancel, |this| {
            this.emit(Op::Rmw { op: RmwOp::Smax, address, value, ordering: Ordering::Relaxed });
        });
    }

    /// Follows a barrier, and tells whether the region had been cancelled by then.
    fn second_barrier(&mut self, flags: u32) -> Value {
        let is_cancelled = self.ask_whether(abi::CANCELLATION_POINT, args![abi::cancel::PARALLEL]);
        self.runtime_flagged(flags, abi::BARRIER, args![]);
        is_cancelled
    }

    /// Attends barriers until every thread has `finished` the body of the region.
    fn wait_for_the_rest(&mut self, finished: Value) {
        let (value, ordering) = (self.i64(1), Ordering::Relaxed);
        self.emit(Op::Rmw { op: RmwOp::Add, address: finished, value, ordering });
        let threads = self.thread_rank().count;
        let some_are_busy = |this: &mut Self| {
            this.barrier(ident::BARRIER_IMPLICIT);
            let count = this.load(Type::I64, finished);
            this.barrier(ident::BARRIER_IMPLICIT);
            this.icmp(IntPredicate::Ne, count, threads)
        };
        self.while_loop(some_are_busy, |_| {});
        // It clears the request, which a serialised region would leave for the next.
        self.runtime_flagged(ident::BARRIER_IMPLICIT, abi::CANCEL_BARRIER, args![]);
    }
}

fn kind_number(kind: CancelKind) -> i64 {
    if kind == CancelKind::Taskgroup { abi::cancel::TASKGROUP } else { abi::cancel::PARALLEL }
}
