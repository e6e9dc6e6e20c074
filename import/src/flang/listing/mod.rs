//! Mends the Fortran itself, where flang would lose a fact before it writes any MLIR.
//!
//! A listing is what flang's preprocessor makes of a source, as whole statements that keep their
//! files and lines. It is compiled in place of the source only if a repair has changed it.

mod concurrent_loops;
mod data_statements;
mod edits;
mod names;
mod parsed;
mod simd_only;
mod statement;
mod text;

pub use self::data_statements::{COPIED, DONE};
pub use self::edits::Edit;
use self::names::FreshNames;
use self::statement::Statement;
pub use self::text::Dialect;

const CONCURRENT_LOOPS: &str = "concurrent-loops";

pub fn names() -> impl Iterator<Item = &'static str> {
    [CONCURRENT_LOOPS].into_iter()
}

/// Fortran that can be changed.
pub struct Listing {
    statements: Vec<Statement>,
    /// The strings, as they are to be written. They may be in any encoding.
    strings: Vec<Vec<u8>>,
    fresh: FreshNames,
}

impl Listing {
    /// Reads what `flang -E` has written.
    pub fn new(preprocessed: &[u8], dialect: &Dialect) -> Self {
        let (statements, strings) = text::read(preprocessed, dialect);
        Self { statements, strings, fresh: FreshNames::unlike(preprocessed) }
    }

    /// Whether [`Listing::mend`] could change a source with OpenACC that has no line for the
    /// preprocessor. It is in lower case.
    pub fn may_need_mending(source: &str) -> bool {
        let splits_word = |line: &str| line.trim_start().starts_with('&');
        ["concurrent", "forall", "include"].iter().any(|word| source.contains(word))
            || source.lines().any(splits_word)
    }

    /// Whether [`Listing::mend`] could change it. This needs no parsing.
    pub fn may_change(&self) -> bool {
        let has_header = |it: &Statement| {
            let text = it.squeezed();
            text.contains("concurrent(") || text.contains("forall(") && text.contains("::")
        };
        self.statements.iter().any(has_header)
            && self.statements.iter().any(|it| it.acc().is_some())
    }

    /// Runs the repairs that are not `skipped`, and tells whether they have changed anything.
    pub fn mend(&mut self, skipped: &[String]) -> bool {
        !skipped.iter().any(|it| it == CONCURRENT_LOOPS) && concurrent_loops::run(self)
    }

    /// Mends a source that is compiled with `-fopenmp-simd` alone, and tells whether that has changed it.
    pub fn mend_for_simd(&mut self) -> bool {
        simd_only::run(self)
    }

    /// The source to compile. It suits both forms, if lines may have any length.
    pub fn text(&self) -> Vec<u8> {
        text::write(&self.statements, &self.strings)
    }

    /// flang's MLIR or messages, with the user's names in place of ours.
    pub fn with_users_names(&self, text: &str) -> String {
        self.fresh.undo(text)
    }
}
