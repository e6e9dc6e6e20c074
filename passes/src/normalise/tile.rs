//! A tiled loop is a loop over the tiles, around a sequential loop over one tile.

use omplower_ir::{
    Axis, Bound, Build, Builder, Clause, Clauses, Def, Dimension, Directive, Level, Loop, Op, Type,
    Unroll, Value, key,
};

/// Carries out `tile`, and an `unroll` that changes what the levels share out.
pub(super) fn tile(b: &mut Builder, nest: &mut Loop) {
    let Level { directive, clauses } = &mut nest.levels[0];
    let sizes = match (clauses.take(key::Tile), clauses.get(key::Unroll)) {
        (Some(sizes), _) => sizes,
        (None, Some(&Unroll::By(factor))) if *directive != Directive::Canonical => {
            vec![b.int(Type::I64, factor.into())]
        }
        (None, _) => return,
    };
    let within: Clauses = clauses.take(key::Unroll).map(Clause::Unroll).into_iter().collect();
    if let Some(depth) = clauses.take(key::Collapse) {
        clauses.push(Clause::Collapse(depth.min(sizes.len() as u32)));
    }

    let mut dimensions = std::mem::take(&mut nest.dimensions);
    let tilings: Vec<Tiling> =
        dimensions.iter().zip(sizes).map(|(&whole, size)| Tiling::new(b, whole, size)).collect();
    nest.dimensions = tilings.iter().map(|tiling| tiling.tiles(b)).collect();
    let body = nest.body;
    nest.body = b.region(Op::Yield { value: None }, |b| {
        for (dimension, tiling) in dimensions.iter_mut().zip(&tilings) {
            *dimension = tiling.axis.part(b, tiling.first, tiling.size);
        }
        let levels = vec![Level { directive: Directive::Canonical, clauses: within }];
        b.emit(Op::Loop(Box::new(Loop { dimensions, levels, body, scan: None })));
    });
}

/// One dimension, cut into tiles.
struct Tiling {
    axis: Axis,
    size: Value,
    /// The position at which the current tile starts.
    first: Value,
}

impl Tiling {
    fn new(b: &mut Builder, whole: Dimension, size: Value) -> Self {
        let first = b.module_mut().new_param(Type::I64);
        Self {
            axis: Axis::measure(b, whole),
            size: b.resize(size, Type::I64),
            first: b.named("tile", first),
        }
    }

    fn tiles(&self, b: &mut Builder) -> Dimension {
        let (start, end) = (b.int(Type::I64, 0), self.axis.trips);
        Dimension::new(Def(self.first), start, Bound::Exclusive, end, Some(self.size))
    }
}
