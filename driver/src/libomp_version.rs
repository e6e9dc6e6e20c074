//! Says so when a program needs a newer libomp than the one that it is linked with.

use std::fs;
use std::path::Path;

use omplower_runtime_abi::versions::{IN_ALL, REQUIREMENTS};

use crate::{Error, Result};

/// Symbols are spelt out in assembly, objects and libraries alike, so this just looks for names.
/// The `inputs` are read only if `libomp` is old.
pub fn check(libomp: &Path, inputs: &[impl AsRef<Path>]) -> Result {
    let runtime = text_of(libomp);
    if !runtime.contains(IN_ALL) {
        return Ok(()); // It may be a linker script.
    }
    for needed in REQUIREMENTS.iter().filter(|needed| !runtime.contains(needed.witness.name)) {
        let mut code = inputs.iter().map(AsRef::as_ref).filter(|input| is_code(input));
        if code.any(|input| text_of(input).contains(needed.entry.name)) {
            let (feature, version) = (needed.user, needed.version);
            return Err(Error::OldLibomp { path: libomp.to_owned(), feature, version });
        }
    }
    Ok(())
}

fn is_code(input: &Path) -> bool {
    input.extension().is_some_and(|extension| ["ll", "o", "a"].iter().any(|it| extension == *it))
}

/// The linker reports a file that cannot be read.
fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}
