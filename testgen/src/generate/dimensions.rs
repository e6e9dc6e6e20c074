//! Bounds and steps, most of them chosen to be hard.

use omplower_ir::BinaryOp::{Add, Mul, Sub, Udiv, Urem};
use omplower_ir::{Bound, Type};

use super::Generator;
use super::data::LONG;
use super::scope::Scope;
use crate::dice::Dice;
use crate::model::{Dimension, Expr, Slope, Variable};

/// A dimension, and what the generator knows about it.
pub struct Axis {
    pub dimension: Dimension,
    start: i64,
    pub step: i64,
    /// The most iterations that it can have.
    pub trips: usize,
    pub may_be_empty: bool,
}

impl Axis {
    /// The number of the current iteration, from 0.
    pub fn trip(&self) -> Expr {
        let index = Expr::of(self.dimension.index);
        if self.step > 0 {
            index.then(Sub, self.start).then(Udiv, self.step)
        } else {
            Expr::Const(self.start).then(Sub, index).then(Udiv, -self.step)
        }
    }
}

/// A number below the product of the trips, which no other iteration of the nest has.
pub fn position(axes: &[Axis]) -> Expr {
    let widen =
        |outer: Expr, axis: &Axis| outer.then(Mul, axis.trips as i64).then(Add, axis.trip());
    axes.iter().fold(Expr::Const(0), widen)
}

impl Generator {
    /// A nest of `depth` dimensions, small enough for the scope.
    pub fn axes(&mut self, dice: Dice, depth: usize, may_skew: bool, scope: &Scope) -> Vec<Axis> {
        let is_skewed = may_skew && depth > 1 && dice.one_in("skewed", 2);
        let mut room =
            if dice.one_in("long", 10) { 200 } else { LONG }.min(400 / scope.runs).max(2);
        let mut axes = Vec::new();
        for position in 0..depth {
            let limit = if position + 1 < depth { room.min(4) } else { room };
            let dice_of_axis = dice.at("axis").nth(position);
            let types = [Type::I64, Type::I32, Type::I64, Type::I32, Type::I16, Type::I8];
            // The indices of a skewed nest must have one type.
            let ty = if is_skewed { dice } else { dice_of_axis }.pick("type", &types);
            let axis = self.axis(dice_of_axis, ty, limit, scope);
            room = (room / axis.trips.max(1)).max(1);
            axes.push(axis);
        }
        if is_skewed {
            self.skew(dice, &mut axes);
        }
        axes
    }

    /// Makes bounds of inner `axes` depend on outer indices. Each index keeps to the values that it had.
    fn skew(&self, dice: Dice, axes: &mut [Axis]) {
        // Nothing that is computed from such an axis leaves 16 bits.
        let is_tame = |axis: &Axis| {
            (-6..=6).contains(&axis.start) && (-7..=7).contains(&axis.step) && axis.trips > 0
        };
        for inner in 1..axes.len() {
            for side in 0..2 {
                let dice = dice.at("skew").nth(inner).nth(side);
                let (outer, axis) = (&axes[dice.below("outer", inner)], &axes[inner]);
                let is_wide = self.variables[axis.dimension.index].cells[0] != Type::I8;
                if !(is_tame(outer) && is_tame(axis) && is_wide && dice.keep("wanted")) {
                    continue;
                }
                // The bound is where it was at one end of the outer axis, and moves inwards from there.
                let (anchor, away) = match dice.one_in("from the end", 2) {
                    true => {
                        (outer.start + outer.step * (outer.trips as i64 - 1), -outer.step.signum())
                    }
                    false => (outer.start, outer.step.signum()),
                };
                let inwards = if side == 0 { axis.step } else { -axis.step };
                let slope = Slope {
                    index: outer.dimension.index,
                    factor: inwards * away * dice.pick("steepness", &[1, 1, 2]),
                };
                let Axis { dimension, may_be_empty, .. } = &mut axes[inner];
                let bound = if side == 0 { &mut dimension.start } else { &mut dimension.end };
                *bound = bound.clone().then(Sub, slope.factor * anchor);
                (dimension.slopes[side], *may_be_empty) = (Some(slope), true);
            }
        }
    }

    fn axis(&mut self, dice: Dice, ty: Type, limit: usize, scope: &Scope) -> Axis {
        let max = (1i128 << (ty.int_bits().unwrap_or(64) - 1)) - 1;
        let wanted =
            dice.pick("trips", &[2, 0, 1, 3, 4, 7, 10, 13, limit - 1, limit]).min(limit) as i128;
        let stride = dice.pick("stride", &[1, 1, 1, 1, 2, 3, 7, max / (wanted / 2).max(1)]).max(1);
        let sign = if dice.one_in("down", 3) { -1 } else { 1 };
        let bound = dice.pick("bound", Bound::ALL);

        // A falling loop is the mirror image of a rising one.
        let slack = dice.pick("slack", &[0, stride - 1, stride / 2]);
        let length = wanted * stride - slack - i128::from(bound == Bound::Inclusive);
        let start = dice.pick("start", &[0, 0, 1, -5, -max - 1, max - length]).clamp(-max - 1, max);
        let end = (start + length).clamp(-max - 1, max);
        let span = end - start + i128::from(bound == Bound::Inclusive);
        let trips = ((span.max(0) + stride - 1) / stride) as usize;
        let [start, end] = [start, end].map(|at| if sign < 0 { !at } else { at } as i64);
        let step = (sign * stride) as i64;

        let is_plain = step == 1 && bound == Bound::Exclusive && start == 0;
        let varies = is_plain && dice.one_in("varying", 3);
        let dimension = Dimension {
            start: self.constant(dice.at("from"), start),
            bound,
            end: if varies {
                self.fixed(dice, scope).then(Urem, trips as i64 + 1)
            } else {
                self.constant(dice.at("to"), end)
            },
            step: (step != 1 || dice.one_in("step", 4)).then(|| self.constant(dice.at("by"), step)),
            index: self.hidden(Variable::value(ty)),
            slopes: [None; 2],
        };
        Axis { dimension, start, step, trips, may_be_empty: varies || trips == 0 }
    }
}
