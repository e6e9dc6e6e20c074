//! The clauses and directives that change how a program runs, and not its result.

use omplower_ir::{
    self as ir, Aligned, ClauseKind, DefaultSharing, Directive, DistSchedule, ErrorTime, Grain,
    Monotonicity, NumTeams, Ordering, ProcBind, Schedule, ScheduleKind, Severity, Type, Value,
};

use super::scope::{Grant, Scope, Uses};
use super::{Generator, Mark};
use crate::dice::Dice;
use crate::model::{Clause, Operand, Stmt, Var, has, hole};

const CHUNKS: &[i64] = &[1, 2, 3, 4, 5, 7, 100, i32::MAX as i64, i64::MAX];

impl Generator {
    /// One of `values`, as an integer of any width that holds it.
    pub fn number(&mut self, dice: Dice, values: &[i64]) -> Operand {
        let value = dice.pick("number", values);
        let ty = dice.pick("width", &[Type::I32, Type::I64, Type::I16, Type::I8]);
        let fits = ty.int_bits().is_some_and(|bits| value >> (bits - 1) == 0);
        Operand::Number(if fits { ty } else { Type::I64 }, self.constant(dice, value))
    }

    /// The address of any variable that may be named in a clause.
    pub fn address(&mut self, dice: Dice, scope: &Scope) -> Option<Var> {
        let var = scope.choose(dice, Uses::empty(), |grant| self.is_addressed(grant))?.var;
        self.uses.push((var, Uses::empty()));
        Some(var)
    }

    /// Whether the variable has one address that all threads agree on.
    pub fn is_addressed(&self, grant: &Grant) -> bool {
        self.variables[grant.var].is_addressed()
    }

    /// Some of the clauses of `directive` that its body need not know about.
    pub fn tuning(&mut self, dice: Dice, directive: Directive, scope: &Scope) -> Vec<Clause> {
        let mut clauses = Vec::new();
        for &kind in directive.clauses() {
            let odds = match kind {
                ClauseKind::Schedule | ClauseKind::NumTeams => 1,
                ClauseKind::DistSchedule | ClauseKind::Grainsize | ClauseKind::NumTasks => 2,
                ClauseKind::NumThreads | ClauseKind::ThreadLimit => 4,
                _ => 6,
            };
            let clashes = kind == ClauseKind::NumTasks && has(&clauses, ClauseKind::Grainsize);
            if !clashes && dice.one_in(kind.name(), odds) {
                clauses.extend(self.tuning_clause(dice.at(kind.name()), kind, scope));
            }
        }
        clauses
    }

    fn tuning_clause(&mut self, dice: Dice, kind: ClauseKind, scope: &Scope) -> Option<Clause> {
        use ir::Clause as C;
        let mut number =
            |make: fn(Value) -> C, values| Clause::with(make, self.number(dice, values));
        let grain = Grain { strict: dice.one_in("strict", 3), value: hole() };
        Some(match kind {
            ClauseKind::If => self.condition(dice, C::If),
            ClauseKind::Final => self.condition(dice, C::Final),
            ClauseKind::Novariants => self.condition(dice, C::Novariants),
            ClauseKind::Nocontext => self.condition(dice, C::Nocontext),
            ClauseKind::NumThreads => number(C::NumThreads, &[2, 1, 3, 6]),
            ClauseKind::ThreadLimit => number(C::ThreadLimit, &[2, 1, 3]),
            ClauseKind::Priority => number(C::Priority, &[0, 1, 9]),
            ClauseKind::Device => number(C::Device, &[0]),
            ClauseKind::DynCgroupMem => number(C::DynCgroupMem, &[64]),
            ClauseKind::ProcBind => C::ProcBind(dice.pick("policy", ProcBind::ALL)).into(),
            ClauseKind::Safelen => C::Safelen(dice.pick("distance", &[8, 11, 64])).into(),
            ClauseKind::Simdlen => C::Simdlen(dice.pick("lanes", &[2, 3, 4, 8])).into(),
            ClauseKind::Untied => C::Untied.into(),
            ClauseKind::Mergeable => C::Mergeable.into(),
            ClauseKind::Grainsize => {
                Clause::Plain(C::Grainsize(grain), vec![self.number(dice, CHUNKS)])
            }
            ClauseKind::NumTasks => {
                Clause::Plain(C::NumTasks(grain), vec![self.number(dice, CHUNKS)])
            }
            ClauseKind::Schedule => self.schedule(dice)?,
            ClauseKind::DistSchedule => {
                let chunk = dice.one_in("chunked", 2).then(|| self.number(dice, CHUNKS));
                let schedule = DistSchedule { chunk: chunk.as_ref().map(|_| hole()) };
                Clause::Plain(C::DistSchedule(schedule), Vec::from_iter(chunk))
            }
            ClauseKind::NumTeams => {
                let upper = dice.one_in("range", 3).then(hole);
                let counts = [dice.pick("count", &[2, 3, 1]), 3]
                    .map(|n| Operand::Number(Type::I32, n.into()));
                Clause::Plain(C::NumTeams(NumTeams { count: hole(), upper }), counts.into())
            }
            ClauseKind::Aligned => {
                self.on_address(dice, scope, |pointer| C::Aligned(Aligned { pointer, bytes: 1 }))?
            }
            ClauseKind::Nontemporal => self.on_address(dice, scope, C::Nontemporal)?,
            ClauseKind::Affinity => self.on_address(dice, scope, |at| C::Affinity(vec![at]))?,
            _ => return self.acc_tuning_clause(dice, kind),
        })
    }

    pub fn condition(&mut self, dice: Dice, make: fn(Value) -> ir::Clause) -> Clause {
        let holds = self.constant(dice, dice.below("holds", 2) as i64);
        Clause::with(make, Operand::Number(Type::I1, holds))
    }

    fn on_address(
        &mut self,
        dice: Dice,
        scope: &Scope,
        make: fn(Value) -> ir::Clause,
    ) -> Option<Clause> {
        Some(Clause::with(make, Operand::Outside(self.address(dice, scope)?)))
    }

    fn schedule(&mut self, dice: Dice) -> Option<Clause> {
        use ScheduleKind::*;
        let kinds = [Static, Static, Dynamic, Dynamic, Guided, Auto, Runtime].map(Some);
        let kind = dice.pick("kind", &[&[None, None][..], &kinds].concat())?;
        let chunked = kind <= Guided && dice.one_in("chunked", 2);
        let chunk = chunked.then(|| self.number(dice, CHUNKS));
        let schedule = Schedule {
            monotonicity: dice.maybe("monotonicity", Monotonicity::ALL),
            simd: dice.one_in("simd", 6),
            kind,
            chunk: chunked.then(hole),
        };
        Some(Clause::Plain(ir::Clause::Schedule(schedule), Vec::from_iter(chunk)))
    }

    /// Adds `default` and `shared` to the `clauses` of a construct that began at `mark`.
    pub fn name_shared(&self, dice: Dice, mark: Mark, clauses: &mut Vec<Clause>) {
        if !dice.one_in("default", 8) {
            return;
        }
        let copied = |var| clauses.iter().filter_map(Clause::as_copy).any(|c| c.original == var);
        let in_memory = |var: Var| self.variables[var].is_addressed();
        let free = self.free_since(mark).into_iter().map(|(var, _)| var);
        let shared: Vec<_> =
            free.filter(|&v| in_memory(v) && !copied(v)).map(Operand::Outside).collect();
        let sharing = dice.pick("sharing", &[DefaultSharing::Shared, DefaultSharing::None]);
        clauses.push(ir::Clause::Default(sharing).into());
        if !shared.is_empty() {
            clauses.push(Clause::Plain(ir::Clause::Shared(vec![hole(); shared.len()]), shared));
        }
    }

    /// A standalone directive that has no effect on the result.
    pub fn hint(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        use Directive::*;
        let choices =
            [Flush, Taskyield, Error, TargetEnterData, TargetExitData, TargetUpdate, Interop];
        let directive = dice.pick("directive", &choices);
        scope.admits(directive)?;
        let clauses = match directive {
            Flush if dice.one_in("list", 3) => {
                vec![self.on_address(dice, scope, |at| ir::Clause::List(vec![at]))?]
            }
            Flush => {
                let order = dice.maybe("order", &Ordering::ALL[1..]);
                Vec::from_iter(order.map(|order| ir::Clause::MemoryOrder(order).into()))
            }
            Error => vec![
                ir::Clause::At(dice.pick("at", ErrorTime::ALL)).into(),
                ir::Clause::Severity(Severity::Warning).into(),
                ir::Clause::Message("100% \"harmless\";\n".to_owned()).into(),
            ],
            Taskyield => Vec::new(),
            Interop => return Some(self.interop(dice, scope)),
            _ => self.data_motion(dice, directive, scope)?,
        };
        Some(vec![Stmt::standalone(directive, clauses)])
    }
}
