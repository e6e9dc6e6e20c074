//! The `omplower` command. It reads arguments, calls the library and its driver, and prints.

mod args;
mod executable;
mod fc;
mod input;
mod output;
mod report;
mod text;

use std::process::ExitCode;

use clap::CommandFactory;
use omplower::Diagnostics;

use crate::args::{Cli, Command};
use crate::report::Reporter;

type Result<T = ()> = std::result::Result<T, Diagnostics>;

/// It takes memory in huge pages where it can. With the C library's allocator, a large input spends
/// a quarter of its time on page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Giving memory back takes longer than exiting does, and breaks up the huge pages.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    let mut cli = Cli::read();
    let command = cli.command.take().unwrap_or(Command::Compile(cli.compile));
    let mut reporter = Reporter::new(cli.message_format);
    match execute(command, &mut reporter) {
        Ok(status) if !reporter.has_errors() => status,
        Ok(_) => ExitCode::FAILURE,
        Err(errors) => {
            reporter.report(&errors.0);
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command, reporter: &mut Reporter) -> Result<ExitCode> {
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
    Ok(ExitCode::SUCCESS)
}
