//! What remains of FIR among the `llvm`, `omp` and `acc` dialects: attributes, types and casts.

use omplower_ir::{Build, Inst, Op, Value};

use super::{acc, types};
use crate::error::{Error, Result};
use crate::mlir::{self, Body, Vocabulary};
use crate::syntax::{Attr, File, Operation};

pub const VOCABULARY: Vocabulary = Vocabulary {
    owns_attribute: is_fir_attribute,
    own_type: types::intrinsic_type,
    parameter_name: Some("fir.bindc_name"),
};

/// Whether flang has written `file`. One that has been cut down may show it only in its functions.
pub fn has_written(file: &File<'_>) -> bool {
    let is_marked =
        |op: &Operation<'_>| op.entries.iter().any(|entry| entry.key.starts_with("fir."));
    let blocks = file.module.regions.iter().flat_map(|region| region.blocks);
    is_marked(&file.module) || blocks.flat_map(|block| block.operations).any(is_marked)
}

/// Gives `error` advice for flang's users, if `source` is flang's. It may not have been parsed.
pub fn advise(error: Error, source: &str) -> Error {
    const HOW_TO_PRODUCE: &str = "compile the Fortran with `omplower fc`, or run `flang -fc1 \
        -emit-llvm -fopenmp -save-temps=cwd -mmlir --mlir-print-op-generic -mmlir \
        --mlir-print-debuginfo x.f90` and use `x-llvmir.mlir`";
    let is_flangs = [" fir.", "{fir.", "!fir.", "\"fir."].iter().any(|mark| source.contains(mark));
    if is_flangs { error.produced_by(HOW_TO_PRODUCE) } else { error }
}

/// These have had their effect in flang's own passes.
fn is_fir_attribute(key: &str) -> bool {
    key.starts_with("fir.")
        || matches!(
            key,
            "bindc_name"
                | "uniq_name"
                | "in_type"
                | "pinned"
                | "procedure_attrs"
                | "adapt.valuebyref"
                | "accessGroups"
                | "inline_attr"
        )
}

pub fn operation<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<Option<Value>> {
    match op.name {
        "llvm.alloca" => return stack_slot(b, op),
        "builtin.unrealized_conversion_cast" => cast(b, op)?,
        "acc.private" | "acc.firstprivate" | "acc.reduction" => acc::copied(b, op)?,
        "acc.atomic.read" | "omp.atomic.read" | "acc.atomic.capture" | "omp.atomic.capture" => {
            mlir::operation(b, op)?;
            convert_what_is_read(b, op);
        }
        "acc.loop" => {
            mlir::operation(b, op)?;
            let inst = last_inst(b);
            if let Op::Loop(nest) = &b.module[inst].op {
                b.origins.extend(nest.dimensions.first().map(|dimension| (dimension.index.0, op)));
            }
        }
        _ => return mlir::operation(b, op),
    }
    Ok(None)
}

/// A variable's slot gets its name. flang's own have none, or one that starts with a dot.
fn stack_slot<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<Option<Value>> {
    let slot = mlir::operation(b, op)?;
    if let Some((slot, name)) = slot.zip(op.read("bindc_name", Attr::string)?)
        && !name.is_empty()
        && !name.starts_with('.')
    {
        b.module.set_name(slot, name);
    }
    Ok(slot)
}

/// A cast between a FIR type and its form in LLVM changes nothing.
fn cast<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<()> {
    let [value] = b.operands(op)?;
    b.scope.bind(op.result.ok_or_else(|| op.malformed("needs a result"))?, value)
}

/// The atomic `op` has just stored what it read, to a variable that may be of another type.
fn convert_what_is_read(b: &mut Body<'_, '_>, op: &Operation<'_>) {
    let inner = op.regions.iter().filter_map(|region| region.straight_line()).flatten();
    let read = inner.chain([op]).find(|it| it.name.ends_with(".read"));
    let store = last_inst(b);
    if let (Some(read), &Op::Store { value, address, .. }) = (read, &b.module[store].op) {
        b.module[b.cursor.block].insts.pop();
        let value = types::assigned_to(b, read.operand_type(1), value);
        b.store(value, address);
    }
}

fn last_inst(b: &Body<'_, '_>) -> Inst {
    *b.module[b.cursor.block].insts.last().expect("an operation has just been converted")
}
