//! `omplower._native`, which converts between Python and `omplower_embed`.

mod buffer;
mod function;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use omplower_embed::{self as embed, Request};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::function::Export;

#[cfg(panic = "abort")]
compile_error!("a panic must not end the host, so this needs `panic = \"unwind\"`");

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::function::{Export, Function};
    #[pymodule_export]
    use super::{Outcome, check, command, compile, libmvec_functions};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

#[pyclass(frozen, get_all, module = "omplower._native")]
struct Outcome {
    text: Option<String>,
    /// Each as JSON, and as it reads.
    messages: Vec<(String, String)>,
    libraries: Vec<&'static str>,
    exports: Vec<Export>,
    start: Option<String>,
}

impl From<embed::Outcome> for Outcome {
    fn from(embed::Outcome { text, messages, libraries, exports, start }: embed::Outcome) -> Self {
        let messages = messages.into_iter().map(|it| (it.diagnostic.to_json(), it.rendered));
        let exports = exports.into_iter().map(Export).collect();
        Self { text, messages: messages.collect(), libraries, exports, start }
    }
}

/// With `signatures`, the exported functions get entries.
#[pyfunction]
fn compile(
    py: Python<'_>,
    name: &str,
    text: &[u8],
    options: BTreeMap<String, String>,
    signatures: Option<BTreeMap<String, String>>,
) -> PyResult<Outcome> {
    let mut request = Request::new(name, text);
    for (name, value) in &options {
        request.set(name, value).map_err(|error| match error.hint {
            Some(hint) => PyValueError::new_err(format!("{}; {hint}", error.message)),
            None => PyValueError::new_err(error.message),
        })?;
    }
    Ok(py.detach(|| match signatures {
        Some(signatures) => request.compile_with_entries(signatures).into(),
        None => request.compile().into(),
    }))
}

#[pyfunction]
fn check(py: Python<'_>, name: &str, text: &[u8]) -> Outcome {
    py.detach(|| Request::new(name, text).check().into())
}

#[pyfunction]
fn libmvec_functions(library: PathBuf) -> Vec<String> {
    embed::libmvec_functions(&library)
}

#[pyfunction]
fn command(args: Vec<OsString>) -> u8 {
    omplower::command::main(args)
}
