//! No change to `.omp` or MLIR text makes the compiler panic.

use std::fs;
use std::path::PathBuf;

use libtest_mimic::Trial;
use omplower::{Diagnostics, Module};
use omplower_testgen::programs;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::support::{Outcome, files};
use crate::{for_all, module_of, survives};

/// Words that are likely to be more than some table, counter or decoder expects.
const EXTREMES: &[&str] = &[
    "0",
    "-1",
    "3",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "1e999",
    "0x",
    "340282366920938463463374607431768211456",
    "\"",
    "\\",
    "\0",
    "é",
    "{",
    "}",
    "(",
    "<",
    "[",
    "%",
    "\n",
];

pub fn trials() -> Vec<Trial> {
    let omp = || {
        let written = ["examples", "ir/tests/text"].map(|folder| files(folder, "omp"));
        none_panics(samples(&written.concat()), omplower::parse)
    };
    let mlir = || none_panics(select(read(&files("import/tests", "mlir"))), omplower::import);
    vec![Trial::test("mutation::omp", omp), Trial::test("mutation::mlir", mlir)]
}

fn read(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| fs::read_to_string(path).expect("a sample is text")).collect()
}

/// The text of a generated program, or of one of the files.
pub fn samples(paths: &[PathBuf]) -> BoxedStrategy<String> {
    let generated = programs().prop_map(|program| module_of(&program).to_string());
    if paths.is_empty() {
        generated.boxed()
    } else {
        prop_oneof![3 => generated, 1 => select(read(paths))].boxed()
    }
}

fn none_panics(
    texts: impl Strategy<Value = String>,
    read: fn(&str, &str) -> Result<Module, Diagnostics>,
) -> Outcome {
    for_all(100, (texts, vec(vec(edits(), 1..3), 1..30)), |(text, mutants)| {
        for edits in mutants {
            let mutant = edits.iter().fold(text.clone(), |text, edit| edit.apply(&text));
            if let Ok(module) = read(&mutant, "mutant") {
                survives(&module)?;
            }
        }
        Ok(())
    })
}

#[derive(Clone, Copy, Debug)]
pub struct Edit {
    kind: Kind,
    at: Index,
    source: Index,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Replaces a word by another that starts alike, so that the text often still parses.
    Similar,
    Extreme,
    Drop,
    DropLine,
    CopyLine,
    Cut,
}

pub fn edits() -> impl Strategy<Value = Edit> {
    use Kind::*;
    let kinds = vec![Similar, Similar, Similar, Extreme, Extreme, Drop, DropLine, CopyLine, Cut];
    (select(kinds), any::<[Index; 2]>()).prop_map(|(kind, [at, source])| Edit { kind, at, source })
}

impl Edit {
    fn apply(self, text: &str) -> String {
        let mut lines: Vec<&str> = text.split('\n').collect();
        let at = self.at.index(lines.len());
        match self.kind {
            Kind::DropLine => _ = lines.remove(at),
            Kind::CopyLine => lines.insert(at, *self.source.get(&lines)),
            Kind::Cut => {
                return text[..text.floor_char_boundary(self.at.index(text.len() + 1))].to_owned();
            }
            _ => return self.of_one_word(text),
        }
        lines.join("\n")
    }

    /// Drops or replaces one word, number or sign.
    pub fn of_one_word(self, text: &str) -> String {
        let words = words(text);
        let Some(&(start, old)) = words.get(self.at.index(words.len().max(1))) else {
            return String::new();
        };
        let class = |word: &str| match word.as_bytes()[0] {
            b'0'..=b'9' | b'-' => b'0',
            b'a'..=b'z' => b'a',
            other => other,
        };
        let similar: Vec<&str> =
            words.iter().map(|it| it.1).filter(|it| class(it) == class(old)).collect();
        let new = match self.kind {
            Kind::Extreme => self.source.get(EXTREMES),
            Kind::Drop => "",
            _ => self.source.get(&similar),
        };
        [&text[..start], new, &text[start + old.len()..]].concat()
    }
}

/// Each word or sign, and where it starts.
fn words(text: &str) -> Vec<(usize, &str)> {
    let joins = |c: char| c.is_alphanumeric() || "_.-%@^!#".contains(c);
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|c| !joins(c)).unwrap_or(rest.len()).max(first.len_utf8());
        words.push((text.len() - rest.len(), &rest[..length]));
        rest = rest[length..].trim_start();
    }
    words
}
