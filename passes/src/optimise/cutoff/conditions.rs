//! Whether anything could tell that the tasks of some functions run as plain calls.

use crate::analysis::{Behaviour, Calls, callee, construct_of};
use crate::optimise::Obstacle;
use crate::rewrite::constructs;
use omplower_ir::{ClauseKind, Directive, Module, Op, Region, Symbol, Walk};
use rustc_hash::FxHashSet;

/// The clauses that a task can do without, or that only make copies.
const PLAIN_CLAUSES: &[ClauseKind] = {
    use ClauseKind::*;
    &[If, Priority, Untied, Mergeable, Affinity, Private, Firstprivate]
};

/// A task may always run at once. It can also lose its identity, unless something could tell.
pub(super) fn check(
    module: &Module,
    calls: &Calls,
    bodies: &[Region],
    members: &FxHashSet<Symbol>,
) -> Result<(), Obstacle> {
    if bodies.len() < members.len() {
        return Err("the recursion passes through the copying of a variable");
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
                check_op(module, calls, &module[inst].op)?;
            }
            let is = |directive| construct_of(module, inst, directive).is_some();
            waits |= is(Directive::Taskwait) || is(Directive::Taskgroup);
        }
    }
    waits
        .then_some(())
        .ok_or("nothing waits for the tasks, so running them in place could overflow the stack")
}

fn check_op(module: &Module, calls: &Calls, op: &Op) -> Result<(), Obstacle> {
    use Directive::{Critical, Task, Taskgroup, Taskwait};
    let telling = Behaviour::TEAM | Behaviour::TASKS | Behaviour::FORKS | Behaviour::ENVIRONMENT;
    let behaviour = calls.of_op(module, op);
    let holds_task = |body| {
        constructs(module, body).iter().any(|&(_, inst)| construct_of(module, inst, Task).is_some())
    };
    match op {
        Op::Construct(it) if it.directive == Task && it.body.is_some_and(holds_task) => {
            Err("a task stands inside another")
        }
        Op::Construct(it) if it.directive == Critical && it.body.is_some_and(holds_task) => {
            Err("a task stands inside a critical section")
        }
        Op::Construct(it) if matches!(it.directive, Task | Taskwait | Taskgroup) => {
            if !it.clauses.iter().all(|clause| PLAIN_CLAUSES.contains(&clause.kind())) {
                Err("a task has a dependence, an event, a reduction or `final`")
            } else if behaviour.contains(Behaviour::ENVIRONMENT) {
                Err("copying a variable calls a function that could tell one task from another")
            } else {
                Ok(())
            }
        }
        _ if !behaviour.intersects(telling) => Ok(()),
        Op::Call(_) => Err("a call could tell one task from another"),
        _ => Err("the function holds other parallel constructs"),
    }
}
