//! Deals a span's iterations to teams and to threads.
//!
//! Static schedules are always split inline, and as libomp splits them by default, since equal
//! loops in one region must map alike whoever compiled them.

use omplower_ir::{
    Build, CancelKind, Clause, Clauses, DistSchedule, Edge, IntPredicate, Monotonicity, Question,
    Rank, Schedule, ScheduleKind, Type, Value, key,
};
use omplower_runtime_abi::{self as abi, schedule, user_schedule};

use super::{Lowerer, Nest, Span};
use crate::context::RuntimeCalls;

/// What the clauses of a `for` level ask.
pub(super) struct Worksharing {
    /// Its chunk is a positive `i64`.
    pub schedule: Schedule,
    pub ordered: bool,
    pub doacross: bool,
    pub is_cancellable: bool,
    pub copy_barrier: bool,
    pub awaits_tasks: bool,
    /// A shared word: the iteration up to which the loop has run, if it runs in order, or a mark
    /// that it has been cancelled.
    pub progress: Option<Value>,
    /// The ident flags of the loop, and of its closing barrier if it has one.
    pub work: u32,
    pub closing_barrier: Option<u32>,
}

impl Worksharing {
    fn is_dispatched(&self) -> bool {
        self.ordered || self.schedule.kind != ScheduleKind::Static
    }

    /// Whether the others would hang, now or in a later loop, if a thread stayed away.
    pub fn needs_whole_team(&self, nest: &Nest, copies: &[Clause]) -> bool {
        let is_collective =
            |copy: &Clause| matches!(copy, Clause::Lastprivate(it) if it.conditional);
        self.is_dispatched()
            || self.doacross
            || self.is_cancellable
            || nest.scan.is_some()
            || copies.iter().any(is_collective)
    }
}

impl Lowerer<'_> {
    /// Takes the schedule of a loop that has so many `lanes`.
    pub(super) fn schedule(&mut self, clauses: &mut Clauses, lanes: u32) -> Schedule {
        let plain =
            Schedule { monotonicity: None, simd: false, kind: ScheduleKind::Static, chunk: None };
        let mut schedule = clauses.take(key::Schedule).unwrap_or(plain);
        schedule.chunk = schedule.chunk.map(|chunk| {
            let chunk = self.positive(chunk);
            if !schedule.simd {
                return chunk;
            }
            // No loop can tell a chunk this large from a larger one, which would overflow.
            let (chunk, lanes) = (self.smin(chunk, i64::MAX / 2), self.i64(lanes.into()));
            let vectors = self.divide_up(chunk, lanes);
            let rounded = self.mul(vectors, lanes);
            // A chunk that wraps when it is rounded up is larger than any loop already.
            self.smax(rounded, chunk)
        });
        schedule
    }

    /// Runs `body` on this team's parts of `span`, if the loop is distributed, or else on all of it.
    ///
    /// This is always inline: the runtime's entry fails inside a serialised parallel region.
    pub(super) fn distribute(
        &mut self,
        level: Option<Option<DistSchedule>>,
        span: Span,
        body: impl FnOnce(&mut Self, Span),
    ) {
        let Some(schedule) = level else { return body(self, span) };
        let team = self.team_rank();
        let chunk = schedule.and_then(|schedule| schedule.chunk).map(|chunk| self.positive(chunk));
        self.deal_statically(span, team, chunk, body);
    }

    /// Runs `body` on this thread's parts of `span`.
    pub(super) fn share(
        &mut self,
        nest: &Nest,
        sharing: &Worksharing,
        span: Span,
        body: impl FnOnce(&mut Self, Span),
    ) {
        self.with_doacross(nest, sharing.doacross, |this| {
            if sharing.is_dispatched() {
                this.dispatch(sharing, span, body);
            } else {
                let thread = this.thread_rank();
                this.announce_static(sharing, span, |this| {
                    this.until_cancelled(sharing, |this| {
                        this.deal_statically(span, thread, sharing.schedule.chunk, body)
                    });
                });
            }
        });
    }

    /// Gives the loop its `progress`, if it can be cancelled or its parts run `in_order`.
    pub(super) fn share_progress(&mut self, sharing: &mut Worksharing, in_order: bool) {
        if !in_order && !sharing.is_cancellable {
            return;
        }
        let start = self.i64(0);
        let own = self.spill(start);
        sharing.progress = Some(if in_order {
            // No part may be left unclaimed while all threads wait with later ones.
            sharing.schedule.monotonicity = Some(Monotonicity::Monotonic);
            self.lend(own)
        } else {
            let (address, can_cancel) = (self.spill(own), self.can_cancel());
            self.if_then(can_cancel, |this| {
                let first = this.lend(own);
                this.store(first, address);
            });
            self.load(Type::PTR, address)
        });
    }

    /// Runs `body` on each thread in the order of their numbers, as an ordered loop over them does.
    ///
    /// The first thread also takes a last, empty turn. So no thread has its turn in a later
    /// construct before all have had theirs in this one.
    pub(in crate::lower) fn in_turn(&mut self, body: impl FnOnce(&mut Self)) {
        let (threads, one) = (self.thread_rank().count, self.i64(1));
        let kind = self.int(Type::I32, schedule::STATIC_CHUNKED + schedule::ORDERED);
        let turns = Span { first: self.i64(0), end: self.add(threads, 1) };
        let next_part = self.start_dispatch(kind, one, turns);
        self.each_part(next_part, |this, part| {
            this.for_range(part.first, part.end, |this, turn| {
                this.runtime(abi::ORDERED, args![]);
                let is_own = this.icmp(IntPredicate::Slt, turn, threads);
                this.if_then(is_own, body);
                this.runtime(abi::END_ORDERED, args![]);
                this.runtime(abi::DISPATCH_FINI, args![]);
            });
        });
    }

    pub(in crate::lower) fn thread_rank(&mut self) -> Rank {
        Rank { number: self.answer(Question::ThreadNumber), count: self.answer(Question::TeamSize) }
    }

    pub(in crate::lower) fn team_rank(&mut self) -> Rank {
        Rank { number: self.answer(Question::TeamNumber), count: self.answer(Question::LeagueSize) }
    }

    /// `number` as an `i64` that is at least 1.
    pub(in crate::lower) fn positive(&mut self, number: Value) -> Value {
        let number = self.resize(number, Type::I64);
        if self.module.as_int(number) > Some(0) { number } else { self.smax(number, 1) }
    }

    /// The quotient, rounded up, of two `i64`s that are not negative.
    pub(super) fn divide_up(&mut self, dividend: Value, divisor: Value) -> Value {
        let less = self.sub(divisor, 1);
        let padded = self.add(dividend, less);
        self.udiv(padded, divisor)
    }

    fn deal_statically(
        &mut self,
        span: Span,
        rank: Rank,
        chunk: Option<Value>,
        body: impl FnOnce(&mut Self, Span),
    ) {
        let Some(chunk) = chunk else {
            let part = span.even_share(self, rank);
            return body(self, part);
        };
        let chunk = self.bounded_chunk(chunk, span);
        let (skipped, stride) = (self.mul(rank.number, chunk), self.mul(rank.count, chunk));
        let first = self.add(span.first, skipped);
        self.strided_chunks(Span { first, ..span }, chunk, stride, body);
    }

    /// A huge chunk, times the number of ranks, would overflow. A small constant stays one.
    fn bounded_chunk(&mut self, chunk: Value, span: Span) -> Value {
        if self.module.as_int(chunk).is_some_and(|chunk| chunk <= i32::MAX.into()) {
            return chunk;
        }
        let length = span.length(self);
        let most = self.smax(length, 1);
        self.smin(chunk, most)
    }

    /// Runs `body` on the chunks that start every `stride` iterations through `span`.
    fn strided_chunks(
        &mut self,
        span: Span,
        chunk: Value,
        stride: Value,
        body: impl FnOnce(&mut Self, Span),
    ) {
        let [test, run, done] =
            [("chunks", &[Type::I64][..]), ("chunk", &[]), ("chunks.done", &[])]
                .map(|(name, params)| self.block(name, params));
        self.jump(test, &[span.first]);
        self.switch_to(test);
        let first = self.module[test].params[0];
        let more = self.icmp(IntPredicate::Slt, first, span.end);
        self.branch(more, Edge::from(run), done);
        self.switch_to(run);
        let full = self.add(first, chunk);
        let end = self.smin(full, span.end);
        body(self, Span { first, end });
        let next = self.add(first, stride);
        self.jump(test, &[next]);
        self.switch_to(done);
    }

    /// Runs `body` between the calls by which tools see a static loop.
    fn announce_static(&mut self, sharing: &Worksharing, span: Span, body: impl FnOnce(&mut Self)) {
        if self.calls == RuntimeCalls::Lean {
            return body(self);
        }
        // With no iterations, the runtime would take the bounds for a huge range.
        let is_some = self.icmp(IntPredicate::Slt, span.first, span.end);
        self.if_then(is_some, |this| {
            let chunk = sharing.schedule.chunk.map(|chunk| this.bounded_chunk(chunk, span));
            let kind = if chunk.is_some() { schedule::STATIC_CHUNKED } else { schedule::STATIC };
            let (last_number, one, no) =
                (this.sub(span.end, 1), this.i64(1), this.int(Type::I32, 0));
            let [is_last, lower, upper, stride] =
                [no, span.first, last_number, one].map(|value| this.spill(value));
            let request = args![kind, is_last, lower, upper, stride, 1, chunk.unwrap_or(one)];
            this.runtime_flagged(sharing.work, abi::STATIC_INIT, request);
            body(this);
            this.runtime_flagged(sharing.work, abi::STATIC_FINI, args![]);
        });
    }

    fn dispatch(&mut self, sharing: &Worksharing, span: Span, body: impl FnOnce(&mut Self, Span)) {
        let is_some = self.icmp(IntPredicate::Slt, span.first, span.end);
        self.if_then(is_some, |this| {
            let (kind, chunk) = this.dispatch_kind(sharing);
            let next_part = this.start_dispatch(kind, chunk, span);
            if !sharing.is_cancellable {
                return this.each_part(next_part, body);
            }
            let done = this.block("dispatched", &[]);
            this.until_cancelled(sharing, |this| {
                this.each_part(next_part, body);
                this.jump(done, &[]);
            });
            // The runtime frees the loop's buffer only when every thread has run out of chunks.
            this.each_part(next_part, |_, _| {});
            this.jump(done, &[]);
            this.switch_to(done);
        });
    }

    /// Gives the slots in which the dispatcher describes each part of `span`.
    fn start_dispatch(&mut self, kind: Value, chunk: Value, span: Span) -> [Value; 4] {
        let (chunk, last_number) = (self.bounded_chunk(chunk, span), self.sub(span.end, 1));
        self.runtime(abi::DISPATCH_INIT, args![kind, span.first, last_number, 1, chunk]);
        [Type::I32, Type::I64, Type::I64, Type::I64].map(|ty| self.slot(ty))
    }

    fn each_part(&mut self, slots: [Value; 4], body: impl FnOnce(&mut Self, Span)) {
        let [is_last, lower, upper, stride] = slots;
        self.while_loop(
            |this| this.ask_whether(abi::DISPATCH_NEXT, args![is_last, lower, upper, stride]),
            |this| {
                let (first, last) = (this.load(Type::I64, lower), this.load(Type::I64, upper));
                let end = this.add(last, 1);
                body(this, Span { first, end });
            },
        );
    }

    /// The runtime's number for the schedule, and the chunk.
    fn dispatch_kind(&mut self, sharing: &Worksharing) -> (Value, Value) {
        let Schedule { monotonicity, kind, chunk, .. } = sharing.schedule;
        let in_order =
            sharing.ordered || sharing.doacross || monotonicity == Some(Monotonicity::Monotonic);
        let order = if in_order { schedule::MONOTONIC } else { schedule::NONMONOTONIC };
        let ordered = if sharing.ordered { schedule::ORDERED } else { 0 };
        let number = match kind {
            ScheduleKind::Static if chunk.is_some() => schedule::STATIC_CHUNKED,
            ScheduleKind::Static => schedule::STATIC_BALANCED,
            ScheduleKind::Dynamic => schedule::DYNAMIC | order,
            ScheduleKind::Guided => schedule::GUIDED | order,
            ScheduleKind::Auto => schedule::AUTO | order,
            ScheduleKind::Runtime if in_order && !sharing.ordered => {
                return self.monotonic_runtime_kind();
            }
            ScheduleKind::Runtime => schedule::RUNTIME,
        };
        (self.int(Type::I32, number + ordered), chunk.unwrap_or_else(|| self.i64(1)))
    }

    /// The runtime would let `OMP_SCHEDULE` overrule `monotonic`, so we read the setting ourselves.
    fn monotonic_runtime_kind(&mut self) -> (Value, Value) {
        let (kind, chunk) = (self.slot(Type::I32), self.slot(Type::I32));
        self.runtime(abi::GET_SCHEDULE, args![kind, chunk]);
        let (setting, chunk) = (self.load(Type::I32, kind), self.load(Type::I32, chunk));
        let setting = self.and(setting, user_schedule::KIND_MASK);

        let (is_chunked, chunked) =
            (self.icmp(IntPredicate::Sgt, chunk, 0), self.int(Type::I32, schedule::STATIC_CHUNKED));
        let fixed = self.select(is_chunked, chunked, schedule::STATIC);
        let [mut number, guided, auto] = [schedule::DYNAMIC, schedule::GUIDED, schedule::AUTO]
            .map(|kind| self.int(Type::I32, kind | schedule::MONOTONIC));
        for (name, kind) in [
            (user_schedule::STATIC, fixed),
            (user_schedule::GUIDED, guided),
            (user_schedule::AUTO, auto),
        ] {
            let is_set = self.icmp(IntPredicate::Eq, setting, name);
            number = self.select(is_set, kind, number);
        }
        (number, self.positive(chunk))
    }

    fn until_cancelled(&mut self, sharing: &Worksharing, body: impl FnOnce(&mut Self)) {
        if sharing.is_cancellable {
            self.cancellable(CancelKind::For, sharing.progress, |this, _| body(this));
        } else {
            body(self);
        }
    }
}
