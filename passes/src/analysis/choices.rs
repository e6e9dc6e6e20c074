//! Addresses that a loop chooses among several, each of which is linear in its indices.
//!
//! ```text
//! a[up ? j - 1 : min(j + 1, n)]   =>   Either(a + 8j - 8, Least(a + 8j + 8, a + 8n))
//! ```

use omplower_ir::{BinaryOp, Block, Build, Builder, IntPredicate, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::{Evaluator, InductionVariable, Linear, LoopKind, Polynomial, Scope};

/// How many choices are followed for one address.
const MOST_CHOICES: usize = 12;
/// A clamped index of 32 bits, times a slope below this, cannot wrap round the addresses.
const STEEPEST: i64 = 1 << 28;
/// Addresses and offsets lie within this distance of 0, so that sums of a few cannot overflow.
pub(crate) const FARTHEST: i64 = 1 << 60;

/// An address, in terms of `T`s.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Choice<T> {
    Just(T),
    /// Any of them.
    Either(Vec<Self>),
    /// What `smin` or `smax` makes of an index, which moves the address by `slope` bytes.
    Clamp {
        op: BinaryOp,
        slope: T,
        operands: Vec<Self>,
    },
    /// The `address`, provided that a `sum` of 32 bits does not wrap.
    Narrow {
        sum: Box<Self>,
        address: Box<Self>,
    },
}

/// The numbers from `low` through `high`.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub low: Value,
    pub high: Value,
}

/// What the parameters of blocks other than loops' headers are given, throughout a scope.
pub(crate) struct Merges(FxHashMap<Value, Vec<Value>>);

impl Merges {
    pub fn new(scope: &Scope) -> Self {
        let (module, loops) = (scope.module, scope.analyses.loops(scope.module));
        let is_header = |block: Block| {
            let kind = loops.innermost(block).map(|id| loops[id].kind);
            matches!(kind, Some(LoopKind::Natural { header, .. }) if header == block)
        };
        let mut incoming: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for edge in scope.insts.iter().flat_map(|&inst| module[inst].op.edges()) {
            if !is_header(edge.block) {
                for (&param, &arg) in module[edge.block].params.iter().zip(&edge.args) {
                    incoming.entry(param).or_default().push(arg);
                }
            }
        }
        Self(incoming)
    }
}

impl Choice<Polynomial> {
    /// `address` in terms of the invariants of `scope`, and the indices of these `inductions`.
    pub fn of_address(
        scope: &mut Scope,
        merges: &Merges,
        address: Value,
        inductions: &[InductionVariable],
    ) -> Option<Self> {
        let address = scope.polynomial(address);
        Expander { scope, merges, inductions, budget: MOST_CHOICES }.expand(address)
    }
}

impl<T> Choice<T> {
    /// The addresses that it chooses among.
    pub fn leaves(&self) -> Vec<&T> {
        match self {
            Self::Just(address) => vec![address],
            Self::Narrow { address, .. } => address.leaves(),
            Self::Either(operands) | Self::Clamp { operands, .. } => {
                operands.iter().flat_map(Self::leaves).collect()
            }
        }
    }

    /// The same choice among what `convert` makes of each term.
    pub fn convert<U>(&self, convert: &mut dyn FnMut(&T, Term) -> Option<U>) -> Option<Choice<U>> {
        let mut all = |operands: &[Self]| -> Option<Vec<Choice<U>>> {
            operands.iter().map(|operand| operand.convert(convert)).collect()
        };
        Some(match self {
            Self::Just(address) => Choice::Just(convert(address, Term::Address)?),
            Self::Either(operands) => Choice::Either(all(operands)?),
            Self::Narrow { sum, address } => Choice::Narrow {
                sum: Box::new(sum.convert(&mut |it, _| convert(it, Term::Other))?),
                address: Box::new(address.convert(convert)?),
            },
            Self::Clamp { op, slope, operands } => {
                let operands = all(operands)?;
                Choice::Clamp { op: *op, slope: convert(slope, Term::Other)?, operands }
            }
        })
    }
}

/// What a `T` of a [`Choice`] stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Term {
    Address,
    Other,
}

impl Choice<Linear> {
    /// Appends its least and greatest value, which are within twice [`FARTHEST`] of 0.
    pub fn bounds(&self, b: &mut Builder, evaluator: &mut Evaluator) -> Bounds {
        let (operands, for_low, for_high) = match self {
            Self::Just(address) => {
                let range = evaluator.range(b, address);
                let shifted = b.add(range.low, FARTHEST);
                let is_near = b.icmp(IntPredicate::Ult, shifted, 2 * FARTHEST);
                evaluator.require(b, is_near);
                return Bounds { low: range.low, high: b.add(range.low, range.width) };
            }
            Self::Narrow { sum, address } => {
                let Bounds { low, high } = sum.bounds(b, evaluator);
                let is_above = b.icmp(IntPredicate::Sge, low, i64::from(i32::MIN));
                let is_below = b.icmp(IntPredicate::Sle, high, i64::from(i32::MAX));
                let fits = b.and(is_above, is_below);
                evaluator.require(b, fits);
                return address.bounds(b, evaluator);
            }
            Self::Either(operands) => (operands, BinaryOp::Smin, BinaryOp::Smax),
            Self::Clamp { op, slope, operands } => {
                let slope = evaluator.range(b, slope).low;
                let rises = b.icmp(IntPredicate::Ult, slope, STEEPEST);
                evaluator.require(b, rises);
                (operands, *op, *op)
            }
        };
        let mut all = operands[0].bounds(b, evaluator);
        for operand in &operands[1..] {
            let Bounds { low, high } = operand.bounds(b, evaluator);
            all.low = b.binary(for_low, all.low, low);
            all.high = b.binary(for_high, all.high, high);
        }
        all
    }
}

struct Expander<'a, 's> {
    scope: &'a mut Scope<'s>,
    merges: &'a Merges,
    inductions: &'a [InductionVariable],
    budget: usize,
}

impl Expander<'_, '_> {
    fn expand(&mut self, address: Polynomial) -> Option<Choice<Polynomial>> {
        let Self { scope, inductions, .. } = self;
        let is_index = |value| inductions.iter().any(|it| it.index == value);
        let chosen = address.values().find(|&it| !is_index(it) && scope.invariant(it).is_none());
        let Some(chosen) = chosen else { return Some(Choice::Just(address)) };
        self.budget = self.budget.checked_sub(1)?;
        let module = self.scope.module;
        match module.defining_op(chosen) {
            Some(&Op::Binary { op: op @ (BinaryOp::Smin | BinaryOp::Smax), lhs, rhs, .. }) => {
                let operands = self.each_for(&address, chosen, &[lhs, rhs])?;
                let slope = address.split(chosen)?.0;
                if module.ty(chosen) == Type::I32 && self.scope.is_invariant(&slope) {
                    return Some(Choice::Clamp { op, slope, operands });
                }
                Some(Choice::Either(operands))
            }
            Some(&Op::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub), lhs, rhs, .. })
                if module.ty(chosen) == Type::I32 =>
            {
                let sign = if op == BinaryOp::Add { 1 } else { -1 };
                let sum =
                    self.scope.polynomial(lhs).plus_multiple(&self.scope.polynomial(rhs), sign)?;
                let address = Box::new(self.expand(address.substitute(chosen, &sum)?)?);
                Some(Choice::Narrow { sum: Box::new(self.expand(sum)?), address })
            }
            Some(&Op::Select { then, otherwise, .. }) => {
                self.each_for(&address, chosen, &[then, otherwise]).map(Choice::Either)
            }
            Some(_) => None,
            None => {
                let args = self.merges.0.get(&chosen).filter(|it| it.len() <= MOST_CHOICES)?;
                self.each_for(&address, chosen, args).map(Choice::Either)
            }
        }
    }

    /// What `address` is with each of `values` in place of `chosen`.
    fn each_for(
        &mut self,
        address: &Polynomial,
        chosen: Value,
        values: &[Value],
    ) -> Option<Vec<Choice<Polynomial>>> {
        let with = |&value: &Value| {
            let address = address.substitute(chosen, &self.scope.polynomial(value))?;
            self.expand(address)
        };
        values.iter().map(with).collect()
    }
}
