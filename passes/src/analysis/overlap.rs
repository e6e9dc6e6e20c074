//! A test at run time that different iterations of a loop access different bytes, for pairs of
//! accesses whose addresses or strides are not known before.
//!
//! A pair passes if the two never meet, as `a(i)` and `b(i + 1)` in different arrays. It also passes
//! if both move by one stride, and an iteration's accesses fit within that, as a column's do.

use indexmap::IndexSet;
use omplower_ir::{Build, Builder, IntPredicate, Type, Value};
use rustc_hash::FxBuildHasher;

use super::preheader::{Part, Range};
use super::{Evaluator, InductionVariable, Linear, Preheader, Reference, Scope};

/// A longer test would cost more to compile than it is likely to gain.
const MOST_PAIRS: usize = 128;

pub(crate) struct OverlapTest {
    carrier: InductionVariable,
    /// Addresses, each with the number of bytes that are accessed there.
    places: IndexSet<(Linear, u64), FxBuildHasher>,
    pairs: IndexSet<[usize; 2], FxBuildHasher>,
}

/// The bytes that an access covers in the whole loop.
struct Extent {
    range: Range,
    size: Value,
    length: Value,
}

impl OverlapTest {
    /// A test of no pairs, for the loop of `carrier`.
    pub fn new(carrier: InductionVariable) -> Self {
        Self { carrier, places: IndexSet::default(), pairs: IndexSet::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// Adds a pair of accesses, unless the `preheader` cannot tell where they lie.
    pub fn add(
        &mut self,
        scope: &mut Scope,
        preheader: &mut Preheader,
        pair: [&Reference; 2],
    ) -> Option<()> {
        let mut place_of = |reference: &Reference| {
            let (address, size) = reference.access.exact?;
            let (address, inductions) =
                (scope.polynomial(address), scope.inductions(reference.block));
            let address = preheader.linear(scope, &address, &inductions)?;
            Some(self.places.insert_full((address, size)).0)
        };
        let (a, b) = (place_of(pair[0])?, place_of(pair[1])?);
        self.pairs.insert([a.min(b), a.max(b)]);
        (self.pairs.len() <= MOST_PAIRS).then_some(())
    }

    /// Appends whether every pair passes.
    pub fn append(&self, b: &mut Builder, evaluator: &mut Evaluator) -> Value {
        let mut extents = Vec::new();
        for (address, size) in &self.places {
            let (range, size) = (evaluator.range(b, address), b.int(Type::I64, *size as i64));
            let length = b.add(range.width, size);
            extents.push(Extent { range, size, length });
        }
        let mut all_pass = b.int(Type::I1, 1);
        for &[first, second] in &self.pairs {
            let pair = [&extents[first], &extents[second]];
            let mut passes = are_apart(b, pair);
            let stride = |place: usize| self.places[place].0.slope(self.carrier.index);
            if stride(first).is_some() && stride(first) == stride(second) {
                let are_confined = self.are_confined(b, pair);
                passes = b.or(passes, are_confined);
            }
            all_pass = b.and(all_pass, passes);
        }
        all_pass
    }

    /// Whether two accesses that move by the same stride meet only within an iteration.
    ///
    /// An inner loop may take longer strides, as when rows are shared and it runs along one. Those
    /// are then multiples of a period, and the remainder of an address tells its iteration.
    fn are_confined(&self, b: &mut Builder, pair: [&Extent; 2]) -> Value {
        let is_carrier = |part: &&Part| part.index == self.carrier.index;
        let carried = pair[0].range.parts.iter().find(is_carrier).expect("it has a stride");
        let stride = b.mul(carried.slope, self.carrier.step.saturating_abs());

        let (mut period, mut long_strides) = (b.int(Type::I64, i64::MAX), Vec::new());
        let [first_length, second_length] = pair.map(|extent| {
            let mut length = extent.size;
            for part in extent.range.parts.iter().filter(|part| !is_carrier(part)) {
                let is_far = b.icmp(IntPredicate::Sge, part.slope, stride);
                let moves = b.icmp(IntPredicate::Ne, part.width, 0);
                let is_long = b.and(is_far, moves);
                let with_part = b.add(length, part.width);
                length = b.select(is_long, length, with_part);
                let shorter = b.smin(period, part.slope);
                period = b.select(is_long, shorter, period);
                long_strides.push(b.select(is_long, part.slope, 0));
            }
            length
        });

        // The bytes that both cover in one iteration, counted from the first's.
        let offset = b.sub(pair[1].range.low, pair[0].range.low);
        let offset = b.srem(offset, period);
        let second_end = b.add(offset, second_length);
        let (start, end) = (b.smin(offset, 0), b.smax(first_length, second_end));
        let covered = b.sub(end, start);
        let in_all = b.add(carried.width, covered);

        let fits_stride = b.icmp(IntPredicate::Ule, covered, stride);
        let fits_period = b.icmp(IntPredicate::Ule, in_all, period);
        let mut holds = b.and(fits_stride, fits_period);
        for long_stride in long_strides {
            let rest = b.urem(long_stride, period);
            let is_multiple = b.icmp(IntPredicate::Eq, rest, 0);
            holds = b.and(holds, is_multiple);
        }
        holds
    }
}

/// Whether each starts past the end of the other, on the circle of all addresses.
fn are_apart(b: &mut Builder, [first, second]: [&Extent; 2]) -> Value {
    let [after, before] = [(first, second), (second, first)].map(|(from, to)| {
        let gap = b.sub(to.range.low, from.range.low);
        b.icmp(IntPredicate::Uge, gap, from.length)
    });
    b.and(after, before)
}
