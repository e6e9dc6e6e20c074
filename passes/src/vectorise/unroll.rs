//! Unrolls the short loops of a trial, so that the small arrays that they index become values.
//!
//! ```text
//! for %k in 0..3 { d[%k] = p[%k] - q[%k] }   =>   d[0] = p[0] - q[0];  d[1] = ..;  d[2] = ..
//! ```

use omplower_ir::{Block, Inst, Module, Op, Region, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cost::constant_trips;
use crate::analysis::{Analyses, Changed, LoopId, Root};
use crate::findings::Findings;

/// A loop with fewer iterations does not fill a vector.
pub(super) const FEWEST_TRIPS: i128 = 8;
/// A longer one is unrolled only for the sake of a local array or a table. This is 3 by 3 by 3.
pub(super) const MOST_TRIPS: i128 = 27;
/// Of one unrolled loop, and of the trial.
const MOST_INSTS: usize = 1500;
const MOST_IN_ALL: usize = 6000;
const MOST_BLOCKS: usize = 32;

struct ShortLoop {
    /// The header comes first.
    blocks: Vec<Block>,
    entry: Block,
    latch: usize,
    trips: usize,
}

pub(super) fn run(module: &mut Module, trial: &Analyses, _: &mut Findings) -> Changed {
    let mut room = MOST_IN_ALL.saturating_sub(module.insts(trial.body).count());
    let (loops, mut short, mut waiting) = (trial.loops(module), Vec::new(), FxHashSet::default());
    for id in loops.all().rev() {
        // A loop waits for the next round if one inside it is unrolled in this one.
        let found = if waiting.contains(&id) { None } else { ShortLoop::of(module, trial, id) };
        let Some(found) = found else { continue };
        let size = found.trips
            * found.blocks.iter().map(|&block| module[block].insts.len()).sum::<usize>();
        if size <= room.min(MOST_INSTS) {
            room -= size;
            short.push(found);
            waiting.extend(std::iter::successors(loops[id].parent, |&outer| loops[outer].parent));
        }
    }
    short.iter().for_each(|it| it.unroll(module, trial.body));
    module[trial.body].blocks = module.reverse_postorder(trial.body);
    Changed::Everything.only_if(!short.is_empty())
}

impl ShortLoop {
    fn of(module: &Module, trial: &Analyses, id: LoopId) -> Option<Self> {
        let (cfg, loops, memory) =
            (trial.cfg(module, trial.body), trial.loops(module), trial.memory(module));
        let trips = constant_trips(module, loops[id].induction?)
            .filter(|it| (0..=MOST_TRIPS).contains(it))?;
        let numbers = loops.numbers_in(id, &cfg, MOST_BLOCKS)?;
        let &[entry, latch] = cfg.predecessors(numbers[0]) else { return None };
        let blocks: Vec<Block> = numbers.iter().map(|&number| cfg.blocks()[number]).collect();
        let stays_inside =
            |&block: &Block| module.successors(block).all(|next| blocks.contains(&next));
        let reads_small_array = |&inst: &Inst| match module[inst].op {
            Op::Load { address, .. } | Op::Store { address, .. }
                if matches!(module.defining_op(address), Some(Op::Gep { .. })) =>
            {
                match memory.root(module, address) {
                    Root::Slot(_) => true,
                    Root::Global(symbol) => module.global(symbol).is_some_and(|it| it.constant),
                    _ => false,
                }
            }
            _ => false,
        };
        let insts = || blocks.iter().flat_map(|&block| &module[block].insts);
        let is_wanted = if loops[id].children.is_empty() {
            trips < FEWEST_TRIPS || insts().any(reads_small_array)
        } else {
            // The inner loops of a small triangular nest then have constant bounds.
            let is_triangular = |&inner: &LoopId| {
                let bounds = loops[inner].induction.map(|it| it.bounds());
                bounds.is_some_and(|bounds| {
                    bounds.into_iter().any(|it| is_defined_in(module, &blocks, it))
                })
            };
            trips < FEWEST_TRIPS
                && insts().any(reads_small_array)
                && loops[id].children.iter().all(is_triangular)
        };
        if !is_wanted
            || !blocks[1..].iter().all(stays_inside)
            || module.successors(blocks[0]).filter(|it| blocks.contains(it)).count() != 1
        {
            return None;
        }
        let latch = numbers.iter().position(|&number| number == latch)?;
        Some(Self { blocks, entry: cfg.blocks()[entry], latch, trips: trips as usize })
    }

    /// Puts the copies before the header, which stays for what it defines, and only leaves.
    fn unroll(&self, module: &mut Module, region: Region) {
        let (header, test) = (self.blocks[0], last_of(module, self.blocks[0]));
        let Op::Branch { then, otherwise, .. } = module.take_op(test) else {
            unreachable!("a counted loop starts with a test")
        };
        module[test].op = Op::Jump { to: then, hints: None };
        let template = module.new_region(&[]);
        module[template].blocks = self.blocks.clone();

        let (mut before, mut target) = (self.entry, header);
        for _ in 0..self.trips {
            let copy = module.clone_region(template, &mut FxHashMap::default());
            let blocks = std::mem::take(&mut module[copy].blocks);
            redirect(module, before, target, blocks[0]);
            (before, target) = (blocks[self.latch], blocks[0]);
            let back = last_of(module, before);
            if let Op::Jump { hints, .. } | Op::Branch { hints, .. } = &mut module[back].op {
                *hints = None;
            }
            module[region].blocks.extend(blocks);
        }
        redirect(module, before, target, header);
        module[test].op = Op::Jump { to: otherwise, hints: None };
    }
}

fn is_defined_in(module: &Module, blocks: &[Block], value: Value) -> bool {
    blocks.iter().any(|&block| {
        module[block].params.contains(&value)
            || module[block].insts.iter().any(|&inst| module[inst].result == Some(value))
    })
}

fn redirect(module: &mut Module, from: Block, old: Block, new: Block) {
    let last = last_of(module, from);
    module[last].op.edges_mut().filter(|edge| edge.block == old).for_each(|edge| edge.block = new);
}

fn last_of(module: &Module, block: Block) -> Inst {
    *module[block].insts.last().expect("a block ends in a terminator")
}
