//! Turns a syntax tree into an omplower module.
//!
//! Only names are checked here. Omplower's verifier finds the wrong types, and a `return` from
//! parallel code, and reports them at the locations that `at` gives it.

use std::collections::HashMap;

use omplower::ir::{
    self, BinaryOp, CastOp, Code, EarlyExit, Encoding, FloatPredicate, IntPredicate, Quantity,
    SourceType, SourceTypeData, Symbol, UnaryOp,
};
use omplower::{
    Build, Builder, Diagnostic, Diagnostics, Limit, Module, Operator, Signature, Type, Value,
    Variable, directives,
};

use crate::ast::{Block, Expr, Function, Kind, Place, Range, Statement, Token, raises};

pub fn translate<'s>(program: &[Function<'s>], path: &'s str) -> Result<Module, Diagnostics> {
    let mut module = Module::new();
    let printf = Signature::new(&[Type::PTR], Some(Type::I32)).variadic();
    let calloc = Signature::new(&[Type::I64, Type::I64], Some(Type::PTR));
    let array = module.struct_type(&[Type::PTR, Type::I64]);
    let mut translator = Translator {
        path,
        array,
        source_types: source_types(&mut module, array),
        printf: module.declare_function("printf", printf),
        calloc: module.declare_function("calloc", calloc),
        exit: module.declare_function("exit", Signature::new(&[Type::I32], None)),
        scope: Vec::new(),
        handlers: Vec::new(),
        errors: Vec::new(),
    };
    for function in program {
        module.declare_function(function.name.text, translator.signature(function));
    }
    for function in program {
        translator.function(&mut module, function);
    }
    if translator.errors.is_empty() { Ok(module) } else { Err(Diagnostics(translator.errors)) }
}

/// What a debugger is to show for each type.
fn source_types(module: &mut Module, array: Type) -> HashMap<Type, SourceType> {
    let int = module.source_type(SourceTypeData::scalar(Encoding::Signed, "int", 8));
    let real = module.source_type(SourceTypeData::scalar(Encoding::Float, "real", 8));
    let truth = module.source_type(SourceTypeData::scalar(Encoding::Boolean, "bool", 1));
    let axes = vec![Quantity::Field { offset: 8 }.into()];
    let reals = module.source_type(SourceTypeData::Array { element: real, through: Some(0), axes });
    HashMap::from([(Type::I64, int), (Type::F64, real), (Type::I1, truth), (array, reals)])
}

/// Where `raise` goes, after it has stored its code in the variable.
#[derive(Clone, Copy)]
enum Handler {
    Catch(ir::Block, Variable),
    /// Out of a parallel loop, after which the error is raised again.
    Loop(EarlyExit, Variable),
}

struct Translator<'s> {
    path: &'s str,
    /// The address of the elements, and their number.
    array: Type,
    source_types: HashMap<Type, SourceType>,
    printf: Symbol,
    calloc: Symbol,
    exit: Symbol,
    /// The variables in scope, innermost last.
    scope: Vec<(&'s str, Variable)>,
    handlers: Vec<Handler>,
    errors: Vec<Diagnostic>,
}

impl<'s> Translator<'s> {
    fn signature(&self, function: &Function<'s>) -> Signature {
        let ty = |kind| match kind {
            Kind::Int => Type::I64,
            Kind::Real => Type::F64,
            Kind::Array => self.array,
        };
        let params: Vec<Type> = function.params.iter().map(|&(_, kind)| ty(kind)).collect();
        Signature::new(&params, function.result.map(ty))
    }

    fn function(&mut self, module: &mut Module, function: &Function<'s>) {
        module.define_function(function.name.text, self.signature(function), |b, params| {
            self.at(b, function.name);
            for ((&(name, _), &value), number) in function.params.iter().zip(params).zip(1..) {
                let variable = b.variable(name.text, b.ty(value), value);
                b.describe_parameter(variable, name.text, self.source_types[&b.ty(value)], number);
                self.scope.push((name.text, variable));
            }
            self.block(b, &function.body);
            self.scope.clear();
        });
    }

    fn block(&mut self, b: &mut Builder, block: &[(Token<'s>, Statement<'s>)]) {
        self.scoped(b, |this, b| {
            for (first, statement) in block {
                this.at(b, *first);
                this.statement(b, statement);
            }
        });
    }

    /// The variables that `body` declares end with it.
    fn scoped(&mut self, b: &mut Builder, body: impl FnOnce(&mut Self, &mut Builder)) {
        let outer = self.scope.len();
        b.scope(|b| body(self, b));
        self.scope.truncate(outer);
    }

    fn statement(&mut self, b: &mut Builder, statement: &Statement<'s>) {
        match statement {
            Statement::Let(name, value) => {
                let value = self.expr(b, value);
                self.declare(b, *name, value);
            }
            Statement::Assign(place, value) => {
                let (value, place) = (self.expr(b, value), self.place(b, place));
                b.set(place, value);
            }
            Statement::Call(name, args) => _ = self.call(b, *name, args),
            Statement::Print(value) => {
                let value = self.expr(b, value);
                let format = b.string(if b.ty(value).is_float() { "%.6f\n" } else { "%ld\n" });
                b.call(self.printf, &[format, value]);
            }
            Statement::Return(value) => {
                let value = self.expr(b, value);
                b.ret(Some(value));
            }
            Statement::If(condition, then, otherwise) => {
                let condition = self.expr(b, condition);
                b.either(condition, |b, holds| self.block(b, if holds { then } else { otherwise }));
            }
            Statement::While(condition, body) => b.repeat(|b, exit| {
                let condition = self.expr(b, condition);
                b.jump_unless(condition, exit);
                self.block(b, body);
            }),
            Statement::For(ranges, body) if raises(body) => self.failing_for(b, ranges, body),
            Statement::For(ranges, body) => self.parallel_for(b, ranges, body),
            Statement::Raise(code) => {
                let code = self.expr(b, code);
                self.raise(b, code);
            }
            Statement::Try(body, name, handler) => self.try_catch(b, body, *name, handler),
            Statement::Spawn(tasks) => self.spawn(b, tasks),
            Statement::Team(body) => b.begin(directives::Parallel).body(|b| {
                b.begin(directives::Single).body(|b| self.block(b, body));
            }),
        }
    }

    fn parallel_for(&mut self, b: &mut Builder, ranges: &[Range<'s>], body: &Block<'s>) {
        let limits = |(depth, range): (usize, &Range<'s>)| {
            let [start, end] =
                [&range.start, &range.end].map(|it| self.limit(b, it, &ranges[..depth]));
            ir::Range::to(start, end)
        };
        let nest: Vec<_> = ranges.iter().enumerate().map(limits).collect();
        b.begin(directives::Parallel).body(|b| {
            b.begin(directives::For).nest(&nest, |b, indices| {
                self.scoped(b, |this, b| {
                    for (range, &index) in ranges.iter().zip(indices) {
                        this.declare(b, range.index, index);
                    }
                    this.block(b, body);
                });
            });
        });
    }

    /// A bound, which may start with the index of one of the `outer` ranges.
    fn limit(&mut self, b: &mut Builder, bound: &Expr<'s>, outer: &[Range<'s>]) -> Limit {
        let depth_of = |expr: &Expr<'s>| match expr {
            Expr::Read(Place { name, index: None }) => {
                outer.iter().rposition(|range| range.index.text == name.text)
            }
            _ => None,
        };
        match bound {
            _ if let Some(depth) = depth_of(bound) => Limit::index(depth),
            Expr::Binary(Token { text: "+", .. }, terms)
                if let Some(depth) = depth_of(&terms[0]) =>
            {
                Limit::index(depth).plus(self.expr(b, &terms[1]))
            }
            _ => self.expr(b, bound).into(),
        }
    }

    /// A loop that an error can leave. The threads share only its first range.
    fn failing_for(&mut self, b: &mut Builder, ranges: &[Range<'s>], body: &Block<'s>) {
        let (start, end) = (self.expr(b, &ranges[0].start), self.expr(b, &ranges[0].end));
        let (exit, code) = (b.early_exit(), b.variable("code", Type::I64, 0));
        self.handlers.push(Handler::Loop(exit, code));
        b.begin(directives::Parallel).body(|b| {
            b.begin(directives::For).each_until(exit, start, end, |b, index| {
                self.iteration(b, ranges, index, body);
            });
        });
        self.handlers.pop();
        let has_failed = b.has_exited(exit);
        b.if_then(has_failed, |b| {
            let code = b.get(code);
            self.raise(b, code);
        });
    }

    /// Runs `body` for one `index` of the first of the `ranges`, and all of the others.
    fn iteration(&mut self, b: &mut Builder, ranges: &[Range<'s>], index: Value, body: &Block<'s>) {
        self.scoped(b, |this, b| {
            this.declare(b, ranges[0].index, index);
            let Some(next) = ranges.get(1) else { return this.block(b, body) };
            let range = ir::Range::to(this.expr(b, &next.start), this.expr(b, &next.end));
            b.for_each(range, |b, index| this.iteration(b, &ranges[1..], index, body));
        });
    }

    fn try_catch(
        &mut self,
        b: &mut Builder,
        body: &Block<'s>,
        name: Token<'s>,
        handler: &Block<'s>,
    ) {
        let (catch, done) = (b.block("catch", &[]), b.block("done", &[]));
        let code = b.variable("code", Type::I64, 0);
        self.handlers.push(Handler::Catch(catch, code));
        self.block(b, body);
        self.handlers.pop();
        b.fall_into(done);
        b.switch_to(catch);
        self.at(b, name);
        self.scoped(b, |this, b| {
            let code = b.get(code);
            this.declare(b, name, code);
            this.block(b, handler);
        });
        b.fall_into(done);
        b.switch_to(done);
    }

    fn raise(&mut self, b: &mut Builder, error: Value) {
        match self.handlers.last() {
            Some(&Handler::Loop(exit, code)) => b.exit_loop(exit, |b| b.set(code, error)),
            Some(&Handler::Catch(catch, code)) => {
                b.set(code, error);
                b.jump(catch, &[]);
            }
            None => {
                let (format, failure) = (b.string("error %ld\n"), b.int(Type::I32, 1));
                b.call(self.printf, &[format, error]);
                b.call(self.exit, &[failure]);
                b.unreachable();
            }
        }
    }

    fn spawn(&mut self, b: &mut Builder, tasks: &Block<'s>) {
        for statement in tasks.chunks(1) {
            b.begin(directives::Task).body(|b| self.block(b, statement));
        }
        b.begin(directives::Taskwait).emit();
    }

    fn reduce(&mut self, b: &mut Builder, how: &str, range: &Range<'s>, term: &Expr<'s>) -> Value {
        let (operator, fold, identity) = match how {
            "min" => (Operator::Min, BinaryOp::Fmin, f64::INFINITY),
            "max" => (Operator::Max, BinaryOp::Fmax, f64::NEG_INFINITY),
            _ => (Operator::Add, BinaryOp::Fadd, 0.0),
        };
        let (start, end) = (self.expr(b, &range.start), self.expr(b, &range.end));
        let total = b.variable(how, Type::F64, identity);
        b.begin(directives::Parallel).body(|b| {
            let mut iterations = b.begin(directives::For);
            let part = iterations.reduction(operator, total);
            iterations.each(start, end, |b, index| {
                self.scoped(b, |this, b| {
                    this.declare(b, range.index, index);
                    let term = this.expr(b, term);
                    b.update(part, |b, so_far| b.binary(fold, so_far, term));
                });
            });
        });
        b.get(total)
    }

    fn expr(&mut self, b: &mut Builder, expr: &Expr<'s>) -> Value {
        match expr {
            Expr::Int(number) => b.int(Type::I64, *number),
            Expr::Real(number) => b.operand(Type::F64, *number),
            Expr::Read(place) => {
                let place = self.place(b, place);
                b.get(place)
            }
            Expr::Call(name, args) => self.call(b, *name, args).unwrap_or_else(|| {
                self.fail(b, *name, "is no function that gives a value for these arguments")
            }),
            Expr::Binary(operator, operands) => {
                let (lhs, rhs) = (self.expr(b, &operands[0]), self.expr(b, &operands[1]));
                self.at(b, *operator);
                binary(b, operator.text, lhs, rhs)
            }
            Expr::Reduce(how, range, term) => self.reduce(b, how.text, range, term),
        }
    }

    fn call(&mut self, b: &mut Builder, name: Token<'s>, args: &[Expr<'s>]) -> Option<Value> {
        let args: Vec<Value> = args.iter().map(|arg| self.expr(b, arg)).collect();
        self.at(b, name);
        match (name.text, &args[..]) {
            ("real", &[int]) => Some(b.cast(CastOp::Sitofp, int, Type::F64)),
            ("sqrt", &[real]) => Some(b.unary(UnaryOp::Sqrt, real)),
            ("len", &[array]) => Some(b.extract(array, 1)),
            ("array", &[length]) => {
                let size = b.int(Type::I64, 8);
                let elements = b.call(self.calloc, &[length, size])?;
                Some(b.aggregate(self.array, &[elements, length]))
            }
            _ => match b.module().find_symbol(name.text) {
                Some(function) => b.call(function, &args),
                None => Some(self.fail(b, name, "is not defined")),
            },
        }
    }

    fn place(&mut self, b: &mut Builder, Place { name, index }: &Place<'s>) -> Variable {
        let Some(&(_, variable)) = self.scope.iter().rfind(|(known, _)| *known == name.text) else {
            return Variable::plain(Type::I64, self.fail(b, *name, "is not defined"));
        };
        let Some(index) = index else { return variable };
        let (index, array) = (self.expr(b, index), b.get(variable));
        let first = Variable::plain(Type::F64, b.extract(array, 0));
        b.element(first, index)
    }

    fn declare(&mut self, b: &mut Builder, name: Token<'s>, value: Value) {
        let variable = b.variable(name.text, b.ty(value), value);
        if let Some(&ty) = self.source_types.get(&b.ty(value)) {
            b.describe(variable, name.text, ty);
        }
        self.scope.push((name.text, variable));
    }

    fn at(&self, b: &mut Builder, token: Token<'s>) {
        b.at(self.path, token.line, token.column);
    }

    /// Reports a mistake, and gives a value with which to go on and find more.
    fn fail(&mut self, b: &mut Builder, name: Token<'s>, fault: &str) -> Value {
        let error = Diagnostic::error(Code::UndefinedName, format!("`{}` {fault}", name.text));
        self.errors.push(error.at(name.location(self.path)));
        b.int(Type::I64, 0)
    }
}

fn binary(b: &mut Builder, operator: &str, lhs: Value, rhs: Value) -> Value {
    let is_real = b.ty(lhs).is_float();
    let arithmetic =
        |b: &mut Builder, int, real| b.binary(if is_real { real } else { int }, lhs, rhs);
    let compare = |b: &mut Builder, int, real| {
        if is_real { b.fcmp(real, lhs, rhs) } else { b.icmp(int, lhs, rhs) }
    };
    match operator {
        "+" => arithmetic(b, BinaryOp::Add, BinaryOp::Fadd),
        "-" => arithmetic(b, BinaryOp::Sub, BinaryOp::Fsub),
        "*" => arithmetic(b, BinaryOp::Mul, BinaryOp::Fmul),
        "/" => arithmetic(b, BinaryOp::Sdiv, BinaryOp::Fdiv),
        "%" => arithmetic(b, BinaryOp::Srem, BinaryOp::Frem),
        "<" => compare(b, IntPredicate::Slt, FloatPredicate::Olt),
        "<=" => compare(b, IntPredicate::Sle, FloatPredicate::Ole),
        ">" => compare(b, IntPredicate::Sgt, FloatPredicate::Ogt),
        ">=" => compare(b, IntPredicate::Sge, FloatPredicate::Oge),
        "==" => compare(b, IntPredicate::Eq, FloatPredicate::Oeq),
        _ => compare(b, IntPredicate::Ne, FloatPredicate::Une),
    }
}
