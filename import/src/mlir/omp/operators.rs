//! Recognises flang's declarations of the built-in reductions, by what their steps do.

use omplower_ir::{
    BinaryOp, CastOp, Constant, Flags, FloatKind, IntPredicate, Op, Operator, Recipe, Region, Type,
    TypeData, Value,
};

use crate::flang::descriptor::{self, ATTRIBUTE, Attribute};
use crate::mlir::importer::Importer;

impl Importer<'_> {
    /// The operator that `recipe` applies, and the type of the variable or of its elements.
    pub(super) fn builtin_operator(&mut self, recipe: &Recipe) -> Option<(Operator, Type)> {
        let (init, combine) = (recipe.init?, recipe.combine?);
        let is_described = descriptor::rank(&self.module, recipe.storage).is_some();
        // Of a descriptor's steps, only these allocate and free the data.
        if self.has_call(combine)
            || !is_described && (self.has_call(init) || recipe.destroy.is_some())
        {
            return None;
        }
        let (identity, _) = self.only_store(init)?;
        let (result, into) = self.only_store(combine)?;
        let ty = self.module.ty(result);
        let (operator, lhs, rhs) = self.applied_operator(result)?;
        let addresses = [self.loaded_from(lhs)?, self.loaded_from(rhs)?];
        let folds = match is_described {
            true => addresses[0] == into && addresses[1] != into,
            false => {
                addresses[0] == into
                    && addresses == self.module.params(combine)
                    && ty == recipe.storage
            }
        };
        (folds && self.module.ty(identity) == ty && self.is_identity(operator, identity)?)
            .then_some((operator, ty))
    }

    /// Whether the descriptors that `init` builds are an allocatable's, whose data is contiguous.
    pub(super) fn makes_allocatable(&self, init: Region) -> bool {
        let makes = |attribute: Attribute| {
            let attribute = Some(attribute as i128);
            self.module.insts(init).any(|inst| {
                matches!(&self.module[inst].op, Op::Insert { value, path, .. }
                    if *path == [ATTRIBUTE as u32] && self.module.as_int(*value) == attribute)
            })
        };
        makes(Attribute::Allocatable) && !makes(Attribute::Pointer)
    }

    fn has_call(&self, step: Region) -> bool {
        let ops = || self.module.insts(step).map(|inst| &self.module[inst].op);
        ops().any(|op| matches!(op, Op::Call(_)) || op.is_construct())
    }

    /// The value and address of the one store in `step` that is not of a descriptor.
    fn only_store(&self, step: Region) -> Option<(Value, Value)> {
        let module = &self.module;
        let mut stores = module.insts(step).filter_map(|inst| match module[inst].op {
            Op::Store { value, address, .. } => Some((value, address)),
            _ => None,
        });
        let mut of_data =
            stores.by_ref().filter(|it| descriptor::rank(module, module.ty(it.0)).is_none());
        of_data.next().filter(|_| of_data.next().is_none())
    }

    fn loaded_from(&self, value: Value) -> Option<Value> {
        match *self.module.defining_op(value)? {
            Op::Load { address, .. } => Some(address),
            _ => None,
        }
    }

    /// The operator that gives `result`, and its operands.
    fn applied_operator(&mut self, result: Value) -> Option<(Operator, Value, Value)> {
        match *self.module.defining_op(result)? {
            // The built-in operators start from an infinity, which such code may not be given.
            Op::Binary { op: BinaryOp::Fmin | BinaryOp::Fmax, flags, .. }
                if flags.contains(Flags::NINF) =>
            {
                None
            }
            Op::Binary { op, lhs, rhs, .. } => Some((arithmetic_operator(op)?, lhs, rhs)),
            Op::Cast { op: CastOp::Zext, value, .. } => {
                let &Op::Binary { op, lhs, rhs, .. } = self.module.defining_op(value)? else {
                    return None;
                };
                let operator = match op {
                    BinaryOp::And => Operator::LogicalAnd,
                    BinaryOp::Or => Operator::LogicalOr,
                    _ => return None,
                };
                Some((operator, self.tested(lhs)?, self.tested(rhs)?))
            }
            Op::Insert { .. } if self.is_pair(result) => {
                let operands = self.summed_parts(result, 0)?;
                (self.summed_parts(result, 1)? == operands).then_some((
                    Operator::Add,
                    operands.0,
                    operands.1,
                ))
            }
            _ => None,
        }
    }

    /// The logical of which `condition` says that it is true.
    fn tested(&self, condition: Value) -> Option<Value> {
        match *self.module.defining_op(condition)? {
            Op::Icmp { predicate: IntPredicate::Ne, lhs, rhs } => {
                (self.module.as_int(rhs)? == 0).then_some(lhs)
            }
            _ => None,
        }
    }

    /// The complex numbers of which one `part` adds up to that of `sum`.
    fn summed_parts(&mut self, sum: Value, part: u32) -> Option<(Value, Value)> {
        let sum = self.module.known_member(sum, &[part])?;
        let whole = |value| match self.module.defining_op(value)? {
            Op::Extract { aggregate, path } if *path == [part] => Some(*aggregate),
            _ => None,
        };
        match *self.module.defining_op(sum)? {
            Op::Binary { op: BinaryOp::Fadd, lhs, rhs, .. } => Some((whole(lhs)?, whole(rhs)?)),
            _ => None,
        }
    }

    fn is_pair(&self, value: Value) -> bool {
        let ty = &self.module[self.module.ty(value)];
        matches!(ty, TypeData::Struct { fields, .. } if fields.len() == 2)
    }

    fn is_identity(&mut self, operator: Operator, value: Value) -> Option<bool> {
        if self.is_pair(value) {
            let parts =
                [self.module.known_member(value, &[0])?, self.module.known_member(value, &[1])?];
            return Some(
                self.is_identity(operator, parts[0])? && self.is_identity(operator, parts[1])?,
            );
        }
        let &Constant::Bits(bits) = self.module.as_constant(value)? else { return None };
        let ty = self.module.ty(value);
        Some(match ty.float_kind() {
            Some(kind) => is_float_identity(operator, kind, bits),
            None => bits == integer_identity(operator, ty.int_bits()?),
        })
    }
}

fn arithmetic_operator(op: BinaryOp) -> Option<Operator> {
    Some(match op {
        BinaryOp::Add | BinaryOp::Fadd => Operator::Add,
        BinaryOp::Mul | BinaryOp::Fmul => Operator::Mul,
        BinaryOp::Smin | BinaryOp::Fmin => Operator::Min,
        BinaryOp::Smax | BinaryOp::Fmax => Operator::Max,
        BinaryOp::Umin => Operator::Umin,
        BinaryOp::Umax => Operator::Umax,
        BinaryOp::And => Operator::And,
        BinaryOp::Or => Operator::Or,
        BinaryOp::Xor => Operator::Xor,
        _ => return None,
    })
}

fn integer_identity(operator: Operator, bits: u32) -> u128 {
    let ones = u128::MAX >> (128 - bits);
    match operator {
        Operator::Add | Operator::Or | Operator::Xor | Operator::Umax | Operator::LogicalOr => 0,
        Operator::Mul | Operator::LogicalAnd => 1,
        Operator::And | Operator::Umin => ones,
        Operator::Min => ones >> 1,
        Operator::Max => (ones >> 1) + 1,
    }
}

/// For `max`, OpenMP asks for the least number. flang takes `-huge(x)`, which would then beat an
/// infinite input; both count, so that the result is the true maximum. Likewise for `min`.
fn is_float_identity(operator: Operator, kind: FloatKind, bits: u128) -> bool {
    let is_at_limit = |infinity: u128| {
        // The x87 format stores the leading bit, which a borrow must pass over.
        let leading_bit = if kind == FloatKind::F80 { 1 << 63 } else { 0 };
        bits == infinity || bits == infinity - leading_bit - 1
    };
    match operator {
        Operator::Add => bits == 0,
        Operator::Mul => bits == kind.encode(1.0),
        Operator::Min => is_at_limit(kind.encode(f64::INFINITY)),
        Operator::Max => is_at_limit(kind.encode(f64::NEG_INFINITY)),
        _ => false,
    }
}
