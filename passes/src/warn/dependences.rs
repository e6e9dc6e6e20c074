//! Finds the dependences that a parallel or simd loop is sure to carry.

use omplower_ir::{ClauseKind, Code, Loop, Value, key};

use super::Checker;
use super::certain::CertainAccess;
use super::races::{Unit, shared_dimensions};
use crate::analysis::{InductionVariable, Polynomial, Scope};

/// Where the strides of two accesses differ, so many iterations of one are tried.
const MOST_TRIES: i64 = 4;

/// Which iteration accesses what a given one writes.
#[derive(Clone, Copy)]
enum Other {
    /// The one so many before it. For one after it, this is negative.
    Before(i64),
    /// One at no fixed distance.
    Some,
}

impl Checker<'_> {
    pub(super) fn carried_dependences(
        &mut self,
        scope: &mut Scope,
        accesses: &[CertainAccess],
        nest: &Loop,
        unit: Unit,
    ) {
        let clauses = &nest.levels[0].clauses;
        let shared = shared_dimensions(nest).iter();
        let carriers: Vec<_> =
            shared.filter_map(|&it| InductionVariable::of_dimension(self.module, it)).collect();
        if nest.levels.iter().any(|level| level.clauses.has(ClauseKind::Ordered))
            || unit == Unit::Lane && nest.dimensions.len() > 1
        {
            return;
        }
        let lanes = clauses.get(key::Safelen).map_or(u64::MAX, |&length| u64::from(length));
        for (position, write) in accesses.iter().enumerate().filter(|(_, it)| it.writes()) {
            let race_with = |(other_position, access): (usize, &'_ CertainAccess)| {
                let other = sure_dependence(scope, write, access, &carriers)?;
                // Lanes keep a dependence that runs the same way as the instructions do.
                let breaks_lanes = matches!(other, Other::Before(distance)
                    if distance.unsigned_abs() < lanes && (distance > 0) == (other_position > position));
                (unit != Unit::Lane || breaks_lanes).then_some((other_position, other))
            };
            if let Some((position, other)) = accesses.iter().enumerate().find_map(race_with) {
                self.warn_of_dependence(write, &accesses[position], other, unit);
            }
        }
    }

    fn warn_of_dependence(
        &mut self,
        write: &CertainAccess,
        access: &CertainAccess,
        other: Other,
        unit: Unit,
    ) {
        let (name, verb) = (self.name_of(write.address), access.verb());
        let who = match other {
            Other::Before(distance @ 1..) => format!("the iteration {distance} earlier"),
            Other::Before(distance) => format!("the iteration {} later", distance.unsigned_abs()),
            Other::Some => "another iteration".to_owned(),
        };
        let (trouble, hint) = if unit == Unit::Lane {
            (
                "lanes out of order",
                "give the loop a `safelen` of at most that distance, or drop `simd`",
            )
        } else {
            (
                "data race",
                "the iterations of a parallel loop must be independent; write to a second array",
            )
        };
        let message = format!("{trouble}: this writes an element of {name} that {who} {verb}");
        let warning = self.warning(Code::LoopDependence, write.inst, message).hint(hint);
        self.found.push(
            warning.note(self.location(access.inst), format!("the other iteration {verb} it here")),
        );
    }
}

/// The other iteration of the `carriers` in which `access` is at the place of `write`.
fn sure_dependence(
    scope: &mut Scope,
    write: &CertainAccess,
    access: &CertainAccess,
    carriers: &[InductionVariable],
) -> Option<Other> {
    if write.place == access.place {
        return None;
    }
    // What else varies must be the index of a loop, which takes the same values each time.
    let around: Vec<_> = scope.analyses.loops(scope.module).inductions(write.block).collect();
    let is_steady = |value: Value| {
        around.iter().any(|it| it.index == value) || scope.invariant(value).is_some()
    };
    if !write.place.values().chain(access.place.values()).all(is_steady) {
        return None;
    }
    match (scope.distances(&write.place, &access.place, &around), carriers) {
        (Some(distances), _) => {
            let is_number = access.place.minus(&write.place)?.as_number().is_some();
            let mut carried = None;
            for (&induction, distance) in around.iter().zip(distances).filter(|&(_, it)| it != 0) {
                // A loop that fills a halo is as long as the distance, and never reaches it.
                let may_fill_halo =
                    distance.unsigned_abs() > 1 && scope.trip_count(induction).is_none();
                if !scope.defines(induction.index)
                    || may_fill_halo
                    || !scope.is_within(induction, distance)
                {
                    return None;
                }
                if carriers.iter().any(|it| it.index == induction.index) {
                    carried = Some(Other::Before(distance));
                } else if is_number && scope.trip_count(induction).is_none() {
                    // The inner loop may cover only a part of the space between two rows.
                    return None;
                }
            }
            carried
        }
        (None, &[carrier]) => meets_at_another_stride(scope, write, access, carrier),
        (None, _) => None,
    }
}

/// As `a(2*i)` meets `a(i)`, and `a(i)` meets `a(1)`.
fn meets_at_another_stride(
    scope: &mut Scope,
    write: &CertainAccess,
    access: &CertainAccess,
    carrier: InductionVariable,
) -> Option<Other> {
    let [written, accessed] = [write, access].map(|it| Progression::of(scope, &it.place, carrier));
    let (written, accessed) = (written?, accessed?);
    if written.stride == accessed.stride {
        return None;
    }
    let meets = match (written.is_fixed(), accessed.is_fixed()) {
        (true, _) => accessed.reaches(scope, &written.first),
        (_, true) => written.reaches(scope, &accessed.first),
        _ => (0..MOST_TRIES).any(|number| {
            let other = written.at(number).and_then(|place| accessed.number_at(&place));
            let mut runs = |number| number == 0 || number > 0 && scope.is_within(carrier, number);
            other.is_some_and(|other| other != number && runs(number) && runs(other))
        }),
    };
    meets.then_some(Other::Some)
}

/// The places of an access in the iterations of one loop.
pub(super) struct Progression {
    pub first: Polynomial,
    pub stride: Polynomial,
    pub carrier: InductionVariable,
}

impl Progression {
    pub fn of(scope: &mut Scope, place: &Polynomial, carrier: InductionVariable) -> Option<Self> {
        let first = place.substitute(carrier.index, &scope.polynomial(carrier.start))?;
        Some(Self { first, stride: scope.stride_of(place, carrier)?, carrier })
    }

    pub fn is_fixed(&self) -> bool {
        self.stride.as_number() == Some(0)
    }

    /// The number of the iteration that would be at `place`, if the loop were long enough.
    pub fn number_at(&self, place: &Polynomial) -> Option<i64> {
        place.minus(&self.first)?.ratio_to(&self.stride)
    }

    /// Whether some iteration is sure to be at `place`: the first, the last or a numbered one.
    pub fn reaches(&self, scope: &mut Scope, place: &Polynomial) -> bool {
        if let Some(number) = self.number_at(place) {
            return (0..scope.trip_count(self.carrier).unwrap_or(1)).contains(&number);
        }
        let steps = scope.reach_of(self.carrier).filter(|_| self.carrier.step == 1);
        let last = steps.and_then(|steps| self.first.plus(&steps.times(&self.stride)?));
        last.as_ref() == Some(place)
    }

    fn at(&self, number: i64) -> Option<Polynomial> {
        self.first.plus_multiple(&self.stride, number)
    }
}
