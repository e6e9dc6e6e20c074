//! The `omplower` command. It reads arguments, calls the library and its driver, and prints.
//!
//! It is part of the library so that the Python package can offer it too.

mod args;
mod executable;
mod fc;
mod input;
mod output;
mod report;
mod text;

use std::ffi::OsString;

use crate::Diagnostics;
use clap::CommandFactory;

use self::args::{Cli, Command};
use self::report::Reporter;

type Result<T = ()> = std::result::Result<T, Diagnostics>;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;

/// Runs the command line `args`, and gives its exit status. Bad usage ends the process.
pub fn main(args: Vec<OsString>) -> u8 {
    let mut cli = Cli::read(args);
    let command = cli.command.take().unwrap_or(Command::Compile(cli.compile));
    let mut reporter = Reporter::new(cli.message_format);
    match execute(command, &mut reporter) {
        Ok(status) if !reporter.has_errors() => status,
        Ok(_) => FAILURE,
        Err(errors) => {
            reporter.report(&errors.0);
            FAILURE
        }
    }
}

fn execute(command: Command, reporter: &mut Reporter) -> Result<u8> {
    match command {
        Command::Compile(args) => text::compile(&args, reporter)?,
        Command::Check { inputs } => text::check(&inputs, reporter),
        Command::Fmt { check, inputs } => return Ok(text::format(&inputs, check, reporter)),
        Command::Fingerprint { input } => text::fingerprint(&input, reporter)?,
        Command::Build { program, destination } => {
            executable::build(&program, &destination, reporter)?
        }
        Command::Run { program, args } => return executable::run(&program, &args, reporter),
        Command::Fc { args } => fc::run(args, reporter)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "omplower", &mut script);
            output::print(&script)?;
        }
    }
    Ok(SUCCESS)
}
