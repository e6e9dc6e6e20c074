//! Locations, line endings, and input that is wrong, absurd or damaged.

use omplower_import::import;
use omplower_ir::limits::REGION_DEPTH;
use omplower_ir::{Code, Diagnostic};

const SAMPLES: [&str; 5] = [
    include_str!("mlir/facts.mlir"),
    include_str!("mlir/globals.mlir"),
    include_str!("mlir/loops.mlir"),
    include_str!("mlir/sharing.mlir"),
    include_str!("mlir/vectors.mlir"),
];

/// A module whose function `f(%p: ptr, %n: i32)` runs `body`, which starts on line 4.
fn function(body: &str) -> String {
    format!(
        r#""builtin.module"() ({{
"llvm.func"() <{{function_type = !llvm.func<void (ptr, i32)>, sym_name = "f"}}> ({{
^bb0(%p: !llvm.ptr, %n: i32):
{body}
"llvm.return"() : () -> ()
}}) : () -> ()
}}) : () -> ()
"#
    )
}

fn refusal(source: &str) -> Diagnostic {
    import(source, "in.mlir").expect_err(source).0.remove(0)
}

fn nested_teams(depth: usize) -> String {
    let open = "\"omp.parallel\"() <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0>}> ({\n";
    let close = "\"omp.terminator\"() : () -> ()\n}) : () -> ()\n";
    function(&(open.repeat(depth) + &close.repeat(depth)))
}

#[test]
fn an_unlowered_operation_is_blamed_before_its_casts() {
    let cast = r#"%i = "builtin.unrealized_conversion_cast"(%n) : (i32) -> index"#;
    let constant = r#"%c = "arith.constant"() <{value = 1 : index}> : () -> index"#;
    let culprit =
        r#"%r:2 = "affine.split"(%i, %c) : (index, index) -> (index, index) loc("k":7:3)"#;
    for (lines, name, place) in [
        (&[cast, constant, culprit][..], "affine.split", "k:7:3"),
        (&[cast, constant], "arith.constant", "in.mlir:5:7"),
        (&[cast], "builtin.unrealized_conversion_cast", "in.mlir:4:7"),
    ] {
        let error = refusal(&function(&lines.join("\n")));
        assert_eq!(error.message, format!("`{name}` has not been lowered to the `llvm` dialect"));
        assert_eq!(error.location.unwrap().to_string(), place);
    }
}

#[test]
fn instructions_get_fortran_locations_or_else_their_own() {
    let aliases = "#a = loc(\"dir (1)/é.f90\":3:9)\n#b = loc(\"main.f90\":1:1)\n#loop = loc(#loop)";
    for (location, expected) in [
        ("", "in.mlir:4:3"),
        ("loc(unknown)", "in.mlir:4:3"),
        ("loc(#loop)", "in.mlir:4:3"),
        ("loc(\"a\\22.f90\":7:2)", "a\".f90:7:2"),
        ("loc(#a)", "dir (1)/é.f90:3:9"),
        ("loc(\"name(x)\"(#b))", "main.f90:1:1"),
        ("loc(callsite(#b at #a))", "main.f90:1:1"),
        ("loc(fused<#fir<loc_kind_array[ base,  inclusion]>>[#a, #b])", "dir (1)/é.f90:3:9"),
    ] {
        let source = function(&format!("  \"omp.barrier\"() : () -> () {location}")) + aliases;
        let module = import(&source, "in.mlir").unwrap();
        let barrier = module.insts(module.bodies()[0].1).next().unwrap();
        assert_eq!(module.location(module[barrier].loc).to_string(), expected, "{location}");
    }
}

#[test]
fn line_endings_and_spacing_change_nothing() {
    for sample in SAMPLES {
        let odd =
            format!("\u{feff}{}", sample.trim_end().replace('\n', "\r\n").replace("  ", "\t"));
        let [plain, odd] = [sample, &odd].map(|it| import(it, "in.mlir").unwrap().to_string());
        assert_eq!(plain, odd);
    }
}

#[test]
fn nothing_is_dropped_in_silence() {
    for (body, expected) in [
        (
            r#""omp.novel"() : () -> ()"#,
            "4:2: error[unsupported]: unsupported operation `omp.novel`",
        ),
        (
            r#""omp.barrier"() <{novel = 1}> : () -> ()"#,
            "4:19: error[unsupported]: unsupported attribute `novel` on `omp.barrier`",
        ),
        (
            r#""llvm.store"(%n, %p) <{ordering = 3 : i64}> : (i32, !llvm.ptr) -> ()"#,
            "4:35: error[unsupported]: unsupported ordering `3 : i64`",
        ),
        (
            r#""omp.barrier"(%n) : (i32) -> ()"#,
            "4:2: error[syntax]: `omp.barrier` takes 0 operands",
        ),
        (
            r#"%0 = "llvm.add"(%n, %n) : (i32, i32) -> i64"#,
            "4:7: error[syntax]: `llvm.add` does not give `i64` here",
        ),
        (
            r#"%0 = "llvm.load"(%p) : (!llvm.ptr) -> i7"#,
            "4:39: error[unsupported]: unsupported type `i7`",
        ),
        (
            r#""llvm.store"(%m, %p) : (i32, !llvm.ptr) -> ()"#,
            "4:14: error[undefined-name]: `%m` is not defined here",
        ),
        (
            r#"%n = "llvm.load"(%p) : (!llvm.ptr) -> i32"#,
            "4:7: error[duplicate-name]: `%n` is defined twice",
        ),
        (
            r#""llvm.call"() <{callee = @g}> : () -> ()"#,
            "4:26: error[undefined-name]: `@g` is not defined",
        ),
        (r#""omp.barrier"() () -> ()"#, "4:18: error[syntax]: expected `{`, found `)`"),
    ] {
        assert_eq!(refusal(&function(body)).to_string(), format!("in.mlir:{expected}"));
    }
}

#[test]
fn an_error_leads_with_the_fortran_line() {
    let error = refusal(&function(r#""omp.novel"() : () -> () loc("a.f90":12:9)"#));
    assert_eq!(error.location.unwrap().to_string(), "a.f90:12:9");
    assert_eq!(error.notes[0].location.to_string(), "in.mlir:4:2");
}

#[test]
fn the_wrong_form_gets_advice_for_its_producer() {
    let declare = r#"%0:2 = "hlfir.declare"(%p) : (!fir.ref<i32>) -> (!fir.ref<i32>, i32)"#;
    for (source, tool) in [
        ("module {\n  llvm.func @f()\n}".to_owned(), "mlir-opt"),
        (function("%0 = llvm.load %p : !llvm.ptr -> i32"), "mlir-opt"),
        (function(r#"%0 = "memref.alloc"() : () -> memref<4xf32>"#), "mlir-opt"),
        ("module attributes {fir.kindmap = \"\"} {\n}".to_owned(), "flang"),
        (function(declare), "flang"),
        (function(r#"%0 = "llvm.mlir.undef"() : () -> !fir.box<!fir.array<?xf32>>"#), "flang"),
    ] {
        let hint = refusal(&source).hint.unwrap();
        assert!(hint.contains(tool) && hint.contains("--mlir-print-op-generic"), "{source}");
        assert_eq!(hint.contains("flang"), tool == "flang", "{source}");
    }
}

#[test]
fn regions_nest_up_to_the_limit() {
    import(&nested_teams(REGION_DEPTH), "in.mlir").unwrap().check().unwrap();
    assert_eq!(refusal(&nested_teams(REGION_DEPTH + 1)).code, Code::Limit);
}

#[test]
fn loops_nest_up_to_the_limit() {
    let mut body = String::new();
    for depth in 0..REGION_DEPTH / 2 {
        body = format!(
            r#""omp.simd"() <{{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0, 0>}}> ({{
              "omp.loop_nest"(%n, %n, %n) ({{
              ^bb0(%i{depth}: i32):
                {body}
                "omp.yield"() : () -> ()
              }}) : (i32, i32, i32) -> ()
            }}) : () -> ()"#
        );
    }
    import(&function(&body), "in.mlir").unwrap().check().unwrap();
}

#[test]
fn absurd_input_meets_a_limit() {
    let nest =
        |open: &str, core: &str, close: &str| open.repeat(100_000) + core + &close.repeat(100_000);
    let huge = "!llvm.array<99999999999 x i32>";
    let huge_initialiser = format!(
        r#""builtin.module"() ({{
        "llvm.mlir.global"() <{{global_type = {huge}, sym_name = "a"}}> ({{
          %0 = "llvm.mlir.zero"() : () -> {huge}
          %1 = "llvm.mlir.undef"() : () -> i32
          %2 = "llvm.insertvalue"(%0, %1) <{{position = array<i64: 5>}}> : ({huge}, i32) -> {huge}
          "llvm.return"(%2) : ({huge}) -> ()
        }}) : () -> ()
        }}) : () -> ()"#
    );
    for source in [
        nested_teams(100_000),
        function(&format!(r#"%0 = "llvm.mlir.undef"() : () -> {}"#, nest("array<1 x ", "i8", ">"))),
        function(&format!(r#""omp.barrier"() {{fir.a = {}}} : () -> ()"#, nest("[", "", "]"))),
        huge_initialiser,
    ] {
        assert_eq!(import(&source, "in.mlir").unwrap_err().0[0].code, Code::Limit);
    }
}

/// Each word in turn is cut out, and replaced by another of the same file.
#[test]
fn damaged_input_is_refused_with_a_place_or_can_be_checked() {
    for sample in SAMPLES {
        let words: Vec<_> = sample.split_inclusive([' ', '(', '<', ',', '[']).collect();
        for (index, word) in words.iter().enumerate().filter(|(_, word)| word.len() > 1) {
            let (before, after) = (words[..index].concat(), words[index + 1..].concat());
            let other = words[(index * 31 + 7) % words.len()];
            for middle in [&word[word.len() - 1..], other] {
                match import(&format!("{before}{middle}{after}"), "in.mlir") {
                    Ok(module) => drop(module.check()),
                    Err(errors) => assert!(errors.0[0].location.is_some()),
                }
            }
        }
    }
}

#[test]
fn flang_is_known_by_its_functions_alone() {
    let source = r#""builtin.module"() ({
      "llvm.func"() <{arg_attrs = [{fir.bindc_name = "n"}], function_type = !llvm.func<void (ptr)>,
          sym_name = "f_"}> ({
      ^bb0(%arg0: !llvm.ptr):
        "llvm.return"() : () -> ()
      }) {fir.internal_name = "_QPf"} : () -> ()
    }) : () -> ()"#;
    assert!(import(source, "cut.mlir").unwrap().to_string().contains("@f_(%n: ptr)"));
}
