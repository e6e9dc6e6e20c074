//! Compiled programs print what the oracle says.

use std::fs;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::slice;

use libtest_mimic::{Failed, Trial};
use omplower::{OptLevel, Options, Target};
use omplower_testgen::{Program, programs, two_modules};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{TestCaseError, TestRunner};

use crate::support::{self, Finished, Outcome, Tool, run, succeed, trial};
use crate::{LEVELS, config, target};

/// How many programs run by default.
pub const PROGRAMS: u32 = 1500;

/// How many programs share an executable, and so the cost of starting clang and the linker.
const BATCH: usize = 100;

/// The environment of every run. The stacks are as small as the programs allow, and workers keep
/// their own rounding mode, as they always do on AArch64.
const ALWAYS: &str = "OMP_WAIT_POLICY=passive KMP_TEAMS_THREAD_LIMIT=6 KMP_WARNINGS=off \
    OMP_STACKSIZE=512K KMP_INHERIT_FP_CONTROL=false";

/// Runs its arguments with a small stack for the first thread, too.
const WITH_SMALL_STACK: &str = r#"ulimit -s 2048 && exec "$@""#;

/// The environment of each run. From five threads on, libomp changes its methods.
const RUNS: [&str; 3] = [
    "OMP_NUM_THREADS=1 OMP_CANCELLATION=true OMP_SCHEDULE=guided",
    "OMP_NUM_THREADS=2 OMP_CANCELLATION=false OMP_SCHEDULE=static,3 OMP_MAX_ACTIVE_LEVELS=2",
    "OMP_NUM_THREADS=5 OMP_CANCELLATION=true OMP_SCHEDULE=nonmonotonic:dynamic",
];

const MODULES: [&str; 2] = ["main", "library"];

/// A way to get from our output to a running program.
#[derive(Clone, Copy)]
struct Backend {
    name: &'static str,
    tools: &'static [Tool],
    emulated: bool,
    clang_level: &'static str,
    /// It runs this many times fewer programs.
    sample: usize,
    takes: fn(&Program) -> bool,
}

pub fn trials() -> Vec<Trial> {
    let native = Backend {
        name: "native",
        tools: support::NATIVE,
        emulated: false,
        clang_level: "-O0",
        sample: 1,
        takes: |_| true,
    };
    let backends = [
        native,
        Backend {
            name: "optimised_by_clang",
            clang_level: "-O2",
            sample: 10,
            takes: tempts_llvm,
            ..native
        },
        Backend { name: "aarch64", tools: support::AARCH64, emulated: true, sample: 15, ..native },
    ];
    let test = |it: Backend| trial(format!("results::{}", it.name), it.tools, move || it.test());
    backends.map(test).into()
}

/// Whether the program makes promises that LLVM may act on, or has a large frame that it may inline.
fn tempts_llvm(program: &Program) -> bool {
    let text = format!("{program:?}");
    text.contains("noalias") || text.contains("memset")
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
            let mut trees = Vec::new();
            while trees.len() < left.min(BATCH) {
                let tree = programs().new_tree(&mut runner)?;
                trees.extend((self.takes)(&tree.current()).then_some(tree));
            }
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

    /// Runs the programs `times` times in each environment. Modules that fail are kept in files.
    fn agrees(self, programs: &[Program], level: OptLevel, times: usize) -> Result<(), Failure> {
        let target = if self.emulated { target("aarch64") } else { Target::host()? };
        let folder = tempfile::tempdir()?;
        let outcome = self.build(programs, &target, level, folder.path()).and_then(|executable| {
            RUNS.repeat(times)
                .iter()
                .try_for_each(|settings| self.run(&executable, settings, programs))
        });
        outcome.or_else(|Failure { passed, message }| {
            let name = format!("{}-{}", self.name, programs.len());
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
            fs::create_dir_all(&kept)?;
            for (name, module) in MODULES.iter().zip(two_modules(programs, &target)) {
                fs::write(kept.join(name).with_extension("omp"), module.to_string())?;
            }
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
        let (executable, mut build) = (folder.join("programs"), support::omplower());
        build.args(["build", self.clang_level, "-o"]).arg(&executable);
        for (name, module) in MODULES.iter().zip(two_modules(programs, target)) {
            let compiled = catch_unwind(|| omplower::compile(module, &options));
            let assembly = folder.join(name).with_extension("ll");
            fs::write(&assembly, compiled.map_err(|_| "the compiler panics")??.text)?;
            build.arg(assembly);
        }
        succeed(if self.emulated { support::target_aarch64(&mut build) } else { &mut build })?;
        Ok(executable)
    }

    fn run(self, executable: &Path, settings: &str, programs: &[Program]) -> Result<(), Failure> {
        let bare = if self.emulated {
            support::emulate_aarch64(executable)
        } else {
            Command::new(executable)
        };
        let mut command = Command::new("sh");
        command.args(["-c", WITH_SMALL_STACK, "sh"]).arg(bare.get_program()).args(bare.get_args());
        let all = ALWAYS.split(' ').chain(settings.split(' '));
        command.envs(all.filter_map(|setting| setting.split_once('=')));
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
