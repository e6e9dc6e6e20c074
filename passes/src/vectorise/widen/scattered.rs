//! Loads and stores lane by lane, which is faster than the processors' own gathers.
//!
//! ```text
//! a[%is], a[%is + 1]   =>   for each lane: %i = %is[lane];  load (%a + 8 * %i), (%a + 8 * %i + 8)
//! ```
//!
//! Only the part of an address that differs between lanes is taken out of a vector, so neighbouring
//! accesses share that work.

use omplower_ir::{
    Access, BinaryOp, Build, CastOp, Constant, Flags, GepTerm, IntPredicate, Op, Type, Value, Walk,
};

use super::control::Body;
use super::lanes::{Form, Lanes};
use crate::vectorise::divergence::Shape;
use crate::vectorise::plan::Plan;

/// How many of the instructions that compute an address are followed, at most.
const BUDGET: u32 = 256;
/// Accesses whose constant offsets lie in one window of so many bytes share their other work.
pub(super) const WINDOW: i64 = 64;

/// The addresses of all lanes: `base + offset + constant`, plus each term.
pub(super) struct Addresses {
    base: Form,
    /// An `i64` that is the same for all lanes.
    offset: Value,
    constant: i64,
    terms: Vec<Term>,
}

/// An integer that differs between lanes, its type, and the `i64` that it is multiplied by.
type Term = (Form, Type, Value);

impl Addresses {
    pub fn of_form(b: &mut Lanes, base: Form) -> Self {
        Self { base, offset: b.int(Type::I64, 0), constant: 0, terms: Vec::new() }
    }

    /// The address of each lane. Those that are not active get some address in a decoy.
    fn by_lane(&self, b: &mut Lanes, mask: Option<Value>, is_store: bool) -> Vec<Value> {
        let near = self.constant.rem_euclid(WINDOW);
        let far = b.int(Type::I64, self.constant - near);
        let offset = b.arithmetic(BinaryOp::Add, self.offset, far);
        let lanes: Vec<Value> = (0..b.count).map(|lane| b.int(Type::I64, lane.into())).collect();
        let starts: Vec<Value> = match mask {
            None => lanes.iter().map(|&lane| self.of_lane(b, offset, lane)).collect(),
            Some(mask) => {
                let (own, decoy) = (self.as_vector(b, offset), b.decoy(is_store));
                let decoys = b.splat(decoy);
                let all = Form::Vector(b.select(mask, own, decoys));
                lanes.iter().map(|&lane| b.lane(all, lane, Type::PTR)).collect()
            }
        };
        starts.into_iter().map(|start| b.gep(Type::I8, start, near)).collect()
    }

    fn of_lane(&self, b: &mut Lanes, offset: Value, lane: Value) -> Value {
        let base = b.lane(self.base, lane, Type::PTR);
        let mut address = b.gep(Type::I8, base, offset);
        let (linear, varying) = self.split_terms();
        let mut add_term = |b: &mut Lanes, &(form, ty, factor): &Term| {
            let index = b.lane(form, lane, ty);
            let index = b.signed(index);
            let bytes = b.arithmetic(BinaryOp::Mul, index, factor);
            address = b.gep(Type::I8, address, bytes);
        };
        linear.iter().for_each(|term| add_term(b, term));
        match varying[..] {
            [] => {}
            // The processor scales one index for nothing.
            [term] => add_term(b, &term),
            _ => {
                let sum = sum_of(b, &varying);
                let bytes = b.lane(Form::Vector(sum), lane, Type::I64);
                address = b.gep(Type::I8, address, bytes);
            }
        }
        address
    }

    fn split_terms(&self) -> (Vec<Term>, Vec<Term>) {
        self.terms.iter().partition(|term| matches!(term.0, Form::Linear { .. }))
    }

    fn as_vector(&self, b: &mut Lanes, offset: Value) -> Value {
        let start = match self.base {
            Form::Uniform(base) => Form::Uniform(b.gep(Type::I8, base, offset)),
            base => {
                let (bases, offsets) = (b.vector(base), b.splat(offset));
                Form::Vector(b.add(bases, offsets))
            }
        };
        let (start, sum) = (b.vector(start), sum_of(b, &self.terms));
        b.add(start, sum)
    }
}

fn sum_of(b: &mut Lanes, terms: &[Term]) -> Value {
    let none = b.all(Type::I64, 0);
    terms.iter().fold(none, |sum, &(form, _, factor)| {
        let (indices, factors) = (b.vector(form), b.splat(factor));
        let indices = b.converted(indices, b.ty(sum), CastOp::Sext);
        let bytes = b.mul(indices, factors);
        if sum == none { bytes } else { b.add(sum, bytes) }
    })
}

impl Body<'_, '_> {
    pub(super) fn gather(&mut self, ty: Type, addresses: &Addresses, access: Access) -> Value {
        let (access, vector) = (self.with_decoy(access), self.b.vector_type(ty));
        let mut all = self.b.module_mut().constant(vector, Constant::Undef);
        for (address, lane) in addresses.by_lane(self.b, self.mask, false).into_iter().zip(0..) {
            let value = self.b.value(Op::Load { ty, address, access });
            all = self.b.with_lane(all, lane, value);
        }
        all
    }

    pub(super) fn scatter(
        &mut self,
        values: Form,
        ty: Type,
        addresses: &Addresses,
        access: Access,
    ) {
        let access = self.with_decoy(access);
        for (address, lane) in addresses.by_lane(self.b, self.mask, true).into_iter().zip(0..) {
            let lane = self.b.int(Type::I64, lane);
            let value = self.b.lane(values, lane, ty);
            self.b.emit(Op::Store { value, address, access });
        }
    }

    /// A decoy belongs to no class, and is not aligned for every offset.
    fn with_decoy(&self, access: Access) -> Access {
        if self.mask.is_some() { Access { alias: None, align: Some(1), ..access } } else { access }
    }

    /// If `addresses` step by one index: whether the lanes' elements of that `size` are neighbours,
    /// and where the first one is.
    pub(super) fn as_neighbours(
        &mut self,
        addresses: &Addresses,
        size: i64,
    ) -> Option<(Value, Value)> {
        let (Form::Uniform(base), &[(Form::Vector(indices), ty, factor)]) =
            (addresses.base, &addresses.terms[..])
        else {
            return None;
        };
        let b = &mut *self.b;
        if b.module().as_int(factor) != Some(size.into()) || ty.int_bits() < Some(32) {
            return None;
        }
        let (indices, zero) = (b.value(Op::Freeze { value: indices }), b.int(Type::I64, 0));
        let first = b.lane(Form::Vector(indices), zero, ty);
        let (firsts, steps) = (b.splat(first), b.series(ty, 1));
        let neighbours = b.add(firsts, steps);
        let differ = b.icmp(IntPredicate::Ne, indices, neighbours);
        let differ = b.within(self.mask, differ);
        let any_differs = b.any(differ);
        let highest = i64::MAX >> (64 - ty.int_bits()?.min(64));
        let may_wrap = b.icmp(IntPredicate::Sgt, first, highest - i64::from(b.count));
        let are_scattered = b.or(any_differs, may_wrap);

        let first = b.signed(first);
        let (bytes, constant) = (b.mul(first, factor), b.int(Type::I64, addresses.constant));
        let start = [addresses.offset, constant, bytes]
            .into_iter()
            .fold(base, |address, bytes| b.gep(Type::I8, address, bytes));
        Some((are_scattered, start))
    }

    /// Takes `address` apart, as far as this node sees the instructions that compute it.
    pub(super) fn addresses_of(&mut self, address: Value) -> Addresses {
        let mut addresses = Addresses::of_form(self.b, Form::Uniform(address));
        self.add_pointer(&mut addresses, address, BUDGET);
        addresses
    }

    fn add_pointer(&mut self, sum: &mut Addresses, pointer: Value, budget: u32) {
        let Some(Op::Gep { ty, base, indices, .. }) = self.visible_op(pointer, budget) else {
            return sum.base = self.form(pointer);
        };
        let Some(terms) = self.b.module().gep_terms(ty, &indices) else {
            return sum.base = self.form(pointer);
        };
        self.add_pointer(sum, base, budget - 1);
        for term in terms {
            match term {
                GepTerm::Field { offset } => {
                    sum.constant = sum.constant.wrapping_add(offset as i64)
                }
                GepTerm::Scaled { index, stride } => {
                    let factor = self.b.int(Type::I64, stride as i64);
                    self.add_index(sum, index, factor, budget - 1);
                }
            }
        }
    }

    /// Adds `index * factor`. Where a narrow index would wrap, its lane is not active.
    fn add_index(&mut self, sum: &mut Addresses, index: Value, factor: Value, budget: u32) {
        let ty = self.b.ty(index);
        let cannot_wrap = |flags: Flags| ty == Type::I64 || flags.contains(Flags::NSW);
        match self.visible_op(index, budget) {
            Some(Op::Cast { op: CastOp::Sext, value, .. }) => {
                return self.add_index(sum, value, factor, budget - 1);
            }
            Some(Op::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub), flags, lhs, rhs })
                if cannot_wrap(flags) =>
            {
                let zero = self.b.int(Type::I64, 0);
                let second = self.b.arithmetic(op, zero, factor);
                self.add_index(sum, lhs, factor, budget / 2);
                return self.add_index(sum, rhs, second, budget / 2);
            }
            Some(Op::Binary { op: BinaryOp::Mul, flags, lhs, rhs }) if cannot_wrap(flags) => {
                for (scaled, scale) in [(lhs, rhs), (rhs, lhs)] {
                    if let Form::Uniform(scale) = self.form(scale) {
                        let scale = self.b.signed(scale);
                        let factor = self.b.arithmetic(BinaryOp::Mul, factor, scale);
                        return self.add_index(sum, scaled, factor, budget - 1);
                    }
                }
            }
            _ => {}
        }
        let Form::Uniform(index) = self.form(index) else {
            return sum.terms.push((self.form(index), ty, factor));
        };
        let index = self.b.signed(index);
        let bytes = self.b.arithmetic(BinaryOp::Mul, index, factor);
        match self.b.module().as_int(bytes) {
            Some(bytes) => sum.constant = sum.constant.wrapping_add(bytes as i64),
            None => sum.offset = self.b.arithmetic(BinaryOp::Add, sum.offset, bytes),
        }
    }

    /// The operation that gives a vector for `value`, if its operands are still as they were then.
    fn visible_op(&mut self, value: Value, budget: u32) -> Option<Op> {
        let Plan { tree, divergence, .. } = self.plan;
        let has_left = |value| divergence.leaves_loop(tree, value, self.node).is_some();
        let op = self.b.module().defining_op(value)?;
        let mut is_visible =
            budget > 0 && !has_left(value) && divergence.own_shape(value) == Shape::Varying;
        op.each_use(|operand| is_visible &= !has_left(operand));
        is_visible.then(|| op.clone())
    }
}
