//! Gives a deferred task its own copy of each descriptor that flang has made outside it.
//!
//! ```text
//! store {%a, ..}, %box                  store {%a, ..}, %box
//! omp.task { call @print(%box) }   =>   omp.task firstprivate(%box -> %own) { call @print(%own) }
//! ```
//!
//! The task may run after the slot has been used again, or after its frame has gone.

use omplower_ir::{
    Binding, Build, Clause, ClauseKind, Directive, Map, Module, Op, Properties, Storage, Type,
    Value, Variable, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::function::{Function, temporary};
use crate::edit::{Site, rename};
use crate::error::Result;
use crate::flang::descriptor::{is_descriptor, refers_to_data};

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    for site in f.such_that(|op| op.is(Properties::DEFERRED)) {
        if f.b.module[site.inst].op.has(Directive::Target) {
            copy_mapped(f.b.module, site);
        } else {
            copy_captured(f, site);
        }
    }
    Ok(())
}

/// A target region sees a descriptor only through its map.
fn copy_mapped(module: &mut Module, site: Site) {
    let mut op = module.take_op(site.inst);
    for (_, clauses) in op.directives_mut().filter(|it| it.1.has(ClauseKind::Nowait)) {
        for clause in clauses.iter_mut() {
            if let Clause::Map(Map { variable: original, inside: Some(copy), .. }) = *clause
                && temporary(module, original.address).is_some()
                && matches!(original.storage, Storage::Type(ty) if refers_to_data(module, ty))
            {
                *clause = Clause::Firstprivate(Binding { original, copy, allocate: None });
            }
        }
    }
    module[site.inst].op = op;
}

fn copy_captured(f: &mut Function<'_, '_>, site: Site) {
    let module = &*f.b.module;
    let (op, regions) = (&module[site.inst].op, module[site.inst].op.regions());
    let insts: Vec<_> = regions.iter().flat_map(|&region| module.nested_insts(region)).collect();
    let mut seen: FxHashSet<Value> = insts.iter().filter_map(|&inst| module[inst].result).collect();
    op.each_use(|value| _ = seen.insert(value));
    let mut captured: Vec<(Value, Type)> = Vec::new();
    for &inst in &insts {
        module[inst].op.each_use(|value| {
            if let Some(slot) = temporary(module, value)
                && let Op::Alloca { ty, count: None, .. } = module[slot].op
                && is_descriptor(module, ty)
                && seen.insert(value)
            {
                captured.push((value, ty));
            }
        });
    }

    let mut copies = FxHashMap::default();
    for (slot, ty) in captured {
        let binding = f.b.binding(Variable::plain(ty, slot));
        copies.insert(slot, binding.copy.0);
        if let Some((_, clauses)) = f.b.module[site.inst].op.directives_mut().next() {
            clauses.push(Clause::Firstprivate(binding));
        }
    }
    regions.into_iter().for_each(|region| rename(f.b.module, region, &copies));
}
