//! What can be computed before a loop construct: its invariants, and the ranges of whatever is
//! linear in its indices and in those of the loops inside it.
//!
//! A [`Preheader`] is planned while the analyses hold, and appended afterwards. Its code leaves for
//! a given block wherever going on would be unsafe or inexact.

use std::rc::Rc;

use omplower_ir::{
    Block, Build, Builder, CastOp, Dimension, Directive, Inst, IntPredicate, Op, Type, UnaryOp,
    Value, ValueDef, Walk, runs_at_all,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::unavoidable_insts;
use super::{Footprint, InductionVariable, Polynomial, Scope};
use crate::rewrite::append_copy;

/// Products of more bits than this are refused, so that sums of them cannot overflow.
const MOST_BITS: i64 = 58;

/// `constant + slope * index + ...`, where a preheader knows the constant and the slopes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Linear {
    constant: Polynomial,
    slopes: Vec<(Value, Polynomial)>,
}

impl Linear {
    pub fn slope(&self, index: Value) -> Option<&Polynomial> {
        self.slopes.iter().find(|it| it.0 == index).map(|it| &it.1)
    }

    pub fn as_number(&self) -> Option<i64> {
        if self.slopes.is_empty() { self.constant.as_number() } else { None }
    }
}

#[derive(Default)]
pub(crate) struct Preheader {
    /// The instructions that are sure to run if these dimensions have iterations.
    certain: FxHashMap<Inst, Rc<[Dimension]>>,
    steps: Vec<Step>,
    copied: FxHashSet<Value>,
    /// The loop's footprint, before its scope was told to take anything on trust.
    footprint: Footprint,
    /// The copies that are right only if that trust is.
    trusted: FxHashSet<Value>,
    /// The indices that have had each of the other steps.
    required: FxHashSet<Value>,
    bounded: FxHashSet<Value>,
}

enum Step {
    Copy(Inst),
    RequireIterations(Dimension),
    Bound { index: Value, least: Linear, most: Linear },
}

impl Preheader {
    /// An empty one, for the loop that `scope` is. Nothing in that loop may end the program.
    pub fn new(scope: &Scope) -> Self {
        let mut preheader = Self { footprint: scope.footprint.clone(), ..Self::default() };
        preheader.add_certain(scope, scope.insts[0], &[]);
        preheader
    }

    /// Plans for `polynomial`, inside the loops of these `inductions`, innermost first.
    pub fn linear(
        &mut self,
        scope: &mut Scope,
        polynomial: &Polynomial,
        inductions: &[InductionVariable],
    ) -> Option<Linear> {
        let mut linear = Linear { constant: polynomial.clone(), slopes: Vec::new() };
        for (depth, &induction) in inductions.iter().enumerate() {
            let (slope, rest) = linear.constant.split(induction.index)?;
            if slope.as_number() != Some(0) {
                slope.values().try_for_each(|value| self.provide(scope, value))?;
                self.bound(scope, induction, &inductions[depth + 1..])?;
                linear.slopes.push((induction.index, slope));
            }
            linear.constant = rest;
        }
        linear.constant.values().try_for_each(|value| self.provide(scope, value))?;
        Some(linear)
    }

    /// Appends the planned code, which may jump to `unknown`.
    pub fn append(self, b: &mut Builder, unknown: Block) -> Evaluator {
        let (renamed, evaluated, intervals) = Default::default();
        let mut evaluator = Evaluator { unknown, renamed, evaluated, intervals };
        for step in self.steps {
            match step {
                Step::Copy(inst) => append_copy(b, inst, &mut evaluator.renamed),
                Step::RequireIterations(mut dimension) => {
                    dimension.map_uses(|value| evaluator.now(value));
                    let runs = runs_at_all(b, &[dimension]);
                    b.jump_unless(runs, unknown);
                }
                Step::Bound { index, least, most } => {
                    let low = evaluator.range(b, &least).low;
                    let most = evaluator.range(b, &most);
                    let high = b.add(most.low, most.width);
                    let high = b.smax(high, low);
                    let width = b.sub(high, low);
                    evaluator.intervals.insert(index, Interval { low, width });
                }
            }
        }
        evaluator
    }

    fn add_certain(&mut self, scope: &Scope, construct: Inst, outer: &[Dimension]) {
        let Op::Loop(nest) = &scope.module[construct].op else { return };
        let dimensions: Rc<[Dimension]> = outer.iter().chain(&nest.dimensions).copied().collect();
        let cfg = scope.analyses.cfg(scope.module, nest.body);
        for inst in unavoidable_insts(scope.module, &cfg, |end| end.edges().next().is_none()) {
            self.certain.insert(inst, dimensions.clone());
            let op = &scope.module[inst].op;
            if op.directives().all(|(it, _)| matches!(it, Directive::Canonical | Directive::Simd)) {
                self.add_certain(scope, inst, &dimensions);
            }
        }
    }

    fn provide(&mut self, scope: &mut Scope, value: Value) -> Option<()> {
        scope.invariant(value)?;
        if !scope.defines(value) || self.copied.contains(&value) {
            return Some(());
        }
        let module = scope.module;
        let ValueDef::Result(inst) = module.def(value) else { return None };
        let op = &module[inst].op;
        self.provide_operands(scope, op)?;
        let mut is_trusted = false;
        op.each_use(|operand| is_trusted |= self.trusted.contains(&operand));
        if !op.is_speculable() && !scope.memory.is_safe_to_load(module, op) {
            if is_trusted {
                return None;
            }
            for &dimension in self.certain.get(&inst)?.clone().iter() {
                self.require_iterations(scope, dimension)?;
            }
        }
        if let &Op::Load { address, access, .. } = op {
            let read = scope.memory.read_at(module, address, access);
            is_trusted |= !self.footprint.keeps(module, scope.memory, &read);
        }
        if is_trusted {
            self.trusted.insert(value);
        }
        self.copied.insert(value);
        self.steps.push(Step::Copy(inst));
        Some(())
    }

    fn provide_operands(&mut self, scope: &mut Scope, user: &impl Walk) -> Option<()> {
        let mut operands = Vec::new();
        user.each_use(|operand| operands.push(operand));
        operands.into_iter().try_for_each(|operand| self.provide(scope, operand))
    }

    fn require_iterations(&mut self, scope: &mut Scope, dimension: Dimension) -> Option<()> {
        if !self.required.contains(&dimension.index.0) {
            self.provide_operands(scope, &dimension)?;
            self.required.insert(dimension.index.0);
            self.steps.push(Step::RequireIterations(dimension));
        }
        Some(())
    }

    fn bound(
        &mut self,
        scope: &mut Scope,
        induction: InductionVariable,
        outer: &[InductionVariable],
    ) -> Option<()> {
        if !self.bounded.contains(&induction.index) {
            let (first, last) = (scope.polynomial(induction.start), scope.last_of(induction)?);
            let (first, last) =
                (self.linear(scope, &first, outer)?, self.linear(scope, &last, outer)?);
            let (least, most) = if induction.step > 0 { (first, last) } else { (last, first) };
            self.bounded.insert(induction.index);
            self.steps.push(Step::Bound { index: induction.index, least, most });
        }
        Some(())
    }
}

/// Appends what has been planned for, after the code of a [`Preheader`]. All its values are `i64`s.
pub(crate) struct Evaluator {
    unknown: Block,
    renamed: FxHashMap<Value, Value>,
    evaluated: FxHashMap<Polynomial, Value>,
    intervals: FxHashMap<Value, Interval>,
}

/// The numbers from `low` through `low + width`.
#[derive(Clone, Copy)]
struct Interval {
    low: Value,
    width: Value,
}

/// The values of a [`Linear`] lie from `low` through `low + width`.
pub(crate) struct Range {
    pub low: Value,
    pub width: Value,
    pub parts: Vec<Part>,
}

/// What one index adds to the width of a [`Range`], and its slope without the sign.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub index: Value,
    pub slope: Value,
    pub width: Value,
}

impl Evaluator {
    pub fn range(&mut self, b: &mut Builder, linear: &Linear) -> Range {
        let (low, width) = (self.evaluate(b, &linear.constant), b.int(Type::I64, 0));
        let mut range = Range { low, width, parts: Vec::new() };
        for (index, slope) in &linear.slopes {
            let (interval, signed) = (self.intervals[index], self.evaluate(b, slope));
            let slope = b.unary(UnaryOp::Abs, signed);
            let width = self.exact_product(b, slope, interval.width);
            let (falls, first) =
                (b.icmp(IntPredicate::Slt, signed, 0), b.mul(signed, interval.low));
            let drop = b.select(falls, width, 0);
            let least = b.sub(first, drop);
            range.low = b.add(range.low, least);
            range.width = b.add(range.width, width);
            range.parts.push(Part { index: *index, slope, width });
        }
        range
    }

    fn exact_product(&self, b: &mut Builder, lhs: Value, rhs: Value) -> Value {
        let [left, right] = [lhs, rhs].map(|factor| b.unary(UnaryOp::Ctlz, factor));
        let unused_bits = b.add(left, right);
        let fits = b.icmp(IntPredicate::Sge, unused_bits, 2 * 64 - MOST_BITS);
        b.jump_unless(fits, self.unknown);
        b.mul(lhs, rhs)
    }

    fn evaluate(&mut self, b: &mut Builder, polynomial: &Polynomial) -> Value {
        if let Some(&known) = self.evaluated.get(polynomial) {
            return known;
        }
        let mut sum = b.int(Type::I64, 0);
        for (coefficient, factors) in polynomial.terms() {
            let mut product = b.int(Type::I64, coefficient);
            for factor in factors.map(|factor| self.now(factor)) {
                let factor = match b.ty(factor) {
                    Type::PTR => b.cast(CastOp::Ptrtoint, factor, Type::I64),
                    _ => b.resize(factor, Type::I64),
                };
                product = b.mul(product, factor);
            }
            sum = b.add(sum, product);
        }
        self.evaluated.insert(polynomial.clone(), sum);
        sum
    }

    fn now(&self, value: Value) -> Value {
        self.renamed.get(&value).copied().unwrap_or(value)
    }
}
