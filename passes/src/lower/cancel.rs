//! Cancellation, and the barriers that it changes.
//!
//! `cancel parallel` releases nobody from a barrier, so the thread that cancels goes to one more
//! barrier at the region's end. It meets the others at whichever they reach next, and all leave.

use omplower_ir::{
    Build, CancelKind, Clauses, Directive, IntPredicate, Op, Region, Type, Value, key,
};
use omplower_runtime_abi::{self as abi, ident};

use super::Lowerer;
use super::frame::Exit;
use crate::nesting::children;

impl Lowerer<'_> {
    /// Whether a `cancel` of that kind stands directly in `region`.
    pub(super) fn cancels(&self, region: Region, kind: CancelKind) -> bool {
        children(self.module, region).into_iter().any(|inst| {
            matches!(&self.module[inst].op, Op::Construct(cancel)
                if cancel.directive == Directive::Cancel && cancel.clauses.get(key::Kind) == Some(&kind))
        })
    }

    /// Runs `body`, in which cancelling `kind` leads to just after it.
    pub(super) fn cancellable(&mut self, kind: CancelKind, body: impl FnOnce(&mut Self)) {
        let exit = self.new_exit(kind);
        self.frame.exits.push(exit);
        body(self);
        self.frame.exits.pop();
        self.fall_into(exit.block);
        self.switch_to(exit.block);
    }

    /// Runs the body of a parallel region.
    pub(super) fn team_body(&mut self, body: Region) {
        if !self.cancels(body, CancelKind::Parallel) {
            return self.inline(body);
        }
        let exit = self.new_exit(CancelKind::Parallel);
        self.frame.team_exit = Some(exit);
        self.cancellable(CancelKind::Parallel, |this| this.inline(body));
        self.barrier(ident::BARRIER_IMPLICIT);
        self.frame.team_exit = None;
        self.jump(exit.block, &[]);
        self.switch_to(exit.block);
    }

    /// Waits for the team. In a cancellable region, leaves it if it has been cancelled.
    pub(super) fn barrier(&mut self, flags: u32) {
        let Some(exit) = self.frame.team_exit else {
            self.runtime_flagged(flags, abi::BARRIER, args![]);
            return;
        };
        let cancelled = self.cancel_barrier(flags);
        self.if_then(cancelled, |this| this.leave(exit));
        // Keeps a new request from arriving before a slow thread has read the old state.
        self.runtime_flagged(flags, abi::BARRIER, args![]);
    }

    /// Precedes a protocol that hangs unless every thread of the team takes part.
    pub(super) fn gather_team(&mut self) {
        if self.frame.team_exit.is_some() {
            self.barrier(ident::BARRIER_IMPLICIT);
        }
    }

    /// The barrier after a cancellable loop. A plain one does not clear a lone thread's request.
    pub(super) fn barrier_after_cancellable(&mut self, flags: u32) {
        self.cancel_barrier(flags);
        self.runtime_flagged(flags, abi::BARRIER, args![]);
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
        let leave_if = |this: &mut Self, entry| {
            let cancelled = this.ask_whether(entry, args![kind_number(exit.kind)]);
            this.if_then(cancelled, |this| this.leave(exit));
        };
        let requests = condition
            .unwrap_or_else(|| self.int(Type::I1, (directive == Directive::Cancel).into()));
        match self.module.as_int(requests) {
            Some(0) => leave_if(self, abi::CANCELLATION_POINT),
            Some(_) => leave_if(self, abi::CANCEL),
            None => self.if_else(
                requests,
                |this| leave_if(this, abi::CANCEL),
                |this| leave_if(this, abi::CANCELLATION_POINT),
            ),
        }
    }

    fn new_exit(&mut self, kind: CancelKind) -> Exit {
        Exit { kind, block: self.block("exit", &[]), depth: self.frame.cleanups.len() }
    }

    fn cancel_barrier(&mut self, flags: u32) -> Value {
        let answer = self.runtime_flagged(flags, abi::CANCEL_BARRIER, args![]);
        self.icmp(IntPredicate::Ne, answer.expect("the entry has a result"), 0)
    }
}

fn kind_number(kind: CancelKind) -> i64 {
    match kind {
        CancelKind::Parallel => abi::cancel::PARALLEL,
        CancelKind::For => abi::cancel::LOOP,
        CancelKind::Sections => abi::cancel::SECTIONS,
        CancelKind::Taskgroup => abi::cancel::TASKGROUP,
    }
}
