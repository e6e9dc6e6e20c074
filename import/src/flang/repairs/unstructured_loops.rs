//! Recovers the bounds of a loop whose body has CYCLE, SELECT CASE or the like.
//!
//! flang then writes the whole loop as branches:
//!
//! ```text
//! entry:  ...; store trips, counter; store start, variable; jump header
//! header: branch load(counter) > 0, first, exit
//! latch:  ...; store load(counter) - 1, counter; store load(variable) + step, variable; jump header
//! ```
//!
//! becomes `acc.loop %n = 0 to trips { store start + %n * step, variable; jump first; .. }`.

use omplower_ir::{
    BinaryOp, Block, Bound, Build, Clause, Def, Dimension, Flags, Inst, IntPredicate, Loop, Module,
    Op, Region, Type, Value, Walk,
};

use super::function::Function;
use crate::edit::Editor;
use crate::error::Result;

/// The parts of such a loop.
struct Counted {
    header: Block,
    first: Block,
    latch: Block,
    exit: Block,
    /// How many instructions of the latch belong to the iteration.
    latch_length: usize,
    trips: Value,
    variable: Value,
    start: Value,
    step: Value,
}

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    let is_unbounded = |op: &Op| matches!(op, Op::Loop(nest) if nest.dimensions.is_empty());
    f.edit_loops(is_unbounded, |b, site, nest| {
        let Some(counted) = Counted::find(b.module, nest.body) else { return };
        if !can_hoist_entry(b, nest) {
            return;
        }
        let (end, bound) = (counted.trips, Bound::Exclusive);
        let (position, start) = (b.module.new_param(b.ty(end)), b.int(b.ty(end), 0));
        nest.dimensions.push(Dimension::new(Def(position), start, bound, end, None));
        b.before(site, |b| keep_one_iteration(b, nest, &counted, position));
    });
    Ok(())
}

/// Whether the bounds are computed without the loop's own copies.
fn can_hoist_entry(b: &Editor<'_>, nest: &Loop) -> bool {
    let (entry, prologue) = (b.module.entry(nest.body), prologue_length(b, nest));
    let insts = &b.module[entry].insts;
    let mut bounds = insts.iter().take(insts.len().saturating_sub(3)).skip(prologue);
    !bounds.any(|&inst| uses_copy(nest, &b.module[inst].op))
}

fn uses_copy(nest: &Loop, op: &Op) -> bool {
    let copies = || nest.levels[0].clauses.iter().filter_map(Clause::binding);
    let mut uses = false;
    op.each_use(|value| uses |= copies().any(|it| it.copy.0 == value));
    uses
}

/// How many instructions at the start of the body make its copies ready for use.
fn prologue_length(b: &Editor<'_>, nest: &Loop) -> usize {
    let insts = &b.module[b.module.entry(nest.body)].insts;
    let is_address = |inst: Inst| b.module[inst].result.is_some_and(|it| b.ty(it) == Type::PTR);
    insts.iter().take_while(|&&it| is_address(it) && uses_copy(nest, &b.module[it].op)).count()
}

/// Moves the computation of the bounds to the cursor, and drops the counting.
fn keep_one_iteration(b: &mut Editor<'_>, nest: &Loop, counted: &Counted, position: Value) {
    let (body, prologue) = (nest.body, prologue_length(b, nest));
    let entry = b.module.entry(body);
    let mut bounds = b.module[entry].insts.split_off(prologue);
    bounds.truncate(bounds.len() - 3);
    bounds.into_iter().for_each(|inst| b.append(inst));
    // A step that varies is kept in a temporary, which the latch reads.
    let step = match b.module.defining_op(counted.step) {
        Some(&Op::Load { ty, address, .. }) if counted.reads_step(b.module) => b.load(ty, address),
        _ => counted.step,
    };

    b.module[body].blocks.retain(|&block| block != counted.header && block != counted.exit);
    b.module[counted.latch].insts.truncate(counted.latch_length);
    b.inside(body, |b| {
        let position = b.resize(position, b.ty(step));
        let flags = if b.module.as_int(step) == Some(1) { Flags::NSW } else { Flags::empty() };
        let distance = b.mul(position, step);
        let index = b.binary_with(BinaryOp::Add, flags, counted.start, distance);
        b.store(index, counted.variable);
        b.jump(counted.first, &[]);
        b.cursor.block = counted.latch;
        b.emit(Op::Yield { value: None });
    });
}

impl Counted {
    fn find(module: &Module, body: Region) -> Option<Self> {
        let op = |inst: Inst| &module[inst].op;
        let &[.., set_counter, set_variable, enter] = &module[module.entry(body)].insts[..] else {
            return None;
        };
        let (
            &Op::Store { value: trips, address: counter, .. },
            &Op::Store { value: start, address: variable, .. },
            Op::Jump { to, .. },
        ) = (op(set_counter), op(set_variable), op(enter))
        else {
            return None;
        };
        let header = to.block;
        let (first, exit) = tested_counter(module, header, counter)?;

        let sources = |block| {
            let blocks = module[body].blocks.iter().copied();
            blocks.filter(move |&it| module.successors(it).any(|to| to == block))
        };
        let [latch] = sources(header).skip(1).collect::<Vec<_>>()[..] else { return None };
        let is_read =
            |&inst: &Inst| matches!(*op(inst), Op::Load { address, .. } if address == counter);
        let latch_length = module[latch].insts.iter().position(is_read)?;
        let &[.., advance, back] = &module[latch].insts[latch_length..] else { return None };
        let (&Op::Store { value: next, address, .. }, Op::Jump { .. }) = (op(advance), op(back))
        else {
            return None;
        };
        let &Op::Binary { op: BinaryOp::Add, lhs, rhs, .. } = module.defining_op(next)? else {
            return None;
        };
        let is_index = |it| matches!(module.defining_op(it), Some(&Op::Load { address, .. }) if address == variable);
        let step = if is_index(lhs) { rhs } else { lhs };

        let leaves = |&block: &Block| module.terminator(block).is_some_and(Op::is_region_exit);
        let has_one_exit = sources(exit).count() == 1
            && module[exit].insts.len() == 1
            && module[body].blocks.iter().filter(|it| leaves(it)).eq([&exit]);
        (has_one_exit && address == variable && to.args.is_empty()).then_some(Self {
            header,
            first,
            latch,
            exit,
            latch_length,
            trips,
            variable,
            start,
            step,
        })
    }

    fn reads_step(&self, module: &Module) -> bool {
        module[self.latch].insts.iter().any(|&inst| module[inst].result == Some(self.step))
    }
}

/// Where `header` goes while `counter` is positive and where after that, if it does no more.
fn tested_counter(module: &Module, header: Block, counter: Value) -> Option<(Block, Block)> {
    let &[load, test, branch] = &module[header].insts[..] else { return None };
    match (&module[load].op, &module[test].op, &module[branch].op) {
        (
            &Op::Load { address, .. },
            &Op::Icmp { predicate: IntPredicate::Sgt, rhs, .. },
            Op::Branch { then, otherwise, .. },
        ) if address == counter && module.as_int(rhs) == Some(0) && then.args.is_empty() => {
            Some((then.block, otherwise.block))
        }
        _ => None,
    }
}
