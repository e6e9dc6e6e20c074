//! The text of a module, as it comes from a file or a stream.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use omplower_ir::{Code, Diagnostic, Diagnostics, Location, Module};

use crate::error::Context;
use crate::{Error, Result};

/// A language in which a module can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Our own text.
    Omp,
    /// MLIR, in its generic form.
    Mlir,
}

/// The text of a module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    /// What diagnostics call it.
    pub name: String,
    /// All of it.
    pub text: String,
    /// What the name's extension says, or else the first word.
    pub format: Format,
}

impl Source {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        refuse_fortran(path)?;
        Self::new(path.display().to_string(), fs::read(path).cannot("read", path)?)
    }

    /// Takes `bytes`, which must be UTF-8.
    pub fn new(name: String, bytes: Vec<u8>) -> Result<Self> {
        let text = decode(bytes, &name)?;
        let format = Format::of_path(name.as_ref()).unwrap_or_else(|| Format::of_text(&text));
        Ok(Self { name, text, format })
    }

    /// Parses or imports the text.
    pub fn into_module(self) -> std::result::Result<Module, Diagnostics> {
        match self.format {
            Format::Omp => omplower_ir::parse(&self.text, &self.name),
            Format::Mlir => omplower_import::import(&self.text, &self.name),
        }
    }
}

impl Format {
    /// The format that the extension of `path` names.
    pub fn of_path(path: &Path) -> Option<Self> {
        match extension(path)?.as_str() {
            "omp" => Some(Self::Omp),
            "mlir" => Some(Self::Mlir),
            _ => None,
        }
    }

    /// MLIR starts with an alias or an operation, and `.omp` text with one of our keywords.
    fn of_text(text: &str) -> Self {
        let mut lines =
            text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim_start);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with("//")).unwrap_or("");
        let starts = ["#", "!", "\"", "module", "builtin.", "llvm.", "func."];
        if starts.iter().any(|start| first.starts_with(start)) { Self::Mlir } else { Self::Omp }
    }
}

fn decode(bytes: Vec<u8>, name: &str) -> Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let (good, bad) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
        let good = String::from_utf8_lossy(good);
        let line = good.matches('\n').count() as u32 + 1;
        let column = good.chars().rev().take_while(|&c| c != '\n').count() as u32 + 1;
        Diagnostic::error(Code::Syntax, format!("the byte {:#04x} is not valid UTF-8", bad[0]))
            .at(Location { file: name.to_owned(), line, column })
            .hint("the input must be text, saved as UTF-8")
            .into()
    })
}

pub(crate) fn refuse_fortran(path: &Path) -> Result {
    match extension(path).as_deref() {
        Some("f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08") => {
            Err(Error::Fortran { path: path.to_owned() })
        }
        _ => Ok(()),
    }
}

/// Fails if writing `output` would destroy `input`, under whatever names the two go.
pub fn refuse_overwriting(input: &Path, output: &Path) -> Result {
    if is_same_file(input, output) {
        return Err(Error::OutputIsInput { path: output.to_owned() });
    }
    Ok(())
}

/// Whether both paths lead to one regular file.
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| {
        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some((file.dev(), file.ino()))
    };
    identity(one).is_some_and(|one| identity(other) == Some(one))
}

fn extension(path: &Path) -> Option<String> {
    path.extension().and_then(OsStr::to_str).map(str::to_ascii_lowercase)
}
