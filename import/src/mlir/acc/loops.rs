//! `acc.loop`.

use omplower_ir::{
    Bound, Build, Clause, ClauseKind, Def, Dimension, Directive, GangArgument, Inst, Level, Loop,
    Module, Op, Type, Value,
};

use super::clauses::{device_lists, each_device};
use super::header::{Header, devices};
use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::{Attr, Name, Operation};

/// The number for a size of `*`, and the size of a tile that we choose for it.
const ANY_SIZE: i128 = -1;
const TILE_SIZE: i64 = 32;

pub(super) fn acc_loop<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let [lower, upper, step, gang, worker, vector, tile, _cache, private, first, reduction] =
        op.exact_groups()?;
    let mut header = Header::default();
    for names in [private, first, reduction] {
        header.list_copies(b, names)?;
    }
    levels(b, &mut header, op, [gang, worker, vector])?;
    let dimensions = acc_dimensions(b, op, [lower, upper, step])?;
    depths(b, &mut header, op, tile, dimensions.len())?;

    let indices: Vec<Value> = dimensions.iter().map(|dimension| dimension.index.0).collect();
    let body = header.convert_body(b, op, &indices)?;
    let levels = vec![Level { directive: Directive::AccLoop, clauses: header.into_clauses() }];
    b.emit(Op::Loop(Box::new(Loop { dimensions, levels, body, scan: None })));
    Ok(())
}

/// An `unstructured` loop has no dimension, and its body is the whole loop. Unless its producer
/// has recovered the bounds, that body becomes the only iteration, and runs on one gang.
pub fn bound_if_unbounded(module: &mut Module, inst: Inst) {
    if !matches!(&module[inst].op, Op::Loop(nest) if nest.dimensions.is_empty()) {
        return;
    }
    let (start, end) = (module.int(Type::I32, 0), module.int(Type::I32, 1));
    let index = Def(module.new_param(Type::I32));
    let Op::Loop(nest) = &mut module[inst].op else { return };
    nest.dimensions.push(Dimension::new(index, start, Bound::Exclusive, end, None));
    let clauses = &mut nest.levels[0].clauses;
    clauses.take_kinds(&[ClauseKind::Collapse, ClauseKind::Tile]);
    for clause in clauses.iter_mut().filter(|it| **it == Clause::Auto) {
        *clause = Clause::Seq;
    }
    if clauses.has(ClauseKind::Seq) {
        clauses.take_kinds(&[ClauseKind::Gang, ClauseKind::Worker, ClauseKind::Vector]);
    }
}

fn levels<'a>(
    b: &mut Body<'_, 'a>,
    header: &mut Header,
    op: &Operation<'a>,
    [gang, worker, vector]: [&'a [Name]; 3],
) -> Result<()> {
    for (key, clause) in [
        ("seq", Clause::Seq),
        ("auto_", Clause::Auto),
        ("independent", Clause::Independent),
        ("gang", Clause::Gang(Vec::new())),
        ("worker", Clause::Worker(None)),
        ("vector", Clause::Vector(None)),
    ] {
        header.flag(op, key, &clause)?;
    }
    each_device(b, header, op, "workerNumOperands", worker, |it| Clause::Worker(Some(it)))?;
    each_device(b, header, op, "vectorOperands", vector, |it| Clause::Vector(Some(it)))?;
    let mut kinds = op.list("gangOperandsArgType", gang.len())?.into_iter();
    for (device, values) in device_lists(b, op, "gangOperands", gang)? {
        let arguments = values.into_iter().zip(kinds.by_ref());
        let arguments = arguments.map(|(value, kind)| gang_argument(b, kind, value));
        header.push(device, Clause::Gang(arguments.collect::<Result<_>>()?));
    }
    Ok(())
}

fn gang_argument<'a>(b: &Body<'_, 'a>, kind: Attr<'a>, value: Value) -> Result<GangArgument> {
    let number = b.module.as_int(value);
    kind.keyword(|word| match word {
        "Num" => Some(GangArgument::Num { count: value }),
        "Dim" => Some(GangArgument::Dim { dimension: number?.try_into().ok()? }),
        "Static" => {
            Some(GangArgument::Static { chunk: (number != Some(ANY_SIZE)).then_some(value) })
        }
        _ => None,
    })
}

fn acc_dimensions<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    groups: [&[Name]; 3],
) -> Result<Vec<Dimension>> {
    let [source] = op.exact_regions()?;
    let (count, types) = (groups[0].len(), b.argument_types(source.arguments())?);
    if groups.iter().any(|group| group.len() != count)
        || types.len() != count
        || !types.iter().all(|ty| ty.is_int())
        || (count == 0) != op.flag("unstructured")
    {
        return Err(op.malformed("needs two bounds and a step for each loop"));
    }
    let mut inclusive = op.get("inclusiveUpperbound").into_iter().flat_map(Attr::items);
    let dimension = |depth: usize| {
        let [start, end, step] = groups.map(|group| b.lookup(group[depth]));
        // Each may have another width than the index.
        let [start, end, step] = [start?, end?, step?].map(|it| b.resize(it, types[depth]));
        let is_inclusive = inclusive.next().is_some_and(Attr::is_set);
        let bound = if is_inclusive { Bound::Inclusive } else { Bound::Exclusive };
        let step = Some(step).filter(|&step| b.module.as_int(step) != Some(1));
        Ok(Dimension::new(Def(b.module.new_param(b.ty(start))), start, bound, end, step))
    };
    (0..count).map(dimension).collect()
}

/// Converts `collapse` and `tile`, for a nest that is as `deep` as any device needs.
fn depths<'a>(
    b: &mut Body<'_, 'a>,
    header: &mut Header,
    op: &Operation<'a>,
    tile: &'a [Name],
    deep: usize,
) -> Result<()> {
    let collapsed = devices(op, "collapseDeviceType")?;
    for (&device, depth) in collapsed.iter().zip(op.list("collapse", collapsed.len())?) {
        header.push(device, Clause::Collapse(depth.int()?));
    }
    let tiled = device_lists(b, op, "tileOperands", tile)?;
    let has_default = collapsed.contains(&None) || tiled.iter().any(|it| it.0.is_none());
    if deep > 1 && !has_default {
        header.push(None, Clause::Collapse(1));
    }
    for (device, sizes) in tiled {
        // OpenACC lists the innermost loop first.
        let sizes = sizes.into_iter().rev().map(|size| match b.module.as_int(size) {
            Some(ANY_SIZE) => b.int(Type::I64, TILE_SIZE),
            _ => size,
        });
        header.push(device, Clause::Tile(sizes.collect()));
    }
    Ok(())
}
