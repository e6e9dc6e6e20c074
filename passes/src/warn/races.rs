//! Finds races that happen whenever two threads run a region, or share a loop.
//!
//! Only accesses that every thread or iteration makes count, and only up to the first thing that
//! could order the threads, such as a call that might take a lock.

use omplower_ir::{
    Cfg, ClauseKind, Code, Diagnostic, Dimension, Directive, Inst, Loop, Module, Op, Region, Value,
    ValueDef, Walk, key,
};
use rustc_hash::FxHashSet;

use super::Checker;
use crate::analysis::{Behaviour, Polynomial, Root, Scope, is_pure, natural_loops};

/// With an unknown trip count, a longer distance may be that to another column of the array.
const MOST_BLIND_DISTANCE: i64 = 8;
/// How many certain accesses of one region are compared.
const MOST_ACCESSES: usize = 128;
/// How many blocks an inner loop may have, and how many instructions a value may come from.
const MOST_STEPS: usize = 64;

/// A plain load or store of shared memory.
struct Access {
    inst: Inst,
    address: Value,
    /// What a store stores.
    stored: Option<Value>,
    place: Polynomial,
}

impl Checker<'_> {
    pub(super) fn races(&mut self, region: Region, team: Option<Inst>) {
        let module = self.module;
        let team_scope = team.map(|team| Scope::new(module, self.memory, team));
        // Outside any `parallel` that we can see, only globals are sure to be shared.
        let is_shared = |address: Value| {
            let root = self.memory.root(module, address);
            match (&team_scope, root) {
                (_, Root::Global(global)) => {
                    module.global(global).is_some_and(|global| !global.thread_local)
                }
                (Some(scope), _) => !scope.owns(root),
                (None, _) => false,
            }
        };
        let mut found = Vec::new();
        let stores =
            |region| module.insts(region).any(|inst| matches!(module[inst].op, Op::Store { .. }));
        if let Some(team) = team.filter(|_| stores(region)) {
            let mut scope = Scope::new(module, self.memory, team);
            let accesses = certain_accesses(&mut scope, region, is_shared);
            found.extend(self.scalar_races(&mut scope, &accesses, team, "thread"));
        }
        let mut may_hold_lock = false;
        for inst in module
            .reverse_postorder(region)
            .into_iter()
            .flat_map(|block| module[block].insts.iter().copied())
        {
            if let Op::Loop(nest) = &module[inst].op
                && let Some(level) = nest.level(Directive::For)
                && level.clauses.get(key::Origin) != Some(&Directive::Sections)
                && !(may_hold_lock && level.clauses.has(ClauseKind::Nowait))
            {
                let mut scope = Scope::new(module, self.memory, inst);
                let mut accesses = certain_accesses(&mut scope, nest.body, is_shared);
                // A pointer that the region has loaded or been given may be the thread's own.
                accesses.retain(|access| self.has_common_base(team_scope.as_ref(), access));
                if self.is_shared_out(&mut scope, nest) {
                    found.extend(self.scalar_races(&mut scope, &accesses, inst, "iteration"));
                    found.extend(self.carried_dependences(&mut scope, &accesses, nest));
                }
            }
            may_hold_lock |=
                self.memory.calls.of_op(module, &module[inst].op).contains(Behaviour::ORDERS);
        }
        self.found.extend(found);
    }

    /// Whether all that the address is made of comes from outside the team, or from the loop.
    fn has_common_base(&self, team: Option<&Scope>, access: &Access) -> bool {
        let mut is_common = true;
        visit_sources(self.module, access.address, |value| match self.module.defining_op(value) {
            _ if team.is_some_and(|team| !team.defines(value))
                || self.module.as_constant(value).is_some() =>
            {
                false
            }
            Some(op) if is_pure(op) || matches!(op, Op::Load { .. }) => true,
            None if self.module.ty(value).is_int() => false,
            _ => {
                is_common = false;
                false
            }
        });
        is_common
    }

    /// Whether two threads get iterations, unless the loop is too short for that by chance.
    fn is_shared_out(&self, scope: &mut Scope, nest: &Loop) -> bool {
        let clauses = nest.level(Directive::For).map(|level| &level.clauses);
        let chunk = clauses.and_then(|clauses| clauses.get(key::Schedule)?.chunk);
        let chunk = chunk.map_or(Some(1), |chunk| self.module.as_int(chunk));
        let trips = nest
            .dimensions
            .iter()
            .try_fold(1, |all: i64, &it| all.checked_mul(constant_trips(scope, it)?));
        chunk.is_some_and(|chunk| trips.is_none_or(|trips| i128::from(trips) > chunk))
    }

    /// Variables that every `unit` of `construct` both writes and reads.
    fn scalar_races(
        &self,
        scope: &mut Scope,
        accesses: &[Access],
        construct: Inst,
        unit: &str,
    ) -> Vec<Diagnostic> {
        let mut reported: Vec<&Polynomial> = Vec::new();
        let mut found = Vec::new();
        for (position, store) in accesses.iter().enumerate() {
            let Some(stored) = store
                .stored
                .filter(|_| scope.is_invariant(&store.place) && !reported.contains(&&store.place))
            else {
                continue;
            };
            let loads = |among: &[Access]| -> Vec<Value> {
                let here =
                    among.iter().filter(|load| load.stored.is_none() && load.place == store.place);
                here.filter_map(|load| self.module[load.inst].result).collect()
            };
            let (earlier, mut updates) = (loads(&accesses[..position]), false);
            visit_sources(self.module, stored, |value| {
                updates |= earlier.contains(&value);
                self.module.defining_op(value).is_some_and(is_pure)
            });
            let name = self.name_of(store.address);
            let (code, what, hint) = if updates {
                (
                    Code::MissingReduction,
                    "updates",
                    "name it in a `reduction` clause, or make the update `atomic`",
                )
            } else if !loads(&accesses[position..]).is_empty() && scope.invariant(stored).is_none()
            {
                (Code::MissingPrivate, "writes and then reads", "name it in a `private` clause")
            } else {
                continue;
            };
            reported.push(&store.place);
            let warning = self.warning(
                code,
                store.inst,
                format!("data race: every {unit} {what} {name}, which is shared"),
            );
            found.push(
                warning
                    .note(self.location(construct), "several threads run this at once")
                    .hint(hint),
            );
        }
        found
    }

    fn carried_dependences(
        &self,
        scope: &mut Scope,
        accesses: &[Access],
        nest: &Loop,
    ) -> Vec<Diagnostic> {
        let clauses = nest.levels.iter().map(|level| &level.clauses);
        let depth = clauses
            .clone()
            .find_map(|it| it.get(key::Collapse))
            .map_or(nest.dimensions.len(), |&it| it as usize);
        if clauses.clone().any(|clauses| clauses.has(ClauseKind::Ordered)) {
            return Vec::new();
        }
        let mut conflict_of = |store: &Access| {
            let others = accesses.iter().filter(|other| other.place != store.place);
            let mut pairs = others.flat_map(|other| {
                nest.dimensions[..depth].iter().map(move |&dimension| (other, dimension))
            });
            let (other, distance) =
                pairs.find_map(|(other, it)| Some((other, distance(scope, store, other, it)?)))?;
            let (verb, name) = (
                if other.stored.is_some() { "writes" } else { "reads" },
                self.name_of(store.address),
            );
            let (count, way) = (distance.abs(), if distance > 0 { "earlier" } else { "later" });
            let message = format!(
                "data race: this writes an element of {name} that the iteration {count} {way} {verb}"
            );
            let warning = self.warning(Code::LoopDependence, store.inst, message);
            let warning = warning
                .note(self.location(other.inst), format!("the other iteration {verb} it here"));
            Some(warning.hint(
                "the iterations of a parallel loop must be independent; write to a second array",
            ))
        };
        accesses
            .iter()
            .filter(|access| access.stored.is_some())
            .filter_map(&mut conflict_of)
            .collect()
    }

    fn name_of(&self, address: Value) -> String {
        let name = match self.memory.root(self.module, address) {
            Root::Slot(value) | Root::Restricted(value) => self.module.name(value),
            Root::Global(global) => Some(self.module[global].name()),
            Root::Unknown => self.module.name(address),
        };
        name.map_or("a variable".into(), |name| format!("`{name}`"))
    }
}

/// How many iterations before the one that makes `store` the same address is that of `other`.
fn distance(
    scope: &mut Scope,
    store: &Access,
    other: &Access,
    dimension: Dimension,
) -> Option<i64> {
    let (slope, rest) = store.place.split(dimension.index.0)?;
    let pitch = slope.times(&scope.step_of(dimension)?.into())?;
    let distance = other.place.minus(&store.place)?.ratio_to(&pitch)?;
    // What else varies must be the counter of a loop, which takes the same values each time.
    let is_steady =
        |value| scope.invariant(value).is_some() || scope.module.def(value) == ValueDef::Param;
    let repeats = slope.values().chain(rest.values()).all(is_steady);
    let most = constant_trips(scope, dimension).map_or(MOST_BLIND_DISTANCE, |trips| trips - 1);
    (repeats && distance.checked_abs()? <= most).then_some(distance)
}

fn constant_trips(scope: &mut Scope, dimension: Dimension) -> Option<i64> {
    let (reach, step) = (scope.reach_of(dimension)?.as_number()?, scope.step_of(dimension)?);
    if reach.signum() == -step.signum() { Some(0) } else { reach.checked_div(step)?.checked_add(1) }
}

/// The accesses that every run of `region` makes before anything can order it against another.
fn certain_accesses(
    scope: &mut Scope,
    region: Region,
    is_shared: impl Fn(Value) -> bool,
) -> Vec<Access> {
    let module = scope.module;
    let cfg = Cfg::new(module, region);
    let is_certain = certain_blocks(scope, &cfg);
    let mut accesses = Vec::new();
    for (number, &block) in cfg.blocks().iter().enumerate() {
        for &inst in &module[block].insts {
            let op = &module[inst].op;
            let orders = scope
                .memory
                .calls
                .of_op(module, op)
                .intersects(Behaviour::ORDERS | Behaviour::TEAM | Behaviour::TASKS);
            if orders
                || op.is_construct() && !op.regions().is_empty()
                || accesses.len() == MOST_ACCESSES
            {
                return accesses;
            }
            let (address, stored) = match *op {
                Op::Load { address, .. } => (address, None),
                Op::Store { value, address, .. } => (address, Some(value)),
                _ => continue,
            };
            if is_certain[number] && is_shared(address) {
                accesses.push(Access { inst, address, stored, place: scope.polynomial(address) });
            }
        }
    }
    accesses
}

/// The blocks on every path through a region, taking it that loops run if all threads' do alike.
fn certain_blocks(scope: &mut Scope, cfg: &Cfg) -> Vec<bool> {
    let module = scope.module;
    let mut is_certain = vec![false; cfg.blocks().len()];
    let mark_common_dominators = |is_certain: &mut Vec<bool>, ends: &[usize]| {
        let mut above = ends.first().copied();
        while let Some(block) = above.filter(|&block| !is_certain[block]) {
            is_certain[block] = ends.iter().all(|&end| cfg.dominates(block, end));
            above = (block > 0).then(|| cfg.immediate_dominator(block));
        }
    };
    let is_exit =
        |&number: &usize| module.terminator(cfg.blocks()[number]).is_some_and(Op::is_region_exit);
    let exits: Vec<usize> = (0..cfg.blocks().len()).filter(is_exit).take(MOST_STEPS).collect();
    if exits.len() < MOST_STEPS {
        mark_common_dominators(&mut is_certain, &exits);
    }
    for inner in natural_loops(cfg, MOST_STEPS) {
        let header = cfg.blocks()[inner.header];
        let Some(&Op::Branch { condition, .. }) = module.terminator(header) else { continue };
        let entries =
            cfg.predecessors(inner.header).iter().filter(|from| !inner.latches.contains(from));
        let edges =
            entries.filter_map(|&from| module.terminator(cfg.blocks()[from])).flat_map(Op::edges);
        let starts: Vec<&[Value]> =
            edges.filter(|edge| edge.block == header).map(|edge| &edge.args[..]).collect();
        let mut is_alike = matches!(module.defining_op(condition), Some(Op::Icmp { .. }));
        module.defining_op(condition).into_iter().for_each(|test| {
            test.each_use(|operand| {
                let position = module[header].params.iter().position(|&param| param == operand);
                let mut first_values =
                    starts.iter().map(|args| position.map_or(operand, |position| args[position]));
                is_alike &= first_values.all(|value| scope.invariant(value).is_some());
            });
        });
        if is_certain[inner.header] && is_alike {
            mark_common_dominators(&mut is_certain, &inner.latches);
        }
    }
    is_certain
}

/// Calls `visit` on `value`, and wherever it gives true, on the operands in turn.
fn visit_sources(module: &Module, value: Value, mut visit: impl FnMut(Value) -> bool) {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop().filter(|_| seen.len() < MOST_STEPS) {
        if seen.insert(value) && visit(value) {
            module
                .defining_op(value)
                .into_iter()
                .for_each(|op| op.each_use(|operand| pending.push(operand)));
        }
    }
}
