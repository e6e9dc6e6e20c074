//! Keeps the iterations of a DO CONCURRENT apart, when flang has made an OpenMP loop of it.
//!
//! ```text
//! omp.loop_nest %i { t = f(%i); a(%i) = t }   =>   omp.loop_nest %i { mark t; t = f(%i); a(%i) = t }
//! ```
//!
//! Every iteration may use a variable as a temporary without saying so, and flang shares it. A
//! scalar is marked, so that `iteration-scalars` gives each thread a copy. If two iterations may
//! write one part of anything else, and the loop may read that variable, it runs on one thread.

use rustc_hash::{FxHashMap, FxHashSet};

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::{Op, Tree, Value};
use crate::flang::hlfir::variables::DECLARE;
use crate::flang::marks::SCALAR;
use crate::flang::types::Layers;
use crate::mlir::omp::Group;

/// Among the groups of operands of an `hlfir.designate`.
const SUBSCRIPTS: usize = 2;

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

    let changed = places.iter().map(|it| it.variable).collect();
    let body = Body { tree: &p.tree, nest, changed };
    if !shared.iter().all(|(&it, places)| body.are_apart(places) || body.only_sets(it)) {
        let never = p.tree.before(team).int(0, "i1");
        p.tree.edit_clause(team, Group::If, |condition| *condition = vec![never]);
    }
}

/// A variable, or a part of it.
struct Place {
    /// Never an ASSOCIATE name, but what that stands for.
    variable: Op,
    is_behind_pointer: bool,
    /// From left to right, after the last pointer. `None` stands for a triplet.
    subscripts: Vec<Option<Value>>,
}

impl Place {
    fn of(tree: &Tree<'_>, mut value: Value) -> Option<Self> {
        let (mut variable, mut is_behind_pointer) = (None, false);
        let mut subscripts = Vec::new();
        while tree.variable_of(value).is_some() {
            let op = tree.definer(value)?;
            match tree[op].name {
                DECLARE => variable = Some(op),
                "fir.load" => is_behind_pointer |= Layers::of(tree.ty(value)).is_pointer,
                "hlfir.designate" if !is_behind_pointer => {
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
        Some(Self { variable: variable?, is_behind_pointer, subscripts })
    }

    /// Whether each thread has it to itself, or none can change it.
    fn is_own(&self, tree: &Tree<'_>, team: Op) -> bool {
        let is_constant = ["parameter", "intent_in"].iter().any(|it| tree.is(self.variable, it));
        !self.is_behind_pointer
            && (is_constant || tree.is_within(tree[self.variable].results[0], team))
    }
}

struct Body<'t, 'a> {
    tree: &'t Tree<'a>,
    nest: Op,
    /// The variables that it may write.
    changed: FxHashSet<Op>,
}

impl Body<'_, '_> {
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
