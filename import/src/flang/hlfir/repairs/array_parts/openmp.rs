//! Makes OpenMP's clauses name the parts that the source lists.

use super::{Section, accesses, recipe, refusal, subscripts};
use crate::error::Result;
use crate::flang::hlfir::build::{Builder, Predicate};
use crate::flang::hlfir::clauses::Item;
use crate::flang::hlfir::repairs::program::Program;
use crate::flang::hlfir::source::{Statement, split};
use crate::flang::hlfir::tree::{Def, Op, Tree, Value};
use crate::flang::hlfir::variables::DECLARE;
use crate::flang::types::{Layers, pointee};
use crate::mlir::omp::Group;

const SYMBOLS: &str = "reduction_syms";
const CLAUSES: [(Group, &str); 3] = [
    (Group::Reduction, "reduction"),
    (Group::InReduction, "in_reduction"),
    (Group::TaskReduction, "task_reduction"),
];

/// An element or section in a clause.
struct Part<'s> {
    item: Item,
    array: &'s str,
    subscripts: Vec<&'s str>,
}

pub fn narrow(p: &mut Program<'_, '_>, construct: Op) -> Result<()> {
    for (group, word) in CLAUSES {
        let mut items = p.tree.items(construct);
        items.retain(|it| it.group == group);
        let is_array = |it: &Item| !Layers::of(p.tree.ty(it.operand)).extents.is_empty();
        let wrappers = p.tree.ancestors(construct).take_while(|&it| p.tree.is_wrapper(it));
        let is_inner = wrappers.flat_map(|it| p.tree.clause(it, group)).next().is_some();
        // The outermost level of a composite construct is mended with those inside it.
        if !items.iter().any(is_array) || is_inner {
            continue;
        }
        let Some(directive) = p.directive(construct) else { continue };
        let listed = listed(&directive, word);
        if listed.len() != items.len() {
            continue;
        }
        let part = |(item, text)| {
            let (array, subscripts) = str::strip_suffix(text, ')')?.split_once('(')?;
            Some(Part { item, array, subscripts: split(subscripts, ',') })
        };
        let mut parts: Vec<_> = items.into_iter().zip(listed).filter_map(part).collect();
        parts.retain(|it| {
            Layers::of(p.tree.ty(it.item.operand)).extents.len() == it.subscripts.len()
        });
        parts.retain(|it| it.subscripts.iter().any(|&subscript| subscript != ":"));
        while let Some(array) = parts.first().map(|it| it.array) {
            let namesakes: Vec<_> = parts.extract_if(.., |it| it.array == array).collect();
            if narrow_array(p, &namesakes).is_none() && may_go_wrong(p, &namesakes) {
                return Err(refusal(p, construct, array));
            }
        }
    }
    Ok(())
}

/// The items of the clauses called `word`, in order.
fn listed<'s>(directive: &'s Statement, word: &str) -> Vec<&'s str> {
    let mut clauses = directive.arguments(word);
    for (_, longer) in CLAUSES.into_iter().filter(|it| it.1.len() > word.len()) {
        let others = directive.arguments(longer);
        clauses.retain(|&it| !others.iter().any(|&other| std::ptr::eq(it, other)));
    }
    let lists = clauses.into_iter().filter_map(|it| split(it, ':').pop());
    lists.flat_map(|list| split(list, ',')).collect()
}

/// Gives each of the `parts` of one array a copy of its own size. None if flang's copies must stay.
fn narrow_array(p: &mut Program<'_, '_>, parts: &[Part<'_>]) -> Option<()> {
    let Item { construct, group, operand, .. } = parts[0].item;
    // Tasks find their reduction by its address, perhaps from a procedure that we cannot see.
    if group != Group::Reduction || p.tree[construct].text("reduction_mod").contains("task") {
        return None;
    }
    let levels = levels(&p.tree, construct);
    let copies: Vec<_> = parts.iter().map(|it| copies(&p.tree, &levels, it.item)).collect();
    let copies: Vec<Vec<Op>> = copies.into_iter().collect::<Option<_>>()?;
    let users = accesses::users(&p.tree, construct, &copies.concat());
    let (routed, others): (Vec<_>, Vec<_>) =
        users.into_iter().partition(|&it| accesses::has_subscripts(&p.tree, it));
    let place = first_leaf(p, construct);
    let sections = parts.iter().map(|it| subscripts::section(p, place, &it.subscripts));
    let mut sections: Vec<Section> = sections.collect::<Option<_>>()?;
    if accesses::spanning(&p.tree, &routed, &sections).is_some() {
        return None;
    }
    if let [section] = &mut sections[..] {
        // An update of `a(:)` has to find all of that in one copy.
        for dimension in accesses::assigned_to_end(&p.tree, construct, &routed) {
            section[dimension] = [None; 2];
        }
    }

    let variable = array_of(&p.tree, parts[0].item);
    let is_used_whole = others.iter().any(|&it| p.tree[it].name != "fir.box_dims");
    if is_used_whole {
        // An array of assumed size may be passed on, if its copy starts where it does.
        variable.filter(|&it| p.tree.is_assumed_size(it) && parts.len() == 1)?;
        let [_, last] = sections[0].pop()?;
        sections[0].fill([None; 2]);
        sections[0].push([None, last]);
    }
    let is_dense = Layers::of(p.tree.ty(operand)).is_allocatable
        || variable.is_some_and(|it| {
            p.tree.is(it, "contiguous")
                || !Layers::of(p.tree.ty(p.tree[it].results[1])).is_described
        });
    if p.tree[construct].name == "omp.taskloop"
        && !sections.iter().all(|it| is_contiguous(it, is_dense))
    {
        return None;
    }
    let layers = Layers::of(p.tree.ty(operand));
    let (rank, mut symbols) = (layers.extents.len(), p.tree[construct].list(SYMBOLS));
    let mut ty = pointee(p.tree.ty(operand));
    if !is_used_whole {
        ty = p.tree.keep(format!("!fir.box<!fir.array<{}{}>>", "?x".repeat(rank), layers.element));
        for Part { item, .. } in parts {
            symbols[item.position] = recipe::for_part(p, symbols[item.position], ty)?;
        }
    }

    let tree = &mut p.tree;
    let (start, stored) = (tree.outermost_wrapper(construct), stored(tree, parts[0].item));
    let original = stored.unwrap_or_else(|| tree.before(start).load(operand));
    for ((part, section), copies) in parts.iter().zip(&sections).zip(&copies) {
        let mut b = tree.before(start);
        let is_present =
            variable.filter(|&it| b.tree.is(it, "optional")).map(|it| b.is_present(it));
        let descriptor = describe(&mut b, original, section, is_dense, is_present);
        let (descriptor, slot) = (b.convert(descriptor, ty), b.alloca(ty));
        b.store(descriptor, slot);
        rebind(tree, &levels, part.item.position, slot, copies);
    }
    for &level in levels.iter().filter(|&&it| tree[it].name != "omp.section").collect::<Vec<_>>() {
        tree.set_list(level, SYMBOLS, &symbols);
    }
    for op in others.into_iter().filter(|_| !is_used_whole) {
        tree[op].operands[0] = original;
    }
    // Each `section` declares the copies again.
    for (number, &first) in copies[0].iter().enumerate() {
        let scope = tree.ancestors(first).next().expect("a copy is in a construct");
        let mut routed = routed.clone();
        routed.retain(|&op| tree.ancestors(op).any(|it| it == scope));
        let parts: Vec<_> = copies.iter().map(|it| it[number]).zip(&sections).collect();
        accesses::route(tree, construct, &routed, original, &parts);
    }
    // Their type is that of the whole array, and nothing uses them now.
    for load in tree.find(construct, &["fir.load"]) {
        let (address, result) = (tree[load].operands[0], tree[load].results[0]);
        if tree.ty(address) == format!("!fir.ref<{ty}>") && tree.ty(result) != ty {
            tree.detach(load);
        }
    }
    Some(())
}

/// `construct`, and those directly inside it whose regions take its reductions again.
fn levels(tree: &Tree<'_>, construct: Op) -> Vec<Op> {
    let mut found = vec![construct];
    for &inner in &tree[tree.entry(construct)].ops {
        if tree[inner].name == "omp.section" {
            found.push(inner);
        } else if tree.is_wrapper(construct) && tree.is_wrapper(inner) {
            found.extend(levels(tree, inner));
        }
    }
    found.retain(|&it| argument(tree, it, 0).is_some());
    found
}

/// What the region of `level` calls the reduction at `position`.
fn argument(tree: &Tree<'_>, level: Op, position: usize) -> Option<Value> {
    if tree[level].name == "omp.section" {
        let sections = tree.items(tree.ancestors(level).next()?);
        let is_meant = |it: &Item| it.group == Group::Reduction && it.position == position;
        return tree[tree.entry(level)].arguments.get(sections.iter().position(is_meant)?).copied();
    }
    let mut items = tree.items(level).into_iter().filter(|it| it.group == Group::Reduction);
    items.nth(position).map(|it| it.argument)
}

/// The declarations of the copy that `item` makes. None if it is used without one.
fn copies(tree: &Tree<'_>, levels: &[Op], item: Item) -> Option<Vec<Op>> {
    let names = levels.iter().map(|&level| argument(tree, level, item.position));
    let names: Vec<Value> = names.collect::<Option<_>>()?;
    let mut users = tree.inside(item.construct);
    users.retain(|op| {
        !levels.contains(op) && tree[*op].operands.iter().any(|it| names.contains(it))
    });
    users.iter().all(|&it| tree[it].name == DECLARE).then_some(users)
}

/// Makes the reduction at `position` one of what `slot` describes.
fn rebind(tree: &mut Tree<'_>, levels: &[Op], position: usize, slot: Value, copies: &[Op]) {
    let (ty, mut outer) = (tree.ty(slot), slot);
    for &level in levels {
        let inner = argument(tree, level, position).expect("each level has the reduction");
        tree.redefine(inner, ty, tree.def(inner));
        if tree[level].name != "omp.section" {
            tree.edit_clause(level, Group::Reduction, |operands| operands[position] = outer);
            outer = inner;
        }
    }
    for &copy in copies {
        tree[copy].unset("fortran_attrs");
        tree[copy]
            .results
            .clone()
            .into_iter()
            .for_each(|it| tree.redefine(it, ty, Def::Result(copy)));
    }
}

/// The outermost construct that the directive of `construct` makes, short of a `target`.
fn first_leaf(p: &Program<'_, '_>, construct: Op) -> Op {
    let is_leaf = |&it: &Op| {
        let is_team = matches!(p.tree[it].name, "omp.parallel" | "omp.teams");
        p.tree.is_wrapper(it) || is_team && p.location(it) == p.location(construct)
    };
    p.tree.ancestors(construct).take_while(is_leaf).last().unwrap_or(construct)
}

/// The descriptor that flang has put in a temporary for `item`.
fn stored(tree: &Tree<'_>, item: Item) -> Option<Value> {
    tree.made_by(item.operand, "fir.alloca")?;
    let block = tree[tree.outermost_wrapper(item.construct)].parent?;
    let fills = |&&op: &&Op| tree[op].name == "fir.store" && tree[op].operands[1] == item.operand;
    tree[block].ops.iter().find(fills).map(|&store| tree[store].operands[0])
}

fn array_of(tree: &Tree<'_>, item: Item) -> Option<Op> {
    let mut array = stored(tree, item).unwrap_or(item.operand);
    if let Some(description) = tree.made_by(array, "fir.embox") {
        array = tree[description].operands[0];
    }
    // `absent-arguments` may have chosen between the array and a spare.
    tree.variable_of(tree.made_by(array, "arith.select").map_or(array, |it| tree[it].operands[1]))
}

/// Whether reducing the whole array in place of these `parts` could give another result.
fn may_go_wrong(p: &Program<'_, '_>, parts: &[Part<'_>]) -> bool {
    let (tree, item) = (&p.tree, parts[0].item);
    let symbols = tree[item.construct].list(SYMBOLS);
    let differs = |it: &Part<'_>| symbols.get(it.item.position) != symbols.get(item.position);
    if item.group == Group::Reduction && parts.iter().any(differs) {
        return true;
    }
    let Some(array) = array_of(tree, item) else { return false };
    // Each thread of a team around would write back the parts of the others.
    let leaf = first_leaf(p, item.construct);
    let is_each_threads = matches!(tree[leaf].name, "omp.simd" | "omp.parallel");
    let decides = ["omp.parallel", "omp.single", "omp.master", "omp.masked", "omp.critical"];
    let around = tree.ancestors(leaf).find(|&it| decides.contains(&tree[it].name));
    let is_shared = around.is_some_and(|it| {
        tree[it].name == "omp.parallel" && !tree.is_within(tree[array].results[0], it)
    });
    tree.is_assumed_size(array) || is_each_threads && is_shared
}

/// Whether `section` is sure to have no gaps. The array has none if it `is_dense`.
fn is_contiguous(section: &Section, is_dense: bool) -> bool {
    let is_single = |[first, last]: &[Option<Value>; 2]| first.is_some() && first == last;
    let partial = section.iter().skip_while(|it| **it == [None; 2]);
    section.iter().all(is_single) || is_dense && partial.skip(1).all(is_single)
}

/// A descriptor in which the elements of `section` keep their subscripts.
fn describe(
    b: &mut Builder<'_, '_>,
    array: Value,
    section: &Section,
    is_dense: bool,
    is_present: Option<Value>,
) -> Value {
    let (zero, one, rank) = (b.int(0, "index"), b.int(1, "index"), section.len());
    let (mut triplets, mut starts, mut extents) = (Vec::new(), Vec::new(), Vec::new());
    for (dimension, &[first, last]) in section.iter().enumerate() {
        let [lower, whole, _] = b.bounds(array, dimension);
        let start = first.unwrap_or(lower);
        let mut extent = one;
        if first.is_none() || first != last {
            let end = match last {
                Some(last) => b.index("arith.addi", last, one),
                None => b.index("arith.addi", lower, whole),
            };
            let distance = b.index("arith.subi", end, start);
            let is_empty = b.compare(Predicate::Less, distance, zero);
            extent = b.select(is_empty, zero, distance);
        }
        if let Some(is_present) = is_present {
            extent = b.select(is_present, extent, zero);
        }
        let end = b.index("arith.addi", start, extent);
        // A construct around may see that this is its own limit.
        let stated = last.filter(|_| is_present.is_none());
        triplets.extend([start, stated.unwrap_or_else(|| b.index("arith.subi", end, one)), one]);
        starts.push(start);
        extents.push(extent);
    }
    let data = format!("!fir.array<{}{}>", "?x".repeat(rank), Layers::of(b.tree.ty(array)).element);
    let ty = format!("!fir.box<{data}>");
    let shape = b.value("fir.shape", &extents, &format!("!fir.shape<{rank}>"));
    let groups = [vec![array], vec![], triplets, vec![], vec![shape], vec![]];
    let kinds = format!("array<i1: {}>", vec!["true"; rank].join(", "));
    let part = b.grouped("hlfir.designate", &groups, &[("is_triplet", &kinds)], &[&ty]);
    let part = b.tree[part].results[0];
    let shape = recipe::shape(b, &starts, &extents);
    if is_contiguous(section, is_dense) {
        // `plain-arrays` can then see that it has no gaps.
        let data = b.data(part);
        return b.describe(data, &[shape], &[], &ty);
    }
    let shift = b.value("fir.shift", &starts, &format!("!fir.shift<{rank}>"));
    let shifted = b.grouped("fir.rebox", &[vec![part], vec![shift], vec![]], &[], &[&ty]);
    b.tree[shifted].results[0]
}
