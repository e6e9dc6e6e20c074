//! Makes a task use the threadprivate variables of the thread that runs it, not of its creator.
//!
//! ```text
//! %own = omp.threadprivate @x             %own = omp.threadprivate @x
//! omp.task { USE %own }             =>    omp.task { %again = omp.threadprivate @x; USE %again }
//! ```

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Renaming, Tree, Value};

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for task in p.all(&["omp.task", "omp.taskloop"]) {
        let tree = &mut p.tree;
        for variable in tree.captured(task) {
            let Some(steps) = derivation(tree, variable) else { continue };
            let (users, mut renamed) = (tree.inside(task), Renaming::default());
            let mut b = tree.at_start(tree.first_block(task));
            for step in steps {
                b.copy(step, &mut renamed);
            }
            tree.rename(&users, &renamed);
        }
    }
    Ok(())
}

/// The operations that lead from an `omp.threadprivate` to `variable`.
fn derivation(tree: &Tree<'_>, variable: Op) -> Option<Vec<Op>> {
    let (mut steps, mut address): (_, Value) = (vec![variable], tree[variable].operands[0]);
    loop {
        let step = tree.definer(address)?;
        steps.insert(0, step);
        match tree[step].name {
            "omp.threadprivate" => return Some(steps),
            "fir.convert" | "fir.coordinate_of" => address = tree[step].operands[0],
            _ => return None,
        }
    }
}
