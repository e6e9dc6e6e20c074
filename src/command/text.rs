//! The commands that need no other program: compiling to text, `check`, `fmt` and `fingerprint`.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use crate::Options;
use crate::driver::{Format, Observer, Source};

use super::args::Compile;
use super::input::{self, is_standard_stream};
use super::output::{self, Mode};
use super::report::{Reporter, file_error};
use super::{FAILURE, Result, SUCCESS};

pub fn compile(args: &Compile, reporter: &mut Reporter) -> Result {
    let input = args.input.as_ref().expect("the grammar requires an input");
    output::refuse_overwriting(input, &args.output)?;
    let module = input::read(input, reporter)?.into_module()?;
    let options =
        Options { emit: args.emit, passes: args.passes.clone(), ..args.codegen.options() };
    // Exiting frees the module far sooner than dropping it would.
    let compiled = ManuallyDrop::new(crate::compile_in_pieces(module, &options)?);
    let (output, pieces) = &*compiled;
    reporter.show(&args.codegen.lowering);
    reporter.compiled(output);
    output::write(&args.output, pieces, Mode::Plain)
}

pub fn check(inputs: &[PathBuf], reporter: &mut Reporter) {
    for input in inputs {
        let module = input::read(input, reporter).and_then(Source::into_module);
        reporter.report(&module.and_then(crate::check).unwrap_or_else(|errors| errors.0));
    }
}

pub fn format(inputs: &[PathBuf], only_check: bool, reporter: &mut Reporter) -> u8 {
    let mut status = SUCCESS;
    for input in inputs {
        match format_one(input, only_check, reporter) {
            Ok(true) => {}
            Ok(false) => status = FAILURE,
            Err(errors) => reporter.report(&errors.0),
        }
    }
    status
}

/// Says whether the text is canonical now.
fn format_one(input: &Path, only_check: bool, reporter: &mut Reporter) -> Result<bool> {
    let Source { name, text, format, .. } = input::read(input, reporter)?;
    if format == Format::Mlir {
        return Err(file_error(format!("`{name}` is MLIR, and only .omp text can be formatted")));
    }
    let formatted = crate::ir::format(&text, &name)?;
    let differs = formatted != text;
    if only_check && differs {
        output::print(format!("{name}\n").as_bytes())?;
        return Ok(false);
    }
    if !only_check && (differs || is_standard_stream(input)) {
        output::write(input, &[formatted], Mode::Plain)?;
    }
    Ok(true)
}

pub fn fingerprint(input: &Path, reporter: &mut Reporter) -> Result {
    let module = input::read(input, reporter)?.into_module()?.verify()?;
    let functions: Vec<_> = module.bodies().into_iter().map(|(function, _)| function).collect();
    let lines =
        module.fingerprints(&functions).into_iter().zip(&functions).map(|(hash, &function)| {
            format!("{hash} {}\n", module[function].name().escape_debug())
        });
    output::print(lines.collect::<String>().as_bytes())
}
