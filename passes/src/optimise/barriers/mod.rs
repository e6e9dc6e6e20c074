//! Removes the barriers that order nothing, the one before a region's join among them.
//!
//! ```text
//! omp.parallel {                       omp.parallel {
//!   omp.for %i { a[i] = ... }    =>      omp.for %i nowait { a[i] = ... }
//!   omp.for %i { b[i] = a[i] }           omp.for %i nowait { b[i] = a[i] }
//! }                                    }
//! ```
//!
//! A barrier is needed if what any thread may do since the barrier before conflicts with what
//! another may do until the next. Two accesses cannot conflict if one thread makes both. It also
//! stays near tasks, other synchronisation and unknown calls, and in a region that can be cancelled.

mod conflicts;
mod graph;

use omplower_ir::{Build, Clause, Directive, Effects, Inst, Module};
use rustc_hash::FxHashMap;

use self::conflicts::Conflicts;
use self::graph::{Closing, Direction, Graph};
use crate::analysis::{Analyses, Changed, Scope, holds_cancel};
use crate::findings::{Findings, Obstacle};
use crate::rewrite::{apply_edits, team_clauses};

/// Why a barrier can go.
enum Needless {
    BeforeJoin,
    BesideAnother,
    OrdersNothing,
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let mut edits = FxHashMap::default();
    for (team, body) in analyses.teams(module) {
        if !holds_cancel(module, body) {
            let removed = remove_needless(Scope::new(module, analyses, team), remarks);
            edits.extend(removed.into_iter().map(|inst| (inst, ())));
        }
    }
    let changed = apply_edits(module, analyses.body, edits, |b, inst, ()| {
        if !b.module()[inst].op.has(Directive::Barrier) {
            team_clauses(&mut b.module_mut()[inst].op).push(Clause::Nowait);
            b.append(inst);
        }
    });
    Changed::Placement.only_if(changed)
}

/// Takes the needless barriers of the `parallel` that `scope` is, one after another.
fn remove_needless(scope: Scope, remarks: &mut Findings) -> Vec<Inst> {
    let (module, mut graph, mut removed) = (scope.module, Graph::new(&scope), Vec::new());
    let mut conflicts = Conflicts::new(scope);
    for step in 0..graph.steps.len() {
        let Closing::Removable(inst) = graph.steps[step].closing else { continue };
        let loc = module[inst].loc;
        match check_needless(module, &graph, &mut conflicts, step) {
            Ok(Needless::BeforeJoin) => remarks.did(loc, "removed the barrier before the join"),
            Ok(Needless::OrdersNothing) => {
                remarks.did(loc, "removed a barrier that orders nothing")
            }
            Ok(Needless::BesideAnother) => {}
            Err(obstacle) => {
                remarks.did_not(loc, "did not remove the barrier", obstacle);
                continue;
            }
        }
        graph.steps[step].closing = Closing::Absent;
        removed.push(inst);
    }
    removed
}

fn check_needless(
    module: &Module,
    graph: &Graph,
    conflicts: &mut Conflicts,
    barrier: usize,
) -> Result<Needless, Obstacle> {
    let [before, after] = [Direction::Back, Direction::On].map(|way| graph.phase(barrier, way));
    if after.as_ref().is_some_and(|after| after.is_idle() && after.meets_join) {
        return Ok(Needless::BeforeJoin);
    } else if [&before, &after].into_iter().flatten().any(|phase| phase.is_idle()) {
        return Ok(Needless::BesideAnother);
    }
    let (before, after) = before.zip(after).ok_or("there is too much code around it to examine")?;
    if let Some((inst, effects)) = before.hindrance.or(after.hindrance) {
        let is_unknown = effects.contains(Effects::OPAQUE);
        let reason = if is_unknown {
            "a call near it may do anything"
        } else {
            "there are tasks or synchronisation near it"
        };
        return Err(Obstacle::at(module, inst, reason));
    }
    conflicts.check(graph, &before.accesses, &after.accesses)?;
    Ok(Needless::OrdersNothing)
}
