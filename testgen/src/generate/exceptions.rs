//! Calls that throw, and the handlers that catch or clean up.

use omplower_ir::BinaryOp::And;
use omplower_ir::Type;

use super::callees::any_callee;
use super::scope::{Crew, Scope};
use super::{Generator, observe};
use crate::dice::Dice;
use crate::model::{Expr, Shape, Stmt};

impl Generator {
    /// A call that may throw half way, and the code that catches it.
    pub fn attempt(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        (scope.crew == Crew::One).then_some(())?;
        let mut inner = Scope { size: scope.size / 3 + 1, ..scope.clone() };
        // A `try` takes a wide vector only by address.
        inner.grants.retain(|grant| {
            self.is_addressed(grant) || self.variables[grant.var].shape != Shape::Vector
        });
        let cleans_up = dice.one_in("clean-up", 2);
        let attempt = self.caught(dice, &mut inner, false, |this, scope| match cleans_up {
            true => vec![this.caught(dice.at("clean-up"), scope, true, |this, scope| {
                this.throwing(dice, scope)
            })],
            false => this.throwing(dice, scope),
        });
        scope.claims = inner.claims;
        Some(vec![attempt])
    }

    /// A function whose `body` may throw, and a handler for its call.
    fn caught(
        &mut self,
        dice: Dice,
        scope: &mut Scope,
        resumes: bool,
        body: impl FnOnce(&mut Self, &mut Scope) -> Vec<Stmt>,
    ) -> Stmt {
        let (mark, mut callee) = (self.mark(), Scope { orphaned: true, ..scope.clone() });
        let body = body(self, &mut callee);
        scope.claims = callee.claims;
        let call = Box::new(self.in_function(any_callee(dice), mark, body));

        let mut handling = scope.clone();
        let caught = self.grant_value(dice.at("caught"), Type::I64, &mut handling);
        let mut handler = Vec::from_iter(observe(Expr::of(caught), &handling));
        handler.extend(self.nested(dice.at("handler"), &handling, true).0);
        Stmt::Try { call, caught, handler, resumes }
    }

    /// Only the waits before the throw count, as the rest may not run.
    fn throwing(&mut self, dice: Dice, scope: &mut Scope) -> Vec<Stmt> {
        let (before, claims) = self.nested(dice.at("before"), scope, true);
        scope.claims = claims;
        let condition = self.expression(dice.at("throws"), scope).then(And, 1);
        let throw =
            Stmt::unless(condition, vec![Stmt::Throw(self.expression(dice.at("number"), scope))]);
        let (after, _) = self.nested(dice.at("after"), scope, true);
        [before, vec![throw], after].concat()
    }
}
