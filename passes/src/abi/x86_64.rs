//! The System V convention for x86-64.

use omplower_ir::{Module, Os, Param, ParamFlags, Type, TypeData};

use super::{Convention, Machine, NARROW, Passing, is_vector, leaves};

const VECTOR_REGISTERS: usize = 8;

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
    machine: Machine,
    named: &[Param],
    further: &[Param],
    result: Option<Param>,
) -> Convention {
    let result = result.map(|result| returned(module, machine, result));
    let hidden = usize::from(matches!(result, Some(Passing::Memory { .. })));
    let mut free = Registers { general: 6 - hidden, vector: VECTOR_REGISTERS };
    let mut args: Vec<_> =
        named.iter().map(|&param| passed(module, machine, param, &mut free)).collect();
    // In a variadic call LLVM puts wide vectors on the stack, so the named ones took no register.
    let takes_register = |piece: &&Param| {
        !is_general(piece.ty) && piece.ty != Type::F80 && module.layout(piece.ty).size <= NARROW
    };
    let taken = args.iter().flat_map(Passing::params).filter(takes_register).count();
    free.vector = VECTOR_REGISTERS.saturating_sub(taken);
    let narrow = Machine { vector_bytes: NARROW, ..machine };
    args.extend(further.iter().map(|&param| passed(module, narrow, param, &mut free)));
    Convention { args, result }
}

fn returned(module: &mut Module, machine: Machine, result: Param) -> Passing {
    if result.ty.is_scalar() {
        return Passing::extended(result);
    }
    // This alone of C's complex types is not returned as a struct of its parts would be.
    if result.flags.contains(ParamFlags::COMPLEX)
        && module.member_type(result.ty, &[0]) == Some(Type::F80)
    {
        return Passing::Direct(result);
    }
    match pieces(module, machine, result.ty) {
        Some(pieces) if pieces != [result.ty.into()] => Passing::Pieces(pieces),
        // Where the ABI says memory, clang returns a vector as LLVM sees fit.
        _ if is_vector(module, result.ty) => Passing::Direct(result),
        _ => Passing::returned_in_memory(result.ty),
    }
}

fn passed(module: &mut Module, machine: Machine, param: Param, free: &mut Registers) -> Passing {
    let Param { ty, flags, byval, .. } = param;
    if ty == Type::F80 || byval.is_some() || flags.contains(ParamFlags::NEST) {
        return Passing::Direct(param);
    }
    // Before version 18, LLVM would split an `i128` between the last register and the stack.
    if ty.is_scalar() && ty != Type::I128 {
        free.take(&[param]);
        return Passing::extended(param);
    }
    match pieces(module, machine, ty) {
        Some(pieces) if pieces != [Type::F80.into()] && free.take(&pieces) => {
            if pieces == [ty.into()] { Passing::Direct(param) } else { Passing::Pieces(pieces) }
        }
        // As in clang, LLVM finds the place for a whole vector once the registers seem used up.
        Some(pieces) if pieces == [ty.into()] && is_vector(module, ty) => Passing::Direct(param),
        _ => {
            let align =
                Some(module.layout(ty).align.clamp(8, machine.alignment_limit.unwrap_or(u64::MAX))
                    as u32);
            Passing::Memory {
                pointer: Param { byval: Some(ty), align, ..Type::PTR.into() },
                content: ty,
            }
        }
    }
}

/// The wide vector that `ty` is, or holds and nothing else.
pub(super) fn wide_vector(module: &Module, ty: Type) -> Option<Type> {
    match module[ty] {
        TypeData::Vector { .. } => (module.layout(ty).size > NARROW).then_some(ty),
        TypeData::Array { element, length: 1 } => wide_vector(module, element),
        TypeData::Struct { ref fields, .. } if fields.len() == 1 => wide_vector(module, fields[0]),
        _ => None,
    }
}

/// What goes in each register, unless `ty` belongs in memory.
fn pieces(module: &mut Module, machine: Machine, ty: Type) -> Option<Vec<Param>> {
    let Machine { os, vector_bytes, .. } = machine;
    let size = module.layout(ty).size;
    if size > NARROW && (size > vector_bytes || wide_vector(module, ty).is_none()) {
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
        if size >= NARROW {
            return Some(match module[leaf] {
                TypeData::Int(_) => vec![Type::I64.into(); 2],
                TypeData::Vector { element: Type::I1 | Type::I128 | Type::F128, .. } => {
                    vec![module.vector_type(Type::I64, size as u32 / 8).into()]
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
