//! Floats must be added one by one, so a thread notes its updates and makes them in batches.
//!
//! It adds a batch to a snapshot of each element, and swaps that in unless the element has changed
//! meanwhile. That gives the bits of some order of the updates, and costs one atomic for each element.

use omplower_ir::{
    Access, BinaryOp, Build, Builder, CastOp, Clause, IntPredicate, Op, Ordering, Type, UnaryOp,
    Value,
};

use super::Window;
use super::window::guarded;
use crate::rewrite::scratch;

const BATCH: i64 = 8192;

/// The parameters that stand for a thread's memory.
#[derive(Clone, Copy)]
pub(super) struct Journal {
    /// For each update of the batch: its offset in the window, as an `i16`, and what it adds.
    pub offsets: Value,
    pub terms: Value,
    /// For each element of the window: its snapshot, and whether swapping it has failed.
    pub snapshots: Value,
    pub failures: Value,
}

impl Journal {
    pub fn memory(self, b: &mut Builder, window: &Window) -> [Clause; 4] {
        let (ty, bytes) = (window.kind.ty, window.length * b.module().layout(window.kind.ty).size);
        let arrays = [
            (self.offsets, Type::I16, BATCH as u64),
            (self.terms, ty, BATCH as u64),
            (self.snapshots, ty, window.length),
            (self.failures, Type::I8, bytes),
        ];
        arrays.map(|(address, ty, length)| {
            let array = b.module_mut().array_type(ty, length);
            scratch(b, array, None, address)
        })
    }

    /// Notes that `op` applies `operand` at that `offset`. The window's `used` counts the notes.
    pub fn note(
        self,
        b: &mut Builder,
        window: &Window,
        offset: Value,
        op: BinaryOp,
        operand: Value,
    ) {
        let term = if op == BinaryOp::Fsub { b.unary(UnaryOp::Fneg, operand) } else { operand };
        let count = self.push(b, window, offset, term);
        let is_full = b.icmp(IntPredicate::Eq, count, BATCH);
        b.if_then(is_full, |b| self.empty(b, window));
    }

    /// Gives the number of notes.
    fn push(self, b: &mut Builder, window: &Window, offset: Value, term: Value) -> Value {
        let (count, offset) = (b.load(Type::I64, window.used), b.resize(offset, Type::I16));
        for (array, value) in [(self.offsets, offset), (self.terms, term)] {
            let address = b.gep(b.ty(value), array, count);
            b.store(value, address);
        }
        let more = b.add(count, 1);
        b.store(more, window.used);
        more
    }

    /// Makes the updates that have been noted.
    pub fn empty(self, b: &mut Builder, window: &Window) {
        let has_notes = |b: &mut Builder| {
            let count = b.load(Type::I64, window.used);
            b.icmp(IntPredicate::Ne, count, 0)
        };
        b.while_loop(has_notes, |b| {
            let (count, base) = (b.load(Type::I64, window.used), b.load(Type::PTR, window.base));
            let none = b.int(Type::I64, 0);
            b.store(none, window.used);
            if window.kind.critical.is_some() {
                return guarded(b, &window.kind, |b| self.add_to(b, window, count, base));
            }
            self.each(b, window, count, |b, offset, _| self.take_snapshot(b, window, base, offset));
            self.add_to(b, window, count, window.sums);
            self.each(b, window, count, |b, offset, term| {
                let has_failed = self.swap(b, window, base, offset);
                b.if_then(has_failed, |b| _ = self.push(b, window, offset, term));
            });
        });
    }

    /// Runs `body` with the offset and the term of each of the first `count` notes.
    fn each(
        self,
        b: &mut Builder,
        window: &Window,
        count: Value,
        body: impl FnOnce(&mut Builder, Value, Value),
    ) {
        b.for_range(0, count, |b, position| {
            let [offset, term] =
                [(self.offsets, Type::I16), (self.terms, window.kind.ty)].map(|(array, ty)| {
                    let address = b.gep(ty, array, position);
                    b.load(ty, address)
                });
            let offset = b.cast(CastOp::Zext, offset, Type::I64);
            body(b, offset, term);
        });
    }

    fn add_to(self, b: &mut Builder, window: &Window, count: Value, array: Value) {
        self.each(b, window, count, |b, offset, term| {
            let address = b.gep(Type::I8, array, offset);
            let old = b.load(window.kind.ty, address);
            let new = b.binary(BinaryOp::Fadd, old, term);
            b.store(new, address);
        });
    }

    fn take_snapshot(self, b: &mut Builder, window: &Window, base: Value, offset: Value) {
        let [address, snapshot, sum, failure] = self.places(b, window, base, offset);
        let access = Access { atomic: Some(Ordering::Relaxed), ..Access::default() };
        let (bits, no) =
            (b.value(Op::Load { ty: bits_of(window), address, access }), b.int(Type::I1, 0));
        for (value, place) in [(bits, snapshot), (bits, sum), (no, failure)] {
            b.store(value, place);
        }
    }

    /// Swaps the element's sum in, unless that has been tried. Gives whether it has failed.
    fn swap(self, b: &mut Builder, window: &Window, base: Value, offset: Value) -> Value {
        let [address, snapshot, sum, failure] = self.places(b, window, base, offset);
        let (expected, new) = (b.load(bits_of(window), snapshot), b.load(bits_of(window), sum));
        let is_due = b.icmp(IntPredicate::Ne, expected, new);
        b.if_then(is_due, |b| {
            let (success, order) = (Ordering::Relaxed, Ordering::Relaxed);
            let found = b.value(Op::Cas { address, expected, new, success, failure: order });
            let has_failed = b.icmp(IntPredicate::Ne, found, expected);
            b.store(has_failed, failure);
            b.store(new, snapshot);
        });
        b.load(Type::I1, failure)
    }

    fn places(self, b: &mut Builder, window: &Window, base: Value, offset: Value) -> [Value; 4] {
        [base, self.snapshots, window.sums, self.failures]
            .map(|array| b.gep(Type::I8, array, offset))
    }
}

fn bits_of(window: &Window) -> Type {
    if window.kind.ty == Type::F32 { Type::I32 } else { Type::I64 }
}
