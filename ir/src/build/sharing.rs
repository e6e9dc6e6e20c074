//! The clauses that give a construct's body variables or values of its own.

use crate::{
    Alias, Allocate, Allocated, Allows, Binding, Build, Clause, Def, InReduction, Lastprivate,
    Linear, Map, MapKind, MapModifiers, Operand, Operator, Pending, Reduction, ReductionModifier,
    Storage, Type, TypedDirective, Value, Variable, clauses,
};

impl Binding {
    /// The copy, for use in the body.
    pub fn variable(&self) -> Variable {
        Variable { address: self.copy.0, ..self.original }
    }
}

/// Each of these adds a clause, and gives what the body must use in place of the original.
///
/// A reduction of a variable that has a [`Recipe`](crate::Recipe) takes `None` as its operator.
///
/// ```compile_fail,E0277
/// # use omplower_ir::{Builder, Variable, directives};
/// # fn build(b: &mut Builder, x: Variable) {
/// let mut task = b.begin(directives::Task);
/// let copy = task.lastprivate(x); // A task has no last iteration.
/// # }
/// ```
impl<D: TypedDirective> Pending<'_, '_, D> {
    /// A copy with no value yet.
    pub fn private(&mut self, original: Variable) -> Variable
    where
        D: Allows<clauses::Private>,
    {
        self.share(original, Clause::Private)
    }

    /// A copy that starts with the original's value.
    pub fn firstprivate(&mut self, original: Variable) -> Variable
    where
        D: Allows<clauses::Firstprivate>,
    {
        self.share(original, Clause::Firstprivate)
    }

    /// A copy whose value after the last iteration goes to the original.
    pub fn lastprivate(&mut self, original: Variable) -> Variable
    where
        D: Allows<clauses::Lastprivate>,
    {
        self.share(original, |binding| {
            Clause::Lastprivate(Lastprivate { first: false, conditional: false, binding })
        })
    }

    /// A copy that advances by `step` in each iteration.
    pub fn linear(&mut self, original: Variable, step: impl Operand) -> Variable
    where
        D: Allows<clauses::Linear>,
    {
        let step = Some(self.builder.operand(Type::I64, step));
        self.share(original, |binding| Clause::Linear(Linear { binding, step }))
    }

    /// A copy that starts as the identity, and is combined into the original at the end.
    pub fn reduction(&mut self, operator: impl Into<Option<Operator>>, into: Variable) -> Variable
    where
        D: Allows<clauses::Reduction>,
    {
        self.reduce(None, operator.into(), into)
    }

    /// A copy that holds the running total in the second phase of a [`scan`](Self::scan).
    pub fn scan_reduction(
        &mut self,
        operator: impl Into<Option<Operator>>,
        into: Variable,
    ) -> Variable
    where
        D: Allows<clauses::Reduction>,
    {
        self.reduce(Some(ReductionModifier::Inscan), operator.into(), into)
    }

    /// A copy that takes part in the `task_reduction` of an enclosing taskgroup.
    pub fn in_reduction(
        &mut self,
        operator: impl Into<Option<Operator>>,
        into: Variable,
    ) -> Variable
    where
        D: Allows<clauses::InReduction>,
    {
        let operator = operator.into();
        self.share(into, |binding| Clause::InReduction(InReduction { operator, binding }))
    }

    /// The device's counterpart of `variable` in a target region.
    pub fn map(&mut self, kind: MapKind, variable: Variable) -> Variable
    where
        D: Allows<clauses::Map> + Allows<clauses::Capture>,
    {
        let modifiers = MapModifiers::empty();
        self.share(variable, |binding| {
            Clause::Map(Map { modifiers, kind, variable, inside: Some(binding.copy) })
        })
    }

    /// `value` as a target region sees it.
    pub fn capture(&mut self, value: Value) -> Value
    where
        D: Allows<clauses::Capture>,
    {
        let alias = self.alias(value);
        self.push(Clause::Capture(alias));
        alias.inside.0
    }

    /// A new variable, whose memory comes from an allocator.
    pub fn variable(&mut self, storage: Storage, from: Allocate) -> Variable
    where
        D: Allows<clauses::Variable>,
    {
        let address = self.builder.module_mut().new_param(Type::PTR);
        let allocated =
            Allocated { storage, count: None, address: Def(address), allocate: Some(from) };
        self.push(Clause::Variable(allocated));
        Variable { storage, count: None, address }
    }

    fn reduce(
        &mut self,
        modifier: Option<ReductionModifier>,
        operator: Option<Operator>,
        into: Variable,
    ) -> Variable {
        self.share(into, |binding| Clause::Reduction(Reduction { modifier, operator, binding }))
    }

    fn share(&mut self, original: Variable, clause: impl FnOnce(Binding) -> Clause) -> Variable {
        let binding = self.binding(original);
        self.push(clause(binding));
        binding.variable()
    }
}

/// These add no clause. They make the parts of one that is then spelt out for [`with`](Self::with).
impl<D: TypedDirective> Pending<'_, '_, D> {
    /// `original`, and a new address for the body's copy of it.
    pub fn binding(&mut self, original: Variable) -> Binding {
        self.builder.binding(original)
    }

    /// `outside`, and a new value that stands for it in the body.
    pub fn alias(&mut self, outside: Value) -> Alias {
        self.builder.alias(outside)
    }
}
