//! Shows diagnostics on standard error.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::rc::Rc;

use clap::ValueEnum;
use omplower::ir::{Code, DiagnosticLevel, SourceText};
use omplower::{Diagnostic, Diagnostics, Module, Options, Output};

use crate::Result;
use crate::args::Lowering;

#[derive(Clone, Copy, ValueEnum)]
pub enum MessageFormat {
    /// With source excerpts
    Human,
    /// One JSON object on each line
    Json,
}

pub struct Reporter {
    pub format: MessageFormat,
    /// The text of each file that an excerpt has needed, or that cannot be read again.
    sources: RefCell<HashMap<String, Option<Rc<SourceText>>>>,
    has_errors: bool,
}

impl Reporter {
    pub fn new(format: MessageFormat) -> Self {
        Self { format, sources: RefCell::default(), has_errors: false }
    }

    pub fn has_errors(&self) -> bool {
        self.has_errors
    }

    /// Keeps the text of a stream for excerpts.
    pub fn remember(&mut self, name: &str, text: &str) {
        self.sources.get_mut().insert(name.to_owned(), Some(SourceText::new(text).into()));
    }

    /// Compiles `module`, and shows the warnings and whatever else is `wanted`.
    pub fn compile(
        &mut self,
        module: Module,
        options: &Options,
        wanted: &Lowering,
    ) -> Result<Output> {
        let output = omplower::compile(module, options)?;
        for (pass, text) in &output.printed {
            relay(format!("// after {pass}\n{text}").as_bytes());
        }
        self.report(&output.warnings);
        if wanted.remarks {
            self.report(&output.remarks);
        }
        if wanted.time_passes {
            for (pass, time) in &output.times {
                relay(format!("{pass:20} {:9.3} ms\n", time.as_secs_f64() * 1e3).as_bytes());
            }
        }
        Ok(output)
    }

    pub fn report(&mut self, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            self.has_errors |= diagnostic.level == DiagnosticLevel::Error;
            let text = match self.format {
                MessageFormat::Human => diagnostic.render_from(|name| self.source(name)),
                MessageFormat::Json => diagnostic.to_json(),
            };
            relay((text + "\n").as_bytes());
        }
    }

    fn source(&self, name: &str) -> Option<Rc<SourceText>> {
        // A location may name anything, and a pipe or a device need not end.
        let read = || {
            let bytes = Path::new(name).is_file().then(|| fs::read(name))?.ok()?;
            Some(SourceText::new(&String::from_utf8_lossy(&bytes)).into())
        };
        self.sources.borrow_mut().entry(name.to_owned()).or_insert_with(read).clone()
    }
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn relay(bytes: &[u8]) {
    let _ = io::stderr().write_all(bytes);
}

/// Turns a failure of the operating system into a diagnostic that names the file.
pub trait Context<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        let path = path.as_ref().display();
        self.map_err(|error| file_error(format!("cannot {verb} `{path}`: {}", error.into())))
    }
}

pub fn file_error(message: String) -> Diagnostics {
    Diagnostic::error(Code::File, message).into()
}
