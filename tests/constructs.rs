//! Every directive and clause is in the manual, and in a program that runs.

#[path = "support/manual.rs"]
mod manual;

use std::collections::BTreeSet;
use std::fs;

use omplower::ir::{ClauseKind, Directive, Properties, Shape, Treatment};

const PAGE: &str = "docs/constructs.md";
const DIRECTIVES: &str = include_str!("../ir/src/construct.rs");
const CLAUSES: &str = include_str!("../ir/src/clause/mod.rs");

#[test]
fn every_clause_of_every_directive_is_in_a_program() {
    let mut unused = BTreeSet::new();
    // Those that only passes write are run by way of the others.
    for &directive in Directive::ALL.iter().filter(|it| !it.is(Properties::INTERNAL)) {
        unused.insert((directive, None));
        unused.extend(written_clauses(directive).map(|kind| (directive, Some(kind))));
    }
    for entry in walkdir::WalkDir::new("tests/run") {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "omp") {
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        let module = omplower::parse(&source, &path.to_string_lossy()).unwrap();
        let regions =
            module.symbols().iter().flat_map(|&symbol| module[symbol].definition.regions());
        for inst in regions.flat_map(|region| module.nested_insts(region)) {
            for (directive, clauses) in module[inst].op.directives() {
                unused.remove(&(directive, None));
                for clause in clauses.iter() {
                    unused.remove(&(directive, Some(clause.kind())));
                }
            }
        }
    }
    assert!(unused.is_empty(), "no program in tests/run has {unused:?}");
}

/// One test for both tables, since `BLESS` rewrites the page.
#[test]
fn the_manual_lists_every_directive_and_clause() {
    let directives = Directive::ALL.iter().map(directive_row);
    manual::table(PAGE, &["Directive", "Shape", "Meaning", "Clauses"], directives);
    let clauses = ClauseKind::ALL.iter().map(clause_row);
    manual::table(PAGE, &["Clause", "In", "Treatment", "Meaning"], clauses);
}

#[test]
fn the_manual_gives_the_form_of_every_payload() {
    let page = fs::read_to_string(PAGE).unwrap();
    for form in ClauseKind::ALL.iter().filter_map(|&kind| payload(kind)) {
        let part = form.trim_end_matches([',', '*', '?']);
        assert!(page.contains(&format!("\n| `{part}` | ")), "{PAGE} does not define `{part}`");
    }
}

/// What verifies and cannot be lowered is an error at its own line.
#[test]
fn refusals_have_a_place_and_a_reason() {
    let scan = "omp.for %i: i64 = 0 to 9 reduction(inscan add i64 %p -> %sum) {
        omp.cancel kind(for) yield } scan inclusive { yield }";
    let aligned = "omp.taskgroup task_reduction(add i64 %p) {
        omp.task in_reduction(add i64 %p -> %sum allocate(align 256)) { terminator } terminator }";
    let fatal = "omp.parallel {
        omp.error message(\"not here\") terminator }";
    let chosen = "%c = load i1, %p  %v = load [65536 x i8], %p
        %w = select %c, %v, %v  store %w, %p";
    let cases = [
        (scan, "scans"),
        (aligned, "cannot align"),
        (fatal, "not here"),
        (chosen, "more than 65535 numbers"),
    ];
    for (body, reason) in cases {
        let source = format!("func @f(%p: ptr) {{ {body} return }}");
        let module = omplower::parse(&source, "refused.omp").unwrap();
        let Err(errors) = omplower::compile(module, &omplower::Options::default()) else {
            panic!("compiled: {body}");
        };
        let [error] = &errors.0[..] else { panic!("{errors}") };
        assert!(error.message.contains(reason), "{errors}");
        assert_eq!(error.location.as_ref().map(|place| place.line), Some(2), "{errors}");
    }
}

/// The clauses that a front end may give `directive`.
fn written_clauses(directive: Directive) -> impl Iterator<Item = ClauseKind> {
    directive.clauses().iter().copied().filter(|kind| {
        ![
            ClauseKind::Origin,
            ClauseKind::Lenient,
            ClauseKind::PrivateOriginals,
            ClauseKind::MayFork,
            ClauseKind::Rows,
            ClauseKind::SelfContained,
        ]
        .contains(kind)
    })
}

fn directive_row(&directive: &Directive) -> Vec<String> {
    let shape = match directive.shape() {
        Shape::Standalone => "standalone",
        Shape::Block => "block",
        Shape::Level => "level",
        Shape::Atomic => "atomic",
    };
    let clauses: Vec<String> = written_clauses(directive).map(|kind| format!("`{kind}`")).collect();
    let meaning = manual::meaning(DIRECTIVES, &format!("{directive:?}"));
    vec![format!("`{directive}`"), shape.into(), meaning, clauses.join(" ")]
}

fn clause_row(&kind: &ClauseKind) -> Vec<String> {
    let payload = payload(kind).map(|form| format!("({form})")).unwrap_or_default();
    let is_in =
        |acc| Directive::ALL.iter().any(|it| it.is_acc() == acc && it.clauses().contains(&kind));
    let family = match (is_in(false), is_in(true)) {
        (true, true) => "both",
        (true, false) => "`omp`",
        (false, _) => "`acc`",
    };
    let treatment = match kind.treatment() {
        Treatment::Lowered => "lowered",
        Treatment::Hint => "hint",
    };
    let meaning = manual::meaning(CLAUSES, &format!("{kind:?}"));
    vec![format!("`{kind}{payload}`"), family.into(), treatment.into(), meaning]
}

/// The form of what the clause holds, in the manual's notation.
fn payload(kind: ClauseKind) -> Option<String> {
    let (_, definition) = CLAUSES.split_once(&format!("\n    {kind:?}("))?;
    let (_, ty) = definition.split_once(')')?.0.split_once(": ")?;
    Some(form_of(ty))
}

fn form_of(ty: &str) -> String {
    match ty.trim_end_matches('>').split_once('<') {
        Some(("Vec", item)) => form_of(item) + ",*",
        Some((_, optional)) => form_of(optional) + "?",
        None => match ty {
            "Value" => "V".into(),
            "u32" | "u64" | "i64" => "N".into(),
            _ => {
                let hyphenated = |letter: char| {
                    let hyphen = if letter.is_uppercase() { "-" } else { "" };
                    format!("{hyphen}{}", letter.to_uppercase())
                };
                ty.trim_start_matches("crate::")
                    .chars()
                    .map(hyphenated)
                    .collect::<String>()
                    .split_off(1)
            }
        },
    }
}
