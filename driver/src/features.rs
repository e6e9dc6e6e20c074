//! Asks clang which processor its arguments name, and which features they turn on.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use omplower_ir::{Arch, Target};

use crate::error::Context;
use crate::session::Session;
use crate::{Result, libraries};

/// The argument that has clang compile for the processor of `target`, if that names one.
pub fn cpu_flag(target: &Target) -> Option<OsString> {
    let flag = match target.arch() {
        Arch::X86_64 => "-march",
        Arch::Aarch64 => "-mcpu",
    };
    Some(format!("{flag}={}", target.cpu()?).into())
}

/// `target` with the processor and the features that `clang` gives a C function under `args`.
pub fn of_clang(
    target: Target,
    clang: &Path,
    args: &[OsString],
    session: &Session,
) -> Result<Target> {
    let source = session.workspace.path("features.c");
    fs::write(&source, "void f(void) {}\n").cannot("write", &source)?;
    let mut command = Command::new(clang);
    command.args(libraries::target_flag(&target)).arg(&source).args(args);
    // If clang objects to the arguments, it will say so when it builds the program.
    let output =
        session.capture(command.args(["-S", "-emit-llvm", "-o", "-"]).stdout(Stdio::piped()))?;
    let assembly = String::from_utf8_lossy(&output.stdout);
    let setting =
        |key: &str| Some(assembly.split_once(&format!(r#""{key}"=""#))?.1.split_once('"')?.0);
    let target = target.with_features(setting("target-features").unwrap_or_default());
    let names_cpu = |arg: &OsString| {
        [b"-march=".as_slice(), b"-mcpu="].iter().any(|it| arg.as_encoded_bytes().starts_with(it))
    };
    let cpu = setting("target-cpu").filter(|_| args.iter().any(names_cpu));
    // The features say enough of a processor that is newer than we know.
    Ok(cpu.and_then(|cpu| target.clone().with_cpu(cpu).ok()).unwrap_or(target))
}
