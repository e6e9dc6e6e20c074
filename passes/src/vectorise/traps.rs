//! Keeps vector code from running while floating-point exceptions trap.
//!
//! A lane that is masked off still computes, with values that the program would not have used. The
//! program may turn traps on in any file, so the processor is asked, once for each row.

use omplower_ir::{Arch, Build, Builder, IntPredicate, Type, Value};

use super::widen::call_intrinsic;

/// The bits of MXCSR that mask each exception, and those of FPCR that make one trap.
const X86_MASKS: i64 = 0x1f80;
const AARCH64_TRAPS: i64 = 0x9f00;

/// Appends a test that no exception traps.
pub(super) fn are_off(b: &mut Builder, arch: Arch) -> Value {
    let (register, bits, wanted) = match arch {
        Arch::X86_64 => {
            let slot = b.alloca(Type::I32);
            call_intrinsic(b, "x86.sse.stmxcsr", &[], &[slot], None);
            (b.load(Type::I32, slot), X86_MASKS, X86_MASKS)
        }
        Arch::Aarch64 => {
            let register = call_intrinsic(b, "aarch64.get.fpcr", &[], &[], Some(Type::I64));
            (register.expect("it has a result"), AARCH64_TRAPS, 0)
        }
    };
    let found = b.and(register, bits);
    b.icmp(IntPredicate::Eq, found, wanted)
}
