//! Runs flang's link job with the libraries that our code needs.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use omplower::Target;

use super::args::Args;
use crate::libraries::{self, ARCHER, Search};
use crate::plan::{Job, Plan};
use crate::{Result, tools};

pub fn run(job: &Job, target: &Target, args: &Args, scratch: &Path) -> Result {
    let search = Search { target, folders: job.library_folders() };
    let mut command = Command::new(&job.program);
    if args.lowering.sanitize_thread() {
        command.args(sanitizer_runtime(target, args, scratch)?);
        command.args(search.link(&ARCHER, None)?);
    }
    // flang links no runtime for OpenACC, and ours runs on OpenMP's.
    let mut wanted = job.args.clone();
    if args.has("-fopenacc") && !job.has("-lomp") {
        let libraries = wanted.iter().position(|arg| arg == "-lflang_rt.runtime");
        wanted.insert(libraries.unwrap_or(wanted.len()), "-lomp".into());
    }
    for arg in &wanted {
        if arg == "-lomp" && !job.has("-static") {
            command.args(args.libraries.libomp(&search, &job.args)?);
            command.args(libraries::libatomic(target));
        } else if arg == "-lflang_rt.runtime" {
            command.args(args.libraries.flang_rt(&search)?);
        } else if !is_missing_builtins(Path::new(arg)) {
            command.arg(arg);
        }
    }
    tools::run(&mut command)
}

/// For AArch64 flang names compiler-rt beside libgcc, whether or not it is installed.
fn is_missing_builtins(arg: &Path) -> bool {
    arg.ends_with("libclang_rt.builtins.a") && !arg.exists()
}

/// The linker's arguments for the ThreadSanitizer of the clang that instrumented the code.
fn sanitizer_runtime(target: &Target, args: &Args, scratch: &Path) -> Result<Vec<OsString>> {
    let flags = ["-fsanitize=thread".to_owned(), "-lm".to_owned()];
    let flags: Vec<_> = flags.into_iter().chain(libraries::target_flag(target)).collect();
    let plan = Plan::new(&args.tools.clang()?, &flags, scratch)?;
    let is_wanted = |arg: &OsString| {
        let arg = arg.to_string_lossy();
        arg.contains("libclang_rt.tsan") || arg.ends_with("whole-archive")
    };
    Ok(plan.jobs.into_iter().flat_map(|job| job.args).filter(is_wanted).collect())
}
