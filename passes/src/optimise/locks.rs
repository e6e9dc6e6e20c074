//! Asks for the cheapest kind of lock where the program asks for none in particular.
//!
//! ```text
//! call @omp_init_lock(%lock)   =>   call @omp_init_lock_with_hint(%lock, uncontended)
//! ```
//!
//! libomp's default keeps its waiters in a queue. That costs more than a test-and-set even with no
//! waiter, and far more when the next in line has no processor.

use omplower_ir::{Build, Directive, Inst, Module, Op, Type, Value};
use omplower_runtime_abi::{simple_lock, sync_hint};

use crate::analysis::{Changed, callee, constructs};
use crate::context::Context;
use crate::externals;
use crate::rewrite::{all_bodies, apply_edits};

pub(crate) fn run(module: &mut Module, _: &mut Context) -> Changed {
    let bodies = all_bodies(module);
    let has_locks =
        module.symbols().iter().any(|&it| simple_lock::INITIALISE.contains(&module[it].name()));
    let is_parallel = |(_, inst): (_, Inst)| module[inst].op.has(Directive::Parallel);
    // A module that starts no team may be linked with stubs in place of libomp.
    if !has_locks || !bodies.iter().flat_map(|&body| constructs(module, body)).any(is_parallel) {
        return Changed::Nothing;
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
