//! The temporary files and the child processes of one build, none of which outlives this process.
//!
//! A library must not handle signals, and nobody can handle `SIGKILL`. So a shell stands by, and
//! waits on a pipe. If the pipe closes, this process has died, and the shell cleans up after it.
//! The tools are in the shell's process group from the moment that they start, as are their children.

use std::env;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use tempfile::TempDir;

use crate::error::Context;
use crate::{Error, Result};

const SHELL: &str = "/bin/sh";
/// Once the folder has moved, a program that has not yet left its id there cannot start.
const CLEAN_UP: &str = r#"read -r _
trap '' TERM
kill 0
command -p mv "$0" "$0.ended"
read -r id <"$0.ended/foreground" && kill "$id"
command -p rm -rf "$0.ended""#;
const LEAVE_ID_AND_START: &str = r#"echo $$ >"$0/foreground" && exec "$@""#;

#[derive(Debug)]
pub struct Workspace {
    folder: TempDir,
    cleaner: Child,
}

impl Workspace {
    pub fn new() -> Result<Self> {
        let parent = env::temp_dir();
        let folder = path::absolute(&parent)
            .and_then(|parent| TempDir::with_prefix_in("omplower-", parent))
            .cannot("make a folder in", parent)?;
        let mut shell = Command::new(SHELL);
        shell.args(["-c", CLEAN_UP]).arg(folder.path()).stdin(Stdio::piped());
        // It writes nothing, but whoever reads our messages to their end waits for it.
        shell.stdout(io::stderr()).stderr(Stdio::null());
        let cleaner = shell.process_group(0).spawn().cannot("run", SHELL)?;
        Ok(Self { folder, cleaner })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder().join(name)
    }

    /// Runs a tool to its end, and gives what it wrote to the streams that are piped.
    pub fn run(&self, command: &mut Command) -> Result<Output> {
        let child = self.spawn(command)?;
        child.wait_with_output().map_err(|cause| Error::failed(command.get_program(), cause))
    }

    /// Starts a tool.
    pub fn spawn(&self, command: &mut Command) -> Result<Child> {
        // Only our own group may use the terminal, whose signals then reach the tool directly.
        let may_use_terminal =
            command.get_args().any(|arg| arg == "-") && io::stdin().is_terminal();
        if !may_use_terminal {
            command.process_group(self.cleaner.id() as i32);
        }
        command.spawn().map_err(|cause| Error::failed(command.get_program(), cause))
    }

    /// A command for the user's own program, which stays in our group so as to keep the terminal.
    pub fn foreground(&self, program: &Path) -> Command {
        let mut shell = Command::new(SHELL);
        shell.args(["-c", LEAVE_ID_AND_START]).arg(self.folder()).arg(program);
        shell
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Closing the pipe would not do, since a fork of this process may hold it open.
        let _ = self.cleaner.kill();
        let _ = self.cleaner.wait();
    }
}
