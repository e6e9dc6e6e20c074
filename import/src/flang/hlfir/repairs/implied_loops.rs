//! Makes the index of an implied DO in an input or output list private, as OpenMP does.
//!
//! ```text
//! omp.parallel { write (..) (a(k), k = 1, n) }
//!   =>   omp.parallel { %own = fir.alloca; write (..) (a(%own), %own = 1, n) }
//! ```
//!
//! flang makes the index of a DO private to the innermost team or task, and forgets these.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Tree};

const OWNERS: &[&str] = &["omp.parallel", "omp.teams", "omp.task", "omp.taskloop"];

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for op in p.all(&["fir.do_loop", "fir.iterate_while"]) {
        let tree = &mut p.tree;
        let Some(owner) = tree.ancestors(op).find(|&it| OWNERS.contains(&tree[it].name)) else {
            continue;
        };
        let Some(index) = implied_index(tree, op) else { continue };
        let (address, Some(ty)) = (tree[index].results[0], tree.scalar_type_within(owner, index))
        else {
            continue;
        };
        if !tree.is_within(address, owner) {
            let users = tree.inside(owner);
            let mut b = tree.at_start(tree.first_block(owner));
            let (slot, value) = (b.alloca(ty), b.load(address));
            b.store(value, slot);
            // With a name, it counts as a variable and stays where it is.
            let name = b.tree.keep(format!("\"{}\"", b.tree.source_name(index)));
            let allocation = b.tree.definer(slot).expect("it has just been made");
            b.tree[allocation].set("bindc_name", name);
            let slot = b.cast_address(slot, b.tree.ty(address));
            let own = b.redeclare(index, slot);
            tree.rename(&users, &tree.renaming(index, own));
        }
    }
    Ok(())
}

/// The variable that `op` starts by setting, if it transfers items for a statement begun outside.
fn implied_index(tree: &Tree<'_>, op: Op) -> Option<Op> {
    let is_in_statement = |&call: &Op| {
        tree[call].text("callee").starts_with("@_FortranAio")
            && tree[call].operands.first().is_some_and(|&cookie| {
                let begin = tree.made_by(cookie, "fir.call");
                begin.is_some_and(|it| tree[it].text("callee").starts_with("@_FortranAioBegin"))
                    && !tree.is_within(cookie, op)
            })
    };
    tree.find(op, &["fir.call"]).iter().find(|it| is_in_statement(it))?;
    let store = tree[tree.entry(op)].ops.iter().find(|&&it| tree[it].name == "fir.store")?;
    tree.declaration(tree[*store].operands[1])
}
