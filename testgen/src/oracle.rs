//! Evaluates a model as one thread would, running each task where it is made.

use omplower_ir::{
    BinaryOp, Bound, Captured, ClauseKind, Directive, FloatKind, Operator, ScanKind, Type,
};

use crate::dice::scramble;
use crate::model::{
    Access, Clause, Copy, Dimension, Expr, FILL_STEP, Loop, Operand, Place, Program, Role, Slope,
    Stmt, Var, Variable, operands,
};

impl Program {
    /// The number that the compiled program must print.
    pub fn expected(&self) -> u64 {
        let variables = &self.variables;
        let cells = variables.iter().map(|variable| vec![0; variable.cells.len()]).collect();
        let mut oracle = Oracle {
            variables,
            function: &self.body,
            cells,
            thread: Thread::INITIAL,
            rounds_up: false,
            thrown: None,
            counted: 0,
            noticed: [0; 16],
        };
        oracle.run(&self.body);
        oracle.noticed.iter().fold(oracle.counted, |result, word| scramble(result ^ word))
    }
}

struct Oracle<'a> {
    variables: &'a [Variable],
    /// The body of the function that is running.
    function: &'a [Stmt],
    /// Integers are extended with their sign. Floats hold whole numbers, which stand here as such,
    /// or else are rounded and stand here as their bits.
    cells: Vec<Vec<i128>>,
    thread: Thread,
    rounds_up: bool,
    /// The number of the exception that is on its way.
    thrown: Option<i64>,
    counted: u64,
    noticed: [u64; 16],
}

/// Where a thread stands. A program asks for the size and the number only where clauses fix them.
#[derive(Clone, Copy)]
struct Thread {
    team_size: i64,
    number: i64,
    level: i64,
}

impl Thread {
    const INITIAL: Self = Self { team_size: 1, number: 0, level: 0 };
}

impl<'a> Oracle<'a> {
    fn run(&mut self, body: &'a [Stmt]) {
        for stmt in body {
            if self.thrown.is_none() {
                self.step(stmt);
            }
        }
    }

    fn step(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::Declare(var, value) | Stmt::Fill(var, value) => {
                let mut value = self.eval(value);
                for cell in 0..self.cells[*var].len() {
                    self.cells[*var][cell] = self.encode(*var, cell, value);
                    value = value.wrapping_add(FILL_STEP);
                }
            }
            Stmt::Assign(place, value) => _ = self.access(place, &Access::Write(value.clone())),
            Stmt::Update(place, value) => {
                self.access(place, &Access::Update(value.clone(), None));
            }
            Stmt::Atomic { place, access, result, .. } => {
                let value = self.access(place, access);
                result.iter().for_each(|&result| self.cells[result][0] = value);
            }
            Stmt::Count(value) => {
                self.counted = self.counted.wrapping_add(scramble(self.eval(value) as u64));
            }
            Stmt::Notice(value) => {
                let bit = scramble(self.eval(value) as u64) % 1024;
                self.noticed[bit as usize / 64] |= 1 << (bit % 64);
            }
            Stmt::Pause | Stmt::Obscure(..) | Stmt::LockRoutine(_) => {}
            Stmt::RoundingUp(body) => {
                self.rounds_up = true;
                self.run(body);
                self.rounds_up = false;
            }
            Stmt::If(condition, then, otherwise) => {
                self.run(if self.eval(condition) != 0 { then } else { otherwise });
            }
            Stmt::Repeat { index, count, body, until } => {
                for value in 0..self.eval(count) {
                    self.cells[*index][0] = value.into();
                    self.run(body);
                    if until.as_ref().is_some_and(|until| self.eval(until) != 0) {
                        break;
                    }
                }
            }
            Stmt::Call { body, .. } => {
                let caller = std::mem::replace(&mut self.function, body);
                self.run(body);
                self.function = caller;
            }
            Stmt::Throw(number) => self.thrown = Some(self.eval(number)),
            Stmt::Try { call, caught, handler, resumes } => {
                self.step(call);
                if let Some(number) = self.thrown.take() {
                    self.cells[*caught][0] = number.into();
                    self.run(handler);
                    self.thrown = resumes.then_some(number);
                }
            }
            Stmt::Recurse(passed) => {
                let mut frame = self.cells.clone();
                passed.iter().for_each(|&(param, arg)| self.cells[param] = frame[arg].clone());
                self.run(self.function);
                passed.iter().for_each(|&(param, arg)| frame[arg] = self.cells[param].clone());
                let own = passed[0].0..;
                self.cells[own.clone()].clone_from_slice(&frame[own]);
            }
            Stmt::Construct { directive, clauses, body } => {
                self.construct(*directive, clauses, body);
            }
            Stmt::Loop(nest) => self.nest(nest),
        }
    }

    fn cell(&self, place: &Place) -> usize {
        let ty = self.variables[place.var].cells[0];
        let bits = ty.int_bits().or(ty.float_kind().map(FloatKind::bits)).unwrap_or(64);
        self.eval(&place.index) as usize / if place.in_bytes { bits as usize / 8 } else { 1 }
    }

    fn access(&mut self, place: &Place, access: &Access) -> i128 {
        let (var, cell) = (place.var, self.cell(place));
        let old = self.cells[var][cell];
        let operand = |value| self.encode(var, cell, self.eval(value));
        let new = match access {
            Access::Read => old,
            Access::Write(value) => operand(value),
            Access::Update(value, _) => self.combine(var, cell, operand(value)),
            Access::Compare { expected, new } if operand(expected) == old => operand(new),
            Access::Compare { .. } => old,
        };
        self.cells[var][cell] = new;
        if matches!(access, Access::Update(_, Some(Captured::New))) { new } else { old }
    }

    fn construct(&mut self, directive: Directive, clauses: &[Clause], body: &'a [Stmt]) {
        let number = |kind| match operands(clauses, kind)? {
            [Operand::Number(_, value)] => Some(self.eval(value)),
            _ => None,
        };
        let holds = |kind| number(kind).is_some_and(|condition| condition != 0);
        let (no_variants, no_context) =
            (holds(ClauseKind::Novariants), holds(ClauseKind::Nocontext));
        let outside = self.thread;
        let in_new_team = |team_size| Thread { team_size, number: 0, level: outside.level + 1 };
        self.thread = match directive {
            Directive::Parallel if number(ClauseKind::If) == Some(0) => in_new_team(1),
            Directive::Parallel => in_new_team(number(ClauseKind::NumThreads).unwrap_or(1)),
            Directive::Target => Thread::INITIAL,
            Directive::Masked | Directive::Master => {
                Thread { number: number(ClauseKind::Filter).unwrap_or(0), ..outside }
            }
            _ => outside,
        };
        for clause in clauses {
            if let Clause::Variant { callee, needs_context } = *clause {
                self.cells[callee][0] = (!(no_variants || needs_context && no_context)).into();
            }
        }
        if self.thread.number < self.thread.team_size {
            let copies = clauses.iter().filter_map(Clause::as_copy);
            copies.clone().for_each(|copy| self.copy_in(copy));
            self.run(body);
            copies.for_each(|copy| self.copy_out(copy));
        }
        self.thread = outside;
    }

    fn nest(&mut self, nest: &'a Loop) {
        let mut iterations = vec![Vec::new()];
        for dimension in &nest.dimensions {
            let extend = |outer: Vec<i128>| {
                let rises = dimension.slopes.map(|slope| {
                    slope.map_or(0, |Slope { index, factor }| {
                        let depth = nest.dimensions.iter().position(|it| it.index == index);
                        outer[depth.expect("the index is of this nest")] * i128::from(factor)
                    })
                });
                self.indices(dimension, rises).into_iter().map(move |i| [&outer[..], &[i]].concat())
            };
            iterations = iterations.into_iter().flat_map(extend).collect();
        }
        if iterations.is_empty() {
            return;
        }
        let clauses = nest.levels.iter().flat_map(|(_, clauses)| clauses);
        let copies: Vec<&Copy> = clauses.filter_map(Clause::as_copy).collect();
        copies.iter().for_each(|copy| self.copy_in(copy));
        for indices in iterations {
            for (dimension, index) in nest.dimensions.iter().zip(indices) {
                self.cells[dimension.index][0] = index;
            }
            match &nest.scan {
                None => self.run(&nest.body),
                Some((ScanKind::Inclusive, scan)) => {
                    [&nest.body, scan].iter().for_each(|b| self.run(b))
                }
                Some((ScanKind::Exclusive, scan)) => {
                    [scan, &nest.body].iter().for_each(|b| self.run(b))
                }
            }
        }
        copies.iter().rev().for_each(|copy| self.copy_out(copy));
    }

    fn indices(&self, dimension: &Dimension, rises: [i128; 2]) -> Vec<i128> {
        let [start, end] = [&dimension.start, &dimension.end].map(|e| i128::from(self.eval(e)));
        let (start, end) = (start + rises[0], end + rises[1]);
        let step = i128::from(dimension.step.as_ref().map_or(1, |step| self.eval(step)));
        let in_range = |&index: &i128| {
            (end - index).signum() == step.signum()
                || index == end && dimension.bound == Bound::Inclusive
        };
        (0..).map(|trip| start + trip * step).take_while(in_range).collect()
    }

    /// With one thread, every copy may simply go on from the value of its original.
    fn copy_in(&mut self, copy: &Copy) {
        self.cells[copy.copy] = self.cells[copy.original].clone();
    }

    fn copy_out(&mut self, copy: &Copy) {
        if !matches!(copy.role, Role::Private | Role::First) {
            self.cells[copy.original] = self.cells[copy.copy].clone();
        }
    }

    fn eval(&self, expr: &Expr) -> i64 {
        match expr {
            Expr::Const(value) => *value,
            Expr::Read(place) => self.decode(place.var, self.cell(place)),
            Expr::Digest(var) => (0..self.cells[*var].len()).fold(0, |hash: i64, cell| {
                hash.wrapping_mul(31).wrapping_add(self.decode(*var, cell))
            }),
            Expr::Binary(op, lhs, rhs) => binary(*op, self.eval(lhs), self.eval(rhs)),
            Expr::Callee(var) => self.decode(*var, 0),
            Expr::TeamSize => self.thread.team_size,
            Expr::ThreadNumber => self.thread.number,
            Expr::Level => self.thread.level,
            Expr::Misalignment(..)
            | Expr::Cancellation
            | Expr::TeamNumber
            | Expr::InExplicitTask => 0,
        }
    }

    fn encode(&self, var: Var, cell: usize, value: i64) -> i128 {
        let variable = &self.variables[var];
        match variable.cells[cell] {
            _ if variable.is_logical() => (value & 1).into(),
            _ if variable.rounds => ((value as u64 >> 11) as f64).to_bits().into(),
            Type::I128 => i128::from(value) << 64 | i128::from(value as u64),
            ty if ty.is_float() => (value as i8).into(),
            ty => wrap(ty, value.into()),
        }
    }

    fn decode(&self, var: Var, cell: usize) -> i64 {
        let value = self.cells[var][cell];
        match self.variables[var].cells[cell] {
            Type::I128 => (value as i64).wrapping_add((value >> 64) as i64),
            _ => value as i64,
        }
    }

    fn combine(&self, var: Var, cell: usize, operand: i128) -> i128 {
        let (variable, old) = (&self.variables[var], self.cells[var][cell]);
        let new = match variable.operator.expect("only a variable with an operator is updated") {
            Operator::Add if variable.rounds => {
                let [a, b] = [old, operand].map(|bits| f64::from_bits(bits as u64));
                // Both are whole numbers, so integers give the exact sum.
                let is_low = ((a + b) as u128) < a as u128 + b as u128;
                if self.rounds_up && is_low { (a + b).next_up() } else { a + b }.to_bits().into()
            }
            Operator::Add => old.wrapping_add(operand),
            Operator::Mul => old.wrapping_mul(operand),
            Operator::Min => old.min(operand),
            Operator::Max => old.max(operand),
            Operator::Umin => (old as u128).min(operand as u128) as i128,
            Operator::Umax => (old as u128).max(operand as u128) as i128,
            Operator::And | Operator::LogicalAnd => old & operand,
            Operator::Or | Operator::LogicalOr => old | operand,
            Operator::Xor => old ^ operand,
        };
        wrap(variable.cells[cell], new)
    }
}

fn wrap(ty: Type, value: i128) -> i128 {
    match ty.int_bits() {
        Some(1) => value & 1,
        Some(bits) => value << (128 - bits) >> (128 - bits),
        None => value,
    }
}

fn binary(op: BinaryOp, lhs: i64, rhs: i64) -> i64 {
    match op {
        BinaryOp::Add => lhs.wrapping_add(rhs),
        BinaryOp::Sub => lhs.wrapping_sub(rhs),
        BinaryOp::Mul => lhs.wrapping_mul(rhs),
        BinaryOp::And => lhs & rhs,
        BinaryOp::Or => lhs | rhs,
        BinaryOp::Xor => lhs ^ rhs,
        BinaryOp::Shl => lhs << rhs,
        BinaryOp::Udiv => (lhs as u64 / rhs as u64) as i64,
        BinaryOp::Urem => (lhs as u64 % rhs as u64) as i64,
        BinaryOp::Umin => (lhs as u64).min(rhs as u64) as i64,
        _ => unreachable!("the generator does not use `{op}`"),
    }
}
