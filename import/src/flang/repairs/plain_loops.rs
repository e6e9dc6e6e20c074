//! A plain DO in a compute region, of which flang makes an `acc.loop` with a private index.
//!
//! ```text
//! acc.parallel {                                acc.parallel {
//!   acc.loop %n auto private(%i -> %own)   =>     acc.loop %n seq private(%i -> %own)
//! }                                               store start + trips * step, %i
//!                                               }
//! ```
//!
//! The variable gets the final value that flang has lost, if anything may read it. Outside
//! `kernels`, every gang is to run the whole loop, whatever may be proved.

use omplower_ir::{
    Axis, Build, Clause, ClauseKind, Clauses, Directive, Module, Op, Properties, Value, Walk,
};
use rustc_hash::FxHashSet;

use super::function::Function;
use crate::edit::{Site, constructs};
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    let computes = f.such_that(|op| op.is(Properties::COMPUTE));
    if computes.is_empty() {
        return Ok(());
    }
    let accessed = accessed(f);
    for compute in computes {
        let op = &f.b.module[compute.inst].op;
        let is_kernels = op.has(Directive::AccKernels);
        let inner = constructs(f.b.module, op.regions()[0]);
        let own = own_variables(f.b.module, compute, &inner);
        for site in inner {
            let Some(variable) = plain_index(f, site) else { continue };
            let is_slot = matches!(f.b.module.defining_op(variable), Some(Op::Alloca { .. }));
            let is_read = if own.contains(&variable) || is_slot {
                accessed.contains(&variable)
            } else {
                true
            };
            // A gang that reads a variable of the host has its own copy.
            if is_read && (is_kernels || own.contains(&variable)) {
                store_final_index(f, site, variable);
            }
            if !is_kernels {
                for (_, clauses) in f.b.module[site.inst].op.directives_mut() {
                    clauses.take_kinds(&[ClauseKind::Auto, ClauseKind::Seq]);
                    clauses.push(Clause::Seq);
                }
            }
        }
    }
    Ok(())
}

/// The values that are more than the original of a `private` clause.
fn accessed(f: &Function<'_, '_>) -> FxHashSet<Value> {
    let mut accessed = FxHashSet::default();
    for inst in f.b.module.nested_insts(f.body) {
        let mut access = |value| _ = accessed.insert(value);
        match &f.b.module[inst].op {
            op @ Op::Loop(_) => {
                let others = op.clauses().filter(|clause| clause.kind() != ClauseKind::Private);
                others.for_each(|clause| clause.each_use(&mut access));
            }
            op => op.each_use(access),
        }
    }
    accessed
}

/// The copies and stack slots that exist only within `compute`.
fn own_variables(module: &Module, compute: Site, inner: &[Site]) -> FxHashSet<Value> {
    let mut own = FxHashSet::default();
    for site in inner.iter().chain([&compute]) {
        let op = &module[site.inst].op;
        own.extend(op.clauses().filter_map(Clause::binding).map(|binding| binding.copy.0));
        let insts = op.regions().into_iter().flat_map(|region| module.insts(region));
        let slots = insts.filter(|&inst| matches!(module[inst].op, Op::Alloca { .. }));
        own.extend(slots.filter_map(|inst| module[inst].result));
    }
    own
}

/// The variable of the index, if the construct has just the clauses that flang gives a plain DO.
fn plain_index(f: &Function<'_, '_>, site: Site) -> Option<Value> {
    let Op::Loop(nest) = &f.b.module[site.inst].op else { return None };
    let origin = f.origins.get(&nest.dimensions.first()?.index.0)?;
    let clauses: &Clauses = &nest.levels[0].clauses;
    match clauses[..] {
        [Clause::Private(index), Clause::Auto | Clause::Seq]
            if origin.get("combined").is_none() =>
        {
            Some(index.original.address)
        }
        _ => None,
    }
}

fn store_final_index(f: &mut Function<'_, '_>, site: Site, variable: Value) {
    let Op::Loop(nest) = &f.b.module[site.inst].op else { return };
    let dimension = nest.dimensions[0];
    f.b.after(site, |b| {
        let axis = Axis::measure(b, dimension);
        let last = axis.index_at(b, axis.trips);
        b.store(last, variable);
    });
    f.indices.insert(variable);
}
