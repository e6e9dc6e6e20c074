//! Has CSHIFT, EOSHIFT and RESHAPE see lower bounds of 1.
//!
//! ```text
//! hlfir.cshift %a   =>   hlfir.cshift (fir.rebox %a)
//! ```
//!
//! When flang makes loops of them, it starts a contiguous array at subscript 1, and tells LLVM that
//! subtracting 1 from a lower bound never passes zero.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::build::{Builder, data_type};
use crate::flang::hlfir::tree::{Tree, Value};
use crate::flang::hlfir::variables::SHAPE;
use crate::flang::types::{Layers, pointee};

const INTRINSICS: &[&str] = &["hlfir.cshift", "hlfir.eoshift", "hlfir.reshape"];

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    let tree = &mut p.tree;
    for op in tree.find(Tree::MODULE, INTRINSICS) {
        for (position, operand) in tree[op].operands.clone().into_iter().enumerate() {
            if may_have_lower_bounds(tree, operand) {
                tree[op].operands[position] = from_one(&mut tree.before(op), operand);
            }
        }
    }
    Ok(())
}

/// flang gives a descriptor to any array that has some.
fn may_have_lower_bounds(tree: &Tree<'_>, value: Value) -> bool {
    let ty = tree.ty(value);
    let states_none = tree.declaration(value).is_some_and(|it| tree.group(it, SHAPE).is_empty());
    ty.starts_with("!fir.box<") && !Layers::of(ty).extents.is_empty() && !states_none
}

fn from_one(b: &mut Builder<'_, '_>, array: Value) -> Value {
    let ty = b.tree.ty(array);
    // flang cannot make loops over a volatile one.
    let array = match ty.strip_suffix(", volatile>") {
        Some(start) => b.value("fir.volatile_cast", &[array], &format!("{start}>")),
        None => array,
    };
    let view_type = format!("!fir.box<{}>", pointee(&data_type(ty)));
    let view = b.grouped("fir.rebox", &[vec![array], vec![], vec![]], &[], &[&view_type]);
    b.tree[view].results[0]
}
