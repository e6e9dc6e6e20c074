//! A large file is parsed in pieces, side by side, and means what it does to one thread.

use std::num::NonZero;

use omplower_import::import;
use omplower_ir::with_threads;

/// A module of some 600 KB, in which each function is indented and names its values as given.
fn module(inner_indent: &str, stem: &str) -> String {
    let function = |number| {
        format!(
            r#"  "llvm.func"() <{{function_type = !llvm.func<i32 (ptr)>, sym_name = "f{number}"}}> ({{
  ^bb0(%arg{number}: !llvm.ptr): // %{stem}{number} is loaded
{inner_indent}%{stem}{number} = "llvm.load"(%arg{number}) : (!llvm.ptr) -> i32
{inner_indent}"llvm.return"(%{stem}{number}) : (i32) -> ()
  }}) : () -> ()
"#
        )
    };
    format!(
        "\"builtin.module\"() ({{\n{}}}) : () -> ()\n",
        String::from_iter((0..2400).map(function))
    )
}

/// The module with its locations, or the error, which must be the same for any number of threads.
fn outcome(source: &str) -> Result<String, String> {
    let [alone, together] = [1, 3].map(|threads| {
        let imported = with_threads(NonZero::new(threads).unwrap(), || import(source, "big.mlir"));
        imported.map(|module| format!("{module:#}")).map_err(|errors| errors.to_string())
    });
    assert!(alone == together);
    alone
}

#[test]
fn any_layout_gives_the_same_module_and_locations() {
    let usual = module("    ", "");
    assert!(outcome(&usual).unwrap().contains(r#"loc("big.mlir":12000:5)"#));
    assert_eq!(outcome(&usual.replace('\n', "\r\n")), outcome(&usual));
    // Here a guess can fall inside a function, or a piece need the table of names.
    outcome(&module("  ", "")).unwrap();
    outcome(&module("    ", "loaded")).unwrap();
}

#[test]
fn an_error_in_a_late_piece_has_its_own_place() {
    let usual = module("    ", "");
    let error = outcome(&usual.replace("(%arg2000) :", "(%arg2000) ?")).unwrap_err();
    assert!(error.starts_with("big.mlir:10004:"), "{error}");
    let error = outcome(&usual.replace("(%2000)", "(%2500)")).unwrap_err();
    assert!(error.starts_with("big.mlir:10005:19:") && error.contains("`%2500`"), "{error}");
}
