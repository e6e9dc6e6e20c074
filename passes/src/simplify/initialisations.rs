//! Drops flang's calls that initialise an object whose type has nothing to initialise.
//!
//! ```text
//! store {%temporary, .., @type}, %box
//! call @_FortranAInitialize(%box, ..)   =>   store {%temporary, .., @type}, %box
//! ```
//!
//! flang makes one for every structure constructor, and it keeps the object in memory. The type's
//! description, a constant, tells the runtime to do nothing.

use omplower_ir::{Constant, Inst, Module, Op, Walk};
use omplower_runtime_abi::{descriptor, fortran};

use crate::analysis::{Changed, callee};
use crate::context::Context;

pub(crate) fn run(module: &mut Module, _: &mut Context) -> Changed {
    let Some(initialise) =
        module.find_symbol(fortran::INITIALIZE).filter(|&it| module.is_declaration(it))
    else {
        return Changed::Nothing;
    };
    let mut regions: Vec<_> = module.bodies().into_iter().map(|(_, body)| body).collect();
    let mut changed = false;
    while let Some(region) = regions.pop() {
        regions.extend(module.insts(region).flat_map(|inst| module[inst].op.regions()));
        for block in module[region].blocks.clone() {
            let (mut insts, mut previous) = (std::mem::take(&mut module[block].insts), None);
            insts.retain(|&inst| {
                let before =
                    previous.replace(inst).filter(|_| callee(module, inst) == Some(initialise));
                let is_idle =
                    before.and_then(|store| does_nothing(module, store, inst)) == Some(true);
                changed |= is_idle;
                !is_idle
            });
            module[block].insts = insts;
        }
    }
    Changed::Everything.only_if(changed)
}

/// Whether `call` does nothing with the descriptor of a scalar that `store` has just written.
fn does_nothing(module: &mut Module, store: Inst, call: Inst) -> Option<bool> {
    let (&Op::Store { value, address, .. }, Op::Call(call)) = (&module[store].op, &module[call].op)
    else {
        return None;
    };
    if call.args.first() != Some(&address) {
        return None;
    }
    let description = module.known_member(value, &[descriptor::TYPE_OF_SCALAR])?;
    let &Constant::Address { symbol, offset: 0 } = module.as_constant(description)? else {
        return None;
    };
    let content = module.global(symbol).filter(|it| it.constant)?.initialiser?;
    let flag = module.constant_member(content, descriptor::NEEDS_NO_INITIALISATION)?;
    Some(module.as_int(flag)? == 1)
}
