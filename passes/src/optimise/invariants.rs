//! Moves what is the same in every iteration out of loops, plain ones and constructs alike.
//!
//! ```text
//! omp.for %i {                           %base = load ptr, @descriptor
//!   %base = load ptr, @descriptor   =>   omp.for %i {
//!   %at = gep f64, %base, %i               %at = gep f64, %base, %i
//! ```
//!
//! An instruction then runs even if no iteration would have run it. So it cannot trap or raise a
//! floating-point flag, and a load is from a stack slot, a copy, a global or a
//! dereferenceable parameter. The loop neither writes that
//! nor synchronises. Nothing leaves a region that other threads run.

use cranelift_entity::SecondaryMap;
use omplower_ir::{
    Block, Build, Clause, Effects, Inst, Module, Op, Part, Properties, Region, Value, Walk,
};
use rustc_hash::FxHashMap;

use crate::analysis::{
    Analyses, Changed, Footprint, LoopId, LoopKind, LoopTree, Memory, SMALL_FRAME, is_thread_local,
};
use crate::findings::Findings;
use crate::rewrite::apply_edits;

/// How many loops outwards from its own a definition is followed.
const MOST_DEPTH: usize = 16;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> Changed {
    let (loops, memory) = (analyses.loops(module), analyses.memory(module));
    let (footprints, homes, edits, shared) = Default::default();
    let mut mover = Mover { analyses, loops, memory, footprints, homes, edits, shared };
    mover.region(module, analyses.body, None);

    let changed = apply_edits(module, analyses.body, mover.edits, |b, inst, edit| {
        if let Edit::Follow(before) = edit {
            before.into_iter().chain([inst]).for_each(|inst| b.append(inst));
        }
    });
    Changed::Placement.only_if(changed)
}

enum Edit {
    Leave,
    /// The instruction gets these before it.
    Follow(Vec<Inst>),
}

struct Mover<'a> {
    analyses: &'a Analyses,
    loops: &'a LoopTree,
    memory: &'a Memory,
    /// Of each loop with those inside it, once a load has needed one.
    footprints: Option<SecondaryMap<LoopId, Footprint>>,
    /// The innermost loop that defines each value, if any does.
    homes: FxHashMap<Value, LoopId>,
    edits: FxHashMap<Inst, Edit>,
    /// The result of each operation that has been put before an instruction.
    shared: FxHashMap<(Inst, Op), Value>,
}

impl Mover<'_> {
    /// Nothing leaves the loop `border`, or those around it.
    fn region(&mut self, module: &mut Module, region: Region, border: Option<LoopId>) {
        for block in module.reverse_postorder(region) {
            let innermost = self.loops.innermost(block);
            if let Some(home) = innermost {
                self.homes.extend(module[block].params.iter().map(|&param| (param, home)));
            }
            for inst in module[block].insts.clone() {
                if module[inst].op.is_construct() {
                    self.construct(module, inst, innermost, border);
                }
                let home = if innermost > border {
                    self.place(module, inst, block, border)
                } else {
                    innermost
                };
                self.homes.extend(module[inst].result.zip(home));
            }
        }
    }

    fn construct(
        &mut self,
        module: &mut Module,
        inst: Inst,
        innermost: Option<LoopId>,
        border: Option<LoopId>,
    ) {
        let op = &module[inst].op;
        let own = match op {
            Op::Loop(nest) => Some(self.loops.of_dimension(inst, nest.dimensions.len() - 1)),
            _ => innermost,
        };
        op.walk(&mut |part| {
            if let (Part::Def(value), Some(home)) = (part, own) {
                self.homes.insert(value, home);
            }
        });
        let border = if op.is(Properties::ELSEWHERE) { own } else { border };
        op.regions().into_iter().for_each(|region| self.region(module, region, border));
    }

    /// Moves `inst` as far out as it can go, and gives the innermost loop that is then around it.
    fn place(
        &mut self,
        module: &mut Module,
        inst: Inst,
        block: Block,
        border: Option<LoopId>,
    ) -> Option<LoopId> {
        module.settle_inst(inst);
        let loops = self.loops;
        let mut destination = None;
        for id in loops.around(block).take_while(|&id| Some(id) > border) {
            if !self.is_invariant(module, inst, id) {
                break;
            }
            if let Some(anchor) = self.entrance(module, id) {
                destination = Some((id, anchor));
            }
        }
        let (Some((left, anchor)), Some(result)) = (destination, module[inst].result) else {
            return loops.innermost(block);
        };
        let first = *self.shared.entry((anchor, module[inst].op.clone())).or_insert(result);
        module.replace_value(result, first);
        self.edits.insert(inst, Edit::Leave);
        if first == result
            && let Edit::Follow(before) =
                self.edits.entry(anchor).or_insert(Edit::Follow(Vec::new()))
        {
            before.push(inst);
        }
        loops[left].parent
    }

    fn is_invariant(&mut self, module: &Module, inst: Inst, id: LoopId) -> bool {
        let op = &module[inst].op;
        if !op.is_speculable() && !op.is_plain_load() {
            return false;
        }
        let mut varies = false;
        op.each_use(|value| varies |= self.defines(id, value) || is_thread_local(module, value));
        if varies {
            return false;
        }
        let &Op::Load { ty, address, access } = op else { return true };
        if !self.memory.is_safe_to_load(module, op) || module.layout(ty).size > SMALL_FRAME {
            return false;
        }
        let (loops, memory) = (self.loops, self.memory);
        let footprint =
            &self.footprints.get_or_insert_with(|| footprints(module, loops, memory))[id];
        !footprint.effects.intersects(Effects::SYNCHRONISES)
            && !footprint.may_write(module, memory, &memory.read_at(module, address, access))
    }

    /// Whether `value` may be defined in the loop `id`, or in one inside it.
    fn defines(&self, id: LoopId, value: Value) -> bool {
        let mut home = self.homes.get(&value).copied();
        for _ in 0..MOST_DEPTH {
            match home {
                Some(inner) if inner > id => home = self.loops[inner].parent,
                _ => return home == Some(id),
            }
        }
        true
    }

    /// The instruction that is the only way into the loop.
    fn entrance(&self, module: &Module, id: LoopId) -> Option<Inst> {
        match self.loops[id].kind {
            LoopKind::Dimension { construct, position } => (position == 0).then_some(construct),
            LoopKind::Natural { region, header } => {
                let cfg = self.analyses.cfg(module, region);
                let header = cfg.number(header)?;
                // Those that lead in come first, in reverse postorder.
                let (&entry, others) = cfg.predecessors(header).split_first()?;
                let is_only = others.first().is_some_and(|&next| cfg.dominates(header, next));
                let is_beside = self.loops.innermost(cfg.blocks()[entry]) == self.loops[id].parent;
                if is_only && is_beside {
                    module[cfg.blocks()[entry]].insts.last().copied()
                } else {
                    None
                }
            }
        }
    }
}

fn footprints(
    module: &Module,
    loops: &LoopTree,
    memory: &Memory,
) -> SecondaryMap<LoopId, Footprint> {
    let mut all: SecondaryMap<LoopId, Footprint> = SecondaryMap::with_capacity(loops.all().len());
    for id in loops.all().rev() {
        let insts = loops[id].own_blocks.iter().flat_map(|&block| &module[block].insts);
        let mut footprint = memory.footprint(module, insts.copied());
        for &child in &loops[id].children {
            footprint.absorb(memory, &all[child]);
        }
        // A construct makes and ends its copies around the iterations. Its closing barrier
        // follows them.
        if let LoopKind::Dimension { construct, .. } = loops[id].kind {
            let mut own = memory.footprint(module, [construct]);
            if !module[construct].op.clauses().any(|it| *it == Clause::CopyBarrier) {
                own.effects.remove(Effects::TEAM);
            }
            footprint.absorb(memory, &own);
        }
        all[id] = footprint;
    }
    all
}
