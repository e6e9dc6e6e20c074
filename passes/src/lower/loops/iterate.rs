//! Runs a span of a nest's iterations on the current thread.
//!
//! A span is divided into rows once. Each row is a plain counted loop, which LLVM can vectorise.

use omplower_ir::{
    Axis, BinaryOp, Build, Edge, Flags, IntPredicate, LoopHints, Op, Region, Type, Value,
};
use omplower_runtime_abi as abi;
use rustc_hash::FxHashMap;

use super::last::Tracked;
use super::schedule::Worksharing;
use super::{Lowerer, Nest, Span};

/// Where an iteration lies on one axis.
#[derive(Clone, Copy)]
pub(in crate::lower) struct Place {
    pub axis: Axis,
    /// An `i64` in `0..axis.trips`.
    pub position: Value,
}

impl Lowerer<'_> {
    pub(super) fn run_span(
        &mut self,
        nest: &Nest,
        span: Span,
        tracked: &Tracked,
        sharing: Option<&Worksharing>,
    ) {
        let run = |this: &mut Self, nest: &Nest| {
            this.iterations(nest, span, tracked, |this, _, places| {
                let doacross = sharing.is_some_and(|sharing| sharing.doacross);
                this.rest_of_iteration(nest, places, doacross);
                if sharing.is_some_and(|sharing| sharing.ordered) {
                    this.runtime(abi::DISPATCH_FINI, args![]);
                }
            });
        };
        match nest.hints_hold {
            None => run(self, nest),
            Some(condition) => {
                let unhinted =
                    Nest { hints: LoopHints::default(), ..self.duplicate(nest, nest.body) };
                self.if_else(condition, |this| run(this, nest), |this| run(this, &unhinted));
            }
        }
    }

    /// Runs `body` for each iteration of `span`, with its number and its place on each shared axis.
    pub(super) fn iterations(
        &mut self,
        nest: &Nest,
        span: Span,
        tracked: &Tracked,
        body: impl FnOnce(&mut Self, Value, &[Place]),
    ) {
        let hints = if nest.depth == nest.axes.len() { nest.hints } else { LoopHints::default() };
        self.rows(&nest.axes[..nest.depth], span, hints, |this, number, places| {
            this.start_iteration(tracked, number);
            body(this, number, places);
            this.end_iteration(tracked, number);
        });
    }

    /// A nest like `nest` whose body is a copy of `body`, with indices of its own.
    pub(super) fn duplicate(&mut self, nest: &Nest, body: Region) -> Nest {
        let mut renamed = FxHashMap::default();
        let mut axes = nest.axes.clone();
        for axis in &mut axes {
            let index = self.module.new_param(self.ty(axis.index));
            renamed.insert(std::mem::replace(&mut axis.index, index), index);
        }
        Nest { axes, body: self.module.clone_region(body, &mut renamed), ..*nest }
    }

    /// Runs the body through the axes that are not shared.
    pub(super) fn rest_of_iteration(&mut self, nest: &Nest, outer: &[Place], doacross: bool) {
        let body = |this: &mut Self, inner: &[Place]| match doacross {
            true => this.doacross_iteration([outer, inner].concat(), nest.body),
            false => this.inline(nest.body),
        };
        match &nest.axes[nest.depth..] {
            [] => body(self, &[]),
            rest => {
                let whole = Span { first: self.i64(0), end: self.product(rest) };
                self.rows(rest, whole, LoopHints::default(), |this, _, inner| body(this, inner));
            }
        }
    }

    fn rows(
        &mut self,
        axes: &[Axis],
        span: Span,
        hints: LoopHints,
        body: impl FnOnce(&mut Self, Value, &[Place]),
    ) {
        let is_some = self.icmp(IntPredicate::Slt, span.first, span.end);
        self.if_then(is_some, |this| match *axes {
            [axis] => {
                this.row(axis, span, hints, |this, place| body(this, place.position, &[place]))
            }
            _ => this.many_rows(axes, span, hints, body),
        });
    }

    /// Like [`Self::rows`], for a span that is not empty.
    fn many_rows(
        &mut self,
        axes: &[Axis],
        span: Span,
        hints: LoopHints,
        body: impl FnOnce(&mut Self, Value, &[Place]),
    ) {
        let (&inner, outer) = axes.split_last().expect("a nest has a dimension");
        let (head, done) =
            (self.block("row", &vec![Type::I64; 1 + axes.len()]), self.block("rows.done", &[]));
        let mut start = self.positions_of(span.first, axes);
        start.insert(0, span.first);
        self.jump(head, &start);
        self.switch_to(head);
        let params = self.module[head].params.clone();
        let (number, column) = (params[0], params[axes.len()]);

        let mut places: Vec<Place> = outer
            .iter()
            .zip(&params[1..])
            .map(|(&axis, &position)| Place { axis, position })
            .collect();
        for place in &places {
            let index = place.axis.index_at(self, place.position);
            self.module.replace_value(place.axis.index, index);
        }
        let row_start = self.sub(number, column);
        let span_end = self.sub(span.end, row_start);
        let end = self.smin(span_end, inner.trips);
        let outer_places = places.clone();
        self.row(inner, Span { first: column, end }, hints, |this, place| {
            let number = this.add(row_start, place.position);
            places.push(place);
            body(this, number, &places);
        });

        let number = self.add(row_start, end);
        let args = [vec![number], self.next_row(&outer_places), vec![self.i64(0)]].concat();
        let more = self.icmp(IntPredicate::Slt, number, span.end);
        self.branch(more, Edge { block: head, args }, done);
        self.switch_to(done);
    }

    /// Runs `body` at each of some positions on one axis.
    ///
    /// The index is a counter of its own, so that LLVM knows it does not wrap and can widen it.
    fn row(
        &mut self,
        axis: Axis,
        positions: Span,
        hints: LoopHints,
        body: impl FnOnce(&mut Self, Place),
    ) {
        let head = self.block("iteration", &[Type::I64, self.ty(axis.index)]);
        let done = self.block("iterations.done", &[]);
        let first_index = axis.index_at(self, positions.first);
        self.jump(head, &[positions.first, first_index]);
        self.switch_to(head);
        let (position, index) = (self.module[head].params[0], self.module[head].params[1]);
        self.module.replace_value(axis.index, index);
        body(self, Place { axis, position });

        let position = self.binary_with(BinaryOp::Add, Flags::NSW, position, 1);
        let index = self.binary_with(BinaryOp::Add, Flags::NSW, index, axis.step);
        let condition = self.icmp(IntPredicate::Slt, position, positions.end);
        let then = Edge { block: head, args: vec![position, index] };
        let hints = (hints != LoopHints::default()).then(|| Box::new(hints));
        self.emit(Op::Branch { condition, then, otherwise: done.into(), hints });
        self.switch_to(done);
    }

    /// The position on each axis of the iteration with that number.
    fn positions_of(&mut self, number: Value, axes: &[Axis]) -> Vec<Value> {
        let mut positions = vec![number; axes.len()];
        for (depth, axis) in axes.iter().enumerate().skip(1).rev() {
            positions[depth - 1] = self.udiv(positions[depth], axis.trips);
            positions[depth] = self.urem(positions[depth], axis.trips);
        }
        positions
    }

    /// Counts `places` on by one, as an odometer does.
    fn next_row(&mut self, places: &[Place]) -> Vec<Value> {
        let (zero, mut carry) = (self.i64(0), self.i64(1));
        let advance = |place: &Place| {
            let position = self.add(place.position, carry);
            let wraps = self.icmp(IntPredicate::Eq, position, place.axis.trips);
            carry = self.resize(wraps, Type::I64);
            self.select(wraps, zero, position)
        };
        let mut positions: Vec<Value> = places.iter().rev().map(advance).collect();
        positions.reverse();
        positions
    }
}
