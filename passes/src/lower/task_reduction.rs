//! Taskgroups, and the reductions into which their tasks contribute.
//!
//! The runtime keeps a copy for each thread, and its callbacks get no context. So the copy of an
//! array with a `count` starts with a header that holds the count.

use omplower_ir::{
    Build, Clause, Clauses, IntPredicate, Reduction, ReductionModifier, Region, TaskReduction,
    Type, Value, Variable, key,
};
use omplower_runtime_abi as abi;

use super::Lowerer;
use super::copies::copy_of;
use super::frame::Cleanup;

const HEADER: u64 = abi::task_reduction::COPY_ALIGN;

impl Lowerer<'_> {
    pub(super) fn taskgroup(&mut self, clauses: &mut Clauses, body: Region) {
        self.in_taskgroup(&clauses.take_all(key::TaskReduction), |this| this.inline(body));
    }

    /// Runs `body` so that its tasks can contribute to this thread's `reduction(task)` copies.
    /// If they can, or if it `awaits` them, they are complete afterwards.
    pub(super) fn with_task_participants(
        &mut self,
        copies: &[Clause],
        awaits: bool,
        body: impl FnOnce(&mut Self),
    ) {
        let into_copy = |copy: &Clause| match *copy {
            Clause::Reduction(Reduction {
                modifier: Some(ReductionModifier::Task),
                operator,
                binding,
            }) => Some(TaskReduction { operator, variable: copy_of(binding) }),
            _ => None,
        };
        let reductions: Vec<TaskReduction> = copies.iter().filter_map(into_copy).collect();
        if awaits || !reductions.is_empty() {
            self.in_taskgroup(&reductions, body)
        } else {
            body(self)
        }
    }

    pub(super) fn in_taskgroup(
        &mut self,
        reductions: &[TaskReduction],
        body: impl FnOnce(&mut Self),
    ) {
        self.with_cleanups(|this| {
            this.runtime(abi::TASKGROUP, args![]);
            this.frame.cleanups.push(Cleanup::EndTaskgroup);
            if !reductions.is_empty() {
                let words: Vec<Value> =
                    reductions.iter().flat_map(|&item| this.describe(item)).collect();
                let items = this.spill_words(&words);
                this.runtime(abi::TASK_REDUCTION_INIT, args![reductions.len() as i64, items]);
            }
            body(this);
        });
    }

    /// The address of the current thread's copy of a variable under a task reduction.
    pub(super) fn task_reduction_copy(&mut self, variable: Variable) -> Value {
        let block = self.ask(abi::TASK_REDUCTION_COPY, args![0, variable.address]);
        if variable.count.is_none() {
            return block;
        }
        let is_original = self.icmp(IntPredicate::Eq, block, variable.address);
        let elements = self.offset(block, HEADER);
        self.select(is_original, block, elements)
    }

    /// The runtime's description of one reduction.
    fn describe(&mut self, TaskReduction { operator, variable }: TaskReduction) -> [Value; 7] {
        let init = self.helper("omp.task_init", 2, |this, params| {
            let original = this.read_list(params[1], &[variable])[0];
            if let Some(count) = original.count {
                this.store(count, params[0]);
            }
            let copy = this.copy_in_block(params[0], variable);
            this.set_identity(operator, original, copy.address);
        });
        let fini = self.helper("omp.task_fini", 1, |this, params| {
            let copy = this.copy_in_block(params[0], variable);
            this.destroy(copy);
        });
        let combine = self.helper("omp.task_combine", 2, |this, params| {
            let copy = this.copy_in_block(params[1], variable);
            this.note_acquire(copy.address);
            this.combine(operator, Variable { address: params[0], ..copy }, copy.address);
        });
        let [init, fini, combine] = [init, fini, combine].map(|helper| self.module.address(helper));

        // Even an empty copy needs a byte, since the runtime finds it by an address inside it.
        let bytes = self.size_of(variable);
        let bytes = self.smax(bytes, 1);
        let size = if variable.count.is_some() { self.add(bytes, HEADER as i64) } else { bytes };
        [variable.address, self.list_of(&[variable]), size, init, fini, combine, self.i64(0)]
    }

    fn copy_in_block(&mut self, block: Value, model: Variable) -> Variable {
        let count = model.count.map(|_| self.load(Type::I64, block));
        let address = self.offset(block, if count.is_some() { HEADER } else { 0 });
        Variable { address, count, ..model }
    }
}
