//! The bodies of loops, and what concurrent iterations may do.

use omplower_ir::BinaryOp::{Add, Mul, Sub, Udiv, Umin};
use omplower_ir::Directive::{Canonical, Distribute, For, Simd};
use omplower_ir::{self as ir, CancelKind, Directive, ScanKind};

use super::Generator;
use super::dimensions::{Axis, position};
use super::loops::Style;
use super::scope::{Grant, Scope, Uses};
use super::teams::pause;
use crate::dice::Dice;
use crate::model::{Clause, Copy, Expr, Place, Role, Stmt};

/// What is decided about a loop before its clauses and body.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub stack: &'a [Directive],
    pub style: Style,
    pub axes: &'a [Axis],
}

impl Generator {
    /// The body of a loop, and any scan phase. `copies` are the innermost of each variable.
    pub fn iteration(
        &mut self,
        dice: Dice,
        plan: Plan,
        copies: &[Copy],
        mut scope: Scope,
    ) -> (Vec<Stmt>, Option<(ScanKind, Vec<Stmt>)>) {
        let Plan { stack, style, axes } = plan;
        let trips: usize = axes.iter().map(|axis| axis.trips).product();
        let mut body = Vec::new();
        if trips > 0 && !stack.contains(&Simd) && !pause(dice, &scope).is_empty() {
            let late = dice.pick("late", &[0, trips as i64 - 1]);
            body.push(Stmt::unless(position(axes).then(Sub, late), vec![Stmt::Pause]));
        }

        // What the ordered part of an iteration owns, the rest may not touch.
        let withheld = scope.choose(dice.at("ordered"), Uses::READ | Uses::WRITE, |grant| {
            let crosses = style == Style::Doacross && self.has_cell_for_each(grant, trips);
            grant.private_to.is_none() && (style == Style::Ordered || crosses)
        });
        scope.grants.retain(|grant| withheld.as_ref().is_none_or(|it| it.var != grant.var));
        let mut scope = self.iteration_scope(dice, plan, trips, scope);

        if let (Style::Scan, [copy]) = (style, copies) {
            let scan = self.scan(dice, copy, &mut body, scope);
            return (body, Some(scan));
        }
        for copy in copies {
            body.extend(self.open_unit(dice, copy, &mut scope));
        }
        body.extend(self.use_cell(dice, &scope));
        let (fate, kind) = (style.fate(), CancelKind::For);
        body.extend(self.cancellable(dice, fate, kind, &mut scope, Self::closed_block));
        match style {
            Style::Ordered => body.push(self.ordered(dice, stack, withheld, scope)),
            Style::Doacross => body.extend(self.doacross(dice, axes, withheld)),
            _ => {}
        }
        for &Copy { role, copy, .. } in copies {
            if let Role::Linear(step) = role {
                body.push(Stmt::Assign(Place::first(copy), Expr::of(copy).then(Add, step)));
            }
        }
        (body, None)
    }

    fn iteration_scope(&self, dice: Dice, plan: Plan, trips: usize, mut scope: Scope) -> Scope {
        let Plan { stack, style, axes } = plan;
        let in_lanes = stack.contains(&Simd);
        let is_unordered = style == Style::Concurrent || stack == [Directive::Loop];
        if style != Style::Sequential && (stack != [Canonical] || style == Style::Tiled) {
            let on_members = matches!(stack, [For | Distribute]) && !is_unordered;
            scope = self.split(dice, &scope, (&position(axes), trips), on_members);
        }
        if in_lanes {
            scope.forbids = |it| !matches!(it, Directive::Atomic | Simd | Canonical);
        } else if is_unordered {
            scope.forbids = |it| !matches!(it, Directive::Loop | Simd | Canonical);
        } else if stack[0] == Distribute {
            scope.forbids = |it| !matches!(it, Directive::Parallel | Simd | Directive::Atomic);
        }
        scope.team_size.take_if(|_| in_lanes || is_unordered);
        scope.runs *= trips.max(1);
        for (position, axis) in axes.iter().enumerate() {
            let dice = dice.at("index").nth(position);
            self.admit(dice, axis.dimension.index, Uses::READ, &mut scope);
        }
        scope
    }

    fn has_cell_for_each(&self, grant: &Grant, trips: usize) -> bool {
        let variable = &self.variables[grant.var];
        grant.cell.is_none() && variable.is_indexable() && variable.cells.len() >= trips
    }

    /// The scope of one among concurrent iterations, each of which has its own `cell`.
    ///
    /// If they run `on_members` of the crew, one at a time, they may use their member's partial
    /// results.
    fn split(
        &self,
        dice: Dice,
        scope: &Scope,
        (cell, trips): (&Expr, usize),
        on_members: bool,
    ) -> Scope {
        let mut inner = scope.once();
        for (grant, before) in inner.grants.iter_mut().zip(&scope.grants) {
            let dice = dice.keyed(grant.key);
            if before.private_to.is_some() && on_members {
                continue;
            }
            if grant.rights.contains(Uses::WRITE)
                && self.has_cell_for_each(grant, trips)
                && !dice.one_in("no cell", 4)
            {
                grant.cell = Some(cell.clone());
            } else if grant.rights.contains(Uses::READ) && !dice.one_in("update", 3) {
                grant.rights = Uses::READ;
            } else if grant.rights.contains(Uses::GUARDED) {
                grant.rights = Uses::GUARDED;
            } else {
                grant.rights &= Uses::READ | Uses::JOIN;
            }
        }
        inner
    }

    /// Makes it show if an iteration runs twice, or not at all.
    fn use_cell(&mut self, dice: Dice, scope: &Scope) -> Option<Stmt> {
        let dice = dice.at("cell");
        let grant = scope.choose(dice, Uses::READ | Uses::WRITE, |grant| grant.cell.is_some())?;
        dice.keep("wanted").then(|| self.advance(dice, &grant, scope))
    }

    /// Changes a cell in a way that depends on its value, and does not commute.
    pub fn advance(&mut self, dice: Dice, grant: &Grant, scope: &Scope) -> Stmt {
        let value = self.digest(grant).then(Mul, 3).then(Add, self.expression(dice, scope));
        self.uses.push((grant.var, Uses::WRITE));
        Stmt::Assign(Place::at(grant.var, grant.cell.clone().unwrap_or(Expr::Const(0))), value)
    }

    fn ordered(
        &mut self,
        dice: Dice,
        stack: &[Directive],
        owned: Option<Grant>,
        scope: Scope,
    ) -> Stmt {
        let dice = dice.at("ordered");
        let threads = stack[0] == For && (stack.len() > 1 || dice.one_in("threads", 2));
        let clauses = [
            threads.then_some(ir::Clause::Threads),
            stack.contains(&Simd).then_some(ir::Clause::Simd),
        ];
        let clauses = clauses.into_iter().flatten().map(Clause::from).collect();
        let body = Vec::from_iter(owned.map(|grant| self.advance(dice, &grant, &scope)));
        let ordered = Stmt::block(Directive::Ordered, clauses, body);
        if dice.one_in("skipped", 3) {
            Stmt::when(self.fixed_condition(dice, &scope), vec![ordered])
        } else {
            ordered
        }
    }

    /// Each iteration waits for one some way back along each axis, and adds that one's cell.
    fn doacross(&mut self, dice: Dice, axes: &[Axis], cells: Option<Grant>) -> Vec<Stmt> {
        let (mut sinks, mut sums, mut pitch) = (Vec::new(), Vec::new(), 1);
        for (along, axis) in axes.iter().enumerate().rev() {
            let back = dice.nth(along).pick("back", &[1, 2]);
            if let Some(offset) = axis.step.checked_mul(-back) {
                let offsets = (0..axes.len()).map(|other| if other == along { offset } else { 0 });
                sinks.push(ir::Clause::Sink(offsets.collect()).into());
                if let Some(Grant { var, .. }) = cells {
                    self.uses.push((var, Uses::READ | Uses::WRITE));
                    let [own, earlier] =
                        [0, back * pitch].map(|by| Place::at(var, position(axes).then(Sub, by)));
                    let sum = Expr::Read(earlier).then(Mul, 3).then(Add, Expr::Read(own.clone()));
                    sums.push(Stmt::when(
                        axis.trip().then(Udiv, back).then(Umin, 1),
                        vec![Stmt::Assign(own, sum)],
                    ));
                }
            }
            pitch *= axis.trips as i64;
        }
        let wait = (!sinks.is_empty()).then(|| Stmt::standalone(Directive::Doacross, sinks));
        let post = Stmt::standalone(Directive::Doacross, vec![ir::Clause::Source.into()]);
        wait.into_iter().chain(sums).chain([post]).collect()
    }

    /// Adds the input phase to `body`, and gives the scan phase.
    fn scan(
        &mut self,
        dice: Dice,
        copy: &Copy,
        body: &mut Vec<Stmt>,
        mut scope: Scope,
    ) -> (ScanKind, Vec<Stmt>) {
        let mut input = scope.clone();
        input.grants.retain(|grant| grant.rights == Uses::READ);
        body.extend(self.open(dice, copy, &mut input));
        self.admit(dice, copy.copy, Uses::READ, &mut scope);
        let mut phase = Vec::from_iter(super::observe(Expr::Digest(copy.copy), &scope));
        phase.extend(self.closed_block(dice.at("body"), &mut scope));
        (dice.pick("scan", ScanKind::ALL), phase)
    }
}
