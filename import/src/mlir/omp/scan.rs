//! `omp.scan`, which stands between the two phases of an iteration.

use omplower_ir::{
    Block, Build, Inst, Loop, Op, Region, Scan, ScanKind, ValueDef, Walk, postorder,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::{dimension_of, rename, reopen};
use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::Operation;

/// Starts a new block, at which the loop will split its body.
pub(super) fn scan<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<()> {
    // The variables are those of the loop's `inscan` reductions.
    let kind = match op.exact_groups()? {
        [[_, ..], []] => ScanKind::Inclusive,
        [[], [_, ..]] => ScanKind::Exclusive,
        _ => return Err(op.malformed("must be either inclusive or exclusive")),
    };
    let second_half = b.block("scan", &[]);
    b.jump(second_half, &[]);
    b.switch_to(second_half);
    match b.pending.scan.replace((kind, second_half)) {
        None => Ok(()),
        Some(_) => Err(op.malformed("stands twice in one loop")),
    }
}

/// Checks that no `omp.scan` is left that stood outside every loop.
pub fn check_no_scan<'a>(b: &Body<'_, 'a>, function: &Operation<'a>) -> Result<()> {
    b.pending.scan.map_or(Ok(()), |_| Err(function.malformed("has a `scan` outside any loop")))
}

/// Moves `start`, and the blocks that it reaches, to a region of their own.
///
/// The first `prologue` instructions of the body give its arguments their values.
pub(super) fn split_phases<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    nest: &mut Loop,
    kind: ScanKind,
    start: Block,
    prologue: usize,
) -> Result<()> {
    let (first, second) = (nest.body, b.module.new_region(&[]));
    let mut moved = FxHashSet::default();
    postorder(start, &mut moved, |block| b.module.successors(block));
    let blocks = b.module.take_blocks(first);
    let crosses = |&block: &Block| {
        !moved.contains(&block) && b.module.successors(block).any(|to| moved.contains(&to))
    };
    let [before] = blocks.iter().copied().filter(crosses).collect::<Vec<_>>()[..] else {
        return Err(op.malformed("has a `scan` that not every iteration reaches once"));
    };
    if !blocks.contains(&start) || b.module.successors(before).ne([start]) {
        return Err(op.malformed("has a `scan` that not every iteration reaches once"));
    }
    for block in blocks {
        b.module.place_block(if moved.contains(&block) { second } else { first }, block);
    }
    reopen(b, before, |b, _| _ = b.emit(Op::Yield { value: None }));

    let shared = shared_insts(b, op, nest, second, prologue)?;
    let mut clones = FxHashMap::default();
    b.inside(second, |b| {
        for inst in shared {
            let mut op = b.module[inst].op.clone();
            op.map_uses(|value| clones.get(&value).copied().unwrap_or(value));
            clones.extend(b.module[inst].result.zip(b.emit(op)));
        }
        b.jump(start, &[]);
    });
    rename(b.module, second, &clones);

    let (input, body) = if kind == ScanKind::Inclusive { (first, second) } else { (second, first) };
    (nest.body, nest.scan) = (input, Some(Scan { kind, body }));
    Ok(())
}

/// The instructions of the first half that `second` must repeat, in order: the prologue, the
/// stores to the loop variables, and whatever gives a value that both use.
fn shared_insts<'a>(
    b: &Body<'_, 'a>,
    op: &Operation<'a>,
    nest: &Loop,
    second: Region,
    prologue: usize,
) -> Result<Vec<Inst>> {
    let module = &*b.module;
    let (prologue, rest) = module[module.entry(nest.body)].insts.split_at(prologue);
    let sets_variable = |&inst: &Inst| match module[inst].op {
        Op::Store { value, .. } => dimension_of(module, nest, value).is_some(),
        _ => false,
    };
    let mut shared = prologue.to_vec();
    shared.extend(rest.iter().copied().filter(sets_variable));

    let mut candidates: FxHashSet<Inst> = module.insts(nest.body).collect();
    shared.iter().for_each(|inst| _ = candidates.remove(inst));
    let mut users = module.nested_insts(second);
    users.extend(&shared);
    let mut repeatable = true;
    while let Some(user) = users.pop() {
        module[user].op.each_use(|value| {
            if let ValueDef::Result(inst) = module.def(value)
                && candidates.remove(&inst)
            {
                repeatable &= !matches!(module[inst].op, Op::Load { .. } | Op::Call(_));
                shared.push(inst);
                users.push(inst);
            }
        });
    }
    if !repeatable {
        return Err(op.unsupported("carries a value from memory across its `scan`"));
    }
    let shared = FxHashSet::from_iter(shared);
    let blocks = module.reverse_postorder(nest.body);
    let in_order = blocks.iter().flat_map(|&block| &module[block].insts);
    Ok(in_order.copied().filter(|inst| shared.contains(inst)).collect())
}
