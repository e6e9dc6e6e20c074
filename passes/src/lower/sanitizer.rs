//! Tells ThreadSanitizer what Archer does not, so that a correct program gets no report.
//!
//! Archer misses the start and end of a league, the end of a task reduction, the destructor of a
//! cancelled task, and the reuse of allocated blocks. Nothing is noted unless the program is sanitized.

use omplower_ir::{Build, Type, Value};
use omplower_runtime_abi as abi;

use super::Lowerer;
use crate::context::RuntimeCalls;

impl Lowerer<'_> {
    /// What this thread has done so far precedes any later [`Self::note_acquire`] of `address`.
    pub(super) fn note_release(&mut self, address: Value) {
        if self.calls == RuntimeCalls::Sanitized {
            self.runtime(abi::HAPPENS_BEFORE, args![0, 0, address]);
        }
    }

    pub(super) fn note_acquire(&mut self, address: Value) {
        if self.calls == RuntimeCalls::Sanitized {
            self.runtime(abi::HAPPENS_AFTER, args![0, 0, address]);
        }
    }

    /// An address that stands for one ordering alone.
    pub(super) fn note_address(&mut self) -> Value {
        match self.calls {
            RuntimeCalls::Sanitized => self.slot(Type::I8),
            _ => self.module_mut().zero(Type::PTR),
        }
    }

    /// OpenMP's allocators reuse what any thread has freed, so one address stands for all of it.
    pub(super) fn note_reuse(&mut self, note: fn(&mut Self, Value)) {
        if self.calls == RuntimeCalls::Sanitized {
            let pool = self.common_global("omp.pool", Type::I8, 1);
            note(self, pool);
        }
    }

    /// libomp recycles blocks unseen, so a task would seem to race with an earlier one.
    pub(super) fn note_task_block(&mut self, task: Value, size: u64) {
        if self.calls == RuntimeCalls::Sanitized {
            self.runtime(abi::IGNORE_RACES, args![0, 0, task, size as i64, 0]);
        }
    }
}
