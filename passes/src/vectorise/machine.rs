//! What the vectoriser knows of the processor that a function is compiled for.

use omplower_ir::{Arch, Module, Os, Symbol};

use crate::context::Settings;

/// The sizes of vector registers: of SSE and NEON, of AVX2, and of AVX-512.
pub(super) const NARROW: u64 = 16;
pub(super) const MEDIUM: u64 = 32;
pub(super) const WIDE: u64 = 64;

#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub arch: Arch,
    /// The size of the registers that the function can count on.
    pub register_bytes: u64,
    /// No processor is named, so the function can have versions for wider registers.
    pub has_versions: bool,
    pub maths: VectorMaths,
}

/// When glibc's vector functions may stand in for its scalar ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum VectorMaths {
    Never,
    /// For a call that has the `afn` flag.
    IfApproximate,
    Always,
}

impl Machine {
    pub fn of(module: &Module, function: Symbol, settings: &Settings) -> Self {
        let (target, function) = (&settings.target, module.function(function));
        let arch = target.arch();
        let register_bytes =
            if arch == Arch::X86_64 { target.x86_vector_bytes(function) } else { NARROW };
        let setting = |key| function.and_then(|it| it.setting(key)).unwrap_or_default();
        let is_portable = arch == Arch::X86_64
            && register_bytes == NARROW
            && ["", "x86-64", "generic"].contains(&setting("target-cpu"))
            && setting("target-features").is_empty()
            && !target.features().split(',').any(|feature| feature.starts_with('-'));

        // On AArch64, few systems have a glibc that is new enough.
        let has_glibc = target.os() == Os::Linux && !target.triple().ends_with("musl");
        let maths = match (has_glibc, settings.vector_maths, arch) {
            (true, true, _) => VectorMaths::Always,
            (true, false, Arch::X86_64) => VectorMaths::IfApproximate,
            _ => VectorMaths::Never,
        };
        Self { arch, register_bytes, has_versions: is_portable && settings.versions, maths }
    }

    /// The registers with which a loop must gain. Few processors that run a portable build lack AVX2.
    pub fn usual_bytes(self) -> u64 {
        if self.has_versions { MEDIUM } else { self.register_bytes }
    }

    /// The registers that a loop should be able to fill.
    pub fn widest_bytes(self) -> u64 {
        if self.has_versions { WIDE } else { self.register_bytes }
    }
}
