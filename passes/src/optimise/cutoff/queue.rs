//! Keeps count of each thread's queued tasks, which the runtime does not report.

use omplower_ir::{
    Binding, Build, Builder, Clause, Construct, Def, Definition, Directive, Global, IntPredicate,
    Linkage, Loc, Module, Op, Ordering, Recipe, RmwOp, Storage, Symbol, Type, Value, Variable,
};

use crate::rewrite::prepend;

/// How many tasks run in place before the first reminder. A power of two.
const FIRST_REMINDER: i64 = 16;

/// Each thread's count of the tasks that it has queued and nobody has started.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    /// Three thread-local `i64`s: the count, the count below which tasks are wanted, and how many
    /// tasks the clones have met.
    pub state: Symbol,
    /// Its copy in a task points to the count until the task starts or is cancelled.
    ticket: Symbol,
}

impl Queue {
    pub fn define(module: &mut Module, loc: Loc) -> Self {
        let (state, ticket) =
            (module.fresh_symbol("omp.queue"), module.fresh_symbol("omp.queue_ticket"));
        let ty = module.array_type(Type::I64, 3);
        let (linking, initialiser) = (Linkage::Internal.into(), Some(module.zero(ty)));
        module.define(
            state,
            loc,
            Definition::Global(Global {
                linking,
                thread_local: true,
                initialiser,
                ..Global::new(ty)
            }),
        );

        let mut step = |arity, fill: fn(&mut Builder, &[Value])| {
            let region = module.new_region(&vec![Type::PTR; arity]);
            let params = module.params(region).to_vec();
            let b = &mut Builder::new(module, region, loc);
            fill(b, &params);
            b.emit(Op::Yield { value: None });
            Some(region)
        };
        let copy = step(2, |b, params| {
            let count = b.load(Type::PTR, params[1]);
            b.store(count, params[0]);
            add_to(b, count, 1);
        });
        let destroy = step(1, |b, params| {
            let count = b.load(Type::PTR, params[0]);
            let nothing = b.module_mut().zero(Type::PTR);
            let was_cancelled = b.icmp(IntPredicate::Ne, count, nothing);
            b.if_then(was_cancelled, |b| add_to(b, count, -1));
        });
        module.define(
            ticket,
            loc,
            Definition::Recipe(Recipe {
                storage: Type::PTR,
                init: None,
                copy,
                combine: None,
                destroy,
            }),
        );
        Self { state, ticket }
    }

    /// Counts `task` in the `state` of the thread that makes it, until it starts.
    pub fn take_ticket(self, b: &mut Builder, task: &mut Construct, state: Value) {
        let (address, ticket) = (b.alloca(Type::PTR), b.module_mut().new_param(Type::PTR));
        b.store(state, address);
        let original = Variable { storage: Storage::Recipe(self.ticket), count: None, address };
        task.clauses.push(Clause::Firstprivate(Binding {
            original,
            copy: Def(ticket),
            allocate: None,
        }));
        prepend(b, task.body.expect("a task has a body"), |b| {
            let (count, nothing) = (b.load(Type::PTR, ticket), b.module_mut().zero(Type::PTR));
            add_to(b, count, -1);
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

fn add_to(b: &mut Builder, address: Value, number: i64) {
    let value = b.int(Type::I64, number);
    b.emit(Op::Rmw { op: RmwOp::Add, address, value, ordering: Ordering::Relaxed });
}
