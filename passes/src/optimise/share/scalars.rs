//! The scalars of which each thread can have its own: those that a loop reduces, or assigns before
//! it reads them.

use indexmap::IndexSet;
use omplower_ir::{
    Binding, Clause, Def, Inst, Lastprivate, Module, Op, Operator, Reduction, Region, Type, Value,
    Variable, Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::reductions::take_reduced;
use crate::analysis::{Reference, Root, Scope, Uses, base_of};
use crate::findings::Obstacle;

/// Each needs a walk of the loop.
const MOST_SCALARS: usize = 32;

pub(super) struct Scalar {
    variable: Variable,
    afterwards: Afterwards,
}

/// What the variable must hold after the loop.
#[derive(Clone, Copy)]
enum Afterwards {
    Anything,
    /// What the last iteration assigns, as every iteration does.
    LastIteration,
    LastAssignment,
    /// What it held before, combined with every update.
    Reduced(Operator),
}

/// Takes the accesses of such scalars out of `references`.
pub(super) fn take_private(
    scope: &Scope,
    body: Region,
    references: &mut Vec<Reference>,
) -> Result<Vec<Scalar>, Obstacle> {
    let module = scope.module;
    let as_scalar =
        |(variable, operator)| Scalar { variable, afterwards: Afterwards::Reduced(operator) };
    let mut scalars: Vec<Scalar> =
        take_reduced(scope, body, references).into_iter().map(as_scalar).collect();
    let mut written: IndexSet<(Value, Type), FxBuildHasher> = IndexSet::default();
    for Reference { access, .. } in references.iter() {
        if let Root::Slot(slot) = access.root
            && access.writes
            && !scope.memory.escapes(access.root)
            && let Some(&Op::Alloca { ty, count: None, .. }) = module.defining_op(slot)
            && ty.is_scalar()
        {
            written.insert((slot, ty));
        }
    }
    if written.len() > MOST_SCALARS {
        return Err("it assigns too many variables".into());
    }

    let uses_inside = Uses::new(module, module.nested_insts(body));

    for &(slot, ty) in &written {
        let mut walk = Assignments { scope, slot, ty, is_exposed: false, is_lent: false };
        let is_always_assigned = walk.region(body, false);
        let afterwards = if walk.is_exposed {
            return Err(Obstacle::of_variable(
                module,
                slot,
                "a variable passes between iterations",
            ));
        } else if uses_inside.of(slot) == scope.analyses.uses(module).of(slot) {
            Afterwards::Anything
        } else if is_always_assigned {
            Afterwards::LastIteration
        } else if !walk.is_lent {
            Afterwards::LastAssignment
        } else {
            let reason = "the last value of a variable cannot be told";
            return Err(Obstacle::of_variable(module, slot, reason));
        };
        scalars.push(Scalar { variable: Variable::plain(ty, slot), afterwards });
    }
    references.retain(|it| written.iter().all(|&(slot, _)| it.access.root != Root::Slot(slot)));
    Ok(scalars)
}

/// Has the body of the loop `inst` use copies of `scalars`, and gives the clauses that make them.
pub(super) fn privatise(module: &mut Module, inst: Inst, scalars: &[Scalar]) -> Vec<Clause> {
    let (mut clauses, mut copies) = (Vec::new(), FxHashMap::default());
    for &Scalar { variable, afterwards } in scalars {
        let copy = module.new_param(Type::PTR);
        copies.insert(variable.address, copy);
        let binding = Binding { original: variable, copy: Def(copy), allocate: None };
        let last =
            |conditional| Clause::Lastprivate(Lastprivate { first: false, conditional, binding });
        clauses.push(match afterwards {
            Afterwards::Anything => Clause::Private(binding),
            Afterwards::LastIteration => last(false),
            Afterwards::LastAssignment => last(true),
            Afterwards::Reduced(operator) => {
                Clause::Reduction(Reduction { modifier: None, operator: Some(operator), binding })
            }
        });
    }
    for region in module[inst].op.regions() {
        for inner in module.nested_insts(region) {
            module[inner].op.map_uses(|value| copies.get(&value).copied().unwrap_or(value));
        }
    }
    clauses
}

/// Follows one slot through an iteration.
struct Assignments<'a> {
    scope: &'a Scope<'a>,
    slot: Value,
    ty: Type,
    /// It may be used before the iteration has assigned it.
    is_exposed: bool,
    /// More than loads and whole stores use it.
    is_lent: bool,
}

impl Assignments<'_> {
    /// Tells whether the slot is assigned at the end of `region`, given whether it is at the start.
    fn region(&mut self, region: Region, at_start: bool) -> bool {
        let module = self.scope.module;
        let cfg = self.scope.analyses.cfg(module, region);
        let (mut at_end_of, mut at_exits) = (Vec::<bool>::new(), true);
        for (number, &block) in cfg.blocks().iter().enumerate() {
            // A way back leads from where at least as much is assigned, if the graph is reducible.
            let earlier =
                |&from: &usize| at_end_of.get(from).copied().unwrap_or(cfg.dominates(number, from));
            let mut is_assigned =
                at_start || number > 0 && cfg.predecessors(number).iter().all(earlier);
            for &inst in &module[block].insts {
                is_assigned |= self.inst(inst, is_assigned);
            }
            at_end_of.push(is_assigned);
            if module.terminator(block).is_some_and(Op::is_region_exit) {
                at_exits &= is_assigned;
            }
        }
        at_exits
    }

    /// Tells whether `inst` is sure to assign the slot.
    fn inst(&mut self, inst: Inst, is_assigned: bool) -> bool {
        let module = self.scope.module;
        let op = &module[inst].op;
        if let &Op::Store { value, address, .. } = op
            && address == self.slot
            && module.ty(value) == self.ty
        {
            return true;
        }
        op.each_use(|value| {
            if value == self.slot {
                self.is_exposed |= !is_assigned;
                self.is_lent |= !matches!(op, Op::Load { .. });
            } else if base_of(module, value) == self.slot {
                // An address that is derived from it would still lead to the original.
                self.is_exposed = true;
            }
        });
        if op.is_construct() {
            for inner in op.regions() {
                self.region(inner, is_assigned);
            }
        }
        false
    }
}
