//! `acc.routine`, which MLIR keeps beside the function that refers to it.

use omplower_ir::{Build, Clause, Clauses, Directive, GangArgument, Op, Region};
use rustc_hash::FxHashSet;

use super::header::{Header, devices};
use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::Operation;

/// Starts the `body` of `function` with its own `acc.routine`, and if it has directives, with one
/// for each routine of another file that it calls.
pub fn state_routines<'a>(
    b: &mut Body<'_, 'a>,
    function: &Operation<'a>,
    body: Region,
) -> Result<()> {
    let mut routines: Vec<Clauses> = clauses_of(b, function)?.into_iter().collect();
    let insts = if b.pending.has_acc { b.module.nested_insts(body) } else { Vec::new() };
    let mut seen = FxHashSet::default();
    for inst in insts {
        if let Op::Call(call) = &b.module[inst].op
            && let Some(symbol) = b.module.as_symbol(call.callee)
            && seen.insert(symbol)
            && let Some(callee) = b.unit.find_definer(b.module[symbol].name())
            && callee.regions.iter().all(|region| region.is_absent())
            && let Some(mut clauses) = clauses_of(b, callee)?
        {
            clauses.insert(0, Clause::List(vec![call.callee]));
            routines.push(clauses);
        }
    }
    if !routines.is_empty() {
        b.prepend(body, |b| {
            routines.into_iter().for_each(|it| b.construct(Directive::AccRoutine, it, None));
        });
    }
    Ok(())
}

fn clauses_of<'a>(b: &Body<'_, 'a>, function: &Operation<'a>) -> Result<Option<Clauses>> {
    let reference = function.get("acc.routine_info").and_then(|it| it.inner().items().next());
    reference.map(|reference| clauses(b.unit.definer(reference)?)).transpose()
}

pub fn clauses(op: &Operation<'_>) -> Result<Clauses> {
    let mut header = Header::default();
    for (key, clause) in [
        ("gang", Clause::Gang(Vec::new())),
        ("worker", Clause::Worker(None)),
        ("vector", Clause::Vector(None)),
        ("seq", Clause::Seq),
    ] {
        header.flag(op, key, &clause)?;
    }
    let gridded = devices(op, "gangDimDeviceType")?;
    for (&device, dimension) in gridded.iter().zip(op.list("gangDim", gridded.len())?) {
        header.push(device, Clause::Gang(vec![GangArgument::Dim { dimension: dimension.int()? }]));
    }
    if op.flag("nohost") {
        header.push(None, Clause::Nohost);
    }
    let mut clauses = header.into_clauses();
    let ours = clauses.on_our_device();
    if !ours.iter().any(|clause| clause.parallelism().is_some() || *clause == Clause::Seq) {
        clauses.insert(0, Clause::Seq);
    }
    Ok(clauses)
}
