//! `build` and `run`: lowers the inputs, and has clang compile and link them.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use omplower::ir::Code;
use omplower::{Diagnostic, Target};

use crate::args::Program;
use crate::input::{Format, Source, is_standard_stream, refuse_fortran};
use crate::libraries::{self, ARCHER, Search};
use crate::output::{self, Mode};
use crate::report::{self, Context, Reporter};
use crate::{Result, features, scratch, tools};

/// We state no data layout and may spell the triple our way; and `omp.simd` only asks for vectors.
pub const QUIET: [&str; 2] = ["-Wno-override-module", "-Wno-pass-failed"];

pub fn build(program: &Program, destination: &Path, reporter: &mut Reporter) -> Result {
    for input in &program.inputs {
        output::refuse_overwriting(input, destination)?;
    }
    let scratch = scratch::folder()?;
    let inputs = lower(program, scratch.path(), reporter)?;
    let executable = link(program, &inputs, scratch.path())?;
    let bytes = fs::read(&executable).cannot("read", &executable)?;
    output::write(destination, &bytes, Mode::Executable)
}

/// Gives the program's own exit status, or as a shell does, 128 plus the signal that ended it.
pub fn run(program: &Program, args: &[OsString], reporter: &mut Reporter) -> Result<ExitCode> {
    let scratch = scratch::folder()?;
    let inputs = lower(program, scratch.path(), reporter)?;
    if !libraries::is_host(&inputs.target) {
        let message = format!("a program for {} cannot run here", inputs.target.triple());
        let hint = "make it with `omplower build`, and run it under an emulator such as qemu";
        return Err(Diagnostic::error(Code::UnsupportedTarget, message).hint(hint).into());
    }
    let mut command = Command::new(link(program, &inputs, scratch.path())?);
    if program.codegen.lowering.sanitize_thread() {
        // The accesses of libomp itself would look like races. Later options win.
        let mut options = OsString::from("ignore_noninstrumented_modules=1 ");
        options.push(env::var_os("TSAN_OPTIONS").unwrap_or_default());
        command.env("TSAN_OPTIONS", options);
    }
    let status = tools::status(command.args(args))?;
    if let Some(signal) = status.signal() {
        report::relay(format!("the program was ended by {status}\n").as_bytes());
        return Ok(ExitCode::from(128 + signal as u8));
    }
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

/// The inputs of a program, in forms that clang takes.
struct Inputs {
    files: Vec<PathBuf>,
    target: Target,
    has_fortran: bool,
}

fn lower(program: &Program, scratch: &Path, reporter: &mut Reporter) -> Result<Inputs> {
    let mut options = program.codegen.options();
    let mut has_fortran = false;
    let mut files = Vec::new();
    for input in &program.inputs {
        if Format::of_path(input).is_none() && !is_standard_stream(input) {
            refuse_fortran(input)?;
            input.metadata().cannot("read", input)?;
            files.push(input.clone());
            continue;
        }
        let source = Source::read(input, reporter)?;
        has_fortran |= source.format == Format::Mlir;
        let lowering = &program.codegen.lowering;
        let module = source.into_module()?;
        if !program.clang_args.is_empty()
            && options.target.as_ref().is_none_or(|it| it.features().is_empty())
        {
            let target = options.target.or(module.target.clone()).map_or_else(Target::host, Ok)?;
            let (clang, args) = (program.tools.clang()?, &program.clang_args);
            options.target = Some(features::of_clang(target, &clang, args, scratch)?);
        }
        let compiled = reporter.compile(module, &options, lowering)?;
        options.target = compiled.module.target;
        let file = scratch.join(format!("{}.ll", files.len()));
        fs::write(&file, compiled.text).cannot("write", &file)?;
        files.push(file);
    }
    Ok(Inputs { files, target: options.target.map_or_else(Target::host, Ok)?, has_fortran })
}

fn link(program: &Program, inputs: &Inputs, scratch: &Path) -> Result<PathBuf> {
    let (clang, options) = (program.tools.clang()?, program.codegen.options());
    let mut command = Command::new(&clang);
    command.args(libraries::target_flag(&inputs.target)).args(QUIET);
    command.arg(format!("-O{}", program.codegen.level));
    command.args(options.debug_info.then_some("-g"));
    command.args(options.sanitize_thread.then_some("-fsanitize=thread"));
    command.args(&inputs.files).args(&program.clang_args);
    for folder in &program.library_folders {
        command.arg("-L").arg(folder);
    }
    for name in &program.library_names {
        command.arg("-l").arg(name);
    }
    for arg in runtime_libraries(program, inputs, &clang, scratch)? {
        command.arg("-Xlinker").arg(arg);
    }
    let executable = scratch.join("program");
    tools::run(command.arg("-o").arg(&executable).env("TMPDIR", scratch))?;
    Ok(executable)
}

fn runtime_libraries(
    program: &Program,
    inputs: &Inputs,
    clang: &Path,
    scratch: &Path,
) -> Result<Vec<OsString>> {
    let mut args = Vec::new();
    if inputs.has_fortran {
        let search = Search::like(&program.tools.flang()?, &inputs.target, scratch)?;
        args.extend(program.libraries.flang_rt(&search)?);
    }
    let mut search = Search::like(clang, &inputs.target, scratch)?;
    search.folders.splice(..0, program.library_folders.iter().cloned());
    args.extend(program.libraries.libomp(&search, &inputs.files)?);
    if program.codegen.lowering.sanitize_thread() {
        args.extend(search.link(&ARCHER, None)?);
    }
    args.extend(libraries::libatomic(&inputs.target));
    args.push("-lm".into());
    Ok(args)
}
