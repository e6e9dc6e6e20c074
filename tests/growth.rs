//! The work on each shape in `benches/growth` is in proportion to its size.
//!
//! Work is counted in bytes allocated, which no load on the machine changes. `benches/growth.py`
//! explains the shapes, and times them.

use std::alloc::System;
use std::fs;

use omplower::ir::SourceText;
use omplower::{Emit, OptLevel, Options};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const REPEATS: [usize; 2] = [250, 1000];

/// Linear growth would be 4, and quadratic 16.
const WORST_GROWTH: usize = 6;

/// This is the file's only test, as the allocator counts for all threads.
#[test]
fn no_shape_grows_faster_than_its_input() {
    let mut faults = Vec::new();
    for entry in fs::read_dir("benches/growth").unwrap() {
        let path = entry.unwrap().path();
        let shape = fs::read_to_string(&path).unwrap();
        let [small, large] = REPEATS.map(|repeats| costs(&expand(&shape, repeats)));
        for ((job, small), (_, large)) in small.into_iter().zip(large) {
            if large > WORST_GROWTH * small {
                faults.push(format!("{}, {job}: {small} and {large} bytes", path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

fn expand(shape: &str, repeats: usize) -> String {
    let mut parts = shape.split("<<");
    let mut text = parts.next().unwrap().to_owned();
    for (repeated, rest) in parts.map(|part| part.split_once(">>").unwrap()) {
        for index in 0..repeats {
            let next = index + 1;
            text += &repeated.replace("$i", &index.to_string()).replace("$j", &next.to_string());
        }
        text += rest;
    }
    text.replace("$n", &repeats.to_string())
}

fn costs(source: &str) -> [(&'static str, usize); 5] {
    let module = omplower::parse(source, "shape.omp").unwrap();
    let compile = |opt_level, emit| {
        let options = Options { opt_level, emit, ..Options::default() };
        let compiled = omplower::compile(module.clone(), &options);
        let text = SourceText::new(source);
        for diagnostic in compiled.map_or_else(|errors| errors.0, |output| output.warnings) {
            diagnostic.render_from(|_| Some(&text));
        }
    };
    [
        ("-O0", allocated(|| compile(OptLevel::O0, Emit::Ll))),
        ("-O2", allocated(|| compile(OptLevel::O2, Emit::Ll))),
        ("ir", allocated(|| compile(OptLevel::O0, Emit::Ir))),
        ("dot", allocated(|| compile(OptLevel::O0, Emit::Dot))),
        ("fingerprint", allocated(|| _ = module.fingerprints(module.symbols()))),
    ]
}

fn allocated(work: impl FnOnce()) -> usize {
    let region = Region::new(ALLOCATOR);
    work();
    region.change().bytes_allocated
}
