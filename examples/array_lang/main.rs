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

use omplower::{Diagnostics, Options, Output};

fn compile(source: &str, path: &str) -> Result<Output, Diagnostics> {
    let program = parse::parse(source, path)?;
    let module = translate::translate(&program, path)?;
    omplower::compile(module, &Options { debug_info: true, ..Options::default() })
}

fn main() -> ExitCode {
    let Some(path) = std::env::args().nth(1) else {
        eprintln!("usage: array_lang PROGRAM.arr");
        return ExitCode::from(2);
    };
    let source = match std::fs::read_to_string(&path) {
        Ok(source) => source,
        Err(error) => {
            eprintln!("cannot read {path}: {error}");
            return ExitCode::FAILURE;
        }
    };
    let (diagnostics, status) = match compile(&source, &path) {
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
