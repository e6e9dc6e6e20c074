//! Valid programs that flang 22 refuses, and how to rewrite them.

/// A part of what flang says, what it lacks, and the way round.
const GAPS: [(&str, &str, &str); 13] = [
    (
        "expects reduction region to yield a value",
        "a declared reduction that sets a part of `omp_out`",
        "assign all of it, as in `omp_out = combined(omp_out, omp_in)`",
    ),
    (
        "declare reduction currently only supports",
        "a declared reduction of this type",
        "gather into a variable of a BLOCK in the region, and combine those in a `critical`",
    ),
    (
        "init region for unsupported type",
        "a reduction of this variable, as of any equivalenced array",
        "pass it to a procedure, and reduce the dummy argument there",
    ),
    (
        "Unsupported boxed type for reduction/privatization",
        "a copy of this variable, as of any `class(*)`",
        "declare one in a BLOCK in the region",
    ),
    (
        "create polymorphic host associated copy",
        "`firstprivate` or `lastprivate` of a polymorphic variable",
        "share it, and allocate another with `source=` in a BLOCK in the region",
    ),
    (
        "lastprivate clause in constructs other than",
        "`lastprivate` on `teams`, or of a common block that a later `lastprivate` names",
        "assign the variable in the last iteration, or name those of the block one by one",
    ),
    (
        "lastprivate clause with CONDITIONAL",
        "`lastprivate(conditional:)`",
        "reduce the last index that sets it with `max`, and set it after the loop",
    ),
    (
        "lowering symbol to HLFIR",
        "this name, as when a BLOCK earlier in the construct has declared it too",
        "give the variable of that BLOCK another name",
    ),
    ("Composite TASKLOOP SIMD", "`taskloop simd`", "leave out `simd`"),
    (
        "local_init conversion is not supported",
        "`local_init` under `-fdo-concurrent-to-openmp`",
        "assign it to a `local` variable at the start of the loop",
    ),
    (
        "'fir.store' op store value type must match",
        "this, as when OpenACC reduces a logical array",
        "reduce an integer array with `ior`, `iand` or `ieor`",
    ),
    (
        "not yet implemented: OMPD_ordered",
        "`ordered` with `depend` or `doacross`",
        "loop over the diagonals, or use tasks with `depend`",
    ),
    (
        "Invalid reduction identifier in REDUCTION clause",
        "this reduction, nor any that only a module declares",
        "put its `declare reduction` in the procedure that uses it",
    ),
];

/// The message and the hint, if flang has `said` that it lacks one of those.
pub fn find(said: &str) -> Option<(String, &'static str)> {
    let &(_, what, hint) = GAPS.iter().find(|it| said.contains(it.0))?;
    Some((format!("flang cannot compile {what}"), hint))
}
