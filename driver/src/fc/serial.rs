//! The short way for a source that has nothing of OpenMP or OpenACC, as most files of a program.
//!
//! Printing MLIR costs flang more than all its other work, since every operation spells out its
//! derived types in full. So flang takes such a file all the way to LLVM IR.

use std::fs;
use std::path::Path;

use super::compilation::Compilation;
use super::{sources, type_tables};
use crate::Result;
use crate::session::Session;

/// A source with one of these will need us, so flang need not try.
const WORDS: [&str; 5] = ["$omp", "$acc", "omp_get_", "omp_lib", "openacc"];

/// These need a repair, and leave no trace.
const MISCOMPILED: [&str; 3] = ["cshift", "eoshift", "reshape"];

/// What directives and routines leave in LLVM IR, if they come from a macro, header or module.
const TRACES: [&str; 8] =
    ["@__kmpc_", "@__tgt_", "@omp_", "@kmp_", "@acc_", "\nomp", " atomic", " cmpxchg "];

/// The back end runs LLVM's passes, once the promises have gone.
const NO_PASSES: [&str; 4] =
    ["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"];

/// These never wait for another thread or start a task.
const HARMLESS: [&str; 4] = ["@llvm.", "@_Fortran", "@malloc(", "@free("];

/// The LLVM IR of `fortran`, if flang can make it and it has no need of us.
///
/// `source` is its text, in lower case. Uses the file at `path`.
pub fn assembly(
    fortran: &mut Compilation,
    source: &str,
    path: &Path,
    session: &mut Session,
) -> Result<Option<String>> {
    let maps_loops = fortran.job.joined("-fdo-concurrent-to-openmp").next().is_some();
    let is_miscompiled = |text: &str| MISCOMPILED.iter().any(|word| text.contains(word));
    if maps_loops
        || WORDS.iter().any(|word| source.contains(word))
        || fortran.optimises() && is_miscompiled(&sources::with_included_files(fortran))
    {
        return Ok(None);
    }
    loop {
        let mut command = fortran.with_action("-emit-llvm").command();
        command.args(NO_PASSES).args(session.colour_flag()).arg("-o").arg(path);
        command.args(fortran.dwarf_version.map(|version| format!("-dwarf-version={version}")));
        let ran = session.capture(&mut command)?;
        let Some(text) = fs::read_to_string(path).ok().filter(|_| ran.status.success()) else {
            return Ok(None);
        };
        let lacks_tables = type_tables::are_named_in(&text) && type_tables::put_back(fortran);
        if TRACES.iter().any(|trace| text.contains(trace)) {
            return Ok(None);
        }
        if !lacks_tables {
            session.relay(&ran.stderr);
            return Ok(Some(without_promises(&text)));
        }
    }
}

/// flang promises that nothing else reaches an argument during a call, and that nothing keeps it
/// afterwards. A callee in another file can break the first with a barrier, and the second with a
/// task. So only a function that calls nothing of the kind keeps them.
fn without_promises(assembly: &str) -> String {
    let is_harmless = |line: &str| HARMLESS.iter().any(|it| line.contains(it));
    let (mut text, mut lines) =
        (String::with_capacity(assembly.len()), assembly.split_inclusive('\n'));
    while let Some(line) = lines.next() {
        let may_synchronise = if line.starts_with("define ") {
            let mut body = lines.clone().take_while(|it| !it.starts_with('}'));
            body.any(|it| it.contains(" call ") && !is_harmless(it))
        } else {
            line.starts_with("declare ") && !is_harmless(line)
        };
        if may_synchronise {
            text += &line.replace(" noalias", "").replace(" captures(none)", "");
        } else {
            text += line;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::without_promises;

    #[test]
    fn only_a_function_that_calls_nothing_unknown_keeps_its_promises() {
        let module = |promises: &str| {
            format!(
                "@text = constant [8 x i8] c\" noalias\"
define void @leaf_(ptr noalias captures(none) %0) {{
  call void @llvm.trap()
}}
define void @caller_(ptr{promises} %0) {{
  call void @other_(ptr %0)
}}
declare void @other_(ptr{promises})
declare void @_FortranAAssign(ptr captures(none))
"
            )
        };
        assert_eq!(without_promises(&module(" noalias captures(none)")), module(""));
    }
}
