//! The System V convention for x86-64, without the wider vector registers of AVX.

use omplower_ir::{Module, Os, Param, ParamFlags, Type, TypeData};

use super::{Convention, Passing, SURE_ALIGNMENT, is_vector, leaves};

/// The numbers of registers that are needed, or are still free.
#[derive(Clone, Copy)]
struct Registers {
    general: usize,
    vector: usize,
}

impl Registers {
    /// Takes a register for each of `pieces`, unless there are too few for all.
    fn take(&mut self, pieces: &[Param]) -> bool {
        let general = pieces.iter().filter(|piece| is_general(piece.ty)).count();
        let vector = pieces.len() - general;
        let fits = general <= self.general && vector <= self.vector;
        if fits {
            *self = Self { general: self.general - general, vector: self.vector - vector };
        }
        fits
    }
}

fn is_general(ty: Type) -> bool {
    ty.is_int() || ty == Type::PTR
}

pub(super) fn convention(
    module: &mut Module,
    os: Os,
    params: &[Param],
    result: Option<Param>,
) -> Convention {
    let result = result.map(|result| returned(module, os, result));
    let hidden = usize::from(matches!(result, Some(Passing::Memory(_))));
    let mut free = Registers { general: 6 - hidden, vector: 8 };
    let args = params.iter().map(|&param| passed(module, os, param, &mut free)).collect();
    Convention { args, result }
}

fn returned(module: &mut Module, os: Os, result: Param) -> Passing {
    if result.ty.is_scalar() {
        return Passing::extended(result);
    }
    match pieces(module, os, result.ty) {
        Some(pieces) if pieces != [result.ty.into()] => Passing::Pieces(pieces),
        // Where the ABI says memory, clang returns a vector as LLVM sees fit.
        _ if is_vector(module, result.ty) => Passing::Direct(result),
        _ => Passing::returned_in_memory(result.ty),
    }
}

fn passed(module: &mut Module, os: Os, param: Param, free: &mut Registers) -> Passing {
    let Param { ty, flags, byval, .. } = param;
    if ty == Type::F80 || byval.is_some() || flags.contains(ParamFlags::NEST) {
        return Passing::Direct(param);
    }
    // Before version 18, LLVM would split an `i128` between the last register and the stack.
    if ty.is_scalar() && ty != Type::I128 {
        free.take(&[param]);
        return Passing::extended(param);
    }
    match pieces(module, os, ty) {
        Some(pieces) if pieces != [Type::F80.into()] && free.take(&pieces) => {
            if pieces == [ty.into()] { Passing::Direct(param) } else { Passing::Pieces(pieces) }
        }
        _ => {
            let limit = if os == Os::MacOs { SURE_ALIGNMENT } else { u64::MAX };
            let align = Some(module.layout(ty).align.clamp(8, limit) as u32);
            Passing::Memory(Param { byval: Some(ty), align, ..Type::PTR.into() })
        }
    }
}

/// What goes in each register, unless `ty` belongs in memory.
fn pieces(module: &mut Module, os: Os, ty: Type) -> Option<Vec<Param>> {
    if module.layout(ty).size > 16 {
        return None;
    }
    let mut eightbytes = [None; 2];
    for (leaf, offset) in leaves(module, ty) {
        let size = module.layout(leaf).size;
        if offset % size != 0 {
            return None;
        }
        let general = match module[leaf] {
            // These are as GCC has them, but for Apple's `<1 x i64>`.
            TypeData::Vector { element: Type::F64, lanes: 1 } => return None,
            TypeData::Vector { element: Type::I128, .. } if os == Os::Linux => return None,
            TypeData::Vector { element: Type::I64, lanes: 1 } => os == Os::MacOs,
            TypeData::Vector { .. } => size <= 4,
            _ => is_general(leaf),
        };
        if size == 16 {
            return Some(match module[leaf] {
                TypeData::Int(_) => vec![Type::I64.into(); 2],
                TypeData::Vector { element: Type::I1 | Type::I128 | Type::F128, .. } => {
                    vec![module.vector_type(Type::I64, 2).into()]
                }
                _ => vec![leaf.into()],
            });
        }
        let eightbyte = &mut eightbytes[offset as usize / 8];
        let general = general || *eightbyte == Some(Type::I64);
        *eightbyte = Some(if general { Type::I64 } else { Type::F64 });
    }
    Some(eightbytes.into_iter().flatten().map(Param::from).collect())
}
