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
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Analyses, Changed, Scope};
use crate::findings::Findings;
use crate::rewrite::apply_edits;

/// Each capture costs the runtime a copy at every fork.
const MOST_LOADS: usize = 12;

enum Edit {
    /// A load leaves its region.
    Leave,
    /// A region gets these loads before it.
    Follow(Vec<Inst>),
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let mut edits = FxHashMap::default();
    for (team, body) in analyses.teams(module) {
        let mut loads = movable_loads(&mut Scope::new(module, analyses, team), body);
        loads.retain(|load| !edits.contains_key(load));
        if !loads.is_empty() {
            remarks.did(module[team].loc, "captured read-only variables by value");
            edits.extend(loads.iter().map(|&load| (load, Edit::Leave)));
            edits.insert(team, Edit::Follow(loads));
        }
    }
    let changed = apply_edits(module, analyses.body, edits, |b, team, edit| {
        if let Edit::Follow(loads) = edit {
            loads.into_iter().chain([team]).for_each(|inst| b.append(inst));
        }
    });
    Changed::Placement.only_if(changed)
}

fn movable_loads(scope: &mut Scope, body: Region) -> Vec<Inst> {
    let module = scope.module;
    let always_goes_on = |&inst: &Inst| {
        let op = &module[inst].op;
        op.is_pure() || matches!(op, Op::Load { .. } | Op::Alloca { .. })
    };
    let certain: FxHashSet<Inst> = module.insts(body).take_while(always_goes_on).collect();
    let mut loads = Vec::new();
    for inst in module.nested_insts(body) {
        let op = &module[inst].op;
        if let (&Op::Load { ty, address, .. }, Some(value)) = (op, module[inst].result)
            && loads.len() < MOST_LOADS
            && !scope.defines(address)
            && ty.is_scalar()
            && (certain.contains(&inst) || scope.memory.is_safe_to_load(module, op))
            && scope.invariant(value).is_some()
        {
            loads.push(inst);
        }
    }
    loads
}
