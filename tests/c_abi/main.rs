//! Calls between our code and clang's, in both directions, with generated signatures.
//!
//! For each signature there are two callers and two callees, one of each in either language. They
//! fill and check their values through C functions, so the layout of every type is tested too.

mod c;
mod ours;
mod signatures;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::process::Command;

use omplower::ir::{Arch, Os};
use omplower::{Options, Target};
use support::{CLANG, Outcome, Tool, succeed};

const SIGNATURES: usize = 100;

/// A target, the clang that compiles our side, and a feature that both sides have. The C side is
/// always the newest clang's.
const RUNS: [(&str, &str, Option<&str>); 8] = [
    ("x86_64-unknown-linux-gnu", "clang-22", None),
    ("x86_64-unknown-linux-gnu", "clang-16", None),
    ("aarch64-unknown-linux-gnu", "clang-22", None),
    ("x86_64-apple-macosx", "clang-22", None),
    ("arm64-apple-macosx", "clang-22", None),
    ("x86_64-unknown-linux-gnu", "clang-22", Some("avx")),
    ("x86_64-unknown-linux-gnu", "clang-22", Some("avx512f")),
    ("x86_64-apple-macosx", "clang-22", Some("avx")),
];

fn main() {
    let emulator = [Tool::Program("aarch64-linux-gnu-gcc"), Tool::Program("qemu-aarch64")];
    let processor = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let has = |feature| processor.split_whitespace().any(|word| word == feature);
    let trials = RUNS.into_iter().zip(1..).map(|((triple, clang, feature), seed)| {
        let target: Target = triple.parse().expect("the target is supported");
        let target = target.with_features(&feature.map(|it| format!("+{it}")).unwrap_or_default());
        let name = [triple, clang].into_iter().chain(feature).collect::<Vec<_>>().join("::");
        let mut tools = vec![CLANG, Tool::Program(clang)];
        tools.extend(emulator.iter().filter(|_| target.arch() == Arch::Aarch64));
        let trial =
            support::trial(name, &tools, move || calls_agree(&target, clang, feature, seed));
        if feature.is_none_or(has) { trial } else { trial.with_ignored_flag(true) }
    });
    support::run_trials(trials.collect());
}

fn calls_agree(target: &Target, clang: &str, feature: Option<&str>, seed: u64) -> Outcome {
    let folder = tempfile::tempdir()?;
    let suite = signatures::generate(seed, SIGNATURES, target);
    fs::write(folder.path().join("theirs.c"), c::program(&suite))?;
    let options = Options { target: Some(target.clone()), ..Options::default() };
    let output = omplower::compile(ours::module(&suite), &options)?;
    fs::write(folder.path().join("ours.ll"), output.text)?;

    // Code that follows Apple's convention runs on Linux, once it is in an ELF file.
    let format = if target.os() == Os::MacOs { "-elf" } else { "" };
    let flags =
        [&format!("--target={}{format}", target.triple()), "-O1", "-fno-stack-protector", "-c"];
    succeed(Command::new(clang).current_dir(&folder).args(flags).arg("ours.ll"))?;
    succeed(
        CLANG
            .command()
            .current_dir(&folder)
            .args(flags)
            .args(feature.map(|it| format!("-m{it}")))
            .arg("theirs.c"),
    )?;

    let both = folder.path().join("both");
    let (linux, mut run) = match target.arch() {
        Arch::X86_64 => ("--target=x86_64-linux-gnu", Command::new(&both)),
        Arch::Aarch64 => ("--target=aarch64-linux-gnu", support::emulate_aarch64(&both)),
    };
    succeed(
        CLANG.command().current_dir(&folder).args([linux, "ours.o", "theirs.o", "-o"]).arg(both),
    )?;
    succeed(&mut run)?.says(&format!("{} values checked", suite.checks()))?;
    Ok(())
}
