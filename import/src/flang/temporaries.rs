//! Stack slots that the compiler made for itself, and where they belong.
//!
//! flang hoists them out of constructs. Threads, tasks or lanes that shared one would race on it,
//! so each moves into the innermost concurrent region that holds all its uses.

use omplower_ir::{Block, Inst, InstData, Module, Op, Properties, Region, Value, ValueDef, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flang::descriptor::Descriptor;
use crate::mlir::importer::Importer;

/// The temporaries of the function that is being converted.
#[derive(Default)]
pub struct Temporaries {
    pub slots: FxHashSet<Value>,
    /// Those that describe a contiguous array for as long as they live.
    pub arrays: FxHashMap<Value, Descriptor>,
}

impl Importer<'_> {
    /// Counts as temporaries the variables of each Fortran `block` in the `body` of a simd loop.
    ///
    /// flang hoists those too. A block starts by saving the stack, and its declarations follow.
    pub fn adopt_block_variables(&mut self, body: Region) {
        let (module, slots) = (&self.module, &mut self.temporaries.slots);
        let insts = module.nested_insts(body);
        let Some(start) = insts.iter().map(|&inst| &module[inst]).find(|it| it.op == Op::StackSave)
        else {
            return;
        };
        for &inst in &insts {
            module[inst].op.each_use(|value| {
                if let ValueDef::Result(inst) = module.def(value)
                    && let InstData { op: Op::Alloca { .. }, loc, .. } = module[inst]
                    && loc.file == start.loc.file
                    && loc.line > start.loc.line
                {
                    slots.insert(value);
                }
            });
        }
    }

    /// Moves the temporaries of a finished function or recipe step to their regions.
    pub fn sink_temporaries(&mut self, body: Region) {
        let Temporaries { slots, .. } = std::mem::take(&mut self.temporaries);
        if slots.is_empty() {
            return;
        }
        let mut survey = Survey::new(&self.module, &slots);
        survey.region(body);

        let mut moves: Vec<_> = survey.found.into_values().filter_map(Slot::into_move).collect();
        moves.sort_unstable();
        let moved: FxHashSet<Inst> = moves.iter().map(|&(_, inst, _)| inst).collect();
        for block in moves.iter().map(|&(_, _, block)| block).collect::<FxHashSet<_>>() {
            self.module[block].insts.retain(|inst| !moved.contains(inst));
        }
        for group in moves.chunk_by(|a, b| a.0 == b.0) {
            let entry = self.module.entry(group[0].0);
            self.module[entry].insts.splice(..0, group.iter().map(|&(_, inst, _)| inst));
        }
    }
}

/// One walk over a function. Time counts the instructions that it has passed.
struct Survey<'m> {
    module: &'m Module,
    slots: &'m FxHashSet<Value>,
    time: u32,
    /// The concurrent regions around the current instruction, and when each was entered.
    open: Vec<(u32, Region)>,
    found: FxHashMap<Value, Slot>,
}

struct Slot {
    inst: Inst,
    block: Block,
    allocated: u32,
    first_use: Option<u32>,
    /// The innermost concurrent region around all uses so far, and when it was entered.
    home: Option<(u32, Region)>,
}

impl Slot {
    /// Where it goes, what goes and where from, unless it is at home already.
    fn into_move(self) -> Option<(Region, Inst, Block)> {
        let (entered, home) = self.home?;
        (entered > self.allocated).then_some((home, self.inst, self.block))
    }
}

impl<'m> Survey<'m> {
    fn new(module: &'m Module, slots: &'m FxHashSet<Value>) -> Self {
        Self { module, slots, time: 0, open: Vec::new(), found: FxHashMap::default() }
    }

    fn region(&mut self, region: Region) {
        for block in self.module.reverse_postorder(region) {
            for &inst in &self.module[block].insts {
                self.inst(inst, block);
            }
        }
    }

    fn inst(&mut self, inst: Inst, block: Block) {
        let data = &self.module[inst];
        self.time += 1;
        data.op.each_use(|value| self.note_use(value));
        if let (Op::Alloca { count, .. }, Some(slot)) = (&data.op, data.result)
            && count.is_none_or(|count| self.module.as_constant(count).is_some())
            && self.slots.contains(&slot)
        {
            let allocated = self.time;
            self.found.insert(slot, Slot { inst, block, allocated, first_use: None, home: None });
        }
        if data.op.is_construct() {
            for region in data.op.regions() {
                let depth = self.open.len();
                self.time += 1;
                self.open.extend(is_concurrent(&data.op).then_some((self.time, region)));
                self.region(region);
                self.open.truncate(depth);
            }
        }
    }

    fn note_use(&mut self, value: Value) {
        if let Some(slot) = self.found.get_mut(&value) {
            // A region that is open now, and was at the first use, holds every use in between.
            let first_use = *slot.first_use.get_or_insert(self.time);
            let around_all = self.open.partition_point(|&(entered, _)| entered <= first_use);
            slot.home = self.open[..around_all].last().copied();
        }
    }
}

/// Whether several runs of a region of `op` can overlap within one run of the code around it.
fn is_concurrent(op: &Op) -> bool {
    matches!(op, Op::Loop(_)) || op.is(Properties::ELSEWHERE)
}
