//! Inputs in which fuzzing found a fault. Each must compile, or get the error that it names.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use omplower::{Diagnostics, Module, Options};

use crate::LEVELS;
use crate::support::{Outcome, files};

type Reader = fn(&str, &str) -> Result<Module, Diagnostics>;

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (extension, read) in [("omp", omplower::parse as Reader), ("mlir", omplower::import)] {
        for path in files("tests/properties/found", extension) {
            let name = format!("found::{}", path.file_name().unwrap_or_default().display());
            trials.push(Trial::test(name, move || test(&path, read)));
        }
    }
    trials
}

fn test(path: &Path, read: Reader) -> Outcome {
    let text = fs::read_to_string(path)?;
    let expected = text.lines().find_map(|line| line.strip_prefix("// refused: "));
    for opt_level in LEVELS {
        let options = Options { opt_level, debug_info: true, ..Options::default() };
        let outcome = read(&text, "found").and_then(|module| omplower::compile(module, &options));
        if outcome.as_ref().err().map(|errors| errors.0[0].code.name()) != expected {
            return Err(format!("expected {expected:?}, and got {:?}", outcome.err()).into());
        }
        if let Ok(output) = outcome {
            omplower::parse(&output.module.to_string(), "lowered")?;
        }
    }
    Ok(())
}
