//! Keeps an element that an inner loop updates in a variable of its own, and stores it afterwards.
//!
//! ```text
//! f[%i] = 0                              f[%i] = 0;  %own = f[%i]
//! for %j { if near: f[%i] += .. }   =>   for %j { if near: %own += .. }
//!                                        f[%i] = %own
//! ```
//!
//! The element has been stored just before, so that is safe and no other thread uses it. Nothing else
//! in the loop may access it, and the loop is left by one way.

use omplower_ir::{Access, Block, Build, Builder, Edge, Inst, Module, Op, Type, Value};

use crate::analysis::{Analyses, Changed, LoopId, MemoryAccess, Scope};
use crate::findings::Findings;

const MOST_BLOCKS: usize = 64;
const MOST_ELEMENTS: usize = 16;

/// An innermost loop.
struct Loop {
    entry: Block,
    /// The block from which it is left, and the one that it is left for.
    exit: (Block, Block),
    elements: Vec<Element>,
}

struct Element {
    address: Value,
    ty: Type,
    access: Access,
    /// Its loads and stores in the loop.
    insts: Vec<Inst>,
}

pub(super) fn run(module: &mut Module, trial: &Analyses, _: &mut Findings) -> Changed {
    let loops = trial.loops(module);
    let inner =
        loops.all().filter(|&id| loops[id].parent.is_some() && loops[id].children.is_empty());
    let found: Vec<Loop> = inner.filter_map(|id| Loop::of(module, trial, id)).collect();
    for it in &found {
        it.rewrite(&mut Builder::new(module, trial.body, module[trial.function].loc));
    }
    Changed::Everything.only_if(!found.is_empty())
}

impl Loop {
    fn of(module: &Module, trial: &Analyses, id: LoopId) -> Option<Self> {
        let (cfg, memory) = (trial.cfg(module, trial.body), trial.memory(module));
        let numbers = trial.loops(module).numbers_in(id, &cfg, MOST_BLOCKS)?;
        let &[entry, _] = cfg.predecessors(numbers[0]) else { return None };
        let (entry, blocks): (_, Vec<Block>) =
            (cfg.blocks()[entry], numbers.iter().map(|&it| cfg.blocks()[it]).collect());
        let mut exits =
            blocks.iter().flat_map(|&from| module.successors(from).map(move |to| (from, to)));
        let exit = exits.find(|(_, to)| !blocks.contains(to))?;
        let mut elements = stored_last(module, entry);
        let is_only_way = matches!(module.terminator(entry), Some(Op::Jump { .. }));
        if exits.any(|(_, to)| !blocks.contains(&to)) || !is_only_way || elements.is_empty() {
            return None;
        }

        let mut scope = Scope::of_blocks(module, trial, &blocks);
        if !scope.footprint.effects.is_empty() {
            return None;
        }
        let mut accesses: Vec<(Inst, MemoryAccess)> = Vec::new();
        for inst in scope.insts.clone() {
            memory.accesses(module, inst, |access| accesses.push((inst, access)));
        }
        elements.retain_mut(|element| {
            let (own, size) = (
                memory.read_at(module, element.address, element.access),
                module.layout(element.ty).size,
            );
            let mut is_beside = |(address, bytes): (Value, u64)| {
                let gap = scope.polynomial(address).minus(&scope.polynomial(element.address));
                gap.and_then(|it| it.as_number())
                    .is_some_and(|it| it >= size as i64 || it <= -(bytes as i64))
            };
            let (mut is_updated, mut is_alone) = (false, true);
            for &(inst, access) in &accesses {
                if plain_access(module, inst)
                    .is_some_and(|it| (it.address, it.ty) == (element.address, element.ty))
                {
                    is_updated |= access.writes;
                    element.insts.push(inst);
                } else if memory.may_alias(module, &own, &access) {
                    is_alone &= access.exact.is_some_and(&mut is_beside);
                }
            }
            is_updated && is_alone
        });
        (!elements.is_empty()).then_some(Self { entry, exit, elements })
    }

    fn rewrite(&self, b: &mut Builder) {
        let last = b.module_mut()[self.entry].insts.pop().expect("a block ends in a terminator");
        b.switch_to(self.entry);
        b.cursor().loc = b.module()[last].loc;
        let mut slots = Vec::new();
        for &Element { address, ty, access, ref insts } in &self.elements {
            let (own, start) = (b.alloca(ty), b.value(Op::Load { ty, address, access }));
            b.store(start, own);
            slots.push(own);
            for &inst in insts {
                if let Op::Load { address, access, .. } | Op::Store { address, access, .. } =
                    &mut b.module_mut()[inst].op
                {
                    (*address, *access) = (own, Access::default());
                }
            }
        }
        b.append(last);

        let ((from, to), left) = (self.exit, b.block("left", &[]));
        let test = *b.module()[from].insts.last().expect("a block ends in a terminator");
        let edge = b.module_mut()[test].op.edges_mut().find(|edge| edge.block == to);
        let to: Edge = std::mem::replace(edge.expect("it leads there"), left.into());
        b.switch_to(left);
        for (&Element { address, ty, access, .. }, own) in self.elements.iter().zip(slots) {
            let value = b.load(ty, own);
            b.emit(Op::Store { value, address, access });
        }
        b.emit(Op::Jump { to, hints: None });
    }
}

/// The elements that `block` stores after the last thing that could let another thread have them.
fn stored_last(module: &Module, block: Block) -> Vec<Element> {
    let is_plain = |&inst: &Inst| module[inst].op.is_pure() || plain_access(module, inst).is_some();
    let mut elements: Vec<Element> = Vec::new();
    for inst in module[block].insts.iter().copied().rev().skip(1).take_while(is_plain) {
        if let (Op::Store { .. }, Some(element)) = (&module[inst].op, plain_access(module, inst))
            && element.ty.is_scalar()
            && elements.len() < MOST_ELEMENTS
            && elements.iter().all(|it| it.address != element.address)
        {
            elements.push(element);
        }
    }
    elements
}

fn plain_access(module: &Module, inst: Inst) -> Option<Element> {
    let (address, ty, access) = match module[inst].op {
        Op::Load { ty, address, access } => (address, ty, access),
        Op::Store { value, address, access } => (address, module.ty(value), access),
        _ => return None,
    };
    access.is_plain().then_some(Element { address, ty, access, insts: Vec::new() })
}
