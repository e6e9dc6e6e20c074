//! Finds out, while the program runs, how wide the processor's vector registers are.

use omplower_ir::Arch;

use crate::Emitter;

const DETECTOR: &str = "omplower.vector_bytes";

/// AVX2 counts as 32 bytes, and AVX-512 with its F, DQ, BW and VL parts as 64. The system must save
/// their registers too. `cpuid` is slow, so the answer is kept.
///
/// LLVM has no intrinsic for `cpuid`, and neither flang's back end nor most JITs take inline
/// assembly. So it is given as machine code, with which an empty function starts:
///
/// ```text
/// push rbx; mov eax, edi; xor ecx, ecx; cpuid
/// mov [rsi], eax; mov [rsi + 4], ebx; mov [rsi + 8], ecx; pop rbx
/// ```
const X86_64: &str = r#"
@NAME.known = internal global i64 0

define internal i64 @NAME() nounwind {
  %known = load atomic i64, ptr @NAME.known monotonic, align 8
  %is_known = icmp ne i64 %known, 0
  br i1 %is_known, label %done, label %ask
ask:
  %asked = call i64 @NAME.ask()
  store atomic i64 %asked, ptr @NAME.known monotonic, align 8
  ret i64 %asked
done:
  ret i64 %known
}

define internal void @NAME.cpuid(i32, ptr) naked noinline nounwind optnone prologue [16 x i8] c"\53\89\F8\31\C9\0F\A2\89\06\89\5E\04\89\4E\08\5B" {
  ret void
}

define internal i64 @NAME.ask() cold noinline nounwind "target-features"="+xsave" {
  %eax = alloca [3 x i32]
  %ebx = getelementptr i32, ptr %eax, i64 1
  %ecx = getelementptr i32, ptr %eax, i64 2
  call void @NAME.cpuid(i32 0, ptr %eax)
  %leaves = load i32, ptr %eax
  call void @NAME.cpuid(i32 1, ptr %eax)
  %basic = load i32, ptr %ecx
  %has_leaf7 = icmp uge i32 %leaves, 7
  %xsave_avx = and i32 %basic, u0x18000000
  %has_avx = icmp eq i32 %xsave_avx, u0x18000000
  %may_be_wide = and i1 %has_leaf7, %has_avx
  br i1 %may_be_wide, label %wide, label %narrow
wide:
  %saved = call i64 @llvm.x86.xgetbv(i32 0)
  call void @NAME.cpuid(i32 7, ptr %eax)
  %extended = load i32, ptr %ebx
  %extended_64 = zext i32 %extended to i64
  %high = shl i64 %saved, 32
  %all = or i64 %high, %extended_64
  %avx2 = and i64 %all, u0x600000020
  %has_avx2 = icmp eq i64 %avx2, u0x600000020
  %avx512 = and i64 %all, u0xE6C0030020
  %has_avx512 = icmp eq i64 %avx512, u0xE6C0030020
  %up_to_32 = select i1 %has_avx2, i64 32, i64 16
  %bytes = select i1 %has_avx512, i64 64, i64 %up_to_32
  ret i64 %bytes
narrow:
  ret i64 16
}
"#;

impl Emitter<'_> {
    pub(crate) fn vector_bytes(&mut self) {
        match self.options.target.arch() {
            Arch::Aarch64 => put!(self, "add i64 16, 0"),
            Arch::X86_64 => {
                self.asks_processor = true;
                put!(self, "call i64 @", DETECTOR, "()");
            }
        }
    }

    /// The definition of the function that `vectorbytes` calls, if there has been one.
    pub(crate) fn detector(&self) -> Option<String> {
        const XGETBV: &str = "\ndeclare i64 @llvm.x86.xgetbv(i32)\n";
        let declaration =
            if self.module.find_symbol("llvm.x86.xgetbv").is_none() { XGETBV } else { "" };
        self.asks_processor.then(|| X86_64.replace("NAME", DETECTOR) + declaration)
    }
}
