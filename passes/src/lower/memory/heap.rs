//! Memory for what is not on the stack. An allocation that fails stops the program.
//!
//! ```text
//! allocate(%n)   =>   %p = call @malloc(max(%n, 1));  if %p == null: stop
//! ```

use omplower_ir::{Access, Allocate, BinaryOp, Build, IntPredicate, Op, Type, Value};
use omplower_runtime_abi::{self as abi, allocator};

use crate::lower::lowerer::Lowerer;
use crate::lower::runtime;
use crate::lower::sanitizer;

/// A test for room for fewer bytes would cost more than it tells.
pub const LEAST_CHECKED: u64 = 1 << 16;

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
    require_success(b, address);
    Allocation { address, is_openmp: how.is_some() }
}

pub fn require_success(b: &mut Lowerer, address: Value) {
    let null = b.module.zero(Type::PTR);
    let has_failed = b.icmp(IntPredicate::Eq, address, null);
    b.if_then(has_failed, |b| runtime::stop(b, "out of memory for this construct"));
}

/// Stops the program unless libomp can have `count` blocks of so many `bytes`, since it would abort.
pub fn check_room(b: &mut Lowerer, bytes: Value, count: impl FnOnce(&mut Lowerer) -> Value) {
    const LEAST: i64 = LEAST_CHECKED as i64;
    // No machine has more.
    const MOST: i64 = 1 << 48;
    if b.module.as_int(bytes).is_some_and(|bytes| bytes < LEAST.into()) {
        return;
    }
    let is_large = b.icmp(IntPredicate::Uge, bytes, LEAST);
    b.if_then(is_large, |b| {
        let (most, count) = (b.i64(MOST), count(b));
        let bytes = b.binary(BinaryOp::Umin, bytes, most);
        let total = b.mul(count, bytes);
        let block = allocate(b, total, 1, None);
        // LLVM drops an allocation that nothing uses, and takes it to have succeeded.
        let (value, access) = (b.int(Type::I8, 0), Access { volatile: true, ..Access::default() });
        b.emit(Op::Store { value, address: block.address, access });
        free(b, block);
    });
}

pub fn free(b: &mut Lowerer, Allocation { address, is_openmp }: Allocation) {
    if is_openmp {
        sanitizer::release_pool(b);
        b.runtime(abi::FREE, args![address, 0]);
    } else {
        b.runtime(abi::RELEASE, args![address]);
    }
}
