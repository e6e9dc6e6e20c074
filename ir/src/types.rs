//! Types and their layout in memory, which is the same on every target that has the type.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::{Module, Type};

/// The structure of a [`Type`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TypeData {
    /// An integer of 1, 8, 16, 32, 64 or 128 bits. Operations give it a sign, the type does not.
    Int(u32),
    Float(FloatKind),
    Ptr,
    Array {
        element: Type,
        length: u64,
    },
    Vector {
        element: Type,
        lanes: u32,
    },
    /// Fields in order, padded as in C unless `packed`.
    Struct {
        fields: Vec<Type>,
        packed: bool,
    },
}

keywords! {
    /// A binary floating-point format.
    pub enum FloatKind {
        F16 = "f16",
        Bf16 = "bf16",
        F32 = "f32",
        F64 = "f64",
        /// The x87 format, which only x86-64 has.
        F80 = "f80",
        F128 = "f128",
    }
}

impl FloatKind {
    /// The widths of the exponent and of the stored significand.
    pub const fn field_widths(self) -> (u32, u32) {
        match self {
            Self::F16 => (5, 10),
            Self::Bf16 => (8, 7),
            Self::F32 => (8, 23),
            Self::F64 => (11, 52),
            Self::F80 => (15, 64),
            Self::F128 => (15, 112),
        }
    }

    /// The number of bits that hold a value.
    pub const fn bits(self) -> u32 {
        let (exponent, significand) = self.field_widths();
        1 + exponent + significand
    }
}

/// Where a type's bytes lie. Sizes saturate, so that an absurd type can be measured and refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The distance between array elements, in bytes.
    pub size: u64,
    /// The alignment in bytes.
    pub align: u64,
    /// The offset of each field of a struct.
    pub offsets: Vec<u64>,
    /// How many types nest here; 1 for a scalar.
    pub depth: u32,
}

macro_rules! scalars {
    ($($index:literal $name:ident = $data:expr;)*) => {
        #[allow(missing_docs)]
        impl Type { $(pub const $name: Self = Self($index);)* }

        const SCALARS: &[TypeData] = &[$($data),*];
    };
}

scalars! {
    0 I1 = TypeData::Int(1);
    1 I8 = TypeData::Int(8);
    2 I16 = TypeData::Int(16);
    3 I32 = TypeData::Int(32);
    4 I64 = TypeData::Int(64);
    5 I128 = TypeData::Int(128);
    6 F16 = TypeData::Float(FloatKind::F16);
    7 BF16 = TypeData::Float(FloatKind::Bf16);
    8 F32 = TypeData::Float(FloatKind::F32);
    9 F64 = TypeData::Float(FloatKind::F64);
    10 F80 = TypeData::Float(FloatKind::F80);
    11 F128 = TypeData::Float(FloatKind::F128);
    12 PTR = TypeData::Ptr;
}

impl Type {
    /// The integer type of that width, if there is one.
    pub fn int(bits: u32) -> Option<Self> {
        let index = SCALARS.iter().position(|scalar| *scalar == TypeData::Int(bits))?;
        Some(Self(index as u32))
    }

    /// The width of an integer type.
    #[inline]
    pub fn int_bits(self) -> Option<u32> {
        match SCALARS.get(self.0 as usize)? {
            TypeData::Int(bits) => Some(*bits),
            _ => None,
        }
    }

    /// The format of a floating-point type.
    #[inline]
    pub fn float_kind(self) -> Option<FloatKind> {
        match SCALARS.get(self.0 as usize)? {
            TypeData::Float(kind) => Some(*kind),
            _ => None,
        }
    }

    /// Whether this is an integer type.
    #[inline]
    pub fn is_int(self) -> bool {
        self.int_bits().is_some()
    }

    /// Whether this is a floating-point type.
    #[inline]
    pub fn is_float(self) -> bool {
        self.float_kind().is_some()
    }

    /// Whether this is an integer, a float or a pointer.
    #[inline]
    pub fn is_scalar(self) -> bool {
        (self.0 as usize) < SCALARS.len()
    }
}

/// The interned types of a module.
#[derive(Clone, Debug)]
pub(crate) struct Types(IndexMap<TypeData, Layout, FxBuildHasher>);

impl Default for Types {
    fn default() -> Self {
        let mut types = Self(IndexMap::default());
        for scalar in SCALARS {
            types.intern(scalar.clone());
        }
        types
    }
}

impl Types {
    fn intern(&mut self, data: TypeData) -> Type {
        let index = self.0.get_index_of(&data).unwrap_or_else(|| {
            let layout = self.measure(&data);
            self.0.insert_full(data, layout).0
        });
        Type(index as u32)
    }

    /// A type of another module reads as `i1`, until the verifier reports it.
    #[inline]
    fn entry(&self, ty: Type) -> (&TypeData, &Layout) {
        self.0.get_index(ty.0 as usize).or_else(|| self.0.first()).expect("`i1` is interned")
    }

    #[inline]
    fn layout(&self, ty: Type) -> &Layout {
        self.entry(ty).1
    }

    fn measure(&self, data: &TypeData) -> Layout {
        let flat = |size, align, depth| Layout { size, align, offsets: Vec::new(), depth };
        let natural = |bits: u64, depth| {
            let size = bits.div_ceil(8).next_power_of_two();
            flat(size, size, depth)
        };
        match *data {
            TypeData::Int(bits) => natural(bits.into(), 1),
            TypeData::Float(kind) => natural(kind.bits().into(), 1),
            TypeData::Ptr => natural(64, 1),
            TypeData::Vector { element, lanes } => {
                let Layout { size, depth, .. } = *self.layout(element);
                let lane_bits = element.int_bits().map_or(size.min(16) * 8, u64::from);
                natural(lane_bits * u64::from(lanes), depth + 1)
            }
            TypeData::Array { element, length } => {
                let Layout { size, align, depth, .. } = *self.layout(element);
                flat(size.saturating_mul(length), align, depth + 1)
            }
            TypeData::Struct { ref fields, packed } => {
                let pad = |size: u64, to| size.checked_next_multiple_of(to).unwrap_or(u64::MAX);
                let mut whole = flat(0, 1, 1);
                for &field in fields {
                    let field = self.layout(field);
                    let align = if packed { 1 } else { field.align };
                    let offset = pad(whole.size, align);
                    whole.offsets.push(offset);
                    whole.size = offset.saturating_add(field.size);
                    whole.align = whole.align.max(align);
                    whole.depth = whole.depth.max(field.depth + 1);
                }
                Layout { size: pad(whole.size, whole.align), ..whole }
            }
        }
    }
}

impl std::ops::Index<Type> for Module {
    type Output = TypeData;

    #[inline]
    fn index(&self, ty: Type) -> &TypeData {
        self.types.entry(ty).0
    }
}

impl Module {
    /// The type with that structure.
    pub fn intern_type(&mut self, data: TypeData) -> Type {
        self.types.intern(data)
    }

    /// The type `[length x element]`.
    pub fn array_type(&mut self, element: Type, length: u64) -> Type {
        self.intern_type(TypeData::Array { element, length })
    }

    /// The type `<lanes x element>`.
    pub fn vector_type(&mut self, element: Type, lanes: u32) -> Type {
        self.intern_type(TypeData::Vector { element, lanes })
    }

    /// The struct with these fields, padded as in C.
    pub fn struct_type(&mut self, fields: &[Type]) -> Type {
        self.intern_type(TypeData::Struct { fields: fields.to_vec(), packed: false })
    }

    /// Every type, each after those that it contains.
    pub fn types(&self) -> impl ExactSizeIterator<Item = Type> + use<> {
        (0..self.types.0.len() as u32).map(Type)
    }

    /// The size, alignment and field offsets of `ty`.
    #[inline]
    pub fn layout(&self, ty: Type) -> &Layout {
        self.types.layout(ty)
    }

    /// The type of a vector's lanes; any other type is its own.
    #[inline]
    pub fn lane_type(&self, ty: Type) -> Type {
        match self[ty] {
            TypeData::Vector { element, .. } => element,
            _ => ty,
        }
    }

    /// The type and byte offset of member `index` of an array, vector or struct.
    pub fn member(&self, ty: Type, index: u64) -> Option<(Type, u64)> {
        let element_at = |element| (element, self.layout(element).size.saturating_mul(index));
        match self[ty] {
            TypeData::Array { element, length } if index < length => Some(element_at(element)),
            TypeData::Vector { element, lanes } if index < lanes.into() => {
                Some(element_at(element))
            }
            TypeData::Struct { ref fields, .. } => {
                Some((*fields.get(index as usize)?, self.layout(ty).offsets[index as usize]))
            }
            _ => None,
        }
    }

    /// The type that `path` leads to inside the aggregate `ty`.
    pub fn member_type(&self, ty: Type, path: &[u32]) -> Option<Type> {
        path.iter().try_fold(ty, |ty, &index| Some(self.member(ty, index.into())?.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structs_are_padded_as_in_c() {
        let mut module = Module::new();
        let ty = module.struct_type(&[Type::I8, Type::I128, Type::F80, Type::I16]);
        let Layout { size, align, offsets, .. } = module.layout(ty);
        assert_eq!((*size, *align, &offsets[..]), (64, 16, &[0, 16, 32, 48][..]));
    }

    #[test]
    fn absurd_sizes_saturate() {
        let mut module = Module::new();
        let huge = module.array_type(Type::F64, u64::MAX / 2);
        let ty = module.struct_type(&[huge, Type::I32]);
        assert_eq!(module.layout(ty).size, u64::MAX);
    }
}
