//! Trees of tasks, made by a function that calls itself.

use omplower_ir::BinaryOp::{Add, Mul, Sub, Udiv};
use omplower_ir::{DependKind, Directive, Type};

use super::Generator;
use super::callees::any_callee;
use super::scope::{Scope, Uses};
use super::stack::{Ballast, FOR_ONE_REGION};
use super::tasks::{depend, on_one_of_a_team};
use crate::dice::Dice;
use crate::model::{Expr, Place, Stmt, Var, Variable};

/// The depth of a tree that is a chain, and the bytes that each of its tasks copies. No stack has
/// room for all those copies.
const CHAIN: (i64, u64) = (150, 15 << 10);

impl Generator {
    /// `parallel { single { tree(depth, &result) } }`, where each call joins two tasks' results.
    pub fn task_tree(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mut inner = Scope { size: 1, runs: 100, team_size: None, ..self.elsewhere(scope) };
        for grant in &mut inner.grants {
            grant.rights &= dice.keyed(grant.key).pick("rights", &[Uses::READ, Uses::GUARDED]);
        }
        let is_chain = dice.one_in("chain", 5);
        let levels = if is_chain { CHAIN.0 } else { dice.pick("levels", &[2, 4, 7]) };
        let levels = self.constant(dice, levels);
        let depth = self.grant_value(dice.at("depth"), Type::I64, &mut inner);
        let result = self.slot();
        let mark = self.mark();
        self.uses.extend([(depth, Uses::READ), (result, Uses::WRITE)]);

        let (mut node, parts) = (Vec::new(), [self.slot(), self.slot()]);
        let mut start = vec![Stmt::Declare(depth, levels), Stmt::Declare(result, Expr::Const(0))];
        for (side, part) in parts.into_iter().enumerate() {
            // The second subtree is the smaller, or a single leaf.
            let skew = if is_chain { CHAIN.0 } else { dice.pick("skew", &[2, CHAIN.0]) };
            let shrink = if side == 0 { 1 } else { skew };
            let below = self.hidden(Variable::value(Type::I64));
            node.push(Stmt::Declare(below, Expr::of(depth).then(Sub, 1).then(Udiv, shrink)));
            node.push(Stmt::Declare(part, Expr::Const(0)));
            let again = Stmt::Recurse(vec![(depth, below), (result, part)]);
            node.push(if is_chain {
                let mut ballast = self.copied_ballast(dice.nth(side), CHAIN.1);
                ballast.body.push(again);
                heavy_task(ballast, &mut start)
            } else {
                self.subtree(dice.nth(side), again, part, &inner)
            });
        }
        // It waits for nothing, so no thread is in two of these tasks at once.
        if !is_chain && dice.one_in("heavy leaf", 3) {
            node.push(heavy_task(self.ballast(dice.at("ballast"), FOR_ONE_REGION), &mut start));
        }
        let joined = Expr::of(parts[0]).then(Mul, 3).then(Add, Expr::of(parts[1]));
        node.push(Stmt::standalone(Directive::Taskwait, Vec::new()));
        node.push(Stmt::Assign(Place::first(result), joined.then(Add, Expr::of(depth))));
        let leaf = vec![Stmt::Assign(Place::first(result), self.expression(dice, &inner))];

        let call =
            self.in_function(any_callee(dice), mark, vec![Stmt::If(Expr::of(depth), node, leaf)]);
        let tree = on_one_of_a_team(vec![call]);
        Some([start, vec![tree, Stmt::Count(Expr::of(result))]].concat())
    }

    fn slot(&mut self) -> Var {
        self.hidden(Variable::slot(Type::I64))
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

/// A task that is all ballast. What must come before it goes to `start`.
fn heavy_task(ballast: Ballast, start: &mut Vec<Stmt>) -> Stmt {
    start.extend(ballast.before);
    Stmt::block(Directive::Task, ballast.clauses, ballast.body)
}
