//! Functions, and what they do out of a compiler's sight: they wait, lock and ask about the team.

use omplower_ir::BinaryOp::Add;
use omplower_ir::{Directive, Operator, Type};

use super::data::LOCKS;
use super::scope::{Crew, Grant, Scope, Uses};
use super::{Generator, Mark, observe};
use crate::dice::Dice;
use crate::model::{Callee, Dimension, Expr, Home, Lock, Loop, Place, Reach, Stmt, Var, Variable};

pub fn any_callee(dice: Dice) -> Callee {
    use Reach::*;
    let dice = dice.at("callee");
    Callee {
        reach: dice
            .pick("reach", &[Direct, Direct, Direct, Namesake, Pointer, OtherModule, Namesake]),
        marked: dice.pick("marked", &[false, true, true]),
        noinline: dice.one_in("noinline", 3),
    }
}

/// Hides statements that use no variables in a function that their caller cannot see.
pub fn concealed(dice: Dice, body: Vec<Stmt>) -> Stmt {
    let reach = dice.pick("concealment", &[Reach::OtherModule, Reach::Pointer]);
    Stmt::Call { callee: Callee { reach, ..Callee::default() }, args: Vec::new(), body }
}

/// [Conceals](concealed) a statement once in `times`.
pub fn perhaps_concealed(dice: Dice, times: u64, stmt: Stmt) -> Stmt {
    if dice.one_in("concealed", times) { concealed(dice, vec![stmt]) } else { stmt }
}

/// Runs `body` between the lock routines, by their names in C or in Fortran.
pub fn under_lock(dice: Dice, body: Vec<Stmt>) -> Vec<Stmt> {
    let names = [["omp_set_lock", "omp_unset_lock"], ["omp_set_lock_", "omp_unset_lock_"]];
    let [set, unset] =
        dice.pick("spelling", &names).map(|it| perhaps_concealed(dice, 3, Stmt::LockRoutine(it)));
    [vec![set], body, vec![unset]].concat()
}

impl Generator {
    pub fn call(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        (scope.crew == Crew::One || scope.has_barriers()).then_some(())?;
        let (mark, inner) = (self.mark(), Scope { orphaned: true, ..scope.clone() });
        let (body, claims) = self.nested(dice.at("body"), &inner, false);
        scope.claims = claims;
        Some(vec![self.in_function(any_callee(dice), mark, body)])
    }

    /// Moves the statements made since `mark` to a function of their own.
    pub fn in_function(&self, callee: Callee, mark: Mark, body: Vec<Stmt>) -> Stmt {
        let is_local =
            |&var: &Var| !matches!(self.variables[var].home, Home::Global | Home::Threadprivate);
        let args = self.free_since(mark).into_iter().map(|(var, _)| var).filter(is_local).collect();
        Stmt::Call { callee, args, body }
    }

    /// Asks the runtime where the thread stands.
    pub fn query(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.may_call_runtime().then_some(())?;
        let asks_size = scope.team_size.is_some() && dice.one_in("team size", 2);
        let answer = observe(if asks_size { Expr::TeamSize } else { Expr::Level }, scope)?;
        Some(vec![perhaps_concealed(dice, 2, answer)])
    }

    /// A function in which all threads read a variable, before and after the first one changes it.
    pub fn handover(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.has_barriers().then_some(())?;
        let is_shared = |grant: &Grant| grant.private_to.is_none() && self.is_addressed(grant);
        let grant = scope.choose(dice, Uses::READ | Uses::WRITE, is_shared)?;
        let mark = self.mark();
        let mut wait = self.barrier(dice, scope)?;
        if dice.pick("out of sight", &[false, true, true]) {
            wait = vec![concealed(dice, wait)];
        }
        let before = Vec::from_iter(observe(self.digest(&grant), scope));
        let change = self.overwrite(dice, &grant, &scope.once());
        let change = vec![Stmt::unless(Expr::ThreadNumber, vec![change])];

        // The old value has been noticed already, so a stale one must differ from it to show.
        let last = self.mark();
        let after = Vec::from_iter(observe(self.digest(&grant).then(Add, 1), scope));
        self.lag(last, scope);
        let body = [before, wait.clone(), change, wait, after].concat();
        Some(vec![self.in_function(any_callee(dice), mark, body)])
    }

    /// Each iteration calls a function that adds to a counter twice, and lets others in between.
    pub fn tally(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let lock = if dice.one_in("any lock", 4) {
            dice.maybe("lock", LOCKS)
        } else {
            Some(Lock::Routines)
        };
        let counter = Variable { operator: Some(Operator::Add), lock, ..Variable::slot(Type::I64) };
        let counter = self.hidden(counter);
        let mut inner = Scope { runs: 100, ..self.new_crew(scope, Crew::One) };
        inner.limit(Uses::READ);
        let index = self.grant_value(dice, Type::I64, &mut inner);

        let mark = self.mark();
        self.uses.push((counter, Uses::GUARDED));
        let amount = self.expression(dice, &inner);
        let update = self.guarded(dice, Place::first(counter), amount, &inner);
        let twice = [update.clone(), vec![Stmt::Pause], update].concat();
        let body = vec![self.in_function(any_callee(dice), mark, twice)];

        let levels = vec![(Directive::For, Vec::new())];
        let nest = Stmt::Loop(Loop::flat(Dimension::below(index, 6.into()), levels, body));
        let region = Stmt::block(Directive::Parallel, Vec::new(), vec![nest]);
        Some(vec![Stmt::Declare(counter, 0.into()), region, Stmt::Count(Expr::of(counter))])
    }
}
