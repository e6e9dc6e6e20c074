//! The blocks that programs seldom reach: those that report something, or stop.
//!
//! Vector code leaves them out. It hands over to the scalar loop before any lane gets to one.

use omplower_ir::{Block, Cfg, FunctionFlags, Inst, Module, Op};
use omplower_runtime_abi::{Role, is_fortran_io};
use rustc_hash::FxHashSet;

use super::maths::library_function;
use crate::analysis::{callee, role_of};

/// How many blocks may lie between a test and the end of the program.
const MOST_FINAL_BLOCKS: usize = 32;

pub(super) fn is_cold_call(module: &Module, inst: Inst) -> bool {
    let Op::Call(call) = &module[inst].op else { return false };
    let function = callee(module, inst);
    let flags = function.and_then(|it| module.function(it)).map(|it| it.flags);
    (call.attributes | flags.unwrap_or_default()).contains(FunctionFlags::COLD)
        || function.is_some_and(|it| is_fortran_io(module[it].name()))
}

/// Lanes can call for mathematics one by one, and go on.
fn is_left_out(module: &Module, block: Block) -> bool {
    let is_cold =
        |&inst: &Inst| is_cold_call(module, inst) && library_function(module, inst).is_none();
    module[block].insts.iter().any(is_cold)
}

/// Those of a loop's `members` that lie on a way round it with no cold block. They are numbers in
/// `cfg`, in rising order.
pub(super) fn usual_blocks(module: &Module, cfg: &Cfg, members: &[usize]) -> Vec<usize> {
    let header = members[0];
    let mut reached = FxHashSet::from_iter([header]);
    for &member in &members[1..] {
        if cfg.predecessors(member).iter().any(|it| reached.contains(it))
            && !is_left_out(module, cfg.blocks()[member])
        {
            reached.insert(member);
        }
    }
    let (mut returning, mut pending) = (FxHashSet::default(), vec![header]);
    while let Some(block) = pending.pop() {
        let before = cfg.predecessors(block).iter().copied();
        pending.extend(before.filter(|it| reached.contains(it) && returning.insert(*it)));
    }
    members.iter().copied().filter(|it| returning.contains(it)).collect()
}

/// Whether every way from `block` ends the program, or at least never returns.
pub(super) fn is_final(module: &Module, block: Block) -> bool {
    let (mut pending, mut seen) = (vec![block], FxHashSet::from_iter([block]));
    while let Some(block) = pending.pop() {
        if seen.len() > MOST_FINAL_BLOCKS
            || module.terminator(block).is_some_and(Op::is_region_exit)
        {
            return false;
        }
        pending.extend(module.successors(block).filter(|&next| seen.insert(next)));
    }
    true
}

/// Whether `block` ends the program before it does anything else.
pub(super) fn stops_at_once(module: &Module, block: Block) -> bool {
    let acts = |&&inst: &&Inst| !module[inst].op.is_pure();
    let first = module[block].insts.iter().find(acts).and_then(|&inst| callee(module, inst));
    first.is_some_and(|it| role_of(module, it) == Some(Role::Exit))
}
