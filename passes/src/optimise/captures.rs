//! Reads a variable once, before the fork, if no thread changes it in the region.
//!
//! The region then captures the value, which LLVM keeps in a register whatever is stored nearby.

use omplower_ir::{Build, Inst, Linkage, Module, Op, Region, Value};
use rustc_hash::FxHashMap;

use super::{Changed, Remarks, Subject};
use crate::analysis::{Root, Scope, is_pure};
use crate::rewrite::apply_edits;

/// Each capture costs the runtime a copy at every fork.
const MOST_LOADS: usize = 12;

pub(super) fn run(module: &mut Module, function: &Subject, remarks: &mut Remarks) -> Changed {
    // A region gets the loads to put before it, and a load that moves gets nothing.
    let mut edits: FxHashMap<Inst, Option<Vec<Inst>>> = FxHashMap::default();
    for (team, body) in function.teams(module) {
        let mut loads = movable_loads(&mut Scope::new(module, &function.memory, team), body);
        loads.retain(|load| !edits.contains_key(load));
        if !loads.is_empty() {
            remarks.did(module[team].loc, "captured read-only variables by value");
            edits.extend(loads.iter().map(|&load| (load, None)));
            edits.insert(team, Some(loads));
        }
    }
    apply_edits(module, function.body, edits, |b, team, loads| {
        loads
            .into_iter()
            .flat_map(|loads| loads.into_iter().chain([team]))
            .for_each(|inst| b.append(inst));
    });
    Changed::InPlace
}

fn movable_loads(scope: &mut Scope, body: Region) -> Vec<Inst> {
    let module = scope.module;
    let always_returns = |inst: &&Inst| {
        is_pure(&module[**inst].op)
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
            && (position <= certain || size_at(scope, address) >= Some(module.layout(ty).size))
            && scope.invariant(value).is_some()
        {
            loads.push(inst);
        }
    }
    loads
}

/// The size of the variable that `address` is, which can then be read even if the program would not.
fn size_at(scope: &Scope, address: Value) -> Option<u64> {
    let module = scope.module;
    let ty = match (scope.memory.root(module, address), module.defining_op(address)) {
        (_, Some(&Op::Alloca { ty, count: None, .. })) => ty,
        (Root::Global(global), _) if module.as_symbol(address).is_some() => {
            module
                .global(global)
                .filter(|global| global.linking.linkage != Some(Linkage::ExternWeak))?
                .ty
        }
        _ => return None,
    };
    Some(module.layout(ty).size)
}
