//! Loops: their stacks of levels, and the clauses and copies of each level.

use omplower_ir::Directive::{AccLoop, Canonical, Distribute, For, Simd, Taskloop};
use omplower_ir::{
    self as ir, Bind, ClauseKind, Directive, Monotonicity, Order, OrderModifier, ReductionModifier,
    Unroll,
};

use super::Generator;
use super::cancel::Fate;
use super::copies::any_roles;
use super::iterations::Plan;
use super::outliving::lingering;
use super::scope::{Crew, Grant, Scope, Uses, Wait};
use crate::dice::Dice;
use crate::model::{Clause, Copy, Loop, Role, Stmt, hole};

type Levels = Vec<(Directive, Vec<Clause>)>;

/// The one special thing about a loop. OpenMP forbids most pairs of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Plain,
    /// The iterations run in order, and may depend on one another.
    Sequential,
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
        if scope.doomed && stack == [For] && dice.one_in("cancelled too", 2) {
            return Cancellable(Fate::Doomed);
        }
        let styles = [Concurrent, Collapsed, Tiled, Unrolled, Ordered, Ordered, Doacross, Scan];
        let styles =
            [&styles[..], &[Cancellable(Fate::Spared), Cancellable(Fate::Doomed)]].concat();
        let legal = |style: &Self| match style {
            Concurrent => stack[0] != Taskloop && stack[0] != Canonical,
            Collapsed => stack[0] != Canonical,
            Ordered | Scan => matches!(stack, [For] | [For, Simd] | [Simd]),
            Doacross | Cancellable(_) => stack == [For],
            Plain | Sequential | Tiled | Unrolled => true,
        };
        dice.maybe("style", &styles).filter(legal).unwrap_or(Plain)
    }

    pub fn fate(self) -> Fate {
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
                self.defer(mark, clauses, Wait::Taskwait, scope);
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
        scope.admits(stack[0])?;
        let (mark, style) = (self.mark(), Style::any(dice, stack, scope));
        let narrow = self.narrow(scope, style.fate());
        let mut nest = self.nest(dice, stack, style, &narrow);
        let clauses = &mut nest.levels[0].1;
        if stack[0] == Directive::Loop && (scope.orphaned || dice.one_in("bind", 2)) {
            clauses.push(ir::Clause::Bind(bind).into());
        }
        if scope.crew == Crew::League {
            self.lag(mark, scope);
        } else {
            let nowait = stack[0] == For && style.fate() == Fate::Plain && dice.one_in("nowait", 3);
            if !nowait && stack == [For] && style != Style::Concurrent {
                nest.body.extend(lingering(dice, clauses, &narrow));
            }
            self.finish(nowait, mark, clauses, scope);
        }
        let mut made = vec![Stmt::Loop(nest)];
        if stack.starts_with(&[Distribute, For]) {
            let clauses = self.tuning(dice.at("team"), Directive::Parallel, scope);
            made = vec![Stmt::block(Directive::Parallel, clauses, made)];
        }
        Some([made, self.recover(style.fate(), mark, scope)].concat())
    }

    pub fn nest(&mut self, dice: Dice, stack: &[Directive], style: Style, scope: &Scope) -> Loop {
        let is_flat = matches!(style, Style::Scan | Style::Unrolled);
        let depth = if is_flat { 1 } else { dice.pick("depth", &[1, 1, 1, 1, 2, 2, 3]) };
        let on_own_thread = stack == [For] && style != Style::Concurrent;
        let mut inner = if on_own_thread { self.enter(scope) } else { self.elsewhere(scope) };
        let may_skew = stack[0] != AccLoop && !matches!(style, Style::Tiled | Style::Doacross);
        let axes = self.axes(dice, depth, may_skew, scope);
        let plan = Plan { stack, style, axes: &axes };
        let mut levels = self.levels(dice, plan, scope);
        let copies = self.loop_copies(dice, plan, &mut levels, (scope, &mut inner));
        if stack == [For] {
            levels[0].1.extend(self.copy_barrier(dice, &copies, scope, &mut inner));
        }
        let (body, scan) = self.iteration(dice, plan, &copies, inner);
        let dimensions = axes.into_iter().map(|axis| axis.dimension).collect();
        Loop { dimensions, levels, body, scan }
    }

    fn levels(&mut self, dice: Dice, Plan { stack, style, axes }: Plan, scope: &Scope) -> Levels {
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
        plan: Plan,
        levels: &mut Levels,
        (outer, inner): (&Scope, &mut Scope),
    ) -> Vec<Copy> {
        let roles: Vec<(Dice, Role)> = match plan.style {
            Style::Scan => vec![(dice, Role::Reduction(Some(ReductionModifier::Inscan)))],
            _ => any_roles(dice).collect(),
        };
        let copies_in = |(dice, role): (Dice, Role)| {
            let holders = (0..levels.len()).filter(|&level| holds(dice, plan, level, role));
            let holders = Some(Vec::from_iter(holders)).filter(|holders| !holders.is_empty())?;
            let eligible = |grant: &Grant| is_eligible(grant, role, plan.stack, outer);
            let mut original = self.original(dice, role, (outer, inner), eligible)?;
            let mut innermost = None;
            for level in holders {
                let (directive, clauses) = &mut levels[level];
                let mut copy = self.copy_of(dice.nth(level), role, original);
                let may_allocate = matches!(directive, Distribute | For)
                    || *directive == Taskloop && !matches!(role, Role::Reduction(_));
                copy.allocation.take_if(|_| !may_allocate);
                original = copy.copy;
                clauses.push(Clause::Copy(innermost.insert(copy).clone()));
            }
            innermost
        };
        roles.into_iter().filter_map(copies_in).collect()
    }
}

/// Whether that level makes a copy of a variable in `role`.
fn holds(dice: Dice, Plan { stack, style, axes }: Plan, level: usize, role: Role) -> bool {
    let is_innermost = level + 1 == stack.len();
    // The last iteration that the levels know of may run the body no times.
    let may_end_idle = matches!(style, Style::Collapsed | Style::Tiled)
        && axes.iter().any(|axis| axis.may_be_empty);
    role.suits(stack[level])
        && match role {
            Role::First => dice.nth(level).keep("level"),
            Role::Private => is_innermost || dice.nth(level).one_in("level", 2),
            Role::Last if may_end_idle => false,
            // In `distribute parallel for`, a team's threads all run the first level.
            Role::Last | Role::Reduction(None | Some(ReductionModifier::Inscan)) => {
                !(stack[level] == Distribute && stack.contains(&For))
            }
            Role::Linear(_) => {
                let is_flat = axes.len() == 1 && matches!(style, Style::Plain | Style::Ordered);
                is_innermost && is_flat && matches!(stack[0], For | Simd)
            }
            Role::Reduction(_) => stack == [For] && style == Style::Plain,
            // Tiles change the order of iterations, which a conditional copy would show.
            _ => stack.len() == 1 && style != Style::Tiled,
        }
}

/// Whether the variable can be the original of a loop's copy in `role`.
fn is_eligible(grant: &Grant, role: Role, stack: &[Directive], scope: &Scope) -> bool {
    let is_shared = grant.private_to.is_none();
    let is_partial = !is_shared && !grant.rights.contains(Uses::READ);
    let is_in_routine = stack == [AccLoop] && scope.orphaned;
    match (role, scope.crew) {
        (Role::Private, _) => true,
        // The gangs that call a routine cannot agree on a result.
        (Role::Reduction(_), Crew::League) | (Role::Last | Role::FirstAndLast, _)
            if is_in_routine =>
        {
            false
        }
        (Role::Reduction(_), Crew::League) => is_partial || is_shared && stack == [AccLoop],
        _ => is_shared,
    }
}
