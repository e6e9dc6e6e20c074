//! What differs between versions of libomp. It does not tell its version, but its functions do.

use crate::{ERROR, Entry, FORK_CALL, IN_EXPLICIT_TASK, SET_THREAD_LIMIT};

/// A function that every version has.
pub const IN_ALL: &str = FORK_CALL.name;
/// A function that came with libomp 19.
pub const NEW_IN_19: &str = "__kmpc_dispatch_deinit";

/// An entry that does not work in every version.
#[derive(Clone, Copy, Debug)]
pub struct Requirement {
    /// What in a program calls the entry.
    pub user: &'static str,
    /// The entry.
    pub entry: Entry,
    /// The oldest version in which it is known to work.
    pub version: u32,
    /// A function that this version has, and those in which it fails have not.
    pub witness: Entry,
}

/// The newest version comes first.
pub const REQUIREMENTS: &[Requirement] = &[
    Requirement {
        user: "`thread_limit` on a `target` with no `teams`",
        entry: SET_THREAD_LIMIT,
        version: 18,
        witness: SET_THREAD_LIMIT,
    },
    Requirement {
        user: "`target` or `omp_in_explicit_task`",
        entry: IN_EXPLICIT_TASK,
        version: 16,
        witness: IN_EXPLICIT_TASK,
    },
    Requirement {
        user: "`error` at execution",
        entry: ERROR,
        version: 16,
        witness: IN_EXPLICIT_TASK,
    },
];
