//! Counts the iterations of a non-rectangular nest, and finds the indices of one by its number.
//!
//! A position of a dimension *weighs* as many iterations as the dimensions inside make of it.
//! Equal weights and those of a triangle have sums in closed form. Any others are added up.

use omplower_ir::{Axis, Bound, Build, Builder, Dimension, Edge, IntPredicate, Terms, Type, Value};

pub(super) struct Shape {
    dimensions: Vec<Dimension>,
}

/// Where an iteration lies.
pub(super) struct Place {
    /// Of every dimension but the last.
    pub indices: Vec<Value>,
    /// Its position in the last.
    pub column: Value,
    /// How many positions follow its own in the last but one.
    pub rows_left: Value,
}

/// What the positions of one dimension weigh.
enum Weights {
    Equal(Value),
    /// The lengths of the one dimension that depends on it, each times this.
    Linear(Lengths, Value),
    Irregular,
}

/// The trip counts `max(0, first + position * change)`.
struct Lengths {
    /// The positions at which they are positive start here, with `base`, and end at `end`.
    start: Value,
    end: Value,
    base: Value,
    change: Value,
}

/// The dimensions that are being counted: those from `depth` on, without those in `counted`.
#[derive(Clone, Copy)]
struct Rest {
    depth: usize,
    /// A bit for each dimension that a closed form further out accounts for.
    counted: u32,
}

impl Rest {
    fn inner(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl Shape {
    pub fn new(dimensions: Vec<Dimension>) -> Self {
        Self { dimensions }
    }

    /// Every dimension but the last.
    pub fn outer(&self) -> &[Dimension] {
        &self.dimensions[..self.dimensions.len() - 1]
    }

    /// Appends the bounds of the dimension that follows these `indices`.
    pub fn axis(&self, b: &mut Builder, indices: &[Value]) -> Axis {
        let dimension = self.bounds(b, indices.len(), indices);
        Axis::measure(b, dimension)
    }

    /// Appends the number of all iterations.
    pub fn total(&self, b: &mut Builder) -> Value {
        let total = self.count(b, Rest { depth: 0, counted: 0 }, &[]);
        b.named("iterations", total)
    }

    /// Appends the search for iteration `number`, which must exist.
    pub fn search(&self, b: &mut Builder, number: Value) -> Place {
        let mut place = Place { indices: Vec::new(), column: number, rows_left: number };
        for depth in 0..self.outer().len() {
            let (rest, axis) = (Rest { depth, counted: 0 }, self.axis(b, &place.indices));
            let (position, skipped) = match self.weights(b, rest, axis, &place.indices) {
                Weights::Equal(each) => {
                    let position = b.udiv(place.column, each);
                    (position, b.mul(position, each))
                }
                Weights::Linear(lengths, each) => {
                    let wanted = b.udiv(place.column, each);
                    let position = lengths.last_start_up_to(b, wanted, axis.trips);
                    let before = lengths.sum(b, position);
                    (position, b.mul(before, each))
                }
                Weights::Irregular => {
                    self.add_up(b, rest, axis, &place.indices, Some(place.column))
                }
            };
            place.indices.push(axis.index_at(b, position));
            place.column = b.sub(place.column, skipped);
            let next = b.add(position, 1);
            place.rows_left = b.sub(axis.trips, next);
        }
        place
    }

    /// Appends the number of iterations of the `rest`, at these outer `indices`.
    fn count(&self, b: &mut Builder, rest: Rest, indices: &[Value]) -> Value {
        let Some(dimension) = self.dimensions.get(rest.depth) else { return b.int(Type::I64, 1) };
        if rest.counted & 1 << rest.depth != 0 {
            // Nothing depends on its index.
            return self.count(b, rest.inner(), &[indices, &[dimension.index.0]].concat());
        }
        let axis = self.axis(b, indices);
        match self.weights(b, rest, axis, indices) {
            Weights::Equal(each) => b.mul(axis.trips, each),
            Weights::Linear(lengths, each) => {
                let sum = lengths.sum(b, axis.trips);
                b.mul(sum, each)
            }
            Weights::Irregular => self.add_up(b, rest, axis, indices, None).1,
        }
    }

    /// The weights along `axis`, which is the first of the `rest`.
    fn weights(&self, b: &mut Builder, rest: Rest, axis: Axis, indices: &[Value]) -> Weights {
        let at_start = [indices, &[axis.start]].concat();
        let mut dependents = self.dependents(rest.depth);
        match (dependents.next(), dependents.next()) {
            (None, _) => Weights::Equal(self.count(b, rest.inner(), &at_start)),
            (Some(only), None) if self.is_linear_in(b, only, rest.depth) => {
                let others = Rest { counted: rest.counted | 1 << only, ..rest.inner() };
                Weights::Linear(
                    self.lengths(b, only, axis, &at_start),
                    self.count(b, others, &at_start),
                )
            }
            _ => Weights::Irregular,
        }
    }

    /// The dimensions that have the index at `depth` in a bound.
    fn dependents(&self, depth: usize) -> impl Iterator<Item = usize> {
        let index = self.dimensions[depth].index.0;
        let uses_it = move |&inner: &usize| {
            [self.dimensions[inner].start, self.dimensions[inner].end].contains(&index)
        };
        (depth + 1..self.dimensions.len()).filter(uses_it)
    }

    /// Whether the trip count of `inner` follows from the index at `outer` with no rounding, and
    /// its own index matters to no other.
    fn is_linear_in(&self, b: &Builder, inner: usize, outer: usize) -> bool {
        let step = self.dimensions[inner].step.map_or(Some(1), |step| b.module().as_int(step));
        matches!(step, Some(1 | -1))
            && self.dependents(inner).next().is_none()
            && (outer + 1..inner).all(|between| self.dependents(between).all(|it| it != inner))
    }

    /// The trip counts of the dimension at `depth` along `axis`, whose start ends the indices `at_start`.
    fn lengths(&self, b: &mut Builder, depth: usize, axis: Axis, at_start: &[Value]) -> Lengths {
        let Dimension { start, start_terms, bound, end, end_terms, step, .. } =
            self.dimensions[depth];
        let falls = step.is_some_and(|step| b.module().as_int(step) == Some(-1));
        let distance = |b: &mut Builder, from, to| {
            let [from, to] = [from, to].map(|value| b.resize(value, Type::I64));
            if falls { b.sub(from, to) } else { b.sub(to, from) }
        };
        let [start_slope, end_slope] =
            [(start, start_terms), (end, end_terms)].map(|(value, terms)| {
                let is_index = value == axis.index;
                terms
                    .factor
                    .filter(|_| is_index)
                    .unwrap_or_else(|| b.int(Type::I64, is_index.into()))
            });
        let (slope, outer_step) =
            (distance(b, start_slope, end_slope), b.resize(axis.step, Type::I64));
        let first_row = self.bounds(b, depth, at_start);
        let first = distance(b, first_row.start, first_row.end);
        let (first, change) =
            (b.add(first, i64::from(bound == Bound::Inclusive)), b.mul(slope, outer_step));
        Lengths::new(b, first, change)
    }

    /// Appends a loop that adds up the weights along `axis`, and stops before they pass any `most`.
    /// Gives the position at which it has stopped, and the sum.
    fn add_up(
        &self,
        b: &mut Builder,
        rest: Rest,
        axis: Axis,
        indices: &[Value],
        most: Option<Value>,
    ) -> (Value, Value) {
        let (test, zero) = (b.block("weigh", &[Type::I64; 2]), b.int(Type::I64, 0));
        let (weigh, done) = (b.block("weight", &[]), b.block("weighed", &[]));
        let (position, sum) = (b.module()[test].params[0], b.module()[test].params[1]);
        b.jump(test, &[zero, zero]);
        b.switch_to(test);
        let has_more = b.icmp(IntPredicate::Slt, position, axis.trips);
        b.branch(has_more, weigh, done);
        b.switch_to(weigh);
        let index = axis.index_at(b, position);
        let weight = self.count(b, rest.inner(), &[indices, &[index]].concat());
        let (next, more) = (b.add(position, 1), b.add(sum, weight));
        match most {
            None => b.jump(test, &[next, more]),
            Some(most) => {
                let fits = b.icmp(IntPredicate::Sle, more, most);
                b.branch(fits, Edge { block: test, args: [next, more].into() }, done);
            }
        }
        b.switch_to(done);
        (position, sum)
    }

    /// Appends the bounds of the dimension at `depth`, all of whose outer indices are among `indices`.
    fn bounds(&self, b: &mut Builder, depth: usize, indices: &[Value]) -> Dimension {
        evaluate(b, self.dimensions[depth], |value| {
            let outer = self.dimensions.iter().position(|it| it.index.0 == value);
            outer.map_or(value, |outer| indices[outer])
        })
    }
}

/// Appends the bounds of `dimension`, in which `current` gives the value of any outer index.
pub(super) fn evaluate(
    b: &mut Builder,
    dimension: Dimension,
    current: impl Fn(Value) -> Value,
) -> Dimension {
    let Dimension { index, start, start_terms, bound, end, end_terms, step } = dimension;
    let [start, end] =
        [(start, start_terms), (end, end_terms)].map(|(value, Terms { factor, offset })| {
            let scaled = factor.map_or(current(value), |factor| b.mul(current(value), factor));
            offset.map_or(scaled, |offset| b.add(scaled, offset))
        });
    Dimension::new(index, start, bound, end, step)
}

impl Lengths {
    fn new(b: &mut Builder, first: Value, change: Value) -> Self {
        let (zero, never) = (b.int(Type::I64, 0), b.int(Type::I64, i64::MAX));
        let (rises, falls) =
            (b.icmp(IntPredicate::Sgt, change, 0), b.icmp(IntPredicate::Slt, change, 0));
        let (drop, lack) = (b.sub(zero, change), b.sub(zero, first));
        let pace = b.smax(change, drop);
        let pace = b.smax(pace, 1);

        let last_empty = b.udiv(lack, pace);
        let first_filled = b.add(last_empty, 1);
        let late_start = b.select(rises, first_filled, never);
        let starts_filled = b.icmp(IntPredicate::Sgt, first, 0);
        let start = b.select(starts_filled, zero, late_start);

        let spare = b.smax(first, 1);
        let spare = b.sub(spare, 1);
        let last_filled = b.udiv(spare, pace);
        let early_end = b.add(last_filled, 1);
        let end = b.select(falls, early_end, never);

        let growth = b.mul(start, change);
        Self { start, end, base: b.add(first, growth), change }
    }

    /// Appends the sum of those before `position`.
    fn sum(&self, b: &mut Builder, position: Value) -> Value {
        let end = b.smin(position, self.end);
        let filled = b.sub(end, self.start);
        let filled = b.smax(filled, 0);
        // This is `filled * (filled - 1) / 2`, with no product that is larger.
        let (half, less) = (b.lshr(filled, 1), b.sub(filled, 1));
        let odd = b.or(less, 1);
        let changes = b.mul(half, odd);
        let (flat, growth) = (b.mul(filled, self.base), b.mul(changes, self.change));
        b.add(flat, growth)
    }

    /// Appends a binary search below `trips` for the last position whose [`Self::sum`] is at most `wanted`.
    fn last_start_up_to(&self, b: &mut Builder, wanted: Value, trips: Value) -> Value {
        let (again, done) = (b.block("bisect", &[Type::I64; 2]), b.block("bisected", &[]));
        let (low, count) = (b.module()[again].params[0], b.module()[again].params[1]);
        let zero = b.int(Type::I64, 0);
        b.jump(again, &[zero, trips]);
        b.switch_to(again);
        let half = b.lshr(count, 1);
        let middle = b.add(low, half);
        let sum = self.sum(b, middle);
        let fits = b.icmp(IntPredicate::Sle, sum, wanted);
        let (low, count) = (b.select(fits, middle, low), b.sub(count, half));
        let has_choice = b.icmp(IntPredicate::Sgt, count, 1);
        b.branch(has_choice, Edge { block: again, args: [low, count].into() }, done);
        b.switch_to(done);
        low
    }
}
