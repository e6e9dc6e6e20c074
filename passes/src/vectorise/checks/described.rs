//! Bounds what an index of unknown range can reach, by the descriptor of its Fortran array.

use omplower_ir::{Access, BinaryOp, Build, CastOp, Flags, IntPredicate, Op, Type, Value};
use omplower_runtime_abi::{alias_classes, descriptor};

use super::arithmetic::{Evaluator, Interval};
use crate::analysis::base_of;

/// An array of a higher rank fails the test.
const MOST_RANK: u64 = 4;

/// The addresses between which the whole array lies, if `data` has been loaded from its descriptor.
/// A pointer may dangle, so it fails the test if the array `must_exist`.
pub(super) fn whole_array(e: &mut Evaluator, data: Value, must_exist: bool) -> Option<Interval> {
    use BinaryOp::{Add, Mul, Smax, Smin, Sub};
    use IntPredicate::{Eq, Ne, Ule};
    let module = e.b.module();
    let &Op::Load { ty: Type::PTR, address, access } = module.defining_op(data)? else {
        return None;
    };
    if module.alias_class_data(access.alias?).0 != alias_classes::DESCRIPTORS {
        return None;
    }
    // If `data` is older than the loop, its descriptor must still exist, and have the same bounds.
    let is_older = !e.space.early.contains_key(&data);
    let owner = base_of(module, address);
    if is_older && !matches!(module.defining_op(owner), None | Some(Op::Alloca { .. })) {
        return None;
    }
    let (start, access) = (e.known(address), Access { align: Some(1), ..access });
    let field = |e: &mut Evaluator, ty, offset| {
        let address = e.b.gep(Type::I8, start, offset);
        e.compute(Op::Load { ty, address, access })
    };
    let [zero, one, most, size_at, rank_at] =
        [0, 1, MOST_RANK, descriptor::ELEMENT_SIZE, descriptor::RANK].map(|it| e.number(it as i64));
    let (now, size, rank) =
        (field(e, Type::PTR, zero), field(e, Type::I64, size_at), field(e, Type::I8, rank_at));
    let rank =
        e.compute(Op::Cast { op: CastOp::Zext, flags: Flags::empty(), value: rank, to: Type::I64 });
    let (mut low, now) = (e.wide(data), e.wide(now));
    let mut tests = vec![(Eq, now, low), (Ne, low, zero), (Ule, rank, most)];
    if is_older || must_exist {
        let (at, pointer) =
            (e.number(descriptor::ATTRIBUTE as i64), e.b.int(Type::I8, descriptor::POINTER));
        tests.push((Ne, field(e, Type::I8, at), pointer));
    }
    for (predicate, lhs, rhs) in tests {
        let holds = e.compare(predicate, lhs, rhs);
        e.require(holds)?;
    }
    let mut high = e.apply(Add, low, size);
    for dimension in 0..MOST_RANK {
        let number = e.number(dimension as i64);
        let exists = e.compare(IntPredicate::Ult, number, rank);
        // A descriptor ends with its last dimension.
        let [extent, stride] = [descriptor::extent, descriptor::stride].map(|offset| {
            let offset = e.number(offset(dimension) as i64);
            let offset = e.b.select(exists, offset, size_at);
            field(e, Type::I64, offset)
        });
        // The last extent of an assumed-size array is -1.
        let has_elements = e.compare(IntPredicate::Sgt, extent, zero);
        e.require(has_elements)?;
        let steps = e.apply(Sub, extent, one);
        let reach = e.apply(Mul, steps, stride);
        let reach = e.b.select(exists, reach, zero);
        let (back, forth) = (e.apply(Smin, reach, zero), e.apply(Smax, reach, zero));
        (low, high) = (e.apply(Add, low, back), e.apply(Add, high, forth));
    }
    Some((low, high))
}
