//! Gives flang's `workshare` the array assignments that can be shared, and nothing else.
//!
//! ```text
//! omp.workshare { a = a + b; forall ..; x = 1 }
//!   =>   if (a has the shape of a + b) omp.workshare { a(:) = a + b } else omp.single { a = a + b }
//!        omp.single { forall ..; x = 1 }
//! ```
//!
//! flang decides whether an assignment needs a temporary, and makes loops of it. But it lets threads
//! run ahead within FORALL and WHERE, sets private copies on one thread alone, and leaves a whole
//! allocatable array to its runtime.
//!
//! An array assignment in `kernels` gets a `workshare` too, whose loops `kernels-loops` takes over.

use rustc_hash::{FxHashMap, FxHashSet};

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::build::{Builder, Predicate};
use crate::flang::hlfir::tree::{Block, Op, Renaming, Tree, Value};
use crate::flang::types::Layers;

const ASSIGN: &str = "hlfir.assign";
const ELEMENTAL: &str = "hlfir.elemental";
const EXPRESSION: &str = "!hlfir.expr<";

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for workshare in p.all(&["omp.workshare"]) {
        divide(&mut p.tree, workshare);
    }
    for kernels in p.all(&["acc.kernels"]) {
        let tree = &mut p.tree;
        for op in tree.find(kernels, &[ASSIGN]) {
            let runs_once =
                tree.ancestors(op).take_while(|&it| it != kernels).all(|it| match tree[it].name {
                    "acc.loop" => tree[it].get("independent").is_none(),
                    name => matches!(name, "fir.if" | "fir.do_loop"),
                });
            if runs_once && let Some(assignment) = Assignment::of(tree, op) {
                let mut b = tree.after(op);
                assignment.share(&mut b, put_all);
            }
        }
    }
    Ok(())
}

/// Replaces `workshare` by a construct for each of its statements.
fn divide(tree: &mut Tree<'_>, workshare: Op) {
    let [block] = tree[workshare].regions[0][..] else {
        tree[workshare].name = "omp.single";
        return tree.clear_clauses(workshare);
    };
    let statements = statements(tree, block);
    if statements.is_empty() {
        return;
    }
    let mut b = tree.before(workshare);
    let mut serial = Vec::new();
    for statement in statements {
        let last = statement.iter().rev().find_map(|&op| Assignment::of(b.tree, op));
        let Some(assignment) = last.filter(|_| can_be_shared(b.tree, &statement)) else {
            serial.extend(statement);
            continue;
        };
        enclose(&mut b, "omp.single", &std::mem::take(&mut serial));
        let mut others = statement.clone();
        others.retain(|op| !assignment.ops.contains(op));
        if others.iter().all(|&op| any_thread_may_run(b.tree, op)) {
            put_all(&mut b, &others);
            if others.iter().any(|&op| may_load_element(b.tree, op)) {
                b.op("omp.barrier", &[], &[], &[]);
            }
            assignment.share(&mut b, |b, ops| {
                // No thread may still be looking at the old shape.
                b.op("omp.barrier", &[], &[], &[]);
                enclose(b, "omp.single", ops);
            });
        } else {
            enclose(&mut b, "omp.workshare", &statement);
        }
    }
    enclose(&mut b, "omp.single", &serial);

    // Each construct ends in a barrier, so the last decides whether the whole does.
    let waits = tree[workshare].get("nowait").is_none();
    let ops = &tree[tree[workshare].parent.expect("it is in a block")].ops;
    match ops.iter().take_while(|&&it| it != workshare).last() {
        Some(&last) if !waits && tree[last].name == "fir.if" => {
            let ends = tree.find(last, &["omp.workshare", "omp.single"]);
            ends.into_iter().for_each(|it| tree[it].set("nowait", ""));
        }
        Some(&last) if !waits => tree[last].set("nowait", ""),
        _ => {}
    }
    tree.detach(workshare);
}

/// The operations of `block`, cut wherever no value lives on. flang keeps none between statements.
fn statements(tree: &Tree<'_>, block: Block) -> Vec<Vec<Op>> {
    let ops = &tree[block].ops[..tree[block].ops.len() - 1];
    let mut last_use: FxHashMap<Value, usize> = FxHashMap::default();
    for (position, &op) in ops.iter().enumerate() {
        let operands = tree.with_all_inside(op).into_iter().flat_map(|it| &tree[it].operands);
        last_use.extend(operands.map(|&operand| (operand, position)));
    }
    let (mut statements, mut start, mut end) = (Vec::new(), 0, 0);
    for (position, &op) in ops.iter().enumerate() {
        // A temporary, which flang allocates earlier, lives from its first use to its last.
        let temporaries = tree[op].operands.iter().filter(|&&it| is_temporary(tree, it));
        let live = tree[op].results.iter().chain(temporaries);
        end = live.filter_map(|it| last_use.get(it).copied()).fold(end, usize::max);
        if end <= position {
            statements.push(ops[start..=position].to_vec());
            start = position + 1;
        }
    }
    statements
}

fn is_temporary(tree: &Tree<'_>, value: Value) -> bool {
    tree.made_by(value, "fir.alloca").is_some()
}

/// Whether flang shares `statement` safely: nothing is in one thread's frame, and no loop holds
/// another.
fn can_be_shared(tree: &Tree<'_>, statement: &[Op]) -> bool {
    statement.iter().all(|&op| match tree[op].name {
        ELEMENTAL => !tree
            .inside(op)
            .iter()
            .flat_map(|&it| &tree[it].results)
            .any(|&it| is_array_value(tree, it)),
        "fir.alloca" | "fir.allocmem" | "hlfir.associate" | "hlfir.copy_in" => false,
        // It becomes one elemental operation.
        "hlfir.transpose" => true,
        _ => {
            // When flang optimises, an intrinsic such as CSHIFT becomes loops that fill a temporary.
            let needs_memory =
                tree[op].results.iter().any(|&it| tree.ty(it).starts_with(EXPRESSION));
            tree[op].regions.is_empty()
                && !needs_memory
                && !tree[op].operands.iter().any(|&it| is_temporary(tree, it))
        }
    })
}

/// Whether `op` has no effect, and reads only scalar variables and descriptors.
fn any_thread_may_run(tree: &Tree<'_>, op: Op) -> bool {
    match tree[op].name {
        "fir.load" => {
            let address = tree[op].operands[0];
            tree.declaration(address).is_some() || Layers::of(tree.ty(address)).is_described
        }
        "hlfir.declare" | "hlfir.designate" | "hlfir.no_reassoc" | "fir.address_of"
        | "fir.box_addr" | "fir.box_dims" | "fir.convert" | "fir.shape" | "fir.shape_shift"
        | "fir.shift" => true,
        name => name.starts_with("arith.") || name.starts_with("math."),
    }
}

/// Whether `op` loads a scalar that may be another name for an element of an array.
fn may_load_element(tree: &Tree<'_>, op: Op) -> bool {
    let ("fir.load", &[address]) = (tree[op].name, &tree[op].operands[..]) else { return false };
    let has_one_name = |variable: Op| {
        let source = tree.definer(tree[variable].operands[0]);
        source.is_none_or(|it| matches!(tree[it].name, "fir.alloca" | "fir.address_of"))
            && !tree.is(variable, "target")
    };
    !Layers::of(tree.ty(address)).is_described
        && !tree.declaration(address).is_some_and(has_one_name)
}

fn is_array_value(tree: &Tree<'_>, value: Value) -> bool {
    let content = tree.ty(value).strip_prefix(EXPRESSION);
    content.is_some_and(|it| it.starts_with(|it: char| it == '?' || it.is_ascii_digit()))
}

fn put_all(b: &mut Builder<'_, '_>, ops: &[Op]) {
    ops.iter().for_each(|&op| _ = b.put(op));
}

/// Moves `ops`, if there are any, into a new construct.
fn enclose<'a>(b: &mut Builder<'_, 'a>, name: &'a str, ops: &[Op]) {
    if let Some(&last) = ops.last() {
        let construct = b.construct(name);
        b.tree[construct].location = b.tree[last].location;
        b.region(construct, "omp.terminator", |b| put_all(b, ops));
    }
}

/// An assignment to an array of numbers or logicals.
struct Assignment {
    assign: Op,
    /// It, with the elemental operations that only it uses and what destroys them, in order.
    ops: Vec<Op>,
}

impl Assignment {
    fn of(tree: &Tree<'_>, assign: Op) -> Option<Self> {
        let (ASSIGN, &[value, place]) = (tree[assign].name, &tree[assign].operands[..]) else {
            return None;
        };
        let layers = Layers::of(tree.ty(place));
        if layers.extents.is_empty() || !layers.is_intrinsic() {
            return None;
        }
        let block = tree[assign].parent?;
        let (mut own, mut values) = (FxHashSet::from_iter([assign]), vec![value]);
        while let Some(value) = values.pop() {
            if let Some(op) =
                tree.made_by(value, ELEMENTAL).filter(|&it| tree[it].parent == Some(block))
                && own.insert(op)
            {
                values
                    .extend(tree.find(op, &["hlfir.apply"]).iter().map(|&it| tree[it].operands[0]));
            }
        }
        let is_own = |value: &Value| tree.definer(*value).is_some_and(|it| own.contains(&it));
        let mut ops = Vec::new();
        for &op in &tree[block].ops {
            let uses_own =
                || tree.with_all_inside(op).iter().any(|&it| tree[it].operands.iter().any(is_own));
            if own.contains(&op) || tree[op].name == "hlfir.destroy" && uses_own() {
                ops.push(op);
            } else if !ops.is_empty() && ops.len() < 2 * own.len() - 1 && uses_own() {
                return None;
            }
        }
        Some(Self { assign, ops })
    }

    /// Puts it in a `workshare`. If the array must be allocated anew, `otherwise` places it instead.
    fn share<'a>(
        &self,
        b: &mut Builder<'_, 'a>,
        otherwise: impl FnOnce(&mut Builder<'_, 'a>, &[Op]),
    ) {
        let [value, place] = b.tree[self.assign].operands[..] else { return };
        if b.tree[self.assign].get("realloc").is_none() {
            return enclose(b, "omp.workshare", &self.ops);
        }
        let array = b.load(place);
        let mut conforms = b.is_allocated(array);
        for dimension in 0..Layers::of(b.tree.ty(array)).extents.len() {
            let ([_, has, _], Some(needs)) =
                (b.bounds(array, dimension), extent(b, value, dimension))
            else {
                return enclose(b, "omp.workshare", &self.ops);
            };
            let is_equal = b.compare(Predicate::Equal, has, needs);
            conforms = b.and(conforms, is_equal);
        }
        let in_place = |b: &mut Builder<'_, 'a>| {
            let mut renamed = Renaming::default();
            let ops: Vec<Op> =
                self.ops.iter().map(|&op| b.tree.clone_op(op, &mut renamed)).collect();
            for &op in ops.iter().filter(|&&op| b.tree[op].name == ASSIGN).collect::<Vec<_>>() {
                b.tree[op].operands[1] = array;
                b.tree[op].unset("realloc");
            }
            enclose(b, "omp.workshare", &ops);
        };
        b.if_else(conforms, in_place, |b| otherwise(b, &self.ops));
    }
}

/// The extent of `array` along `dimension`, if that is known before its elements are.
fn extent(b: &mut Builder<'_, '_>, array: Value, dimension: usize) -> Option<Value> {
    if let Some(elemental) = b.tree.made_by(array, ELEMENTAL) {
        let shape = b.tree.made_by(b.tree[elemental].operands[0], "fir.shape")?;
        return Some(b.convert(b.tree[shape].operands[dimension], "index"));
    }
    let layers = Layers::of(b.tree.ty(array));
    match *layers.extents.get(dimension)? {
        Some(extent) => Some(b.int(extent.cast_signed(), "index")),
        None => b.tree.ty(array).starts_with("!fir.box<").then(|| b.bounds(array, dimension)[1]),
    }
}
