//! Splits a small aggregate on the stack into a slot for each field that is read.
//!
//! flang copies an array's descriptor before each use. Once the copy is split and promoted, every
//! use reads the original's fields.
//!
//! ```text
//! %box = alloca {ptr, i64, i64}          %base = alloca ptr
//! memcpy %box, @array, 24         =>     %new = load ptr, @array;  store %new, %base
//! %data = load ptr, %box                 %data = load ptr, %base
//! ```
//!
//! The slot is used only at constant offsets: by loads of scalars that do not overlap, and by
//! stores and copies into it that cover a field wholly or not at all.

use std::collections::BTreeMap;
use std::ops::Range;

use omplower_ir::{Access, Build, Builder, BulkOp, Constant, Inst, Module, Op, Type, Value, Walk};
use rustc_hash::FxHashMap;

use super::joins::copy_before_joins;
use crate::analysis::{Analyses, Changed, base_of, constant_offset_from_base, is_thread_local};
use crate::findings::Findings;
use crate::inline::forget_content;
use crate::rewrite::apply_edits;

/// flang's largest descriptor fits.
const MOST_BYTES: u64 = 512;
const MOST_FIELDS: usize = 64;
const MOST_ROUNDS: usize = 5;

#[derive(Default)]
struct Aggregate {
    size: u64,
    /// The type that is loaded at each offset, and the slot that takes its place.
    fields: BTreeMap<u64, (Type, Option<Value>)>,
    /// Its `alloca`, and each access with the bytes that it covers.
    insts: Vec<(Inst, Range<u64>)>,
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> Changed {
    let has_copied = copy_before_joins(module, analyses);
    // A slot that has been copied from can be split once its copies have been.
    let rounds = (0..MOST_ROUNDS).take_while(|_| split_some(module, analyses)).count();
    Changed::Instructions.only_if(has_copied || rounds > 0)
}

fn split_some(module: &mut Module, analyses: &Analyses) -> bool {
    let insts = module.nested_insts(analyses.body);
    let mut aggregates: FxHashMap<Value, Aggregate> = FxHashMap::default();
    for &inst in &insts {
        if let (&Op::Alloca { ty, count, .. }, Some(slot)) = (&module[inst].op, module[inst].result)
            && count.is_none()
            && !ty.is_scalar()
            && let size @ ..=MOST_BYTES = module.layout(ty).size
        {
            aggregates.insert(
                slot,
                Aggregate { size, insts: vec![(inst, 0..size)], ..Aggregate::default() },
            );
        }
    }
    if aggregates.is_empty() {
        return false;
    }
    insts.iter().for_each(|&inst| note_uses(module, inst, &mut aggregates));
    aggregates.retain(|_, aggregate| aggregate.can_split(module));

    let mut edits = FxHashMap::default();
    for (&slot, aggregate) in aggregates.iter().filter(|(_, it)| it.insts.len() > 1) {
        edits.extend(aggregate.insts.iter().map(|(inst, bytes)| (*inst, (slot, bytes.clone()))));
    }
    let changed = apply_edits(module, analyses.body, edits, |b, inst, (slot, bytes)| {
        aggregates.get_mut(&slot).expect("the edit is for an aggregate").rewrite(b, inst, bytes);
    });
    module.settle_region(analyses.body);
    changed
}

/// Records the access that `inst` is, and forgets any aggregate that it uses in another way.
fn note_uses(module: &Module, inst: Inst, aggregates: &mut FxHashMap<Value, Aggregate>) {
    let op = &module[inst].op;
    let (address, size, other) = match *op {
        Op::Gep { .. }
            if module[inst]
                .result
                .is_some_and(|it| constant_offset_from_base(module, it).is_some()) =>
        {
            return;
        }
        Op::Load { ty, address, access } if access.is_plain() && ty.is_scalar() => {
            (address, Some(module.layout(ty).size), None)
        }
        Op::Store { value, address, access } if access.is_plain() => {
            (address, Some(module.layout(module.ty(value)).size), Some(value))
        }
        Op::Bulk { op: BulkOp::Memcpy, to, source, bytes, access } if access.is_plain() => {
            (to, module.as_int(bytes).and_then(|bytes| bytes.try_into().ok()), Some(source))
        }
        _ => return op.each_use(|value| _ = aggregates.remove(&base_of(module, value))),
    };
    if let Some(other) = other {
        aggregates.remove(&base_of(module, other));
    }
    let slot = base_of(module, address);
    let Some(aggregate) = aggregates.get_mut(&slot) else { return };
    let start =
        constant_offset_from_base(module, address).and_then(|offset| u64::try_from(offset).ok());
    let bytes = start.zip(size).map(|(start, size)| start..start.saturating_add(size));
    match bytes {
        Some(bytes) if bytes.end <= aggregate.size && aggregate.agrees_with(op, bytes.start) => {
            aggregate.insts.push((inst, bytes));
        }
        _ => _ = aggregates.remove(&slot),
    }
}

impl Aggregate {
    /// Notes the field that `op` loads, if it is a load, and tells whether others agree on its type.
    fn agrees_with(&mut self, op: &Op, offset: u64) -> bool {
        let &Op::Load { ty, .. } = op else { return true };
        self.fields.entry(offset).or_insert((ty, None)).0 == ty
    }

    fn can_split(&self, module: &Module) -> bool {
        let extents = || {
            self.fields.iter().map(|(&start, &(ty, _))| (start..start + module.layout(ty).size, ty))
        };
        let is_whole_or_apart = |(inst, bytes): &(Inst, Range<u64>)| {
            let mut met =
                extents().filter(|(field, _)| field.start < bytes.end && bytes.start < field.end);
            met.all(|(field, ty)| match module[*inst].op {
                _ if field.start < bytes.start || field.end > bytes.end => false,
                Op::Store { value, .. } if module.as_constant(value) == Some(&Constant::Undef) => {
                    true
                }
                Op::Store { value, .. } => {
                    path_to(module, module.ty(value), field.start - bytes.start, ty).is_some()
                }
                Op::Load { .. } => field == *bytes,
                _ => true,
            })
        };
        self.fields.len() <= MOST_FIELDS && self.insts.iter().all(is_whole_or_apart)
    }

    /// Appends what `inst` does to each field among these `bytes`.
    fn rewrite(&mut self, b: &mut Builder, inst: Inst, bytes: Range<u64>) {
        let op = b.module()[inst].op.clone();
        for (&offset, (ty, slot)) in self.fields.range_mut(bytes.clone()) {
            let (ty, within) = (*ty, offset - bytes.start);
            let slot = *slot.get_or_insert_with(|| b.module_mut().new_param(Type::PTR));
            match op {
                Op::Alloca { .. } => {
                    let made = b.alloca(ty);
                    b.module_mut().replace_value(slot, made);
                }
                Op::Load { .. } => {
                    b.module_mut()[inst].op =
                        Op::Load { ty, address: slot, access: Access::default() };
                    b.append(inst);
                }
                Op::Store { value, .. }
                    if b.module().as_constant(value) == Some(&Constant::Undef) =>
                {
                    forget_content(b, slot)
                }
                Op::Store { value, .. } => {
                    let path =
                        path_to(b.module(), b.ty(value), within, ty).expect("it has been checked");
                    let part = if path.is_empty() {
                        value
                    } else {
                        // As a constant, one thread's address would become that of the thread here.
                        let known = b
                            .module_mut()
                            .known_member(value, &path)
                            .filter(|&it| !is_thread_local(b.module(), it));
                        known.unwrap_or_else(|| b.value(Op::Extract { aggregate: value, path }))
                    };
                    b.store(part, slot);
                }
                Op::Bulk { source, access, .. } => {
                    // `memcpy` asks no alignment of its source.
                    let (address, access) =
                        (b.offset(source, within), Access { align: Some(1), ..access });
                    let part = b.value(Op::Load { ty, address, access });
                    b.store(part, slot);
                }
                _ => unreachable!("nothing else is recorded"),
            }
        }
        // The addresses of its fields stay until dead code is removed.
        if matches!(op, Op::Alloca { .. }) {
            b.append(inst);
        }
    }
}

/// The path to the member of type `wanted` that lies at `offset` in a `whole`.
pub(super) fn path_to(
    module: &Module,
    mut whole: Type,
    mut offset: u64,
    wanted: Type,
) -> Option<Vec<u32>> {
    let mut path = Vec::new();
    while whole != wanted || offset != 0 {
        if module.lane_type(whole) != whole {
            return None;
        }
        let members =
            (0..=MOST_BYTES).map_while(|index| Some((index, module.member(whole, index)?)));
        let (index, (member, start)) =
            members.take_while(|(_, (_, start))| *start <= offset).last()?;
        path.push(index as u32);
        (whole, offset) = (member, offset - start);
    }
    Some(path)
}
