//! A compiler for a small array language, which `docs/tutorial.md` walks through.
//!
//! ```sh
//! cargo run --example array_lang examples/array_lang/programs/pi.arr > pi.ll
//! clang -O2 -fopenmp -Wno-override-module pi.ll -lm -o pi && ./pi
//! ```

mod ast;
mod parse;
mod translate;

use std::process::ExitCode;

use omplower::{Diagnostics, OptLevel, Options, Output};

fn compile(source: &str, path: &str, opt_level: OptLevel) -> Result<Output, Diagnostics> {
    let program = parse::parse(source, path)?;
    let module = translate::translate(&program, path)?;
    omplower::compile(module, &Options { opt_level, debug_info: true, ..Options::default() })
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (path, opt_level) = match &args[..] {
        [path] => (path, OptLevel::O2),
        [flag, path] if flag == "-O0" => (path, OptLevel::O0),
        _ => {
            eprintln!("usage: array_lang [-O0] PROGRAM.arr");
            return ExitCode::from(2);
        }
    };
    let source = match std::fs::read_to_string(path) {
        Ok(source) => source,
        Err(error) => {
            eprintln!("cannot read {path}: {error}");
            return ExitCode::FAILURE;
        }
    };
    let (diagnostics, status) = match compile(&source, path, opt_level) {
        Ok(output) => {
            print!("{}", output.text);
            (output.warnings, ExitCode::SUCCESS)
        }
        Err(errors) => (errors.0, ExitCode::FAILURE),
    };
    for diagnostic in diagnostics {
        eprint!("{}", diagnostic.render(|_| Some(&source)));
    }
    status
}
