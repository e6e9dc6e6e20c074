//! OpenACC's reduction operators, on Fortran's numbers and logicals.

use omplower_ir::{
    Build, Builder, IntPredicate, Operator, RecipeBuilder, Storage, Type, Value, Variable,
};

use crate::error::Result;
use crate::mlir::Body;
use crate::mlir::operators::finite_identity;
use crate::syntax::Operation;

#[derive(Clone, Copy)]
pub struct Reducer {
    rule: Rule,
    ty: Type,
}

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// One of the IR's own.
    Builtin(Operator),
    /// The same, in a program compiled with the promise that no number is infinite.
    Finite(Operator),
    ComplexProduct,
    Equivalence,
}

impl Reducer {
    /// What `recipe` does to elements of type `ty`.
    pub fn new(recipe: &Operation<'_>, ty: Type) -> Result<Self> {
        let is_finite = recipe.flag("fir.finite");
        let extreme = if is_finite { Rule::Finite } else { Rule::Builtin };
        let rule = recipe.require("reductionOperator")?.keyword(|word| {
            Some(match word {
                "add" => Rule::Builtin(Operator::Add),
                "mul" if ty.is_scalar() => Rule::Builtin(Operator::Mul),
                "mul" => Rule::ComplexProduct,
                "max" if ty.is_scalar() => extreme(Operator::Max),
                "min" if ty.is_scalar() => extreme(Operator::Min),
                _ if !ty.is_int() => return None,
                "iand" => Rule::Builtin(Operator::And),
                "ior" => Rule::Builtin(Operator::Or),
                "xor" | "neqv" => Rule::Builtin(Operator::Xor),
                "land" => Rule::Builtin(Operator::LogicalAnd),
                "lor" => Rule::Builtin(Operator::LogicalOr),
                "eqv" => Rule::Equivalence,
                _ => return None,
            })
        })?;
        Ok(Self { rule, ty })
    }

    /// What a `reduction` clause says of the scalar or array of type `ty` at `address`.
    pub fn variable(
        self,
        b: &mut Body<'_, '_>,
        ty: Type,
        address: Value,
    ) -> (Variable, Option<Operator>) {
        if let Rule::Builtin(operator) = self.rule {
            return (Variable::plain(ty, address), Some(operator));
        }
        let storage = own_recipe(b, "acc.reduction", self.ty, |steps| {
            steps.init(|b, copy, _| self.set_identity(b, copy.address));
            steps.combine(|b, into, from| self.combine(b, into.address, from.address));
        });
        let count = b.module.layout(ty).size / b.module.layout(self.ty).size;
        let count = (ty != self.ty).then(|| b.int(Type::I64, count as i64));
        (Variable { storage, count, address }, None)
    }

    pub fn set_identity(self, b: &mut Builder, address: Value) {
        let part = b.module().member(self.ty, 0).map_or(self.ty, |(part, _)| part);
        let real = match self.rule {
            Rule::Builtin(operator) => operator.identity(b.module_mut(), part),
            Rule::Finite(operator) => finite_identity(b.module_mut(), operator, part),
            Rule::ComplexProduct | Rule::Equivalence => b.operand(part, 1),
        };
        let zero = b.module_mut().zero(part);
        let identity = if self.ty.is_scalar() { real } else { b.aggregate(self.ty, &[real, zero]) };
        b.store(identity, address);
    }

    /// Folds the element at `from` into that at `into`.
    pub fn combine(self, b: &mut Builder, into: Value, from: Value) {
        let [lhs, rhs] = [into, from].map(|address| b.load(self.ty, address));
        let result = match self.rule {
            _ if !self.ty.is_scalar() => self.complex(b, lhs, rhs),
            Rule::Builtin(operator) | Rule::Finite(operator) => operator.apply(b, lhs, rhs),
            _ => {
                let are_equal = b.icmp(IntPredicate::Eq, lhs, rhs);
                b.resize(are_equal, self.ty)
            }
        };
        b.store(result, into);
    }

    /// The sum or product of two complex numbers.
    fn complex(self, b: &mut Builder, lhs: Value, rhs: Value) -> Value {
        let [[p, q], [r, s]] = [lhs, rhs].map(|number| [0, 1].map(|part| b.extract(number, part)));
        let parts = if self.rule == Rule::ComplexProduct {
            let [pr, qs, ps, qr] = [(p, r), (q, s), (p, s), (q, r)].map(|(x, y)| b.fmul(x, y));
            [b.fsub(pr, qs), b.fadd(ps, qr)]
        } else {
            [b.fadd(p, r), b.fadd(q, s)]
        };
        b.aggregate(self.ty, &parts)
    }
}

/// Defines a recipe. The passes merge those that are alike.
pub fn own_recipe(
    b: &mut Body<'_, '_>,
    stem: &str,
    storage: Type,
    steps: impl FnOnce(&mut RecipeBuilder<'_>),
) -> Storage {
    let symbol = b.unit.fresh_symbol(b.module, stem);
    let name = b.module[symbol].name().to_owned();
    b.module.define_recipe(&name, storage, steps)
}
