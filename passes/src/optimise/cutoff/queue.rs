//! Keeps count of each thread's queued tasks, which the runtime does not report.

use omplower_ir::{
    Access, Binding, Build, Builder, Clause, Construct, Def, Definition, Directive, IntPredicate,
    Loc, Module, Op, Ordering, Recipe, RmwOp, Storage, Symbol, Type, Value, Variable,
};

/// The offset of the second pointer in a ticket.
const UNFINISHED: u64 = 8;

/// How many tasks run in place before the first reminder. A power of two.
const FIRST_REMINDER: i64 = 16;

/// Each thread's count of the tasks that it has queued and nobody has started.
///
/// A thread's `state` is three `i64`s: the count, the count below which tasks are wanted, and how
/// many tasks the clones have met.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    /// Its copy in a task points to the count, until the task starts or is cancelled, and to the
    /// number of unfinished tasks of the call that made it.
    ticket: Symbol,
}

impl Queue {
    pub fn define(module: &mut Module, loc: Loc) -> Self {
        let ticket = module.fresh_symbol("omp.queue_ticket");
        let mut step = |arity, fill: fn(&mut Builder, &[Value])| {
            let region = module.new_region(&vec![Type::PTR; arity]);
            let params = module.params(region).to_vec();
            let b = &mut Builder::new(module, region, loc);
            fill(b, &params);
            b.emit(Op::Yield { value: None });
            Some(region)
        };
        let copy = step(2, |b, params| {
            for field in [0, UNFINISHED] {
                let [to, from] = [0, 1].map(|side| b.offset(params[side], field));
                let count = b.load(Type::PTR, from);
                b.store(count, to);
                add_to(b, count, 1, Ordering::Relaxed);
            }
        });
        let destroy = step(1, |b, params| {
            let count = b.load(Type::PTR, params[0]);
            let nothing = b.module_mut().zero(Type::PTR);
            let was_cancelled = b.icmp(IntPredicate::Ne, count, nothing);
            b.if_then(was_cancelled, |b| add_to(b, count, -1, Ordering::Relaxed));
            let field = b.offset(params[0], UNFINISHED);
            let unfinished = b.load(Type::PTR, field);
            add_to(b, unfinished, -1, Ordering::Release);
        });
        let storage = module.array_type(Type::PTR, 2);
        module.define(
            ticket,
            loc,
            Definition::Recipe(Recipe { storage, init: None, copy, combine: None, destroy }),
        );
        Self { ticket }
    }

    /// Counts `task` in the `state` of the thread that makes it until it starts, and as
    /// `unfinished` until it ends.
    pub fn take_ticket(
        self,
        b: &mut Builder,
        task: &mut Construct,
        state: Value,
        unfinished: Value,
    ) {
        let pair = b.module_mut().array_type(Type::PTR, 2);
        let (address, ticket) = (b.alloca(pair), b.module_mut().new_param(Type::PTR));
        b.store(state, address);
        let field = b.offset(address, UNFINISHED);
        b.store(unfinished, field);
        let original = Variable { storage: Storage::Recipe(self.ticket), count: None, address };
        task.clauses.push(Clause::Firstprivate(Binding {
            original,
            copy: Def(ticket),
            allocate: None,
        }));
        b.prepend(task.body.expect("a task has a body"), |b| {
            let (count, nothing) = (b.load(Type::PTR, ticket), b.module_mut().zero(Type::PTR));
            add_to(b, count, -1, Ordering::Relaxed);
            b.store(nothing, ticket);
        });
    }
}

/// Starts the reminders afresh, as the original function is about to call a clone.
pub(super) fn reset_reminders(b: &mut Builder, state: Value) {
    let (start, cell) = (b.int(Type::I64, FIRST_REMINDER), b.gep(Type::I64, state, 2));
    b.store(start, cell);
}

/// Queues an empty task, ever more seldom. Under a passive wait policy only a new task wakes a
/// thread, and one may have fallen asleep just as the queue filled.
pub(super) fn remind_sleepers(b: &mut Builder, state: Value) {
    let cell = b.gep(Type::I64, state, 2);
    let before = b.load(Type::I64, cell);
    let met = b.add(before, 1);
    b.store(met, cell);
    let common_bits = b.and(met, before);
    let is_power_of_two = b.icmp(IntPredicate::Eq, common_bits, 0);
    b.if_then(is_power_of_two, |b| {
        let nothing = b.region(Op::Terminator, |_| {});
        b.construct(Directive::Task, [], Some(nothing));
    });
}

/// Runs tasks until none is `unfinished`, and gives up the processor while there is none to run.
///
/// libomp's own wait spins, and yields only after it has run a task. With more threads than cores,
/// the threads that have work would then give most of their time to those that have none.
pub(super) fn help_until_finished(b: &mut Builder, unfinished: Value) {
    let access = Access { atomic: Some(Ordering::Acquire), ..Access::default() };
    let count = Op::Load { ty: Type::I64, address: unfinished, access };
    b.repeat(|b, finished| {
        let before = b.value(count.clone());
        let is_waiting = b.icmp(IntPredicate::Ne, before, 0);
        b.jump_unless(is_waiting, finished);
        b.construct(Directive::Taskyield, [], None);
        let after = b.value(count);
        let is_stuck = b.icmp(IntPredicate::Eq, after, before);
        b.if_then(is_stuck, |b| b.construct(Directive::Idle, [], None));
    });
}

fn add_to(b: &mut Builder, address: Value, number: i64, ordering: Ordering) {
    let value = b.int(Type::I64, number);
    b.emit(Op::Rmw { op: RmwOp::Add, address, value, ordering });
}
