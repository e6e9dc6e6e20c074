//! Leagues of teams.

use omplower_ir::{self as ir, BinaryOp, Directive, NumTeams, Type};

use super::Generator;
use super::callees::any_callee;
use super::scope::{Crew, Scope};
use crate::dice::Dice;
use crate::model::{Clause, Expr, Operand, Stmt, Variable, hole};

impl Generator {
    pub fn teams(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mark = self.mark();
        let mut clauses = self.tuning(dice, Directive::Teams, scope);
        let mut inner = Scope { in_league: true, ..self.new_crew(scope, Crew::League) };
        inner.forbids =
            |d| !matches!(d, Directive::Distribute | Directive::Parallel | Directive::Loop);
        let copies = self.copies(dice, Directive::Teams, scope, &mut inner);
        let mut body = self.open_all(dice, copies, &mut clauses, &mut inner);
        body.extend(self.block(dice.at("body"), &mut inner));
        self.name_shared(dice, mark, &mut clauses);
        Some(vec![Stmt::block(Directive::Teams, clauses, body)])
    }

    /// A league whose teams run tasks in turn on some of their threads, and on all. libomp can
    /// lose count of the threads that sat out, but only now and then.
    pub fn uneven_league(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let task = Stmt::block(Directive::Task, Vec::new(), vec![Stmt::Notice(Expr::Level)]);
        // Each barrier makes libomp switch between two sets of task queues.
        let work = |name, odds| {
            let barrier = Stmt::standalone(Directive::Barrier, Vec::new());
            let barrier = dice.at(name).one_in("barrier", odds).then_some(barrier);
            Vec::from_iter([task.clone()].into_iter().chain(barrier))
        };
        let [before, all] = [work("before", 1), work("all", 4)]
            .map(|body| Stmt::block(Directive::Parallel, Vec::new(), body));

        let mark = self.mark();
        let fewer = if dice.one_in("if", 2) {
            Clause::with(ir::Clause::If, Operand::Number(Type::I1, self.constant(dice, 0)))
        } else {
            Clause::with(ir::Clause::NumThreads, self.number(dice, &[1, 2]))
        };
        let (note, check) = self.same_team();
        let body = [work("some", 4), vec![check]].concat();
        let mut some = vec![note, Stmt::block(Directive::Parallel, vec![fewer], body)];
        if dice.one_in("in a function", 2) {
            some = vec![self.in_function(any_callee(dice), mark, some)];
        }

        let teams = ir::Clause::NumTeams(NumTeams { count: hole(), upper: None });
        let clauses = vec![
            Clause::Plain(teams, vec![self.number(dice.at("teams"), &[1, 2])]),
            Clause::with(ir::Clause::ThreadLimit, self.number(dice.at("limit"), &[3])),
        ];
        let league = Stmt::block(Directive::Teams, clauses, [some, vec![all]].concat());
        let index = self.hidden(Variable::value(Type::I64));
        Some(vec![Stmt::Repeat { index, count: 8.into(), body: vec![before, league], until: None }])
    }

    /// A statement that notes the number of the team, and one that sees if it is still the same.
    pub fn same_team(&mut self) -> (Stmt, Stmt) {
        let noted = self.hidden(Variable::value(Type::I64));
        let change = Expr::TeamNumber.then(BinaryOp::Sub, Expr::of(noted));
        (Stmt::Declare(noted, Expr::TeamNumber), Stmt::when(change, vec![Stmt::Count(1.into())]))
    }
}
