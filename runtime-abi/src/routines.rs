//! The routines that programs call themselves, and of which something is known.

use crate::Kind::{self, F32, F64, I32, I64, Ptr};

/// What a routine does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It gives the calling thread's number.
    ThreadNumber,
    /// It reports something else about the calling thread's team.
    TeamQuery,
    /// It computes a number from its arguments.
    Mathematics,
    /// It takes or gives back memory, and knows nothing of OpenMP.
    Allocator,
    /// It ends the program.
    Exit,
    /// It may return a second time.
    ReturnsTwice,
}

impl Role {
    /// The functions by which a program can see that such a routine does more than its role says.
    pub fn observers(self) -> &'static [&'static str] {
        match self {
            Self::Mathematics | Self::Allocator => &["__errno_location"],
            Self::Exit => &["atexit", "on_exit", "__cxa_atexit"],
            Self::ThreadNumber | Self::TeamQuery | Self::ReturnsTwice => &[],
        }
    }
}

/// Names, and the parameters without which a function of such a name is somebody else's.
const ROUTINES: &[(&str, &[Kind], Role)] = &[
    ("omp_get_thread_num omp_get_thread_num_", &[], Role::ThreadNumber),
    (TEAM_QUERIES, &[], Role::TeamQuery),
    (DOUBLE_FUNCTIONS, &[F64], Role::Mathematics),
    (FLOAT_FUNCTIONS, &[F32], Role::Mathematics),
    ("pow hypot cabs fmod atan2", &[F64, F64], Role::Mathematics),
    ("powf hypotf fmodf atan2f", &[F32, F32], Role::Mathematics),
    ("cexp clog csqrt csin ccos", &[F64, F64], Role::Mathematics),
    ("cpow __divdc3", &[F64; 4], Role::Mathematics),
    ("__divsc3", &[F32; 4], Role::Mathematics),
    // The last two parameters give the place to report for a divisor of zero.
    ("_FortranAModReal8 _FortranAModuloReal8", &[F64, F64, Ptr, I32], Role::Mathematics),
    ("_FortranAModReal4 _FortranAModuloReal4", &[F32, F32, Ptr, I32], Role::Mathematics),
    ("malloc", &[I64], Role::Allocator),
    ("calloc aligned_alloc", &[I64, I64], Role::Allocator),
    ("realloc", &[Ptr, I64], Role::Allocator),
    ("free", &[Ptr], Role::Allocator),
    ("abort", &[], Role::Exit),
    ("_FortranAStopStatement", &[I32, Kind::Bool, Kind::Bool], Role::Exit),
    ("_FortranAStopStatementText", &[Ptr, I64, Kind::Bool, Kind::Bool], Role::Exit),
    ("_FortranAReportFatalUserError", &[Ptr, Ptr, I32], Role::Exit),
    ("setjmp _setjmp getcontext", &[Ptr], Role::ReturnsTwice),
    ("sigsetjmp __sigsetjmp", &[Ptr, I32], Role::ReturnsTwice),
    ("vfork", &[], Role::ReturnsTwice),
];

/// Fortran that lacks `omp_lib` calls each with an underscore after.
const TEAM_QUERIES: &str = "omp_get_num_threads omp_get_num_threads_ omp_get_max_threads \
    omp_get_max_threads_ omp_get_team_num omp_get_team_num_ omp_get_num_teams omp_get_num_teams_ \
    omp_get_level omp_get_level_ omp_in_parallel omp_in_parallel_";

const DOUBLE_FUNCTIONS: &str = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin \
    acos atan sinh cosh tanh asinh acosh atanh erf erfc tgamma";

const FLOAT_FUNCTIONS: &str = "sqrtf cbrtf expf exp2f expm1f logf log2f log10f log1pf sinf cosf \
    tanf asinf acosf atanf sinhf coshf tanhf asinhf acoshf atanhf erff erfcf tgammaf";

/// What the external function `name` does, if its parameters are those of a known routine.
pub fn role_of(name: &str, params: &[Kind]) -> Option<Role> {
    let is_it =
        |names: &str| names.as_bytes().split(|&it| it == b' ').any(|it| it == name.as_bytes());
    ROUTINES.iter().find(|routine| routine.1 == params && is_it(routine.0)).map(|routine| routine.2)
}

/// Whether `name` belongs to OpenMP's library, whose state no attribute describes.
pub fn is_openmp(name: &str) -> bool {
    ["omp_", "kmp_", "__kmpc_"].iter().any(|prefix| name.starts_with(prefix))
}

/// Whether `name` is a routine of flang's runtime that calls nothing of the program's, and so
/// neither synchronises with OpenMP's threads nor changes their settings.
pub fn is_fortran_intrinsic(name: &str) -> bool {
    const FAMILIES: &str = "SystemClock CpuTime DateAndTime Random ArgumentCount Sum Product Maxval \
        Minval Maxloc Minloc Norm2 DotProduct Matmul Count Any Trim CharacterCompare Mod";
    let is_in_family = |rest: &str| FAMILIES.split(' ').any(|family| rest.starts_with(family));
    name.strip_prefix("_FortranA").is_some_and(is_in_family)
}

/// Whether `name` is part of Fortran's input and output, which changes no thread's settings.
pub fn is_fortran_io(name: &str) -> bool {
    name.starts_with("_FortranAio")
}

/// Whether `name` belongs to flang's runtime, by its prefix.
pub fn is_fortran_runtime(name: &str) -> bool {
    ["_FortranA", "_QM__fortran_", "CFI_"].iter().any(|prefix| name.starts_with(prefix))
}

/// The routines by which a program sees floating-point flags, or makes them trap.
///
/// flang also calls C's at the start and end of a procedure that deals with flags or modes. Those
/// that only raise a flag are left out, since `nearest` and the like call them.
pub const FLOAT_FLAG_ROUTINES: &[&str] = &[
    "fetestexcept",
    "fegetexceptflag",
    "feenableexcept",
    "feholdexcept",
    "feupdateenv",
    // Also `ieee_get_status`, `ieee_set_status` and `ieee_set_modes`.
    "fegetenv",
    "fesetenv",
    "fesetmode",
    // `ieee_get_flag` and `ieee_set_halting_mode`.
    "_FortranAfetestexcept",
    "_FortranAfeenableexcept",
    // The processor's own registers.
    "llvm.x86.sse.stmxcsr",
    "llvm.x86.sse.ldmxcsr",
    "llvm.aarch64.get.fpsr",
    "llvm.aarch64.set.fpcr",
];

/// Those of [`FLOAT_FLAG_ROUTINES`] after which floating-point exceptions may trap.
pub const TRAP_ROUTINES: &[&str] = &[
    "feenableexcept",
    "feupdateenv",
    "fesetenv",
    "fesetmode",
    "_FortranAfeenableexcept",
    "llvm.x86.sse.ldmxcsr",
    "llvm.aarch64.set.fpcr",
];

/// Whether `name` is one of OpenMP's routines, and would answer otherwise in another runtime.
pub fn depends_on_runtime(name: &str) -> bool {
    const FAMILIES: &str = "omp_get_thread_num omp_get_num_threads omp_set_num_threads omp_in_ \
        omp_get_level omp_get_active_level omp_get_team_ omp_get_num_teams omp_get_ancestor_ \
        omp_set_schedule omp_set_dynamic omp_set_max_active_levels omp_set_nested omp_fulfill_event \
        omp_init_lock_with_hint omp_init_nest_lock_with_hint";
    FAMILIES.split(' ').any(|family| name.starts_with(family))
}

/// Routines of flang's runtime. They take the addresses of descriptors.
pub mod fortran {
    /// Assigns what the second describes to what the first does.
    pub const ASSIGN: &str = "_FortranAAssign";
    /// Gives the components of a derived type their defaults.
    pub const INITIALIZE: &str = "_FortranAInitialize";
    /// Tells whether an array has no gaps.
    pub const IS_CONTIGUOUS: &str = "_FortranAIsContiguous";
    /// Makes the first describe a copy of the second, from `malloc` and with no gaps.
    pub const COPY_IN: &str = "_FortranACopyInAssign";
    /// Assigns such a copy, the second, to the first unless that is null, and frees it.
    pub const COPY_OUT: &str = "_FortranACopyOutAssign";
}
