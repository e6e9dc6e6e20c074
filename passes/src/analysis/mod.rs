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
mod stack;

pub(crate) use calls::{Behaviour, Calls, role_of};
pub(crate) use counters::{Counter, Counters};
pub(crate) use dependence::{Reference, Slab, independent_loops};
pub(crate) use flow::{NaturalLoop, Visit, dominator_walk, natural_loops, on_cycles};
pub(crate) use memory::{Footprint, Memory, Root, Touch, base_of, clause_lists};
pub(crate) use polynomial::Polynomial;
pub(crate) use scope::Scope;
pub(crate) use stack::{SMALL_FRAME, frame_bytes, is_on_stack};

use omplower_ir::{
    BinaryOp, CastOp, Constant, Construct, Directive, Inst, Module, Op, Region, Symbol, UnaryOp,
    Value,
};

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

/// Whether `op` follows the rounding mode of the thread that runs it, or may raise its flags.
pub(crate) fn uses_float_environment(op: &Op) -> bool {
    use CastOp::{Bitcast, Inttoptr, Ptrtoint, Sext, Trunc, Zext};
    match *op {
        Op::Unary { op, .. } => op.is_float() && !matches!(op, UnaryOp::Fneg | UnaryOp::Fabs),
        Op::Binary { op, .. } => op.is_float() && op != BinaryOp::Copysign,
        Op::Cast { op, .. } => !matches!(op, Trunc | Zext | Sext | Ptrtoint | Inttoptr | Bitcast),
        Op::Fma { .. } | Op::Fcmp { .. } => true,
        _ => false,
    }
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

/// Whether `op` belongs to OpenACC.
pub(crate) fn is_acc(op: &Op) -> bool {
    match op {
        Op::Construct(construct) => construct.directive.is_acc(),
        Op::Loop(nest) => nest.levels[0].directive.is_acc(),
        Op::Atomic(atomic) => atomic.directive.is_acc(),
        _ => false,
    }
}

/// Whether `op` runs its region on a team or league of its own.
pub(crate) fn starts_team(op: &Op) -> bool {
    matches!(op, Op::Construct(it) if matches!(it.directive, Directive::Parallel | Directive::Teams))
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
