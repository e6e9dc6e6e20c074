//! Drops `private` of the index of a loop around, from an `acc.loop` that only reads it.
//!
//! ```text
//! acc.loop %k { acc.loop private(%k -> %own) { READ %own } }   =>   acc.loop %k { acc.loop { READ %k } }
//! ```
//!
//! The copy would have no value, so the index's own will do. Other compilers give it that, and
//! programs rely on them.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Tree};
use crate::flang::hlfir::variables::DECLARE;

/// The group of the operands of `acc.loop` that are private.
const PRIVATE: usize = 8;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for copy in p.all(&[DECLARE]) {
        let tree = &mut p.tree;
        let address = tree[copy].operands[0];
        if let Some(clause) = tree.made_by(address, "acc.private")
            && let Some(index) =
                tree.declaration(tree[clause].operands[0]).filter(|&it| is_index(tree, it))
            && let Some(inner) =
                tree[copy].parent.map(|it| tree[it].owner).filter(|&it| tree[it].name == "acc.loop")
            && let ops = tree.inside(inner)
            && ops.iter().all(|&op| tree[op].name == "fir.load" || !uses(tree, op, copy))
        {
            tree.rename(&ops, &tree.renaming(copy, index));
            tree.edit_group(inner, PRIVATE, |copies| copies.retain(|&it| it != address));
            tree.detach(copy);
            tree.detach(clause);
        }
    }
    Ok(())
}

fn uses(tree: &Tree<'_>, op: Op, variable: Op) -> bool {
    tree[op].operands.iter().any(|it| tree[variable].results.contains(it))
}

/// Whether the block that declares `variable` stores one of its arguments there.
fn is_index(tree: &Tree<'_>, variable: Op) -> bool {
    tree[variable].parent.is_some_and(|block| {
        let is_argument = |op: Op| tree[block].arguments.contains(&tree[op].operands[0]);
        let mut stores = tree[block].ops.iter().filter(|&&op| tree[op].name == "fir.store");
        tree[tree[block].owner].name == "acc.loop"
            && stores.any(|&op| is_argument(op) && uses(tree, op, variable))
    })
}
