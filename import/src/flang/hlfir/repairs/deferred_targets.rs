//! Hides the `nowait` of a `target` that has copies from flang's later passes.
//!
//! ```text
//! omp.target nowait private(..)   =>   omp.target private(..) {omplower.nowait}
//! ```
//!
//! They would move each original to a block that is allocated once, and freed each time that the
//! construct is met. Our task makes its copies in time anyway.

use super::program::Program;
use crate::error::Result;
use crate::mlir::omp::{Group, HIDDEN_NOWAIT};

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for target in p.all(&["omp.target"]) {
        let tree = &mut p.tree;
        if tree[target].get("nowait").is_some() && !tree.clause(target, Group::Private).is_empty() {
            tree[target].unset("nowait");
            tree[target].set(HIDDEN_NOWAIT, "");
        }
    }
    Ok(())
}
