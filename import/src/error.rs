//! Errors, which point at a slice of the input until they leave the crate.

use omplower_ir::{Code, Diagnostic, Location};

use crate::syntax::is_in_word;

pub type Result<T> = std::result::Result<T, Error>;

/// Boxed, so that results stay small in deep recursion.
pub struct Error(Box<Details>);

struct Details {
    diagnostic: Diagnostic,
    guilty: Guilty,
}

/// The text that an error points at.
enum Guilty {
    Address(usize),
    /// The first occurrence of this word, which is sought only if the error is shown.
    First(String),
    /// None: the fault is in the source that the input was made from.
    Nothing,
}

/// The hint for input that has come from too early a stage, or in the wrong form.
const HOW_TO_PRODUCE: &str = "lower it to the `llvm` and `omp` dialects with `mlir-opt \
    --mlir-print-op-generic`, as docs/mlir.md shows";

impl Error {
    /// An error about `text`, which is a slice of the input.
    pub fn new(code: Code, text: &str, message: impl Into<String>) -> Self {
        let diagnostic = Diagnostic::error(code, message);
        Self(Box::new(Details { diagnostic, guilty: Guilty::Address(text.as_ptr().addr()) }))
    }

    /// An error about the first occurrence of `word` in the input.
    pub fn at_first(code: Code, word: &str, message: String) -> Self {
        let diagnostic = Diagnostic::error(code, message);
        Self(Box::new(Details { diagnostic, guilty: Guilty::First(word.to_owned()) }))
    }

    /// What stands at `location` in the source cannot be compiled.
    pub fn at(location: Location, message: impl Into<String>) -> Self {
        let diagnostic = Diagnostic::error(Code::Unsupported, message).at(location);
        Self(Box::new(Details { diagnostic, guilty: Guilty::Nothing }))
    }

    /// `text` is not valid MLIR.
    pub fn malformed(text: &str, message: impl Into<String>) -> Self {
        Self::new(Code::Syntax, text, message)
    }

    /// `text` may be valid MLIR, and has no counterpart here.
    pub fn unsupported(text: &str, message: impl Into<String>) -> Self {
        Self::new(Code::Unsupported, text, message)
    }

    /// The operation or type `text` belongs to an earlier stage of the producer.
    pub fn not_lowered(text: &str) -> Self {
        let message = format!("`{}` has not been lowered to the `llvm` dialect", excerpt(text));
        Self::unsupported(text, message).hint(HOW_TO_PRODUCE)
    }

    /// The operation `name` is written in its dialect's own syntax.
    pub fn custom_form(name: &str) -> Self {
        let message = format!("`{}` is not an operation in MLIR's generic form", excerpt(name));
        Self::malformed(name, message).hint(HOW_TO_PRODUCE)
    }

    /// If the input was made in the wrong way, says how its own producer makes it.
    pub fn produced_by(self, advice: &str) -> Self {
        if self.0.diagnostic.hint.as_deref() == Some(HOW_TO_PRODUCE) {
            return self.hint(advice);
        }
        self
    }

    /// Says how to mend it.
    pub fn hint(mut self, hint: &str) -> Self {
        self.0.diagnostic.hint = Some(hint.into());
        self
    }

    /// Points at `text` instead.
    pub fn pointing_at(mut self, text: &str) -> Self {
        self.0.guilty = Guilty::Address(text.as_ptr().addr());
        self
    }

    /// Gives the error the location of an operation, unless one inside has done so.
    pub fn within(mut self, location: Location) -> Self {
        self.0.diagnostic.location.get_or_insert(location);
        self
    }

    /// Leads with the Fortran location if there is one, and notes the place in the input.
    pub fn into_diagnostic(self, source: &str, file_name: &str) -> Diagnostic {
        let Details { diagnostic, guilty } = *self.0;
        let address = match guilty {
            Guilty::Nothing => return diagnostic,
            Guilty::Address(address) => address,
            Guilty::First(word) => first(&word, source).unwrap_or(source).as_ptr().addr(),
        };
        let before = source.get(..address.wrapping_sub(source.as_ptr().addr())).unwrap_or("");
        let (line, start) = (1..).zip(before.split('\n')).last().unwrap_or((1, ""));
        let column = start.chars().count() as u32 + 1;
        let place = Location { file: file_name.to_owned(), line, column };
        match &diagnostic.location {
            Some(fortran) if fortran.file != file_name => diagnostic.note(place, "in this MLIR"),
            _ => diagnostic.at(place),
        }
    }
}

/// The rest of the line from the first whole `word` on, apart from comments.
fn first<'s>(word: &str, source: &'s str) -> Option<&'s str> {
    let mut lines = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.find_map(|line| {
        let mut rests = line.match_indices(word).map(|(offset, _)| &line[offset..]);
        rests.find(|rest| !rest.as_bytes().get(word.len()).copied().is_some_and(is_in_word))
    })
}

/// As much of `text` as a message should quote.
pub fn excerpt(text: &str) -> &str {
    let line = text.lines().next().unwrap_or("");
    &line[..line.floor_char_boundary(60)]
}
