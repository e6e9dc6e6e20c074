//! `fc`: a Fortran compiler made of flang's front end, our middle end and LLVM's back end.
//!
//! flang's driver plans the work. We run its jobs, and split each that turns Fortran into code.

mod compilation;
mod front_end;
mod link;
mod openacc;
mod stages;

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use omplower_pipeline::Options;

use self::compilation::Compilation;
use crate::error::Context;
use crate::plan::Plan;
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
    /// The target, the level and debug information follow `args`, and not `options`. What `args`
    /// send to standard output, as `-E` does, goes to this process's.
    pub fn fc(&self, args: &[OsString], options: &Options, observer: &mut dyn Observer) -> Result {
        let request = Request { args, options };
        let flang = self.find(Tool::Flang)?;
        let session = &mut Session::new(self, observer)?;
        let plan = Plan::new(&flang, args, session)?;
        if plan.jobs.is_empty() || request.has("-###") {
            return session.run(Command::new(flang).args(args));
        }
        session.relay(&plan.messages);
        refuse_overwriting_sources(&plan)?;

        for (number, job) in plan.jobs.iter().enumerate() {
            let mut fortran = Compilation::of_fortran(job);
            if let Some(compilation) = fortran.as_mut().filter(|it| it.job.has("-fopenacc")) {
                openacc::provide_library(compilation, session)?;
            }
            match fortran {
                Some(compilation) if compilation.makes_code() => {
                    let folder = session.workspace.path(number.to_string());
                    fs::create_dir(&folder).cannot("make", &folder)?;
                    stages::compile(&compilation, options, &folder, session)?;
                }
                Some(compilation) => session.run(&mut compilation.command())?,
                None if job.library_folders().is_empty() => session.run(&mut job.command())?,
                None => link::run(job, &plan.target()?, &request, session)?,
            }
        }
        Ok(())
    }
}

fn refuse_overwriting_sources(plan: &Plan) -> Result {
    let sources = plan.jobs.iter().filter_map(Compilation::of_fortran);
    for source in sources.map(|compilation| compilation.input) {
        for destination in plan.jobs.iter().filter_map(|job| job.value("-o")) {
            refuse_overwriting(&source, Path::new(destination))?;
        }
    }
    Ok(())
}
