//! Guesses the short dimensions of Fortran's allocatable arrays, from where the module sets them.
//!
//! After `allocate(q(3, n))`, a loop that tests for that 3 can keep `q(:, i)` in registers.

use omplower_ir::{BulkOp, Constant, Module, Op, Symbol, Value};
use omplower_runtime_abi::descriptor;
use rustc_hash::FxHashMap;

use super::unroll::MOST_TRIPS;
use crate::analysis::{base_of, constant_offset_from_base};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Object {
    Global(Symbol),
    At(Value),
}

/// An object, and an offset in it.
pub(super) type Place = (Object, i64);

/// What the bounds of short dimensions probably are, by their places in descriptors.
#[derive(Default)]
pub(super) struct Shapes {
    /// There is no guess for a field that is set in several ways.
    fields: FxHashMap<Place, Option<i64>>,
}

/// The guesses about a module's globals, by their names, for its units.
#[derive(Default)]
pub(crate) struct GlobalShapes(Vec<(String, i64, i64)>);

impl GlobalShapes {
    pub fn of(module: &mut Module) -> Self {
        let fields = Shapes::of(module, &Self::default()).fields.into_iter();
        let of_global = |((object, offset), guess): (Place, Option<i64>)| match object {
            Object::Global(symbol) => Some((module[symbol].name().to_owned(), offset, guess?)),
            Object::At(_) => None,
        };
        Self(fields.filter_map(of_global).collect())
    }
}

impl Shapes {
    /// If `module` is a unit, the `whole` adds what the others say.
    pub fn of(module: &mut Module, whole: &GlobalShapes) -> Self {
        let (mut shapes, mut contents) = (Self::default(), FxHashMap::default());
        for &(ref name, offset, guess) in &whole.0 {
            let place = module.find_symbol(name).map(|symbol| (Object::Global(symbol), offset));
            shapes.fields.extend(place.map(|place| (place, Some(guess))));
        }
        let bodies = module.bodies();
        for inst in bodies.iter().flat_map(|it| module.insts(it.1)).collect::<Vec<_>>() {
            match module[inst].op {
                Op::Store { value, address, .. } if !module.ty(value).is_scalar() => {
                    contents.insert(address, value);
                    shapes.add(module, address, value);
                }
                Op::Bulk { op: BulkOp::Memcpy, to, source, .. } => {
                    if let Some(&content) = contents.get(&source) {
                        shapes.add(module, to, content);
                    }
                }
                _ => {}
            }
        }
        shapes
    }

    pub fn guess(&self, field: Place) -> Option<i64> {
        *self.fields.get(&field)?
    }

    fn add(&mut self, module: &mut Module, address: Value, content: Value) -> Option<()> {
        let (object, start) = place_of(module, address)?;
        let dimensions = module.member(module.ty(content), descriptor::DIMENSIONS as u64)?.0;
        for dimension in (0..descriptor::MOST_RANK)
            .take_while(|&it| module.member(dimensions, it).is_some())
            .collect::<Vec<_>>()
        {
            let [lower, extent] = [0, 1].map(|field| {
                let path = [descriptor::DIMENSIONS as u32, dimension as u32, field];
                module.known_member(content, &path).and_then(|it| module.as_int(it))
            });
            // That is how an array starts and ends.
            if extent == Some(0) {
                return None;
            }
            let is_short = extent.is_some_and(|it| (1..=MOST_TRIPS).contains(&it));
            let at = start + descriptor::extent(dimension) as i64;
            for (offset, number) in [(at - 8, lower), (at, extent)] {
                let number = number.filter(|_| is_short).and_then(|it| it.try_into().ok());
                let known = self.fields.entry((object, offset)).or_insert(number);
                *known = known.filter(|&it| Some(it) == number);
            }
        }
        Some(())
    }
}

pub(super) fn place_of(module: &Module, address: Value) -> Option<Place> {
    let (base, offset) = (base_of(module, address), constant_offset_from_base(module, address)?);
    match module.as_constant(base) {
        Some(&Constant::Address { symbol, offset: start }) => {
            Some((Object::Global(symbol), start.checked_add(offset)?))
        }
        _ => Some((Object::At(base), offset)),
    }
}
