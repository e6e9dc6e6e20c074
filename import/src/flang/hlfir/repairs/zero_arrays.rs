//! Says at once that an array starts as all zeros, where flang would list every element.
//!
//! ```text
//! %all = fir.insert_on_range %undefined, %zeros from (0) to (39999999)   =>   %all = fir.zero_bits
//! ```

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Tree, Value};
use crate::flang::types::Layers;

/// Fewer elements cost flang less than it would to read its MLIR again.
const FEWEST_ELEMENTS: u64 = 10_000;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    let tree = &mut p.tree;
    for op in tree.find(Tree::MODULE, &["fir.insert_on_range"]) {
        let extents = Layers::of(tree.ty(tree[op].results[0])).extents.into_iter().flatten();
        if extents.fold(1, u64::saturating_mul) >= FEWEST_ELEMENTS && has_zero_operands(tree, op) {
            let op = &mut tree[op];
            (op.name, op.operands, op.attributes) = ("fir.zero_bits", Vec::new(), Vec::new());
        }
    }
    Ok(())
}

fn has_zero_operands(tree: &Tree<'_>, op: Op) -> bool {
    tree[op].operands.iter().all(|&operand| may_be_zero(tree, operand))
}

/// Whether each bit of `value` is zero or undefined.
fn may_be_zero(tree: &Tree<'_>, value: Value) -> bool {
    let Some(op) = tree.definer(value) else { return false };
    match tree[op].name {
        "fir.undefined" | "fir.zero_bits" => true,
        "fir.insert_value" | "fir.insert_on_range" | "fir.convert" => has_zero_operands(tree, op),
        "arith.constant" => tree[op]
            .get("value")
            .is_some_and(|number| matches!(number.untyped(), "0" | "false" | "0.000000e+00")),
        _ => false,
    }
}
