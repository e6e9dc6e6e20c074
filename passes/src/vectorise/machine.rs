//! What the vectoriser knows of the processor that a function is compiled for.

use omplower_ir::{Arch, Module, Symbol};

use super::maths::VectorMaths;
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

impl Machine {
    pub fn of(module: &Module, function: Symbol, settings: &Settings) -> Self {
        let (target, function) = (&settings.target, module.function(function));
        let arch = target.arch();
        let register_bytes =
            if arch == Arch::X86_64 { target.x86_vector_bytes(function) } else { NARROW };
        let setting = |key| function.and_then(|it| it.setting(key)).unwrap_or_default();
        let is_portable = arch == Arch::X86_64
            && register_bytes == NARROW
            && target.cpu_for(function).is_none()
            && setting("target-features").is_empty()
            && !target.features().split(',').any(|feature| feature.starts_with('-'));

        let maths = VectorMaths::of(settings);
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
