//! Memory for what is not on the stack. An allocation that fails stops the program.
//!
//! ```text
//! allocate(%n)   =>   %p = call @malloc(max(%n, 1));  if %p == null: stop
//! ```

use omplower_ir::{Allocate, Build, IntPredicate, Type, Value};
use omplower_runtime_abi::{self as abi, allocator};

use crate::lower::lowerer::Lowerer;
use crate::lower::runtime;
use crate::lower::sanitizer;

/// A block that is still to be freed.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub address: Value,
    /// Whether it is from one of OpenMP's allocators, rather than from the C library.
    pub is_openmp: bool,
}

/// A block of so many `bytes`, an `i64`, from the allocator that a clause names, if one does.
pub fn allocate(b: &mut Lowerer, bytes: Value, align: u64, how: Option<Allocate>) -> Allocation {
    // With no bytes, a null pointer would not mean failure, and Fortran would not take the
    // array for allocated.
    let bytes = b.positive(bytes);
    let address = match how {
        Some(Allocate { allocator, align: wanted }) => {
            let align = align.max(wanted.unwrap_or(1).into());
            let address = b.ask(abi::ALLOC, args![align as i64, bytes, allocator]);
            sanitizer::acquire_pool(b);
            address
        }
        None if align <= allocator::MALLOC_ALIGN => b.ask(abi::MALLOC, args![bytes]),
        None => {
            let padded = b.add(bytes, align as i64 - 1);
            let whole = b.and(padded, -(align as i64));
            b.ask(abi::ALIGNED_MALLOC, args![align as i64, whole])
        }
    };
    let null = b.module.zero(Type::PTR);
    let has_failed = b.icmp(IntPredicate::Eq, address, null);
    b.if_then(has_failed, |b| runtime::stop(b, "out of memory for this construct"));
    Allocation { address, is_openmp: how.is_some() }
}

pub fn free(b: &mut Lowerer, Allocation { address, is_openmp }: Allocation) {
    if is_openmp {
        sanitizer::release_pool(b);
        b.runtime(abi::FREE, args![address, 0]);
    } else {
        b.runtime(abi::RELEASE, args![address]);
    }
}
