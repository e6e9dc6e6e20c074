//! Tells which runtime libraries a lowered module needs.

use omplower_ir::{Module, Op, Os};
use omplower_runtime_abi::{is_fortran_runtime, is_openmp};

use crate::Output;

/// A runtime library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Library {
    /// flang's runtime.
    FlangRt,
    /// LLVM's OpenMP runtime. GCC's libgomp will not do.
    Libomp,
    /// Tells ThreadSanitizer how libomp synchronises, without which it sees races everywhere.
    Archer,
    /// The atomic operations that no instruction does. Apple's C library has them itself.
    Libatomic,
    /// glibc's vector mathematics. A linker finds it through libm, but a JIT must load it.
    Libmvec,
    /// C's mathematics. Every module may need it, since LLVM turns instructions into calls.
    Libm,
}

impl Library {
    /// What a linker calls it, after `-l`.
    pub fn name(self) -> &'static str {
        match self {
            Self::FlangRt => "flang_rt.runtime",
            Self::Libomp => "omp",
            Self::Archer => "archer",
            Self::Libatomic => "atomic",
            Self::Libmvec => "mvec",
            Self::Libm => "m",
        }
    }
}

/// The widest access that every processor of our targets does atomically.
const ATOMIC_BYTES: u64 = 8;

pub(crate) fn needed_by(output: &Output) -> Vec<Library> {
    let Output { ref module, is_sanitized, calls_for_atomics, .. } = *output;
    let is_external = |symbol| module.function(symbol).is_some() && module.is_declaration(symbol);
    let external = module.symbols().iter().filter(|&&symbol| is_external(symbol));
    let names: Vec<&str> = external.map(|&symbol| module[symbol].name()).collect();

    let mut needed = Vec::new();
    if names.iter().any(|name| is_fortran_runtime(name)) {
        needed.push(Library::FlangRt);
    }
    if names.iter().any(|name| is_openmp(name)) {
        needed.push(Library::Libomp);
        if is_sanitized {
            needed.push(Library::Archer);
        }
    }
    let is_linux = module.target.as_ref().is_none_or(|target| target.os() == Os::Linux);
    let calls_atomics = names.iter().any(|name| name.starts_with("__atomic_"));
    if is_linux && (calls_atomics || calls_for_atomics) {
        needed.push(Library::Libatomic);
    }
    if is_linux && names.iter().any(|name| name.starts_with("_ZGV")) {
        needed.push(Library::Libmvec);
    }
    needed.push(Library::Libm);
    needed
}

/// Whether LLVM may turn an access into a call, because it is too wide or is misaligned.
pub(crate) fn has_atomics_without_instruction(module: &Module) -> bool {
    let mut insts = module.bodies().into_iter().flat_map(|(_, body)| module.insts(body));
    insts.any(|inst| {
        let (ty, align) = match module[inst].op {
            Op::Rmw { value, .. } | Op::Cas { new: value, .. } => (module.ty(value), None),
            Op::Load { ty, access, .. } if access.atomic.is_some() => (ty, access.align),
            Op::Store { value, access, .. } if access.atomic.is_some() => {
                (module.ty(value), access.align)
            }
            _ => return false,
        };
        let size = module.layout(ty).size;
        size > ATOMIC_BYTES || align.is_some_and(|align| u64::from(align) < size)
    })
}
