//! Device constructs, on a host that is its own device, and `omp.allocate`.

use omplower_ir::{
    self as ir, Alias, Def, Directive, InteropUses, MapKind, MapModifiers, Type, UsesAllocator,
};

use super::copies::any_allocation;
use super::scope::{Scope, Uses, Wait};
use super::tasks::depend;
use super::teams::pause;
use super::{Generator, observe};
use crate::dice::Dice;
use crate::model::{Allocation, Clause, Expr, Home, Operand, Role, Stmt, Var, Variable, hole};

pub fn alias(make: fn(Alias) -> ir::Clause, var: Var) -> Clause {
    let clause = make(Alias { outside: hole(), inside: Def(hole()) });
    Clause::Plain(clause, vec![Operand::Outside(var), Operand::Inside(var)])
}

fn map(dice: Dice, var: Var, kinds: &[MapKind], renames: bool) -> Clause {
    let modifiers = dice.maybe("modifier", &[MapModifiers::ALWAYS, MapModifiers::CLOSE]);
    Clause::Map {
        var,
        kind: dice.pick("map", kinds),
        modifiers: modifiers.unwrap_or_default(),
        renames,
    }
}

impl Generator {
    pub fn target(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(Directive::Target).filter(|()| scope.runs <= 9)?;
        let (mark, dependent) = (self.mark(), dice.one_in("dependent", 3));
        let mut clauses = self.tuning(dice, Directive::Target, scope);
        let mut inner = Scope { team_size: Some(1), ..self.task_scope(scope, dependent) };
        inner.limit(Uses::OWN);
        inner.in_target = true;
        let mut copies = self.copies(dice, Directive::Target, scope, &mut inner);
        if dice.one_in("allocator", 5) {
            let handle = self.hidden(Variable::value(Type::I64));
            let clause = UsesAllocator { memspace: None, traits: None, handle: Def(hole()) };
            clauses.push(Clause::Plain(
                ir::Clause::UsesAllocators(clause),
                vec![Operand::Defined(handle)],
            ));
            for copy in copies.iter_mut().filter(|copy| copy.role != Role::InReduction) {
                copy.allocation =
                    Some(Allocation { allocator: Some(Expr::of(handle)), align: None });
            }
        }
        let inside = super::Mark { variables: mark.variables, ..self.mark() };
        let mut body = Vec::new();
        if copies.is_empty() && scope.outermost && dice.one_in("teams", 2) {
            body.extend(self.teams(dice.at("body"), &mut Scope { outermost: true, ..inner })?);
        } else {
            body.extend(pause(dice, scope));
            let questions = [Expr::Level, Expr::TeamSize, Expr::ThreadNumber, Expr::InExplicitTask];
            body.extend(dice.maybe("question", &questions).and_then(|it| observe(it, scope)));
            body.extend(self.open_all(dice, copies, &mut clauses, &mut inner));
            body.extend(self.closed_block(dice.at("body"), &mut inner));
        }
        for (var, uses) in self.free_since(inside) {
            let kinds =
                [MapKind::Tofrom, if uses == Uses::READ { MapKind::To } else { MapKind::Tofrom }];
            clauses.push(match dice.nth(var).below("passing", 6) {
                _ if self.variables[var].home == Home::Value => alias(ir::Clause::Capture, var),
                1 => alias(ir::Clause::IsDevicePtr, var),
                2 => alias(ir::Clause::HasDeviceAddr, var),
                _ => map(dice.nth(var), var, &kinds, true),
            });
        }
        if dependent {
            clauses.extend(
                self.dependences(dice, mark, &clauses)
                    .into_iter()
                    .map(|(kind, var)| depend(kind, var)),
            );
        }
        if dice.one_in("nowait", 3) {
            clauses.push(ir::Clause::Nowait.into());
            self.defer(
                mark,
                &clauses,
                if dependent { Wait::Dependence } else { Wait::Taskwait },
                scope,
            );
        }
        Some(vec![Stmt::block(Directive::Target, clauses, body)])
    }

    pub fn target_data(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(Directive::TargetData)?;
        let var = self.address(dice, scope)?;
        let mut clauses = self.tuning(dice, Directive::TargetData, scope);
        clauses.push(match dice.below("clause", 3) {
            0 => map(dice, var, &[MapKind::Tofrom], false),
            1 => alias(ir::Clause::UseDevicePtr, var),
            _ => alias(ir::Clause::UseDeviceAddr, var),
        });
        let body = self.closed_block(dice.at("body"), &mut self.enter(scope));
        Some(vec![Stmt::block(Directive::TargetData, clauses, body)])
    }

    /// The clauses of a standalone directive that moves data.
    pub fn data_motion(
        &mut self,
        dice: Dice,
        directive: Directive,
        scope: &mut Scope,
    ) -> Option<Vec<Clause>> {
        let kinds: &[MapKind] = match directive {
            Directive::TargetEnterData => &[MapKind::To, MapKind::Alloc],
            Directive::TargetExitData => &[MapKind::From, MapKind::Release, MapKind::Delete],
            _ => &[MapKind::To, MapKind::From],
        };
        let (var, kind) = (self.address(dice, scope)?, dice.pick("map", kinds));
        let mut clauses = self.device_task(dice, directive, scope);
        clauses.push(Clause::Map { var, kind, modifiers: MapModifiers::empty(), renames: false });
        Some(clauses)
    }

    /// The clauses of a directive that may wait for tasks, or be one.
    fn device_task(&mut self, dice: Dice, directive: Directive, scope: &mut Scope) -> Vec<Clause> {
        let mut clauses = self.tuning(dice, directive, scope);
        if dice.one_in("depend", 2) {
            clauses.extend(self.wait_for_writers(dice, scope));
        }
        clauses
    }

    pub fn interop(&mut self, dice: Dice, scope: &mut Scope) -> Vec<Stmt> {
        let mut body = Vec::new();
        let object = self.handle(&mut body);
        let init = ir::Clause::Init(
            InteropUses::TARGETSYNC
                | dice.pick("target", &[InteropUses::empty(), InteropUses::TARGET]),
        );
        for (step, action) in [init, ir::Clause::Use, ir::Clause::Destroy].into_iter().enumerate() {
            let mut clauses =
                vec![Clause::with(ir::Clause::Object, Operand::Outside(object)), action.into()];
            clauses.extend(self.device_task(dice.nth(step), Directive::Interop, scope));
            body.push(Stmt::standalone(Directive::Interop, clauses));
        }
        body
    }

    pub fn dispatch(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(Directive::Dispatch).filter(|()| !scope.doomed)?;
        let mut clauses = self.device_task(dice, Directive::Dispatch, scope);
        let callee = self.hidden(Variable::value(Type::PTR));
        clauses.push(Clause::Variant { callee, needs_context: dice.one_in("context", 2) });
        let body = Vec::from_iter(observe(Expr::Callee(callee), scope));
        Some(vec![Stmt::block(Directive::Dispatch, clauses, body)])
    }

    pub fn allocate(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(Directive::Allocate)?;
        let mut inner = self.enter(scope);
        let var = self.hidden(Self::any_local(dice));
        let allocation = dice.one_in("allocation", 2).then(|| any_allocation(dice));
        let mut body = vec![Stmt::Fill(var, self.expression(dice, scope))];
        if let Some(Allocation { align: Some(align), .. }) = allocation {
            body.extend(observe(Expr::Misalignment(var, align), scope));
        }
        self.admit(dice, var, Uses::OWN, &mut inner);
        body.extend(self.closed_block(dice.at("body"), &mut inner));
        body.extend(observe(Expr::Digest(var), scope));
        let clauses = vec![Clause::Allocated(var, allocation)];
        Some(vec![Stmt::block(Directive::Allocate, clauses, body)])
    }
}
