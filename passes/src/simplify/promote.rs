//! Promotes scalar stack slots and private copies to values.
//!
//! ```text
//! %x = alloca i64
//! store %n, %x                 =>      omp.parallel { call @use(%n) }
//! omp.parallel {
//!   %v = load i64, %x
//!   call @use(%v)
//! }
//! ```
//!
//! The slot is only loaded from and stored to, by its own type. Only the thread that owns it stores
//! to it, and no task other than its own loads from it.
//!
//! A `lastprivate` or `linear` copy keeps its stores, which its construct reads.
//!
//! No value can leave a region, so a slot is promoted in each region that stores to it, and
//! those must not nest. Loads further in see the value at their construct, which is how a
//! parallel region comes to capture a read-only variable by value.

use indexmap::IndexMap;
use omplower_ir::{
    Binding, Block, Cfg, Clause, Constant, Description, Holds, Inst, Module, Op, Properties,
    Region, Storage, Type, Value, Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::frontiers::Frontiers;
use crate::analysis::{Analyses, Changed, Visit, dominator_walk, is_thread_local};
use crate::findings::Findings;

/// How many edges, for each block and store of a region, may be examined to place phis. Some
/// shapes of control flow would take quadratic time, so their slots are left to LLVM.
const MOST_EDGES_EACH: usize = 64;
/// A larger value would take stack again in every region that captures it.
const WIDEST_REGISTER: u64 = 64;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, findings: &mut Findings) -> Changed {
    // Only blocks that can be reached are followed.
    super::unreachable::run(module, analyses, findings);
    let (mut promoter, body) = (Promoter::default(), analyses.body);
    promoter.declare(module, body, Depth::default());
    if promoter.slots.is_empty() && analyses.constructs(module).is_empty() {
        return Changed::Nothing;
    }
    promoter.find_uses(module, body, Depth::default());
    promoter.follow(module, analyses, body);
    promoter.find_live_definitions();
    if module.has_variables() {
        promoter.describe_values(module, body);
    }
    promoter.rewrite(module, body);
    Changed::Instructions
}

/// How many constructs lie around a region that run it on other threads, or later.
#[derive(Clone, Copy, Default, PartialEq)]
struct Depth {
    forks: u32,
    tasks: u32,
}

impl Depth {
    fn inside(self, op: &Op) -> Self {
        Self {
            forks: self.forks + u32::from(op.is(Properties::ELSEWHERE)),
            tasks: self.tasks + u32::from(op.is(Properties::DEFERRED)),
        }
    }
}

struct Slot {
    ty: Type,
    depth: Depth,
    /// The region in each run of which it starts undefined. A copy outlasts a loop's iterations.
    fresh_in: Option<Region>,
    is_promotable: bool,
    keeps_stores: bool,
    /// The last block in which a store to it was found.
    stored_in: Option<Block>,
    /// Whether a load may see what another block has stored.
    crosses_blocks: bool,
    /// Whether a region that stores to it is being followed.
    is_open: bool,
    current: Definition,
}

/// What a slot holds.
#[derive(Clone, Copy)]
enum Definition {
    /// Something stored before the region began.
    Unknown,
    Undefined,
    Value(Value),
    /// The parameter with this index in [`Promoter::phis`].
    Phi(usize),
}

/// A parameter that a block may need for a slot: a phi node.
struct Phi {
    slot: usize,
    block: Block,
    incoming: Vec<(Block, Definition)>,
    is_live: bool,
}

#[derive(Default)]
struct Promoter {
    slots: Vec<Slot>,
    by_address: FxHashMap<Value, usize>,
    /// For each region, the slots that it stores to and the blocks in which it does.
    stores: FxHashMap<Region, Vec<(usize, Block)>>,
    loads: Vec<(Value, usize, Definition)>,
    phis: Vec<Phi>,
}

impl Promoter {
    fn declare(&mut self, module: &Module, region: Region, depth: Depth) {
        for inst in module.insts(region) {
            let op = &module[inst].op;
            let mut add = |address, ty: Type, depth, fresh_in, keeps_stores| {
                if module.lane_type(ty).is_scalar() {
                    self.by_address.insert(address, self.slots.len());
                    self.slots.push(Slot {
                        ty,
                        depth,
                        fresh_in,
                        is_promotable: true,
                        keeps_stores,
                        stored_in: None,
                        crosses_blocks: false,
                        is_open: false,
                        current: Definition::Unknown,
                    });
                }
            };
            if let (&Op::Alloca { ty, count: None, .. }, Some(address)) = (op, module[inst].result)
            {
                add(address, ty, depth, Some(region), false);
            } else if op.is_construct() {
                let fresh_in =
                    if let Op::Construct(construct) = op { construct.body } else { None };
                for (address, ty) in op.clauses().filter_map(plain_private) {
                    add(address, ty, depth.inside(op), fresh_in, false);
                }
                for (address, ty) in op.clauses().filter_map(plain_last) {
                    add(address, ty, depth.inside(op), None, true);
                }
                for inner in op.regions() {
                    self.declare(module, inner, depth.inside(op));
                }
            }
        }
    }

    fn find_uses(&mut self, module: &Module, region: Region, depth: Depth) {
        for &block in &module[region].blocks {
            for &inst in &module[block].insts {
                let op = &module[inst].op;
                match *op {
                    Op::Load { ty, address, access } if access.is_plain() => {
                        if let Some(&slot) = self.by_address.get(&address) {
                            let slot = &mut self.slots[slot];
                            slot.is_promotable &= slot.ty == ty && slot.depth.tasks == depth.tasks;
                            slot.is_promotable &=
                                slot.depth == depth || module.layout(ty).size <= WIDEST_REGISTER;
                            slot.crosses_blocks |= slot.stored_in != Some(block);
                        }
                    }
                    Op::Store { value, address, access } if access.is_plain() => {
                        self.keep_in_memory(value);
                        if let Some(&slot) = self.by_address.get(&address) {
                            let Slot { ty, depth: owner, .. } = self.slots[slot];
                            // A thread-local address would mean another where another thread loads it.
                            if ty != module.ty(value)
                                || owner != depth
                                || is_thread_local(module, value)
                            {
                                self.slots[slot].is_promotable = false;
                            }
                            self.slots[slot].stored_in = Some(block);
                            self.stores.entry(region).or_default().push((slot, block));
                        }
                    }
                    Op::Loop(_) | Op::Construct(_) => {
                        for clause in op.clauses().filter(|it| plain_private(it).is_none()) {
                            clause.each_use(|value| self.keep_in_memory(value));
                        }
                    }
                    _ => op.each_use(|value| self.keep_in_memory(value)),
                }
                if op.is_construct() {
                    for inner in op.regions() {
                        self.find_uses(module, inner, depth.inside(op));
                    }
                }
            }
        }
    }

    fn keep_in_memory(&mut self, address: Value) {
        if let Some(&slot) = self.by_address.get(&address) {
            self.slots[slot].is_promotable = false;
        }
    }

    /// Finds the definition that each load in `region` sees.
    fn follow(&mut self, module: &Module, analyses: &Analyses, region: Region) {
        let mut stores = self.stores.remove(&region).unwrap_or_default();
        stores.retain(|&(slot, _)| self.slots[slot].is_promotable);
        stores.sort_by_key(|&(slot, _)| slot);
        let stored: Vec<usize> =
            stores.chunk_by(|a, b| a.0 == b.0).map(|chunk| chunk[0].0).collect();
        for &slot in &stored {
            let slot = &mut self.slots[slot];
            if slot.is_open {
                slot.is_promotable = false;
            }
            slot.is_open = true;
            slot.current = if slot.fresh_in == Some(region) {
                Definition::Undefined
            } else {
                Definition::Unknown
            };
        }

        if let [block] = module[region].blocks[..] {
            self.follow_block(module, analyses, block, &mut Vec::new());
        } else {
            self.follow_graph(module, analyses, &analyses.cfg(module, region), &stores);
        }
        for slot in stored {
            (self.slots[slot].is_open, self.slots[slot].current) = (false, Definition::Unknown);
        }
    }

    fn follow_graph(
        &mut self,
        module: &Module,
        analyses: &Analyses,
        cfg: &Cfg,
        stores: &[(usize, Block)],
    ) {
        let phis_at = self.place_phis(cfg, stores);
        let (mut overwritten, mut marks) = (Vec::<(usize, Definition)>::new(), Vec::new());
        for visit in dominator_walk(cfg) {
            let Visit::Enter(number) = visit else {
                for (slot, before) in overwritten.drain(marks.pop().unwrap_or(0)..).rev() {
                    self.slots[slot].current = before;
                }
                continue;
            };
            marks.push(overwritten.len());
            for &phi in &phis_at[number] {
                self.define(self.phis[phi].slot, Definition::Phi(phi), &mut overwritten);
            }
            let block = cfg.blocks()[number];
            self.follow_block(module, analyses, block, &mut overwritten);
            for &phi in module
                .successors(block)
                .filter_map(|next| cfg.number(next))
                .flat_map(|next| &phis_at[next])
            {
                let phi = &mut self.phis[phi];
                phi.incoming.push((block, self.slots[phi.slot].current));
            }
        }
    }

    fn follow_block(
        &mut self,
        module: &Module,
        analyses: &Analyses,
        block: Block,
        overwritten: &mut Vec<(usize, Definition)>,
    ) {
        for &inst in &module[block].insts {
            match (&module[inst].op, self.accessed_slot(module, inst)) {
                (&Op::Store { value, .. }, Some(slot)) => {
                    self.define(slot, Definition::Value(value), overwritten)
                }
                (_, Some(slot)) => self
                    .loads
                    .extend(module[inst].result.map(|load| (load, slot, self.slots[slot].current))),
                (op, None) if op.is_construct() => {
                    op.regions().into_iter().for_each(|inner| self.follow(module, analyses, inner))
                }
                _ => {}
            }
        }
    }

    fn define(
        &mut self,
        slot: usize,
        definition: Definition,
        overwritten: &mut Vec<(usize, Definition)>,
    ) {
        overwritten.push((slot, std::mem::replace(&mut self.slots[slot].current, definition)));
    }

    /// Gives each slot a phi in the iterated dominance frontier of its stores.
    fn place_phis(&mut self, cfg: &Cfg, stores: &[(usize, Block)]) -> Vec<Vec<usize>> {
        let mut phis_at = vec![Vec::new(); cfg.blocks().len()];
        let mut budget = MOST_EDGES_EACH * (phis_at.len() + stores.len());
        let mut frontiers = None;
        for chunk in stores.chunk_by(|a, b| a.0 == b.0) {
            let slot = chunk[0].0;
            if !self.slots[slot].crosses_blocks {
                continue;
            }
            let frontiers = frontiers.get_or_insert_with(|| Frontiers::new(cfg, &mut budget));
            let blocks = chunk.iter().filter_map(|&(_, block)| cfg.number(block));
            let joins = frontiers.as_ref().and_then(|it| it.iterated(blocks, &mut budget));
            self.slots[slot].is_promotable &= joins.is_some();
            for join in joins.into_iter().flatten() {
                phis_at[join].push(self.phis.len());
                let block = cfg.blocks()[join];
                self.phis.push(Phi { slot, block, incoming: Vec::new(), is_live: false });
            }
        }
        phis_at
    }

    /// Marks the phis that loads need, and gives up the slots whose unknown content they need.
    fn find_live_definitions(&mut self) {
        let mut pending: Vec<(usize, Definition)> =
            self.loads.iter().map(|&(_, slot, seen)| (slot, seen)).collect();
        while let Some((slot, definition)) = pending.pop() {
            match definition {
                Definition::Unknown => self.slots[slot].is_promotable = false,
                Definition::Phi(phi) if !std::mem::replace(&mut self.phis[phi].is_live, true) => {
                    pending.extend(
                        self.phis[phi].incoming.iter().map(|&(_, incoming)| (slot, incoming)),
                    );
                }
                _ => {}
            }
        }
    }

    /// Lets a debugger show each variable that is about to lose its slot, if it is assigned just once.
    fn describe_values(&self, module: &mut Module, body: Region) {
        let mut stored: IndexMap<Value, Option<Value>, FxBuildHasher> = IndexMap::default();
        for inst in module.nested_insts(body) {
            if let (&Op::Store { value, address, .. }, Some(slot)) =
                (&module[inst].op, self.accessed_slot(module, inst))
                && !self.slots[slot].keeps_stores
            {
                stored.entry(address).and_modify(|only| *only = None).or_insert(Some(value));
            }
        }
        for (address, value) in
            stored.into_iter().filter_map(|(address, value)| Some((address, value?)))
        {
            for Description { variable, .. } in module
                .descriptions(address)
                .to_vec()
                .into_iter()
                .filter(|it| it.holds == Holds::Address)
            {
                module.add_description(value, Description { variable, holds: Holds::Value });
            }
        }
    }

    fn rewrite(&self, module: &mut Module, body: Region) {
        let is_needed = |phi: &Phi| phi.is_live && self.slots[phi.slot].is_promotable;
        let param_of =
            |phi: &Phi| is_needed(phi).then(|| module.new_param(self.slots[phi.slot].ty));
        let params: Vec<Option<Value>> = self.phis.iter().map(param_of).collect();
        let value_of = |module: &mut Module, slot: usize, definition| match definition {
            Definition::Value(value) => value,
            Definition::Phi(phi) => params[phi].expect("a phi that is used is live"),
            Definition::Undefined | Definition::Unknown => {
                module.constant(self.slots[slot].ty, Constant::Undef)
            }
        };

        let mut args: FxHashMap<(Block, Block), Vec<Value>> = FxHashMap::default();
        for (phi, param) in
            self.phis.iter().zip(&params).filter_map(|(phi, &param)| Some((phi, param?)))
        {
            module[phi.block].params.push(param);
            // A block with several edges to the phi's is listed once for each.
            for edges in phi.incoming.chunk_by(|a, b| a.0 == b.0) {
                let (from, definition) = edges[0];
                let arg = value_of(module, phi.slot, definition);
                args.entry((from, phi.block)).or_default().push(arg);
            }
        }
        for &(load, slot, seen) in
            self.loads.iter().filter(|&&(_, slot, _)| self.slots[slot].is_promotable)
        {
            let value = value_of(module, slot, seen);
            module.replace_value(load, value);
        }
        self.remove_accesses(module, body, &args);
    }

    fn remove_accesses(
        &self,
        module: &mut Module,
        region: Region,
        args: &FxHashMap<(Block, Block), Vec<Value>>,
    ) {
        let is_promoted = |address: Value| {
            self.by_address.get(&address).is_some_and(|&slot| {
                self.slots[slot].is_promotable && !self.slots[slot].keeps_stores
            })
        };
        for block in module[region].blocks.clone() {
            let mut insts = std::mem::take(&mut module[block].insts);
            insts.retain(|&inst| match module[inst].op {
                Op::Load { .. } => self.accessed_slot(module, inst).is_none(),
                Op::Store { address, .. } => !is_promoted(address),
                _ => !module[inst].result.is_some_and(is_promoted),
            });
            for &inst in &insts {
                for edge in module[inst].op.edges_mut() {
                    edge.args.extend(args.get(&(block, edge.block)).into_iter().flatten().copied());
                }
                if module[inst].op.is_construct() {
                    forget_variables(module, inst, is_promoted);
                    for inner in module[inst].op.regions() {
                        self.remove_accesses(module, inner, args);
                    }
                }
            }
            module[block].insts = insts;
        }
    }

    /// The slot that `inst` loads or stores, if that may still be promoted.
    fn accessed_slot(&self, module: &Module, inst: Inst) -> Option<usize> {
        let (Op::Load { address, .. } | Op::Store { address, .. }) = module[inst].op else {
            return None;
        };
        self.by_address.get(&address).copied().filter(|&slot| self.slots[slot].is_promotable)
    }
}

/// The address and type of a private copy that is nothing but a stack slot.
fn plain_private(clause: &Clause) -> Option<(Value, Type)> {
    let Clause::Private(binding) = clause else { return None };
    plain_copy(binding)
}

/// The same of a copy whose last value goes to its original.
fn plain_last(clause: &Clause) -> Option<(Value, Type)> {
    match clause {
        Clause::Lastprivate(_) | Clause::Linear(_) => plain_copy(clause.binding()?),
        _ => None,
    }
}

fn plain_copy(binding: &Binding) -> Option<(Value, Type)> {
    let Storage::Type(ty) = binding.original.storage else { return None };
    (binding.allocate.is_none() && binding.original.count.is_none()).then_some((binding.copy.0, ty))
}

/// Removes the promoted copies from the clauses of `inst`, and all mentions of promoted slots.
fn forget_variables(module: &mut Module, inst: Inst, is_promoted: impl Fn(Value) -> bool) {
    let nothing = module.zero(Type::PTR);
    for (_, clauses) in module[inst].op.directives_mut() {
        clauses.retain_mut(|clause| match clause {
            Clause::Private(binding) => {
                if is_promoted(binding.original.address) {
                    binding.original.address = nothing;
                }
                !is_promoted(binding.copy.0)
            }
            _ => true,
        });
    }
}
