//! Which pointers escape: those that may come to be used where they cannot be followed.

use omplower_ir::{
    Clause, Lastprivate, Module, Op, Properties, ReductionModifier, Region, Storage, Type, Value,
    Walk,
};
use rustc_hash::FxHashSet;

use super::CallGraph;
use super::memory::{MOST_GEPS, base_of, bases};

/// The [bases](base_of) of the pointers that escape in `body`.
///
/// A pointer escapes when it is stored, chosen, passed to a block, kept by a callee or a recipe, or
/// used by a task. It does not by being the address of an access, or the base of a `gep`.
pub(crate) fn escaping(module: &Module, calls: &CallGraph, body: Region) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    collect(module, calls, body, false, &mut found);
    found
}

fn collect(
    module: &Module,
    calls: &CallGraph,
    region: Region,
    in_task: bool,
    found: &mut FxHashSet<Value>,
) {
    for inst in module.insts(region) {
        let op = &module[inst].op;
        let mut escape = |value| {
            if module.ty(value) == Type::PTR {
                found.insert(base_of(module, value));
            }
        };
        match *op {
            _ if in_task => op.each_use(escape),
            Op::Load { .. } | Op::Bulk { .. } | Op::Icmp { .. } => {}
            Op::Gep { base, .. } if bases(module, base).count() < MOST_GEPS => {}
            Op::Store { value, .. } | Op::Rmw { value, .. } | Op::Cas { new: value, .. } => {
                escape(value)
            }
            Op::Atomic(ref atomic) => atomic.kind.each_use(escape),
            Op::Call(ref call) => {
                for (pointer, used) in calls.pointer_uses(module, call, calls.effects(module, op)) {
                    if used.captures {
                        escape(pointer);
                    }
                }
                escape(call.callee);
            }
            Op::Loop(_) | Op::Construct(_) => {
                for clause in op.clauses() {
                    let is_made_at_once =
                        matches!(clause, Clause::Private(_) | Clause::Firstprivate(_));
                    if !only_accesses(clause) || op.is(Properties::DEFERRED) && !is_made_at_once {
                        clause.each_use(&mut escape);
                    }
                    if hands_out_copy(calls, clause)
                        && let Some(binding) = clause.binding()
                    {
                        escape(binding.copy.0);
                    }
                }
            }
            _ => op.each_use(escape),
        }
        if op.is_construct() {
            for inner in op.regions() {
                collect(module, calls, inner, in_task || op.is(Properties::DEFERRED), found);
            }
        }
    }
}

/// Whether the clause does no more with its addresses than [`Clause::accesses`] reports.
fn only_accesses(clause: &Clause) -> bool {
    match clause {
        Clause::Aligned(_) | Clause::Nontemporal(_) => true,
        Clause::InReduction(_) | Clause::Lastprivate(Lastprivate { conditional: true, .. }) => {
            false
        }
        _ => clause.binding().is_some_and(|it| matches!(it.original.storage, Storage::Type(_))),
    }
}

/// Whether a recipe, or the runtime on behalf of tasks, may keep the address of the copy.
fn hands_out_copy(calls: &CallGraph, clause: &Clause) -> bool {
    match clause.binding().map(|it| it.original.storage) {
        _ if matches!(clause, Clause::Reduction(it) if it.modifier == Some(ReductionModifier::Task)) => {
            true
        }
        Some(Storage::Recipe(recipe)) => calls.keeps_addresses(recipe),
        Some(Storage::Type(_)) | None => false,
    }
}
