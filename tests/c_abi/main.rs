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

/// A target, and the clang that compiles our side. The C side is always the newest clang's.
const RUNS: [(&str, &str); 5] = [
    ("x86_64-unknown-linux-gnu", "clang-22"),
    ("x86_64-unknown-linux-gnu", "clang-16"),
    ("aarch64-unknown-linux-gnu", "clang-22"),
    ("x86_64-apple-macosx", "clang-22"),
    ("arm64-apple-macosx", "clang-22"),
];

fn main() {
    let emulator = [Tool::Program("aarch64-linux-gnu-gcc"), Tool::Program("qemu-aarch64")];
    let trials = RUNS.into_iter().zip(1..).map(|((triple, clang), seed)| {
        let target: Target = triple.parse().expect("the target is supported");
        let mut tools = vec![CLANG, Tool::Program(clang)];
        tools.extend(emulator.iter().filter(|_| target.arch() == Arch::Aarch64));
        support::trial(format!("{triple}::{clang}"), &tools, move || {
            calls_agree(&target, clang, seed)
        })
    });
    support::run_trials(trials.collect());
}

fn calls_agree(target: &Target, clang: &str, seed: u64) -> Outcome {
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
    succeed(CLANG.command().current_dir(&folder).args(flags).arg("theirs.c"))?;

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
