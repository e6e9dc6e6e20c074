//! Tasks that are still to run when the code that made them has ended.

use omplower_ir::BinaryOp::Add;
use omplower_ir::{Directive, Type};

use super::callees::{any_callee, perhaps_concealed};
use super::scope::{Scope, Uses};
use super::tasks::on_one_of_a_team;
use super::{Generator, observe};
use crate::dice::Dice;
use crate::model::{Clause, Expr, Role, Stmt, Variable, ZERO};

impl Generator {
    /// A function leaves a task behind, which has a copy of one of its variables and changes one
    /// of its caller's. The caller waits in a loop, out of which the result must not be read.
    pub fn errand(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(Directive::Task).filter(|()| scope.runs <= 9)?;
        let mut inner = Scope { size: 0, team_size: None, ..self.elsewhere(scope) };
        inner.limit(Uses::READ);
        let (mut body, result) = self.local(dice.at("result"), &mut inner);

        let mark = self.mark();
        let (mut maker, own) = self.local(dice.at("own"), &mut inner);
        inner.grants.retain(|grant| grant.var != own.var);
        let (copy, mut clauses) = (self.copy_of(dice, Role::First, own.var), Vec::new());
        let mut task = self.open_all(dice, vec![copy], &mut clauses, &mut inner);
        task.push(self.advance(dice, &result, &inner));
        task.extend(self.closed_block(dice.at("body"), &mut inner));
        maker.push(Stmt::block(Directive::Task, clauses, task));
        body.push(self.in_function(any_callee(dice), mark, maker));

        let wait = perhaps_concealed(dice, 4, Stmt::standalone(Directive::Taskwait, Vec::new()));
        let seen = observe(self.digest(&result), scope);
        body.push(Stmt::Repeat {
            index: self.hidden(Variable::value(Type::I64)),
            count: self.read(ZERO).then(Add, 2),
            body: [wait].into_iter().chain(seen).collect(),
            until: None,
        });
        Some(if scope.outermost { vec![on_one_of_a_team(body)] } else { body })
    }
}

/// Sometimes a task that reads the copies in `clauses`, and that only their construct's closing
/// barrier waits for. It ends the construct's body.
pub fn lingering(dice: Dice, clauses: &[Clause], scope: &Scope) -> Option<Stmt> {
    let copies = clauses.iter().filter_map(Clause::as_copy).filter(|it| it.role == Role::First);
    let looks: Vec<Stmt> = copies.map(|it| Stmt::Notice(Expr::Digest(it.copy))).collect();
    (!scope.doomed && !looks.is_empty() && dice.one_in("lingering", 2))
        .then(|| Stmt::block(Directive::Task, Vec::new(), looks))
}
