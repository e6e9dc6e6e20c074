//! What both fuzz targets demand of a module that a parser has accepted.

use omplower::{Module, OptLevel, Options};

/// The module may be refused. If it is valid, it prints as text that parses, and no pass breaks it.
pub fn exercise(module: Module) {
    if module.check().is_err() {
        return;
    }
    let text = module.to_string();
    let parsed = omplower::parse(&text, "printed.omp").expect("what is printed parses");
    assert_eq!(parsed.to_string(), text);

    for opt_level in [OptLevel::O0, OptLevel::O2] {
        let options = Options { opt_level, debug_info: true, ..Options::default() };
        if let Err(errors) = omplower::compile(module.clone(), &options) {
            let mut hints = errors.0.iter().filter_map(|error| error.hint.as_deref());
            assert!(!hints.any(|hint| hint.contains("fault of omplower")), "{errors}");
        }
    }
}
