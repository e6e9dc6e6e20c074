//! Makes functions and calls follow the target's C calling convention.
//!
//! LLVM places scalars as C does, and leaves the rest to its front ends: aggregates, vectors and
//! `i128`, the extension of narrow integers, and the promotion of variadic arguments. A
//! [`Convention`] decides these as clang does, and `rewrite` makes the code follow it.
//!
//! C's `bool` is `i1`. An `i8` or `i16` is signed unless it is marked `zeroext`. An array is
//! passed as a struct that holds it would be.

mod aarch64;
mod rewrite;
mod x86_64;

use omplower_ir::{Arch, Module, Param, ParamFlags, Signature, Target, Type, TypeData};

pub use rewrite::apply_c_abi;

/// Only on x86-64 Linux does C align wide vectors further, as the IR does.
const SURE_ALIGNMENT: u64 = 16;

/// How one argument or result travels.
enum Passing {
    /// As it is.
    Direct(Param),
    /// As values of other types that together cover its bytes. What has no size needs none.
    Pieces(Vec<Param>),
    /// In memory, to which this parameter points.
    Memory(Param),
}

/// How the arguments and the result of one call travel.
struct Convention {
    args: Vec<Passing>,
    result: Option<Passing>,
}

impl Convention {
    /// Whether LLVM would do anything but what C does with `signature` and these further
    /// arguments.
    fn is_needed(signature: &Signature, mut variadic: impl Iterator<Item = Type>) -> bool {
        let is_plain = |ty: Type| ty.is_float() || [Type::I32, Type::I64, Type::PTR].contains(&ty);
        let mut named = signature.params.iter().chain(&signature.result);
        !signature.raw
            && (named.any(|param| !is_plain(param.ty))
                || variadic.any(|ty| !is_plain(ty) || promoted(ty) != ty))
    }

    /// The convention for `signature`, and further arguments that have been [`promoted`].
    fn new(module: &mut Module, target: &Target, signature: &Signature, variadic: &[Type]) -> Self {
        let further = variadic.iter().map(|&ty| Param::from(ty));
        let params: Vec<Param> = signature.params.iter().copied().chain(further).collect();
        match target.arch() {
            Arch::X86_64 => x86_64::convention(module, target.os(), &params, signature.result),
            Arch::Aarch64 => aarch64::convention(module, target.os(), &params, signature.result),
        }
    }

    /// The signature that LLVM should see, if the first `named` arguments have parameters.
    fn signature(&self, module: &mut Module, named: usize, variadic: bool) -> Signature {
        let mut params = Vec::new();
        let result = match &self.result {
            None => None,
            Some(Passing::Direct(result)) => Some(*result),
            Some(Passing::Pieces(pieces)) => joined(module, pieces).map(Param::from),
            Some(Passing::Memory(pointer)) => {
                params.push(*pointer);
                None
            }
        };
        params.extend(self.args[..named].iter().flat_map(Passing::params));
        Signature { params, variadic, result, raw: true }
    }

    fn uses_memory(&self) -> bool {
        self.args.iter().chain(&self.result).any(|passing| matches!(passing, Passing::Memory(_)))
    }
}

impl Passing {
    /// A scalar, which is extended to 32 bits if it is narrower.
    fn extended(mut param: Param) -> Self {
        if !param.flags.intersects(ParamFlags::ZEROEXT | ParamFlags::SIGNEXT) {
            match param.ty {
                Type::I1 => param.flags |= ParamFlags::ZEROEXT,
                Type::I8 | Type::I16 => param.flags |= ParamFlags::SIGNEXT,
                _ => {}
            }
        }
        Self::Direct(param)
    }

    /// A result that goes where a hidden first parameter points.
    fn returned_in_memory(ty: Type) -> Self {
        Self::Memory(Param { sret: Some(ty), ..Type::PTR.into() })
    }

    fn params(&self) -> &[Param] {
        match self {
            Self::Direct(param) | Self::Memory(param) => std::slice::from_ref(param),
            Self::Pieces(pieces) => pieces,
        }
    }
}

/// The type as which C passes a `ty` that has no parameter.
fn promoted(ty: Type) -> Type {
    match ty {
        Type::I1 | Type::I8 | Type::I16 => Type::I32,
        Type::F32 => Type::F64,
        _ => ty,
    }
}

/// One type that holds all the `pieces`, if there are any.
fn joined(module: &mut Module, pieces: &[Param]) -> Option<Type> {
    match pieces {
        [] => None,
        [piece] => Some(piece.ty),
        _ => Some(module.struct_type(&pieces.iter().map(|piece| piece.ty).collect::<Vec<_>>())),
    }
}

fn is_vector(module: &Module, ty: Type) -> bool {
    matches!(module[ty], TypeData::Vector { .. })
}

/// The scalars and vectors that make up the small type `ty`, with their offsets.
fn leaves(module: &Module, ty: Type) -> Vec<(Type, u64)> {
    let mut leaves = Vec::new();
    let mut pending = vec![(ty, 0)];
    while let Some((ty, start)) = pending.pop() {
        if ty.is_scalar() || is_vector(module, ty) {
            leaves.push((ty, start));
        } else if module.layout(ty).size > 0 {
            let members = (0..).map_while(|index| module.member(ty, index));
            pending.extend(members.map(|(member, offset)| (member, start + offset)));
        }
    }
    leaves
}
