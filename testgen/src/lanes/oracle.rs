//! Runs a kernel's iterations in order, and notes how they depend on one another.
//!
//! Every value is an `i64`: an integer extended by its sign, the bits of an `f64`, or an address.

use std::ops::Range;

use omplower_ir::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Type, UnaryOp};

use super::model::{
    ARGUMENTS, Expr, Form, Home, Input, Kernel, Kind, Loop, Place, Run, Shape, Statement,
};

/// The multiplier that `support.omp` fills and digests arrays with.
const MIXER: i64 = 0x2545_F491_4F6C_DD1D;

impl Kernel {
    /// The digest of all that it leaves in memory, for each of its inputs.
    pub fn expected(&self) -> Vec<u64> {
        self.runs.iter().map(|run| self.digest(run)).collect()
    }

    fn digest(&self, run: &Run) -> u64 {
        let (mut machine, mut digest) = (Machine::after(self, run), 0_i64);
        for number in (ARGUMENTS..self.variables.len()).chain(0..ARGUMENTS) {
            let variable = &self.variables[number];
            let elements = match &variable.shape {
                _ if variable.home.is_temporary() || variable.home == Home::RoundedSum => continue,
                _ if number < ARGUMENTS => run.windows[number].elements.clone(),
                Shape::Array { elements, .. } => elements.clone(),
                Shape::Scalar { .. } => 0..1,
            };
            for index in elements {
                let bits = in_memory(variable.ty, machine.cell((number, index)).value);
                digest = (digest.rotate_left(23) ^ bits).wrapping_mul(MIXER);
            }
        }
        digest as u64
    }

    /// What one run does with each variable.
    pub(super) fn usages(&self, run: &Run) -> Vec<Usage> {
        Machine::after(self, run).usages
    }
}

#[derive(Clone, Default)]
pub struct Usage {
    pub elements: Option<Range<i64>>,
    /// An iteration reads an element that it has not written.
    pub reads_older: bool,
    /// The least distance between an iteration that writes an element and another that accesses it.
    pub distance: Option<usize>,
}

/// An element, and the last iterations that have accessed it.
#[derive(Clone, Copy, Default)]
struct Cell {
    value: i64,
    written: Option<usize>,
    accessed: Option<usize>,
    accessed_before: Option<usize>,
}

/// A variable and an index.
type Address = (usize, i64);

enum Flow {
    Next,
    Exit(usize),
    Cycle(usize),
}

struct Machine<'a> {
    kernel: &'a Kernel,
    run: &'a Run,
    /// Each variable's elements, in the order 0, -1, 1, -2 and so on.
    cells: Vec<Vec<Option<Cell>>>,
    usages: Vec<Usage>,
    iteration: usize,
    index: i64,
    plane: i64,
}

impl<'a> Machine<'a> {
    fn after(kernel: &'a Kernel, run: &'a Run) -> Self {
        let (count, construct) = (kernel.variables.len(), &kernel.construct);
        let (cells, usages) = (vec![Vec::new(); count], vec![Usage::default(); count]);
        let mut machine = Self { kernel, run, cells, usages, iteration: 0, index: 0, plane: 0 };
        for plane in 0..construct.planes.unwrap_or(1) {
            for position in 0..run.inputs[Input::Trips as usize] {
                (machine.plane, machine.index) =
                    (plane, construct.start + position * construct.step);
                machine.block(&kernel.body);
                machine.iteration += 1;
            }
        }
        machine
    }

    fn block(&mut self, statements: &[Statement]) -> Flow {
        let mut flows = statements.iter().map(|statement| self.statement(statement));
        flows.find(|flow| !matches!(flow, Flow::Next)).unwrap_or(Flow::Next)
    }

    fn statement(&mut self, statement: &Statement) -> Flow {
        match statement {
            Statement::Assign(place, value) => {
                let (value, address) = (self.value(value), self.address(place));
                self.store(address, value);
            }
            Statement::If(condition, then, otherwise) => {
                let arm = if self.holds(condition) { then } else { otherwise };
                return self.block(arm);
            }
            Statement::Switch { selector, arms, falling } => {
                let case = self.value(selector) as usize;
                let case = if case < arms.len() { case } else { 0 };
                return match self.block(&arms[case]) {
                    Flow::Next if *falling == Some(case) => self.block(&arms[case + 1]),
                    flow => flow,
                };
            }
            Statement::Loop(inner) => return self.repeat(inner),
            Statement::Call(body) => _ = self.block(body),
            &Statement::Exit(level) => return Flow::Exit(level),
            &Statement::Cycle(level) => return Flow::Cycle(level),
            Statement::Tally(place, amount, _) => {
                let (amount, address) = (self.value(amount), self.address(place));
                self.reach(address);
                let cell = self.cell(address);
                cell.value = cell.value.wrapping_add(amount);
            }
        }
        Flow::Next
    }

    fn holds(&mut self, condition: &Expr) -> bool {
        match &condition.kind {
            Kind::Binary(BinaryOp::And, _, pair) => pair.iter().all(|it| self.holds(it)),
            Kind::Binary(BinaryOp::Or, _, pair) => pair.iter().any(|it| self.holds(it)),
            _ => self.value(condition) != 0,
        }
    }

    fn repeat(&mut self, inner: &Loop) -> Flow {
        let (counter, mut next, mut end) = ((inner.counter, 0), self.value(&inner.start), 0);
        let has_fixed_end = matches!(inner.form, Form::Do | Form::Countdown | Form::Construct);
        if has_fixed_end {
            end = self.value(&inner.end);
        }
        let mut skips_test = inner.form == Form::Repeat;
        loop {
            if inner.form != Form::Construct {
                self.store(counter, next);
            }
            if !std::mem::take(&mut skips_test) {
                if !has_fixed_end {
                    end = self.value(&inner.end);
                }
                if (end - next) * inner.step <= 0 {
                    return Flow::Next;
                }
            }
            self.store(counter, next);
            match self.block(&inner.body) {
                Flow::Next | Flow::Cycle(0) => next += inner.step,
                Flow::Exit(0) => return Flow::Next,
                Flow::Exit(level) => return Flow::Exit(level - 1),
                Flow::Cycle(level) => return Flow::Cycle(level - 1),
            }
        }
    }

    fn address(&mut self, place: &Place) -> Address {
        match place {
            &Place::Scalar(variable) => (variable, 0),
            Place::Element(variable, index) => match (*variable, self.run.overlap) {
                (1, Some(distance)) => (0, self.value(index) + distance),
                _ => (*variable, self.value(index)),
            },
            Place::Behind(pointer, distance) => {
                let pointer = self.value(pointer);
                ((pointer & 1) as usize, (pointer >> 1) + distance)
            }
        }
    }

    fn cell(&mut self, (number, index): Address) -> &mut Cell {
        let (cells, position) = (&mut self.cells[number], (index << 1 ^ index >> 63) as usize);
        if cells.len() <= position {
            cells.resize(position + 1, None);
        }
        let variable = &self.kernel.variables[number];
        cells[position].get_or_insert_with(|| {
            let value = match variable.shape {
                Shape::Scalar { initial } => number_of(variable.ty, initial),
                Shape::Array { .. } => filling(variable.ty, self.run.seed + number as i64, index),
            };
            Cell { value, ..Cell::default() }
        })
    }

    fn reach(&mut self, (number, index): Address) {
        let elements = self.usages[number].elements.get_or_insert(index..index);
        *elements = elements.start.min(index)..elements.end.max(index + 1);
    }

    fn access(&mut self, address: Address) -> Cell {
        self.reach(address);
        let (now, cell) = (Some(self.iteration), self.cell(address));
        if cell.accessed != now {
            cell.accessed_before = std::mem::replace(&mut cell.accessed, now);
        }
        *cell
    }

    fn depend(&mut self, number: usize, earlier: Option<usize>) {
        let Some(earlier) = earlier else { return };
        let least = self.usages[number].distance.get_or_insert(usize::MAX);
        *least = (self.iteration - earlier).min(*least);
    }

    fn load(&mut self, address: Address) -> i64 {
        let cell = self.access(address);
        if cell.written != Some(self.iteration) {
            self.usages[address.0].reads_older = true;
            self.depend(address.0, cell.written);
        }
        cell.value
    }

    fn store(&mut self, address: Address, value: i64) {
        let cell = self.access(address);
        self.depend(address.0, cell.accessed_before);
        *self.cell(address) = Cell { value, written: Some(self.iteration), ..cell };
    }

    fn value(&mut self, expr: &Expr) -> i64 {
        let ty = expr.ty;
        match &expr.kind {
            &Kind::Number(number) => number_of(ty, number),
            Kind::Input(Input::Index) => self.index,
            Kind::Input(Input::Plane) => self.plane,
            &Kind::Input(input) => self.run.inputs[input as usize],
            Kind::Load(place) => {
                let address = self.address(place);
                self.load(address)
            }
            Kind::Address(place) => {
                let (argument, index) = self.address(place);
                index << 1 | argument as i64
            }
            Kind::Unary(op, operand) => unary(*op, ty, self.value(operand)),
            Kind::Binary(op, _, pair) => {
                binary(*op, ty, self.value(&pair[0]), self.value(&pair[1]))
            }
            Kind::Icmp(predicate, pair) => {
                -i64::from(compare(*predicate, self.value(&pair[0]), self.value(&pair[1])))
            }
            Kind::Fcmp(predicate, pair) => {
                let (a, b) = (float(self.value(&pair[0])), float(self.value(&pair[1])));
                -i64::from(compare_floats(*predicate, a, b))
            }
            Kind::Cast(op, operand) => cast(*op, operand.ty, ty, self.value(operand)),
            Kind::Select(operands) => {
                let [condition, then, otherwise] = operands.each_ref().map(|it| self.value(it));
                if condition != 0 { then } else { otherwise }
            }
            Kind::Fma(operands) => match operands.each_ref().map(|it| float(self.value(it))) {
                [a, b, c] if ty == Type::F64 => round(ty, a.mul_add(b, c)),
                [a, b, c] => round(ty, (a as f32).mul_add(b as f32, c as f32).into()),
            },
        }
    }
}

/// What `@fill` puts in an array.
fn filling(ty: Type, seed: i64, index: i64) -> i64 {
    let once = (index + (seed << 20)).wrapping_mul(MIXER);
    let twice = (once ^ once >> 29).wrapping_mul(MIXER);
    match ty {
        _ if ty.is_float() => round(ty, (twice >> 58) as f64 / 4.0),
        _ if seed % 4 == 0 => wrap(ty, twice >> 7),
        _ => wrap(ty, twice >> 60),
    }
}

/// The bytes that hold `value`. All NaNs count as 1.
fn in_memory(ty: Type, value: i64) -> i64 {
    match ty {
        _ if ty.is_float() && float(value).is_nan() => 1,
        Type::F64 => value,
        Type::F32 => (float(value) as f32).to_bits().into(),
        _ => unsigned(ty, value) as i64,
    }
}

fn number_of(ty: Type, number: i64) -> i64 {
    if ty.is_float() { round(ty, number as f64) } else { wrap(ty, number) }
}

fn spare_bits(ty: Type) -> u32 {
    ty.int_bits().map_or(0, |bits| 64 - bits)
}

fn wrap(ty: Type, number: i64) -> i64 {
    number << spare_bits(ty) >> spare_bits(ty)
}

fn unsigned(ty: Type, value: i64) -> u64 {
    value as u64 & u64::MAX >> spare_bits(ty)
}

fn float(value: i64) -> f64 {
    f64::from_bits(value as u64)
}

/// An `f64` has so many more digits than an `f32` that rounding twice does no harm to one operation.
fn round(ty: Type, number: f64) -> i64 {
    (if ty == Type::F32 { f64::from(number as f32) } else { number }).to_bits() as i64
}

fn unary(op: UnaryOp, ty: Type, value: i64) -> i64 {
    match op {
        UnaryOp::Fneg => round(ty, -float(value)),
        UnaryOp::Fabs => round(ty, float(value).abs()),
        UnaryOp::Sqrt => round(ty, float(value).sqrt()),
        UnaryOp::Floor => round(ty, float(value).floor()),
        UnaryOp::Ctpop => unsigned(ty, value).count_ones().into(),
        _ => unreachable!("{op:?} is not generated"),
    }
}

fn binary(op: BinaryOp, ty: Type, a: i64, b: i64) -> i64 {
    use BinaryOp::*;
    if ty.is_float() {
        let (a, b) = (float(a), float(b));
        let exact = match op {
            Fadd => a + b,
            Fsub => a - b,
            Fmul => a * b,
            Fdiv => a / b,
            Frem => a % b,
            Fmin => a.min(b),
            Fmax => a.max(b),
            _ => unreachable!("{op:?} is not generated"),
        };
        return round(ty, exact);
    }
    let (x, y) = (unsigned(ty, a), unsigned(ty, b));
    let wide = match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        Sdiv => a / b,
        Srem => a % b,
        Udiv => (x / y) as i64,
        Urem => (x % y) as i64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << b,
        Ashr => a >> b,
        Lshr => (x >> b) as i64,
        Smin => a.min(b),
        Smax => a.max(b),
        Umin => x.min(y) as i64,
        Umax => x.max(y) as i64,
        _ => unreachable!("{op:?} is not generated"),
    };
    wrap(ty, wide)
}

/// Extending by the sign keeps the unsigned order too.
fn compare(predicate: IntPredicate, a: i64, b: i64) -> bool {
    match predicate {
        IntPredicate::Eq => a == b,
        IntPredicate::Ne => a != b,
        IntPredicate::Slt => a < b,
        IntPredicate::Sgt => a > b,
        IntPredicate::Ult => (a as u64) < b as u64,
        IntPredicate::Ugt => a as u64 > b as u64,
        _ => unreachable!("{predicate:?} is not generated"),
    }
}

fn compare_floats(predicate: FloatPredicate, a: f64, b: f64) -> bool {
    match predicate {
        FloatPredicate::Olt => a < b,
        FloatPredicate::Ogt => a > b,
        FloatPredicate::Une => a != b,
        _ => unreachable!("{predicate:?} is not generated"),
    }
}

fn cast(op: CastOp, from: Type, to: Type, value: i64) -> i64 {
    match op {
        CastOp::Sext | CastOp::Trunc => wrap(to, value),
        CastOp::Zext => unsigned(from, value) as i64,
        CastOp::Fpext | CastOp::Fptrunc => round(to, float(value)),
        CastOp::Sitofp if to == Type::F32 => round(to, (value as f32).into()),
        CastOp::Sitofp => round(to, value as f64),
        CastOp::FptosiSat => {
            let most = i64::MAX >> spare_bits(to);
            (float(value) as i64).clamp(!most, most)
        }
        _ => unreachable!("{op:?} is not generated"),
    }
}
