//! A stack of wrappers around an `omp.loop_nest`, which becomes one loop with levels.

use omplower_ir::{Bound, Build, Clause, Def, Dimension, Level, Loop, Op, Type, key};

use super::clauses;
use super::header::{Argument, Header};
use super::scan::split_phases;
use crate::edit::rename;
use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::{Attr, Name, Operation};

/// Converts the outermost wrapper, which has this `header`, and all inside it.
pub fn loop_stack<'a>(b: &mut Body<'_, 'a>, mut header: Header<'a>) -> Result<()> {
    let (mut levels, mut wrappers) = (Vec::new(), Vec::new());
    let nest = loop {
        let [region] = header.op.exact_regions()?;
        let waiting = header.bind_wrapper(b, region)?;
        levels.push(Level { directive: header.directive, clauses: header.clauses });
        wrappers.push(region);
        let Some([inner]) = region.straight_line() else {
            return Err(header.op.malformed("must hold exactly one loop"));
        };
        if inner.name == "omp.loop_nest" {
            break b.consume(inner, |b| loop_nest(b, inner, levels, &waiting))?;
        }
        header = b.consume(inner, |b| clauses::header(b, inner, waiting))?;
    };
    wrappers.into_iter().for_each(|region| b.scope.unbind(region));
    b.emit(Op::Loop(Box::new(nest)));
    Ok(())
}

fn loop_nest<'a>(
    b: &mut Body<'_, 'a>,
    op: &'a Operation<'a>,
    mut levels: Vec<Level>,
    waiting: &[(Name, Argument)],
) -> Result<Loop> {
    let dimensions = dimensions(b, op)?;
    shape_levels(b, op, &mut levels, dimensions.len() as u32)?;

    let [source] = op.exact_regions()?;
    let indices: Vec<_> = dimensions.iter().map(|dimension| dimension.index.0).collect();
    let (body, outer_scan) = (b.module.new_region(&[]), b.pending.scan.take());
    b.inside(body, |b| {
        for &(name, argument) in waiting {
            let value = argument.enter(b);
            b.scope.bind(name, value)?;
        }
        b.fill(op, source, &indices)
    })?;
    let linears = levels.iter().flat_map(|level| level.clauses.all(key::Linear));
    let copies = linears.map(|it| (it.binding.original.address, it.binding.copy.0));
    rename(b.module, body, &copies.collect());

    let mut nest = Loop { dimensions, levels, body, scan: None };
    if let Some((kind, second_half)) = std::mem::replace(&mut b.pending.scan, outer_scan) {
        split_phases(b, op, &mut nest, kind, second_half, waiting.len())?;
    }
    Ok(nest)
}

fn dimensions<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Vec<Dimension>> {
    let operands = b.lookup_all(op.operands)?;
    let count = operands.len() / 3;
    if count == 0 || operands.len() != 3 * count {
        return Err(op.malformed("needs two bounds and a step for each loop"));
    }
    let bound = if op.flag("loop_inclusive") { Bound::Inclusive } else { Bound::Exclusive };
    let dimension = |index: usize| {
        let [start, end, step] = [0, 1, 2].map(|group| operands[group * count + index]);
        let step = Some(step).filter(|&step| b.module.as_int(step) != Some(1));
        Dimension::new(Def(b.module.new_param(b.ty(start))), start, bound, end, step)
    };
    Ok((0..count).map(dimension).collect())
}

/// Gives the levels the clauses that say how they apply to a nest of `depth` loops.
fn shape_levels<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    levels: &mut [Level],
    depth: u32,
) -> Result<()> {
    let collapse = op.read("collapse_num_loops", Attr::int)?.unwrap_or(1);
    let sizes = op.get("tile_sizes").into_iter().flat_map(Attr::items);
    let sizes: Vec<_> = sizes.map(|it| Ok(b.int(Type::I64, it.int()?))).collect::<Result<_>>()?;
    for clause in levels.iter_mut().flat_map(|level| level.clauses.iter_mut()) {
        // The other loops of an `ordered(n)` may be left in the body, where none waits.
        if let Clause::Ordered(Some(ordered)) = clause {
            *ordered = depth.min(*ordered);
        }
    }
    if collapse < depth || !sizes.is_empty() {
        levels[0].clauses.push(Clause::Collapse(collapse));
    }
    if !sizes.is_empty() {
        levels[0].clauses.push(Clause::Tile(sizes));
    }
    Ok(())
}
