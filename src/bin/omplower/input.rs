//! Reads a module from a file or from standard input.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use omplower::ir::{Code, Location};
use omplower::{Diagnostic, Module};

use crate::Result;
use crate::report::{Context, Reporter};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Omp,
    Mlir,
}

pub struct Source {
    /// What diagnostics call it.
    pub name: String,
    pub text: String,
    pub format: Format,
}

impl Source {
    pub fn read(path: &Path, reporter: &mut Reporter) -> Result<Self> {
        refuse_fortran(path)?;
        let (name, bytes) = if is_standard_stream(path) {
            let mut bytes = Vec::new();
            ("<stdin>".to_owned(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), fs::read(path))
        };
        let text = decode(bytes.cannot("read", &name)?, &name)?;
        if !Path::new(&name).is_file() {
            reporter.remember(&name, &text);
        }
        let format = Format::of_path(path).unwrap_or_else(|| Format::of_text(&text));
        Ok(Self { name, text, format })
    }

    pub fn into_module(self) -> Result<Module> {
        match self.format {
            Format::Omp => omplower::parse(&self.text, &self.name),
            Format::Mlir => omplower::import(&self.text, &self.name),
        }
    }
}

impl Format {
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

/// Whether `path` stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn decode(bytes: Vec<u8>, name: &str) -> Result<String> {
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

pub fn refuse_fortran(path: &Path) -> Result {
    match extension(path).as_deref() {
        Some("f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08") => {
            let error = Diagnostic::error(Code::File, format!("`{}` is Fortran", path.display()));
            Err(error.hint("compile it with `omplower fc -fopenmp`").into())
        }
        _ => Ok(()),
    }
}

fn extension(path: &Path) -> Option<String> {
    path.extension().and_then(OsStr::to_str).map(str::to_ascii_lowercase)
}
