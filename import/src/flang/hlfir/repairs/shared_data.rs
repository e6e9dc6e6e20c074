//! Makes a compute region use the variables of its data clauses themselves, as the device shares
//! the host's memory.
//!
//! ```text
//! %there = acc.copyin %a                                  %there = acc.copyin %a
//! acc.parallel(%there) { %b = declare %there; USE %b }  =>  acc.parallel(%there) { USE %a }
//! ```
//!
//! Declared a second time, an array is no longer known to be contiguous or apart from others.

use rustc_hash::FxHashSet;

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Renaming, Tree, Value};
use crate::flang::hlfir::variables::DECLARE;

pub const DATA_CLAUSES: &[&str] = &[
    "acc.attach",
    "acc.cache",
    "acc.copyin",
    "acc.create",
    "acc.declare_device_resident",
    "acc.declare_link",
    "acc.deviceptr",
    "acc.nocreate",
    "acc.present",
    "acc.use_device",
];

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    if p.all(DATA_CLAUSES).is_empty() {
        return Ok(());
    }
    let (ops, mut renamed) = (p.everything(), Renaming::default());
    let tree = &mut p.tree;
    for &op in &ops {
        tree.rename(&[op], &renamed);
        if tree[op].name == DECLARE
            && let Some(original) = declared_again(tree, op)
        {
            renamed.extend(tree.renaming(op, original));
            tree.detach(op);
        }
    }
    // What is left names a component or a common block.
    for &op in ops.iter().filter(|&&op| !tree[op].name.starts_with("acc.")).collect::<Vec<_>>() {
        let originals = tree[op].operands.iter().filter_map(|&it| Some((it, on_host(tree, it)?)));
        let alike = originals.filter(|&(there, here)| tree.ty(there) == tree.ty(here)).collect();
        tree.rename(&[op], &alike);
    }
    drop_unused_scopes(p);
    Ok(())
}

/// The variable that `declaration` declares again, at its address on the device.
fn declared_again(tree: &Tree<'_>, declaration: Op) -> Option<Op> {
    let mut address = tree[declaration].operands[0];
    while let Some(view) =
        tree.made_by(address, "fir.box_addr").or(tree.made_by(address, "fir.convert"))
    {
        address = tree[view].operands[0];
    }
    let original = tree.variable_of(on_host(tree, address)?)?;
    let is_same = tree[original].text("uniq_name") == tree[declaration].text("uniq_name")
        && tree.types(&tree[original].results) == tree.types(&tree[declaration].results);
    is_same.then_some(original)
}

fn on_host(tree: &Tree<'_>, on_device: Value) -> Option<Value> {
    let clause = tree.definer(on_device).filter(|&it| DATA_CLAUSES.contains(&tree[it].name))?;
    Some(tree[clause].operands[0])
}

/// flang takes a scope for the start of an inlined procedure, whose arguments may alias ours.
pub fn drop_unused_scopes(p: &mut Program<'_, '_>) {
    let ops = p.everything();
    let used: FxHashSet<Value> = ops.iter().flat_map(|&op| &p.tree[op].operands).copied().collect();
    for scope in p.all(&["fir.dummy_scope"]) {
        let is_in_construct = p.tree.ancestors(scope).any(|it| p.tree[it].name.starts_with("acc."));
        if is_in_construct && !used.contains(&p.tree[scope].results[0]) {
            p.tree.detach(scope);
        }
    }
}
