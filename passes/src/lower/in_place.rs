//! Constructs that run where they stand, on the threads that meet them.
//!
//! ```text
//! omp.single { BODY }   =>   if call @__kmpc_single: { BODY; call @__kmpc_end_single };  barrier
//! omp.masked { BODY }   =>   if call @__kmpc_masked: { BODY; call @__kmpc_end_masked }
//! omp.scope { BODY }    =>   copies; BODY; reductions; barrier
//! omp.block { BODY }    =>   copies; BODY; reductions
//! ```

use omplower_ir::{
    Build, ClauseKind, Clauses, Directive, FunctionFlags, Module, Op, Region, Severity, Signature,
    Value, key,
};
use omplower_runtime_abi::{self as abi, ident};

use super::lowerer::{Lowerer, Team};
use super::sharing::copies;
use super::sharing::reduction::{self, Participants};
use super::sync::{barrier, broadcast};
use crate::analysis::holds_cancel;
use crate::context::RuntimeCalls;

pub fn single(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let broadcast = clauses.take_all(key::Copyprivate);
    let won = b.ask_whether(abi::SINGLE, args![]);
    let awaits = clauses.has(ClauseKind::AwaitTasks);
    let run = |b: &mut Lowerer| {
        copies::around(b, clauses, Participants::Nobody, |b| {
            b.inline(body);
            b.runtime(abi::END_SINGLE, args![]);
        });
    };
    if awaits {
        b.if_else(won, run, copies::await_tasks);
    } else {
        b.if_then(won, run);
    }
    let waits = !clauses.take_flag(ClauseKind::Nowait);
    if !broadcast.is_empty() {
        broadcast::assign_all(b, &broadcast, won);
    } else if waits {
        barrier::wait(b, ident::BARRIER_SINGLE);
    }
}

pub fn masked(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let mut filter = clauses.take(key::Filter);
    // Cut to the runtime's 32 bits, a huge number could name a thread.
    if let Some(wide) = filter
        && b.ty(wide).int_bits() > Some(32)
    {
        filter = Some(b.umin(wide, i64::from(i32::MAX)));
    }
    let is_chosen = b.ask_whether(abi::MASKED, args![filter]);
    // LLVM would move arithmetic out of the branch, and so raise its flags on every thread.
    let is_outlined = b.keeps_float_flags
        && b.calls == RuntimeCalls::Lean
        && is_float_arithmetic(b.module, body)
        && can_outline(b, body);
    b.if_then(is_chosen, |b| {
        if is_outlined {
            call_outlined(b, body, FunctionFlags::NOINLINE);
        } else {
            b.inline(body);
        }
        b.runtime(abi::END_MASKED, args![]);
    });
}

pub fn scope(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let among = reduction::team_of(b, clauses);
    with_team_copies(b, clauses, among, body, |b| b.inline(body));
    if !clauses.take_flag(ClauseKind::Nowait) {
        barrier::wait(b, ident::BARRIER_IMPLICIT);
    }
}

pub fn block(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let is_outlined = clauses.take_flag(ClauseKind::OwnFrame) && can_outline(b, body);
    let mut flags = FunctionFlags::NOINLINE;
    flags.set(FunctionFlags::OPTNONE, clauses.take_flag(ClauseKind::Optnone));
    let run = |b: &mut Lowerer| {
        if is_outlined { call_outlined(b, body, flags) } else { b.inline(body) }
    };
    if clauses.take_flag(ClauseKind::WholeTeam) {
        with_team_copies(b, clauses, Participants::Team, body, run);
    } else if clauses.take_flag(ClauseKind::WholeLeague) {
        copies::around(b, clauses, Participants::League, run);
    } else {
        copies::around(b, clauses, Participants::Anyone, run);
    }
}

fn with_team_copies(
    b: &mut Lowerer,
    clauses: &mut Clauses,
    among: Participants,
    region: Region,
    body: impl FnOnce(&mut Lowerer),
) {
    if among == Participants::Team {
        reduction::put_tasks_first(b, clauses, region);
    }
    if reduction::reduces_together(b, clauses) {
        barrier::with_whole_team(b, |b| copies::around(b, clauses, among, body));
    } else {
        copies::around(b, clauses, among, body);
    }
}

/// Whether `body` computes with floats, and has neither variables nor constructs but blocks.
fn is_float_arithmetic(module: &Module, body: Region) -> bool {
    let ops: Vec<&Op> = module.nested_insts(body).into_iter().map(|it| &module[it].op).collect();
    let is_plain = |op: &&Op| {
        !matches!(op, Op::Alloca { .. }) && (!op.is_construct() || op.has(Directive::Block))
    };
    // LLVM may inline a callee, or know it for arithmetic.
    let may_compute = |op: &&Op| match op.call().and_then(|it| module.call_signature(it)) {
        Some(Signature { params, result, .. }) => {
            params.iter().chain(result).any(|it| module.holds_float(it.ty))
        }
        None => op.uses_float_environment(),
    };
    ops.iter().all(is_plain) && ops.iter().any(may_compute)
}

/// No other function could leave this one's region, or wait for its loop's iterations.
fn can_outline(b: &Lowerer, body: Region) -> bool {
    !matches!(b.frame.team, Team::Cancellable(_))
        && b.frame.doacross.is_empty()
        && !holds_cancel(b.module, body)
}

/// Runs `body` in a function of its own, which has these `flags`.
fn call_outlined(b: &mut Lowerer, body: Region, flags: FunctionFlags) {
    let (team, seat, mut captures) = (b.frame.team, b.frame.seat, Vec::new());
    let signature = Signature { raw: true, ..Signature::default() };
    let run = |b: &mut Lowerer, _: &[Value]| {
        (b.frame.team, b.frame.seat) = (team, seat);
        b.inline(body);
    };
    let function = b.outline("block", signature, run, |b, value| {
        captures.push(value);
        b.add_param(b.ty(value).into())
    });
    b.module.function_mut(function).expect("it was just made").flags |= flags;
    b.call(function, &captures);
}

pub fn error(b: &mut Lowerer, clauses: &mut Clauses) {
    clauses.take(key::At);
    let severity = match clauses.take(key::Severity) {
        Some(Severity::Warning) => abi::severity::WARNING,
        Some(Severity::Fatal) | None => abi::severity::FATAL,
    };
    let message = b.module.string(&clauses.take(key::Message).unwrap_or_default());
    b.runtime(abi::ERROR, args![severity, message]);
}
