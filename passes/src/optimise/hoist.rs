//! Forks once for a whole serial loop, rather than in each of its iterations.
//!
//! ```text
//! loop {                           omp.parallel {
//!   serial code                      loop {
//!   omp.parallel { BODY }    =>        omp.masked { serial code }
//! }                                    omp.barrier;  omp.block { BODY };  omp.barrier
//!                                    }
//! ```
//!
//! The loop meets the conditions of [`enclose`](super::enclose). Every way round it forks, and it
//! needs no more barriers than the forks cost.

use omplower_ir::{Cfg, Directive, Inst, Module, Region};
use rustc_hash::FxHashSet;

use super::enclose::Plan;
use crate::analysis::{Analyses, Changed, LoopTree, latches};
use crate::findings::{Findings, Obstacle};

/// The serial part of a larger loop would need too many barriers anyway.
pub(super) const MOST_BLOCKS: usize = 96;
/// A fork and its join cost a little more than this many of a region's own barriers, or of those
/// that libomp has for a region with tasks.
const OWN_BARRIERS_PER_FORK: usize = 4;
const BARRIERS_PER_FORK: usize = 2;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let mut plans: Vec<(Region, Plan)> = Vec::new();
    let mut inside_plans = FxHashSet::default();
    for region in analyses.forking_regions(module) {
        if module[region].blocks.len() == 1 || inside_plans.contains(&region) {
            continue;
        }
        let (cfg, loops) = (analyses.cfg(module, region), analyses.loops(module));
        let mut enclosed = FxHashSet::default();
        for id in loops.natural_in(module, region) {
            let Some(numbers) = loops.numbers_in(id, &cfg, MOST_BLOCKS) else { continue };
            let Some((_, first)) = forks(module, &cfg, &numbers).next() else { continue };
            if enclosed.contains(&numbers[0]) {
                continue;
            }
            let planned = check_cycles(module, &cfg, loops, &numbers)
                .and_then(|()| Plan::new(module, analyses, &cfg, &numbers))
                .and_then(|plan| check_gain(module, plan));
            let loc = module[first].loc;
            match planned {
                Err(obstacle) => {
                    remarks.did_not(loc, "did not hoist the fork out of a loop", obstacle)
                }
                Ok(plan) => {
                    remarks.did(loc, "hoisted the fork out of a serial loop");
                    enclosed.extend(numbers);
                    inside_plans.extend(plan.inner_regions(module));
                    plans.push((region, plan));
                }
            }
        }
    }
    Plan::apply_all(module, plans)
}

/// Each `parallel` in the blocks with these `numbers`, with the number of its block.
fn forks(module: &Module, cfg: &Cfg, numbers: &[usize]) -> impl Iterator<Item = (usize, Inst)> {
    let insts_of = |&number: &usize| {
        module[cfg.blocks()[number]].insts.iter().map(move |&inst| (number, inst))
    };
    numbers.iter().flat_map(insts_of).filter(|&(_, inst)| module[inst].op.has(Directive::Parallel))
}

/// Every way round the loop, and those inside it, must fork. Any other would gain only barriers.
fn check_cycles(
    module: &Module,
    cfg: &Cfg,
    loops: &LoopTree,
    numbers: &[usize],
) -> Result<(), Obstacle> {
    let always_forks = |header: usize| {
        let ways_back = cfg.predecessors(header).iter().filter(|&&from| from >= header).count();
        if ways_back == 0 {
            return true;
        }
        let id = loops.innermost(cfg.blocks()[header]);
        let inner = id.and_then(|id| loops.numbers_in(id, cfg, MOST_BLOCKS)).unwrap_or_default();
        let is_on_every_way = |at| latches(cfg, header).all(|latch| cfg.dominates(at, latch));
        latches(cfg, header).count() == ways_back
            && forks(module, cfg, &inner).any(|(at, _)| is_on_every_way(at))
    };
    if numbers.iter().copied().all(always_forks) {
        Ok(())
    } else {
        Err("some iterations, or an inner loop, do only serial work".into())
    }
}

fn check_gain(module: &Module, plan: Plan) -> Result<Plan, Obstacle> {
    let per_fork = if plan.has_tasks { BARRIERS_PER_FORK } else { OWN_BARRIERS_PER_FORK };
    if plan.barriers(module) > per_fork * plan.regions.len() {
        return Err("the serial code would need more barriers than the forks cost".into());
    }
    Ok(plan)
}
