//! The shapes of numerical programs, which an optimiser looks for, and near misses of them.
//!
//! A kernel is a few sweeps over the same arrays. They mostly agree in their bounds, schedule and
//! team, and mostly touch the same cell in the same iteration; now and then one does not.

use omplower_ir::BinaryOp::{Add, Mul, Sub, Udiv, Urem};
use omplower_ir::{self as ir, Bound, Directive, Operator, Schedule, ScheduleKind, Type};

use super::Generator;
use super::data::LONG;
use super::scope::{Scope, Uses};
use crate::dice::Dice;
use crate::model::{
    Clause, Copy, Dimension, Expr, Home, Loop, Place, Role, Shape, Stmt, Var, Variable, hole,
};

/// The data of a kernel.
#[derive(Clone, Copy)]
struct Fields {
    arrays: [Var; 3],
    total: Var,
    /// An SSA value: how many iterations most sweeps have.
    length: Var,
}

/// A worksharing loop, and whether it keeps to its own cells under the plain static schedule.
struct Sweep {
    nest: Loop,
    is_local: bool,
}

impl Generator {
    pub fn kernel(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let mut inner = Scope { size: 1, ..self.enter(scope) };
        let (mut body, fields) = self.fields(dice, &mut inner);
        let step =
            dice.one_in("time loop", 2).then(|| self.grant_value(dice, Type::I64, &mut inner));
        let in_time = |body| match step {
            Some(index) => vec![Stmt::Repeat { index, count: Expr::Const(3), body }],
            None => body,
        };
        let is_one_region = dice.one_in("one region", 2);

        let mut steps: Vec<Stmt> = Vec::new();
        let mut was_local = false;
        let sweeps = (0..3).map(|position| dice.at("sweep").nth(position));
        for (position, dice) in
            sweeps.filter(|dice| dice.keep("wanted") && !dice.one_in("left out", 4)).enumerate()
        {
            let Sweep { nest, is_local } = self.sweep(dice, fields, step, &inner);
            // OpenMP promises that such loops give each thread the same iterations.
            let may_overlap = std::mem::replace(&mut was_local, is_local) && is_local;
            if let Some(Stmt::Loop(previous)) =
                steps.last_mut().filter(|_| may_overlap && dice.one_in("nowait", 3))
            {
                previous.levels[0].1.push(ir::Clause::Nowait.into());
                steps.push(Stmt::Loop(nest));
                continue;
            }
            let between = (position > 0 && dice.one_in("between", 3))
                .then(|| self.between(dice, fields, &inner));
            if is_one_region {
                steps.extend(between.map(|body| construct(Directive::Single, Vec::new(), body)));
                steps.push(Stmt::Loop(nest));
            } else {
                let odd = dice
                    .one_in("odd team", 6)
                    .then(|| self.tuning(dice, Directive::Parallel, scope));
                steps.extend(between.into_iter().flatten());
                steps.push(construct(
                    Directive::Parallel,
                    odd.unwrap_or_default(),
                    vec![Stmt::Loop(nest)],
                ));
            }
        }
        let steps = in_time(steps);
        body.extend(if is_one_region {
            vec![construct(Directive::Parallel, Vec::new(), steps)]
        } else {
            steps
        });
        let results = fields.arrays.into_iter().chain([fields.total]).enumerate();
        let results = results.filter(|&(position, _)| dice.nth(position).keep("result"));
        body.extend(results.map(|(_, var)| Stmt::Count(Expr::Digest(var))));
        Some(body)
    }

    fn fields(&mut self, dice: Dice, scope: &mut Scope) -> (Vec<Stmt>, Fields) {
        let ty = dice.pick("type", &[Type::I64, Type::I32, Type::F64]);
        let home = dice.pick("home", &[Home::Stack, Home::Global]);
        let lock = dice.maybe("lock", &[0, 1]);
        let length = self.constant(dice, dice.pick("length", &[20, 20, 7, 3, 0]));
        let mut body = Vec::new();
        let [a, b, c, total] = [LONG, LONG, LONG, 1].map(|cells| {
            let shape = if cells == 1 { Shape::Scalar } else { Shape::Array };
            let var = self.hidden(Variable {
                cells: vec![ty; cells],
                shape,
                home,
                operator: Some(Operator::Add),
                lock,
            });
            body.push(Stmt::Declare(var, dice.nth(body.len()).number("value").into()));
            self.admit(dice.nth(body.len()), var, Uses::OWN, scope);
            var
        });
        let fields =
            Fields { arrays: [a, b, c], total, length: self.hidden(Variable::value(Type::I64)) };
        body.push(Stmt::Declare(fields.length, length));
        (body, fields)
    }

    /// What one thread does between two sweeps.
    fn between(&mut self, dice: Dice, fields: Fields, scope: &Scope) -> Vec<Stmt> {
        if dice.one_in("anything", 2) {
            let mut scope = Scope { team_size: None, runs: 9, ..self.elsewhere(scope) };
            return self.closed_block(dice.at("between"), &mut scope);
        }
        let cell = Expr::Read(Place::at(dice.pick("array", &fields.arrays), Expr::Const(2)));
        vec![Stmt::Assign(Place::first(fields.total), Expr::of(fields.total).then(Add, cell))]
    }

    fn sweep(&mut self, dice: Dice, fields: Fields, step: Option<Var>, scope: &Scope) -> Sweep {
        let index = self.hidden(Variable::value(Type::I64));
        let first = dice.below("target", 3);
        let [target, source] =
            [first, first + 1 + dice.below("source", 2)].map(|it| fields.arrays[it % 3]);
        let (start, end) = match dice.below("range", 8) {
            1 => (1, Expr::of(fields.length).then(Add, 1)),
            2 => (0, Expr::of(fields.length).then(Udiv, 2)),
            _ => (0, Expr::of(fields.length)),
        };
        let from = match dice.below("from", 8) {
            1 => Expr::of(index).then(Add, 1),
            2 => Expr::Const(LONG as i64 - 1).then(Sub, Expr::of(index)),
            3 => Expr::of(index).then(Add, step.map_or(Expr::Const(2), Expr::of)),
            _ => Expr::of(index),
        };
        let kind =
            if dice.one_in("dynamic", 5) { ScheduleKind::Dynamic } else { ScheduleKind::Static };
        let chunk = dice.one_in("chunked", 5).then(|| self.number(dice, &[2, 1, 3]));
        let schedule = Schedule {
            monotonicity: None,
            simd: false,
            kind,
            chunk: chunk.as_ref().map(|_| hole()),
        };
        let is_usual =
            kind == ScheduleKind::Static && chunk.is_none() && end == Expr::of(fields.length);
        let mut is_local = is_usual && from == Expr::of(index);
        let mut clauses =
            vec![Clause::Plain(ir::Clause::Schedule(schedule), Vec::from_iter(chunk))];

        let (value, own) =
            (Expr::Read(Place::at(source, from)), Place::at(target, Expr::of(index)));
        let mut body = match dice.below("work", 8) {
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
                is_local = false;
                vec![Stmt::Update(Place::first(copy), value)]
            }
            3 => {
                is_local = false;
                let bin = Place::at(target, value.then(Urem, LONG as i64));
                vec![self.guarded(dice, bin, Expr::of(index), scope)]
            }
            4 => {
                is_local = false;
                vec![self.guarded(dice, Place::first(fields.total), value, scope)]
            }
            _ => {
                let mixed = Expr::Read(own.clone()).then(Mul, 3).then(Add, value);
                vec![Stmt::Assign(own, mixed.then(Add, Expr::of(fields.total)))]
            }
        };
        if !super::teams::pause(dice.at("late"), scope).is_empty() && dice.one_in("late", 3) {
            body.insert(0, Stmt::If(Expr::of(index).then(Sub, 2), Vec::new(), vec![Stmt::Pause]));
        }
        let dimensions = vec![Dimension {
            index,
            start: start.into(),
            bound: Bound::Exclusive,
            end,
            step: None,
        }];
        Sweep {
            nest: Loop { dimensions, levels: vec![(Directive::For, clauses)], body, scan: None },
            is_local,
        }
    }
}

fn construct(directive: Directive, clauses: Vec<Clause>, body: Vec<Stmt>) -> Stmt {
    Stmt::Construct { directive, clauses, body }
}
