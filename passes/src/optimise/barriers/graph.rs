//! The control flow of a parallel region, as steps of work with barriers between them.

use omplower_ir::{
    Block, ClauseKind, Directive, Effects, Inst, Loop, Module, Op, Region, Schedule, ScheduleKind,
    Walk, key,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{
    MemoryAccess, Reference, Root, Scope, construct_of, holds_cancel, plain_body,
};

/// How many steps and accesses are followed on either side of a barrier.
const MOST_STEPS: usize = 256;
const MOST_ACCESSES: usize = 768;

/// What makes a barrier needed, whatever is accessed.
const HINDERS: Effects = Effects::OPAQUE.union(Effects::ORDERS).union(Effects::TASKS);

/// The graph follows the constructs that every thread runs through. Any other is one step.
#[derive(Default)]
pub(super) struct Graph {
    pub steps: Vec<Step>,
    pub accesses: Vec<(Reference, Executor)>,
    end: usize,
}

/// Some work, and perhaps a barrier after it.
#[derive(Default)]
pub(super) struct Step {
    pub closing: Closing,
    accesses: Vec<usize>,
    /// An instruction with effects that hinder.
    hindrance: Option<(Inst, Effects)>,
    before: Vec<usize>,
    after: Vec<usize>,
}

/// The barrier at the end of a step.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Closing {
    #[default]
    Absent,
    /// That of this construct.
    Removable(Inst),
    Required,
}

/// Which thread makes an access.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Executor {
    Any,
    First,
    /// The one to which this loop's static schedule, with this chunk, deals the iteration.
    Dealt {
        construct: Inst,
        chunk: Option<i128>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Back,
    On,
}

/// All that may run between a barrier and the next in one direction.
#[derive(Default)]
pub(super) struct Phase {
    pub accesses: Vec<usize>,
    pub hindrance: Option<(Inst, Effects)>,
    pub meets_join: bool,
}

impl Phase {
    pub fn is_idle(&self) -> bool {
        self.accesses.is_empty() && self.hindrance.is_none()
    }
}

impl Graph {
    /// The graph of the `parallel` that `scope` is.
    pub fn new(scope: &Scope) -> Self {
        let (mut graph, team) = (Self::default(), scope.insts[0]);
        let (start, body) = (graph.new_step(), scope.module[team].op.regions()[0]);
        graph.end = graph.add_passage(scope, team, body, start);
        graph
    }

    /// The phase on one side of the barrier that closes `step`, unless it is too large.
    pub fn phase(&self, barrier: usize, direction: Direction) -> Option<Phase> {
        let (mut phase, mut seen) = (Phase::default(), FxHashSet::default());
        let mut pending = match direction {
            Direction::Back => vec![barrier],
            Direction::On => self.steps[barrier].after.clone(),
        };
        // The barrier in question counts as gone, so a loop leads through it.
        let is_open =
            |number: usize| number == barrier || self.steps[number].closing == Closing::Absent;
        while let Some(number) = pending.pop() {
            if !seen.insert(number) {
                continue;
            }
            let step = &self.steps[number];
            let next = if direction == Direction::On { &step.after } else { &step.before };
            if seen.len() + next.len() > MOST_STEPS
                || phase.accesses.len() + step.accesses.len() > MOST_ACCESSES
            {
                return None;
            }
            phase.accesses.extend(&step.accesses);
            phase.hindrance = phase.hindrance.or(step.hindrance);
            phase.meets_join |= number == self.end;
            match direction {
                Direction::Back => pending.extend(next.iter().filter(|&&earlier| is_open(earlier))),
                Direction::On if is_open(number) => pending.extend(next),
                Direction::On => {}
            }
        }
        Some(phase)
    }

    fn new_step(&mut self) -> usize {
        self.steps.push(Step::default());
        self.steps.len() - 1
    }

    fn link(&mut self, from: usize, to: usize) {
        self.steps[from].after.push(to);
        self.steps[to].before.push(from);
    }

    /// Adds a construct that every thread runs through, and gives the step after it.
    fn add_passage(&mut self, scope: &Scope, construct: Inst, body: Region, step: usize) -> usize {
        let module = scope.module;
        // Its originals are written only at its end, but a recipe's steps run at the start too.
        let recipes = scope.analyses.calls.effects(module, &module[construct].op);
        let runs_steps = recipes.intersects(Effects::READS | Effects::WRITES);
        self.add_own_work(scope, construct, step, |access| runs_steps || !access.writes);
        let blocks = module.reverse_postorder(body);
        let starts: FxHashMap<Block, usize> =
            blocks.iter().map(|&block| (block, self.new_step())).collect();
        self.link(step, starts[&blocks[0]]);
        let mut exits = Vec::new();
        for block in blocks {
            let insts = module[block].insts.iter();
            let end = insts.fold(starts[&block], |step, &inst| self.add_inst(scope, inst, step));
            module.successors(block).for_each(|next| self.link(end, starts[&next]));
            if module.terminator(block).is_some_and(Op::is_region_exit) {
                exits.push(end);
            }
        }

        // Reductions complete here, and the slots that other threads may know of cease to be.
        let end = self.new_step();
        exits.into_iter().for_each(|exit| self.link(exit, end));
        self.add_own_work(scope, construct, end, |access| access.writes);
        for inst in module.insts(body) {
            if let (Op::Alloca { .. }, Some(slot)) = (&module[inst].op, module[inst].result) {
                self.add_release(scope, inst, end, Root::Slot(slot));
            }
        }
        end
    }

    /// Adds `inst` to `step`, and gives the step in which the code after it goes on.
    fn add_inst(&mut self, scope: &Scope, inst: Inst, mut step: usize) -> usize {
        let op = &scope.module[inst].op;
        if let Some(body) = plain_body(scope.module, inst) {
            step = self.add_passage(scope, inst, body, step);
        } else if let Op::StackRestore { .. } = op {
            self.add_release(scope, inst, step, Root::Unknown);
        } else {
            self.add_own_work(scope, inst, step, |_| true);
            if op.is_construct() {
                op.regions().into_iter().for_each(|it| self.add_region_work(scope, inst, it, step));
            }
        }
        if !op.ends_in_barrier() {
            return step;
        }
        self.steps[step].closing = closing_of(scope.module, inst);
        let next = self.new_step();
        self.link(step, next);
        next
    }

    /// Giving up stack space is as good as overwriting it.
    fn add_release(&mut self, scope: &Scope, inst: Inst, step: usize, root: Root) {
        self.add_unplaced(scope, inst, step, MemoryAccess::anywhere_in(root, true));
    }

    fn add_own_work(
        &mut self,
        scope: &Scope,
        inst: Inst,
        step: usize,
        is_wanted: impl Fn(&MemoryAccess) -> bool,
    ) {
        let effects = scope.memory.accesses(scope.module, inst, |access| {
            if is_wanted(&access) {
                self.add_unplaced(scope, inst, step, access);
            }
        });
        self.add_effects(step, inst, effects);
    }

    fn add_region_work(&mut self, scope: &Scope, construct: Inst, region: Region, step: usize) {
        let module = scope.module;
        for inst in module.nested_insts(region) {
            self.add_effects(step, inst, scope.analyses.calls.effects(module, &module[inst].op));
        }
        let executor = executor_of(module, construct);
        for reference in scope.references(region) {
            self.add_access(step, reference, executor);
        }
    }

    fn add_effects(&mut self, step: usize, inst: Inst, effects: Effects) {
        if effects.intersects(HINDERS) {
            self.steps[step].hindrance.get_or_insert((inst, effects));
        }
    }

    /// Adds an access that any thread makes, so that its place among the loops does not matter.
    fn add_unplaced(&mut self, scope: &Scope, inst: Inst, step: usize, access: MemoryAccess) {
        if !scope.owns(access.root) || scope.memory.escapes(access.root) {
            let block = scope.module.entry(scope.analyses.body);
            self.add_access(step, Reference { access, inst, block }, Executor::Any);
        }
    }

    fn add_access(&mut self, step: usize, reference: Reference, executor: Executor) {
        self.steps[step].accesses.push(self.accesses.len());
        self.accesses.push((reference, executor));
    }
}

fn closing_of(module: &Module, inst: Inst) -> Closing {
    let op = &module[inst].op;
    let broadcasts = op.clauses().any(|clause| clause.kind() == ClauseKind::Copyprivate);
    if broadcasts || matches!(op, Op::Loop(nest) if holds_cancel(module, nest.body)) {
        Closing::Required
    } else {
        Closing::Removable(inst)
    }
}

fn executor_of(module: &Module, construct: Inst) -> Executor {
    if let Op::Loop(nest) = &module[construct].op {
        return dealer_of(module, construct, nest);
    }
    match construct_of(module, construct, Directive::Masked) {
        Some(masked) if !masked.clauses.has(ClauseKind::Filter) => Executor::First,
        _ => Executor::Any,
    }
}

/// A loop deals its iterations if their threads follow from their numbers alone.
fn dealer_of(module: &Module, construct: Inst, nest: &Loop) -> Executor {
    let level = &nest.levels[0];
    if nest.dimensions.len() != 1
        || level.directive != Directive::For
        || nest.scan.is_some()
        || level.clauses.has(ClauseKind::Ordered)
    {
        return Executor::Any;
    }
    match level.clauses.get(key::Schedule) {
        None => Executor::Dealt { construct, chunk: None },
        Some(schedule) if schedule.kind != ScheduleKind::Static || schedule.simd => Executor::Any,
        Some(Schedule { chunk: None, .. }) => Executor::Dealt { construct, chunk: None },
        Some(&Schedule { chunk: Some(chunk), .. }) => match module.as_int(chunk) {
            Some(size) => Executor::Dealt { construct, chunk: Some(size) },
            None => Executor::Any,
        },
    }
}
