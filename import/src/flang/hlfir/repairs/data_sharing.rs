//! Applies OpenMP's rules to the variables that no clause copies, where flang departs from them.
//!
//! ```text
//! block; %k = declare; omp.task { USE %k }   =>   block; %k = declare; omp.task firstprivate(%k -> %own) { USE %own }
//! ```
//!
//! flang lets a task share the variables of a BLOCK, those that only an inner task uses, and those
//! that a task around it shares. It copies those of a host procedure. And it looks for a renamed
//! variable under its old name, so that any clause may miss it or take it for another.

use rustc_hash::FxHashMap;

use super::copies::{copy_behind, make_firstprivate, share};
use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::source::{Statement, split};
use crate::flang::hlfir::tree::{Op, Tree};
use crate::flang::hlfir::variables::{DECLARE, STORAGE};
use crate::flang::types::Layers;

const TASKS: &[&str] = &["omp.task", "omp.taskloop"];
const TEAMS: &[&str] = &["omp.parallel", "omp.teams"];

#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    Shared,
    Copied,
}

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    // The variable for which each declaration stands that is a copy no longer.
    let mut originals = FxHashMap::default();
    for construct in p.all(&[TASKS, TEAMS].concat()) {
        let Some(directive) = p.directive(construct) else { continue };
        let captured = p.tree.captured(construct);
        let mut declared = p.tree[p.tree.first_block(construct)].ops.clone();
        declared.retain(|&it| p.tree[it].name == DECLARE);

        for &inner in &declared {
            if p.tree.copied_by_code(inner).is_some_and(|it| it.1 == construct)
                && is_reduced_by_team(p, &directive, construct, inner)
            {
                let name = p.tree.source_name(inner);
                let message =
                    format!("flang applies `default` to `{name}`, of which a part is reduced");
                return Err(p.refuse(
                    construct,
                    message,
                    "list the private variables, and leave out `default`",
                ));
            }
            if let Some(item) = copy_behind(&p.tree, inner).filter(|it| it.construct == construct)
                && let Some(outer) = p.tree.original(construct, inner)
                && let outer = originals.get(&outer).copied().unwrap_or(outer)
                && is_implicit(p, &directive, construct, inner)
                && required(p, &directive, construct, outer) == Some(Sharing::Shared)
            {
                share(&mut p.tree, item);
                originals.insert(inner, outer);
            }
        }
        for variable in captured {
            let name = p.tree[variable].text("uniq_name");
            let outer = originals.get(&variable).copied().unwrap_or(variable);
            if declared.iter().all(|&it| p.tree[it].text("uniq_name") != name)
                && required(p, &directive, construct, outer) == Some(Sharing::Copied)
            {
                make_firstprivate(p, construct, variable);
            }
        }
    }
    Ok(())
}

/// Whether the copy `inner` may be flang's own choice, and not that of a loop's index.
fn is_implicit(p: &mut Program<'_, '_>, directive: &Statement, construct: Op, inner: Op) -> bool {
    let is_first = copy_behind(&p.tree, inner).is_some_and(|item| {
        let privatizer = p.symbol(p.tree[construct].list("private_syms")[item.position]);
        privatizer.is_some_and(|it| p.tree[it].text("data_sharing_type").contains("firstprivate"))
    });
    is_first
        || p.names(construct, &directive.items("shared"), inner)
        || is_reduced_by_team(p, directive, construct, inner)
}

/// flang does not count an array as listed for its reduced parts, and so applies `default` to it.
fn is_reduced_by_team(
    p: &mut Program<'_, '_>,
    directive: &Statement,
    construct: Op,
    variable: Op,
) -> bool {
    TEAMS.contains(&p.tree[construct].name)
        && p.names(construct, &copied_items(directive, &["reduction"]), variable)
        && !p.names(construct, &copied_items(directive, &["private"]), variable)
}

/// What `construct` must do with `variable`, if we can tell and no clause asks for a copy.
fn required(
    p: &mut Program<'_, '_>,
    directive: &Statement,
    construct: Op,
    variable: Op,
) -> Option<Sharing> {
    let by_default = match directive.items("default")[..] {
        ["shared"] => Some(Sharing::Shared),
        ["private" | "firstprivate"] if p.is_renamed(construct, variable) => Some(Sharing::Copied),
        [] if TASKS.contains(&p.tree[construct].name) => in_task(&p.tree, construct, variable),
        _ => None,
    };
    if is_reduced_by_team(p, directive, construct, variable) {
        Some(Sharing::Shared)
    } else if p.names(construct, &copied_items(directive, &["private", "reduction"]), variable) {
        None
    } else if p.names(construct, &directive.items("shared"), variable) {
        Some(Sharing::Shared)
    } else {
        by_default
    }
}

/// The names in `linear` and in the clauses that end in one of `words`, without modifiers, steps and
/// subscripts.
pub fn copied_items<'s>(directive: &'s Statement, words: &[&str]) -> Vec<&'s str> {
    let lists = words.iter().flat_map(|word| directive.arguments(word));
    let lists = lists.filter_map(|list| split(list, ':').pop());
    let linear = directive.arguments("linear").into_iter().map(|list| split(list, ':')[0]);
    let items = lists.chain(linear).flat_map(|list| split(list, ','));
    items.map(|item| item.split('(').next().unwrap_or(item)).collect()
}

/// A task shares only what its whole team does.
fn in_task(tree: &Tree<'_>, task: Op, variable: Op) -> Option<Sharing> {
    let starts_team = |&it: &Op| TEAMS.contains(&tree[it].name) || tree[it].name == "omp.target";
    let team = tree.ancestors(task).find(starts_team);
    if team.is_some_and(|team| !tree.is_within(tree[variable].results[0], team)) {
        return Some(Sharing::Shared);
    }
    let address = tree[variable].operands[0];
    let address =
        tree.made_by(address, "fir.volatile_cast").map_or(address, |it| tree[it].operands[0]);
    let storage = tree.group(variable, STORAGE).first().copied().unwrap_or(address);
    if copy_behind(tree, variable).is_some()
        || tree.made_by(address, "fir.alloca").is_some()
        || is_plain_dummy(tree, variable)
    {
        Some(Sharing::Copied)
    } else if tree.made_by(storage, "fir.address_of").is_some() || tree.is(variable, "host_assoc") {
        Some(Sharing::Shared)
    } else {
        None
    }
}

/// Whether `variable` is a dummy argument whose type and size are known.
fn is_plain_dummy(tree: &Tree<'_>, variable: Op) -> bool {
    let layers = Layers::of(tree.ty(tree[variable].results[0]));
    tree[variable].get("dummy_arg_no").is_some()
        && !tree.is_assumed_size(variable)
        && !layers.is_polymorphic
        && (layers.is_intrinsic() || layers.is_derived() || layers.element.contains("char<"))
}
