//! Adds a version of a loop for the usual case that its strided arrays are contiguous.
//!
//! ```text
//! omp.for %i {                             if %stride == 8 {
//!   %at = gep i8, %a, %i * %stride   =>      omp.for %i { %at = gep i8, %a, %i * 8 ... }
//!   load f64, %at                          } else { the loop as it was }
//! ```
//!
//! Fortran's assumed-shape arrays carry a stride in bytes, and LLVM will not vectorise on those.
//! The loop is innermost, has a step of 1 and a small frame, and calls nothing but mathematics. The
//! strides do not change in it.

use omplower_ir::{
    Build, Builder, ClauseKind, Directive, Effects, Inst, IntPredicate, Loop, Module, Op, Type,
    Value, ValueDef, Walk, runs_at_all,
};
use rustc_hash::FxHashMap;

use crate::analysis::{Analyses, Changed, InductionVariable, SMALL_FRAME, Scope, frame_bytes};
use crate::findings::Findings;
use crate::rewrite::{absorb, append_copy, apply_edits};

/// A longer body is not worth doubling.
const MOST_INSTS: usize = 512;
const MOST_STRIDES: usize = 16;

/// A value that multiplies the index, and the size of the element that the product addresses.
type Stride = (Value, u64);

/// The strides of the accesses that every iteration makes.
struct Strides {
    strides: Vec<Stride>,
    /// The instructions of the loop that compute them, in order.
    sources: Vec<Inst>,
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let mut edits = FxHashMap::default();
    for &(_, inst) in analyses.constructs(module) {
        if let Op::Loop(nest) = &module[inst].op
            && may_gain(module, nest)
        {
            let mut scope = Scope::new(module, analyses, inst);
            if Effects::TEAM.contains(scope.footprint.effects)
                && let Some(found) = find_strides(&mut scope, nest)
            {
                remarks.did(module[inst].loc, "added a version for arrays with unit stride");
                edits.insert(inst, found);
            }
        }
    }
    Changed::Everything.only_if(apply_edits(module, analyses.body, edits, version))
}

fn may_gain(module: &Module, nest: &Loop) -> bool {
    let ops = || module.insts(nest.body).map(|inst| &module[inst].op);
    let is_innermost = nest.scan.is_none()
        && !nest.levels[0].clauses.has(ClauseKind::Rows)
        && ops().all(|op| !op.is_construct())
        && ops().nth(MOST_INSTS).is_none();
    // Each version has stack slots of its own.
    is_innermost
        && frame_bytes(module, nest.body) <= SMALL_FRAME
        && nest.level(Directive::Taskloop).is_none()
        && ops().any(|op| matches!(op, Op::Gep { ty: Type::I8, .. }))
}

fn find_strides(scope: &mut Scope, nest: &Loop) -> Option<Strides> {
    let (module, mut strides) = (scope.module, Vec::<Stride>::new());
    let (dimension, first_block) =
        (nest.dimensions[nest.dimensions.len() - 1], &module[module.entry(nest.body)].insts);
    if InductionVariable::of_dimension(module, dimension)?.step != 1 {
        return None;
    }
    for &inst in first_block {
        let (address, ty) = match module[inst].op {
            Op::Load { ty, address, .. } => (address, ty),
            Op::Store { value, address, .. } => (address, module.ty(value)),
            _ => continue,
        };
        let Some((slope, _)) = scope.polynomial(address).split(dimension.index.0) else { continue };
        if let Some(stride) = slope.as_value()
            && module.layout(ty).size > 1
            && module.ty(stride) == Type::I64
            && scope.invariant(stride).is_some()
            && strides.len() < MOST_STRIDES
            && strides.iter().all(|known| known.0 != stride)
        {
            strides.push((stride, module.layout(ty).size));
        }
    }
    // Equal loads of a stride go by one name, and must all become the constant.
    let mut all = strides.clone();
    for value in first_block.iter().filter_map(|&inst| module[inst].result) {
        if let Some(name) = scope.invariant(value)
            && name != value
            && let Some(&(_, size)) = strides.iter().find(|stride| stride.0 == name)
        {
            all.push((value, size));
        }
    }
    let mut needed: Vec<Value> = all.iter().map(|stride| stride.0).collect();
    let mut sources = Vec::new();
    for &inst in first_block.iter().rev() {
        if module[inst].result.is_some_and(|result| needed.contains(&result)) {
            module[inst].op.each_use(|operand| needed.push(operand));
            sources.insert(0, inst);
        }
    }
    let is_at_hand = |&value: &Value| {
        !scope.defines(value)
            || matches!(module.def(value), ValueDef::Result(inst) if sources.contains(&inst))
    };
    if all.is_empty() || !needed.iter().all(is_at_hand) {
        return None;
    }
    Some(Strides { strides: all, sources })
}

/// Threads whose private arrays differ may take different versions, which deal their iterations alike.
fn version(b: &mut Builder, inst: Inst, Strides { strides, sources }: Strides) {
    let Op::Loop(nest) = b.module()[inst].op.clone() else {
        unreachable!("the edit is for a loop")
    };
    let [check, contiguous, general, done] =
        ["strides", "contiguous", "strided", "versioned"].map(|name| b.block(name, &[]));
    // The strides may be read only if an iteration would read them.
    let runs = runs_at_all(b, &nest.dimensions);
    b.branch(runs, check, general);

    b.switch_to(check);
    let (mut early, mut all_unit) = (FxHashMap::default(), b.int(Type::I1, 1));
    sources.iter().for_each(|&source| append_copy(b, source, &mut early));
    for &(stride, size) in &strides {
        let is_unit =
            b.icmp(IntPredicate::Eq, early.get(&stride).copied().unwrap_or(stride), size as i64);
        all_unit = b.and(all_unit, is_unit);
    }
    b.branch(all_unit, contiguous, general);

    let original = b.region(Op::Terminator, |b| b.append(inst));
    let mut renamed = FxHashMap::default();
    let clone = b.module_mut().clone_region(original, &mut renamed);
    let size_of = |&(stride, size): &Stride| {
        (renamed.get(&stride).copied().unwrap_or(stride), b.int(Type::I64, size as i64))
    };
    let sizes: FxHashMap<Value, Value> = strides.iter().map(size_of).collect();
    for inst in b.module().nested_insts(clone) {
        b.module_mut()[inst].op.map_uses(|value| sizes.get(&value).copied().unwrap_or(value));
    }
    for (block, region) in [(contiguous, clone), (general, original)] {
        b.switch_to(block);
        absorb(b, region, &Op::Jump { to: done.into(), hints: None });
    }
    b.switch_to(done);
}
