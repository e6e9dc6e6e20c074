//! OpenACC's reduction operators, on Fortran's numbers and logicals.

use omplower_ir::{
    BinaryOp, Build, Builder, Constant, FloatKind, IntPredicate, Operator, RecipeBuilder, Storage,
    Type, Value, Variable,
};

use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::Operation;

#[derive(Clone, Copy)]
pub(super) struct Reducer {
    /// Absent for `.eqv.`.
    operator: Option<Operator>,
    pub ty: Type,
    /// The program was compiled with the promise that no number is infinite.
    is_finite: bool,
}

impl Reducer {
    /// What `recipe` does to elements of type `ty`.
    pub fn new(recipe: &Operation<'_>, ty: Type) -> Result<Self> {
        let name = recipe.require("reductionOperator")?;
        let is_ordered = ty.is_scalar();
        let operator = name.keyword(|word| match word {
            "add" | "mul" => Some(Operator::from_name(word)),
            "max" | "min" if is_ordered => Some(Operator::from_name(word)),
            "iand" | "land" if ty.is_int() => {
                Some(Operator::from_name(word).or(Some(Operator::And)))
            }
            "ior" | "lor" if ty.is_int() => Some(Operator::from_name(word).or(Some(Operator::Or))),
            "xor" | "neqv" if ty.is_int() => Some(Some(Operator::Xor)),
            "eqv" if ty.is_int() => Some(None),
            _ => None,
        })?;
        let blocks = recipe.regions.iter().flat_map(|region| region.blocks);
        let mut flags =
            blocks.flat_map(|it| it.operations).filter_map(|it| it.get("fastmathFlags"));
        let is_finite = matches!(operator, Some(Operator::Max | Operator::Min))
            && flags.any(|set| set.items().any(|flag| matches!(flag.text(), "fast" | "ninf")));
        Ok(Self { operator, ty, is_finite })
    }

    /// The IR's own operator, if one does the same.
    fn builtin(self) -> Option<Operator> {
        let is_complex_product = self.operator == Some(Operator::Mul) && !self.ty.is_scalar();
        self.operator.filter(|_| !is_complex_product && !self.is_finite)
    }

    pub fn set_identity(self, b: &mut Builder, address: Value) {
        let Self { operator, ty, is_finite } = self;
        let part = b.module().member(ty, 0).map_or(ty, |(part, _)| part);
        let real = match operator {
            Some(Operator::Max) => limit(b, ty, true, is_finite),
            Some(Operator::Min) => limit(b, ty, false, is_finite),
            Some(Operator::And) => b.operand(part, -1),
            Some(Operator::Mul | Operator::LogicalAnd) | None => b.operand(part, 1),
            Some(_) => b.operand(part, 0),
        };
        let identity = if ty.is_scalar() { real } else { b.aggregate(ty, &[real]) };
        b.store(identity, address);
    }

    /// Folds the element at `from` into that at `into`.
    pub fn combine(self, b: &mut Builder, into: Value, from: Value) {
        let [lhs, rhs] = [into, from].map(|address| b.load(self.ty, address));
        let pick = |int, float| if self.ty.is_int() { int } else { float };
        let result = match self.operator {
            Some(operator) if !self.ty.is_scalar() => complex(b, operator, lhs, rhs),
            Some(operator) => {
                let op = match operator {
                    Operator::Add => pick(BinaryOp::Add, BinaryOp::Fadd),
                    Operator::Mul => pick(BinaryOp::Mul, BinaryOp::Fmul),
                    Operator::Max => pick(BinaryOp::Smax, BinaryOp::Fmax),
                    Operator::Min => pick(BinaryOp::Smin, BinaryOp::Fmin),
                    Operator::And | Operator::LogicalAnd => BinaryOp::And,
                    Operator::Or | Operator::LogicalOr => BinaryOp::Or,
                    _ => BinaryOp::Xor,
                };
                b.binary(op, lhs, rhs)
            }
            None => {
                let are_equal = b.icmp(IntPredicate::Eq, lhs, rhs);
                b.resize(are_equal, self.ty)
            }
        };
        b.store(result, into);
    }
}

/// The least or greatest value of `ty`.
fn limit(b: &mut Builder, ty: Type, is_least: bool, is_finite: bool) -> Value {
    let bits = match ty.float_kind() {
        Some(kind) => {
            // The x87 format stores the leading bit, which a borrow must pass over.
            let to_finite = if kind == FloatKind::F80 { 1 + (1 << 63) } else { 1 };
            let infinity = kind.encode(if is_least { f64::NEG_INFINITY } else { f64::INFINITY });
            infinity - if is_finite { to_finite } else { 0 }
        }
        None => (1 << (8 * b.module().layout(ty).size - 1)) - u128::from(!is_least),
    };
    b.module_mut().constant(ty, Constant::Bits(bits))
}

/// The sum or product of two complex numbers.
fn complex(b: &mut Builder, operator: Operator, lhs: Value, rhs: Value) -> Value {
    let [[p, q], [r, s]] = [lhs, rhs].map(|number| [0, 1].map(|part| b.extract(number, part)));
    let parts = if operator == Operator::Add {
        [b.fadd(p, r), b.fadd(q, s)]
    } else {
        let [pr, qs, ps, qr] = [(p, r), (q, s), (p, s), (q, r)].map(|(x, y)| b.fmul(x, y));
        [b.fsub(pr, qs), b.fadd(ps, qr)]
    };
    b.aggregate(b.ty(lhs), &parts)
}

impl Importer<'_> {
    /// What a `reduction` clause says of the scalar or array of type `ty` at `address`.
    pub(super) fn reduced_variable(
        &mut self,
        reducer: Reducer,
        ty: Type,
        address: Value,
    ) -> (Variable, Option<Operator>) {
        if let Some(operator) = reducer.builtin() {
            return (Variable::plain(ty, address), Some(operator));
        }
        let storage = self.own_recipe("acc.reduction", reducer.ty, |steps| {
            steps.init(|b, copy, _| reducer.set_identity(b, copy.address));
            steps.combine(|b, into, from| reducer.combine(b, into.address, from.address));
        });
        let count = self.module.layout(ty).size / self.module.layout(reducer.ty).size;
        let count = (ty != reducer.ty).then(|| self.int(Type::I64, count as i64));
        (Variable { storage, count, address }, None)
    }

    /// Defines a recipe. The passes merge those that are alike.
    pub(super) fn own_recipe(
        &mut self,
        stem: &str,
        storage: Type,
        steps: impl FnOnce(&mut RecipeBuilder<'_>),
    ) -> Storage {
        let symbol = self.fresh_symbol(stem);
        let name = self.module[symbol].name().to_owned();
        self.module.define_recipe(&name, storage, steps)
    }
}
