//! Declares what a pass uses from outside the module, whatever the program has called its own.

use omplower_ir::{Build, Definition, Function, Loc, Module, Signature, Symbol, Type, Value};

/// Appends a call to the external function `name`, whose parameters have the types of `args`.
pub(crate) fn call(
    b: &mut impl Build,
    name: &str,
    args: &[Value],
    result: Option<Type>,
) -> Option<Value> {
    let types: Vec<Type> = args.iter().map(|&arg| b.ty(arg)).collect();
    let signature = Signature::new(&types, result);
    let declaration = || Function { signature: signature.clone(), ..Function::default() };
    let function = declare(b.module_mut(), name, declaration);
    // The program may have declared the same function in its own way.
    let is_alike = b.module().function(function).is_some_and(|it| it.signature == signature);
    b.emit_call(function, args, if is_alike { None } else { Some(signature) })
}

/// The external function `name`, which `describe` declares if the module lacks it.
pub(crate) fn declare(
    module: &mut Module,
    name: &str,
    describe: impl FnOnce() -> Function,
) -> Symbol {
    let fits = |module: &Module, symbol| {
        module.function(symbol).is_some_and(|function| !function.linking.is_local())
    };
    claim(module, name, fits, || Definition::Function(describe()))
}

/// The symbol `name` if it `fits`, or else a new one, for which any namesake makes way.
pub(crate) fn claim(
    module: &mut Module,
    name: &str,
    fits: impl FnOnce(&Module, Symbol) -> bool,
    define: impl FnOnce() -> Definition,
) -> Symbol {
    if let Some(symbol) = module.find_symbol(name) {
        if fits(module, symbol) {
            return symbol;
        }
        module.rename_aside(symbol);
    }
    let symbol = module.symbol(name);
    module.define(symbol, Loc::default(), define());
    symbol
}
