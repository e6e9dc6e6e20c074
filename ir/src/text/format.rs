//! Lays out a file anew, token by token, so that names, literals and comments stay as written.

use super::Parser;
use super::layout::{Role, Writer};
use super::lex::Kind;
use crate::Diagnostics;

/// Gives `source` the layout that the printer uses. Comments and single blank lines stay.
///
/// ```
/// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
/// let tidy = omplower::ir::format("func @f( ){return}// Done.", "f.omp")?;
/// assert_eq!(tidy, "func @f() {\n  return\n} // Done.\n");
/// # Ok::<(), omplower::Diagnostics>(())
/// ```
///
/// # Errors
///
/// Those of [`parse`](crate::parse).
pub fn format(source: &str, file_name: &str) -> Result<String, Diagnostics> {
    let mut parser = Parser::new(source, file_name);
    parser.file().map_err(|error| *error)?;
    let mut out = Writer::default();
    let mut previous_end = 0;
    for token in parser.tokens {
        let gap = source[previous_end..token.offset].trim_start_matches('\u{feff}');
        if token.kind == Kind::End {
            write_gap(&mut out, gap, Role::Close);
        } else {
            write_gap(&mut out, gap, token.role);
            out.token(token.role, token.text);
        }
        previous_end = token.offset + token.text.len();
    }
    Ok(out.finish())
}

/// Writes what is worth keeping of the text between two tokens, the second of which has `role`.
fn write_gap(out: &mut Writer, gap: &str, role: Role) {
    let between_lines = matches!(role, Role::Line | Role::Label | Role::Close);
    let mut lines = gap.split('\n').map(str::trim);
    if !out.is_empty()
        && let Some(comment) = lines.next().filter(|line| !line.is_empty())
    {
        out.comment_beside(comment);
    }
    // The last piece of the gap is the indentation of the token, and no blank line.
    let mut empty_pieces = 0;
    for line in lines {
        if line.is_empty() {
            empty_pieces += 1;
            continue;
        }
        if std::mem::take(&mut empty_pieces) > 0 && between_lines {
            out.blank_line();
        }
        out.comment_above(role, line);
    }
    if empty_pieces > 1 && between_lines && role != Role::Close {
        out.blank_line();
    }
}
