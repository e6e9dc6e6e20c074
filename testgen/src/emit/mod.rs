//! Builds the IR of a model: statements and constructs.

mod clauses;
mod data;
mod functions;
mod modules;
mod unwinding;

use omplower_ir::{
    self as ir, Arch, AtomicKind, Build, CastOp, Cursor, Def, Holds, IntPredicate, Level, Module,
    Op, Scan, Shape, SourceType, SourceVariable, Symbol, Terms, Type, Value,
};

use self::modules::Side;
pub use self::modules::{module, two_modules};
use crate::model::{Access, Clause, Expr, Loop, Place, Slope, Stmt, Var, Variable, ZERO};

struct Emitter<'a> {
    module: &'a mut Module,
    /// The module to which each function belongs, if there are two.
    sides: &'a mut Vec<(Symbol, Side)>,
    cursor: Cursor,
    arch: Arch,
    variables: &'a [Variable],
    function: functions::Current,
    /// The address or SSA value that stands for each variable at the cursor.
    values: Vec<Option<Value>>,
    /// The global that is each variable, or that keeps its address.
    globals: Vec<Option<Symbol>>,
    /// Each statement gets a line of its own.
    line: u32,
    source_type: SourceType,
}

impl Build for Emitter<'_> {
    fn module(&self) -> &Module {
        self.module
    }
    fn module_mut(&mut self) -> &mut Module {
        self.module
    }
    fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursor
    }
}

impl Emitter<'_> {
    fn bind(&mut self, var: Var, value: Value) {
        let name = if var == ZERO { "zero".to_owned() } else { format!("v{var}") };
        // Nobody runs a debugger on these, so any type will do.
        let holds = if self.ty(value) == Type::PTR { Holds::Address } else { Holds::Value };
        self.module.describe(
            value,
            holds,
            SourceVariable::new(&name, self.source_type, self.cursor.loc),
        );
        self.module.set_name(value, name);
        self.values[var] = Some(value);
    }

    /// Calls a function of the support code.
    fn support(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let function = self.module.symbol(name);
        self.call(function, args)
    }

    fn statements(&mut self, body: &[Stmt]) {
        let outside = self.values.clone();
        body.iter().for_each(|stmt| self.statement(stmt));
        self.values = outside;
    }

    /// Emits `body`, then `exit`. A final branch gives the region one exit in each arm.
    fn last_statements(&mut self, body: &[Stmt], exit: &Op) {
        let [first @ .., Stmt::If(condition, then, otherwise)] = body else {
            self.statements(body);
            self.emit(exit.clone());
            return;
        };
        let outside = self.values.clone();
        first.iter().for_each(|stmt| self.statement(stmt));
        let condition = self.condition(condition);
        let [yes, no] = ["then", "else"].map(|name| self.block(name, &[]));
        self.branch(condition, yes, no);
        for (block, arm) in [(yes, then), (no, otherwise)] {
            self.switch_to(block);
            self.last_statements(arm, exit);
        }
        self.values = outside;
    }

    fn condition(&mut self, condition: &Expr) -> Value {
        let number = self.expr(condition);
        self.icmp(IntPredicate::Ne, number, 0)
    }

    fn statement(&mut self, stmt: &Stmt) {
        self.line += 1;
        self.cursor.loc.line = self.line;
        match stmt {
            Stmt::Declare(var, value) => self.declare(*var, value),
            Stmt::Fill(var, value) => self.fill(*var, value),
            Stmt::Assign(place, value) => {
                let (value, address) = (self.cell_value(place, value), self.cell_address(place));
                self.store(value, address);
            }
            Stmt::Update(place, value) => {
                let (value, address) = (self.cell_value(place, value), self.cell_address(place));
                let old = self.load(self.ty(value), address);
                let new = self.combine(place.var, old, value);
                self.store(new, address);
            }
            Stmt::Atomic { directive, place, access, clauses, result } => {
                let value = self.atomic(*directive, place, access, clauses);
                result.zip(value).into_iter().for_each(|(result, value)| self.bind(result, value));
            }
            Stmt::Count(value) | Stmt::Notice(value) => {
                let value = self.expr(value);
                self.support(
                    if matches!(stmt, Stmt::Count(_)) { "count" } else { "notice" },
                    &[value],
                );
            }
            Stmt::Pause => _ = self.support("pause", &[]),
            Stmt::LockRoutine(name) => {
                let lock = Vec::from_iter(self.support("lock", &[]));
                self.support(name, &lock);
            }
            Stmt::RoundingUp(body) => self.rounding_up(body),
            Stmt::If(condition, then, otherwise) => {
                let condition = self.condition(condition);
                self.if_else(condition, |b| b.statements(then), |b| b.statements(otherwise));
            }
            Stmt::Obscure(var, zero) => {
                let (address, zero) = (self.whole(*var), self.expr(zero));
                let number = self.cast(CastOp::Ptrtoint, address, Type::I64);
                let sum = self.add(number, zero);
                self.values[*var] = Some(self.cast(CastOp::Inttoptr, sum, Type::PTR));
            }
            Stmt::Repeat { index, count, body, until } => {
                self.repeat(*index, count, body, until.as_ref())
            }
            Stmt::Call { callee, args, body } => self.function(*callee, args, body),
            Stmt::Recurse(passed) => self.recurse(passed),
            Stmt::Throw(number) => {
                let number = self.expr(number);
                self.support("throw", &[number]);
            }
            Stmt::Try { call, caught, handler, resumes } => {
                self.attempt(call, *caught, handler, *resumes)
            }
            Stmt::Construct { directive, clauses, body } => {
                let outside = self.values.clone();
                let (clauses, event) = self.clauses(clauses);
                let body = (directive.shape() == Shape::Block).then(|| {
                    self.region(Op::Terminator, |b| {
                        if let Some(event) = event {
                            let event = b.load(Type::I64, event);
                            b.support("omp_fulfill_event", &[event]);
                        }
                        b.last_statements(body, &Op::Terminator);
                    })
                });
                self.construct(*directive, clauses, body);
                self.values = outside;
            }
            Stmt::Loop(nest) => self.nest(nest),
        }
    }

    fn repeat(&mut self, index: Var, count: &Expr, body: &[Stmt], until: Option<&Expr>) {
        let (count, after) = (self.expr(count), self.block("after", &[]));
        self.for_range(0, count, |b, value| {
            b.bind(index, value);
            b.statements(body);
            if let Some(until) = until {
                let is_done = b.condition(until);
                b.if_then(is_done, |b| b.jump(after, &[]));
            }
        });
        if until.is_some() {
            self.jump(after, &[]);
            self.switch_to(after);
        }
    }

    fn rounding_up(&mut self, body: &[Stmt]) {
        let upward = if self.arch == Arch::X86_64 { 0x800 } else { 0x40_0000 };
        let [upward, nearest] = [upward, 0].map(|mode| self.int(Type::I32, mode));
        self.support("fesetround", &[upward]);
        self.statements(body);
        self.support("fesetround", &[nearest]);
    }

    fn atomic(
        &mut self,
        directive: ir::Directive,
        place: &Place,
        access: &Access,
        clauses: &[Clause],
    ) -> Option<Value> {
        let (ty, address) = (self.cell_type(place), self.cell_address(place));
        let kind = match access {
            Access::Read => AtomicKind::Read,
            Access::Write(value) => AtomicKind::Write { value: self.cell_value(place, value) },
            Access::Update(value, capture) => {
                let (value, old) = (self.cell_value(place, value), self.module.new_param(ty));
                let body = self.region(Op::Unreachable, |b| {
                    let value = Some(b.combine(place.var, old, value));
                    b.emit(Op::Yield { value });
                });
                AtomicKind::Update { capture: *capture, old: Def(old), body }
            }
            Access::Compare { expected, new } => {
                let [expected, new] = [expected, new].map(|value| self.cell_value(place, value));
                AtomicKind::Compare { expected, new }
            }
        };
        let (clauses, _) = self.clauses(clauses);
        self.emit(Op::Atomic(Box::new(ir::Atomic { directive, ty, address, clauses, kind })))
    }

    fn nest(&mut self, nest: &Loop) {
        let mut dimensions = Vec::new();
        for dimension in &nest.dimensions {
            let ty = self.variables[dimension.index].cells[0];
            let [start, end] = [&dimension.start, &dimension.end].map(|at| self.number(ty, at));
            let step = dimension.step.as_ref().map(|step| self.number(ty, step));
            let index = self.define_inside(dimension.index, ty);
            let (start, start_terms) = self.sloped(start, dimension.slopes[0]);
            let (end, end_terms) = self.sloped(end, dimension.slopes[1]);
            let bound = dimension.bound;
            dimensions.push(ir::Dimension {
                index,
                start,
                start_terms,
                bound,
                end,
                end_terms,
                step,
            });
        }
        let level = |(directive, clauses): &(_, Vec<Clause>)| Level {
            directive: *directive,
            clauses: self.clauses(clauses).0,
        };
        let levels = nest.levels.iter().map(level).collect();
        let exit = Op::Yield { value: None };
        let mut phase = |body| self.region(exit.clone(), |b| b.last_statements(body, &exit));
        let body = phase(&nest.body);
        let scan = nest.scan.as_ref().map(|(kind, body)| Scan { kind: *kind, body: phase(body) });
        self.emit(Op::Loop(Box::new(ir::Loop { dimensions, levels, body, scan })));
    }

    /// The bound that is `offset` plus any `slope`.
    fn sloped(&mut self, offset: Value, slope: Option<Slope>) -> (Value, Terms) {
        let Some(Slope { index, factor }) = slope else { return (offset, Terms::default()) };
        let factor = (factor != 1).then(|| self.int(self.ty(offset), factor));
        (self.whole(index), Terms { factor, offset: Some(offset) })
    }

    /// A value that a construct defines for its region, and that stands for `var` there.
    fn define_inside(&mut self, var: Var, ty: Type) -> Def {
        let value = self.module.new_param(ty);
        self.bind(var, value);
        Def(value)
    }
}
