//! Builds constructs: begin a directive, give it clauses, then finish it as its shape demands.

use std::marker::PhantomData;

use crate::{
    Allows, Atomic, AtomicKind, Build, Builder, Captured, Clause, Clauses, Def, Dimension,
    Directive, Level, Loop, Op, Operand, Range, Region, Scan, ScanKind, Type, TypedClause,
    TypedDirective, Value, Variable, shapes,
};

/// A directive `D` that is being given its clauses. [`Builder::begin`] has examples.
#[derive(Debug)]
#[must_use = "a directive has no effect until it is finished"]
pub struct Pending<'b, 'm, D> {
    pub(super) builder: &'b mut Builder<'m>,
    /// The levels of the same loop that enclose this one.
    outer_levels: Vec<Level>,
    pub(super) clauses: Clauses,
    directive: PhantomData<D>,
}

/// A part of each iteration of a [`scan`](Pending::scan).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanPhase {
    /// Adds to the copies from [`scan_reduction`](Pending::scan_reduction).
    Input,
    /// Finds the running totals in them.
    Output,
}

impl<'m> Builder<'m> {
    /// Begins one of the [`directives`](crate::directives).
    ///
    /// | A directive of this [`Shape`](crate::Shape) | is finished by |
    /// |---|---|
    /// | `Standalone` | [`emit`](Pending::emit) |
    /// | `Block` | [`body`](Pending::body) |
    /// | `Level` | [`each`](Pending::each), [`nest`](Pending::nest), [`scan`](Pending::scan), or a further [`level`](Pending::level) |
    /// | `Atomic` | [`read`](Pending::read), [`write`](Pending::write), [`update`](Pending::update), [`fetch_update`](Pending::fetch_update), [`compare`](Pending::compare) |
    ///
    /// ```
    /// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
    /// use omplower::{Build, Module, Signature, Type, clauses, directives};
    ///
    /// let mut module = Module::new();
    /// module.define_function("count_threads", Signature::new(&[], Some(Type::I32)), |b, _| {
    ///     let count = b.variable("count", Type::I32, 0);
    ///     b.begin(directives::Parallel).with(clauses::NumThreads(4)).body(|b| {
    ///         b.begin(directives::Atomic).update(count, |b, old| b.add(old, 1));
    ///         b.begin(directives::Barrier).emit();
    ///     });
    ///     let count = b.get(count);
    ///     b.ret(Some(count));
    /// });
    /// module.verify()?;
    /// # Ok::<(), omplower::Diagnostics>(())
    /// ```
    ///
    /// A clause that the directive does not allow does not compile:
    ///
    /// ```compile_fail,E0277
    /// # use omplower_ir::{Builder, clauses, directives};
    /// # fn build(b: &mut Builder) {
    /// b.begin(directives::Parallel).with(clauses::Nowait).body(|_| {});
    /// # }
    /// ```
    ///
    /// Nor does the wrong payload:
    ///
    /// ```compile_fail,E0277
    /// # use omplower_ir::{Builder, clauses, directives};
    /// # fn build(b: &mut Builder) {
    /// b.begin(directives::Parallel).with(clauses::NumThreads("four")).body(|_| {});
    /// # }
    /// ```
    ///
    /// Nor a body for a directive that takes none:
    ///
    /// ```compile_fail,E0599
    /// # use omplower_ir::{Builder, directives};
    /// # fn build(b: &mut Builder) {
    /// b.begin(directives::Barrier).body(|_| {});
    /// # }
    /// ```
    pub fn begin<D: TypedDirective>(&mut self, _directive: D) -> Pending<'_, 'm, D> {
        let (outer_levels, clauses) = Default::default();
        Pending { builder: self, outer_levels, clauses, directive: PhantomData }
    }
}

impl<D: TypedDirective> Pending<'_, '_, D> {
    /// Adds one of the [`clauses`](crate::clauses).
    pub fn with<C: TypedClause>(mut self, clause: C) -> Self
    where
        D: Allows<C::Kind>,
    {
        let clause = clause.into_clause(self.builder.module_mut());
        self.push(clause);
        self
    }

    pub(super) fn push(&mut self, clause: Clause) {
        self.clauses.push(clause);
    }
}

impl<D: TypedDirective<Shape = shapes::Standalone>> Pending<'_, '_, D> {
    /// Appends the directive.
    pub fn emit(self) {
        self.builder.construct(D::DIRECTIVE, self.clauses, None);
    }
}

impl<'m, D: TypedDirective<Shape = shapes::Block>> Pending<'_, 'm, D> {
    /// Appends the directive, around what `body` builds.
    pub fn body(self, body: impl FnOnce(&mut Builder<'m>)) {
        let body = match D::DIRECTIVE {
            Directive::Parallel | Directive::Teams => self.builder.region(Op::Terminator, body),
            _ => self.builder.region_of_same_team(Op::Terminator, body),
        };
        self.builder.construct(D::DIRECTIVE, self.clauses, Some(body));
    }
}

impl<'b, 'm, D: TypedDirective<Shape = shapes::Level>> Pending<'b, 'm, D> {
    /// Begins a further level of the same loop, as `simd` is in `for simd`.
    pub fn level<L: TypedDirective<Shape = shapes::Level>>(self, _inner: L) -> Pending<'b, 'm, L> {
        let Self { builder, mut outer_levels, clauses, .. } = self;
        outer_levels.push(Level { directive: D::DIRECTIVE, clauses });
        Pending { builder, outer_levels, clauses: Clauses::default(), directive: PhantomData }
    }

    /// Appends a loop over each integer from `start` up to, and without, `end`.
    ///
    /// The index has the type of `end`; a plain number is an `i64`.
    pub fn each(
        self,
        start: impl Operand,
        end: impl Operand,
        body: impl FnOnce(&mut Builder<'m>, Value),
    ) {
        let end = self.builder.operand(Type::I64, end);
        let start = self.builder.operand(self.builder.ty(end), start);
        self.nest(&[Range::to(start, end)], |builder, indices| body(builder, indices[0]));
    }

    /// Appends a nest of loops, outermost first, whose iterations are shared out together.
    ///
    /// A bound may be linear in an outer index. This loop visits each pair once:
    ///
    /// ```
    /// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
    /// use omplower::{Build, Limit, Module, Range, Signature, Type, directives};
    ///
    /// let mut module = Module::new();
    /// let visit = module.declare_function("visit", Signature::new(&[Type::I64; 2], None));
    /// module.define_function("pairs", Signature::new(&[Type::I64], None), |b, params| {
    ///     let (zero, one) = (b.int(Type::I64, 0), b.int(Type::I64, 1));
    ///     let firsts = Range::to(zero, params[0]);
    ///     let seconds = Range::to(Limit::index(0).plus(one), params[0]);
    ///     b.begin(directives::For).nest(&[firsts, seconds], |b, pair| _ = b.call(visit, pair));
    /// });
    /// assert!(module.verify()?.to_string().contains("%3: i64 = %2 + 1 to %1"));
    /// # Ok::<(), omplower::Diagnostics>(())
    /// ```
    pub fn nest(self, ranges: &[Range], body: impl FnOnce(&mut Builder<'m>, &[Value])) {
        let (dimensions, indices) = self.builder.dimensions(ranges);
        let body = iteration(self.builder, |builder| body(builder, &indices));
        self.finish_loop(dimensions, body, None);
    }

    /// Appends a loop whose iterations have two phases. `body` is called to build each.
    pub fn scan(
        self,
        range: Range,
        kind: ScanKind,
        mut body: impl FnMut(&mut Builder<'m>, ScanPhase, Value),
    ) {
        let (dimensions, indices) = self.builder.dimensions(&[range]);
        let [input, output] = [ScanPhase::Input, ScanPhase::Output]
            .map(|phase| iteration(self.builder, |builder| body(builder, phase, indices[0])));
        self.finish_loop(dimensions, input, Some(Scan { kind, body: output }));
    }

    fn finish_loop(self, dimensions: Vec<Dimension>, body: Region, scan: Option<Scan>) {
        let mut levels = self.outer_levels;
        levels.push(Level { directive: D::DIRECTIVE, clauses: self.clauses });
        self.builder.emit(Op::Loop(Box::new(Loop { dimensions, levels, body, scan })));
    }
}

fn iteration<'m>(builder: &mut Builder<'m>, body: impl FnOnce(&mut Builder<'m>)) -> Region {
    builder.region_of_same_team(Op::Yield { value: None }, |builder| builder.shared_iteration(body))
}

impl<'m, D: TypedDirective<Shape = shapes::Atomic>> Pending<'_, 'm, D> {
    /// Reads `variable`.
    pub fn read(self, variable: Variable) -> Value {
        self.fetch(variable, AtomicKind::Read)
    }

    /// Writes `value` to `variable`.
    pub fn write(self, variable: Variable, value: impl Operand) {
        let value = self.builder.operand(self.builder.type_of(variable), value);
        self.finish_atomic(variable, AtomicKind::Write { value });
    }

    /// Replaces the value of `variable` by what `new` makes of it. That code may run many times.
    pub fn update(
        mut self,
        variable: Variable,
        new: impl FnOnce(&mut Builder<'m>, Value) -> Value,
    ) {
        let update = self.updating(variable, None, new);
        self.finish_atomic(variable, update);
    }

    /// Does as [`update`](Self::update) does, and gives the value from before or after.
    pub fn fetch_update(
        mut self,
        variable: Variable,
        captured: Captured,
        new: impl FnOnce(&mut Builder<'m>, Value) -> Value,
    ) -> Value {
        let update = self.updating(variable, Some(captured), new);
        self.fetch(variable, update)
    }

    /// Writes `new` to `variable` if it holds `expected`, and gives what it held.
    pub fn compare(self, variable: Variable, expected: impl Operand, new: impl Operand) -> Value {
        let ty = self.builder.type_of(variable);
        let (expected, new) = (self.builder.operand(ty, expected), self.builder.operand(ty, new));
        self.fetch(variable, AtomicKind::Compare { expected, new })
    }

    fn updating(
        &mut self,
        variable: Variable,
        capture: Option<Captured>,
        new: impl FnOnce(&mut Builder<'m>, Value) -> Value,
    ) -> AtomicKind {
        let ty = self.builder.type_of(variable);
        let old = self.builder.module_mut().new_param(ty);
        let body = self.builder.region(Op::Unreachable, |builder| {
            let value = Some(new(builder, old));
            builder.emit(Op::Yield { value });
        });
        AtomicKind::Update { capture, old: Def(old), body }
    }

    fn fetch(self, variable: Variable, kind: AtomicKind) -> Value {
        self.finish_atomic(variable, kind).expect("this kind of access gives a value")
    }

    fn finish_atomic(self, variable: Variable, kind: AtomicKind) -> Option<Value> {
        let (ty, address) = (self.builder.type_of(variable), variable.address);
        let atomic = Atomic { directive: D::DIRECTIVE, ty, address, clauses: self.clauses, kind };
        self.builder.emit(Op::Atomic(Box::new(atomic)))
    }
}
