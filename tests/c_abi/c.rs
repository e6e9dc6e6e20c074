//! The C side: `visit_T` for each type, `theirs_N` for us to call, and `main`, which calls us.

use omplower::ir::{Module, Type, TypeData};

use crate::signatures::{Case, Suite, promoted, seed};

pub fn program(Suite { module, cases }: &Suite) -> String {
    let mut text = include_str!("prelude.c").to_owned();
    text.extend(module.types().filter(|&ty| ty != Type::BF16).map(|ty| define(module, ty)));
    text.extend(cases.iter().enumerate().map(|(number, case)| callee(number, case)));
    text.extend(cases.iter().enumerate().map(|(number, case)| caller(number, case)));
    let calls: String = (0..cases.len()).map(|number| format!("  run_{number}();\n")).collect();
    let report = r#"say(checked, " values checked\n");"#;
    text + &format!("int main(void) {{\n{calls}  {report}\n  return failed;\n}}\n")
}

fn define(module: &Module, ty: Type) -> String {
    let definition = match module[ty] {
        TypeData::Array { element, length } => format!("struct {{ {element} at[{length}]; }}"),
        TypeData::Vector { element, lanes } => {
            format!("{element} __attribute__((ext_vector_type({lanes})))")
        }
        TypeData::Struct { ref fields, packed } => {
            let fields: String =
                fields.iter().zip(0..).map(|(ty, n)| format!("{ty} f{n}; ")).collect();
            format!("struct {}{{ {fields}}}", if packed { "__attribute__((packed)) " } else { "" })
        }
        _ => scalar(ty).to_owned(),
    };
    let leaves = leaves(module, ty, "(*p)");
    format!(
        "typedef {definition} {ty};\n__attribute__((optnone, noinline))\n\
         void visit_{ty}({ty} *p, unsigned seed, enum job job) {{\n  checked += job;\n{leaves}}}\n"
    )
}

fn scalar(ty: Type) -> &'static str {
    match ty {
        Type::I1 => "_Bool",
        Type::I8 => "signed char",
        Type::I16 => "short",
        Type::I32 => "int",
        Type::I64 => "long long",
        Type::I128 => "__int128",
        Type::F16 => "_Float16",
        Type::F32 => "float",
        Type::F64 => "double",
        Type::F80 => "long double",
        Type::F128 => "quad",
        _ => "void *",
    }
}

/// A statement for each scalar and vector in `place`.
fn leaves(module: &Module, ty: Type, place: &str) -> String {
    let size = match module[ty] {
        TypeData::Array { element, length } => {
            return (0..length)
                .map(|n| leaves(module, element, &format!("{place}.at[{n}]")))
                .collect();
        }
        TypeData::Struct { ref fields, .. } => {
            let field = |(&ty, n)| leaves(module, ty, &format!("{place}.f{n}"));
            return fields.iter().zip(0..).map(field).collect();
        }
        TypeData::Vector { element, lanes } => format!("{lanes} * sizeof({element})"),
        _ if ty == Type::F80 => "10".to_owned(),
        _ => format!("sizeof({ty})"),
    };
    // With one bit of every byte clear, no float is a NaN.
    let mask = if ty == Type::I1 { 1 } else { 0xBF };
    format!("  leaf(p, &{place}, {size}, {mask}, seed, job);\n")
}

fn params(types: &[Type]) -> String {
    types.iter().zip(0..).map(|(ty, n)| format!("{ty} a{n}")).collect::<Vec<_>>().join(", ")
}

fn callee(number: usize, Case { args, named, result }: &Case) -> String {
    let fixed = named.unwrap_or(args.len());
    let (ellipsis, mut body) = match named {
        Some(_) => (", ...", format!("  va_list rest;\n  va_start(rest, a{});\n", fixed - 1)),
        None => ("", String::new()),
    };
    for (n, &ty) in args.iter().enumerate() {
        let (seed, narrow) = (seed(number, n), ty.int_bits().filter(|&bits| bits < 32));
        let mut arrived = format!("a{n}");
        if n >= fixed {
            let promoted = promoted(ty);
            body +=
                &format!("  {promoted} v{n} = va_arg(rest, {promoted});\n  {ty} a{n} = v{n};\n");
            arrived = format!("v{n}");
        }
        body.extend(narrow.map(|bits| format!("  extended({arrived}, {bits}, {seed});\n")));
        body += &format!("  visit_{ty}(&a{n}, {seed}, CHECK);\n");
    }
    let (params, seed) = (params(&args[..fixed]), seed(number, args.len()));
    format!(
        "{result} theirs_{number}({params}{ellipsis}) {{\n{body}  {result} r;\n  \
         visit_{result}(&r, {seed}, FILL);\n  return r;\n}}\n"
    )
}

fn caller(number: usize, Case { args, named, result }: &Case) -> String {
    let mut body = format!("  void call_theirs_{number}(void);\n  call_theirs_{number}();\n");
    if named.is_none() {
        for (n, ty) in args.iter().enumerate() {
            body += &format!("  {ty} a{n};\n  visit_{ty}(&a{n}, {}, FILL);\n", seed(number, n));
        }
        let names: Vec<_> = (0..args.len()).map(|n| format!("a{n}")).collect();
        body += &format!("  {result} ours_{number}({});\n", params(args));
        body += &format!("  {result} r = ours_{number}({});\n", names.join(", "));
        body += &format!("  visit_{result}(&r, {}, CHECK);\n", seed(number, args.len()));
    }
    format!("__attribute__((optnone, noinline)) static void run_{number}(void) {{\n{body}}}\n")
}
