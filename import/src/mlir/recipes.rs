//! The regions by which a producer says how copies are made, combined and destroyed.

use omplower_ir::{
    Build, BulkOp, Definition, Module, Op, Recipe, Region, Storage, Type, Value, Walk,
};
use rustc_hash::FxHashSet;

use super::body::Body;
use super::operators::builtin_operator;
use super::unit::{Copier, Role};
use crate::edit::replace_exits;
use crate::error::Result;
use crate::syntax::{self, Attr, Operation};

/// Gives the symbol of `op` the plainest [`Copier`] that does what `recipe` does.
pub fn define<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    role: Role,
    mut recipe: Recipe,
) -> Result<()> {
    let plain = Storage::Type(recipe.storage);
    let copier = match role {
        Role::Reduction(_) if let Some(operator) = builtin_operator(b.module, &recipe) => {
            Copier { storage: plain, role: Role::Reduction(Some(operator)) }
        }
        Role::Private | Role::Firstprivate if only_copies_bytes(b.module, &recipe) => {
            Copier { storage: plain, role }
        }
        _ => {
            if let Some(init) = recipe.init {
                recipe.storage = adopt_escaping_slots(b, op, init, recipe.storage)?;
            }
            let symbol = b.own_symbol(op)?;
            b.module.define(symbol, b.cursor.loc, Definition::Recipe(recipe));
            Copier { storage: Storage::Recipe(symbol), role }
        }
    };
    b.unit.copiers.insert(op.require("sym_name")?.string()?, copier);
    Ok(())
}

/// What [`define`] has made of the symbol to which `reference` refers.
pub fn find<'a>(b: &Body<'_, 'a>, reference: Attr<'a>) -> Result<Copier> {
    let found = b.unit.copiers.get(&reference.symbol()?).copied();
    found.ok_or_else(|| reference.expected("a privatizer, reduction or recipe of this module"))
}

/// Converts a step that takes `arity` addresses, of which it changes the first.
///
/// `arguments` says which of them each argument of `source` is, or is the value at.
pub fn step<'a>(
    b: &mut Body<'_, 'a>,
    op: &'a Operation<'a>,
    source: &'a syntax::Region<'a>,
    arity: usize,
    arguments: &[usize],
) -> Result<Option<Region>> {
    if source.is_absent() {
        return Ok(None);
    }
    let region = open_step(b, op, source, arity, arguments)?;
    close_step(b, op, region)?;
    Ok(Some(region))
}

/// The first half of [`step`], after which the exits still yield what they do in `source`.
pub fn open_step<'a>(
    b: &mut Body<'_, 'a>,
    op: &'a Operation<'a>,
    source: &'a syntax::Region<'a>,
    arity: usize,
    arguments: &[usize],
) -> Result<Region> {
    let region = b.module.new_region(&vec![Type::PTR; arity]);
    let params = b.module.params(region).to_vec();
    let types = b.argument_types(source.arguments())?;
    let values = b.inside(region, |b| {
        let value = |(ty, &index): (Type, &usize)| match ty {
            Type::PTR => params[index],
            _ => b.load(ty, params[index]),
        };
        let values: Vec<_> = types.into_iter().zip(arguments).map(value).collect();
        b.fill(op, source, &values).map(|()| values)
    })?;
    drop_unused(b.module, region, values);
    Ok(region)
}

/// The second half of [`step`]: a value that is yielded is stored to the copy.
pub fn close_step<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>, step: Region) -> Result<()> {
    let copy = b.module.params(step)[0];
    let mut yields_other_address = false;
    replace_exits(b, step, |b, exit| {
        match exit {
            Op::Yield { value: Some(value) } if b.ty(value) == Type::PTR => {
                yields_other_address |= value != copy;
            }
            Op::Yield { value: Some(value) } => b.store(value, copy),
            _ => {}
        }
        b.emit(Op::Yield { value: None });
    });
    if yields_other_address {
        return Err(op.unsupported("yields another address than that of the copy"));
    }
    Ok(())
}

/// The stack slot that the entry block of `region` yields, and its type.
pub fn yielded_slot(module: &Module, op: &Operation<'_>, region: Region) -> Result<(Value, Type)> {
    if let Some(&Op::Yield { value: Some(slot) }) = module.terminator(module.entry(region))
        && let Some(&Op::Alloca { ty, count: None, .. }) = module.defining_op(slot)
    {
        return Ok((slot, ty));
    }
    Err(op.unsupported("allocates something other than one stack slot"))
}

/// Drops the loads of unused arguments. Another thread may be writing the original.
fn drop_unused(module: &mut Module, step: Region, arguments: Vec<Value>) {
    let mut unused = FxHashSet::from_iter(arguments);
    for inst in module.nested_insts(step) {
        module[inst].op.each_use(|value| _ = unused.remove(&value));
    }
    let entry = module.entry(step);
    let mut insts = std::mem::take(&mut module[entry].insts);
    insts.retain(|&inst| module[inst].result.is_none_or(|it| !unused.contains(&it)));
    module[entry].insts = insts;
}

fn only_copies_bytes(module: &Module, recipe: &Recipe) -> bool {
    let is_empty = |step: Option<Region>| step.is_none_or(|step| module.insts(step).count() == 1);
    is_empty(recipe.init)
        && is_empty(recipe.destroy)
        && recipe.copy.is_none_or(|copy| copies_bytes(module, copy, recipe.storage))
}

/// Whether `step` copies one whole `ty` from its second address to its first, and no more.
fn copies_bytes(module: &Module, step: Region, ty: Type) -> bool {
    let ops: Vec<_> = module.insts(step).take(4).map(|inst| &module[inst].op).collect();
    let (from, to) = match ops[..] {
        [load @ &Op::Load { address: from, .. }, &Op::Store { value, address: to, .. }, _]
            if module.defining_op(value) == Some(load) && module.ty(value) == ty =>
        {
            (from, to)
        }
        [&Op::Bulk { op: BulkOp::Memcpy | BulkOp::Memmove, to, source, bytes, .. }, _]
            if module.as_int(bytes) == Some(module.layout(ty).size.into()) =>
        {
            (source, to)
        }
        _ => return false,
    };
    module.params(step) == [to, from]
}

/// MLIR inlines `init`, so a copy may point into its stack. Here it returns, so such slots move
/// into the copy's storage, after the `ty` itself. Gives the type of the whole.
fn adopt_escaping_slots(
    b: &mut Body<'_, '_>,
    op: &Operation<'_>,
    init: Region,
    ty: Type,
) -> Result<Type> {
    let insts = b.module.nested_insts(init);
    let stored = |&inst: &omplower_ir::Inst| match b.module[inst].op {
        Op::Store { value, .. } | Op::Insert { value, .. } => Some(value),
        _ => None,
    };
    let stored: FxHashSet<Value> = insts.iter().filter_map(stored).collect();
    let (mut fields, mut slots) = (vec![ty], Vec::new());
    for inst in insts {
        match b.module[inst].op {
            _ if b.module[inst].result.is_none_or(|slot| !stored.contains(&slot)) => {}
            Op::Alloca { ty, count: None, .. } => {
                fields.push(ty);
                slots.push(inst);
            }
            Op::Alloca { .. } => return Err(op.unsupported("keeps a varying size on the stack")),
            _ => {}
        }
    }
    if slots.is_empty() {
        return Ok(ty);
    }
    let (ty, base) = (b.module.struct_type(&fields), b.module.params(init)[0]);
    for (field, inst) in (1..).zip(slots) {
        let indices = vec![b.int(Type::I32, 0), b.int(Type::I32, field)];
        b.module[inst].op = Op::Gep { inbounds: true, ty, base, indices };
    }
    Ok(ty)
}
