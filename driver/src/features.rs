//! Asks clang which features of the processor its arguments turn on.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use omplower_ir::{Arch, Target};

use crate::error::Context;
use crate::session::Session;
use crate::{Result, libraries};

/// `target` with the features that `clang` gives a C function under `args`.
pub fn of_clang(
    target: Target,
    clang: &Path,
    args: &[OsString],
    session: &Session,
) -> Result<Target> {
    if target.arch() != Arch::X86_64 {
        return Ok(target);
    }
    let source = session.workspace.path("features.c");
    fs::write(&source, "void f(void) {}\n").cannot("write", &source)?;
    let mut command = Command::new(clang);
    command.args(libraries::target_flag(&target)).arg(&source).args(args);
    // If clang objects to the arguments, it will say so when it builds the program.
    let output =
        session.capture(command.args(["-S", "-emit-llvm", "-o", "-"]).stdout(Stdio::piped()))?;
    let assembly = String::from_utf8_lossy(&output.stdout);
    let features =
        assembly.split_once(r#""target-features"=""#).and_then(|it| it.1.split_once('"'));
    Ok(target.with_features(features.map_or("", |it| it.0)))
}
