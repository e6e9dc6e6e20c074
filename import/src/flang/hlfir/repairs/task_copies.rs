//! Makes variables that the team does not share firstprivate in a task, where flang overlooks them:
//! those of a BLOCK, and those that only an inner task uses.
//!
//! ```text
//! block; %k = declare; omp.task { USE %k }   =>   block; %k = declare; omp.task firstprivate(%k -> %own) { USE %own }
//! ```

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Def, Op, Tree};
use crate::flang::hlfir::variables::DECLARE;
use crate::flang::marks::block_variable;
use crate::flang::types::{Layers, pointee};
use crate::mlir::omp::{Group, argument_order};

const TASKS: &[&str] = &["omp.task", "omp.taskloop"];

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
        variables.retain(|&it| !directive.items("shared").contains(&p.tree.source_name(it)));
        for variable in variables {
            if can_be_copied(p.tree.ty(p.tree[variable].results[0])) {
                make_firstprivate(p, task, variable);
            } else {
                // The task then reads the variable before its creator can change or free it.
                let never = p.tree.before(task).int(0, "i1");
                p.tree.edit_clause(task, Group::If, |condition| *condition = vec![never]);
            }
        }
    }
    Ok(())
}

fn is_overlooked(tree: &Tree<'_>, task: Op, variable: Op) -> bool {
    let name = tree[variable].string("uniq_name");
    // `F` starts the scope of a procedure. A clause may know a module's variable by another name.
    let is_for_inner_task = || {
        name.contains('F') && tree.find(task, TASKS).iter().any(|&it| has_copy(tree, it, variable))
    };
    !has_copy(tree, task, variable) && (block_variable(name).is_some() || is_for_inner_task())
}

/// Whether `variable` is a local one or a private copy, declared within the team of `task`.
fn is_threads_own(tree: &Tree<'_>, task: Op, variable: Op) -> bool {
    let starts_team =
        |&it: &Op| matches!(tree[it].name, "omp.parallel" | "omp.teams" | "omp.target");
    let (team, address) = (tree.ancestors(task).find(starts_team), tree[variable].operands[0]);
    let is_copy = tree.item_behind(address).is_some_and(|it| it.group == Group::Private);
    (is_copy || tree.made_by(address, "fir.alloca").is_some())
        && team.is_none_or(|team| tree.is_within(tree[variable].results[0], team))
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
        !layers.is_polymorphic && !layers.owns_memory() && !layers.element.ends_with(",?>");
    ty.starts_with("!fir.ref<") && (layers.is_pointer || is_plain)
}

fn make_firstprivate(p: &mut Program<'_, '_>, task: Op, variable: Op) {
    let (name, address) = (p.fresh_name("firstprivate"), p.tree[variable].results[0]);
    let (tree, symbol) = (&mut p.tree, format!("@{name}"));
    let ty = tree.ty(address);
    define_privatizer(tree, &name, ty, task);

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
    let copy = tree.at_start(start).redeclare(variable, argument);
    tree.rename(&users, &tree.renaming(variable, copy));
}

fn define_privatizer<'a>(tree: &mut Tree<'a>, name: &str, ty: &'a str, cause: Op) {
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
    if !Layers::of(ty).is_allocatable {
        tree[op].regions = vec![vec![], vec![copy], vec![]];
        return;
    }

    let (own, mut b) = (tree[init].arguments[1], tree.at_start(init));
    let nothing = b.describe_nothing(pointee(ty));
    b.store(nothing, own);
    b.op("omp.yield", &[own], &[], &[]);

    let (own, mut b) = (tree[free].arguments[0], tree.at_start(free));
    let descriptor = b.load(own);
    let data = b.data(descriptor);
    b.op("fir.freemem", &[data], &[], &[]);
    b.op("omp.yield", &[], &[], &[]);
}
