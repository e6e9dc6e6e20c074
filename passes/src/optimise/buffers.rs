//! Gives a loop's temporaries a buffer on the stack, for the times when they are small.
//!
//! ```text
//! %t = call @malloc(%n)        %buffer = alloca [10 x i64]
//! ..                      =>   %t = if %n <= 80: %buffer, else call @malloc(%n)
//! call @free(%t)               ..
//!                              if %t != %buffer: call @free(%t)
//! ```
//!
//! flang allocates the value of most array expressions. The loop is flang's, whose callees never free
//! what their caller goes on to free. Every way on from the `malloc` does that before the iteration
//! ends. The function is not recursive.
//! This comes after the vectoriser, whose analyses could not tell what such a pointer is.

use omplower_ir::{
    Block, Build, Builder, Edge, Inst, IntPredicate, Module, Op, Region, Type, Value,
};
use omplower_runtime_abi::allocator::MALLOC_ALIGN;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Analyses, Changed, SMALL_FRAME, calls_allocator};
use crate::findings::Findings;
use crate::inline::flang_root;
use crate::rewrite::apply_edits;

/// A matrix of 3 by 3 `f64`s fits.
const BUFFER: u64 = 80;
/// How many instructions are followed from a `malloc`, over all the ways.
const BUDGET: usize = 4096;

/// Each holds the parameter that stands for the buffer.
enum Edit {
    Allocate(Value),
    Free(Value),
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    if module.find_symbol("malloc").is_none() || analyses.calls.is_recursive(analyses.function) {
        return Changed::Nothing;
    }
    let mut edits = FxHashMap::default();
    for &(_, inst) in analyses.constructs(module) {
        let Op::Loop(nest) = &module[inst].op else { continue };
        if flang_root(module, nest.body).is_none() {
            continue;
        }
        let found: Vec<_> =
            temporaries(module, nest.body).take((SMALL_FRAME / BUFFER) as usize).collect();
        if !found.is_empty() {
            remarks.did(module[inst].loc, "keeps small temporaries on the stack");
        }
        for (allocation, frees) in found {
            let buffer = module.new_param(Type::PTR);
            edits.insert(allocation, Edit::Allocate(buffer));
            edits.extend(frees.into_iter().map(|free| (free, Edit::Free(buffer))));
        }
    }
    let changed = apply_edits(module, analyses.body, edits, |b, inst, edit| match edit {
        Edit::Allocate(buffer) => allocate(b, inst, buffer),
        Edit::Free(buffer) => {
            let is_on_heap = b.icmp(IntPredicate::Ne, argument(b.module(), inst), buffer);
            b.if_then(is_on_heap, |b| b.append(inst));
        }
    });
    Changed::Everything.only_if(changed)
}

/// The calls of `malloc` in `body` that may be small, each with all the calls that free its block.
fn temporaries(module: &Module, body: Region) -> impl Iterator<Item = (Inst, Vec<Inst>)> {
    const MOST_TRIED: usize = 32;
    let places = module[body].blocks.iter().flat_map(move |&block| {
        module[block].insts.iter().enumerate().map(move |(position, &inst)| (block, position, inst))
    });
    let may_be_small = move |&(_, _, inst): &(Block, usize, Inst)| {
        calls_allocator(module, inst, "malloc")
            && module.as_int(argument(module, inst)).is_none_or(|bytes| bytes <= BUFFER.into())
    };
    places.filter(may_be_small).take(MOST_TRIED).filter_map(move |(block, position, inst)| {
        Some((inst, frees_after(module, block, position)?))
    })
}

/// The calls that free the block that is allocated at this place, if every way on meets one.
fn frees_after(module: &Module, block: Block, position: usize) -> Option<Vec<Inst>> {
    let allocation = module[block].insts[position];
    let (mut pending, mut seen) = (vec![(block, position + 1)], FxHashSet::default());
    let (mut frees, mut budget) = (Vec::new(), BUDGET);
    while let Some((block, start)) = pending.pop() {
        for &inst in &module[block].insts[start..] {
            budget = budget.checked_sub(1)?;
            if calls_allocator(module, inst, "free")
                && Some(argument(module, inst)) == module[allocation].result
            {
                frees.push(inst);
                break;
            } else if inst == allocation || module[inst].op.is_region_exit() {
                return None;
            }
            let next = module[inst].op.edges().filter(|edge| seen.insert(edge.block));
            pending.extend(next.map(|edge| (edge.block, 0)));
        }
    }
    (!frees.is_empty()).then_some(frees)
}

fn argument(module: &Module, call: Inst) -> Value {
    let Op::Call(call) = &module[call].op else { unreachable!("it calls the allocator") };
    call.args[0]
}

fn allocate(b: &mut Builder, inst: Inst, buffer: Value) {
    let ty = b.module_mut().array_type(Type::I64, BUFFER / 8);
    let slot = b.value(Op::Alloca { ty, count: None, align: Some(MALLOC_ALIGN as u32) });
    b.module_mut().replace_value(buffer, slot);
    let is_small = b.icmp(IntPredicate::Ule, argument(b.module(), inst), BUFFER as i64);
    let (large, done) = (b.block("large", &[]), b.block("allocated", &[Type::PTR]));
    b.branch(is_small, Edge { block: done, args: [slot].into() }, large);
    b.switch_to(large);
    let on_heap = b.value(b.module()[inst].op.clone());
    b.jump(done, &[on_heap]);
    b.switch_to(done);
    let (old, new) =
        (b.module()[inst].result.expect("it gives an address"), b.module()[done].params[0]);
    b.module_mut().replace_value(old, new);
}
