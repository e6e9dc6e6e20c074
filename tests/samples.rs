//! Keeps the samples in the README and in `docs` true.

use std::fs;
use std::path::Path;

use omplower::{OptLevel, Options};

/// The path and the text of each page.
fn pages() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let names = docs.map(|name| format!("docs/{}", name.display())).chain(["README.md".into()]);
    let read = |name: String| (name.clone(), fs::read_to_string(root.join(name)).unwrap());
    names.filter(|name| name.ends_with(".md")).map(read).collect()
}

/// Each fenced block in `language`, after as many empty lines as keep its line numbers.
fn samples(page: &str, language: &str) -> Vec<String> {
    let fences = page
        .match_indices(&format!("```{language}\n"))
        .map(|(at, fence)| at + fence.len())
        .collect::<Vec<_>>();
    let sample = |start: usize| {
        let (body, _) = page[start..].split_once("```").expect("the block ends");
        "\n".repeat(page[..start].matches('\n').count()) + body
    };
    fences.into_iter().map(sample).collect()
}

#[test]
fn every_omp_sample_compiles() {
    let mut count = 0;
    for (name, page) in pages() {
        for sample in samples(&page, "omp") {
            for opt_level in [OptLevel::O0, OptLevel::O2] {
                let options = Options { opt_level, ..Options::default() };
                let output = omplower::parse(&sample, &name)
                    .and_then(|module| omplower::compile(module, &options))
                    .unwrap_or_else(|errors| panic!("{errors}"));
                assert_eq!(output.warnings, []);
            }
            count += 1;
        }
    }
    assert_ne!(count, 0);
}

#[test]
fn every_rust_sample_is_a_doctest() {
    for (name, page) in pages() {
        let is_listed = include_str!("../src/manual.rs").contains(&format!("\"../{name}\""));
        assert!(is_listed || samples(&page, "rust").is_empty(), "list {name} in src/manual.rs");
    }
}
