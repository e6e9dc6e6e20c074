//! Dominance frontiers, within a budget. Each method gives `None` once that is spent.

use omplower_ir::Cfg;
use rustc_hash::FxHashSet;

/// A parameter of a block that more edges enter would need too many arguments.
const MOST_PREDECESSORS: usize = 128;

pub(super) struct Frontiers<'g> {
    cfg: &'g Cfg,
    /// For each block, the joins at which its dominance ends.
    joins: Vec<Vec<usize>>,
}

impl<'g> Frontiers<'g> {
    pub fn new(cfg: &'g Cfg, budget: &mut usize) -> Option<Self> {
        let mut joins: Vec<Vec<usize>> = vec![Vec::new(); cfg.blocks().len()];
        for join in 1..joins.len() {
            for &from in cfg.predecessors(join) {
                let mut above = from;
                while above != cfg.immediate_dominator(join) && joins[above].last() != Some(&join) {
                    *budget = budget.checked_sub(1)?;
                    joins[above].push(join);
                    above = cfg.immediate_dominator(above);
                }
            }
        }
        Some(Self { cfg, joins })
    }

    /// The joins at which paths from different ones of `blocks`, or of these joins, first meet.
    pub fn iterated(
        &self,
        blocks: impl Iterator<Item = usize>,
        budget: &mut usize,
    ) -> Option<Vec<usize>> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<usize> = blocks.collect();
        pending.dedup();
        while let Some(block) = pending.pop() {
            for &join in &self.joins[block] {
                let is_new = seen.insert(join);
                let edges = if is_new { self.cfg.predecessors(join).len() } else { 1 };
                if edges > MOST_PREDECESSORS {
                    return None;
                }
                *budget = budget.checked_sub(edges)?;
                if is_new {
                    found.push(join);
                    pending.push(join);
                }
            }
        }
        Some(found)
    }
}
