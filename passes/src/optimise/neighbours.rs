//! Merges parallel regions that follow one another in a block.

use std::ops::Range;

use omplower_ir::{Block, Build, Builder, Cfg, Directive, Loc, Module, Region};
use rustc_hash::FxHashSet;

use super::enclose::{Plan, Uses, check_serial, team_of};
use super::{Changed, Remarks, Subject};
use crate::analysis::construct_of;

/// More would save nothing that could be measured, and make a huge function.
const MOST_REGIONS: usize = 16;

pub(super) fn run(module: &mut Module, function: &Subject, remarks: &mut Remarks) -> Changed {
    let mut found: Vec<(Region, Vec<Block>)> = Vec::new();
    for region in function.forking_regions(module) {
        let mut groups = Vec::new();
        for block in module[region].blocks.clone() {
            let ranges = find_groups(module, function, block, remarks);
            groups.extend(isolate(module, region, block, &ranges));
        }
        found.extend((!groups.is_empty()).then_some((region, groups)));
    }
    if found.is_empty() {
        return Changed::No;
    }

    let uses = Uses::new(module, module.nested_insts(function.body));
    let (mut plans, mut inside_plans) = (Vec::new(), FxHashSet::default());
    for (region, groups) in found {
        let cfg = Cfg::new(module, region);
        for number in groups.into_iter().filter_map(|block| cfg.number(block)) {
            if let Ok(plan) = Plan::new(module, &function.memory, &uses, &cfg, &[number])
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
    Changed::Yes
}

/// The positions in `block` from the first to the last region of each group that can merge.
fn find_groups(
    module: &Module,
    function: &Subject,
    block: Block,
    remarks: &mut Remarks,
) -> Vec<Range<usize>> {
    let insts = &module[block].insts;
    let forks: Vec<usize> = (0..insts.len())
        .filter(|&at| construct_of(module, insts[at], Directive::Parallel).is_some())
        .collect();
    if forks.len() < 2 {
        return Vec::new();
    }
    let teams: Vec<_> =
        forks.iter().map(|&at| team_of(module, &function.memory, insts[at])).collect();
    let joins_previous = |fork: usize| {
        let (before, own) =
            (teams[fork - 1].as_ref().map_err(|&it| it)?, teams[fork].as_ref().map_err(|&it| it)?);
        insts[forks[fork - 1] + 1..forks[fork]]
            .iter()
            .try_for_each(|&inst| check_serial(module, &function.memory, inst))?;
        if before == own { Ok(()) } else { Err("the regions may ask for different teams") }
    };
    let (mut groups, mut first) = (Vec::new(), 0);
    for fork in 1..=forks.len() {
        let verdict = (fork < forks.len()).then(|| joins_previous(fork));
        if let Some(Err(obstacle)) = verdict {
            remarks.did_not(
                module[insts[forks[fork]]].loc,
                "did not merge this region into the one before it",
                obstacle,
            );
        }
        if verdict != Some(Ok(())) || fork - first == MOST_REGIONS {
            groups.extend((fork - first > 1).then(|| forks[first]..forks[fork - 1] + 1));
            first = fork;
        }
    }
    groups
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
