//! What a fingerprint ignores, and what it must not.

use omplower_ir::{Fingerprint, Module, Walk};

use crate::{EVERYTHING, parse};

const SAMPLE: &str = r#"
    type !cell = {i32, [2 x f64]}
    alias !root = "root"
    alias !int = "int" in !root
    recipe @r: !cell { init(%copy: ptr, %original: ptr) { store i32 7, %copy  yield } }
    func @other()
    func @f(%p: ptr, %q: ptr, %c: i1) {
      branch %c, ^yes, ^no
    ^yes:
      omp.for %i: i32 = 0 to 9 schedule(monotonic dynamic) private(@r %p -> %mine) {
        store %i, %mine alias !int
        yield
      }
      jump ^no
    ^no:
      omp.target_update map(to f64 %q)
      call @other()
      call @f(%p, %q, false)
      return
    }"#;

fn of_last(source: &str) -> Fingerprint {
    let module = parse(source);
    module.fingerprint(*module.symbols().last().unwrap())
}

#[test]
fn it_is_the_same_on_every_machine() {
    assert_eq!(of_last(SAMPLE).to_string(), "238bc6788188fe1caff50d6421f87fdc");
}

#[test]
fn names_locations_and_orders_do_not_count() {
    let (start, no) = SAMPLE.trim_end_matches('}').split_once("^no:").unwrap();
    for variant in [
        SAMPLE.replace('%', "%renamed.").replace('^', "^renamed.").replace('!', "!renamed."),
        SAMPLE.replace("@f", "@g").replace("@r", "@s"),
        SAMPLE.replace("return", "return loc(\"other.c\":1:2)"),
        SAMPLE.replace("branch", "^entry: branch"),
        start.replace("^yes:", &format!("^no: {no} ^yes:")) + "}",
        format!("alias !a = \"a\" func @first(%x: [2 x f64]) {{ call @other() return }} {SAMPLE}"),
    ] {
        assert_eq!(of_last(&variant), of_last(SAMPLE), "{variant}");
    }
}

#[test]
fn each_change_of_meaning_counts() {
    for (old, new) in [
        ("dynamic", "guided"),
        ("monotonic", "nonmonotonic"),
        ("map(to", "map(from"),
        ("private", "firstprivate"),
        ("0 to", "0 through"),
        ("%i: i32", "%i: i64"),
        ("^yes, ^no", "^no, ^yes"),
        ("(%p, %q,", "(%q, %p,"),
        ("%i, %mine", "%i, %p"),
        ("@other", "@another"),
        ("i32 7", "i32 8"),
        ("[2 x", "[3 x"),
        ("\"root\"", "\"other\""),
    ] {
        assert_ne!(of_last(&SAMPLE.replace(old, new)), of_last(SAMPLE), "{old} to {new}");
    }
}

/// Drops each word of each function in turn. If the rest parses, it is another function.
#[test]
fn every_word_counts() {
    let (head, functions) = EVERYTHING.split_at(EVERYTHING.find("\n\nfunc @integers").unwrap());
    let fingerprints = |module: &Module| -> Vec<_> {
        module.symbols().iter().map(|&symbol| module.fingerprint(symbol)).collect()
    };
    let mut compared = 0;
    for function in functions.split("\n\n").skip(1) {
        let whole = fingerprints(&parse(&format!("{head}{function}")));
        let mut start = function.find('{').unwrap();
        for word in function[start..].split([' ', '\n', '(', ')']) {
            let rest = [head, &function[..start], &function[start + word.len()..]].concat();
            start += word.len() + 1;
            if !matches!(word, "" | "^entry:")
                && let Ok(module) = omplower_ir::parse(&rest, "test.omp")
            {
                assert_ne!(fingerprints(&module), whole, "without {word}: {function}");
                compared += 1;
            }
        }
    }
    assert!(compared > 100, "only {compared}");
}

#[test]
fn a_region_knows_outer_values_by_type_and_use() {
    let of_region = |operands: &str| {
        let module = parse(&format!(
            "func @f(%a: i8, %b: i8, %c: i16) {{ omp.task {{ %r = add {operands} terminator }} }}"
        ));
        let task = module.insts(module.bodies()[0].1).next().unwrap();
        module.region_fingerprint(module[task].op.regions()[0])
    };
    assert_eq!(of_region("%a, %a"), of_region("%b, %b"));
    assert_ne!(of_region("%a, %a"), of_region("%a, %b"));
    assert_ne!(of_region("%a, %a"), of_region("%c, %c"));
}

/// Large types, alias classes and recipes are hashed apart, and must count all the same.
#[test]
fn the_far_end_of_a_long_chain_counts() {
    const LINKS: usize = 500;
    let source = |prefix: &str, field: &str, root: &str, number: u32| {
        let step = |next: usize, work: &str| {
            let uses = format!("omp.task private(@{prefix}{next} %b -> %c) {{ terminator }}");
            format!("{{ init(%a: ptr, %b: ptr) {{ {uses} {work} yield }} }}")
        };
        let mut text = format!(
            "type !large = {{{}{field}}} alias !{prefix}0 = \"{root}\" recipe @{prefix}0: i8 {}",
            "i8, ".repeat(LINKS),
            step(LINKS, &format!("store i32 {number}, %a")),
        );
        for (previous, link) in (0..LINKS).zip(1..) {
            text += &format!("alias !{prefix}{link} = \"link\" in !{prefix}{previous} ");
            text += &format!("recipe @{prefix}{link}: i8 {}", step(previous, ""));
        }
        text + &format!(
            "func @f(%p: ptr) {{
               %v = load !large, %p alias !{prefix}{LINKS}
               omp.task private(@{prefix}{LINKS} %p -> %q) {{ terminator }}
               return
             }}"
        )
    };
    let original = of_last(&source("r", "i8", "root", 1));
    assert_eq!(of_last(&source("s", "i8", "root", 1)), original);
    for (field, root, number) in [("i16", "root", 1), ("i8", "other", 1), ("i8", "root", 2)] {
        assert_ne!(of_last(&source("r", field, root, number)), original);
    }
}
