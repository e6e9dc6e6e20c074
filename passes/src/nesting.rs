//! Sees through the constructs that bind nothing, as the verifier's nesting rules do.

use omplower_ir::{
    ClauseKind, Clauses, Directive, Inst, Level, Loop, Module, Op, Region, Value, Walk, key,
};
use rustc_hash::FxHashSet;

use crate::analysis::construct_of;

/// The body of `op`, if what stands in it binds as if it stood in place of `op`.
pub(crate) fn transparent_body(op: &Op) -> Option<Region> {
    match op {
        Op::Loop(nest) => nest.level(Directive::Canonical).map(|_| nest.body),
        Op::Construct(construct) => {
            let has = |kind| construct.clauses.has(kind);
            construct.body.filter(|_| match construct.directive {
                Directive::Allocate => true,
                Directive::Scope => has(ClauseKind::Origin) && has(ClauseKind::Nowait),
                _ => false,
            })
        }
        _ => None,
    }
}

/// The constructs that stand directly in `region`.
pub(crate) fn children(module: &Module, region: Region) -> Vec<Inst> {
    let (mut found, mut regions) = (Vec::new(), vec![region]);
    while let Some(region) = regions.pop() {
        for inst in module.insts(region).filter(|&inst| module[inst].op.is_construct()) {
            match transparent_body(&module[inst].op) {
                Some(body) => regions.push(body),
                None => found.push(inst),
            }
        }
    }
    found
}

/// Whether a thread may leave `region` because the construct whose body it is has been cancelled.
pub(crate) fn holds_cancel(module: &Module, region: Region) -> bool {
    let is_cancel = |inst| {
        let kinds = [Directive::Cancel, Directive::CancellationPoint];
        kinds.into_iter().any(|kind| construct_of(module, inst, kind).is_some())
    };
    children(module, region).into_iter().any(is_cancel)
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

/// Whether every thread of the team runs the `scope` with these clauses. Any threads may meet one
/// that only holds copies.
pub(crate) fn is_whole_team(scope: &Clauses) -> bool {
    matches!(scope.get(key::Origin), None | Some(Directive::Parallel | Directive::For))
}
