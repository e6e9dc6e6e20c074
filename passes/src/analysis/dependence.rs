//! Dependences: whether different iterations of a loop can access the same bytes, and how far
//! apart they then are.

use omplower_ir::{BinaryOp, Block, Bound, Effects, Inst, Op, Region, Value, Walk};

use super::induction::End;
use super::{InductionVariable, LoopId, MemoryAccess, Polynomial, Scope};

/// A loop with more accesses to shared memory than this is not examined pair by pair.
const MOST_REFERENCES: usize = 256;
/// With an unknown trip count, a longer distance may be that to another column of the array.
const MOST_BLIND_DISTANCE: i64 = 8;

/// An access, and where it is made.
#[derive(Clone, Copy)]
pub(crate) struct Reference {
    pub access: MemoryAccess,
    pub inst: Inst,
    pub block: Block,
}

/// The bytes accessed in iteration `n`: `low + n*stride .. end + n*stride`.
///
/// For `a[i]` of `f64`, with `i` from 0: low = a, end = a + 8, stride = 8.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct AccessRange {
    low: Polynomial,
    end: Polynomial,
    stride: Polynomial,
}

impl AccessRange {
    /// Whether the two have bytes in common only in iterations of the same number.
    pub fn is_confined_with(&self, other: &Self) -> bool {
        // Both must fit in a space that is no wider than the distance between iterations.
        let fit = |width: &Polynomial| {
            [(self, self), (self, other), (other, self), (other, other)].iter().all(|(a, b)| {
                let spare = a.end.minus(&b.low).and_then(|reach| width.minus(&reach));
                spare.and_then(|spare| spare.as_number()) >= Some(0)
            })
        };
        let backwards = || Polynomial::default().minus(&self.stride);
        self.stride == other.stride
            && (fit(&self.stride) || backwards().is_some_and(|width| fit(&width)))
    }
}

impl Scope<'_> {
    /// The accesses under `region` to memory that other threads could reach.
    pub fn references(&self, region: Region) -> Vec<Reference> {
        let mut found = Vec::new();
        self.collect(region, &mut found);
        found
    }

    /// The distance from the start of `induction` to the last index that it may reach.
    pub fn reach_of(&mut self, induction: InductionVariable) -> Option<Polynomial> {
        self.last_of(induction)?.minus(&self.polynomial(induction.start))
    }

    /// How many iterations the loop of `induction` has, if that is a constant.
    pub fn trip_count(&mut self, induction: InductionVariable) -> Option<i64> {
        let reach = self.reach_of(induction)?.as_number()?;
        if reach.signum() == -induction.step.signum() {
            return Some(0);
        }
        reach.checked_div(induction.step)?.checked_add(1)
    }

    /// How many bytes `address` moves in an iteration of the loop of `induction`.
    pub fn stride_of(
        &mut self,
        address: &Polynomial,
        induction: InductionVariable,
    ) -> Option<Polynomial> {
        address.split(induction.index)?.0.times(&induction.step.into())
    }

    /// The distance vector: how many iterations of each loop of `inductions` it takes the address
    /// `from` to reach `to`. For `a[i][j]` and `a[i + 2][j - 1]` it is 2 and -1.
    ///
    /// Of several, this is the one that keeps the inner subscripts nearest.
    pub fn distances(
        &mut self,
        from: &Polynomial,
        to: &Polynomial,
        inductions: &[InductionVariable],
    ) -> Option<Vec<i64>> {
        let stride_of = |&induction| self.stride_of(from, induction);
        let strides: Vec<Polynomial> = inductions.iter().map(stride_of).collect::<Option<_>>()?;
        let mut order: Vec<usize> = (0..strides.len()).collect();
        order.sort_by_key(|&position| strides[position].magnitude());
        let (mut rest, mut distances) = (to.minus(from)?, vec![0; strides.len()]);
        for position in order.into_iter().rev() {
            let distance = rest.nearest_multiple(&strides[position]).unwrap_or(0);
            rest = rest.plus_multiple(&strides[position], distance.checked_neg()?)?;
            distances[position] = distance;
        }
        (rest.as_number() == Some(0)).then_some(distances)
    }

    /// The induction variables of the scope's loops that are in range in `block`, innermost first.
    pub fn inductions(&self, block: Block) -> Vec<InductionVariable> {
        let around = self.analyses.loops(self.module).inductions(block);
        around.filter(|induction| self.defines(induction.index)).collect()
    }

    /// Whether different iterations of the loop of `carrier` make the two meet, to all appearances.
    pub fn is_carried(
        &mut self,
        write: &Reference,
        other: &Reference,
        carrier: InductionVariable,
    ) -> bool {
        let (Some((from, _)), Some((to, _))) = (write.access.exact, other.access.exact) else {
            return false;
        };
        let (from, to) = (self.polynomial(from), self.polynomial(to));
        let inductions = self.inductions(write.block);
        let is_known = |value| {
            inductions.iter().any(|it| it.index == value) || self.invariant(value).is_some()
        };
        if from.values().all(is_known) && !from.values().any(|value| value == carrier.index) {
            return true;
        }
        let Some(distances) = self.distances(&from, &to, &inductions) else { return false };
        let mut pairs = inductions.iter().zip(distances);
        pairs.any(|(it, distance)| it.index == carrier.index && self.is_within(carrier, distance))
    }

    /// Whether the loop of `induction` has two iterations that are `distance` apart, to all appearances.
    pub fn is_within(&mut self, induction: InductionVariable, distance: i64) -> bool {
        let most = self.trip_count(induction).map_or(MOST_BLIND_DISTANCE, |trips| trips - 1);
        (1..=most).contains(&distance.saturating_abs())
    }

    /// What `reference` accesses in each iteration of the loop `carrier`, over all iterations of
    /// the loops inside that, and while the indices in `fixed` stand still.
    pub fn access_range(
        &mut self,
        reference: &Reference,
        carrier: LoopId,
        fixed: &[Value],
    ) -> Option<AccessRange> {
        let (loops, (address, size)) = (self.analyses.loops(self.module), reference.access.exact?);
        let mut low = self.polynomial(address);
        let mut end = low.plus(&i64::try_from(size).ok()?.into())?;
        let mut trip_counts = Vec::new();
        let inner = loops.around(reference.block).take_while(|&id| id != carrier);
        for induction in inner.filter_map(|id| loops.induction_in(id, reference.block)) {
            let (first, last) = (self.polynomial(induction.start), self.last_of(induction)?);
            trip_counts
                .push(last.minus(&first)?.times(&induction.step.signum().into())?.plus(&1.into())?);
            let (least, most) = if induction.step > 0 { (first, last) } else { (last, first) };
            for (bound, rising, falling) in [(&mut low, &least, &most), (&mut end, &most, &least)] {
                let sign = self.sign_of(&bound.split(induction.index)?.0)?;
                *bound =
                    bound.substitute(induction.index, if sign >= 0 { rising } else { falling })?;
            }
        }

        let induction = loops[carrier].induction?;
        let (start, stride) = (self.polynomial(induction.start), self.stride_of(&low, induction)?);
        if self.stride_of(&end, induction)? != stride {
            return None;
        }
        let range = AccessRange {
            low: self.without_clamps(low.substitute(induction.index, &start)?, &trip_counts)?,
            end: self.without_clamps(end.substitute(induction.index, &start)?, &trip_counts)?,
            stride: self.without_clamps(stride, &trip_counts)?,
        };
        let mut values =
            [&range.low, &range.end, &range.stride].into_iter().flat_map(Polynomial::values);
        let is_steady =
            values.all(|value| fixed.contains(&value) || self.invariant(value).is_some());
        drop(values);
        is_steady.then_some(range)
    }

    /// Whether no iteration of the loop that this scope is accesses what another one writes.
    pub fn has_independent_iterations(&mut self) -> bool {
        let (module, construct) = (self.module, self.insts[0]);
        let Op::Loop(nest) = &module[construct].op else { return false };
        let harmless = Effects::READS | Effects::CALLS | Effects::TEAM;
        let body = self.memory.footprint(module, module.nested_insts(nest.body));
        if !harmless.contains(body.effects) {
            return false;
        }
        let (references, loops) = (self.references(nest.body), self.analyses.loops(module));
        let indices: Vec<Value> = nest.dimensions.iter().map(|it| it.index.0).collect();
        // Two iterations first differ in some dimension, and then anyhow in those inside it.
        (0..indices.len()).all(|depth| {
            let carrier = loops.of_dimension(construct, depth);
            let unproved = self.unproved_pairs(&references, carrier, &indices[..depth]);
            unproved.is_some_and(|pairs| pairs.is_empty())
        })
    }

    /// Each write, with each access that it may meet in another iteration of `carrier`, while the
    /// indices in `fixed` stand still. None if there are too many `references`.
    pub fn unproved_pairs<'r>(
        &mut self,
        references: &'r [Reference],
        carrier: LoopId,
        fixed: &[Value],
    ) -> Option<Vec<[&'r Reference; 2]>> {
        let shared: Vec<&Reference> =
            references.iter().filter(|it| !self.owns(it.access.root)).collect();
        if shared.len() > MOST_REFERENCES {
            return None;
        }
        let ranges: Vec<_> =
            shared.iter().map(|it| self.access_range(it, carrier, fixed)).collect();
        let mut pairs = Vec::new();
        for (&write, written) in shared.iter().zip(&ranges).filter(|(it, _)| it.access.writes) {
            for (&other, accessed) in shared.iter().zip(&ranges) {
                let is_confined = match (written, accessed) {
                    (Some(written), Some(accessed)) => written.is_confined_with(accessed),
                    _ => false,
                };
                if !is_confined && self.memory.may_alias(self.module, &write.access, &other.access)
                {
                    pairs.push([write, other]);
                }
            }
        }
        Some(pairs)
    }

    /// An array's extent is `smax(n, 0)`. That is just `n` where a running loop shows it is positive.
    fn without_clamps(
        &mut self,
        mut polynomial: Polynomial,
        positives: &[Polynomial],
    ) -> Option<Polynomial> {
        for value in polynomial.values().collect::<Vec<_>>() {
            if let Some(number) = self.clamped(value).map(|number| self.polynomial(number))
                && positives
                    .iter()
                    .any(|positive| number.minus(positive).and_then(|it| it.as_number()) >= Some(0))
            {
                polynomial = polynomial.substitute(value, &number)?;
            }
        }
        Some(polynomial)
    }

    fn clamped(&self, value: Value) -> Option<Value> {
        match *self.module.defining_op(value)? {
            Op::Binary { op: BinaryOp::Smax, lhs, rhs, .. }
                if self.module.as_int(rhs) == Some(0) =>
            {
                Some(lhs)
            }
            _ => None,
        }
    }

    /// 1 if `polynomial` is never negative, or -1 if it is never positive.
    fn sign_of(&self, polynomial: &Polynomial) -> Option<i64> {
        let sign = polynomial.coefficients().next().map_or(1, i64::signum);
        let agrees = polynomial.coefficients().all(|coefficient| coefficient.signum() == sign);
        (agrees && polynomial.values().all(|value| self.clamped(value).is_some())).then_some(sign)
    }

    /// The last index that `induction` may reach.
    pub fn last_of(&mut self, induction: InductionVariable) -> Option<Polynomial> {
        match induction.end {
            End::At(Bound::Inclusive, end) => Some(self.polynomial(end)),
            End::At(Bound::Exclusive, end) => {
                self.polynomial(end).minus(&induction.step.signum().into())
            }
            End::After { trips } => {
                let steps = self.polynomial(trips).minus(&1.into())?;
                self.polynomial(induction.start).plus_multiple(&steps, induction.step)
            }
        }
    }

    fn collect(&self, region: Region, found: &mut Vec<Reference>) {
        let module = self.module;
        for &block in &module[region].blocks {
            for &inst in &module[block].insts {
                self.memory.accesses(module, inst, |access| {
                    if !self.owns(access.root) || self.memory.escapes(access.root) {
                        found.push(Reference { access, inst, block });
                    }
                });
                if module[inst].op.is_construct() {
                    module[inst]
                        .op
                        .regions()
                        .into_iter()
                        .for_each(|inner| self.collect(inner, found));
                }
            }
        }
    }
}
