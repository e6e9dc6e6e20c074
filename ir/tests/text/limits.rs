//! Input at the limits works on a test's 2 MB stack, and input past them is refused.

use omplower_ir::Code;
use omplower_ir::limits::{NUMBER_LENGTH, REGION_DEPTH, TYPE_DEPTH};

use crate::{parse, parse_error};

fn nest(open: &str, core: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), core, &close.repeat(depth)].concat()
}

fn in_regions(open: &str, core: &str, depth: usize) -> String {
    format!("func @f() {{ {} }}", nest(open, core, " }", depth))
}

fn deep_constant(depth: usize) -> String {
    nest("[1 x ", "i8", "]", depth - 1) + &nest("[", "0", "]", depth - 1)
}

#[test]
fn the_deepest_constant_fits_in_the_deepest_region() {
    let store = format!("store {}, null", deep_constant(TYPE_DEPTH));
    for open in ["omp.task { ", "omp.for {} scan inclusive { "] {
        let module = parse(&in_regions(open, &store, REGION_DEPTH));
        let (symbol, text) = (module.symbols()[0], module.to_string());
        assert_eq!(parse(&text).fingerprint(symbol), module.fingerprint(symbol));
        assert!(module.to_dot().contains("store [1 x [1 x"));
    }
}

#[test]
fn deeper_nests_are_refused() {
    for excess in [1, 100_000] {
        let aliases: String =
            (1..TYPE_DEPTH + excess).map(|n| format!("type !{n} = {{!{}}}", n - 1)).collect();
        for source in [
            in_regions("omp.task { ", "", REGION_DEPTH + excess),
            format!("global @g = {}", deep_constant(TYPE_DEPTH + excess)),
            format!("global @g: {}", nest("{", "i8", "}", TYPE_DEPTH + excess - 1)),
            format!("type !0 = i8 {aliases}"),
            format!("global @g = f128 0.{}", "1".repeat(NUMBER_LENGTH + excess - 2)),
        ] {
            assert_eq!(parse_error(&source).code, Code::Limit, "{source:.60}");
        }
    }
}

#[test]
fn a_constant_is_no_deeper_than_its_type() {
    for open in ["[", "splat "] {
        let source = format!("global @g: [1 x i8] = {}", open.repeat(100_000));
        assert_eq!(parse_error(&source).code, Code::Syntax);
    }
}

#[test]
fn a_type_that_doubles_prints_in_linear_space() {
    let aliases: String = (0..200).map(|n| format!("type !{} = {{!{n}, !{n}}}\n", n + 1)).collect();
    let text = parse(&format!("type !0 = i8 {aliases} global @g: !200")).to_string();
    assert!(text.len() < 2 * aliases.len());
    assert_eq!(parse(&text).to_string(), text);
}

#[test]
fn long_chains_need_no_stack() {
    const LENGTH: usize = 10_000;
    let classes: String =
        (0..LENGTH).map(|n| format!("alias !{} = \"\" in !{n}\n", n + 1)).collect();
    let uses: String = (0..LENGTH).map(|n| format!("%{n} = add %{}, 1\n", n + 1)).collect();
    let text = parse(&format!(
        "alias !0 = \"\" {classes}
         func @f() {{ {uses} %{LENGTH} = load i8, null alias !{LENGTH} }}"
    ))
    .to_string();
    assert_eq!(text.matches("\nalias").count(), LENGTH + 1);
    assert_eq!(text.matches(", 1\n").count(), LENGTH);
}
