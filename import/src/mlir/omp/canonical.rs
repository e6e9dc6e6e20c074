//! Canonical loops, and the transformations that refer to them by handle.

use omplower_ir::{Bound, Build, Clause, Def, Dimension, Directive, Inst, Level, Loop, Op, Unroll};

use crate::edit::replace_exits;
use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::{Name, Operation};

pub(super) fn canonical_loop<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let (&trips, handle) = match op.operands {
        [trips] => (trips, None),
        [trips, handle] => (trips, Some(*handle)),
        _ => return Err(op.malformed("takes a trip count and a handle")),
    };
    let (end, [source]) = (b.lookup(trips)?, op.exact_regions()?);
    let (start, index) = (b.int(b.ty(end), 0), b.module.new_param(b.ty(end)));
    let body = b.convert_region(op, source, &[index])?;
    replace_exits(b, body, |b, _| _ = b.emit(Op::Yield { value: None }));

    let dimension = Dimension::new(Def(index), start, Bound::Exclusive, end, None);
    let level = Level { directive: Directive::Canonical, clauses: Default::default() };
    let nest = Loop { dimensions: vec![dimension], levels: vec![level], body, scan: None };
    let inst = b.module.new_inst(Op::Loop(Box::new(nest)), b.cursor.loc);
    b.append(inst);
    b.pending.loops.extend(handle.map(|handle| (handle, inst)));
    Ok(())
}

/// Merges the nest into one loop with a dimension for each size.
pub(super) fn tile<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<()> {
    let [_generated, handles, sizes] = op.exact_groups()?;
    let (&outermost, inner) = handles.split_first().ok_or_else(|| op.malformed("needs a loop"))?;
    let (outermost, mut nest) = take_loop(b, op, outermost)?;
    for &handle in inner {
        let (inst, inner) = take_loop(b, op, handle)?;
        let body: Vec<_> = b.module.insts(nest.body).collect();
        if !matches!(body[..], [only, _] if only == inst) {
            return Err(op.unsupported("applies to loops that are not perfectly nested"));
        }
        nest.dimensions.extend(inner.dimensions);
        nest.body = inner.body;
    }
    nest.levels[0].clauses.push(Clause::Tile(b.lookup_all(sizes)?));
    b.module[outermost].op = Op::Loop(nest);
    Ok(())
}

pub(super) fn unroll<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<()> {
    let [handle] = op.exact_operands()?;
    let (inst, mut nest) = take_loop(b, op, handle)?;
    nest.levels[0].clauses.push(Clause::Unroll(Unroll::Auto));
    b.module[inst].op = Op::Loop(nest);
    Ok(())
}

/// Takes the loop that `handle` names out of its instruction.
fn take_loop<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    handle: Name,
) -> Result<(Inst, Box<Loop>)> {
    let inst = b.pending.loops.remove(&handle);
    match inst.map(|inst| (inst, b.module.take_op(inst))) {
        Some((inst, Op::Loop(nest))) => Ok((inst, nest)),
        _ => Err(op.unsupported("applies to a loop that is not an `omp.canonical_loop`")),
    }
}
