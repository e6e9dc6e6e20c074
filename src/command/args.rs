//! The grammar of the command line.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::driver::Toolchain;
use crate::{Diagnostic, Emit, OptLevel, Options, Pass, Target};
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use super::report::MessageFormat;

const EXAMPLES: &str = "\
Examples:
  omplower pi.omp -o pi.ll                 Write LLVM assembly
  omplower run pi.omp                      Build the program and run it
  omplower build sum.omp main.c -o sum     Link with C
  omplower build --shared sum.omp          Make libsum.so
  omplower pi.omp --emit dot | dot -Tsvg   Draw its blocks and regions
  make FC='omplower fc' FFLAGS=-fopenmp    Compile Fortran

Exit status: 0 for success, 1 for bad input, 2 for bad usage.";

/// Lowers OpenMP and OpenACC to libomp calls in LLVM assembly.
#[derive(Parser)]
#[command(name = "omplower", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub compile: Compile,
    /// How to write diagnostics to standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human")]
    pub message_format: MessageFormat,
}

impl Cli {
    /// Parses `args`, or exits.
    pub fn read(args: Vec<OsString>) -> Self {
        Self::try_parse_from(args).unwrap_or_else(|error| match error.get(ContextKind::InvalidSubcommand) {
            // clap would call any second word a subcommand.
            Some(word) if error.kind() == ErrorKind::ArgumentConflict => {
                let message = format!(
                    "unexpected argument '{word}': give one INPUT, or else a command before any option"
                );
                Self::command().error(ErrorKind::UnknownArgument, message).exit()
            }
            _ => error.exit(),
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    #[command(skip)]
    Compile(Compile),
    /// Verify and warn; write nothing
    Check {
        /// .omp or .mlir files, or - for standard input
        #[arg(required = true, value_name = "INPUT")]
        inputs: Vec<PathBuf>,
    },
    /// Lay out .omp files canonically, keeping names and comments
    Fmt {
        /// Change nothing; list the files that would change, and fail if there are any
        #[arg(long)]
        check: bool,
        /// Files to rewrite, or - to copy standard input to standard output
        #[arg(required = true, value_name = "INPUT")]
        inputs: Vec<PathBuf>,
    },
    /// Print a structural hash of each function
    Fingerprint {
        /// An .omp or .mlir file, or - for standard input
        input: PathBuf,
    },
    /// Lower, then compile and link with clang
    Build {
        #[command(flatten)]
        program: Program,
        #[command(flatten)]
        destination: Destination,
    },
    /// Build and execute
    Run {
        #[command(flatten)]
        program: Program,
        /// The program's own arguments
        #[arg(last = true)]
        args: Vec<OsString>,
    },
    /// Compile Fortran: flang's front end, our middle end, LLVM's back end
    #[command(disable_help_flag = true)]
    Fc {
        /// flang's arguments, and those of ours that `omplower fc --help` lists
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Compile {
    /// An .omp or .mlir file, or - for standard input
    #[arg(required = true)]
    pub input: Option<PathBuf>,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// What to write
    #[arg(long, value_name = "FORM", default_value = "ll")]
    pub emit: Emit,
    /// Run just these passes, and write the .omp text that they leave
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', conflicts_with = "emit")]
    pub passes: Option<Vec<Pass>>,
    #[command(flatten)]
    pub codegen: Codegen,
}

/// What `build` writes.
#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Destination {
    /// The file to write [default: a.out, or for NAME.omp, libNAME.so or NAME.o]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Make a shared library
    #[arg(long)]
    pub shared: bool,
    /// Make an object of each input, or with -o, one of them all; do not link
    #[arg(short = 'c', conflicts_with_all = ["shared", "library_names", "library_folders"])]
    pub objects: bool,
}

/// What goes into an executable, a library or an object.
#[derive(Args)]
pub struct Program {
    /// .omp and .mlir files to lower, and C files, objects or libraries for clang
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Optimise the .omp and .mlir files as one module
    #[arg(long)]
    pub merge: bool,
    /// Link with a library
    #[arg(short = 'l', value_name = "NAME")]
    pub library_names: Vec<OsString>,
    /// Look for libraries in a folder
    #[arg(short = 'L', value_name = "FOLDER")]
    pub library_folders: Vec<PathBuf>,
    /// Pass an argument to clang, such as -X -flto
    #[arg(short = 'X', long = "clang-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub clang_args: Vec<OsString>,
    #[command(flatten)]
    pub codegen: Codegen,
    #[command(flatten)]
    pub tools: Tools,
}

#[derive(Args)]
#[command(next_help_heading = "Tools")]
pub struct Tools {
    /// The clang to use, version 16 or later
    #[arg(long, env = "OMPLOWER_CLANG", value_name = "PROGRAM")]
    clang: Option<PathBuf>,
    /// The flang to use, version 22
    #[arg(long, env = "OMPLOWER_FLANG", value_name = "PROGRAM")]
    flang: Option<PathBuf>,
    /// The OpenMP runtime to link with, such as /opt/llvm/lib/libomp.so
    #[arg(long, env = "OMPLOWER_LIBOMP", value_name = "FILE")]
    libomp: Option<PathBuf>,
    /// The Fortran runtime to link with, libflang_rt.runtime.a
    #[arg(long, env = "OMPLOWER_FLANG_RT", value_name = "FILE")]
    flang_rt: Option<PathBuf>,
}

/// The choices for which `fc` takes flang's flags instead.
#[derive(Args)]
pub struct Codegen {
    /// The machine to compile for [default: the input's own, or else this one]
    #[arg(long, value_name = "TRIPLE", value_parser = parse_target)]
    target: Option<Target>,
    /// The processor to compile for, such as x86-64-v3, znver4 or neoverse-v2, or native
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// The optimisation level: 0 lowers each construct as written, and the others optimise
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, overrides_with = "level")]
    #[arg(value_parser = clap::value_parser!(u8).range(0..=3))]
    pub level: u8,
    /// Emit line tables and variables for debuggers
    #[arg(short = 'g')]
    debug_info: bool,
    /// Let vector loops call glibc's libmvec, which is less exact than its libm
    #[arg(long)]
    vector_maths: bool,
    #[command(flatten)]
    pub lowering: Lowering,
}

/// The choices that flang has no flags for.
#[derive(Args)]
pub struct Lowering {
    /// Call libomp for every construct, as OMPT tools expect
    #[arg(long)]
    plain_runtime: bool,
    /// Leave all vectorising to LLVM
    #[arg(long)]
    no_vectorise: bool,
    /// Make no versions for AVX2 and AVX-512 where no processor is named
    #[arg(long)]
    no_cpu_versions: bool,
    /// Report what the optimiser did, or could not do
    #[arg(long)]
    pub remarks: bool,
    /// Print the module to standard error after these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    print_after: Vec<Pass>,
    /// Report how long each pass took
    #[arg(long)]
    pub time_passes: bool,
    /// How many instructions are compiled together, so that tests can divide small modules
    #[arg(long, hide = true)]
    unit_size: Option<usize>,
    /// -fsanitize=thread finds data races at run time, with ThreadSanitizer and Archer
    #[arg(short = 'f', value_name = "FEATURE")]
    feature: Option<Feature>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Feature {
    #[value(name = "sanitize=thread")]
    SanitizeThread,
}

impl Tools {
    pub fn toolchain(&self) -> Toolchain {
        let mut toolchain = Toolchain::default();
        toolchain.clang = self.clang.clone();
        toolchain.flang = self.flang.clone();
        toolchain.libomp = self.libomp.clone();
        toolchain.flang_rt = self.flang_rt.clone();
        toolchain
    }
}

impl Codegen {
    pub fn options(&self) -> Options {
        Options {
            target: self.target.clone(),
            cpu: self.cpu.clone(),
            opt_level: if self.level == 0 { OptLevel::O0 } else { OptLevel::O2 },
            debug_info: self.debug_info,
            vector_maths: self.vector_maths,
            ..self.lowering.options()
        }
    }
}

impl Lowering {
    pub fn options(&self) -> Options {
        let (plain_runtime, sanitize_thread) = (self.plain_runtime, self.sanitize_thread());
        Options {
            plain_runtime,
            sanitize_thread,
            no_vectorise: self.no_vectorise,
            no_cpu_versions: self.no_cpu_versions,
            print_after: self.print_after.clone(),
            headers_only: true,
            unit_size: self.unit_size,
            ..Options::default()
        }
    }

    fn sanitize_thread(&self) -> bool {
        self.feature == Some(Feature::SanitizeThread)
    }
}

fn parse_target(triple: &str) -> Result<Target, String> {
    triple.parse().map_err(|Diagnostic { message, hint, .. }| {
        format!("{message}; {}", hint.unwrap_or_default())
    })
}
