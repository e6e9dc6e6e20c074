//! Shows diagnostics on standard error.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::rc::Rc;

use crate::driver::{self, Observer, Source};
use crate::ir::{Code, DiagnosticLevel, SourceText};
use crate::{Diagnostic, Diagnostics, Output};
use clap::ValueEnum;

use super::Result;
use super::args::Lowering;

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
    shows_remarks: bool,
    shows_times: bool,
}

impl Reporter {
    pub fn new(format: MessageFormat) -> Self {
        Self {
            format,
            sources: RefCell::default(),
            has_errors: false,
            shows_remarks: false,
            shows_times: false,
        }
    }

    pub fn has_errors(&self) -> bool {
        self.has_errors
    }

    /// Shows what is `wanted` of each module that is compiled, besides its warnings.
    pub fn show(&mut self, wanted: &Lowering) {
        self.shows_remarks = wanted.remarks;
        self.shows_times = wanted.time_passes;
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

impl Observer for Reporter {
    fn tool_said(&mut self, text: &[u8]) {
        relay(text);
    }

    fn generated(&mut self, source: &Source) {
        let text = SourceText::new(&source.text);
        self.sources.get_mut().insert(source.name.clone(), Some(text.into()));
    }

    fn compiled(&mut self, output: &Output) {
        for (pass, text) in &output.printed {
            relay(format!("// after {pass}\n{text}").as_bytes());
        }
        self.report(&output.warnings);
        if self.shows_remarks {
            self.report(&output.remarks);
        }
        if self.shows_times {
            for (pass, time) in &output.times {
                relay(format!("{pass:20} {:9.3} ms\n", time.as_secs_f64() * 1e3).as_bytes());
            }
        }
    }

    fn wants_colour(&self) -> bool {
        io::stderr().is_terminal()
    }
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn relay(bytes: &[u8]) {
    let _ = io::stderr().write_all(bytes);
}

/// Turns a failure of the operating system into a diagnostic that names the file.
pub trait Context<T> {
    fn cannot(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| driver::Error::File { verb, path: path.as_ref().into(), cause }.into())
    }
}

pub fn file_error(message: String) -> Diagnostics {
    Diagnostic::error(Code::File, message).into()
}
