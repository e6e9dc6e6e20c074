//! Memory for what is not on the stack. An allocation that fails stops the program.

use omplower_ir::{Allocate, Build, IntPredicate, Type, Value};
use omplower_runtime_abi::{self as abi, allocator};

use super::Lowerer;
use crate::runtime;

/// A block that is still to be freed.
#[derive(Clone, Copy)]
pub(super) struct Allocation {
    pub address: Value,
    /// Whether it is from one of OpenMP's allocators, rather than from the C library.
    pub is_openmp: bool,
}

impl Lowerer<'_> {
    /// A block of so many `bytes`, an `i64`, from the allocator that a clause names, if one does.
    pub(super) fn allocate(
        &mut self,
        bytes: Value,
        align: u64,
        how: Option<Allocate>,
    ) -> Allocation {
        // With no bytes, a null pointer would not mean failure, and Fortran would not take the
        // array for allocated.
        let bytes = self.positive(bytes);
        let address = match how {
            Some(Allocate { allocator, align: wanted }) => {
                let align = align.max(wanted.unwrap_or(1).into());
                let address = self.ask(abi::ALLOC, args![align as i64, bytes, allocator]);
                self.note_reuse(Self::note_acquire);
                address
            }
            None if align <= allocator::MALLOC_ALIGN => self.ask(abi::MALLOC, args![bytes]),
            None => {
                let padded = self.add(bytes, align as i64 - 1);
                let whole = self.and(padded, -(align as i64));
                self.ask(abi::ALIGNED_MALLOC, args![align as i64, whole])
            }
        };
        let null = self.module.zero(Type::PTR);
        let has_failed = self.icmp(IntPredicate::Eq, address, null);
        self.if_then(has_failed, |this| runtime::stop(this, "out of memory for this construct"));
        Allocation { address, is_openmp: how.is_some() }
    }

    pub(super) fn free(&mut self, Allocation { address, is_openmp }: Allocation) {
        if is_openmp {
            self.note_reuse(Self::note_release);
            self.runtime(abi::FREE, args![address, 0]);
        } else {
            self.runtime(abi::RELEASE, args![address]);
        }
    }
}
