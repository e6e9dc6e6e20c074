//! Tells ThreadSanitizer what Archer does not, so that a correct program gets no report.
//!
//! Archer misses the start and end of a league, the end of a task reduction, the destructor of a
//! cancelled task, and the reuse of allocated blocks. Only a sanitized program has these calls.
//!
//! ```text
//! release(%a)   =>   call @AnnotateHappensBefore(null, 0, %a)
//! acquire(%a)   =>   call @AnnotateHappensAfter(null, 0, %a)
//! ```

use omplower_ir::{Build, Type, Value};
use omplower_runtime_abi as abi;

use super::lowerer::Lowerer;
use super::support;
use crate::context::RuntimeCalls;

/// What this thread has done so far precedes any later [`acquire`] of `address`.
pub fn release(b: &mut Lowerer, address: Value) {
    if b.calls == RuntimeCalls::Sanitized {
        b.runtime(abi::HAPPENS_BEFORE, args![0, 0, address]);
    }
}

pub fn acquire(b: &mut Lowerer, address: Value) {
    if b.calls == RuntimeCalls::Sanitized {
        b.runtime(abi::HAPPENS_AFTER, args![0, 0, address]);
    }
}

/// An address that stands for one ordering alone.
pub fn new_address(b: &mut Lowerer) -> Value {
    match b.calls {
        RuntimeCalls::Sanitized => b.slot(Type::I8),
        _ => b.module_mut().zero(Type::PTR),
    }
}

/// OpenMP's allocators reuse what any thread has freed, so one address stands for all of it.
pub fn acquire_pool(b: &mut Lowerer) {
    if b.calls == RuntimeCalls::Sanitized {
        let pool = support::common_global(b, "omp.pool", Type::I8, 1);
        acquire(b, pool);
    }
}

pub fn release_pool(b: &mut Lowerer) {
    if b.calls == RuntimeCalls::Sanitized {
        let pool = support::common_global(b, "omp.pool", Type::I8, 1);
        release(b, pool);
    }
}

/// libomp recycles blocks unseen, so a task would seem to race with an earlier one.
pub fn ignore_races(b: &mut Lowerer, task: Value, size: u64) {
    if b.calls == RuntimeCalls::Sanitized {
        b.runtime(abi::IGNORE_RACES, args![0, 0, task, size as i64, 0]);
    }
}
