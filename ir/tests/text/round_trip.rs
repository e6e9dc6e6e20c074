//! What is printed reads back the same, and what is written means what it says.

use omplower_ir::{Build, Builder, Constant, Function, Loc, Module, Signature, Type, Walk};

use crate::{EVERYTHING, parse};

#[test]
fn everything_prints_as_written() {
    assert_eq!(parse(EVERYTHING).to_string(), EVERYTHING);
}

#[test]
fn encodings_of_blank_space_change_nothing() {
    for variant in [
        EVERYTHING.replace('\n', "\r\n"),
        EVERYTHING.replace("  ", "\t"),
        EVERYTHING.replace('\n', " "),
        EVERYTHING.replace('\n', " // \"é\n"),
        EVERYTHING.replace('\n', " // only a carriage return\r"),
        format!("\u{feff}{}", EVERYTHING.trim_end()),
    ] {
        assert_eq!(parse(&variant).to_string(), EVERYTHING);
    }
}

#[test]
fn locations_are_positions_unless_given() {
    let source = "\u{feff}func @é() { fence acquire\r\n\treturn loc(\"a b.c\":7:9) }";
    let located = r#"version 2

func @é() {
  fence acquire loc("test.omp":1:13)
  return loc("a b.c":7:9)
} loc("test.omp":1:1)
"#;
    assert_eq!(format!("{:#}", parse(source)), located);
    assert_eq!(format!("{:#}", parse(located)), located);
}

#[test]
fn literals_take_the_type_of_their_place() {
    for (inst, types) in [
        ("%r = add 1, %byte", "i8 i8"),
        ("%r = add i16 1, 2", "i16 i16"),
        ("%r = add 1, 2", "i64 i64"),
        ("%r = fmul %later, 2", "f32 f32"),
        ("%r = select true, undef, %byte", "i1 i8 i8"),
        ("%r = insert {i8, f32} zero, 1, 1", "{i8, f32} f32"),
        ("%r = gep f32, null, 3", "ptr i64"),
        ("call @g(1, 2, 3.0)", "ptr i16 f32 f64"),
        ("memset null, 255, 4", "ptr i8 i64"),
        ("omp.atomic f16, null write 1", "ptr f16"),
        ("omp.for %i: i16 = 0 to 9 step 3 schedule(static, 2) { yield }", "i16 i16 i16 i64"),
        ("switch %byte, ^next(1) [2: ^next(3)]", "i8 i32 i8 i32"),
        ("return 0", "i128"),
    ] {
        let module = parse(&format!(
            "func @f(%byte: i8) -> i128 {{ {inst} ^next(%n: i32): %later = load f32, null }}
             func @g(i16, f32, ...)"
        ));
        let first = module.insts(module.bodies()[0].1).next().unwrap();
        let mut found = Vec::new();
        module[first].op.each_use(|value| found.push(module.display_type(module.ty(value))));
        assert_eq!(found.join(" "), types, "{inst}");
    }
}

#[test]
fn numbers_have_these_bits() {
    for (constant, bits) in [
        ("i8 -128", 0x80),
        ("i8 255", 0xFF),
        ("i32 -0x10", 0xFFFF_FFF0),
        ("i128 340282366920938463463374607431768211455", u128::MAX),
        ("f16 1", 0x3C00),
        ("f16 nan", 0x7E00),
        ("f32 0.1", 0x3DCC_CCCD),
        ("f32 -inf", 0xFF80_0000),
        ("f64 -0.0", 1 << 63),
        ("f64 5e-324", 1),
        ("f64 1.5E+0", 0x3FF8 << 48),
        ("f64 nan", 0x7FF8 << 48),
        ("f64 0x7FF0000000000001", 0x7FF0_0000_0000_0001),
        ("f80 nan", 0x7FFF_C000 << 48),
        ("f128 -2", 0xC000 << 112),
    ] {
        let written = parse(&format!("global @g = {constant}"));
        for module in [parse(&written.to_string()), written] {
            let value = module.global(module.symbols()[0]).unwrap().initialiser.unwrap();
            assert_eq!(module.as_constant(value), Some(&Constant::Bits(bits)), "{constant}");
        }
    }
}

#[test]
fn a_name_is_free_again_after_its_region() {
    let module = parse(
        "func @f() {
           omp.master { %x = alloca i8  store i8 1, %x  terminator }
           omp.single private(i8 %y -> %x) { store i8 2, %x  terminator }
           %x = alloca i16
           %y = gep i8, %x, 1
           return
         }",
    );
    let text = module.to_string();
    for use_ in ["store i8 1, %x\n", "store i8 2, %x.1\n", "gep i8, %x.2, 1\n"] {
        assert!(text.contains(use_), "{text}");
    }
}

#[test]
fn any_text_is_a_name() {
    let names = ["x", "x", "x.1", "1", "", "a b", "\"\\\n;//", "größe", "\u{202e}"];
    let mut module = Module::new();
    let symbol = module.symbol(&names.concat());
    let signature = Signature::new(&[Type::I8; 10], None);
    let function = Function { signature, ..Function::default() };
    Builder::function(&mut module, symbol, Loc::default(), function).ret(None);
    for (param, name) in module.params(module.bodies()[0].1).to_vec().into_iter().zip(names) {
        module.set_name(param, name);
    }

    let module = parse(&module.to_string());
    let (symbol, body) = module.bodies()[0];
    let read: Vec<_> = module.params(body).iter().flat_map(|&param| module.name(param)).collect();
    assert_eq!(module[symbol].name(), names.concat());
    assert_eq!(read[..5], ["x", "x.1", "x.1.1", "1", "2"]);
    assert_eq!(read[5..9], names[5..]);
}
