//! Diagnostics for people, with source excerpts, and for programs, as JSON.

use std::borrow::Borrow;

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use serde_json::{Value as Json, json};

use super::source::CONTEXT;
use super::{Diagnostic, Level, Location, SourceText};

impl Diagnostic {
    /// The diagnostic with an excerpt for each of its places. It ends in a newline.
    ///
    /// `source` gives the text of a file by its path. A place that it cannot show is only named.
    ///
    /// ```
    /// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
    /// use omplower::ir::{Code, Location};
    /// use omplower::Diagnostic;
    ///
    /// let place = Location { file: "a.omp".into(), line: 2, column: 3 };
    /// let error = Diagnostic::error(Code::Syntax, "unknown instruction").at(place);
    /// assert_eq!(
    ///     error.render(|_| Some("func @f() {\n  retrun\n}\n")),
    ///     "error[syntax]: unknown instruction\n --> a.omp:2:3\n  |\n2 |   retrun\n  |   ^^^^^^\n",
    /// );
    /// ```
    pub fn render<Text: AsRef<str>>(&self, source: impl Fn(&str) -> Option<Text>) -> String {
        self.render_from(|path| source(path).map(|text| SourceText::new(text.as_ref())))
    }

    /// Like [`Self::render`], for files that are indexed once and serve many diagnostics.
    pub fn render_from<Text: Borrow<SourceText>>(
        &self,
        source: impl Fn(&str) -> Option<Text>,
    ) -> String {
        use annotate_snippets::Level as Style;

        let style = match self.level {
            Level::Error => Style::ERROR,
            Level::Warning => Style::WARNING,
            Level::Remark => Style::INFO.with_name("remark"),
        };
        let mut main = Group::with_title(style.primary_title(&self.message).id(self.code.name()));
        if let Some(location) = &self.location {
            main = show(main, location, &source);
        }
        let notes = self.notes.iter().map(|note| {
            let title = Style::NOTE.primary_title(&note.message);
            show(Group::with_title(title), &note.location, &source)
        });
        let hint = self.hint.as_deref().map(|hint| Style::HELP.primary_title(hint));
        let groups: Vec<_> =
            [main].into_iter().chain(notes).chain(hint.map(Group::with_title)).collect();
        let shown = Renderer::plain().term_width(4 * CONTEXT).render(&groups);
        // A snippet that follows its origin gets a heading with nothing in it.
        shown.lines().filter(|line| line.trim() != ":::").flat_map(|line| [line, "\n"]).collect()
    }

    /// The diagnostic as a JSON object on one line, whose keys are the names of its fields.
    pub fn to_json(&self) -> String {
        let notes = self
            .notes
            .iter()
            .map(|note| json!({ "message": note.message, "location": note.location.to_json() }));
        let object = json!({
            "level": self.level.to_string(),
            "code": self.code.name(),
            "message": self.message,
            "location": self.location.as_ref().map(Location::to_json),
            "notes": notes.collect::<Json>(),
            "hint": self.hint,
        });
        object.to_string()
    }
}

impl Location {
    fn to_json(&self) -> Json {
        json!({ "file": self.file, "line": self.line, "column": self.column })
    }
}

/// Adds `location` to `group`, with its line if there is one.
fn show<'a, Text: Borrow<SourceText>>(
    group: Group<'a>,
    location: &'a Location,
    source: impl Fn(&str) -> Option<Text>,
) -> Group<'a> {
    let Location { ref file, line, column } = *location;
    let (line, column) = (line as usize, column as usize);
    let mut origin = Origin::path(file);
    if line > 0 {
        origin = origin.line(line).char_column(column.max(1));
    }
    let Some((text, span)) = source(file).and_then(|text| text.borrow().excerpt(line, column))
    else {
        return group.element(origin);
    };
    let is_column_shown = text[..span.start].chars().count() + 1 == column;
    let snippet =
        Snippet::source(text).line_start(line).annotation(AnnotationKind::Primary.span(span));
    // A snippet takes the column in its heading from the span.
    if is_column_shown {
        group.element(snippet.path(file))
    } else {
        group.element(origin).element(snippet)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;

    fn place(line: u32, column: u32) -> Location {
        Location { file: "a.omp".into(), line, column }
    }

    fn render(text: &str, line: u32, column: u32) -> String {
        Diagnostic::error(Code::Syntax, "bad").at(place(line, column)).render(|_| Some(text))
    }

    #[test]
    fn line_ends_and_byte_order_marks_change_nothing() {
        for line in [1, 2] {
            assert_eq!(render("\u{feff}a b\r\nc d\r\n", line, 3), render("a b\nc d", line, 3));
        }
    }

    #[test]
    fn the_mark_stands_under_its_word() {
        let shown = render("\té wörd, x", 1, 4);
        assert!(shown.ends_with("a.omp:1:4\n  |\n1 |     é wörd, x\n  |       ^^^^\n"), "{shown}");
    }

    #[test]
    fn a_place_out_of_range_is_still_named() {
        for (line, column) in [(9, 2), (1, 99), (2, 1), (u32::MAX, u32::MAX)] {
            let shown = render("short\n\nend", line, column);
            assert!(shown.contains(&format!("a.omp:{line}:{column}\n")), "{shown}");
        }
        assert!(render("short", 0, 0).contains("a.omp\n"));
    }

    #[test]
    fn a_long_line_is_cut() {
        let text = format!("{0} here {0}", "é".repeat(1 << 20));
        let shown = render(&text, 1, (1 << 20) + 2);
        assert!(shown.contains("a.omp:1:1048578") && shown.contains(" here "), "{shown}");
        assert!(shown.len() < 1000 && !shown.contains(":::"), "{shown}");
    }

    #[test]
    fn notes_and_hints_follow_in_both_forms() {
        let warning = Diagnostic::new(Level::Warning, Code::Limit, "a \"b\"")
            .note(place(1, 1), "here")
            .hint("do less");
        let shown = warning.render(|_| Some("x"));
        assert!(shown.starts_with("warning[limit]: a \"b\"\n"), "{shown}");
        assert!(shown.contains("note: here\n --> a.omp:1:1") && shown.ends_with("help: do less\n"));
        let note =
            json!({ "message": "here", "location": { "file": "a.omp", "line": 1, "column": 1 } });
        assert_eq!(
            serde_json::from_str::<Json>(&warning.to_json()).unwrap(),
            json!({
                "level": "warning", "code": "limit", "message": "a \"b\"", "location": null,
                "notes": [note], "hint": "do less",
            }),
        );
    }
}
