//! Puts `linear` where it counts the whole loop, and takes it off the loop's own variables.
//!
//! ```text
//! omp.for omp.simd private(%i -> %a) linear(%i -> %b) linear(%k -> %c)
//!   =>   omp.for linear(%k -> %c) omp.simd lastprivate(%i -> %a)
//! ```

use omplower_ir::{Clause, ClauseKind, Directive, Level, Linear, key};
use rustc_hash::FxHashMap;

use super::function::Function;
use super::loop_variables::{keep_last_indices, phases};
use crate::edit::rename;
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    f.edit_loops(
        |op| op.clauses().any(|clause| clause.kind() == ClauseKind::Linear),
        |b, _, nest| {
            let (mut indices, mut originals) = (Vec::new(), FxHashMap::default());
            for Level { clauses, .. } in &mut nest.levels {
                let private: FxHashMap<_, _> =
                    clauses.all(key::Private).map(|it| (it.original.address, it.copy.0)).collect();
                clauses.retain(|clause| {
                    let Clause::Linear(Linear { binding, .. }) = clause else { return true };
                    let Some(&index) = private.get(&binding.original.address) else { return true };
                    indices.push(index);
                    originals.insert(binding.copy.0, binding.original.address);
                    false
                });
            }
            phases(nest).for_each(|phase| rename(b.module, phase, &originals));
            keep_last_indices(b.module, nest, |copy| indices.contains(&copy));

            if let [.., outer, simd] = &mut nest.levels[..]
                && outer.directive == Directive::For
            {
                outer.clauses.extend(simd.clauses.take_kinds(&[ClauseKind::Linear]));
            }
        },
    );
    Ok(())
}
