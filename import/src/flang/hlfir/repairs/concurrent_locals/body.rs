//! What the body of a DO CONCURRENT reads and writes, and in which order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::places::{Place, Relation, are_equal, is_arithmetic, read, written};
use crate::flang::hlfir::repairs::program::Program;
use crate::flang::hlfir::tree::{Op, Tree, Value};
use crate::flang::hlfir::variables::STORAGE;
use crate::flang::types::Layers;

/// It finds its variables in a table, so its arguments do not show what it writes.
const NAMELIST_INPUT: &str = "@_FortranAioInputNamelist";

pub struct Body<'a> {
    pub nest: Op,
    pub team: Op,
    pub writes: Vec<Place<'a>>,
    pub reads_namelist: bool,
    reads: Vec<Place<'a>>,
    /// The calls that may read what they are not passed.
    calls: Vec<Op>,
    /// Of each operation, in the order of the text.
    positions: FxHashMap<Op, usize>,
    has_branches: bool,
    /// The variables that it may write.
    changed: FxHashSet<Op>,
    /// Whether it may change a pointer or an allocation that its threads share.
    pub moves_data: bool,
}

impl<'a> Body<'a> {
    pub fn of(p: &Program<'_, 'a>, nest: Op, team: Op) -> Self {
        let (tree, ops) = (&p.tree, p.tree.inside(nest));
        let (mut writes, mut reads) = (Vec::new(), Vec::new());
        for &op in &ops {
            writes.extend(written(p, op).into_iter().filter_map(|it| Place::of(tree, op, it)));
            reads.extend(read(tree, op).into_iter().filter_map(|it| Place::of(tree, op, it)));
        }
        let mut calls = tree.find(nest, &["fir.call", "fir.dispatch"]);
        let reads_namelist = calls.iter().any(|&it| tree[it].text("callee") == NAMELIST_INPUT);
        calls.retain(|&it| {
            let callee = tree[it].text("callee");
            callee.ends_with("Namelist")
                || !(callee.starts_with("@_Fortran") || callee.starts_with("@llvm."))
        });
        let has_branches = ops
            .iter()
            .chain([&nest])
            .flat_map(|&op| &tree[op].regions)
            .any(|blocks| blocks.len() > 1);
        Self {
            nest,
            team,
            reads_namelist,
            reads,
            calls,
            has_branches,
            changed: writes.iter().map(|it| it.variable).collect(),
            moves_data: writes.iter().any(|it| !it.is_own(tree, team) && !it.is_data(tree)),
            positions: ops.into_iter().zip(0..).collect(),
            writes,
        }
    }

    /// Whether only the name of `scalar` leads to it, so that a copy can take its place.
    pub fn has_one_name(&self, p: &Program<'_, '_>, scalar: &Place<'_>) -> bool {
        let (tree, variable) = (&p.tree, scalar.variable);
        let is_global = !tree[variable].string("uniq_name").contains('F')
            || !tree.group(variable, STORAGE).is_empty()
            || tree.is(variable, "target");
        let is_hosts = tree.is(variable, "internal_assoc")
            || tree.is(variable, "host_assoc")
            || tree.made_by(tree[variable].operands[0], "fir.address_of").is_some();
        let may_see = |&call: &Op| {
            let callee = p.symbol(tree[call].text("callee"));
            is_global
                || is_hosts && callee.is_none_or(|it| tree[it].get("fir.host_symbol").is_some())
        };
        let mut accesses = self.reads.iter().chain(&self.writes);
        !self.calls.iter().any(|it| may_see(it) && self.may_follow(tree, *it, scalar.op))
            && !accesses.any(|it| matches!(scalar.relation(tree, it), Relation::Unknown))
    }

    /// Whether an iteration may depend on finding there what it has written to `place`.
    pub fn may_read_back(&self, tree: &Tree<'_>, place: &Place<'_>) -> bool {
        let reads =
            self.reads.iter().filter(|it| !matches!(place.relation(tree, it), Relation::Distinct));
        let mut readers = reads.map(|it| it.op).chain(self.calls.iter().copied());
        !place.is_plainly_assigned(tree)
            || !place.is_data(tree)
            || readers.any(|it| self.may_follow(tree, it, place.op))
    }

    /// Whether `later` may run after `earlier` within one iteration.
    fn may_follow(&self, tree: &Tree<'_>, later: Op, earlier: Op) -> bool {
        let mut around = tree.ancestors(earlier).take_while(|&it| it != self.nest);
        self.has_branches
            || self.positions[&later] > self.positions[&earlier]
            || around
                .any(|it| tree[it].name != "fir.if" && tree.ancestors(later).any(|op| op == it))
    }

    /// Whether the pointer that leads to `place`, if any, is the same in every iteration.
    pub fn is_fixed(&self, tree: &Tree<'_>, place: &Place<'_>) -> bool {
        let is_moved = |pointer| {
            let holder = tree.variable_of(pointer);
            self.writes.iter().any(|it| Some(it.variable) == holder && !it.is_data(tree))
        };
        place.pointer.is_none_or(|it| self.is_invariant(tree, it) && !is_moved(it))
    }

    /// Whether no two iterations meet at these parts of one array: each index decides a subscript
    /// that both have.
    pub fn are_apart(&self, tree: &Tree<'_>, one: &Place<'_>, other: &Place<'_>) -> bool {
        tree[tree.entry(self.nest)].arguments.iter().all(|&index| {
            let pairs = one.subscripts.iter().zip(&other.subscripts);
            let mut pairs = pairs.filter_map(|(a, b)| a.zip(*b));
            pairs.any(|(a, b)| self.follows(tree, a, index) && are_equal(tree, a, b))
        })
    }

    /// Whether `value` differs whenever `index` does.
    fn follows(&self, tree: &Tree<'_>, value: Value, index: Value) -> bool {
        let Some(op) = tree.definer(value) else { return value == index };
        let follows = |it| self.follows(tree, it, index);
        let is_factor = |it| {
            let constant = tree.made_by(it, "arith.constant");
            constant.is_some_and(|it| !tree[it].text("value").starts_with("0 "))
        };
        match (tree[op].name, &tree[op].operands[..]) {
            ("fir.convert" | "hlfir.no_reassoc", &[it]) => is_integer(tree, it) && follows(it),
            ("arith.addi" | "arith.subi", &[a, b]) => {
                follows(a) && self.is_invariant(tree, b) || self.is_invariant(tree, a) && follows(b)
            }
            ("arith.muli", &[a, b]) => follows(a) && is_factor(b) || is_factor(a) && follows(b),
            _ => self.stored_value(tree, op).is_some_and(follows),
        }
    }

    /// What `load` gets, if it reads an index, or a scalar that every iteration sets just once before.
    pub fn stored_value(&self, tree: &Tree<'_>, load: Op) -> Option<Value> {
        let ("fir.load", &[address]) = (tree[load].name, &tree[load].operands[..]) else {
            return None;
        };
        let variable = tree.declaration(address).filter(|&it| tree.scalar_type(it).is_some())?;
        let mut writes = self.writes.iter().filter(|it| it.variable == variable);
        let (Some(&Place { op, .. }), None) = (writes.next(), writes.next()) else { return None };
        let is_certain = matches!(tree[op].name, "hlfir.assign" | "fir.store")
            && tree[op].parent == Some(tree.entry(self.nest))
            && self.positions.get(&load).is_some_and(|&it| self.positions[&op] < it);
        is_certain.then(|| tree[op].operands[0])
    }

    pub fn is_invariant(&self, tree: &Tree<'_>, value: Value) -> bool {
        if !tree.is_within(value, self.nest) {
            return true;
        }
        let Some(op) = tree.definer(value) else { return false };
        let gives_the_same = match tree[op].name {
            "fir.load" => Place::of(tree, op, tree[op].operands[0]).is_some_and(|it| {
                let is_descriptor = Layers::of(tree.ty(value)).is_described;
                !self.changed.contains(&it.variable)
                    || is_descriptor && !self.moves_data && !it.is_own(tree, self.team)
            }),
            "fir.box_dims" | "hlfir.designate" => true,
            name => is_arithmetic(name),
        };
        gives_the_same && tree[op].operands.iter().all(|&it| self.is_invariant(tree, it))
    }
}

pub fn is_integer(tree: &Tree<'_>, value: Value) -> bool {
    tree.ty(value).starts_with('i')
}
