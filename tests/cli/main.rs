//! Uses the command as people and Makefiles do.

/// Lists test functions that need the same tools.
macro_rules! trials {
    ($tools:expr; $($test:ident),* $(,)?) => {
        vec![$({
            let name = concat!(module_path!(), "::", stringify!($test)).trim_start_matches("cli::");
            crate::support::trial(name, &$tools, || $test(&crate::Folder::new()?))
        }),*]
    };
}

mod build_systems;
mod directives;
mod drop_in;
mod executable;
mod files;
mod fortran;
mod guests;
mod library;
mod maths;
mod processors;
mod refusals;
mod repairs;
#[path = "../support/mod.rs"]
mod support;
mod text;
mod unloading;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{Finished, Outcome};
use tempfile::TempDir;

/// A name that survives only if nothing treats it as shell or LLVM text.
const ODD_NAME: &str = "a \"b\" 'c';$d\\é";
const PI: &str = include_str!("../../examples/pi.omp");
const MLIR: &str = r#""builtin.module"() ({
  "llvm.func"() <{function_type = !llvm.func<void ()>, sym_name = "meet"}> ({
    "omp.barrier"() : () -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()
}) {llvm.target_triple = "x86_64-pc-linux-gnu"} : () -> ()
"#;

fn main() {
    let all = [
        text::trials(),
        files::trials(),
        executable::trials(),
        unloading::trials(),
        guests::trials(),
        fortran::trials(),
        processors::trials(),
        maths::trials(),
        repairs::trials(),
        refusals::trials(),
        directives::trials(),
        drop_in::trials(),
        build_systems::trials(),
        library::trials(),
    ];
    support::run_trials(all.into_iter().flatten().collect());
}

/// An empty working folder, with an empty folder beside it for temporary files.
struct Folder {
    work: TempDir,
    temporary: TempDir,
}

impl Folder {
    fn new() -> Outcome<Self> {
        Ok(Self { work: TempDir::new()?, temporary: TempDir::new()? })
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.work.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Outcome {
        fs::create_dir_all(self.path(name).with_file_name(""))?;
        Ok(fs::write(self.path(name), content)?)
    }

    fn read(&self, name: &str) -> Outcome<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    /// The names of the working folder's files, in order, once no temporary file is left.
    fn listing(&self) -> Outcome<Vec<String>> {
        assert_eq!(fs::read_dir(&self.temporary)?.count(), 0, "temporary files are left");
        let entries = fs::read_dir(&self.work)?.flatten();
        let mut names: Vec<_> = entries.map(|it| it.file_name().display().to_string()).collect();
        names.sort();
        Ok(names)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.work).env("TMPDIR", self.temporary.path());
        command.env("OMP_WAIT_POLICY", "passive").env("OMP_NUM_THREADS", "3");
        command
    }

    /// The command under test, with the words of `args`.
    fn omplower(&self, args: &str) -> Command {
        let mut command = self.command(support::OMPLOWER);
        command.args(args.split_whitespace());
        command
    }

    fn run(&self, args: &str) -> Outcome<Finished> {
        support::run(&mut self.omplower(args))
    }

    /// Runs the command under test with `input` as its standard input.
    fn pipe(&self, input: &str, args: &str) -> Outcome<Finished> {
        self.write("stdin", input)?;
        support::run(self.omplower(args).stdin(fs::File::open(self.path("stdin"))?))
    }

    /// Runs a program that has been built here, and gives its standard output.
    fn execute(&self, name: &str) -> Outcome<String> {
        Ok(support::succeed(&mut self.command(self.path(name)))?.stdout)
    }
}
