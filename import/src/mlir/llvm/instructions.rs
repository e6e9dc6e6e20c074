//! Arithmetic, memory and branches, which map one to one.

use omplower_ir::{
    BinaryOp, Build, Case, CastOp, Constant, Edge, Flags, FloatPredicate, IntPredicate, Op, Type,
    TypeData, UnaryOp, Value,
};

use super::vectors;
use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::constants::{constant, dense_image};
use crate::mlir::facts::{flags, flags_for};
use crate::syntax::{Attr, Name, Operation};

/// Among the constant indices of a `getelementptr`, stands for the next operand.
const DYNAMIC_INDEX: i32 = i32::MIN;

pub fn constant_operation<'a>(
    b: &mut Body<'_, 'a>,
    name: &str,
    op: &Operation<'a>,
) -> Result<Value> {
    let ty = b.result_type(op)?;
    match name {
        "constant" => constant(b, op.require("value")?, ty),
        "addressof" => constant(b, op.require("global_name")?, ty),
        "zero" => Ok(b.module.zero(ty)),
        "undef" | "poison" => Ok(b.module.constant(ty, Constant::Undef)),
        _ => Err(op.unknown()),
    }
}

/// An operation that has a result and no effect.
pub fn computation<'a>(b: &mut Body<'_, 'a>, name: &str, op: &Operation<'a>) -> Result<Op> {
    let flags = flags(op)?;
    Ok(match name {
        "getelementptr" => element_address(b, op)?,
        "insertvalue" => {
            let [aggregate, value] = b.operands(op)?;
            let path = member_path(b, op, aggregate, b.ty(value))?;
            Op::Insert { aggregate, value, path }
        }
        "extractvalue" => {
            let ([aggregate], ty) = (b.operands(op)?, b.result_type(op)?);
            Op::Extract { aggregate, path: member_path(b, op, aggregate, ty)? }
        }
        "icmp" => {
            let ([lhs, rhs], number) = (b.operands(op)?, op.require("predicate")?);
            let predicate = IntPredicate::ALL.get(number.int::<usize>()?);
            Op::Icmp {
                predicate: *predicate.ok_or_else(|| number.unsupported("predicate"))?,
                lhs,
                rhs,
            }
        }
        "fcmp" => float_comparison(b, op, flags)?,
        "freeze" => Op::Freeze { value: b.operands::<1>(op)?[0] },
        "shufflevector" => vectors::shuffle(b, op)?,
        "select" => {
            let [condition, then, otherwise] = b.operands(op)?;
            Op::Select { flags: flags_for(b.module, b.ty(then), flags), condition, then, otherwise }
        }
        "fneg" => Op::Unary { op: UnaryOp::Fneg, flags, value: b.operands::<1>(op)?[0] },
        "extractelement" => {
            let [vector, lane] = b.operands(op)?;
            Op::ExtractLane { vector, lane }
        }
        "insertelement" => {
            let [vector, value, lane] = b.operands(op)?;
            Op::InsertLane { vector, value, lane }
        }
        _ => match (BinaryOp::from_name(name), CastOp::from_name(name)) {
            (Some(binary), _) => {
                let [lhs, rhs] = b.operands(op)?;
                Op::Binary { op: binary, flags, lhs, rhs }
            }
            (_, Some(cast)) => {
                let [value] = b.operands(op)?;
                Op::Cast { op: cast, flags, value, to: b.result_type(op)? }
            }
            _ => return Err(op.unknown()),
        },
    })
}

/// MLIR's predicates are in our order, between a `false` and a `true` that we lack.
fn float_comparison<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>, flags: Flags) -> Result<Op> {
    let ([lhs, rhs], number) = (b.operands(op)?, op.require("predicate")?);
    let (position, ty) = (number.int::<usize>()?, b.result_type(op)?);
    if let Some(&predicate) = FloatPredicate::ALL.get(position.wrapping_sub(1)) {
        return Ok(Op::Fcmp { flags, predicate, lhs, rhs });
    }
    let predicate = match position {
        0 => IntPredicate::Ne,
        _ if position == FloatPredicate::ALL.len() + 1 => IntPredicate::Eq,
        _ => return Err(number.unsupported("predicate")),
    };
    let zero = b.module.zero(ty);
    Ok(Op::Icmp { predicate, lhs: zero, rhs: zero })
}

/// The position of a member of type `ty`. Folding relies on its being right.
fn member_path<'a>(
    b: &Body<'_, 'a>,
    op: &Operation<'a>,
    aggregate: Value,
    ty: Type,
) -> Result<Vec<u32>> {
    let path: Vec<_> = op.require("position")?.items().map(Attr::int).collect::<Result<_>>()?;
    if path.is_empty() || b.module.member_type(b.ty(aggregate), &path) != Some(ty) {
        return Err(op.malformed("has a position that leads to no member of its type"));
    }
    Ok(path)
}

pub fn stack_slot<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Value> {
    let [count] = b.operands(op)?;
    let count = Some(count).filter(|&count| b.module.as_int(count) != Some(1));
    let (ty, align) = (b.type_attribute(op, "elem_type")?, op.read("alignment", Attr::int)?);
    Ok(b.value(Op::Alloca { ty, count, align }))
}

fn element_address<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Op> {
    let mismatch = || op.malformed("has operands that do not match its indices");
    let (&base, mut dynamic) = op.operands.split_first().ok_or_else(mismatch)?;
    let mut indices = Vec::new();
    for index in op.require("rawConstantIndices")?.items() {
        indices.push(match index.int()? {
            DYNAMIC_INDEX => b.lookup(*dynamic.split_off_first().ok_or_else(mismatch)?)?,
            constant => b.int(Type::I32, constant.into()),
        });
    }
    if !dynamic.is_empty() {
        return Err(mismatch());
    }
    let inbounds = op.read("noWrapFlags", Attr::int::<u32>)?.is_some_and(|bits| bits & 1 != 0);
    let ty = b.type_attribute(op, "elem_type")?;
    let (base, result) = (b.lookup(base)?, b.result_type(op)?);
    match b.module[result] {
        TypeData::Vector { lanes, .. } => vectors::addresses(b, op, lanes, ty, base, &indices),
        _ => Ok(Op::Gep { inbounds, ty, base, indices }),
    }
}

fn edge<'a>(b: &Body<'_, 'a>, label: &str, args: &[Name]) -> Result<Edge> {
    Ok(Edge { block: b.successor(label)?, args: b.lookup_all(args)?.into() })
}

pub fn branch_operation<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Op> {
    let hints = b.unit.facts.loop_hints(op)?;
    match (op.name, op.successors) {
        ("llvm.br", [to]) => Ok(Op::Jump { to: edge(b, to, op.operands)?, hints }),
        ("llvm.cond_br", [then, otherwise]) => {
            let [condition, then_args, otherwise_args] = op.exact_groups()?;
            let condition = b.optional(op, condition)?;
            Ok(Op::Branch {
                condition: condition.ok_or_else(|| op.malformed("needs a condition"))?,
                then: edge(b, then, then_args)?,
                otherwise: edge(b, otherwise, otherwise_args)?,
                hints,
            })
        }
        _ => Err(op.malformed("has the wrong number of successors")),
    }
}

pub fn switch<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Op> {
    let [value, default_args, case_args] = op.exact_groups()?;
    let (Some(value), [default, labels @ ..]) = (b.optional(op, value)?, op.successors) else {
        return Err(op.malformed("needs a value and a default"));
    };
    let ty = b.ty(value);
    let image = op.get("case_values").map(|it| dense_image(b, it, ty)).transpose()?;
    let image = image.unwrap_or_default();
    let constants = image.chunks(b.module.layout(ty).size.max(1) as usize);
    if constants.len() != labels.len() {
        return Err(op.malformed("needs one value for each case"));
    }
    let args = op.split(case_args, "case_operand_segments", labels.len())?;
    let mut cases = Vec::new();
    for ((constant, label), args) in constants.zip(labels).zip(args) {
        cases.push(Case { constant: b.module.decode(ty, constant), to: edge(b, label, args)? });
    }
    Ok(Op::Switch { value, default: edge(b, default, default_args)?, cases })
}
