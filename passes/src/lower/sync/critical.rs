//! Critical sections.
//!
//! ```text
//! omp.critical name("a") { BODY }   =>   call @__kmpc_critical(.., @.gomp_critical_user_a.var)
//!                                        BODY
//!                                        call @__kmpc_end_critical(.., @.gomp_critical_user_a.var)
//! ```
//!
//! The lean lowering makes those calls only for a lock that is not [test-and-set](locks).

use omplower_ir::{Build, Clauses, IntPredicate, Op, Ordering, Region, Type, Value, key};
use omplower_runtime_abi::{self as abi, lock};

use super::locks;
use crate::context::RuntimeCalls;
use crate::lower::lowerer::Lowerer;
use crate::lower::support;

/// The hint for a lock that lies wholly in the program's word. It outlasts a `fork` and a hard pause,
/// at which libomp forgets the others.
pub const SELF_CONTAINED: Option<u64> = Some(abi::sync_hint::UNCONTENDED);

pub fn lower(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    let name = clauses.take(key::Name).unwrap_or_default();
    // LLVM's names end at a NUL, and a leading dot is kept for our own locks.
    let name = name.replace('%', "%25").replace('\0', "%00").replace('.', "%2E");
    let mut hint = clauses.take(key::Hint);
    if b.calls == RuntimeCalls::Lean {
        // libomp's default lock keeps a queue, which costs more than it saves.
        hint.get_or_insert(abi::sync_hint::UNCONTENDED);
    }
    locked(b, &name, hint, |b| b.inline(body));
}

/// Runs `body` in the critical section of that name.
pub fn locked(b: &mut Lowerer, name: &str, hint: Option<u64>, body: impl FnOnce(&mut Lowerer)) {
    let lock = lock(b, name);
    let leave = |b: &mut Lowerer| b.runtime(abi::END_CRITICAL, args![lock]);
    if b.calls == RuntimeCalls::Lean && hint == SELF_CONTAINED {
        locks::initialise_once(b, lock);
        locks::take(b, lock, |b| enter(b, lock, None));
        body(b);
        locks::release(b, lock, leave);
    } else {
        enter(b, lock, hint);
        body(b);
        leave(b);
    }
}

fn enter(b: &mut Lowerer, lock: Value, hint: Option<u64>) {
    match hint {
        Some(hint @ 1..) => {
            // Told of one kind of lock, libomp would spin for ever on another that it already has.
            let word = b.value(Op::Load {
                ty: Type::I32,
                address: lock,
                access: support::atomically(Ordering::Relaxed),
            });
            let (is_new, hint) = (b.icmp(IntPredicate::Eq, word, 0), b.int(Type::I32, hint as i64));
            let hint = b.select(is_new, hint, 0);
            b.runtime(abi::CRITICAL_WITH_HINT, args![lock, hint]);
        }
        _ => b.runtime(abi::CRITICAL, args![lock]),
    }
}

fn lock(b: &mut Lowerer, name: &str) -> Value {
    let ty = b.module.array_type(Type::I32, lock::WORDS);
    support::common_global(b, &format!("{}{name}{}", lock::PREFIX, lock::SUFFIX), ty, lock::ALIGN)
}
