//! Recovers `lastprivate` from the code that flang writes for it at the end of a loop's body.
//!
//! ```text
//! omp.for %n private(%x -> %own) {             omp.for %n lastprivate(%x -> %own) {
//!   BODY                                  =>     BODY
//!   if %n + step > end { %x = %own }           }
//! }
//! ```
//!
//! The test evaluates the bounds again and can overflow, and the branch keeps LLVM from
//! vectorising. Where the copies need a recipe the branch stays, with a test that is always right.

use omplower_ir::{
    Axis, Build, BulkOp, IntPredicate, Lastprivate, Level, Loop, Module, Op, Storage, Value,
    Variable,
};

use super::function::{Function, is_openmp_loop};
use super::loop_variables::{Tail, make_last, step_of};
use crate::edit::{Editor, Site, reopen};
use crate::error::Result;

/// The assignment of a plain copy to its original.
struct CopyOut {
    copy: Value,
    original: Value,
    bytes: u64,
}

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    f.edit_loops(is_openmp_loop, |b, site, nest| {
        let Some(tail) = Tail::find(b.module, nest) else { return };
        let copies = plain_assignments(b.module, &tail);
        match copies.and_then(|copies| with_lastprivates(b.module, &nest.levels, &copies)) {
            Some(levels) => {
                nest.levels = levels;
                b.module[tail.region].blocks.retain(|&block| block != tail.then);
                reopen(b, tail.test, |b, _| b.jump(tail.done, &[]));
            }
            None => mend_test(b, site, nest, &tail),
        }
    });
    Ok(())
}

/// What the tail copies, if it only stores loop variables and copies bytes, and ends the body.
fn plain_assignments(module: &Module, tail: &Tail) -> Option<Vec<CopyOut>> {
    let mut copies = Vec::new();
    for &inst in &module[tail.then].insts {
        match module[inst].op {
            Op::Cast { .. } | Op::Load { .. } => {}
            Op::Jump { ref to, .. } if to.block == tail.done => {}
            Op::Store { value, .. } if tail.is_next(module, value) => {}
            Op::Store { value, address: original, .. } => {
                let &Op::Load { ty, address: copy, .. } = module.defining_op(value)? else {
                    return None;
                };
                copies.push(CopyOut { copy, original, bytes: module.layout(ty).size });
            }
            Op::Bulk { op: BulkOp::Memcpy | BulkOp::Memmove, to, source, bytes, .. } => {
                let bytes = module.as_int(bytes)?.try_into().ok()?;
                copies.push(CopyOut { copy: source, original: to, bytes });
            }
            _ => return None,
        }
    }
    let ends_body =
        matches!(module[tail.done].insts[..], [exit] if module[exit].op.is_region_exit());
    ends_body.then_some(copies)
}

/// `levels` with a clause in place of each assignment.
fn with_lastprivates(module: &Module, levels: &[Level], copies: &[CopyOut]) -> Option<Vec<Level>> {
    let mut levels = levels.to_vec();
    for &CopyOut { copy, original, bytes } in copies {
        let Lastprivate { first, binding, .. } = make_last(&mut levels, copy)?;
        let Variable { storage: Storage::Type(ty), count: None, address } = &mut binding.original
        else {
            return None;
        };
        // In `distribute parallel do`, a copy of the team's stands between the two.
        let is_visible =
            module.defining_op(original).is_none_or(|op| matches!(op, Op::Alloca { .. }));
        if module.layout(*ty).size != bytes || *address != original && (*first || !is_visible) {
            return None;
        }
        *address = original;
    }
    Some(levels)
}

/// Makes the tail run when every index has its last value, by the bounds at the loop's entry.
fn mend_test(b: &mut Editor<'_>, site: Site, nest: &Loop, tail: &Tail) {
    for (&advance, dimension) in tail.advances.iter().zip(&nest.dimensions) {
        let step = step_of(b, dimension);
        if let Op::Binary { rhs, .. } = &mut b.module[advance].op {
            *rhs = step;
        }
    }
    let lasts: Vec<Value> = b.before(site, |b| {
        let last = |&dimension| {
            let axis = Axis::measure(b, dimension);
            let position = b.sub(axis.trips, 1);
            axis.index_at(b, position)
        };
        nest.dimensions.iter().map(last).collect()
    });
    reopen(b, tail.test, |b, _| {
        let pairs = nest.dimensions.iter().zip(lasts);
        let each: Vec<_> =
            pairs.map(|(it, last)| b.icmp(IntPredicate::Eq, it.index.0, last)).collect();
        let all = each[1..].iter().fold(each[0], |all, &is_last| b.and(all, is_last));
        b.branch(all, tail.then, tail.done);
    });
}
