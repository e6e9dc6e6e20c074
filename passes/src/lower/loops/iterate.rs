//! Runs a span of a nest's iterations on the current thread.
//!
//! A span is divided into rows once. Each row is a plain counted loop, which LLVM can vectorise.
//!
//! ```text
//! %first..%end of (%i, %j)   =>   (%i, %j) = divide %first by trips(%j)
//!                                 for each row: { for the rest of it: BODY;  %i++, %j = 0 }
//! ```

use omplower_ir::{
    Axis, BinaryOp, Build, Edge, Flags, IntPredicate, LoopHints, Op, Span, Type, Value,
};
use omplower_runtime_abi as abi;

use super::doacross;
use super::last::{self, Tracked};
use super::nest::{self, Nest, Order};
use crate::lower::lowerer::{Lowerer, Place};

/// Who repeats the body along a row.
#[derive(Clone, Copy)]
enum Row {
    Loop(LoopHints),
    /// The body itself, which knows the row's length by this value.
    Body(Value),
}

pub fn run_span(b: &mut Lowerer, nest: &Nest, span: Span, tracked: &Tracked, order: Order) {
    let run = |b: &mut Lowerer, nest: &Nest| {
        iterations(b, nest, span, tracked, |b, _, places| {
            rest_of_iteration(b, nest, places, order);
            if order == Order::Ordered {
                b.runtime(abi::DISPATCH_FINI, args![]);
            }
        });
    };
    match nest.hints_hold {
        None => run(b, nest),
        Some(condition) => {
            let unhinted =
                Nest { hints: LoopHints::default(), ..nest::duplicate(b, nest, nest.body) };
            b.if_else(condition, |b| run(b, nest), |b| run(b, &unhinted));
        }
    }
}

/// Runs `body` for each iteration of `span`, with its number and its place on each shared axis.
pub fn iterations(
    b: &mut Lowerer,
    nest: &Nest,
    span: Span,
    tracked: &Tracked,
    body: impl FnOnce(&mut Lowerer, Value, &[Place]),
) {
    let how = if nest.depth == nest.axes.len() {
        nest.row_length.map_or(Row::Loop(nest.hints), Row::Body)
    } else {
        Row::Loop(LoopHints::default())
    };
    rows(b, &nest.axes[..nest.depth], span, how, |b, number, places| {
        last::start_iteration(b, tracked, number);
        body(b, number, places);
        last::end_iteration(b, tracked, number);
    });
}

/// Runs the body through the axes that are not shared.
pub fn rest_of_iteration(b: &mut Lowerer, nest: &Nest, outer: &[Place], order: Order) {
    let body = |b: &mut Lowerer, inner: &[Place]| {
        if order == Order::Doacross {
            doacross::iteration(b, [outer, inner].concat(), nest.body);
        } else {
            b.inline(nest.body);
        }
    };
    match &nest.axes[nest.depth..] {
        [] => body(b, &[]),
        rest => {
            let whole = Span { first: b.i64(0), end: nest::product(b, rest) };
            let how = nest.row_length.map_or(Row::Loop(LoopHints::default()), Row::Body);
            rows(b, rest, whole, how, |b, _, inner| body(b, inner));
        }
    }
}

fn rows(
    b: &mut Lowerer,
    axes: &[Axis],
    span: Span,
    how: Row,
    body: impl FnOnce(&mut Lowerer, Value, &[Place]),
) {
    let is_some = b.icmp(IntPredicate::Slt, span.first, span.end);
    b.if_then(is_some, |b| match *axes {
        [axis] => row(b, axis, span, how, |b, place| body(b, place.position, &[place])),
        _ => many_rows(b, axes, span, how, body),
    });
}

/// Like [`rows`], for a span that is not empty.
fn many_rows(
    b: &mut Lowerer,
    axes: &[Axis],
    span: Span,
    how: Row,
    body: impl FnOnce(&mut Lowerer, Value, &[Place]),
) {
    let (&inner, outer) = axes.split_last().expect("a nest has a dimension");
    let (head, done) =
        (b.block("row", &vec![Type::I64; 1 + axes.len()]), b.block("rows.done", &[]));
    let mut start = positions_of(b, span.first, axes);
    start.insert(0, span.first);
    b.jump(head, &start);
    b.switch_to(head);
    let params = b.module[head].params.clone();
    let (number, column) = (params[0], params[axes.len()]);

    let mut places: Vec<Place> =
        outer.iter().zip(&params[1..]).map(|(&axis, &position)| Place { axis, position }).collect();
    for place in &places {
        let index = place.axis.index_at(b, place.position);
        b.module.replace_value(place.axis.index, index);
    }
    let row_start = b.sub(number, column);
    let span_end = b.sub(span.end, row_start);
    let end = b.smin(span_end, inner.trips);
    let outer_places = places.clone();
    row(b, inner, Span { first: column, end }, how, |b, place| {
        let number = b.add(row_start, place.position);
        places.push(place);
        body(b, number, &places);
    });

    let number = b.add(row_start, end);
    let args = [vec![number], next_row(b, &outer_places), vec![b.i64(0)]].concat();
    let more = b.icmp(IntPredicate::Slt, number, span.end);
    b.branch(more, Edge { block: head, args: args.into() }, done);
    b.switch_to(done);
}

/// Runs `body` at each of some positions on one axis.
///
/// The index is a counter of its own, so that LLVM knows it does not wrap and can widen it.
fn row(
    b: &mut Lowerer,
    axis: Axis,
    positions: Span,
    how: Row,
    body: impl FnOnce(&mut Lowerer, Place),
) {
    let first_index = axis.index_at(b, positions.first);
    let hints = match how {
        Row::Loop(hints) => hints,
        Row::Body(length) => {
            let count = positions.length(b);
            b.module.replace_value(length, count);
            b.module.replace_value(axis.index, first_index);
            return body(b, Place { axis, position: positions.first });
        }
    };
    let head = b.block("iteration", &[Type::I64, b.ty(axis.index)]);
    let done = b.block("iterations.done", &[]);
    b.jump(head, &[positions.first, first_index]);
    b.switch_to(head);
    let (position, index) = (b.module[head].params[0], b.module[head].params[1]);
    b.module.replace_value(axis.index, index);
    body(b, Place { axis, position });

    let position = b.binary_with(BinaryOp::Add, Flags::NSW, position, 1);
    let index = b.binary_with(BinaryOp::Add, Flags::NSW, index, axis.step);
    let condition = b.icmp(IntPredicate::Slt, position, positions.end);
    let then = Edge { block: head, args: [position, index].into() };
    let hints = if hints == LoopHints::default() { None } else { Some(Box::new(hints)) };
    b.emit(Op::Branch { condition, then, otherwise: done.into(), hints });
    b.switch_to(done);
}

/// The position on each axis of the iteration with that number.
fn positions_of(b: &mut Lowerer, number: Value, axes: &[Axis]) -> Vec<Value> {
    let mut positions = vec![number; axes.len()];
    for (depth, axis) in axes.iter().enumerate().skip(1).rev() {
        positions[depth - 1] = b.udiv(positions[depth], axis.trips);
        positions[depth] = b.urem(positions[depth], axis.trips);
    }
    positions
}

/// Counts `places` on by one, as an odometer does.
fn next_row(b: &mut Lowerer, places: &[Place]) -> Vec<Value> {
    let (zero, mut carry) = (b.i64(0), b.i64(1));
    let advance = |place: &Place| {
        let position = b.add(place.position, carry);
        let wraps = b.icmp(IntPredicate::Eq, position, place.axis.trips);
        carry = b.resize(wraps, Type::I64);
        b.select(wraps, zero, position)
    };
    let mut positions: Vec<Value> = places.iter().rev().map(advance).collect();
    positions.reverse();
    positions
}
