//! Keeps count of each thread's queued tasks, which the runtime does not report.

use crate::rewrite::prepend;
use omplower_ir::{
    Binding, Build, Builder, Clause, Construct, Def, Definition, Global, IntPredicate, Linkage,
    Loc, Module, Op, Ordering, Recipe, RmwOp, Storage, Symbol, Type, Value, Variable,
};

/// Each thread's count of the tasks that it has queued and nobody has started.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    /// A thread-local pair of `i64`s: the count, and the count below which tasks are wanted.
    pub state: Symbol,
    /// Its copy in a task points to the count until the task starts or is cancelled.
    ticket: Symbol,
}

impl Queue {
    pub fn define(module: &mut Module, loc: Loc) -> Self {
        let (state, ticket) =
            (module.fresh_symbol("omp.queue"), module.fresh_symbol("omp.queue_ticket"));
        let ty = module.array_type(Type::I64, 2);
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

fn add_to(b: &mut Builder, address: Value, number: i64) {
    let value = b.int(Type::I64, number);
    b.emit(Op::Rmw { op: RmwOp::Add, address, value, ordering: Ordering::Relaxed });
}
