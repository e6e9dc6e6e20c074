//! Makes the `functions` of `shapes.py` with the builder, as a front end would, and compiles them.
//!
//! `compare.py` times it as a process: `built COUNT MODE -o FILE`, with the system's allocator.

use omplower::ir::{BinaryOp, Flags};
use omplower::{Build, Builder, Module, Operator, Options, Signature, Type, Value, Variable};
use omplower::{OptLevel, compile, directives};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, count, mode, _, output] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: built COUNT -O2|--no-vectorise|-O0 -o FILE".into());
    };
    let mut module = Module::new();
    for number in 0..count.parse::<u32>()? {
        let signature = Signature::new(&[Type::PTR; 4], None);
        module.define_function(&format!("f{number}_"), signature, |b, params| {
            b.at("built.f90", 1 + number, 1);
            function(b, params, f64::from(number) + 1.5);
        });
    }
    let opt_level = if mode == "-O0" { OptLevel::O0 } else { OptLevel::O2 };
    let no_vectorise = mode == "--no-vectorise";
    let options = Options { opt_level, no_vectorise, headers_only: true, ..Options::default() };
    Ok(std::fs::write(output, compile(module, &options)?.text)?)
}

/// A parallel loop of `t = factor*a(i) + b(i); b(i) = t; r = r + t*t`.
fn function(b: &mut Builder, params: &[Value], factor: f64) {
    let [first, second, total] = [1, 2, 3].map(|place| Variable::plain(Type::F64, params[place]));
    b.begin(directives::Parallel).body(|b| {
        let count = b.load(Type::I32, params[0]);
        let mut iterations = b.begin(directives::For);
        let part = iterations.reduction(Operator::Add, total);
        iterations.each(0, count, |b, i| {
            let (x, y) = (b.element(first, i), b.element(second, i));
            let (x_value, y_value) = (b.get(x), b.get(y));
            let scaled = b.binary_with(BinaryOp::Fmul, Flags::CONTRACT, x_value, factor);
            let t = b.binary_with(BinaryOp::Fadd, Flags::CONTRACT, scaled, y_value);
            b.set(y, t);
            let square = b.binary_with(BinaryOp::Fmul, Flags::CONTRACT, t, t);
            b.update(part, |b, sum| b.binary_with(BinaryOp::Fadd, Flags::CONTRACT, sum, square));
        });
    });
    b.ret(None);
}
