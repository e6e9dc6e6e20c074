//! Maps the character variables that no clause of a `target` names, as OpenMP does.
//!
//! ```text
//! omp.target map(%word -> %mapped) private(%word -> %own) { USE %own }
//!   =>   omp.target map(%word -> %mapped) { USE %mapped }
//! ```
//!
//! flang takes them for scalars, and copies them once it has been told to take `firstprivate`.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::clauses::Item;
use crate::flang::hlfir::tree::{Renaming, Tree};
use crate::flang::types::Layers;
use crate::mlir::omp::Group;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for target in p.all(&["omp.target"]) {
        for item in p.tree.items(target).into_iter().rev() {
            if let Some(name) = copied_character(p, item)
                && let Some(directive) = p.directive(target)
            {
                let defaults = directive.items("defaultmap");
                let is_asked_for = directive.items("firstprivate").contains(&name)
                    || defaults
                        .iter()
                        .any(|it| it.starts_with("firstprivate") && !it.ends_with("scalar"));
                if !is_asked_for {
                    use_map(&mut p.tree, item);
                }
            }
        }
    }
    Ok(())
}

/// The name of the variable, if `item` is a firstprivate copy of a character scalar.
fn copied_character<'a>(p: &Program<'_, 'a>, item: Item) -> Option<&'a str> {
    let (tree, layers) = (&p.tree, Layers::of(p.tree.ty(item.operand)));
    let is_character =
        ["!fir.char<", "!fir.boxchar<"].iter().any(|it| layers.element.starts_with(it));
    if item.group != Group::Private
        || !is_character
        || layers.is_described
        || !layers.extents.is_empty()
    {
        return None;
    }
    let privatizer = p.symbol(tree[item.construct].list("private_syms")[item.position])?;
    let is_first = tree[privatizer].text("data_sharing_type").contains("firstprivate");
    tree.variable_of(item.operand).filter(|_| is_first).map(|it| tree.source_name(it))
}

fn use_map(tree: &mut Tree<'_>, item: Item) {
    let (target, entry) = (item.construct, tree.entry(item.construct));
    let (mut maps, mut privatizers) =
        (tree[target].list("private_maps"), tree[target].list("private_syms"));
    let position = maps.get(item.position).and_then(|it| it.parse().ok());
    let is_its_map = |it: &Item| it.group == Group::Map && Some(it.position) == position;
    let Some(map) = tree.items(target).into_iter().find(is_its_map) else { return };

    // A variable of assumed length is mapped through a slot that holds its address and length.
    let users = tree.inside(target);
    let is_direct = tree.ty(map.argument) == tree.ty(item.argument);
    let mapped = if is_direct { map.argument } else { tree.at_start(entry).load(map.argument) };
    tree.rename(&users, &Renaming::from_iter([(item.argument, mapped)]));

    maps.remove(item.position);
    privatizers.remove(item.position);
    tree.set_list(target, "private_syms", &privatizers);
    tree[target].unset("private_maps");
    if !maps.is_empty() {
        let maps = tree.keep(format!("array<i64: {}>", maps.join(", ")));
        tree[target].set("private_maps", maps);
    }
    tree.edit_clause(target, Group::Private, |operands| _ = operands.remove(item.position));
    tree[entry].arguments.retain(|&it| it != item.argument);
}
