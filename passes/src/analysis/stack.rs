//! How much stack code takes.

use omplower_ir::{Allocate, Inst, Module, Op, Properties, Region, Variable, Walk};

/// So many bytes are lost among the frames that the runtime has between any two of the program's.
pub(crate) const SMALL_FRAME: u64 = 512;

/// Whether a copy of `original` is a stack slot. Any other is on the heap, so that a recursion
/// through a construct goes as deep as one without.
pub(crate) fn is_on_stack(module: &Module, original: Variable, how: Option<Allocate>) -> bool {
    how.is_none() && original.count.is_none() && element_bytes(module, original) <= SMALL_FRAME
}

/// The bytes that `region` adds to the frame of the function in which it is lowered.
///
/// An `alloca` whose count varies adds none, as it takes its space only when it is reached.
pub(crate) fn frame_bytes(module: &Module, region: Region) -> u64 {
    let bytes_of = |inst: Inst, op: &Op| match *op {
        Op::Alloca { ty, count, .. } => {
            let count = count.map_or(Some(1), |count| module.as_int(count)).unwrap_or(0);
            module.layout(ty).size.saturating_mul(count.try_into().unwrap_or(u64::MAX))
        }
        _ if op.is_construct() && !op.is(Properties::ELSEWHERE) => {
            let copies = op
                .clauses()
                .filter_map(|clause| clause.binding())
                .filter(|copy| is_on_stack(module, copy.original, copy.allocate))
                .map(|copy| element_bytes(module, copy.original));
            let inner = op.regions().into_iter().map(|inner| frame_bytes(module, inner));
            copies.chain(inner).fold(0, u64::saturating_add)
        }
        _ => large_value_bytes(module, inst),
    };
    module.insts(region).map(|inst| bytes_of(inst, &module[inst].op)).fold(0, u64::saturating_add)
}

/// The bytes of the large values that `inst` gives or takes, for which its frame must have room.
pub(crate) fn large_value_bytes(module: &Module, inst: Inst) -> u64 {
    let (call, mut values) = (module[inst].op.call(), Vec::from_iter(module[inst].result));
    module[inst].op.each_use(|value| values.push(value));
    let params =
        call.and_then(|it| module.call_signature(it)).into_iter().flat_map(|it| &it.params);
    let types = values.into_iter().map(|it| module.ty(it)).chain(params.filter_map(|it| it.byval));
    let sizes = types.map(|ty| module.layout(ty).size);
    sizes.filter(|&size| size > SMALL_FRAME).fold(0, u64::saturating_add)
}

/// Whether `region` can be put into another function at little cost of stack. LLVM may find an
/// `alloca`'s count to be constant, and then keeps that space for the whole function.
pub(crate) fn has_small_frame(module: &Module, region: Region) -> bool {
    let has_count = |inst: Inst| matches!(module[inst].op, Op::Alloca { count: Some(_), .. });
    frame_bytes(module, region) <= SMALL_FRAME && !module.insts(region).any(has_count)
}

fn element_bytes(module: &Module, variable: Variable) -> u64 {
    module.storage_type(variable.storage).map_or(0, |ty| module.layout(ty).size)
}
