//! Finds barriers and worksharing that only some threads of a team reach.

use omplower_ir::{
    Block, Cfg, Code, Directive, Inst, Module, Op, Properties, Region, Value, Walk, key,
};

use super::{Checker, is_thread_number};
use crate::analysis::construct_of;

/// How many instructions deep a condition is evaluated.
const MOST_DEPTH: u32 = 6;
/// How many threads are tried, where the team's size is a constant. Otherwise it is two.
const MOST_THREADS: i128 = 16;

impl Checker<'_> {
    pub(super) fn divergence(&mut self, region: Region, team: Option<Inst>) {
        let module = self.module;
        if module[region].blocks.len() == 1 {
            return;
        }
        let size = team.and_then(|team| {
            construct_of(module, team, Directive::Parallel)?.clauses.get(key::NumThreads)
        });
        let threads = size.and_then(|&size| module.as_int(size)).unwrap_or(2).min(MOST_THREADS);
        let cfg = self.analyses.cfg(module, region);
        let mut goes_on = ends_normally(module, &cfg);
        for (&block, goes_on) in cfg.blocks().iter().zip(&mut goes_on) {
            *goes_on &= !cancels(module, block);
        }

        // For each block, the branch that keeps some threads from it.
        let mut guards: Vec<Option<Inst>> = Vec::new();
        for (number, &block) in cfg.blocks().iter().enumerate() {
            let inherited = guards.get(cfg.immediate_dominator(number)).copied().flatten();
            let guard = inherited.or_else(|| {
                let &[from] = cfg.predecessors(number) else { return None };
                let branch = *module[cfg.blocks()[from]].insts.last()?;
                let Op::Branch { condition, then, otherwise, .. } = &module[branch].op else {
                    return None;
                };
                let other = if then.block == block { otherwise.block } else { then.block };
                let others_go_on = cfg.number(other).is_some_and(|other| goes_on[other]);
                (others_go_on && splits_threads(module, *condition, threads)).then_some(branch)
            });
            guards.push(guard);
            for &inst in &module[block].insts {
                if let Some(guard) = guard {
                    self.check_reached(inst, guard, "this branch depends on the thread's number");
                }
            }
        }
    }

    /// Checks the calls under `region` that `part` keeps from some of the team.
    ///
    /// The verifier has dealt with the constructs that stand there themselves.
    pub(super) fn calls_by_some(&mut self, region: Region, part: Option<Inst>) {
        let module = self.module;
        for inst in module.insts(region) {
            let op = &module[inst].op;
            if op.directives().next().is_none() {
                let why = "this does not run on all threads at once";
                part.into_iter().for_each(|part| self.check_reached(inst, part, why));
            } else if !op.is(Properties::STARTS_TEAM) {
                let divides = op.is(Properties::DIVIDES_TEAM | Properties::EXCLUSIVE);
                for inner in op.regions() {
                    self.calls_by_some(inner, if divides { Some(inst) } else { part });
                }
            }
        }
    }

    /// Warns if the whole team must meet `inst`, since `cause` lets only some through.
    fn check_reached(&mut self, inst: Inst, cause: Inst, why: &str) {
        let Some(construct) = self.analyses.calls.collective_behind(self.module, inst) else {
            return;
        };
        let what = if construct.is_barrier { "barrier" } else { "worksharing construct" };
        let is_call = matches!(self.module[inst].op, Op::Call(_));
        let way = if is_call { "call, which leads to a " } else { "" };
        let message = format!("only some threads of the team reach this {way}{what}");
        let mut warning =
            self.warning(Code::Divergence, inst, message).note(self.location(cause), why);
        if is_call {
            warning =
                warning.note(self.module.location(construct.loc), format!("the {what} is here"));
        }
        self.found.push(warning.hint("every thread of a team must meet it, or none; move it out"));
    }
}

fn cancels(module: &Module, block: Block) -> bool {
    module[block].insts.iter().any(|&inst| construct_of(module, inst, Directive::Cancel).is_some())
}

/// For each block, whether a path leads from it to the end of the region.
fn ends_normally(module: &Module, cfg: &Cfg) -> Vec<bool> {
    let is_exit = |&number: &usize| {
        module
            .terminator(cfg.blocks()[number])
            .is_some_and(|op| op.is_region_exit() || matches!(op, Op::Return { .. }))
    };
    let mut ends = vec![false; cfg.blocks().len()];
    let mut pending: Vec<usize> = (0..ends.len()).filter(is_exit).collect();
    while let Some(number) = pending.pop() {
        if !std::mem::replace(&mut ends[number], true) {
            pending.extend(cfg.predecessors(number));
        }
    }
    ends
}

fn splits_threads(module: &Module, condition: Value, threads: i128) -> bool {
    let on = |thread| evaluate(module, condition, thread, MOST_DEPTH);
    on(0).is_some_and(|first| {
        (1..threads).any(|thread| on(thread).is_some_and(|other| other != first))
    })
}

/// The integer `value` on that thread, if it depends on nothing else.
fn evaluate(module: &Module, value: Value, thread: i128, depth: u32) -> Option<i128> {
    if let Some(number) = module.as_int(value) {
        return Some(number);
    }
    if is_thread_number(module, value) {
        return Some(thread);
    }
    let operand = |value| evaluate(module, value, thread, depth.checked_sub(1)?);
    Some(module.evaluate(module.defining_op(value)?, operand)?.1)
}
