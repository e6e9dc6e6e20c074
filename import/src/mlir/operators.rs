//! Recognises declarations of the built-in reductions, by what their steps do.

use omplower_ir::{
    BinaryOp, CastOp, Constant, Flags, FloatKind, Inst, IntPredicate, Module, Op, Operator, Recipe,
    Region, Type, TypeData, Value,
};

/// The value and the address of a store.
pub type Store = (Value, Value);

/// What a pair of stores does, of which one starts a partial result and the other folds one in.
pub struct Fold {
    pub operator: Operator,
    pub ty: Type,
    pub into: Value,
    pub from: Value,
}

/// The operator that `recipe` applies to its variable, if that is all that it does.
pub fn builtin_operator(module: &mut Module, recipe: &Recipe) -> Option<Operator> {
    let (init, combine) = (recipe.init?, recipe.combine?);
    if has_call(module, init) || has_call(module, combine) || recipe.destroy.is_some() {
        return None;
    }
    let (&[start], &[update]) = (&stores(module, init)[..], &stores(module, combine)[..]) else {
        return None;
    };
    let Fold { operator, ty, into, from } = fold(module, start, update)?;
    (ty == recipe.storage && [into, from] == module.params(combine)).then_some(operator)
}

pub fn fold(module: &mut Module, (identity, _): Store, (result, into): Store) -> Option<Fold> {
    let ty = module.ty(result);
    let (operator, lhs, rhs) = applied_operator(module, result)?;
    let from = loaded_from(module, rhs)?;
    let folds = loaded_from(module, lhs)? == into && from != into && module.ty(identity) == ty;
    (folds && is_identity(module, operator, identity)?).then_some(Fold { operator, ty, into, from })
}

pub fn has_call(module: &Module, step: Region) -> bool {
    let mut ops = module.insts(step).map(|inst| &module[inst].op);
    ops.any(|op| matches!(op, Op::Call(_)) || op.is_construct())
}

pub fn stores(module: &Module, step: Region) -> Vec<Store> {
    let store = |inst: Inst| match module[inst].op {
        Op::Store { value, address, .. } => Some((value, address)),
        _ => None,
    };
    module.insts(step).filter_map(store).collect()
}

pub fn loaded_from(module: &Module, value: Value) -> Option<Value> {
    match *module.defining_op(value)? {
        Op::Load { address, .. } => Some(address),
        _ => None,
    }
}

/// The operator that gives `result`, and its operands.
pub fn applied_operator(module: &mut Module, result: Value) -> Option<(Operator, Value, Value)> {
    match *module.defining_op(result)? {
        // The built-in operators start from an infinity, which such code may not be given.
        Op::Binary { op: BinaryOp::Fmin | BinaryOp::Fmax, flags, .. }
            if flags.contains(Flags::NINF) =>
        {
            None
        }
        Op::Binary { op, lhs, rhs, .. } => Some((Operator::of_instruction(op)?, lhs, rhs)),
        Op::Cast { op: CastOp::Zext, value, .. } => {
            let (operator, lhs, rhs) = match *module.defining_op(value)? {
                Op::Binary { op: BinaryOp::And, lhs, rhs, .. } => (Operator::LogicalAnd, lhs, rhs),
                Op::Binary { op: BinaryOp::Or, lhs, rhs, .. } => (Operator::LogicalOr, lhs, rhs),
                _ => return None,
            };
            Some((operator, tested(module, lhs), tested(module, rhs)))
        }
        Op::Insert { .. } if is_pair(module, result) => {
            let (lhs, rhs) = summed_parts(module, result, 0)?;
            (summed_parts(module, result, 1)? == (lhs, rhs)).then_some((Operator::Add, lhs, rhs))
        }
        _ => None,
    }
}

/// The number of which `condition` says that it is not zero, or else `condition` itself.
fn tested(module: &Module, condition: Value) -> Value {
    match module.defining_op(condition) {
        Some(&Op::Icmp { predicate: IntPredicate::Ne, lhs, rhs })
            if module.as_int(rhs) == Some(0) =>
        {
            lhs
        }
        _ => condition,
    }
}

/// The complex numbers of which one `part` adds up to that of `sum`.
fn summed_parts(module: &mut Module, sum: Value, part: u32) -> Option<(Value, Value)> {
    let sum = module.known_member(sum, &[part])?;
    let whole = |value| match module.defining_op(value)? {
        Op::Extract { aggregate, path } if *path == [part] => Some(*aggregate),
        _ => None,
    };
    match *module.defining_op(sum)? {
        Op::Binary { op: BinaryOp::Fadd, lhs, rhs, .. } => Some((whole(lhs)?, whole(rhs)?)),
        _ => None,
    }
}

fn is_pair(module: &Module, value: Value) -> bool {
    matches!(&module[module.ty(value)], TypeData::Struct { fields, .. } if fields.len() == 2)
}

/// For `max`, OpenMP asks for the least number. The least finite one would beat an infinite input;
/// it counts too, so that the result is the true maximum. Likewise for `min`.
fn is_identity(module: &mut Module, operator: Operator, value: Value) -> Option<bool> {
    if is_pair(module, value) {
        let parts = [module.known_member(value, &[0])?, module.known_member(value, &[1])?];
        let [real, imaginary] = parts.map(|part| is_identity(module, operator, part));
        return Some(real? && imaginary?);
    }
    let ty = module.ty(value);
    if !ty.is_int() && !ty.is_float() {
        return None;
    }
    Some(value == operator.identity(module, ty) || value == finite_identity(module, operator, ty))
}

/// The identity of `operator` among the finite numbers of type `ty`.
pub fn finite_identity(module: &mut Module, operator: Operator, ty: Type) -> Value {
    let identity = operator.identity(module, ty);
    match (operator, ty.float_kind(), module.as_constant(identity)) {
        (Operator::Min | Operator::Max, Some(kind), Some(&Constant::Bits(infinity))) => {
            // The x87 format stores the leading bit, which a borrow must pass over.
            let leading_bit = if kind == FloatKind::F80 { 1 << 63 } else { 0 };
            module.constant(ty, Constant::Bits(infinity - leading_bit - 1))
        }
        _ => identity,
    }
}
