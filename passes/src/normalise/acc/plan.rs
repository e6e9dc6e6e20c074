//! Decides which loops are split among gangs, and which regions need more than one gang.
//!
//! Afterwards, no clause is for another device, and a loop has `gang` or `vector` just if it is
//! to be run that way.

use omplower_ir::{
    Call, Clause, ClauseKind, Clauses, Directive, Inst, Module, Op, Parallelism, Region, Routines,
    Symbol, Walk, key,
};
use rustc_hash::{FxHashMap, FxHashSet};

const FIRST_DIMENSION: Option<Parallelism> = Some(Parallelism::Gang(1));

/// What the compute regions of one function need. They are known by their bodies.
#[derive(Default)]
pub(super) struct Plan {
    /// Those with work for more than one gang.
    shared: FxHashSet<Region>,
    /// Those that may call a routine which asks for its gang.
    asking: FxHashSet<Region>,
    /// For the body of each loop in an `acc.kernels`.
    choices: FxHashMap<Region, Choice>,
}

/// What becomes of a loop in an `acc.kernels`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    /// It runs in order, for this reason.
    InOrder(&'static str),
    /// It is independent, and runs as its levels say.
    AsMarked,
    /// The optimiser decides.
    Open { independent: bool },
}

/// What a region holds, at any depth.
#[derive(Clone, Copy, Default)]
struct Content {
    /// A loop along the first dimension of the grid, or a call to a gang routine.
    has_shared_work: bool,
    /// A call, outside such loops, to what may be a gang routine.
    asks: bool,
}

struct Planner<'a> {
    module: &'a mut Module,
    routines: &'a Routines,
    is_optimising: bool,
    /// The loops that name no level and may be given `gang`, since nothing inside them has it.
    candidates: FxHashSet<Inst>,
    plan: Plan,
}

impl Plan {
    pub fn new(
        module: &mut Module,
        (function, body): (Symbol, Region),
        routines: &Routines,
        is_optimising: bool,
    ) -> Self {
        let (candidates, plan) = Default::default();
        let mut planner = Planner { module, routines, is_optimising, candidates, plan };
        planner.settle_levels(body, false);
        planner.give_gangs(body, routines.level(function).flatten() >= FIRST_DIMENSION);
        planner.plan
    }

    pub fn has_shared_work(&self, region: Region) -> bool {
        self.shared.contains(&region)
    }

    pub fn choice(&self, body: Region) -> Option<Choice> {
        self.choices.get(&body).copied()
    }

    pub fn asks_for_grid(&self, region: Region) -> bool {
        self.asking.contains(&region)
    }
}

impl Planner<'_> {
    /// Leaves levels on independent loops only. Gives the highest level that `region` then uses.
    fn settle_levels(&mut self, region: Region, in_kernels: bool) -> Option<Parallelism> {
        let mut highest = None;
        for inst in self.module.insts(region).collect::<Vec<_>>() {
            let directive = self.choose_device(inst);
            let in_kernels = in_kernels || directive == Some(Directive::AccKernels);
            let mut level = match &self.module[inst].op {
                op if let Some(call) = op.call() => {
                    self.routines.callee_level(self.module, call).flatten()
                }
                _ => None,
            };
            for inner in self.module[inst].op.regions() {
                level = level.max(self.settle_levels(inner, in_kernels));
            }
            if directive == Some(Directive::AccLoop) {
                level = level.max(self.settle_loop(inst, in_kernels, level));
            }
            highest = highest.max(level);
        }
        highest
    }

    /// Drops the clauses for other devices, and gives the directive of `inst`.
    fn choose_device(&mut self, inst: Inst) -> Option<Directive> {
        let (directive, clauses) = header(self.module, inst)?;
        if directive.groups_by_device() {
            *clauses = clauses.on_our_device();
        }
        Some(directive)
    }

    /// Gives the highest level of the loop itself, whose body uses the level `inside`.
    fn settle_loop(
        &mut self,
        inst: Inst,
        in_kernels: bool,
        inside: Option<Parallelism>,
    ) -> Option<Parallelism> {
        use ClauseKind::{Auto, Collapse, Gang, Independent, Seq, Tile, Vector, Worker};
        let Op::Loop(nest) = &mut self.module[inst].op else { return None };
        let clauses = &mut nest.levels[0].clauses;
        let [is_seq, is_auto, is_marked] = [Seq, Auto, Independent].map(|it| clauses.take_flag(it));
        let is_independent = !is_seq && !is_auto && (is_marked || !in_kernels);
        if !is_independent {
            clauses.take_kinds(&[Gang, Worker, Vector]);
        }
        let level = clauses.iter().filter_map(Clause::parallelism).max();
        let may_get_gang = level.is_none() && inside < FIRST_DIMENSION;
        let shares_all_dimensions = !clauses.has(Tile)
            && clauses
                .get(key::Collapse)
                .is_none_or(|&depth| depth as usize == nest.dimensions.len());

        let choice = if is_independent {
            if in_kernels && self.is_optimising && may_get_gang && shares_all_dimensions {
                Choice::Open { independent: true }
            } else {
                Choice::AsMarked
            }
        } else if is_seq {
            Choice::InOrder("it is marked `seq`")
        } else if !may_get_gang {
            Choice::InOrder("the gangs go to a loop or routine inside it")
        } else if !self.is_optimising {
            Choice::InOrder("it is not marked independent, and the optimiser is off")
        } else {
            Choice::Open { independent: false }
        };
        if in_kernels {
            self.plan.choices.insert(nest.body, choice);
        }
        // Tiles would change the order of iterations that may depend on one another.
        if !is_independent && !is_seq {
            clauses.take_kinds(&[Collapse, Tile]);
        }
        if choice == Choice::AsMarked && may_get_gang {
            self.candidates.insert(inst);
        }
        level
    }

    /// Gives `gang` to the outermost candidates, where that level `is_free`.
    fn give_gangs(&mut self, region: Region, is_free: bool) -> Content {
        let mut all = Content::default();
        for inst in self.module.insts(region).collect::<Vec<_>>() {
            let content = match &self.module[inst].op {
                op if let Some(call) = op.call() => self.call(call),
                op if op.is_construct() => self.construct(inst, is_free),
                _ => continue,
            };
            all.has_shared_work |= content.has_shared_work;
            all.asks |= content.asks;
        }
        all
    }

    fn construct(&mut self, inst: Inst, is_free: bool) -> Content {
        let body = self.module[inst].op.regions().first().copied();
        let (Some(body), Some((directive, clauses))) = (body, header(self.module, inst)) else {
            return Content::default();
        };
        if is_free && self.candidates.contains(&inst) {
            clauses.push(Clause::Gang(Vec::new()));
        }
        let levels = || clauses.iter().filter_map(Clause::parallelism);
        let is_shared = levels().max() == FIRST_DIMENSION;
        let may_fork = self.plan.choice(body) == Some(Choice::Open { independent: true });
        let stays_free =
            is_free && !may_fork && levels().all(|level| Some(level) > FIRST_DIMENSION);
        let content = self.give_gangs(body, stays_free || directive.is_acc_compute());
        if directive.is_acc_compute() {
            self.plan.shared.extend(content.has_shared_work.then_some(body));
            self.plan.asking.extend(content.asks.then_some(body));
        }
        if is_shared { Content { has_shared_work: true, asks: false } } else { content }
    }

    /// A function with no `acc.routine` in sight may still have a gang loop.
    fn call(&self, call: &Call) -> Content {
        let level = self.routines.callee_level(self.module, call);
        let has_shared_work = level.flatten() >= FIRST_DIMENSION;
        let callee = self.module.as_symbol(call.callee);
        let is_intrinsic = callee.is_some_and(|it| self.module.intrinsic(it).is_some());
        Content { has_shared_work, asks: has_shared_work || level.is_none() && !is_intrinsic }
    }
}

/// The directive of a construct or of a loop's first level, and its clauses.
fn header(module: &mut Module, inst: Inst) -> Option<(Directive, &mut Clauses)> {
    module[inst].op.directives_mut().next()
}
