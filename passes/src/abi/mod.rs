//! Makes functions and calls follow the target's C calling convention.
//!
//! LLVM places scalars as C does, and leaves the rest to its front ends: aggregates, vectors and
//! `i128`, the extension of narrow integers, and the promotion of variadic arguments. A
//! [`Convention`] decides these as clang does, and `rewrite` makes the code follow it.
//!
//! C's `bool` is `i1`. An `i8` or `i16` is signed unless it is marked `zeroext`. An array is
//! passed as a struct that holds it would be.

mod aarch64;
mod layout;
mod registers;
mod rewrite;
mod x86_64;

use omplower_ir::{Arch, Module, Os, Param, ParamFlags, Signature, Type, TypeData};

pub(crate) use rewrite::run;

/// The size of the vector registers that every target has. A longer vector is *wide*.
const NARROW: u64 = 16;

/// What a convention depends on.
#[derive(Clone, Copy)]
struct Machine {
    arch: Arch,
    os: Os,
    /// On x86-64, the size of the widest vector that may travel in a register.
    vector_bytes: u64,
    /// The most that C aligns anything to, if the module has types that the IR may align further.
    alignment_limit: Option<u64>,
}

/// How one argument or result travels.
enum Passing {
    /// As it is.
    Direct(Param),
    /// As values of other types that together cover its bytes. What has no size needs none.
    Pieces(Vec<Param>),
    /// In memory, to which `pointer` points. It holds a `content`, which has C's layout.
    Memory { pointer: Param, content: Type },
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
    ///
    /// Fails with a type that is too large to bring into C's layout.
    fn new(
        module: &mut Module,
        machine: Machine,
        signature: &Signature,
        variadic: &[Type],
    ) -> Result<Self, Type> {
        let mut in_c = |param: Param| {
            let Some(limit) = machine.alignment_limit else { return Ok(param) };
            let ty = layout::in_c(module, param.ty, limit);
            let is_feasible = layout::moves(module, param.ty, ty) <= layout::MOST_MOVES;
            if is_feasible { Ok(Param { ty, ..param }) } else { Err(param.ty) }
        };
        let further = variadic.iter().map(|&ty| Param::from(ty));
        let params = signature.params.iter().copied().chain(further);
        let params = params.map(&mut in_c).collect::<Result<Vec<_>, _>>()?;
        let result = signature.result.map(in_c).transpose()?;
        let (named, further) = params.split_at(signature.params.len());
        Ok(match machine.arch {
            Arch::X86_64 => x86_64::convention(module, machine, named, further, result),
            Arch::Aarch64 => aarch64::convention(module, machine.os, named, further, result),
        })
    }

    /// The convention of an intrinsic, if it is not LLVM's own.
    ///
    /// The assembly pads a struct that holds an `i128`, which an intrinsic's result must not be.
    /// LLVM reads a packed struct as the plain one.
    fn of_intrinsic(module: &mut Module, signature: &Signature) -> Option<Self> {
        let TypeData::Struct { fields, packed: false } = &module[signature.result?.ty] else {
            return None;
        };
        let fields = (fields.first() == Some(&Type::I128)).then(|| fields.clone())?;
        let packed = module.intern_type(TypeData::Struct { fields, packed: true });
        let args = signature.params.iter().copied().map(Passing::Direct).collect();
        Some(Self { args, result: Some(Passing::Pieces(vec![packed.into()])) })
    }

    /// The signature that LLVM should see, if the first `named` arguments have parameters.
    fn signature(&self, module: &mut Module, named: usize, original: &Signature) -> Signature {
        let mut params = Vec::new();
        let result = match &self.result {
            None => None,
            Some(Passing::Direct(result)) => Some(*result),
            Some(Passing::Pieces(pieces)) => joined(module, pieces).map(Param::from),
            Some(Passing::Memory { pointer, .. }) => {
                params.push(*pointer);
                None
            }
        };
        params.extend(self.args[..named].iter().flat_map(Passing::params));
        Signature { params, result, raw: true, ..*original }
    }

    fn uses_memory(&self) -> bool {
        self.args
            .iter()
            .chain(&self.result)
            .any(|passing| matches!(passing, Passing::Memory { .. }))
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
        Self::Memory { pointer: Param { sret: Some(ty), ..Type::PTR.into() }, content: ty }
    }

    fn params(&self) -> &[Param] {
        match self {
            Self::Direct(param) | Self::Memory { pointer: param, .. } => {
                std::slice::from_ref(param)
            }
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
