//! The text form, and what is built on its printer.

mod dot;
mod errors;
mod fingerprint;
mod format;
mod limits;
mod round_trip;
mod upgrade;

use omplower_ir::{Diagnostic, Module};

/// Every instruction, directive and clause, as printed. It is grammatical, and not a valid program.
const EVERYTHING: &str = include_str!("everything.omp");

#[track_caller]
fn parse(source: &str) -> Module {
    omplower_ir::parse(source, "test.omp").unwrap_or_else(|errors| panic!("{errors}"))
}

#[track_caller]
fn parse_error(source: &str) -> Diagnostic {
    omplower_ir::parse(source, "test.omp").map(|_| source).unwrap_err().0.remove(0)
}
