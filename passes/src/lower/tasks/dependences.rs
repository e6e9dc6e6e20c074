//! Dependences between tasks: submitting, waiting, and dependence objects.
//!
//! ```text
//! depend(in %a) depend(out %b)   =>   %list = [{%a, 0, IN}, {%b, 0, INOUT}]
//!                                     call @__kmpc_omp_task_with_deps(.., %task, 2, %list, ..)
//! ```

use omplower_ir::{
    Allocate, Build, ClauseKind, Clauses, Depend, DependKind, IntPredicate, Type, Value, Variable,
    key,
};
use omplower_runtime_abi::{self as abi, depend, task};

use crate::context::RuntimeCalls;
use crate::lower::lowerer::Lowerer;
use crate::lower::memory::heap::{self, Allocation};
use crate::lower::memory::variables;
use crate::lower::queues::guests;
use crate::lower::sharing::taskgroup;

/// Hands `task` to the runtime.
///
/// An undeferred task waits for its predecessors first, so that it can run at once. It is
/// still submitted with its dependences, or its successors would not wait for its event.
pub fn submit(b: &mut Lowerer, task: Value, dependences: &[Depend], undeferred: Option<Value>) {
    if dependences.is_empty() {
        return b.runtime(abi::TASK, args![task]);
    }
    if let Some(undeferred) = undeferred {
        b.when(undeferred, |b| wait_for(b, dependences));
    }
    with_list(b, dependences, |b, count, list| {
        b.runtime(abi::TASK_WITH_DEPS, args![task, count, list, 0, 0]);
    });
}

pub fn taskwait(b: &mut Lowerer, clauses: &mut Clauses) {
    match &clauses.take_all(key::Depend)[..] {
        [] => b.runtime(abi::TASKWAIT, args![]),
        dependences => wait_for(b, dependences),
    }
}

/// The handle points at an entry, and the one before it holds their number, as clang has it.
pub fn depobj(b: &mut Lowerer, clauses: &mut Clauses) {
    let Some(object) = clauses.take(key::Object) else { return };
    if let Some(dependence) = clauses.take(key::Depend) {
        let block = allocate_object(b);
        let (one, entry) = (b.i64(1), b.offset(block, depend::SIZE));
        b.store(one, block);
        write_dependence(b, entry, dependence);
        b.store(entry, object);
    }
    if let Some(kind) = clauses.take(key::Update) {
        let entry = b.load(Type::PTR, object);
        write_flags(b, entry, kind_flags(kind));
    }
    if clauses.take_flag(ClauseKind::Destroy) {
        let entry = b.load(Type::PTR, object);
        let address = b.gep(Type::I8, entry, -(depend::SIZE as i64));
        let mark = b.offset(address, MARK);
        let mark = b.load(Type::PTR, mark);
        let is_marked = b.icmp(IntPredicate::Eq, mark, address);
        let free =
            |is_openmp| move |b: &mut Lowerer| heap::free(b, Allocation { address, is_openmp });
        b.if_else(is_marked, free(false), free(true));
    }
}

/// Where the first entry of an object holds its own address, if it is from `malloc`.
const MARK: u64 = depend::LENGTH_OFFSET;

/// clang's code may free the block with libomp. But libomp's memory ends with the thread that asked.
fn allocate_object(b: &mut Lowerer) -> Value {
    let null = b.module.zero(Type::PTR);
    let (bytes, result) = (b.i64(2 * depend::SIZE as i64), b.spill(null));
    let allocate = |how: Option<Allocate>| {
        move |b: &mut Lowerer| {
            let block = heap::allocate(b, bytes, 8, how).address;
            let mark = b.offset(block, MARK);
            b.store(if how.is_none() { block } else { null }, mark);
            b.store(block, result);
        }
    };
    let ordinary = Allocate { allocator: Some(b.i64(abi::allocator::ORDINARY)), align: None };
    let (no, yes) = (b.int(Type::I1, 0), b.int(Type::I1, 1));
    let answer = b.spill(no);
    guests::when_guest(b, |b| b.store(yes, answer));
    let may_end = b.load(Type::I1, answer);
    b.if_else(may_end, allocate(None), allocate(Some(ordinary)));
    b.load(Type::PTR, result)
}

pub fn wait_for(b: &mut Lowerer, dependences: &[Depend]) {
    if dependences.is_empty() {
        return;
    }
    with_list(b, dependences, wait_for_list);
}

fn wait_for_list(b: &mut Lowerer, count: Value, list: Value) {
    if b.calls != RuntimeCalls::Sanitized {
        return b.runtime(abi::WAIT_DEPS, args![count, list, 0, 0]);
    }
    // With Archer listening, libomp 19 aborts when a worker waits so. An empty task can wait.
    taskgroup::around(b, &[], |b| {
        let entry = b.helper("omp.nothing", 0, |_, _| {});
        let entry = b.module.address(entry);
        let task = b.ask(abi::TASK_ALLOC, args![task::TIED, task::SIZE as i64, 0, entry]);
        b.runtime(abi::TASK_WITH_DEPS, args![task, count, list, 0, 0]);
    });
}

/// Gives `call` the length and the address of a list. The runtime writes to it, so each call needs
/// one that is freshly filled.
fn with_list(
    b: &mut Lowerer,
    dependences: &[Depend],
    call: impl FnOnce(&mut Lowerer, Value, Value),
) {
    let (mut singles, mut arrays) = (Vec::new(), Vec::new());
    for &dependence in dependences {
        match dependence {
            Depend::Objects { address, count } => {
                let count = b.resize(count, Type::I64);
                arrays.push((address, b.smax(count, 0)));
            }
            single => singles.push(single),
        }
    }
    let mut filled = b.i64(singles.len() as i64);
    let total = arrays.iter().fold(filled, |total, &(_, count)| b.add(total, count));
    let entry_type = b.module.array_type(Type::I64, depend::SIZE / 8);
    b.with_cleanups(|b| {
        let list = if arrays.is_empty() {
            b.byte_slot(singles.len() as u64 * depend::SIZE)
        } else {
            let model = Variable::plain(entry_type, b.module.zero(Type::PTR));
            variables::reserve(b, Variable { count: Some(total), ..model }, None)
        };
        for (position, &dependence) in singles.iter().enumerate() {
            let entry = b.offset(list, position as u64 * depend::SIZE);
            write_dependence(b, entry, dependence);
        }
        for (objects, count) in arrays {
            let first = b.gep(entry_type, list, filled);
            b.for_range(0, count, |b, position| {
                let entry = b.gep(entry_type, first, position);
                let address = b.gep(Type::PTR, objects, position);
                write_dependence(b, entry, Depend::Object { address });
            });
            filled = b.add(filled, count);
        }
        call(b, total, list);
    });
}

fn write_dependence(b: &mut Lowerer, entry: Value, dependence: Depend) {
    let (address, flags) = match dependence {
        Depend::On { kind, address } => (address, kind_flags(kind)),
        Depend::AllMemory => (b.module.zero(Type::PTR), depend::ALL_MEMORY),
        Depend::Object { address } => {
            let held = b.load(Type::PTR, address);
            return b.memcpy(entry, held, depend::SIZE as i64);
        }
        Depend::Objects { .. } => unreachable!("an array takes an entry for each object"),
    };
    b.store(address, entry);
    let (zero, length) = (b.i64(0), b.offset(entry, depend::LENGTH_OFFSET));
    b.store(zero, length);
    write_flags(b, entry, flags);
}

fn write_flags(b: &mut Lowerer, entry: Value, flags: i64) {
    let (flags, field) = (b.int(Type::I8, flags), b.offset(entry, depend::FLAGS_OFFSET));
    b.store(flags, field);
}

fn kind_flags(kind: DependKind) -> i64 {
    match kind {
        DependKind::In => depend::IN,
        DependKind::Out | DependKind::Inout => depend::INOUT,
        DependKind::Mutexinoutset => depend::MUTEXINOUTSET,
        DependKind::Inoutset => depend::INOUTSET,
    }
}
