//! Critical sections.
//!
//! ```text
//! omp.critical name("a") { BODY }   =>   call @__kmpc_critical(.., @.gomp_critical_user_a.var)
//!                                        BODY
//!                                        call @__kmpc_end_critical(.., @.gomp_critical_user_a.var)
//! ```

use omplower_ir::{Clauses, Region, Type, Value, key};
use omplower_runtime_abi::{self as abi, lock};

use crate::lower::lowerer::Lowerer;
use crate::lower::support;

pub fn lower(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let name = clauses.take(key::Name).unwrap_or_default();
    // LLVM's names end at a NUL, and a leading dot is kept for our own locks.
    let name = name.replace('%', "%25").replace('\0', "%00").replace('.', "%2E");
    locked(b, &name, clauses.take(key::Hint), |b| b.inline(body));
}

/// Runs `body` in the critical section of that name.
pub fn locked(b: &mut Lowerer, name: &str, hint: Option<u64>, body: impl FnOnce(&mut Lowerer)) {
    let lock = lock(b, name);
    match hint {
        Some(hint @ 1..) => b.runtime(abi::CRITICAL_WITH_HINT, args![lock, hint as i64]),
        _ => b.runtime(abi::CRITICAL, args![lock]),
    }
    body(b);
    b.runtime(abi::END_CRITICAL, args![lock]);
}

fn lock(b: &mut Lowerer, name: &str) -> Value {
    let ty = b.module.array_type(Type::I32, lock::WORDS);
    support::common_global(b, &format!("{}{name}{}", lock::PREFIX, lock::SUFFIX), ty, lock::ALIGN)
}
