//! Reads a module from a file or from standard input.

use std::io::{self, Read};
use std::path::Path;

use crate::driver::{Observer, Source};

use super::Result;
use super::report::{Context, Reporter};

const STDIN: &str = "<stdin>";

pub fn read(path: &Path, reporter: &mut Reporter) -> Result<Source> {
    let source = if is_standard_stream(path) {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).cannot("read", STDIN)?;
        Source::new(STDIN.to_owned(), bytes)?
    } else {
        Source::read(path)?
    };
    if !Path::new(&source.name).is_file() {
        reporter.generated(&source);
    }
    Ok(source)
}

/// Whether `path` stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
