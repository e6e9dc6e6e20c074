//! `fc`: tells our few arguments from flang's many.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use super::args::{Lowering, Tools};
use super::report::{MessageFormat, Reporter};
use super::{Result, output};

/// Meson knows flang by the words "flang LLVM compiler".
const EXAMPLES: &str = "\
Every other argument is for the flang LLVM compiler; `flang --help` lists them.

Examples:
  omplower fc -fopenmp -O2 solver.f90 -o solver
  make FC='omplower fc' FFLAGS='-fopenmp -O2'
  FC=omplower-flang-new cmake -B build      The same command, in one word";

/// Compiles Fortran with flang's front end, our middle end and LLVM's back end.
#[derive(Parser)]
#[command(name = "omplower fc", no_binary_name = true, args_override_self = true)]
#[command(override_usage = "omplower fc [OPTIONS] [FLANG-ARGS]...", after_help = EXAMPLES)]
struct Args {
    #[command(flatten)]
    lowering: Lowering,
    /// How to write our diagnostics to standard error; flang's stay as they are
    #[arg(long, value_name = "FORMAT")]
    message_format: Option<MessageFormat>,
    #[command(flatten)]
    tools: Tools,
    #[arg(skip)]
    for_flang: Vec<OsString>,
}

pub fn run(args: Vec<OsString>, reporter: &mut Reporter) -> Result {
    let args = Args::split(args);
    reporter.format = args.message_format.unwrap_or(reporter.format);
    reporter.show(&args.lowering);
    args.tools.toolchain().fc(&args.for_flang, &args.lowering.options(), reporter)?;
    // Build systems take the first number for flang's version.
    if args.has("--version") {
        output::print(concat!("omplower ", env!("CARGO_PKG_VERSION"), "\n").as_bytes())?;
    }
    Ok(())
}

impl Args {
    /// Exits on bad usage.
    fn split(args: Vec<OsString>) -> Self {
        let mut grammar = Self::command();
        grammar.build();
        let (mut ours, mut for_flang) = (Vec::new(), Vec::new());
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let text = arg.to_string_lossy().into_owned();
            let long = text.strip_prefix("--").and_then(|rest| rest.split('=').next());
            let option = grammar.get_arguments().find(|it| long.is_some() && it.get_long() == long);
            if option.is_none() && text != "-fsanitize=thread" {
                for_flang.push(arg);
                continue;
            }
            ours.push(arg);
            if option.is_some_and(|it| it.get_action().takes_values()) && !text.contains('=') {
                ours.extend(args.next());
            }
        }
        Self { for_flang, ..Self::parse_from(ours) }
    }

    fn has(&self, flag: &str) -> bool {
        self.for_flang.iter().any(|arg| arg == flag)
    }
}
