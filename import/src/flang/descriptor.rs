//! flang's array descriptors, which have the layout of C's `CFI_cdesc_t`.
//!
//! flang wraps even a plain array in one before it privatizes or reduces it. Where the data is
//! known to be contiguous, the clause can name the data, and the region can describe the copy.

use omplower_ir::{BinaryOp, Build, Constant, IntPredicate, Module, Op, Type, TypeData, Value};

use crate::mlir::importer::Importer;

/// The fields that every descriptor has.
const HEADER: [Type; 7] = [Type::PTR, Type::I64, Type::I32, Type::I8, Type::I8, Type::I8, Type::I8];
const DATA: usize = 0;
const ELEMENT_SIZE: usize = 1;
/// The field that holds an [`Attribute`].
pub const ATTRIBUTE: usize = 5;

/// What kind of variable a descriptor belongs to.
pub enum Attribute {
    /// The descriptor never changes.
    Other = 0,
    Pointer = 1,
    Allocatable = 2,
}

/// The content of a descriptor of data of intrinsic type.
#[derive(Clone)]
pub struct Descriptor {
    ty: Type,
    /// The header, then the lower bound, extent and stride of each dimension.
    fields: Vec<Value>,
}

/// Whether `ty` starts with an address and a length, as descriptors and character dummies do.
pub fn refers_to_data(module: &Module, ty: Type) -> bool {
    matches!(&module[ty], TypeData::Struct { fields, .. } if fields.starts_with(&HEADER[..2]))
}

/// The rank of what `ty` describes, if it is a descriptor of data of intrinsic type.
pub fn rank(module: &Module, ty: Type) -> Option<u32> {
    let TypeData::Struct { fields, .. } = &module[ty] else { return None };
    match *fields.strip_prefix(&HEADER)? {
        [] => Some(0),
        [dimensions] => match module[dimensions] {
            TypeData::Array { element, length: rank @ 1..=15 } => {
                let triple = TypeData::Array { element: Type::I64, length: 3 };
                (module[element] == triple).then_some(rank as u32)
            }
            _ => None,
        },
        _ => None,
    }
}

/// The path of each of [`Descriptor::fields`].
fn paths(rank: u32) -> impl Iterator<Item = Vec<u32>> {
    let header = HEADER.len() as u32;
    let dimensions = (0..3 * rank).map(move |field| vec![header, field / 3, field % 3]);
    (0..header).map(|field| vec![field]).chain(dimensions)
}

impl Descriptor {
    pub fn data(&self) -> Value {
        self.fields[DATA]
    }

    fn element_size(&self) -> Value {
        self.fields[ELEMENT_SIZE]
    }

    /// A descriptor of the same shape for other data.
    pub fn with_data(mut self, data: Value) -> Self {
        self.fields[DATA] = data;
        self
    }

    fn dimensions(&self) -> &[[Value; 3]] {
        self.fields[HEADER.len()..].as_chunks().0
    }
}

impl Importer<'_> {
    /// Notes that `address` now holds `value`, which may describe a contiguous array.
    pub fn note_store(&mut self, value: Value, address: Value) {
        if !self.ty(value).is_scalar() && self.temporaries.slots.contains(&address) {
            let array = self.built_descriptor(value).filter(|it| self.is_contiguous(it));
            self.note_array(address, array);
        }
    }

    /// Notes that `to` now holds what `from` does.
    pub fn note_copy(&mut self, to: Value, from: Value) {
        if self.temporaries.slots.contains(&to) {
            self.note_array(to, self.temporaries.arrays.get(&from).cloned());
        }
    }

    /// The field of a known descriptor that is at `address`, if the cursor is in a compute region.
    ///
    /// There, flang reaches even plain arrays through descriptors, which would hide their strides.
    pub fn described_field(&self, address: Value) -> Option<Value> {
        self.acc.compute?;
        let Op::Gep { ty, base, indices, .. } = self.module.defining_op(address)? else {
            return None;
        };
        let array = self.temporaries.arrays.get(base).filter(|array| array.ty == *ty)?;
        let number = |&index| usize::try_from(self.module.as_int(index)?).ok();
        let field = match indices.iter().map(number).collect::<Option<Vec<_>>>()?[..] {
            [0, field] if field < HEADER.len() => array.fields.get(field),
            [0, _, dimension, field] => array.dimensions().get(dimension)?.get(field),
            _ => None,
        };
        field.map(|&field| self.renamed(field))
    }

    fn note_array(&mut self, address: Value, array: Option<Descriptor>) {
        match array {
            Some(array) => self.temporaries.arrays.insert(address, array),
            None => self.temporaries.arrays.remove(&address),
        };
    }

    /// The fields of `value`, if it was put together field by field, and will never change.
    fn built_descriptor(&mut self, value: Value) -> Option<Descriptor> {
        let ty = self.ty(value);
        let paths = paths(rank(&self.module, ty)?);
        let fields = paths.map(|path| self.module.known_member(value, &path));
        let fields: Vec<_> = fields.collect::<Option<_>>()?;
        let is_fixed = self.module.as_int(fields[ATTRIBUTE]) == Some(Attribute::Other as i128);
        is_fixed.then_some(Descriptor { ty, fields })
    }

    fn is_contiguous(&mut self, array: &Descriptor) -> bool {
        let mut factors = [array.element_size(), self.int(Type::I64, 1)];
        array.dimensions().iter().all(|&[_, extent, stride]| {
            let [lhs, rhs] = std::mem::replace(&mut factors, [stride, extent]);
            let (op, flags) = (BinaryOp::Mul, Default::default());
            self.module.fold(&Op::Binary { op, flags, lhs, rhs }) == Some(stride)
                || match self.module.defining_op(stride) {
                    Some(&Op::Binary { op: BinaryOp::Mul, lhs: a, rhs: b, .. }) => {
                        (a, b) == (lhs, rhs)
                    }
                    _ => false,
                }
        })
    }

    /// Reads the descriptor of type `ty` and that `rank` at `address`.
    pub fn load_descriptor(&mut self, ty: Type, rank: u32, address: Value) -> Descriptor {
        let aggregate = self.load(ty, address);
        let fields = paths(rank).map(|path| self.value(Op::Extract { aggregate, path })).collect();
        Descriptor { ty, fields }
    }

    /// Writes the descriptor of a contiguous array to a new temporary, and gives its address.
    pub fn store_descriptor(&mut self, array: &Descriptor) -> Value {
        let mut aggregate = self.module.constant(array.ty, Constant::Undef);
        for (path, &value) in paths(array.dimensions().len() as u32).zip(&array.fields) {
            aggregate = self.value(Op::Insert { aggregate, value, path });
        }
        let address = self.alloca(array.ty);
        self.store(aggregate, address);
        self.temporaries.arrays.insert(address, array.clone());
        address
    }

    /// The number of elements. An array that is not allocated has none, whatever its extents.
    pub fn element_count(&mut self, array: &Descriptor) -> Value {
        let one = self.int(Type::I64, 1);
        let extents = array.dimensions().iter().map(|&[_, extent, _]| extent);
        let count = extents.fold(one, |count, extent| self.mul(count, extent));
        if self.module.as_int(array.fields[ATTRIBUTE]) == Some(Attribute::Other as i128) {
            return count;
        }
        let null = self.module.zero(Type::PTR);
        let is_allocated = self.icmp(IntPredicate::Ne, array.data(), null);
        self.select(is_allocated, count, 0)
    }

    /// The product of the extents, if all are constants.
    pub fn constant_count(&self, array: &Descriptor) -> Option<u64> {
        array.dimensions().iter().try_fold(1u64, |count, &[_, extent, _]| {
            count.checked_mul(self.module.as_int(extent)?.try_into().ok()?)
        })
    }

    /// The size of the data in bytes, if it is a constant.
    pub fn constant_size(&self, array: &Descriptor) -> Option<u64> {
        let element_size = self.module.as_int(array.element_size())?;
        self.constant_count(array)?.checked_mul(element_size.try_into().ok()?)
    }

    /// A type with the size of an element and at least its alignment, for copies to be made of.
    pub fn opaque_element(&mut self, array: &Descriptor) -> Option<Type> {
        let size = u64::try_from(self.module.as_int(array.element_size())?).ok()?;
        let align = 1 << size.trailing_zeros().min(4);
        let unit = Type::int(8 * align as u32)?;
        Some(if size == align { unit } else { self.module.array_type(unit, size / align) })
    }
}
