//! The operations that name a variable for a clause, and the recipes of those that copy it.

use omplower_ir::{Build, Clause, Recipe, Reduction, Type, Value, ValueDef, Variable};
use rustc_hash::FxHashMap;

use crate::edit::rename;
use crate::error::Result;
use crate::mlir::body::{Body, PendingCopy};
use crate::mlir::recipes::{self, close_step, open_step, step, yielded_slot};
use crate::mlir::unit::Role;
use crate::syntax::{Attr, Name, Operation};

/// Modifiers of data clauses that mean nothing where the device shares the host's memory.
const IDLE_MODIFIERS: [&str; 6] = ["none", "zero", "readonly", "alwaysin", "alwaysout", "always"];

/// Keeps `op` for the construct that lists it. Gives the name of its result, and its variable.
pub fn describe_variable<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<(Name, Value)> {
    let &variable = op.operands.first().ok_or_else(|| op.malformed("needs a variable"))?;
    op.exact_groups::<4>()?;
    // The construct that lists it reads which clause it is.
    op.require("dataClause")?;
    if let Some(modifiers) = op.get("modifiers")
        && !modifiers.word().split([',', '|']).all(|word| IDLE_MODIFIERS.contains(&word))
    {
        return Err(modifiers.unsupported("modifier"));
    }
    // Every queue is empty, so it does not matter which one would move the data.
    op.get("asyncOnly");
    op.get("asyncOperandsDeviceType");
    Ok((b.describe(op)?, b.lookup(variable)?))
}

/// Converts an operation of a data clause, and gives the address of its variable.
pub fn shared<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<Value> {
    let (name, address) = describe_variable(b, op)?;
    if b.ty(address) != Type::PTR {
        return Err(op.malformed("needs an address"));
    }
    b.scope.bind(name, address)?;
    Ok(address)
}

/// Converts `acc.private`, `acc.firstprivate` or `acc.reduction`.
pub fn copied<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let (name, address) = describe_variable(b, op)?;
    if let [_, _, [_, ..], _] = op.exact_groups()? {
        return Err(op.unsupported("copies a section"));
    }
    let reference = op.require("recipe")?;
    if !b.unit.copiers.contains_key(&reference.symbol()?) {
        let recipe = b.unit.definer(reference)?;
        if std::mem::replace(&mut b.pending.in_recipe, true) {
            return Err(op.malformed("makes a copy inside a recipe"));
        }
        b.consume(recipe, |b| convert_recipe(b, recipe))?;
        b.pending.in_recipe = false;
    }
    let copier = recipes::find(b, reference)?;
    let binding = b.binding(Variable { storage: copier.storage, count: None, address });
    let clause = match copier.role {
        Role::Private => Clause::Private(binding),
        Role::Firstprivate => Clause::Firstprivate(binding),
        Role::Reduction(operator) => {
            Clause::Reduction(Reduction { modifier: None, operator, binding })
        }
    };
    await_construct(b, name, clause)
}

/// Leaves `clause`, which makes a copy, for the construct that lists `name`.
pub fn await_construct(b: &mut Body<'_, '_>, name: Name, clause: Clause) -> Result<()> {
    let stand_in = b.module.new_param(Type::PTR);
    b.pending.copies.insert(name, PendingCopy { clause, stand_in });
    b.scope.bind(name, stand_in)
}

/// A recipe is converted when it is first used, unless its producer makes the copies another way.
pub fn check_recipe(op: &Operation<'_>) -> Result<()> {
    let operators = "add mul max min iand ior xor eqv neqv land lor";
    let is_operator = |word: &str| operators.split(' ').any(|it| it == word).then_some(());
    op.require("type")?;
    op.read("reductionOperator", |it: Attr<'_>| it.keyword(is_operator)).map(drop)
}

fn convert_recipe<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let (role, init, copy, combine, destroy) = match (op.name, op.regions) {
        ("acc.private.recipe", [init, destroy]) => (Role::Private, init, None, None, destroy),
        ("acc.firstprivate.recipe", [init, copy, destroy]) => {
            (Role::Firstprivate, init, Some(copy), None, destroy)
        }
        ("acc.reduction.recipe", [init, combine, destroy]) => {
            (Role::Reduction(None), init, None, Some(combine), destroy)
        }
        _ => return Err(op.malformed("is no recipe with its regions")),
    };

    // `init` makes the copy in a stack slot, whose place the address that we give it takes.
    let init = open_step(b, op, init, 2, &[1])?;
    let (slot, storage) = yielded_slot(b.module, op, init)?;
    let (entry, given) = (b.module.entry(init), b.module.params(init)[0]);
    let allocation = b.module.def(slot);
    b.module[entry].insts.retain(|&inst| ValueDef::Result(inst) != allocation);
    rename(b.module, init, &FxHashMap::from_iter([(slot, given)]));
    close_step(b, op, init)?;

    let mut recipe = Recipe { storage, init: Some(init), copy: None, combine: None, destroy: None };
    if let Some(copy) = copy {
        recipe.copy = step(b, op, copy, 2, &[1, 0])?;
    }
    if let Some(combine) = combine {
        recipe.combine = step(b, op, combine, 2, &[0, 1])?;
    }
    // Its first argument is the original, which our recipes do not get.
    recipe.destroy = step(b, op, destroy, 1, &[0, 0])?;
    if destroy.blocks.iter().flat_map(|block| block.operations).any(|inner| {
        destroy.arguments().first().is_some_and(|original| inner.operands.contains(&original.name))
    }) {
        return Err(op.unsupported("reads the original when it destroys a copy"));
    }
    recipes::define(b, op, role, recipe)
}
