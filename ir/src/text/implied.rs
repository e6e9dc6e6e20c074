//! The type that an operand's place gives to a bare literal.
//!
//! The parser asks in order to give a literal its type, and the printer in order to leave it out.

use super::number;
use crate::{BulkOp, Edge, Module, Op, Type, Value, Walk};

#[derive(Clone, Copy)]
pub(super) enum Place {
    Of(Type),
    /// Any width would mean the same, or the verifier objects: `i64` or `f64` will do.
    Any,
    /// A variadic argument. C passes every float as an `f64`, and integers in several widths.
    Variadic,
    /// A guess could be silently wrong.
    Unknown,
}

impl Place {
    pub fn type_of(self, literal: &str) -> Option<Type> {
        let default = (!matches!(literal, "zero" | "undef")).then(|| number::default_type(literal));
        match self {
            Self::Of(ty) => Some(ty),
            Self::Any => default,
            Self::Variadic => default.filter(|ty| ty.is_float()),
            Self::Unknown => None,
        }
    }
}

/// The type of what the regions of `op` yield.
pub(super) fn exit_type(op: &Op) -> Option<Type> {
    if let Op::Atomic(atomic) = op { Some(atomic.ty) } else { None }
}

/// The places of the first operands of `op`, in order. The rest are [`Place::Any`].
///
/// `known` gives the type of each operand that is not a bare literal.
pub(super) fn places(
    module: &Module,
    op: &Op,
    exit_type: Option<Type>,
    known: impl Fn(Value) -> Option<Type>,
) -> Vec<Place> {
    use Place::{Any, Of, Unknown, Variadic};

    let of = |ty: Option<Type>| ty.map_or(Any, Of);
    let sibling = |values: &[Value]| values.iter().find_map(|&value| known(value));
    let edge = |edge: &Edge| -> Vec<Place> {
        let param = |index| module[edge.block].params.get(index).map(|&param| module.ty(param));
        (0..edge.args.len()).map(param).map(of).collect()
    };
    match *op {
        Op::Binary { lhs, rhs, .. }
        | Op::Icmp { lhs, rhs, .. }
        | Op::Fcmp { lhs, rhs, .. }
        | Op::Shuffle { lhs, rhs, .. } => vec![of(sibling(&[lhs, rhs])); 2],
        Op::Fma { lhs, rhs, addend, .. } => vec![of(sibling(&[lhs, rhs, addend])); 3],
        Op::Select { then, otherwise, .. } => {
            let place = of(sibling(&[then, otherwise]));
            vec![Of(Type::I1), place, place]
        }
        Op::Insert { aggregate, ref path, .. } => {
            vec![Any, of(known(aggregate).and_then(|ty| module.member_type(ty, path)))]
        }
        Op::InsertLane { vector, .. } => {
            vec![Any, of(known(vector).map(|ty| module.lane_type(ty)))]
        }
        Op::Store { .. } => vec![Unknown],
        Op::Bulk { op: BulkOp::Memset, .. } => vec![Any, Of(Type::I8)],
        Op::Rmw { .. } => vec![Any, Unknown],
        Op::Cas { expected, new, .. } => {
            let place = sibling(&[expected, new]).map_or(Unknown, Of);
            vec![Any, place, place]
        }
        Op::Asm(ref asm) => vec![Unknown; asm.args.len()],
        _ if let Some(call) = op.call() => {
            let signature = known(call.callee).and_then(|_| module.call_signature(call));
            let argument =
                |index: usize| match signature.map(|it| (it.params.get(index), it.variadic)) {
                    Some((Some(param), _)) => Of(param.ty),
                    Some((None, true)) => Variadic,
                    _ => Any,
                };
            std::iter::once(Any).chain((0..call.args.len()).map(argument)).collect()
        }
        Op::Jump { ref to, .. } => edge(to),
        Op::Branch { ref then, ref otherwise, .. } => {
            [vec![Of(Type::I1)], edge(then), edge(otherwise)].concat()
        }
        Op::Switch { value, ref default, ref cases } => {
            let place = known(value).map_or(Unknown, Of);
            let cases = cases.iter().flat_map(|case| [vec![place], edge(&case.to)]);
            [vec![place], edge(default)].into_iter().chain(cases).flatten().collect()
        }
        Op::Return { .. } | Op::Yield { .. } => vec![of(exit_type)],
        Op::Atomic(ref atomic) => {
            let mut places = vec![Any];
            atomic.clauses.each_use(|_| places.push(Any));
            atomic.kind.each_use(|_| places.push(Of(atomic.ty)));
            places
        }
        Op::Loop(ref nest) => {
            let mut places = Vec::new();
            for dimension in &nest.dimensions {
                dimension.each_use(|_| places.push(Of(module.ty(dimension.index.0))));
            }
            places
        }
        _ => Vec::new(),
    }
}
