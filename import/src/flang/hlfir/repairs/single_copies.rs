//! Ends the copies of a `single` after its barrier, which completes the tasks that may share them.
//!
//! ```text
//! omp.single { COPY; BODY; END %own }   =>   omp.single { COPY; BODY; %kept = %own; has run = true }
//!                                            if has run { END %kept }
//! ```
//!
//! `large-copies` has put each copy that needs ending on the heap, apart from its descriptor.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Renaming, Tree, Value};
use crate::flang::hlfir::variables::DECLARE;
use crate::flang::types::Layers;

const TASK_MAKERS: &[&str] =
    &["omp.task", "omp.taskloop", "omp.target", "fir.call", "fir.dispatch"];

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for single in p.all(&["omp.single"]) {
        let tree = &mut p.tree;
        if tree[single].get("nowait").is_none()
            && !tree.find(single, TASK_MAKERS).is_empty()
            && let Some(ending) = ending(tree, single)
        {
            move_out(tree, single, &ending);
        }
    }
    Ok(())
}

/// The last operations of `single`, if they free or finalise copies.
fn ending(tree: &Tree<'_>, single: Op) -> Option<Vec<Op>> {
    // A STOP leaves by a block of its own, but flang's is the last.
    let mut blocks = tree[single].regions[0].iter().filter_map(|&it| tree[it].ops.split_last());
    let (&exit, ops) = blocks.rfind(|&(&last, _)| tree[last].name == "omp.terminator")?;
    let is_ours = |&&op: &&Op| tree[op].location == tree[exit].location;
    let ours = ops.len() - ops.iter().rev().take_while(is_ours).count();

    // Before those, flang loads each allocatable for the last time.
    let is_allocatable_copy = |&&op: &&Op| {
        tree[op].name == DECLARE
            && Layers::of(tree.ty(tree[op].results[0])).is_allocatable
            && tree.copied_by_code(op).is_some_and(|it| it.1 == single)
    };
    let last_use = |&copy: &Op| {
        let uses = |&op: &Op| tree[op].operands.iter().any(|it| tree[copy].results.contains(it));
        ops.iter().rposition(uses)
    };
    let flangs =
        tree[tree.entry(single)].ops.iter().filter(is_allocatable_copy).filter_map(last_use);
    let start = flangs.fold(ours, usize::min);
    let frees = ops[ours..].iter().any(|&it| tree[it].name == "fir.freemem");
    (start < ours || frees).then(|| ops[start..].to_vec())
}

fn move_out(tree: &mut Tree<'_>, single: Op, ending: &[Op]) {
    let mut b = tree.before(single);
    let (has_run, no, yes) = (b.alloca("i1"), b.int(0, "i1"), b.int(1, "i1"));
    b.store(no, has_run);
    let handover = tree.before(ending[0]).op("fir.store", &[yes, has_run], &[], &[]);

    let mut b = tree.after(single);
    let has_run = b.load(has_run);
    b.if_else(has_run, |b| ending.iter().for_each(|&op| _ = b.put(op)), |_| {});
    let all: Vec<Op> = ending.iter().flat_map(|&it| b.tree.with_all_inside(it)).collect();
    // The team must still see what a final procedure has done.
    if all.iter().any(|&it| b.tree[it].name == "fir.call") {
        b.op("omp.barrier", &[], &[], &[]);
    }

    let mut carried = Renaming::default();
    for value in all.iter().flat_map(|&op| tree[op].operands.clone()).collect::<Vec<_>>() {
        if tree.is_within(value, single) && !carried.contains_key(&value) {
            carried.insert(value, carry(tree, single, value, handover, ending[0]));
        }
    }
    tree.rename(&all, &carried);
}

/// What stands at `user` for the `value` that `single` has at `handover`.
fn carry(tree: &mut Tree<'_>, single: Op, value: Value, handover: Op, user: Op) -> Value {
    let slot = tree.made_by(value, DECLARE).map_or(value, |it| tree[it].operands[0]);
    if let Some(alloca) = tree.made_by(slot, "fir.alloca") {
        tree.before(single).put(alloca);
    }
    let ty = tree.ty(value);
    // FIR has no reference to a reference.
    let kept_ty = if ty.starts_with("!fir.ref<") { "index" } else { ty };
    let kept = tree.before(single).alloca(kept_ty);
    let mut b = tree.before(handover);
    let value = b.convert(value, kept_ty);
    b.store(value, kept);
    let mut b = tree.before(user);
    let value = b.load(kept);
    b.convert(value, ty)
}
