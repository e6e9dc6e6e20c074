//! Replaces the core constructs by calls to libomp.
//!
//! The lowering empties each function and fills it again. A plain instruction is appended as it
//! is. A construct appends its calls around the blocks of its region, or has them outlined.
//!
//! Each construct is a module of plain functions over a [`Lowerer`]. A module uses only those that
//! stand before it here:
//!
//! 1. `runtime` and `lowerer`, the core: calls, the cursor, the frame, clean-ups and the outliner.
//! 2. `query`, `support`, `sanitizer`, `rivals`, `pin`, `microtask`: small services.
//! 3. `queues`, `memory`, `sync`, `sharing`: what several constructs have in common.
//! 4. `in_place`, `parallel`, `league`, `tasks`, `target`, `loops`: the constructs.

#[macro_use]
pub(crate) mod runtime;

mod float_flags;
mod in_place;
pub(crate) mod inlining;
pub(crate) mod large_values;
mod league;
mod loops;
mod lowerer;
mod memory;
mod microtask;
mod parallel;
pub(crate) mod pin;
pub(crate) mod promises;
mod query;
mod queues;
mod rivals;
mod sanitizer;
mod sharing;
mod support;
mod sync;
mod target;
mod tasks;
mod traps;
mod variadic;

use omplower_ir::{Build, Construct, Definition, Directive, Inst, Module, Op};
use omplower_runtime_abi as abi;

use self::loops::{doacross, last};
use self::lowerer::{Lowerer, Shared};
use self::memory::recipes;
use self::sharing::{taskgroup, threadprivate};
use self::sync::{atomic, barrier, cancel, critical, dispatcher, locks};
use self::target::device;
use self::tasks::dependences;
use crate::analysis::Changed;
use crate::context::Context;

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let summaries = cx.calls(module);
    let mut shared = Shared { checks_routines: rivals::could_mislead(module), ..Shared::default() };
    for function @ (symbol, body) in module.bodies() {
        let known = cx.findings.diagnostics.len();
        variadic::start_lists_outside_constructs(module, symbol, body);
        let mut b = Lowerer::refill(module, function, &summaries, cx, &mut shared, instruction);
        recipes::fill_steps(&mut b);
        cx.findings.attribute(module, symbol, known);
    }
    module.settle();
    module.retain_symbols(|_, symbol| !matches!(symbol.definition, Definition::Recipe(_)));
    crate::duplicates::merge_identical(module, &shared.helpers);
    Changed::Everything
}

fn instruction(b: &mut Lowerer, inst: Inst) {
    last::note_store(b, inst);
    traps::pin(b, inst);
    if locks::append_with_shortcut(b, inst) {
        return;
    } else if !b.module[inst].op.is_construct() {
        b.append(inst);
        device::complete_call(b, inst);
        return recipes::check_allocation(b, inst);
    }
    let result = match b.module.take_op(inst) {
        Op::Threadprivate { global } => Some(threadprivate::address_of(b, global)),
        Op::Query { question } => Some(query::answer(b, question)),
        Op::Atomic(atomic) => atomic::lower(b, *atomic),
        Op::Loop(nest) => {
            loops::lower(b, *nest);
            None
        }
        Op::Construct(construct) => {
            directive(b, *construct);
            None
        }
        _ => unreachable!("every other operation is plain"),
    };
    if let (Some(old), Some(new)) = (b.module[inst].result, result) {
        b.module.replace_value(old, new);
    }
}

fn directive(b: &mut Lowerer, Construct { directive, mut clauses, body }: Construct) {
    let taken = &mut clauses;
    match (directive, body) {
        (Directive::Parallel, Some(body)) => parallel::lower(b, taken, body),
        (Directive::Teams, Some(body)) => league::lower(b, taken, body),
        (Directive::Single, Some(body)) => in_place::single(b, taken, body),
        (Directive::Scope, Some(body)) => in_place::scope(b, taken, body),
        (Directive::Block, Some(body)) => in_place::block(b, taken, body),
        (Directive::InitialThread, Some(body)) => target::initial_thread(b, taken, body),
        (Directive::Masked, Some(body)) => in_place::masked(b, taken, body),
        (Directive::Critical, Some(body)) => critical::lower(b, taken, body),
        (Directive::Ordered, Some(body)) => dispatcher::ordered(b, taken, body),
        (Directive::Task | Directive::TargetTask, Some(body)) => {
            tasks::make(b, directive, taken, |b, _| b.inline(body));
        }
        (Directive::Taskgroup, Some(body)) => taskgroup::lower(b, taken, body),
        (Directive::Doacross, _) => doacross::lower(b, taken),
        (Directive::Barrier, _) => barrier::wait(b, abi::ident::BARRIER_EXPLICIT),
        (Directive::Gather, _) => barrier::gather(b),
        (Directive::Flush, _) => atomic::flush(b, taken),
        (Directive::Taskwait, _) => dependences::taskwait(b, taken),
        (Directive::Taskyield, _) => tasks::taskyield(b),
        (Directive::Depobj, _) => dependences::depobj(b, taken),
        (Directive::Cancel | Directive::CancellationPoint, _) => cancel::lower(b, directive, taken),
        (Directive::RequireDevice, _) => device::require(b, taken),
        (Directive::SetDevice, _) => device::set_default(b, taken),
        (Directive::WithAllocators, Some(body)) => device::with_allocators(b, taken, body),
        (Directive::Idle, _) => b.runtime(abi::YIELD, args![]),
        (Directive::Error, _) => in_place::error(b, taken),
        _ => {
            return b.refuse(format!("`{directive}` must be normalised before it is lowered"));
        }
    }
    b.finish(directive, clauses);
}
