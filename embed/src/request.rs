//! One call of the compiler, which its host outlives whatever happens.

use std::any::Any;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::thread;

use omplower_driver::Source;
use omplower_ir::{Code, Diagnostic, Diagnostics, Module, SourceText};
use omplower_pipeline::{self as pipeline, Options};

use crate::entries::{self, Export};

/// The passes recur into nested constructs, and a host's own thread may have very little stack.
const STACK_BYTES: usize = 8 << 20;

/// The text of a module, and how to compile it.
pub struct Request {
    name: String,
    text: Vec<u8>,
    pub(crate) options: Options,
    pub(crate) threads: Option<NonZero<usize>>,
}

/// What came of a [`Request`].
#[derive(Default)]
pub struct Outcome {
    /// There is none if a message is an error. It is empty after a check.
    pub text: Option<String>,
    /// The errors and warnings, and then the remarks.
    pub messages: Vec<Message>,
    /// What the text must be linked with, as the names that follow `-l`.
    pub libraries: Vec<&'static str>,
    /// The functions that have been given entries.
    pub exports: Vec<Export>,
    /// The one of them to call before any other, for the constructors and destructors.
    pub start: Option<String>,
}

/// A diagnostic, and how it reads.
pub struct Message {
    /// Its parts.
    pub diagnostic: Diagnostic,
    /// All of it, with excerpts of the request's text.
    pub rendered: String,
}

type Work = Result<(Outcome, Vec<Diagnostic>), Diagnostics>;

impl Request {
    /// `text` is `.omp` or MLIR, as the extension of `name` says, or else its first word.
    pub fn new(name: &str, text: &[u8]) -> Self {
        let options = Options { headers_only: true, ..Options::default() };
        Self { name: name.to_owned(), text: text.to_vec(), options, threads: None }
    }

    /// Verifies the module, and warns.
    pub fn check(self) -> Outcome {
        self.run(|_, module| {
            let checked = Outcome { text: Some(String::new()), ..Outcome::default() };
            Ok((checked, pipeline::check(module)?))
        })
    }

    /// Compiles the module.
    pub fn compile(self) -> Outcome {
        self.run(|request, module| request.lower(module))
    }

    /// Compiles the module with an [`Entry`](crate::Entry) for each function that it exports.
    ///
    /// `signatures` says for some of them, by name, how they take arrays.
    pub fn compile_with_entries(self, signatures: BTreeMap<String, String>) -> Outcome {
        self.run(move |request, module| {
            let mut module = module.verify()?.into_module();
            let start = entries::start::define(&mut module);
            let exports = entries::add(&mut module, &signatures)?;
            let (outcome, diagnostics) = request.lower(module)?;
            Ok((Outcome { exports, start, ..outcome }, diagnostics))
        })
    }

    fn lower(&self, module: Module) -> Work {
        let output = pipeline::compile(module, &self.options)?;
        let libraries = output.libraries().into_iter().map(|library| library.name()).collect();
        let outcome = Outcome { text: Some(output.text), libraries, ..Outcome::default() };
        Ok((outcome, [output.warnings, output.remarks].concat()))
    }

    fn run(self, work: impl FnOnce(&Self, Module) -> Work + Send + 'static) -> Outcome {
        on_own_thread(move || {
            let read_and_work =
                || work(&self, Source::new(self.name.clone(), self.text.clone())?.into_module()?);
            let done = match self.threads {
                Some(threads) => omplower_ir::with_threads(threads, read_and_work),
                None => read_and_work(),
            };
            let (outcome, diagnostics) =
                done.unwrap_or_else(|errors| (Outcome::default(), errors.0));
            Outcome { messages: self.render(diagnostics), ..outcome }
        })
    }

    fn render(&self, diagnostics: Vec<Diagnostic>) -> Vec<Message> {
        if diagnostics.is_empty() {
            return Vec::new();
        }
        let source = SourceText::new(&String::from_utf8_lossy(&self.text));
        let message = |diagnostic: Diagnostic| Message {
            rendered: diagnostic.render_from(|name| (name == self.name).then_some(&source)),
            diagnostic,
        };
        diagnostics.into_iter().map(message).collect()
    }
}

impl From<Diagnostic> for Outcome {
    /// The failure that an `error` with no place stands for.
    fn from(error: Diagnostic) -> Self {
        let message = Message { rendered: error.render(|_| None::<&str>), diagnostic: error };
        Self { messages: vec![message], ..Self::default() }
    }
}

/// A panic ends only that thread, and becomes an error. A scoped thread would leave a block of
/// memory with the host's.
fn on_own_thread(work: impl FnOnce() -> Outcome + Send + 'static) -> Outcome {
    match thread::Builder::new().name("omplower".to_owned()).stack_size(STACK_BYTES).spawn(work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| fault(&*panic).into()),
        Err(cause) => {
            Diagnostic::error(Code::Limit, format!("cannot start a thread: {cause}")).into()
        }
    }
}

fn fault(panic: &(dyn Any + Send)) -> Diagnostic {
    let cause = panic.downcast_ref::<String>().map(String::as_str);
    let cause =
        cause.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
    Diagnostic::error(Code::Unsupported, format!("the compiler has failed: {cause}"))
        .hint("this is a fault of omplower's")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let request = Request::new("empty.omp", b"");
        let Outcome { text, messages, .. } =
            request.run(|_, module| panic!("{}", module.bodies().len()));
        assert_eq!(text, None);
        assert_eq!(messages[0].diagnostic.message, "the compiler has failed: 0");
    }
}
