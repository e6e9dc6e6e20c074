//! What Meson, and so f2py, expects of a compiler, and flang 22 does not do.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use super::compilation::Compilation;
use crate::Result;
use crate::error::Context;
use crate::plan::{Job, Plan};
use crate::session::Session;

/// Meson takes flang for a clang, and gives these to each of its checks. flang's driver obeys what
/// concerns it, and its compiler would refuse them.
pub const CLANGS_WARNINGS: [&str; 5] = [
    "-Werror=attributes",
    "-Werror=ignored-optimization-argument",
    "-Werror=implicit-function-declaration",
    "-Werror=unknown-warning-option",
    "-Werror=unused-command-line-argument",
];

/// Answers `-print-search-dirs` as GCC does. Meson gives the folders to a C compiler that links Fortran.
pub fn print_search_dirs(flang: &Path, args: &[OsString], session: &mut Session) -> Result {
    let targets = args.iter().filter(|arg| arg.as_bytes().starts_with(b"--target=")).cloned();
    let link: Vec<_> = targets.chain(["-fopenmp".into(), "-lm".into()]).collect();
    let plan = Plan::new(flang, &link, session)?;
    let folders: Vec<_> = plan.jobs.iter().flat_map(Job::library_folders).collect();
    let folders: Vec<_> = folders.iter().map(|folder| folder.as_os_str().as_bytes()).collect();
    print(&[b"libraries: =".as_slice(), &folders.join(&b':'), b"\n"].concat())
}

/// Whether `compilation` could be one by which Meson reads a macro, such as `_OPENMP`.
pub fn prints_bare_text(compilation: &Compilation) -> bool {
    let job = &compilation.job;
    job.has("-E") && job.has("-P") && job.value("-o").is_some_and(|output| output == "-")
}

/// Meson looks for a string at the start of a line, and flang indents every line for fixed form.
/// No Fortran starts with a string, so those lines can go back.
pub fn preprocess(compilation: &Compilation, session: &mut Session) -> Result {
    let mut command = compilation.command();
    let ran = session.capture(command.stdout(Stdio::piped()))?;
    let mut text = Vec::new();
    for line in ran.stdout.split_inclusive(|&byte| byte == b'\n') {
        let unindented = line.trim_ascii_start();
        text.extend(if unindented.starts_with(b"\"") { unindented } else { line });
    }
    print(&text)?;
    session.conclude(&command, &ran)
}

/// Writes what a flag has asked for to standard output, as flang would.
fn print(text: &[u8]) -> Result {
    let mut out = io::stdout().lock();
    match out.write_all(text).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.cannot("write", "<stdout>"),
    }
}
