//! Gets from flang the MLIR that it would translate to LLVM IR, and stops it there.
//!
//! No flag ends flang at that point, and what follows is slow, and can fail, crash or hang on
//! programs that we compile. But `-save-temps` writes the MLIR to a file whose name we know. We
//! put a named pipe there, and end flang as soon as it has closed the pipe.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;

use nix::fcntl::OFlag;
use nix::sys::stat::Mode;

use super::compilation::Compilation;
use crate::error::Context;
use crate::session::Session;
use crate::{Error, Result};

const MLIR_OPTIONS: [&str; 2] = ["--mlir-print-op-generic", "--mlir-print-debuginfo"];

/// Lets flang copy variables for a `target`. It then also copies character variables that OpenMP
/// maps, and writes to them are lost, so only a file that is refused without it gets it.
const TARGET_COPIES: &str = "--enable-delayed-privatization-staging";

/// How flang's refusal starts.
const NOT_IMPLEMENTED: &str = "not yet implemented";

/// flang writes the file even when its own passes have failed. It says this first.
const PASSES_FAILED: &str = "Lowering to LLVM IR failed";

/// Runs the front end with `folder` for its files, and shows its diagnostics.
pub fn mlir(compilation: &Compilation, folder: &Path, session: &mut Session) -> Result<Vec<u8>> {
    let mut messages = Vec::new();
    let mut mlir = run(compilation, folder, None, &mut messages, session);
    if mlir.is_err() && String::from_utf8_lossy(&messages).contains(NOT_IMPLEMENTED) {
        let folder = folder.join("again");
        fs::create_dir(&folder).cannot("create", &folder)?;
        mlir = run(compilation, &folder, Some(TARGET_COPIES), &mut messages, session);
    }
    session.relay(&messages);
    mlir
}

fn run(
    compilation: &Compilation,
    folder: &Path,
    option: Option<&str>,
    messages: &mut Vec<u8>,
    session: &Session,
) -> Result<Vec<u8>> {
    let mut name = compilation.input.file_stem().unwrap_or_default().to_owned();
    name.push("-llvmir.mlir");
    let pipe = FullPipe::new(folder.join(name)).cannot("make a pipe in", folder)?;
    let log = folder.join("messages");

    let mut command = compilation.with_action("-emit-llvm").command();
    command.arg("-save-temps=obj").arg("-o").arg(folder.join("unused.ll"));
    command.args(MLIR_OPTIONS.into_iter().chain(option).flat_map(|option| ["-mmlir", option]));
    command.args(session.colour_flag());
    command.stdout(Stdio::piped()).stderr(File::create(&log).cannot("write", &log)?);
    let mut flang = session.workspace.spawn(&mut command)?;

    let opened = pipe.wait_for_writer(&mut flang);
    // flang has exited or waits for the pipe, so these messages are all the front end's.
    *messages = fs::read(&log).unwrap_or_default();
    let mlir = opened.map(|file| file.and_then(|file| pipe.read(file)));
    let status = flang.kill().and_then(|()| flang.wait());

    match mlir {
        None => Err(Error::failed(
            command.get_program(),
            status.cannot("wait for", command.get_program())?,
        )),
        Some(_) if String::from_utf8_lossy(messages).contains(PASSES_FAILED) => {
            Err(Error::failed(command.get_program(), "in its own passes"))
        }
        Some(mlir) => mlir.cannot("read", &pipe.path),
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

    /// Opens the pipe once `child` has, or gives nothing if it exits first.
    fn wait_for_writer(&self, child: &mut Child) -> Option<io::Result<File>> {
        let (opened, first) = mpsc::channel();
        let (exited, path, mut stdout) = (opened.clone(), self.path.clone(), child.stdout.take()?);
        thread::spawn(move || opened.send(Some(File::open(path))));
        thread::spawn(move || {
            let _ = io::copy(&mut stdout, &mut io::stdout());
            exited.send(None)
        });
        first.recv().ok()?
    }

    fn read(&self, mut file: File) -> io::Result<Vec<u8>> {
        io::copy(&mut (&mut file).take(self.padding), &mut io::sink())?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map(|_| bytes)
    }
}
