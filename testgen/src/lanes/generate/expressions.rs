//! Makes values and subscripts. None can trap, or be poison.

use omplower_ir::{BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Type, UnaryOp};

use super::statements::Scope;
use super::{COUNTERS, DISTANCES, LOCALS, POINTER, TALLY, Theme, WORK};
use crate::dice::Dice;
use crate::lanes::model::{Expr, Home, Input, Kind, Place};

pub fn number(ty: Type, number: i64) -> Expr {
    Expr { ty, kind: Kind::Number(number) }
}

pub fn select(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    Expr { ty: then.ty, kind: Kind::Select(Box::new([condition, then, otherwise])) }
}

impl Expr {
    pub fn with(self, op: BinaryOp, other: Self) -> Self {
        self.flagged(op, Flags::empty(), other)
    }

    pub fn flagged(self, op: BinaryOp, flags: Flags, other: Self) -> Self {
        Self { ty: self.ty, kind: Kind::Binary(op, flags, Box::new([self, other])) }
    }

    pub fn with_number(self, op: BinaryOp, other: i64) -> Self {
        let other = number(self.ty, other);
        self.with(op, other)
    }

    pub fn compared(self, predicate: IntPredicate, other: Self) -> Self {
        Self { ty: Type::I1, kind: Kind::Icmp(predicate, Box::new([self, other])) }
    }

    pub fn compared_as_float(self, predicate: FloatPredicate, other: Self) -> Self {
        Self { ty: Type::I1, kind: Kind::Fcmp(predicate, Box::new([self, other])) }
    }

    pub fn is_not_zero(&self) -> Self {
        match self.ty {
            Type::I1 => self.clone(),
            ty if ty.is_float() => {
                self.clone().compared_as_float(FloatPredicate::Une, number(ty, 0))
            }
            ty => self.clone().compared(IntPredicate::Ne, number(ty, 0)),
        }
    }

    fn cast(self, op: CastOp, ty: Type) -> Self {
        Self { ty, kind: Kind::Cast(op, Box::new(self)) }
    }

    pub fn converted(self, ty: Type) -> Self {
        match (self.ty.int_bits(), ty.int_bits()) {
            _ if self.ty == ty => self,
            (Some(_), Some(1)) => self.cast(CastOp::Trunc, ty),
            (None, Some(1)) => {
                let zero = number(self.ty, 0);
                self.compared_as_float(FloatPredicate::Ogt, zero)
            }
            (Some(1), Some(_)) => self.cast(CastOp::Zext, ty),
            (Some(from), Some(to)) => {
                self.cast(if from < to { CastOp::Sext } else { CastOp::Trunc }, ty)
            }
            (Some(_), None) => self.cast(CastOp::Sitofp, ty),
            (None, Some(_)) => self.cast(CastOp::FptosiSat, ty),
            (None, None) => {
                self.cast(if ty == Type::F64 { CastOp::Fpext } else { CastOp::Fptrunc }, ty)
            }
        }
    }
}

impl Theme<'_> {
    pub(super) fn input(&self, input: Input) -> Expr {
        Expr { ty: self.construct.index_type, kind: Kind::Input(input) }
    }

    pub(super) fn index_number(&self, value: i64) -> Expr {
        number(self.construct.index_type, value)
    }

    pub(super) fn type_at(&self, place: &Place) -> Type {
        match *place {
            Place::Scalar(variable) | Place::Element(variable, _) => self.variables[variable].ty,
            Place::Behind(..) => self.variables[0].ty,
        }
    }

    pub(super) fn load(&self, place: Place) -> Expr {
        Expr { ty: self.type_at(&place), kind: Kind::Load(place) }
    }

    pub(super) fn read(&self, variable: usize) -> Expr {
        self.load(Place::Scalar(variable))
    }

    pub(super) fn value(&self, ty: Type, depth: u32, scope: Scope, dice: Dice) -> Expr {
        use BinaryOp::*;
        if ty == Type::I1 {
            return self.condition(depth, scope, dice);
        } else if depth == 0 || dice.below("leaf", 5) == 0 {
            return self.leaf(ty, scope, dice);
        }
        let operand = |position| self.value(ty, depth - 1, scope, dice.nth(position));
        let unary = |op, operand| Expr { ty, kind: Kind::Unary(op, Box::new(operand)) };
        match (dice.below("form", 16), ty.is_float()) {
            (1, _) => select(self.condition(0, scope, dice.at("if")), operand(0), operand(1)),
            (2 | 3, true) => unary(UnaryOp::Sqrt, unary(UnaryOp::Fabs, operand(0))),
            (4, true) => unary(dice.pick("op", &[UnaryOp::Fneg, UnaryOp::Floor]), operand(0)),
            (5, true) if dice.one_in("fma", 2) => {
                Expr { ty, kind: Kind::Fma(Box::new([0, 1, 2].map(operand))) }
            }
            // The sum settles which zero it is.
            (5, true) => operand(0)
                .with(dice.pick("op", &[Fmin, Fmax, Frem]), operand(1))
                .with_number(Fadd, 0),
            (_, true) => operand(0).with(dice.pick("op", &[Fadd, Fsub, Fmul, Fdiv]), operand(1)),
            (2 | 3, false) => {
                operand(0).with_number(dice.pick("op", &[Shl, Ashr, Lshr, Sdiv, Urem]), 3)
            }
            (4, false) => unary(UnaryOp::Ctpop, operand(0)),
            (_, false) => {
                let ops = [Add, Add, Sub, Mul, Xor, And, Or, Smin, Smax, Umin];
                operand(0).with(dice.pick("op", &ops), operand(1))
            }
        }
    }

    fn leaf(&self, ty: Type, scope: Scope, dice: Dice) -> Expr {
        // Converting a float to an integer is long work for a back end.
        let is_apt = |it: &Expr| ty.is_float() || !it.ty.is_float() || dice.one_in("truncated", 4);
        let leaf = match dice.below("source", 12) {
            0 => return number(ty, dice.pick("number", &[1, 0, 2, -1, 7])),
            1 => self.uniform(dice),
            2 => self.input(Input::Index),
            3 => self.read(COUNTERS.start + dice.below("counter", 2)),
            4..8 if scope.has_locals => self.read(LOCALS.start + dice.below("local", LOCALS.len())),
            _ => self.load(self.readable(scope, dice)),
        };
        if is_apt(&leaf) { leaf.converted(ty) } else { leaf.converted(Type::I1).converted(ty) }
    }

    /// A value that is the same in every iteration, unless a store through an alias changes it.
    pub(super) fn uniform(&self, dice: Dice) -> Expr {
        if dice.one_in("loaded", 3) {
            let index = self.index_number(dice.pick("index", &[0, 3, 20]));
            return self.load(Place::Element(1, Box::new(index)));
        }
        self.input(dice.pick("input", &[Input::Shift, Input::Stride, Input::InnerTrips]))
    }

    pub(super) fn condition(&self, depth: u32, scope: Scope, dice: Dice) -> Expr {
        use IntPredicate::{Eq, Ne, Sgt, Slt, Ugt, Ult};
        let order = dice.pick("order", &[Slt, Sgt]);
        let operand =
            |ty, position| self.value(ty, depth.saturating_sub(1), scope, dice.nth(position));
        match dice.below("test", 10) {
            1 | 2 => self.uniform(dice).converted(Type::I32).compared(order, number(Type::I32, 1)),
            3 => {
                let (fast, _) = self.axes(scope);
                fast.compared(
                    dice.pick("edge", &[Slt, Sgt, Eq, Ne]),
                    self.index_number(dice.pick("at", &[1, 5, 14, 30])),
                )
            }
            4 if scope.loops > 0 => self.counter(scope).compared(order, self.index_number(2)),
            5 | 9 if depth > 0 => {
                let op = dice.pick("op", &[BinaryOp::And, BinaryOp::Or, BinaryOp::Xor]);
                operand(Type::I1, 0).with(op, operand(Type::I1, 1))
            }
            6 | 7 => {
                let predicates = [FloatPredicate::Olt, FloatPredicate::Ogt];
                operand(self.float, 0)
                    .compared_as_float(dice.pick("predicate", &predicates), operand(self.float, 1))
            }
            8 => operand(self.integer, 0).compared(
                dice.pick("predicate", &[Slt, Sgt, Ult, Ugt, Ne]),
                operand(self.integer, 1),
            ),
            _ => self.load(self.readable(scope, dice)).converted(Type::I1),
        }
    }

    /// An index from 0 to `mask`.
    pub(super) fn small(&self, mask: i64, scope: Scope, dice: Dice) -> Expr {
        let source = match dice.below("small", 4) {
            0 => self.input(Input::Index),
            1 => self.uniform(dice),
            2 if scope.has_locals => self.read(LOCALS.start),
            _ => self.load(Place::Element(2, Box::new(self.axes(scope).0))),
        };
        source.converted(self.construct.index_type).with_number(BinaryOp::And, mask)
    }

    fn readable(&self, scope: Scope, dice: Dice) -> Place {
        match dice.below("array", 8) {
            5 | 6 if self.uses_work && scope.has_locals => self.work_element(scope, dice),
            4 | 7 if self.uses_pointer && scope.has_locals => self.pointee(dice),
            3 => self.element(0, scope, dice),
            choice => self.element(1 + choice % 2, scope, dice),
        }
    }

    pub(super) fn writable(&self, scope: Scope, dice: Dice) -> Place {
        match dice.below("array", 16) {
            1..6 if self.uses_work => self.work_element(scope, dice),
            6 | 7 if self.uses_pointer => self.pointee(dice),
            8 => self.element(1 + dice.below("other", TALLY - 1), scope, dice),
            _ => self.element(0, scope, dice),
        }
    }

    pub(super) fn pointee(&self, dice: Dice) -> Place {
        Place::Behind(Box::new(self.read(POINTER)), dice.pick("distance", &[0, 0, 0, 1]))
    }

    pub(super) fn work_element(&self, scope: Scope, dice: Dice) -> Place {
        let index = match dice.below("subscript", 16) {
            1 => self.small(3, scope, dice),
            2 => self.index_number(dice.below("fixed", 4) as i64),
            3 | 4 if scope.loops > 0 => self.plus(self.counter(scope), self.index_number(-1)),
            _ => self.counter(scope),
        };
        Place::Element(WORK, Box::new(index))
    }

    /// That of the innermost loop, or outside all, 0.
    fn counter(&self, scope: Scope) -> Expr {
        match scope.loops {
            0 => self.index_number(0),
            loops => self.read(COUNTERS.start + loops - 1),
        }
    }

    /// The subscripts along the arrays' first dimension, and along their second.
    pub(super) fn axes(&self, scope: Scope) -> (Expr, Expr) {
        let index = self.input(Input::Index);
        match (self.is_inner_long, scope.loops) {
            (true, 0) => (self.index_number(0), index),
            (true, _) => (self.read(COUNTERS.start), index),
            (false, _) if self.construct.planes.is_some() => (index, self.input(Input::Plane)),
            (false, _) => (index, self.counter(scope)),
        }
    }

    pub(super) fn plus(&self, a: Expr, b: Expr) -> Expr {
        a.flagged(BinaryOp::Add, self.flags, b)
    }

    fn times(&self, a: Expr, b: Expr) -> Expr {
        a.flagged(BinaryOp::Mul, self.flags, b)
    }

    /// An element of an argument. Each has a habit, from which an access seldom departs.
    pub(super) fn element(&self, array: usize, scope: Scope, dice: Dice) -> Place {
        let habit =
            if dice.one_in("departs", 12) { dice } else { self.dice.at("habit").nth(array) };
        let ((fast, slow), ty) = (self.axes(scope), self.construct.index_type);
        let linear = self.variables.iter().position(|it| matches!(it.home, Home::Linear(_)));
        let mut index = match habit.below("pattern", 24) {
            1 | 2 => self.index_number(0).flagged(BinaryOp::Sub, self.flags, fast),
            3 | 4 => self.times(fast, self.index_number(habit.pick("stride", &[2, 3, -2]))),
            5 => fast.flagged(BinaryOp::Shl, self.flags, self.index_number(1)),
            6 => self.times(fast, self.input(Input::Stride)),
            7 => fast.with_number(BinaryOp::Xor, 5),
            8 if array > 0 => self.small(31, scope, habit),
            9 => {
                let narrow = fast
                    .converted(Type::I8)
                    .with_number(BinaryOp::Add, habit.pick("near", &[100, 70, -20]));
                narrow.cast(habit.pick("extend", &[CastOp::Sext, CastOp::Zext]), ty)
            }
            18 | 19 if array > 0 => {
                let next = self.plus(fast, self.index_number(1));
                next.with_number(habit.pick("border", &[BinaryOp::Srem, BinaryOp::Smin]), 19)
            }
            10..18 if let Some(linear) = linear => self.read(linear),
            _ => fast,
        };
        index = match habit.below("layout", 8) {
            1 if !self.is_inner_long => self.plus(self.times(index, self.index_number(8)), slow),
            2 | 3 if !self.is_inner_long && self.construct.planes.is_none() => index,
            _ => self.plus(index, self.times(slow, self.input(Input::Pitch))),
        };
        let place = Place::Element(array, Box::new(index));
        let is_shifted = dice.one_in("shifted", if array == 0 { 8 } else { 3 });
        if is_shifted { self.beside(&place, dice) } else { place }
    }

    /// The members of an element of an array of records, from a random one on.
    pub(super) fn members(
        &self,
        array: usize,
        count: usize,
        scope: Scope,
        dice: Dice,
    ) -> Vec<Place> {
        let (fast, slow) = self.axes(scope);
        let position = self.plus(fast, self.times(slow, self.input(Input::Pitch)));
        let start = self.times(position, self.index_number(count as i64));
        let member = |number: usize| {
            let member = self.index_number(((number + dice.below("first", count)) % count) as i64);
            Place::Element(array, Box::new(self.plus(start.clone(), member)))
        };
        (0..count).map(member).collect()
    }

    /// Another element of the same array, about as far off as a vector is long.
    pub(super) fn beside(&self, element: &Place, dice: Dice) -> Place {
        let Place::Element(array, index) = element else { unreachable!("it is an element") };
        let fixed = dice.maybe("distance", &DISTANCES).map(|it| self.index_number(it));
        let distance = fixed.unwrap_or_else(|| self.input(Input::Shift));
        Place::Element(*array, Box::new(self.plus(*index.clone(), distance)))
    }
}
