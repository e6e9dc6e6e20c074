//! Imports each `mlir/NAME.mlir`, and compares the verified result with `mlir/NAME.omp`.
//!
//! Set `BLESS=1` to write the results instead.

use std::path::Path;
use std::{env, fs};

#[test]
fn each_file_gives_the_expected_module() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mlir");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let inputs: Vec<_> = paths.filter(|path| path.extension().unwrap() == "mlir").collect();
    assert!(!inputs.is_empty());
    for input in inputs {
        let (source, name) = (fs::read_to_string(&input).unwrap(), input.display().to_string());
        let module = omplower_import::import(&source, &name).and_then(|module| module.verify());
        let text = module.unwrap_or_else(|errors| panic!("{errors}")).to_string();
        let expected = input.with_extension("omp");
        if env::var_os("BLESS").is_some() {
            fs::write(&expected, &text).unwrap();
        }
        assert_eq!(text, fs::read_to_string(expected).unwrap(), "{name}");
    }
}
