//! Turns a syntax tree into an omplower module.
//!
//! Only names are checked here. Omplower's verifier finds the wrong types, and a `return` from
//! parallel code, and reports them at the locations that `at` gives it.

use omplower::ir::{BinaryOp, CastOp, Code, FloatPredicate, IntPredicate, Symbol, UnaryOp};
use omplower::{
    Build, Builder, Diagnostic, Diagnostics, Module, Operator, Signature, Type, Value, Variable,
    directives,
};

use crate::ast::{Block, Expr, Function, Kind, Place, Range, Statement, Token};

pub fn translate<'s>(program: &[Function<'s>], path: &'s str) -> Result<Module, Diagnostics> {
    let mut module = Module::new();
    let printf = Signature::new(&[Type::PTR], Some(Type::I32)).variadic();
    let calloc = Signature::new(&[Type::I64, Type::I64], Some(Type::PTR));
    let mut translator = Translator {
        path,
        array: module.struct_type(&[Type::PTR, Type::I64]),
        printf: module.declare_function("printf", printf),
        calloc: module.declare_function("calloc", calloc),
        scope: Vec::new(),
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

struct Translator<'s> {
    path: &'s str,
    /// The address of the elements, and their number.
    array: Type,
    printf: Symbol,
    calloc: Symbol,
    /// The variables in scope, innermost last.
    scope: Vec<(&'s str, Variable)>,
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
            for (&(name, _), &value) in function.params.iter().zip(params) {
                self.declare(b, name, value);
            }
            self.block(b, &function.body);
            self.scope.clear();
        });
    }

    fn block(&mut self, b: &mut Builder, block: &[(Token<'s>, Statement<'s>)]) {
        let outer = self.scope.len();
        for (first, statement) in block {
            self.at(b, *first);
            self.statement(b, statement);
        }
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
            Statement::For(range, body) => self.parallel_for(b, range, body),
            Statement::Spawn(tasks) => self.spawn(b, tasks),
            Statement::Team(body) => b.begin(directives::Parallel).body(|b| {
                b.begin(directives::Single).body(|b| self.block(b, body));
            }),
        }
    }

    fn parallel_for(&mut self, b: &mut Builder, range: &Range<'s>, body: &Block<'s>) {
        let (start, end) = (self.expr(b, &range.start), self.expr(b, &range.end));
        b.begin(directives::Parallel).body(|b| {
            b.begin(directives::For).each(start, end, |b, index| {
                self.declare(b, range.index, index);
                self.block(b, body);
                self.scope.pop();
            });
        });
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
                self.declare(b, range.index, index);
                let term = self.expr(b, term);
                b.update(part, |b, so_far| b.binary(fold, so_far, term));
                self.scope.pop();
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
        self.scope.push((name.text, b.variable(name.text, b.ty(value), value)));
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
