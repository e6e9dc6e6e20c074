//! What can be computed before a loop construct: its invariants, and the ranges of whatever is
//! linear in its indices and in those of the loops inside it.
//!
//! A [`Preheader`] is planned while the analyses hold, and appended afterwards. Its code leaves for
//! a given block wherever going on would be unsafe or inexact.

use std::rc::Rc;

use indexmap::IndexSet;
use omplower_ir::{
    Block, Bound, Build, Builder, CastOp, Dimension, Directive, Inst, IntPredicate, Op, Type,
    UnaryOp, Value, ValueDef, Walk, runs_at_all,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::flow::unavoidable_insts;
use super::{End, Footprint, InductionVariable, LoopKind, Polynomial, Scope};
use crate::rewrite::append_copy;

/// Products of more bits than this are refused, so that sums of them cannot overflow.
const MOST_BITS: i64 = 58;
/// How deep a nest of plain loops is followed.
const MOST_GUARDS: usize = 8;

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
    /// The instructions that are sure to run if these loops have iterations.
    certain: FxHashMap<Inst, Rc<[Guard]>>,
    steps: Vec<Step>,
    /// The values that it uses or copies.
    provided: IndexSet<Value, FxBuildHasher>,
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
    RequireIterations(Guard),
    Bound { index: Value, least: Linear, most: Linear },
}

/// A loop, which may have no iteration.
#[derive(Clone, Copy)]
enum Guard {
    Dimension(Dimension),
    Natural(InductionVariable),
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

    /// The values that the planned code uses or copies.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.provided.iter().copied()
    }

    /// The instructions of the loop that it copies.
    pub fn copies(&self) -> impl Iterator<Item = Inst> {
        self.steps.iter().filter_map(|step| match *step {
            Step::Copy(inst) => Some(inst),
            _ => None,
        })
    }

    /// Appends the planned code, which may jump to `unknown`.
    pub fn append(self, b: &mut Builder, unknown: Block) -> Evaluator {
        let (renamed, evaluated, intervals, parts) = Default::default();
        let mut evaluator = Evaluator { unknown, renamed, evaluated, intervals, parts };
        for step in self.steps {
            match step {
                Step::Copy(inst) => append_copy(b, inst, &mut evaluator.renamed),
                Step::RequireIterations(guard) => {
                    let runs = evaluator.has_iterations(b, guard);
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

    fn add_certain(&mut self, scope: &Scope, construct: Inst, outer: &[Guard]) {
        let Op::Loop(nest) = &scope.module[construct].op else { return };
        let own = nest.dimensions.iter().copied().map(Guard::Dimension);
        let guards: Rc<[Guard]> = outer.iter().copied().chain(own).collect();
        let cfg = scope.analyses.cfg(scope.module, nest.body);
        for inst in unavoidable_insts(scope.module, &cfg, |end| end.edges().next().is_none()) {
            self.certain.insert(inst, guards.clone());
            let op = &scope.module[inst].op;
            if let Op::Jump { to, .. } = op {
                self.add_first_blocks(scope, to.block, guards.clone());
            } else if op
                .directives()
                .all(|(it, _)| matches!(it, Directive::Canonical | Directive::Simd))
            {
                self.add_certain(scope, inst, &guards);
            }
        }
    }

    /// Adds the start of the body of the counted loop with that `header`, and of those that it opens.
    fn add_first_blocks(&mut self, scope: &Scope, mut header: Block, mut guards: Rc<[Guard]>) {
        let (module, loops) = (scope.module, scope.analyses.loops(scope.module));
        while guards.len() < MOST_GUARDS
            && let Some(id) = loops.innermost(header)
            && matches!(loops[id].kind, LoopKind::Natural { header: it, .. } if it == header)
            && let Some(induction) = loops[id].induction
            && let Some(Op::Branch { then, .. }) = module.terminator(header)
        {
            guards = guards.iter().copied().chain([Guard::Natural(induction)]).collect();
            for &inst in &module[then.block].insts {
                self.certain.entry(inst).or_insert_with(|| guards.clone());
            }
            match module.terminator(then.block) {
                Some(Op::Jump { to, .. }) if to.block != header => header = to.block,
                _ => return,
            }
        }
    }

    fn provide(&mut self, scope: &mut Scope, value: Value) -> Option<()> {
        scope.invariant(value)?;
        if !scope.defines(value) || self.provided.contains(&value) {
            self.provided.insert(value);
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
            for &guard in self.certain.get(&inst)?.clone().iter() {
                self.require_iterations(scope, guard)?;
            }
        }
        if let &Op::Load { address, access, .. } = op {
            let read = scope.memory.read_at(module, address, access);
            is_trusted |= !self.footprint.keeps(module, scope.memory, &read);
        }
        if is_trusted {
            self.trusted.insert(value);
        }
        self.provided.insert(value);
        self.steps.push(Step::Copy(inst));
        Some(())
    }

    fn provide_operands(&mut self, scope: &mut Scope, user: &impl Walk) -> Option<()> {
        let mut operands = Vec::new();
        user.each_use(|operand| operands.push(operand));
        operands.into_iter().try_for_each(|operand| self.provide(scope, operand))
    }

    fn require_iterations(&mut self, scope: &mut Scope, guard: Guard) -> Option<()> {
        let index = match guard {
            Guard::Dimension(dimension) => dimension.index.0,
            Guard::Natural(induction) => induction.index,
        };
        if !self.required.contains(&index) {
            match guard {
                Guard::Dimension(dimension) => self.provide_operands(scope, &dimension)?,
                Guard::Natural(it) => {
                    it.bounds().into_iter().try_for_each(|it| self.provide(scope, it))?
                }
            }
            self.required.insert(index);
            self.steps.push(Step::RequireIterations(guard));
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
    parts: FxHashMap<(Value, Value), (Value, Part)>,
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
            let (least, part) = self.part(b, *index, slope);
            range.low = b.add(range.low, least);
            range.width = b.add(range.width, part.width);
            range.parts.push(part);
        }
        range
    }

    /// The least value of `slope * index`, and how far it varies.
    fn part(&mut self, b: &mut Builder, index: Value, slope: &Polynomial) -> (Value, Part) {
        let (interval, signed) = (self.intervals[&index], self.evaluate(b, slope));
        if let Some(&known) = self.parts.get(&(index, signed)) {
            return known;
        }
        let slope = b.unary(UnaryOp::Abs, signed);
        let width = self.exact_product(b, slope, interval.width);
        let (falls, first) = (b.icmp(IntPredicate::Slt, signed, 0), b.mul(signed, interval.low));
        let drop = b.select(falls, width, 0);
        let found = (b.sub(first, drop), Part { index, slope, width });
        self.parts.insert((index, signed), found);
        found
    }

    fn has_iterations(&self, b: &mut Builder, guard: Guard) -> Value {
        match guard {
            Guard::Dimension(mut dimension) => {
                dimension.map_uses(|value| self.now(value));
                runs_at_all(b, &[dimension])
            }
            Guard::Natural(induction) => {
                let [start, limit] = induction.bounds().map(|value| self.now(value));
                match induction.end {
                    End::At(Bound::Exclusive, _) => b.icmp(IntPredicate::Slt, start, limit),
                    End::At(Bound::Inclusive, _) => b.icmp(IntPredicate::Sle, start, limit),
                    End::After { .. } => b.icmp(IntPredicate::Sgt, limit, 0),
                }
            }
        }
    }

    /// Goes on only if `condition` holds.
    pub fn require(&self, b: &mut Builder, condition: Value) {
        b.jump_unless(condition, self.unknown);
    }

    /// Goes on only if the product of two unsigned numbers is far from overflowing.
    pub fn exact_product(&self, b: &mut Builder, lhs: Value, rhs: Value) -> Value {
        let [left, right] = [lhs, rhs].map(|factor| b.unary(UnaryOp::Ctlz, factor));
        let unused_bits = b.add(left, right);
        let fits = b.icmp(IntPredicate::Sge, unused_bits, 2 * 64 - MOST_BITS);
        self.require(b, fits);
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
