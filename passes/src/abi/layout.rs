//! Structs as C lays them out where it aligns wide vectors less than the IR does.

use omplower_ir::{Build, Builder, Module, Type, TypeData, Value};

use super::rewrite::recast;

/// How many values of one argument or result we are willing to move.
pub(super) const MOST_MOVES: u64 = 1024;

/// A type with the layout that C gives `ty`, if C aligns nothing to more than `limit` bytes.
///
/// It is `ty` itself unless a member moves or the size changes.
pub(super) fn in_c(module: &mut Module, ty: Type, limit: u64) -> Type {
    let lowered = aligned_less(module, ty, limit);
    if has_same_places(module, ty, lowered) { ty } else { lowered }
}

/// `ty` with an array of narrower parts for each vector of more than `limit` bytes.
fn aligned_less(module: &mut Module, ty: Type, limit: u64) -> Type {
    match module[ty].clone() {
        TypeData::Vector { .. } if module.layout(ty).size > limit => {
            // No convention takes these for floats.
            let part = module.vector_type(Type::I128, limit as u32 / 16);
            let part = if limit == 16 { Type::I128 } else { part };
            module.array_type(part, module.layout(ty).size / limit)
        }
        TypeData::Array { element, length } => {
            let element = aligned_less(module, element, limit);
            module.array_type(element, length)
        }
        TypeData::Struct { fields, packed } => {
            let fields = fields.into_iter().map(|it| aligned_less(module, it, limit)).collect();
            module.intern_type(TypeData::Struct { fields, packed })
        }
        _ => ty,
    }
}

/// The types of the corresponding members of two aggregates, once for each array.
fn member_pairs(module: &Module, a: Type, b: Type) -> Vec<(Type, Type)> {
    match (&module[a], &module[b]) {
        (&TypeData::Array { element: a, .. }, &TypeData::Array { element: b, .. }) => vec![(a, b)],
        (TypeData::Struct { fields: a, .. }, TypeData::Struct { fields: b, .. }) => {
            a.iter().copied().zip(b.iter().copied()).collect()
        }
        _ => Vec::new(),
    }
}

fn has_same_places(module: &Module, a: Type, b: Type) -> bool {
    let [first, second] = [a, b].map(|ty| module.layout(ty));
    a == b
        || (first.size, &first.offsets) == (second.size, &second.offsets)
            && member_pairs(module, a, b).into_iter().all(|(a, b)| has_same_places(module, a, b))
}

/// How many values [`convert`] moves between these types.
pub(super) fn moves(module: &Module, from: Type, to: Type) -> u64 {
    if has_same_places(module, from, to) {
        return 1;
    }
    let each = member_pairs(module, from, to).into_iter().map(|(a, b)| moves(module, a, b));
    let times = if let TypeData::Array { length, .. } = module[from] { length } else { 1 };
    each.fold(0, u64::saturating_add).saturating_mul(times)
}

/// `value` as a `to`, where one of the two types is the other [`in_c`].
pub(super) fn convert(b: &mut Builder<'_>, value: Value, to: Type) -> Value {
    if b.ty(value) == to {
        return value;
    }
    if has_same_places(b.module(), b.ty(value), to) {
        return recast(b, value, to);
    }
    let mut members = Vec::new();
    while let Some((ty, _)) = b.module().member(to, members.len() as u64) {
        let member = b.extract(value, members.len() as u32);
        members.push(convert(b, member, ty));
    }
    b.aggregate(to, &members)
}
