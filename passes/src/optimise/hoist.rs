//! Forks once for a whole serial loop, rather than in each of its iterations.

use omplower_ir::{Cfg, Directive, Inst, Module, Region};
use rustc_hash::FxHashSet;

use super::enclose::{Plan, Uses};
use super::{Changed, Obstacle, Remarks, Subject};
use crate::analysis::{NaturalLoop, construct_of, natural_loops};

/// The serial part of a larger loop would need too many barriers anyway.
const MOST_BLOCKS: usize = 32;
/// A fork and its join cost a little more than this many barriers.
const BARRIERS_PER_FORK: usize = 2;

pub(super) fn run(module: &mut Module, function: &Subject, remarks: &mut Remarks) -> Changed {
    let mut uses = None;
    let mut plans: Vec<(Region, Plan)> = Vec::new();
    let mut inside_plans = FxHashSet::default();
    for region in function.forking_regions(module) {
        if module[region].blocks.len() == 1 || inside_plans.contains(&region) {
            continue;
        }
        let cfg = Cfg::new(module, region);
        let loops = natural_loops(&cfg, MOST_BLOCKS);
        let mut enclosed = FxHashSet::default();
        for (position, serial) in loops.iter().enumerate() {
            let Some((_, first)) =
                forks(module, &cfg, serial).next().filter(|_| !enclosed.contains(&serial.header))
            else {
                continue;
            };
            let uses =
                uses.get_or_insert_with(|| Uses::new(module, module.nested_insts(function.body)));
            let planned = check_cycles(module, &cfg, serial, &loops[position..])
                .and_then(|()| Plan::new(module, &function.memory, uses, &cfg, &serial.blocks))
                .and_then(|plan| check_gain(module, plan));
            match planned {
                Err(obstacle) => remarks.did_not(
                    module[first].loc,
                    "did not hoist the fork out of a loop",
                    obstacle,
                ),
                Ok(plan) => {
                    remarks.did(module[first].loc, "hoisted the fork out of a serial loop");
                    enclosed.extend(serial.blocks.iter().copied());
                    inside_plans.extend(plan.inner_regions(module));
                    plans.push((region, plan));
                }
            }
        }
    }
    Plan::apply_all(module, plans)
}

/// Each `parallel` in the loop, with the number of its block.
fn forks(module: &Module, cfg: &Cfg, serial: &NaturalLoop) -> impl Iterator<Item = (usize, Inst)> {
    let insts = serial.blocks.iter().flat_map(|&number| {
        module[cfg.blocks()[number]].insts.iter().map(move |&inst| (number, inst))
    });
    insts.filter(|&(_, inst)| construct_of(module, inst, Directive::Parallel).is_some())
}

/// Every way round the loop, and those inside it, must fork. Any other would gain only barriers.
fn check_cycles(
    module: &Module,
    cfg: &Cfg,
    serial: &NaturalLoop,
    from_here: &[NaturalLoop],
) -> Result<(), Obstacle> {
    let goes_back = |&to: &usize| cfg.predecessors(to).iter().any(|&from| from >= to);
    let always_forks = |header| {
        let found = from_here
            .binary_search_by_key(&header, |inner| inner.header)
            .map(|position| &from_here[position]);
        found.is_ok_and(|inner| {
            let latches = || cfg.predecessors(header).iter().filter(move |&&from| from >= header);
            forks(module, cfg, inner)
                .any(|(at, _)| latches().all(|&latch| cfg.dominates(at, latch)))
        })
    };
    let all_fork = serial.blocks.iter().copied().filter(goes_back).all(always_forks);
    all_fork.then_some(()).ok_or("some iterations, or an inner loop, do only serial work")
}

fn check_gain(module: &Module, plan: Plan) -> Result<Plan, Obstacle> {
    let gains = plan.barriers(module) <= BARRIERS_PER_FORK * plan.regions.len();
    gains.then_some(plan).ok_or("the serial code would need more barriers than the forks cost")
}
