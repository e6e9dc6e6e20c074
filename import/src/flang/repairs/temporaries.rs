//! Moves each stack slot that flang has made for itself into the innermost concurrent region that
//! holds all its uses.
//!
//! ```text
//! %argument = alloca i32                      omp.taskloop %i {
//! omp.taskloop %i {                             %argument = alloca i32
//!   store %i + 1, %argument              =>     store %i + 1, %argument
//!   call @work(%argument)                       call @work(%argument)
//! }                                           }
//! ```
//!
//! flang hoists them out of constructs. Threads, tasks or lanes that shared one would race on it.

use omplower_ir::{Inst, Module, Op, Properties, Region, Value, Walk};
use rustc_hash::FxHashMap;

use super::function::{Function, temporary};
use crate::edit::move_to_entries;
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    if f.constructs.is_empty() {
        return Ok(());
    }
    let mut survey = Survey::new(f.b.module);
    survey.region(f.body);
    let homes = survey.found.into_values().filter_map(Slot::into_move).collect();
    move_to_entries(f.b.module, f.body, &homes);
    Ok(())
}

/// One walk over a function. Time counts the instructions that it has passed.
struct Survey<'m> {
    module: &'m Module,
    time: u32,
    /// The concurrent regions around the current instruction, and when each was entered.
    open: Vec<(u32, Region)>,
    found: FxHashMap<Value, Slot>,
}

struct Slot {
    inst: Inst,
    allocated: u32,
    first_use: Option<u32>,
    /// The innermost concurrent region around all uses so far, and when it was entered.
    home: Option<(u32, Region)>,
}

impl Slot {
    /// What goes and where to, unless it is at home already.
    fn into_move(self) -> Option<(Inst, Region)> {
        let (entered, home) = self.home?;
        (entered > self.allocated).then_some((self.inst, home))
    }
}

impl<'m> Survey<'m> {
    fn new(module: &'m Module) -> Self {
        Self { module, time: 0, open: Vec::new(), found: FxHashMap::default() }
    }

    fn region(&mut self, region: Region) {
        for block in self.module.reverse_postorder(region) {
            for &inst in &self.module[block].insts {
                self.inst(inst);
            }
        }
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.module[inst];
        self.time += 1;
        data.op.each_use(|value| self.note_use(value));
        if let (Op::Alloca { count, .. }, Some(slot)) = (&data.op, data.result)
            && count.is_none_or(|count| self.module.as_constant(count).is_some())
            && temporary(self.module, slot).is_some()
        {
            let allocated = self.time;
            self.found.insert(slot, Slot { inst, allocated, first_use: None, home: None });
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
