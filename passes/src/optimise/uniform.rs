//! Reads what is the same for all lanes once, before a simd loop.
//!
//! ```text
//! omp.simd %i {                      if the loop has an iteration {
//!   %scale = load f64, %p      =>      %scale = load f64, %p
//!   %q[%i] *= %scale                   omp.simd %i { %q[%i] *= %scale }
//! ```
//!
//! The loop promises that no iteration stores what a later one reads first. LLVM uses that promise
//! to vectorise, but where pointers may alias it still repeats such a load in every iteration.
//!
//! The loop has only a simd level, no `safelen`, `if` or `collapse`, and no call or construct. Its
//! reductions are sums and products. The load comes before the first store to shared memory, and
//! nothing in the loop stores to that very address.

use omplower_ir::{
    Build, Builder, Category, Clause, Directive, Inst, Level, Loop, Module, Op, Operator, Value,
    Walk, runs_at_all,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Analyses, Changed, Scope};
use crate::findings::Findings;
use crate::rewrite::apply_edits;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let mut edits = FxHashMap::default();
    for &(_, inst) in analyses.constructs(module) {
        if let Op::Loop(nest) = &module[inst].op
            && has_independent_lanes(module, nest)
        {
            let uniform = uniform_start(&Scope::new(module, analyses, inst), nest);
            if uniform.iter().any(|&inst| matches!(module[inst].op, Op::Load { .. })) {
                remarks.did(module[inst].loc, "reads what all lanes share before the loop");
                edits.insert(inst, uniform);
            }
        }
    }
    Changed::Everything.only_if(apply_edits(module, analyses.body, edits, hoist))
}

/// Whether `nest` is a plain simd loop that does nothing if it has no iterations.
fn has_independent_lanes(module: &Module, nest: &Loop) -> bool {
    let [Level { directive: Directive::Simd, clauses }] = &nest.levels[..] else { return false };
    let is_plain = |clause: &Clause| match clause {
        Clause::Reduction(it) => matches!(it.operator, Some(Operator::Add | Operator::Mul)),
        Clause::Safelen(_) | Clause::If(_) | Clause::Collapse(_) | Clause::Rows(_) => false,
        _ => true,
    };
    let is_opaque = |op: &Op| matches!(op.category(), Category::Construct | Category::Call);
    nest.scan.is_none()
        && clauses.iter().all(is_plain)
        && !module.insts(nest.body).any(|inst| is_opaque(&module[inst].op))
}

/// The instructions that give the same in every iteration, before its first store to shared memory.
fn uniform_start(scope: &Scope, nest: &Loop) -> Vec<Inst> {
    let module = scope.module;
    let stored_to = |inst: Inst| match module[inst].op {
        Op::Store { address, .. } | Op::Bulk { to: address, .. } => Some(address),
        _ => None,
    };
    let updated: FxHashSet<Value> = module.insts(nest.body).filter_map(stored_to).collect();
    let (mut uniform, mut known) = (Vec::new(), FxHashSet::default());
    for &inst in &module[module.entry(nest.body)].insts {
        let op = &module[inst].op;
        let mut is_uniform = match *op {
            Op::Load { address, access, .. } if access.is_plain() => !updated.contains(&address),
            Op::Alloca { .. } => false,
            _ if op.is_pure() => true,
            _ if stored_to(inst).is_some_and(|it| scope.owns(scope.memory.root(module, it))) => {
                false
            }
            _ => break,
        };
        op.each_use(|value| is_uniform &= !scope.defines(value) || known.contains(&value));
        if is_uniform {
            uniform.push(inst);
            known.extend(module[inst].result);
        }
    }
    uniform
}

fn hoist(b: &mut Builder, inst: Inst, uniform: Vec<Inst>) {
    let Op::Loop(nest) = b.module()[inst].op.clone() else {
        unreachable!("the edit is for a loop")
    };
    let (entry, moved) = (b.module().entry(nest.body), FxHashSet::from_iter(&uniform));
    b.module_mut()[entry].insts.retain(|inst| !moved.contains(inst));
    let runs = runs_at_all(b, &nest.dimensions);
    b.if_then(runs, |b| uniform.iter().chain([&inst]).for_each(|&inst| b.append(inst)));
}
