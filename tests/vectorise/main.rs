//! `omp.simd` loops really vectorise, on both targets.
//!
//! In `loops.omp`, a comment `// has: TEXT` or `// lacks: TEXT` speaks of the next function, and of
//! those outlined from it, once clang has optimised them.

#[path = "../support/mod.rs"]
mod support;

use support::{CLANG, Outcome, omplower, succeed};

const SOURCE: &str = include_str!("loops.omp");

fn main() {
    let trial = |target: &'static str| support::trial(target, &[CLANG], move || check(target));
    support::run_trials(["x86_64-pc-linux-gnu", "aarch64-unknown-linux-gnu"].map(trial).into());
}

fn check(target: &str) -> Outcome {
    let (folder, target) = (tempfile::tempdir()?, format!("--target={target}"));
    let (source, assembly) =
        (support::repository("tests/vectorise/loops.omp"), folder.path().join("loops.ll"));
    succeed(omplower().arg(source).arg(&target).arg("-o").arg(&assembly))?;
    let flags = [&target, "-O2", "-S", "-emit-llvm", "-Wno-override-module", "-o-"];
    // LLVM warns of each loop that it was told to vectorise and could not.
    let optimised = succeed(CLANG.command().args(flags).arg(assembly))?.quietly()?.stdout;

    let mut faults = Vec::new();
    for (mark, is_wanted) in [("\n// has: ", true), ("\n// lacks: ", false)] {
        for (start, _) in SOURCE.match_indices(mark) {
            let rest = &SOURCE[start + mark.len()..];
            let text = rest.lines().next().unwrap_or_default();
            let name = rest.split("\nfunc @").nth(1).and_then(|head| head.split('(').next());
            let name = name.ok_or("no function follows")?;
            if code_of(name, &optimised)?.contains(text) != is_wanted {
                faults.push(format!("@{name} {} {text}", if is_wanted { "lacks" } else { "has" }));
            }
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// The definitions of the function `name`, and of those outlined from it.
fn code_of(name: &str, module: &str) -> Outcome<String> {
    let definitions = module.split("\ndefine ").skip(1).filter_map(|rest| rest.split("\n}").next());
    let is_ours = |code: &&str| {
        code.split_once('@').and_then(|(_, code)| code.split(['(', '.']).next()) == Some(name)
    };
    let code: String = definitions.filter(is_ours).collect();
    if code.is_empty() { Err(format!("@{name} is not defined").into()) } else { Ok(code) }
}
