//! The loops of a [kernel](super::kernels).

use omplower_ir::BinaryOp::{Add, Mul, Sub, Udiv, Urem};
use omplower_ir::{self as ir, Bound, Directive, Schedule, ScheduleKind, Type};

use super::Generator;
use super::data::LONG;
use super::kernels::Fields;
use super::scope::Scope;
use crate::dice::Dice;
use crate::model::{
    Clause, Copy, Dimension, Expr, Home, Loop, Place, Role, Stmt, Var, Variable, hole,
};

pub struct Sweep {
    pub nest: Loop,
    /// OpenMP promises that each thread has the same cells in all such sweeps.
    pub is_local: bool,
}

impl Generator {
    pub fn sweep(&mut self, dice: Dice, fields: Fields, scope: &Scope) -> Sweep {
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
        let value = Expr::Read(from).then(Add, fields.clock.map_or(0.into(), Expr::of));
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
            3 => {
                let bin = Place::at(target, value.then(Urem, LONG as i64));
                self.guarded(dice, bin, Expr::of(index), scope)
            }
            4 => self.guarded(dice, Place::first(fields.total), value, scope),
            // Each iteration sees its own update, so that cannot wait for the loop's end.
            5 => {
                let tripled = Stmt::Assign(own(target), Expr::Read(own(target)).then(Mul, 3));
                [self.guarded(dice, own(target), value, scope), vec![tripled]].concat()
            }
            _ => {
                let mixed = Expr::Read(own(target)).then(Mul, 3).then(Add, value);
                vec![Stmt::Assign(own(target), mixed.then(Add, Expr::of(fields.total)))]
            }
        };
        if dice.one_in("late", 10) {
            body.insert(0, Stmt::unless(Expr::of(index).then(Sub, 2), vec![Stmt::Pause]));
        }
        let levels = vec![(Directive::For, clauses)];
        Sweep { nest: Loop::flat(dimension, levels, body), is_local }
    }
}

/// A dimension within `0..=length`, and whether it is the usual `0..length`.
pub fn range(dice: Dice, index: Var, length: Expr) -> (Dimension, bool) {
    let usual = Dimension::below(index, length.clone());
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
