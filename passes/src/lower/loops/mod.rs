//! Loops. The shared dimensions of a nest count as one range of iterations, `0..total`.
//!
//! Each level splits the [`Span`] that it is given, and the innermost runs its part. The part
//! that reaches `total` is the last at every level.
//!
//! ```text
//! omp.for %i = %a to %b, %j = %c to %d { BODY }   =>   %total = trips(%i) * trips(%j)
//!                                                      the levels, on 0..%total
//! ```

pub mod doacross;
mod iterate;
pub mod last;
mod levels;
mod nest;
mod scan;
mod schedule;
mod simd;
mod taskloop;

use omplower_ir::{
    Axis, Clause, Directive, Lastprivate, Level, Loop, LoopHints, Reduction, ReductionModifier,
    Span, key,
};

use self::nest::Nest;
use super::lowerer::Lowerer;
use super::sharing::copies::binding_of;

pub fn lower(b: &mut Lowerer, Loop { dimensions, mut levels, body, scan }: Loop) {
    let axes: Vec<Axis> =
        dimensions.into_iter().map(|dimension| Axis::measure(b, dimension)).collect();
    let outermost = &mut levels[0].clauses;
    let depth = outermost.take(key::Collapse).map_or(axes.len(), |depth| depth as usize);
    let hints = LoopHints { unroll: outermost.take(key::Unroll), ..LoopHints::default() };
    let row_length = outermost.take(key::Rows).map(|length| length.0);
    let total = nest::product(b, &axes[..depth]);
    let mut nest = Nest { axes, depth, total, body, scan, hints, hints_hold: None, row_length };

    merge_chained_copies(b, &mut levels);
    let lanes = simd::prepare_lanes(b, &mut nest, &mut levels);
    let whole = Span { first: b.i64(0), end: total };
    match &mut levels[..] {
        [Level { directive: Directive::Taskloop, clauses }, inner @ ..] => {
            taskloop::lower(b, &nest, clauses, inner)
        }
        levels => levels::run(b, &nest, levels, whole, &[], lanes),
    }
    for Level { directive, clauses } in levels {
        b.finish(directive, clauses);
    }
}

/// Where a level repeats a running total or a conditional `lastprivate` on the copy of the
/// level before, one copy serves both, since a thread runs its lanes' iterations in order.
fn merge_chained_copies(b: &mut Lowerer, levels: &mut [Level]) {
    let follows_iterations = |clause: &Clause| {
        matches!(
            clause,
            Clause::Reduction(Reduction { modifier: Some(ReductionModifier::Inscan), .. })
                | Clause::Lastprivate(Lastprivate { conditional: true, .. })
        )
    };
    let mut outer_copies = rustc_hash::FxHashSet::default();
    for level in levels {
        level.clauses.retain(|clause| {
            if !follows_iterations(clause) {
                return true;
            }
            let binding = binding_of(clause);
            let is_chained = outer_copies.contains(&binding.original.address);
            if is_chained {
                b.module.replace_value(binding.copy.0, binding.original.address);
            }
            outer_copies.insert(binding.copy.0);
            !is_chained
        });
    }
}
