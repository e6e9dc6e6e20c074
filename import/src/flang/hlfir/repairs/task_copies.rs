//! Makes variables that the team does not share firstprivate in a task, where flang overlooks them:
//! those of a BLOCK, and those that only an inner task uses.
//!
//! ```text
//! block; %k = declare; omp.task { USE %k }   =>   block; %k = declare; omp.task firstprivate(%k -> %own) { USE %own }
//! ```
//!
//! A variable whose type does not say how much memory it needs is copied as if it were allocatable.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::build::{Builder, data_type};
use crate::flang::hlfir::tree::{Def, Op, Tree, Value};
use crate::flang::hlfir::variables::{DECLARE, LENGTHS, SHAPE};
use crate::flang::marks::block_variable;
use crate::flang::types::{Layers, pointee};
use crate::mlir::omp::{Group, argument_order};

const TASKS: &[&str] = &["omp.task", "omp.taskloop"];

/// Finalises what a descriptor describes, and frees its allocatable components.
const DESTROY: &str = "_FortranADestroy";
const ANY_DESCRIPTOR: &str = "!fir.box<none>";

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for task in p.all(TASKS) {
        let mut variables = p.tree.captured(task);
        variables
            .retain(|&it| is_overlooked(&p.tree, task, it) && is_threads_own(&p.tree, task, it));
        if variables.is_empty() {
            continue;
        }
        let Some(directive) = p.directive(task) else { continue };
        if directive.items("default") == ["shared"] {
            continue;
        }
        let shared = directive.items("shared");
        variables.retain(|&it| !shared.contains(&p.tree.source_name(it)));
        for variable in variables {
            if may_be_renamed(&p.tree, task, variable, &shared) {
                // Shared or not, the task then reads it before its creator can change it.
                let never = p.tree.before(task).int(0, "i1");
                p.tree.edit_clause(task, Group::If, |condition| *condition = vec![never]);
            } else {
                make_firstprivate(p, task, variable);
            }
        }
    }
    Ok(())
}

fn is_overlooked(tree: &Tree<'_>, task: Op, variable: Op) -> bool {
    let name = tree[variable].string("uniq_name");
    let is_for_inner_task =
        || tree.find(task, TASKS).iter().any(|&it| has_copy(tree, it, variable));
    !has_copy(tree, task, variable) && (block_variable(name).is_some() || is_for_inner_task())
}

/// Whether `variable` is a module's, and one of `names` is what a USE statement has renamed.
fn may_be_renamed(tree: &Tree<'_>, task: Op, variable: Op, names: &[&str]) -> bool {
    let is_unknown = |&name: &&str| tree.visible(task, |it| tree.source_name(it) == name).is_none();
    // `F` starts the scope of a procedure.
    !tree[variable].string("uniq_name").contains('F') && names.iter().any(is_unknown)
}

/// Whether `variable` is a local one or a private copy, declared within the team of `task`.
fn is_threads_own(tree: &Tree<'_>, task: Op, variable: Op) -> bool {
    let starts_team =
        |&it: &Op| matches!(tree[it].name, "omp.parallel" | "omp.teams" | "omp.target");
    let (team, address) = (tree.ancestors(task).find(starts_team), tree[variable].operands[0]);
    let address =
        tree.made_by(address, "fir.volatile_cast").map_or(address, |it| tree[it].operands[0]);
    (is_copy(tree, address) || tree.made_by(address, "fir.alloca").is_some())
        && team.is_none_or(|team| tree.is_within(tree[variable].results[0], team))
}

/// Whether `address` is that of a private copy, or of the data that such a copy describes.
fn is_copy(tree: &Tree<'_>, address: Value) -> bool {
    let steps = ["fir.load", "fir.box_addr", "fir.rebox", "fir.unboxchar", "fir.convert"];
    match tree.definer(address) {
        Some(op) => steps.contains(&tree[op].name) && is_copy(tree, tree[op].operands[0]),
        None => tree.item_behind(address).is_some_and(|it| it.group == Group::Private),
    }
}

/// Whether a clause has given `task` a copy of `variable`.
fn has_copy(tree: &Tree<'_>, task: Op, variable: Op) -> bool {
    let name = tree[variable].text("uniq_name");
    let ops = &tree[tree.first_block(task)].ops;
    ops.iter().any(|&it| tree[it].name == DECLARE && tree[it].text("uniq_name") == name)
}

/// Whether we can write the steps that make and free a copy, from the type alone.
fn can_be_copied(ty: &str) -> bool {
    let layers = Layers::of(ty);
    let is_plain =
        !layers.is_described && !layers.owns_memory() && !layers.element.ends_with(",?>");
    ty.starts_with("!fir.ref<") && (layers.is_pointer || layers.is_allocatable || is_plain)
}

/// The address of a new descriptor, by which `variable` looks like an allocatable one.
fn as_allocatable(b: &mut Builder<'_, '_>, variable: Op) -> Value {
    let (whole, start) = (b.tree[variable].results[0], b.tree[variable].results[1]);
    let layers = Layers::of(b.tree.ty(whole));
    let ty = match layers.extents.len() {
        0 => format!("!fir.box<!fir.heap<{}>>", pointee(b.tree.ty(start))),
        rank => format!("!fir.box<!fir.heap<!fir.array<{}{}>>>", "?x".repeat(rank), layers.element),
    };
    let descriptor = if layers.is_described {
        // A private array is the address of a descriptor.
        let old = if b.tree.ty(whole).starts_with("!fir.ref<") { b.load(whole) } else { whole };
        redescribe(b, old, &ty)
    } else {
        let data = b.convert(start, &data_type(&ty));
        let (shape, mut lengths) = (b.tree.group(variable, SHAPE), b.tree.group(variable, LENGTHS));
        if !ty.contains(",?>") {
            lengths.clear();
        }
        b.describe(data, &shape, &lengths, &ty)
    };
    let address = b.alloca(&ty);
    b.store(descriptor, address);
    address
}

/// The data of the allocatable variable at `address`, as an address or descriptor of type `ty`.
fn contents(b: &mut Builder<'_, '_>, address: Value, ty: &str) -> Value {
    let descriptor = b.load(address);
    if !Layers::of(ty).is_described {
        let data = b.data(descriptor);
        return b.convert(data, ty);
    }
    if !ty.starts_with("!fir.ref<") {
        return redescribe(b, descriptor, ty);
    }
    let (descriptor, own) = (redescribe(b, descriptor, pointee(ty)), b.alloca(pointee(ty)));
    b.store(descriptor, own);
    own
}

/// A descriptor of type `ty`, with the data and bounds of `descriptor`.
fn redescribe(b: &mut Builder<'_, '_>, descriptor: Value, ty: &str) -> Value {
    let mut shift = Vec::new();
    if let rank @ 1.. = Layers::of(ty).extents.len() {
        let lower: Vec<_> = (0..rank).map(|it| b.bounds(descriptor, it)[0]).collect();
        shift.push(b.value("fir.shift", &lower, &format!("!fir.shift<{rank}>")));
    }
    let op = b.grouped("fir.rebox", &[vec![descriptor], shift, vec![]], &[], &[ty]);
    b.tree[op].results[0]
}

fn make_firstprivate(p: &mut Program<'_, '_>, task: Op, variable: Op) {
    let (name, mut address) = (p.fresh_name("firstprivate"), p.tree[variable].results[0]);
    let is_direct = can_be_copied(p.tree.ty(address));
    if !is_direct {
        let construct = p.tree.outermost_wrapper(task);
        address = as_allocatable(&mut p.tree.before(construct), variable);
    }
    let ty = p.tree.ty(address);
    define_privatizer(p, &name, ty, task);
    let (tree, symbol) = (&mut p.tree, format!("@{name}"));

    let earlier = argument_order(tree[task].name).take_while(|&it| it != Group::Private);
    let position = earlier.chain([Group::Private]).map(|it| tree.clause(task, it).len()).sum();
    let entry = tree.entry(task);
    let argument = tree.new_value(ty, Def::Argument(entry));
    tree[entry].arguments.insert(position, argument);
    tree.edit_clause(task, Group::Private, |items| items.push(address));
    let mut symbols = tree[task].list("private_syms");
    symbols.push(&symbol);
    tree.set_list(task, "private_syms", &symbols);

    let start = tree.first_block(task);
    let users = tree.inside(tree[start].owner);
    let declared = tree.ty(tree[variable].operands[0]);
    let mut b = tree.at_start(start);
    let own = if is_direct { argument } else { contents(&mut b, argument, declared) };
    let copy = b.redeclare(variable, own);
    tree.rename(&users, &tree.renaming(variable, copy));
}

fn define_privatizer<'a>(p: &mut Program<'_, 'a>, name: &str, ty: &'a str, cause: Op) {
    let layers = Layers::of(ty);
    let has_parts = layers.is_allocatable && (layers.is_polymorphic || layers.owns_memory());
    if has_parts {
        p.declare(DESTROY, ANY_DESCRIPTOR);
    }
    let tree = &mut p.tree;
    let attributes = [
        ("data_sharing_type", "#omp<data_sharing_type{type = firstprivate}>"),
        ("sym_name", &format!("\"{name}\"")),
        ("type", pointee(ty)),
    ];
    let op = tree.at_start(tree.entry(Tree::MODULE)).op("omp.private", &[], &attributes, &[]);
    tree[op].location = tree[cause].location;
    let [init, copy, free] = [2, 2, 1].map(|count| tree.add_region(op, &vec![ty; count]));

    let [from, to] = tree[copy].arguments[..] else { return };
    let mut b = tree.at_start(copy);
    b.copy_variable(to, from);
    b.op("omp.yield", &[to], &[], &[]);
    if !layers.is_allocatable {
        tree[op].regions = vec![vec![], vec![copy], vec![]];
        return;
    }

    let (own, mut b) = (tree[init].arguments[1], tree.at_start(init));
    let nothing = b.describe_nothing(pointee(ty));
    b.store(nothing, own);
    b.op("omp.yield", &[own], &[], &[]);

    let (own, mut b) = (tree[free].arguments[0], tree.at_start(free));
    let descriptor = b.load(own);
    if has_parts {
        let is_allocated = b.is_allocated(descriptor);
        let destroy = |b: &mut Builder<'_, '_>| {
            let any = b.convert(descriptor, ANY_DESCRIPTOR);
            b.op("fir.call", &[any], &[("callee", &format!("@{DESTROY}"))], &[]);
        };
        b.if_else(is_allocated, destroy, |_| {});
    }
    let data = b.data(descriptor);
    b.op("fir.freemem", &[data], &[], &[]);
    b.op("omp.yield", &[], &[], &[]);
}
