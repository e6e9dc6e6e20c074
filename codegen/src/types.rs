//! Types, spelt so that LLVM lays them out as the IR does.

use cranelift_entity::SecondaryMap;
use omplower_ir::{Arch, FloatKind, Module, Os, Target, Type, TypeData};

use crate::Emitter;
use crate::print::Print;
use crate::references::Reference;

/// A struct whose spelling is longer gets a name, which keeps the output linear. Shorter ones
/// stay literal, as the results of intrinsics must.
const LONGEST_LITERAL: usize = 48;

/// A field of no size that aligns the next, and its struct, to 16 bytes.
///
/// One stands before each `i128`, which clang 16 and 17 align to only 8 bytes on x86-64.
pub(crate) const SPACER: &str = "[0 x fp128]";

/// The layout as LLVM 22 spells it. Older versions read that too, and the code means the same
/// under their own, which clang puts in its place.
pub(crate) fn data_layout(target: &Target) -> &'static str {
    match (target.arch(), target.os()) {
        (Arch::X86_64, Os::Linux) => {
            "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
        }
        (Arch::X86_64, Os::MacOs) => {
            "e-m:o-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
        }
        (Arch::Aarch64, Os::Linux) => {
            "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
        }
        (Arch::Aarch64, Os::MacOs) => {
            "e-m:o-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-n32:64-S128-Fn32"
        }
    }
}

/// The spellings of the types used so far.
pub(crate) struct Types {
    spellings: SecondaryMap<Type, String>,
    /// LLVM's index for each field of a struct that has spacers.
    field_indices: SecondaryMap<Type, Vec<u32>>,
    /// The body of each named struct, after those that it contains.
    pub definitions: Vec<String>,
}

impl Types {
    pub fn new(module: &Module) -> Self {
        let mut field_indices = SecondaryMap::<Type, Vec<u32>>::new();
        for ty in module.types() {
            if let TypeData::Struct { fields, packed: false } = &module[ty]
                && fields.iter().any(|&field| needs_spacer(module, field))
            {
                let mut next = 0;
                for &field in fields {
                    next += 1 + u32::from(needs_spacer(module, field));
                    field_indices[ty].push(next - 1);
                }
            }
        }
        Self { spellings: SecondaryMap::new(), field_indices, definitions: Vec::new() }
    }

    /// LLVM's index for member `index` of the aggregate `ty`.
    pub fn member_index(&self, ty: Type, index: u32) -> u32 {
        self.field_indices[ty].get(index as usize).copied().unwrap_or(index)
    }

    /// Whether a [`SPACER`] stands before field `index` of the struct `ty`.
    pub fn has_spacer(&self, ty: Type, index: u32) -> bool {
        let after_previous = index.checked_sub(1).map_or(0, |at| self.member_index(ty, at) + 1);
        self.member_index(ty, index) != after_previous
    }
}

fn needs_spacer(module: &Module, mut field: Type) -> bool {
    while let TypeData::Array { element, .. } = module[field] {
        field = element;
    }
    field == Type::I128
}

impl Print for Type {
    fn print(self, emitter: &mut Emitter<'_>) {
        // A copy of a known length is far quicker than any other.
        match self {
            Self::PTR => put!(emitter, "ptr"),
            Self::I64 => put!(emitter, "i64"),
            Self::I32 => put!(emitter, "i32"),
            _ => put!(emitter, Spelt(self)),
        }
    }
}

struct Spelt(Type);

impl Print for Spelt {
    fn print(self, emitter: &mut Emitter<'_>) {
        let Self(ty) = self;
        if emitter.types.spellings[ty].is_empty() {
            emitter.spell_type(ty);
        }
        emitter.out.push_str(&emitter.types.spellings[ty]);
    }
}

impl Emitter<'_> {
    #[cold]
    fn spell_type(&mut self, ty: Type) {
        let module = self.module;
        let mut spelling = self.capture(|this| match module[ty] {
            TypeData::Int(bits) => put!(this, "i", bits),
            TypeData::Float(kind) => put!(this, float_name(kind)),
            TypeData::Ptr => put!(this, "ptr"),
            TypeData::Array { element, length } => put!(this, "[", length, " x ", element, "]"),
            TypeData::Vector { element, lanes } => put!(this, "<", lanes, " x ", element, ">"),
            TypeData::Struct { ref fields, packed } => {
                put!(this, if packed { "<{ " } else { "{ " });
                this.list(fields.iter().zip(0..), |this, (&field, index)| {
                    let spacer = this.types.has_spacer(ty, index).then_some((SPACER, ", "));
                    put!(this, spacer, field);
                });
                put!(this, if packed { " }>" } else { " }" });
            }
        });
        if matches!(module[ty], TypeData::Struct { .. }) && spelling.len() > LONGEST_LITERAL {
            let name = Reference::Struct(self.types.definitions.len() as u32).to_string();
            self.types.definitions.push(std::mem::replace(&mut spelling, name));
        }
        self.types.spellings[ty] = spelling;
    }
}

fn float_name(kind: FloatKind) -> &'static str {
    match kind {
        FloatKind::F16 => "half",
        FloatKind::Bf16 => "bfloat",
        FloatKind::F32 => "float",
        FloatKind::F64 => "double",
        FloatKind::F80 => "x86_fp80",
        FloatKind::F128 => "fp128",
    }
}
