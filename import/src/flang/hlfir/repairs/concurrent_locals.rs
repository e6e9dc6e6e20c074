//! Keeps the iterations of a DO CONCURRENT apart, when flang has made an OpenMP loop of it.
//!
//! ```text
//! omp.loop_nest %i { t = f(%i); a(%i) = t }   =>   omp.loop_nest %i { mark t; t = f(%i); a(%i) = t }
//! ```
//!
//! Every iteration may use a variable as a temporary without saying so, and flang shares it. A
//! scalar is marked, so that `iteration-scalars` gives each thread a copy. If two iterations may
//! write one part of anything else, and the loop may read that variable, it runs on one thread.
//! So it does if it may write one place under two names, or reads a NAMELIST group.

use rustc_hash::{FxHashMap, FxHashSet};

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Tree, Value};
use crate::flang::hlfir::variables::{DECLARE, STORAGE};
use crate::flang::marks::SCALAR;
use crate::flang::types::Layers;
use crate::mlir::omp::Group;

/// Among the groups of operands of an `hlfir.designate`.
const SUBSCRIPTS: usize = 2;

/// It finds its variables in a table, so its arguments do not show what it writes.
const NAMELIST_INPUT: &str = "@_FortranAioInputNamelist";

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
    let places = p.tree.inside(nest).into_iter().flat_map(|op| written(p, op));
    let places: Vec<Place> = places.filter_map(|it| Place::of(&p.tree, it)).collect();
    let first = p.tree[p.tree.entry(nest)].ops[0];
    let changed: FxHashSet<Op> = places.iter().map(|it| it.variable).collect();

    let body = Body { tree: &p.tree, nest, changed: &changed };
    if body.reads_namelist() || body.has_aliases(&places, team) {
        return use_one_thread(&mut p.tree, team);
    }

    let mut marked = FxHashSet::default();
    let mut shared: FxHashMap<Op, Vec<&Place>> = FxHashMap::default();
    for place in &places {
        let address = p.tree[place.variable].results[0];
        match p.tree.scalar_type(place.variable) {
            _ if place.is_own(&p.tree, team) => {}
            Some(ty) if marked.insert(address) => p.mark(first, &format!("{SCALAR}{ty}"), address),
            Some(_) => {}
            None => shared.entry(place.variable).or_default().push(place),
        }
    }

    let body = Body { tree: &p.tree, nest, changed: &changed };
    if !shared.iter().all(|(&it, places)| body.are_apart(places) || body.only_sets(it)) {
        use_one_thread(&mut p.tree, team);
    }
}

fn use_one_thread(tree: &mut Tree<'_>, team: Op) {
    let never = tree.before(team).int(0, "i1");
    tree.edit_clause(team, Group::If, |condition| *condition = vec![never]);
}

/// A variable, or a part of it.
struct Place {
    /// Never an ASSOCIATE name, but what that stands for.
    variable: Op,
    /// The address of the last pointer on the way to it.
    pointer: Option<Value>,
    /// From left to right, after the last pointer. `None` stands for a triplet.
    subscripts: Vec<Option<Value>>,
}

impl Place {
    fn of(tree: &Tree<'_>, mut value: Value) -> Option<Self> {
        let (mut variable, mut pointer) = (None, None);
        let mut subscripts = Vec::new();
        while tree.variable_of(value).is_some() {
            let op = tree.definer(value)?;
            match tree[op].name {
                DECLARE => variable = Some(op),
                "fir.load" if pointer.is_none() && Layers::of(tree.ty(value)).is_pointer => {
                    pointer = Some(tree[op].operands[0]);
                }
                "hlfir.designate" if pointer.is_none() => {
                    let mut operands = tree.group(op, SUBSCRIPTS).into_iter();
                    let own = tree[op].list("is_triplet").into_iter().map(|it| match it {
                        "true" => operands.nth(2).and(None),
                        _ => operands.next(),
                    });
                    subscripts.splice(..0, own);
                }
                _ => {}
            }
            value = tree[op].operands[0];
        }
        Some(Self { variable: variable?, pointer, subscripts })
    }

    /// Whether each thread has it to itself, or none can change it.
    fn is_own(&self, tree: &Tree<'_>, team: Op) -> bool {
        let is_constant = ["parameter", "intent_in"].iter().any(|it| tree.is(self.variable, it));
        self.pointer.is_none()
            && (is_constant || tree.is_within(tree[self.variable].results[0], team))
    }
}

struct Body<'t, 'a> {
    tree: &'t Tree<'a>,
    nest: Op,
    /// The variables that it may write.
    changed: &'t FxHashSet<Op>,
}

impl Body<'_, '_> {
    fn reads_namelist(&self) -> bool {
        let calls = self.tree.find(self.nest, &["fir.call"]);
        calls.iter().any(|&it| self.tree[it].text("callee") == NAMELIST_INPUT)
    }

    /// Whether two of `places` may be the same memory, though their subscripts cannot be compared.
    fn has_aliases(&self, places: &[Place], team: Op) -> bool {
        let tree = self.tree;
        let shared = || places.iter().filter(|it| !it.is_own(tree, team));

        let pointers: Vec<Value> = places.iter().filter_map(|it| it.pointer).collect();
        let is_same = |it| self.are_equal(it, pointers[0]);
        let is_target = |it: &Place| it.pointer.is_none() && tree.is(it.variable, "target");
        let is_moved =
            |it: &Place| it.pointer.is_none() && pointers.contains(&tree[it.variable].results[0]);
        let pointers_meet = !pointers.is_empty()
            && (!pointers.iter().copied().all(is_same)
                || shared().any(is_target)
                || places.iter().any(is_moved));

        let mut first_names = FxHashMap::default();
        let is_second_name = |it: &Place| {
            let is_equivalenced = tree.ty(tree[it.variable].results[0]).starts_with("!fir.ptr<");
            let storage = tree.group(it.variable, STORAGE);
            is_equivalenced && *first_names.entry(storage).or_insert(it.variable) != it.variable
        };
        // A dummy argument that is a target may be any other target.
        let targets = || shared().filter(|it| is_target(it)).map(|it| it.variable);
        let is_dummy = |&variable: &Op| tree.definer(tree[variable].operands[0]).is_none();
        let targets_meet =
            targets().find(is_dummy).is_some_and(|dummy| targets().any(|it| it != dummy));
        pointers_meet || targets_meet || shared().any(is_second_name)
    }

    /// Whether no two iterations meet at `places`: each index decides a subscript that all share.
    fn are_apart(&self, places: &[&Place]) -> bool {
        let is_shared = |position: usize, subscript| {
            let mut others = places.iter().map(|it| it.subscripts.get(position).copied().flatten());
            others.all(|other| other.is_some_and(|it| self.are_equal(it, subscript)))
        };
        self.tree[self.tree.entry(self.nest)].arguments.iter().all(|&index| {
            places[0].subscripts.iter().enumerate().any(|(position, subscript)| {
                subscript.is_some_and(|it| self.follows(it, index) && is_shared(position, it))
            })
        })
    }

    /// Whether `value` differs whenever `index` does.
    fn follows(&self, value: Value, index: Value) -> bool {
        let tree = self.tree;
        let Some(op) = tree.definer(value) else { return value == index };
        let is_factor = |it| {
            let constant = tree.made_by(it, "arith.constant");
            constant.is_some_and(|it| !tree[it].text("value").starts_with("0 "))
        };
        match (tree[op].name, &tree[op].operands[..]) {
            ("fir.convert" | "hlfir.no_reassoc", &[it]) => self.follows(it, index),
            ("arith.addi" | "arith.subi", &[a, b]) => {
                self.follows(a, index) && self.is_invariant(b)
                    || self.is_invariant(a) && self.follows(b, index)
            }
            ("arith.muli", &[a, b]) => {
                self.follows(a, index) && is_factor(b) || is_factor(a) && self.follows(b, index)
            }
            // flang starts the body by storing each index in its variable.
            ("fir.load", &[address]) => tree[tree.entry(self.nest)].ops.iter().any(|&it| {
                let (name, operands) = (tree[it].name, &tree[it].operands);
                name == "fir.store"
                    && operands[1] == address
                    && tree
                        .made_by(operands[0], "fir.convert")
                        .is_some_and(|it| tree[it].operands[0] == index)
            }),
            _ => false,
        }
    }

    fn is_invariant(&self, value: Value) -> bool {
        let tree = self.tree;
        if !tree.is_within(value, self.nest) {
            return true;
        }
        let Some(op) = tree.definer(value) else { return false };
        let gives_the_same = match tree[op].name {
            "fir.load" => Place::of(tree, tree[op].operands[0])
                .is_some_and(|it| !self.changed.contains(&it.variable)),
            "fir.convert" | "fir.box_dims" | "hlfir.designate" | "hlfir.no_reassoc" => true,
            name => name.starts_with("arith."),
        };
        gives_the_same && tree[op].operands.iter().all(|&it| self.is_invariant(it))
    }

    /// Whether both are computed in the same way.
    fn are_equal(&self, a: Value, b: Value) -> bool {
        let tree = self.tree;
        let (Some(x), Some(y)) = (tree.definer(a), tree.definer(b)) else { return a == b };
        let (x, y) = (&tree[x], &tree[y]);
        a == b
            || (x.name, &x.attributes, x.operands.len())
                == (y.name, &y.attributes, y.operands.len())
                && x.results.len() == 1
                && x.operands.iter().zip(&y.operands).all(|(&a, &b)| self.are_equal(a, b))
    }

    /// Whether the loop assigns numbers to `variable`, and cannot read it under any name.
    fn only_sets(&self, variable: Op) -> bool {
        let tree = self.tree;
        let is_part = |it| Place::of(tree, it).is_some_and(|it| it.variable == variable);
        let address = tree[variable].results[0];
        let (layers, is_equivalenced) =
            (Layers::of(tree.ty(address)), tree.ty(address).starts_with("!fir.ptr<"));
        let has_one_name = !(layers.is_pointer || is_equivalenced || tree.is(variable, "target"));
        let cannot_read = |op: Op| match (tree[op].name, &tree[op].operands[..]) {
            ("hlfir.assign", &[value, _]) if tree[op].get("realloc").is_none() => !is_part(value),
            ("fir.call" | "fir.dispatch", _) => tree[op].text("callee").contains(SCALAR),
            (_, operands) => {
                tree[op].results.first().is_some_and(|&it| is_part(it))
                    || !operands.iter().any(|&it| is_part(it))
            }
        };
        layers.is_intrinsic() && has_one_name && tree.inside(self.nest).into_iter().all(cannot_read)
    }
}

/// The places that `op` may write.
fn written(p: &Program<'_, '_>, op: Op) -> Vec<Value> {
    let (tree, operands) = (&p.tree, &p.tree[op].operands);
    match tree[op].name {
        "hlfir.assign" | "fir.store" => vec![operands[1]],
        "hlfir.copy_out" => operands[2..].to_vec(),
        "hlfir.region_assign" => {
            let target = tree.find(op, &["hlfir.yield"]).pop();
            target.map_or_else(Vec::new, |it| tree[it].operands.clone())
        }
        "fir.call" | "fir.dispatch" if may_change_arguments(tree, op) => {
            let read_only =
                p.symbol(tree[op].text("callee")).map_or_else(Vec::new, |it| intent_in(tree, it));
            let changed = operands.iter().enumerate().filter(|it| !read_only.contains(&it.0));
            changed.map(|it| *it.1).collect()
        }
        _ => Vec::new(),
    }
}

/// A pure function changes no argument. A subroutine may, and so may a statement for which flang's
/// runtime returns a status.
fn may_change_arguments(tree: &Tree<'_>, call: Op) -> bool {
    let is_any = |names: &[&str]| {
        let name = tree[call].text("callee").strip_prefix("@_FortranA");
        name.is_some_and(|name| names.iter().any(|it| name.starts_with(it)))
    };
    tree[call].results.is_empty()
        || is_any(&["io", "Allocatable", "Pointer", "MoveAlloc"])
            && !is_any(&["ioOutput", "PointerIsAssociated"])
}

/// The positions of the arguments that `function` is known not to change.
fn intent_in(tree: &Tree<'_>, function: Op) -> Vec<usize> {
    let dummies = tree.find(function, &[DECLARE]).into_iter();
    let numbers = dummies
        .filter(|&it| tree.is(it, "intent_in"))
        .filter_map(|it| tree[it].get("dummy_arg_no"));
    numbers.filter_map(|number| number.int::<usize>().ok()?.checked_sub(1)).collect()
}
