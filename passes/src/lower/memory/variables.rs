//! Sizes, assigns and destroys a scalar, an array with a `count`, or what a recipe handles.
//!
//! ```text
//! assign(f64 %to, %from)             =>   store (load %from), %to
//! assign(f64 count %n %to, %from)    =>   memcpy %to, %from, 8 * %n
//! assign(@r count %n %to, %from)     =>   for %i in 0..%n: call @r.step(%to[%i], %from[%i])
//! ```

use omplower_ir::{Allocate, Build, Recipe, Region, Storage, Type, Value, Variable};

use super::heap::{self, Allocation};
use super::recipes;
use crate::analysis::is_on_stack;
use crate::lower::lowerer::Lowerer;

/// Memory for a variable like `model`, until the pending clean-ups run.
pub fn reserve(b: &mut Lowerer, model: Variable, allocate: Option<Allocate>) -> Value {
    if is_on_stack(b.module, model, allocate) {
        return b.slot(element_type(b, model));
    }
    let allocation = allocate_like(b, model, allocate);
    b.defer(move |b| heap::free(b, allocation));
    allocation.address
}

/// A block for a variable like `model`, which the caller must free.
pub fn allocate_like(b: &mut Lowerer, model: Variable, how: Option<Allocate>) -> Allocation {
    let bytes = byte_size(b, model);
    heap::allocate(b, bytes, b.module.layout(element_type(b, model)).align, how)
}

pub fn assign(b: &mut Lowerer, to: Variable, from: Value) {
    match to.storage {
        Storage::Recipe(_) => apply_step(b, to, |recipe| recipe.copy, &[to.address, from]),
        Storage::Type(ty) if ty.is_scalar() && to.count.is_none() => {
            let value = b.load(ty, from);
            b.store(value, to.address);
        }
        Storage::Type(_) => {
            let bytes = byte_size(b, to);
            b.memcpy(to.address, from, bytes);
        }
    }
}

pub fn destroy(b: &mut Lowerer, copy: Variable) {
    apply_step(b, copy, |recipe| recipe.destroy, &[copy.address]);
}

/// The chosen step of the recipe of `variable`, if it has both.
pub fn step_of(
    b: &Lowerer,
    variable: Variable,
    step: fn(&Recipe) -> Option<Region>,
) -> Option<Region> {
    let Storage::Recipe(recipe) = variable.storage else { return None };
    step(b.module.recipe(recipe)?)
}

/// Runs that step, if there is one, on each element of variables like `model`.
pub fn apply_step(
    b: &mut Lowerer,
    model: Variable,
    step: fn(&Recipe) -> Option<Region>,
    addresses: &[Value],
) {
    if let (Storage::Recipe(recipe), Some(region)) = (model.storage, step_of(b, model, step)) {
        let function = recipes::step_function(b, recipe, region);
        each_element(b, model, addresses, |b, elements| _ = b.call(function, elements));
    }
}

/// Runs `body` on the corresponding elements of variables like `model`.
pub fn each_element(
    b: &mut Lowerer,
    model: Variable,
    addresses: &[Value],
    body: impl FnOnce(&mut Lowerer, &[Value]),
) {
    let Some(count) = model.count else { return body(b, addresses) };
    let (ty, count) = (element_type(b, model), b.resize(count, Type::I64));
    b.for_range(0, count, |b, index| {
        let elements: Vec<Value> = addresses.iter().map(|&array| b.gep(ty, array, index)).collect();
        body(b, &elements);
    });
}

pub fn element_type(b: &Lowerer, variable: Variable) -> Type {
    b.module.storage_type(variable.storage).expect("the recipe exists")
}

/// The size of `variable` in bytes, as an `i64`.
pub fn byte_size(b: &mut Lowerer, variable: Variable) -> Value {
    let size = b.module.layout(element_type(b, variable)).size as i64;
    let Some(count) = variable.count else { return b.i64(size) };
    let count = b.resize(count, Type::I64);
    let count = b.smax(count, 0);
    // A size that wrapped could be one that an allocator would grant.
    let count = b.smin(count, i64::MAX / 2 / size.max(1));
    b.mul(count, size)
}

/// A list of `variables` for the runtime to hand to a helper: an address and a count for each.
pub fn list_of(b: &mut Lowerer, variables: &[Variable]) -> Value {
    let mut words = Vec::new();
    for variable in variables {
        words.push(variable.address);
        words.extend(variable.count.map(|count| b.resize(count, Type::I64)));
    }
    b.spill_words(&words)
}

/// The variables in a list that [`list_of`] made from ones like `models`.
pub fn read_list(b: &mut Lowerer, list: Value, models: &[Variable]) -> Vec<Variable> {
    let mut position = 0;
    let mut next = |b: &mut Lowerer, ty| {
        let address = b.offset(list, 8 * position);
        position += 1;
        b.load(ty, address)
    };
    let read = |model: &Variable| {
        let address = next(b, Type::PTR);
        Variable { address, count: model.count.map(|_| next(b, Type::I64)), ..*model }
    };
    models.iter().map(read).collect()
}
