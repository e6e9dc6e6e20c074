//! Writes results, so that a file is replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::driver;
use nix::unistd::{AccessFlags, access};

use super::Result;
use super::input::is_standard_stream;
use super::report::Context;

/// The permissions of a new file, before the user's mask.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Plain = 0o666,
    Executable = 0o777,
}

/// Writes to standard output.
pub fn print(bytes: &[u8]) -> Result {
    write(Path::new("-"), &[bytes], Mode::Plain)
}

/// Writes `pieces` to the file that `path` leads to, or for `-`, to standard output.
pub fn write(path: &Path, pieces: &[impl AsRef<[u8]>], mode: Mode) -> Result {
    if is_standard_stream(path) {
        return ignore_closed_pipe(write_all(io::stdout().lock(), pieces))
            .cannot("write", "<stdout>");
    }
    let written = match replaceable_file(path) {
        Some(file) => replace(&file, pieces, mode),
        None => File::options().append(true).open(path).and_then(|out| write_all(out, pieces)),
    };
    ignore_closed_pipe(written).cannot("write", path)
}

fn write_all(mut out: impl Write, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    pieces.iter().try_for_each(|piece| out.write_all(piece.as_ref()))?;
    out.flush()
}

/// Fails if writing `output` would destroy `input`, under whatever names the two go.
pub fn refuse_overwriting(input: &Path, output: &Path) -> Result {
    let input = if is_standard_stream(input) { Path::new("/dev/stdin") } else { input };
    let output = if is_standard_stream(output) { Path::new("/dev/stdout") } else { output };
    Ok(driver::refuse_overwriting(input, output)?)
}

/// Where the symbolic links from `path` end, unless that is a device, a pipe or an open stream.
fn replaceable_file(path: &Path) -> Option<PathBuf> {
    let is_regular = match fs::metadata(path) {
        Ok(metadata) => metadata.is_file(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    if !is_regular || path.starts_with("/dev/fd") || path.starts_with("/proc") {
        return None;
    }
    match fs::read_link(path) {
        Ok(link) => replaceable_file(&path.parent()?.join(link)),
        Err(_) => Some(path.to_owned()),
    }
}

fn replace(path: &Path, pieces: &[impl AsRef<[u8]>], mode: Mode) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .prefix(".omplower")
        .make_in(path.parent().unwrap_or(path), |name| create(name, mode))?;
    if let (Ok(old), Mode::Plain) = (fs::metadata(path), mode) {
        access(path, AccessFlags::W_OK)?;
        file.as_file().set_permissions(old.permissions())?;
    }
    write_all(&mut file, pieces)?;
    file.persist(path)?;
    Ok(())
}

fn create(path: &Path, mode: Mode) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(mode as u32).open(path)
}

/// A reader that has seen enough, such as `head`, is no failure.
fn ignore_closed_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
