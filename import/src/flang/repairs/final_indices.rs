//! Ends every iteration by moving the lastprivate loop variables on, as Fortran's DO does.
//!
//! ```text
//! omp.for %n lastprivate(%i -> %own) {        omp.for %n lastprivate(%i -> %own) {
//!   store %n, %own                       =>     store %n, %own
//!   BODY                                        BODY
//! }                                             store %n + step, %own
//!                                             }
//! ```

use omplower_ir::{Build, ClauseKind, key};

use super::function::{Function, is_openmp_loop};
use super::loop_variables::{LoopVariable, loop_variables, phases, step_of};
use crate::edit::replace_exits;
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    f.edit_loops(
        |op| is_openmp_loop(op) && op.clauses().any(|it| it.kind() == ClauseKind::Lastprivate),
        |b, _, nest| {
            let kept = || nest.levels.iter().flat_map(|level| level.clauses.all(key::Lastprivate));
            let mut variables = loop_variables(b.module, nest);
            variables.retain(|variable| kept().any(|it| it.binding.copy.0 == variable.address));
            for phase in phases(nest) {
                replace_exits(b, phase, |b, exit| {
                    for &LoopVariable { dimension, ty, address } in &variables {
                        let dimension = &nest.dimensions[dimension];
                        let step = step_of(b, dimension);
                        let next = b.add(dimension.index.0, step);
                        let next = b.resize(next, ty);
                        b.store(next, address);
                    }
                    b.emit(exit);
                });
            }
        },
    );
    Ok(())
}
