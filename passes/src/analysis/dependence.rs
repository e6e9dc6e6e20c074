//! Whether different iterations of a loop can touch the same bytes.

use omplower_ir::{BinaryOp, Bound, Cfg, Dimension, Inst, Module, Op, Region, Symbol, Value, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use super::counters::End;
use super::{Behaviour, Calls, Counter, Counters, Memory, Polynomial, Scope, Touch};

/// A loop with more accesses to shared memory than this is not examined pair by pair.
const MOST_REFERENCES: usize = 256;

/// An access, with the counted loops around it.
#[derive(Clone)]
pub(crate) struct Reference {
    pub touch: Touch,
    counters: Counters,
}

impl Reference {
    /// An access that is in no counted loop.
    pub fn plain(touch: Touch) -> Self {
        Self { touch, counters: Counters::default() }
    }
}

impl Scope<'_> {
    /// The accesses in `region` to memory that this scope does not own, unless they are too many.
    pub fn references(&self, region: Region) -> Option<Vec<Reference>> {
        let mut found = Vec::new();
        self.collect(region, &Counters::default(), &mut found)?;
        Some(found)
    }

    /// The step of `dimension`, if it is a constant.
    pub fn step_of(&self, dimension: Dimension) -> Option<i64> {
        dimension.step.map_or(Some(1), |step| self.module.as_int(step)?.try_into().ok())
    }

    /// The distance from the start of `dimension` to the last index that it may reach.
    pub fn reach_of(&mut self, dimension: Dimension) -> Option<Polynomial> {
        let counter = self.counter_of(dimension)?;
        self.last_of(counter)?.minus(&self.polynomial(counter.start))
    }

    /// What `reference` touches in each iteration of `dimension`, while those in `fixed` stand still.
    pub fn slab(
        &mut self,
        reference: &Reference,
        dimension: Dimension,
        fixed: &[Value],
    ) -> Option<Slab> {
        let (address, size) = reference.touch.exact?;
        let mut low = self.polynomial(address);
        let mut end = low.plus(&i64::try_from(size).ok()?.into())?;
        let mut positives = Vec::new();
        for counter in reference.counters.iter() {
            let (first, last) = (self.polynomial(counter.start), self.last_of(counter)?);
            positives
                .push(last.minus(&first)?.times(&counter.step.signum().into())?.plus(&1.into())?);
            let (least, most) = if counter.step > 0 { (first, last) } else { (last, first) };
            for (bound, rising, falling) in [(&mut low, &least, &most), (&mut end, &most, &least)] {
                let sign = self.sign_of(&bound.split(counter.index)?.0)?;
                *bound =
                    bound.substitute(counter.index, if sign >= 0 { rising } else { falling })?;
            }
        }
        let (start, step) = (self.polynomial(dimension.start), self.step_of(dimension)?);
        let (slope, end_slope) = (low.split(dimension.index.0)?.0, end.split(dimension.index.0)?.0);
        let parts = [
            low.substitute(dimension.index.0, &start)?,
            end.substitute(dimension.index.0, &start)?,
            slope.times(&step.into())?,
        ];
        let [low, end, pitch] = parts.map(|part| self.without_clamps(part, &positives));
        let slab = Slab { low: low?, end: end?, pitch: pitch? };
        let is_steady = |value| fixed.contains(&value) || self.invariant(value).is_some();
        let is_steady = [&slab.low, &slab.end, &slab.pitch]
            .into_iter()
            .flat_map(Polynomial::values)
            .all(is_steady);
        (is_steady && slope == end_slope).then_some(slab)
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

    fn last_of(&mut self, counter: Counter) -> Option<Polynomial> {
        match counter.end {
            End::At(Bound::Inclusive, end) => Some(self.polynomial(end)),
            End::At(Bound::Exclusive, end) => {
                self.polynomial(end).minus(&counter.step.signum().into())
            }
            End::After { trips } => {
                let steps = self.polynomial(trips).minus(&1.into())?;
                self.polynomial(counter.start).plus_multiple(&steps, counter.step)
            }
        }
    }

    fn counter_of(&self, dimension: Dimension) -> Option<Counter> {
        let Dimension { index, start, bound, end, .. } = dimension;
        Some(Counter {
            index: index.0,
            start,
            step: self.step_of(dimension)?,
            end: End::At(bound, end),
        })
    }

    fn collect(&self, region: Region, outer: &Counters, found: &mut Vec<Reference>) -> Option<()> {
        let (module, cfg) = (self.module, Cfg::new(self.module, region));
        for (&block, counters) in cfg.blocks().iter().zip(outer.by_block(module, &cfg)) {
            for &inst in &module[block].insts {
                self.memory.touches(module, inst, |touch| {
                    if !self.owns(touch.root) || self.memory.escapes(touch.root) {
                        found.push(Reference { touch, counters: counters.clone() });
                    }
                });
                let op = &module[inst].op;
                let dimensions = if let Op::Loop(nest) = op { &nest.dimensions[..] } else { &[] };
                let inner = dimensions
                    .iter()
                    .fold(counters.clone(), |all, &it| all.with(self.counter_of(it)));
                for region in if op.is_construct() { op.regions() } else { Vec::new() } {
                    self.collect(region, &inner, found)?;
                }
                if found.len() > MOST_REFERENCES {
                    return None;
                }
            }
        }
        Some(())
    }

    /// Whether no iteration of the loop that this scope is touches what another one writes.
    fn is_independent(&mut self, inst: Inst) -> bool {
        let Op::Loop(nest) = &self.module[inst].op else { return false };
        let harmless = Behaviour::READS | Behaviour::CALLS | Behaviour::TEAM;
        let body = self.memory.footprint(self.module, self.module.nested_insts(nest.body));
        let Some(references) =
            self.references(nest.body).filter(|_| harmless.contains(body.behaviour))
        else {
            return false;
        };
        let indices: Vec<Value> =
            nest.dimensions.iter().map(|dimension| dimension.index.0).collect();
        let is_apart = |this: &mut Self, a: &Reference, b: &Reference| {
            // Two iterations first differ in some dimension, and then anyhow in those inside it.
            (0..indices.len()).all(|depth| {
                let [a, b] = [a, b].map(|reference| {
                    let inner = nest.dimensions[depth + 1..].iter().map(|&it| this.counter_of(it));
                    let own: Vec<Counter> = reference.counters.iter().collect();
                    let all = inner.chain(own.into_iter().rev().map(Some));
                    let counters = all.fold(Counters::default(), |all, it| all.with(it));
                    this.slab(
                        &Reference { counters, ..*reference },
                        nest.dimensions[depth],
                        &indices[..depth],
                    )
                });
                a.zip(b).is_some_and(|(a, b)| a.is_confined_with(&b))
            })
        };
        let shared: Vec<&Reference> =
            references.iter().filter(|it| !self.owns(it.touch.root)).collect();
        shared.iter().filter(|a| a.touch.writes).all(|a| {
            shared.iter().all(|b| {
                !self.memory.may_alias(self.module, &a.touch, &b.touch) || is_apart(self, a, b)
            })
        })
    }
}

/// The bytes that an access touches in iteration `n`: from `low` to `end`, plus `n * pitch`.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Slab {
    low: Polynomial,
    end: Polynomial,
    pitch: Polynomial,
}

impl Slab {
    /// Whether the two touch the same bytes only in iterations of the same number.
    pub fn is_confined_with(&self, other: &Self) -> bool {
        // Both must fit in a space that is no wider than the distance between iterations.
        let fit = |width: &Polynomial| {
            [(self, self), (self, other), (other, self), (other, other)].iter().all(|(a, b)| {
                let spare = a.end.minus(&b.low).and_then(|reach| width.minus(&reach));
                spare.and_then(|spare| spare.as_number()) >= Some(0)
            })
        };
        let backwards = || Polynomial::default().minus(&self.pitch);
        self.pitch == other.pitch
            && (fit(&self.pitch) || backwards().is_some_and(|width| fit(&width)))
    }
}

/// The loops of `function` whose iterations are independent, given their copies and reductions.
///
/// It simplifies the function first, which need not have been normalised.
pub(crate) fn independent_loops(
    module: &mut Module,
    calls: &Calls,
    function: Symbol,
) -> FxHashSet<Inst> {
    let Some(body) = module.function(function).and_then(|function| function.body) else {
        return FxHashSet::default();
    };
    crate::simplify::simplify_function(module, calls, function, body);
    let memory = Memory::new(module, calls, function);
    reuse_entry_loads(module, &memory, body);
    let loops = module
        .nested_insts(body)
        .into_iter()
        .filter(|&inst| matches!(module[inst].op, Op::Loop(_)));
    loops.filter(|&inst| Scope::new(module, &memory, inst).is_independent(inst)).collect()
}

/// Replaces the loads that repeat one of the entry block, of memory that nothing in `body` writes.
///
/// An array's extent and the bound of the loop over it are then the same value.
fn reuse_entry_loads(module: &mut Module, memory: &Memory, body: Region) {
    let insts = module.nested_insts(body);
    let footprint = memory.footprint(module, insts.iter().copied());
    let in_entry: FxHashSet<Inst> = module[module.entry(body)].insts.iter().copied().collect();
    let mut known = FxHashMap::default();
    for &inst in &insts {
        let (&Op::Load { ty, address, access }, Some(value)) =
            (&module[inst].op, module[inst].result)
        else {
            continue;
        };
        let root = memory.root(module, address);
        let is_fixed = memory.is_exclusive(root)
            && !access.volatile
            && access.atomic.is_none()
            && !footprint.may_write(module, memory, &Touch::reading(root, access));
        match known.get(&(ty, address)) {
            Some(&earlier) if is_fixed => module.replace_value(value, earlier),
            None if is_fixed && in_entry.contains(&inst) => _ = known.insert((ty, address), value),
            _ => {}
        }
    }
    insts.into_iter().for_each(|inst| module.settle_inst(inst));
}
