//! Loops: their stacks of levels, their copies, and what concurrent iterations may do.

use omplower_ir::BinaryOp::{Add, Mul, Sub, Udiv, Umin};
use omplower_ir::Directive::{Canonical, Distribute, For, Simd, Taskloop};
use omplower_ir::{
    self as ir, Bind, CancelKind, ClauseKind, Directive, Monotonicity, Order, OrderModifier,
    ReductionModifier, ScanKind, Unroll,
};

use super::Generator;
use super::cancel::Fate;
use super::copies::any_roles;
use super::dimensions::{Axis, position};
use super::scope::{Crew, Grant, Scope, Uses, Wait};
use super::teams::pause;
use crate::dice::Dice;
use crate::model::{Clause, Copy, Expr, Loop, Place, Role, Stmt, hole};

type Levels = Vec<(Directive, Vec<Clause>)>;

/// The one special thing about a loop. OpenMP forbids most pairs of them.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Plain,
    Concurrent,
    Collapsed,
    Tiled,
    Unrolled,
    Ordered,
    Doacross,
    Scan,
    Cancellable(Fate),
}

impl Style {
    fn any(dice: Dice, stack: &[Directive], scope: &Scope) -> Self {
        use Style::*;
        let styles = [Concurrent, Collapsed, Tiled, Unrolled, Ordered, Ordered, Doacross, Scan];
        let styles =
            [&styles[..], &[Cancellable(Fate::Spared), Cancellable(Fate::Doomed)]].concat();
        let legal = |style: &Self| match style {
            Concurrent => stack[0] != Taskloop && stack[0] != Canonical,
            Collapsed => stack[0] != Canonical,
            Ordered | Scan => matches!(stack, [For] | [For, Simd] | [Simd]),
            Doacross => stack == [For],
            Cancellable(_) => stack == [For] && !scope.cancellable,
            Plain | Tiled | Unrolled => true,
        };
        dice.maybe("style", &styles).filter(legal).unwrap_or(Plain)
    }

    fn fate(self) -> Fate {
        if let Self::Cancellable(fate) = self { fate } else { Fate::Plain }
    }
}

impl Generator {
    /// A loop that one thread starts.
    pub fn solo_loop(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        let stacks: [&[Directive]; 7] = [
            &[Canonical],
            &[Simd],
            &[Simd],
            &[Directive::Loop],
            &[Taskloop],
            &[Taskloop],
            &[Taskloop, Simd],
        ];
        let stack = dice.pick("stack", &stacks);
        scope.admits(stack[0])?;
        let mark = self.mark();
        let mut nest = self.nest(dice, stack, Style::any(dice, stack, scope), scope);
        let clauses = &mut nest.levels[0].1;
        if stack[0] == Directive::Loop {
            clauses.push(ir::Clause::Bind(Bind::Thread).into());
        } else if stack[0] == Taskloop {
            self.name_shared(dice, mark, clauses);
            let reduces = |copy: &Copy| matches!(copy.role, Role::Reduction(_));
            if !clauses.iter().filter_map(Clause::as_copy).any(reduces) && dice.one_in("nogroup", 3)
            {
                clauses.push(ir::Clause::Nogroup.into());
                self.defer(mark, Wait::Taskwait, scope);
            }
        }
        Some(vec![Stmt::Loop(nest)])
    }

    /// A loop whose iterations the crew shares.
    pub fn shared_loop(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        let (stacks, bind): (&[&[Directive]], _) = if scope.crew == Crew::League {
            (
                &[
                    &[Distribute],
                    &[Distribute, Simd],
                    &[Directive::Loop],
                    &[Distribute, For],
                    &[Distribute, For],
                    &[Distribute, For, Simd],
                ],
                Bind::Teams,
            )
        } else {
            scope.has_barriers().then_some(())?;
            (
                &[&[For], &[For], &[For], &[For], &[For], &[For], &[For, Simd], &[Directive::Loop]],
                Bind::Parallel,
            )
        };
        let stack = dice.pick("stack", stacks);
        let (mark, style) = (self.mark(), Style::any(dice, stack, scope));
        let mut nest = self.nest(dice, stack, style, &self.narrow(scope, style.fate()));
        let clauses = &mut nest.levels[0].1;
        if stack[0] == Directive::Loop && (scope.orphaned || dice.one_in("bind", 2)) {
            clauses.push(ir::Clause::Bind(bind).into());
        }
        if scope.crew == Crew::League {
            self.lag(mark, scope);
        } else {
            let nowait = stack[0] == For && style.fate() == Fate::Plain && dice.one_in("nowait", 3);
            self.finish(nowait, mark, clauses, scope);
        }
        let mut made = vec![Stmt::Loop(nest)];
        if stack.starts_with(&[Distribute, For]) {
            let clauses = self.tuning(dice.at("team"), Directive::Parallel, scope);
            made = vec![Stmt::Construct { directive: Directive::Parallel, clauses, body: made }];
        }
        Some([made, self.recover(style.fate(), mark, scope)].concat())
    }

    fn nest(&mut self, dice: Dice, stack: &[Directive], style: Style, scope: &Scope) -> Loop {
        let depth = match style {
            Style::Scan | Style::Unrolled => 1,
            _ => dice.pick("depth", &[1, 1, 1, 1, 2, 2, 3]),
        };
        let mut inner = if stack == [For] && style != Style::Concurrent {
            self.enter(scope)
        } else {
            self.elsewhere(scope)
        };
        let axes = self.axes(dice, depth, scope);
        let trips: usize = axes.iter().map(|axis| axis.trips).product();
        let mut levels = self.levels(dice, stack, style, &axes, scope);
        let copies = self.loop_copies(dice, style, depth, &mut levels, (scope, &mut inner));
        if stack == [For] {
            levels[0].1.extend(self.copy_barrier(dice, &copies, scope, &mut inner));
        }
        inner.runs *= trips.max(1);
        for (position, axis) in axes.iter().enumerate() {
            self.admit(
                dice.at("index").nth(position),
                axis.dimension.index,
                Uses::READ,
                &mut inner,
            );
        }

        // What the ordered part of an iteration owns, the rest may not touch.
        let withheld = inner.choose(dice.at("ordered"), Uses::READ | Uses::WRITE, |grant| {
            let has_cells = self.has_cell_for_each(grant, trips);
            grant.private_to.is_none()
                && (style == Style::Ordered || style == Style::Doacross && has_cells)
        });
        inner.grants.retain(|grant| withheld.as_ref().is_none_or(|w| w.var != grant.var));
        let in_lanes = stack.contains(&Simd);
        let is_unordered = style == Style::Concurrent || stack[0] == Directive::Loop;
        if stack != [Canonical] || style == Style::Tiled {
            let on_members = !(in_lanes || is_unordered || stack.starts_with(&[Distribute, For]));
            inner = self.split(dice, &inner, (&position(&axes), trips), on_members);
        }
        if in_lanes || is_unordered {
            inner.forbids = if in_lanes { forbidden_in_lanes } else { forbidden_unordered };
            inner.team_size = None;
        } else if stack[0] == Distribute {
            inner.forbids =
                |directive| !matches!(directive, Directive::Parallel | Simd | Directive::Atomic);
        }

        let mut body = Vec::new();
        if !in_lanes && trips > 0 && !pause(dice, scope).is_empty() {
            let late = dice.pick("late", &[0, trips as i64 - 1]);
            body.push(Stmt::If(position(&axes).then(Sub, late), Vec::new(), vec![Stmt::Pause]));
        }
        let mut scan = None;
        if let (Style::Scan, Some(copy)) = (style, copies.first()) {
            scan = Some(self.scan(dice, copy, &mut body, inner));
        } else {
            for copy in &copies {
                body.extend(self.open_unit(dice, copy, &mut inner));
            }
            body.extend(self.use_cell(dice, &inner));
            body.extend(self.cancellable(
                dice,
                style.fate(),
                CancelKind::For,
                &mut inner,
                Self::closed_block,
            ));
            match style {
                Style::Ordered => body.push(self.ordered(dice, stack, withheld, inner)),
                Style::Doacross => body.extend(self.doacross(dice, &axes, withheld)),
                _ => {}
            }
        }
        for copy in &copies {
            if let Role::Linear(step) = copy.role {
                body.push(Stmt::Assign(
                    Place::first(copy.copy),
                    Expr::of(copy.copy).then(Add, step),
                ));
            }
        }
        Loop {
            dimensions: axes.into_iter().map(|axis| axis.dimension).collect(),
            levels,
            body,
            scan,
        }
    }

    fn levels(
        &mut self,
        dice: Dice,
        stack: &[Directive],
        style: Style,
        axes: &[Axis],
        scope: &Scope,
    ) -> Levels {
        let tune = |&directive: &Directive| {
            (directive, self.tuning(dice.at(directive.name()), directive, scope))
        };
        let mut levels: Levels = stack.iter().map(tune).collect();
        let is_ordered = matches!(style, Style::Ordered | Style::Doacross);
        levels[0].1.retain(|clause| match clause {
            Clause::Plain(ir::Clause::Schedule(schedule), _) => {
                style != Style::Scan
                    && !(is_ordered && schedule.monotonicity == Some(Monotonicity::Nonmonotonic))
            }
            _ => true,
        });
        let outer = 1 + dice.below("outer", axes.len());
        let special = match style {
            Style::Concurrent => {
                ir::Clause::Order(Order { modifier: dice.maybe("modifier", OrderModifier::ALL) })
                    .into()
            }
            Style::Collapsed => ir::Clause::Collapse(outer as u32).into(),
            Style::Tiled => {
                let sizes = (0..outer).map(|size| self.number(dice.nth(size), &[2, 3, 1, 5, 100]));
                Clause::Plain(ir::Clause::Tile(vec![hole(); outer]), sizes.collect())
            }
            Style::Unrolled => {
                let factors =
                    [Unroll::By(2), Unroll::By(3), Unroll::By(8), Unroll::Auto, Unroll::Off];
                ir::Clause::Unroll(dice.pick("factor", &factors)).into()
            }
            Style::Ordered if stack[0] == For => ir::Clause::Ordered(None).into(),
            Style::Doacross => ir::Clause::Ordered(Some(axes.len() as u32)).into(),
            _ => return levels,
        };
        levels[0].1.push(special);
        if style == Style::Concurrent {
            for (_, clauses) in &mut levels {
                clauses.retain(|clause| !matches!(clause, Clause::Plain(c, _) if c.kind() == ClauseKind::Safelen));
            }
        }
        levels
    }

    /// Adds copies to the levels, each a copy of the one before, and gives the innermost.
    fn loop_copies(
        &mut self,
        dice: Dice,
        style: Style,
        depth: usize,
        levels: &mut Levels,
        (outer, inner): (&Scope, &mut Scope),
    ) -> Vec<Copy> {
        let stack: Vec<Directive> = levels.iter().map(|(directive, _)| *directive).collect();
        let roles: Vec<(Dice, Role)> = match style {
            Style::Scan => vec![(dice, Role::Reduction(Some(ReductionModifier::Inscan)))],
            _ => any_roles(dice).collect(),
        };
        let mut innermost = Vec::new();
        for (dice, role) in roles {
            let last = stack.len() - 1;
            let holders: Vec<usize> = (0..stack.len())
                .filter(|&level| role.suits(stack[level]))
                .filter(|&level| match role {
                    Role::First => dice.nth(level).keep("level"),
                    Role::Private => level == last || dice.nth(level).one_in("level", 2),
                    Role::Last | Role::Reduction(None | Some(ReductionModifier::Inscan)) => {
                        // In `distribute parallel for`, a team's threads all run the first level.
                        !(stack[level] == Distribute && stack.contains(&For))
                    }
                    Role::Linear(_) => {
                        let counts_iterations =
                            depth == 1 && matches!(style, Style::Plain | Style::Ordered);
                        level == last && matches!(stack[0], For | Simd) && counts_iterations
                    }
                    Role::Reduction(_) => stack == [For] && style == Style::Plain,
                    // Tiles change the order of iterations, which a conditional copy would show.
                    _ => stack.len() == 1 && style != Style::Tiled,
                })
                .collect();
            let eligible = |grant: &Grant| match role {
                Role::Private => true,
                Role::Reduction(_) if outer.crew == Crew::League => {
                    grant.private_to.is_some() && !grant.rights.contains(Uses::READ)
                }
                _ => grant.private_to.is_none(),
            };
            if holders.is_empty() {
                continue;
            }
            let Some(mut original) = self.original(dice, role, (outer, inner), eligible) else {
                continue;
            };
            let mut made = None;
            for level in holders {
                let mut copy = self.copy_of(dice.nth(level), role, original);
                copy.allocation
                    .take_if(|_| matches!(stack[level], Simd | Directive::Loop | Canonical));
                levels[level].1.push(Clause::Copy(copy.clone()));
                original = copy.copy;
                made = Some(copy);
            }
            innermost.extend(made);
        }
        innermost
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
    fn advance(&mut self, dice: Dice, grant: &Grant, scope: &Scope) -> Stmt {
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
        let ordered = Stmt::Construct { directive: Directive::Ordered, clauses, body };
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

fn forbidden_in_lanes(directive: Directive) -> bool {
    !matches!(directive, Directive::Atomic | Simd | Canonical)
}

fn forbidden_unordered(directive: Directive) -> bool {
    !matches!(directive, Directive::Loop | Simd | Canonical)
}
