//! Computes polynomials, and their ranges over a loop, before it starts.

use omplower_ir::{
    BinaryOp, Build, Builder, CastOp, Flags, IntPredicate, Op, Type, Value, ValueDef, Walk,
};
use rustc_hash::FxHashMap;

use crate::analysis::Polynomial;
use crate::vectorise::references::{Base, Reference, Space};
use crate::vectorise::tree::Tree;

/// With shorter loops than this, no range of real addresses overflows.
const MOST_TRIPS: i64 = 1 << 32;

/// The least and the most that something can be, as `i64`s.
pub(super) type Interval = (Value, Value);

pub(super) struct Evaluator<'m, 's> {
    pub b: Builder<'m>,
    pub space: &'s Space,
    /// Whether all that has been required holds.
    passes: Value,
    computed: FxHashMap<Op, Value>,
    early: FxHashMap<Value, Value>,
    counters: FxHashMap<Value, Interval>,
}

impl<'m, 's> Evaluator<'m, 's> {
    pub fn new(mut b: Builder<'m>, space: &'s Space) -> Self {
        let (passes, (computed, early, counters)) = (b.int(Type::I1, 1), Default::default());
        Self { b, space, passes, computed, early, counters }
    }

    /// Gives the verdict, and each value of the loop that can be computed before it.
    pub fn finish(mut self, tree: &Tree) -> (Value, FxHashMap<Value, Value>) {
        let results: Vec<Value> = tree
            .insts(self.b.module())
            .filter_map(|(_, inst)| self.b.module()[inst].result)
            .collect();
        let early = results.into_iter().filter(|value| self.space.early.contains_key(value));
        let early = early.map(|value| (value, self.known(value))).collect();
        (self.passes, early)
    }

    /// Gives nothing if `condition` is sure to fail.
    pub fn require(&mut self, condition: Value) -> Option<()> {
        self.passes = self.apply(BinaryOp::And, self.passes, condition);
        (self.b.module().as_int(condition) != Some(0)).then_some(())
    }

    pub fn require_multiple(&mut self, polynomial: &Polynomial, power_of_two: i64) -> Option<()> {
        if polynomial.coefficients().all(|it| it % power_of_two == 0) {
            return Some(());
        }
        let (value, low_bits, zero) =
            (self.value(polynomial), self.number(power_of_two - 1), self.number(0));
        let rest = self.apply(BinaryOp::And, value, low_bits);
        let is_whole = self.compare(IntPredicate::Eq, rest, zero);
        self.require(is_whole)
    }

    pub fn number(&mut self, number: i64) -> Value {
        self.b.int(Type::I64, number)
    }

    pub fn truth(&mut self, truth: bool) -> Value {
        self.b.int(Type::I1, truth.into())
    }

    pub fn apply(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Value {
        self.compute(Op::Binary { op, flags: Flags::empty(), lhs, rhs })
    }

    pub fn compare(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        self.compute(Op::Icmp { predicate, lhs, rhs })
    }

    pub fn magnitude(&mut self, value: Value) -> Value {
        let zero = self.number(0);
        let negated = self.apply(BinaryOp::Sub, zero, value);
        self.apply(BinaryOp::Smax, value, negated)
    }

    /// Whether a fixed `polynomial` is at least 0.
    pub fn is_not_negative(&mut self, polynomial: &Polynomial) -> Value {
        let (value, zero) = (self.value(polynomial), self.number(0));
        self.compare(IntPredicate::Sge, value, zero)
    }

    /// What a `value` that is known before the loop is there.
    pub fn known(&mut self, value: Value) -> Value {
        let Some(&first) = self.space.early.get(&value) else { return value };
        if let Some(&early) = self.early.get(&first) {
            return early;
        }
        let ValueDef::Result(inst) = self.b.module().def(first) else {
            unreachable!("parameters vary")
        };
        let mut op = self.b.module()[inst].op.clone();
        op.map_uses(|operand| self.known(operand));
        let early = self.compute(op);
        self.early.insert(first, early);
        early
    }

    /// The same, fit to be tested. It may come from a descriptor that the loop never uses.
    pub fn frozen(&mut self, value: Value) -> Value {
        let value = self.known(value);
        if self.b.module().as_int(value).is_some() {
            value
        } else {
            self.compute(Op::Freeze { value })
        }
    }

    /// The same, as an `i64`.
    pub fn wide(&mut self, value: Value) -> Value {
        let value = self.frozen(value);
        let op = match self.b.ty(value) {
            Type::I64 => return value,
            Type::PTR => CastOp::Ptrtoint,
            Type::I128 => CastOp::Trunc,
            _ => CastOp::Sext,
        };
        self.compute(Op::Cast { op, flags: Flags::empty(), value, to: Type::I64 })
    }

    /// The value of a fixed `polynomial`.
    pub fn value(&mut self, polynomial: &Polynomial) -> Value {
        self.range(polynomial).expect("the polynomial is fixed").0
    }

    pub fn range(&mut self, polynomial: &Polynomial) -> Option<Interval> {
        let zero = self.number(0);
        let mut sum = (zero, zero);
        // The constant comes last, so that neighbouring addresses share the rest.
        for (coefficient, factors) in polynomial.terms().collect::<Vec<_>>().into_iter().rev() {
            let (fixed, varying): (Vec<Value>, Vec<Value>) =
                factors.partition(|&it| self.space.is_known(it));
            let mut product = self.number(coefficient);
            for factor in fixed {
                let factor = self.wide(factor);
                product = self.apply(BinaryOp::Mul, factor, product);
            }
            let term = if varying.is_empty() {
                (product, product)
            } else {
                // Every counter starts at 0.
                let sign = self.b.module().as_int(product).map(i128::signum);
                for counter in varying {
                    let last = self.counter(counter)?.1;
                    product = self.apply(BinaryOp::Mul, last, product);
                }
                match sign {
                    Some(-1) => (product, zero),
                    Some(_) => (zero, product),
                    None => (
                        self.apply(BinaryOp::Smin, product, zero),
                        self.apply(BinaryOp::Smax, product, zero),
                    ),
                }
            };
            sum = (
                self.apply(BinaryOp::Add, sum.0, term.0),
                self.apply(BinaryOp::Add, sum.1, term.1),
            );
        }
        Some(sum)
    }

    /// The address at which the bytes of some references start, and that at which they end.
    pub fn addresses<'r>(
        &mut self,
        base: Base,
        group: impl IntoIterator<Item = &'r Reference>,
    ) -> Option<Interval> {
        // Of references that differ only by a constant, the outermost suffice.
        let mut families: Vec<(Polynomial, i64, i64)> = Vec::new();
        for reference in group {
            let (rest, first) = reference.offset.without_constant();
            let end = first.checked_add(reference.size)?;
            match families.iter_mut().find(|family| family.0 == rest) {
                Some(family) => (family.1, family.2) = (family.1.min(first), family.2.max(end)),
                None => families.push((rest, first, end)),
            }
        }
        let mut hull: Option<Interval> = None;
        for (rest, first, end) in families {
            let ((least, most), first, end) =
                (self.range(&rest)?, self.number(first), self.number(end));
            let (first, end) =
                (self.apply(BinaryOp::Add, least, first), self.apply(BinaryOp::Add, most, end));
            hull = Some(hull.map_or((first, end), |(low, high)| {
                (self.apply(BinaryOp::Smin, low, first), self.apply(BinaryOp::Smax, high, end))
            }));
        }
        let pointer = base.pointer(self.b.module_mut())?;
        let (start, (low, high)) = (self.wide(pointer), hull?);
        Some((self.apply(BinaryOp::Add, start, low), self.apply(BinaryOp::Add, start, high)))
    }

    fn counter(&mut self, counter: Value) -> Option<Interval> {
        if let Some(&range) = self.counters.get(&counter) {
            return Some(range);
        }
        let (_, trips) = self.range(self.space.trips.get(&counter)?)?;
        let [zero, one, most] = [0, 1, MOST_TRIPS].map(|number| self.number(number));
        let is_short = self.compare(IntPredicate::Sle, trips, most);
        self.require(is_short)?;
        let trips = self.apply(BinaryOp::Smax, trips, one);
        let range = (zero, self.apply(BinaryOp::Sub, trips, one));
        self.counters.insert(counter, range);
        Some(range)
    }

    pub fn compute(&mut self, op: Op) -> Value {
        if let Some(&value) = self.computed.get(&op) {
            return value;
        }
        let value = self.b.folded(op.clone());
        self.computed.insert(op, value);
        value
    }
}
