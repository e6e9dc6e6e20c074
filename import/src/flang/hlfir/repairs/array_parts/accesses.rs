//! Sends each access to the copy of the part in which it lies, or else to the original.

use super::Section;
use crate::flang::hlfir::build::{Builder, Predicate};
use crate::flang::hlfir::tree::{Op, Renaming, Tree, Value};
use crate::flang::hlfir::variables::SUBSCRIPTS;

/// The operations of `construct` that use one of the `copies`, or the descriptor that it holds.
pub fn users(tree: &Tree<'_>, construct: Op, copies: &[Op]) -> Vec<Op> {
    let is_whole = |&value: &Value| {
        let value = tree.made_by(value, "fir.load").map_or(value, |load| tree[load].operands[0]);
        tree.declaration(value).is_some_and(|it| copies.contains(&it))
    };
    let mut users = tree.inside(construct);
    users.retain(|&op| tree[op].name != "fir.load" && tree[op].operands.iter().any(is_whole));
    users
}

/// Whether `op` selects an element or a section.
pub fn has_subscripts(tree: &Tree<'_>, op: Op) -> bool {
    tree[op].name == "hlfir.designate"
        && tree[op].get("component").is_none()
        && !tree.group(op, SUBSCRIPTS).is_empty()
}

/// The dimensions in which `construct` assigns through one of the `accesses` up to the array's end.
pub fn assigned_to_end(tree: &Tree<'_>, construct: Op, accesses: &[Op]) -> Vec<usize> {
    // flang computes that end from the descriptor, as `lower + extent - 1`.
    let is_end = |value: Value| {
        let sum =
            tree.made_by(tree[tree.made_by(value, "arith.subi")?].operands[0], "arith.addi")?;
        tree.made_by(tree[sum].operands[1], "fir.box_dims")
    };
    let assignments = tree.find(construct, &["hlfir.assign"]).into_iter();
    let targets = assignments.filter_map(|it| tree.definer(tree[it].operands[1]));
    let mut found = Vec::new();
    for access in targets.filter(|it| accesses.contains(it)) {
        for (dimension, given) in dimensions(tree, access).into_iter().enumerate() {
            found.extend(given.get(1).and_then(|&it| is_end(it)).map(|_| dimension));
        }
    }
    found
}

/// The subscript or the triplet of `access` in each dimension.
fn dimensions(tree: &Tree<'_>, access: Op) -> Vec<Vec<Value>> {
    let mut subscripts = tree.group(access, SUBSCRIPTS).into_iter();
    let counts =
        tree[access].list("is_triplet").into_iter().map(|it| if it == "true" { 3 } else { 1 });
    counts.map(|count| subscripts.by_ref().take(count).collect()).collect()
}

/// One of the `accesses` that may select from several of the `sections` at once.
pub fn spanning(tree: &Tree<'_>, accesses: &[Op], sections: &[Section]) -> Option<Op> {
    let agree = |one: Option<Value>, other: Option<Value>| match one.zip(other) {
        Some((one, other)) => are_alike(tree, one, other),
        None => one == other,
    };
    let is_common = |dimension: usize| {
        let [low, high] = sections[0][dimension];
        sections.iter().all(|it| agree(it[dimension][0], low) && agree(it[dimension][1], high))
    };
    let is = |limit: Option<Value>, it| limit.is_none_or(|limit| are_alike(tree, limit, it));
    let spans = |&access: &Op| {
        let given = dimensions(tree, access);
        let is_spelt_like = |section: &Section| {
            given
                .iter()
                .zip(section)
                .all(|(it, &[low, high])| is(low, it[0]) && is(high, it[it.len() / 2]))
        };
        given.iter().enumerate().any(|(dimension, it)| it.len() > 1 && !is_common(dimension))
            && !sections.iter().any(is_spelt_like)
    };
    accesses.iter().copied().find(spans)
}

/// Whether two subscripts are the same number, or are computed in the same way.
fn are_alike(tree: &Tree<'_>, one: Value, other: Value) -> bool {
    if let Some((one, other)) = folded(tree, one).zip(folded(tree, other)) {
        return one == other;
    }
    one == other
        || source(tree, one).zip(source(tree, other)).is_some_and(|(left, right)| {
            let position = |op: Op, value| tree[op].results.iter().position(|&it| it == value);
            let mut operands = tree[left].operands.iter().zip(&tree[right].operands);
            tree[left].name == tree[right].name
                && tree[left].attributes == tree[right].attributes
                && position(left, one).unwrap_or(0) == position(right, other).unwrap_or(0)
                && operands.all(|(&one, &other)| are_alike(tree, one, other))
        })
}

fn folded(tree: &Tree<'_>, value: Value) -> Option<i64> {
    let op = source(tree, value)?;
    let operand = |position: usize| folded(tree, tree[op].operands[position]);
    match tree[op].name {
        "arith.addi" => operand(0)?.checked_add(operand(1)?),
        "arith.subi" => operand(0)?.checked_sub(operand(1)?),
        _ => constant(tree, value)?.parse().ok(),
    }
}

/// Makes each of the `accesses` in `construct` choose among the `original` and the declared `parts`.
pub fn route(
    tree: &mut Tree<'_>,
    construct: Op,
    accesses: &[Op],
    original: Value,
    parts: &[(Op, &Section)],
) {
    let (ops, mut renamed) = (tree.inside(construct), Renaming::default());
    let steady = Steady::new(tree, construct, &ops);
    for &access in accesses {
        let mut b = tree.before(access);
        let mut chosen = select_from(&mut b, access, original);
        for &(copy, section) in parts {
            let own = b.tree[copy].results[0];
            let own = select_from(&mut b, access, own);
            chosen = match lies_in(&mut b, access, section, &steady) {
                Some(is_inside) => b.select(is_inside, own, chosen),
                None => own,
            };
        }
        renamed.insert(tree[access].results[0], chosen);
        tree.detach(access);
    }
    tree.rename(&tree.inside(construct), &renamed);
}

/// What `access` would select from `array`.
fn select_from(b: &mut Builder<'_, '_>, access: Op, mut array: Value) -> Value {
    if b.tree.ty(array).starts_with("!fir.ref<!fir.box<") {
        array = b.load(array);
    }
    let old = b.tree[access].operands[0];
    let new = b.copy(access, &mut Renaming::from_iter([(old, array)]));
    b.tree[new].results[0]
}

/// Whether all that `access` selects lies in `section`. None if it is sure to.
fn lies_in(
    b: &mut Builder<'_, '_>,
    access: Op,
    section: &Section,
    steady: &Steady,
) -> Option<Value> {
    let mut tests = Vec::new();
    for (given, &[low, high]) in dimensions(b.tree, access).into_iter().zip(section) {
        let given: Vec<_> = given.into_iter().map(|it| b.convert(it, "index")).collect();
        let is =
            |limit: Option<Value>, it| limit.is_none_or(|limit| steady.same(b.tree, limit, it));
        let ends = match given[..] {
            [only] if is(low, only) && is(high, only) => continue,
            [first, last, step]
                if is(low, first) && is(high, last) && constant(b.tree, step) == Some("1") =>
            {
                continue;
            }
            [first, limit, step] => {
                let distance = b.index("arith.subi", limit, first);
                let excess = b.index("arith.remsi", distance, step);
                vec![first, b.index("arith.subi", limit, excess)]
            }
            _ => given,
        };
        for end in ends {
            let pairs = [low.zip(Some(end)), Some(end).zip(high)].into_iter().flatten();
            tests.extend(pairs.map(|(less, more)| b.compare(Predicate::AtMost, less, more)));
        }
    }
    tests.into_iter().reduce(|all, test| b.and(all, test))
}

/// Knows which variables keep their values throughout a construct.
struct Steady {
    construct: Op,
    has_calls: bool,
    /// The variables that it does more than read.
    exposed: Vec<Op>,
}

impl Steady {
    fn new(tree: &Tree<'_>, construct: Op, ops: &[Op]) -> Self {
        let is_call = |&op: &Op| matches!(tree[op].name, "fir.call" | "fir.dispatch");
        let others = ops.iter().chain([&construct]).filter(|&&op| tree[op].name != "fir.load");
        let exposed = others.flat_map(|&op| &tree[op].operands);
        let exposed = exposed.filter_map(|&it| tree.declaration(it)).collect();
        Self { construct, has_calls: ops.iter().any(is_call), exposed }
    }

    /// Whether a `limit` from before the construct is sure to equal a `subscript` in it.
    fn same(&self, tree: &Tree<'_>, limit: Value, subscript: Value) -> bool {
        let [Some(one), Some(other)] = [limit, subscript].map(|it| source(tree, it)) else {
            return false;
        };
        let (left, right) = (&tree[one].operands, &tree[other].operands);
        match tree[one].name {
            name if name != tree[other].name => false,
            "arith.constant" => constant(tree, limit) == constant(tree, subscript),
            "arith.addi" | "arith.subi" | "arith.muli" => {
                self.same(tree, left[0], right[0]) && self.same(tree, left[1], right[1])
            }
            "fir.load" => left == right && self.keeps_value(tree, left[0]),
            _ => false,
        }
    }

    fn keeps_value(&self, tree: &Tree<'_>, address: Value) -> bool {
        let is_alone = |it: Op| tree.scalar_type(it).is_some() && !tree.is(it, "target");
        !self.has_calls
            && !tree.is_within(address, self.construct)
            && tree
                .declaration(address)
                .is_some_and(|it| is_alone(it) && !self.exposed.contains(&it))
    }
}

/// What computes `value`, but for conversions.
fn source(tree: &Tree<'_>, value: Value) -> Option<Op> {
    match tree.made_by(value, "fir.convert") {
        Some(conversion) => source(tree, tree[conversion].operands[0]),
        None => tree.definer(value),
    }
}

fn constant<'a>(tree: &Tree<'a>, value: Value) -> Option<&'a str> {
    let op = source(tree, value).filter(|&it| tree[it].name == "arith.constant")?;
    Some(tree[op].get("value")?.untyped())
}
