//! Puts the large copies of `sections`, `single`, `teams` and `workshare` on the heap, like any other.
//!
//! ```text
//! omp.single { %own = fir.alloca ..; BODY }   =>   omp.single { %own = fir.allocmem ..; BODY; fir.freemem %own }
//! ```
//!
//! If there is no memory for such a copy, or for that of an allocatable, the program stops.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Renaming, Tree};
use crate::flang::hlfir::variables::DECLARE;
use crate::flang::types::Layers;

const MOST_BYTES_ON_STACK: u64 = 512;
const STOP: &str = "_FortranAStopStatementText";

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    // Each is known by its `alloca`, and may be the original of another.
    let copy_of = |copy| Some((copy, p.tree.copied_by_code(copy)?.1));
    let copies: Vec<(Op, Op)> = p.all(&[DECLARE]).into_iter().filter_map(copy_of).collect();
    for (copy, construct) in copies {
        let allocation = if is_large(&p.tree, copy) {
            move_to_heap(&mut p.tree, copy, construct)
        } else {
            data_of_allocatable(&p.tree, copy)
        };
        if let Some(allocation) = allocation {
            require_success(p, allocation, construct);
        }
    }
    Ok(())
}

/// Whether `copy` holds its value itself, and may take much room.
fn is_large(tree: &Tree<'_>, copy: Op) -> bool {
    let Some(alloca) = tree.slot_of_copy(copy) else { return false };
    let layers = Layers::of(tree.ty(tree[alloca].results[0]));
    !layers.is_described
        && !layers.element.starts_with("!fir.boxproc<")
        && layers.size().is_none_or(|bytes| bytes > MOST_BYTES_ON_STACK)
}

/// Gives the new allocation.
fn move_to_heap(tree: &mut Tree<'_>, copy: Op, construct: Op) -> Option<Op> {
    let alloca = tree.slot_of_copy(copy)?;
    let slot = tree[alloca].results[0];
    let (ty, operands) = (tree[alloca].text("in_type"), tree.groups(alloca));
    let users = tree.inside(tree[tree[copy].parent?].owner);
    let is_user = |&&op: &&Op| tree[op].operands.contains(&slot);
    // flang has hoisted an `alloca` of constant size, perhaps out of a loop.
    let first_user = *users.iter().find(is_user)?;

    let mut b = tree.before(first_user);
    let heap = format!("!fir.heap<{ty}>");
    let allocation = b.grouped("fir.allocmem", &operands, &[("in_type", ty)], &[&heap]);
    let data = b.tree[allocation].results[0];
    let address = b.convert(data, b.tree.ty(slot));
    tree.rename(&users, &Renaming::from_iter([(slot, address)]));
    tree.detach(alloca);
    for end in ends(tree, construct) {
        tree.before(end).op("fir.freemem", &[data], &[], &[]);
    }
    Some(allocation)
}

/// The operations before which the copies of `construct` have been finalised.
fn ends(tree: &Tree<'_>, construct: Op) -> Vec<Op> {
    if tree[construct].name == "omp.sections" {
        let ops = &tree[tree[construct].parent.expect("it is in a function")].ops;
        let mut later = ops.iter().copied().skip_while(|&it| it != construct);
        let next = later.find(|&it| tree[it].location != tree[construct].location);
        return next.or(ops.last().copied()).into_iter().collect();
    }
    let lasts = tree[construct].regions[0].iter().filter_map(|&it| tree[it].ops.last().copied());
    lasts.filter(|&it| tree[it].name == "omp.terminator").collect()
}

/// What allocates `copy`, if it is an allocatable. That is in a branch shortly before it.
fn data_of_allocatable(tree: &Tree<'_>, copy: Op) -> Option<Op> {
    let name = format!("{}.alloc", tree[copy].string("uniq_name"));
    let earlier = tree[tree[copy].parent?].ops.iter().rev().skip_while(|&&it| it != copy);
    let branch = earlier.copied().find(|&it| tree[it].name == "fir.if")?;
    tree.find(branch, &["fir.allocmem"])
        .into_iter()
        .find(|&it| tree[it].string("uniq_name") == name)
}

fn require_success(p: &mut Program<'_, '_>, allocation: Op, construct: Op) {
    let place = p.location(construct).map(|it| format!("{it}: ")).unwrap_or_default();
    let message = format!("{place}out of memory for this construct");
    p.declare(STOP, "!fir.ref<i8>, i64, i1, i1");
    let data = p.tree[allocation].results[0];
    let mut b = p.tree.after(allocation);
    let has_succeeded = b.is_set(data);
    b.if_else(
        has_succeeded,
        |_| {},
        |b| {
            let (text, length) = (b.string(&message), b.int(message.len() as i64, "i64"));
            let (is_error, is_quiet) = (b.int(1, "i1"), b.int(0, "i1"));
            let callee = format!("@{STOP}");
            b.op("fir.call", &[text, length, is_error, is_quiet], &[("callee", &callee)], &[]);
        },
    );
}
