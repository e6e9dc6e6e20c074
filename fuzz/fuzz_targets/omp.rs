//! Takes any `.omp` text as far through the compiler as it goes.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(module) = omplower::parse(text, "input.omp") {
        omplower_fuzz::exercise(module);
    }
});
