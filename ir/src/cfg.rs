//! The control-flow graph of one region, and its dominator tree.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use crate::adjacency::Adjacency;
use crate::dominators::immediate_dominators;
use crate::{Block, Module, Op, Region};

/// The blocks that a region's entry reaches, numbered in reverse postorder.
///
/// In that order every block comes after those that dominate it, and the entry is number 0.
#[derive(Clone, Debug)]
pub struct Cfg {
    blocks: Vec<Block>,
    numbers: FxHashMap<Block, usize>,
    predecessors: Adjacency,
    dominators: Vec<usize>,
    /// Each block's subtree of the dominator tree, as a range of preorder positions.
    subtrees: Vec<std::ops::Range<usize>>,
}

impl Cfg {
    /// Analyses `region`, none of whose branches may leave it.
    pub fn new(module: &Module, region: Region) -> Self {
        let blocks = module.reverse_postorder(region);
        let numbers: FxHashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let mut successors = Adjacency::with_capacity(blocks.len());
        for &block in &blocks {
            successors.push(module.successors(block).map(|to| numbers[&to]));
        }
        let predecessors = successors.reversed();
        let dominators = immediate_dominators(&predecessors, &successors);
        let subtrees = subtrees(&dominators);
        Self { blocks, numbers, predecessors, dominators, subtrees }
    }

    /// The reachable blocks, in reverse postorder.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The number of `block`, if it is reachable.
    #[inline]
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
    #[inline]
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.subtrees[above].contains(&self.subtrees[below].start)
    }
}

#[doc(hidden)]
impl Module {
    /// The block at the end of each edge out of `block`.
    #[inline]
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
    let mut order = Vec::new();
    let mut stack: SmallVec<[_; 32]> = smallvec![(start, false)];
    while let Some((node, is_finished)) = stack.pop() {
        if is_finished {
            order.push(node);
        } else if seen.insert(node) {
            stack.push((node, true));
            successors(node).into_iter().for_each(|next| stack.push((next, false)));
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
