//! Visits the entities that an instruction refers to, in the order of its text form.

use smallvec::SmallVec;
use thin_vec::ThinVec;

use crate::{AliasClass, Block, Def, Region, Symbol, Type, Value};

/// The regions of one construct or definition, which are too few to allocate for.
pub type Regions = SmallVec<[Region; 4]>;

/// One reference from an instruction to another entity.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Part {
    Use(Value),
    Def(Value),
    Successor(Block),
    Region(Region),
    Type(Type),
    Symbol(Symbol),
    AliasClass(AliasClass),
}

/// A [`Part`] that can be replaced.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum PartMut<'a> {
    Use(&'a mut Value),
    Def(&'a mut Value),
    Successor(&'a mut Block),
    Region(&'a mut Region),
    Type(&'a mut Type),
    Symbol(&'a mut Symbol),
    AliasClass(&'a mut AliasClass),
}

/// Visits the operands and regions of an [`Op`](crate::Op), or of any part of one. The walk does
/// not enter regions.
pub trait Walk {
    /// Calls `visit` on each part.
    #[doc(hidden)]
    fn walk(&self, _visit: &mut impl FnMut(Part)) {}

    /// Calls `visit` on each part, which it may replace.
    #[doc(hidden)]
    fn walk_mut(&mut self, _visit: &mut impl FnMut(PartMut<'_>)) {}

    /// Calls `visit` on each operand.
    fn each_use(&self, mut visit: impl FnMut(Value)) {
        self.walk(&mut |part| {
            if let Part::Use(value) = part {
                visit(value);
            }
        });
    }

    /// Replaces each operand by what `replace` makes of it.
    fn map_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        self.walk_mut(&mut |part| {
            if let PartMut::Use(value) = part {
                *value = replace(*value);
            }
        });
    }

    /// The regions owned, in order.
    fn regions(&self) -> Regions {
        let mut regions = Regions::new();
        self.walk(&mut |part| {
            if let Part::Region(region) = part {
                regions.push(region);
            }
        });
        regions
    }
}

macro_rules! leaves {
    ($($entity:ident => $part:ident),*) => {$(
        impl Walk for $entity {
            #[inline]
            fn walk(&self, visit: &mut impl FnMut(Part)) {
                visit(Part::$part(*self));
            }
            #[inline]
            fn walk_mut(&mut self, visit: &mut impl FnMut(PartMut<'_>)) {
                visit(PartMut::$part(self));
            }
        }
    )*};
}

leaves!(Value => Use, Block => Successor, Region => Region, Type => Type, Symbol => Symbol);
leaves!(AliasClass => AliasClass);

impl Walk for Def {
    #[inline]
    fn walk(&self, visit: &mut impl FnMut(Part)) {
        visit(Part::Def(self.0));
    }
    #[inline]
    fn walk_mut(&mut self, visit: &mut impl FnMut(PartMut<'_>)) {
        visit(PartMut::Def(&mut self.0));
    }
}

impl<T: Walk> Walk for Box<T> {
    #[inline]
    fn walk(&self, visit: &mut impl FnMut(Part)) {
        T::walk(self, visit);
    }
    #[inline]
    fn walk_mut(&mut self, visit: &mut impl FnMut(PartMut<'_>)) {
        T::walk_mut(self, visit);
    }
}

macro_rules! containers {
    ($($container:ident),*) => {$(
        impl<T: Walk> Walk for $container<T> {
            #[inline]
            fn walk(&self, visit: &mut impl FnMut(Part)) {
                self.iter().for_each(|item| item.walk(visit));
            }
            #[inline]
            fn walk_mut(&mut self, visit: &mut impl FnMut(PartMut<'_>)) {
                self.iter_mut().for_each(|item| item.walk_mut(visit));
            }
        }
    )*};
}

containers!(Option, Vec, ThinVec);

impl Walk for bool {}
impl Walk for u32 {}
impl Walk for u64 {}
impl Walk for i64 {}
impl Walk for String {}
