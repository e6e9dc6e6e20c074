//! Merging resolves names as a linker does.

use omplower_ir::{Code, Diagnostics, merge, parse};

fn merged(texts: &[&str]) -> Result<String, Diagnostics> {
    let modules: Vec<_> = texts.iter().map(|text| parse(text, "a.omp").unwrap()).collect();
    Ok(merge(&modules)?.verify().unwrap().to_string())
}

#[test]
fn the_strongest_definition_counts_in_any_order() {
    let cases = [
        ("global @x: i64", "global weak @x = i32 1"),
        ("global linkonce @x = i32 2", "global weak @x = i32 1"),
        ("global weak @x = i32 2", "global @x = i32 1"),
        ("global common @x = i32 0", "global common @x = i64 0"),
        ("func extern_weak @f()", "func @f()"),
    ];
    for (weaker, stronger) in cases {
        assert_eq!(merged(&[weaker, stronger]).unwrap(), merged(&[stronger]).unwrap());
        assert_eq!(merged(&[stronger, weaker]).unwrap(), merged(&[stronger]).unwrap());
    }
}

#[test]
fn a_local_symbol_gives_way() {
    let local = "func internal @f() { return } func @g() { call @f() return }";
    let text = merged(&[local, "func @f()"]).unwrap();
    assert!(text.contains("call @f.1()") && text.contains("func @f()"), "{text}");
}

#[test]
fn a_call_keeps_the_signature_that_it_was_declared_with() {
    let caller = "func @f(ptr) func @g() { call @f(null) return }";
    let alike = merged(&[caller, "func @f(%p: ptr noalias) { return }"]).unwrap();
    assert!(alike.contains("call @f(null)\n"), "{alike}");
    let other = merged(&[caller, "func @f(%x: i64) { return }"]).unwrap();
    assert!(other.contains("call @f(null): (ptr)"), "{other}");
}

#[test]
fn so_does_a_call_that_is_tried() {
    let caller = "func @f(ptr) func @p() func @g() personality @p { %e = try call @f(null) catch null return }";
    let text = merged(&[caller, "func @f(%x: i64) { return }"]).unwrap();
    assert!(text.contains("call @f(null): (ptr)"), "{text}");
}

#[test]
fn each_variable_keeps_its_name_and_its_type() {
    let module = |name: &str, ty: &str| {
        format!(
            r#"debug !scalar = {ty}
            debug !row = array !scalar (2)
            global @{name}.g = i64 0
            describe @{name}.g in @{name} "{name}g": !row
            describe function @{name} "{name}f" -> !scalar
            func @{name}(%x: ptr) {{ describe %x "{name}x": !row return }}"#
        )
    };
    let (a, b) = (module("a", r#"signed "int" 4"#), module("b", r#"float "real" 4"#));
    let whole = format!("{a}\n{}", b.replace("!scalar", "!other").replace("!row", "!rows"));
    assert_eq!(merged(&[&a, &b]).unwrap(), merged(&[&whole]).unwrap());
}

#[test]
fn the_narrowest_visibility_counts() {
    let text = merged(&["global hidden @x: i32", "global @x = i32 1"]).unwrap();
    assert!(text.contains("global hidden @x: i32 = 1"), "{text}");
}

#[test]
fn disagreements_are_errors() {
    let cases = [
        ("global @x = i32 1", "global @x = i32 1", Code::DuplicateName),
        ("global @x: i32", "func @x()", Code::DuplicateName),
        ("target \"x86_64-linux-gnu\"", "target \"aarch64-linux-gnu\"", Code::UnsupportedTarget),
    ];
    for (first, second, code) in cases {
        assert_eq!(merged(&[first, second]).unwrap_err().0[0].code, code);
    }
}
