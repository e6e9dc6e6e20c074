//! Gives flang's link job the libraries that our code needs.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use omplower_ir::{Os, Target};
use omplower_pipeline::Library;

use super::Request;
use crate::libraries::{self, Search, linker_args};
use crate::plan::{Job, Plan};
use crate::session::Session;
use crate::source::is_same_file;
use crate::{Result, Tool, libomp_version};

const FLANG_RT: &str = "-lflang_rt.runtime";
/// Intel's runtime is libomp under another name.
const LIBOMP: &[&str] = &["omp", "iomp5"];
const LIBGOMP: &[&str] = &["gomp"];

pub fn with_runtimes(
    mut job: Job,
    target: &Target,
    request: &Request,
    session: &mut Session,
) -> Result<Job> {
    let search = Search { target, folders: job.library_folders() };
    job.args.retain(|arg| !is_missing_builtins(Path::new(arg)));
    // flang links no runtime for OpenACC, and ours runs on OpenMP's.
    if request.has("-fopenacc") && find_library(&job, LIBOMP).is_none() {
        let at = job.args.iter().position(|arg| arg == FLANG_RT).unwrap_or(job.args.len());
        job.args.insert(at, "-lomp".into());
    }
    put_libomp_before_libgomp(&mut job);

    let mut args = Vec::new();
    if request.options.sanitize_thread {
        args.extend(sanitizer_runtime(target, session)?);
        args.extend(linker_args(&search.find(Library::Archer, session)?));
    }
    for arg in &job.args {
        if arg == "-lomp" && !job.has("-static") {
            let libomp = search.find(Library::Libomp, session)?;
            libomp_version::check(&libomp, &job.args)?;
            args.extend(by_name_if_possible(&libomp, &search));
        } else if arg == FLANG_RT {
            args.extend(linker_args(&search.find(Library::FlangRt, session)?));
            args.extend(runtimes_if_needed(&job, &search, session)?);
        } else {
            args.push(arg.clone());
        }
    }
    Ok(Job { args, ..job })
}

/// Both have the `omp_*` routines, and libgomp's know nothing of libomp's teams. But libomp also
/// serves GCC's code, so if it comes first, the program runs on one runtime.
fn put_libomp_before_libgomp(job: &mut Job) {
    if let (Some(libomp), Some(libgomp)) = (find_library(job, LIBOMP), find_library(job, LIBGOMP))
        && libgomp < libomp
    {
        job.args.insert(libgomp, job.args[libomp].clone());
    }
}

/// The libraries that no flag has asked for, which the linker takes only if an object needs them.
///
/// flang links libatomic for plain `-fopenmp` alone. And CMake learns from a link with no flags what
/// to link into a C program that calls Fortran, while its OpenACC target names no library.
fn runtimes_if_needed(job: &Job, search: &Search, session: &Session) -> Result<Vec<OsString>> {
    if search.target.os() != Os::Linux {
        return Ok(Vec::new());
    }
    let mut args = vec!["--push-state".into(), "--as-needed".into()];
    let has_runtime = find_library(job, LIBOMP).or(find_library(job, LIBGOMP)).is_some();
    if !has_runtime
        && !job.has("-static")
        && let Ok(libomp) = search.find(Library::Libomp, session)
    {
        libomp_version::check(&libomp, &job.args)?;
        // Under its usual name, CMake would drop it from its OpenMP target as a duplicate, and it
        // would then always come after libgomp.
        let alias = libomp.with_file_name("libiomp5.so");
        let file = if is_same_file(&alias, &libomp) { alias } else { libomp };
        args.extend(by_name_if_possible(&file, search));
    }
    if search.find(Library::Libatomic, session).is_ok() {
        args.push("-latomic".into());
    }
    args.push("--pop-state".into());
    Ok(args)
}

/// [`linker_args`], with `-l` if that finds the same file. CMake 3.25 overlooks a shared library's path.
fn by_name_if_possible(library: &Path, search: &Search) -> Vec<OsString> {
    let mut args = linker_args(library);
    if let Some(name) = library_name(library.as_os_str()) {
        let mut candidates = search.folders.iter().map(|it| it.join(format!("lib{name}.so")));
        if candidates.find(|file| file.exists()).is_some_and(|file| is_same_file(&file, library)) {
            args[0] = format!("-l{name}").into();
        }
    }
    args
}

/// Where the first argument is that names one of these libraries, by `-l` or by a path.
fn find_library(job: &Job, names: &[&str]) -> Option<usize> {
    let mut args = job.args.iter().enumerate();
    let found = args.find(|&(at, arg)| {
        let is_value = at > 0 && ["-o", "-soname"].iter().any(|flag| job.args[at - 1] == *flag);
        !is_value && library_name(arg).is_some_and(|name| names.contains(&name))
    });
    found.map(|(at, _)| at)
}

/// `m`, for `-lm`, `/lib/libm.so.6` or `libm.a`.
fn library_name(arg: &OsStr) -> Option<&str> {
    if let Some(name) = arg.to_str().and_then(|arg| arg.strip_prefix("-l")) {
        return Some(name);
    }
    let mut parts = Path::new(arg).file_name()?.to_str()?.strip_prefix("lib")?.split('.');
    let (name, extension) = (parts.next()?, parts.next()?);
    ["so", "a", "dylib"].contains(&extension).then_some(name)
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
