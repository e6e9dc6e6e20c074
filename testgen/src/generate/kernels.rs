//! The shapes of numerical programs, which an optimiser looks for, and near misses of them.
//!
//! A kernel is a few sweeps over the same arrays. They mostly agree in their bounds, schedule and
//! team, and mostly touch the same cell in the same iteration; now and then one does not.

use omplower_ir::BinaryOp::{Add, And};
use omplower_ir::{self as ir, Directive, Operator, Type};

use super::callees::any_callee;
use super::data::{LOCKS, LONG};
use super::scope::{Scope, Uses};
use super::stack::{Ballast, FOR_ONE_REGION};
use super::sweeps::{Sweep, range};
use super::{Generator, Mark};
use crate::dice::Dice;
use crate::model::{Callee, Expr, Home, Loop, Place, Shape, Stmt, Var, Variable, ZERO};

/// The variables of a kernel.
#[derive(Clone, Copy)]
pub struct Fields {
    pub arrays: [Var; 3],
    pub total: Var,
    /// A rounded sum that serial code advances in each pass of the time loop.
    pub clock: Option<Var>,
    /// The rest are SSA values. This is how many iterations most sweeps have.
    pub length: Var,
    /// The bytes from one element to the next, for a sweep that takes an array as strided.
    pub stride: Var,
    /// The pass of the time loop, or what serial code has read last.
    pub latest: Var,
}

impl Generator {
    pub fn kernel(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mut inner = Scope { size: 1, ..self.enter(scope) };
        let (mark, (mut start, mut fields)) = (self.mark(), self.fields(dice, &mut inner));
        let (own, has_time) = (self.mark(), dice.one_in("time loop", 2));
        self.uses.extend((mark.variables..own.variables).chain([ZERO]).map(|var| (var, Uses::OWN)));
        let is_one_region = dice.one_in("one region", 3);
        if has_time {
            fields.latest = self.hidden(Variable::value(Type::I64));
            let has_clock = !is_one_region && dice.one_in("clock", 4);
            fields.clock = has_clock.then(|| self.hidden(Variable::rounded()));
        }

        let mut body = self.sweeps(dice, fields, is_one_region, &mut start, &inner);
        if has_time {
            if !is_one_region && dice.one_in("heavy call", 3) {
                body.push(self.heavy_call(dice.at("heavy call"), fields.total));
            }
            let tick = Expr::of(ZERO).then(Add, dice.number("tick"));
            body.splice(..0, fields.clock.map(|clock| Stmt::Update(Place::first(clock), tick)));
            let count = self.constant(dice, dice.pick("passes", &[3, 3, 2, 0]));
            let converges = !is_one_region && dice.one_in("converges", 3);
            let until = converges.then(|| Expr::of(fields.total).then(And, 1));
            body = vec![Stmt::Repeat { index: fields.latest, count, body, until }];
        }
        if is_one_region {
            body = vec![Stmt::block(Directive::Parallel, Vec::new(), body)];
        }
        if let Some(clock) = fields.clock {
            body = self.rounding_up(clock, own, body);
        } else if dice.one_in("in a function", 4) {
            body = vec![self.in_function(any_callee(dice), own, body)];
        }
        let results = fields.arrays.into_iter().chain([fields.total]).enumerate();
        let results = results.filter(|&(position, _)| dice.nth(position).keep("result"));
        Some(
            [start, body, results.map(|(_, var)| Stmt::Count(Expr::Digest(var))).collect()]
                .concat(),
        )
    }

    /// Runs the time loop `body`, made since `mark`, while only the first thread rounds upwards.
    fn rounding_up(&mut self, clock: Var, mark: Mark, mut body: Vec<Stmt>) -> Vec<Stmt> {
        body.insert(0, Stmt::Declare(clock, Expr::of(ZERO).then(Add, -1)));
        // LLVM would be free to move inlined arithmetic across the change of mode.
        let call = self.in_function(Callee { noinline: true, ..Callee::default() }, mark, body);
        // A thread that started later would inherit the mode for good.
        let team = Stmt::block(Directive::Parallel, Vec::new(), vec![Stmt::Notice(Expr::Level)]);
        vec![team, Stmt::RoundingUp(vec![call])]
    }

    fn fields(&mut self, dice: Dice, scope: &mut Scope) -> (Vec<Stmt>, Fields) {
        let (ty, size) = dice.pick("type", &[(Type::I64, 8), (Type::I32, 4), (Type::F64, 8)]);
        let home =
            dice.pick("home", &[Home::Stack, Home::Stack, Home::Global, Home::Global, Home::Kept]);
        let lock = dice.maybe("lock", LOCKS);
        let mut body = Vec::new();
        let [a, b, c, total] = [LONG, LONG, LONG, 1].map(|length| {
            let (dice, cells) = (dice.at("field").nth(body.len()), vec![ty; length]);
            let shape = if length == 1 { Shape::Scalar } else { Shape::Array };
            let operators = [Operator::Add, Operator::Max, Operator::Min];
            let operator =
                Some(if length == 1 { dice.pick("operator", &operators) } else { Operator::Add });
            let var = self.hidden(Variable { cells, shape, home, operator, lock, rounds: false });
            body.push(Stmt::Declare(var, dice.number("value").into()));
            self.admit(dice, var, Uses::OWN, scope).var
        });
        let (length, step) =
            dice.pick("length", &[(20, 1), (20, 1), (10, 2), (7, 1), (3, 2), (0, 1)]);
        let values = [self.constant(dice, length), Expr::of(ZERO).then(Add, step * size), 2.into()];
        let [length, stride, latest] = values.map(|value| {
            let var = self.hidden(Variable::value(Type::I64));
            body.push(Stmt::Declare(var, value));
            var
        });
        (body, Fields { arrays: [a, b, c], total, clock: None, length, stride, latest })
    }

    /// Up to three sweeps, in regions of their own unless they are all `in_region`. What they need
    /// declared goes to `start`.
    fn sweeps(
        &mut self,
        dice: Dice,
        mut fields: Fields,
        in_region: bool,
        start: &mut Vec<Stmt>,
        scope: &Scope,
    ) -> Vec<Stmt> {
        // Under a clock, no thread may be added to those that there are.
        let (may_grow, is_heavy) = (fields.clock.is_none(), dice.one_in("heavy", 8));
        let team = |this: &mut Self, dice: Dice| {
            let is_tuned = may_grow && dice.one_in("tuned", 6);
            if is_tuned { this.tuning(dice, Directive::Parallel, scope) } else { Vec::new() }
        };
        let (mut body, mut was_local) = (Vec::new(), false);
        for own in (0..3).map(|position| dice.at("sweep").nth(position)) {
            if !own.keep("wanted") || own.one_in("left out", 4) {
                continue;
            }
            let Sweep { nest, is_local } = self.sweep(own, fields, scope);
            let may_overlap = std::mem::replace(&mut was_local, is_local) && is_local;
            if let Some(Stmt::Loop(previous)) = body.last_mut().filter(|_| in_region && may_overlap)
            {
                previous.levels[0]
                    .1
                    .extend(own.one_in("nowait", 3).then(|| ir::Clause::Nowait.into()));
            }
            body.push(if in_region {
                Stmt::Loop(nest)
            } else {
                let team = team(self, if own.one_in("odd team", 3) { own } else { dice });
                let ballast = if is_heavy {
                    self.ballast(own.at("ballast"), FOR_ONE_REGION)
                } else {
                    Ballast::default()
                };
                start.extend(ballast.before);
                let body = [ballast.body, vec![Stmt::Loop(nest)]].concat();
                Stmt::block(Directive::Parallel, [team, ballast.clauses].concat(), body)
            });
            if own.one_in("interlude", 3) {
                body.extend(self.interlude(own.at("serial"), &mut fields, in_region, scope));
            }
        }
        body
    }

    /// What one thread does between two sweeps.
    fn interlude(
        &mut self,
        dice: Dice,
        fields: &mut Fields,
        in_region: bool,
        scope: &Scope,
    ) -> Vec<Stmt> {
        let array = dice.pick("array", &fields.arrays);
        let sum = Expr::of(fields.total).then(Add, Expr::Read(Place::at(array, Expr::Const(2))));
        let raise = Stmt::Assign(Place::first(fields.total), sum.clone());
        let work = match dice.below("work", 8) {
            1 if fields.clock.is_none() => {
                let mut scope = Scope { team_size: None, runs: 9, ..self.elsewhere(scope) };
                self.closed_block(dice.at("body"), &mut scope)
            }
            2 => return vec![Stmt::Obscure(array, Expr::of(ZERO))],
            3 if !in_region => {
                fields.latest = self.hidden(Variable::value(Type::I64));
                return vec![Stmt::Declare(fields.latest, sum.then(And, 3))];
            }
            4 => {
                let index = self.hidden(Variable::value(Type::I64));
                let (dimension, _) = range(dice, index, Expr::of(fields.length));
                let cell = Place::at(array, Expr::of(index));
                let raised = Expr::of(fields.total).then(Add, Expr::Read(cell.clone()));
                let (levels, body) =
                    (vec![(Directive::Simd, Vec::new())], vec![Stmt::Assign(cell, raised)]);
                vec![Stmt::Loop(Loop::flat(dimension, levels, body))]
            }
            5 => {
                let team_size = (!in_region).then_some(1);
                self.query(dice, &mut Scope { team_size, ..scope.clone() }).unwrap_or_default()
            }
            6 | 7 => {
                let mark = self.mark();
                self.uses.extend([(array, Uses::READ), (fields.total, Uses::OWN)]);
                vec![self.in_function(any_callee(dice), mark, vec![raise])]
            }
            _ => vec![raise],
        };
        if in_region { vec![Stmt::block(Directive::Single, Vec::new(), work)] } else { work }
    }
}
