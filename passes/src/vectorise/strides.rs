//! Specialises a trial for the usual case that Fortran's arrays are contiguous in their first
//! dimension. Their descriptors hold a stride in bytes, which hides that. A field that has been read
//! twice is taken to be the same both times, or one array would look like two that overlap.
//!
//! ```text
//! for the row {                            if %stride == 8 {
//!   load f64 (%a + %i * %stride)     =>      for the row { load f64 (%a + %i * 8) }
//! }                                        } else { the row as it was written }
//! ```

use indexmap::IndexMap;
use omplower_ir::{
    Build, Builder, IntPredicate, Loc, Module, Op, Region, Type, Value, ValueDef, Walk,
};
use omplower_runtime_abi::descriptor;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::shapes::{Object, Place, Shapes, place_of};
use super::widen::as_it_is;
use crate::analysis::{Analyses, Scope, base_of, is_thread_local};
use crate::rewrite::append_copy;

const MOST_ASSUMPTIONS: usize = 96;
/// How far a value is followed back to a stride.
const MOST_DEPTH: u32 = 16;

/// Tells whether there was a stride to assume. `as_written` appends the row for the other case.
pub(super) fn assume_unit(
    module: &mut Module,
    trial: &Analyses,
    shapes: &Shapes,
    loc: Loc,
    as_written: impl FnOnce(&mut Builder),
) -> bool {
    let (region, assumed) = (trial.body, assumptions(module, trial, shapes));
    if assumed.is_empty() {
        return false;
    }
    let usual = module.entry(region);
    let own: FxHashSet<Value> =
        module.insts(region).filter_map(|inst| module[inst].result).collect();
    let b = &mut Builder::new(module, region, loc);
    let [test, other] = ["strides", "strided"].map(|name| b.block(name, &[]));
    let blocks = b.module()[region].blocks.clone();
    b.switch_to(test);
    let (mut early, mut known, mut are_usual) =
        (FxHashMap::default(), FxHashMap::default(), b.int(Type::I1, 1));
    for (&field, &usual) in &assumed {
        known.insert(field, usual);
        let [field, usual] = [field, usual].map(|value| {
            let value = compute_early(b, value, &own, &mut early);
            b.folded(Op::Freeze { value })
        });
        let is_usual = b.icmp(IntPredicate::Eq, field, usual);
        are_usual = b.and(are_usual, is_usual);
    }
    // What the function has computed from the strides is computed again, from the constants.
    for inst in blocks.iter().flat_map(|&block| b.module()[block].insts.clone()).collect::<Vec<_>>()
    {
        let mut op = b.module()[inst].op.clone();
        op.map_uses(|value| specialise(b, value, &own, &mut known, MOST_DEPTH));
        b.module_mut()[inst].op = op;
    }
    b.branch(are_usual, usual, other);

    b.switch_to(other);
    let first = b.module()[region].blocks.len() - 1;
    as_written(b);
    b.emit(Op::Yield { value: None });
    spare_loops(module, region, first);
    start_at(module, region, test);
    true
}

/// Tells LLVM not to spend time and space on the loops among the blocks from the `first` on.
fn spare_loops(module: &mut Module, region: Region, first: usize) {
    let mut seen = FxHashSet::default();
    for block in module[region].blocks.clone().into_iter().skip(first) {
        seen.insert(block);
        let last = *module[block].insts.last().expect("a block ends in a terminator");
        if let Op::Jump { to, hints: hints @ None } = &mut module[last].op
            && seen.contains(&to.block)
        {
            *hints = Some(Box::new(as_it_is()));
        }
    }
}

fn start_at(module: &mut Module, region: Region, entry: omplower_ir::Block) {
    module[region].blocks.retain(|&block| block != entry);
    module[region].blocks.insert(0, entry);
}

/// The fields of descriptors that are read before the row starts, each with what it usually is: the
/// size of an element, a short dimension's bound, or else what has been read from the same place before.
fn assumptions(
    module: &mut Module,
    trial: &Analyses,
    shapes: &Shapes,
) -> IndexMap<Value, Value, FxBuildHasher> {
    let mut arrays: FxHashMap<Object, Vec<(i64, i64)>> = FxHashMap::default();
    for inst in module.insts(trial.body) {
        module[inst].op.accesses(module, |access| {
            if let Some((ty, (object, start))) =
                access.ty.zip(loaded_from(module, base_of(module, access.address)))
            {
                let known = arrays.entry(object).or_default();
                let size = element_size(module, access.address, ty);
                match known.iter_mut().find(|array| array.0 == start) {
                    Some(array) => array.1 = array.1.max(size),
                    None => known.push((start, size)),
                }
            }
        });
    }
    let (mut assumed, mut firsts) = (IndexMap::default(), FxHashMap::default());
    let strided = strided_accesses(module, trial);
    for value in early_loads(module, trial.body) {
        let Some((object, offset)) = loaded_from(module, value) else { continue };
        let before = arrays.get(&object).into_iter().flatten().filter(|array| array.0 <= offset);
        let Some(&(start, size)) = before.max() else { continue };
        let guess = shapes.guess((object, offset)).filter(|_| module.ty(value) == Type::I64);
        let usual = match u64::try_from(offset - start) {
            _ if let Some(guess) = guess => module.int(Type::I64, guess),
            Ok(field)
                if field == descriptor::stride(0)
                    && module.ty(value) == Type::I64
                    && strided.contains(&(object, offset)) =>
            {
                module.int(Type::I64, size)
            }
            Ok(field) if field <= descriptor::stride(descriptor::MOST_RANK) => {
                *firsts.entry((object, offset, module.ty(value))).or_insert(value)
            }
            _ => continue,
        };
        if usual != value
            && !module.ty(value).is_float()
            && module.ty(value).is_scalar()
            && assumed.len() < MOST_ASSUMPTIONS
        {
            assumed.insert(value, usual);
        }
    }
    assumed
}

/// The places from which the factors of addresses are loaded. Only a descriptor has its stride there.
fn strided_accesses(module: &Module, trial: &Analyses) -> FxHashSet<Place> {
    let (mut scope, mut places) =
        (Scope::of_blocks(module, trial, &module[trial.body].blocks), FxHashSet::default());
    for inst in module.insts(trial.body) {
        module[inst].op.accesses(module, |access| {
            let polynomial = scope.polynomial(access.address);
            for (_, factors) in polynomial.terms().filter(|(coefficient, _)| coefficient.abs() == 1)
            {
                places.extend(factors.filter_map(|factor| loaded_from(module, factor)));
            }
        });
    }
    places
}

/// The loads that `region` depends on and that come before its first store, those outside it first.
fn early_loads(module: &Module, region: Region) -> Vec<Value> {
    let own: FxHashSet<Value> =
        module.insts(region).filter_map(|inst| module[inst].result).collect();
    let (mut pending, mut seen, mut loads) = (Vec::new(), FxHashSet::default(), Vec::new());
    module
        .insts(region)
        .for_each(|inst| module[inst].op.each_use(|value| pending.push((value, MOST_DEPTH))));
    while let Some((value, depth)) = pending.pop() {
        match module.defining_op(value).filter(|_| !own.contains(&value) && seen.insert(value)) {
            Some(Op::Load { .. }) => loads.push(value),
            Some(op) if op.is_speculable() && depth > 0 => {
                op.each_use(|operand| pending.push((operand, depth - 1)))
            }
            _ => {}
        }
    }
    let first = module[module.entry(region)].insts.iter().map(|&inst| &module[inst]);
    let early = first.take_while(|it| {
        it.op.is_pure() || it.op.is_plain_load() || matches!(it.op, Op::Alloca { .. })
    });
    loads.extend(early.filter(|it| it.op.is_plain_load()).filter_map(|it| it.result));
    loads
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

/// The object from which `value` is loaded, and the offset there.
fn loaded_from(module: &Module, value: Value) -> Option<Place> {
    let &Op::Load { address, .. } = module.defining_op(value)? else { return None };
    place_of(module, address)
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
    let mut is_of_another_thread = false;
    original.each_use(|operand| is_of_another_thread |= is_thread_local(b.module(), operand));
    if is_of_another_thread {
        return value;
    }
    let mut op = original.clone();
    op.map_uses(|operand| specialise(b, operand, own, known, depth - 1));
    let special = if op == original { value } else { b.folded(op) };
    known.insert(value, special);
    special
}
