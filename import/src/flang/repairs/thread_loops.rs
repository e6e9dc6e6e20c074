//! Restores `loop bind(thread)`, of which flang makes a lone `simd` that keeps no variable.
//!
//! ```text
//! omp.simd private(%i -> %own) { .. }   =>   omp.simd lastprivate(%i -> %own) { .. }
//! ```
//!
//! Unlike a real `simd` it may hold a `parallel`, and then becomes an `omp.loop` again.

use omplower_ir::{Bind, Clause, ClauseKind, Directive, Level, Module, Region};

use super::function::Function;
use super::loop_variables::{Tail, keep_last_indices};
use crate::edit::constructs;
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    f.edit_loops(
        |op| op.has(Directive::Simd),
        |b, _, nest| {
            let has_tail = Tail::find(b.module, nest).is_some();
            let [Level { directive, clauses }] = &mut nest.levels[..] else { return };
            let is_linear_index = |clause: &Clause| {
                let Clause::Linear(linear) = clause else { return false };
                let original = linear.binding.original.address;
                let mut others = clauses.iter().filter(|it| it.kind() == ClauseKind::Private);
                others.any(|it| it.binding().is_some_and(|it| it.original.address == original))
            };
            if has_tail || clauses.iter().any(is_linear_index) {
                return;
            }
            if forks(b.module, nest.body) {
                *directive = Directive::Loop;
                clauses.push(Clause::Bind(Bind::Thread));
            }
            keep_last_indices(b.module, nest, |_| true);
        },
    );
    Ok(())
}

fn forks(module: &Module, body: Region) -> bool {
    constructs(module, body).iter().any(|site| module[site.inst].op.has(Directive::Parallel))
}
