//! Keeps a thread's own variables in values while it runs a row.
//!
//! ```text
//!                                       %sum = load %copy
//! for the row {                         for the row { %sum = %sum + %x }
//!   store (load %copy) + %x, %copy  =>  store %sum, %copy
//! }
//! ```
//!
//! The variable does not escape, and the row only loads and stores scalars at fixed places in it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use omplower_ir::{
    Access, Build, Builder, Clause, Inst, Module, Op, Operator, Properties, Region, Storage, Type,
    Value, Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::carried::DataFlow;
use super::trial::is_candidate;
use crate::analysis::{Analyses, Root, base_of, constant_offset_from_base};
use crate::rewrite::rewrite;

/// A variable with more cells is an array.
const MOST_CELLS: usize = 16;

/// The loops of a function that are worth a trial, and the variables around them.
#[derive(Default)]
pub(super) struct Variables {
    pub loops: Vec<Inst>,
    /// Some copy is made by a recipe, so its data may lie behind any pointer.
    pub has_recipes: bool,
    /// For each stack slot and copy, the construct each of whose threads has one. For the function's
    /// own, there is none.
    makers: FxHashMap<Value, Option<Inst>>,
    /// The same, of the threads that run each of the loops.
    runners: FxHashMap<Inst, Option<Inst>>,
    operators: FxHashMap<Value, Operator>,
    /// The loop that uses each object, unless other code does too.
    users: FxHashMap<Value, Option<Inst>>,
}

/// The cells that a trial has been given.
#[derive(Default)]
pub(super) struct Cells {
    pub totals: Vec<Total>,
    /// For each that no other code uses, its value at the start of the row, and the store at the end.
    unshared: Vec<(Value, Inst)>,
}

/// A number in the copy of a reduction.
#[derive(Clone, Copy)]
pub(super) struct Total {
    /// Its value at the start of the row, and the store that ends the row.
    pub start: Value,
    pub end: Inst,
    pub operator: Operator,
}

impl Variables {
    pub fn of(module: &Module, body: Region) -> Self {
        let mut variables = Self::default();
        variables.add_region(module, body, None);
        variables
    }

    /// Whether the loop `construct` runs in a function other than the one that holds it.
    pub fn is_outlined(&self, construct: Inst) -> bool {
        self.runners[&construct].is_some()
    }

    fn add_region(&mut self, module: &Module, region: Region, runner: Option<Inst>) {
        for inst in module.insts(region) {
            let op = &module[inst].op;
            self.add_uses(module, inst, None);
            if let (Op::Alloca { .. }, Some(slot)) = (op, module[inst].result) {
                self.makers.insert(slot, runner);
            } else if op.is_construct() {
                let inside = if op.is(Properties::ELSEWHERE) { Some(inst) } else { runner };
                op.clauses().for_each(|clause| self.add_copy(clause, inside));
                if matches!(op, Op::Loop(nest) if is_candidate(module, nest)) {
                    self.loops.push(inst);
                    let inner = op.regions().into_iter().flat_map(|body| module.nested_insts(body));
                    inner.for_each(|part| self.add_uses(module, part, Some(inst)));
                    self.runners.insert(inst, inside);
                } else {
                    op.regions()
                        .into_iter()
                        .for_each(|inner| self.add_region(module, inner, inside));
                }
            }
        }
    }

    fn add_uses(&mut self, module: &Module, inst: Inst, user: Option<Inst>) {
        if !matches!(module[inst].op, Op::Gep { .. }) {
            module[inst].op.each_use(|value| {
                if module.ty(value) == Type::PTR {
                    let known = self.users.entry(base_of(module, value)).or_insert(user);
                    *known = known.filter(|&it| Some(it) == user);
                }
            });
        }
    }

    fn add_copy(&mut self, clause: &Clause, maker: Option<Inst>) {
        match clause {
            // Every store to it counts.
            Clause::Lastprivate(copy) if copy.conditional => return,
            Clause::Reduction(it) if it.modifier.is_none() => {
                self.operators.extend(it.operator.map(|operator| (it.binding.copy.0, operator)));
            }
            _ => {}
        }
        self.has_recipes |=
            clause.binding().is_some_and(|it| matches!(it.original.storage, Storage::Recipe(_)));
        // The construct itself reads any other kind of copy.
        if !matches!(clause, Clause::Private(_) | Clause::Firstprivate(_)) {
            self.users.extend(clause.binding().map(|binding| (binding.copy.0, None)));
        }
        self.makers.extend(clause.binding().map(|binding| (binding.copy.0, maker)));
    }
}

/// What a row does with one variable.
#[derive(Default)]
struct Usage {
    /// The type at each offset, and the loads and stores of it.
    cells: BTreeMap<u64, (Type, Vec<Inst>)>,
    is_written: bool,
    is_irregular: bool,
}

impl Usage {
    fn suits_cells(&self, module: &Module) -> bool {
        let ends = self.cells.iter().map(|(offset, (ty, _))| offset + module.layout(*ty).size);
        let are_apart = ends.zip(self.cells.keys().skip(1)).all(|(end, &next)| end <= next);
        self.is_written && !self.is_irregular && are_apart && self.cells.len() <= MOST_CELLS
    }
}

/// Gives stack slots of their own to the cells that a trial of the loop `construct` writes. If there
/// are none, it changes nothing.
pub(super) fn localise(
    module: &mut Module,
    trial: &Analyses,
    variables: &Variables,
    construct: Inst,
) -> Option<Cells> {
    let mut usages = usages(module, trial, variables, construct);
    usages.retain(|_, usage| usage.suits_cells(module));
    if usages.is_empty() {
        return None;
    }
    let loc = module[construct].loc;
    let mut cells = Vec::new();
    Builder::new(module, trial.body, loc).prepend(trial.body, |b| {
        for (&variable, usage) in &usages {
            for (&offset, (ty, insts)) in &usage.cells {
                let (own, address) = (b.alloca(*ty), b.offset(variable, offset));
                let start =
                    b.value(Op::Load { ty: *ty, address, access: unaligned(b.module(), insts) });
                b.store(start, own);
                cells.push((variable, address, unaligned(b.module(), insts), own, start));
                for &inst in insts {
                    if let Op::Load { address, access, .. } | Op::Store { address, access, .. } =
                        &mut b.module_mut()[inst].op
                    {
                        (*address, *access) = (own, Access::default());
                    }
                }
            }
        }
    });

    let mut made = Cells::default();
    rewrite(module, trial.body, |b, inst| {
        if b.module()[inst].op.is_region_exit() {
            for &(variable, address, access, own, start) in &cells {
                let value = b.load(b.ty(start), own);
                let end = b.module_mut().new_inst(Op::Store { value, address, access }, loc);
                b.append(end);
                if variables.users.get(&variable) == Some(&Some(construct)) {
                    made.unshared.push((start, end));
                }
                made.totals.extend(variables.operators.get(&variable).map(|&operator| Total {
                    start,
                    end,
                    operator,
                }));
            }
        }
        b.append(inst);
    });
    Some(made)
}

impl Cells {
    /// Drops the last store to each cell that nothing reads: the row writes it first, if it reads it.
    pub fn drop_scratch(&self, module: &mut Module, region: Region) {
        let flow = DataFlow::new(module, region, &[]);
        let is_scratch =
            |&&(start, end): &&(Value, Inst)| !flow.is_read(module, module.resolve(start), end);
        let doomed: Vec<Inst> =
            self.unshared.iter().filter(is_scratch).map(|&(_, end)| end).collect();
        for block in module[region].blocks.clone() {
            module[block].insts.retain(|inst| !doomed.contains(inst));
        }
    }
}

/// An access that asks no more alignment than any of `insts` does.
fn unaligned(module: &Module, insts: &[Inst]) -> Access {
    Access {
        align: insts.iter().filter_map(|&inst| module[inst].op.facts()?.align).min(),
        ..Access::default()
    }
}

fn usages(
    module: &Module,
    trial: &Analyses,
    variables: &Variables,
    construct: Inst,
) -> IndexMap<Value, Usage, FxBuildHasher> {
    let (memory, runner) = (trial.memory(module), variables.runners.get(&construct));
    let mut usages: IndexMap<Value, Usage, FxBuildHasher> = IndexMap::default();
    for inst in module.nested_insts(trial.body) {
        memory.accesses(module, inst, |access| {
            let Root::Slot(variable) = access.root else { return };
            if variables.makers.get(&variable) != runner || memory.escapes(access.root) {
                return;
            }
            let usage = usages.entry(variable).or_default();
            usage.is_written |= access.writes;
            let (address, ty, access) = match module[inst].op {
                Op::Load { ty, address, access } if access.is_plain() => (address, ty, access),
                Op::Store { value, address, access } if access.is_plain() => {
                    (address, module.ty(value), access)
                }
                _ => return usage.is_irregular = true,
            };
            match constant_offset_from_base(module, address) {
                Some(offset)
                    if ty.is_scalar() && memory.is_dereferenceable(module, address, ty, access) =>
                {
                    let (known, insts) =
                        usage.cells.entry(offset as u64).or_insert((ty, Vec::new()));
                    usage.is_irregular |= *known != ty;
                    insts.push(inst);
                }
                _ => usage.is_irregular = true,
            }
        });
    }
    usages
}
