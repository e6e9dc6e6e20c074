//! `build` and `run`.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitCode;

use omplower::driver::{Format, Program};

use crate::input::{self, is_standard_stream};
use crate::output::{self, Mode};
use crate::report::{self, Context, Reporter};
use crate::{Result, args};

pub fn build(args: &args::Program, destination: &Path, reporter: &mut Reporter) -> Result {
    for input in &args.inputs {
        output::refuse_overwriting(input, destination)?;
    }
    let built = args.tools.toolchain().build(program(args, reporter)?, reporter)?;
    let bytes = fs::read(built.path()).cannot("read", built.path())?;
    output::write(destination, &bytes, Mode::Executable)
}

/// Gives the program's own exit status, or as a shell does, 128 plus the signal that ended it.
pub fn run(args: &args::Program, own: &[OsString], reporter: &mut Reporter) -> Result<ExitCode> {
    let status = args.tools.toolchain().run(program(args, reporter)?, own, reporter)?;
    if let Some(signal) = status.signal() {
        report::relay(format!("the program was ended by {status}\n").as_bytes());
        return Ok(ExitCode::from(128 + signal as u8));
    }
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

fn program(args: &args::Program, reporter: &mut Reporter) -> Result<Program> {
    reporter.show(&args.codegen.lowering);
    let mut program = Program::default().options(args.codegen.options());
    program = program.clang_arg(format!("-O{}", args.codegen.level));
    for path in &args.inputs {
        program = if is_standard_stream(path) || Format::of_path(path).is_some() {
            program.source(input::read(path, reporter)?)
        } else {
            program.file(path)
        };
    }
    program = args.clang_args.iter().fold(program, Program::clang_arg);
    program = args.library_folders.iter().fold(program, Program::library_folder);
    Ok(args.library_names.iter().fold(program, Program::library))
}
