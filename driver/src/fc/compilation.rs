//! A job of flang's compiler proper, `flang -fc1`, in a form that is easy to vary.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use omplower_ir::{Arch, Target};

use super::meson::CLANGS_WARNINGS;
use crate::plan::Job;

/// The actions that go through LLVM.
const CODE_ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];
const LIBMVEC: &str = "-fveclib=libmvec";
const DWARF_VERSION: &str = "-dwarf-version=";

#[derive(Clone)]
pub struct Compilation {
    /// Everything but the input. Where flags conflict, the last wins.
    pub job: Job,
    /// The name of the input's language, for `-x`.
    pub language: OsString,
    pub input: PathBuf,
    /// Kept out of `job`, since flang would state it in an operation that we do not import.
    pub dwarf_version: Option<u8>,
}

impl Compilation {
    /// `job`, if it reads Fortran.
    pub fn of_fortran(job: &Job) -> Option<Self> {
        let [flags @ .., x, language, input] = &job.args[..] else { return None };
        if !job.has("-fc1") || x != "-x" || !language.to_str()?.starts_with("f95") {
            return None;
        }
        // Debian keeps `omp_lib.h` with the intrinsic modules, where `include` does not look. They
        // stay intrinsic only if the folder is spelt as flang spells it.
        let headers = job.program.with_file_name("../include/flang/");
        let dwarf_version =
            job.joined(DWARF_VERSION).last().and_then(|it| it.to_str()?.parse().ok());
        let flags = flags.iter().filter(|flag| !is_withheld(flag));
        let args = flags.map(nearest_level).chain(["-I".into(), headers.into()]).collect();
        let job = Job { program: job.program.clone(), args };
        Some(Self { job, language: language.clone(), input: input.into(), dwarf_version })
    }

    pub fn makes_code(&self) -> bool {
        CODE_ACTIONS.iter().any(|action| self.job.has(action))
    }

    pub fn optimises(&self) -> bool {
        self.job.joined("-O").last().is_some_and(|level| level != "0")
    }

    /// Whether mathematical functions may be less exact. flang leaves `afn` off its calls of `erf`
    /// and some others, so that flag does not tell.
    pub fn approximates(&self) -> bool {
        [LIBMVEC, "-ffast-math", "-fapprox-func"].iter().any(|flag| self.job.has(flag))
    }

    /// Whether another library of vector functions is named, or `NoLibrary`.
    pub fn declines_libmvec(&self) -> bool {
        self.job.joined("-fveclib=").last().is_some_and(|library| library != "libmvec")
    }

    /// LLVM 22 calls libmvec's functions for AVX2 even from code that has no such registers, and
    /// so gets wrong results.
    fn would_miscall_libmvec(&self) -> bool {
        let value = |flag| self.job.value(flag)?.to_str();
        let target = value("-triple").and_then(|triple| triple.parse::<Target>().ok());
        let Some(target) = target.filter(|it| it.arch() == Arch::X86_64) else { return false };
        let named = value("-target-cpu").and_then(|cpu| target.clone().with_cpu(cpu).ok());
        let pairs = self.job.args.windows(2).filter(|pair| pair[0] == "-target-feature");
        let features: Vec<&str> = pairs.filter_map(|pair| pair[1].to_str()).collect();
        named.unwrap_or(target).with_features(&features.join(",")).x86_vector_bytes(None) < 32
    }

    pub fn has_debug_info(&self) -> bool {
        self.job.joined("-debug-info-kind=").next().is_some()
    }

    /// The same job, with another action in place of making code.
    pub fn with_action(&self, action: &str) -> Self {
        let mut changed = self.clone();
        let is_action = |arg: &&mut OsString| CODE_ACTIONS.iter().any(|known| *arg == known);
        changed.job.args.iter_mut().filter(is_action).for_each(|arg| *arg = action.into());
        changed
    }

    /// The job that makes the same output, with the same options, from LLVM assembly.
    pub fn back_end(&self, assembly: PathBuf) -> Self {
        let mut job = self.job.clone();
        // These would only repeat the front end's warnings.
        let front_end_flags = [b"-fopenmp".as_slice(), b"-fopenacc"];
        job.args
            .retain(|arg| !front_end_flags.iter().any(|it| arg.as_encoded_bytes().starts_with(it)));
        if self.would_miscall_libmvec() {
            job.args.retain(|arg| arg != LIBMVEC);
        }
        Self { job, language: "ir".into(), input: assembly, ..*self }
    }

    /// The job that goes on from the high-level MLIR at `path`.
    pub fn resumed(&self, path: PathBuf) -> Self {
        let mut job = self.back_end(PathBuf::new()).job;
        // Without either, flang would leave `workshare` as it is.
        let is_simd_only = self.job.has("-fopenmp-simd") && !self.job.has("-fopenmp");
        job.args.push(if is_simd_only { "-fopenmp-simd" } else { "-fopenmp" }.into());
        Self { job, language: "mlir".into(), input: path, ..*self }
    }

    pub fn command(&self) -> Command {
        let mut command = self.job.command();
        command.arg("-x").arg(&self.language).arg(&self.input);
        command
    }
}

fn is_withheld(flag: &OsString) -> bool {
    let flag = flag.to_string_lossy();
    flag.starts_with(DWARF_VERSION) || CLANGS_WARNINGS.contains(&&*flag)
}

/// flang's driver passes on levels that its compiler refuses or warns of. These are the nearest that it takes.
fn nearest_level(flag: &OsString) -> OsString {
    match flag.to_str() {
        Some("-Og") => "-O1".into(),
        Some("-Os" | "-Oz") => "-O2".into(),
        Some("-debug-info-kind=constructor" | "-debug-info-kind=line-directives-only") => {
            "-debug-info-kind=line-tables-only".into()
        }
        _ => flag.clone(),
    }
}
