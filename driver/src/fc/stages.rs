//! Takes one Fortran source through the front end, the middle end and the back end.

use std::fs;
use std::path::Path;
use std::process::Command;

use omplower_pipeline::{Emit, OptLevel, Options};

use super::compilation::Compilation;
use super::{front_end, openacc};
use crate::error::Context;
use crate::program::QUIET;
use crate::session::Session;
use crate::{Result, Source, Tool, libraries};

/// Keeps its intermediate files in `folder`.
pub fn compile(
    fortran: &Compilation,
    options: &Options,
    folder: &Path,
    session: &mut Session,
) -> Result {
    let prepared = fortran.job.has("-fopenacc").then(|| openacc::prepare(fortran, folder, session));
    let mlir = front_end::mlir(prepared.transpose()?.as_ref().unwrap_or(fortran), folder, session)?;
    let mlir = Source::new(format!("{} (as MLIR)", fortran.input.display()), mlir)?;
    session.observer.generated(&mlir);
    let module = omplower_import::import(&mlir.text, &mlir.name)?;

    let options = Options {
        target: None,
        opt_level: if fortran.optimises() { OptLevel::O2 } else { OptLevel::O0 },
        debug_info: fortran.has_debug_info(),
        dwarf_version: fortran.dwarf_version,
        vector_maths: fortran.allows_libmvec(),
        emit: Emit::Ll,
        passes: None,
        ..options.clone()
    };
    let compiled = session.compile(module, &options)?;
    let assembly = folder.join("lowered.ll");
    fs::write(&assembly, compiled.text).cannot("write", &assembly)?;

    if options.sanitize_thread {
        // flang has no sanitizers, so clang instruments the code before flang compiles it.
        let mut clang = Command::new(session.toolchain.find(Tool::Clang)?);
        clang.args(compiled.module.target.as_ref().and_then(libraries::target_flag)).args(QUIET);
        clang.args(["-fsanitize=thread", "-S", "-emit-llvm"]);
        clang.args(fortran.optimises().then_some("-O1"));
        session.run(clang.arg(&assembly).arg("-o").arg(&assembly))?;
    }
    run_back_end(&fortran.back_end(assembly), session)
}

/// A loop hint is only a request, yet LLVM warns, with no place and no flag to stop it, of each
/// that it has not met.
fn run_back_end(compilation: &Compilation, session: &mut Session) -> Result {
    let mut command = compilation.command();
    let mut ran = session.capture(&mut command)?;
    ran.stderr = String::from_utf8_lossy(&ran.stderr)
        .split_inclusive('\n')
        .filter(|line| !line.contains("unable to perform the requested transformation"))
        .collect::<String>()
        .into_bytes();
    session.conclude(&command, &ran)
}
