//! What must hold for every program. `docs/testing.md` says how to make a longer run.

#[path = "../support/mod.rs"]
mod support;

mod breakage;
mod builder;
mod found;
mod lanes;
mod mutation;
mod optimiser;
mod results;
mod solvers;
mod stages;

use std::env;

use omplower::ir::{Code, DiagnosticLevel};
use omplower::{Emit, Module, OptLevel, Options, Target};
use omplower_testgen::Program;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestRunner};
use support::Outcome;

const LEVELS: [OptLevel; 2] = [OptLevel::O0, OptLevel::O2];

fn main() {
    let groups = [
        results::trials(),
        optimiser::trials(),
        lanes::trials(),
        solvers::trials(),
        stages::trials(),
        breakage::trials(),
        mutation::trials(),
        builder::trials(),
        found::trials(),
    ];
    support::run_trials(groups.into_iter().flatten().collect());
}

/// Seeded, and with that many cases, unless proptest's variables say otherwise.
fn config(cases: u32) -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    let is_unset = |name| env::var_os(name).is_none();
    if is_unset("PROPTEST_CASES") {
        config.cases = cases;
    }
    if is_unset("PROPTEST_RNG_SEED") {
        config.rng_seed = RngSeed::Fixed(0);
    }
    if is_unset("PROPTEST_MAX_SHRINK_ITERS") {
        config.max_shrink_iters = 5000;
    }
    config
}

fn for_all<S: Strategy>(
    cases: u32,
    inputs: S,
    holds: impl Fn(S::Value) -> TestCaseResult,
) -> Outcome {
    Ok(TestRunner::new(config(cases)).run(&inputs, holds)?)
}

fn target(arch: &str) -> Target {
    format!("{arch}-unknown-linux-gnu").parse().expect("the target is supported")
}

fn module_of(program: &Program) -> Module {
    omplower_testgen::module(std::slice::from_ref(program), &target("x86_64"))
}

/// Compiles a module that may be wrong in any way. It may be refused, but no pass may break it.
fn survives(module: &Module) -> TestCaseResult {
    for opt_level in LEVELS {
        let options = Options { opt_level, debug_info: true, ..Options::default() };
        // A debug build checks this by itself. Any build checks what comes out of later stages.
        if !cfg!(debug_assertions) {
            is_valid_before_lowering(module, &options)?;
        }
        if let Err(errors) = omplower::compile(module.clone(), &options) {
            let mut hints = errors.0.iter().filter_map(|error| error.hint.as_deref());
            proptest::prop_assert!(
                !hints.any(|hint| hint.contains("fault of omplower")),
                "{errors}"
            );
            break;
        }
    }
    Ok(())
}

fn is_valid_before_lowering(module: &Module, options: &Options) -> TestCaseResult {
    let options = Options { emit: Emit::Optimised, ..options.clone() };
    let Ok(optimised) = omplower::compile(module.clone(), &options) else { return Ok(()) };
    for error in optimised.module.check().err().into_iter().flat_map(|errors| errors.0) {
        // A variable may have become a constant, such as a step of zero in code that never runs.
        let is_excused = [Code::ClauseValue, Code::LoopBounds].contains(&error.code);
        proptest::prop_assert!(is_excused || error.level != DiagnosticLevel::Error, "{error}");
    }
    Ok(())
}
