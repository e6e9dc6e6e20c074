//! The commands that turn text into text, and their diagnostics.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::Outcome;
use crate::{Folder, MLIR, PI};

pub const ILL_TYPED: &str = "func @f(%x: i64) -> i32 {\n  return %x\n}\n";
const RACY: &str = "func @f(%sum: ptr) {
  omp.parallel {
    omp.for %i: i64 = 0 to 1000 {
      %old = load i64, %sum
      %new = add %old, %i
      store %new, %sum
      yield
    }
    terminator
  }
  return
}";

pub fn trials() -> Vec<Trial> {
    trials![[];
        each_stage_can_be_printed,
        standard_input_takes_either_format,
        line_ends_and_marks_change_nothing,
        options_reach_the_output,
        a_module_keeps_its_abi,
        bad_usage_exits_with_2,
        errors_show_their_place,
        errors_come_as_json,
        check_reports_on_every_input,
        warnings_do_not_fail,
        remarks_come_on_request,
        fmt_rewrites_and_checks,
        fingerprints_ignore_names,
        help_and_completions_know_the_commands,
    ]
}

fn each_stage_can_be_printed(folder: &Folder) -> Outcome {
    let stage = |form| -> Outcome<String> {
        Ok(folder.pipe(PI, &format!("- --emit {form}"))?.exits(0)?.quietly()?.stdout)
    };
    assert!(stage("ll")?.contains("define i32 @main("));
    assert!(stage("dot")?.starts_with("digraph"));
    for (form, has_constructs) in [("ir", true), ("optimised", true), ("lowered", false)] {
        let text = stage(form)?;
        assert_eq!(text.contains("omp.parallel "), has_constructs, "{text}");
        folder.pipe(&text, "-")?.exits(0)?;
    }
    Ok(())
}

fn standard_input_takes_either_format(folder: &Folder) -> Outcome {
    folder.pipe(PI, "-")?.exits(0)?.says("@integrate(")?;
    folder.pipe(&format!("\u{feff}// A comment\n\n{MLIR}"), "-")?.exits(0)?.says("@meet(")?;
    folder.pipe(ILL_TYPED, "-")?.exits(1)?.says("<stdin>:2:")?.says("return %x")?;
    Ok(())
}

fn line_ends_and_marks_change_nothing(folder: &Folder) -> Outcome {
    for text in [PI, MLIR] {
        let expected = folder.pipe(text, "- --emit ir")?.exits(0)?.stdout;
        for end in ["\r\n", "\r"] {
            let varied = format!("\u{feff}// A comment\n{}", text.trim_end()).replace('\n', end);
            assert_eq!(folder.pipe(&varied, "- --emit ir")?.exits(0)?.stdout, expected);
        }
    }
    Ok(())
}

fn options_reach_the_output(folder: &Folder) -> Outcome {
    let default = folder.pipe(PI, "-")?.exits(0)?.stdout;
    assert_eq!(folder.pipe(PI, "- -O0 -O2")?.stdout, default);
    for (flag, effect) in [
        ("-g", "DILocation"),
        ("-fsanitize=thread", "sanitize_thread"),
        ("--target arm64-apple-macosx14.0.0", "arm64-apple-macosx14.0.0"),
    ] {
        assert!(!default.contains(effect), "{effect} is there without {flag}");
        folder.pipe(PI, &format!("- {flag}"))?.exits(0)?.says(effect)?;
    }
    for plain in ["-O0", "--plain-runtime", "-fsanitize=thread"] {
        folder.pipe(PI, &format!("- {plain}"))?.exits(0)?.says("__kmpc_for_static_init")?;
    }
    Ok(())
}

fn a_module_keeps_its_abi(folder: &Folder) -> Outcome {
    folder.pipe(MLIR, "- --target x86_64-unknown-linux-gnu")?.exits(0)?;
    folder.pipe(MLIR, "- --target aarch64-linux-gnu")?.exits(1)?.says("x86_64-pc-linux-gnu")?;
    Ok(())
}

fn bad_usage_exits_with_2(folder: &Folder) -> Outcome {
    for args in ["", "-g", "a.omp b.omp", "a.omp -O7", "a.omp --emit c", "check", "fc --libomp"] {
        folder.run(args)?.exits(2)?;
    }
    folder.run("-O0 run a.omp")?.exits(2)?.says("a command before any option")?;
    folder.run("a.omp --target wasm32-wasi")?.exits(2)?.says("x86_64 or aarch64")?;
    Ok(())
}

fn errors_show_their_place(folder: &Folder) -> Outcome {
    folder.write("syntax.omp", "func @f() {\n  retrun\n}\n")?;
    folder.run("syntax.omp")?.exits(1)?.says("syntax.omp:2:3")?.says("2 |   retrun")?;
    folder.write("type.omp", ILL_TYPED)?;
    folder.run("type.omp")?.exits(1)?.says("type.omp:2:")?.says("i64")?;
    folder.write("op.mlir", MLIR.replace("omp.barrier", "omp.novelty"))?;
    folder.run("op.mlir")?.exits(1)?.says("op.mlir:3:")?.says("omp.novelty")?;
    folder.pipe(&MLIR.replace(" : ", "\u{a0}: "), "-")?.exits(1)?.says("found `\\u{a0}")?;
    Ok(())
}

fn errors_come_as_json(folder: &Folder) -> Outcome {
    folder.write("syntax.omp", "func @f() {\n  retrun\n}\n")?;
    let ran = folder.run("check --message-format json syntax.omp absent.omp")?.exits(1)?;
    let errors: Vec<Value> =
        ran.stderr.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    assert_eq!(errors[0]["location"], json!({ "file": "syntax.omp", "line": 2, "column": 3 }));
    assert_eq!(errors.iter().map(|error| &error["code"]).collect::<Vec<_>>(), ["syntax", "file"]);
    Ok(())
}

fn check_reports_on_every_input(folder: &Folder) -> Outcome {
    for (name, text) in [("a.omp", ILL_TYPED), ("b.omp", PI), ("c.omp", ILL_TYPED)] {
        folder.write(name, text)?;
    }
    folder.run("check a.omp b.omp c.omp")?.exits(1)?.says("a.omp:2")?.says("c.omp:2")?;
    assert_eq!(folder.run("check b.omp")?.exits(0)?.quietly()?.stdout, "");
    Ok(())
}

fn warnings_do_not_fail(folder: &Folder) -> Outcome {
    for args in ["check -", "-", "- -O0"] {
        folder.pipe(RACY, args)?.exits(0)?.says("warning[")?;
    }
    Ok(())
}

fn remarks_come_on_request(folder: &Folder) -> Outcome {
    folder.pipe(PI, "-")?.quietly()?;
    folder.pipe(PI, "- --remarks")?.exits(0)?.says("remark[")?;
    Ok(())
}

fn fmt_rewrites_and_checks(folder: &Folder) -> Outcome {
    let (untidy, tidy) =
        ("// Kept.\nfunc  @f( )  {\nreturn\n}", "// Kept.\nfunc @f() {\n  return\n}\n");
    folder.write("a.omp", untidy)?;
    assert_eq!(folder.run("fmt --check a.omp")?.exits(1)?.stdout, "a.omp\n");
    assert_eq!(folder.read("a.omp")?, untidy);
    folder.run("fmt a.omp")?.exits(0)?;
    assert_eq!(folder.read("a.omp")?, tidy);
    folder.run("fmt --check a.omp")?.exits(0)?;
    for text in [untidy, tidy] {
        assert_eq!(folder.pipe(text, "fmt -")?.exits(0)?.stdout, tidy);
    }
    folder.pipe(MLIR, "fmt -")?.exits(1)?.says("is MLIR")?;
    Ok(())
}

fn fingerprints_ignore_names(folder: &Folder) -> Outcome {
    let print = |text: &str| Outcome::Ok(folder.pipe(text, "fingerprint -")?.exits(0)?.stdout);
    let original = print(PI)?;
    let lines = original.lines().filter_map(|line| line.split_once(' '));
    let shapes: Vec<_> = lines.map(|(hash, name)| (hash.len(), name)).collect();
    assert_eq!(shapes, [(32, "integrate"), (32, "main")]);
    assert_eq!(print(&PI.replace("%width", "%w"))?, original);
    assert_ne!(print(&PI.replace("0.5", "0.25"))?, original);
    Ok(())
}

fn help_and_completions_know_the_commands(folder: &Folder) -> Outcome {
    folder.run("--help")?.exits(0)?.says("Examples:")?.says("fingerprint")?;
    folder.run("fc --help")?.exits(0)?.says("Examples:")?.says("--plain-runtime")?;
    for shell in ["bash", "fish", "zsh"] {
        folder.run(&format!("completions {shell}"))?.exits(0)?.says("fingerprint")?;
    }
    Ok(())
}
