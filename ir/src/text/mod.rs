//! The `.omp` text form.
//!
//! Instructions and clauses get their [`Syntax`] from their templates. The files here give it to
//! the leaves of those templates, each with its printing and its parsing side by side.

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
mod syntax;
mod types;

use std::fmt;

pub use fingerprint::Fingerprint;
pub use format::format;
pub(crate) use parser::{Parsed, Parser};
pub(crate) use printer::Printer;
use printer::Style;
pub(crate) use syntax::{Guarded, Syntax};

use crate::{Diagnostics, Module};

/// Reads a module from its text form. Locations name `file_name`.
///
/// ```
/// let module = omplower_ir::parse("func @one() -> i32 { return 1 }", "one.omp")?;
/// assert_eq!(module.to_string(), "version 1\n\nfunc @one() -> i32 {\n  return 1\n}\n");
/// # Ok::<(), omplower_ir::Diagnostics>(())
/// ```
///
/// # Errors
///
/// The first mistake of grammar, naming or literals. All other rules are the verifier's.
pub fn parse(source: &str, file_name: &str) -> Result<Module, Diagnostics> {
    let mut parser = Parser::new(source, file_name);
    parser.file().map_err(|error| *error)?;
    Ok(parser.module)
}

/// The text form. With `{:#}`, every instruction and item ends in its location.
impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = if f.alternate() { Style::Located } else { Style::Plain };
        let mut printer = Printer::new(self, style);
        printer.file();
        f.write_str(&printer.finish())
    }
}
