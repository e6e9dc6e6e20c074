//! Folds constants, shares equal computations and loads, and removes what is not used.

use std::hash::BuildHasher;

use omplower_ir::{
    BinaryOp, Block, CastOp, Cfg, Constant, Flags, Inst, IntPredicate, Module, Op, Region, Symbol,
    Type, Value, ValueDef, Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::forward::Copies;
use crate::analysis::{
    Calls, Footprint, Memory, Touch, Visit, dominator_walk, is_deferred, is_pure, is_thread_local,
    runs_in_place, uses_float_environment,
};

pub(super) fn fold(module: &mut Module, calls: &Calls, function: Symbol, body: Region) {
    let memory = Memory::new(module, calls, function);
    let footprint = memory.footprint(module, module.nested_insts(body));
    let mut folder = Folder {
        memory,
        footprint,
        available: FxHashMap::default(),
        added: Vec::new(),
        epoch: 0,
        task: 0,
        thread: 0,
    };
    folder.region(module, body);
    remove_dead(module, body);
}

struct Folder<'c> {
    memory: Memory<'c>,
    /// Of the whole function.
    footprint: Footprint,
    /// The instructions that dominate the current one, by their hash and how long they hold.
    available: FxHashMap<(u64, u32), Inst>,
    added: Vec<(u64, u32)>,
    /// Changes whenever memory may have.
    epoch: u32,
    /// The epoch in which the innermost task began. Sharing across its border would enlarge it.
    task: u32,
    /// The epoch from which the code runs on the present thread, and so in its rounding mode.
    thread: u32,
}

impl Folder<'_> {
    fn region(&mut self, module: &mut Module, region: Region) {
        if let [block] = module[region].blocks[..] {
            let mark = self.added.len();
            self.block(module, block);
            return self.forget_since(mark);
        }
        let (cfg, mut marks) = (Cfg::new(module, region), Vec::new());
        for visit in dominator_walk(&cfg) {
            match visit {
                Visit::Enter(number) => {
                    marks.push(self.added.len());
                    self.block(module, cfg.blocks()[number]);
                }
                Visit::Leave => self.forget_since(marks.pop().unwrap_or(0)),
            }
        }
    }

    fn forget_since(&mut self, mark: usize) {
        for key in self.added.drain(mark..) {
            self.available.remove(&key);
        }
    }

    fn block(&mut self, module: &mut Module, block: Block) {
        self.epoch += 1;
        let (insts, mut copies) = (std::mem::take(&mut module[block].insts), Copies::default());
        let mut kept = Vec::with_capacity(insts.len());
        for inst in insts {
            module.settle_inst(inst);
            if let Some(address) = copies.pass(module, &self.memory, inst) {
                kept.extend(self.keep(module, address));
                module.settle_inst(inst);
            }
            kept.extend(self.keep(module, inst));
        }
        module[block].insts = kept;
    }

    /// Gives `inst` back, unless another value can stand for its result.
    fn keep(&mut self, module: &mut Module, inst: Inst) -> Option<Inst> {
        let replacement = identity(module, inst).or_else(|| self.share(module, inst));
        let Some((old, new)) = module[inst].result.zip(replacement) else { return Some(inst) };
        module.replace_value(old, new);
        None
    }

    /// An earlier value that is the result of `inst`.
    fn share(&mut self, module: &mut Module, inst: Inst) -> Option<Value> {
        let op = &module[inst].op;
        let holds_for = match *op {
            Op::Load { address, access, .. } if !access.volatile && access.atomic.is_none() => {
                let touch = Touch::reading(self.memory.root(module, address), access);
                if self.is_read_only(module, &touch) { self.task } else { self.epoch }
            }
            _ if uses_float_environment(op) => self.thread,
            _ if is_pure(op) => self.task,
            _ => {
                self.enter(module, inst);
                return None;
            }
        };
        let mut is_per_thread = false;
        op.each_use(|operand| is_per_thread |= is_thread_local(module, operand));
        let key = (FxBuildHasher.hash_one(op), if is_per_thread { self.epoch } else { holds_for });
        let earlier = *self.available.entry(key).or_insert(inst);
        if earlier == inst {
            self.added.push(key);
            return None;
        }
        module[earlier].result.filter(|_| module[earlier].op == *op)
    }

    fn is_read_only(&self, module: &Module, touch: &Touch) -> bool {
        self.memory.is_exclusive(touch.root) && self.footprint.keeps(module, &self.memory, touch)
    }

    /// Goes past an instruction that may write memory, and through its regions.
    fn enter(&mut self, module: &mut Module, inst: Inst) {
        self.epoch += 1;
        if module[inst].op.is_construct() {
            let outer = (self.task, self.thread);
            if !runs_in_place(&module[inst].op) {
                self.thread = self.epoch;
            }
            if is_deferred(&module[inst].op) {
                self.task = self.epoch;
            }
            for region in module[inst].op.regions() {
                self.region(module, region);
            }
            (self.task, self.thread) = outer;
            self.epoch += 1;
        }
    }
}

/// A simpler value that is the result of `inst`. It may instead give `inst` a simpler operation.
fn identity(module: &mut Module, inst: Inst) -> Option<Value> {
    let ty = module.ty(module[inst].result?);
    match module[inst].op {
        Op::Binary { op, lhs, rhs, .. } if ty.is_int() && ty != Type::I1 => {
            let number = match (op, module.as_int(lhs), module.as_int(rhs)) {
                (BinaryOp::Add, Some(a), Some(b)) => a.wrapping_add(b),
                (BinaryOp::Sub, Some(a), Some(b)) => a.wrapping_sub(b),
                (BinaryOp::Mul, Some(a), Some(b)) => a.wrapping_mul(b),
                (BinaryOp::Add | BinaryOp::Sub, _, Some(0)) | (BinaryOp::Mul, _, Some(1)) => {
                    return Some(lhs);
                }
                (BinaryOp::Add, Some(0), _) | (BinaryOp::Mul, Some(1), _) => return Some(rhs),
                _ => return None,
            };
            Some(module.constant(ty, Constant::Bits(number as u128)))
        }
        Op::Cast { op: CastOp::Sext | CastOp::Trunc, value, .. }
            if module.ty(value) != Type::I1 =>
        {
            match (module.as_int(value), module.defining_op(value)) {
                (Some(number), _) => Some(module.constant(ty, Constant::Bits(number as u128))),
                (_, Some(&Op::Cast { op: CastOp::Sext, value: narrow, .. }))
                    if module.ty(narrow) == ty =>
                {
                    Some(narrow)
                }
                _ => None,
            }
        }
        Op::Select { condition, then, otherwise, .. } if ty.is_int() => {
            let op = match *module.defining_op(condition)? {
                Op::Icmp { predicate, lhs, rhs } if (lhs, rhs) == (then, otherwise) => {
                    match predicate {
                        IntPredicate::Sgt | IntPredicate::Sge => BinaryOp::Smax,
                        IntPredicate::Slt | IntPredicate::Sle => BinaryOp::Smin,
                        _ => return None,
                    }
                }
                _ => return None,
            };
            module[inst].op = Op::Binary { op, flags: Flags::empty(), lhs: then, rhs: otherwise };
            None
        }
        _ => None,
    }
}

/// Removes the computations, loads and slots that nothing with an effect depends on.
fn remove_dead(module: &mut Module, body: Region) {
    let is_removable = |op: &Op| match op {
        Op::Load { access, .. } => !access.volatile && access.atomic.is_none(),
        _ => is_pure(op) || matches!(op, Op::Alloca { .. }),
    };
    let insts = module.nested_insts(body);
    let mut pending: Vec<Inst> =
        insts.iter().copied().filter(|&inst| !is_removable(&module[inst].op)).collect();
    let mut live = FxHashSet::with_capacity_and_hasher(insts.len(), FxBuildHasher);
    while let Some(inst) = pending.pop() {
        module.settle_inst(inst);
        module[inst].op.each_use(|value| {
            if let ValueDef::Result(source) = module.def(value)
                && is_removable(&module[source].op)
                && live.insert(source)
            {
                pending.push(source);
            }
        });
    }
    let constructs = insts.iter().map(|&inst| &module[inst].op).filter(|op| op.is_construct());
    let regions: Vec<Region> = constructs.flat_map(Walk::regions).chain([body]).collect();
    for block in
        regions.into_iter().flat_map(|region| module[region].blocks.clone()).collect::<Vec<_>>()
    {
        let mut insts = std::mem::take(&mut module[block].insts);
        insts.retain(|inst| !is_removable(&module[*inst].op) || live.contains(inst));
        module[block].insts = insts;
    }
}
