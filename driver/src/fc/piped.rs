//! Runs flang for the two MLIR files that `-save-temps` writes, and stops it there.
//!
//! No flag ends flang after its last MLIR, and what follows is slow, and can fail, crash or hang
//! on programs that we compile. But we know the names of the files. We put named pipes there, and
//! end flang as soon as it has closed the one that we want.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use nix::fcntl::OFlag;
use nix::sys::stat::Mode;

use super::compilation::Compilation;
use crate::Result;
use crate::error::Context;
use crate::session::Session;

const MLIR_OPTIONS: [&str; 2] = ["--mlir-print-op-generic", "--mlir-print-debuginfo"];

/// The files, in the order in which flang writes them. From MLIR, it writes only the second.
#[derive(Clone, Copy)]
pub enum Stage {
    HighLevel,
    Last,
}

pub enum Outcome {
    Wrote(String),
    Exited(ExitStatus),
}

/// A pipe that flang has opened, or nothing once it has exited.
type Event = Option<io::Result<File>>;

pub struct Flang {
    child: Child,
    pipes: [FullPipe; 2],
    events: (Sender<Event>, Receiver<Event>),
    log: PathBuf,
    /// What it had said when the last stage was reached.
    pub messages: Vec<u8>,
}

impl Flang {
    /// Its files go into `folder`, which this makes.
    pub fn start(
        compilation: &Compilation,
        options: &[&str],
        folder: &Path,
        session: &Session,
    ) -> Result<Self> {
        fs::create_dir(folder).cannot("make", folder)?;
        let pipe = |suffix: &str| {
            let mut name = OsString::from(compilation.input.file_stem().unwrap_or_default());
            name.push(suffix);
            FullPipe::new(folder.join(name)).cannot("make a pipe in", folder)
        };
        let (pipes, log) = ([pipe("-fir.mlir")?, pipe("-llvmir.mlir")?], folder.join("messages"));

        let mut command = compilation.with_action("-emit-llvm").command();
        command.arg("-save-temps=obj").arg("-o").arg(folder.join("unused.ll"));
        command.args(MLIR_OPTIONS.iter().chain(options).flat_map(|option| ["-mmlir", option]));
        command.args(session.colour_flag());
        command.stdout(Stdio::piped()).stderr(File::create(&log).cannot("write", &log)?);
        let mut child = session.workspace.spawn(&mut command)?;

        let (events, stdout) = (mpsc::channel(), child.stdout.take());
        let exited = events.0.clone();
        thread::spawn(move || {
            let _ = stdout.map(|mut stdout| io::copy(&mut stdout, &mut io::stdout()));
            exited.send(None)
        });
        Ok(Self { child, pipes, events, log, messages: Vec::new() })
    }

    pub fn wait_for(&mut self, stage: Stage) -> Result<Outcome> {
        let pipe = &self.pipes[stage as usize];
        let (opened, path) = (self.events.0.clone(), pipe.path.clone());
        thread::spawn(move || opened.send(Some(File::open(path))));
        let event = self.events.1.recv().ok().flatten();
        // flang has exited or waits for the pipe, so it has said nothing of a later stage.
        self.messages = fs::read(&self.log).unwrap_or_default();
        match event {
            Some(file) => {
                file.and_then(|it| pipe.read(it)).map(Outcome::Wrote).cannot("read", &pipe.path)
            }
            None => {
                // This lets the thread go that waits for a writer.
                let _ = File::options().write(true).open(&pipe.path);
                self.child.wait().map(Outcome::Exited).cannot("wait for", "flang")
            }
        }
    }
}

impl Drop for Flang {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A named pipe with no room in it, so that a writer waits at its first byte until we read.
struct FullPipe {
    path: PathBuf,
    padding: u64,
    /// A pipe keeps its content only while it is open.
    _reader: File,
}

impl FullPipe {
    fn new(path: PathBuf) -> io::Result<Self> {
        nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        let mut options = File::options();
        options.custom_flags(OFlag::O_NONBLOCK.bits());
        let reader = options.clone().read(true).open(&path)?;
        let mut writer = options.write(true).open(&path)?;
        let mut padding = 0;
        while let Ok(written) = writer.write(&[0; 4096]) {
            padding += written as u64;
        }
        Ok(Self { path, padding, _reader: reader })
    }

    fn read(&self, mut file: File) -> io::Result<String> {
        io::copy(&mut (&mut file).take(self.padding), &mut io::sink())?;
        io::read_to_string(file)
    }
}
