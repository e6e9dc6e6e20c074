//! Global variables that are defined here.

use omplower_ir::{Constant, Definition, Op, Value};

use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::constants::{constant, evaluate};
use crate::syntax::{Operation, Region};

pub(super) fn global<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let (symbol, mut global) = (b.own_symbol(op)?, b.unit.declarations(b.module).global(op)?);
    global.initialiser = Some(match (op.get("value"), op.exact_regions()?) {
        (Some(value), _) => constant(b, value, global.ty)?,
        (None, [code]) if !code.is_absent() => run_initialiser(b, op, code)?,
        (None, _) => b.module.constant(global.ty, Constant::Undef),
    });
    b.module.define(symbol, b.cursor.loc, Definition::Global(global));
    Ok(())
}

fn run_initialiser<'a>(
    b: &mut Body<'_, 'a>,
    op: &'a Operation<'a>,
    code: &'a Region<'a>,
) -> Result<Value> {
    let region = b.convert_region(op, code, &[])?;
    match b.module.terminator(b.module.entry(region)) {
        Some(&Op::Return { value: Some(value) }) => evaluate(b, op, value),
        _ => Err(op.malformed("has an initialiser that returns nothing")),
    }
}

/// Checks that every comdat lets the linker keep any definition.
pub(super) fn comdat<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let [body] = op.exact_regions()?;
    body.blocks.iter().flat_map(|block| block.operations).try_for_each(|selector| {
        b.consume(selector, |_| match selector.name {
            "llvm.comdat_selector" => selector.only("comdat", "0"),
            _ => Err(selector.unknown()),
        })
    })
}
