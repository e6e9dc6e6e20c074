//! Explicit tasks. A task's block holds its early copies and every value that it captures.
//!
//! ```text
//! omp.task firstprivate(%x -> %own) {        func @entry(%gtid, %task) { late copies; BODY }
//!   BODY                                =>   %task = call @__kmpc_omp_task_alloc(.., @entry)
//! }                                          store the captures, and make %own, in %task
//!                                            call @__kmpc_omp_task(.., %task)
//! ```

pub mod dependences;
pub mod fields;

use omplower_ir::{
    BinaryOp, Binding, Build, CancelKind, Clause, Clauses, Depend, Directive, Flags, IntPredicate,
    Op, Signature, Symbol, Type, Value, Variable, key,
};
use omplower_runtime_abi::{self as abi, task};

use self::fields::Fields;
use super::lowerer::Lowerer;
use super::memory::heap::{self, Allocation};
use super::memory::variables;
use super::queues::{detach, guests, idle};
use super::sanitizer;
use super::sharing::copies::{self, binding_of, starts_as_original, take_copies};

/// A copy that is made with the task, because the original may change or be gone when it runs.
struct EarlyCopy {
    clause: Clause,
    offset: u64,
    /// The field holds the address of the copy, which is allocated apart.
    is_apart: bool,
}

/// Makes and submits a task that runs `body`, which is given the task's copies.
pub fn make(
    b: &mut Lowerer,
    directive: Directive,
    clauses: &mut Clauses,
    body: impl FnOnce(&mut Lowerer, &[Clause]),
) {
    let copies = take_copies(clauses);
    let mut block = Fields::after(task::SIZE);
    let (early, late): (Vec<_>, Vec<_>) =
        copies.iter().cloned().partition(|copy| reads_original(b, copy));
    let early: Vec<EarlyCopy> =
        early.into_iter().map(|copy| lay_out(b, &mut block, copy)).collect();

    let entry = task_function(b, "task", &mut block, |b, task| {
        for copy in &early {
            let address = early_copy_in(b, task, copy).address;
            b.module.replace_value(binding_of(&copy.clause).copy.0, address);
        }
        copies::make(b, &late);
        b.cancellable(CancelKind::Taskgroup, None, |b, _| body(b, &copies));
    });
    let destructor = destructor(b, &mut block, &early).map(|it| b.module.address(it));

    let (priority, event) = (clauses.take(key::Priority), clauses.take(key::Detach));
    let undeferred = clauses.take(key::If).map(|deferred| negate(b, deferred));
    let at_once = Some(idle::is_narrow(b));
    let dependences = clauses.take_all(key::Depend);
    let stays_with_maker = guests::stays_with_maker(b, !dependences.is_empty(), event.is_some());
    // Every task is tied: the runtime never moves a running one anyway.
    let mut flags = task::TIED;
    if destructor.is_some() {
        flags |= task::HAS_DESTRUCTOR;
    }
    if priority.is_some() {
        flags |= task::HAS_PRIORITY;
    }
    if event.is_some() {
        flags |= task::DETACHABLE;
    }
    let mut flags = b.int(Type::I32, flags);
    flags = set_flag_if(b, flags, task::FINAL, clauses.take(key::Final));
    flags = set_flag_if(b, flags, task::IMMEDIATE, undeferred);
    flags = set_flag_if(b, flags, task::IMMEDIATE, at_once);
    flags = set_flag_if(b, flags, task::IMMEDIATE, stays_with_maker);
    let (address, size) =
        (b.module.address(entry), guests::task_size(b, block.size, stays_with_maker));
    let task = b.ask(abi::TASK_ALLOC, args![flags, size, 0, address]);
    b.named("task", task);
    sanitizer::ignore_races(b, task, block.size);

    // The event comes first, as the task's copy of the handle must hold it.
    if let Some(handle) = event {
        detach::make_event(b, task, handle);
    }
    if let Some(priority) = priority {
        block.captures.push((b.resize(priority, Type::I32), task::PRIORITY_OFFSET));
    }
    if let Some(destructor) = destructor {
        block.captures.push((destructor, task::DESTRUCTOR_OFFSET));
    }
    fields::store(b, block, task);
    for copy in &early {
        make_early_copy(b, task, copy);
    }
    if destructor.is_some() {
        sanitizer::release(b, task);
    }
    let submit = |b: &mut Lowerer, dependences: &[Depend]| {
        if directive == Directive::TargetTask {
            submit_target(b, task, entry, dependences, undeferred);
        } else {
            dependences::submit(b, task, dependences, undeferred);
        }
    };
    let Some(avoids_graph) =
        stays_with_maker.filter(|_| !dependences.is_empty() && event.is_none())
    else {
        return submit(b, &dependences);
    };
    let wait_and_submit = |b: &mut Lowerer| {
        dependences::wait_for(b, &dependences);
        submit(b, &[]);
    };
    b.if_else(avoids_graph, wait_and_submit, |b| submit(b, &dependences));
}

pub fn taskyield(b: &mut Lowerer) {
    b.runtime(abi::TASKYIELD, args![0]);
}

/// Whether this thread is as good as a new one: it is in no region and no explicit task, and
/// has no unfinished task. With no team, only one that has an event can be unfinished.
pub fn is_initial_thread(b: &mut Lowerer) -> Value {
    let level = b.ask(abi::LEVEL, args![]);
    let is_in_task = b.ask(abi::IN_EXPLICIT_TASK, args![]);
    let has_events = detach::has_lone_events(b);
    let has_events = b.resize(has_events, Type::I32);
    let is_inside = b.or(level, is_in_task);
    let is_busy = b.or(is_inside, has_events);
    b.icmp(IntPredicate::Eq, is_busy, 0)
}

/// Submits the task of a `target`, or merges it into the current task if it need not be put off.
///
/// libomp would discard it in a cancelled region, and take its thread for one in a task.
fn submit_target(
    b: &mut Lowerer,
    task: Value,
    entry: Symbol,
    dependences: &[Depend],
    undeferred: Option<Value>,
) {
    let merge = |b: &mut Lowerer| {
        dependences::wait_for(b, dependences);
        let thread = b.thread();
        b.call(entry, &[thread, task]);
        detach::retire(b, task);
    };
    if undeferred.is_some_and(|it| b.module.as_int(it).is_some_and(|known| known != 0)) {
        return merge(b);
    }
    let is_initial = is_initial_thread(b);
    b.if_else(is_initial, merge, |b| dependences::submit(b, task, dependences, undeferred));
}

fn reads_original(b: &Lowerer, copy: &Clause) -> bool {
    let has_init = variables::step_of(b, binding_of(copy).original, |recipe| recipe.init).is_some();
    starts_as_original(copy) || has_init && !matches!(copy, Clause::InReduction(_))
}

fn lay_out(b: &Lowerer, block: &mut Fields, clause: Clause) -> EarlyCopy {
    let Binding { original, allocate, .. } = binding_of(&clause);
    let layout = b.module.layout(variables::element_type(b, original));
    // libomp crashes if it has no memory for a block.
    let suits_block = layout.size <= task::UNLISTED_SIZE && layout.align <= task::ALIGN;
    let is_apart = allocate.is_some() || original.count.is_some() || !suits_block;
    let size = if is_apart { b.module.layout(Type::PTR).size } else { layout.size };
    EarlyCopy { clause, offset: block.add_field(size), is_apart }
}

fn make_early_copy(b: &mut Lowerer, task: Value, copy: &EarlyCopy) {
    let Binding { original, allocate, .. } = binding_of(&copy.clause);
    let mut address = b.offset(task, copy.offset);
    if copy.is_apart {
        let apart = variables::allocate_like(b, original, allocate).address;
        b.store(apart, address);
        address = apart;
    }
    copies::initialise(b, &copy.clause, address);
}

fn early_copy_in(b: &mut Lowerer, task: Value, copy: &EarlyCopy) -> Variable {
    let field = b.offset(task, copy.offset);
    let address = if copy.is_apart { b.load(Type::PTR, field) } else { field };
    Variable { address, ..binding_of(&copy.clause).original }
}

/// The body cannot destroy the early copies, since a cancelled task never enters it.
fn destructor(b: &mut Lowerer, block: &mut Fields, early: &[EarlyCopy]) -> Option<Symbol> {
    let has_destroy = |copy: &Clause| {
        variables::step_of(b, binding_of(copy).original, |recipe| recipe.destroy).is_some()
    };
    let owners: Vec<_> =
        early.iter().filter(|copy| copy.is_apart || has_destroy(&copy.clause)).collect();
    if owners.is_empty() {
        return None;
    }
    Some(task_function(b, "task_destructor", block, |b, task| {
        sanitizer::acquire(b, task);
        for owner in owners {
            let copy = early_copy_in(b, task, owner);
            if owner.is_apart {
                let is_openmp = binding_of(&owner.clause).allocate.is_some();
                let allocation = Allocation { address: copy.address, is_openmp };
                b.defer(move |b| heap::free(b, allocation));
            }
            b.defer(move |b| variables::destroy(b, copy));
        }
    }))
}

/// Outlines `body`, which is given the task's block.
fn task_function(
    b: &mut Lowerer,
    role: &str,
    block: &mut Fields,
    body: impl FnOnce(&mut Lowerer, Value),
) -> Symbol {
    b.outline(
        role,
        Signature::new(&[Type::I32, Type::PTR], Some(Type::I32)),
        |b, params| {
            let (thread, task) = (b.named("gtid", params[0]), b.named("task", params[1]));
            b.frame.set_thread(thread);
            b.with_cleanups(|b| body(b, task));
        },
        |b, value| {
            let task = b.module.params(b.cursor.region)[1];
            fields::receive(b, block, task, value)
        },
    )
}

fn set_flag_if(b: &mut Lowerer, flags: Value, flag: i64, condition: Option<Value>) -> Value {
    let Some(condition) = condition else { return flags };
    let with_flag = b.or(flags, flag);
    b.select(condition, with_flag, flags)
}

fn negate(b: &mut Lowerer, condition: Value) -> Value {
    let (op, flags, yes) = (BinaryOp::Xor, Flags::empty(), b.int(Type::I1, 1));
    b.folded(Op::Binary { op, flags, lhs: condition, rhs: yes })
}
