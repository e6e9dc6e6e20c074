//! Carries out a plan: builds the enclosing region, and passes its results out.

use omplower_ir::{
    Block, Build, Builder, Case, Clause, Construct, Directive, Edge, FunctionFlags, Loc, Module,
    Op, Region, Type, Value, Walk,
};
use rustc_hash::FxHashMap;

use super::{Plan, Run, with_nested};
use crate::analysis::Changed;
use crate::rewrite::{append_copy, former_function, twin};

impl Plan {
    /// Carries out plans that were all made for the function as it is.
    pub fn apply_all(module: &mut Module, plans: Vec<(Region, Self)>) -> Changed {
        let mut regions: Vec<Region> = plans.iter().map(|&(region, _)| region).collect();
        regions.dedup();
        for (region, plan) in plans {
            plan.apply(module, region);
        }
        for &region in &regions {
            module[region].blocks = module.reverse_postorder(region);
        }
        Changed::Everything.only_if(!regions.is_empty())
    }

    /// Replaces the blocks. All but the first are left unreachable.
    fn apply(self, module: &mut Module, region: Region) {
        let (entry, loc) = (self.blocks[0].0, module[self.regions[0]].loc);
        let mut encloser = Encloser {
            plan: &self,
            renamed: FxHashMap::default(),
            cells: FxHashMap::default(),
            loc,
        };
        let new_blocks: FxHashMap<Block, Block> = self
            .blocks
            .iter()
            .map(|&(old, _)| (old, twin(module, old, &mut encloser.renamed)))
            .collect();
        let args: Vec<Value> = module[entry]
            .params
            .clone()
            .into_iter()
            .map(|it| module.new_param(module.ty(it)))
            .collect();
        (module[entry].params, module[entry].insts) = (args.clone(), self.slots.clone());

        let b = &mut Builder::new(module, region, loc);
        b.switch_to(entry);
        let shared = self.blocks.iter().flat_map(|(_, runs)| runs).flat_map(|run| &run.shared);
        for &value in shared.chain(&self.results) {
            let ty = b.ty(value);
            encloser.cells.entry(value).or_insert_with(|| b.alloca(ty));
        }
        let taken_exit = b.alloca(Type::I32);
        let body = b.region(Op::Terminator, |b| {
            b.jump(new_blocks[&entry], &args);
            encloser.blocks(b, &new_blocks, taken_exit);
        });
        b.construct(Directive::Parallel, self.team.iter().cloned(), Some(body));

        for &result in &self.results {
            let value = b.load(b.ty(result), encloser.cells[&result]);
            b.module_mut().replace_value(result, value);
        }
        let case = |(number, (to, _)): (usize, &(Edge, _))| Case {
            constant: b.int(Type::I32, number as i64),
            to: to.clone(),
        };
        let mut cases: Vec<Case> = self.exits.iter().enumerate().map(case).collect();
        let end = match cases.pop() {
            None => Op::Unreachable,
            Some(only) if cases.is_empty() => Op::Jump { to: only.to, hints: None },
            Some(last) => {
                Op::Switch { value: b.load(Type::I32, taken_exit), default: last.to, cases }
            }
        };
        b.emit(end);
    }
}

/// Writes the body of the new region.
struct Encloser<'p> {
    plan: &'p Plan,
    renamed: FxHashMap<Value, Value>,
    /// The shared slot through which a value passes to other threads, or out of the region.
    cells: FxHashMap<Value, Value>,
    loc: Loc,
}

impl Encloser<'_> {
    fn blocks(&mut self, b: &mut Builder, new_blocks: &FxHashMap<Block, Block>, taken_exit: Value) {
        let mut exits = self.plan.exits.iter().enumerate();
        for (old, runs) in &self.plan.blocks {
            b.switch_to(new_blocks[old]);
            for run in runs {
                self.serial_code(b, run);
                let mut end = b.module()[run.end].op.clone();
                end.map_uses(|value| self.now(value));
                b.cursor().loc = b.module()[run.end].loc;
                if let Op::Construct(construct) = end {
                    self.inner_region(b, *construct);
                    continue;
                }
                let here = b.cursor().block;
                for edge in end.edges_mut() {
                    match new_blocks.get(&edge.block) {
                        Some(&new) => edge.block = new,
                        None => {
                            *edge = self
                                .exit(b, exits.next().expect("the plan has every exit"), taken_exit)
                                .into()
                        }
                    }
                }
                b.switch_to(here);
                b.emit(end);
            }
        }
    }

    fn serial_code(&mut self, b: &mut Builder, run: &Run) {
        run.by_all.iter().for_each(|&inst| append_copy(b, inst, &mut self.renamed));
        if run.by_first.is_empty() {
            return;
        }
        let results = run.by_first.iter().filter_map(|&inst| b.module()[inst].result);
        let published: Vec<Value> =
            results.filter(|result| self.cells.contains_key(result)).collect();
        let body = b.region(Op::Terminator, |b| {
            for &inst in &run.by_first {
                for inner in with_nested(b.module(), inst) {
                    let op = &mut b.module_mut()[inner].op;
                    op.map_uses(|value| self.now(value));
                    // Inlined, a callee would put its frame on the stack of every thread.
                    if let Op::Call(call) = op {
                        call.attributes.remove(FunctionFlags::ALWAYSINLINE);
                        call.attributes |= FunctionFlags::NOINLINE;
                    }
                }
                append_copy(b, inst, &mut self.renamed);
            }
            self.publish(b, &published);
        });
        b.construct(Directive::Masked, [], Some(body));
        if !run.shared.is_empty() {
            self.barrier(b);
        }
        for &value in &run.shared {
            self.renamed.insert(value, b.load(b.ty(value), self.cells[&value]));
        }
    }

    fn inner_region(&mut self, b: &mut Builder, mut construct: Construct) {
        let body = construct.body.expect("a region has a body");
        for inst in b.module().nested_insts(body) {
            b.module_mut()[inst].op.map_uses(|value| self.now(value));
        }
        construct.clauses.retain(|it| it.binding().is_some() || *it == Clause::AwaitTasks);
        construct.clauses.push(Clause::WholeTeam);
        self.loc = b.cursor().loc;
        self.barrier(b);
        former_function(b, construct.clauses, body);
        self.barrier(b);
    }

    fn exit(
        &mut self,
        b: &mut Builder,
        (number, (_, known)): (usize, &(Edge, Vec<Value>)),
        taken_exit: Value,
    ) -> Block {
        let exit = b.block("leave", &[]);
        b.switch_to(exit);
        if !known.is_empty() || self.plan.exits.len() > 1 {
            let body = b.region(Op::Terminator, |b| {
                let number = b.int(Type::I32, number as i64);
                b.store(number, taken_exit);
                self.publish(b, known);
            });
            b.construct(Directive::Masked, [], Some(body));
        }
        b.emit(Op::Terminator);
        exit
    }

    fn publish(&self, b: &mut Builder, values: &[Value]) {
        values.iter().for_each(|value| b.store(self.now(*value), self.cells[value]));
    }

    /// These are placed freely, and a later pass removes those that order nothing.
    fn barrier(&self, b: &mut Builder) {
        b.cursor().loc = self.loc;
        b.construct(Directive::Barrier, [], None);
    }

    fn now(&self, value: Value) -> Value {
        self.renamed.get(&value).copied().unwrap_or(value)
    }
}
