//! Completes the tasks of a `single` before its copies end, since they may share them.
//!
//! ```text
//! omp.single { COPY; BODY; FREE }   =>   omp.single { COPY; omp.taskgroup { BODY }; FREE }
//! ```
//!
//! The closing barrier would wait for those tasks anyway. Later repairs add their code after the group.

use super::final_procedures::is_left_by_flang;
use super::large_copies::is_large;
use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Block, Op, Tree};
use crate::flang::hlfir::variables::DECLARE;
use crate::flang::types::Layers;

const TASK_MAKERS: &[&str] =
    &["omp.task", "omp.taskloop", "omp.target", "fir.call", "fir.dispatch"];

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for single in p.all(&["omp.single"]) {
        let tree = &p.tree;
        if tree[single].get("nowait").is_some() || tree.find(single, TASK_MAKERS).is_empty() {
            continue;
        }
        let is_copy = |&op: &Op| {
            tree[op].name == DECLARE && tree.copied_by_code(op).is_some_and(|it| it.1 == single)
        };
        let copies: Vec<Op> =
            tree[tree.entry(single)].ops.iter().copied().filter(is_copy).collect();
        let type_of = |copy: Op| tree.ty(tree[copy].results[0]);
        let is_allocatable = |&copy: &Op| Layers::of(type_of(copy)).is_allocatable;
        let has_ending = |&copy: &Op| {
            is_allocatable(&copy) || is_large(tree, copy) || is_left_by_flang(p, type_of(copy))
        };
        if copies.iter().any(has_ending) {
            let freed: Vec<Op> = copies.iter().copied().filter(is_allocatable).collect();
            let ending = ending(tree, single, &freed);
            group_body(&mut p.tree, single, copies[copies.len() - 1], &ending);
        }
    }
    Ok(())
}

/// The last operations of `single`, which free these `copies`. For each, flang loads it and tests it.
fn ending(tree: &Tree<'_>, single: Op, copies: &[Op]) -> Vec<Op> {
    let start_in = |ops: &[Op], copy: Op| {
        let uses = |&op: &Op| tree[op].operands.iter().any(|it| tree[copy].results.contains(it));
        ops.iter().rposition(uses)
    };
    let exits = tree[single].regions[0].iter().rev().filter_map(|&block| {
        let (&last, ops) = tree[block].ops.split_last()?;
        (tree[last].name == "omp.terminator").then_some(ops)
    });
    // A STOP leaves by a block of its own.
    let mut endings = exits.filter_map(|ops| {
        let starts: Option<Vec<usize>> = copies.iter().map(|&it| start_in(ops, it)).collect();
        let ending = &ops[starts?.into_iter().min()?..];
        (tree[*ending.last()?].name == "fir.if").then(|| ending.to_vec())
    });
    endings.next().unwrap_or_default()
}

/// Moves what follows `last_copy` into a task group, but for the `ending`.
fn group_body(tree: &mut Tree<'_>, single: Op, last_copy: Op, ending: &[Op]) {
    let blocks: Vec<Block> = std::mem::take(&mut tree[single].regions).remove(0);
    let start = tree[blocks[0]].ops.iter().position(|&it| it == last_copy).map_or(0, |it| it + 1);
    let copying = tree[blocks[0]].ops[..start].to_vec();

    let outer = tree.add_region(single, &[]);
    let mut b = tree.at_start(outer);
    copying.into_iter().for_each(|op| _ = b.put(op));
    let group = b.grouped("omp.taskgroup", &[vec![], vec![], vec![]], &[], &[]);
    ending.iter().for_each(|&op| _ = b.put(op));
    b.op("omp.terminator", &[], &[], &[]);

    blocks.iter().for_each(|&block| tree[block].owner = group);
    tree[group].regions.push(blocks);
}
