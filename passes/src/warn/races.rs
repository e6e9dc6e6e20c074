//! Finds races that happen whenever two threads run a region, or share a loop.

use omplower_ir::{
    BinaryOp, CastOp, ClauseKind, Code, Dimension, Directive, Effects, Inst, Loop, Module, Op,
    Region, Value, Walk, key,
};

use super::certain::{CertainAccess, Concurrent, comes_from};
use super::{Checker, is_thread_number};
use crate::analysis::{InductionVariable, Memory, Polynomial, Scope};
use crate::findings::variable_name;

/// With an unknown trip count, a longer distance may be that to another column of the array.
const MOST_BLIND_DISTANCE: i64 = 8;
/// How far back from an address its index is sought.
const MOST_STEPS: usize = 16;
/// A loop with more stores than this gets the full analysis at once.
const MOST_QUICK_STORES: usize = 8;

impl Checker<'_> {
    pub(super) fn races(&mut self, body: Region, team: Option<Inst>) {
        let (module, analyses) = (self.module, self.analyses);
        let memory = analyses.memory(module);
        // Were a bound or a descriptor overwritten by some unseen route, that would be a race too.
        let trusting = |construct| {
            let mut scope = Scope::new(module, analyses, construct);
            scope.footprint.keep_visible_writes();
            scope
        };
        let stores = || module.insts(body).any(|inst| matches!(module[inst].op, Op::Store { .. }));
        if let Some(team) = team
            && stores()
        {
            let mut region =
                Concurrent { scope: trusting(team), body, team: None, indices: Vec::new() };
            let accesses = region.certain_accesses();
            self.scalar_races(&mut region, &accesses, team, "thread");
        }

        let is_suspect = |inst: Inst| matches!(&module[inst].op, Op::Loop(nest) if could_race(module, memory, nest));
        if !module.insts(body).any(is_suspect) {
            return;
        }
        let mut team_scope = team.map(|team| Scope::new(module, analyses, team));
        let (cfg, mut may_hold_lock) = (analyses.cfg(module, body), false);
        for &block in cfg.blocks() {
            for &inst in &module[block].insts {
                if let Op::Loop(nest) = &module[inst].op
                    && let Some(level) = nest.level(Directive::For)
                    && !(may_hold_lock && level.clauses.has(ClauseKind::Nowait))
                {
                    let mut region = Concurrent {
                        scope: trusting(inst),
                        body: nest.body,
                        team: team_scope.as_mut(),
                        indices: nest.dimensions.iter().map(|it| it.index.0).collect(),
                    };
                    if is_shared_out(&mut region.scope, nest) {
                        let accesses = region.certain_accesses();
                        self.scalar_races(&mut region, &accesses, inst, "iteration");
                        self.carried_dependences(&mut region.scope, &accesses, nest);
                    }
                }
                may_hold_lock |=
                    analyses.calls.effects(module, &module[inst].op).contains(Effects::ORDERS);
            }
        }
    }

    /// Variables that every `unit` of `construct` writes, and that matter to it.
    fn scalar_races(
        &mut self,
        region: &mut Concurrent,
        accesses: &[CertainAccess],
        construct: Inst,
        unit: &str,
    ) {
        let module = self.module;
        for (position, store) in accesses.iter().enumerate() {
            let is_here = |other: &&CertainAccess| other.place == store.place;
            let earlier = || accesses[..position].iter().filter(is_here);
            let Some(stored) = store.stored else { continue };
            if earlier().any(|it| it.stored.is_some()) || !region.scope.is_invariant(&store.place) {
                continue;
            }
            let is_old = |value| earlier().any(|load| module[load.inst].result == Some(value));
            let later = || accesses[position..].iter().filter(is_here);
            let varies = later()
                .filter_map(|it| it.stored)
                .any(|value| region.scope.invariant(value).is_none());
            // Threads may well all store the same thing, such as the size of the team.
            let is_own = |value| region.indices.contains(&value) || is_thread_number(module, value);

            let (code, what, hint) = if comes_from(module, stored, is_old) {
                let hint = "name it in a `reduction` clause, or make the update `atomic`";
                (Code::MissingReduction, "updates", hint)
            } else if varies && later().any(|it| it.stored.is_none())
                || comes_from(module, stored, is_own) && may_read(&region.scope, store.address)
            {
                (Code::MissingPrivate, "writes and then reads", "name it in a `private` clause")
            } else {
                continue;
            };
            let name = self.name_of(store.address);
            let message = format!("data race: every {unit} {what} {name}, which is shared");
            let warning = self.warning(code, store.inst, message).hint(hint);
            self.found
                .push(warning.note(self.location(construct), "several threads run this at once"));
        }
    }

    fn carried_dependences(&mut self, scope: &mut Scope, accesses: &[CertainAccess], nest: &Loop) {
        let mut clauses = nest.levels.iter().map(|level| &level.clauses);
        if clauses.clone().any(|clauses| clauses.has(ClauseKind::Ordered)) {
            return;
        }
        let depth = clauses.find_map(|it| it.get(key::Collapse));
        let shared = &nest.dimensions[..depth.map_or(nest.dimensions.len(), |&it| it as usize)];
        for store in accesses.iter().filter(|access| access.stored.is_some()) {
            let mut others = accesses.iter().filter(|other| other.place != store.place);
            let Some((other, distance)) = others.find_map(|other| {
                Some((
                    other,
                    shared.iter().find_map(|&it| sure_distance(scope, store, other, it, nest))?,
                ))
            }) else {
                continue;
            };
            let verb = if other.stored.is_some() { "writes" } else { "reads" };
            let (count, way) = (distance.abs(), if distance > 0 { "earlier" } else { "later" });
            let name = self.name_of(store.address);
            let message = format!(
                "data race: this writes an element of {name} that the iteration {count} {way} {verb}"
            );
            let warning = self
                .warning(Code::LoopDependence, store.inst, message)
                .note(self.location(other.inst), format!("the other iteration {verb} it here"));
            self.found.push(warning.hint(
                "the iterations of a parallel loop must be independent; write to a second array",
            ));
        }
    }

    fn name_of(&self, address: Value) -> String {
        variable_name(self.module, address).map_or("a variable".into(), |name| format!("`{name}`"))
    }
}

/// Whether the construct loads from `address`, or hands it to a function.
fn may_read(scope: &Scope, address: Value) -> bool {
    scope.insts.iter().any(|&inst| {
        let (op, mut uses_it) = (&scope.module[inst].op, false);
        op.each_use(|operand| uses_it |= operand == address);
        uses_it && matches!(op, Op::Load { .. } | Op::Call(_))
    })
}

/// Whether two threads get iterations, unless the loop is too short for that by chance.
fn is_shared_out(scope: &mut Scope, nest: &Loop) -> bool {
    let clauses = nest.level(Directive::For).map(|level| &level.clauses);
    let chunk = clauses.and_then(|clauses| clauses.get(key::Schedule)?.chunk);
    let chunk = chunk.map_or(Some(1), |chunk| scope.module.as_int(chunk));
    let mut dimensions = nest.dimensions.iter();
    let trips = dimensions.try_fold(1, |all: i64, &it| {
        all.checked_mul(scope.trip_count(InductionVariable::of_dimension(scope.module, it)?)?)
    });
    chunk.is_some_and(|chunk| trips.is_none_or(|trips| i128::from(trips) > chunk))
}

/// How many iterations before the one that makes `store` the same address is that of `other`.
fn sure_distance(
    scope: &mut Scope,
    store: &CertainAccess,
    other: &CertainAccess,
    dimension: Dimension,
    nest: &Loop,
) -> Option<i64> {
    let induction = InductionVariable::of_dimension(scope.module, dimension)?;
    let distance = scope.distances(&store.place, &other.place, &[induction])?[0];
    let (stride, (_, rest)) =
        (scope.stride_of(&store.place, induction)?, store.place.split(induction.index)?);
    // What else varies must be the index of a loop, which takes the same values each time.
    let around = scope.analyses.loops(scope.module).inductions(store.block).map(|it| it.index);
    let indices: Vec<Value> = around.chain(nest.dimensions.iter().map(|it| it.index.0)).collect();
    let is_steady = |value| indices.contains(&value) || scope.invariant(value).is_some();
    let repeats = stride.values().chain(rest.values()).all(is_steady);
    let most = match scope.trip_count(induction) {
        Some(trips) => trips - 1,
        None => column_height(&rest, &stride, &indices).map_or(MOST_BLIND_DISTANCE, |it| it - 1),
    };
    (repeats && distance.checked_abs()? <= most).then_some(distance)
}

/// Where other indices move `place` by whole columns, how many steps of `stride` the lowest has.
fn column_height(place: &Polynomial, stride: &Polynomial, indices: &[Value]) -> Option<i64> {
    let height = |&index: &Value| place.split(index)?.0.ratio_to(stride)?.checked_abs();
    indices.iter().filter_map(height).filter(|it| (2..=MOST_BLIND_DISTANCE).contains(it)).min()
}

/// A quick test that clears most loops: each store goes to a private copy, or to an element that
/// follows the index, in an array that the loop touches nowhere else.
fn could_race(module: &Module, memory: &Memory, nest: &Loop) -> bool {
    let accesses = || {
        module.insts(nest.body).filter_map(|inst| match module[inst].op {
            Op::Load { address, .. } => Some((address, false)),
            Op::Store { address, .. } => Some((address, true)),
            _ => None,
        })
    };
    let clauses = nest.levels.iter().flat_map(|level| level.clauses.iter());
    let copies: Vec<Value> = clauses.filter_map(|it| Some(it.binding()?.copy.0)).collect();
    let is_suspect = |address: Value| {
        let root = memory.root(module, address);
        let is_neighbour = |(other, _)| other != address && memory.root(module, other) == root;
        !copies.contains(&address)
            && (!follows_index(module, nest, address) || accesses().any(is_neighbour))
    };
    let mut stores = accesses().filter_map(|(address, writes)| writes.then_some(address));
    stores.by_ref().take(MOST_QUICK_STORES).any(is_suspect) || stores.next().is_some()
}

/// Whether `address` is the element at one of the indices of `nest`, or at a fixed distance from it.
fn follows_index(module: &Module, nest: &Loop, address: Value) -> bool {
    let Some(Op::Gep { indices, .. }) = module.defining_op(address) else { return false };
    let inner = |&value: &Value| match *module.defining_op(value)? {
        Op::Cast { op: CastOp::Sext, value, .. } => Some(value),
        Op::Binary { op: BinaryOp::Add | BinaryOp::Sub, lhs, rhs, .. } => {
            module.as_int(rhs).map(|_| lhs)
        }
        _ => None,
    };
    let mut sources = std::iter::successors(indices.last().copied(), inner).take(MOST_STEPS);
    sources.any(|value| nest.dimensions.iter().any(|it| it.index.0 == value))
}
