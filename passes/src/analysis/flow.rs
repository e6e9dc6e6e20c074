//! What follows from a region's dominator tree.

use omplower_ir::{Cfg, Inst, Module, Op};

/// A step of a depth-first walk over the dominator tree.
#[derive(Clone, Copy)]
pub(crate) enum Visit {
    Enter(usize),
    Leave,
}

/// Enters each block of `cfg` before those that it dominates, and leaves it after them.
pub(crate) fn dominator_walk(cfg: &Cfg) -> Vec<Visit> {
    let mut children = vec![Vec::new(); cfg.blocks().len()];
    for block in (1..children.len()).rev() {
        children[cfg.immediate_dominator(block)].push(block);
    }
    let (mut walk, mut stack) = (Vec::new(), vec![Visit::Enter(0)]);
    while let Some(visit) = stack.pop() {
        walk.push(visit);
        if let Visit::Enter(block) = visit {
            stack.push(Visit::Leave);
            stack.extend(children[block].iter().copied().map(Visit::Enter));
        }
    }
    walk
}

/// Marks the blocks that dominate all of `ends`, up to the first that has a mark.
pub(crate) fn mark_unavoidable(cfg: &Cfg, ends: impl Iterator<Item = usize>, marks: &mut [bool]) {
    let common = ends.reduce(|mut above, end| {
        while !cfg.dominates(above, end) {
            above = cfg.immediate_dominator(above);
        }
        above
    });
    let Some(mut block) = common else { return };
    while !std::mem::replace(&mut marks[block], true) {
        block = cfg.immediate_dominator(block);
    }
}

/// The instructions on every way to a terminator for which `is_end` holds.
pub(super) fn unavoidable_insts(module: &Module, cfg: &Cfg, is_end: fn(&Op) -> bool) -> Vec<Inst> {
    let mut marks = vec![false; cfg.blocks().len()];
    let ends = |&number: &usize| module.terminator(cfg.blocks()[number]).is_some_and(is_end);
    mark_unavoidable(cfg, (0..marks.len()).filter(ends), &mut marks);
    let blocks = cfg.blocks().iter().zip(marks).filter(|&(_, is_marked)| is_marked);
    blocks.flat_map(|(&block, _)| module[block].insts.iter().copied()).collect()
}
