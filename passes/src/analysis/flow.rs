//! Shapes in a region's control flow.

use omplower_ir::{Block, Cfg, Module, Region};
use rustc_hash::FxHashSet;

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

/// A loop that is entered only through its header. All are block numbers.
pub(crate) struct NaturalLoop {
    pub header: usize,
    /// In rising order, so the header is first.
    pub blocks: Vec<usize>,
}

/// The natural loops of at most `most` blocks, each before those inside it.
pub(crate) fn natural_loops(cfg: &Cfg, most: usize) -> Vec<NaturalLoop> {
    let of_header = |header| {
        let is_latch = |&from: &usize| cfg.dominates(header, from);
        let latches: Vec<usize> =
            cfg.predecessors(header).iter().copied().filter(is_latch).collect();
        let (mut members, mut pending) = (FxHashSet::from_iter([header]), latches.clone());
        while let Some(block) = pending.pop().filter(|_| members.len() <= most) {
            if members.insert(block) {
                pending.extend(cfg.predecessors(block).iter().take(2 * most));
            }
        }
        let mut blocks: Vec<usize> = members.into_iter().collect();
        blocks.sort_unstable();
        let is_whole = blocks.iter().all(|&block| cfg.predecessors(block).len() <= 2 * most);
        (!latches.is_empty() && blocks.len() <= most && is_whole)
            .then_some(NaturalLoop { header, blocks })
    };
    (0..cfg.blocks().len()).filter_map(of_header).collect()
}

/// The blocks of `region` that may run more than once in one run of it.
pub(crate) fn on_cycles(module: &Module, region: Region) -> FxHashSet<Block> {
    let mut found = FxHashSet::default();
    if module[region].blocks.len() > 1 {
        // A cycle's blocks all lie, in reverse postorder, between the ends of its backward edges.
        let (cfg, mut until) = (Cfg::new(module, region), 0);
        for (number, &block) in cfg.blocks().iter().enumerate() {
            until = until.max(cfg.predecessors(number).last().map_or(0, |&from| from + 1));
            if number < until {
                found.insert(block);
            }
        }
    }
    found
}
