//! Errors, warnings and remarks, as data.

mod code;
mod render;
mod source;

use std::fmt;

pub use code::Code;
pub use source::SourceText;

/// How grave a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The optimiser did something, or could not.
    Remark,
    /// The program compiles, and is very likely wrong.
    Warning,
    /// The program does not compile.
    Error,
}

/// A place in a source file. Lines and columns count from 1; 0 means unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// A second place that explains a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub struct Note {
    pub message: String,
    pub location: Location,
}

/// One finding about a program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub struct Diagnostic {
    pub level: Level,
    pub code: Code,
    pub message: String,
    pub location: Option<Location>,
    pub notes: Vec<Note>,
    /// How to mend it.
    pub hint: Option<Box<str>>,
}

impl Diagnostic {
    /// A finding with no place yet.
    pub fn new(level: Level, code: Code, message: impl Into<String>) -> Self {
        Self { level, code, message: message.into(), location: None, notes: Vec::new(), hint: None }
    }

    /// An error with no place yet.
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Level::Error, code, message)
    }

    /// Sets the place.
    pub fn at(self, location: Location) -> Self {
        Self { location: Some(location), ..self }
    }

    /// Points to a related place.
    pub fn note(mut self, location: Location, message: impl Into<String>) -> Self {
        self.notes.push(Note { message: message.into(), location });
        self
    }

    /// In place of a location that is unknown, names the `symbol` and shows the `instruction`.
    #[doc(hidden)]
    pub fn place_in_words(&mut self, symbol: Option<&str>, instruction: Option<&str>) {
        self.location = None;
        self.notes.retain(|note| note.location.line > 0);
        if let Some(symbol) = symbol {
            self.message += &format!(", in `@{symbol}`");
        }
        if let Some(instruction) = instruction {
            self.message += &format!(" at `{instruction}`");
        }
    }

    /// Says how to mend it.
    pub fn hint(self, hint: impl Into<Box<str>>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// Everything that one run found, of which at least one is an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Remark => "remark",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        write!(f, "{}[{}]: {}", self.level, self.code, self.message)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|diagnostic| writeln!(f, "{diagnostic}"))
    }
}

impl std::error::Error for Diagnostic {}
impl std::error::Error for Diagnostics {}
