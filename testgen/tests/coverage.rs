//! The generator makes valid programs, uses all that the IR offers, and shrinks well.

use std::collections::BTreeSet;

use omplower_ir::{ClauseKind, Clauses, Directive, Module, Op, Properties, Target};
use omplower_testgen::{Program, module, programs};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, TestCaseError, TestError, TestRunner};

fn target() -> Target {
    "x86_64-unknown-linux-gnu".parse().unwrap()
}

/// Each directive in the module, alone and with each of its clauses.
fn constructs(module: &Module) -> BTreeSet<(Directive, Option<ClauseKind>)> {
    let mut found = BTreeSet::new();
    let mut note = |directive, clauses: &Clauses| {
        found.insert((directive, None));
        found.extend(clauses.iter().map(|clause| (directive, Some(clause.kind()))));
    };
    for inst in module.bodies().into_iter().flat_map(|(_, body)| module.nested_insts(body)) {
        module[inst].op.directives().for_each(|(directive, clauses)| note(directive, clauses));
    }
    found
}

/// The clauses that passes add by themselves.
const BY_PASSES: [ClauseKind; 7] = [
    ClauseKind::Rows,
    ClauseKind::SelfContained,
    ClauseKind::MayFork,
    ClauseKind::PrivateOriginals,
    ClauseKind::Origin,
    ClauseKind::Lenient,
    ClauseKind::AwaitTasks,
];

#[test]
fn every_clause_of_every_directive_is_generated() {
    let mut missing = BTreeSet::new();
    for &directive in Directive::ALL.iter().filter(|it| !it.is(Properties::INTERNAL)) {
        let clauses = directive.clauses().iter().filter(|kind| !BY_PASSES.contains(kind));
        missing.extend(clauses.map(|&kind| Some(kind)).chain([None]).map(|kind| (directive, kind)));
    }
    let mut runner = TestRunner::deterministic();
    for _ in 0..30_000 {
        let program = programs().new_tree(&mut runner).unwrap().current();
        missing = &missing - &constructs(&module(&[program], &target()));
        if missing.is_empty() {
            return;
        }
    }
    panic!("never generated: {missing:?}");
}

#[test]
fn exceptions_and_non_rectangular_nests_are_common() {
    let kinds: [fn(&Op) -> bool; 3] = [
        |op| matches!(op, Op::Try(_)),
        |op| matches!(op, Op::Resume { .. }),
        |op| matches!(op, Op::Loop(nest) if !nest.is_rectangular()),
    ];
    let mut runner = TestRunner::deterministic();
    let batch: Vec<Program> =
        (0..1000).map(|_| programs().new_tree(&mut runner).unwrap().current()).collect();
    let module = module(&batch, &target());
    let insts: Vec<_> =
        module.bodies().into_iter().flat_map(|(_, body)| module.nested_insts(body)).collect();
    let counts =
        kinds.map(|is_wanted| insts.iter().filter(|&&inst| is_wanted(&module[inst].op)).count());
    assert!(counts.iter().all(|&count| count >= 20), "{counts:?}");
}

#[test]
fn a_failure_shrinks_to_a_few_lines() {
    let has_nowait_loop = |program: Program| {
        let found = constructs(&module(&[program], &target()));
        let fails = found.contains(&(Directive::For, Some(ClauseKind::Nowait)));
        if fails { Err(TestCaseError::fail("found")) } else { Ok(()) }
    };
    let config = Config { failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRunner::deterministic().new_rng());
    let Err(TestError::Fail(_, program)) = runner.run(&programs(), has_nowait_loop) else {
        panic!("no program has such a loop");
    };
    let text = format!("{program:?}");
    assert!(text.lines().count() <= 15, "{text}");
}
