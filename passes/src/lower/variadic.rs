//! Lets a construct read the variadic arguments of its function, even once it is outlined.
//!
//! ```text
//! func @f(...) {                        func @f(...) {
//!                                         %all = alloca [4 x i64]
//!                                         call @llvm.va_start(%all)
//!   omp.parallel {                        omp.parallel {
//!     call @llvm.va_start(%list)            call @llvm.va_copy(%list, %all)
//! ```

use omplower_ir::{
    Build, Builder, Function, Inst, Module, Op, Region, Signature, Symbol, Type, Walk,
};

use crate::externals;

/// The longest `va_list` is that of AArch64 Linux.
const LIST_WORDS: u64 = 4;

pub(super) fn start_lists_outside_constructs(module: &mut Module, function: Symbol, body: Region) {
    if !module.function(function).is_some_and(|function| function.signature.variadic) {
        return;
    }
    let regions = module.insts(body).flat_map(|inst| module[inst].op.regions());
    let nested = regions.flat_map(|region| module.nested_insts(region));
    let starts: Vec<(Inst, Symbol)> =
        nested.filter_map(|inst| Some((inst, va_start(module, inst)?))).collect();
    let Some(&(_, start)) = starts.first() else { return };

    let signature = Signature::new(&[Type::PTR; 2], None);
    let copy = externals::declare(module, "llvm.va_copy", || Function {
        signature,
        ..Function::default()
    });
    let (entry, loc) = (module.entry(body), module[function].loc);
    let (copy, ty) = (module.address(copy), module.array_type(Type::I64, LIST_WORDS));
    let rest = std::mem::take(&mut module[entry].insts);
    let mut builder = Builder::new(module, body, loc);
    let all = builder.alloca(ty);
    builder.call(start, &[all]);
    module[entry].insts.extend(rest);
    for (inst, _) in starts {
        if let Op::Call(call) = &mut module[inst].op {
            (call.callee, call.signature) = (copy, None);
            call.args.push(all);
        }
    }
}

/// The callee of `inst`, if that is `llvm.va_start`.
fn va_start(module: &Module, inst: Inst) -> Option<Symbol> {
    let Op::Call(call) = &module[inst].op else { return None };
    let callee = module.as_symbol(call.callee)?;
    (module.intrinsic(callee)?.stem == "va_start").then_some(callee)
}
