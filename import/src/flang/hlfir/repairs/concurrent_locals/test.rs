//! Tests, before a DO CONCURRENT runs, that two of its writes never meet in different iterations.

use super::body::{Body, is_integer};
use super::places::{Place, are_equal};
use crate::flang::hlfir::build::{Builder, Predicate};
use crate::flang::hlfir::tree::{Renaming, Tree, Value};
use crate::flang::hlfir::variables::{SHAPE, SUBSCRIPTS};
use crate::flang::types::{Layers, pointee};

#[derive(Clone, Copy)]
pub enum Test<'p> {
    /// Their arrays do not overlap.
    Extents(&'p Place<'p>, &'p Place<'p>),
    /// They are in one array, and their linear subscripts keep the iterations apart.
    Subscripts(&'p Place<'p>, &'p Place<'p>),
}

impl Test<'_> {
    pub fn repeats(self, tree: &Tree<'_>, known: &Test<'_>) -> bool {
        let is_same = |one: &Place<'_>, other: &Place<'_>| match self {
            Self::Extents(..) => are_equal(tree, array(tree, one), array(tree, other)),
            Self::Subscripts(..) => are_equal(tree, one.address, other.address),
        };
        match (self, *known) {
            (Self::Extents(a, b), Test::Extents(c, d))
            | (Self::Subscripts(a, b), Test::Subscripts(c, d)) => {
                is_same(a, c) && is_same(b, d) || is_same(a, d) && is_same(b, c)
            }
            _ => false,
        }
    }

    pub fn is_possible(self, tree: &Tree<'_>, body: &Body<'_>) -> bool {
        match self {
            Self::Extents(one, other) => [one, other].into_iter().all(|place| {
                let array = array(tree, place);
                let has_shape = Layers::of(tree.ty(array)).is_described
                    || tree.ty(array).starts_with("!fir.ref<!fir.array<")
                        && !tree.is_assumed_size(place.variable);
                has_shape
                    && place.is_data(tree)
                    && Layers::of(tree.ty(array)).is_intrinsic()
                    && !body.moves_data
                    && can_be_hoisted(tree, body, array)
            }),
            Self::Subscripts(one, other) => !linear_pairs(tree, body, one, other).is_empty(),
        }
    }
}

/// Whether all the `tests` pass.
pub fn emit(b: &mut Builder<'_, '_>, body: &Body<'_>, tests: &[Test<'_>]) -> Value {
    let mut passed = b.int(1, "i1");
    for &test in tests {
        let holds = match test {
            Test::Extents(one, other) => {
                let ([low, high], [other_low, other_high]) =
                    (bytes(b, body, one), bytes(b, body, other));
                let is_below = b.compare(Predicate::AtMost, high, other_low);
                let is_above = b.compare(Predicate::AtMost, other_high, low);
                b.or(is_below, is_above)
            }
            Test::Subscripts(one, other) => subscripts_differ(b, body, one, other),
        };
        passed = b.and(passed, holds);
    }
    passed
}

/// The variable in whose memory `place` lies, or the address of its descriptor.
fn array(tree: &Tree<'_>, place: &Place<'_>) -> Value {
    place.descriptor.unwrap_or(tree[place.variable].results[0])
}

/// The first byte of the array of `place`, and the one after its last.
fn bytes(b: &mut Builder<'_, '_>, body: &Body<'_>, place: &Place<'_>) -> [Value; 2] {
    let array = hoist(b, body, array(b.tree, place), &Renaming::default());
    let (ty, layers) = (b.tree.ty(array), Layers::of(b.tree.ty(array)));
    let descriptor = if !layers.is_described {
        let shape = b.tree.group(place.variable, SHAPE);
        b.describe(array, &shape, &[], &format!("!fir.box<{}>", pointee(ty)))
    } else if ty.starts_with("!fir.ref<") {
        b.load(array)
    } else {
        array
    };
    let (data, size) = (b.data(descriptor), b.value("fir.box_elesize", &[descriptor], "index"));
    let (zero, one, mut low) = (b.int(0, "index"), b.int(1, "index"), b.convert(data, "index"));
    let mut high = b.index("arith.addi", low, size);
    for dimension in 0..layers.extents.len() {
        let [_, extent, stride] = b.bounds(descriptor, dimension);
        let last = b.index("arith.subi", extent, one);
        let span = b.index("arith.muli", last, stride);
        let (down, up) = (b.index("arith.minsi", span, zero), b.index("arith.maxsi", span, zero));
        (low, high) = (b.index("arith.addi", low, down), b.index("arith.addi", high, up));
    }
    [low, high]
}

/// Whether some subscript never has one value in both places, or each index decides one.
///
/// An index decides a subscript if the subscript is like a number whose digits are the indices: a
/// step of any index moves it further than the two places and all the smaller steps together do.
fn subscripts_differ(
    b: &mut Builder<'_, '_>,
    body: &Body<'_>,
    one: &Place<'_>,
    other: &Place<'_>,
) -> Value {
    let (zero, steps) = (b.int(0, "index"), step_counts(b, body));
    let mut are_decided: Vec<Value> =
        steps.iter().map(|&it| b.compare(Predicate::Equal, it, zero)).collect();
    let mut never_meet = b.int(0, "i1");
    for (subscript, other) in linear_pairs(b.tree, body, one, other) {
        let ((first, strides), (other_first, other_strides)) =
            (sample(b, body, subscript), sample(b, body, other));
        let mut are_parallel = b.int(1, "i1");
        for (&stride, &other) in strides.iter().zip(&other_strides) {
            let is_equal = b.compare(Predicate::Equal, stride, other);
            are_parallel = b.and(are_parallel, is_equal);
        }
        let gap = distance(b, first, other_first);
        let strides: Vec<Value> = strides.into_iter().map(|it| distance(b, it, zero)).collect();
        let spans: Vec<Value> = strides
            .iter()
            .zip(&steps)
            .map(|(&stride, &steps)| b.index("arith.muli", stride, steps))
            .collect();

        let whole = spans.iter().fold(zero, |sum, &span| b.index("arith.addi", sum, span));
        let are_far = b.compare(Predicate::Less, whole, gap);
        let are_far = b.and(are_parallel, are_far);
        never_meet = b.or(never_meet, are_far);

        let mut is_number = are_parallel;
        for (digit, (&stride, &span)) in strides.iter().zip(&spans).enumerate() {
            let mut smaller = gap;
            for other in (0..strides.len()).filter(|&it| it != digit) {
                let is_smaller = b.compare(Predicate::AtMost, strides[other], stride);
                let part = b.select(is_smaller, spans[other], zero);
                smaller = b.index("arith.addi", smaller, part);
            }
            let (is_idle, leaps) = (
                b.compare(Predicate::Equal, span, zero),
                b.compare(Predicate::Less, smaller, stride),
            );
            let is_digit = b.or(is_idle, leaps);
            is_number = b.and(is_number, is_digit);
        }
        for (is_decided, &span) in are_decided.iter_mut().zip(&spans) {
            let moves = b.compare(Predicate::Unequal, span, zero);
            let decides = b.and(is_number, moves);
            *is_decided = b.or(*is_decided, decides);
        }
    }
    let all = are_decided[1..].iter().fold(are_decided[0], |all, &it| b.and(all, it));
    b.or(never_meet, all)
}

/// The start, end and step of each dimension of the loop.
fn dimensions(tree: &Tree<'_>, body: &Body<'_>) -> Vec<[Value; 3]> {
    let (operands, rank) = (&tree[body.nest].operands, tree[body.nest].operands.len() / 3);
    (0..rank).map(|it| [0, 1, 2].map(|part| operands[part * rank + it])).collect()
}

/// How many steps each index takes from its first value to its last.
fn step_counts(b: &mut Builder<'_, '_>, body: &Body<'_>) -> Vec<Value> {
    let (zero, dimensions) = (b.int(0, "index"), dimensions(b.tree, body));
    let count = |[start, end, step]: [Value; 3]| {
        let length = b.index("arith.subi", end, start);
        let count = b.index("arith.divsi", length, step);
        b.index("arith.maxsi", count, zero)
    };
    dimensions.into_iter().map(count).collect()
}

/// The value of a linear `subscript` in the first iteration, and what a step of each index adds.
fn sample(b: &mut Builder<'_, '_>, body: &Body<'_>, subscript: Value) -> (Value, Vec<Value>) {
    let indices = b.tree[b.tree.entry(body.nest)].arguments.clone();
    let dimensions = dimensions(b.tree, body);
    let starts: Renaming =
        indices.iter().zip(&dimensions).map(|(&index, it)| (index, it[0])).collect();
    let first = hoist(b, body, subscript, &starts);
    let first = b.convert(first, "index");
    let stride = |(index, [start, _, step]): (Value, [Value; 3])| {
        let mut next = starts.clone();
        next.insert(index, b.index("arith.addi", start, step));
        let second = hoist(b, body, subscript, &next);
        let second = b.convert(second, "index");
        b.index("arith.subi", second, first)
    };
    (first, indices.into_iter().zip(dimensions).map(stride).collect())
}

fn distance(b: &mut Builder<'_, '_>, one: Value, other: Value) -> Value {
    let (up, down) = (b.index("arith.subi", one, other), b.index("arith.subi", other, one));
    b.index("arith.maxsi", up, down)
}

/// The subscripts in the same position that are both linear in the indices.
fn linear_pairs(
    tree: &Tree<'_>,
    body: &Body<'_>,
    one: &Place<'_>,
    other: &Place<'_>,
) -> Vec<(Value, Value)> {
    let pairs = one.subscripts.iter().zip(&other.subscripts).filter_map(|(a, b)| a.zip(*b));
    pairs.filter(|&(a, b)| is_linear(tree, body, a) && is_linear(tree, body, b)).collect()
}

fn is_linear(tree: &Tree<'_>, body: &Body<'_>, value: Value) -> bool {
    let is_linear = |it| is_linear(tree, body, it);
    let is_constant = |it| can_be_hoisted(tree, body, it);
    if !is_integer(tree, value) {
        return false;
    }
    let Some(op) = tree.definer(value).filter(|_| !is_constant(value)) else {
        return is_constant(value) || tree[tree.entry(body.nest)].arguments.contains(&value);
    };
    match (tree[op].name, &tree[op].operands[..]) {
        ("fir.convert" | "hlfir.no_reassoc", &[it]) => is_linear(it),
        ("arith.addi" | "arith.subi", &[a, b]) => is_linear(a) && is_linear(b),
        ("arith.muli", &[a, b]) => is_linear(a) && is_constant(b) || is_constant(a) && is_linear(b),
        _ => body.stored_value(tree, op).is_some_and(is_linear),
    }
}

/// Whether `value` is the same in every iteration, and can be computed even if there is none.
fn can_be_hoisted(tree: &Tree<'_>, body: &Body<'_>, value: Value) -> bool {
    if !tree.is_within(value, body.team) {
        return tree.declaration(value).is_none_or(|it| !tree.is(it, "optional"));
    }
    let Some(op) = tree.definer(value) else { return false };
    let is_at_hand = || tree.ty(tree[op].operands[0]).starts_with("!fir.ref<");
    let cannot_fail = match tree[op].name {
        "fir.load" => is_at_hand(),
        "hlfir.designate" => is_at_hand() && tree.group(op, SUBSCRIPTS).is_empty(),
        "fir.convert" => is_integer(tree, value),
        "arith.constant" | "arith.addi" | "arith.subi" | "arith.muli" | "fir.box_dims"
        | "hlfir.no_reassoc" => true,
        _ => false,
    };
    cannot_fail
        && body.is_invariant(tree, value)
        && tree[op].operands.iter().all(|&it| can_be_hoisted(tree, body, it))
}

/// Computes `value` again, for these values of the `indices`.
fn hoist(b: &mut Builder<'_, '_>, body: &Body<'_>, value: Value, indices: &Renaming) -> Value {
    let Some(op) = b.tree.definer(value).filter(|_| b.tree.is_within(value, body.team)) else {
        return indices.get(&value).copied().unwrap_or(value);
    };
    if let Some(stored) = body.stored_value(b.tree, op) {
        return hoist(b, body, stored, indices);
    }
    let operands = b.tree[op].operands.clone().into_iter();
    let mut renamed: Renaming = operands.map(|it| (it, hoist(b, body, it, indices))).collect();
    b.copy(op, &mut renamed);
    renamed[&value]
}
