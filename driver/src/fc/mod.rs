//! `fc`: a Fortran compiler made of flang's front end, our middle end and LLVM's back end.
//!
//! flang's driver plans the work. We run its jobs, and split each that turns Fortran into code.

mod blame;
mod compilation;
mod front_end;
mod gaps;
mod link;
mod meson;
mod openacc;
mod piped;
mod rewritten;
mod serial;
mod sources;
mod stages;
mod type_tables;

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use omplower_pipeline::Options;

use self::compilation::Compilation;
use crate::error::Context;
use crate::plan::{Job, Plan};
use crate::session::Session;
use crate::{Observer, Result, Tool, Toolchain, refuse_overwriting};

/// What the caller asks for.
struct Request<'a> {
    args: &'a [OsString],
    options: &'a Options,
}

impl Request<'_> {
    fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }
}

impl Toolchain {
    /// Does what flang would do with `args`, with omplower as its middle end.
    ///
    /// The target, the processor, the level and debug information follow `args`, and not `options`. What `args`
    /// send to standard output, as `-E` does, goes to this process's.
    pub fn fc(&self, args: &[OsString], options: &Options, observer: &mut dyn Observer) -> Result {
        let request = Request { args, options };
        let flang = self.find(Tool::Flang)?;
        let session = &mut Session::new(self, observer)?;
        if request.has("-print-search-dirs") || request.has("--print-search-dirs") {
            return meson::print_search_dirs(&flang, args, session);
        }
        let plan = Plan::new(&flang, args, session)?;
        if plan.jobs.is_empty() || request.has("-###") {
            return session.run(Command::new(flang).args(args));
        }
        if request.has("-v") {
            session.relay(&plan.banner);
        }
        session.relay(&plan.messages);
        refuse_overwriting_sources(&plan)?;

        for (number, job) in plan.jobs.iter().enumerate() {
            if let Err(error) = run_job(number, &plan, &request, session) {
                // Like flang, we leave the old executable alone unless it was the linker that failed.
                let not_run = plan.jobs[number + 1..].iter().filter(|job| !job.links());
                not_run.chain([job]).for_each(remove_stale_output);
                return Err(error);
            }
        }
        Ok(())
    }
}

fn run_job(number: usize, plan: &Plan, request: &Request, session: &mut Session) -> Result {
    let mut job = plan.jobs[number].clone();
    if job.links() {
        job = link::with_runtimes(job, &plan.target()?, request, session)?;
    }
    if request.has("-v") {
        session.relay(&job.to_line());
    }
    let Some(mut compilation) = Compilation::of_fortran(&job) else {
        return session.run(&mut job.command());
    };
    if compilation.job.has("-fopenacc") {
        openacc::provide_library(&mut compilation, session)?;
    }
    // The next job reads the saved file, and would look beside that for what it includes.
    if job.has("-E") && job.joined("-save-temps").next().is_some() && !request.has("-E") {
        compilation.job.args.push("-fpreprocess-include-lines".into());
    }
    if meson::prints_bare_text(&compilation) {
        return meson::preprocess(&compilation, session);
    }
    if !compilation.makes_code() {
        return session.run(&mut compilation.command());
    }
    let folder = session.workspace.path(number.to_string());
    fs::create_dir(&folder).cannot("make", &folder)?;
    sources::keep_piped_input(&mut compilation, &folder)?;
    stages::compile(&compilation, request, &folder, session)
}

/// Removes what an earlier run made, so that nobody links it. Devices and links stay.
fn remove_stale_output(job: &Job) {
    if let Some(output) = job.value("-o").filter(|output| *output != "-")
        && fs::symlink_metadata(output).is_ok_and(|file| file.is_file())
    {
        // The failure that brought us here is the one to report.
        let _ = fs::remove_file(output);
    }
}

fn refuse_overwriting_sources(plan: &Plan) -> Result {
    for (number, job) in plan.jobs.iter().enumerate() {
        let Some(Compilation { input, .. }) = Compilation::of_fortran(job) else { continue };
        // Under `-save-temps`, one job reads what the one before has written.
        if plan.jobs[..number].iter().any(|earlier| earlier.value("-o") == Some(input.as_ref())) {
            continue;
        }
        for output in plan.jobs.iter().filter_map(|job| job.value("-o")) {
            refuse_overwriting(&input, Path::new(output))?;
        }
    }
    Ok(())
}
