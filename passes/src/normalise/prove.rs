//! Marks the `auto` loops of OpenACC's `parallel` regions and routines that are provably independent.
//! Every gang would otherwise run them whole. Those of `kernels` are left to the optimiser.
//!
//! ```text
//! acc.parallel {                         acc.parallel {
//!   %t = alloca f64                        %t = alloca f64
//!   acc.loop %i auto {            =>       acc.loop %i independent private(%t -> %own) {
//!     %t = a[i];  b[i] = %t                  %own = a[i];  b[i] = %own
//! ```
//!
//! The proof is made on a simplified copy, so that `-O0` changes nothing else. A scalar that the
//! copy has turned into a value carries nothing between iterations, so each gets its own.

use omplower_ir::{
    Binding, Clause, ClauseKind, Def, Directive, Inst, Module, Op, Region, Storage, Type, Value,
    Variable, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Analyses, Changed, Scope, base_of};
use crate::findings::Findings;

pub(crate) fn is_wanted(op: &Op) -> bool {
    op.clauses().any(|clause| clause.kind() == ClauseKind::Auto)
}

pub(crate) fn run(
    module: &mut Module,
    copy: &Module,
    analyses: &Analyses,
    _: &mut Findings,
) -> Changed {
    let mut vanished = variables(module, analyses.body);
    for kept in variables(copy, analyses.body).keys() {
        vanished.remove(kept);
    }
    let mut in_kernels = FxHashSet::default();
    for &(region, inst) in analyses.constructs(copy) {
        if in_kernels.contains(&region) || copy[inst].op.has(Directive::AccKernels) {
            in_kernels.extend(copy[inst].op.regions());
        }
    }
    let mut changed = Changed::Nothing;
    for &(region, inst) in analyses.constructs(copy).iter().rev() {
        if is_wanted(&copy[inst].op)
            && !in_kernels.contains(&region)
            && Scope::new(copy, analyses, inst).has_independent_iterations()
            && let Some(scratch) = scratch_variables(module, inst, &vanished)
        {
            mark_independent(module, inst, &scratch);
            changed = Changed::Instructions;
        }
    }
    changed
}

/// The type of each stack slot and plain copy under `region`.
fn variables(module: &Module, region: Region) -> FxHashMap<Value, Type> {
    let mut found = FxHashMap::default();
    for inst in module.nested_insts(region) {
        if let (&Op::Alloca { ty, .. }, Some(slot)) = (&module[inst].op, module[inst].result) {
            found.insert(slot, ty);
        }
        for binding in module[inst].op.clauses().filter_map(Clause::binding) {
            if let Storage::Type(ty) = binding.original.storage {
                found.insert(binding.copy.0, ty);
            }
        }
    }
    found
}

/// The `vanished` variables from outside the loop `inst` that it writes, if all are scalars.
fn scratch_variables(
    module: &Module,
    inst: Inst,
    vanished: &FxHashMap<Value, Type>,
) -> Option<Vec<Variable>> {
    let Op::Loop(nest) = &module[inst].op else { return None };
    let copies = module[inst].op.clauses().filter_map(|clause| Some(clause.binding()?.copy.0));
    let mut seen: FxHashSet<Value> =
        variables(module, nest.body).into_keys().chain(copies).collect();
    let (mut written, mut are_scalars) = (Vec::new(), true);
    for inner in module.nested_insts(nest.body) {
        module[inner].op.accesses(module, |access| {
            let address = base_of(module, access.address);
            if access.writes
                && let Some(&ty) = vanished.get(&address)
                && seen.insert(address)
            {
                are_scalars &= ty.is_scalar() && address == access.address;
                written.push(Variable::plain(ty, address));
            }
        });
    }
    are_scalars.then_some(written)
}

fn mark_independent(module: &mut Module, inst: Inst, scratch: &[Variable]) {
    let copies: FxHashMap<Value, Value> =
        scratch.iter().map(|it| (it.address, module.new_param(Type::PTR))).collect();
    for region in module[inst].op.regions() {
        for inner in module.nested_insts(region) {
            module[inner].op.map_uses(|value| copies.get(&value).copied().unwrap_or(value));
        }
    }
    let Op::Loop(nest) = &mut module[inst].op else { return };
    let clauses = &mut nest.levels[0].clauses;
    *clauses = clauses.on_our_device();
    let private = |&original: &Variable| {
        Clause::Private(Binding { original, copy: Def(copies[&original.address]), allocate: None })
    };
    clauses.extend(scratch.iter().map(private));
    if !clauses.has(ClauseKind::Seq) {
        clauses.take_kinds(&[ClauseKind::Auto, ClauseKind::Independent]);
        clauses.push(Clause::Independent);
    }
}
