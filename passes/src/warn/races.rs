//! Finds races that happen whenever two threads run a region, or share a loop.

use omplower_ir::{
    BinaryOp, CastOp, ClauseKind, Code, Dimension, Directive, Effects, Inst, Loop, Module, Op,
    Region, Value, Walk, key,
};

use super::certain::{
    CertainAccess, Concurrent, Kind, Outside, comes_from, runs_in_place, updated_by_callee,
};
use super::{Checker, is_thread_number};
use crate::analysis::{Analyses, InductionVariable, Scope};

/// How far back from an address its index is sought.
const MOST_STEPS: usize = 16;
/// A loop with more stores than this gets the full analysis at once.
const MOST_QUICK_STORES: usize = 8;

/// What runs side by side.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Thread,
    Iteration,
    /// Those of one vector, which keep the order of the body's instructions.
    Lane,
}

impl Checker<'_> {
    /// Checks the `body` of a `team`, or of a function, and its worksharing loops.
    pub(super) fn races(&mut self, body: Region, team: Option<Inst>) {
        let (module, analyses) = (self.module, self.analyses);
        if let Some(team) = team
            && module.insts(body).any(|inst| may_write(module, analyses, inst))
        {
            let mut region = Concurrent::new(Scope::new(module, analyses, team), Outside::Common);
            let accesses = region.certain_accesses();
            self.scalar_races(&mut region, &accesses, Unit::Thread);
        }

        if !module.insts(body).any(|inst| module[inst].op.has(Directive::For)) {
            return;
        }
        let (cfg, mut team_scope, mut may_hold_lock) = (analyses.cfg(module, body), None, false);
        for &inst in cfg.blocks().iter().flat_map(|&block| &module[block].insts) {
            if let Op::Loop(nest) = &module[inst].op
                && let Some(level) = nest.level(Directive::For)
                && !(may_hold_lock && level.clauses.has(ClauseKind::Nowait))
                && could_race(module, analyses, nest)
            {
                let outside = team.map_or(Outside::Unknown, |team| {
                    Outside::OfTeam(
                        team_scope.get_or_insert_with(|| Scope::new(module, analyses, team)),
                    )
                });
                let mut region = Concurrent::new(Scope::new(module, analyses, inst), outside);
                self.loop_races(&mut region, nest, Unit::Iteration);
            }
            may_hold_lock |=
                analyses.calls.effects(module, &module[inst].op).contains(Effects::ORDERS);
        }
    }

    /// Checks `inst`, if it is a loop that one thread meets and whose iterations run side by side.
    pub(super) fn lone_loop(&mut self, inst: Inst) {
        let (module, analyses) = (self.module, self.analyses);
        let Op::Loop(nest) = &module[inst].op else { return };
        let clauses = &nest.levels[0].clauses;
        let may_be_one =
            [ClauseKind::If, ClauseKind::Final, ClauseKind::Grainsize, ClauseKind::NumTasks];
        let unit = match nest.levels[0].directive {
            _ if may_be_one.iter().any(|&kind| clauses.has(kind)) => return,
            Directive::Taskloop => Unit::Iteration,
            Directive::Canonical if clauses.get(key::MayFork).is_some_and(|it| it.independent) => {
                Unit::Iteration
            }
            Directive::Simd if nest.scan.is_none() => Unit::Lane,
            _ => return,
        };
        if could_race(module, analyses, nest) {
            let mut region = Concurrent::new(Scope::new(module, analyses, inst), Outside::Common);
            self.loop_races(&mut region, nest, unit);
        }
    }

    fn loop_races(&mut self, region: &mut Concurrent, nest: &Loop, unit: Unit) {
        if is_shared_out(&mut region.scope, nest) {
            let accesses = region.certain_accesses();
            if unit == Unit::Iteration {
                self.scalar_races(region, &accesses, unit);
            }
            self.carried_dependences(&mut region.scope, &accesses, nest, unit);
        }
    }

    /// Variables that every `unit` of the `region` writes, and that matter to it.
    fn scalar_races(&mut self, region: &mut Concurrent, accesses: &[CertainAccess], unit: Unit) {
        let module = self.module;
        for (position, write) in accesses.iter().enumerate() {
            let is_here = |other: &&CertainAccess| other.place == write.place;
            let earlier = || accesses[..position].iter().filter(is_here);
            if !write.writes()
                || earlier().any(CertainAccess::writes)
                || !is_same_for_all(region, write)
            {
                continue;
            }
            let is_old = |value| earlier().any(|load| module[load.inst].result == Some(value));
            let later = || accesses[position..].iter().filter(is_here);
            let varies = later().any(
                |it| matches!(it.kind, Kind::Store(value) if region.scope.invariant(value).is_none()),
            );
            // Threads may well all store the same thing, such as the size of the team.
            let is_own = |value| region.indices.contains(&value) || is_thread_number(module, value);

            const UPDATES: (Code, &str, &str) = (
                Code::MissingReduction,
                "updates",
                "name it in a `reduction` clause, or make the update `atomic`",
            );
            const REUSES: (Code, &str, &str) =
                (Code::MissingPrivate, "writes and then reads", "name it in a `private` clause");
            const OVERWRITES: (Code, &str, &str) = (
                Code::MissingPrivate,
                "overwrites",
                "name it in a `lastprivate` or `private` clause",
            );
            let (code, what, hint) = match write.kind {
                Kind::Store(value) if comes_from(module, value, is_old) => UPDATES,
                Kind::Store(_) if varies && later().any(|it| !it.writes()) => REUSES,
                Kind::Store(value) if !comes_from(module, value, is_own) => continue,
                Kind::Store(_) if may_read(&region.scope, write.address) => REUSES,
                Kind::Store(_) if unit == Unit::Iteration => OVERWRITES,
                Kind::Update => UPDATES,
                Kind::Store(_) | Kind::Load => continue,
            };
            let who = if unit == Unit::Thread { "thread" } else { "iteration" };
            let name = self.name_of(write.address);
            let message = format!("data race: every {who} {what} {name}, which is shared");
            let (warning, construct) =
                (self.warning(code, write.inst, message), region.scope.insts[0]);
            self.found.push(
                warning
                    .hint(hint)
                    .note(self.location(construct), "several threads run this at once"),
            );
        }
    }
}

/// Whether all who run the `region` make `access` at the same places.
fn is_same_for_all(region: &mut Concurrent, access: &CertainAccess) -> bool {
    let inner = region.scope.inductions(access.block);
    access.place.values().all(|value| {
        let is_inner_index =
            inner.iter().any(|it| it.index == value) && !region.indices.contains(&value);
        is_inner_index || region.scope.invariant(value).is_some()
    })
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
pub(super) fn is_shared_out(scope: &mut Scope, nest: &Loop) -> bool {
    let clauses = nest.level(Directive::For).map(|level| &level.clauses);
    let chunk = clauses.and_then(|clauses| clauses.get(key::Schedule)?.chunk);
    let Some(chunk) = chunk.map_or(Some(1), |chunk| scope.module.as_int(chunk)) else {
        return false;
    };
    let trips = shared_dimensions(nest).iter().try_fold(1, |all: i64, &it| {
        all.checked_mul(scope.trip_count(InductionVariable::of_dimension(scope.module, it)?)?)
    });
    trips.is_none_or(|trips| i128::from(trips) > chunk)
}

pub(super) fn shared_dimensions(nest: &Loop) -> &[Dimension] {
    let depth = nest.levels.iter().find_map(|level| level.clauses.get(key::Collapse));
    &nest.dimensions[..depth.map_or(nest.dimensions.len(), |&depth| depth as usize)]
}

/// Whether `inst` could give a certain access that writes.
fn may_write(module: &Module, analyses: &Analyses, inst: Inst) -> bool {
    match &module[inst].op {
        Op::Store { .. } => true,
        Op::Call(_) => !updated_by_callee(module, &analyses.calls, inst).is_empty(),
        op => op.is_construct() && runs_in_place(op),
    }
}

/// A quick test that clears most loops: each write is a store to a private copy, or to an element
/// that follows the index, in an array that the loop touches nowhere else.
fn could_race(module: &Module, analyses: &Analyses, nest: &Loop) -> bool {
    let memory = analyses.memory(module);
    let address_of = |inst: Inst| match module[inst].op {
        Op::Load { address, .. } | Op::Store { address, .. } => Some(address),
        _ => None,
    };
    let clauses = nest.levels.iter().flat_map(|level| level.clauses.iter());
    let copies: Vec<Value> = clauses.filter_map(|it| Some(it.binding()?.copy.0)).collect();
    let is_suspect = |write: Inst| {
        let Some(address) = address_of(write) else { return true };
        let root = memory.root(module, address);
        let is_neighbour = |other| other != address && memory.root(module, other) == root;
        !copies.contains(&address)
            && (!follows_index(module, nest, address)
                || module.insts(nest.body).filter_map(address_of).any(is_neighbour))
    };
    let mut writes = module.insts(nest.body).filter(|&inst| may_write(module, analyses, inst));
    writes.by_ref().take(MOST_QUICK_STORES).any(is_suspect) || writes.next().is_some()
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
