//! Finds races between parts of a parallel region that no barrier separates: what follows `nowait`
//! or `masked`, what comes before a `single`, and sections.

use omplower_ir::{
    Block, Clause, ClauseKind, Code, Directive, Effects, Inst, Loop, Op, Region, ScheduleKind,
    Value, Walk, key,
};

use super::Checker;
use super::certain::{CertainAccess, Concurrent, Kind, MOST_ACCESSES, Outside, orders};
use super::dependences::Progression;
use super::races::{is_shared_out, shared_dimensions};
use crate::analysis::{InductionVariable, LoopKind, Polynomial, Scope};

/// With unknown trip counts, a longer distance between two loops may be that between two halves.
const MOST_BLIND_DISTANCE: u64 = 2;

/// Who makes an access.
enum Runner {
    All,
    First,
    One,
    /// Some thread or other, as it finishes a reduction or the last iteration.
    Finisher,
    Iterations {
        places: Progression,
        is_dynamic: bool,
    },
}

struct Made {
    access: CertainAccess,
    runner: Runner,
    /// For iterations, that of the first.
    place: Polynomial,
}

/// Goes through a parallel region.
struct Phase<'a> {
    region: Concurrent<'a, 'a>,
    /// The same, taking nothing on trust.
    team: Scope<'a>,
    since_barrier: Vec<Made>,
    may_hold_lock: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn phases(&mut self, body: Region, team: Inst) {
        let (module, analyses) = (self.module, self.analyses);
        let divides = |inst: &Inst| is_part(&module[*inst].op);
        let accesses = |inst: &Inst| matches!(module[*inst].op, Op::Load { .. }) || divides(inst);
        let has_sections = || module.insts(body).any(|inst| is_sections(&module[inst].op));
        let leaves_open = |inst: &Inst| accesses(inst) && !module[*inst].op.ends_in_barrier();
        let mut after_open = module.insts(body).skip_while(|inst| !leaves_open(inst)).skip(1);
        if !(module.insts(body).any(|it| divides(&it)) && after_open.any(|it| accesses(&it))
            || has_sections())
        {
            return;
        }

        let mut phase = Phase {
            region: Concurrent::new(Scope::new(module, analyses, team), Outside::Common),
            team: Scope::new(module, analyses, team),
            since_barrier: Vec::new(),
            may_hold_lock: false,
        };
        let cfg = analyses.cfg(module, body);
        let is_certain = phase.region.certain_blocks(body, &cfg);
        for (number, &block) in cfg.blocks().iter().enumerate() {
            if cfg.predecessors(number).iter().any(|&from| from >= number) {
                phase.since_barrier.clear();
            }
            for &inst in &module[block].insts {
                if is_certain[number] && !phase.may_hold_lock {
                    self.add_to_phase(&mut phase, block, inst);
                }
                phase.go_past(inst, is_certain[number]);
            }
        }
    }

    fn add_to_phase(&mut self, phase: &mut Phase<'a>, block: Block, inst: Inst) {
        let op = &self.module[inst].op;
        if op.clauses().any(|clause| *clause == Clause::CopyBarrier) {
            phase.since_barrier.clear();
        }
        let parts = match op {
            Op::Load { .. } => vec![phase.by_all(block, inst)],
            Op::Loop(nest) if is_sections(op) => phase.sections(inst, nest),
            _ if is_part(op) => vec![phase.part(block, inst)],
            _ => return,
        };
        for part in parts {
            let scope = &mut phase.region.scope;
            let mut pairs = part
                .iter()
                .flat_map(|it| phase.since_barrier.iter().map(move |earlier| (earlier, it)));
            if let Some((earlier, later)) =
                pairs.find(|(earlier, later)| race(scope, earlier, later))
            {
                let hint = if is_sections(op) {
                    "sections must be independent; join them into one"
                } else {
                    "put a barrier between the two, or remove a `nowait`"
                };
                self.warn_of_race(&later.access, &earlier.access, "thread", hint);
                phase.since_barrier.clear();
            }
            let room = MOST_ACCESSES.saturating_sub(phase.since_barrier.len());
            phase.since_barrier.extend(part.into_iter().take(room));
        }
    }

    /// Warns that nothing orders `access` after the `earlier` one of another thread or task.
    pub(super) fn warn_of_race(
        &mut self,
        access: &CertainAccess,
        earlier: &CertainAccess,
        who: &str,
        hint: &str,
    ) {
        let (name, verb, other_verb) =
            (self.name_of(access.address), access.verb(), earlier.verb());
        let message = format!("data race: this {verb} {name} while another {who} {other_verb} it");
        let note = format!("the other {who} {other_verb} it here");
        let warning = self.warning(Code::DataRace, access.inst, message).hint(hint);
        self.found.push(warning.note(self.location(earlier.inst), note));
    }
}

impl Phase<'_> {
    fn go_past(&mut self, inst: Inst, is_certain: bool) {
        let Scope { module, analyses, .. } = self.team;
        let op = &module[inst].op;
        let mut effects = analyses.calls.effects(module, op);
        if op.is_construct() {
            effects.remove(Effects::TEAM);
            for inner in op.regions().into_iter().flat_map(|region| module.nested_insts(region)) {
                effects |= analyses.calls.effects(module, &module[inner].op);
            }
        }
        if op.ends_in_barrier() || effects.intersects(Effects::SYNCHRONISES) {
            self.since_barrier.clear();
        }
        if op.ends_in_barrier() && is_certain {
            self.may_hold_lock = false;
        } else if effects.contains(Effects::ORDERS) {
            self.may_hold_lock = true;
        }
    }

    fn by_all(&mut self, block: Block, load: Inst) -> Vec<Made> {
        let mut accesses = self.region.accesses_of(block, &[load]);
        accesses.retain(|access| self.team.invariant(access.address).is_some());
        accesses.into_iter().filter_map(|access| self.fixed(access, Runner::All)).collect()
    }

    /// The accesses of a worksharing or `masked` construct.
    fn part(&mut self, block: Block, construct: Inst) -> Vec<Made> {
        let Scope { module, analyses, .. } = self.team;
        let op = &module[construct].op;
        let mut inside = Concurrent::new(
            Scope::new(module, analyses, construct),
            Outside::OfTeam(&mut self.team),
        );
        if matches!(op, Op::Loop(nest) if !is_shared_out(&mut inside.scope, nest)) {
            return Vec::new();
        }
        let accesses = inside.certain_accesses();
        let mut made: Vec<Made> = Vec::new();
        for access in accesses {
            made.extend(match op {
                Op::Loop(nest) => self.by_iterations(access, nest),
                _ if op.has(Directive::Masked) => self.fixed(access, Runner::First),
                _ => self.fixed(access, Runner::One),
            });
        }
        for clause in op.clauses() {
            if let Clause::Reduction(_) | Clause::Lastprivate(_) = clause
                && let Some(address) = clause.binding().map(|binding| binding.original.address)
                && self.team.invariant(address).is_some()
            {
                let place = Polynomial::default();
                let access =
                    CertainAccess { inst: construct, address, kind: Kind::Update, place, block };
                made.extend(self.fixed(access, Runner::Finisher));
            }
        }
        made
    }

    /// The accesses with which each section starts.
    fn sections(&mut self, construct: Inst, nest: &Loop) -> Vec<Vec<Made>> {
        let Scope { module, analyses, .. } = self.team;
        let Some(Op::Switch { cases, .. }) = module.terminator(module.entry(nest.body)) else {
            return Vec::new();
        };
        let mut inside = Concurrent::new(
            Scope::new(module, analyses, construct),
            Outside::OfTeam(&mut self.team),
        );
        let cfg = analyses.cfg(module, nest.body);
        let next = |&block: &Block| match module.terminator(block)? {
            _ if module[block].insts.iter().any(|&it| orders(module, &analyses.calls, it, 0)) => {
                None
            }
            Op::Jump { to, .. } if cfg.predecessors(cfg.number(to.block)?).len() == 1 => {
                Some(to.block)
            }
            _ => None,
        };
        let mut sections: Vec<Vec<CertainAccess>> = Vec::new();
        for case in cases {
            let blocks = std::iter::successors(Some(case.to.block), next);
            sections
                .push(blocks.flat_map(|it| inside.accesses_of(it, &module[it].insts)).collect());
        }
        let mut by_one = |accesses: Vec<CertainAccess>| {
            accesses.into_iter().filter_map(|it| self.fixed(it, Runner::One)).collect()
        };
        sections.into_iter().map(&mut by_one).collect()
    }

    fn fixed(&mut self, access: CertainAccess, runner: Runner) -> Option<Made> {
        let place = self.first_place(&access, None)?;
        self.region.scope.is_invariant(&place).then_some(Made { access, runner, place })
    }

    fn by_iterations(&mut self, access: CertainAccess, nest: &Loop) -> Option<Made> {
        let &[dimension] = shared_dimensions(nest) else { return None };
        let carrier = InductionVariable::of_dimension(self.team.module, dimension)?;
        let place = self.first_place(&access, Some(carrier.index))?;
        let scope = &mut self.region.scope;
        let places = Progression::of(scope, &place, carrier)?;
        if !scope.is_invariant(&places.first) || !scope.is_invariant(&places.stride) {
            return None;
        }
        let schedule = nest.levels[0].clauses.get(key::Schedule);
        let is_dynamic = schedule
            .is_some_and(|it| matches!(it.kind, ScheduleKind::Dynamic | ScheduleKind::Guided));
        let place = places.first.clone();
        Some(Made { access, runner: Runner::Iterations { places, is_dynamic }, place })
    }

    /// Where `access` is when the loops around it start, as far out as the one with the index `kept`.
    fn first_place(&mut self, access: &CertainAccess, kept: Option<Value>) -> Option<Polynomial> {
        let Scope { module, analyses, .. } = self.team;
        let scope = &mut self.region.scope;
        let mut place = scope.polynomial(access.address);
        // The loops of the region itself may have gone on between two accesses.
        let loops = analyses.loops(module);
        let body = module[self.team.insts[0]].op.regions()[0];
        let inner = loops.around(access.block).take_while(
            |&id| !matches!(loops[id].kind, LoopKind::Natural { region, .. } if region == body),
        );
        for induction in inner.filter_map(|id| loops.induction_in(id, access.block)) {
            if Some(induction.index) == kept || !scope.defines(induction.index) {
                break;
            }
            place = place.substitute(induction.index, &scope.polynomial(induction.start))?;
        }
        Some(place)
    }
}

/// Whether `op` gives its work to some of the team.
fn is_part(op: &Op) -> bool {
    match op {
        Op::Loop(nest) => {
            let level = &nest.levels[0];
            level.directive == Directive::For && !level.clauses.has(ClauseKind::Ordered)
        }
        Op::Construct(it) if it.directive == Directive::Masked => {
            !it.clauses.has(ClauseKind::Filter)
        }
        _ => op.has(Directive::Single),
    }
}

fn is_sections(op: &Op) -> bool {
    op.clauses().any(|clause| *clause == Clause::Origin(Directive::Sections))
}

/// Whether different threads may make the two accesses at one place.
fn race(scope: &mut Scope, earlier: &Made, later: &Made) -> bool {
    use Runner::{Finisher, First, Iterations};
    if !earlier.access.writes() && !later.access.writes() {
        return false;
    }
    match (&earlier.runner, &later.runner) {
        (First, First) | (Finisher, Finisher) => false,
        (Iterations { places, .. }, _) | (_, Iterations { places, .. }) if places.is_fixed() => {
            earlier.place == later.place
        }
        (
            Iterations { places: these, is_dynamic },
            Iterations { places: those, is_dynamic: too },
        ) => loops_race(scope, these, those, *is_dynamic || *too),
        // The element may be among the first thread's own.
        (Iterations { .. }, First) | (First, Iterations { .. }) => false,
        (Iterations { places, .. }, _) => places.reaches(scope, &later.place),
        (_, Iterations { places, .. }) => places.reaches(scope, &earlier.place),
        _ => earlier.place == later.place,
    }
}

/// Static schedules give iterations of the same number to the same thread.
fn loops_race(
    scope: &mut Scope,
    these: &Progression,
    those: &Progression,
    is_dynamic: bool,
) -> bool {
    if those.is_fixed() {
        return these.reaches(scope, &those.first);
    }
    let Some(distance) = these.number_at(&those.first) else { return false };
    if these.stride != those.stride {
        return false;
    }
    if distance == 0 {
        return is_dynamic;
    }
    let longer = if distance > 0 { these.carrier } else { those.carrier };
    if let Some(trips) = scope.trip_count(longer) {
        return distance.saturating_abs() < trips;
    }
    let reaches = scope.reach_of(these.carrier).zip(scope.reach_of(those.carrier));
    let are_alike = reaches.and_then(|(a, b)| a.minus(&b)?.as_number()).is_some();
    are_alike && distance.unsigned_abs() <= MOST_BLIND_DISTANCE
}
