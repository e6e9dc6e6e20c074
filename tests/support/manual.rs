//! Keeps tables in the manual true to the definitions that they repeat.

use std::fs;

/// The doc comment of the entry that starts with `name` in a table of definitions, on one line.
pub fn meaning(source: &str, name: &str) -> String {
    let is_entry = |line: &str| {
        line.strip_prefix(name)
            .is_some_and(|rest| rest.starts_with([' ', '(']) && rest.contains(" = \""))
    };
    let before: Vec<&str> =
        source.lines().map(str::trim).take_while(|line| !is_entry(line)).collect();
    let mut lines: Vec<&str> =
        before.iter().rev().map_while(|line| line.strip_prefix("/// ")).collect();
    assert!(!lines.is_empty(), "{name} has no doc comment");
    lines.reverse();
    lines.join(" ")
}

/// Requires the table under `head` in the page at `path` to have these `rows`.
///
/// With `BLESS` set, rewrites the table instead.
pub fn table(path: &str, head: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    let head = format!("| {} |\n{}|\n", head.join(" | "), "|---".repeat(head.len()));
    let page = fs::read_to_string(path).expect("the page exists");
    let (before, rest) = page.split_once(&head).expect("the page has the table");
    let after: String =
        rest.split_inclusive('\n').skip_while(|line| line.starts_with('|')).collect();
    let rows: String = rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    let current = [before, &head, &rows, &after].concat();
    if std::env::var_os("BLESS").is_some() {
        fs::write(path, current).expect("the page can be written");
    } else {
        assert!(page == current, "{path} is out of date: run this test with BLESS=1");
    }
}
