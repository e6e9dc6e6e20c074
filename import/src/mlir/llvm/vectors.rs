//! Shuffles, and vectors of addresses.

use omplower_ir::{Build, CastOp, Constant, Op, Type, TypeData, Value};

use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::{Attr, Operation};

pub(super) fn shuffle<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Op> {
    let [lhs, rhs] = b.operands(op)?;
    // Any lane will do for one that is undefined.
    let lane = |item: Attr<'_>| if item.text() == "-1" { Ok(0) } else { item.int() };
    let lanes = op.require("mask")?.items().map(lane).collect::<Result<_>>()?;
    Ok(Op::Shuffle { lhs, rhs, lanes })
}

/// A `getelementptr` that gives an address in each of so many `lanes`. Ours gives only one, so
/// this is arithmetic.
pub(super) fn addresses<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    lanes: u32,
    element: Type,
    base: Value,
    indices: &[Value],
) -> Result<Op> {
    let numbers = b.module.intern_type(TypeData::Vector { element: Type::I64, lanes });
    let mut value = in_every_lane(b, base, numbers);
    let mut ty = b.module.intern_type(TypeData::Array { element, length: 0 });
    for &index in indices {
        let offset;
        (ty, offset) = match b.module[ty] {
            TypeData::Array { element, .. } | TypeData::Vector { element, .. } => {
                let size = splat(b, b.module.layout(element).size, numbers);
                let index = in_every_lane(b, index, numbers);
                (element, b.mul(index, size))
            }
            _ => {
                let field = b.module.as_int(index).and_then(|it| b.module.member(ty, it as u64));
                let (field, offset) = field.ok_or_else(|| op.malformed("names no field"))?;
                (field, splat(b, offset, numbers))
            }
        };
        value = b.add(value, offset);
    }
    let to = b.result_type(op)?;
    Ok(Op::Cast { op: CastOp::Inttoptr, flags: Default::default(), value, to })
}

/// An address or index, or a vector of them, as the vector of `i64`s `numbers`.
fn in_every_lane(b: &mut Body<'_, '_>, value: Value, numbers: Type) -> Value {
    let (ty, lane) = (b.ty(value), b.module.lane_type(b.ty(value)));
    let wide = if ty == lane { Type::I64 } else { numbers };
    let value = match lane {
        Type::I64 => value,
        Type::PTR => b.cast(CastOp::Ptrtoint, value, wide),
        Type::I128 => b.cast(CastOp::Trunc, value, wide),
        _ => b.cast(CastOp::Sext, value, wide),
    };
    let (TypeData::Vector { lanes, .. }, Type::I64) = (&b.module[numbers], wide) else {
        return value;
    };
    let (lanes, vector, lane) = (vec![0; *lanes as usize], b.module.zero(numbers), b.int(wide, 0));
    let first = b.value(Op::InsertLane { vector, value, lane });
    b.value(Op::Shuffle { lhs: first, rhs: first, lanes })
}

fn splat(b: &mut Body<'_, '_>, number: u64, numbers: Type) -> Value {
    let lane = b.int(Type::I64, number as i64);
    b.module.constant(numbers, Constant::Splat(lane))
}
