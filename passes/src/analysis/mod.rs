//! What the optimiser and the warnings know of a function: calls, memory, addresses, dependences.
//!
//! Everything here errs towards "may", and gives up on a fixed budget, so that time stays linear.

mod calls;
mod counters;
mod dependence;
mod flow;
mod memory;
mod polynomial;
mod scope;

pub(crate) use calls::{Behaviour, Calls, routine_name};
pub(crate) use counters::{Counter, Counters};
pub(crate) use dependence::{Reference, Slab, independent_loops};
pub(crate) use flow::{NaturalLoop, Visit, dominator_walk, natural_loops, on_cycles};
pub(crate) use memory::{Footprint, Memory, Root, Touch, clause_lists};
pub(crate) use polynomial::Polynomial;
pub(crate) use scope::Scope;

use omplower_ir::{Constant, Construct, Directive, Inst, Module, Op, Region, Symbol, Value};

/// The construct that `inst` is, if it has that directive.
pub(crate) fn construct_of(
    module: &Module,
    inst: Inst,
    directive: Directive,
) -> Option<&Construct> {
    match &module[inst].op {
        Op::Construct(construct) if construct.directive == directive => Some(construct),
        _ => None,
    }
}

/// The function that `inst` calls, if it is a direct call.
pub(crate) fn callee(module: &Module, inst: Inst) -> Option<Symbol> {
    let Op::Call(call) = &module[inst].op else { return None };
    module.as_symbol(call.callee)
}

/// Whether `op` only computes its result from its operands.
pub(crate) fn is_pure(op: &Op) -> bool {
    use Op::*;
    matches!(
        op,
        Unary { .. }
            | Binary { .. }
            | Fma { .. }
            | Icmp { .. }
            | Fcmp { .. }
            | Cast { .. }
            | Select { .. }
            | Freeze { .. }
            | Extract { .. }
            | Insert { .. }
            | ExtractLane { .. }
            | InsertLane { .. }
            | Shuffle { .. }
            | Gep { .. }
    )
}

/// Whether `value` is the address of a thread-local global, and so differs between threads.
pub(crate) fn is_thread_local(module: &Module, value: Value) -> bool {
    matches!(module.as_constant(value), Some(&Constant::Address { symbol, .. })
        if module.global(symbol).is_some_and(|global| global.thread_local))
}

/// Whether the regions of `op` run on the thread that meets it, before it goes on.
pub(crate) fn runs_in_place(op: &Op) -> bool {
    use Directive::*;
    match op {
        Op::Loop(nest) => nest.level(Taskloop).is_none(),
        Op::Construct(construct) => {
            matches!(
                construct.directive,
                Single | Scope | Masked | Master | Critical | Ordered | Taskgroup
            )
        }
        _ => true,
    }
}

/// Whether the regions of `op` may still be running when the thread that met it has gone on.
pub(crate) fn is_deferred(op: &Op) -> bool {
    match op {
        Op::Loop(nest) => nest.level(Directive::Taskloop).is_some(),
        Op::Construct(construct) => {
            matches!(construct.directive, Directive::Task | Directive::Target)
        }
        _ => false,
    }
}

/// The functions that hold a construct. LLVM optimises the others at least as well as we could.
pub(crate) fn parallel_functions(module: &Module) -> Vec<(Symbol, Region)> {
    let mut functions = module.bodies();
    functions.retain(|&(_, body)| module.insts(body).any(|inst| module[inst].op.is_construct()));
    functions
}
