//! The text of a file, indexed so that an excerpt costs no more however long the file or line is.

use std::ops::Range;

/// How many bytes of a line are shown on either side of the column.
pub(super) const CONTEXT: usize = 100;

/// How many characters lie between two whose offsets are kept.
const STRIDE: usize = 64;

/// A file from which [`Diagnostic::render_from`](crate::Diagnostic::render_from) takes excerpts.
#[derive(Clone, Debug)]
pub struct SourceText {
    text: String,
    lines: Vec<Line>,
    /// The offset of every [`STRIDE`]th character of each line.
    offsets: Vec<usize>,
}

#[derive(Clone, Debug)]
struct Line {
    bytes: Range<usize>,
    /// Its part of `offsets`.
    offsets: Range<usize>,
    indentation: usize,
}

impl SourceText {
    /// Indexes `text`.
    pub fn new(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let (mut lines, mut offsets, mut start) = (Vec::new(), Vec::new(), 0);
        for (line, with_end) in text.lines().zip(text.split_inclusive('\n')) {
            let first = offsets.len();
            offsets.extend(line.char_indices().step_by(STRIDE).map(|(at, _)| at));
            let indentation = line.len() - line.trim_start().len();
            lines.push(Line {
                bytes: start..start + line.len(),
                offsets: first..offsets.len(),
                indentation,
            });
            start += with_end.len();
        }
        Self { text: text.to_owned(), lines, offsets }
    }

    /// The part of a line around a column, and the range in it of the word at that column.
    pub(super) fn excerpt(&self, line: usize, column: usize) -> Option<(String, Range<usize>)> {
        let line = self.lines.get(line.checked_sub(1)?)?;
        let text = &self.text[line.bytes.clone()];
        let offset = |before: usize| {
            let known = *self.offsets[line.offsets.clone()].get(before / STRIDE)?;
            Some(known + text[known..].char_indices().nth(before % STRIDE)?.0)
        };
        let at = column
            .checked_sub(1)
            .map_or(line.indentation, |before| offset(before).unwrap_or(text.len()));
        let start = text.ceil_char_boundary(at.saturating_sub(CONTEXT));
        let end = text.floor_char_boundary(at + CONTEXT);
        let word = text[at..end].split(|c: char| c.is_whitespace() || "(),".contains(c)).next()?;
        Some((text[start..end].to_owned(), at - start..at - start + word.len()))
    }
}
