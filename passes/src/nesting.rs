//! Sees through the constructs that bind nothing, as the verifier's nesting rules do.

use omplower_ir::{ClauseKind, Directive, Inst, Module, Op, Region};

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
