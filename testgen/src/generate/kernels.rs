//! The shapes of numerical programs, which an optimiser looks for, and near misses of them.
//!
//! A kernel is a few sweeps over the same arrays. They mostly agree in their bounds, schedule and
//! team, and mostly touch the same cell in the same iteration; now and then one does not.

use omplower_ir::BinaryOp::{Add, And, Mul, Sub, Udiv, Urem};
use omplower_ir::{self as ir, Bound, Directive, Operator, Schedule, ScheduleKind, Type};

use super::Generator;
use super::data::LONG;
use super::scope::{Scope, Uses};
use crate::dice::Dice;
use crate::model::{
    Clause, Copy, Dimension, Expr, Home, Loop, Place, Role, Shape, Stmt, Var, Variable, ZERO, hole,
};

/// The variables of a kernel.
#[derive(Clone, Copy)]
struct Fields {
    arrays: [Var; 3],
    total: Var,
    /// The rest are SSA values. This is how many iterations most sweeps have.
    length: Var,
    /// The bytes from one element to the next, for a sweep that takes an array as strided.
    stride: Var,
    /// The pass of the time loop, or what serial code has read last.
    latest: Var,
}

struct Sweep {
    nest: Loop,
    /// OpenMP promises that each thread has the same cells in all such sweeps.
    is_local: bool,
}

impl Generator {
    pub fn kernel(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mut inner = Scope { size: 1, ..self.enter(scope) };
        let (mark, (start, mut fields)) = (self.mark(), self.fields(dice, &mut inner));
        let (own, has_time) = (self.mark(), dice.one_in("time loop", 2));
        self.uses.extend((mark.variables..own.variables).chain([ZERO]).map(|var| (var, Uses::OWN)));
        if has_time {
            fields.latest = self.hidden(Variable::value(Type::I64));
        }

        let is_one_region = dice.one_in("one region", 3);
        let mut body = self.sweeps(dice, fields, is_one_region, &inner);
        if has_time {
            let count = self.constant(dice, dice.pick("passes", &[3, 3, 2, 0]));
            let converges = !is_one_region && dice.one_in("converges", 3);
            let until = converges.then(|| Expr::of(fields.total).then(And, 1));
            body = vec![Stmt::Repeat { index: fields.latest, count, body, until }];
        }
        if is_one_region {
            body = vec![Stmt::block(Directive::Parallel, Vec::new(), body)];
        }
        if dice.one_in("in a function", 4) {
            body = vec![self.in_function(own, body)];
        }
        let results = fields.arrays.into_iter().chain([fields.total]).enumerate();
        let results = results.filter(|&(position, _)| dice.nth(position).keep("result"));
        Some(
            [start, body, results.map(|(_, var)| Stmt::Count(Expr::Digest(var))).collect()]
                .concat(),
        )
    }

    fn fields(&mut self, dice: Dice, scope: &mut Scope) -> (Vec<Stmt>, Fields) {
        let (ty, size) = dice.pick("type", &[(Type::I64, 8), (Type::I32, 4), (Type::F64, 8)]);
        let (home, lock) =
            (dice.pick("home", &[Home::Stack, Home::Global]), dice.maybe("lock", &[0, 1]));
        let mut body = Vec::new();
        let [a, b, c, total] = [LONG, LONG, LONG, 1].map(|length| {
            let (dice, cells) = (dice.at("field").nth(body.len()), vec![ty; length]);
            let shape = if length == 1 { Shape::Scalar } else { Shape::Array };
            let operators = [Operator::Add, Operator::Max, Operator::Min];
            let operator =
                Some(if length == 1 { dice.pick("operator", &operators) } else { Operator::Add });
            let var = self.hidden(Variable { cells, shape, home, operator, lock });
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
        (body, Fields { arrays: [a, b, c], total, length, stride, latest })
    }

    /// Up to three sweeps, in regions of their own unless they are all `in_region`.
    fn sweeps(
        &mut self,
        dice: Dice,
        mut fields: Fields,
        in_region: bool,
        scope: &Scope,
    ) -> Vec<Stmt> {
        let team = |this: &mut Self, dice: Dice| {
            let clauses =
                dice.one_in("tuned", 6).then(|| this.tuning(dice, Directive::Parallel, scope));
            clauses.unwrap_or_default()
        };
        let (mut body, mut was_local) = (Vec::new(), false);
        for own in (0..3).map(|position| dice.at("sweep").nth(position)) {
            if !own.keep("wanted") || own.one_in("left out", 4) {
                continue;
            }
            let Sweep { nest, is_local } = self.sweep(own, fields, scope);
            let may_overlap = std::mem::replace(&mut was_local, is_local) && is_local;
            if let Some(Stmt::Loop(previous)) = body.last_mut().filter(|_| may_overlap) {
                previous.levels[0]
                    .1
                    .extend(own.one_in("nowait", 3).then(|| ir::Clause::Nowait.into()));
            }
            body.push(match in_region {
                true => Stmt::Loop(nest),
                false => {
                    let clauses = team(self, if own.one_in("odd team", 3) { own } else { dice });
                    Stmt::block(Directive::Parallel, clauses, vec![Stmt::Loop(nest)])
                }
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
        let work = match dice.below("work", 6) {
            1 => {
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
                vec![Stmt::Loop(Loop { dimensions: vec![dimension], levels, body, scan: None })]
            }
            _ => vec![Stmt::Assign(Place::first(fields.total), sum)],
        };
        if in_region { vec![Stmt::block(Directive::Single, Vec::new(), work)] } else { work }
    }

    fn sweep(&mut self, dice: Dice, fields: Fields, scope: &Scope) -> Sweep {
        let index = self.hidden(Variable::value(dice.pick("index", &[Type::I64, Type::I32])));
        let (dimension, is_whole) = range(dice, index, Expr::of(fields.length));
        let kind =
            if dice.one_in("dynamic", 5) { ScheduleKind::Dynamic } else { ScheduleKind::Static };
        let chunk = dice.one_in("chunked", 5).then(|| self.number(dice, &[2, 1, 3]));
        let mut is_local = is_whole && kind == ScheduleKind::Static && chunk.is_none();
        let schedule = Schedule {
            monotonicity: None,
            simd: false,
            kind,
            chunk: chunk.as_ref().map(|_| hole()),
        };
        let mut clauses =
            vec![Clause::Plain(ir::Clause::Schedule(schedule), Vec::from_iter(chunk))];

        let first = dice.below("target", 3);
        let [target, source] =
            [first, first + 1 + dice.below("source", 2)].map(|it| fields.arrays[it % 3]);
        let own = |array| Place::at(array, Expr::of(index));
        let from = match dice.below("from", 10) {
            1 => Place::at(source, Expr::of(index).then(Add, 1)),
            2 => Place::at(source, Expr::Const(LONG as i64 - 1).then(Sub, Expr::of(index))),
            3 => Place::at(source, Expr::of(index).then(Add, Expr::of(fields.latest))),
            4 | 5 => Place {
                in_bytes: true,
                ..Place::at(source, Expr::of(index).then(Mul, Expr::of(fields.stride)))
            },
            _ => own(source),
        };
        let work = dice.below("work", 9);
        is_local &= from == own(source) && !(1..=5).contains(&work);
        let value = Expr::Read(from);
        let mut body = match work {
            1 | 2 => {
                let copy = self
                    .hidden(Variable { home: Home::Stack, ..self.variables[fields.total].clone() });
                let role = Role::Reduction(None);
                clauses.push(Clause::Copy(Copy {
                    role,
                    original: fields.total,
                    copy,
                    allocation: None,
                }));
                vec![Stmt::Update(Place::first(copy), value)]
            }
            3 => vec![self.guarded(
                dice,
                Place::at(target, value.then(Urem, LONG as i64)),
                Expr::of(index),
                scope,
            )],
            4 => vec![self.guarded(dice, Place::first(fields.total), value, scope)],
            // Each iteration sees its own update, so that cannot wait for the loop's end.
            5 => vec![
                self.guarded(dice, own(target), value, scope),
                Stmt::Assign(own(target), Expr::Read(own(target)).then(Mul, 3)),
            ],
            _ => {
                let mixed = Expr::Read(own(target)).then(Mul, 3).then(Add, value);
                vec![Stmt::Assign(own(target), mixed.then(Add, Expr::of(fields.total)))]
            }
        };
        if dice.one_in("late", 10) {
            body.insert(0, Stmt::If(Expr::of(index).then(Sub, 2), Vec::new(), vec![Stmt::Pause]));
        }
        let levels = vec![(Directive::For, clauses)];
        Sweep { nest: Loop { dimensions: vec![dimension], levels, body, scan: None }, is_local }
    }
}

/// A dimension within `0..=length`, and whether it is the usual `0..length`.
fn range(dice: Dice, index: Var, length: Expr) -> (Dimension, bool) {
    let usual = Dimension {
        index,
        start: 0.into(),
        bound: Bound::Exclusive,
        end: length.clone(),
        step: None,
    };
    let odd = match dice.below("range", 14) {
        1 => Dimension { start: 1.into(), bound: Bound::Inclusive, ..usual },
        2 => Dimension { end: length.then(Udiv, 2), ..usual },
        3 => Dimension { step: Some(2.into()), ..usual },
        4 => Dimension {
            start: length.then(Sub, 1),
            end: (-1).into(),
            step: Some((-1).into()),
            ..usual
        },
        5 => Dimension { bound: Bound::Inclusive, ..usual },
        _ => return (usual, true),
    };
    (odd, false)
}
