//! Hands values from one thread to the rest of its team.
//!
//! ```text
//! copyprivate(%x, %y)   =>   func @omp.broadcast(%own, %source) { assign each }
//!                            call @__kmpc_copyprivate(.., [%x, %y], @omp.broadcast, %is_source)
//! ```

use omplower_ir::{Build, IntPredicate, Type, Value, Variable};
use omplower_runtime_abi as abi;

use crate::lower::lowerer::Lowerer;
use crate::lower::memory::variables;
use crate::lower::query;

/// Gives every thread's `variables` the values that they have where `is_source` holds.
pub fn assign_all(b: &mut Lowerer, variables: &[Variable], is_source: Value) {
    let copy = b.helper("omp.broadcast", 2, |b, lists| {
        let (own, source) = (
            variables::read_list(b, lists[0], variables),
            variables::read_list(b, lists[1], variables),
        );
        for (to, from) in own.into_iter().zip(source) {
            variables::assign(b, to, from.address);
        }
    });
    let (list, copy) = (variables::list_of(b, variables), b.module.address(copy));
    b.runtime(abi::COPYPRIVATE, args![8 * variables.len() as i64, list, copy, is_source]);
}

/// The `address` that the first thread gives. An orphaned construct has no other memory that
/// its team shares.
pub fn lend(b: &mut Lowerer, address: Value) -> Value {
    let (pointer, thread) = (b.spill(address), query::thread_rank(b).number);
    let is_first = b.icmp(IntPredicate::Eq, thread, 0);
    assign_all(b, &[Variable::plain(Type::PTR, pointer)], is_first);
    b.load(Type::PTR, pointer)
}
