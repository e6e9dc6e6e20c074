//! Finds the regions that can have a barrier of their own, which is faster than libomp's.
//!
//! ```text
//! omp.parallel { .. omp.barrier .. }   =>   omp.parallel self_contained { .. omp.barrier .. }
//! ```
//!
//! Nothing in the region makes tasks or cancels it, and no function that it calls works with the
//! team, since a barrier there would be libomp's. An unknown call may do all of these.

use omplower_ir::{Clause, Effects, Inst, Module, Op, Region, Walk};
use rustc_hash::FxHashMap;

use crate::analysis::{Analyses, CallGraph, Changed, holds_cancel};
use crate::findings::{Findings, Obstacle};
use crate::rewrite::team_clauses;

/// What a region holds, at any depth.
#[derive(Clone, Copy, Default)]
struct Contents {
    has_barrier: bool,
    /// What needs libomp's barriers.
    hindrance: Option<Inst>,
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let (mut by_region, mut changed) = (FxHashMap::default(), Changed::Nothing);
    examine(module, &analyses.calls, analyses.body, &mut by_region);
    for (team, body) in analyses.teams(module) {
        let Contents { has_barrier, mut hindrance } = by_region[&body];
        if hinders(module, &analyses.calls, team) {
            hindrance = Some(team);
        }
        let loc = module[team].loc;
        if let Some(inst) = hindrance {
            if has_barrier {
                let obstacle =
                    Obstacle::at(module, inst, "it may make tasks, or meet a barrier in a callee");
                remarks.did_not(loc, "did not give the region a barrier of its own", obstacle);
            }
        } else if !holds_cancel(module, body)
            && !module[team].op.clauses().any(|it| *it == Clause::SelfContained)
        {
            if has_barrier {
                remarks.did(loc, "gave the region a barrier of its own");
            }
            team_clauses(&mut module[team].op).push(Clause::SelfContained);
            changed = Changed::Placement;
        }
    }
    changed
}

fn examine(
    module: &Module,
    calls: &CallGraph,
    region: Region,
    by_region: &mut FxHashMap<Region, Contents>,
) -> Contents {
    let mut contents = Contents::default();
    for inst in module.insts(region) {
        let op = &module[inst].op;
        if contents.hindrance.is_none() && hinders(module, calls, inst) {
            contents.hindrance = Some(inst);
        }
        if op.is_construct() {
            contents.has_barrier |= op.ends_in_barrier();
            for inner in op.regions() {
                let inner = examine(module, calls, inner, by_region);
                contents.has_barrier |= inner.has_barrier;
                contents.hindrance = contents.hindrance.or(inner.hindrance);
            }
        }
    }
    by_region.insert(region, contents);
    contents
}

fn hinders(module: &Module, calls: &CallGraph, inst: Inst) -> bool {
    let op = &module[inst].op;
    let effects = calls.effects(module, op);
    effects.contains(Effects::TASKS) || matches!(op, Op::Call(_)) && effects.contains(Effects::TEAM)
}
