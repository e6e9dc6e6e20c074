//! Folds operations as they are converted.
//!
//! A global's initialiser is code, which must become a constant. In functions the same rules
//! remove the multiplications by one and additions of zero that make up much of flang's output.

use omplower_ir::{BinaryOp, CastOp, Constant, IntPredicate, Op, Type, TypeData, Value};

use crate::importer::Importer;

/// How far back a chain of insertions is searched. The largest descriptor has 54 fields.
const MAX_CHAIN: usize = 128;

impl Importer<'_> {
    /// A value that is equal to the result of `op` and needs no instruction.
    pub fn fold(&mut self, op: &Op) -> Option<Value> {
        match *op {
            Op::Binary { op, lhs, rhs, .. } => self.fold_binary(op, lhs, rhs),
            Op::Icmp { predicate, lhs, rhs } => self.fold_icmp(predicate, lhs, rhs),
            Op::Cast { op, value, to, .. } => self.fold_cast(op, value, to),
            Op::Select { condition, then, otherwise, .. } => {
                Some(if self.module.as_int(condition)? == 0 { otherwise } else { then })
            }
            Op::Gep { ty, base, ref indices, .. } => self.fold_gep(ty, base, indices),
            Op::Extract { aggregate, ref path } => self.known_member(aggregate, path),
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Option<Value> {
        let ty = self.module.ty(lhs);
        if ty != self.module.ty(rhs) {
            return None;
        }
        let result = match (op, self.module.as_int(lhs), self.module.as_int(rhs)) {
            (BinaryOp::Add | BinaryOp::Sub, _, Some(0)) | (BinaryOp::Mul, _, Some(1)) => {
                return Some(lhs);
            }
            (BinaryOp::Add, Some(0), _) | (BinaryOp::Mul, Some(1), _) => return Some(rhs),
            (BinaryOp::Add, Some(a), Some(b)) => a.wrapping_add(b),
            (BinaryOp::Sub, Some(a), Some(b)) => a.wrapping_sub(b),
            (BinaryOp::Mul, Some(a), Some(b)) => a.wrapping_mul(b),
            (BinaryOp::Sdiv, Some(a), Some(b)) => a.checked_div(b)?,
            (BinaryOp::And, Some(a), Some(b)) => a & b,
            (BinaryOp::Or, Some(a), Some(b)) => a | b,
            (BinaryOp::Xor, Some(a), Some(b)) => a ^ b,
            _ => return None,
        };
        Some(self.module.constant(ty, Constant::Bits(result.cast_unsigned())))
    }

    fn fold_icmp(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<Value> {
        let holds = predicate.of_signed(self.signed(lhs)?, self.signed(rhs)?)?;
        Some(self.module.int(Type::I1, holds.into()))
    }

    fn fold_cast(&mut self, op: CastOp, value: Value, to: Type) -> Option<Value> {
        let constant = match (op, self.module.as_constant(value)?) {
            (CastOp::Trunc | CastOp::Zext, &Constant::Bits(bits)) if to.is_int() => {
                Constant::Bits(bits)
            }
            (CastOp::Bitcast, &Constant::Bits(bits)) if to.is_int() || to.is_float() => {
                Constant::Bits(bits)
            }
            (CastOp::Sext, _) if to.is_int() => Constant::Bits(self.signed(value)?.cast_unsigned()),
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
        Some(self.module.constant(to, constant))
    }

    fn fold_gep(&mut self, mut ty: Type, base: Value, indices: &[Value]) -> Option<Value> {
        let &Constant::Address { symbol, mut offset } = self.module.as_constant(base)? else {
            return None;
        };
        for (position, &index) in indices.iter().enumerate() {
            let index = i64::try_from(self.signed(index)?).ok()?;
            let stride = |ty| index.checked_mul(self.module.layout(ty).size.try_into().ok()?);
            let (member, distance) = match self.module[ty] {
                _ if position == 0 => (ty, stride(ty)?),
                TypeData::Array { element, .. } => (element, stride(element)?),
                _ => {
                    let (member, distance) = self.module.member(ty, index.try_into().ok()?)?;
                    (member, distance.try_into().ok()?)
                }
            };
            (ty, offset) = (member, offset.checked_add(distance)?);
        }
        Some(self.module.constant(Type::PTR, Constant::Address { symbol, offset }))
    }

    /// The member of `aggregate` at `path`, if it was inserted or is a constant.
    pub fn known_member(&mut self, mut aggregate: Value, mut path: &[u32]) -> Option<Value> {
        for _ in 0..MAX_CHAIN {
            match self.module.defining_op(aggregate) {
                _ if path.is_empty() => return Some(aggregate),
                Some(Op::Insert { aggregate: before, value, path: inserted }) => {
                    match path.strip_prefix(&inserted[..]) {
                        Some(rest) => (aggregate, path) = (*value, rest),
                        None if inserted.starts_with(path) => return None,
                        None => aggregate = *before,
                    }
                }
                _ => (aggregate, path) = (self.member_of(aggregate, path[0])?, &path[1..]),
            }
        }
        None
    }

    /// An integer constant as LLVM's signed operations read it, for which `true` is -1.
    fn signed(&self, value: Value) -> Option<i128> {
        let number = self.module.as_int(value)?;
        Some(if self.module.ty(value) == Type::I1 { -number } else { number })
    }
}
