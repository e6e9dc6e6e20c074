//! Blames a failure on an operation that the producer's conversions have left behind.
//!
//! Such an operation comes after the casts and constants that MLIR has made for its operands, so
//! conversion stops at one of those, or at its type, before it gets there.

use omplower_ir::Location;

use crate::error::Error;
use crate::syntax::{DIALECTS, File, Operation};

/// What MLIR leaves around another operation. The last says least about the cause.
const BYSTANDERS: [&str; 3] = ["ub.poison", "arith.constant", "builtin.unrealized_conversion_cast"];

/// The error for the first operation of `file` that is in another dialect, or else `error`.
pub fn blame_unlowered<'a>(file: &'a File<'a>, error: Error) -> Error {
    let mut unlowered = Vec::new();
    collect(&file.module, &mut unlowered);
    let rank = |op: &&Operation<'_>| BYSTANDERS.iter().position(|&name| name == op.name);
    let Some(op) = unlowered.into_iter().min_by_key(rank) else { return error };
    let error = Error::not_lowered(op.name);
    match op.location.and_then(|text| file.first_place(text)) {
        Some((path, line, column)) => error.within(Location { file: path.into(), line, column }),
        None => error,
    }
}

fn collect<'a>(parent: &Operation<'a>, unlowered: &mut Vec<&'a Operation<'a>>) {
    let blocks = parent.regions.iter().flat_map(|region| region.blocks);
    for op in blocks.flat_map(|block| block.operations) {
        if op.name.split_once('.').is_some_and(|(dialect, _)| !DIALECTS.contains(&dialect)) {
            unlowered.push(op);
        }
        collect(op, unlowered);
    }
}
