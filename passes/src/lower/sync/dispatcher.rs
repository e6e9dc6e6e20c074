//! libomp's dispatcher, which hands out the parts of a loop, and can keep them in order.
//!
//! ```text
//! call @__kmpc_dispatch_init_8(.., KIND, first, last, 1, CHUNK)
//! while call @__kmpc_dispatch_next_8(.., %lower, %upper): BODY(%lower ..= %upper)
//! ```

use omplower_ir::{Build, ClauseKind, Clauses, IntPredicate, Region, Span, Type, Value};
use omplower_runtime_abi::{self as abi, schedule};

use crate::lower::lowerer::Lowerer;
use crate::lower::query;

/// The slots in which the dispatcher describes a part.
#[derive(Clone, Copy)]
pub struct Parts {
    is_last: Value,
    lower: Value,
    upper: Value,
    stride: Value,
}

/// Starts to hand out `span`, by the runtime's number for a `kind` of schedule.
pub fn start(b: &mut Lowerer, kind: Value, chunk: Value, span: Span) -> Parts {
    let (chunk, last_number) = (bounded_chunk(b, chunk, span), b.sub(span.end, 1));
    b.runtime(abi::DISPATCH_INIT, args![kind, span.first, last_number, 1, chunk]);
    let is_last = b.slot(Type::I32);
    let [lower, upper, stride] = [Type::I64; 3].map(|ty| b.slot(ty));
    Parts { is_last, lower, upper, stride }
}

/// Runs `body` on parts until this thread gets no more.
pub fn each_part(b: &mut Lowerer, parts: Parts, body: impl FnOnce(&mut Lowerer, Span)) {
    let Parts { is_last, lower, upper, stride } = parts;
    b.while_loop(
        |b| b.ask_whether(abi::DISPATCH_NEXT, args![is_last, lower, upper, stride]),
        |b| {
            let (first, last) = (b.load(Type::I64, lower), b.load(Type::I64, upper));
            let end = b.add(last, 1);
            body(b, Span { first, end });
        },
    );
}

/// Runs `body` on each thread in the order of their numbers, as an ordered loop over them does.
///
/// The first thread also takes a last, empty turn. So no thread has its turn in a later
/// construct before all have had theirs in this one.
pub fn in_turn(b: &mut Lowerer, body: impl FnOnce(&mut Lowerer)) {
    let (threads, one) = (query::thread_rank(b).count, b.i64(1));
    let kind = b.int(Type::I32, schedule::STATIC_CHUNKED + schedule::ORDERED);
    let turns = Span { first: b.i64(0), end: b.add(threads, 1) };
    let parts = start(b, kind, one, turns);
    each_part(b, parts, |b, part| {
        b.for_range(part.first, part.end, |b, turn| {
            b.runtime(abi::ORDERED, args![]);
            let is_own = b.icmp(IntPredicate::Slt, turn, threads);
            b.if_then(is_own, body);
            b.runtime(abi::END_ORDERED, args![]);
            b.runtime(abi::DISPATCH_FINI, args![]);
        });
    });
}

/// A huge chunk, times the number of ranks, would overflow. A small constant stays one.
pub fn bounded_chunk(b: &mut Lowerer, chunk: Value, span: Span) -> Value {
    if b.module.as_int(chunk).is_some_and(|chunk| chunk <= i32::MAX.into()) {
        return chunk;
    }
    let length = span.length(b);
    let most = b.smax(length, 1);
    b.smin(chunk, most)
}

/// Lanes need no call: a simd loop that holds a construct is not vectorised against its order.
pub fn ordered(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let (threads, lanes) =
        (clauses.take_flag(ClauseKind::Threads), clauses.take_flag(ClauseKind::Simd));
    if lanes && !threads {
        return b.inline(body);
    }
    b.runtime(abi::ORDERED, args![]);
    b.inline(body);
    b.runtime(abi::END_ORDERED, args![]);
}
