//! A large module is compiled in units, side by side. Here every function is a unit.
//!
//! That the programs still compute the right thing is for `tests/run.rs` to show.

use std::fs;
use std::num::NonZero;

use omplower::{Emit, Module, OptLevel, Options, Output, with_threads};

fn divided() -> Options {
    Options { unit_size: Some(1), ..Options::default() }
}

fn compile(module: &Module, options: &Options) -> Output {
    omplower::compile(module.clone(), options).unwrap_or_else(|errors| panic!("{errors}"))
}

fn parse(source: &str) -> Module {
    omplower::parse(source, "units.omp").unwrap()
}

fn programs(folders: &[&str]) -> impl Iterator<Item = (String, Module)> {
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path().display().to_string());
    paths.filter(|path| path.ends_with(".omp")).map(|path| {
        let module = parse(&fs::read_to_string(&path).unwrap());
        (path, module)
    })
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let mut differ_from_whole = 0;
    for (path, module) in programs(&["examples", "tests/run/tasks"]) {
        let on = |threads, headers_only| {
            let options = Options { debug_info: true, headers_only, ..divided() };
            let output =
                with_threads(NonZero::new(threads).unwrap(), || compile(&module, &options));
            (output.libraries(), output.text, output.warnings, output.remarks)
        };
        let alone = on(1, false);
        assert!(on(2, true) == alone && on(7, false) == alone, "{path}");
        let options = Options { debug_info: true, ..divided() };
        let (_, pieces) = omplower::compile_in_pieces(module.clone(), &options).unwrap();
        assert!(pieces.concat() == alone.1, "{path}");
        let whole = compile(&module, &Options { unit_size: Some(usize::MAX), ..options });
        differ_from_whole += usize::from(whole.text != alone.1);
    }
    assert!(differ_from_whole > 0, "no program was divided");
}

#[test]
fn units_are_optimised_as_the_whole_is() {
    for (path, module) in programs(&["examples", "tests/run/optimiser"]) {
        let whole = Options { unit_size: Some(usize::MAX), ..Options::default() };
        let [whole, units] = [whole, divided()].map(|options| compile(&module, &options));
        assert_eq!((whole.remarks, whole.warnings), (units.remarks, units.warnings), "{path}");
    }
}

#[test]
fn a_warning_follows_a_call_into_another_unit() {
    let module = parse(
        "func @meet() { omp.barrier return }
         func @f() { omp.parallel { omp.masked { call @meet() terminator } terminator } return }",
    );
    for opt_level in [OptLevel::O0, OptLevel::O2] {
        let warnings = compile(&module, &Options { opt_level, ..divided() }).warnings;
        let [warning] = &warnings[..] else { panic!("{warnings:?}") };
        let barrier = &warning.notes.last().unwrap().location;
        assert_eq!(barrier.to_string(), "units.omp:1:16");
    }
}

#[test]
fn a_local_namesake_in_another_unit_makes_way_for_the_runtime() {
    let module = parse(
        "func internal @__kmpc_barrier() { return }
         func @own() { call @__kmpc_barrier() return }
         func @meet() { omp.barrier return }",
    );
    let text = compile(&module, &Options { headers_only: true, ..divided() }).text;
    assert!(text.contains("define internal void @__kmpc_barrier.1()"), "{text}");
    assert!(text.contains("call void @__kmpc_barrier.1()"), "{text}");
    assert!(text.contains("declare void @__kmpc_barrier(ptr, i32)"), "{text}");
}

#[test]
fn a_call_keeps_its_signature_where_another_unit_declares_the_callee_otherwise() {
    let module = parse(
        "func @__kmpc_barrier(i64)
         func @own() { call @__kmpc_barrier(1) return }
         func @meet() { omp.barrier return }",
    );
    let linked = compile(&module, &Options { emit: Emit::Lowered, ..divided() }).module;
    linked.check().unwrap();
    assert_eq!(
        compile(&module, &divided()).text.matches("declare void @__kmpc_barrier").count(),
        1
    );
}

#[test]
fn units_share_the_copies_of_a_local_threadprivate_global() {
    let user = |name| format!("func @{name}() -> ptr {{ %p = omp.threadprivate @x return %p }}");
    let module = parse(&format!("global internal @x = i32 0 {} {}", user("a"), user("b")));
    let text = compile(&module, &divided()).text;
    assert_eq!(text.lines().filter(|line| line.starts_with("@x.anchor")).count(), 1, "{text}");
}

#[test]
fn a_struct_has_one_name_in_every_unit() {
    let [long, other] = ["f64", "i64"].map(|field| format!("{{{}}}", [field; 12].join(", ")));
    let module = parse(&format!(
        "func @a() {{ %p = alloca {long} return }}
         func @b() {{ %q = alloca {other} %p = alloca {long} return }}"
    ));
    let text = compile(&module, &divided()).text;
    assert_eq!(text.matches("%p = alloca %struct.0,").count(), 2, "{text}");
    assert_eq!(text.matches(" = type ").count(), 2, "{text}");
}
