//! `build` and `run`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::{env, fs, slice};

use crate::driver::{Format, Product, Program};

use super::input::{self, is_standard_stream};
use super::output::{self, Mode};
use super::report::{self, Context, Reporter, file_error};
use super::{FAILURE, Result, args};

pub fn build(args: &args::Program, wanted: &args::Destination, reporter: &mut Reporter) -> Result {
    let (product, mode) = if wanted.objects {
        (Product::Object, Mode::Plain)
    } else if wanted.shared {
        (Product::SharedLibrary, Mode::Executable)
    } else {
        (Product::Executable, Mode::Executable)
    };
    let builds: Vec<(&[PathBuf], PathBuf)> = match &wanted.output {
        Some(output) => vec![(&args.inputs, output.clone())],
        None if wanted.objects => {
            args.inputs.iter().map(|it| (slice::from_ref(it), default_name(it, product))).collect()
        }
        None => vec![(&args.inputs, default_name(&args.inputs[0], product))],
    };
    let mut destinations = HashSet::new();
    for (_, destination) in &builds {
        if !destinations.insert(destination) {
            return Err(file_error(format!("two inputs would make `{}`", destination.display())));
        }
        for input in &args.inputs {
            output::refuse_overwriting(input, destination)?;
        }
    }
    for (inputs, destination) in &builds {
        let built =
            args.tools.toolchain().build(program(inputs, args, reporter)?, product, reporter)?;
        output::write(destination, &[fs::read(built.path()).cannot("read", built.path())?], mode)?;
    }
    Ok(())
}

fn default_name(input: &Path, product: Product) -> PathBuf {
    let (prefix, suffix) = match product {
        Product::Object => ("", ".o"),
        Product::SharedLibrary => (env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX),
        _ => return "a.out".into(),
    };
    let stem = if is_standard_stream(input) {
        "a".as_ref()
    } else {
        input.file_stem().unwrap_or_default()
    };
    OsString::from_iter([prefix.as_ref(), stem, suffix.as_ref()]).into()
}

/// Gives the program's own exit status, or as a shell does, 128 plus the signal that ended it.
pub fn run(args: &args::Program, own: &[OsString], reporter: &mut Reporter) -> Result<u8> {
    let status =
        args.tools.toolchain().run(program(&args.inputs, args, reporter)?, own, reporter)?;
    if let Some(signal) = status.signal() {
        report::relay(format!("the program was ended by {status}\n").as_bytes());
        return Ok(128 + signal as u8);
    }
    Ok(status.code().map_or(FAILURE, |code| code as u8))
}

fn program(inputs: &[PathBuf], args: &args::Program, reporter: &mut Reporter) -> Result<Program> {
    reporter.show(&args.codegen.lowering);
    let mut program = Program::default().options(args.codegen.options()).merge(args.merge);
    program = program.clang_arg(format!("-O{}", args.codegen.level));
    for path in inputs {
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
