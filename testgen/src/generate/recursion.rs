//! Trees of tasks, made by a function that calls itself.

use omplower_ir::BinaryOp::{Add, Mul, Sub, Udiv};
use omplower_ir::{DependKind, Directive, Type};

use super::Generator;
use super::scope::{Scope, Uses};
use super::tasks::{depend, on_one_of_a_team};
use crate::dice::Dice;
use crate::model::{Expr, Home, Place, Stmt, Var, Variable};

impl Generator {
    /// `parallel { single { tree(depth, &result) } }`, where each call joins two tasks' results.
    pub fn task_tree(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mut inner = Scope { size: 1, runs: 100, team_size: None, ..self.elsewhere(scope) };
        for grant in &mut inner.grants {
            grant.rights &= dice.keyed(grant.key).pick("rights", &[Uses::READ, Uses::GUARDED]);
        }
        let levels = self.constant(dice, dice.pick("levels", &[2, 4, 7]));
        let depth = self.grant_value(dice.at("depth"), Type::I64, &mut inner);
        let result = self.slot();
        let mark = self.mark();
        self.uses.extend([(depth, Uses::READ), (result, Uses::WRITE)]);

        let (mut node, parts) = (Vec::new(), [self.slot(), self.slot()]);
        for (side, part) in parts.into_iter().enumerate() {
            // The second subtree is the smaller, or a single leaf.
            let shrink = if side == 0 { 1 } else { dice.pick("skew", &[2, 100]) };
            let below = self.hidden(Variable::value(Type::I64));
            node.push(Stmt::Declare(below, Expr::of(depth).then(Sub, 1).then(Udiv, shrink)));
            node.push(Stmt::Declare(part, Expr::Const(0)));
            let again = Stmt::Recurse(vec![(depth, below), (result, part)]);
            node.push(self.subtree(dice.nth(side), again, part, &inner));
        }
        let joined = Expr::of(parts[0]).then(Mul, 3).then(Add, Expr::of(parts[1]));
        node.push(Stmt::standalone(Directive::Taskwait, Vec::new()));
        node.push(Stmt::Assign(Place::first(result), joined.then(Add, Expr::of(depth))));
        let leaf = vec![Stmt::Assign(Place::first(result), self.expression(dice, &inner))];

        let call = self.in_function(mark, vec![Stmt::If(Expr::of(depth), node, leaf)]);
        let tree = on_one_of_a_team(vec![call]);
        let start = [Stmt::Declare(depth, levels), Stmt::Declare(result, Expr::Const(0))];
        Some([&start[..], &[tree, Stmt::Count(Expr::of(result))]].concat())
    }

    fn slot(&mut self) -> Var {
        self.hidden(Variable { home: Home::Stack, ..Variable::value(Type::I64) })
    }

    /// A task that fills `part`, and perhaps does what should keep a compiler from dropping it.
    fn subtree(&mut self, dice: Dice, again: Stmt, part: Var, scope: &Scope) -> Stmt {
        let (mut inner, mut clauses) = (self.enter(scope), Vec::new());
        if dice.one_in("tuned", 4) {
            clauses = self.tuning(dice, Directive::Task, scope);
            clauses.extend(dice.one_in("depend", 3).then(|| depend(DependKind::Out, part)));
        }
        let mut body = Vec::new();
        if dice.one_in("busy", 3) {
            let copies = self.copies(dice, Directive::Task, scope, &mut inner);
            body = self.open_all(dice, copies, &mut clauses, &mut inner);
            body.extend(self.closed_block(dice.at("body"), &mut inner));
        }
        body.push(again);
        Stmt::block(Directive::Task, clauses, body)
    }
}
