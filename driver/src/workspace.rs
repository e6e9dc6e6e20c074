//! The temporary files and the child processes of one build, none of which outlives this process.
//!
//! A library must not handle signals, and nobody can handle `SIGKILL`. So a shell stands by, and
//! reads from a pipe which children are running. If the pipe closes, this process has died, and
//! the shell cleans up after it.

use std::env;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use crate::error::Context;
use crate::{Error, Result};

const SHELL: &str = "/bin/sh";
const CLEAN_UP: &str = r#"while read -r line; do running=$line; done
kill $running
command -p rm -rf "$0""#;

#[derive(Debug)]
pub struct Workspace {
    folder: TempDir,
    cleaner: Child,
    running: Mutex<Vec<u32>>,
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
        // In a group of its own, it survives a signal to ours.
        let cleaner = shell.process_group(0).spawn().cannot("run", SHELL)?;
        Ok(Self { folder, cleaner, running: Mutex::default() })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder().join(name)
    }

    /// Runs a program to its end, and gives what it wrote to the streams that are piped.
    pub fn run(&self, command: &mut Command) -> Result<Output> {
        let child = self.spawn(command)?;
        self.wait(child).map_err(|cause| Error::failed(command.get_program(), cause))
    }

    /// Starts a program, which [`Self::wait`] must then be given.
    pub fn spawn(&self, command: &mut Command) -> Result<Child> {
        let child = command.spawn().map_err(|cause| Error::failed(command.get_program(), cause))?;
        self.update(|running| running.push(child.id()));
        Ok(child)
    }

    pub fn wait(&self, child: Child) -> io::Result<Output> {
        let ended = child.id();
        let output = child.wait_with_output();
        self.update(|running| running.retain(|&id| id != ended));
        output
    }

    fn update(&self, change: impl FnOnce(&mut Vec<u32>)) {
        let mut running = self.running.lock().expect("no change panics");
        change(&mut running);
        let line = running.iter().map(|id| format!("{id} ")).collect::<String>() + "\n";
        if let Some(mut pipe) = self.cleaner.stdin.as_ref() {
            // If someone has ended the cleaner, the build can still succeed.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Closing the pipe would not do, since a fork of this process may hold it open.
        let _ = self.cleaner.kill();
        let _ = self.cleaner.wait();
    }
}
