//! Takes any MLIR text as far through the compiler as it goes.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(module) = omplower::import(text, "input.mlir") {
        omplower_fuzz::exercise(module);
    }
});
