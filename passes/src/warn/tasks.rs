//! Finds tasks that race with their siblings or their parent, or outlive a variable that they use.

use omplower_ir::{
    Block, Cfg, ClauseKind, Code, Construct, Depend, DependKind, Directive, Effects, Inst, Module,
    Op, Region, Value, Walk, key,
};
use rustc_hash::FxHashSet;

use super::Checker;
use super::certain::{CertainAccess, Concurrent, Kind, Outside, comes_from};
use crate::analysis::{
    LoopKind, MemoryAccess, Polynomial, Scope, base_of, constant_offset_from_base, construct_of,
    latches,
};

/// How many earlier tasks are kept in mind.
const MOST_TASKS: usize = 16;

const HINT: &str = "order the two with `depend` clauses or a `taskwait`";

/// A task that may still be running, and that no later one need wait for.
struct Pending<'a> {
    task: &'a Construct,
    accesses: Vec<CertainAccess>,
}

impl<'a> Checker<'a> {
    /// Checks the tasks that stand directly in `region`.
    pub(super) fn tasks(&mut self, region: Region) {
        let module = self.module;
        let cfg = self.analyses.cfg(module, region);
        let (mut pending, mut previous) = (Vec::new(), None::<&Op>);
        for (number, &block) in cfg.blocks().iter().enumerate() {
            let follows = cfg.predecessors(number).len() == 1
                && matches!(previous, Some(Op::Jump { to, .. }) if to.block == block);
            if !follows {
                pending.clear();
            }
            for &inst in &module[block].insts {
                self.after_tasks(&mut pending, &cfg, block, inst);
            }
            previous = module.terminator(block);
        }
    }

    fn after_tasks(&mut self, pending: &mut Vec<Pending<'a>>, cfg: &Cfg, block: Block, inst: Inst) {
        let (module, analyses) = (self.module, self.analyses);
        if let Some(task) = construct_of(module, inst, Directive::Task) {
            pending.retain(|earlier| !self.may_wait_for(task, earlier.task));
            let scope = Scope::new(module, analyses, inst);
            let may_order = scope.footprint.effects.contains(Effects::ORDERS);
            let mut region = Concurrent::new(scope, Outside::Common);
            let mut accesses = region.certain_accesses();
            accesses.retain(|it| !region.scope.defines(base_of(module, it.address)));
            if accesses.iter().any(|access| self.check_against(pending, access)) {
                pending.clear();
            }
            // What it learns from an earlier task, it may pass on.
            if may_order {
                pending.clear();
            }
            if !task.clauses.has(ClauseKind::If) && pending.len() < MOST_TASKS {
                self.check_repeated(&mut region.scope, cfg, block, task, &accesses);
                pending.push(Pending { task, accesses });
            }
        } else if !pending.is_empty() && self.may_wait(inst) {
            pending.clear();
        } else if let Some((address, kind)) = plain_access(&module[inst].op) {
            let access = CertainAccess { inst, address, kind, place: Polynomial::default(), block };
            if self.check_against(pending, &access) {
                pending.clear();
            }
        }
    }

    /// Warns if `access` races with a pending task, and tells whether it does.
    fn check_against(&mut self, pending: &[Pending], access: &CertainAccess) -> bool {
        let Some(place) = place_of(self.module, access.address) else { return false };
        let conflicts = |earlier: &&CertainAccess| {
            (earlier.writes() || access.writes())
                && place_of(self.module, earlier.address) == Some(place)
        };
        let earlier = pending.iter().flat_map(|task| &task.accesses).find(conflicts);
        if let Some(earlier) = earlier {
            self.warn_of_race(access, earlier, "task", HINT);
        }
        earlier.is_some()
    }

    /// Warns if every iteration of a loop that never waits makes a task that updates one variable.
    fn check_repeated(
        &mut self,
        scope: &mut Scope,
        cfg: &Cfg,
        block: Block,
        task: &Construct,
        accesses: &[CertainAccess],
    ) {
        const MOST_BLOCKS: usize = 8;
        let (module, loops) = (self.module, self.analyses.loops(self.module));
        let Some(id) = loops.innermost(block) else { return };
        let (LoopKind::Natural { header, .. }, Some(induction)) =
            (loops[id].kind, loops[id].induction)
        else {
            return;
        };
        let (Some(header), Some(own)) = (cfg.number(header), cfg.number(block)) else { return };
        let Some(numbers) = loops.numbers_in(id, cfg, MOST_BLOCKS) else { return };
        let mut insts = numbers.iter().flat_map(|&number| &module[cfg.blocks()[number]].insts);
        let is_short = scope.trip_count(induction).is_some_and(|trips| trips < 2);
        if task.clauses.has(ClauseKind::Depend)
            || !latches(cfg, header).all(|latch| cfg.dominates(own, latch))
            || is_short
            || insts.any(|&inst| self.may_wait(inst))
        {
            return;
        }
        let is_fixed = |address| {
            let base = base_of(module, address);
            place_of(module, address).is_some()
                && matches!(module.defining_op(base), Some(Op::Alloca { count: None, .. }))
                || module.as_constant(address).is_some()
        };
        let is_update = |write: &&CertainAccess| {
            let is_old = |value| {
                accesses
                    .iter()
                    .any(|it| it.address == write.address && module[it.inst].result == Some(value))
            };
            match write.kind {
                Kind::Load => false,
                Kind::Store(value) => comes_from(module, value, is_old),
                Kind::Update => true,
            }
        };
        if let Some(update) = accesses.iter().filter(is_update).find(|it| is_fixed(it.address)) {
            let name = self.name_of(update.address);
            let message =
                format!("data race: the task of every iteration updates {name}, which is shared");
            let hint = "make the update `atomic`, or name the variable in `depend(inout)`";
            self.found.push(self.warning(Code::MissingReduction, update.inst, message).hint(hint));
        }
    }

    /// Whether `inst` may wait for a task that was made before it, in any way.
    fn may_wait(&self, inst: Inst) -> bool {
        let (module, op) = (self.module, &self.module[inst].op);
        if let Some(task) = construct_of(module, inst, Directive::Task) {
            return task.clauses.has(ClauseKind::If);
        }
        !op.regions().is_empty()
            || self.analyses.calls.effects(module, op).intersects(Effects::SYNCHRONISES)
    }

    fn may_wait_for(&self, task: &Construct, earlier: &Construct) -> bool {
        let (module, memory) = (self.module, self.analyses.memory(self.module));
        let conflict = |a: &Depend, b: &Depend| match (*a, *b) {
            (Depend::On { kind: DependKind::In, .. }, Depend::On { kind: DependKind::In, .. }) => {
                false
            }
            (Depend::On { address: a, .. }, Depend::On { address: b, .. }) => {
                let [a, b] =
                    [a, b].map(|it| MemoryAccess::anywhere_in(memory.root(module, it), true));
                memory.may_alias(module, &a, &b)
            }
            _ => true,
        };
        let mut own = task.clauses.all(key::Depend);
        own.any(|a| earlier.clauses.all(key::Depend).any(|b| conflict(a, b)))
    }

    /// Checks that no task in `region`, the body of a function or a task, outlives a slot of it.
    pub(super) fn lifetimes(&mut self, region: Region) {
        let module = self.module;
        let is_slot = |&inst: &Inst| matches!(module[inst].op, Op::Alloca { .. });
        let slots: FxHashSet<Value> =
            module.insts(region).filter(is_slot).filter_map(|inst| module[inst].result).collect();
        let cfg = self.analyses.cfg(module, region);
        let may_wait_after = self.blocks_before_waits(&cfg);
        for (&block, _) in
            cfg.blocks().iter().zip(may_wait_after).filter(|&(_, may_wait)| !may_wait)
        {
            for &inst in module[block]
                .insts
                .iter()
                .rev()
                .take_while(|&&it| !self.may_wait(it))
                .collect::<Vec<_>>()
            {
                let Some(body) = construct_of(module, inst, Directive::Task).and_then(|it| it.body)
                else {
                    continue;
                };
                let used = module.insts(body).find_map(|inner| {
                    let (address, _) = plain_access(&module[inner].op)?;
                    slots.contains(&base_of(module, address)).then_some((inner, address))
                });
                if let Some((inner, address)) = used {
                    let message = format!(
                        "this task may use {} after it has ceased to exist",
                        self.name_of(address)
                    );
                    let warning = self.warning(Code::DanglingVariable, inner, message);
                    let warning =
                        warning.note(self.location(inst), "nothing here waits for the task");
                    self.found.push(
                        warning.hint("add a `taskwait`, or name the variable in `firstprivate`"),
                    );
                }
            }
        }
    }

    /// The blocks after whose end something may wait, or the region may never be left.
    fn blocks_before_waits(&self, cfg: &Cfg) -> Vec<bool> {
        let module = self.module;
        let mut is_before = vec![false; cfg.blocks().len()];
        let mut pending = Vec::new();
        for (number, &block) in cfg.blocks().iter().enumerate() {
            is_before[number] = module.terminator(block) == Some(&Op::Unreachable);
            if module[block].insts.iter().any(|&inst| self.may_wait(inst)) {
                pending.extend(cfg.predecessors(number));
            }
        }
        let mut seen = FxHashSet::default();
        while let Some(number) = pending.pop() {
            if seen.insert(number) {
                is_before[number] = true;
                pending.extend(cfg.predecessors(number));
            }
        }
        is_before
    }
}

fn plain_access(op: &Op) -> Option<(Value, Kind)> {
    match *op {
        Op::Load { address, access, .. } if access.is_plain() => Some((address, Kind::Load)),
        Op::Store { value, address, access } if access.is_plain() => {
            Some((address, Kind::Store(value)))
        }
        _ => None,
    }
}

/// The base of `address`, and its offset from that.
fn place_of(module: &Module, address: Value) -> Option<(Value, i64)> {
    Some((base_of(module, address), constant_offset_from_base(module, address)?))
}
