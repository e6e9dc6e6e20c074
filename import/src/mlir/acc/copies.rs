//! Private and reduction copies.
//!
//! flang's recipes start a real `max` too high, lose lower bounds and misplace sections. So only
//! a variable's type and a reduction's operator are taken from them.

use omplower_ir::{
    Binding, Build, Clause, Def, IntPredicate, Op, Reduction, Symbol, Type, Value, Variable,
};

use super::arrays::{ArrayCopy, Section};
use super::operators::Reducer;
use super::types::{Layers, intrinsic_type};
use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::{Name, Operation};

/// A copy that a construct is about to list.
pub(super) struct Copy {
    pub clause: Clause,
    /// What stands for the variable in the region, until that has been entered.
    stand_in: Value,
    /// The copy is a descriptor, and the region wants the address of its data.
    wants_data: bool,
    /// Holds if the variable is an absent argument.
    is_absent: Option<Value>,
    /// The original's descriptor and data, which flang may use in place of a section's copy.
    descriptor: Option<Value>,
    data: Option<Value>,
    /// The global of another file, if no clause asks for this copy of it.
    pub foreign: Option<Symbol>,
}

impl<'a> Importer<'a> {
    /// Converts `acc.private`, `acc.firstprivate` or `acc.reduction`.
    pub(super) fn private_variable(&mut self, op: &'a Operation<'a>) -> Result<()> {
        if self.is_declared(op) {
            return self.shared_variable(op).map(drop);
        }
        let name = self.describe(op)?;
        let [&[variable], _, bounds, _] = op.exact_groups()? else {
            return Err(op.malformed("needs one variable"));
        };
        let (outside, layers) = (self.lookup(variable)?, Layers::of(op.operand_type(0)));
        if self.ty(outside) != Type::PTR || layers.element.starts_with("!fir.class") {
            return Err(op.unsupported("cannot copy a variable of this type"));
        }
        let recipe = self.definer(op.require("recipe")?)?;
        let reducer = (op.name == "acc.reduction").then(|| self.reducer_of(recipe, &layers));
        let (reducer, sections) = (reducer.transpose()?, self.sections_of(op, &layers, bounds)?);

        let is_whole = !layers.is_described && sections.is_empty();
        let (address, is_absent, original, operator);
        if is_whole {
            let ty = self.whole_type(op, recipe, &layers)?;
            (address, is_absent) = self.guard_absent(outside, ty);
            (original, operator) = match reducer {
                Some(reducer) => self.reduced_variable(reducer, ty, address),
                None => (Variable::plain(ty, address), None),
            };
        } else {
            let array = ArrayCopy::new(op, &layers, reducer)?;
            let descriptor = match layers.is_described {
                true => outside,
                false => self.describe_array(op, &layers, outside)?,
            };
            let ty = array.descriptor_type(&mut self.module);
            (address, is_absent) = self.guard_absent(descriptor, ty);
            (original, operator) = (self.array_variable(array, address, &sections)?, None);
        }

        let binding = Binding { original, copy: self.namesake(outside), allocate: None };
        let clause = match op.name {
            "acc.private" => Clause::Private(binding),
            "acc.firstprivate" => Clause::Firstprivate(binding),
            _ => Clause::Reduction(Reduction { modifier: None, operator, binding }),
        };
        let descriptor = layers.is_described.then_some(outside);
        let data = self.temporaries.arrays.get(&outside).map(|array| array.data());
        let (stand_in, wants_data) =
            (self.module.new_param(Type::PTR), !is_whole && !layers.is_described);
        let foreign = self.foreign_global(op);
        let copy = Copy { clause, stand_in, wants_data, is_absent, descriptor, data, foreign };
        self.acc.copies.insert(name, copy);
        self.bind(name, stand_in)
    }

    /// Appends the start of a region that has `copy`. Gives the values that mean others in there.
    pub(super) fn enter_copy(&mut self, copy: &Copy) -> Vec<(Value, Value)> {
        let Def(made) = copy.clause.binding().expect("the clause makes a copy").copy;
        let data = (copy.wants_data || copy.data.is_some()).then(|| self.load(Type::PTR, made));
        let mut inside = data.filter(|_| copy.wants_data).unwrap_or(made);
        if let Some(is_absent) = copy.is_absent {
            let null = self.module.zero(Type::PTR);
            inside = self.select(is_absent, null, inside);
        }
        let names = [copy.stand_in].into_iter().chain(copy.descriptor);
        names.map(|outside| (outside, inside)).chain(copy.data.zip(data)).collect()
    }

    /// The address of a `ty` that can be read even if `address` is that of an absent argument,
    /// and whether it is, if it may be.
    fn guard_absent(&mut self, address: Value, ty: Type) -> (Value, Option<Value>) {
        // An inner procedure loads the addresses of its host's arguments.
        let is_unknown =
            matches!(self.module.defining_op(address), Some(Op::Load { .. } | Op::Select { .. }));
        if !is_unknown && !self.acc.optionals.contains(&address) {
            return (address, None);
        }
        let (null, zero) = (self.module.zero(Type::PTR), self.module.zero(ty));
        let (is_absent, spare) = (self.icmp(IntPredicate::Eq, address, null), self.alloca(ty));
        self.store(zero, spare);
        (self.select(is_absent, spare, address), Some(is_absent))
    }

    /// The type of the whole variable, which for a derived type only its `recipe` tells.
    fn whole_type(
        &mut self,
        op: &Operation<'a>,
        recipe: &Operation<'a>,
        layers: &Layers<'a>,
    ) -> Result<Type> {
        let extents: Option<Vec<u64>> = layers.extents.iter().copied().collect();
        if let Some((element, extents)) =
            intrinsic_type(&mut self.module, layers.element).zip(extents)
        {
            return Ok(extents
                .into_iter()
                .fold(element, |ty, length| self.module.array_type(ty, length)));
        }
        let init = recipe.regions.first().and_then(|init| init.straight_line()).unwrap_or_default();
        let mut slots = init.iter().filter(|it| it.name == "llvm.alloca");
        let is_fixed =
            layers.extents.iter().all(Option::is_some) && !layers.element.contains(",?>");
        match (slots.next(), slots.next()) {
            (Some(slot), None) if is_fixed => self.type_attribute(slot, "elem_type"),
            _ => Err(op.unsupported("cannot copy a variable of this type")),
        }
    }

    fn reducer_of(&mut self, recipe: &Operation<'a>, layers: &Layers<'a>) -> Result<Reducer> {
        let ty = intrinsic_type(&mut self.module, layers.element);
        Reducer::new(recipe, ty.ok_or_else(|| recipe.unsupported("reduces a derived type"))?)
    }

    /// The part that `bounds` select of each dimension, or nothing for the whole variable.
    fn sections_of(
        &mut self,
        op: &Operation<'a>,
        layers: &Layers<'a>,
        bounds: &[Name],
    ) -> Result<Vec<Section>> {
        let is_intrinsic = intrinsic_type(&mut self.module, layers.element).is_some();
        if !bounds.is_empty() && (bounds.len() != layers.extents.len() || !is_intrinsic) {
            let error = op.unsupported("cannot copy a section of this variable");
            return Err(error.hint("name the whole variable"));
        }
        let section = |&name| {
            let bounds = self.described(name)?;
            let [&[lower], &[upper], ..] = bounds.exact_groups::<5>()? else {
                return Err(bounds.malformed("needs both bounds"));
            };
            let (first, last) = (self.lookup(lower)?, self.lookup(upper)?);
            let [first, last] = [first, last].map(|bound| self.resize(bound, Type::I64));
            Ok(Section { first, end: self.add(last, 1) })
        };
        bounds.iter().map(section).collect()
    }
}
