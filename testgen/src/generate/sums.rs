//! Reductions by many threads: inside one another, and with real rounding.

use omplower_ir::BinaryOp::{Mul, Sub, Urem};
use omplower_ir::Directive::{
    AccKernels, AccLoop, AccParallel, Distribute, For, Parallel, Task, Teams,
};
use omplower_ir::{self as ir, Directive, NumTeams, Type};

use super::Generator;
use super::scope::{Crew, Scope, Uses};
use crate::dice::Dice;
use crate::model::{
    Clause, Copy, Dimension, Expr, Loop, Place, Role, Shape, Stmt, Var, Variable, hole,
};

const TRIPS: i64 = 14;

/// A static loop that reduces.
#[derive(Clone, Copy)]
struct Form {
    /// The constructs around it, outermost first.
    blocks: &'static [Directive],
    levels: &'static [Directive],
    /// The loop has the reduction, rather than each construct around it.
    on_loop: bool,
}

const BY_THREADS: [Form; 2] = [
    Form { blocks: &[Parallel], levels: &[For], on_loop: false },
    Form { blocks: &[Parallel], levels: &[For], on_loop: true },
];

const BY_TEAMS_OR_GANGS: [Form; 5] = [
    Form { blocks: &[Teams], levels: &[Distribute], on_loop: false },
    Form { blocks: &[Teams, Parallel], levels: &[Distribute, For], on_loop: false },
    Form { blocks: &[AccParallel], levels: &[AccLoop], on_loop: false },
    Form { blocks: &[AccParallel], levels: &[AccLoop], on_loop: true },
    Form { blocks: &[AccKernels], levels: &[AccLoop], on_loop: true },
];

impl Generator {
    /// A team reduces while its tasks are pending, each of which starts a team that reduces too.
    pub fn nested_sums(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mut inner = Scope { size: 0, runs: 20, ..self.new_crew(scope, Crew::Team).each(dice) };
        inner.limit(Uses::READ);
        let mut task = self.closed_block(dice.at("body"), &mut inner);
        task.extend(self.exact_sum(dice.at("inner"), Vec::new(), scope));
        Some(self.exact_sum(dice, vec![Stmt::block(Task, Vec::new(), task)], scope))
    }

    /// A reduction of any type, before which each thread runs `first`.
    fn exact_sum(&mut self, dice: Dice, first: Vec<Stmt>, scope: &Scope) -> Vec<Stmt> {
        let reducible = Some(Self::any_local(dice)).filter(|it| it.operator.is_some());
        let Some(variable) = reducible else { return Vec::new() };
        let (sum, form) = (self.hidden(variable), dice.pick("form", &BY_THREADS));
        let late = Expr::Const(dice.below("late", TRIPS as usize) as i64);
        let region = self.sum(dice, form, sum, (first, late), scope);
        vec![
            Stmt::Declare(sum, dice.number("value").into()),
            region,
            Stmt::Notice(Expr::Digest(sum)),
        ]
    }

    /// One rounded sum several times over, with another thread late each time. The bits depend on
    /// the number of threads, so only their differences are part of the result.
    pub fn repeated_sum(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let (shape, length) = dice.pick("shape", &[(Shape::Scalar, 1), (Shape::Array, 3)]);
        let sum = Variable { shape, cells: vec![Type::F64; length], ..Variable::rounded() };
        let [sum, first, pass] =
            [sum, Variable::slot(Type::I64), Variable::value(Type::I64)].map(|it| self.hidden(it));
        let form = dice.pick("form", &[&BY_THREADS[..], &BY_TEAMS_OR_GANGS].concat());
        let late = Expr::of(pass).then(Mul, 5).then(Urem, TRIPS);
        let body = vec![
            Stmt::Declare(sum, dice.number("value").into()),
            self.sum(dice, form, sum, (Vec::new(), late), scope),
            Stmt::unless(
                Expr::of(pass),
                vec![Stmt::Assign(Place::first(first), Expr::Digest(sum))],
            ),
            Stmt::Count(Expr::Digest(sum).then(Sub, Expr::of(first))),
        ];
        let passes = Stmt::Repeat { index: pass, count: 4.into(), body, until: None };
        Some(vec![Stmt::Declare(first, 0.into()), passes])
    }

    /// Reduces into `sum`. The loop comes after `first`, and its iteration `late` pauses.
    fn sum(
        &mut self,
        dice: Dice,
        form: Form,
        sum: Var,
        (first, late): (Vec<Stmt>, Expr),
        scope: &Scope,
    ) -> Stmt {
        let mut blocks: Vec<_> =
            form.blocks.iter().map(|&it| (it, vec![self.width(dice, it)])).collect();
        let mut levels: Vec<_> = form.levels.iter().map(|&it| (it, sharing(it, form))).collect();
        let mut part = sum;
        for (_, clauses) in if form.on_loop { &mut levels } else { &mut blocks } {
            let copy = Copy { allocation: None, ..self.copy_of(dice, Role::Reduction(None), part) };
            part = copy.copy;
            clauses.push(Clause::Copy(copy));
        }

        let mut inner = Scope { grants: Vec::new(), ..scope.clone() };
        let index = self.grant_value(dice, Type::I64, &mut inner);
        let cell = dice.below("cell", self.variables[sum].cells.len()) as i64;
        let body = vec![
            Stmt::unless(Expr::of(index).then(Sub, late), vec![Stmt::Pause]),
            Stmt::Update(Place::at(part, cell.into()), self.contribution(dice, sum, &inner)),
        ];
        let nest = Stmt::Loop(Loop::flat(Dimension::below(index, TRIPS.into()), levels, body));
        let wrap = |body, (directive, clauses)| vec![Stmt::block(directive, clauses, body)];
        blocks.into_iter().rev().fold([first, vec![nest]].concat(), wrap).remove(0)
    }

    /// A clause that asks for many threads, teams or gangs. libomp treats five or more apart.
    fn width(&mut self, dice: Dice, directive: Directive) -> Clause {
        let count = self.number(dice, if directive == Teams { &[3, 2] } else { &[5, 6, 7, 3] });
        let clause = match directive {
            Parallel => ir::Clause::NumThreads(hole()),
            Teams => ir::Clause::NumTeams(NumTeams { count: hole(), upper: None }),
            _ => ir::Clause::NumGangs(vec![hole()]),
        };
        Clause::Plain(clause, vec![count])
    }
}

/// The clauses with which a level shares out its iterations, and leaves pending tasks to the
/// construct that reduces.
fn sharing(level: Directive, form: Form) -> Vec<Clause> {
    match level {
        AccLoop => vec![ir::Clause::Gang(Vec::new()).into(), ir::Clause::Independent.into()],
        For if form.levels == [For] && !form.on_loop => vec![ir::Clause::Nowait.into()],
        _ => Vec::new(),
    }
}
