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
    Op, Region, Value, Walk,
};
use rustc_hash::FxHashSet;

use super::function::Function;
use crate::edit::Editor;
use crate::error::Result;

/// How many instructions end the entry block: two stores and a jump.
const ENTERING: usize = 3;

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
        let Some(prologue) = prologue_length(b.module, nest, &counted) else { return };
        let (end, bound) = (counted.trips, Bound::Exclusive);
        let (position, start) = (b.module.new_param(b.ty(end)), b.int(b.ty(end), 0));
        nest.dimensions.push(Dimension::new(Def(position), start, bound, end, None));
        b.before(site, |b| keep_one_iteration(b, nest.body, prologue, &counted, position));
    });
    Ok(())
}

/// How many instructions at the start of the body make its copies ready for use. Those after them
/// compute the bounds. There is no answer if they need one of the former, and so cannot leave.
fn prologue_length(module: &Module, nest: &Loop, counted: &Counted) -> Option<usize> {
    let insts = &module[module.entry(nest.body)].insts;
    let insts = &insts[..insts.len() - ENTERING];
    let copies = nest.levels[0].clauses.iter().filter_map(Clause::binding);
    // The copies, what is computed from them, and the stack slots that may hold some of that.
    let mut own: FxHashSet<Value> = copies.map(|it| it.copy.0).collect();
    let mut length = 0;
    for (position, &inst) in insts.iter().enumerate() {
        let operands = operands(module, inst);
        if operands.iter().any(|it| own.contains(it)) {
            length = position + 1;
            let is_slot = |&it: &Value| matches!(module.defining_op(it), Some(Op::Alloca { .. }));
            own.extend(operands.into_iter().filter(is_slot).chain(module[inst].result));
        }
    }

    let (prologue, bounds) = insts.split_at(length);
    own.extend(prologue.iter().filter_map(|&inst| module[inst].result));
    let needed = bounds.iter().flat_map(|&inst| operands(module, inst));
    needed.chain([counted.trips, counted.start]).all(|it| !own.contains(&it)).then_some(length)
}

fn operands(module: &Module, inst: Inst) -> Vec<Value> {
    let mut operands = Vec::new();
    module[inst].op.each_use(|value| operands.push(value));
    operands
}

/// Moves the computation of the bounds to the cursor, and drops the counting.
fn keep_one_iteration(
    b: &mut Editor<'_>,
    body: Region,
    prologue: usize,
    counted: &Counted,
    position: Value,
) {
    let entry = b.module.entry(body);
    let mut bounds = b.module[entry].insts.split_off(prologue);
    bounds.truncate(bounds.len() - ENTERING);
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
