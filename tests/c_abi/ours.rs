//! Our side: `ours_N` for C to call, and `call_theirs_N`, which calls C.

use omplower::ir::{Build, Builder, Module, Signature, Type, Value};

use crate::signatures::{Case, Suite, seed};

const FILL: i64 = 0;
const CHECK: i64 = 1;

pub fn module(suite: &Suite) -> Module {
    let mut module = suite.module.clone();
    for (number, case) in suite.cases.iter().enumerate() {
        caller(&mut module, number, case);
        if case.named.is_none() {
            callee(&mut module, number, case);
        }
    }
    module
}

fn signature(Case { args, named, result }: &Case) -> Signature {
    match *named {
        Some(named) => Signature::new(&args[..named], Some(*result)).variadic(),
        None => Signature::new(args, Some(*result)),
    }
}

fn caller(module: &mut Module, number: usize, case: &Case) {
    let theirs = module.declare_function(&format!("theirs_{number}"), signature(case));
    module.define_function(&format!("call_theirs_{number}"), Signature::default(), |b, _| {
        let args = case.args.iter().enumerate().map(|(n, &ty)| filled(b, ty, seed(number, n)));
        let args: Vec<Value> = args.collect();
        // A call through a pointer has a signature of its own.
        let own_signature = number.is_multiple_of(2).then(|| signature(case));
        let result = b.emit_call(theirs, &args, own_signature).expect("every case has a result");
        check(b, result, seed(number, args.len()));
    });
}

fn callee(module: &mut Module, number: usize, case: &Case) {
    module.define_function(&format!("ours_{number}"), signature(case), |b, params| {
        params.iter().enumerate().for_each(|(n, &param)| check(b, param, seed(number, n)));
        let result = filled(b, case.result, seed(number, params.len()));
        b.ret(Some(result));
    });
}

fn filled(b: &mut Builder<'_>, ty: Type, seed: usize) -> Value {
    let slot = b.alloca(ty);
    visit(b, ty, slot, seed, FILL);
    b.load(ty, slot)
}

fn check(b: &mut Builder<'_>, value: Value, seed: usize) {
    let copy = b.variable("copy", b.ty(value), value);
    visit(b, b.ty(value), copy.address, seed, CHECK);
}

fn visit(b: &mut Builder<'_>, ty: Type, address: Value, seed: usize, job: i64) {
    let signature = Signature::new(&[Type::PTR, Type::I32, Type::I32], None);
    let visit = b.module_mut().declare_function(&format!("visit_{ty}"), signature);
    let args = [address, b.int(Type::I32, seed as i64), b.int(Type::I32, job)];
    b.call(visit, &args);
}
