//! Parallel regions, and the worksharing constructs that are not loops.

use omplower_ir::{self as ir, CancelKind, ClauseKind, Directive};

use super::callees::{any_callee, perhaps_concealed};
use super::cancel::Fate;
use super::outliving::lingering;
use super::scope::{Claim, Crew, Grant, Scope, Uses, Wait};
use super::stack::FOR_ONE_REGION;
use super::{Generator, Mark, observe};
use crate::dice::Dice;
use crate::model::{Clause, Copy, Expr, Home, Operand, Role, Stmt, has, operands};

impl Generator {
    /// The scope of a body that other threads may run, with threadprivate variables of their own.
    pub fn elsewhere(&self, scope: &Scope) -> Scope {
        let mut inner = self.enter(scope);
        inner.grants.retain(|grant| self.variables[grant.var].home != Home::Threadprivate);
        inner
    }

    /// The scope in which a new team or league starts.
    pub fn new_crew(&self, scope: &Scope, crew: Crew) -> Scope {
        let mut inner = self.elsewhere(scope);
        inner.limit(Uses::OWN);
        let forbids = |_| false;
        Scope { crew, forbids, orphaned: false, team_size: None, ..inner }
    }

    pub fn parallel(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(Directive::Parallel).filter(|()| scope.runs <= 9)?;
        let (mark, fate) = (self.mark(), Fate::any(dice, 6));
        let outer = self.narrow(scope, fate);
        let mut clauses = self.tuning(dice, Directive::Parallel, scope);
        let mut inner = self.new_crew(&outer, Crew::Team);
        inner.team_size = team_size(&clauses, scope);
        let copies = self.copies(dice, Directive::Parallel, &outer, &mut inner);
        clauses.extend(self.copy_barrier(dice, &copies, &outer, &mut inner));
        let is_threadprivate =
            |grant: &Grant| self.variables[grant.var].home == Home::Threadprivate;
        let copyin = outer
            .choose(dice, Uses::READ | Uses::WRITE, |g| is_threadprivate(g) && g.cell.is_none());
        if let Some(grant) = copyin.filter(|_| dice.keep("copyin")) {
            self.uses.push((grant.var, Uses::READ));
            clauses.push(Clause::Copyin(grant.var));
            inner.grants.push(Grant { private_to: Some(Crew::Team), ..grant });
        }
        let mut body = self.open_all(dice, copies, &mut clauses, &mut inner);
        let mut before = Vec::new();
        if scope.in_league && dice.one_in("team number", 2) {
            let (note, check) = self.same_team();
            before.push(note);
            body.push(check);
        }
        body.extend(self.cancellable(dice, fate, CancelKind::Parallel, &mut inner, Self::block));
        body.extend(lingering(dice, &clauses, &inner));
        if scope.outermost && !inner.doomed && dice.one_in("heavy", 10) {
            let ballast = self.ballast(dice.at("ballast"), FOR_ONE_REGION);
            before.extend(ballast.before);
            clauses.extend(ballast.clauses);
            body.extend(ballast.body);
        }
        self.name_shared(dice, mark, &mut clauses);
        let region = Stmt::block(Directive::Parallel, clauses, body);
        Some([before, vec![region], self.recover(fate, mark, scope)].concat())
    }

    /// Sometimes gives a body its `firstprivate` originals back, behind a barrier.
    pub fn copy_barrier(
        &self,
        dice: Dice,
        copies: &[Copy],
        outer: &Scope,
        inner: &mut Scope,
    ) -> Option<Clause> {
        let original = copies.iter().find(|copy| copy.role == Role::First)?.original;
        let grant = outer.grants.iter().find(|grant| grant.var == original)?;
        dice.one_in("copy barrier", 3).then(|| {
            inner.grants.push(Grant { rights: outer.rights(grant) & Uses::OWN, ..grant.clone() });
            ir::Clause::CopyBarrier.into()
        })
    }

    /// Worksharing in a function that is called outside any parallel region.
    pub fn orphans(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mark = self.mark();
        let mut inner = Scope { orphaned: true, ..self.new_crew(scope, Crew::Team) };
        let body = self.closed_block(dice.at("body"), &mut inner);
        Some(vec![self.in_function(any_callee(dice), mark, body)])
    }

    pub fn barrier(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.has_barriers().then_some(())?;
        scope.claims.clear();
        Some(vec![perhaps_concealed(dice, 5, Stmt::standalone(Directive::Barrier, Vec::new()))])
    }

    /// Ends a worksharing construct that began at `mark`, with a barrier or with `nowait`.
    pub fn finish(&self, nowait: bool, mark: Mark, clauses: &mut Vec<Clause>, scope: &mut Scope) {
        if nowait {
            clauses.push(ir::Clause::Nowait.into());
            self.lag(mark, scope);
        } else {
            scope.claims.clear();
        }
    }

    pub fn single(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.has_barriers().then_some(())?;
        let (mark, mut clauses) = (self.mark(), Vec::new());
        let mut inner = self.enter(&scope.once());
        let is_private = |grant: &Grant| grant.private_to.is_some();
        let broadcast = scope.choose(dice, Uses::READ | Uses::WRITE, is_private);
        let broadcast = broadcast.filter(|_| dice.one_in("copyprivate", 2));
        inner.grants.retain(|grant| broadcast.as_ref().is_none_or(|b| b.var != grant.var));
        let copies = self.copies(dice, Directive::Single, scope, &mut inner);
        let mut body = pause(dice, scope);
        body.extend(self.open_all(dice, copies, &mut clauses, &mut inner));
        body.extend(self.block(dice.at("body"), &mut inner));
        if let Some(grant) = &broadcast {
            body.push(self.overwrite(dice, grant, &inner));
            clauses.push(Clause::Copyprivate(grant.var));
        }
        let nowait = broadcast.is_none() && dice.one_in("nowait", 3);
        if !nowait {
            body.extend(lingering(dice, &clauses, &inner));
        }
        outlast(inner, scope);
        self.finish(nowait, mark, &mut clauses, scope);
        Some(vec![Stmt::block(Directive::Single, clauses, body)])
    }

    pub fn masked(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.has_barriers().then_some(())?;
        let (mark, mut inner) = (self.mark(), self.enter(&scope.once()));
        let directive = dice.pick("directive", &[Directive::Masked, Directive::Master]);
        let threads = [0, scope.team_size.unwrap_or(1) - 1, 99];
        let filter = (directive == Directive::Masked && dice.one_in("filter", 2))
            .then(|| Clause::with(ir::Clause::Filter, self.number(dice, &threads)));
        let mut body = pause(dice, scope);
        body.extend(observe(Expr::ThreadNumber, &inner).filter(|_| dice.one_in("who", 2)));
        body.extend(self.block(dice.at("body"), &mut inner));
        outlast(inner, scope);
        self.lag(mark, scope);
        Some(vec![Stmt::block(directive, Vec::from_iter(filter), body)])
    }

    pub fn sections(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.has_barriers().then_some(())?;
        let (mark, mut clauses) = (self.mark(), Vec::new());
        let fate = Fate::any(dice, if scope.doomed { 1 } else { 5 });
        let outer = self.narrow(scope, fate);
        let mut all = self.enter(&outer.once());
        let copies = self.copies(dice, Directive::Sections, &outer, &mut all);
        clauses.extend(self.copy_barrier(dice, &copies, &outer, &mut all));
        let count = 1 + dice.below("sections", 3);
        all.size = all.size / count + 1;
        let mut body = Vec::new();
        for (position, dice) in
            (0..count).map(|position| (position, dice.at("section").nth(position)))
        {
            let (section_mark, mut inner) = (self.mark(), self.enter(&all));
            let mut section = pause(dice, scope);
            for copy in &copies {
                section.extend(self.open_unit(dice, copy, &mut inner));
            }
            let last = if position + 1 == count { fate } else { Fate::Plain };
            section.extend(self.cancellable(
                dice,
                last,
                CancelKind::Sections,
                &mut inner,
                Self::closed_block,
            ));
            body.push(Stmt::block(Directive::Section, Vec::new(), section));
            self.lag(section_mark, &mut all);
        }
        clauses.extend(copies.into_iter().map(Clause::Copy));
        self.finish(fate == Fate::Plain && dice.one_in("nowait", 3), mark, &mut clauses, scope);
        let sections = Stmt::block(Directive::Sections, clauses, body);
        Some([vec![sections], self.recover(fate, mark, scope)].concat())
    }

    pub fn scope(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.has_barriers().then_some(())?;
        let (mark, mut clauses) = (self.mark(), Vec::new());
        let mut inner = self.enter(scope);
        inner.forbids = |directive| directive == Directive::Barrier;
        let copies = self.copies(dice, Directive::Scope, scope, &mut inner);
        let mut body = self.open_all(dice, copies, &mut clauses, &mut inner);
        body.extend(self.block(dice.at("body"), &mut inner));
        outlast(inner, scope);
        self.finish(dice.one_in("nowait", 3), mark, &mut clauses, scope);
        Some(vec![Stmt::block(Directive::Scope, clauses, body)])
    }
}

/// Sometimes makes the thread late, so that others get ahead unless something holds them.
pub fn pause(dice: Dice, scope: &Scope) -> Vec<Stmt> {
    Vec::from_iter((scope.runs <= 3 && dice.one_in("pause", 3)).then_some(Stmt::Pause))
}

/// Sometimes makes the first thread of a team late for the next construct.
pub fn straggler(dice: Dice, scope: &Scope) -> Vec<Stmt> {
    let late = pause(dice.at("straggler"), scope);
    let wanted = scope.crew == Crew::Team && !late.is_empty();
    Vec::from_iter(wanted.then_some(Stmt::unless(Expr::ThreadNumber, late)))
}

/// Keeps the claims of the tasks that a body left running.
fn outlast(inner: Scope, scope: &mut Scope) {
    scope.claims.extend(inner.claims.into_iter().map(|c| Claim { until: Wait::Barrier, ..c }));
}

/// The size of a parallel region's team, if its clauses fix it.
fn team_size(clauses: &[Clause], scope: &Scope) -> Option<i64> {
    let number = |kind| match operands(clauses, kind)? {
        [Operand::Number(_, Expr::Const(number))] => Some(*number),
        _ => None,
    };
    match number(ClauseKind::If) {
        Some(0) => Some(1),
        None if has(clauses, ClauseKind::If) => None,
        _ => {
            number(ClauseKind::NumThreads).filter(|_| scope.outermost && scope.team_size.is_some())
        }
    }
}
