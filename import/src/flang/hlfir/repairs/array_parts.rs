//! Sends each access to an array to the right copy, when several of its parts are reduced.
//!
//! ```text
//! reduction(+: a(1)) reduction(max: a(2))
//!   %one = declare ..; %other = declare ..        =>   %one = declare ..; %other = declare ..
//!   USE %other(%i)                                     USE (%i == 1 ? %one(%i) : %other(%i))
//! ```
//!
//! Each part has a copy with room for the whole array, and flang uses one of them for all.

use rustc_hash::FxHashMap;

use super::program::Program;
use crate::error::{Error, Result};
use crate::flang::hlfir::build::{Builder, Predicate};
use crate::flang::hlfir::clauses::BOUNDS;
use crate::flang::hlfir::source::split;
use crate::flang::hlfir::tree::{Op, Renaming, Tree, Value};
use crate::flang::hlfir::variables::DECLARE;
use crate::mlir::omp::Group;

/// The first and last subscript in each dimension, as `index`es, where the source gives them.
type Section = Vec<[Option<Value>; 2]>;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    let mut arrays: FxHashMap<_, Vec<Op>> = FxHashMap::default();
    let mut copies = p.all(&[DECLARE]);
    copies.retain(|&it| reducer(&p.tree, it).is_some());
    let key =
        |tree: &Tree<'_>, copy: Op| (tree[copy].parent, tree[copy].text("uniq_name").to_owned());
    for &copy in &copies {
        arrays.entry(key(&p.tree, copy)).or_default().push(copy);
    }
    for copy in copies {
        if let Some(copies) = arrays.remove(&key(&p.tree, copy)).filter(|it| it.len() > 1) {
            route(p, &copies)?;
        }
    }
    Ok(())
}

/// The OpenMP construct or the OpenACC clause whose reduction makes `copy`.
fn reducer(tree: &Tree<'_>, copy: Op) -> Option<Op> {
    let mut address = tree[copy].operands[0];
    if let Some(item) = tree.item_behind(address) {
        return matches!(item.group, Group::Reduction | Group::InReduction)
            .then_some(item.construct);
    }
    while let Some(view) =
        tree.made_by(address, "fir.box_addr").or(tree.made_by(address, "fir.convert"))
    {
        address = tree[view].operands[0];
    }
    tree.made_by(address, "acc.reduction")
}

fn route(p: &mut Program<'_, '_>, copies: &[Op]) -> Result<()> {
    let owner = p.tree.ancestors(copies[0]).next().expect("a copy is in a construct");
    let ops = p.tree.inside(owner);
    let is_used = |&copy: &Op| {
        ops.iter().flat_map(|&op| &p.tree[op].operands).any(|it| p.tree[copy].results.contains(it))
    };
    let Some(used) = copies.iter().copied().find(is_used) else { return Ok(()) };
    let first = reducer(&p.tree, copies[0]).expect("it is a reduction's");
    let is_acc = p.tree[first].name == "acc.reduction";
    // A whole array may be reduced as one, and that is how flang reduces each of these parts.
    if !is_acc
        && copies.iter().all(|&it| reduction_symbol(&p.tree, it) == reduction_symbol(&p.tree, used))
    {
        return Ok(());
    }
    let sections = if is_acc {
        Some(copies.iter().map(|&copy| acc_section(&mut p.tree, copy)).collect())
    } else {
        openmp_sections(p, first, copies)
    };
    let sections: Vec<Section> = sections.ok_or_else(|| refusal(p, first, used))?;

    let mut renamed = Renaming::default();
    for &op in &ops {
        let tree = &mut p.tree;
        let Some(&array) = tree[op].operands.iter().find(|&&it| is_whole(tree, it, used)) else {
            continue;
        };
        match tree[op].name {
            "hlfir.designate" => {}
            "fir.load" | "fir.box_dims" => continue,
            // The reductions of a loop inside name their parts again.
            _ if let Some(own) = same_part(tree, op, copies) => {
                let renamed = tree.renaming(used, own);
                tree.rename(&[op], &renamed);
                continue;
            }
            _ => return Err(refusal(p, op, used)),
        }
        let mut b = tree.after(op);
        let mut chosen = b.tree[op].results[0];
        for (&copy, section) in copies.iter().zip(&sections).filter(|it| *it.0 != used) {
            let own = b.tree[copy].results[0];
            let own = if b.tree.ty(own) == b.tree.ty(array) { own } else { b.load(own) };
            let part = b.copy(op, &mut Renaming::from_iter([(array, own)]));
            let is_inside = lies_in(&mut b, op, section);
            chosen = b.select(is_inside, b.tree[part].results[0], chosen);
        }
        renamed.insert(tree[op].results[0], chosen);
    }
    p.tree.rename(&ops, &renamed);
    Ok(())
}

fn refusal(p: &Program<'_, '_>, op: Op, array: Op) -> Error {
    let message = format!(
        "flang cannot tell the reduced parts of `{}` apart here",
        p.tree.source_name(array)
    );
    p.refuse(op, message, "reduce a scalar for each part, and assign it to the array afterwards")
}

/// Whether `value` is the variable `copy`, or the descriptor that it holds.
fn is_whole(tree: &Tree<'_>, value: Value, copy: Op) -> bool {
    let value = tree.made_by(value, "fir.load").map_or(value, |load| tree[load].operands[0]);
    tree.declaration(value) == Some(copy)
}

fn reduction_symbol<'a>(tree: &Tree<'a>, copy: Op) -> Option<&'a str> {
    let item = tree.item_behind(tree[copy].operands[0])?;
    let key = if item.group == Group::Reduction { "reduction_syms" } else { "in_reduction_syms" };
    tree[item.construct].list(key).get(item.position).copied()
}

/// The one of `copies` that is spelt like the inner reduction that `op` is, or describes a part for.
fn same_part(tree: &Tree<'_>, op: Op, copies: &[Op]) -> Option<Op> {
    let later = tree[tree[op].parent?].ops.iter().skip_while(|&&it| it != op);
    let clause = *later.take(2).find(|&&it| tree[it].name == "acc.reduction")?;
    let is_namesake = |it: Op| tree[it].text("name") == tree[clause].text("name");
    copies.iter().copied().find(|&copy| reducer(tree, copy).is_some_and(is_namesake))
}

/// `acc.bounds` count from 0, and give the subscript of that.
fn acc_section(tree: &mut Tree<'_>, copy: Op) -> Section {
    let clause = reducer(tree, copy).expect("it is a reduction's");
    let dimensions = tree.group(clause, BOUNDS);
    let limits = |bounds| {
        let Some(bounds) = tree.definer(bounds) else { return [None; 2] };
        let groups = tree.groups(bounds);
        let mut b = tree.before(clause);
        [0, 1].map(|limit| {
            let [position, origin] =
                [groups[limit].first()?, groups[4].first()?].map(|&it| b.convert(it, "index"));
            Some(b.value("arith.addi", &[position, origin], "index"))
        })
    };
    dimensions.into_iter().map(limits).collect()
}

/// Only the source says which parts they are. Their subscripts must be numbers or names.
fn openmp_sections(p: &mut Program<'_, '_>, construct: Op, copies: &[Op]) -> Option<Vec<Section>> {
    let directive = p.directive(construct)?;
    let lists = directive.arguments("reduction").into_iter().filter_map(|it| split(it, ':').pop());
    let parts = lists.flat_map(|list| split(list, ','));
    let parts: Vec<_> = parts
        .filter_map(|it| it.strip_suffix(')')?.split_once('('))
        .filter(|&(array, _)| p.names(construct, &[array], copies[0]))
        .map(|(_, subscripts)| subscripts)
        .collect();
    if parts.len() != copies.len() {
        return None;
    }
    let place = p.tree.outermost_wrapper(construct);
    let mut limits = |subscript| {
        let limits = split(subscript, ':');
        let [first, last] = [limits[0], limits[limits.len().min(2) - 1]].map(|text| match text {
            "" => Some(None),
            _ => evaluate(p, place, text).map(Some),
        });
        Some([first?, last?])
    };
    parts.into_iter().map(|part| split(part, ',').into_iter().map(&mut limits).collect()).collect()
}

fn evaluate(p: &mut Program<'_, '_>, place: Op, text: &str) -> Option<Value> {
    if let Ok(number) = text.parse() {
        return Some(p.tree.before(place).int(number, "index"));
    }
    let variable = p.variable_called(place, text)?;
    let mut b = p.tree.before(place);
    let value = b.load(b.tree[variable].results[0]);
    b.tree.ty(value).starts_with('i').then(|| b.convert(value, "index"))
}

/// Whether the first element that the designator `op` selects lies in `section`.
fn lies_in(b: &mut Builder<'_, '_>, op: Op, section: &Section) -> Value {
    let mut subscripts = b.tree.group(op, 2).into_iter();
    let mut holds = b.int(1, "i1");
    for (is_triplet, &[first, last]) in b.tree[op].list("is_triplet").into_iter().zip(section) {
        let Some(subscript) = subscripts.next() else { break };
        if is_triplet == "true" {
            subscripts.nth(1);
        }
        let subscript = Some(b.convert(subscript, "index"));
        for (low, high) in [first.zip(subscript), subscript.zip(last)].into_iter().flatten() {
            let is_ordered = b.compare(Predicate::AtMost, low, high);
            holds = b.and(holds, is_ordered);
        }
    }
    holds
}
