//! States in the IR how long variables last, where that would otherwise follow from what later
//! passes change.

use omplower_ir::{Build, Clause, ClauseKind, Effects, Inst, Module, Op, Properties};
use rustc_hash::FxHashMap;

use crate::analysis::{Analyses, Changed, Root, Scope};
use crate::context::Context;
use crate::findings::Findings;
use crate::rewrite::{all_bodies, apply_edits, team_clauses};

/// Keeps the varying count of an `alloca` from becoming a constant, which would make it one slot
/// that takes its space whether or not it is reached.
///
/// ```text
/// %a = alloca f64 count %n     =>     %count = freeze %n
///                                     %a = alloca f64 count %count
/// ```
pub(crate) fn freeze_alloca_counts(module: &mut Module, _: &mut Context) -> Changed {
    let mut changed = false;
    for body in all_bodies(module) {
        let mut edits = FxHashMap::default();
        for inst in module.nested_insts(body) {
            if let Op::Alloca { count: Some(count), .. } = module[inst].op
                && module.as_constant(count).is_none()
                && !matches!(module.defining_op(count), Some(Op::Freeze { .. }))
            {
                edits.insert(inst, count);
            }
        }
        changed |= apply_edits(module, body, edits, |b, inst, value| {
            let frozen = b.value(Op::Freeze { value });
            if let Op::Alloca { count, .. } = &mut b.module_mut()[inst].op {
                *count = Some(frozen);
            }
            b.append(inst);
        });
    }
    Changed::Instructions.only_if(changed)
}

/// Gives `await_tasks` to each construct whose closing barrier completes tasks that may use its
/// variables. They then outlast those tasks, even if the barrier comes later or is removed.
///
/// ```text
/// omp.for private(%x -> %own) {      =>      omp.for private(%x -> %own) await_tasks {
///   omp.task { load %own }                     omp.task { load %own }
/// ```
pub(crate) fn await_tasks(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> Changed {
    if !analyses.calls.effects_of(module, analyses.function).contains(Effects::TASKS) {
        return Changed::Nothing;
    }
    let mut lenders: Vec<Inst> = analyses.constructs(module).iter().map(|it| it.1).collect();
    lenders.retain(|&inst| {
        could_await(&module[inst].op) && lends_to_tasks(&Scope::new(module, analyses, inst))
    });
    for &inst in &lenders {
        team_clauses(&mut module[inst].op).push(Clause::AwaitTasks);
    }
    Changed::Placement.only_if(!lenders.is_empty())
}

/// Whether `op` ends in a barrier or a join, and does not await its tasks already.
fn could_await(op: &Op) -> bool {
    op.directives().any(|(directive, clauses)| {
        directive.clauses().contains(&ClauseKind::AwaitTasks)
            && !directive.is(Properties::TRANSPARENT)
            && !clauses.has(ClauseKind::Nowait)
            && !clauses.has(ClauseKind::AwaitTasks)
    })
}

/// Whether the construct may make tasks, and has a variable that they could reach.
fn lends_to_tasks(scope: &Scope) -> bool {
    let Scope { module, memory, .. } = *scope;
    let has_lent = |&inst: &Inst| {
        let op = &module[inst].op;
        let copies = op.clauses().filter_map(|clause| Some(clause.binding()?.copy.0));
        let slot = module[inst].result.filter(|_| matches!(op, Op::Alloca { .. }));
        copies.chain(slot).any(|variable| memory.escapes(Root::Slot(variable)))
    };
    scope.footprint.effects.contains(Effects::TASKS) && scope.insts.iter().any(has_lent)
}
