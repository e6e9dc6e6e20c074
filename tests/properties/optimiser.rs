//! The programs that are run meet every transformation, and also just miss it.

use libtest_mimic::Trial;
use omplower::{Emit, Options};
use omplower_testgen::programs;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::results::PROGRAMS;
use crate::support::Outcome;
use crate::{config, module_of};

/// How many programs must get each remark.
const ENOUGH: usize = 3;

const REMARKS: &[&str] = &[
    "accumulates privately",
    "does not accumulate privately: the loop may use the variable in another way",
    "does not accumulate privately: the loop also synchronises",
    "added a version for arrays with unit stride",
    "captured read-only variables by value",
    "claims chunks from a counter",
    "claims chunks in batches",
    "does not claim chunks in batches",
    "hoisted the fork out of a serial loop",
    "did not hoist the fork out of a loop: the regions may ask for different teams",
    "did not hoist the fork out of a loop: serial code",
    "merged this region into the one before it",
    "did not merge this region into the one before it: the regions may ask for different teams",
    "did not merge this region into the one before it: serial code",
    "removed the barrier before the join",
    "removed a barrier that orders nothing",
    "did not remove the barrier: one thread may use data that another writes",
    "reads what all lanes share before the loop",
    "runs this task in place",
    "has no task cut-off",
];

pub fn trials() -> Vec<Trial> {
    vec![Trial::test("optimiser::every_transformation_fires", every_transformation_fires)]
}

fn every_transformation_fires() -> Outcome {
    let mut runner = TestRunner::new(config(PROGRAMS));
    let options = Options { emit: Emit::Optimised, ..Options::default() };
    let mut wanted: Vec<(&str, usize)> = REMARKS.iter().map(|&remark| (remark, ENOUGH)).collect();
    for _ in 0..PROGRAMS {
        let program = programs().new_tree(&mut runner)?.current();
        let remarks = omplower::compile(module_of(&program), &options)?.remarks;
        wanted.retain_mut(|(start, left)| {
            *left -= usize::from(remarks.iter().any(|remark| remark.message.starts_with(*start)));
            *left > 0
        });
        if wanted.is_empty() {
            return Ok(());
        }
    }
    Err(format!("too few programs get these remarks: {wanted:#?}").into())
}
