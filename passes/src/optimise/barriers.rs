//! Removes the barriers that order nothing, the one before a region's join among them.
//!
//! A barrier is needed if what any thread may do since the barrier before conflicts with what
//! another may do until the next. Two accesses cannot conflict if one thread makes both.

use omplower_ir::{
    Block, Build, Clause, ClauseKind, Clauses, Dimension, Directive, Inst, Loop, Module, Op,
    Region, ScheduleKind, Walk, key,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Changed, Obstacle, Remarks, Subject};
use crate::analysis::{Behaviour, Polynomial, Reference, Root, Scope, Slab, Touch, construct_of};
use crate::nesting::holds_cancel;
use crate::rewrite::{apply_edits, team_clauses};

/// How many steps and accesses are followed on either side of a barrier.
const MOST_STEPS: usize = 128;
const MOST_ACCESSES: usize = 96;

pub(super) fn run(module: &mut Module, function: &Subject, remarks: &mut Remarks) -> Changed {
    let mut needless = FxHashMap::default();
    for (team, body) in function.teams(module) {
        if !holds_cancel(module, body) {
            let mut graph = Graph::new(Scope::new(module, &function.memory, team), team, body);
            needless.extend(graph.remove_needless(remarks).into_iter().map(|inst| (inst, ())));
        }
    }
    apply_edits(module, function.body, needless, |b, inst, ()| {
        if construct_of(b.module(), inst, Directive::Barrier).is_none() {
            team_clauses(&mut b.module_mut()[inst].op).push(Clause::Nowait);
            b.append(inst);
        }
    });
    Changed::InPlace
}

/// Which thread makes an access.
#[derive(Clone, Copy, PartialEq)]
enum Maker {
    Any,
    First,
    /// The one to which this loop's static schedule deals the iteration.
    Dealt(Inst),
}

struct Access {
    reference: Reference,
    maker: Maker,
}

/// Some work, and perhaps a barrier after it.
#[derive(Default)]
struct Step {
    accesses: Vec<usize>,
    behaviour: Behaviour,
    /// The instruction that ends the step with a barrier, and whether that could be left out.
    barrier: Option<(Inst, bool)>,
    before: Vec<usize>,
    after: Vec<usize>,
}

/// How a static loop deals its iterations, and what one access touches in each.
#[derive(PartialEq, Eq, Hash)]
struct Pattern {
    chunk: Option<i128>,
    step: i64,
    reach: Polynomial,
    slab: Slab,
}

/// The control flow of one region, through the constructs that only hold copies.
struct Graph<'a> {
    scope: Scope<'a>,
    steps: Vec<Step>,
    accesses: Vec<Access>,
    end: usize,
    patterns: indexmap::IndexSet<Pattern, rustc_hash::FxBuildHasher>,
    pattern_of: FxHashMap<usize, Option<usize>>,
    confined: FxHashMap<(usize, usize), bool>,
}

impl<'a> Graph<'a> {
    fn new(scope: Scope<'a>, team: Inst, body: Region) -> Self {
        let (steps, accesses, patterns, pattern_of, confined) = Default::default();
        let mut graph = Self { scope, steps, accesses, end: 0, patterns, pattern_of, confined };
        let start = graph.new_step(None);
        graph.end = graph.add_holder(team, body, start);
        graph
    }

    fn new_step(&mut self, previous: Option<usize>) -> usize {
        self.steps.push(Step::default());
        let step = self.steps.len() - 1;
        previous.into_iter().for_each(|previous| self.link(previous, step));
        step
    }

    fn link(&mut self, from: usize, to: usize) {
        self.steps[from].after.push(to);
        self.steps[to].before.push(from);
    }

    /// Adds a construct that every thread runs through, and gives the step after it.
    fn add_holder(&mut self, holder: Inst, body: Region, step: usize) -> usize {
        let module = self.scope.module;
        self.add_own_work(holder, step, |touch| !touch.writes);
        let blocks = module.reverse_postorder(body);
        let starts: FxHashMap<Block, usize> =
            blocks.iter().map(|&block| (block, self.new_step(None))).collect();
        self.link(step, starts[&blocks[0]]);
        let mut exits = Vec::new();
        for block in blocks {
            let end = module[block]
                .insts
                .iter()
                .fold(starts[&block], |step, &inst| self.add_inst(inst, step));
            module.successors(block).for_each(|next| self.link(end, starts[&next]));
            exits.extend(module.terminator(block).is_some_and(Op::is_region_exit).then_some(end));
        }

        // Reductions complete here, and the slots that other threads may know of cease to be.
        let end = self.new_step(None);
        exits.into_iter().for_each(|exit| self.link(exit, end));
        self.add_own_work(holder, end, |touch| touch.writes);
        for inst in module.insts(body).filter(|&inst| matches!(module[inst].op, Op::Alloca { .. }))
        {
            self.add_release(end, module[inst].result.map_or(Root::Unknown, Root::Slot));
        }
        end
    }

    /// Giving up stack space is as good as overwriting it.
    fn add_release(&mut self, step: usize, root: Root) {
        let touch = Touch { root, class: None, writes: true, exact: None };
        self.add_access(step, Reference::plain(touch), Maker::Any);
    }

    fn add_own_work(&mut self, inst: Inst, step: usize, is_wanted: impl Fn(&Touch) -> bool) {
        let behaviour = self.scope.memory.touches(self.scope.module, inst, |touch| {
            if is_wanted(&touch) {
                self.add_access(step, Reference::plain(touch), Maker::Any);
            }
        });
        self.steps[step].behaviour |= behaviour;
    }

    fn add_access(&mut self, step: usize, reference: Reference, maker: Maker) {
        if !self.scope.owns(reference.touch.root) || self.scope.memory.escapes(reference.touch.root)
        {
            self.steps[step].accesses.push(self.accesses.len());
            self.accesses.push(Access { reference, maker });
        }
    }

    /// Adds `inst` to `step`, and gives the step in which the code after it goes on.
    fn add_inst(&mut self, inst: Inst, mut step: usize) -> usize {
        let module = self.scope.module;
        let op = &module[inst].op;
        if let Some(body) =
            construct_of(module, inst, Directive::Scope).and_then(|scope| scope.body)
        {
            step = self.add_holder(inst, body, step);
        } else if let Op::StackRestore { .. } = op {
            self.add_release(step, Root::Unknown);
        } else {
            self.add_own_work(inst, step, |_| true);
            for region in if op.is_construct() { op.regions() } else { Vec::new() } {
                self.add_region_work(inst, region, step);
            }
        }
        let Some(is_optional) = closing_barrier(module, op) else { return step };
        self.steps[step].barrier = Some((inst, is_optional));
        self.new_step(Some(step))
    }

    fn add_region_work(&mut self, construct: Inst, region: Region, step: usize) {
        let (module, memory) = (self.scope.module, self.scope.memory);
        let behaviours = module
            .nested_insts(region)
            .into_iter()
            .map(|inst| memory.calls.of_op(module, &module[inst].op));
        self.steps[step].behaviour |= behaviours.collect();
        let maker = match &module[construct].op {
            Op::Construct(it)
                if it.directive == Directive::Masked && !it.clauses.has(ClauseKind::Filter) =>
            {
                Maker::First
            }
            Op::Loop(nest) if static_deal(module, nest).is_some() => Maker::Dealt(construct),
            _ => Maker::Any,
        };
        match self.scope.references(region) {
            Some(references) => {
                references.into_iter().for_each(|reference| self.add_access(step, reference, maker))
            }
            None => self.steps[step].behaviour |= Behaviour::OPAQUE,
        }
    }

    fn remove_needless(&mut self, remarks: &mut Remarks) -> Vec<Inst> {
        let (module, mut removed) = (self.scope.module, Vec::new());
        for step in 0..self.steps.len() {
            let Some((inst, true)) = self.steps[step].barrier else { continue };
            match self.check_needless(step) {
                Err(obstacle) => {
                    remarks.did_not(module[inst].loc, "did not remove the barrier", obstacle)
                }
                Ok(outcome) => {
                    self.steps[step].barrier = None;
                    removed.push(inst);
                    outcome.into_iter().for_each(|what| remarks.did(module[inst].loc, what));
                }
            }
        }
        removed
    }

    /// What to say of removing the barrier, which is nothing if it merely repeats another.
    fn check_needless(&mut self, barrier: usize) -> Result<Option<&'static str>, Obstacle> {
        const TOO_MUCH: Obstacle = "there is too much code around it to examine";
        let (before, after) = (self.phase(barrier, false), self.phase(barrier, true));
        match (&before, &after) {
            (_, Some(after)) if after.is_idle() && after.meets_join => {
                return Ok(Some("removed the barrier before the join"));
            }
            (Some(idle), _) | (_, Some(idle)) if idle.is_idle() => return Ok(None),
            _ => {}
        }
        let (before, after) = before.zip(after).ok_or(TOO_MUCH)?;
        let behaviour = before.behaviour | after.behaviour;
        if behaviour.contains(Behaviour::OPAQUE) {
            return Err("a call near it may do anything");
        } else if behaviour.intersects(Behaviour::TASKS | Behaviour::ORDERS) {
            return Err("there are tasks or synchronisation near it");
        }
        let is_free =
            before.accesses.iter().all(|&a| after.accesses.iter().all(|&b| !self.conflict(a, b)));
        if is_free {
            Ok(Some("removed a barrier that orders nothing"))
        } else {
            Err("one thread may use data that another writes across it")
        }
    }

    /// All that may run between `barrier` and the next in one direction, unless it is too much.
    fn phase(&self, barrier: usize, forwards: bool) -> Option<Phase> {
        let mut phase = Phase::default();
        let mut pending = if forwards { self.steps[barrier].after.clone() } else { vec![barrier] };
        let mut seen = FxHashSet::default();
        while let Some(number) = pending.pop() {
            if !seen.insert(number) {
                continue;
            }
            let step = &self.steps[number];
            let next = if forwards { &step.after } else { &step.before };
            if seen.len() + next.len() > MOST_STEPS
                || phase.accesses.len() + step.accesses.len() > MOST_ACCESSES
            {
                return None;
            }
            phase.accesses.extend(&step.accesses);
            phase.behaviour |= step.behaviour;
            phase.meets_join |= number == self.end;
            // The barrier in question counts as gone, so a loop leads through it.
            let is_open = |number: usize| number == barrier || self.steps[number].barrier.is_none();
            pending
                .extend(next.iter().filter(|&&next| is_open(if forwards { number } else { next })));
        }
        Some(phase)
    }

    fn conflict(&mut self, a: usize, b: usize) -> bool {
        let (first, second) = (&self.accesses[a], &self.accesses[b]);
        let (x, y) = (&first.reference.touch, &second.reference.touch);
        let meet = (x.writes || y.writes) && self.scope.memory.may_alias(self.scope.module, x, y);
        let are_own = self.scope.owns(x.root) && self.scope.owns(y.root);
        if !meet || are_own || (first.maker, second.maker) == (Maker::First, Maker::First) {
            return false;
        }
        let Some((a, b)) = self.pattern(a).zip(self.pattern(b)) else { return true };
        let (x, y) = (&self.patterns[a], &self.patterns[b]);
        let deal_alike = || (x.chunk, x.step, &x.reach) == (y.chunk, y.step, &y.reach);
        !*self
            .confined
            .entry((a, b))
            .or_insert_with(|| deal_alike() && x.slab.is_confined_with(&y.slab))
    }

    fn pattern(&mut self, access: usize) -> Option<usize> {
        *self.pattern_of.entry(access).or_insert_with(|| {
            let (Access { reference, maker: Maker::Dealt(nest) }, scope) =
                (&self.accesses[access], &mut self.scope)
            else {
                return None;
            };
            let Op::Loop(nest) = &scope.module[*nest].op else { return None };
            let (dimension, chunk) = static_deal(scope.module, nest)?;
            let reach = scope.reach_of(dimension).filter(|reach| scope.is_invariant(reach))?;
            let pattern = Pattern {
                chunk,
                step: scope.step_of(dimension)?,
                reach,
                slab: scope.slab(reference, dimension, &[])?,
            };
            Some(self.patterns.insert_full(pattern).0)
        })
    }
}

#[derive(Default)]
struct Phase {
    accesses: Vec<usize>,
    behaviour: Behaviour,
    meets_join: bool,
}

impl Phase {
    fn is_idle(&self) -> bool {
        self.accesses.is_empty()
            && !self.behaviour.intersects(Behaviour::OPAQUE | Behaviour::ORDERS | Behaviour::TASKS)
    }
}

/// If `op` ends in a barrier, whether it can do without.
fn closing_barrier(module: &Module, op: &Op) -> Option<bool> {
    let waits = |clauses: &Clauses| !clauses.has(ClauseKind::Nowait);
    match op {
        Op::Construct(it)
            if matches!(
                it.directive,
                Directive::Barrier | Directive::Single | Directive::Scope
            ) =>
        {
            waits(&it.clauses).then(|| !it.clauses.has(ClauseKind::Copyprivate))
        }
        Op::Loop(nest) => {
            waits(&nest.level(Directive::For)?.clauses).then(|| !holds_cancel(module, nest.body))
        }
        _ => None,
    }
}

/// The dimension and chunk of a loop whose iterations' threads follow from their numbers alone.
fn static_deal(module: &Module, nest: &Loop) -> Option<(Dimension, Option<i128>)> {
    let (&[dimension], Directive::For, None) =
        (&nest.dimensions[..], nest.levels[0].directive, nest.scan)
    else {
        return None;
    };
    let clauses = &nest.levels[0].clauses;
    match clauses.get(key::Schedule) {
        _ if clauses.has(ClauseKind::Ordered) => None,
        None => Some((dimension, None)),
        Some(schedule) if schedule.kind != ScheduleKind::Static || schedule.simd => None,
        Some(schedule) => Some((
            dimension,
            schedule.chunk.map(|chunk| module.as_int(chunk).ok_or(())).transpose().ok()?,
        )),
    }
}
