//! Which constructs stand in which.

use omplower_ir::{
    Clause, Construct, Directive, Inst, Level, Loop, Module, Op, Properties, Region, Value, Walk,
};
use rustc_hash::FxHashSet;

/// The construct that `inst` is, if it has that directive.
pub(crate) fn construct_of(
    module: &Module,
    inst: Inst,
    directive: Directive,
) -> Option<&Construct> {
    match &module[inst].op {
        Op::Construct(construct) if construct.directive == directive => Some(construct),
        _ => None,
    }
}

/// Whether `op` is a `parallel` that does not plainly ask for one thread.
pub(crate) fn may_have_threads(module: &Module, op: &Op) -> bool {
    let asks_for_one = |clause: &Clause| match *clause {
        Clause::NumThreads(count) => module.as_int(count) == Some(1),
        Clause::If(condition) => module.as_int(condition) == Some(0),
        _ => false,
    };
    op.has(Directive::Parallel) && !op.clauses().any(asks_for_one)
}

/// The body of `inst`, if it is a construct that each thread that meets it runs once, in place.
pub(crate) fn plain_body(module: &Module, inst: Inst) -> Option<Region> {
    construct_of(module, inst, Directive::Block)
        .or(construct_of(module, inst, Directive::Scope))?
        .body
}

/// Each construct under `body`, before those inside it, with the region that holds it.
pub(crate) fn constructs(module: &Module, body: Region) -> Vec<(Region, Inst)> {
    fn collect(module: &Module, region: Region, found: &mut Vec<(Region, Inst)>) {
        for inst in module.insts(region).filter(|&inst| module[inst].op.is_construct()) {
            found.push((region, inst));
            module[inst].op.regions().into_iter().for_each(|inner| collect(module, inner, found));
        }
    }
    let mut found = Vec::new();
    collect(module, body, &mut found);
    found
}

/// The constructs that stand directly in `region`, or in those there that are transparent.
pub(crate) fn children(module: &Module, region: Region) -> Vec<Inst> {
    let (mut found, mut regions) = (Vec::new(), vec![region]);
    while let Some(region) = regions.pop() {
        for inst in module.insts(region).filter(|&inst| module[inst].op.is_construct()) {
            if module[inst].op.is(Properties::TRANSPARENT) {
                regions.extend(module[inst].op.regions());
            } else {
                found.push(inst);
            }
        }
    }
    found
}

/// Whether a thread may leave `region` because the construct whose body it is has been cancelled.
pub(crate) fn holds_cancel(module: &Module, region: Region) -> bool {
    let is_cancel = |op: &Op| op.has(Directive::Cancel) || op.has(Directive::CancellationPoint);
    children(module, region).into_iter().any(|inst| is_cancel(&module[inst].op))
}

/// Whether the body of a simd loop uses a copy that an outer level makes, of which the lanes have
/// none of their own. Moved out of the loop, it would pass for data that they do not share.
pub(crate) fn lanes_share_copies(module: &Module, nest: &Loop) -> bool {
    let [outer @ .., Level { directive: Directive::Simd, .. }] = &nest.levels[..] else {
        return false;
    };
    let clauses = outer.iter().flat_map(|level| level.clauses.iter());
    let copies: FxHashSet<Value> = clauses.filter_map(|it| Some(it.binding()?.copy.0)).collect();
    let mut is_used = false;
    for inst in module.nested_insts(nest.body) {
        module[inst].op.each_use(|value| is_used |= copies.contains(&value));
    }
    is_used
}
