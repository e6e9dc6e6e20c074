//! Taskgroups, and the reductions into which their tasks contribute.
//!
//! The runtime keeps a copy for each thread, and its callbacks get no context. So the copy of an
//! array with a `count` starts with a header that holds the count.
//!
//! ```text
//! omp.taskgroup task_reduction(add %s) {        call @__kmpc_taskgroup
//!   BODY                                   =>   call @__kmpc_taskred_init(.., 1, [%s, callbacks])
//! }                                             BODY
//!                                               call @__kmpc_end_taskgroup
//! ```

use omplower_ir::{
    Build, Clause, Clauses, IntPredicate, Reduction, ReductionModifier, Region, TaskReduction,
    Type, Value, Variable, key,
};
use omplower_runtime_abi as abi;

use crate::lower::lowerer::Lowerer;
use crate::lower::memory::{heap, operators, variables};
use crate::lower::{query, sanitizer};

const HEADER: u64 = abi::task_reduction::COPY_ALIGN;

pub fn lower(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    around(b, &clauses.take_all(key::TaskReduction), |b| b.inline(body));
}

/// Runs `body` so that its tasks can contribute to this thread's `reduction(task)` copies.
/// If they can, they are complete afterwards.
pub fn with_task_participants(b: &mut Lowerer, copies: &[Clause], body: impl FnOnce(&mut Lowerer)) {
    let into_copy = |copy: &Clause| match *copy {
        Clause::Reduction(Reduction {
            modifier: Some(ReductionModifier::Task),
            operator,
            binding,
        }) => Some(TaskReduction { operator, variable: binding.variable() }),
        _ => None,
    };
    let reductions: Vec<TaskReduction> = copies.iter().filter_map(into_copy).collect();
    if reductions.is_empty() { body(b) } else { around(b, &reductions, body) }
}

pub fn around(b: &mut Lowerer, reductions: &[TaskReduction], body: impl FnOnce(&mut Lowerer)) {
    b.with_cleanups(|b| {
        b.runtime(abi::TASKGROUP, args![]);
        b.defer(|b| b.runtime(abi::END_TASKGROUP, args![]));
        if !reductions.is_empty() {
            let words: Vec<Value> = reductions.iter().flat_map(|&item| describe(b, item)).collect();
            let items = b.spill_words(&words);
            b.runtime(abi::TASK_REDUCTION_INIT, args![reductions.len() as i64, items]);
        }
        body(b);
    });
}

/// The address of the current thread's copy of a variable under a task reduction.
pub fn own_copy(b: &mut Lowerer, variable: Variable) -> Value {
    let block = b.ask(abi::TASK_REDUCTION_COPY, args![0, variable.address]);
    if variable.count.is_none() {
        return block;
    }
    let is_original = b.icmp(IntPredicate::Eq, block, variable.address);
    let elements = b.offset(block, HEADER);
    b.select(is_original, block, elements)
}

/// The runtime's description of one reduction.
fn describe(b: &mut Lowerer, TaskReduction { operator, variable }: TaskReduction) -> [Value; 7] {
    let init = b.helper("omp.task_init", 2, |b, params| {
        let original = variables::read_list(b, params[1], &[variable])[0];
        if let Some(count) = original.count {
            b.store(count, params[0]);
        }
        let copy = copy_in_block(b, params[0], variable);
        operators::set_identity(b, operator, original, copy.address);
    });
    let fini = b.helper("omp.task_fini", 1, |b, params| {
        let copy = copy_in_block(b, params[0], variable);
        variables::destroy(b, copy);
    });
    let combine = b.helper("omp.task_combine", 2, |b, params| {
        let copy = copy_in_block(b, params[1], variable);
        sanitizer::acquire(b, copy.address);
        operators::combine(b, operator, Variable { address: params[0], ..copy }, copy.address);
    });
    let [init, fini, combine] = [init, fini, combine].map(|helper| b.module.address(helper));

    // Even an empty copy needs a byte, since the runtime finds it by an address inside it.
    let bytes = variables::byte_size(b, variable);
    let bytes = b.smax(bytes, 1);
    let size = if variable.count.is_some() { b.add(bytes, HEADER as i64) } else { bytes };
    heap::check_room(b, size, |b| query::thread_rank(b).count);
    [variable.address, variables::list_of(b, &[variable]), size, init, fini, combine, b.i64(0)]
}

fn copy_in_block(b: &mut Lowerer, block: Value, model: Variable) -> Variable {
    let count = model.count.map(|_| b.load(Type::I64, block));
    let address = b.offset(block, if count.is_some() { HEADER } else { 0 });
    Variable { address, count, ..model }
}
