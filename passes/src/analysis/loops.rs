//! The loop tree of a function. Each dimension of a construct is a loop in it, and so is each
//! natural loop of plain blocks.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use omplower_ir::{Block, Cfg, Inst, Module, Op, Region, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Analyses, InductionVariable};

/// Deeper nests add nothing that could be proved, only time.
const MOST_DEPTH: usize = 16;

/// A loop. One inside another has the greater number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LoopId(u32);
entity_impl!(LoopId, "loop");

pub(crate) struct LoopData {
    pub kind: LoopKind,
    pub parent: Option<LoopId>,
    pub children: Vec<LoopId>,
    /// The blocks whose innermost loop this is, in any region.
    pub own_blocks: Vec<Block>,
    pub induction: Option<InductionVariable>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoopKind {
    /// Blocks of `region` that are entered only through their `header`.
    Natural {
        region: Region,
        header: Block,
    },
    Dimension {
        construct: Inst,
        position: usize,
    },
}

#[derive(Default)]
pub(crate) struct LoopTree {
    loops: PrimaryMap<LoopId, LoopData>,
    innermost: FxHashMap<Block, LoopId>,
    /// The loop of each construct's first dimension. Those of the others follow it.
    first_dimensions: FxHashMap<Inst, LoopId>,
    /// The blocks that may run twice in one run of their region, in a natural loop or not.
    cyclic: FxHashSet<Block>,
}

impl Index<LoopId> for LoopTree {
    type Output = LoopData;

    fn index(&self, id: LoopId) -> &LoopData {
        &self.loops[id]
    }
}

impl LoopTree {
    pub(super) fn new(module: &Module, analyses: &Analyses) -> Self {
        let mut tree = Self::default();
        tree.add_region(module, analyses, analyses.body, None);
        tree
    }

    /// Every loop, each before those inside it.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = LoopId> + ExactSizeIterator + use<> {
        self.loops.keys()
    }

    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        self.innermost.get(&block).copied()
    }

    /// The loop of a construct's dimension.
    pub fn of_dimension(&self, construct: Inst, position: usize) -> LoopId {
        LoopId(self.first_dimensions[&construct].0 + position as u32)
    }

    /// The nearest loops around `block`, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost(block), |&id| self[id].parent).take(MOST_DEPTH)
    }

    /// The loop's induction variable, unless `block` is its header, where that may be past its end.
    pub fn induction_in(&self, id: LoopId, block: Block) -> Option<InductionVariable> {
        match self[id].kind {
            LoopKind::Natural { header, .. } if header == block => None,
            _ => self[id].induction,
        }
    }

    /// The induction variables that are in range throughout `block`, innermost first.
    pub fn inductions(&self, block: Block) -> impl Iterator<Item = InductionVariable> {
        self.around(block).filter_map(move |id| self.induction_in(id, block))
    }

    /// Whether `block` may run more than once in one run of its region.
    pub fn repeats(&self, block: Block) -> bool {
        self.cyclic.contains(&block)
    }

    /// The natural loops of `region` itself, each before those inside it.
    pub fn natural_in(&self, module: &Module, region: Region) -> Vec<LoopId> {
        let heading = |&block: &Block| {
            let id = self.innermost(block)?;
            (self[id].kind == LoopKind::Natural { region, header: block }).then_some(id)
        };
        let mut found: Vec<LoopId> = module[region].blocks.iter().filter_map(heading).collect();
        found.sort_unstable();
        found
    }

    /// The rising numbers in `cfg` of the blocks of a natural loop, unless it and what is inside
    /// it have more than `most`.
    pub fn numbers_in(&self, id: LoopId, cfg: &Cfg, most: usize) -> Option<Vec<usize>> {
        let (mut numbers, mut pending, mut examined) = (Vec::new(), vec![id], 0);
        while let Some(id) = pending.pop() {
            let LoopData { own_blocks, children, .. } = &self[id];
            examined += own_blocks.len() + children.len();
            if examined > 16 * most {
                return None;
            }
            numbers.extend(own_blocks.iter().filter_map(|&block| cfg.number(block)));
            let is_plain = |child: &&LoopId| matches!(self[**child].kind, LoopKind::Natural { header, .. } if cfg.number(header).is_some());
            pending.extend(children.iter().filter(is_plain));
        }
        numbers.sort_unstable();
        (numbers.len() <= most).then_some(numbers)
    }

    fn add_region(
        &mut self,
        module: &Module,
        analyses: &Analyses,
        region: Region,
        outer: Option<LoopId>,
    ) {
        if let [block] = module[region].blocks[..] {
            return self.add_block(module, analyses, block, outer);
        }
        let cfg = analyses.cfg(module, region);
        let headers = enclosing_headers(&cfg);
        let mut loop_of: Vec<Option<LoopId>> = Vec::with_capacity(headers.len());
        // A cycle's blocks all lie, in reverse postorder, between the ends of its backward edges.
        let mut cyclic_until = 0;
        for (number, &block) in cfg.blocks().iter().enumerate() {
            let mut innermost = headers[number].map_or(outer, |header| loop_of[header]);
            if latches(&cfg, number).next().is_some() {
                let induction = InductionVariable::of_header(module, &cfg, number);
                innermost = Some(self.add_loop(
                    LoopKind::Natural { region, header: block },
                    innermost,
                    induction,
                ));
            }
            loop_of.push(innermost);
            cyclic_until =
                cyclic_until.max(cfg.predecessors(number).last().map_or(0, |&from| from + 1));
            if number < cyclic_until {
                self.cyclic.insert(block);
            }
            self.add_block(module, analyses, block, innermost);
        }
    }

    fn add_block(
        &mut self,
        module: &Module,
        analyses: &Analyses,
        block: Block,
        innermost: Option<LoopId>,
    ) {
        if let Some(id) = innermost {
            self.innermost.insert(block, id);
            self.loops[id].own_blocks.push(block);
        }
        for &construct in module[block].insts.iter().filter(|&&it| module[it].op.is_construct()) {
            let mut inner = innermost;
            if let Op::Loop(nest) = &module[construct].op {
                self.first_dimensions.insert(construct, self.loops.next_key());
                for (position, &dimension) in nest.dimensions.iter().enumerate() {
                    let induction = InductionVariable::of_dimension(module, dimension);
                    inner = Some(self.add_loop(
                        LoopKind::Dimension { construct, position },
                        inner,
                        induction,
                    ));
                }
            }
            for region in module[construct].op.regions() {
                self.add_region(module, analyses, region, inner);
            }
        }
    }

    fn add_loop(
        &mut self,
        kind: LoopKind,
        parent: Option<LoopId>,
        induction: Option<InductionVariable>,
    ) -> LoopId {
        let (children, own_blocks) = Default::default();
        let id = self.loops.push(LoopData { kind, parent, children, own_blocks, induction });
        if let Some(parent) = parent {
            self.loops[parent].children.push(id);
        }
        id
    }
}

/// The blocks that go back to `header`, and that it dominates.
pub(crate) fn latches(cfg: &Cfg, header: usize) -> impl Iterator<Item = usize> {
    cfg.predecessors(header).iter().copied().filter(move |&from| cfg.dominates(header, from))
}

/// For each block, the header of the innermost natural loop that holds it and that it does not head.
///
/// Inner loops are found first, and then count as their headers, so no block is passed twice.
fn enclosing_headers(cfg: &Cfg) -> Vec<Option<usize>> {
    let mut headers = vec![None; cfg.blocks().len()];
    let mut merged_into: Vec<usize> = (0..headers.len()).collect();
    for header in (0..headers.len()).rev() {
        let mut pending: Vec<usize> = latches(cfg, header).collect();
        while let Some(mut block) = pending.pop() {
            while merged_into[block] != block {
                merged_into[block] = merged_into[merged_into[block]];
                block = merged_into[block];
            }
            if block != header {
                (headers[block], merged_into[block]) = (Some(header), header);
                pending.extend(cfg.predecessors(block));
            }
        }
    }
    headers
}
