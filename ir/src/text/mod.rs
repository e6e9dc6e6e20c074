//! The `.omp` text form.
//!
//! Instructions and clauses get their [`Syntax`] from their templates. The files here give it to
//! the leaves of those templates, each with its printing and its parsing side by side.

mod debug;
mod dot;
mod fingerprint;
mod format;
mod implied;
mod infer;
mod item;
mod layout;
mod lex;
mod number;
mod operand;
mod parser;
mod printer;
mod region;
mod scope;
mod summary;
mod syntax;
mod types;
mod upgrade;

use std::fmt;

pub use fingerprint::Fingerprint;
pub use format::format;
pub(crate) use parser::{Parsed, Parser};
pub(crate) use printer::Printer;
use printer::Style;
pub(crate) use syntax::{Guarded, Syntax};
pub(crate) use types::scalar;

use crate::{Diagnostics, Module};

/// Reads a module from its text form. Locations name `file_name`.
///
/// ```
/// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
/// let module = omplower::parse("func @one() -> i32 { return 1 }", "one.omp")?;
/// assert_eq!(module.to_string(), "version 2\n\nfunc @one() -> i32 {\n  return 1\n}\n");
/// # Ok::<(), omplower::Diagnostics>(())
/// ```
///
/// # Errors
///
/// The first mistake of grammar, naming or literals. All other rules are the verifier's.
pub fn parse(source: &str, file_name: &str) -> Result<Module, Diagnostics> {
    let mut parser = Parser::new(source, file_name);
    let version = parser.file().map_err(|error| *error)?;
    upgrade::to_current(&mut parser.module, version);
    Ok(parser.module)
}

/// The text form. With `{:#}`, every instruction and item ends in its location, and what has been
/// described to debuggers is printed too.
///
/// The module need not be valid, but this may panic on an id from another module.
impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = if f.alternate() { Style::Located } else { Style::Plain };
        let mut printer = Printer::new(self, style);
        printer.file();
        f.write_str(&printer.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ClauseKind, Directive, Op};

    /// The words that start an instruction, as the parser lists them when it meets none.
    fn instruction_words() -> Vec<String> {
        let mut parser = Parser::new("", "empty.omp");
        assert!(!Op::starts(&mut parser));
        let message = parser.unexpected().message;
        let directives = Directive::ALL.iter().map(|directive| directive.name());
        message.split('`').skip(1).step_by(2).chain(directives).map(str::to_owned).collect()
    }

    #[test]
    fn the_round_trip_sample_has_every_instruction_and_clause() {
        let mut parser = Parser::new(include_str!("../../tests/text/everything.omp"), "sample.omp");
        parser.file().unwrap();
        let mut missing = instruction_words();
        missing.extend(ClauseKind::ALL.iter().map(ClauseKind::to_string));
        assert!(missing.iter().any(|word| word == "stackrestore"));
        missing.retain(|word| parser.tokens.iter().all(|token| token.text != word));
        assert_eq!(missing, [""; 0], "add these to `everything.omp`");
    }

    /// After a directive with no body, only the word tells a clause from the next instruction.
    #[test]
    fn no_clause_is_spelt_like_an_instruction() {
        for word in instruction_words() {
            assert_eq!(ClauseKind::from_name(&word), None);
        }
    }
}
