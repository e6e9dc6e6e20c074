//! Specialises a trial for the usual case that Fortran's arrays are contiguous in their first
//! dimension. Their descriptors hold a stride in bytes, which hides that.
//!
//! ```text
//! for the row {                            if %stride == 8 {
//!   load f64 (%a + %i * %stride)     =>      for the row { load f64 (%a + %i * 8) }
//! }                                        } else { the row as it was written }
//! ```

use indexmap::IndexMap;
use omplower_ir::{
    Build, Builder, Constant, IntPredicate, Loc, Module, Op, Region, Symbol, Type, Value, ValueDef,
    Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::analysis::{Analyses, Scope, base_of, constant_offset_from_base};
use crate::rewrite::append_copy;

/// Where a descriptor has its first stride, after the address of its data.
const FIRST_STRIDE: i64 = 40;
const MOST_STRIDES: usize = 48;
/// How far a value is followed back to a stride.
const MOST_DEPTH: u32 = 16;

/// Tells whether there was a stride to assume. `as_written` appends the row for the other case.
pub(super) fn assume_unit(
    module: &mut Module,
    trial: &Analyses,
    loc: Loc,
    as_written: impl FnOnce(&mut Builder),
) -> bool {
    let (region, strides) = (trial.body, first_strides(module, trial));
    if strides.is_empty() {
        return false;
    }
    let usual = module.entry(region);
    let own: FxHashSet<Value> =
        module.insts(region).filter_map(|inst| module[inst].result).collect();
    let b = &mut Builder::new(module, region, loc);
    let mut known: FxHashMap<Value, Value> =
        strides.iter().map(|(&stride, &size)| (stride, b.int(Type::I64, size))).collect();

    let [test, other] = ["strides", "strided"].map(|name| b.block(name, &[]));
    let blocks = b.module()[region].blocks.clone();
    b.switch_to(test);
    let (mut early, mut are_unit) = (FxHashMap::default(), b.int(Type::I1, 1));
    for (&stride, &size) in &strides {
        let stride = compute_early(b, stride, &own, &mut early);
        let stride = b.value(Op::Freeze { value: stride });
        let is_unit = b.icmp(IntPredicate::Eq, stride, size);
        are_unit = b.and(are_unit, is_unit);
    }
    // What the function has computed from the strides is computed again, from the constants.
    for inst in blocks.iter().flat_map(|&block| b.module()[block].insts.clone()).collect::<Vec<_>>()
    {
        let mut op = b.module()[inst].op.clone();
        op.map_uses(|value| specialise(b, value, &own, &mut known, MOST_DEPTH));
        b.module_mut()[inst].op = op;
    }
    b.branch(are_unit, usual, other);

    b.switch_to(other);
    as_written(b);
    b.emit(Op::Yield { value: None });
    start_at(module, region, test);
    true
}

fn start_at(module: &mut Module, region: Region, entry: omplower_ir::Block) {
    module[region].blocks.retain(|&block| block != entry);
    module[region].blocks.insert(0, entry);
}

/// The strides that are known before the row starts, each with the size of its array's elements.
fn first_strides(module: &Module, trial: &Analyses) -> IndexMap<Value, i64, FxBuildHasher> {
    let blocks = &module[trial.body].blocks;
    let mut scope = Scope::of_blocks(module, trial, blocks);
    let early = module[blocks[0]]
        .insts
        .iter()
        .take_while(|&&inst| !matches!(module[inst].op, Op::Store { .. }));
    let early: FxHashSet<Value> = early.filter_map(|&inst| module[inst].result).collect();
    let mut strides = IndexMap::default();
    for inst in module.insts(trial.body) {
        module[inst].op.accesses(module, |access| {
            let Some((ty, (descriptor, start))) =
                access.ty.zip(loaded_from(module, base_of(module, access.address)))
            else {
                return;
            };
            for value in scope.polynomial(access.address).values() {
                if loaded_from(module, value) == Some((descriptor, start + FIRST_STRIDE))
                    && module.ty(value) == Type::I64
                    && (!scope.defines(value) || early.contains(&value))
                    && strides.len() < MOST_STRIDES
                {
                    strides.entry(value).or_insert(element_size(module, access.address, ty));
                }
            }
        });
    }
    strides
}

/// The size of the array's element in which a `ty` is accessed at `address`.
fn element_size(module: &Module, address: Value, ty: Type) -> i64 {
    let selected = crate::analysis::bases(module, address).filter_map(|pointer| {
        match module.defining_op(pointer)? {
            Op::Gep { ty, indices, .. } if indices.len() > 1 => Some(*ty),
            _ => None,
        }
    });
    module.layout(selected.last().unwrap_or(ty)).size as i64
}

#[derive(Clone, Copy, PartialEq)]
enum Object {
    Global(Symbol),
    At(Value),
}

/// The object from which `value` is loaded, and the offset there.
fn loaded_from(module: &Module, value: Value) -> Option<(Object, i64)> {
    let &Op::Load { address, .. } = module.defining_op(value)? else { return None };
    let (base, offset) = (base_of(module, address), constant_offset_from_base(module, address)?);
    match module.as_constant(base) {
        Some(&Constant::Address { symbol, offset: start }) => {
            Some((Object::Global(symbol), start.checked_add(offset)?))
        }
        _ => Some((Object::At(base), offset)),
    }
}

/// Appends what computes `value`, as far as that is the trial's `own` work.
fn compute_early(
    b: &mut Builder,
    value: Value,
    own: &FxHashSet<Value>,
    early: &mut FxHashMap<Value, Value>,
) -> Value {
    if let ValueDef::Result(inst) = b.module().def(value)
        && own.contains(&value)
        && !early.contains_key(&value)
    {
        b.module()[inst].op.clone().each_use(|operand| _ = compute_early(b, operand, own, early));
        append_copy(b, inst, early);
    }
    early.get(&value).copied().unwrap_or(value)
}

/// What `value` is where the `known` values hold.
fn specialise(
    b: &mut Builder,
    value: Value,
    own: &FxHashSet<Value>,
    known: &mut FxHashMap<Value, Value>,
    depth: u32,
) -> Value {
    if let Some(&special) = known.get(&value) {
        return special;
    }
    let original = b
        .module()
        .defining_op(value)
        .filter(|op| op.is_speculable() && depth > 0 && !own.contains(&value));
    let Some(original) = original.cloned() else { return value };
    let mut op = original.clone();
    op.map_uses(|operand| specialise(b, operand, own, known, depth - 1));
    let special = if op == original { value } else { b.folded(op) };
    known.insert(value, special);
    special
}
