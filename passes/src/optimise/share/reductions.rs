//! The scalars that a loop only updates with one operator, so that they can be reduced.

use indexmap::IndexMap;
use omplower_ir::{BinaryOp, FloatPredicate, Module, Op, Operator, Region, Value, Variable};
use rustc_hash::FxBuildHasher;

use crate::analysis::{Reference, Root, Scope, Uses};

/// Takes the accesses of such scalars out of `references`.
pub(super) fn take_reduced(
    scope: &Scope,
    body: Region,
    references: &mut Vec<Reference>,
) -> Vec<(Variable, Operator)> {
    let mut by_root: IndexMap<Root, Vec<Reference>, FxBuildHasher> = IndexMap::default();
    for &reference in references.iter().filter(|it| !scope.memory.escapes(it.access.root)) {
        by_root.entry(reference.access.root).or_default().push(reference);
    }
    let uses = Uses::new(scope.module, scope.module.nested_insts(body));
    let mut reduced = Vec::new();
    by_root.retain(|_, accesses| {
        let found = as_reduction(scope, &uses, accesses);
        reduced.extend(found);
        found.is_some()
    });
    references.retain(|it| !by_root.contains_key(&it.access.root));
    reduced
}

/// The reduction that these `accesses`, which are all that an object has, amount to.
fn as_reduction(
    scope: &Scope,
    uses: &Uses,
    accesses: &[Reference],
) -> Option<(Variable, Operator)> {
    let (module, (address, _)) = (scope.module, accesses[0].access.exact?);
    if scope.defines(address) || uses.of(address) as usize != accesses.len() {
        return None;
    }
    let (mut loads, mut updates) = (0, Vec::new());
    for access in accesses {
        match module[access.inst].op {
            Op::Load { address: from, .. } if from == address => loads += 1,
            Op::Store { value, address: to, .. } if to == address && uses.of(value) == 1 => {
                updates.push((module.ty(value), operator_of(module, uses, value, address)?));
            }
            _ => return None,
        }
    }
    let &(ty, operator) = updates.first()?;
    let is_number = ty.is_float() || ty.int_bits() >= Some(8);
    let agree = loads == updates.len() && updates.iter().all(|&it| it == (ty, operator));
    (is_number && agree).then_some((Variable::plain(ty, address), operator))
}

/// The operator by which `value` comes from a load of `address` that nothing else sees.
fn operator_of(module: &Module, uses: &Uses, value: Value, address: Value) -> Option<Operator> {
    let is_old = |operand: Value, times: u32| {
        uses.of(operand) == times
            && matches!(module.defining_op(operand), Some(&Op::Load { address: from, .. }) if from == address)
    };
    match *module.defining_op(value)? {
        Op::Binary { op: BinaryOp::Sub | BinaryOp::Fsub, lhs, .. } if is_old(lhs, 1) => {
            Some(Operator::Add)
        }
        Op::Binary { op, lhs, rhs, .. } if is_old(lhs, 1) || is_old(rhs, 1) => {
            Operator::of_instruction(op)
        }
        Op::Select { condition, then, otherwise, .. }
            if is_old(then, 2) || is_old(otherwise, 2) =>
        {
            let &Op::Fcmp { predicate, lhs, rhs, .. } = module.defining_op(condition)? else {
                return None;
            };
            if (lhs, rhs) != (then, otherwise) || uses.of(condition) != 1 {
                return None;
            }
            match predicate {
                FloatPredicate::Ogt => Some(Operator::Max),
                FloatPredicate::Olt => Some(Operator::Min),
                _ => None,
            }
        }
        _ => None,
    }
}
