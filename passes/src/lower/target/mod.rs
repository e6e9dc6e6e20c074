//! The initial thread that runs a `target` region.
//!
//! ```text
//! omp.initial_thread { BODY }
//!
//! func @job(%captures) { save settings; taskgroup { BODY }; restore settings }
//! if this is an initial thread already, call @job; else hand it to a spare thread, and wait
//! ```
//!
//! A body that has no way to tell which thread it is on simply runs in place. One that only starts
//! teams, which have their own settings and tasks, needs no more than the thread.

pub mod device;
mod settings;
mod spare;

use omplower_ir::{
    Build, Clauses, Directive, Module, Op, Region, Signature, Type, Value, Walk, key,
};
use omplower_runtime_abi::{self as abi};

use super::lowerer::{Lowerer, Team};
use super::sharing::reduction::Participants;
use super::sharing::{copies, taskgroup};
use super::support;
use super::sync::cancel;
use super::tasks::fields::{self, Fields};
use super::tasks::{self};
use crate::analysis::is_inert;

/// The lists of idle spare threads. libomp cannot lift a thread limit, so those that have had one
/// serve only regions that set their own.
const SPARES: &str = "omp.spares";
const LIMITED_SPARES: &str = "omp.limited_spares";

/// What a region must have of its own, because it could tell.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    Nothing,
    /// An initial thread.
    Thread,
    /// An initial thread, and its own settings and tasks.
    Task,
}

pub fn initial_thread(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let limit = clauses.take(key::ThreadLimit);
    let needs = needs_of(b.module, &[body]);
    if needs == Needs::Nothing {
        return copies::around(b, clauses, Participants::Anyone, |b| b.inline(body));
    }
    let (job, captures) = job(b, |b| {
        b.frame.team = Team::Own;
        if let Some(limit) = limit {
            b.runtime(abi::SET_THREAD_LIMIT, args![limit]);
        }
        copies::around(b, clauses, Participants::Team, |b| {
            let ending = cancel::prepare(b, body);
            let run = |b: &mut Lowerer| cancel::team_body(b, body, ending);
            if needs == Needs::Task { as_new_task(b, run) } else { run(b) }
        });
    });
    if limit.is_some() {
        return spare::hand_over(b, LIMITED_SPARES, job, captures);
    }
    support::call_routine(b, "omp.target", &[job, captures], |b, params| {
        let is_initial = tasks::is_initial_thread(b);
        b.if_else(
            is_initial,
            |b| _ = support::call_pointer(b, params[0], &[params[1]], None),
            |b| spare::hand_over(b, SPARES, params[0], params[1]),
        );
    });
}

/// Runs `body` so that its tasks, and its changes to the settings, end with it.
fn as_new_task(b: &mut Lowerer, body: impl FnOnce(&mut Lowerer)) {
    let saved = b.byte_slot(settings::SIZE);
    settings::save(b, saved);
    taskgroup::around(b, &[], body);
    settings::restore(b, saved);
}

/// Outlines `body`. Gives the function's address, and that of the values that it captures.
fn job(b: &mut Lowerer, body: impl FnOnce(&mut Lowerer)) -> (Value, Value) {
    let mut block = Fields::after(0);
    let function = b.outline(
        "target",
        Signature::new(&[Type::PTR], None),
        |b, _| body(b),
        |b, value| {
            let captures = b.module.params(b.cursor.region)[0];
            fields::receive(b, &mut block, captures, value)
        },
    );
    let captures = b.byte_slot(block.size);
    fields::store(b, block, captures);
    (b.module.address(function), captures)
}

fn needs_of(module: &Module, regions: &[Region]) -> Needs {
    let mut needs = Needs::Nothing;
    for inst in regions.iter().flat_map(|&region| module.insts(region)) {
        match needs_of_op(module, &module[inst].op) {
            Needs::Nothing => {}
            Needs::Thread => needs = Needs::Thread,
            Needs::Task => return Needs::Task,
        }
    }
    needs
}

fn needs_of_op(module: &Module, op: &Op) -> Needs {
    match op {
        Op::Call(call) if module.as_symbol(call.callee).is_some_and(|it| is_inert(module, it)) => {
            Needs::Nothing
        }
        Op::Call(_) | Op::Threadprivate { .. } | Op::Query { .. } => Needs::Task,
        Op::Construct(it) if matches!(it.directive, Directive::Parallel | Directive::Teams) => {
            Needs::Thread
        }
        Op::Construct(_) => Needs::Task,
        Op::Loop(nest)
            if !matches!(nest.levels[0].directive, Directive::Simd | Directive::Canonical) =>
        {
            Needs::Task
        }
        _ => needs_of(module, &op.regions()),
    }
}
