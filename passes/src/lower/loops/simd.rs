//! A simd level becomes hints that have LLVM vectorise the loop.
//!
//! The lanes of a thread share one copy of each private variable. That is right for scalars,
//! which LLVM turns into values. Other accesses to copies are kept out of the independent group,
//! so that LLVM analyses such a loop itself.
//!
//! ```text
//! omp.simd simdlen(4) { load %p }   =>   loop { load %p group G } width 4, G independent
//! ```

use omplower_ir::{
    Aligned, Build, CastOp, Directive, Inst, IntPredicate, Level, Op, Region, Storage, Toggle,
    Type, Value, key,
};
use rustc_hash::FxHashSet;

use super::nest::{Nest, clauses_of};
use crate::analysis::{base_of, escaping};
use crate::externals;
use crate::lower::lowerer::Lowerer;

/// Above the access groups that a front end numbers from 0.
const FIRST_GROUP: u32 = 1 << 31;

/// Takes the clauses of the simd level, sets the hints of `nest`, and gives the number of lanes.
pub fn prepare_lanes(b: &mut Lowerer, nest: &mut Nest, levels: &mut [Level]) -> u32 {
    let bindings =
        levels.iter().flat_map(|level| level.clauses.iter()).filter_map(|clause| clause.binding());
    let copies: Vec<_> = bindings.copied().collect();
    let Some(clauses) = clauses_of(levels, Directive::Simd) else { return 1 };
    let (safelen, simdlen) = (clauses.take(key::Safelen), clauses.take(key::Simdlen));
    let condition = clauses.take(key::If);
    for Aligned { pointer, bytes } in clauses.take_all(key::Aligned) {
        if !copies.iter().any(|binding| binding.copy.0 == pointer) {
            assume_aligned(b, pointer, bytes);
        }
    }
    let lanes = simdlen.or(safelen).unwrap_or(1);
    // LLVM vectorises no loop that holds another, an atomic or an ordered part.
    let is_plain = b.module.insts(nest.body).all(|inst| !b.module[inst].op.is_construct());
    if !is_plain || nest.row_length.is_some() || nest.scan.is_some() || safelen == Some(1) {
        return lanes;
    }

    let has_recipe =
        copies.iter().any(|binding| matches!(binding.original.storage, Storage::Recipe(_)));
    if safelen.is_none()
        && !has_recipe
        && let Some(own) = lane_variables(b, nest.body, copies.iter().map(|it| it.copy.0))
    {
        nest.hints.independent = Some(group_accesses(b, nest.body, &own));
    }
    nest.hints.vectorize = Some(Toggle::On);
    if lanes > 1 {
        nest.hints.width = Some(1 << lanes.min(64).ilog2());
    }
    nest.hints_hold = condition;
    lanes
}

/// The variables that each lane should have to itself, unless other pointers may reach them.
fn lane_variables(
    b: &mut Lowerer,
    body: Region,
    copies: impl Iterator<Item = Value>,
) -> Option<FxHashSet<Value>> {
    let insts: Vec<Inst> = b.module.insts(body).collect();
    insts.iter().for_each(|&inst| b.module.settle_inst(inst));
    let module = &*b.module;
    let slots = insts.iter().filter(|&&inst| matches!(module[inst].op, Op::Alloca { .. }));
    let slots = slots.filter_map(|&inst| module[inst].result);
    let own: FxHashSet<Value> = copies.map(|copy| module.resolve(copy)).chain(slots).collect();
    if escaping(module, b.summaries, body).is_disjoint(&own) { Some(own) } else { None }
}

/// Puts the accesses of `body` to all but the `own` variables in a new group, and gives that.
fn group_accesses(b: &mut Lowerer, body: Region, own: &FxHashSet<Value>) -> u32 {
    let group = FIRST_GROUP + b.shared.access_groups;
    b.shared.access_groups += 1;
    for inst in b.module.insts(body).collect::<Vec<_>>() {
        if let Op::Load { address, .. } | Op::Store { address, .. } = b.module[inst].op
            && !own.contains(&base_of(b.module, address))
            && let Op::Load { access, .. } | Op::Store { access, .. } = &mut b.module[inst].op
        {
            access.group.get_or_insert(group);
        }
    }
    group
}

fn assume_aligned(b: &mut Lowerer, pointer: Value, bytes: u32) {
    let number = b.cast(CastOp::Ptrtoint, pointer, Type::I64);
    let excess = b.urem(number, i64::from(bytes));
    let is_aligned = b.icmp(IntPredicate::Eq, excess, 0);
    externals::call(b, "llvm.assume", &[is_aligned], None);
}
