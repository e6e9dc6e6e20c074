//! Makes one dimension of a nest whose bounds use its own indices, so that its levels share out
//! iterations, and no other pass meets such a nest.
//!
//! ```text
//! omp.for %i = 0 to %n,        omp.for %number = 0 to %n * (%n - 1) / 2 rows(%length) {
//!     %j = 0 to %i {      =>     for each row that those iterations touch:
//!   BODY                           %i = the row's index
//! }                                omp.canonical %j = its part of 0 to %i { BODY }
//!                              }
//! ```
//!
//! Each thread or task remembers the row that it is in, so it searches only where it has skipped
//! iterations. A loop whose clauses follow single iterations gets no `rows`, and no inner loop.

mod position;
mod shape;

use omplower_ir::{
    Bound, Build, Builder, Clause, ClauseKind, Clauses, Def, Dimension, Directive, Edge,
    IntPredicate, Level, Loop, Module, Op, Region, Type, Value, key,
};
use rustc_hash::FxHashMap;

use self::position::Position;
use self::shape::Shape;
use crate::analysis::{Changed, constructs, holds_cancel, lanes_share_copies};
use crate::context::Context;
use crate::rewrite::{absorb, all_bodies, apply_edits};

const YIELD: Op = Op::Yield { value: None };

pub(crate) fn run(module: &mut Module, _: &mut Context) -> Changed {
    let is_wanted = |op: &Op| matches!(op, Op::Loop(nest) if !nest.is_rectangular());
    if !module.has_ever_held(is_wanted) {
        return Changed::Nothing;
    }
    for body in all_bodies(module) {
        let nests = constructs(module, body).into_iter().filter(|it| is_wanted(&module[it.1].op));
        let edits = nests.map(|(_, inst)| (inst, ())).collect();
        apply_edits(module, body, edits, |b, inst, ()| {
            let Op::Loop(mut nest) = b.module_mut().take_op(inst) else {
                unreachable!("it is a loop")
            };
            move_unshared_dimensions(b, &mut nest);
            if !nest.is_rectangular() {
                flatten(b, &mut nest);
            }
            b.emit(Op::Loop(nest));
        });
    }
    Changed::Everything
}

/// Makes a loop in the body of each dimension that `collapse` leaves out.
fn move_unshared_dimensions(b: &mut Builder, nest: &mut Loop) {
    let Some(depth) = nest.levels[0].clauses.take(key::Collapse) else { return };
    for dimension in nest.dimensions.split_off(depth as usize).into_iter().rev() {
        let body = nest.body;
        nest.body = b.region(YIELD, |b| {
            let dimension = shape::evaluate(b, dimension, |value| value);
            append_loop(b, dimension, serial_level(), body);
        });
    }
}

fn flatten(b: &mut Builder, nest: &mut Loop) {
    let shape = Shape::new(std::mem::take(&mut nest.dimensions));
    let (zero, total) = (b.int(Type::I64, 0), shape.total(b));
    let number = b.module_mut().new_param(Type::I64);
    b.named("iteration", number);
    nest.dimensions.push(Dimension::new(Def(number), zero, Bound::Exclusive, total, None));

    let mut position = Position::new(b, &shape);
    if nest.levels[0].directive == Directive::Taskloop {
        nest.levels[0].clauses.push(position.copy_for_each_task(b));
    }
    if follows_iterations(b.module(), nest) {
        if let Some(scan) = &mut nest.scan {
            scan.body = single_iteration(b, &position, number, scan.body);
        }
        nest.body = single_iteration(b, &position, number, nest.body);
    } else {
        let (length, inner) = (b.module_mut().new_param(Type::I64), level_of_rows(b, nest));
        nest.body = rows(b, &position, number, length, inner, nest.body);
        nest.levels[0].clauses.push(Clause::Rows(Def(length)));
    }
    // Each iteration of the flat loop goes on from the position that the one before has left.
    if let Some(Level { directive: Directive::Simd, clauses }) = nest.levels.last_mut() {
        clauses.take_kinds(&[ClauseKind::Safelen, ClauseKind::Simdlen, ClauseKind::If]);
        clauses.push(Clause::Safelen(1));
    }
}

/// Whether the body must stand for one iteration at a time.
fn follows_iterations(module: &Module, nest: &Loop) -> bool {
    let follows = |clause: &Clause| match clause {
        Clause::Ordered(_) | Clause::Linear(_) => true,
        Clause::Lastprivate(copy) => copy.conditional,
        _ => false,
    };
    nest.scan.is_some()
        || nest.levels.iter().any(|level| level.clauses.iter().any(follows))
        || holds_cancel(module, nest.body)
}

/// A region that finds the indices of iteration `number`, and runs a copy of `body`.
fn single_iteration(b: &mut Builder, position: &Position, number: Value, body: Region) -> Region {
    b.region(YIELD, |b| {
        let row = position.move_to(b, number);
        let column = b.sub(number, row.span.first);
        let last = (row.axis.index, row.axis.index_at(b, column));
        let mut renamed: FxHashMap<Value, Value> =
            row.outer_indices.into_iter().chain([last]).collect();
        for (&index, &value) in &renamed {
            b.module_mut().share_descriptions(index, value);
        }
        let copy = b.module_mut().clone_region(body, &mut renamed);
        absorb(b, copy, &YIELD);
    })
}

/// A region that runs `body` for `length` iterations from `first`, in a loop for each row.
fn rows(
    b: &mut Builder,
    position: &Position,
    first: Value,
    length: Value,
    level: Level,
    body: Region,
) -> Region {
    b.region(YIELD, |b| {
        let end = b.add(first, length);
        let (again, done) = (b.block("row", &[Type::I64]), b.block("rows.done", &[]));
        b.jump(again, &[first]);
        b.switch_to(again);
        let number = b.module()[again].params[0];
        let row = position.move_to(b, number);
        for (index, value) in row.outer_indices {
            b.module_mut().replace_value(index, value);
        }
        let (column, left) = (b.sub(number, row.span.first), b.sub(end, number));
        let part = row.axis.part(b, column, left);
        append_loop(b, part, level, body);
        let has_more = b.icmp(IntPredicate::Slt, row.span.end, end);
        b.branch(has_more, Edge { block: again, args: [row.span.end].into() }, done);
        b.switch_to(done);
    })
}

/// The level of the loop over one row. A simd level goes there, with copies of its own copies.
fn level_of_rows(b: &mut Builder, nest: &mut Loop) -> Level {
    if lanes_share_copies(b.module(), nest) {
        return serial_level();
    }
    let Some(outer @ Level { directive: Directive::Simd, .. }) = nest.levels.last_mut() else {
        return serial_level();
    };
    let mut inner = outer.clone();
    outer.clauses.retain(|clause| clause.binding().is_some());
    let inner_copies = inner.clauses.iter_mut().filter_map(Clause::binding_mut);
    for (outer, inner) in outer.clauses.iter_mut().filter_map(Clause::binding_mut).zip(inner_copies)
    {
        outer.copy = Def(b.module_mut().new_param(Type::PTR));
        inner.original.address = outer.copy.0;
    }
    inner
}

fn serial_level() -> Level {
    Level { directive: Directive::Canonical, clauses: Clauses::default() }
}

fn append_loop(b: &mut Builder, dimension: Dimension, level: Level, body: Region) {
    let (dimensions, levels) = (vec![dimension], vec![level]);
    b.emit(Op::Loop(Box::new(Loop { dimensions, levels, body, scan: None })));
}
