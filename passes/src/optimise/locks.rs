//! Asks for the cheapest kind of lock where the program asks for none in particular.
//!
//! ```text
//! call @omp_init_lock(%lock)   =>   call @omp_init_lock_with_hint(%lock, uncontended)
//! ```
//!
//! libomp's default keeps its waiters in a queue. That costs more than a test-and-set even with no
//! waiter, and far more when the next in line has no processor.

use omplower_ir::{Build, Directive, Inst, Module, Op, Type, Value};
use omplower_runtime_abi::{hinted_initialiser, sync_hint};

use crate::analysis::{Changed, callee, constructs};
use crate::context::Context;
use crate::externals;
use crate::rewrite::{all_bodies, apply_edits};

pub(crate) fn run(module: &mut Module, _: &mut Context) -> Changed {
    if !module.symbols().iter().any(|&symbol| hinted_initialiser(module[symbol].name()).is_some()) {
        return Changed::Nothing;
    }
    // A module that starts no team may be linked with stubs in place of libomp.
    let bodies = all_bodies(module);
    let mut all = bodies.iter().flat_map(|&body| constructs(module, body));
    if !all.any(|(_, inst)| module[inst].op.has(Directive::Parallel)) {
        return Changed::Nothing;
    }
    for body in bodies {
        let insts = module.nested_insts(body).into_iter();
        let edits = insts.filter_map(|inst| Some((inst, initialisation(module, inst)?))).collect();
        apply_edits(module, body, edits, |b, _, (routine, lock)| {
            let hint = b.int(Type::I64, sync_hint::UNCONTENDED as i64);
            externals::call(b, routine, &[lock, hint], None);
        });
    }
    Changed::Instructions
}

/// If `inst` initialises a lock, the routine that does so with a hint, and the lock.
fn initialisation(module: &Module, inst: Inst) -> Option<(&'static str, Value)> {
    let Op::Call(call) = &module[inst].op else { return None };
    let (function, &[lock]) = (callee(module, inst)?, &call.args[..]) else { return None };
    let routine = hinted_initialiser(module[function].name())?;
    let is_libomps = module.function(function)?.body.is_none()
        && module.ty(lock) == Type::PTR
        && module[inst].result.is_none();
    if is_libomps { Some((routine, lock)) } else { None }
}
