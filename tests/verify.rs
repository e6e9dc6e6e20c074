//! Runs the verifier on `tests/verify/*.omp`, and compares its findings with the files' comments.
//!
//! ```text
//! // expected-error[code]: part of the message
//! // expected-warning[code]: part of the message
//! // expected-note: part of the message
//! ```
//!
//! Each speaks of its own line or, standing alone, of the next line that is no comment. Any other
//! finding fails the test, so code without a comment is an accepted example. A line `// -----`
//! starts a new module, and `// lowered for TRIPLE` has its module verified as a lowered one.

#[path = "support/manual.rs"]
mod manual;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};
use omplower_ir::{Code, Diagnostic, Diagnostics, parse};

/// Checking a text leads to none of these. `ir/tests/misuse.rs` and `tests/run/optimiser` have
/// their examples.
const ELSEWHERE: [Code; 4] =
    [Code::DanglingId, Code::Ownership, Code::Optimised, Code::NotOptimised];

fn main() {
    let mut files: Vec<PathBuf> =
        fs::read_dir("tests/verify").unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let mut trials: Vec<Trial> = (files.iter().cloned())
        .map(|path| Trial::test(path.display().to_string(), move || file(&path)))
        .collect();
    trials.push(Trial::test("every_code_has_an_example", move || examples(&files)));
    trials.push(Trial::test("every_code_is_documented", documented));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// A diagnostic or a note, found or expected.
#[derive(Debug)]
struct Finding {
    line: u32,
    /// Such as `error[syntax]` or `note`.
    kind: String,
    message: String,
}

fn file(path: &Path) -> Result<(), Failed> {
    let text = fs::read_to_string(path)?;
    let (mut found, mut lines_before) = (Vec::new(), 0);
    for module in text.split_inclusive("// -----\n") {
        let source = "\n".repeat(lines_before) + module;
        lines_before += module.lines().count();
        found.extend(diagnose(&source).unwrap_or_else(|errors| errors.0).iter().flat_map(findings));
    }
    let mut faults = Vec::new();
    for Finding { line, kind, message } in expectations(&text) {
        let meets =
            |it: &Finding| it.line == line && it.kind == kind && it.message.contains(&message);
        match found.iter().position(meets) {
            Some(index) => drop(found.remove(index)),
            None => faults.push(format!("line {line}: missing {kind}: {message}")),
        }
    }
    for Finding { line, kind, message } in found {
        faults.push(format!("line {line}: unexpected {kind}: {message}"));
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// The warnings of a module, or all findings if it has errors.
fn diagnose(source: &str) -> Result<Vec<Diagnostic>, Diagnostics> {
    let module = parse(source, "test.omp")?;
    match source.lines().find_map(|line| line.strip_prefix("// lowered for ")) {
        Some(triple) => module.verify_lowered(&triple.parse()?).map(|_| Vec::new()),
        None => omplower::check(module),
    }
}

fn findings(diagnostic: &Diagnostic) -> Vec<Finding> {
    let Diagnostic { level, code, message, location, notes, .. } = diagnostic;
    let line = location.as_ref().map_or(0, |location| location.line);
    let main = Finding { line, kind: format!("{level}[{code}]"), message: message.clone() };
    let notes = notes.iter().map(|note| Finding {
        line: note.location.line,
        kind: "note".to_owned(),
        message: note.message.clone(),
    });
    [main].into_iter().chain(notes).collect()
}

fn expectations(text: &str) -> Vec<Finding> {
    let (mut expected, mut pending) = (Vec::new(), Vec::new());
    for (content, line) in text.lines().zip(1..) {
        pending.extend(content.split("// expected-").skip(1));
        if !content.trim_start().starts_with("//") {
            expected.extend(pending.drain(..).map(|comment| {
                let (kind, message) = comment.split_once(':').expect("a colon follows the kind");
                Finding { line, kind: kind.to_owned(), message: message.trim().to_owned() }
            }));
        }
    }
    assert!(pending.is_empty(), "no line follows {pending:?}");
    expected
}

fn examples(files: &[PathBuf]) -> Result<(), Failed> {
    let text = files.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    let expected = expectations(&text);
    let lacking: Vec<_> = (Code::ALL.iter())
        .filter(|&code| *code >= Code::DanglingId && !ELSEWHERE.contains(code))
        .filter(|code| !expected.iter().any(|it| it.kind.ends_with(&format!("[{code}]"))))
        .collect();
    if lacking.is_empty() { Ok(()) } else { Err(format!("no example of {lacking:?}").into()) }
}

/// The table of codes in the manual repeats their doc comments.
fn documented() -> Result<(), Failed> {
    let source = include_str!("../ir/src/diagnostic/code.rs");
    let row =
        |code: &Code| vec![format!("`{code}`"), manual::meaning(source, &format!("{code:?}"))];
    manual::table("docs/errors.md", &["Code", "Meaning"], Code::ALL.iter().map(row));
    Ok(())
}
