//! Times each stage on a generated module of many functions, each a parallel reduction loop.

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use omplower::{Module, Options, Target};
use omplower_passes::{self as passes, RuntimeCalls};

const FUNCTIONS: u64 = 500;

const RECIPES: &str = r#"
"omp.private"() <{data_sharing_type = #omp<data_sharing_type{type = private}>, sym_name = "index", type = i64}> ({
}, {
}, {
}) : () -> ()
"omp.declare_reduction"() <{sym_name = "sum", type = f64}> ({
}, {
^bb0(%unused: f64):
  %zero = "llvm.mlir.constant"() <{value = 0.000000e+00 : f64}> : () -> f64
  "omp.yield"(%zero) : (f64) -> ()
}, {
^bb0(%lhs: f64, %rhs: f64):
  %sum = "llvm.fadd"(%lhs, %rhs) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
  "omp.yield"(%sum) : (f64) -> ()
}, {
}, {
}, {
}) : () -> ()
"#;

/// `total += NUMBER * a(i)`, with every variable in memory, as flang leaves it.
const FUNCTION: &str = r#"
"llvm.func"() <{function_type = !llvm.func<void (ptr, ptr, ptr)>, sym_name = "fNUMBER"}> ({
^bb0(%n: !llvm.ptr, %a: !llvm.ptr, %total: !llvm.ptr):
  %one = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
  %i = "llvm.alloca"(%one) <{elem_type = i64}> : (i64) -> !llvm.ptr
  "omp.parallel"() <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0>}> ({
    %last = "llvm.load"(%n) <{ordering = 0 : i64}> : (!llvm.ptr) -> i64
    "omp.wsloop"(%i, %total) <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 1, 1, 0>, private_syms = [@index], reduction_byref = array<i1: false>, reduction_syms = [@sum]}> ({
    ^bb0(%own: !llvm.ptr, %part: !llvm.ptr):
      "omp.loop_nest"(%one, %last, %one) <{loop_inclusive}> ({
      ^bb0(%index: i64):
        "llvm.store"(%index, %own) <{ordering = 0 : i64}> : (i64, !llvm.ptr) -> ()
        %0 = "llvm.load"(%own) <{ordering = 0 : i64}> : (!llvm.ptr) -> i64
        %1 = "llvm.sub"(%0, %one) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
        %2 = "llvm.getelementptr"(%a, %1) <{elem_type = f64, noWrapFlags = 0 : i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i64) -> !llvm.ptr
        %3 = "llvm.load"(%2) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
        %4 = "llvm.mlir.constant"() <{value = NUMBER.5 : f64}> : () -> f64
        %5 = "llvm.fmul"(%3, %4) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
        %6 = "llvm.load"(%part) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
        %7 = "llvm.fadd"(%6, %5) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
        "llvm.store"(%7, %part) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
        "omp.yield"() : () -> ()
      }) : (i64, i64, i64) -> ()
    }) : (!llvm.ptr, !llvm.ptr) -> ()
    "omp.terminator"() : () -> ()
  }) : () -> ()
  "llvm.return"() : () -> ()
}) : () -> ()
"#;

fn generate_mlir() -> String {
    let functions: String =
        (0..FUNCTIONS).map(|number| FUNCTION.replace("NUMBER", &number.to_string())).collect();
    format!("\"builtin.module\"() ({{{RECIPES}{functions}}}) : () -> ()\n")
}

fn stages(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("stages");
    group.throughput(Throughput::Elements(FUNCTIONS)).sample_size(20);
    let target = Target::host().unwrap();

    let mlir = generate_mlir();
    let import = || omplower::import(&mlir, "generated.mlir").unwrap();
    let verified = import().verify().unwrap();
    let text = verified.to_string();
    group.bench_function("import", |bencher| bencher.iter(import));
    group.bench_function("parse", |bencher| {
        bencher.iter(|| omplower::parse(&text, "generated.omp").unwrap())
    });
    group.bench_function("print", |bencher| bencher.iter(|| verified.to_string()));
    group.bench_function("verify", |bencher| bencher.iter(|| verified.check().unwrap()));

    // Each pass is timed on copies of what the one before it left.
    let mut module = verified.into_module();
    let mut pass = |name: &str, run: &dyn Fn(&mut Module)| {
        group.bench_function(name, |bencher| {
            bencher.iter_batched_ref(|| module.clone(), run, BatchSize::LargeInput);
        });
        run(&mut module);
    };
    pass("normalise", &|module| drop(passes::normalise(module).unwrap()));
    pass("simplify", &passes::simplify);
    pass("warn", &|module| drop(passes::warnings(module)));
    pass("optimise", &|module| drop(passes::optimise(module, RuntimeCalls::Lean)));
    pass("lower", &|module| passes::lower(module, RuntimeCalls::Lean).unwrap());
    pass("c-abi", &|module| passes::apply_c_abi(module, &target));

    let lowered = module.verify_lowered(&target).unwrap();
    let options = omplower_codegen::Options { target, debug_info: false, sanitize_thread: false };
    group.bench_function("emit", |bencher| {
        bencher.iter(|| omplower_codegen::emit(&lowered, &options))
    });
    group.bench_function("whole", |bencher| {
        bencher.iter(|| omplower::compile(import(), &Options::default()).unwrap());
    });
}

criterion_group!(benches, stages);
criterion_main!(benches);
