//! States in the IR how long variables last, where that would otherwise follow from what later
//! passes change.

use omplower_ir::{Build, Clause, ClauseKind, Clauses, Directive, Inst, Module, Op, Region};
use rustc_hash::FxHashMap;

use crate::analysis::{Behaviour, Calls, Memory, Root, Scope, clause_lists, parallel_functions};
use crate::rewrite::{apply_edits, constructs};

/// Keeps the varying count of an `alloca` from becoming a constant, which would make it one slot
/// that takes its space whether or not it is reached.
///
/// ```text
/// %a = alloca f64 count %n     =>     %count = freeze %n
///                                     %a = alloca f64 count %count
/// ```
pub(super) fn freeze_alloca_counts(module: &mut Module) {
    let definitions = module.symbols().iter().map(|&symbol| &module[symbol].definition);
    for body in definitions.flat_map(|it| it.regions()).collect::<Vec<Region>>() {
        let mut edits = FxHashMap::default();
        for inst in module.nested_insts(body) {
            if let Op::Alloca { count: Some(count), .. } = module[inst].op
                && module.as_constant(count).is_none()
                && !matches!(module.defining_op(count), Some(Op::Freeze { .. }))
            {
                edits.insert(inst, count);
            }
        }
        apply_edits(module, body, edits, |b, inst, value| {
            let frozen = b.value(Op::Freeze { value });
            if let Op::Alloca { count, .. } = &mut b.module_mut()[inst].op {
                *count = Some(frozen);
            }
            b.append(inst);
        });
    }
}

/// Gives `await_tasks` to each construct whose closing barrier completes tasks that may use its
/// variables. They then outlast those tasks, even if the barrier comes later or is removed.
pub(super) fn await_tasks(module: &mut Module) {
    let calls = Calls::new(module);
    for (function, body) in parallel_functions(module) {
        let makes_tasks =
            |inst: Inst| calls.of_op(module, &module[inst].op).contains(Behaviour::TASKS);
        if !module.nested_insts(body).into_iter().any(makes_tasks) {
            continue;
        }
        let memory = Memory::new(module, &calls, function);
        for (_, inst) in constructs(module, body) {
            if clauses_with_barrier(&mut module[inst].op).is_some()
                && lends_to_tasks(&Scope::new(module, &memory, inst))
                && let Some(clauses) = clauses_with_barrier(&mut module[inst].op)
            {
                clauses.push(Clause::AwaitTasks);
            }
        }
    }
}

/// The clauses of `op`, if it ends in a barrier and does not await its tasks already.
fn clauses_with_barrier(op: &mut Op) -> Option<&mut Clauses> {
    use Directive::{For, Parallel, Scope, Single};
    let clauses = match op {
        Op::Construct(it) if matches!(it.directive, Parallel | Single | Scope) => &mut it.clauses,
        Op::Loop(nest) => &mut nest.levels.iter_mut().find(|it| it.directive == For)?.clauses,
        _ => return None,
    };
    let is_settled = clauses.has(ClauseKind::Nowait) || clauses.has(ClauseKind::AwaitTasks);
    (!is_settled).then_some(clauses)
}

/// Whether the construct may make tasks, and has a variable that they could reach.
fn lends_to_tasks(scope: &Scope) -> bool {
    let Scope { module, memory, .. } = *scope;
    let has_lent = |&inst: &Inst| {
        let op = &module[inst].op;
        let clauses = clause_lists(op).flat_map(|clauses| clauses.iter());
        let copies = clauses.filter_map(|clause| Some(clause.binding()?.copy.0));
        let slot = module[inst].result.filter(|_| matches!(op, Op::Alloca { .. }));
        copies.chain(slot).any(|variable| memory.escapes(Root::Slot(variable)))
    };
    scope.footprint.behaviour.contains(Behaviour::TASKS) && scope.insts.iter().any(has_lent)
}
