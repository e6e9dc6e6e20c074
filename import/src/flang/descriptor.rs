//! flang's array descriptors, which have the layout of C's `CFI_cdesc_t`.

use omplower_ir::{BinaryOp, Build, Constant, IntPredicate, Module, Op, Type, TypeData, Value};

/// The fields that every descriptor has. A triple for each dimension follows.
const HEADER: [Type; 7] = [Type::PTR, Type::I64, Type::I32, Type::I8, Type::I8, Type::I8, Type::I8];

pub const MAX_RANK: u32 = 15;

#[derive(Clone, Copy)]
pub enum Field {
    Data,
    ElementSize,
    /// It holds a [`Kind`].
    Kind,
    Extent(u32),
    /// In bytes.
    Stride(u32),
}

/// What kind of variable a descriptor belongs to.
#[derive(Clone, Copy)]
pub enum Kind {
    /// The descriptor never changes.
    Other = 0,
    Pointer = 1,
    Allocatable = 2,
}

impl Field {
    pub fn path(self) -> Vec<u32> {
        path(self.position())
    }

    /// Its place among all fields, in the order of memory.
    fn position(self) -> u32 {
        match self {
            Self::Data => 0,
            Self::ElementSize => 1,
            Self::Kind => 5,
            Self::Extent(dimension) => HEADER.len() as u32 + 3 * dimension + 1,
            Self::Stride(dimension) => HEADER.len() as u32 + 3 * dimension + 2,
        }
    }

    /// Appends its load from the descriptor at `base`.
    pub fn get(self, b: &mut impl Build, base: Value) -> Value {
        let ty = HEADER.get(self.position() as usize).copied().unwrap_or(Type::I64);
        let address = self.address(b, base);
        b.load(ty, address)
    }

    pub fn set(self, b: &mut impl Build, base: Value, value: Value) {
        let address = self.address(b, base);
        b.store(value, address);
    }

    fn address(self, b: &mut impl Build, base: Value) -> Value {
        let (mut ty, mut offset) = (descriptor_type(b.module_mut(), MAX_RANK, false), 0);
        for index in self.path() {
            let member = b.module().member(ty, index.into()).expect("a descriptor has it");
            (ty, offset) = (member.0, offset + member.1);
        }
        b.offset(base, offset)
    }
}

fn path(position: u32) -> Vec<u32> {
    match position.checked_sub(HEADER.len() as u32) {
        None => vec![position],
        Some(later) => vec![HEADER.len() as u32, later / 3, later % 3],
    }
}

fn paths(rank: u32) -> impl Iterator<Item = Vec<u32>> {
    (0..HEADER.len() as u32 + 3 * rank).map(path)
}

/// That of a derived type ends with the address of the type's description, and a length.
pub fn descriptor_type(module: &mut Module, rank: u32, is_derived: bool) -> Type {
    let mut fields = HEADER.to_vec();
    if rank > 0 {
        let triple = module.array_type(Type::I64, 3);
        fields.push(module.array_type(triple, rank.into()));
    }
    if is_derived {
        fields.extend([Type::PTR, Type::I64]);
    }
    module.struct_type(&fields)
}

/// Whether `ty` starts with an address and a length, as descriptors and character dummies do.
pub fn refers_to_data(module: &Module, ty: Type) -> bool {
    matches!(&module[ty], TypeData::Struct { fields, .. } if fields.starts_with(&HEADER[..2]))
}

/// Whether `ty` is that of a descriptor, of data of any type.
pub fn is_descriptor(module: &Module, ty: Type) -> bool {
    matches!(&module[ty], TypeData::Struct { fields, .. } if fields.starts_with(&HEADER))
}

/// Whether `ty` may be the descriptor of an assumed-rank array, which is only as long as it needs.
pub fn has_any_rank(module: &Module, ty: Type) -> bool {
    let TypeData::Struct { fields, .. } = &module[ty] else { return false };
    fields.get(HEADER.len()).is_some_and(|&dimensions| {
        matches!(module[dimensions], TypeData::Array { length, .. } if length == u64::from(MAX_RANK))
    })
}

/// The rank of what `ty` describes, if it is a descriptor of data of intrinsic type.
pub fn rank(module: &Module, ty: Type) -> Option<u32> {
    let TypeData::Struct { fields, .. } = &module[ty] else { return None };
    match *fields.strip_prefix(&HEADER)? {
        [] => Some(0),
        [dimensions] => {
            let TypeData::Array { element, length } = module[dimensions] else { return None };
            let is_triple = module[element] == TypeData::Array { element: Type::I64, length: 3 };
            u32::try_from(length).ok().filter(|rank| is_triple && (1..=MAX_RANK).contains(rank))
        }
        _ => None,
    }
}

/// The content of a descriptor of data of intrinsic type.
#[derive(Clone)]
pub struct Descriptor {
    ty: Type,
    rank: u32,
    fields: Vec<Value>,
}

impl Descriptor {
    /// The fields of `value`, if it was put together field by field, will never change, and
    /// describes contiguous data.
    pub fn of_contiguous(module: &mut Module, value: Value) -> Option<Self> {
        let ty = module.ty(value);
        let rank = rank(module, ty)?;
        let fields = paths(rank).map(|path| module.known_member(value, &path));
        let array = Self { ty, rank, fields: fields.collect::<Option<_>>()? };
        (array.is_fixed(module) && array.is_contiguous(module)).then_some(array)
    }

    /// Appends the reading of the descriptor of type `ty` at `address`.
    pub fn load(b: &mut impl Build, ty: Type, address: Value) -> Option<Self> {
        let rank = rank(b.module(), ty)?;
        let aggregate = b.load(ty, address);
        let fields = paths(rank).map(|path| b.value(Op::Extract { aggregate, path })).collect();
        Some(Self { ty, rank, fields })
    }

    /// Appends its writing to a new stack slot, and gives the address of that.
    pub fn store(&self, b: &mut impl Build) -> Value {
        let mut aggregate = b.module_mut().constant(self.ty, Constant::Undef);
        for (path, &value) in paths(self.rank).zip(&self.fields) {
            aggregate = b.value(Op::Insert { aggregate, value, path });
        }
        let address = b.alloca(self.ty);
        b.store(aggregate, address);
        address
    }

    pub fn data(&self) -> Value {
        self.field(Field::Data)
    }

    /// A descriptor of the same shape for other data.
    pub fn with_data(mut self, data: Value) -> Self {
        self.fields[Field::Data.position() as usize] = data;
        self
    }

    /// Appends the number of elements. An array that is not allocated has none.
    pub fn count(&self, b: &mut impl Build) -> Value {
        let one = b.int(Type::I64, 1);
        let count = self.extents().fold(one, |count, extent| b.mul(count, extent));
        if self.is_fixed(b.module()) {
            return count;
        }
        let null = b.module_mut().zero(Type::PTR);
        let is_allocated = b.icmp(IntPredicate::Ne, self.data(), null);
        b.select(is_allocated, count, 0)
    }

    /// The product of the extents, if all are constants.
    pub fn constant_count(&self, module: &Module) -> Option<u64> {
        self.extents()
            .try_fold(1u64, |count, it| count.checked_mul(module.as_int(it)?.try_into().ok()?))
    }

    /// A type with the size of an element and at least its alignment, for copies to be made of.
    pub fn opaque_element(&self, module: &mut Module) -> Option<Type> {
        let size = u64::try_from(module.as_int(self.field(Field::ElementSize))?).ok()?;
        let align = 1 << size.trailing_zeros().min(4);
        let unit = Type::int(8 * align as u32)?;
        Some(if size == align { unit } else { module.array_type(unit, size / align) })
    }

    fn field(&self, field: Field) -> Value {
        self.fields[field.position() as usize]
    }

    fn extents(&self) -> impl Iterator<Item = Value> {
        (0..self.rank).map(|dimension| self.field(Field::Extent(dimension)))
    }

    fn is_fixed(&self, module: &Module) -> bool {
        module.as_int(self.field(Field::Kind)) == Some(Kind::Other as i128)
    }

    fn is_contiguous(&self, module: &mut Module) -> bool {
        let mut factors = [self.field(Field::ElementSize), module.int(Type::I64, 1)];
        (0..self.rank).all(|dimension| {
            let stride = self.field(Field::Stride(dimension));
            let next = [stride, self.field(Field::Extent(dimension))];
            let [lhs, rhs] = std::mem::replace(&mut factors, next);
            let product = Op::Binary { op: BinaryOp::Mul, flags: Default::default(), lhs, rhs };
            module.fold(&product) == Some(stride)
                || matches!(module.defining_op(stride),
                    Some(&Op::Binary { op: BinaryOp::Mul, lhs: a, rhs: b, .. })
                        if (a, b) == (lhs, rhs))
        })
    }
}
