//! Keeps a *guest*, a thread that the host has started and may end, from lending libomp's memory.
//!
//! libomp frees a guest's memory when it ends. But a worker that frees a small block of another
//! thread keeps it in a list, and follows that list in some later region. Nothing flushes the list,
//! so no such block may be a guest's. While a guest's region runs:
//!
//! - Each task is too large for those lists, and goes straight back to its owner. A worker's is too,
//!   since the guest's own list would be lost with it.
//! - A task with an event runs at once. libomp reads it after it could have been freed, which is
//!   harmless only on the thread that owns its memory.
//! - A guest's task with dependences runs at once, in place of joining the graph, whose nodes are
//!   always small. After one with an event that could hang, so the graph is used from then on.
//!
//! ```text
//! fork { BODY }   =>   %guests = call @omp.enter_team();  fork { BODY };  @omp.guests -= %guests
//! task            =>   call @__kmpc_omp_task_alloc(.., @omp.guests > 0 ? 8192 : size, ..)
//! ```

use omplower_ir::{Arch, Build, IntPredicate, Op, Ordering, Os, Question, Type, Value};
use omplower_runtime_abi::{self as abi, posix, task};

use crate::lower::lowerer::Lowerer;
use crate::lower::query;
use crate::lower::support::{self, Counter, atomically};

/// How many are in a region that may make tasks.
const GUESTS: Counter = Counter("omp.guests");
/// Whether a guest has made a task with both an event and dependences.
const GUEST_EVENTS: Counter = Counter("omp.guest_events");

/// Surrounds the `fork` of a team that may make tasks.
pub fn around_team(b: &mut Lowerer, fork: impl FnOnce(&mut Lowerer)) {
    let is_guest = support::ask_routine(b, "omp.enter_team", &[], Type::I1, |b, _| {
        let (level, team) = (b.ask(abi::LEVEL, args![]), b.ask(abi::TEAM_NUM, args![]));
        let place = b.or(level, team);
        let is_outermost = b.icmp(IntPredicate::Eq, place, 0);
        b.if_then(is_outermost, |b| {
            let is_guest = is_later_thread(b);
            b.if_then(is_guest, |b| support::count(b, GUESTS, 1));
            b.ret(Some(is_guest));
        });
    });
    fork(b);
    b.if_then(is_guest, |b| support::count(b, GUESTS, -1));
}

/// Whether a task that is about to be made must run at once, if that differs from other tasks.
pub fn stays_with_maker(b: &mut Lowerer, has_dependences: bool, has_event: bool) -> Option<Value> {
    match (has_dependences, has_event) {
        (false, false) => None,
        (true, false) => Some(avoids_graph(b)),
        (false, true) => Some(support::is_positive(b, GUESTS)),
        (true, true) => {
            need_graph(b);
            Some(b.int(Type::I1, 0))
        }
    }
}

/// How much to allocate for a task that needs so many `bytes`. One that joins the graph stays
/// small, since any number of those may be waiting.
pub fn task_size(b: &mut Lowerer, bytes: u64, stays_with_maker: Option<Value>) -> Value {
    let is_padded = stays_with_maker.unwrap_or_else(|| support::is_positive(b, GUESTS));
    let padded = b.i64(bytes.max(task::UNLISTED_SIZE) as i64);
    b.select(is_padded, padded, bytes as i64)
}

/// Whether a task with dependences and no event must stay out of the graph.
fn avoids_graph(b: &mut Lowerer) -> Value {
    support::ask_routine(b, "omp.avoids_graph", &[], Type::I1, |b, _| {
        let has_guest = support::is_positive(b, GUESTS);
        b.if_then(has_guest, |b| {
            when_guest(b, |b| {
                let has_events = support::is_positive(b, GUEST_EVENTS);
                let has_none = b.xor(has_events, 1);
                b.ret(Some(has_none));
            })
        });
    })
}

/// Precedes a task with dependences and an event, which only the graph can wait for. Another
/// guest may come before its successors are made, so it does not matter whether there is one now.
fn need_graph(b: &mut Lowerer) {
    when_guest(b, |b| support::set_counter(b, GUEST_EVENTS, 1));
}

/// Runs `then` if this thread is a guest. libomp's own workers last.
pub fn when_guest(b: &mut Lowerer, then: impl FnOnce(&mut Lowerer)) {
    let is_guest = support::ask_routine(b, "omp.is_guest", &[], Type::I1, |b, _| {
        let no = b.int(Type::I1, 0);
        let is_in_later_team = b.ask_whether(abi::TEAM_NUM, args![]);
        b.if_then(is_in_later_team, |b| b.ret(Some(no)));
        let levels = query::answer(b, Question::Level);
        b.for_range(0, levels, |b, outer| {
            let level = b.add(outer, 1);
            let is_worker = b.ask_whether(abi::ANCESTOR_THREAD_NUM, args![level]);
            b.if_then(is_worker, |b| b.ret(Some(no)));
        });
        let is_later = is_later_thread(b);
        b.ret(Some(is_later));
    });
    b.if_then(is_guest, then);
}

/// Whether this thread is not the one that the process began with.
fn is_later_thread(b: &mut Lowerer) -> Value {
    if b.target.os() == Os::MacOs {
        let is_main = b.ask(abi::IS_MAIN_THREAD, args![]);
        return b.icmp(IntPredicate::Eq, is_main, 0);
    }
    support::ask_routine(b, "omp.is_later_thread", &[], Type::I1, |b, _| {
        // The first thread leaves its handle here, so that it asks the kernel only once.
        let address = support::common_global(b, "omp.first_thread", Type::PTR, 8);
        let access = atomically(Ordering::Relaxed);
        let first = b.value(Op::Load { ty: Type::PTR, address, access });
        let own = b.ask(abi::OWN_THREAD, args![]);
        let is_unknown = b.icmp(IntPredicate::Ne, own, first);
        b.if_then(is_unknown, |b| {
            let get_id = match b.target.arch() {
                Arch::X86_64 => posix::THREAD_ID_ON_X86_64,
                Arch::Aarch64 => posix::THREAD_ID_ON_AARCH64,
            };
            let thread = b.ask(abi::SYSTEM_CALL, args![get_id]);
            let (thread, process) = (b.resize(thread, Type::I32), b.ask(abi::PROCESS_ID, args![]));
            let is_later = b.icmp(IntPredicate::Ne, thread, process);
            b.if_then(is_later, |b| b.ret(Some(is_later)));
            b.emit(Op::Store { value: own, address, access });
        });
    })
}
