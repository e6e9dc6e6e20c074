//! Runs flang's link job with the libraries that our code needs.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use omplower_ir::Target;
use omplower_pipeline::Library;

use super::Request;
use crate::libraries::{self, Search, linker_args};
use crate::plan::{Job, Plan};
use crate::session::Session;
use crate::{Result, Tool, libomp_version};

pub fn run(job: &Job, target: &Target, request: &Request, session: &mut Session) -> Result {
    let search = Search { target, folders: job.library_folders() };
    let mut command = Command::new(&job.program);
    if request.options.sanitize_thread {
        command.args(sanitizer_runtime(target, session)?);
        command.args(linker_args(&search.find(Library::Archer, session)?));
    }
    // flang links no runtime for OpenACC, and ours runs on OpenMP's.
    let mut wanted = job.args.clone();
    if request.has("-fopenacc") && !job.has("-lomp") {
        let libraries = wanted.iter().position(|arg| arg == "-lflang_rt.runtime");
        wanted.insert(libraries.unwrap_or(wanted.len()), "-lomp".into());
    }
    for arg in &wanted {
        if arg == "-lomp" && !job.has("-static") {
            let libomp = search.find(Library::Libomp, session)?;
            libomp_version::check(&libomp, &job.args)?;
            command.args(linker_args(&libomp)).args(libraries::libatomic(target));
        } else if arg == "-lflang_rt.runtime" {
            command.args(linker_args(&search.find(Library::FlangRt, session)?));
        } else if !is_missing_builtins(Path::new(arg)) {
            command.arg(arg);
        }
    }
    session.run(&mut command)
}

/// For AArch64 flang names compiler-rt beside libgcc, whether or not it is installed.
fn is_missing_builtins(arg: &Path) -> bool {
    arg.ends_with("libclang_rt.builtins.a") && !arg.exists()
}

/// The linker's arguments for the ThreadSanitizer of the clang that instrumented the code.
fn sanitizer_runtime(target: &Target, session: &mut Session) -> Result<Vec<OsString>> {
    let flags = ["-fsanitize=thread".to_owned(), "-lm".to_owned()];
    let flags: Vec<_> = flags.into_iter().chain(libraries::target_flag(target)).collect();
    let plan = Plan::new(&session.toolchain.find(Tool::Clang)?, &flags, session)?;
    let is_wanted = |arg: &OsString| {
        let arg = arg.to_string_lossy();
        arg.contains("libclang_rt.tsan") || arg.ends_with("whole-archive")
    };
    Ok(plan.jobs.into_iter().flat_map(|job| job.args).filter(is_wanted).collect())
}
