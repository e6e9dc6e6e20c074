//! The numbers and structs that the entry points take. Offsets and sizes are in bytes.

#![allow(missing_docs)]

/// `ident_t`: `{i32 0, i32 flags, i32 0, i32 length, ptr source}`. The runtime keeps the pointer.
///
/// The source is `;file;function;line;column;;`, with no way to escape a `;`.
pub mod ident {
    /// Set in every ident.
    pub const KMPC: u32 = 0x2;
    pub const BARRIER_EXPLICIT: u32 = 0x20;
    pub const BARRIER_IMPLICIT: u32 = 0x40;
    pub const BARRIER_SECTIONS: u32 = 0xC0;
    pub const BARRIER_SINGLE: u32 = 0x140;
    pub const WORK_LOOP: u32 = 0x200;
    pub const WORK_SECTIONS: u32 = 0x400;
}

/// `sched_type`.
pub mod schedule {
    pub const STATIC_CHUNKED: i64 = 33;
    pub const STATIC: i64 = 34;
    pub const DYNAMIC: i64 = 35;
    pub const GUIDED: i64 = 36;
    /// Ignores the two bits below.
    pub const RUNTIME: i64 = 37;
    pub const AUTO: i64 = 38;
    /// What `STATIC` means unless `KMP_SCHEDULE` says otherwise. Only the dispatcher takes it.
    pub const STATIC_BALANCED: i64 = 41;
    /// Added to a kind.
    pub const ORDERED: i64 = 32;
    /// Never on a static kind.
    pub const MONOTONIC: i64 = 1 << 29;
    /// Never on a static kind.
    pub const NONMONOTONIC: i64 = 1 << 30;
}

/// `omp_sched_t`, as `omp_get_schedule` gives it.
pub mod user_schedule {
    pub const STATIC: i64 = 1;
    pub const GUIDED: i64 = 3;
    pub const AUTO: i64 = 4;
    /// The rest is the monotonic bit.
    pub const KIND_MASK: i64 = 0x7FFF_FFFF;
}

/// `kmp_proc_bind_t`.
pub mod proc_bind {
    pub const PRIMARY: i64 = 2;
    pub const CLOSE: i64 = 3;
    pub const SPREAD: i64 = 4;
}

/// `kmp_cancel_kind_t`.
pub mod cancel {
    pub const PARALLEL: i64 = 1;
    pub const TASKGROUP: i64 = 4;
}

/// `kmp_critical_name`: a zeroed common global in which the runtime keeps a pointer.
pub mod lock {
    /// Its length in `i32`s.
    pub const WORDS: u64 = 8;
    pub const ALIGN: u32 = 8;
    /// With these names, our critical sections exclude those that clang and flang compile.
    pub const PREFIX: &str = ".gomp_critical_user_";
    pub const SUFFIX: &str = ".var";
    /// The name of the critical section around reductions.
    pub const REDUCTION: &str = ".reduction";
}

/// `omp_lock_t`.
pub mod simple_lock {
    /// The first `i32` of a test-and-set lock that is free. No lock of another kind starts so.
    pub const FREE: i64 = 3;
    /// In one that is held, the thread's id plus 1 stands above so many bits of that.
    pub const TAG_BITS: i64 = 8;
    /// The routine that initialises a simple lock, as C and Fortran spell it.
    pub const INITIALISE: [&str; 2] = ["omp_init_lock", "omp_init_lock_"];
    /// The one that takes a hint as well, as an `i64`.
    pub const INITIALISE_WITH_HINT: &str = "omp_init_lock_with_hint";
    /// The one that sets it.
    pub const SET: [&str; 2] = ["omp_set_lock", "omp_set_lock_"];
    /// The one that unsets it.
    pub const UNSET: [&str; 2] = ["omp_unset_lock", "omp_unset_lock_"];
}

/// `kmp_task_t`, and the flags of `__kmpc_omp_task_alloc`.
pub mod task {
    /// An `i32 (i32 gtid, ptr task)` that runs after the body, or instead of a cancelled one.
    pub const DESTRUCTOR_OFFSET: u64 = 24;
    pub const PRIORITY_OFFSET: u64 = 32;
    /// The compiler's own fields start here.
    pub const SIZE: u64 = 40;
    /// All that the runtime promises.
    pub const ALIGN: u64 = 8;
    /// A task of this size is too large for the lists in which threads keep freed blocks.
    pub const UNLISTED_SIZE: u64 = 8192;

    pub const TIED: i64 = 0x1;
    pub const FINAL: i64 = 0x2;
    /// The task runs as soon as it is submitted and its dependences are met.
    pub const IMMEDIATE: i64 = 0x4;
    pub const HAS_DESTRUCTOR: i64 = 0x8;
    pub const HAS_PRIORITY: i64 = 0x20;
    pub const DETACHABLE: i64 = 0x40;
}

/// `kmp_depend_info_t`: `{i64 address, i64 length, i8 flags}`. Only the address is compared.
pub mod depend {
    pub const LENGTH_OFFSET: u64 = 8;
    pub const FLAGS_OFFSET: u64 = 16;
    pub const SIZE: u64 = 24;

    pub const IN: i64 = 1;
    pub const INOUT: i64 = 3;
    pub const MUTEXINOUTSET: i64 = 4;
    pub const INOUTSET: i64 = 8;
    /// Goes with address 0.
    pub const ALL_MEMORY: i64 = 0x80;
}

/// `kmp_taskred_input_t`: seven words, `{shared, original, size, init, fini, combine, flags}`.
///
/// The callbacks are `init(copy, original)`, `fini(copy)` and `combine(shared, copy)`.
pub mod task_reduction {
    /// The runtime starts each copy on a cache line.
    pub const COPY_ALIGN: u64 = 64;
}

/// Memory allocators.
pub mod allocator {
    /// `omp_default_mem_alloc`: ordinary memory, whatever the program has made its default.
    pub const ORDINARY: i64 = 1;
    /// The alignment that the C library's `malloc` promises.
    pub const MALLOC_ALIGN: u64 = 16;
    /// The `i64` constant that holds the default memory space, whose number varies by version.
    pub const DEFAULT_SPACE: &str = "omp_default_mem_space";
}

/// The runtime's copies of a threadprivate global. Its table of them is indexed by thread id.
pub mod threadprivate {
    /// The table of a cache has room for so many threads, if the program can have them. When it grows,
    /// libomp tells only the last cache that has named the variable.
    pub const LEAST_CAPACITY: i64 = 128;
    /// The runtime starts each copy on a cache line.
    pub const ALIGN: u64 = 64;
}

/// The flags with which `dlopen` loads nothing, and keeps a library that is loaded for ever.
pub mod loader {
    /// `RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE` on Linux.
    pub const PIN_ON_LINUX: i64 = 0x1 | 0x4 | 0x1000;
    /// The same on macOS.
    pub const PIN_ON_MACOS: i64 = 0x1 | 0x10 | 0x80;
    /// `AT_ENTRY`, the key of an address in the executable.
    pub const PROGRAM_ENTRY: i64 = 9;
}

/// Device numbers, and the policy for offloading.
pub mod device {
    /// `omp_initial_device`.
    pub const INITIAL: i64 = -1;
    /// What `omp_get_initial_device` gives when there is no other.
    pub const HOST: i64 = 0;
    /// `OMP_TARGET_OFFLOAD=mandatory`.
    pub const MANDATORY: i64 = 2;
    /// The environment variable that chooses the default device.
    pub const DEFAULT_VARIABLE: &str = "OMP_DEFAULT_DEVICE";
}

/// The kinds of pause.
pub mod pause {
    /// Ends a pause, but wakes no thread.
    pub const RESUME: i64 = 0;
    /// `omp_pause_soft`: idle threads sleep until the next fork.
    pub const SOFT: i64 = 1;
    /// `omp_pause_hard`.
    pub const HARD: i64 = 2;
}

/// The C library's types and numbers, on every target unless one is named.
pub mod posix {
    /// The number of Linux's `gettid`, for which glibc has had a function only since 2.30.
    pub const THREAD_ID_ON_X86_64: i64 = 186;
    /// The same on AArch64.
    pub const THREAD_ID_ON_AARCH64: i64 = 178;
    /// Room for a mutex, a condition, a thread's attributes or a floating-point environment.
    pub const OPAQUE_SIZE: u64 = 64;
    /// `RLIMIT_STACK`.
    pub const STACK_LIMIT: i64 = 3;
    /// `RLIMIT_AS`.
    pub const LINUX_SPACE_LIMIT: i64 = 9;
    pub const DARWIN_SPACE_LIMIT: i64 = 5;
}

/// Linux's `futex(address, operation, value, timeout, unused, bits)`, within one process.
pub mod futex {
    /// The number of the system call.
    pub const ON_X86_64: i64 = 202;
    pub const ON_AARCH64: i64 = 98;
    /// Sleeps if the `i32` at the address is still the value.
    pub const WAIT_BITSET: i64 = 128 | 9;
    /// Wakes as many as the value says, of those that sleep with any of the same bits.
    pub const WAKE_BITSET: i64 = 128 | 10;
}

/// How long libomp's threads wait before they sleep.
pub mod wait_policy {
    /// The environment variables that decide it.
    pub const VARIABLES: [&str; 2] = ["OMP_WAIT_POLICY", "KMP_BLOCKTIME"];
    /// In milliseconds, without those.
    pub const USUAL_BLOCK_TIME: i64 = 200;
}

/// `omp_sync_hint_t`.
pub mod sync_hint {
    /// libomp then takes its default, a lock with a queue.
    pub const NONE: u64 = 0;
    /// libomp then takes a test-and-set lock, rather than one with a queue.
    pub const UNCONTENDED: u64 = 1;
}

/// The severities of `__kmpc_error`.
pub mod severity {
    pub const WARNING: i64 = 1;
    pub const FATAL: i64 = 2;
}

/// C's `memory_order`.
pub mod memory_order {
    pub const RELAXED: i64 = 0;
    pub const ACQUIRE: i64 = 2;
    pub const RELEASE: i64 = 3;
    pub const ACQ_REL: i64 = 4;
    pub const SEQ_CST: i64 = 5;
}

/// The byte offsets in a descriptor of flang's, which is C's `CFI_cdesc_t`.
pub mod descriptor {
    /// The members that hold the address of the data, the size of an element and its type's code.
    pub const MEMBERS: [u32; 3] = [0, 1, 4];
    /// The member that is the array of dimensions. It is the last, unless the type is derived.
    pub const DIMENSIONS: usize = 7;
    /// The member that points to the description of a scalar's derived type.
    pub const TYPE_OF_SCALAR: u32 = 7;
    /// The member of that description that is 1 if no component has to be initialised.
    pub const NEEDS_NO_INITIALISATION: u32 = 11;
    /// The codes of the integer, real, complex and logical types.
    pub const NUMERIC_TYPES: std::ops::RangeInclusive<i128> = 1..=39;

    /// The codes of the real and the complex type whose parts are `f32`s.
    pub const SINGLE_TYPES: [i128; 2] = [27, 34];
    /// The same, for `f64`s.
    pub const DOUBLE_TYPES: [i128; 2] = [28, 35];
    /// Where the size of an element is.
    pub const ELEMENT_SIZE: u64 = 8;
    /// Where the byte is that holds the rank.
    pub const RANK: u64 = 20;
    /// Where the byte is that tells a pointer or an allocatable from any other array.
    pub const ATTRIBUTE: u64 = 22;
    /// The member that holds that byte.
    pub const ATTRIBUTE_MEMBER: u32 = 5;
    /// That byte, for a pointer.
    pub const POINTER: i64 = 1;
    /// That byte, for an allocatable.
    pub const ALLOCATABLE: i64 = 2;
    /// No array has more dimensions.
    pub const MOST_RANK: u64 = 15;

    /// Where the number of elements along `dimension` is.
    pub const fn extent(dimension: u64) -> u64 {
        32 + 24 * dimension
    }

    /// Where the distance in bytes between neighbours along `dimension` is.
    pub const fn stride(dimension: u64) -> u64 {
        extent(dimension) + 8
    }
}

/// The names of the alias classes that flang makes anew for each function.
pub mod alias_classes {
    /// How that of the root starts.
    pub const ROOT: &str = "Flang function root";
    /// That of all data but descriptors.
    pub const ANY_DATA: &str = "any data access";
    /// That of whatever a pointer may lead to.
    pub const TARGET_DATA: &str = "target data";

    /// That of the fields of descriptors.
    pub const DESCRIPTORS: &str = "descriptor member";
    /// The way from the root to the class of everything but descriptors.
    pub const DATA: [&str; 2] = ["any access", "any data access"];

    /// Whether a class holds the same objects in every function. Those of dummy arguments, local
    /// variables and parts of common blocks do not.
    pub fn holds_everywhere(name: &str) -> bool {
        match name.split_once('/') {
            // A variable of a module.
            Some(("global data" | "direct data", variable)) => {
                variable.starts_with("_QM") && !variable.contains('/')
            }
            Some(_) => false,
            None => ["any access", DESCRIPTORS, "any data access", "global data", "direct data"]
                .contains(&name),
        }
    }
}
