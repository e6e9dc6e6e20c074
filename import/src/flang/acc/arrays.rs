//! Copies of what a descriptor describes: sections, allocatables, pointers and arrays of any shape.
//!
//! The variable that a clause names holds the descriptor, the start and end of the section in each
//! dimension, and the memory that a copy owns. A copy has room for the whole array, so that
//! indices mean what they did. Only the section is ever touched.

use omplower_ir::{
    Build, Builder, Definition, Function, IntPredicate, Signature, Symbol, Type, Value, Variable,
};

use super::operators::{Reducer, own_recipe};
use crate::error::Result;
use crate::flang::descriptor::{Field, MAX_RANK, descriptor_type};
use crate::flang::types::Layers;
use crate::mlir::Body;
use crate::syntax::Operation;

/// The positions from `first` up to, and without, `end`, counted from 0.
#[derive(Clone, Copy)]
pub struct Section {
    pub first: Value,
    pub end: Value,
}

#[derive(Clone, Copy)]
pub struct ArrayCopy {
    rank: u32,
    descriptor_bytes: u64,
    /// The region may free or replace the data, and the copy then owns what it has at the end.
    is_allocatable: bool,
    reducer: Option<Reducer>,
}

impl ArrayCopy {
    pub fn new(
        b: &mut impl Build,
        op: &Operation<'_>,
        layers: &Layers<'_>,
        reducer: Option<Reducer>,
    ) -> Result<Self> {
        let (is_derived, rank) = (layers.is_derived(), layers.extents.len() as u32);
        if layers.owns_memory() || layers.element.starts_with('*') || rank > MAX_RANK {
            return Err(op.unsupported("cannot copy a variable of this type"));
        }
        let descriptor = descriptor_type(b.module_mut(), rank, is_derived);
        let descriptor_bytes = b.module().layout(descriptor).size;
        Ok(Self { rank, descriptor_bytes, is_allocatable: layers.is_allocatable, reducer })
    }

    /// The variable for the `sections` of what `descriptor` describes, or with none, for all of it.
    pub fn variable(
        self,
        b: &mut Body<'_, '_>,
        descriptor: Value,
        sections: &[Section],
    ) -> Result<Variable> {
        let ty = b.module.array_type(Type::I64, self.owned() / 8 + 1);
        let address = b.alloca(ty);
        b.memcpy(address, descriptor, self.descriptor_bytes as i64);
        for dimension in 0..self.rank {
            let Section { first, end } = match sections.get(dimension as usize) {
                Some(&section) => section,
                None => Section {
                    first: b.int(Type::I64, 0),
                    end: Field::Extent(dimension).get(b, descriptor),
                },
            };
            let end = b.smax(end, 0);
            set(b, address, self.first(dimension), first);
            set(b, address, self.end(dimension), end);
        }

        let freeing = Signature::new(&[Type::PTR], None);
        let malloc = c_function(b, "malloc", malloc_signature())?;
        let free = c_function(b, "free", freeing.clone())?;
        let storage = own_recipe(b, "acc.array", ty, |steps| {
            steps.init(|b, copy, original| {
                self.construct(b, copy.address, original.address, malloc);
                if let Some(reducer) = self.reducer {
                    self.each_element(b, [copy.address], |b, [it]| reducer.set_identity(b, it));
                }
            });
            match self.reducer {
                Some(reducer) => steps.combine(|b, into, from| {
                    let arrays = [into.address, from.address];
                    self.each_element(b, arrays, |b, [into, from]| reducer.combine(b, into, from));
                }),
                None => steps.copy(|b, to, from| {
                    let bytes = Field::ElementSize.get(b, to.address);
                    let arrays = [to.address, from.address];
                    self.each_element(b, arrays, |b, [to, from]| b.memcpy(to, from, bytes));
                }),
            }
            steps.destroy(|b, copy| {
                let owned = if self.is_allocatable {
                    Field::Data.get(b, copy.address)
                } else {
                    get(b, Type::PTR, copy.address, self.owned())
                };
                b.emit_call(free, &[owned], Some(freeing));
            });
        });
        Ok(Variable { storage, count: None, address })
    }

    // Where the members after the descriptor are, in bytes.
    fn first(self, dimension: u32) -> u64 {
        self.descriptor_bytes + 16 * u64::from(dimension)
    }

    fn end(self, dimension: u32) -> u64 {
        self.first(dimension) + 8
    }

    fn owned(self) -> u64 {
        self.first(self.rank)
    }

    /// Makes `copy` describe new, contiguous memory, unless `original` has none.
    fn construct(self, b: &mut Builder, copy: Value, original: Value, malloc: Symbol) {
        b.memcpy(copy, original, self.owned() as i64);
        let null = b.module_mut().zero(Type::PTR);
        set(b, copy, self.owned(), null);
        if_allocated(b, original, |b| {
            let mut pitch = Field::ElementSize.get(b, copy);
            let mut bytes = pitch;
            for dimension in 0..self.rank {
                Field::Stride(dimension).set(b, copy, pitch);
                let extent = Field::Extent(dimension).get(b, copy);
                let end = get(b, Type::I64, copy, self.end(dimension));
                // A section ends beyond the extent of an assumed size.
                let length = b.smax(extent, end);
                let last = b.sub(length, 1);
                let reach = b.mul(last, pitch);
                (bytes, pitch) = (b.add(bytes, reach), b.mul(pitch, extent));
            }
            let bytes = b.smax(bytes, 1);
            let data =
                b.emit_call(malloc, &[bytes], Some(malloc_signature())).expect("it has a result");
            Field::Data.set(b, copy, data);
            set(b, copy, self.owned(), data);
        });
    }

    /// Runs `body` on the corresponding elements of the section in each of the `arrays`.
    fn each_element<const N: usize>(
        self,
        b: &mut Builder,
        arrays: [Value; N],
        body: impl Fn(&mut Builder, [Value; N]),
    ) {
        if_allocated(b, arrays[0], |b| {
            let data = arrays.map(|array| Field::Data.get(b, array));
            self.each_within(b, self.rank, arrays, data, &body);
        });
    }

    fn each_within<const N: usize>(
        self,
        b: &mut Builder,
        rank: u32,
        arrays: [Value; N],
        starts: [Value; N],
        body: &impl Fn(&mut Builder, [Value; N]),
    ) {
        let Some(dimension) = rank.checked_sub(1) else { return body(b, starts) };
        let [first, end] = [self.first(dimension), self.end(dimension)]
            .map(|offset| get(b, Type::I64, arrays[0], offset));
        let strides = arrays.map(|array| Field::Stride(dimension).get(b, array));
        b.for_range(first, end, |b, position| {
            let starts = std::array::from_fn(|array| {
                let bytes = b.mul(position, strides[array]);
                b.gep(Type::I8, starts[array], bytes)
            });
            self.each_within(b, dimension, arrays, starts, body);
        });
    }
}

/// A function of the C library, which the input may or may not declare.
fn c_function(b: &mut Body<'_, '_>, name: &str, signature: Signature) -> Result<Symbol> {
    let declare = || Definition::Function(Function { signature, ..Function::default() });
    b.unit.external(b.module, name, declare)
}

fn malloc_signature() -> Signature {
    Signature::new(&[Type::I64], Some(Type::PTR))
}

fn get(b: &mut impl Build, ty: Type, base: Value, offset: u64) -> Value {
    let address = b.offset(base, offset);
    b.load(ty, address)
}

fn set(b: &mut impl Build, base: Value, offset: u64, value: Value) {
    let address = b.offset(base, offset);
    b.store(value, address);
}

fn if_allocated(b: &mut Builder, descriptor: Value, then: impl FnOnce(&mut Builder)) {
    let (data, null) = (Field::Data.get(b, descriptor), b.module_mut().zero(Type::PTR));
    let is_allocated = b.icmp(IntPredicate::Ne, data, null);
    b.if_then(is_allocated, then);
}
