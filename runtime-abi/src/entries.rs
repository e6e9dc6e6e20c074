//! The functions of libomp, the C library, libatomic and ThreadSanitizer that lowered code calls.

/// The type of a parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    /// A pointer to an [`ident`](crate::ident) for the place of the call.
    Ident,
    /// The caller's global thread id, an `i32`.
    Thread,
    /// C's `bool`.
    Bool,
    I32,
    I64,
    F32,
    F64,
    Ptr,
}

/// What a call means to the other threads of the team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It answers a question about the calling thread, and changes nothing.
    Query,
    /// It may touch any memory.
    Plain,
    /// It may also wait for other threads, so the set of threads that reach it must not change.
    Convergent,
    /// Like [`Class::Plain`], and it takes more arguments, each one 8-byte integer or pointer.
    Variadic,
}

/// A function of the runtime.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Entry {
    pub name: &'static str,
    pub class: Class,
    pub params: &'static [Kind],
    pub result: Option<Kind>,
}

macro_rules! entries {
    (@result) => { None };
    (@result $result:ident) => { Some(Kind::$result) };
    ($(
        $(#[$doc:meta])*
        $constant:ident = $class:ident $name:ident($($param:ident: $kind:ident),*) $(-> $result:ident)?;
    )*) => {
        $(
            #[doc = concat!("`", stringify!($name($($param),*)), "`")]
            #[doc = ""]
            $(#[$doc])*
            pub const $constant: Entry = Entry {
                name: stringify!($name),
                class: Class::$class,
                params: &[$(Kind::$kind),*],
                result: entries!(@result $($result)?),
            };
        )*
    };
}

entries! {
    /// Also initialises the runtime.
    GLOBAL_THREAD_NUM = Plain __kmpc_global_thread_num(loc: Ident) -> I32;
    THREAD_NUM = Query __kmpc_bound_thread_num(loc: Ident) -> I32;
    NUM_THREADS = Query __kmpc_bound_num_threads(loc: Ident) -> I32;
    TEAM_NUM = Query omp_get_team_num() -> I32;
    NUM_TEAMS = Query omp_get_num_teams() -> I32;
    LEVEL = Query omp_get_level() -> I32;
    ANCESTOR_THREAD_NUM = Query omp_get_ancestor_thread_num(level: I32) -> I32;
    MAX_THREADS = Query omp_get_max_threads() -> I32;
    /// Whether `OMP_CANCELLATION` is true.
    CAN_CANCEL = Query omp_get_cancellation() -> I32;
    GET_SCHEDULE = Plain omp_get_schedule(kind: Ptr, chunk: Ptr);
    SET_SCHEDULE = Plain omp_set_schedule(kind: I32, chunk: I32);
    SET_NUM_THREADS = Plain omp_set_num_threads(count: I32);
    THREAD_LIMIT = Query omp_get_thread_limit() -> I32;
    IN_EXPLICIT_TASK = Query omp_in_explicit_task() -> I32;
    GET_DYNAMIC = Query omp_get_dynamic() -> I32;
    SET_DYNAMIC = Plain omp_set_dynamic(dynamic: I32);
    GET_MAX_ACTIVE_LEVELS = Query omp_get_max_active_levels() -> I32;
    SET_MAX_ACTIVE_LEVELS = Plain omp_set_max_active_levels(levels: I32);
    GET_DEFAULT_ALLOCATOR = Query omp_get_default_allocator() -> I64;
    SET_DEFAULT_ALLOCATOR = Plain omp_set_default_allocator(allocator: I64);
    /// How long a thread waits before it sleeps, mostly in milliseconds. It is 0 under a passive
    /// `OMP_WAIT_POLICY`, and the largest `i32` under an active one.
    BLOCK_TIME = Query kmp_get_blocktime() -> I32;
    PROCESSORS = Query omp_get_num_procs() -> I32;
    /// Like [`NUM_THREADS`], for code that may be linked with stubs of the user's routines alone.
    PUBLIC_NUM_THREADS = Query omp_get_num_threads() -> I32;
    /// How many threads the runtime has, in all its teams and out of them.
    ALL_THREADS = Query __kmpc_global_num_threads(loc: Ident) -> I32;
    /// The bytes of a worker's stack.
    STACK_SIZE = Query kmp_get_stacksize_s() -> I64;
    /// What `OMP_TARGET_OFFLOAD` says.
    TARGET_OFFLOAD = Query __kmpc_get_target_offload() -> I32;
    GET_DEFAULT_DEVICE = Query omp_get_default_device() -> I32;
    SET_DEFAULT_DEVICE = Plain omp_set_default_device(device: I32);
    /// Takes a kind of [`pause`](crate::pause), and gives 0 if it succeeds.
    PAUSE = Plain __kmpc_pause_resource(kind: I32) -> I32;
    /// Limits the teams that the current task starts.
    SET_THREAD_LIMIT = Plain __kmpc_set_thread_limit(loc: Ident, gtid: Thread, limit: I32);

    /// A push stays pending until a fork takes it, so it belongs directly before one.
    PUSH_NUM_THREADS = Plain __kmpc_push_num_threads(loc: Ident, gtid: Thread, count: I32);
    PUSH_PROC_BIND = Plain __kmpc_push_proc_bind(loc: Ident, gtid: Thread, policy: I32);
    /// Calls `microtask(&gtid, &thread_number, ...)` on each thread.
    FORK_CALL = Variadic __kmpc_fork_call(loc: Ident, argc: I32, microtask: Ptr);
    /// 0 asks for the default.
    PUSH_NUM_TEAMS = Plain __kmpc_push_num_teams_51(
        loc: Ident, gtid: Thread, least: I32, most: I32, thread_limit: I32);
    FORK_TEAMS = Variadic __kmpc_fork_teams(loc: Ident, argc: I32, microtask: Ptr);

    /// The bounds are inclusive, in and out. Nothing is checked for overflow.
    STATIC_INIT = Plain __kmpc_for_static_init_8(
        loc: Ident, gtid: Thread, schedule: I32, last: Ptr, lower: Ptr, upper: Ptr, stride: Ptr,
        step: I64, chunk: I64);
    STATIC_FINI = Plain __kmpc_for_static_fini(loc: Ident, gtid: Thread);
    DISPATCH_INIT = Convergent __kmpc_dispatch_init_8(
        loc: Ident, gtid: Thread, schedule: I32, lower: I64, upper: I64, step: I64, chunk: I64);
    /// Every thread must call it until it gives 0, or a later loop loses iterations.
    DISPATCH_NEXT = Convergent __kmpc_dispatch_next_8(
        loc: Ident, gtid: Thread, last: Ptr, lower: Ptr, upper: Ptr, stride: Ptr) -> I32;
    /// Follows every iteration of an ordered loop.
    DISPATCH_FINI = Convergent __kmpc_dispatch_fini_8(loc: Ident, gtid: Thread);
    ORDERED = Convergent __kmpc_ordered(loc: Ident, gtid: Thread);
    END_ORDERED = Convergent __kmpc_end_ordered(loc: Ident, gtid: Thread);
    /// `dims` holds three `i64`s for each: lower bound, inclusive upper bound and step.
    DOACROSS_INIT = Convergent __kmpc_doacross_init(loc: Ident, gtid: Thread, count: I32, dims: Ptr);
    /// Ignores an iteration outside the bounds.
    DOACROSS_WAIT = Convergent __kmpc_doacross_wait(loc: Ident, gtid: Thread, iteration: Ptr);
    DOACROSS_POST = Convergent __kmpc_doacross_post(loc: Ident, gtid: Thread, iteration: Ptr);
    DOACROSS_FINI = Convergent __kmpc_doacross_fini(loc: Ident, gtid: Thread);

    BARRIER = Convergent __kmpc_barrier(loc: Ident, gtid: Thread);
    /// Counts as a [`BARRIER`], but gives the first thread 1 as soon as all have arrived.
    SPLIT_BARRIER = Convergent __kmpc_barrier_master(loc: Ident, gtid: Thread) -> I32;
    /// Called by the first thread, it lets the others go on.
    END_SPLIT_BARRIER = Convergent __kmpc_end_barrier_master(loc: Ident, gtid: Thread);
    /// Reads the team's cancellation request after its barrier. If there is one, clears it.
    CANCEL_BARRIER = Convergent __kmpc_cancel_barrier(loc: Ident, gtid: Thread) -> I32;
    CANCEL = Plain __kmpc_cancel(loc: Ident, gtid: Thread, kind: I32) -> I32;
    /// Aborts if the team has a request of another kind, for it has one flag for all.
    CANCELLATION_POINT = Plain __kmpc_cancellationpoint(loc: Ident, gtid: Thread, kind: I32) -> I32;
    FLUSH = Plain __kmpc_flush(loc: Ident);
    SINGLE = Convergent __kmpc_single(loc: Ident, gtid: Thread) -> I32;
    END_SINGLE = Convergent __kmpc_end_single(loc: Ident, gtid: Thread);
    /// Calls `copy(list, winner's list)` on the other threads, between two barriers.
    COPYPRIVATE = Convergent __kmpc_copyprivate(
        loc: Ident, gtid: Thread, size: I64, list: Ptr, copy: Ptr, won: I32);
    MASKED = Plain __kmpc_masked(loc: Ident, gtid: Thread, filter: I32) -> I32;
    END_MASKED = Plain __kmpc_end_masked(loc: Ident, gtid: Thread);
    CRITICAL = Convergent __kmpc_critical(loc: Ident, gtid: Thread, lock: Ptr);
    CRITICAL_WITH_HINT = Convergent __kmpc_critical_with_hint(
        loc: Ident, gtid: Thread, lock: Ptr, hint: I32);
    END_CRITICAL = Convergent __kmpc_end_critical(loc: Ident, gtid: Thread, lock: Ptr);
    /// The copies, and their size, stay with the address `global` until the runtime ends. It then
    /// clears `cache`, so that must not be unloaded before.
    THREADPRIVATE = Plain __kmpc_threadprivate_cached(
        loc: Ident, gtid: Thread, global: Ptr, size: I64, cache: Ptr) -> Ptr;
    THREADPRIVATE_UNCACHED = Plain __kmpc_threadprivate(loc: Ident, gtid: Thread, global: Ptr, size: I64) -> Ptr;

    /// `entry` is `i32 (i32 gtid, ptr task)`. The block is not zeroed.
    TASK_ALLOC = Plain __kmpc_omp_task_alloc(
        loc: Ident, gtid: Thread, flags: I32, size: I64, shareds_size: I64, entry: Ptr) -> Ptr;
    TASK_EVENT = Plain __kmpc_task_allow_completion_event(loc: Ident, gtid: Thread, task: Ptr) -> Ptr;
    TASK = Plain __kmpc_omp_task(loc: Ident, gtid: Thread, task: Ptr) -> I32;
    /// Makes `task` the current one, whose body is the caller's to run.
    TASK_BEGIN = Plain __kmpc_omp_task_begin_if0(loc: Ident, gtid: Thread, task: Ptr);
    /// Runs the destructor of `task`, and frees it.
    TASK_COMPLETE = Plain __kmpc_omp_task_complete_if0(loc: Ident, gtid: Thread, task: Ptr);
    /// Writes to `list`.
    TASK_WITH_DEPS = Plain __kmpc_omp_task_with_deps(
        loc: Ident, gtid: Thread, task: Ptr, count: I32, list: Ptr, unused: I32, null: Ptr) -> I32;
    /// Writes to `list`.
    WAIT_DEPS = Convergent __kmpc_omp_wait_deps(
        loc: Ident, gtid: Thread, count: I32, list: Ptr, unused: I32, null: Ptr);
    TASKWAIT = Convergent __kmpc_omp_taskwait(loc: Ident, gtid: Thread) -> I32;
    TASKYIELD = Plain __kmpc_omp_taskyield(loc: Ident, gtid: Thread, unused: I32) -> I32;
    TASKGROUP = Plain __kmpc_taskgroup(loc: Ident, gtid: Thread);
    END_TASKGROUP = Convergent __kmpc_end_taskgroup(loc: Ident, gtid: Thread);
    TASK_REDUCTION_INIT = Plain __kmpc_taskred_init(gtid: Thread, count: I32, items: Ptr) -> Ptr;
    /// Finds this thread's copy by the address of the original, or one inside any copy.
    /// In a team of one it gives `address` itself.
    TASK_REDUCTION_COPY = Plain __kmpc_task_reduction_get_th_data(
        gtid: Thread, group: Ptr, address: Ptr) -> Ptr;

    /// Allocator 0 is the current default.
    ALLOC = Plain __kmpc_aligned_alloc(gtid: Thread, align: I64, size: I64, allocator: I64) -> Ptr;
    /// Allocator 0 stands for the one that the block came from.
    FREE = Plain __kmpc_free(gtid: Thread, block: Ptr, allocator: I64);
    INIT_ALLOCATOR = Plain omp_init_allocator(memspace: I64, count: I32, traits: Ptr) -> I64;
    DESTROY_ALLOCATOR = Plain omp_destroy_allocator(allocator: I64);
    ERROR = Plain __kmpc_error(loc: Ident, severity: I32, message: Ptr);

    /// From the C library.
    PRINT = Variadic dprintf(file: I32, format: Ptr) -> I32;
    /// From the C library.
    EXIT = Plain exit(status: I32);
    /// From the C library.
    SLEEP = Plain sleep(seconds: I32) -> I32;
    /// From the C library.
    GET_ENVIRONMENT = Plain getenv(name: Ptr) -> Ptr;
    COMPARE_BYTES = Plain memcmp(one: Ptr, other: Ptr, bytes: I64) -> I32;
    /// From the C library. `info` is four pointers, and the first is set to the name of the file.
    FIND_LIBRARY = Plain dladdr(address: Ptr, info: Ptr) -> I32;
    /// From the C library. The [flags](crate::loader) vary by system.
    OPEN_LIBRARY = Plain dlopen(file: Ptr, flags: I32) -> Ptr;
    /// From Linux's C library. It gives what the kernel has told the program at its start.
    START_VALUE = Plain getauxval(key: I64) -> I64;
    /// From the C library. The block is aligned to [`MALLOC_ALIGN`](crate::allocator::MALLOC_ALIGN).
    MALLOC = Plain malloc(size: I64) -> Ptr;
    /// From the C library. The size must be a multiple of the alignment.
    ALIGNED_MALLOC = Plain aligned_alloc(align: I64, size: I64) -> Ptr;
    /// From the C library.
    RELEASE = Plain free(block: Ptr);
    /// From the C library: lets another thread have the processor.
    YIELD = Plain sched_yield() -> I32;
    /// From Linux's C library.
    SYSTEM_CALL = Variadic syscall(number: I64) -> I64;
    /// From the C library.
    GET_LIMITS = Plain getrlimit(resource: I32, limits: Ptr) -> I32;
    /// From the C library.
    GET_FLOAT_ENVIRONMENT = Plain fegetenv(environment: Ptr) -> I32;
    /// From the C library.
    SET_FLOAT_ENVIRONMENT = Plain fesetenv(environment: Ptr) -> I32;
    /// From the C library.
    TEST_FLOAT_FLAGS = Plain fetestexcept(which: I32) -> I32;
    /// From the C library.
    THREAD_ATTRIBUTES_INIT = Plain pthread_attr_init(attributes: Ptr) -> I32;
    /// From the C library.
    THREAD_ATTRIBUTES_DESTROY = Plain pthread_attr_destroy(attributes: Ptr) -> I32;
    /// From the C library.
    SET_THREAD_STACK = Plain pthread_attr_setstacksize(attributes: Ptr, size: I64) -> I32;
    /// From the C library.
    PROCESS_ID = Plain getpid() -> I32;
    /// From the C library.
    OWN_THREAD = Plain pthread_self() -> Ptr;
    /// From macOS's C library.
    IS_MAIN_THREAD = Plain pthread_main_np() -> I32;
    /// From the C library.
    THREAD_CREATE = Plain pthread_create(thread: Ptr, attributes: Ptr, main: Ptr, argument: Ptr) -> I32;
    /// From the C library.
    MUTEX_INIT = Plain pthread_mutex_init(mutex: Ptr, attributes: Ptr) -> I32;
    /// From the C library.
    MUTEX_LOCK = Plain pthread_mutex_lock(mutex: Ptr) -> I32;
    /// From the C library.
    MUTEX_UNLOCK = Plain pthread_mutex_unlock(mutex: Ptr) -> I32;
    /// From the C library.
    CONDITION_INIT = Plain pthread_cond_init(condition: Ptr, attributes: Ptr) -> I32;
    /// From the C library.
    CONDITION_WAIT = Plain pthread_cond_wait(condition: Ptr, mutex: Ptr) -> I32;
    /// From the C library.
    CONDITION_SIGNAL = Plain pthread_cond_signal(condition: Ptr) -> I32;

    /// From libatomic.
    ATOMIC_LOAD = Plain __atomic_load(size: I64, address: Ptr, into: Ptr, order: I32);
    /// From libatomic.
    ATOMIC_STORE = Plain __atomic_store(size: I64, address: Ptr, from: Ptr, order: I32);
    /// From libatomic. If it fails, `expected` is set to what was found.
    ATOMIC_CAS = Plain __atomic_compare_exchange(
        size: I64, address: Ptr, expected: Ptr, new: Ptr, success: I32, failure: I32) -> Bool;

    /// From ThreadSanitizer, which then reports no race on these bytes. The rest may be null.
    IGNORE_RACES = Plain AnnotateBenignRaceSized(
        file: Ptr, line: I32, address: Ptr, size: I64, reason: Ptr);
    /// From ThreadSanitizer: a release of `address`.
    HAPPENS_BEFORE = Plain AnnotateHappensBefore(file: Ptr, line: I32, address: Ptr);
    /// From ThreadSanitizer: an acquire of `address`.
    HAPPENS_AFTER = Plain AnnotateHappensAfter(file: Ptr, line: I32, address: Ptr);
}
