//! Recovers the bounds of a loop whose body has CYCLE, SELECT CASE or the like.
//!
//! flang then writes the whole loop as branches:
//!
//! ```text
//! entry:  ...; store trips, counter; store start, variable; jump header
//! header: branch load(counter) > 0, first, exit
//! latch:  ...; store load(counter) - 1, counter; store load(variable) + step, variable; jump header
//! ```

use omplower_ir::{
    BinaryOp, Block, Bound, Build, Clause, ClauseKind, Def, Dimension, Flags, Inst, IntPredicate,
    Loop, Module, Op, Region, Type, Value, Walk,
};

use crate::mlir::importer::Importer;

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

impl Importer<'_> {
    /// Gives `nest`, whose body is the whole loop, one dimension.
    pub(super) fn recover_bounds(&mut self, nest: &mut Loop) {
        let counted = Counted::find(&self.module, nest.body).filter(|_| self.can_hoist_entry(nest));
        let end = match counted {
            Some(Counted { trips, .. }) => trips,
            None => {
                // As the only iteration, all of it runs in order on one gang.
                let clauses = &mut nest.levels[0].clauses;
                clauses.take_kinds(&[ClauseKind::Collapse, ClauseKind::Tile]);
                clauses
                    .iter_mut()
                    .filter(|it| **it == Clause::Auto)
                    .for_each(|it| *it = Clause::Seq);
                if clauses.has(ClauseKind::Seq) {
                    clauses.take_kinds(&[ClauseKind::Gang, ClauseKind::Worker, ClauseKind::Vector]);
                }
                self.int(Type::I32, 1)
            }
        };
        let (position, start) = (self.module.new_param(self.ty(end)), self.int(self.ty(end), 0));
        let bound = Bound::Exclusive;
        nest.dimensions.push(Dimension { index: Def(position), start, bound, end, step: None });
        if let Some(counted) = counted {
            self.keep_one_iteration(nest, &counted, position);
        }
    }

    /// Whether the bounds are computed without the loop's own copies.
    fn can_hoist_entry(&self, nest: &Loop) -> bool {
        let (entry, prologue) = (self.module.entry(nest.body), self.prologue_length(nest));
        let insts = &self.module[entry].insts;
        let mut bounds = insts.iter().take(insts.len().saturating_sub(3)).skip(prologue);
        !bounds.any(|&inst| self.uses_copy(nest, &self.module[inst].op))
    }

    fn uses_copy(&self, nest: &Loop, op: &Op) -> bool {
        let copies = || nest.levels[0].clauses.iter().filter_map(Clause::binding);
        let mut uses = false;
        op.each_use(|value| uses |= copies().any(|it| it.copy.0 == value));
        uses
    }

    /// How many instructions at the start of the body make its copies ready for use.
    fn prologue_length(&self, nest: &Loop) -> usize {
        let insts = &self.module[self.module.entry(nest.body)].insts;
        let is_address =
            |inst: Inst| self.module[inst].result.is_some_and(|it| self.ty(it) == Type::PTR);
        insts
            .iter()
            .take_while(|&&it| is_address(it) && self.uses_copy(nest, &self.module[it].op))
            .count()
    }

    /// Moves the computation of the bounds to the cursor, and drops the counting.
    fn keep_one_iteration(&mut self, nest: &Loop, counted: &Counted, position: Value) {
        let (body, prologue) = (nest.body, self.prologue_length(nest));
        let entry = self.module.entry(body);
        let mut bounds = self.module[entry].insts.split_off(prologue);
        bounds.truncate(bounds.len() - 3);
        bounds.into_iter().for_each(|inst| self.append(inst));
        // A step that varies is kept in a temporary, which the latch reads.
        let step = match self.module.defining_op(counted.step) {
            Some(&Op::Load { ty, address, .. }) if counted.reads_step(&self.module) => {
                self.load(ty, address)
            }
            _ => counted.step,
        };

        self.module[body].blocks.retain(|&block| block != counted.header && block != counted.exit);
        self.module[counted.latch].insts.truncate(counted.latch_length);
        self.inside(body, |this| {
            let position = this.resize(position, this.ty(step));
            let flags =
                if this.module.as_int(step) == Some(1) { Flags::NSW } else { Flags::empty() };
            let distance = this.mul(position, step);
            let index = this.binary_with(BinaryOp::Add, flags, counted.start, distance);
            this.store(index, counted.variable);
            this.jump(counted.first, &[]);
            this.cursor.block = counted.latch;
            this.emit(Op::Yield { value: None });
        });
    }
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
