//! OpenACC's private and reduction copies, whose variables have FIR's types.
//!
//! flang's recipes start a real `max` too high, lose lower bounds and misplace sections. So only
//! a variable's type and a reduction's operator are taken from them.

mod arrays;
mod operators;

use omplower_ir::{Build, Clause, Reduction, Type, Value, Variable};

use self::arrays::{ArrayCopy, Section};
use self::operators::Reducer;
use super::types::{Layers, intrinsic_type};
use crate::error::Result;
use crate::mlir::Body;
use crate::mlir::acc::{await_construct, describe_variable};
use crate::syntax::{Name, Operation};

/// Converts `acc.private`, `acc.firstprivate` or `acc.reduction`.
pub fn copied<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let (name, outside) = describe_variable(b, op)?;
    let ([_, _, bounds, _], layers) = (op.exact_groups()?, Layers::of(op.operand_type(0)));
    let has_sections = layers.is_described && bounds.len() == layers.extents.len();
    if b.ty(outside) != Type::PTR || layers.is_polymorphic || !(bounds.is_empty() || has_sections) {
        let error = op.unsupported("cannot copy this variable");
        return Err(error.hint("declare a variable in a `block` inside the region, and assign it"));
    }
    let recipe = b.unit.definer(op.require("recipe")?)?;
    let reducer = if op.name == "acc.reduction" {
        let ty = intrinsic_type(b.module, layers.element);
        Some(Reducer::new(recipe, ty.ok_or_else(|| op.unsupported("reduces a derived type"))?)?)
    } else {
        None
    };

    let (original, operator) = if layers.is_described {
        let sections = bounds.iter().map(|&it| section(b, it)).collect::<Result<Vec<_>>>()?;
        (ArrayCopy::new(b, op, &layers, reducer)?.variable(b, outside, &sections)?, None)
    } else {
        let ty = whole_type(b, op, recipe)?;
        match reducer {
            Some(reducer) => reducer.variable(b, ty, outside),
            None => (Variable::plain(ty, outside), None),
        }
    };
    let binding = omplower_ir::Binding { original, copy: b.alias(outside).inside, allocate: None };
    b.origins.push((binding.copy.0, op));
    let clause = match op.name {
        "acc.private" => Clause::Private(binding),
        "acc.firstprivate" => Clause::Firstprivate(binding),
        _ => Clause::Reduction(Reduction { modifier: None, operator, binding }),
    };
    await_construct(b, name, clause)
}

/// The type of the one stack slot that `recipe` allocates.
fn whole_type<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    recipe: &Operation<'a>,
) -> Result<Type> {
    let init = recipe.regions.first().and_then(|init| init.straight_line()).unwrap_or_default();
    let mut slots = init.iter().filter(|it| it.name == "llvm.alloca");
    match (slots.next(), slots.next()) {
        (Some(slot), None) if !op.operand_type(0).contains('?') => {
            b.type_attribute(slot, "elem_type")
        }
        _ => Err(op.unsupported("cannot copy a variable of this type")),
    }
}

/// The part of a dimension that the `acc.bounds` called `name` selects.
fn section(b: &mut Body<'_, '_>, name: Name) -> Result<Section> {
    let bounds = b.described(name)?;
    let [&[lower], &[upper], ..] = bounds.exact_groups::<5>()? else {
        return Err(bounds.malformed("needs both bounds"));
    };
    let limits: [Value; 2] = [b.lookup(lower)?, b.lookup(upper)?];
    let [first, last] = limits.map(|bound| b.resize(bound, Type::I64));
    Ok(Section { first, end: b.add(last, 1) })
}
