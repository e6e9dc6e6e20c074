//! What some values usually are in Fortran, which hides what a loop does unless it is assumed.
//!
//! Each of them can be computed before a row starts. A wrong guess costs only speed.

use indexmap::IndexMap;
use omplower_ir::{BinaryOp, Block, Inst, IntPredicate, Module, Op, Region, Type, Value, Walk};
use omplower_runtime_abi::descriptor;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::assumptions::MOST_DEPTH;
use super::shapes::{Object, Place, Shapes, place_of};
use super::unroll::MOST_TRIPS;
use crate::analysis::{
    Analyses, End, Root, Scope, base_of, calls_allocator, constant_offset_from_base,
};

const MOST_ASSUMPTIONS: usize = 96;

/// Values, each with what it usually is.
pub(super) type Guesses = IndexMap<Value, Value, FxBuildHasher>;

/// The fields of descriptors. An array is contiguous in its first dimension, and a short dimension
/// is as the module makes it. A field that has been read twice is the same both times, or one array
/// would look like two that overlap.
pub(super) fn descriptors(module: &mut Module, trial: &Analyses, shapes: &Shapes) -> Guesses {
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

/// The tests of whether a section is contiguous, where its stride is still unknown. It then is not.
pub(super) fn copies(module: &mut Module, trial: &Analyses, _: &Shapes) -> Guesses {
    let allocates =
        |block: Block| module[block].insts.iter().any(|&it| calls_allocator(module, it, "malloc"));
    let mut taken = Vec::new();
    for &block in &module[trial.body].blocks {
        if let Some(Op::Branch { condition, then, otherwise, .. }) = module.terminator(block)
            && allocates(then.block) != allocates(otherwise.block)
            && tests_strides(module, *condition, MOST_DEPTH / 2)
        {
            taken.push((*condition, allocates(then.block).into()));
        }
    }
    let across = module.insts(trial.body).filter(|&inst| tests_later_stride(module, inst));
    taken.extend(across.filter_map(|inst| Some((module[inst].result?, 0))));
    early_ones(module, trial.body, taken)
}

/// Whether `inst` asks if the stride of a later dimension is the size of an element.
fn tests_later_stride(module: &Module, inst: Inst) -> bool {
    let Op::Icmp { predicate: IntPredicate::Eq, lhs, rhs } = module[inst].op else { return false };
    let is_later = match module.defining_op(lhs) {
        Some(&Op::Binary { op: BinaryOp::Mul, lhs: size, .. }) => size == rhs,
        _ => loaded_from(module, lhs).is_some_and(|(_, offset)| {
            (1..3).any(|dimension| offset == descriptor::stride(dimension) as i64)
        }),
    };
    is_later && module.ty(lhs) == Type::I64 && matches!(module.as_int(rhs), Some(4 | 8 | 16))
}

/// Whether `condition` only compares `i64`s with numbers that are no larger than an element.
fn tests_strides(module: &Module, condition: Value, depth: u32) -> bool {
    let Some(depth) = depth.checked_sub(1) else { return false };
    match module.defining_op(condition) {
        Some(&Op::Binary {
            op: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, lhs, rhs, ..
        }) => tests_strides(module, lhs, depth) && tests_strides(module, rhs, depth),
        Some(&Op::Icmp { predicate: IntPredicate::Eq | IntPredicate::Ne, lhs, rhs }) => {
            let is_small = |value| module.as_int(value).is_some_and(|it| (0..=16).contains(&it));
            module.ty(lhs) == Type::I64 && (is_small(lhs) || is_small(rhs))
        }
        _ => module.as_int(condition).is_some(),
    }
}

/// The extents of arrays that must conform to a short one, as in `d = x(:, i)` for a `d(3)`.
pub(super) fn lengths(module: &mut Module, trial: &Analyses, _: &Shapes) -> Guesses {
    let (loops, memory) = (trial.loops(module), trial.memory(module));
    let is_counted = |&id: &_| matches!(loops[id].induction.map(|it| it.end), Some(End::After { trips }) if module.as_int(trips).is_none());
    let counted: Vec<_> = loops.all().filter(is_counted).collect();
    let (mut scope, mut found) = (Scope::of_blocks(module, trial, &[]), Vec::new());
    let used = if counted.is_empty() { FxHashMap::default() } else { used_bytes(module, trial) };
    for id in counted {
        let Some(End::After { trips }) = loops[id].induction.map(|it| it.end) else { continue };
        let mut length_of = |inst: Inst| {
            let (address, size) = access_of(module, inst)?;
            let bytes = match memory.root(module, address) {
                Root::Slot(slot) => memory.extent(module, slot)?.bytes,
                Root::Heap(block) => (*used.get(&block)?)?,
                _ => return None,
            };
            let header = &module[loops[id].own_blocks[0]];
            let offset = scope.polynomial(address).minus(&base_of(module, address).into())?;
            let indices: Vec<Value> = offset.values().collect();
            let &[index] = &indices[..] else { return None };
            let step = offset.split(index)?.0.as_number().filter(|&it| it >= size as i64)?;
            header.params.contains(&index).then_some(bytes.div_ceil(step as u64) as i64)
        };
        let insts = loops[id].own_blocks.iter().flat_map(|&block| &module[block].insts);
        let length =
            insts.filter_map(|&inst| length_of(inst)).find(|&it| i128::from(it) <= MOST_TRIPS);
        let extent = match module.defining_op(trips) {
            Some(&Op::Binary { op: BinaryOp::Smax, lhs, rhs, .. })
                if module.as_int(rhs) == Some(0) =>
            {
                lhs
            }
            _ => trips,
        };
        let is_field =
            |&it: &Value| module.ty(it) == Type::I64 && loaded_from(module, it).is_some();
        found.extend(scope.polynomial(extent).as_value().filter(is_field).zip(length));
    }
    early_ones(module, trial.body, found)
}

/// For each block of the heap that is read only at constant offsets, how far into it those reach.
fn used_bytes(module: &Module, trial: &Analyses) -> FxHashMap<Value, Option<u64>> {
    let mut used: FxHashMap<Value, Option<u64>> = FxHashMap::default();
    for inst in module.insts(trial.body) {
        if let Op::Load { ty, address, .. } = module[inst].op {
            let offset =
                constant_offset_from_base(module, address).and_then(|it| u64::try_from(it).ok());
            let end = used.entry(base_of(module, address)).or_insert(Some(0));
            *end = end.zip(offset).map(|(end, offset)| end.max(offset + module.layout(ty).size));
        }
    }
    used
}

/// The address and the size of a load or a store.
fn access_of(module: &Module, inst: Inst) -> Option<(Value, u64)> {
    match module[inst].op {
        Op::Load { ty, address, .. } => Some((address, module.layout(ty).size)),
        Op::Store { value, address, .. } => Some((address, module.layout(module.ty(value)).size)),
        _ => None,
    }
}

/// Those of the `guesses` whose values can be computed before the trial that is `region`.
fn early_ones(module: &mut Module, region: Region, guesses: Vec<(Value, i64)>) -> Guesses {
    if guesses.is_empty() {
        return Guesses::default();
    }
    let first = first_insts(module, region).count();
    let results = module.insts(region).skip(first).filter_map(|inst| module[inst].result);
    let params = module[region].blocks.iter().flat_map(|&block| &module[block].params);
    let late: FxHashSet<Value> = results.chain(params.copied()).collect();
    let early =
        guesses.into_iter().filter(|(value, _)| !late.contains(value)).take(MOST_ASSUMPTIONS);
    early.map(|(value, number)| (value, module.int(module.ty(value), number))).collect()
}

/// The instructions at the start of `region` that only compute and read.
fn first_insts(module: &Module, region: Region) -> impl Iterator<Item = Inst> {
    let only_reads = move |&inst: &Inst| {
        let op = &module[inst].op;
        op.is_pure() || op.is_plain_load() || matches!(op, Op::Alloca { .. })
    };
    module[module.entry(region)].insts.iter().copied().take_while(only_reads)
}

/// The places from which the factors of addresses are loaded. Only a descriptor has its stride there.
fn strided_accesses(module: &Module, trial: &Analyses) -> FxHashSet<Place> {
    let (mut scope, mut places) =
        (Scope::of_blocks(module, trial, &module[trial.body].blocks), FxHashSet::default());
    for inst in module.insts(trial.body) {
        module[inst].op.accesses(module, |access| {
            let polynomial = scope.polynomial(access.address);
            for (_, factors) in
                polynomial.terms().filter(|(coefficient, _)| coefficient.unsigned_abs() == 1)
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
    let first = first_insts(module, region).filter(|&inst| module[inst].op.is_plain_load());
    loads.extend(first.filter_map(|inst| module[inst].result));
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
