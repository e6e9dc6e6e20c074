//! `omp.private`, `omp.declare_reduction` and the functions of `copyprivate`.

use omplower_ir::{Build, Definition, Op, Recipe, Storage, Type};

use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::recipes::{define, step, yielded_slot};
use crate::mlir::unit::{Copier, Role};
use crate::syntax::{Attr, Operation};

pub fn privatizer<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let role = op.require("data_sharing_type")?.keyword(|word| match word {
        "private" => Some(Role::Private),
        "firstprivate" => Some(Role::Firstprivate),
        _ => None,
    })?;
    let [init, copy, destroy] = op.exact_regions()?;
    let recipe = Recipe {
        storage: b.type_attribute(op, "type")?,
        init: step(b, op, init, 2, &[1, 0])?,
        copy: step(b, op, copy, 2, &[1, 0])?,
        combine: None,
        destroy: step(b, op, destroy, 1, &[0])?,
    };
    define(b, op, role, recipe)
}

pub fn reducer<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    // The other two regions are faster ways for runtimes and devices that we do not use.
    let [allocate, init, combine, _atomic, destroy, _data_pointer] = op.exact_regions()?;
    let by_value = b.type_attribute(op, "type")?;
    let (storage, init_arguments) = if !allocate.is_absent() {
        let allocation = b.convert_region(op, allocate, &[])?;
        (yielded_slot(b.module, op, allocation)?.1, &[1, 0][..])
    } else if by_value == Type::PTR {
        return Err(op.unsupported("does not allocate its copy"));
    } else {
        (by_value, &[1][..])
    };
    let recipe = Recipe {
        storage,
        init: step(b, op, init, 2, init_arguments)?,
        copy: None,
        combine: step(b, op, combine, 2, &[0, 1])?,
        destroy: step(b, op, destroy, 1, &[0])?,
    };
    define(b, op, Role::Reduction(None), recipe)
}

/// The storage of a variable that the function `(to, from)` of a `copyprivate` assigns.
pub fn broadcast<'a>(b: &mut Body<'_, 'a>, reference: Attr<'a>) -> Result<Storage> {
    let name = reference.symbol()?;
    if let Some(known) = b.unit.copiers.get(&name) {
        return Ok(known.storage);
    }
    let storage = match assigned_type(b.unit.definer(reference)?) {
        Some(ty) => Storage::Type(b.parse_type(ty)?),
        None => {
            let (function, copy) = (b.symbol(reference)?, b.module.new_region(&[Type::PTR; 2]));
            b.inside(copy, |b| {
                let addresses = b.module.params(copy).to_vec();
                b.call(function, &addresses);
                b.emit(Op::Yield { value: None });
            });
            // `copyprivate` allocates nothing, and the function does not say what it copies.
            let (storage, copy) = (Type::I8, Some(copy));
            let recipe = Recipe { storage, init: None, copy, combine: None, destroy: None };
            let symbol = b.unit.fresh_symbol(b.module, &format!("{name}.recipe"));
            b.module.define(symbol, b.cursor.loc, Definition::Recipe(recipe));
            Storage::Recipe(symbol)
        }
    };
    b.unit.copiers.insert(name, Copier { storage, role: Role::Firstprivate });
    Ok(storage)
}

/// The type that `function` loads from its second argument and stores to its first, if that is all.
fn assigned_type<'a>(function: &Operation<'a>) -> Option<&'a str> {
    let body = function.regions.first()?;
    let ([to, from], [load, store, _]) = (body.arguments(), body.straight_line()?) else {
        return None;
    };
    let assigns = (load.name, load.operands) == ("llvm.load", &[from.name])
        && (store.name, store.operands) == ("llvm.store", &[load.result?, to.name]);
    assigns.then_some(load.result_type)
}
