//! Finds and runs the programs that we depend on.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;

use clap::Args;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use omplower::ir::Code;
use omplower::{Diagnostic, Diagnostics};

use crate::Result;

#[derive(Args)]
#[command(next_help_heading = "Tools")]
pub struct Tools {
    /// The clang to use, version 16 or later
    #[arg(long, env = "OMPLOWER_CLANG", value_name = "PROGRAM")]
    clang: Option<OsString>,
    /// The flang to use, version 22
    #[arg(long, env = "OMPLOWER_FLANG", value_name = "PROGRAM")]
    flang: Option<OsString>,
}

/// A driver of LLVM's, which distributions install as `NAME` or `NAME-VERSION`.
struct Driver {
    name: &'static str,
    versions: RangeInclusive<u32>,
    described: &'static str,
}

const CLANG: Driver = Driver { name: "clang", versions: 16..=40, described: "clang 16 or later" };
/// The MLIR that flang writes changes with each version.
const FLANG: Driver = Driver { name: "flang", versions: 22..=22, described: "flang 22" };

impl Tools {
    pub fn clang(&self) -> Result<PathBuf> {
        CLANG.find(self.clang.as_ref())
    }

    pub fn flang(&self) -> Result<PathBuf> {
        FLANG.find(self.flang.as_ref())
    }
}

impl Driver {
    /// The one that the user names, or else the newest on the search path.
    fn find(&self, named: Option<&OsString>) -> Result<PathBuf> {
        let Self { name, described, .. } = self;
        let missing = |message: String| {
            let variable = name.to_uppercase();
            let hint = format!(
                "install it (on Debian, `apt install {name}-22`), \
                 or name it with --{name} or OMPLOWER_{variable}"
            );
            Diagnostics::from(Diagnostic::error(Code::Tool, message).hint(hint))
        };
        let path = if let Some(named) = named {
            which::which(named)
                .map_err(|_| missing(format!("cannot find the {name} `{}`", named.display())))?
        } else if let Some(path) = self.find_by_version() {
            return Ok(path);
        } else {
            which::which(name).map_err(|_| missing(format!("cannot find {described}")))?
        };
        match major_version(&path) {
            Some(version) if self.versions.contains(&version) => Ok(path),
            _ => Err(missing(format!("`{}` is not {described}", path.display()))),
        }
    }

    fn find_by_version(&self) -> Option<PathBuf> {
        let mut versions = self.versions.clone().rev();
        versions.find_map(|version| which::which(format!("{}-{version}", self.name)).ok())
    }
}

fn major_version(driver: &Path) -> Option<u32> {
    let output = Command::new(driver).arg("-dumpversion").output().ok()?;
    str::from_utf8(&output.stdout).ok()?.split('.').next()?.trim().parse().ok()
}

/// Runs a tool that speaks to the user itself.
pub fn run(command: &mut Command) -> Result {
    let status = status(command)?;
    if status.success() { Ok(()) } else { Err(failed(command, status)) }
}

/// The process that [`status`] is waiting for.
static RUNNING: Mutex<Option<Pid>> = Mutex::new(None);

/// Runs a program to its end.
pub fn status(command: &mut Command) -> Result<ExitStatus> {
    let mut running = RUNNING.lock().unwrap();
    let mut child = command.spawn().map_err(|error| failed(command, error))?;
    *running = Some(Pid::from_raw(child.id() as i32));
    drop(running);
    let status = child.wait();
    *RUNNING.lock().unwrap() = None;
    status.map_err(|error| failed(command, error))
}

/// Passes a signal that is about to end this process on to the program that it is running.
///
/// Until the result is dropped, no other program starts, and the end of that one goes unnoticed.
pub fn pass_on(signal: i32) -> impl Drop {
    let running = RUNNING.lock().unwrap();
    if let Some(child) = *running {
        let _ = kill(child, Signal::try_from(signal).ok());
    }
    running
}

pub fn failed(command: &Command, cause: impl std::fmt::Display) -> Diagnostics {
    let program = command.get_program().display();
    Diagnostic::error(Code::Tool, format!("`{program}` failed ({cause})")).into()
}
