//! Refuses to let a copy of an assumed-shape array be subscripted, if it has lost its lower bounds.
//!
//! On `single`, `sections` and `teams`, flang starts the copy of `a(0:)` at 1. It then counts from 1
//! wherever it chooses the subscripts itself, and nothing tells those from the program's own.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Tree};
use crate::flang::hlfir::variables::{DECLARE, SHAPE};

pub fn check(p: &mut Program<'_, '_>) -> Result<()> {
    for copy in p.all(&[DECLARE]) {
        let tree = &p.tree;
        if has_shape(tree, copy, "fir.shape")
            && let Some((original, construct)) = tree.copied_by_code(copy)
            && has_shape(tree, original, "fir.shift")
            && let Some(op) = use_of_bounds(p, construct, copy)
        {
            let name = p.tree.source_name(copy);
            let message = format!("flang loses the lower bounds of this copy of `{name}`");
            let hint = "declare it with upper bounds too, or copy it on a `parallel` or a `task`";
            return Err(p.refuse(op, message, hint));
        }
    }
    Ok(())
}

fn has_shape(tree: &Tree<'_>, variable: Op, kind: &str) -> bool {
    tree.group(variable, SHAPE).iter().any(|&it| tree.made_by(it, kind).is_some())
}

/// A statement of `construct` that subscripts `copy`, or asks for its bounds.
fn use_of_bounds(p: &mut Program<'_, '_>, construct: Op, copy: Op) -> Option<Op> {
    let (name, mut ops) = (p.tree.source_name(copy), p.tree.inside(construct));
    // What makes the copy has the location of its declaration.
    ops.retain(|&op| p.tree[op].location != p.tree[copy].location);
    let inquiry = format!("bound({name}");
    let uses = [format!("{name}("), format!("=>{name}")];
    ops.into_iter().find(|&op| {
        p.statements(op).first().is_some_and(|it| {
            it.text.contains(&inquiry)
                || it.operands().contains(&name) && uses.iter().any(|text| it.text.contains(text))
        })
    })
}
