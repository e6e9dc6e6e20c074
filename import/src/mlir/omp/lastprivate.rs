//! Recovers `lastprivate` from the code that flang writes for it at the end of a loop's body:
//!
//! ```text
//! next = index + step
//! if next > end:
//!     store next to the loop variable's copy
//!     assign each lastprivate copy to its original
//! ```
//!
//! The test evaluates the bounds again and can overflow, and the branch keeps LLVM from
//! vectorising. A user's code never matches, since it sees the loop variable and not the index.

use omplower_ir::{
    BinaryOp, Block, Bound, Build, BulkOp, CastOp, Clause, Dimension, Inst, IntPredicate,
    Lastprivate, Level, Loop, Op, Storage, Type, Value, ValueDef, Variable,
};

use crate::mlir::importer::Importer;

/// A loop variable's copy, which must end one step past the last index.
pub struct FinalIndex {
    dimension: usize,
    ty: Type,
    address: Value,
}

/// The conditional code at the end of a body.
struct Tail {
    test: Block,
    then: Block,
    done: Block,
    /// The instruction that computes `next`, for each dimension.
    advances: Vec<Inst>,
}

/// The assignment of a plain copy to its original.
struct CopyOut {
    copy: Value,
    original: Value,
    bytes: u64,
}

impl Importer<'_> {
    /// Replaces the tail of `nest` by clauses, or else gives it a test that is always right.
    /// Gives nothing if there is no tail.
    pub(super) fn recover_lastprivate(&mut self, nest: &mut Loop) -> Option<Vec<FinalIndex>> {
        let blocks = &self.module[nest.body].blocks;
        let tail = blocks.iter().find_map(|&block| self.tail_at(block, nest))?;
        if let Some((indices, copies)) = self.plain_assignments(&tail)
            && let Some(levels) = self.with_lastprivates(&nest.levels, &copies)
        {
            nest.levels = levels;
            self.module[nest.body].blocks.retain(|&block| block != tail.then);
            self.reopen(tail.test, |this, _| this.jump(tail.done, &[]));
            return Some(indices);
        }
        for (&advance, dimension) in tail.advances.iter().zip(&nest.dimensions) {
            let step = self.step_of(dimension);
            if let Op::Binary { rhs, .. } = &mut self.module[advance].op {
                *rhs = step;
            }
        }
        self.reopen(tail.test, |this, _| {
            let each: Vec<_> = nest.dimensions.iter().map(|it| this.is_last(it)).collect();
            let all = each[1..].iter().fold(each[0], |all, &last| this.and(all, last));
            this.branch(all, tail.then, tail.done);
        });
        Some(Vec::new())
    }

    /// Ends every iteration by moving the lastprivate loop variables on.
    pub(super) fn advance_indices(&mut self, nest: &Loop, indices: &[FinalIndex]) {
        if indices.is_empty() {
            return;
        }
        for region in [nest.body].into_iter().chain(nest.scan.map(|scan| scan.body)) {
            self.replace_exits(region, |this, exit| {
                for &FinalIndex { dimension, ty, address } in indices {
                    let dimension = &nest.dimensions[dimension];
                    let step = this.step_of(dimension);
                    let next = this.add(dimension.index.0, step);
                    let next = this.resize(next, ty);
                    this.store(next, address);
                }
                this.emit(exit);
            });
        }
    }

    fn tail_at(&self, test: Block, nest: &Loop) -> Option<Tail> {
        let Op::Branch { mut condition, ref then, ref otherwise, .. } =
            *self.module.terminator(test)?
        else {
            return None;
        };
        let mut advances = Vec::new();
        for (position, dimension) in nest.dimensions.iter().enumerate().rev() {
            let passed = match *self.module.defining_op(condition)? {
                _ if position == 0 => condition,
                Op::Binary { op: BinaryOp::And, lhs, rhs, .. } => {
                    condition = lhs;
                    rhs
                }
                _ => return None,
            };
            advances.push(self.advance_tested_by(passed, dimension)?);
        }
        advances.reverse();
        let tail = Tail { test, then: then.block, done: otherwise.block, advances };
        let stores_next =
            self.module[tail.then].insts.iter().take(2).any(|&inst| match self.module[inst].op {
                Op::Store { value, .. } => self.advanced(&tail, value).is_some(),
                _ => false,
            });
        (stores_next && then.args.is_empty() && otherwise.args.is_empty()).then_some(tail)
    }

    /// The `index + step` of which `condition` says that it has passed the end of `dimension`.
    fn advance_tested_by(&self, mut condition: Value, dimension: &Dimension) -> Option<Inst> {
        // With a step of unknown sign, there is a test for each direction.
        if let Op::Select { otherwise, .. } = *self.module.defining_op(condition)? {
            condition = otherwise;
        }
        let Op::Icmp { predicate: IntPredicate::Sgt | IntPredicate::Slt, lhs: next, rhs: end } =
            *self.module.defining_op(condition)?
        else {
            return None;
        };
        let is_constant = |value| self.module.as_constant(value).is_some();
        let is_other_end = end != dimension.end && is_constant(end) && is_constant(dimension.end);
        match (self.module.def(next), self.module.defining_op(next)?) {
            (ValueDef::Result(advance), &Op::Binary { op: BinaryOp::Add, lhs, .. })
                if lhs == dimension.index.0
                    && dimension.bound == Bound::Inclusive
                    && !is_other_end =>
            {
                Some(advance)
            }
            _ => None,
        }
    }

    /// The dimension of which `value` is `next`.
    fn advanced(&self, tail: &Tail, value: Value) -> Option<usize> {
        let next = Some(self.untruncated(value));
        tail.advances.iter().position(|&advance| self.module[advance].result == next)
    }

    /// What the tail does, if it only stores loop variables and copies bytes, and ends the body.
    fn plain_assignments(&self, tail: &Tail) -> Option<(Vec<FinalIndex>, Vec<CopyOut>)> {
        let module = &self.module;
        let (mut indices, mut copies) = (Vec::new(), Vec::new());
        for &inst in &module[tail.then].insts {
            match module[inst].op {
                Op::Cast { .. } | Op::Load { .. } => {}
                Op::Jump { ref to, .. } if to.block == tail.done => {}
                Op::Store { value, address, .. } => match *module.defining_op(value)? {
                    Op::Load { ty, address: copy, .. } => {
                        copies.push(CopyOut {
                            copy,
                            original: address,
                            bytes: module.layout(ty).size,
                        });
                    }
                    _ => {
                        let dimension = self.advanced(tail, value)?;
                        indices.push(FinalIndex { dimension, ty: module.ty(value), address });
                    }
                },
                Op::Bulk { op: BulkOp::Memcpy | BulkOp::Memmove, to, source, bytes, .. } => {
                    let bytes = module.as_int(bytes)?.try_into().ok()?;
                    copies.push(CopyOut { copy: source, original: to, bytes });
                }
                _ => return None,
            }
        }
        let ends_body =
            matches!(module[tail.done].insts[..], [exit] if module[exit].op.is_region_exit());
        ends_body.then_some((indices, copies))
    }

    /// `levels` with a clause in place of each assignment.
    fn with_lastprivates(&self, levels: &[Level], copies: &[CopyOut]) -> Option<Vec<Level>> {
        let mut levels = levels.to_vec();
        for &CopyOut { copy, original, bytes } in copies {
            let Lastprivate { first, binding, .. } = make_last(&mut levels, copy)?;
            let Variable { storage: Storage::Type(ty), count: None, address } =
                &mut binding.original
            else {
                return None;
            };
            // In `distribute parallel do`, a copy of the team's stands between the two.
            let is_visible =
                self.module.defining_op(original).is_none_or(|op| matches!(op, Op::Alloca { .. }));
            if self.module.layout(*ty).size != bytes
                || *address != original && (*first || !is_visible)
            {
                return None;
            }
            *address = original;
        }
        Some(levels)
    }

    /// Makes lastprivate those loop variables whose copies `wanted` picks.
    pub(super) fn keep_last_indices(
        &self,
        nest: &mut Loop,
        wanted: impl Fn(Value) -> bool,
    ) -> Vec<FinalIndex> {
        let sets_variable = |&inst: &Inst| match self.module[inst].op {
            Op::Store { value, address, .. } if wanted(address) => Some(FinalIndex {
                dimension: self.dimension_of(nest, value)?,
                ty: self.ty(value),
                address,
            }),
            _ => None,
        };
        let entry = &self.module[self.module.entry(nest.body)];
        let mut indices: Vec<_> = entry.insts.iter().filter_map(sets_variable).collect();
        indices.retain(|index| make_last(&mut nest.levels, index.address).is_some());
        indices
    }

    /// The dimension whose index `value` is.
    pub(super) fn dimension_of(&self, nest: &Loop, value: Value) -> Option<usize> {
        nest.dimensions.iter().position(|dimension| dimension.index.0 == self.untruncated(value))
    }

    /// Indices are as wide as the widest loop variable, and are cut down for the others.
    fn untruncated(&self, value: Value) -> Value {
        match self.module.defining_op(value) {
            Some(&Op::Cast { op: CastOp::Trunc, value: wide, .. }) => wide,
            _ => value,
        }
    }

    fn step_of(&mut self, dimension: &Dimension) -> Value {
        dimension.step.unwrap_or_else(|| self.int(self.ty(dimension.start), 1))
    }

    /// Whether less than a step is left of `dimension`, computed without overflow.
    fn is_last(&mut self, dimension: &Dimension) -> Value {
        let (index, step) = (dimension.index.0, self.step_of(dimension));
        let zero = self.int(self.ty(step), 0);
        let falls = self.icmp(IntPredicate::Slt, step, zero);
        let (high, low) =
            (self.select(falls, index, dimension.end), self.select(falls, dimension.end, index));
        let (left, negated) = (self.sub(high, low), self.sub(zero, step));
        let stride = self.select(falls, negated, step);
        self.icmp(IntPredicate::Ult, left, stride)
    }
}

/// Makes the private `copy` lastprivate, and likewise any copy of which it is one. Gives the
/// outermost clause.
fn make_last(levels: &mut [Level], mut copy: Value) -> Option<&mut Lastprivate> {
    let mut outermost = None;
    for level in levels.iter_mut().rev() {
        let makes_copy =
            |clause: &&mut Clause| clause.binding().is_some_and(|it| it.copy.0 == copy);
        let Some(clause) = level.clauses.iter_mut().find(makes_copy) else { continue };
        let (first, binding) = match *clause {
            Clause::Private(binding) => (false, binding),
            Clause::Firstprivate(binding) => (true, binding),
            _ => return None,
        };
        *clause = Clause::Lastprivate(Lastprivate { first, conditional: false, binding });
        (copy, outermost) = (binding.original.address, Some(clause));
    }
    if let Clause::Lastprivate(outermost) = outermost? { Some(outermost) } else { None }
}
