//! Does the work of a system's loader, which a JIT may leave undone.
//!
//! ```text
//! func constructor @a()   =>   func @omplower.start() {
//! func destructor @b()           call @__cxa_atexit(@b, null, null)
//!                                call @a()
//!                              }
//! ```

use omplower_ir::{Automatic, Build, Module, Moment, Signature, Type};

use super::unused_name;

/// Defines the function that the host must call first, if it needs one, and gives its name.
pub(crate) fn define(module: &mut Module) -> Option<String> {
    let mut automatic = Vec::new();
    for symbol in module.symbols().to_vec() {
        let taken = module.function_mut(symbol).and_then(|it| it.linking.automatic.take());
        automatic.extend(taken.map(|it| (it, symbol)));
    }
    if automatic.is_empty() {
        return None;
    }
    // What is registered first runs last, even after the handlers that a constructor registers.
    automatic.sort_by_key(|&(Automatic { moment, priority }, _)| {
        (moment == Moment::Constructor, priority.unwrap_or(u16::MAX.into()))
    });

    let signature = Signature::new(&[Type::PTR; 3], Some(Type::I32));
    let at_exit = module.find_symbol("__cxa_atexit");
    let at_exit =
        at_exit.unwrap_or_else(|| module.declare_function("__cxa_atexit", signature.clone()));
    let name = unused_name(module, "omplower.start".to_owned());
    module.define_function(&name, Signature::default(), |b, _| {
        for (Automatic { moment, .. }, function) in automatic {
            let (address, null) =
                (b.module_mut().address(function), b.module_mut().zero(Type::PTR));
            match moment {
                Moment::Constructor => b.call(function, &[]),
                Moment::Destructor => {
                    b.emit_call(at_exit, &[address, null, null], Some(signature.clone()))
                }
            };
        }
    });
    Some(name)
}
