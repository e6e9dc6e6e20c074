//! The walk through a region: terminators, exits and branches.

use rustc_hash::FxHashSet;

use super::library::library_functions;
use super::names::{type_name, value_name};
use super::operands::Operands;
use super::signatures::convention;
use super::symbols::symbol_kind;
use super::{Check, Verifier};
use crate::{Block, Case, Category, Cfg, Edge, InstData, Op, Region, Type, Value, Walk};

/// How control leaves a region, and the type of the value that it takes along.
#[derive(Clone, Copy)]
pub(super) enum Exit {
    Return(Option<Type>),
    Yield(Option<Type>),
    Terminator,
}

impl Exit {
    fn word(self) -> &'static str {
        match self {
            Self::Return(_) => "return",
            Self::Yield(_) => "yield",
            Self::Terminator => "terminator",
        }
    }
}

impl Verifier<'_, '_> {
    pub(super) fn region(&mut self, region: Region, exit: Exit) {
        let module = self.module;
        let owner = (self.report.loc, self.report.inst);
        self.enter(region);
        for &block in &module[region].blocks {
            self.scope.enter_block(block);
            for &inst in &module[block].insts {
                let data = &module[inst];
                (self.report.loc, self.report.inst) = (data.loc, Some(inst));
                self.inst(data, region, exit);
                self.construct(&data.op);
                self.scope.advance();
            }
            (self.report.loc, self.report.inst) = owner;
            self.block_end(block, exit);
        }
        self.scope.leave();
        (self.report.loc, self.report.inst) = owner;
    }

    fn enter(&mut self, region: Region) {
        let module = self.module;
        let blocks = &module[region].blocks;
        let stays = |block| module.successors(block).all(|to| self.is_inner_block(to, region));
        // Where a branch strays, dominance has no meaning.
        let has_graph = blocks.len() > 1 && blocks.iter().copied().all(stays);
        self.scope.enter(region, has_graph.then(|| Cfg::new(module, region)));
    }

    fn is_inner_block(&self, block: Block, region: Region) -> bool {
        self.inventory.regions[block] == region.into() && block != self.module.entry(region)
    }

    fn block_end(&mut self, block: Block, exit: Exit) {
        let module = self.module;
        let mut insts = module[block].insts.iter().copied();
        let (guilty, error) = match insts.find(|&inst| module[inst].op.is_terminator()) {
            Some(end) => {
                let Some(next) = insts.next() else { return };
                let error = error!(Terminator, "this follows the end of its block");
                (Some(next), error.note(module.location(module[end].loc), "the block ends here"))
            }
            None => {
                let label = module[block].name.as_ref().map(|name| format!("block `{name}`"));
                let label = label.as_deref().unwrap_or("the block");
                let error = error!(Terminator, "{label} does not end in a terminator");
                let hint = format!("a `{}` or a branch is missing", exit.word());
                (module[block].insts.last().copied(), error.hint(hint))
            }
        };
        if let Some(inst) = guilty {
            (self.report.loc, self.report.inst) = (module[inst].loc, guilty);
        }
        self.report.add(error);
    }

    fn inst(&mut self, data: &InstData, region: Region, exit: Exit) {
        let module = self.module;
        let op = &data.op;
        match op {
            Op::Threadprivate { global } => {
                let is_global = module.global(*global).is_some();
                self.report.check(symbol_kind(module, *global, is_global, "global"));
            }
            // Their operands come into scope step by step.
            Op::Atomic(_) | Op::Loop(_) | Op::Construct(_) => {}
            // Only here may an intrinsic be named.
            Op::Call(call) if module.as_symbol(call.callee).is_some() => {
                call.args.each_use(|value| self.operand(value));
                self.report.check(self.routine_call(call));
            }
            _ => op.each_use(|value| self.operand(value)),
        }
        let is_typed = Operands(module).op(op, data.result.map(|result| module.ty(result)));
        self.report.check(is_typed.and_then(|()| self.intrinsic_call(op)));
        if self.target.is_some() {
            self.report.check(library_functions(module, op));
        }
        if op.category() == Category::Call {
            self.report.check(self.unwinding(op));
            if let Some(own) = op.call().and_then(|call| call.signature.as_ref()) {
                self.report.check(convention(own, self.target));
            }
        }
        if op.is_terminator() {
            self.report.check(self.terminator(op, exit));
            op.edges().for_each(|edge| self.report.check(self.edge(edge, region)));
        }
    }

    fn terminator(&self, op: &Op, exit: Exit) -> Check {
        let operands = Operands(self.module);
        let (taken, value) = match *op {
            Op::Branch { condition, .. } => return operands.has_type(condition, Type::I1),
            Op::Switch { value, ref cases, .. } => return self.switch(value, cases),
            Op::Return { value } => (Exit::Return(None), value),
            Op::Yield { value } => (Exit::Yield(None), value),
            Op::Terminator => (Exit::Terminator, None),
            _ => return Ok(()),
        };
        let (word, taken) = (exit.word(), taken.word());
        if word != taken {
            let error = error!(RegionExit, "this region must end in `{word}`, not `{taken}`");
            return Err(self.note_owner(error));
        }
        let (Exit::Return(expected) | Exit::Yield(expected)) = exit else { return Ok(()) };
        match (value, expected) {
            (Some(value), Some(ty)) => operands.has_type(value, ty),
            (None, Some(ty)) => {
                Err(error!(TypeMismatch, "`{word}` must give {}", type_name(self.module, ty)))
            }
            (Some(_), None) => Err(error!(TypeMismatch, "`{word}` gives no value here")),
            (None, None) => Ok(()),
        }
    }

    fn switch(&self, value: Value, cases: &[Case]) -> Check {
        let (module, operands) = (self.module, Operands(self.module));
        operands.integer(value)?;
        let mut seen = FxHashSet::default();
        for &Case { constant, .. } in cases {
            operands.has_type(constant, module.ty(value))?;
            let Some(number) = module.as_int(constant) else {
                return Err(error!(SwitchCase, "{} is not a number", value_name(module, constant)));
            };
            require!(seen.insert(constant), SwitchCase, "case {number} occurs twice");
        }
        Ok(())
    }

    fn edge(&self, edge: &Edge, region: Region) -> Check {
        let module = self.module;
        require!(
            edge.block != module.entry(region),
            BranchTarget,
            "nothing may branch to an entry block"
        );
        if !self.is_inner_block(edge.block, region) {
            let error = error!(BranchTarget, "the branch goes to a block outside its region");
            return Err(self.note_owner(error));
        }
        let types = module[edge.block].params.iter().map(|&param| module.ty(param));
        Operands(module).arguments(&edge.args, types)
    }
}
