//! Writes statements and expressions.

use std::mem;

use omplower_ir::{BinaryOp, Flags};

use super::{Writer, constant, name_of};
use crate::lanes::model::{Directive, Expr, Form, Kind, Loop, Means, Place, Statement};

impl Writer<'_> {
    /// The body of a construct or a function, up to its terminator.
    pub(super) fn whole(&mut self, statements: &[Statement]) {
        let end = self.fresh("^end");
        let outer = mem::replace(&mut self.targets, vec![[end.clone(), end.clone()]]);
        self.block(statements, &end);
        self.targets = outer;
        line!(self, "{end}:");
    }

    /// Writes `statements`, and ends the block by going to `next`, unless they go elsewhere.
    fn block(&mut self, statements: &[Statement], next: &str) {
        for statement in statements {
            match statement {
                Statement::Assign(place, value) => {
                    let (value, address) = (self.value(value), self.address(place));
                    line!(self, "store {value}, {address}");
                }
                Statement::If(condition, then, otherwise) => {
                    let labels = self.labels(2);
                    self.branch(condition, &labels[0], &labels[1]);
                    self.arms(&labels, [then, otherwise], None);
                }
                Statement::Switch { selector, arms, falling } => {
                    let (selector, labels) = (self.value(selector), self.labels(arms.len()));
                    let cases: Vec<String> =
                        (1..arms.len()).map(|case| format!("{case}: {}", labels[case])).collect();
                    line!(self, "switch {selector}, {} [{}]", labels[0], cases.join(", "));
                    self.arms(&labels, arms, *falling);
                }
                Statement::Loop(inner) if inner.form == Form::Construct => self.canonical(inner),
                Statement::Loop(inner) => self.repeat(inner),
                Statement::Call(body) => self.call(body),
                Statement::Cycle(level) | Statement::Exit(level) => {
                    let which = usize::from(matches!(statement, Statement::Exit(_)));
                    return line!(
                        self,
                        "jump {}",
                        self.targets[self.targets.len() - 1 - level][which]
                    );
                }
                Statement::Tally(place, amount, means) => self.tally(place, amount, *means),
            }
        }
        line!(self, "jump {next}");
    }

    fn labels(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.fresh("^arm")).collect()
    }

    fn branch(&mut self, condition: &Expr, then: &str, otherwise: &str) {
        let Kind::Binary(op @ (BinaryOp::And | BinaryOp::Or), _, pair) = &condition.kind else {
            return line!(self, "branch {}, {then}, {otherwise}", self.value(condition));
        };
        let second = self.fresh("^second");
        if *op == BinaryOp::And {
            self.branch(&pair[0], &second, otherwise);
        } else {
            self.branch(&pair[0], then, &second);
        }
        line!(self, "{second}:");
        self.branch(&pair[1], then, otherwise);
    }

    fn arms<'s>(
        &mut self,
        labels: &[String],
        arms: impl IntoIterator<Item = &'s Vec<Statement>>,
        falling: Option<usize>,
    ) {
        let join = self.fresh("^join");
        for (position, arm) in arms.into_iter().enumerate() {
            line!(self, "{}:", labels[position]);
            self.block(arm, if falling == Some(position) { &labels[position + 1] } else { &join });
        }
        line!(self, "{join}:");
    }

    fn repeat(&mut self, inner: &Loop) {
        let [test, body, latch, done] =
            ["^test", "^body", "^latch", "^done"].map(|name| self.fresh(name));
        let (ty, counter) = (name_of(inner.start.ty), self.variable(inner.counter));
        let (start, step, flags) = (self.value(&inner.start), inner.step, words(inner.flags));
        let fixed_end =
            matches!(inner.form, Form::Do | Form::Countdown).then(|| self.value(&inner.end));
        // What the test reads: the index, or the number of iterations that are left.
        let state = value!(self, "alloca {ty}");
        line!(self, "store {start}, {counter}\nstore {start}, {state}");
        if let (Form::Countdown, Some(end)) = (inner.form, &fixed_end) {
            let length = value!(self, "sub {end}, {start}");
            let rounded = value!(self, "add {length}, {}", step - step.signum());
            let trips = value!(self, "sdiv {rounded}, {step}");
            line!(self, "store {trips}, {state}");
        }
        line!(self, "jump {}\n{test}:", if inner.form == Form::Repeat { &body } else { &test });

        let now = value!(self, "load {ty}, {state}");
        let more = if inner.form == Form::Countdown {
            value!(self, "icmp sgt {now}, 0")
        } else {
            line!(self, "store {now}, {counter}");
            let end = fixed_end.unwrap_or_else(|| self.value(&inner.end));
            value!(self, "icmp {} {now}, {end}", if step > 0 { "slt" } else { "sgt" })
        };
        line!(self, "branch {more}, {body}, {done}\n{body}:");

        let advance = |writer: &mut Self, variable: &str, step: i64| {
            let old = value!(writer, "load {ty}, {variable}");
            let new = value!(writer, "add {flags}{old}, {step}");
            line!(writer, "store {new}, {variable}");
        };
        let again = if inner.form == Form::Restart {
            advance(self, &state, step);
            &test
        } else {
            &latch
        };
        self.targets.push([again.clone(), done.clone()]);
        self.block(&inner.body, again);
        self.targets.pop();
        if inner.form != Form::Restart {
            line!(self, "{latch}:");
            if inner.form == Form::Countdown {
                advance(self, &counter, step);
                advance(self, &state, -1);
            } else {
                advance(self, &state, step);
            }
            line!(self, "jump {test}");
        }
        line!(self, "{done}:");
    }

    fn canonical(&mut self, inner: &Loop) {
        let (ty, index) = (name_of(inner.start.ty), self.fresh("%index"));
        let (start, end) = (self.value(&inner.start), self.value(&inner.end));
        line!(self, "omp.canonical {index}: {ty} = {start} to {end} step {} {{", inner.step);
        let counter = self.variable(inner.counter);
        line!(self, "store {index}, {counter}");
        self.whole(&inner.body);
        line!(self, "yield\n}}");
    }

    fn call(&mut self, body: &[Statement]) {
        let (lines, used) = (mem::take(&mut self.lines), mem::take(&mut self.used));
        self.whole(body);
        let (body, passed) =
            (mem::replace(&mut self.lines, lines), mem::replace(&mut self.used, used));
        let params: Vec<String> = passed.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        let args: Vec<&str> = passed.iter().map(|(name, _)| name.as_str()).collect();
        let callee = self.fresh(&format!("{}.callee", self.name));
        let (params, body) = (params.join(", "), body.join("\n"));
        self.items.push(format!("func internal {callee}({params}) {{\n{body}\nreturn\n}}"));
        line!(self, "call {callee}({})", args.join(", "));
        self.used.extend(passed);
    }

    fn tally(&mut self, place: &Place, amount: &Expr, means: Means) {
        let (amount, address) = (self.value(amount), self.address(place));
        if means == Means::UnknownFunction {
            return line!(self, "call @unknown({address}, {amount})");
        }
        let model = if self.kernel.construct.directive == Directive::Gangs { "acc" } else { "omp" };
        line!(self, "{model}.atomic i64, {address} update %old: i64 {{");
        line!(self, "%new = add %old, {amount}\nyield %new\n}}");
    }

    fn variable(&mut self, number: usize) -> String {
        self.used.insert((format!("%v{number}"), "ptr"));
        format!("%v{number}")
    }

    fn address(&mut self, place: &Place) -> String {
        let variables = &self.kernel.variables;
        match place {
            &Place::Scalar(number) => self.variable(number),
            Place::Element(number, index) => {
                let (array, index) = (self.variable(*number), self.value(index));
                value!(self, "gep {}, {array}, {index}", name_of(variables[*number].ty))
            }
            Place::Behind(pointer, distance) => {
                let pointer = self.value(pointer);
                value!(self, "gep {}, {pointer}, {distance}", name_of(variables[0].ty))
            }
        }
    }

    fn value(&mut self, expr: &Expr) -> String {
        let ty = name_of(expr.ty);
        match &expr.kind {
            &Kind::Number(number) => constant(expr.ty, number),
            Kind::Input(input) => {
                self.used.insert((format!("%{input:?}"), ty));
                format!("%{input:?}")
            }
            Kind::Load(place) => value!(self, "load {ty}, {}", self.address(place)),
            Kind::Address(place) => self.address(place),
            Kind::Unary(op, operand) => value!(self, "{} {}", op.name(), self.value(operand)),
            Kind::Binary(op, flags, pair) => {
                value!(self, "{} {}{}", op.name(), words(*flags), self.values(&pair[..]))
            }
            Kind::Icmp(how, pair) => value!(self, "icmp {} {}", how.name(), self.values(&pair[..])),
            Kind::Fcmp(how, pair) => value!(self, "fcmp {} {}", how.name(), self.values(&pair[..])),
            Kind::Cast(op, operand) => {
                value!(self, "{} {} to {ty}", op.name(), self.value(operand))
            }
            Kind::Select(operands) => value!(self, "select {}", self.values(&operands[..])),
            Kind::Fma(operands) => value!(self, "fma {}", self.values(&operands[..])),
        }
    }

    fn values(&mut self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.value(expr)).collect::<Vec<_>>().join(", ")
    }
}

fn words(flags: Flags) -> String {
    flags.iter_names().map(|(name, _)| name.to_lowercase() + " ").collect()
}
