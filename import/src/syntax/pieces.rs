//! Guesses where a large module can be cut, so that its pieces are parsed side by side.
//!
//! MLIR starts each member of a module on a line of its own, after two spaces. The guess need not
//! be right: the parser uses a piece only if it arrives at its start between two members, and
//! parses everything else itself.

use std::ops::Range;

use omplower_ir::parallel;

/// So many bytes take a few times as long to parse as a thread takes to start.
const PIECE_BYTES: usize = 1 << 17;

const INDENT: &str = "  ";

/// Some whole lines of the source.
pub struct Piece {
    pub bytes: Range<usize>,
    pub first_line: u32,
}

impl Piece {
    /// The offset of its first operation.
    pub fn start(&self) -> usize {
        self.bytes.start + INDENT.len()
    }
}

/// The pieces of `source`, in order: none unless there are several, and threads for them.
pub fn pieces(source: &str) -> Vec<Piece> {
    let (source, member) = (source.as_bytes(), format!("\n{INDENT}\""));
    let line_of_member = |from: usize| {
        Some(from + memchr::memmem::find(source.get(from..)?, member.as_bytes())? + 1)
    };
    let starts = std::iter::successors(line_of_member(0), |it| line_of_member(it + PIECE_BYTES));
    let starts: Vec<usize> = starts.collect();
    if starts.len() < 2 || parallel::threads() == 1 {
        return Vec::new();
    }
    let ends = starts[1..].iter().copied().chain([source.len()]);
    let (mut first_line, mut counted) = (1, 0);
    let piece = |(&start, end)| {
        first_line += memchr::memchr_iter(b'\n', &source[counted..start]).count() as u32;
        counted = start;
        Piece { bytes: start..end, first_line }
    };
    starts.iter().zip(ends).map(piece).collect()
}
