//! Stops recursive functions from making tasks while the thread has enough of them queued.
//!
//! ```text
//! func @f {                        func @f {
//!   omp.task { call @f }     =>      if few are queued: omp.task { call @f }
//!   omp.taskwait                     else: call @f.omp_in_place
//! }                                  omp.taskwait
//! ```
//!
//! Each function gets a clone that runs its tasks as plain calls and waits for nothing. The
//! original makes a real task only while the queue is short, and otherwise goes on in the clones.
//! The clones watch the queue too: when idle threads have emptied it, the next call becomes an
//! undeferred task that runs the original again. So a skewed tree is split wherever its work is.
//!
//! The [conditions] make sure that nothing could tell a task that runs in place from a real one.

mod conditions;
mod queue;

use omplower_ir::{
    Access, Build, Builder, Call, Clause, Construct, Definition, Directive, Function, Inst,
    IntPredicate, Linkage, Loc, Module, Op, Ordering, Properties, Question, Region, Signature,
    Symbol, Type, Value, Walk, key,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::conditions::check;
use self::queue::Queue;
use crate::analysis::{Analyses, Changed, callee, construct_of, constructs};
use crate::context::Context;
use crate::rewrite::{apply_edits, former_function};
use crate::thread_state::{self, Field};

/// How many tasks a thread keeps queued. The number that it makes grows as the tree's height to
/// this power, and a thief needs only the oldest.
const QUEUED_TASKS: i64 = 3;

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let (mut queue, calls, remarks) = (None, cx.calls(module), &mut cx.findings);
    for group in calls.recursive_groups() {
        let members: FxHashSet<Symbol> = group.iter().copied().collect();
        let bodies: Vec<Region> =
            group.iter().filter_map(|&symbol| module.function(symbol)?.body).collect();
        let insts: Vec<Inst> = bodies.iter().flat_map(|&body| module.nested_insts(body)).collect();
        let recursive: Vec<Loc> = insts
            .iter()
            .filter(|&&inst| recurses(module, inst, &members))
            .map(|&inst| module[inst].loc)
            .collect();
        let Some(&first) = recursive.first() else { continue };
        if let Err(obstacle) = check(module, &calls, &bodies, &members) {
            remarks.did_not(first, "has no task cut-off", obstacle);
            continue;
        }
        recursive.into_iter().for_each(|loc| {
            remarks.did(loc, "runs this task in place while enough others are queued")
        });

        let queue = *queue.get_or_insert_with(|| Queue::define(module, first));
        let clones: FxHashMap<Symbol, Symbol> =
            group.iter().map(|&symbol| (symbol, clone_function(module, symbol))).collect();
        let cutter = Cutter { queue, members, clones };
        for (symbol, body) in group.iter().copied().zip(bodies) {
            cutter.cut_original(module, &Analyses::new(symbol, body, calls.clone()));
            cutter.cut_clone(module, cutter.clones[&symbol]);
        }
    }
    Changed::Everything.only_if(queue.is_some())
}

/// Whether `inst` is a task that calls one of `members`.
fn recurses(module: &Module, inst: Inst, members: &FxHashSet<Symbol>) -> bool {
    let body = construct_of(module, inst, Directive::Task).and_then(|task| task.body);
    body.is_some_and(|body| {
        module
            .nested_insts(body)
            .into_iter()
            .any(|inst| callee(module, inst).is_some_and(|it| members.contains(&it)))
    })
}

/// Gives `body` a count of its unfinished tasks, and has it wait for them where it waits for its
/// children, and before the count ceases to be.
fn count_unfinished(module: &mut Module, body: Region) -> Value {
    let (count, loc) = (module.new_param(Type::PTR), Loc::default());
    Builder::new(module, body, loc).prepend(body, |b| {
        let (slot, none) = (b.alloca(Type::I64), b.int(Type::I64, 0));
        b.store(none, slot);
        b.module_mut().replace_value(count, slot);
    });
    let (mut waits, mut regions) = (FxHashMap::default(), vec![(body, true)]);
    while let Some((region, ends_in_wait)) = regions.pop() {
        for inst in module.insts(region) {
            let (op, is) = (&module[inst].op, |it| construct_of(module, inst, it).is_some());
            let is_end = matches!(op, Op::Return { .. } | Op::Terminator);
            if is(Directive::Taskwait) || is_end && ends_in_wait {
                waits.insert(inst, ());
            } else if op.is_construct() && !op.is(Properties::ELSEWHERE) {
                regions.extend(op.regions().into_iter().map(|it| (it, is(Directive::Taskgroup))));
            }
        }
    }
    apply_edits(module, body, waits, |b, inst, ()| {
        queue::help_until_finished(b, count);
        b.append(inst);
    });
    count
}

/// A clone takes the address of the thread's queue too, which would cost each call a search.
fn clone_function(module: &mut Module, symbol: Symbol) -> Symbol {
    let mut function = module.function(symbol).expect("the group holds functions").clone();
    let body = function.body.expect("it calls itself");
    let body = module.clone_region(body, &mut FxHashMap::default());
    let (entry, state) = (module.entry(body), module.new_param(Type::PTR));
    let place = place_of_state(&function.signature);
    module[entry].params.insert(place, state);
    function.signature.params.insert(place, Type::PTR.into());
    let function = Function { linking: Linkage::Internal.into(), body: Some(body), ..function };
    let clone = module.fresh_symbol(&format!("{}.omp_in_place", module[symbol].name()));
    module.define(clone, module[symbol].loc, Definition::Function(function));
    module.describe_as_version(clone, symbol);
    clone
}

/// Variadic arguments must come last, and the address of a result first.
fn place_of_state(signature: &Signature) -> usize {
    signature.params.iter().position(|param| param.sret.is_some()).map_or(0, |sret| sret + 1)
}

/// Has `call` go to `clone`, which takes `state` at that `place`.
fn redirect(call: &mut Call, clone: Value, place: usize, state: Value) {
    call.callee = clone;
    call.args.insert(place.min(call.args.len()), state);
    if let Some(Signature { params, .. }) = &mut call.signature {
        params.insert(place.min(params.len()), Type::PTR.into());
    }
}

struct Cutter {
    queue: Queue,
    members: FxHashSet<Symbol>,
    clones: FxHashMap<Symbol, Symbol>,
}

impl Cutter {
    fn cut_original(&self, module: &mut Module, analyses: &Analyses) {
        let (mut edits, body, loops) =
            (FxHashMap::default(), analyses.body, analyses.loops(module));
        let inner = analyses.constructs(module).iter().flat_map(|it| module[it.1].op.regions());
        for &block in inner.chain([body]).flat_map(|region| &module[region].blocks) {
            let tasks =
                module[block].insts.iter().filter(|&&inst| recurses(module, inst, &self.members));
            edits.extend(tasks.map(|&task| (task, loops.repeats(block))));
        }
        let unfinished = count_unfinished(module, body);
        apply_edits(module, body, edits, |b, inst, is_in_loop| {
            let state = thread_state::address(b, Field::TaskQueue);
            // A lone thread runs each task at once, so its queue would never fill.
            let (threads, none) = (b.query(Question::TeamSize), b.int(Type::I64, 0));
            let is_alone = b.icmp(IntPredicate::Eq, threads, 1);
            let (mut limit, cell) =
                (b.select(is_alone, none, QUEUED_TASKS), b.gep(Type::I64, state, 1));
            b.store(limit, cell);
            queue::reset_reminders(b, state);
            // The tasks of a loop may be costly leaves, so there should be one for every thread.
            if is_in_loop {
                let others = b.sub(threads, 1);
                limit = b.add(limit, others);
            }
            self.either(b, inst, state, limit, |b, task| {
                self.queue.take_ticket(b, task, state, unfinished)
            });
        });
    }

    fn cut_clone(&self, module: &mut Module, clone: Symbol) {
        let clone = module.function(clone).expect("a clone is a function");
        let body = clone.body.expect("a clone has a body");
        let state = module.params(body)[place_of_state(&clone.signature)];
        let tasks = constructs(module, body)
            .into_iter()
            .filter(|&(_, inst)| construct_of(module, inst, Directive::Task).is_some());
        let edits: FxHashMap<Inst, bool> =
            tasks.map(|(_, inst)| (inst, recurses(module, inst, &self.members))).collect();
        self.drop_task_context(module, body, state);
        apply_edits(module, body, edits, |b, inst, recurses| {
            if !recurses {
                return self.in_place(b, inst, state);
            }
            queue::remind_sleepers(b, state);
            let cell = b.gep(Type::I64, state, 1);
            let limit = b.load(Type::I64, cell);
            self.either(b, inst, state, limit, |b, task| {
                task.clauses.take(key::If);
                task.clauses.push(Clause::If(b.int(Type::I1, 0)));
            });
        });
    }

    /// Makes the task `inst`, as `adapt` changes it, if fewer than `limit` are queued.
    fn either(
        &self,
        b: &mut Builder,
        inst: Inst,
        state: Value,
        limit: Value,
        adapt: impl FnOnce(&mut Builder, &mut Construct),
    ) {
        let access = Access { atomic: Some(Ordering::Relaxed), ..Access::default() };
        let queued = b.value(Op::Load { ty: Type::I64, address: state, access });
        let mut is_wanted = b.icmp(IntPredicate::Slt, queued, limit);
        if let Some(&deferred) = construct_of(b.module(), inst, Directive::Task)
            .and_then(|task| task.clauses.get(key::If))
        {
            is_wanted = b.and(is_wanted, deferred);
        }
        let alone = b.region(Op::Terminator, |b| b.append(inst));
        let clone = b.module_mut().clone_region(alone, &mut FxHashMap::default());
        let twin = b.module().insts(clone).next().expect("the region holds the task");
        let real = |b: &mut Builder| {
            let Op::Construct(mut task) = b.module_mut().take_op(inst) else {
                unreachable!("the edit is for a task")
            };
            adapt(b, &mut task);
            b.emit(Op::Construct(task));
        };
        b.if_else(is_wanted, real, |b| self.in_place(b, twin, state));
    }

    fn in_place(&self, b: &mut Builder, task: Inst, state: Value) {
        let Op::Construct(task) = b.module_mut().take_op(task) else {
            unreachable!("the edit is for a task")
        };
        let body = task.body.expect("a task has a body");
        self.drop_task_context(b.module_mut(), body, state);
        let copies = task.clauses.into_iter().filter(|clause| clause.binding().is_some());
        former_function(b, copies.collect(), body);
    }

    /// Makes `region`, apart from the tasks in it, call the clones. Then it has no child to wait for.
    fn drop_task_context(&self, module: &mut Module, region: Region, state: Value) {
        for block in module[region].blocks.clone() {
            let mut insts = std::mem::take(&mut module[block].insts);
            insts.retain(|&inst| construct_of(module, inst, Directive::Taskwait).is_none());
            for &inst in &insts {
                let clone = callee(module, inst).and_then(|callee| self.clones.get(&callee)).map(
                    |&clone| {
                        let signature =
                            &module.function(clone).expect("it is a function").signature;
                        (place_of_state(signature), module.address(clone))
                    },
                );
                match (&mut module[inst].op, clone) {
                    (Op::Call(call), Some((place, clone))) => redirect(call, clone, place, state),
                    (Op::Construct(task), _) if task.directive == Directive::Task => {}
                    (op, _) => op
                        .regions()
                        .into_iter()
                        .for_each(|inner| self.drop_task_context(module, inner, state)),
                }
            }
            module[block].insts = insts;
        }
    }
}
