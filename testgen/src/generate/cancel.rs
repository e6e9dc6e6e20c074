//! Cancellation with a single right answer.
//!
//! How much of a cancelled construct runs is a matter of chance, so all that it wrote is
//! overwritten after it. What remains to be seen is that it ends, that its copies are destroyed,
//! that the cancelling thread goes no further, and that later constructs are unharmed.

use omplower_ir::{self as ir, BinaryOp, CancelKind, Directive, Type};

use super::scope::{Crew, Scope, Uses};
use super::{Generator, Maker, Mark};
use crate::dice::Dice;
use crate::model::{Clause, Expr, Operand, Stmt};

/// Where threads that have not seen a `cancel parallel` would wait for those that have left.
const MEETINGS: &[(usize, Maker)] = &[
    (3, Generator::call),
    (1, Generator::handover),
    (2, Generator::shared_loop),
    (1, Generator::sections),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Plain,
    /// The construct holds an `omp.cancel` whose condition is false.
    Spared,
    Doomed,
}

impl Fate {
    pub fn any(dice: Dice, odds: u64) -> Self {
        if dice.one_in("cancel", odds) {
            dice.pick("fate", &[Self::Spared, Self::Doomed])
        } else {
            Self::Plain
        }
    }
}

impl Generator {
    /// Leaves a doomed construct only the rights to write what can be overwritten after it.
    pub fn narrow(&self, scope: &Scope, fate: Fate) -> Scope {
        let mut narrow = scope.clone();
        if fate == Fate::Doomed {
            narrow.doomed = true;
            for grant in &mut narrow.grants {
                let owned = scope.rights(grant).contains(Uses::READ | Uses::WRITE);
                if !(owned && grant.cell.is_none() && grant.private_to.is_none()) {
                    grant.rights &= Uses::READ;
                }
            }
        }
        narrow
    }

    /// Overwrites what a doomed construct that began at `mark` wrote.
    pub fn recover(&mut self, fate: Fate, mark: Mark, scope: &mut Scope) -> Vec<Stmt> {
        let is_written =
            |uses: Uses| fate == Fate::Doomed && !(uses - Uses::READ - Uses::CAPTURE).is_empty();
        let mut body = Vec::new();
        for (var, _) in self.free_since(mark).into_iter().filter(|&(_, uses)| is_written(uses)) {
            self.uses.push((var, Uses::WRITE));
            body.push(Stmt::Fill(var, Expr::Const(1)));
        }
        if body.is_empty() || scope.crew == Crew::One {
            return body;
        }
        vec![Stmt::block(Directive::Single, Vec::new(), body)]
    }

    /// The body of a construct, from blocks that `block` makes, with cancellation between them.
    pub fn cancellable(
        &mut self,
        dice: Dice,
        fate: Fate,
        kind: CancelKind,
        scope: &mut Scope,
        block: fn(&mut Self, Dice, &mut Scope) -> Vec<Stmt>,
    ) -> Vec<Stmt> {
        if fate == Fate::Plain {
            return block(self, dice.at("body"), scope);
        }
        scope.size = scope.size / 2 + 1;
        let before = block(self, dice.at("body"), scope);
        let is_team = kind == CancelKind::Parallel;
        let condition = match dice.below("canceller", 4) {
            _ if fate == Fate::Spared => self.constant(dice, 0),
            0 => Expr::Const(1),
            1 | 2 => Expr::ThreadNumber.then(BinaryOp::And, 1),
            _ => self.fixed_condition(dice, scope),
        };
        let is_alone = kind == CancelKind::For && dice.one_in("alone", 3);
        let kind = Clause::from(ir::Clause::Kind(kind));
        let mut clauses = vec![kind.clone()];
        clauses.extend(is_alone.then(|| ir::Clause::Alone.into()));
        let test = Clause::with(ir::Clause::If, Operand::Number(Type::I1, condition.clone()));
        let mut middle = vec![if dice.one_in("if clause", 2) {
            Stmt::standalone(Directive::Cancel, [clauses, vec![test]].concat())
        } else {
            Stmt::when(condition.clone(), vec![Stmt::standalone(Directive::Cancel, clauses)])
        }];
        if dice.keep("stopped") {
            let went_on = Expr::Cancellation.then(BinaryOp::And, condition);
            middle.push(Stmt::when(went_on, vec![Stmt::Count(Expr::Const(-1))]));
        }
        if dice.one_in("point", 2) {
            middle.push(Stmt::standalone(Directive::CancellationPoint, vec![kind]));
        }
        if is_team && fate == Fate::Doomed && dice.keep("meeting") {
            middle.extend(self.any_of(MEETINGS, dice.at("meeting"), scope).unwrap_or_default());
        }
        [before, middle, block(self, dice.at("rest"), scope)].concat()
    }
}
