//! Makes a `single` that broadcasts wait, as it must.
//!
//! ```text
//! omp.single nowait copyprivate(%x)   =>   omp.single copyprivate(%x)
//! ```
//!
//! flang writes the first for the last part of a `workshare` that has temporaries.

use omplower_ir::{ClauseKind, Directive};

use super::function::Function;
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    for site in f.having(Directive::Single) {
        for (_, clauses) in f.b.module[site.inst].op.directives_mut() {
            if clauses.has(ClauseKind::Copyprivate) {
                clauses.take_flag(ClauseKind::Nowait);
            }
        }
    }
    Ok(())
}
