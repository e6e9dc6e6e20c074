//! Constructs that run their body in place, between two calls.

use omplower_ir::{
    Build, ClauseKind, Clauses, IntPredicate, Op, Ordering, Region, Severity, Type, Value,
    Variable, key,
};
use omplower_runtime_abi::{self as abi, ident, lock};

use super::Lowerer;
use super::frame::Team;
use super::reduction::Participants;
use crate::analysis::holds_cancel;

impl Lowerer<'_> {
    pub(super) fn single(&mut self, clauses: &mut Clauses, body: Region) {
        let broadcast = clauses.take_all(key::Copyprivate);
        let won = self.ask_whether(abi::SINGLE, args![]);
        self.if_then(won, |this| {
            this.with_copies(clauses, Participants::Nobody, |this| this.inline(body));
            this.runtime(abi::END_SINGLE, args![]);
        });
        let waits = !clauses.take_flag(ClauseKind::Nowait);
        if !broadcast.is_empty() {
            self.broadcast(&broadcast, won);
        } else if waits {
            self.barrier(ident::BARRIER_SINGLE);
        }
    }

    /// Gives every thread's `variables` the values that they have where `is_source` holds.
    pub(super) fn broadcast(&mut self, variables: &[Variable], is_source: Value) {
        let copy = self.helper("omp.broadcast", 2, |this, lists| {
            let (own, source) =
                (this.read_list(lists[0], variables), this.read_list(lists[1], variables));
            for (to, from) in own.into_iter().zip(source) {
                this.assign(to, from.address);
            }
        });
        let (list, copy) = (self.list_of(variables), self.module.address(copy));
        self.runtime(abi::COPYPRIVATE, args![8 * variables.len() as i64, list, copy, is_source]);
    }

    /// The `address` that the first thread gives. An orphaned construct has no other memory that
    /// its team shares.
    pub(super) fn lend(&mut self, address: Value) -> Value {
        let (pointer, thread) = (self.spill(address), self.thread_rank().number);
        let is_first = self.icmp(IntPredicate::Eq, thread, 0);
        self.broadcast(&[Variable::plain(Type::PTR, pointer)], is_first);
        self.load(Type::PTR, pointer)
    }

    pub(super) fn scope(&mut self, clauses: &mut Clauses, body: Region) {
        self.with_team_copies(clauses, |this| this.inline(body));
        if !clauses.take_flag(ClauseKind::Nowait) {
            self.barrier(ident::BARRIER_IMPLICIT);
        }
    }

    pub(super) fn block_construct(&mut self, clauses: &mut Clauses, body: Region) {
        // No other function could leave this one's region, or wait for its loop's iterations.
        let is_outlined = clauses.take_flag(ClauseKind::OwnFrame)
            && !matches!(self.frame.team, Team::Cancellable(_))
            && self.frame.doacross.is_empty()
            && !holds_cancel(self.module, body);
        let run = |this: &mut Self| {
            if is_outlined { this.call_outlined(body) } else { this.inline(body) }
        };
        if clauses.take_flag(ClauseKind::WholeTeam) {
            self.with_team_copies(clauses, run);
        } else {
            self.with_copies(clauses, Participants::Anyone, run);
        }
    }

    fn with_team_copies(&mut self, clauses: &mut Clauses, body: impl FnOnce(&mut Self)) {
        if self.reduces_together(clauses) {
            self.with_whole_team(|this| this.with_copies(clauses, Participants::Team, body));
        } else {
            self.with_copies(clauses, Participants::Team, body);
        }
    }

    pub(super) fn masked(&mut self, clauses: &mut Clauses, body: Region) {
        let mut filter = clauses.take(key::Filter);
        // Cut to the runtime's 32 bits, a huge number could name a thread.
        if let Some(wide) = filter.filter(|&filter| self.ty(filter).int_bits() > Some(32)) {
            filter = Some(self.umin(wide, i64::from(i32::MAX)));
        }
        let is_chosen = self.ask_whether(abi::MASKED, args![filter]);
        self.if_then(is_chosen, |this| {
            this.inline(body);
            this.runtime(abi::END_MASKED, args![]);
        });
    }

    pub(super) fn critical(&mut self, clauses: &mut Clauses, body: Region) {
        let name = clauses.take(key::Name).unwrap_or_default();
        // LLVM's names end at a NUL, and a leading dot is kept for our own locks.
        let name = name.replace('%', "%25").replace('\0', "%00").replace('.', "%2E");
        self.locked(&name, clauses.take(key::Hint), |this| this.inline(body));
    }

    /// Runs `body` in the critical section of that name.
    pub(super) fn locked(&mut self, name: &str, hint: Option<u64>, body: impl FnOnce(&mut Self)) {
        let lock = self.lock(name);
        match hint {
            Some(hint @ 1..) => self.runtime(abi::CRITICAL_WITH_HINT, args![lock, hint as i64]),
            _ => self.runtime(abi::CRITICAL, args![lock]),
        }
        body(self);
        self.runtime(abi::END_CRITICAL, args![lock]);
    }

    pub(super) fn lock(&mut self, name: &str) -> Value {
        let ty = self.module.array_type(Type::I32, lock::WORDS);
        self.common_global(&format!("{}{name}{}", lock::PREFIX, lock::SUFFIX), ty, lock::ALIGN)
    }

    /// Lanes need no call: a simd loop that holds a construct is not vectorised against its order.
    pub(super) fn ordered(&mut self, clauses: &mut Clauses, body: Region) {
        let (threads, lanes) =
            (clauses.take_flag(ClauseKind::Threads), clauses.take_flag(ClauseKind::Simd));
        if lanes && !threads {
            return self.inline(body);
        }
        self.runtime(abi::ORDERED, args![]);
        self.inline(body);
        self.runtime(abi::END_ORDERED, args![]);
    }

    pub(super) fn flush(&mut self, clauses: &mut Clauses) {
        match clauses.take(key::MemoryOrder) {
            None | Some(Ordering::SeqCst) => self.runtime(abi::FLUSH, args![]),
            Some(Ordering::Relaxed) => {}
            Some(ordering) => _ = self.emit(Op::Fence { ordering }),
        }
    }

    pub(super) fn error(&mut self, clauses: &mut Clauses) {
        clauses.take(key::At);
        let severity = match clauses.take(key::Severity) {
            Some(Severity::Warning) => abi::severity::WARNING,
            Some(Severity::Fatal) | None => abi::severity::FATAL,
        };
        let message = self.c_string("omp.message", &clauses.take(key::Message).unwrap_or_default());
        self.runtime(abi::ERROR, args![severity, message]);
    }
}
