//! `fc`: a Fortran compiler made of flang's front end, our middle end and LLVM's back end.
//!
//! flang's driver plans the work. We run its jobs, and split each that turns Fortran into code.

mod args;
mod compilation;
mod front_end;
mod link;
mod openacc;

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use omplower::{OptLevel, Options};

use self::args::Args;
use self::compilation::Compilation;
use crate::executable::QUIET;
use crate::plan::Plan;
use crate::report::{self, Context, Reporter};
use crate::{Result, input, libraries, output, scratch, tools};

pub fn run(args: Vec<OsString>, reporter: &mut Reporter) -> Result {
    let args = Args::split(args);
    reporter.format = args.message_format.unwrap_or(reporter.format);
    let flang = args.tools.flang()?;
    let scratch = scratch::folder()?;
    let plan = Plan::new(&flang, &args.for_flang, scratch.path())?;

    if plan.jobs.is_empty() || args.has("-###") {
        if args.has("--version") {
            output::print(concat!("omplower ", env!("CARGO_PKG_VERSION"), "\n").as_bytes())?;
        }
        return tools::run(Command::new(flang).args(&args.for_flang));
    }
    report::relay(&plan.messages);
    refuse_overwriting_sources(&plan)?;

    for (number, job) in plan.jobs.iter().enumerate() {
        let mut fortran = Compilation::of_fortran(job);
        if let Some(compilation) = fortran.as_mut().filter(|it| it.job.has("-fopenacc")) {
            openacc::provide_library(compilation, scratch.path())?;
        }
        match fortran {
            Some(compilation) if compilation.makes_code() => {
                let folder = scratch.path().join(number.to_string());
                fs::create_dir(&folder).cannot("make", &folder)?;
                compile(&compilation, &args, &folder, reporter)?;
            }
            Some(compilation) => tools::run(&mut compilation.command())?,
            None if job.library_folders().is_empty() => tools::run(&mut job.command())?,
            None => link::run(job, &plan.target()?, &args, scratch.path())?,
        }
    }
    Ok(())
}

fn refuse_overwriting_sources(plan: &Plan) -> Result {
    let sources = plan.jobs.iter().filter_map(Compilation::of_fortran);
    for source in sources.map(|compilation| compilation.input) {
        for destination in plan.jobs.iter().filter_map(|job| job.value("-o")) {
            output::refuse_overwriting(&source, Path::new(destination))?;
        }
    }
    Ok(())
}

fn compile(fortran: &Compilation, args: &Args, folder: &Path, reporter: &mut Reporter) -> Result {
    let name = format!("{} (as MLIR)", fortran.input.display());
    let prepared = fortran.job.has("-fopenacc").then(|| openacc::prepare(fortran, folder));
    let mlir = front_end::mlir(prepared.transpose()?.as_ref().unwrap_or(fortran), folder)?;
    let mlir = input::decode(mlir, &name)?;
    reporter.remember(&name, &mlir);
    let module = omplower::import(&mlir, &name)?;

    let options = Options {
        opt_level: if fortran.optimises() { OptLevel::O2 } else { OptLevel::O0 },
        debug_info: fortran.has_debug_info(),
        ..args.lowering.options()
    };
    let compiled = reporter.compile(module, &options, &args.lowering)?;
    let assembly = folder.join("lowered.ll");
    fs::write(&assembly, compiled.text).cannot("write", &assembly)?;

    if options.sanitize_thread {
        // flang has no sanitizers, so clang instruments the code before flang compiles it.
        let mut clang = Command::new(args.tools.clang()?);
        clang.args(compiled.module.target.as_ref().and_then(libraries::target_flag)).args(QUIET);
        clang.args(["-fsanitize=thread", "-S", "-emit-llvm"]);
        clang.args(fortran.optimises().then_some("-O1"));
        tools::run(clang.arg(&assembly).arg("-o").arg(&assembly))?;
    }
    run_back_end(&fortran.back_end(assembly), &folder.join("back-end-messages"))
}

/// A loop hint is only a request, yet LLVM warns, with no place and no flag to stop it, of each
/// that it has not met.
fn run_back_end(compilation: &Compilation, log: &Path) -> Result {
    let outcome = tools::run(compilation.command().stderr(File::create(log).cannot("write", log)?));
    let messages = fs::read(log).cannot("read", log)?;
    for line in String::from_utf8_lossy(&messages).split_inclusive('\n') {
        if !line.contains("unable to perform the requested transformation") {
            report::relay(line.as_bytes());
        }
    }
    outcome
}
