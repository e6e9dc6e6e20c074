//! Gives its lower bounds to the copy that `single`, `sections` or `teams` makes of an array with a descriptor.
//!
//! ```text
//! %own = declare %data(fir.shape %n)           %own = declare %data(fir.shape_shift %lower, %n)
//! designate %own (%i)                     =>   designate %own (%i)
//! designate %own (1:%n)                        designate %own (%lower:%lower + %n - 1)
//! ```
//!
//! flang starts the copy of `a(0:)` at 1, and counts from 1 wherever it chooses the subscripts itself.
//! What it has computed from those bounds cannot be told from the program's own numbers, and is refused.

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::source::Statement;
use crate::flang::hlfir::tree::{Def, Op, Tree, Value};
use crate::flang::hlfir::variables::{DECLARE, SHAPE, SUBSCRIPTS};
use crate::flang::types::Layers;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for copy in p.all(&[DECLARE]) {
        if let Some(shape) = shape_of(&p.tree, copy, "fir.shape")
            && let Some((original, construct)) = p.tree.copied_by_code(copy)
            && has_lower_bounds(&p.tree, original)
        {
            if let Some(op) = use_of_bounds(p, construct, copy) {
                let name = p.tree.source_name(copy);
                let message = format!("flang loses the lower bounds of this copy of `{name}`");
                let hint = "write its bounds out, or copy it on a `parallel` or a `task`";
                return Err(p.refuse(op, message, hint));
            }
            mend(&mut p.tree, construct, original, copy, shape);
        }
    }
    Ok(())
}

fn shape_of(tree: &Tree<'_>, variable: Op, kind: &str) -> Option<Op> {
    tree.made_by(*tree.group(variable, SHAPE).first()?, kind)
}

/// The copy that an outer clause makes states none, but has those of its own original.
fn has_lower_bounds(tree: &Tree<'_>, variable: Op) -> bool {
    let original = |&copy: &Op| match tree.copied_by_code(copy) {
        Some((original, _)) => Some(original),
        None => tree.original(tree.ancestors(copy).next()?, copy),
    };
    let is_shifted =
        |it| shape_of(tree, it, "fir.shift").or(shape_of(tree, it, "fir.shape_shift")).is_some();
    std::iter::successors(Some(variable), original).any(is_shifted)
}

/// A statement of `construct` that depends on the bounds of `copy`, and does not state them.
fn use_of_bounds(p: &mut Program<'_, '_>, construct: Op, copy: Op) -> Option<Op> {
    let (name, mut ops) = (p.tree.source_name(copy), p.tree.inside(construct));
    // What makes or assigns a copy has the location of its declaration.
    let is_copy = |&op: &Op| p.tree.original(construct, op).is_some();
    let copies = p.tree.find(construct, &[DECLARE]).into_iter().filter(is_copy).chain([copy]);
    let declared: Vec<_> =
        copies.filter_map(|it| p.location(it)).map(|it| (it.file, it.line)).collect();
    ops.retain(|&op| p.location(op).is_some_and(|it| !declared.contains(&(it.file, it.line))));
    let uses = ["=>", "source=", "mold="].map(|it| format!("{it}{name}"));
    let size_varies = Layers::of(p.tree.ty(p.tree[copy].results[0])).extents.contains(&None);
    let opening = format!("{name}(");
    let depends_on_bounds = |statement @ Statement { text, .. }: &Statement| {
        let is_end = |rest: &str| rest.is_empty() || rest.starts_with([',', ')']);
        let asks =
            |rest| arguments(rest).split(',').any(|it| it.trim_start_matches("array=") == name);
        uses.iter().flat_map(|it| rests(text, it)).any(is_end)
            || size_varies && rests(text, "bound(").any(asks)
            || statement.operands().contains(&name) && rests(text, &opening).any(omits_one_bound)
    };
    ops.into_iter().find(|&op| {
        takes_bounds(&p.tree, op, copy) || p.statements(op).first().is_some_and(depends_on_bounds)
    })
}

/// Whether `op` makes a pointer to all of `copy`, or finds an element by flang's own idea of its shape.
fn takes_bounds(tree: &Tree<'_>, op: Op, copy: Op) -> bool {
    let is_suspect = match tree[op].name {
        "fir.embox" | "fir.rebox" => Layers::of(tree.ty(tree[op].results[0])).is_pointer,
        name => name == "fir.array_coor",
    };
    let source = |&value: &Value| {
        let step = tree.definer(value).filter(|&it| tree[it].name.starts_with("fir."))?;
        tree[step].operands.first().copied()
    };
    let first = tree[op].operands.first().copied().filter(|_| is_suspect);
    std::iter::successors(first, source).any(|it| tree[copy].results.contains(&it))
}

/// What follows each `part` of `text`.
fn rests<'t>(text: &'t str, part: &str) -> impl Iterator<Item = &'t str> {
    text.match_indices(part).map(|(start, part)| &text[start + part.len()..])
}

/// The list with which `text` starts, up to its closing parenthesis and without those within.
fn arguments(text: &str) -> String {
    let (mut depth, mut outline) = (1, String::new());
    for character in text.chars() {
        depth += i32::from(character == '(') - i32::from(character == ')');
        match depth {
            0 => break,
            1 => outline.push(character),
            _ => {}
        }
    }
    outline
}

/// Whether one of the subscripts with which `text` starts is like `2:` or `:n`.
fn omits_one_bound(text: &str) -> bool {
    arguments(text).split(',').any(|subscript| {
        let mut bounds = subscript.split(':');
        bounds
            .next()
            .zip(bounds.next())
            .is_some_and(|(low, high)| low.is_empty() != high.is_empty())
    })
}

fn mend(tree: &mut Tree<'_>, construct: Op, original: Op, copy: Op, shape: Op) {
    let (extents, whole) = (tree[shape].operands.clone(), tree[original].results[0]);
    let mut b = tree.before(copy);
    let descriptor = if b.tree.ty(whole).starts_with("!fir.ref<") { b.load(whole) } else { whole };
    let lows: Vec<Value> = (0..extents.len()).map(|it| b.bounds(descriptor, it)[0]).collect();
    let pairs: Vec<Value> = lows.iter().zip(&extents).flat_map(|(&a, &b)| [a, b]).collect();
    let shifted = b.value("fir.shape_shift", &pairs, &format!("!fir.shapeshift<{}>", lows.len()));
    tree.edit_group(copy, SHAPE, |shape| *shape = vec![shifted]);

    for part in tree.find(construct, &["hlfir.designate"]) {
        if tree[copy].results.contains(&tree[part].operands[0])
            && tree[part].get("component").is_none()
        {
            shift_chosen_subscripts(tree, part, &lows, &extents);
        }
    }
}

/// flang's own subscripts are the indices of its loops, and the sections that end at an extent.
fn shift_chosen_subscripts(tree: &mut Tree<'_>, part: Op, lows: &[Value], extents: &[Value]) {
    let (mut subscripts, mut start) = (tree.group(part, SUBSCRIPTS), 0);
    for (is_section, &low) in tree[part].list("is_triplet").into_iter().zip(lows) {
        let is_extent =
            |it: Value| extents.contains(&it) || tree.made_by(it, "fir.box_dims").is_some();
        let (length, chosen) = match is_section {
            "true" if is_extent(subscripts[start + 1]) => (3, 2),
            "true" => (3, 0),
            _ if matches!(tree.def(subscripts[start]), Def::Argument(_)) => (1, 1),
            _ => (1, 0),
        };
        let mut b = tree.before(part);
        for subscript in &mut subscripts[start..start + chosen] {
            let one = b.int(1, "index");
            let offset = b.index("arith.subi", *subscript, one);
            *subscript = b.index("arith.addi", low, offset);
        }
        start += length;
    }
    tree.edit_group(part, SUBSCRIPTS, |it| *it = subscripts);
}
