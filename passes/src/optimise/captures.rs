//! Reads a variable once, before the fork, if no thread changes it in the region.
//!
//! ```text
//! omp.parallel {                   %n = load i64, @size
//!   %n = load i64, @size     =>    omp.parallel {
//!   ...                              ...
//! ```
//!
//! The region then captures the value, which LLVM keeps in a register whatever is stored nearby.
//! The region neither writes the variable nor synchronises by more than barriers. It is a scalar
//! that is safe to read: in a stack slot or a global, or one that the region reads first anyway.

use omplower_ir::{Build, Inst, Module, Op, Region};
use rustc_hash::FxHashMap;

use crate::analysis::{Analyses, Changed, Scope, is_dereferenceable};
use crate::findings::Findings;
use crate::rewrite::apply_edits;

/// Each capture costs the runtime a copy at every fork.
const MOST_LOADS: usize = 12;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    // A region gets the loads to put before it, and a load that moves gets nothing.
    let mut edits: FxHashMap<Inst, Option<Vec<Inst>>> = FxHashMap::default();
    for (team, body) in analyses.teams(module) {
        let mut loads = movable_loads(&mut Scope::new(module, analyses, team), body);
        loads.retain(|load| !edits.contains_key(load));
        if !loads.is_empty() {
            remarks.did(module[team].loc, "captured read-only variables by value");
            edits.extend(loads.iter().map(|&load| (load, None)));
            edits.insert(team, Some(loads));
        }
    }
    let changed = apply_edits(module, analyses.body, edits, |b, team, loads| {
        loads
            .into_iter()
            .flat_map(|loads| loads.into_iter().chain([team]))
            .for_each(|inst| b.append(inst));
    });
    Changed::Placement.only_if(changed)
}

fn movable_loads(scope: &mut Scope, body: Region) -> Vec<Inst> {
    let module = scope.module;
    let always_returns = |inst: &&Inst| {
        module[**inst].op.is_pure()
            || matches!(module[**inst].op, Op::Load { .. } | Op::Alloca { .. })
    };
    // The scope lists the construct, and then its entry block.
    let certain = module[module.entry(body)].insts.iter().take_while(always_returns).count();
    let mut loads = Vec::new();
    for (position, inst) in scope.insts.clone().into_iter().enumerate() {
        if let (&Op::Load { ty, address, .. }, Some(value)) =
            (&module[inst].op, module[inst].result)
            && loads.len() < MOST_LOADS
            && !scope.defines(address)
            && ty.is_scalar()
            && (position <= certain || is_dereferenceable(module, address, module.layout(ty).size))
            && scope.invariant(value).is_some()
        {
            loads.push(inst);
        }
    }
    loads
}
