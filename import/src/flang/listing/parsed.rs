//! Has flang say which words of each statement are names.
//!
//! Fortran reserves no words, and fixed form needs no blanks between them. flang prints its parse
//! tree with names in lower case and all else in capitals, but with no lines. So we give it a label on
//! every statement, and know each again by that.

use rustc_hash::{FxHashMap, FxHashSet};

use super::statement::{Part, Statement};
use super::{Listing, text};

const LAST_LABEL: u32 = 99_999;

impl Listing {
    /// The source for `flang -fc1 -fdebug-unparse-no-sema`. Its strings are only numbers.
    pub fn text_to_parse(&self) -> Vec<u8> {
        let labelled = self.statements.iter().zip(self.labels());
        let labelled: Vec<_> =
            labelled.map(|(it, label)| Statement { label, ..it.clone() }).collect();
        let numbers: Vec<_> = (0..self.strings.len()).map(|it| format!("'{it}'").into()).collect();
        text::write(&labelled, &numbers)
    }

    /// Takes in what flang has printed for [`Listing::text_to_parse`]. Changes come after this.
    pub fn learn(&mut self, unparsed: &[u8]) {
        let (directives, mut others): (Vec<_>, Vec<_>) =
            text::read_unparsed(unparsed).into_iter().partition(Statement::is_directive);
        // A directive can have no label, so it is known by its words.
        let words = |directive: &Statement| directive.squeezed().replace(',', "");
        let directives: FxHashMap<_, _> = directives.iter().map(|it| (words(it), it)).collect();
        others.retain(|it| it.label.is_some());
        let (labels, mut others, mut part) = (self.labels(), others.iter().peekable(), Part::Code);
        for (statement, label) in self.statements.iter_mut().zip(labels) {
            let parsed = match label {
                Some(_) => others.next_if(|it| it.label == label),
                None => directives.get(&words(statement)).copied(),
            };
            let code =
                parsed.map_or_else(|| statement.code.to_ascii_lowercase(), |it| it.code.clone());
            part = part_from(&code, part);
            statement.part = part;
            statement.verbatim = Some(std::mem::replace(&mut statement.code, code));
        }
    }

    /// For each statement but directives, its own or one that the source does not use.
    fn labels(&self) -> Vec<Option<u32>> {
        let used: FxHashSet<u32> = self.statements.iter().filter_map(|it| it.label).collect();
        let mut spare = (1..=LAST_LABEL).filter(|it| !used.contains(it)).cycle();
        let label = |it: &Statement| {
            if it.is_directive() { None } else { it.label.or_else(|| spare.next()) }
        };
        self.statements.iter().map(label).collect()
    }
}

/// The part that starts with `code`, or else `before`.
fn part_from(code: &str, before: Part) -> Part {
    let starts = |words: &[&str]| words.iter().any(|it| code.starts_with(it));
    match before {
        Part::Code if starts(&["INTERFACE", "ABSTRACT"]) => Part::Interface,
        Part::Code if starts(&["TYPE"]) && !starts(&["TYPE(", "TYPE IS"]) => Part::Type,
        Part::Type if starts(&["END TYPE"]) => Part::Code,
        Part::Interface if starts(&["END INTERFACE", "IMPORT"]) => Part::Code,
        _ => before,
    }
}
