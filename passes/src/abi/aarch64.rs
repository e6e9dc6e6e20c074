//! The AAPCS64 convention, and Apple's variant of it.
//!
//! LLVM keeps an array in consecutive registers or else on the stack, so none are counted here.

use omplower_ir::{Layout, Module, Os, Param, Type, TypeData};

use super::{Convention, Passing, is_vector, leaves};

pub(super) fn convention(
    module: &mut Module,
    os: Os,
    named: &[Param],
    further: &[Param],
    result: Option<Param>,
) -> Convention {
    let mut args: Vec<_> = named.iter().map(|&param| passed(module, os, param)).collect();
    args.extend(further.iter().map(|&param| variadic(module, os, param)));
    Convention { args, result: result.map(|result| returned(module, os, result)) }
}

fn returned(module: &mut Module, os: Os, result: Param) -> Passing {
    match passed(module, os, result) {
        Passing::Memory { .. } => Passing::returned_in_memory(result.ty),
        _ if is_vector(module, result.ty) => Passing::Direct(result),
        passing => passing,
    }
}

/// Apple's `va_arg` expects a struct on the stack at its own alignment, and LLVM would put an array
/// of floats or vectors at another.
fn variadic(module: &mut Module, os: Os, param: Param) -> Passing {
    let Layout { size, align, .. } = *module.layout(param.ty);
    let is_aggregate = !param.ty.is_scalar() && !is_vector(module, param.ty);
    if os == Os::Linux || !is_aggregate || homogeneous(module, param.ty).is_none() {
        return passed(module, os, param);
    }
    let word = if align == 16 { module.vector_type(Type::I64, 2) } else { Type::I64 };
    Passing::Pieces(vec![word.into(); size.div_ceil(module.layout(word).size) as usize])
}

fn passed(module: &mut Module, os: Os, param: Param) -> Passing {
    let ty = param.ty;
    if ty.is_scalar() {
        return if os == Os::MacOs { Passing::extended(param) } else { Passing::Direct(param) };
    }
    let Layout { size, align, .. } = *module.layout(ty);
    let whole = |ty: Type| Passing::Pieces(vec![ty.into()]);
    if let TypeData::Vector { element, lanes } = module[ty] {
        match size {
            ..=4 => return whole(Type::I32),
            8 | 16 if lanes > 1 && lanes.is_power_of_two() && element != Type::I1 => {
                return Passing::Direct(param);
            }
            8 | 16 => return whole(module.vector_type(Type::I32, size as u32 / 4)),
            _ => {}
        }
    }
    if let Some(members) = homogeneous(module, ty) {
        let align_stack = (os == Os::Linux).then_some(align.clamp(8, 16) as u32);
        return Passing::Pieces(vec![Param { align_stack, ..members.into() }]);
    }
    match size {
        0 => Passing::Pieces(Vec::new()),
        1..=8 => whole(Type::I64),
        9..=16 if align == 16 => whole(Type::I128),
        9..=16 => whole(module.array_type(Type::I64, 2)),
        _ => Passing::Memory { pointer: Type::PTR.into(), content: ty },
    }
}

/// An array with the bytes of `ty`, if that is one to four floats, or short vectors, of one size.
fn homogeneous(module: &mut Module, ty: Type) -> Option<Type> {
    let size = module.layout(ty).size;
    if size > 4 * 16 {
        return None;
    }
    let leaves = leaves(module, ty);
    let &(first, _) = leaves.first()?;
    let each = module.layout(first).size;
    let is_short_vector = |leaf| is_vector(module, leaf) && matches!(each, 8 | 16);
    let is_alike = |&(leaf, _): &(Type, u64)| {
        let same_kind = if first.is_float() { leaf.is_float() } else { is_short_vector(leaf) };
        same_kind && module.layout(leaf).size == each
    };
    let count = leaves.len() as u64;
    if count > 4 || count * each != size || !leaves.iter().all(is_alike) {
        return None;
    }
    let member =
        if first.is_float() { first } else { module.vector_type(Type::I32, each as u32 / 4) };
    Some(module.array_type(member, count))
}
