//! Whether anything could tell that the tasks of some functions run as plain calls.

use omplower_ir::{
    ClauseKind, Directive, Effects, Inst, Module, Op, Region, Symbol, Treatment, Walk,
};
use rustc_hash::FxHashSet;

use crate::analysis::{CallGraph, callee, constructs};
use crate::findings::Obstacle;

/// A task may always run at once. It can also lose its identity, unless something could tell.
pub(super) fn check(
    module: &Module,
    calls: &CallGraph,
    bodies: &[Region],
    members: &FxHashSet<Symbol>,
) -> Result<(), Obstacle> {
    if bodies.len() < members.len() {
        return Err("the recursion passes through the copying of a variable".into());
    }
    let mut waits = false;
    let inner = bodies.iter().flat_map(|&body| constructs(module, body));
    let regions = inner.flat_map(|(_, inst)| module[inst].op.regions());
    for &block in regions.chain(bodies.iter().copied()).flat_map(|region| &module[region].blocks) {
        let insts = &module[block].insts;
        // What runs just before the program stops cannot tell.
        let stops = module.terminator(block) == Some(&Op::Unreachable);
        if stops && insts.iter().all(|&inst| !module[inst].op.is_construct()) {
            continue;
        }
        for &inst in insts {
            if callee(module, inst).is_none_or(|callee| !members.contains(&callee)) {
                check_inst(module, calls, inst)?;
            }
            waits |= module[inst].op.has(Directive::Taskwait)
                || module[inst].op.has(Directive::Taskgroup);
        }
    }
    if !waits {
        return Err(
            "nothing waits for the tasks, so running them in place could overflow the stack".into(),
        );
    }
    Ok(())
}

fn check_inst(module: &Module, calls: &CallGraph, inst: Inst) -> Result<(), Obstacle> {
    use Directive::{Critical, Task, Taskgroup, Taskwait};
    let op = &module[inst].op;
    let effects = calls.effects(module, op);
    let holds_task = || {
        let mut inner = op.regions().into_iter().flat_map(|body| constructs(module, body));
        inner.any(|(_, inst)| module[inst].op.has(Task))
    };
    if op.has(Task) && holds_task() {
        Err("a task stands inside another".into())
    } else if op.has(Critical) && holds_task() {
        Err("a task stands inside a critical section".into())
    } else if op.has(Task) || op.has(Taskwait) || op.has(Taskgroup) {
        if !op.clauses().all(|clause| suits_plain_call(clause.kind())) {
            Err("a task has a dependence, an event, a reduction or `final`".into())
        } else if effects.contains(Effects::ENVIRONMENT) {
            Err("copying a variable calls a function that could tell one task from another".into())
        } else {
            Ok(())
        }
    } else if !effects
        .intersects(Effects::TEAM | Effects::TASKS | Effects::FORKS | Effects::ENVIRONMENT)
    {
        Ok(())
    } else if matches!(op, Op::Call(_)) {
        Err(Obstacle::at(module, inst, "a call could tell one task from another"))
    } else {
        Err("the function holds other parallel constructs".into())
    }
}

/// Whether a task that runs in place can honour the clause, or do without it.
fn suits_plain_call(kind: ClauseKind) -> bool {
    use ClauseKind::{Firstprivate, If, Priority, Private};
    kind.treatment() == Treatment::Hint || matches!(kind, If | Priority | Private | Firstprivate)
}
