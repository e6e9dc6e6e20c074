//! Copies of what a descriptor describes: sections, allocatables, pointers and arrays of any shape.
//!
//! The variable that a clause names is an array of words: the descriptor, the start and end of the
//! section in each dimension, and the memory that a copy owns. A copy has room for the whole array,
//! so that indices mean what they did. Only the section is ever touched.

use omplower_ir::{
    Build, Builder, Definition, Function, IntPredicate, Module, Signature, Symbol, Type, Value,
    Variable,
};

use super::operators::Reducer;
use super::types::{Layers, intrinsic_type};
use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::Operation;

/// The words of a descriptor. A lower bound, an extent and a stride follow for each dimension.
const DATA: u64 = 0;
const ELEMENT_SIZE: u64 = 1;
const HEADER: u64 = 3;
/// The words that follow those for a derived type.
const ADDENDUM: u64 = 2;
const MAX_RANK: usize = 15;

/// The positions from `first` up to, and without, `end`, counted from 0.
#[derive(Clone, Copy)]
pub(super) struct Section {
    pub first: Value,
    pub end: Value,
}

#[derive(Clone, Copy)]
pub(super) struct ArrayCopy {
    rank: u64,
    descriptor_words: u64,
    /// The region may free or replace the data, and the copy then owns what it has at the end.
    is_allocatable: bool,
    reducer: Option<Reducer>,
}

impl ArrayCopy {
    pub fn new(op: &Operation<'_>, layers: &Layers<'_>, reducer: Option<Reducer>) -> Result<Self> {
        let is_derived = layers.element.starts_with("!fir.type<");
        let owns_memory = is_derived && layers.element.contains("!fir.heap<");
        if owns_memory || layers.element.starts_with('*') || layers.extents.len() > MAX_RANK {
            return Err(op.unsupported("cannot copy a variable of this type"));
        }
        let rank = layers.extents.len() as u64;
        let descriptor_words = HEADER + 3 * rank + if is_derived { ADDENDUM } else { 0 };
        Ok(Self { rank, descriptor_words, is_allocatable: layers.is_allocatable, reducer })
    }

    pub fn descriptor_type(self, module: &mut Module) -> Type {
        module.array_type(Type::I64, self.descriptor_words)
    }

    fn first(self, dimension: u64) -> u64 {
        self.descriptor_words + 2 * dimension
    }

    fn end(self, dimension: u64) -> u64 {
        self.first(dimension) + 1
    }

    fn owned(self) -> u64 {
        self.first(self.rank)
    }

    /// Makes `copy` describe new, contiguous memory, unless `original` has none.
    fn construct(self, b: &mut Builder, copy: Value, original: Value, malloc: Symbol) {
        b.memcpy(copy, original, 8 * self.owned() as i64);
        let null = b.module_mut().zero(Type::PTR);
        set(b, copy, self.owned(), null);
        if_allocated(b, original, |b| {
            let mut pitch = get(b, copy, ELEMENT_SIZE);
            let mut bytes = pitch;
            for dimension in 0..self.rank {
                set(b, copy, stride(dimension), pitch);
                let [extent, end] =
                    [extent(dimension), self.end(dimension)].map(|it| get(b, copy, it));
                // A section ends beyond the extent of an assumed size, or of a packed copy.
                let length = b.smax(extent, end);
                let last = b.sub(length, 1);
                let reach = b.mul(last, pitch);
                (bytes, pitch) = (b.add(bytes, reach), b.mul(pitch, extent));
            }
            let bytes = b.smax(bytes, 1);
            let data =
                b.emit_call(malloc, &[bytes], Some(malloc_signature())).expect("it has a result");
            set(b, copy, DATA, data);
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
            let data = arrays.map(|array| b.load(Type::PTR, array));
            self.each_within(b, self.rank, arrays, data, &body);
        });
    }

    fn each_within<const N: usize>(
        self,
        b: &mut Builder,
        rank: u64,
        arrays: [Value; N],
        starts: [Value; N],
        body: &impl Fn(&mut Builder, [Value; N]),
    ) {
        let Some(dimension) = rank.checked_sub(1) else { return body(b, starts) };
        let [first, end] =
            [self.first(dimension), self.end(dimension)].map(|it| get(b, arrays[0], it));
        let strides = arrays.map(|array| get(b, array, stride(dimension)));
        b.for_range(first, end, |b, position| {
            let starts = std::array::from_fn(|array| {
                let bytes = b.mul(position, strides[array]);
                b.gep(Type::I8, starts[array], bytes)
            });
            self.each_within(b, dimension, arrays, starts, body);
        });
    }
}

impl<'a> Importer<'a> {
    /// The variable for the `sections` of what `descriptor` describes, or with none, for all of it.
    pub(super) fn array_variable(
        &mut self,
        array: ArrayCopy,
        descriptor: Value,
        sections: &[Section],
    ) -> Result<Variable> {
        let ty = self.module.array_type(Type::I64, array.owned() + 1);
        let address = self.alloca(ty);
        self.memcpy(address, descriptor, 8 * array.descriptor_words as i64);
        for dimension in 0..array.rank {
            let Section { first, end } =
                sections.get(dimension as usize).copied().unwrap_or_else(|| Section {
                    first: self.int(Type::I64, 0),
                    end: get(self, descriptor, extent(dimension)),
                });
            let end = self.smax(end, 0);
            set(self, address, array.first(dimension), first);
            set(self, address, array.end(dimension), end);
        }

        let freeing = Signature::new(&[Type::PTR], None);
        let malloc = self.c_function("malloc", malloc_signature())?;
        let free = self.c_function("free", freeing.clone())?;
        let storage = self.own_recipe("acc.array", ty, |steps| {
            steps.init(|b, copy, original| {
                array.construct(b, copy.address, original.address, malloc);
                if let Some(reducer) = array.reducer {
                    array.each_element(b, [copy.address], |b, [it]| reducer.set_identity(b, it));
                }
            });
            match array.reducer {
                Some(reducer) => steps.combine(|b, into, from| {
                    let arrays = [into.address, from.address];
                    array.each_element(b, arrays, |b, [into, from]| reducer.combine(b, into, from));
                }),
                None => steps.copy(|b, to, from| {
                    let bytes = get(b, to.address, ELEMENT_SIZE);
                    let arrays = [to.address, from.address];
                    array.each_element(b, arrays, |b, [to, from]| b.memcpy(to, from, bytes));
                }),
            }
            steps.destroy(|b, copy| {
                let owned = if array.is_allocatable { DATA } else { array.owned() };
                let owned = b.offset(copy.address, 8 * owned);
                let owned = b.load(Type::PTR, owned);
                b.emit_call(free, &[owned], Some(freeing));
            });
        });
        Ok(Variable { storage, count: None, address })
    }

    /// As much of a descriptor as a copy needs, for the array of constant shape at `data`.
    ///
    /// flang may address the copy of a section with the original's indices and the section's
    /// extents. So the strides are the original's, and the extents are those of the result of `op`.
    pub(super) fn describe_array(
        &mut self,
        op: &Operation<'a>,
        layers: &Layers<'a>,
        data: Value,
    ) -> Result<Value> {
        let unknown = || op.unsupported("cannot copy a section of this variable");
        let element = intrinsic_type(&mut self.module, layers.element).ok_or_else(unknown)?;
        let ty = self.module.array_type(Type::I64, HEADER + 3 * layers.extents.len() as u64);
        let (descriptor, zero) = (self.alloca(ty), self.module.zero(ty));
        self.store(zero, descriptor);
        let mut bytes = self.int(Type::I64, self.module.layout(element).size as i64);
        set(self, descriptor, DATA, data);
        set(self, descriptor, ELEMENT_SIZE, bytes);
        let packed = Layers::of(op.result_type).extents;
        if packed.len() != layers.extents.len() {
            return Err(unknown());
        }
        for (dimension, (&length, packed)) in (0..).zip(layers.extents.iter().zip(packed)) {
            let (length, packed) = length.zip(packed).ok_or_else(unknown)?;
            let [length, packed] = [length, packed].map(|it| self.int(Type::I64, it.cast_signed()));
            set(self, descriptor, extent(dimension), packed);
            set(self, descriptor, stride(dimension), bytes);
            bytes = self.mul(bytes, length);
        }
        Ok(descriptor)
    }

    /// A function of the C library, which the input may or may not declare.
    fn c_function(&mut self, name: &str, signature: Signature) -> Result<Symbol> {
        self.external(name, || Definition::Function(Function { signature, ..Function::default() }))
    }
}

fn malloc_signature() -> Signature {
    Signature::new(&[Type::I64], Some(Type::PTR))
}

fn extent(dimension: u64) -> u64 {
    HEADER + 3 * dimension + 1
}

fn stride(dimension: u64) -> u64 {
    extent(dimension) + 1
}

fn get(b: &mut impl Build, words: Value, index: u64) -> Value {
    let address = b.offset(words, 8 * index);
    b.load(Type::I64, address)
}

fn set(b: &mut impl Build, words: Value, index: u64, value: Value) {
    let address = b.offset(words, 8 * index);
    b.store(value, address);
}

fn if_allocated(b: &mut Builder, descriptor: Value, then: impl FnOnce(&mut Builder)) {
    let (data, null) = (b.load(Type::PTR, descriptor), b.module_mut().zero(Type::PTR));
    let is_allocated = b.icmp(IntPredicate::Ne, data, null);
    b.if_then(is_allocated, then);
}
