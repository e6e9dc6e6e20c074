//! Withdraws `noalias` from the parameters of functions that synchronise with their callers' team.
//!
//! It promises that nothing else writes the data during the call, and front ends make that promise
//! with one thread in mind. LLVM would carry a loaded value across a barrier on the strength of it.

use omplower_ir::{
    ClauseKind, Definition, Directive, Inst, Module, Op, ParamFlags, Region, Signature, Symbol,
    Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn withdraw_noalias(module: &mut Module) {
    let (mut pending, mut calls_to) = (Vec::new(), FxHashMap::<Symbol, Vec<_>>::default());
    for (function, body) in module.bodies() {
        let mut note = |callee, call| calls_to.entry(callee).or_default().push((function, call));
        pending.extend(synchronises(module, body, &mut note).then_some(function));
    }
    let is_lock_routine = |name: &str| name.starts_with("omp_") && name.ends_with("_lock");
    pending.extend(calls_to.keys().filter(|&&callee| is_lock_routine(module[callee].name())));

    let mut seen = FxHashSet::default();
    while let Some(symbol) = pending.pop() {
        if !seen.insert(symbol) {
            continue;
        }
        if let Definition::Function(function) = &mut module[symbol].definition {
            withdraw(&mut function.signature);
        }
        for &(caller, call) in calls_to.get(&symbol).into_iter().flatten() {
            if let Op::Call(call) = &mut module[call].op {
                call.signature.iter_mut().for_each(withdraw);
            }
            pending.push(caller);
        }
    }
}

fn withdraw(signature: &mut Signature) {
    signature.params.iter_mut().for_each(|param| param.flags.remove(ParamFlags::NOALIAS));
}

/// Whether `region` holds a construct that may wait for another thread or task. It notes the calls.
///
/// A team that the function starts gets its pointers from the function, so it breaks no promise.
fn synchronises(module: &Module, region: Region, note: &mut impl FnMut(Symbol, Inst)) -> bool {
    use Directive::*;
    let mut found = false;
    for inst in module.insts(region) {
        let op = &module[inst].op;
        found |= match op {
            Op::Call(call) => {
                module.as_symbol(call.callee).into_iter().for_each(|callee| note(callee, inst));
                continue;
            }
            Op::Construct(it) if matches!(it.directive, Parallel | Teams) => continue,
            Op::Construct(it) => !it.clauses.has(ClauseKind::Nowait),
            Op::Loop(nest) => nest.levels.iter().any(|level| {
                matches!(level.directive, For | Taskloop) && !level.clauses.has(ClauseKind::Nowait)
            }),
            Op::Atomic(_) => true,
            _ => continue,
        };
        for inner in op.regions() {
            found |= synchronises(module, inner, note);
        }
    }
    found
}
