//! Refuses OpenACC that names a variable which an OpenMP loop around it has copied.
//!
//! The verifier refuses any OpenACC inside OpenMP. Here flang would fail before that, with no help:
//! it casts the variable inside the loop's wrapper, where no code may stand.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Tree, Value};

pub fn check(p: &Program<'_, '_>) -> Result<()> {
    for op in p.everything() {
        let (name, operands) = (p.tree[op].name, &p.tree[op].operands);
        if name.starts_with("acc.") && operands.iter().any(|&it| is_copy_of_wrapper(&p.tree, it)) {
            let hint = "move the OpenACC construct into a procedure of its own";
            return Err(p.refuse(op, "OpenACC cannot stand inside an OpenMP loop", hint));
        }
    }
    Ok(())
}

fn is_copy_of_wrapper(tree: &Tree<'_>, address: Value) -> bool {
    let item = tree.declaration(address).and_then(|it| tree.item_behind(tree[it].operands[0]));
    item.is_some_and(|it| tree.is_wrapper(it.construct))
}
