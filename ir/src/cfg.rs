//! The control-flow graph of one region, and its dominator tree.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::dominators::immediate_dominators;
use crate::{Block, Module, Op, Region};

/// The blocks that a region's entry reaches, numbered in reverse postorder.
///
/// In that order every block comes after those that dominate it, and the entry is number 0.
#[derive(Clone, Debug)]
pub struct Cfg {
    blocks: Vec<Block>,
    numbers: FxHashMap<Block, usize>,
    predecessors: Vec<Vec<usize>>,
    dominators: Vec<usize>,
    /// Each block's subtree of the dominator tree, as a range of preorder positions.
    subtrees: Vec<std::ops::Range<usize>>,
}

impl Cfg {
    /// Analyses `region`, none of whose branches may leave it.
    pub fn new(module: &Module, region: Region) -> Self {
        let blocks = module.reverse_postorder(region);
        let numbers: FxHashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let numbered = |&block| module.successors(block).map(|to| numbers[&to]).collect();
        let successors: Vec<Vec<usize>> = blocks.iter().map(numbered).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (number, successors) in successors.iter().enumerate() {
            successors.iter().for_each(|&successor| predecessors[successor].push(number));
        }
        let dominators = immediate_dominators(&predecessors, &successors);
        let subtrees = subtrees(&dominators);
        Self { blocks, numbers, predecessors, dominators, subtrees }
    }

    /// The reachable blocks, in reverse postorder.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The number of `block`, if it is reachable.
    pub fn number(&self, block: Block) -> Option<usize> {
        self.numbers.get(&block).copied()
    }

    /// The block at the start of each edge into block `number`, in rising order.
    pub fn predecessors(&self, number: usize) -> &[usize] {
        &self.predecessors[number]
    }

    /// The nearest other block on every path to block `number`. The entry's is itself.
    pub fn immediate_dominator(&self, number: usize) -> usize {
        self.dominators[number]
    }

    /// Whether every path to block `below` passes through block `above`.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.subtrees[above].contains(&self.subtrees[below].start)
    }
}

#[doc(hidden)]
impl Module {
    /// The block at the end of each edge out of `block`.
    pub fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.terminator(block).into_iter().flat_map(Op::edges).map(|edge| edge.block)
    }

    /// The blocks that the entry of `region` reaches, each after those that dominate it.
    pub fn reverse_postorder(&self, region: Region) -> Vec<Block> {
        if self[region].blocks.len() == 1 {
            return self[region].blocks.clone();
        }
        let mut seen =
            FxHashSet::with_capacity_and_hasher(self[region].blocks.len(), FxBuildHasher);
        let mut order = postorder(self.entry(region), &mut seen, |block| self.successors(block));
        order.reverse();
        order
    }
}

/// What `start` reaches without passing what has been `seen`, each after all that it leads to.
pub fn postorder<T: Copy + Eq + std::hash::Hash, Next: IntoIterator<Item = T>>(
    start: T,
    seen: &mut FxHashSet<T>,
    mut successors: impl FnMut(T) -> Next,
) -> Vec<T> {
    let (mut order, mut stack) = (Vec::new(), vec![(start, false)]);
    while let Some((node, is_finished)) = stack.pop() {
        if is_finished {
            order.push(node);
        } else if seen.insert(node) {
            stack.push((node, true));
            stack.extend(successors(node).into_iter().map(|next| (next, false)));
        }
    }
    order
}

fn subtrees(dominators: &[usize]) -> Vec<std::ops::Range<usize>> {
    let mut sizes = vec![1; dominators.len()];
    for block in (1..dominators.len()).rev() {
        sizes[dominators[block]] += sizes[block];
    }
    // Each range starts as its block alone, and grows as its children are given their places.
    let mut ranges = vec![std::ops::Range { start: 0, end: 1 }; dominators.len()];
    for block in 1..dominators.len() {
        let start = ranges[dominators[block]].end;
        ranges[dominators[block]].end += sizes[block];
        ranges[block] = start..start + 1;
    }
    ranges
}
