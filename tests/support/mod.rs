//! What the test programs share: finding tools, and running commands within a time limit.

#![allow(dead_code, reason = "each test program uses a part")]

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, fmt};

use libtest_mimic::{Arguments, Failed, Trial};
use wait_timeout::ChildExt;

/// Far longer than any test needs on a busy machine, so that only a hang reaches it.
const TIME_LIMIT: Duration = Duration::from_secs(90);

pub const OMPLOWER: &str = env!("CARGO_BIN_EXE_omplower");

pub type Outcome<T = ()> = Result<T, Failed>;

/// Something outside the workspace that a test needs.
#[derive(Clone, Copy, Debug)]
pub enum Tool {
    /// A program on the search path.
    Program(&'static str),
    /// A file that `clang-22` has among its own.
    ClangFile(&'static str),
    /// A file of Debian's arm64 packages, in the [`cache`].
    Arm64File(&'static str),
    /// A program of `scripts/build-systems.txt`, in the [`cache`].
    BuildSystem(&'static str),
}

pub const CLANG: Tool = Tool::Program("clang-22");
pub const FLANG: Tool = Tool::Program("flang-22");
pub const LLVM_AS: Tool = Tool::Program("llvm-as-22");
pub const LIBOMP: Tool = Tool::ClangFile("lib/libomp.so");
const ARM64_LIBOMP: Tool = Tool::Arm64File("usr/lib/aarch64-linux-gnu/libomp.so.5");
const ARM64_FLANG_RT: Tool = Tool::Arm64File(
    "usr/lib/llvm-22/lib/clang/22/lib/aarch64-unknown-linux-gnu/libflang_rt.runtime.a",
);

/// For `omplower build` and `omplower run`.
pub const NATIVE: &[Tool] = &[CLANG, LIBOMP];
/// For `omplower fc`.
pub const FORTRAN: &[Tool] = &[FLANG, CLANG, LIBOMP];
/// For [`target_aarch64`] and [`emulate_aarch64`].
pub const AARCH64: &[Tool] = &[
    CLANG,
    Tool::Program("aarch64-linux-gnu-gcc"),
    Tool::Program("qemu-aarch64"),
    ARM64_LIBOMP,
    ARM64_FLANG_RT,
];
/// For `-fsanitize=thread`.
pub const SANITIZER: &[Tool] = &[
    CLANG,
    LIBOMP,
    Tool::ClangFile("lib/libarcher.so"),
    Tool::ClangFile("lib/clang/22/lib/linux"),
];

impl Tool {
    pub fn find(self) -> Option<PathBuf> {
        let path = match self {
            Self::Program(name) => which::which(name).ok()?,
            Self::ClangFile(file) => {
                CLANG.find()?.canonicalize().ok()?.ancestors().nth(2)?.join(file)
            }
            Self::Arm64File(file) => cache()?.join("arm64").join(file),
            Self::BuildSystem(name) => cache()?.join("build-systems/bin").join(name),
        };
        path.exists().then_some(path)
    }

    /// A command for a program, which [`trial`] has made sure of.
    pub fn command(self) -> Command {
        Command::new(self.find().expect("the test lists its tools"))
    }
}

/// Where `scripts/test.sh` puts what it does not install for the whole system.
fn cache() -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    Some(cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("omplower"))
}

/// A test that is ignored if a tool is missing, or with `OMPLOWER_REQUIRE_TOOLS` set, fails.
pub fn trial(
    name: impl Into<String>,
    tools: &[Tool],
    test: impl FnOnce() -> Outcome + Send + 'static,
) -> Trial {
    match tools.iter().copied().find(|tool| tool.find().is_none()) {
        None => Trial::test(name, test),
        Some(tool) => Trial::test(name, move || Err(format!("missing: {tool:?}").into()))
            .with_ignored_flag(env::var_os("OMPLOWER_REQUIRE_TOOLS").is_none()),
    }
}

/// The `main` of a test program.
pub fn run_trials(trials: Vec<Trial>) -> ! {
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// A path within the repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files with that extension at any depth in a folder of the repository, in order.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(repository(folder)).sort_by_file_name();
    let paths = entries.into_iter().flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension() == Some(OsStr::new(extension))).collect()
}

/// The command under test.
pub fn omplower() -> Command {
    Command::new(OMPLOWER)
}

/// Makes `omplower build` or `omplower fc` compile and link for AArch64.
pub fn target_aarch64(command: &mut Command) -> &mut Command {
    let libraries = [("OMPLOWER_LIBOMP", ARM64_LIBOMP), ("OMPLOWER_FLANG_RT", ARM64_FLANG_RT)];
    let found = libraries.into_iter().filter_map(|(name, file)| Some((name, file.find()?)));
    command.arg("--target=aarch64-linux-gnu").envs(found)
}

/// A command that runs an AArch64 program.
pub fn emulate_aarch64(executable: &Path) -> Command {
    let mut command = Command::new("qemu-aarch64");
    command.args(["-L", "/usr/aarch64-linux-gnu"]).arg(executable);
    command
}

/// What a command did.
pub struct Finished {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end. Only a hang, or a failure to start, is an error.
pub fn run(command: &mut Command) -> Outcome<Finished> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let Some(status) = child.wait_timeout(TIME_LIMIT)? else {
        child.kill()?;
        child.wait()?;
        return Err(format!("{command:?} hangs").into());
    };
    let text = |mut file: std::fs::File| -> Outcome<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let command = format!("{command:?}");
    Ok(Finished { command, status, stdout: text(stdout)?, stderr: text(stderr)? })
}

/// Runs a command that must exit with status 0.
pub fn succeed(command: &mut Command) -> Outcome<Finished> {
    run(command)?.exits(0)
}

impl Finished {
    /// Fails, and shows all that happened, unless `holds`.
    pub fn require(self, holds: impl FnOnce(&Self) -> bool, wanted: &str) -> Outcome<Self> {
        if holds(&self) { Ok(self) } else { Err(format!("expected {wanted}\n{self}").into()) }
    }

    pub fn exits(self, code: i32) -> Outcome<Self> {
        self.require(|it| it.status.code() == Some(code), &format!("exit status {code}"))
    }

    /// Requires `text` on either stream.
    pub fn says(self, text: &str) -> Outcome<Self> {
        self.require(
            |it| it.stdout.contains(text) || it.stderr.contains(text),
            &format!("{text:?}"),
        )
    }

    /// Requires an empty standard error.
    pub fn quietly(self) -> Outcome<Self> {
        self.require(|it| it.stderr.is_empty(), "no messages")
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(f, "{command}\n{status}\n--- stdout\n{stdout:.4000}--- stderr\n{stderr:.4000}")
    }
}
