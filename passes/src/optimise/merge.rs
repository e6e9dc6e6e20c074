//! Merges parallel regions that follow one another in a block.
//!
//! ```text
//! omp.parallel { A }            omp.parallel {
//! serial code             =>      omp.block { A };  omp.barrier
//! omp.parallel { B }              omp.masked { serial code };  omp.barrier
//!                                 omp.block { B }
//! ```
//!
//! The regions and the code between them meet the conditions of [`enclose`](super::enclose).

use std::ops::Range;

use omplower_ir::{Block, Build, Builder, Cfg, Directive, Loc, Module, Region};
use rustc_hash::FxHashSet;

use super::enclose::{DIFFERENT_TEAMS, Plan, check_serial, team_of};
use crate::analysis::{Analyses, Changed, construct_of};
use crate::findings::{Findings, Obstacle};

/// More would save nothing that could be measured, and make a huge function.
const MOST_REGIONS: usize = 16;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let mut found: Vec<(Region, Vec<Block>)> = Vec::new();
    for region in analyses.forking_regions(module) {
        let mut groups = Vec::new();
        for block in module[region].blocks.clone() {
            let ranges = find_groups(module, analyses, block, remarks);
            if !ranges.is_empty() {
                groups.extend(isolate(module, region, block, &ranges));
            }
        }
        if !groups.is_empty() {
            found.push((region, groups));
        }
    }
    if found.is_empty() {
        return Changed::Nothing;
    }

    let (mut plans, mut inside_plans) = (Vec::new(), FxHashSet::default());
    for (region, groups) in found {
        // Isolating the groups has added blocks, and changed nothing else.
        let cfg = Cfg::new(module, region);
        for number in groups.into_iter().filter_map(|block| cfg.number(block)) {
            if let Ok(plan) = Plan::new(module, analyses, &cfg, &[number])
                && !inside_plans.contains(&region)
            {
                plan.regions[1..].iter().for_each(|&it| {
                    remarks.did(module[it].loc, "merged this region into the one before it")
                });
                inside_plans.extend(plan.inner_regions(module));
                plans.push((region, plan));
            }
        }
    }
    Plan::apply_all(module, plans);
    Changed::Everything
}

/// The positions in `block` from the first to the last region of each group that can merge.
fn find_groups(
    module: &Module,
    analyses: &Analyses,
    block: Block,
    remarks: &mut Findings,
) -> Vec<Range<usize>> {
    let insts = &module[block].insts;
    let forks: Vec<usize> = (0..insts.len())
        .filter(|&at| construct_of(module, insts[at], Directive::Parallel).is_some())
        .collect();
    if forks.len() < 2 {
        return Vec::new();
    }
    let teams: Vec<_> = forks.iter().map(|&at| team_of(module, analyses, insts[at])).collect();
    let check_joins_previous = |fork: usize| -> Result<(), Obstacle> {
        let (before, own) = (teams[fork - 1].clone()?, teams[fork].clone()?);
        let serial = &insts[forks[fork - 1] + 1..forks[fork]];
        serial.iter().try_for_each(|&inst| check_serial(module, analyses, inst))?;
        if before == own { Ok(()) } else { Err(DIFFERENT_TEAMS.into()) }
    };
    // Each is a run of positions in `forks`.
    let mut groups: Vec<Range<usize>> = Vec::from([Range { start: 0, end: 1 }]);
    for fork in 1..forks.len() {
        let last = groups.len() - 1;
        match check_joins_previous(fork) {
            Ok(()) if groups[last].len() < MOST_REGIONS => groups[last].end += 1,
            Ok(()) => groups.push(fork..fork + 1),
            Err(obstacle) => {
                let what = "did not merge this region into the one before it";
                remarks.did_not(module[insts[forks[fork]]].loc, what, obstacle);
                groups.push(fork..fork + 1);
            }
        }
    }
    groups.retain(|group| group.len() > 1);
    groups.into_iter().map(|group| forks[group.start]..forks[group.end - 1] + 1).collect()
}

/// Gives each of `ranges` a block of its own.
fn isolate(
    module: &mut Module,
    region: Region,
    block: Block,
    ranges: &[Range<usize>],
) -> Vec<Block> {
    let insts = std::mem::take(&mut module[block].insts);
    let b = &mut Builder::new(module, region, Loc::default());
    b.switch_to(block);
    let (mut done, mut groups) = (0, Vec::new());
    for range in ranges {
        let (group, rest) = (b.block("regions", &[]), b.block("joined", &[]));
        b.cursor().loc = b.module()[insts[range.start]].loc;
        for (part, next) in [(&insts[done..range.start], group), (&insts[range.clone()], rest)] {
            part.iter().for_each(|&inst| b.append(inst));
            b.jump(next, &[]);
            b.switch_to(next);
        }
        groups.push(group);
        done = range.end;
    }
    insts[done..].iter().for_each(|&inst| b.append(inst));
    groups
}
