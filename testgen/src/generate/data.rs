//! Variables, expressions, and the statements that work on data.

use omplower_ir::BinaryOp::{Add, And, Mul, Or, Shl, Sub, Umin, Urem, Xor};
use omplower_ir::{self as ir, Captured, Directive, Operator, Ordering, Type};

use super::callees::under_lock;
use super::scope::{Crew, Grant, Scope, Uses};
use super::{Generator, observe};
use crate::dice::Dice;
use crate::model::{
    Access, Clause, Expr, FILL_STEP, Home, Lock, Place, Shape, Stmt, Var, Variable, ZERO,
};

/// The length of the arrays in which each iteration of a loop can have a cell.
pub const LONG: usize = 24;

const COMMON: &[Type] = &[Type::I64, Type::I32, Type::F64, Type::I8, Type::I16, Type::F32];
/// Not `bf16`, for which LLVM calls helpers that libgcc has only from version 13.
const RARE: &[Type] = &[Type::I128, Type::I1, Type::PTR, Type::F16, Type::F80, Type::F128];

pub const LOCKS: &[Lock] = &[
    Lock::Critical { name: "", hint: 0 },
    Lock::Critical { name: "left", hint: 0 },
    Lock::Critical { name: "right", hint: 2 },
    Lock::Routines,
];

fn any_variable(dice: Dice, home: Home, shape: Shape) -> Variable {
    let scalar = |dice: Dice| dice.pick("type", if dice.one_in("rare", 4) { RARE } else { COMMON });
    let cells = match shape {
        Shape::Scalar => vec![scalar(dice)],
        Shape::Object | Shape::Padded(_) => vec![Type::I64],
        Shape::Struct => (0..3).map(|field| scalar(dice.nth(field))).collect(),
        Shape::Vector => vec![dice.pick("type", COMMON); dice.pick("lanes", &[2, 4, 16])],
        Shape::Array | Shape::Counted if home == Home::Value => vec![scalar(dice); 3],
        Shape::Array | Shape::Counted => vec![scalar(dice); LONG],
    };
    let is_exact = |&operator: &Operator| {
        cells.iter().all(|&ty| match ty {
            _ if shape == Shape::Object => operator == Operator::Add,
            Type::PTR => false,
            Type::I1 => matches!(operator, Operator::And | Operator::Or | Operator::Xor),
            Type::F16 => matches!(operator, Operator::Min | Operator::Max),
            _ => ty.is_int() || operator <= Operator::Max,
        })
    };
    let mut operators: Vec<Operator> = Operator::ALL.iter().copied().filter(is_exact).collect();
    if !dice.one_in("any operator", 2) {
        operators.truncate(1);
    }
    let operator = (!operators.is_empty()).then(|| dice.pick("operator", &operators));
    let lock = dice.one_in("locked", 3).then(|| dice.pick("lock", LOCKS));
    Variable { cells, shape, home, operator, lock, rounds: false }
}

fn any_shape(dice: Dice, home: Home) -> Shape {
    use Shape::*;
    let shapes = [Scalar, Scalar, Scalar, Scalar, Array, Vector, Struct, Counted, Object, Object];
    let is_plain = matches!(home, Home::Value | Home::Threadprivate);
    dice.pick("shape", if is_plain { &shapes[2..7] } else { &shapes })
}

impl Generator {
    /// Brings a variable into scope, with those of the `rights` that its kind can have.
    pub fn admit(&self, dice: Dice, var: Var, rights: Uses, scope: &mut Scope) -> Grant {
        let variable = &self.variables[var];
        let grant = Grant {
            var,
            key: dice.key(),
            rights: match variable {
                Variable { home: Home::Value, .. } => rights & Uses::READ,
                Variable { operator: None, .. } => rights - Uses::ACCUMULATE,
                _ => rights,
            },
            cell: None,
            private_to: Some(scope.crew).filter(|&crew| crew != Crew::One),
            idempotent: variable.is_idempotent(),
        };
        scope.grants.push(grant.clone());
        grant
    }

    /// Brings a new SSA value into scope.
    pub fn grant_value(&mut self, dice: Dice, ty: Type, scope: &mut Scope) -> Var {
        let var = self.hidden(Variable::value(ty));
        self.admit(dice, var, Uses::READ, scope).var
    }

    /// A new variable that is in no scope.
    pub fn hidden(&mut self, variable: Variable) -> Var {
        self.variables.push(variable);
        self.variables.len() - 1
    }

    /// What a program starts with: a scalar, an array, and a few variables of any kind.
    pub fn first_variables(&mut self, dice: Dice, scope: &mut Scope) -> Vec<Stmt> {
        use Home::*;
        let mut body = Vec::new();
        for (position, dice) in (0..5).map(|position| (position, dice.nth(position))) {
            let home = dice
                .pick("home", &[Stack, Stack, Stack, Stack, Kept, Global, Threadprivate, Value]);
            let (home, shape) = match position {
                0 => (Stack, Shape::Scalar),
                1 if dice.keep("array") => {
                    (if matches!(home, Global | Kept) { home } else { Stack }, Shape::Array)
                }
                _ => (home, any_shape(dice, home)),
            };
            if dice.one_in("wanted", if position < 3 { 1 } else { 2 }) {
                body.push(self.declare(dice, any_variable(dice, home, shape), scope));
            }
        }
        body
    }

    fn declare(&mut self, dice: Dice, variable: Variable, scope: &mut Scope) -> Stmt {
        let value = if scope.outermost && variable.home != Home::Value {
            dice.number("value").into()
        } else {
            self.expression(dice, scope).then(Add, self.read(ZERO))
        };
        let var = self.hidden(variable);
        Stmt::Declare(self.admit(dice, var, Uses::OWN, scope).var, value)
    }

    /// A variable on the stack, of any type.
    pub fn any_local(dice: Dice) -> Variable {
        any_variable(dice, Home::Stack, any_shape(dice, Home::Stack))
    }

    /// Declares [any local](Self::any_local), and gives the rights to it.
    pub fn local(&mut self, dice: Dice, scope: &mut Scope) -> (Vec<Stmt>, Grant) {
        let (value, var) = (self.expression(dice, scope), self.hidden(Self::any_local(dice)));
        (vec![Stmt::Declare(var, value)], self.admit(dice, var, Uses::OWN, scope))
    }

    pub fn declaration(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        let home = dice.pick("home", &[Home::Stack, Home::Value]);
        Some(vec![self.declare(dice, any_variable(dice, home, any_shape(dice, home)), scope)])
    }

    /// Reads the first cell.
    pub fn read(&mut self, var: Var) -> Expr {
        self.uses.push((var, Uses::READ));
        Expr::of(var)
    }

    /// Reads all that the grant covers.
    pub fn digest(&mut self, grant: &Grant) -> Expr {
        self.uses.push((grant.var, Uses::READ));
        match self.granted_cell(grant) {
            Some(index) => Expr::Read(Place::at(grant.var, index)),
            None => Expr::Digest(grant.var),
        }
    }

    fn granted_cell(&mut self, grant: &Grant) -> Option<Expr> {
        grant.cell.as_ref().map(|index| self.again(index))
    }

    /// Uses an expression of SSA values once more.
    pub fn again(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Read(place) => self.uses.push((place.var, Uses::READ)),
            Expr::Binary(_, lhs, rhs) => _ = (self.again(lhs), self.again(rhs)),
            _ => {}
        }
        expr.clone()
    }

    fn place(&mut self, dice: Dice, grant: &Grant, uses: Uses, scope: &Scope) -> Place {
        self.uses.push((grant.var, uses));
        let variable = &self.variables[grant.var];
        let (length, indexable) = (variable.cells.len(), variable.is_indexable());
        let index = match self.granted_cell(grant) {
            Some(index) => index,
            None if indexable && dice.one_in("computed", 2) => {
                self.fixed(dice.at("index"), scope).then(Urem, length as i64)
            }
            None => Expr::Const(dice.below("cell", length) as i64),
        };
        Place::at(grant.var, index)
    }

    /// `value`, which the compiler may or may not be able to see.
    pub fn constant(&mut self, dice: Dice, value: i64) -> Expr {
        if dice.one_in("opaque", 3) { self.read(ZERO).then(Add, value) } else { value.into() }
    }

    /// An expression that reads no memory, and so is the same whenever it is evaluated.
    pub fn fixed(&mut self, dice: Dice, scope: &Scope) -> Expr {
        let is_value = |grant: &Grant| self.variables[grant.var].home == Home::Value;
        match scope.choose(dice, Uses::READ, is_value).filter(|_| dice.keep("value")) {
            Some(grant) => self.digest(&grant),
            None => self.constant(dice, dice.below("constant", 100) as i64),
        }
    }

    /// A [fixed](Self::fixed) 0 or 1.
    pub fn fixed_condition(&mut self, dice: Dice, scope: &Scope) -> Expr {
        self.fixed(dice.at("condition"), scope).then(Urem, 3).then(Umin, 1)
    }

    pub fn expression(&mut self, dice: Dice, scope: &Scope) -> Expr {
        let mut value = self.fixed(dice.at("first"), scope).then(Add, dice.number("offset"));
        for dice in (0..2).map(|term| dice.at("term").nth(term)) {
            let source = scope.choose(dice, Uses::READ, |_| true);
            if let Some(grant) = source.filter(|_| dice.one_in("wanted", 2)) {
                let term = Expr::Read(self.place(dice, &grant, Uses::READ, scope));
                value = value.then(Mul, 3).then(dice.pick("op", &[Add, Xor, Sub]), term);
            }
        }
        value
    }

    /// Gives a new value to all that the grant covers.
    pub fn overwrite(&mut self, dice: Dice, grant: &Grant, scope: &Scope) -> Stmt {
        let value = self.expression(dice, scope);
        self.uses.push((grant.var, Uses::WRITE));
        match self.granted_cell(grant) {
            Some(index) => Stmt::Assign(Place::at(grant.var, index), value),
            None => Stmt::Fill(grant.var, value),
        }
    }

    pub fn assignment(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        let grant = scope.choose(dice, Uses::WRITE, |_| true)?;
        let value = self.expression(dice, scope);
        Some(vec![Stmt::Assign(self.place(dice.at("to"), &grant, Uses::WRITE, scope), value)])
    }

    /// An operand with which a run of updates neither saturates nor loses precision.
    pub fn contribution(&mut self, dice: Dice, var: Var, scope: &Scope) -> Expr {
        let value = self.expression(dice, scope);
        let variable = &self.variables[var];
        let bit = |value: Expr| Expr::Const(1).then(Shl, value.then(And, 7));
        match variable.operator {
            _ if variable.rounds => value.then(Mul, FILL_STEP),
            Some(Operator::Mul) if variable.cells.iter().any(|ty| ty.is_float()) => {
                value.then(And, 2).then(Sub, 1)
            }
            Some(Operator::Mul) => value.then(Or, 1),
            Some(Operator::Or) => bit(value),
            Some(Operator::And) => bit(value).then(Xor, -1),
            Some(Operator::LogicalAnd) => value.then(And, 15).then(Umin, 1),
            Some(Operator::LogicalOr) => value.then(And, 15).then(Umin, 1).then(Xor, 1),
            _ => value,
        }
    }

    pub fn update(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        let unread = |grant: &Grant| !scope.rights(grant).contains(Uses::READ);
        let grant = scope.choose(dice, Uses::GUARDED, unread);
        let grant = grant.or_else(|| scope.choose(dice, Uses::UPDATE, |_| true))?;
        self.update_of(dice, &grant, scope)
    }

    /// An update that is guarded if it must be, and sometimes if not.
    pub fn update_of(&mut self, dice: Dice, grant: &Grant, scope: &Scope) -> Option<Vec<Stmt>> {
        let lock = self.variables[grant.var].lock;
        let guard = if lock.is_some() { Directive::Critical } else { atomic_directive(scope) };
        let exclusive = scope.rights(grant).contains(Uses::UPDATE);
        let guarded = scope.admits(guard).is_some() && (!exclusive || dice.one_in("guarded", 8));
        (exclusive || guarded).then_some(())?;
        let value = self.contribution(dice, grant.var, scope);
        let uses = if guarded { Uses::GUARDED } else { Uses::UPDATE };
        let place = self.place(dice.at("to"), grant, uses, scope);
        Some(if guarded {
            self.guarded(dice, place, value, scope)
        } else {
            vec![Stmt::Update(place, value)]
        })
    }

    /// An update that is atomic, or under the variable's lock.
    pub fn guarded(&mut self, dice: Dice, place: Place, value: Expr, scope: &Scope) -> Vec<Stmt> {
        let Some(lock) = self.variables[place.var].lock else {
            return vec![atomic(dice, place, Access::Update(value, None), None, scope)];
        };
        let mut body = Vec::new();
        let ty = self.variables[place.var].cells[place.cell()];
        if ty.int_bits().is_some_and(|bits| bits <= 64)
            && scope.runs <= 30
            && dice.one_in("slow", 3)
        {
            // Without the lock, this would undo what others add in the meantime.
            let old = self.hidden(Variable::value(ty));
            let (save, restore) = (Expr::Read(place.clone()), Expr::of(old));
            body =
                vec![Stmt::Declare(old, save), Stmt::Pause, Stmt::Assign(place.clone(), restore)];
        }
        body.push(Stmt::Update(place, value));
        let Lock::Critical { name, hint } = lock else { return under_lock(dice, body) };
        let name = (!name.is_empty()).then(|| ir::Clause::Name(name.to_owned()));
        let hint = (hint > 0).then_some(ir::Clause::Hint(hint));
        let clauses = name.into_iter().chain(hint).map(Clause::from).collect();
        vec![Stmt::block(Directive::Critical, clauses, body)]
    }

    /// An atomic of any kind, on a variable that nobody else uses.
    pub fn atomic(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.admits(atomic_directive(scope))?;
        let grant = scope.choose(dice, Uses::READ | Uses::WRITE, |_| true)?;
        let place = self.place(dice.at("to"), &grant, Uses::OWN, scope);
        let value = self.contribution(dice, grant.var, scope);
        let variable = &self.variables[grant.var];
        let access = match dice.below("access", 5) {
            0 => Access::Read,
            1 => Access::Write(value),
            2 if variable.operator.is_some() => {
                Access::Update(value, Some(dice.pick("captured", Captured::ALL)))
            }
            _ if scope.acc_levels.is_some() => Access::Read,
            3 => Access::Compare { expected: value.clone(), new: value },
            _ => Access::Compare { expected: Expr::Read(place.clone()), new: value },
        };
        let result = Variable::value(variable.cells[place.cell()]);
        let result = (!matches!(access, Access::Write(_))).then(|| self.hidden(result));
        let seen = result.and_then(|result| observe(Expr::of(result), scope));
        let atomic = atomic(dice, place, access, result, scope);
        Some([atomic].into_iter().chain(seen).collect())
    }

    pub fn obscure(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        Some(vec![Stmt::Obscure(self.address(dice, scope)?, self.read(ZERO))])
    }

    pub fn observation(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        (!scope.doomed).then_some(())?;
        observe(self.expression(dice, scope), scope).map(|stmt| vec![stmt])
    }
}

fn atomic_directive(scope: &Scope) -> Directive {
    if scope.acc_levels.is_some() { Directive::AccAtomic } else { Directive::Atomic }
}

fn atomic(dice: Dice, place: Place, access: Access, result: Option<Var>, scope: &Scope) -> Stmt {
    let directive = atomic_directive(scope);
    let clauses = if directive.is_acc() { Vec::new() } else { atomic_clauses(dice, &access) };
    Stmt::Atomic { directive, place, access, clauses, result }
}

fn atomic_clauses(dice: Dice, access: &Access) -> Vec<Clause> {
    use Ordering::*;
    let orders: &[Ordering] = match access {
        Access::Read => &[Relaxed, Acquire, AcqRel, SeqCst],
        Access::Write(_) => &[Relaxed, Release, AcqRel, SeqCst],
        _ => Ordering::ALL,
    };
    let mut clauses = Vec::new();
    if dice.one_in("clauses", 2) {
        clauses.extend(dice.maybe("order", orders).map(ir::Clause::MemoryOrder));
        clauses.extend(dice.maybe("hint", &[0, 1, 2, 6, 9]).map(ir::Clause::Hint));
    }
    if let Access::Compare { expected, new } = access {
        clauses.extend(dice.maybe("fail", &[Relaxed, Acquire, SeqCst]).map(ir::Clause::Fail));
        // A spurious failure changes nothing only if the store would not either.
        clauses.extend((expected == new && dice.one_in("weak", 2)).then_some(ir::Clause::Weak));
    }
    clauses.into_iter().map(Clause::from).collect()
}
