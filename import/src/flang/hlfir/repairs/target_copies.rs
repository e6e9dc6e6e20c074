//! Maps the strings and arrays that no clause of a `target` names, and copies such scalars.
//!
//! ```text
//! omp.target map(%word -> %mapped) private(%word -> %own) { USE %own }
//!   =>   omp.target map(%word -> %mapped) { USE %mapped }
//! ```
//!
//! Once it has been told to take `firstprivate`, flang copies what it takes for a scalar: any
//! string, and any variable that a host has got by USE. Yet it maps a scalar that is
//! equivalenced or wider than 8 bytes, which OpenMP copies.

use super::copies::copy_behind;
use super::data_sharing::copied_items;
use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::clauses::Item;
use crate::flang::hlfir::tree::{Op, Renaming, Tree};
use crate::flang::hlfir::variables::{DECLARE, STORAGE};
use crate::flang::types::Layers;
use crate::mlir::omp::Group;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for target in p.all(&["omp.target"]) {
        mend_maps(&mut p.tree, target);
        copy_mapped_scalars(p, target);
        for item in p.tree.items(target).into_iter().rev() {
            if let Some(variable) = copied_aggregate(p, item)
                && let Some(directive) = p.directive(target)
            {
                let defaults = directive.items("defaultmap");
                let is_asked_for = p.names(target, &directive.items("firstprivate"), variable)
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

fn flags<'a>(tree: &Tree<'a>, map: Op) -> Vec<&'a str> {
    let text = tree[map].text("map_type").trim_end_matches('>');
    text.rsplit(' ').next().unwrap_or(text).split('|').collect()
}

/// Keeps from being copied what `defaultmap` maps, and a device pointer that may be absent.
fn mend_maps(tree: &mut Tree<'_>, target: Op) {
    let entries = [Group::Map, Group::HasDeviceAddr].map(|it| tree.clause(target, it)).concat();
    for map in entries.into_iter().filter_map(|it| tree.definer(it)).collect::<Vec<_>>() {
        let (flags, variable) = (flags(tree, map), tree.declaration(tree[map].operands[0]));
        if flags.contains(&"is_device_ptr") && variable.is_some_and(|it| tree.is(it, "optional")) {
            tree[map].set("map_type", "#omp<clause_map_flags to>");
        } else if flags.contains(&"to") && tree[map].text("map_capture_type").contains("ByCopy") {
            tree[map].set("map_capture_type", "#omp<variable_capture_kind(ByRef)>");
        }
    }
}

/// The global that is `variable`, or is the common block that holds it.
fn global_of(p: &Program<'_, '_>, variable: Op) -> Option<Op> {
    let storage = p.tree.group(variable, STORAGE).first().copied();
    let address =
        p.tree.made_by(storage.unwrap_or(p.tree[variable].operands[0]), "fir.address_of")?;
    p.symbol(p.tree[address].text("symbol"))
}

/// Two names of the same memory stay mapped, since copies would part them.
fn copy_mapped_scalars(p: &mut Program<'_, '_>, target: Op) {
    let tree = &p.tree;
    let maps = tree.clause(target, Group::Map).into_iter().filter_map(|it| tree.definer(it));
    let maps: Vec<(Op, Op)> =
        maps.filter_map(|it| Some((it, tree.declaration(tree[it].operands[0])?))).collect();
    for &(map, variable) in &maps {
        let tree = &p.tree;
        // flang's way to say that it would copy the variable, if that fitted a register.
        let is_wide = flags(tree, map) == ["to", "implicit"]
            && tree[map].text("map_capture_type").contains("ByRef");
        // A module's file does not say which of its variables are `declare target`.
        let global = global_of(p, variable);
        let is_foreign = global.is_some_and(|it| {
            tree[it].string("sym_name").starts_with("_QM")
                && tree[it].regions.iter().all(Vec::is_empty)
        });
        if global.is_some_and(|it| tree[it].get("omp.declare_target").is_some()) {
            p.tree[map].set("map_capture_type", "#omp<variable_capture_kind(ByRef)>");
        } else if (is_wide && !is_foreign || tree.equivalenced_bytes(variable).is_some())
            && tree.number_type(variable).is_some()
            && tree[map].text("map_type").contains("implicit")
            && !maps.iter().any(|it| tree.are_aliases(variable, it.1))
            && let Some(directive) = p.directive(target)
            && directive.items("defaultmap").iter().all(|it| {
                it.starts_with("default")
                    || it.contains(':') && !it.ends_with("scalar") && !it.ends_with("all")
            })
            && !p.names(target, &copied_items(&directive, &["lastprivate", "reduction"]), variable)
        {
            p.tree[map].set("map_type", "#omp<clause_map_flags implicit>");
            p.tree[map].set("map_capture_type", "#omp<variable_capture_kind(ByCopy)>");
        }
    }
}

/// The variable, if `item` is a firstprivate copy of anything but a plain number.
fn copied_aggregate(p: &Program<'_, '_>, item: Item) -> Option<Op> {
    let (tree, layers) = (&p.tree, Layers::of(p.tree.ty(item.operand)));
    let is_number = layers.is_intrinsic() && !layers.is_described && layers.extents.is_empty();
    if item.group != Group::Private || is_number {
        return None;
    }
    let privatizer = p.symbol(tree[item.construct].list("private_syms")[item.position])?;
    let is_first = tree[privatizer].text("data_sharing_type").contains("firstprivate");
    let mut copies = tree.find(item.construct, &[DECLARE]).into_iter();
    copies.find(|&it| {
        is_first && copy_behind(tree, it).is_some_and(|it| it.argument == item.argument)
    })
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
