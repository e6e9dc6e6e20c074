//! Tasks, their dependences, and the constructs that wait for them.

use omplower_ir::{self as ir, CancelKind, ClauseKind, Depend, DependKind, Directive, Type};

use super::cancel::Fate;
use super::scope::{Claim, Grant, Scope, Uses, Wait};
use super::teams::pause;
use super::{Generator, Mark};
use crate::dice::Dice;
use crate::model::{Clause, Expr, Home, Operand, Role, Stmt, Var, Variable, has, hole};

pub fn depend(kind: DependKind, var: Var) -> Clause {
    let clause = ir::Clause::Depend(Depend::On { kind, address: hole() });
    Clause::Plain(clause, vec![Operand::Outside(var)])
}

pub fn on_one_of_a_team(body: Vec<Stmt>) -> Stmt {
    let single = Stmt::block(Directive::Single, Vec::new(), body);
    Stmt::block(Directive::Parallel, Vec::new(), vec![single])
}

impl Generator {
    /// The scope of a task's body. If it is `dependent`, it runs after the siblings that are too.
    pub fn task_scope(&self, scope: &Scope, dependent: bool) -> Scope {
        let mut outer = scope.clone();
        outer.claims.retain(|claim| !dependent || claim.until != Wait::Dependence);
        self.elsewhere(&outer)
    }

    /// The uses of memory since `mark` that are not over once a task with `clauses` has been made.
    fn deferred_uses(&self, mark: Mark, clauses: &[Clause]) -> Vec<(Var, Uses)> {
        let captures =
            clauses.iter().filter_map(Clause::as_copy).filter(|it| it.role == Role::First);
        let mut free = self.free_since(mark);
        free.retain_mut(|(var, uses)| {
            if uses.contains(Uses::CAPTURE) {
                *uses = (*uses - Uses::CAPTURE) | Uses::READ;
            }
            let is_captured = captures.clone().any(|copy| copy.original == *var);
            !(uses.is_empty() || is_captured || self.variables[*var].home == Home::Value)
        });
        free
    }

    /// Records that a task which began at `mark` may still be running.
    pub fn defer(&self, mark: Mark, clauses: &[Clause], until: Wait, scope: &mut Scope) {
        for (var, uses) in self.deferred_uses(mark, clauses) {
            // No dependence is made for a variable of a task reduction.
            let until = if uses.contains(Uses::JOIN) { until.max(Wait::Taskwait) } else { until };
            scope.claims.push(Claim { var, uses, until });
        }
    }

    /// A dependence for each variable that a task has used since `mark`, at least as strong as its
    /// use demands.
    pub fn dependences(
        &self,
        dice: Dice,
        mark: Mark,
        clauses: &[Clause],
    ) -> Vec<(DependKind, Var)> {
        let needed = |(var, uses): (Var, Uses)| {
            let weakest = match uses {
                Uses::JOIN => return None,
                Uses::READ => DependKind::In,
                Uses::GUARDED => DependKind::Inoutset,
                Uses::UPDATE | Uses::ACCUMULATE => DependKind::Mutexinoutset,
                _ => DependKind::Out,
            };
            Some((if dice.one_in("inout", 4) { DependKind::Inout } else { weakest }, var))
        };
        self.deferred_uses(mark, clauses).into_iter().filter_map(needed).collect()
    }

    pub fn task(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(Directive::Task)?;
        let mut tasks = self.one_task(dice, Fate::Plain, scope);
        if dice.one_in("sibling", 2) {
            let mut smaller = Scope { size: scope.size / 2, ..scope.clone() };
            tasks.extend(self.one_task(dice.at("next"), Fate::Plain, &mut smaller));
            scope.claims = smaller.claims;
        }
        Some(tasks)
    }

    /// One thread makes a few small tasks, which the rest of its team is free to take.
    pub fn task_graph(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mut inner = Scope { size: 0, team_size: None, ..self.elsewhere(scope) };
        let mut body = Vec::new();
        for dice in (0..4).map(|position| dice.nth(position)).filter(|dice| dice.keep("task")) {
            body.extend(self.one_task(dice, Fate::Plain, &mut inner));
            if dice.one_in("wait", 5) {
                body.extend(self.taskwait(dice.at("wait"), &mut inner).unwrap_or_default());
            }
        }
        Some(vec![on_one_of_a_team(body)])
    }

    fn one_task(&mut self, dice: Dice, fate: Fate, scope: &mut Scope) -> Vec<Stmt> {
        let has_siblings = scope.claims.iter().any(|claim| claim.until == Wait::Dependence);
        let dependent = dice.one_in("dependent", if has_siblings { 1 } else { 2 });
        let (mark, mut inner) = (self.mark(), self.task_scope(scope, dependent));
        let mut clauses = self.tuning(dice, Directive::Task, scope);
        if !scope.doomed && !has(&clauses, ClauseKind::Mergeable) && dice.one_in("detach", 8) {
            clauses.push(Clause::Detach);
        }
        let copies = self.copies(dice, Directive::Task, scope, &mut inner);
        let mut body = pause(dice, scope);
        body.extend(self.open_all(dice, copies, &mut clauses, &mut inner));
        if dependent {
            body.extend(self.touch(dice.at("touch"), scope, &inner).unwrap_or_default());
        }
        // Only a taskgroup waits for grandchildren, and none may be put around an `omp.teams`.
        let block = if scope.outermost { Self::closed_block } else { Self::block };
        body.extend(self.cancellable(dice, fate, CancelKind::Taskgroup, &mut inner, block));
        self.name_shared(dice, mark, &mut clauses);

        let mut dependences =
            if dependent { self.dependences(dice, mark, &clauses) } else { Vec::new() };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        if dependent && dice.one_in("all memory", 10) {
            clauses.push(ir::Clause::Depend(Depend::AllMemory).into());
            dependences.clear();
        } else if let Some(last) = dependences.pop_if(|_| dice.one_in("depobj", 5)) {
            clauses.push(self.depend_through_object(dice, last, &mut before, &mut after));
        }
        clauses.extend(dependences.into_iter().map(|(kind, var)| depend(kind, var)));
        let until = if dependent { Wait::Dependence } else { Wait::Taskwait };
        self.defer(
            mark,
            &clauses,
            if inner.claims.is_empty() { until } else { Wait::Taskgroup },
            scope,
        );
        [before, vec![Stmt::block(Directive::Task, clauses, body)], after].concat()
    }

    /// Reads or changes a variable that an earlier sibling uses too, if there is one.
    fn touch(&mut self, dice: Dice, outer: &Scope, inner: &Scope) -> Option<Vec<Stmt>> {
        let is_claimed = |grant: &Grant| outer.claims.iter().any(|claim| claim.var == grant.var);
        let uses = Uses::READ | Uses::WRITE;
        let grant =
            inner.choose(dice, uses, is_claimed).or_else(|| inner.choose(dice, uses, |_| true))?;
        match dice.below("use", 5) {
            0 => None,
            1 => super::observe(self.digest(&grant), inner).map(|seen| vec![seen]),
            2 => self.update_of(
                dice,
                &inner.choose(dice, Uses::UPDATE, |it| it.var == grant.var)?,
                inner,
            ),
            _ => Some(vec![self.advance(dice, &grant, inner)]),
        }
    }

    fn depend_through_object(
        &mut self,
        dice: Dice,
        (kind, var): (DependKind, Var),
        before: &mut Vec<Stmt>,
        after: &mut Vec<Stmt>,
    ) -> Clause {
        let object = self.handle(before);
        let act = |action| {
            let object = Clause::with(ir::Clause::Object, Operand::Outside(object));
            Stmt::standalone(Directive::Depobj, vec![object, action])
        };
        if dice.one_in("update", 2) {
            before.extend([act(depend(DependKind::In, var)), act(ir::Clause::Update(kind).into())]);
        } else {
            before.push(act(depend(kind, var)));
        }
        after.push(act(ir::Clause::Destroy.into()));
        Clause::with(
            |address| ir::Clause::Depend(Depend::Object { address }),
            Operand::Outside(object),
        )
    }

    /// Declares a place for a handle of the runtime's.
    pub fn handle(&mut self, body: &mut Vec<Stmt>) -> Var {
        let var = self.hidden(Variable::slot(Type::PTR));
        body.push(Stmt::Declare(var, Expr::Const(0)));
        var
    }

    pub fn taskwait(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.claims.iter().find(|claim| claim.until <= Wait::Taskwait)?;
        scope.admits(Directive::Taskwait)?;
        let (mark, mut clauses) = (self.mark(), Vec::new());
        if dice.one_in("depend", 2) {
            clauses = self.wait_for_writers(dice, scope);
        } else {
            scope.claims.retain(|claim| claim.until > Wait::Taskwait);
        }
        let waited = self.free_since(mark).first().map(|&(var, _)| var);
        let seen =
            scope.choose(dice, Uses::READ, |grant| waited.is_none_or(|var| var == grant.var));
        let seen = seen.and_then(|grant| super::observe(self.digest(&grant), scope));
        Some([Stmt::standalone(Directive::Taskwait, clauses)].into_iter().chain(seen).collect())
    }

    /// A `depend` clause, perhaps with `nowait`, for a directive that does nothing else.
    pub fn wait_for_writers(&mut self, dice: Dice, scope: &mut Scope) -> Vec<Clause> {
        let claimed = scope.claims.iter().find(|claim| claim.until == Wait::Dependence);
        let claimed =
            claimed.map(|claim| claim.var).filter(|&var| scope.grants.iter().any(|g| g.var == var));
        let Some(var) = claimed.or_else(|| self.address(dice, scope)) else { return Vec::new() };
        self.uses.push((var, Uses::empty()));
        let mut clauses = vec![depend(DependKind::Inout, var)];
        if dice.one_in("nowait", 3) {
            clauses.push(ir::Clause::Nowait.into());
        } else {
            scope.claims.retain(|claim| claim.var != var || claim.until != Wait::Dependence);
        }
        clauses
    }

    pub fn taskgroup(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(Directive::Taskgroup)?;
        let (mark, fate) = (self.mark(), Fate::any(dice, 4));
        let mut inner = self.enter(&self.narrow(scope, fate));
        let is_whole = |grant: &Grant| grant.cell.is_none() && self.is_addressed(grant);
        let reduced = inner.choose(dice, Uses::UPDATE, is_whole).filter(|_| dice.keep("reduction"));
        let clauses = Vec::from_iter(reduced.map(|Grant { var, .. }| {
            self.uses.push((var, Uses::UPDATE));
            inner.set_rights(var, Uses::JOIN);
            Clause::TaskReduction(var)
        }));
        inner.size = inner.size / 2 + 1;
        let mut body = Vec::new();
        if dice.keep("task") {
            body = self.one_task(dice.at("first"), fate, &mut inner);
        }
        body.extend(self.block(dice.at("body"), &mut inner));
        let group = Stmt::block(Directive::Taskgroup, clauses, body);
        Some([vec![group], self.recover(fate, mark, scope)].concat())
    }
}
