//! Loads and stores each member of a small struct, such as a complex number, by itself.
//!
//! The same goes for a vector of two, as which a complex number travels to and from a call.

use omplower_ir::{Build, Constant, Module, Op, Region, Type, TypeData};

use crate::rewrite::{member, rewrite, with_member};

const MOST_MEMBERS: usize = 4;

pub(super) fn separate_members(module: &mut Module, region: Region) {
    rewrite(module, region, |b, inst| match b.module()[inst].op {
        Op::Load { ty, address, access }
            if access.is_plain()
                && access.align.is_none()
                && let Some(members) = members_of(b.module(), ty) =>
        {
            let mut whole = b.module_mut().constant(ty, Constant::Undef);
            for ((ty, offset), index) in members.into_iter().zip(0..) {
                let address = b.offset(address, offset);
                let value = b.value(Op::Load { ty, address, access });
                whole = with_member(b, whole, index, value);
            }
            let old = b.module()[inst].result.expect("a load has a result");
            b.module_mut().replace_value(old, whole);
        }
        Op::Store { value, address, access }
            if access.is_plain()
                && access.align.is_none()
                && let Some(members) = members_of(b.module(), b.ty(value)) =>
        {
            for ((_, offset), index) in members.into_iter().zip(0..) {
                let (value, address) = (member(b, value, index), b.offset(address, offset));
                b.emit(Op::Store { value, address, access });
            }
        }
        _ => b.append(inst),
    });
    module.settle_region(region);
}

/// The type and the offset of each.
fn members_of(module: &Module, ty: Type) -> Option<Vec<(Type, u64)>> {
    match &module[ty] {
        TypeData::Struct { fields, packed: false }
            if fields.len() <= MOST_MEMBERS && fields.iter().all(|it| it.is_scalar()) =>
        {
            Some(fields.iter().copied().zip(module.layout(ty).offsets.clone()).collect())
        }
        TypeData::Vector { element: Type::F32, lanes: 2 } => {
            Some(vec![(Type::F32, 0), (Type::F32, 4)])
        }
        _ => None,
    }
}
