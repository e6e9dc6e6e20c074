//! Compiled programs print what the oracle says.

use std::fs;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::slice;

use libtest_mimic::{Failed, Trial};
use omplower::{OptLevel, Options, Target};
use omplower_testgen::{Program, module, programs};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{TestCaseError, TestRunner};

use crate::support::{self, Finished, Outcome, Tool, run, succeed, trial};
use crate::{LEVELS, config, target};

/// How many programs run by default.
pub const PROGRAMS: u32 = 1500;

/// How many programs share an executable, and so the cost of starting clang and the linker.
const BATCH: usize = 100;

/// The environment of each run. From five threads on, libomp reduces along a tree.
const RUNS: [&str; 3] = [
    "OMP_NUM_THREADS=1 OMP_CANCELLATION=true OMP_SCHEDULE=guided",
    "OMP_NUM_THREADS=2 OMP_CANCELLATION=false OMP_SCHEDULE=static,3 OMP_MAX_ACTIVE_LEVELS=2",
    "OMP_NUM_THREADS=5 OMP_CANCELLATION=true OMP_SCHEDULE=nonmonotonic:dynamic",
];

/// A way to get from our output to a running program.
#[derive(Clone, Copy)]
struct Backend {
    name: &'static str,
    tools: &'static [Tool],
    emulated: bool,
    clang_level: &'static str,
    /// It takes one in this many of the programs.
    sample: usize,
}

pub fn trials() -> Vec<Trial> {
    let native = Backend {
        name: "native",
        tools: support::NATIVE,
        emulated: false,
        clang_level: "-O0",
        sample: 1,
    };
    let backends = [
        native,
        Backend { name: "optimised_by_clang", clang_level: "-O2", sample: 15, ..native },
        Backend { name: "aarch64", tools: support::AARCH64, emulated: true, sample: 15, ..native },
    ];
    let test = |it: Backend| trial(format!("results::{}", it.name), it.tools, move || it.test());
    backends.map(test).into()
}

/// What went wrong in a batch.
struct Failure {
    /// How many of its programs gave the right result first.
    passed: usize,
    message: String,
}

impl<E: Into<Failed>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { passed: 0, message: error.into().message().unwrap_or_default().to_owned() }
    }
}

impl Backend {
    fn test(self) -> Outcome {
        let mut runner = TestRunner::new(config(PROGRAMS));
        let mut left = (runner.config().cases as usize).div_ceil(self.sample);
        while left > 0 {
            let trees = (0..left.min(BATCH)).map(|_| programs().new_tree(&mut runner));
            let trees = trees.collect::<Result<Vec<_>, _>>()?;
            let batch: Vec<Program> = trees.iter().map(ValueTree::current).collect();
            for level in LEVELS {
                let Err(Failure { passed, message }) = self.agrees(&batch, level, 1) else {
                    continue;
                };
                eprintln!("shrinking after {message}");
                // A race may not show in every run.
                let alone = |program| {
                    let outcome = self.agrees(slice::from_ref(&program), level, 5);
                    outcome.map_err(|failure| TestCaseError::fail(failure.message))
                };
                for tree in trees.into_iter().skip(passed) {
                    runner.run_one(tree, alone)?;
                }
                return Err(format!("no program fails alone\n{message}").into());
            }
            left -= batch.len();
        }
        Ok(())
    }

    /// Runs the programs `times` times in each environment. A module that fails is kept in a file.
    fn agrees(self, programs: &[Program], level: OptLevel, times: usize) -> Result<(), Failure> {
        let target = if self.emulated { target("aarch64") } else { Target::host()? };
        let folder = tempfile::tempdir()?;
        let outcome = self.build(programs, &target, level, folder.path()).and_then(|executable| {
            RUNS.repeat(times)
                .iter()
                .try_for_each(|settings| self.run(&executable, settings, programs))
        });
        outcome.or_else(|Failure { passed, message }| {
            let name = format!("{}-{}.omp", self.name, programs.len());
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
            fs::write(&kept, module(programs, &target).to_string())?;
            Err(Failure { passed, message: format!("{} at -{level:?}: {message}", kept.display()) })
        })
    }

    fn build(
        self,
        programs: &[Program],
        target: &Target,
        opt_level: OptLevel,
        folder: &Path,
    ) -> Result<PathBuf, Failure> {
        let options = Options { target: Some(target.clone()), opt_level, ..Options::default() };
        let compiled = catch_unwind(|| omplower::compile(module(programs, target), &options));
        let [assembly, executable] = ["programs.ll", "programs"].map(|name| folder.join(name));
        fs::write(&assembly, compiled.map_err(|_| "the compiler panics")??.text)?;
        let mut build = support::omplower();
        build.args(["build", self.clang_level]).arg(&assembly).arg("-o").arg(&executable);
        succeed(if self.emulated { support::target_aarch64(&mut build) } else { &mut build })?;
        Ok(executable)
    }

    fn run(self, executable: &Path, settings: &str, programs: &[Program]) -> Result<(), Failure> {
        let mut command = if self.emulated {
            support::emulate_aarch64(executable)
        } else {
            Command::new(executable)
        };
        command.envs([("OMP_WAIT_POLICY", "passive"), ("KMP_TEAMS_THREAD_LIMIT", "6")]);
        command.env("KMP_WARNINGS", "off");
        command.envs(settings.split(' ').filter_map(|setting| setting.split_once('=')));
        let Finished { status, stdout, stderr, .. } = run(&mut command)?;
        let is_right = |(program, line): &(&Program, &str)| program.expected().to_string() == *line;
        let passed = programs.iter().zip(stdout.lines()).take_while(is_right).count();
        if passed == programs.len() && status.success() {
            return Ok(());
        }
        let message = format!("with {settings}, program {passed} fails ({status})\n{stderr}");
        Err(Failure { passed, message })
    }
}
