//! Folding: the values that operations give when enough is known of their operands.
//!
//! The operands need not have been verified. Where they do not fit, nothing is folded.

use crate::{BinaryOp, CastOp, Constant, IntPredicate, Module, Op, Type, TypeData, Value};

/// How far back a chain of insertions is searched. flang's largest descriptor has 54 fields.
const MOST_INSERTIONS: usize = 128;

/// One summand of the offset that a `gep` adds, in bytes.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum GepTerm {
    Scaled { index: Value, stride: u64 },
    Field { offset: u64 },
}

#[doc(hidden)]
impl Module {
    /// A value that is equal to the result of `op` and needs no instruction.
    pub fn fold(&mut self, op: &Op) -> Option<Value> {
        if let Some((ty, number)) = self.evaluate(op, |operand| self.as_int(operand)) {
            return Some(self.constant(ty, Constant::Bits(number.cast_unsigned())));
        }
        match *op {
            Op::Binary { op, lhs, rhs, .. } if self.ty(lhs) == self.ty(rhs) => {
                self.fold_binary(op, lhs, rhs)
            }
            Op::Cast { op, value, to, .. } => self.fold_cast(op, value, to),
            Op::Select { then, otherwise, .. } if then == otherwise => Some(then),
            Op::Select { condition, then, otherwise, .. } => {
                Some(if self.as_int(condition)? == 0 { otherwise } else { then })
            }
            Op::Gep { ty, base, ref indices, .. } => {
                let &Constant::Address { symbol, offset } = self.as_constant(base)? else {
                    return None;
                };
                let offset = offset.checked_add(self.constant_offset(ty, indices)?)?;
                Some(self.constant(Type::PTR, Constant::Address { symbol, offset }))
            }
            Op::Freeze { value } => self.as_int(value).map(|_| value),
            Op::Extract { aggregate, ref path } => self.known_member(aggregate, path),
            Op::ExtractLane { vector, lane } => self.inserted_lane(vector, self.as_int(lane)?),
            _ => None,
        }
    }

    /// What one of the last two insertions into `vector` has put in that `lane`.
    fn inserted_lane(&self, mut vector: Value, lane: i128) -> Option<Value> {
        for _ in 0..2 {
            let &Op::InsertLane { vector: before, value, lane: at } = self.defining_op(vector)?
            else {
                return None;
            };
            if self.as_int(at)? == lane {
                return Some(self.resolve(value));
            }
            vector = self.resolve(before);
        }
        None
    }

    /// The type and value of the integer that `op` gives, if `number_of` knows its operands.
    ///
    /// Numbers read as they do in [`Self::as_int`].
    pub fn evaluate(
        &self,
        op: &Op,
        number_of: impl Fn(Value) -> Option<i128>,
    ) -> Option<(Type, i128)> {
        let operand = |value| Some(Integer::new(number_of(value)?, self.ty(value).int_bits()?));
        let (ty, number) = match *op {
            Op::Binary { op, lhs, rhs, .. } if self.ty(lhs) == self.ty(rhs) => {
                (self.ty(lhs), operand(lhs)?.apply(op, operand(rhs)?)?)
            }
            Op::Icmp { predicate, lhs, rhs } => {
                (Type::I1, operand(lhs)?.compare(predicate, operand(rhs)?).into())
            }
            Op::Cast { op: CastOp::Sext | CastOp::Trunc, value, to, .. } => {
                (to, operand(value)?.signed)
            }
            Op::Cast { op: CastOp::Zext, value, to, .. } => {
                (to, operand(value)?.unsigned.cast_signed())
            }
            _ => return None,
        };
        let result = Integer::new(number, ty.int_bits()?);
        Some((ty, if ty == Type::I1 { -result.signed } else { result.signed }))
    }

    /// The summands of the offset that these indices select from an array of `ty`.
    pub fn gep_terms(&self, mut ty: Type, indices: &[Value]) -> Option<Vec<GepTerm>> {
        let (&first, rest) = indices.split_first()?;
        let mut terms = vec![GepTerm::Scaled { index: first, stride: self.layout(ty).size }];
        for &index in rest {
            if let TypeData::Array { element, .. } = self[ty] {
                ty = element;
                terms.push(GepTerm::Scaled { index, stride: self.layout(element).size });
            } else {
                let (member, offset) = self.member(ty, self.as_int(index)?.try_into().ok()?)?;
                ty = member;
                terms.push(GepTerm::Field { offset });
            }
        }
        Some(terms)
    }

    /// The offset that these indices select from an array of `ty`, if all are constants.
    pub fn constant_offset(&self, ty: Type, indices: &[Value]) -> Option<i64> {
        self.gep_terms(ty, indices)?.into_iter().try_fold(0, |sum: i64, term| match term {
            GepTerm::Field { offset } => sum.checked_add(offset.try_into().ok()?),
            GepTerm::Scaled { index, stride } => {
                let index = Integer::new(self.as_int(index)?, self.ty(index).int_bits()?).signed;
                sum.checked_add(index.checked_mul(stride.into())?.try_into().ok()?)
            }
        })
    }

    /// The member of `aggregate` at `path`, if it was inserted or is a constant.
    pub fn known_member(&mut self, mut aggregate: Value, mut path: &[u32]) -> Option<Value> {
        for _ in 0..MOST_INSERTIONS {
            aggregate = self.resolve(aggregate);
            match self.defining_op(aggregate) {
                _ if path.is_empty() => return Some(aggregate),
                Some(Op::Insert { aggregate: before, value, path: inserted }) => {
                    match path.strip_prefix(&inserted[..]) {
                        Some(rest) => (aggregate, path) = (*value, rest),
                        None if inserted.starts_with(path) => return None,
                        None => aggregate = *before,
                    }
                }
                _ => (aggregate, path) = (self.constant_member(aggregate, path[0])?, &path[1..]),
            }
        }
        None
    }

    /// Member `index` of `aggregate`, if that is a constant.
    pub fn constant_member(&mut self, aggregate: Value, index: u32) -> Option<Value> {
        let (ty, offset) = self.member(self.ty(aggregate), index.into())?;
        let member = match self.as_constant(aggregate)? {
            Constant::Aggregate(members) => *members.get(index as usize)?,
            Constant::Splat(member) => *member,
            Constant::Bytes(image) => {
                let size = self.layout(ty).size as usize;
                let image = image.get(offset as usize..)?.get(..size)?.to_vec();
                self.decode(ty, &image)
            }
            Constant::Zero => self.zero(ty),
            Constant::Undef => self.constant(ty, Constant::Undef),
            Constant::Bits(_) | Constant::Address { .. } => return None,
        };
        (self.ty(member) == ty).then_some(member)
    }

    /// The constant that `image` holds. If it holds only one element, that is in every place.
    pub fn decode(&mut self, ty: Type, image: &[u8]) -> Value {
        let constant = match self.member(ty, 0) {
            None if !ty.is_scalar() => Constant::Zero,
            None => {
                let bytes = image.iter().take(self.layout(ty).size as usize);
                Constant::Bits(bytes.rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
            }
            Some((element, _)) if (image.len() as u64) < self.layout(ty).size => {
                Constant::Splat(self.decode(element, image))
            }
            Some(_) => {
                let mut members = Vec::new();
                while let Some((member, offset)) = self.member(ty, members.len() as u64)
                    && let Some(image) = image.get(offset as usize..).filter(|it| !it.is_empty())
                    && self.layout(member).size > 0
                {
                    members.push(self.decode(member, image));
                }
                Constant::Aggregate(members)
            }
        };
        self.constant(ty, constant)
    }

    /// Applies the identities of integer arithmetic.
    fn fold_binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Option<Value> {
        use BinaryOp::*;
        let ty = self.ty(lhs);
        let ones = if ty == Type::I1 { 1 } else { -1 };
        if op.is_commutative() && self.as_int(lhs).is_some() && self.as_int(rhs).is_none() {
            return self.fold_binary(op, rhs, lhs);
        }
        match (op, self.as_int(rhs)) {
            (Add | Sub | Or | Xor | Shl | Lshr | Ashr, Some(0)) | (Mul | Sdiv | Udiv, Some(1)) => {
                Some(lhs)
            }
            (Mul | And, Some(0)) => Some(rhs),
            (And, Some(number)) if number == ones => Some(lhs),
            (Or, Some(number)) if number == ones => Some(rhs),
            (And | Or | Smin | Smax | Umin | Umax, _) if lhs == rhs => Some(lhs),
            (Sub | Xor, _) if lhs == rhs && ty.is_int() => Some(self.zero(ty)),
            _ => None,
        }
    }

    fn fold_cast(&mut self, op: CastOp, value: Value, to: Type) -> Option<Value> {
        if let Some(&Op::Cast { op: CastOp::Sext | CastOp::Zext, value: narrow, .. }) =
            self.defining_op(value)
        {
            return (op == CastOp::Trunc && self.ty(narrow) == to).then_some(narrow);
        }
        let constant = match (op, self.as_constant(value)?) {
            (CastOp::Bitcast, &Constant::Bits(bits)) if to.is_int() || to.is_float() => {
                Constant::Bits(bits)
            }
            (CastOp::Ptrtoint, Constant::Zero) | (CastOp::Inttoptr, Constant::Bits(0)) => {
                Constant::Zero
            }
            (CastOp::Ptrtoint | CastOp::Inttoptr, address @ Constant::Address { .. })
                if matches!(to, Type::I64 | Type::PTR) =>
            {
                address.clone()
            }
            _ => return None,
        };
        Some(self.constant(to, constant))
    }
}

/// The two readings of some bits.
#[derive(Clone, Copy)]
struct Integer {
    signed: i128,
    unsigned: u128,
    bits: u32,
}

impl Integer {
    fn new(number: i128, bits: u32) -> Self {
        let (high, unused) = (number << (128 - bits), 128 - bits);
        Self { signed: high >> unused, unsigned: high.cast_unsigned() >> unused, bits }
    }

    /// The low bits of the result, unless it is undefined.
    fn apply(self, op: BinaryOp, other: Self) -> Option<i128> {
        let ((a, b), (x, y)) = ((self.signed, other.signed), (self.unsigned, other.unsigned));
        let shift = || u32::try_from(y).ok().filter(|&by| by < self.bits);
        Some(match op {
            BinaryOp::Add => a.wrapping_add(b),
            BinaryOp::Sub => a.wrapping_sub(b),
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::Sdiv => a.checked_div(b)?,
            BinaryOp::Srem => a.checked_rem(b)?,
            BinaryOp::Udiv => x.checked_div(y)?.cast_signed(),
            BinaryOp::Urem => x.checked_rem(y)?.cast_signed(),
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::Shl => a << shift()?,
            BinaryOp::Lshr => (x >> shift()?).cast_signed(),
            BinaryOp::Ashr => a >> shift()?,
            BinaryOp::Smin => a.min(b),
            BinaryOp::Smax => a.max(b),
            BinaryOp::Umin => x.min(y).cast_signed(),
            BinaryOp::Umax => x.max(y).cast_signed(),
            _ => return None,
        })
    }

    fn compare(self, predicate: IntPredicate, other: Self) -> bool {
        let (signed, unsigned) =
            (self.signed.cmp(&other.signed), self.unsigned.cmp(&other.unsigned));
        match predicate {
            IntPredicate::Eq => signed.is_eq(),
            IntPredicate::Ne => signed.is_ne(),
            IntPredicate::Slt => signed.is_lt(),
            IntPredicate::Sle => signed.is_le(),
            IntPredicate::Sgt => signed.is_gt(),
            IntPredicate::Sge => signed.is_ge(),
            IntPredicate::Ult => unsigned.is_lt(),
            IntPredicate::Ule => unsigned.is_le(),
            IntPredicate::Ugt => unsigned.is_gt(),
            IntPredicate::Uge => unsigned.is_ge(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Flags;

    /// Every pair of bytes gives what Rust's own arithmetic does, or nothing where that would panic.
    #[test]
    fn bytes_fold_as_they_compute() {
        type Reference = fn(i8, i8) -> Option<i8>;
        let references: [(BinaryOp, Reference); 8] = [
            (BinaryOp::Sub, |a, b| Some(a.wrapping_sub(b))),
            (BinaryOp::Mul, |a, b| Some(a.wrapping_mul(b))),
            (BinaryOp::Sdiv, |a, b| (b != 0).then(|| a.wrapping_div(b))),
            (BinaryOp::Urem, |a, b| Some((a as u8).checked_rem(b as u8)? as i8)),
            (BinaryOp::Shl, |a, b| a.checked_shl(b as u8 as u32)),
            (BinaryOp::Lshr, |a, b| Some((a as u8).checked_shr(b as u8 as u32)? as i8)),
            (BinaryOp::Ashr, |a, b| a.checked_shr(b as u8 as u32)),
            (BinaryOp::Umax, |a, b| Some((a as u8).max(b as u8) as i8)),
        ];
        let mut module = Module::new();
        for (a, b) in
            (i8::MIN..=i8::MAX).flat_map(|a| (i8::MIN..=i8::MAX).step_by(3).map(move |b| (a, b)))
        {
            let [lhs, rhs] = [a, b].map(|number| module.int(Type::I8, number.into()));
            for (op, reference) in references {
                let folded = module.fold(&Op::Binary { op, flags: Flags::empty(), lhs, rhs });
                assert_eq!(
                    folded.and_then(|it| module.as_int(it)),
                    reference(a, b).map(i128::from)
                );
            }
        }
    }

    #[test]
    fn true_extends_to_minus_one_and_is_less_than_false() {
        let mut module = Module::new();
        let [no, yes] = [0, 1].map(|truth| module.int(Type::I1, truth));
        let extended =
            Op::Cast { op: CastOp::Sext, flags: Flags::empty(), value: yes, to: Type::I32 };
        assert_eq!(module.fold(&extended), Some(module.int(Type::I32, -1)));
        assert_eq!(
            module.fold(&Op::Icmp { predicate: IntPredicate::Slt, lhs: yes, rhs: no }),
            Some(yes)
        );
    }
}
