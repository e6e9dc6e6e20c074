//! Keeps the iterations of a DO CONCURRENT apart, when flang has made an OpenMP loop of it.
//!
//! ```text
//! omp.loop_nest %i { t = f(%i); a(%i) = t }   =>   omp.loop_nest %i { mark t; t = f(%i); a(%i) = t }
//! ```
//!
//! Every iteration may use a variable as a temporary without saying so, and flang shares it. A
//! scalar is marked, so that `iteration-scalars` gives each thread a copy. If the loop may write
//! anything else at a place that does not depend on all its indices, it runs on one thread.

use rustc_hash::{FxHashMap, FxHashSet};

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Tree, Value};
use crate::flang::marks::SCALAR;
use crate::mlir::omp::Group;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for nest in p.all(&["omp.loop_nest"]) {
        // A loop that the user has written for OpenMP counts in integers.
        let is_mapped = p.tree.ty(p.tree[nest].operands[0]) == "index";
        let team = p.tree.ancestors(nest).find(|&it| p.tree[it].name == "omp.parallel");
        if let (true, Some(team)) = (is_mapped, team) {
            separate(p, nest, team);
        }
    }
    Ok(())
}

fn separate(p: &mut Program<'_, '_>, nest: Op, team: Op) {
    let entry = p.tree.entry(nest);
    let (first, indices) = (p.tree[entry].ops[0], p.tree[entry].arguments.clone());
    // One bit for each index on which a value, or what a variable holds, depends.
    let mut depends: FxHashMap<Value, u64> =
        indices.iter().copied().zip((0..64).map(|it| 1 << it)).collect();
    let every_index: u64 = depends.values().sum();
    let (mut marked, mut may_collide) = (FxHashSet::default(), false);

    for op in p.tree.inside(nest) {
        let bits = |value: &Value| depends.get(value).copied().unwrap_or(0);
        let of_operands = p.tree[op].operands.iter().map(bits).fold(0, |all, it| all | it);
        let mut dependent = p.tree[op].results.clone();
        for place in written(p, op) {
            let Some(variable) = p.tree.variable_of(place) else { continue };
            let address = p.tree[variable].results[0];
            let scalar = p.tree.scalar_type(variable);
            if scalar.is_some() {
                dependent.push(address);
            }
            match scalar {
                _ if is_own(&p.tree, variable, team) => {}
                Some(ty) if marked.insert(variable) => {
                    p.mark(first, &format!("{SCALAR}{ty}"), address)
                }
                Some(_) => {}
                None => may_collide |= bits(&place) != every_index,
            }
        }
        depends.extend(dependent.into_iter().map(|value| (value, of_operands)));
    }
    if may_collide {
        let never = p.tree.before(team).int(0, "i1");
        p.tree.edit_clause(team, Group::If, |condition| *condition = vec![never]);
    }
}

/// Whether each thread has `variable` to itself, or none can change it.
fn is_own(tree: &Tree<'_>, variable: Op, team: Op) -> bool {
    let is_associate =
        tree.variable_of(tree[variable].operands[0]).is_some_and(|it| !is_own(tree, it, team));
    tree.is_within(tree[variable].results[0], team) && !is_associate
        || tree.is(variable, "parameter")
        || tree.is(variable, "intent_in")
}

/// The places that `op` may write. A pure function changes no argument, and a subroutine may.
fn written(p: &Program<'_, '_>, op: Op) -> Vec<Value> {
    let (tree, operands) = (&p.tree, &p.tree[op].operands);
    match tree[op].name {
        "hlfir.assign" | "fir.store" => vec![operands[1]],
        "hlfir.region_assign" => {
            let target = tree[op].regions[1].iter().flat_map(|&block| tree[block].ops.last());
            target.filter_map(|&end| tree[end].operands.first().copied()).collect()
        }
        "fir.call" if tree[op].results.is_empty() => {
            let read_only =
                p.symbol(tree[op].text("callee")).map_or_else(Vec::new, |it| intent_in(tree, it));
            let changed = operands.iter().enumerate().filter(|it| !read_only.contains(&it.0));
            changed.map(|it| *it.1).collect()
        }
        _ => Vec::new(),
    }
}

/// The positions of the arguments that `function` is known not to change.
fn intent_in(tree: &Tree<'_>, function: Op) -> Vec<usize> {
    let dummies = tree.find(function, &["hlfir.declare"]).into_iter();
    let numbers = dummies
        .filter(|&it| tree.is(it, "intent_in"))
        .filter_map(|it| tree[it].get("dummy_arg_no"));
    numbers.filter_map(|number| number.int::<usize>().ok()?.checked_sub(1)).collect()
}
