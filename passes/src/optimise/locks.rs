//! Asks for the cheapest kind of lock where the program asks for none in particular.
//!
//! ```text
//! call @omp_init_lock(%lock)   =>   call @omp_init_lock_with_hint(%lock, uncontended)
//! ```
//!
//! libomp's default keeps its waiters in a queue. That costs more than a test-and-set even with no
//! waiter, and far more when the next in line has no processor. But in a queue, a thread that polls
//! gives way at once to the one that it waits for. So a lock that is seen to be polled keeps its queue,
//! which a `critical` says by `hint(0)`.

use omplower_ir::{
    Build, Clause, ClauseKind, Directive, Inst, Module, Op, Properties, Type, Value, Walk, key,
};
use omplower_runtime_abi::{simple_lock, sync_hint};
use rustc_hash::FxHashSet;

use crate::analysis::{
    Analyses, Changed, LoopKind, callee, constant_offset_from_base, construct_of, constructs,
};
use crate::context::Context;
use crate::externals;
use crate::rewrite::{all_bodies, apply_edits, team_clauses};

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let bodies = all_bodies(module);
    let all: Vec<Inst> =
        bodies.iter().flat_map(|&body| constructs(module, body)).map(|(_, inst)| inst).collect();
    let holds = |directive| all.iter().any(|&inst| module[inst].op.has(directive));
    let initialises =
        module.symbols().iter().any(|&it| simple_lock::INITIALISE.contains(&module[it].name()));
    // A module that starts no team may be linked with stubs in place of libomp.
    let has_locks = initialises && holds(Directive::Parallel);
    if !has_locks && !holds(Directive::Critical) {
        return Changed::Nothing;
    }

    let polled = run_while_polling(module, cx);
    let names: FxHashSet<String> =
        polled.iter().filter_map(|&inst| unhinted_critical(module, inst)).collect();
    for &inst in &all {
        if unhinted_critical(module, inst).is_some_and(|name| names.contains(&name)) {
            team_clauses(&mut module[inst].op).push(Clause::Hint(sync_hint::NONE));
        }
    }
    if !has_locks || polled.iter().any(|&inst| sets_fixed_lock(module, inst)) {
        return Changed::Placement.only_if(!names.is_empty());
    }
    for body in bodies {
        let insts = module.nested_insts(body).into_iter();
        let edits = insts.filter_map(|inst| Some((inst, initialised(module, inst)?))).collect();
        apply_edits(module, body, edits, |b, _, lock| {
            let hint = b.int(Type::I64, sync_hint::UNCONTENDED as i64);
            externals::call(b, simple_lock::INITIALISE_WITH_HINT, &[lock, hint], None);
        });
    }
    Changed::Instructions
}

/// What one thread may run over and over in a loop that is not counted, also in callees.
fn run_while_polling(module: &Module, cx: &mut Context) -> Vec<Inst> {
    let (calls, mut pending) = (cx.calls(module), Vec::<Inst>::new());
    for (function, body) in module.bodies() {
        let analyses = Analyses::new(function, body, calls.clone());
        let loops = analyses.loops(module);
        let inner = analyses.constructs(module).iter().flat_map(|it| module[it.1].op.regions());
        for own in inner.chain([body]) {
            let is_uncounted = |id| {
                matches!(loops[id].kind, LoopKind::Natural { region, .. } if region == own)
                    && loops[id].induction.is_none()
            };
            let blocks =
                module[own].blocks.iter().filter(|&&it| loops.around(it).any(is_uncounted));
            pending.extend(blocks.flat_map(|&block| &module[block].insts));
        }
    }
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(inst) = pending.pop() {
        found.push(inst);
        let op = &module[inst].op;
        if !op.is(Properties::ELSEWHERE | Properties::COLLECTIVE) {
            let called = callee(module, inst).and_then(|it| module.function(it)?.body);
            let regions = op.regions().into_iter().chain(called).filter(|&it| seen.insert(it));
            pending.extend(regions.flat_map(|region| module.insts(region)));
        }
    }
    found
}

/// The name of `inst`, if it is a `critical` with no hint.
fn unhinted_critical(module: &Module, inst: Inst) -> Option<String> {
    let clauses = &construct_of(module, inst, Directive::Critical)?.clauses;
    let name = || clauses.get(key::Name).cloned().unwrap_or_default();
    (!clauses.has(ClauseKind::Hint)).then(name)
}

/// Whether `inst` sets a lock that no index chooses among many.
fn sets_fixed_lock(module: &Module, inst: Inst) -> bool {
    let is_fixed = |&lock: &Value| constant_offset_from_base(module, lock).is_some();
    callee(module, inst).is_some_and(|it| simple_lock::SET.contains(&module[it].name()))
        && module[inst].op.call().is_some_and(|call| call.args.iter().all(is_fixed))
}

/// The simple lock that `inst` initialises, if any.
fn initialised(module: &Module, inst: Inst) -> Option<Value> {
    let Op::Call(call) = &module[inst].op else { return None };
    let (function, &[lock]) = (callee(module, inst)?, &call.args[..]) else { return None };
    let is_libomps = simple_lock::INITIALISE.contains(&module[function].name())
        && module.is_declaration(function)
        && module.ty(lock) == Type::PTR
        && module[inst].result.is_none();
    is_libomps.then_some(lock)
}
