//! Makes the statements of a BLOCK use its variable, where flang uses an outer one of the same name.
//!
//! ```text
//! omp.parallel { block; %inner = declare q; omp.task { USE %outer } }
//!   =>   omp.parallel { block; %inner = declare q; omp.task { USE %inner } }
//! ```
//!
//! flang looks each name up again from a construct around the BLOCK: always in OpenACC, and in OpenMP
//! within a further construct. The code has been made for the outer variable, so it serves only if
//! the two are alike. Otherwise flang must start again, with another name for the inner one.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Tree};
use crate::flang::hlfir::variables::DECLARE;
use crate::flang::listing::Edit;
use crate::flang::marks::block_variable;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for construct in p.everything() {
        let tree = &p.tree;
        if !is_directive(tree, construct)
            || tree.ancestors(construct).any(|it| is_directive(tree, it))
        {
            continue;
        }
        let ops = tree.inside(construct);
        for (position, &op) in ops.iter().enumerate() {
            if p.tree[op].name == DECLARE
                && block_variable(p.tree[op].string("uniq_name")).is_some()
                && let Some((start, end)) = extent_of_block(&p.tree, &ops, position)
                && p.tree.original(start, op).is_none()
            {
                let body = &ops[position + 1..end];
                if has_unlike_namesake(&p.tree, start, op, body) {
                    need_fresh_name(p, op);
                } else {
                    rebind(p, start, op, body);
                }
            }
        }
    }
    Ok(())
}

fn is_directive(tree: &Tree<'_>, op: Op) -> bool {
    matches!(tree[op].name.split_once('.'), Some(("omp" | "acc", _)))
}

/// The first operation of the BLOCK that declares `ops[position]`, and the position of its end.
///
/// A BLOCK saves the stack, and restores it on each way out. One that has none ends in a STOP.
fn extent_of_block(tree: &Tree<'_>, ops: &[Op], position: usize) -> Option<(Op, usize)> {
    let is_in = |op: Op, block| {
        [op].into_iter().chain(tree.ancestors(op)).any(|it| tree[it].parent == block)
    };
    let block = tree[ops[position]].parent;
    let saves = ops[..position].iter().copied().rev();
    let mut saves =
        saves.filter(|&it| tree[it].name == "llvm.intr.stacksave" && tree[it].parent == block);
    saves.find_map(|save| {
        let restore = ops.iter().rposition(|&it| tree[it].operands == tree[save].results);
        let end = restore.or_else(|| ops.iter().rposition(|&it| is_in(it, block)))?;
        (end > position).then_some((save, end))
    })
}

/// Whether flang may have put something in place of `variable` that `rebind` cannot undo. A constant
/// or an inquiry such as `kind` leaves no trace of the name that it has used.
fn has_unlike_namesake(tree: &Tree<'_>, start: Op, variable: Op, body: &[Op]) -> bool {
    let is_looked_up = tree.ancestors(start).any(|it| tree[it].name.starts_with("acc."))
        || body.iter().any(|&it| is_directive(tree, it));
    let is_unlike = |outer: Op| {
        tree.source_name(outer) == tree.source_name(variable)
            && (!are_alike(tree, outer, variable)
                || [outer, variable].iter().any(|&it| tree.is(it, "parameter")))
    };
    is_looked_up && tree.visible(start, is_unlike).is_some()
}

fn need_fresh_name(p: &mut Program<'_, '_>, variable: Op) {
    let name = p.tree.source_name(variable).to_owned();
    let message = format!("flang takes this `{name}` for the one outside its BLOCK");
    let refusal = p.refuse(variable, message, "give one of the two another name");
    let declared = p.location(variable).expect("flang says where each variable is declared");
    p.need(Edit::Rename { name, declared }, refusal);
}

/// Makes `body` use `variable`, of the BLOCK at `start`, in place of any namesake from outside.
fn rebind(p: &mut Program<'_, '_>, start: Op, variable: Op, body: &[Op]) {
    let (name, unique) = (p.tree.source_name(variable), p.tree[variable].text("uniq_name"));
    let mut hidden = Vec::new();
    for &op in body {
        for operand in p.tree[op].operands.clone() {
            let Some(outer) = p.tree.declaration(operand) else { continue };
            if p.tree.source_name(outer) != name
                || p.tree[outer].text("uniq_name") == unique
                || body.contains(&outer)
                || p.is_renamed(start, outer)
                || !is_spelt_out(p, op, variable)
            {
                continue;
            }
            if !are_alike(&p.tree, outer, variable) {
                return need_fresh_name(p, variable);
            }
            let own = p.tree.original(op, variable).unwrap_or(variable);
            p.tree.rename(&[op], &p.tree.renaming(outer, own));
            hidden.push(p.tree[outer].text("uniq_name"));
        }
    }
    // The copies that clauses have made.
    for &op in body {
        if p.tree[op].name == DECLARE && hidden.contains(&p.tree[op].text("uniq_name")) {
            p.tree[op].set("uniq_name", unique);
        }
    }
}

/// Whether `op` may come from the name of `variable`. A NAMELIST group or a statement function does
/// mean the outer one.
fn is_spelt_out(p: &mut Program<'_, '_>, op: Op, variable: Op) -> bool {
    let Some((place, declared)) = p.location(op).zip(p.location(variable)) else { return true };
    if place.file != declared.file || place.line <= declared.line || is_directive(&p.tree, op) {
        return true;
    }
    let (name, statements) = (p.tree.source_name(variable), p.statements(op));
    let mut on_line = statements.iter().take_while(|it| it.first_line <= place.line);
    statements.first().is_none_or(|it| it.is_directive() || it.first_line > place.line)
        || on_line.any(|it| it.text.contains(name))
}

/// Whether their types are the same, and leave no bound or length to their declarations.
fn are_alike(tree: &Tree<'_>, one: Op, other: Op) -> bool {
    let [types, others] = [one, other].map(|it| tree.types(&tree[it].results));
    types == others && types[0].starts_with("!fir.ref<")
}
