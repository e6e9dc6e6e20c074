//! Puts one parallel region around a part of a function that holds several.
//!
//! The inner regions become blocks between barriers. Every thread repeats the serial code that
//! only computes integers and addresses, so all follow the same path. Thread 0 alone runs the
//! rest, in its own rounding mode, and hands the results to the others through memory.
//!
//! The regions agree on `if`, `num_threads` and `proc_bind`, whose values do not change. None has
//! `copyin`, holds a `cancel` or may change its thread's settings. The serial code has no construct
//! but bare `omp.block`s, does not synchronise or resize the stack, uses no thread-local variable, and calls nothing that
//! could see the team.

mod apply;

use omplower_ir::{
    Block, Cfg, Clause, ClauseKind, Construct, Directive, Edge, Effects, Inst, Module, Op, Region,
    Treatment, Value, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{
    Analyses, Footprint, Memory, Uses, construct_of, constructs, frame_bytes, is_thread_local,
    large_value_bytes,
};
use crate::findings::Obstacle;

pub(super) const DIFFERENT_TEAMS: &str = "the regions may ask for different teams";

/// The clauses that shape a team, on which the regions must agree.
const TEAM_CLAUSES: &[ClauseKind] = &[ClauseKind::If, ClauseKind::NumThreads, ClauseKind::ProcBind];
/// Each way out needs code to pass on every result.
const MOST_EXITS: usize = 32;

/// The serial instructions between two regions or branches, and the one that ends them.
struct Run {
    by_all: Vec<Inst>,
    by_first: Vec<Inst>,
    /// The results of `by_first` that later code in the new region needs.
    shared: Vec<Value>,
    end: Inst,
}

/// How to enclose some blocks.
pub(super) struct Plan {
    /// The entry first, and each before those that it dominates.
    blocks: Vec<(Block, Vec<Run>)>,
    slots: Vec<Inst>,
    team: Vec<Clause>,
    pub regions: Vec<Inst>,
    pub has_tasks: bool,
    /// The values that code after the blocks uses.
    results: Vec<Value>,
    /// Each edge out of the blocks, and the results that all threads know there.
    exits: Vec<(Edge, Vec<Value>)>,
}

/// The clauses that shape the team of the `parallel` `inst`, if it can share one with others.
pub(super) fn team_of(
    module: &Module,
    analyses: &Analyses,
    inst: Inst,
) -> Result<Vec<Clause>, Obstacle> {
    let construct =
        construct_of(module, inst, Directive::Parallel).expect("the caller has found a region");
    let mut team = Vec::new();
    for clause in construct.clauses.iter() {
        match clause {
            _ if TEAM_CLAUSES.contains(&clause.kind()) => team.push(clause.clone()),
            Clause::Lenient => return Err("a region is `lenient`".into()),
            _ if clause.kind().treatment() == Treatment::Hint => {}
            Clause::Private(_)
            | Clause::Firstprivate(_)
            | Clause::Reduction(_)
            | Clause::AwaitTasks => {}
            _ => return Err("a region copies data in at its start".into()),
        }
    }
    for inner in
        module.nested_insts(construct.body.expect("a region has a body")).into_iter().chain([inst])
    {
        let op = &module[inner].op;
        if op.has(Directive::Cancel) {
            return Err("a region holds a `cancel`".into());
        } else if analyses.calls.effects(module, op).contains(Effects::ENVIRONMENT) {
            let reason = "a region calls a function that may change its thread's settings";
            return Err(Obstacle::at(module, inner, reason));
        }
    }
    Ok(team)
}

/// Whether the serial instruction `inst` means the same inside a parallel region.
pub(super) fn check_serial(
    module: &Module,
    analyses: &Analyses,
    inst: Inst,
) -> Result<(), Obstacle> {
    let op = &module[inst].op;
    if let Some(Construct { clauses, body: Some(body), .. }) =
        construct_of(module, inst, Directive::Block)
        && clauses.is_empty()
        && frame_bytes(module, *body) == 0
    {
        return module.insts(*body).try_for_each(|inner| check_serial(module, analyses, inner));
    }
    let mut thread_local = None;
    op.each_use(|value| {
        if is_thread_local(module, value) {
            thread_local = Some(value);
        }
    });
    let harmless = Effects::READS | Effects::WRITES | Effects::CALLS;
    let is_harmless = !op.is_construct() && harmless.contains(analyses.calls.effects(module, op));
    if large_value_bytes(module, inst) > 0 {
        Err("serial code holds a value too large for each stack".into())
    } else if matches!(
        op,
        Op::Alloca { count: Some(_), .. } | Op::StackSave | Op::StackRestore { .. }
    ) {
        Err("serial code resizes the stack".into())
    } else if !is_harmless && matches!(op, Op::Call(_)) {
        Err(Obstacle::at(module, inst, "serial code calls a function that could see the team"))
    } else if !is_harmless {
        Err("serial code holds another construct, or synchronises".into())
    } else if let Some(address) = thread_local {
        Err(Obstacle::of_variable(module, address, "serial code uses a thread-local variable"))
    } else {
        Ok(())
    }
}

/// `inst`, and all that is inside it.
fn with_nested(module: &Module, inst: Inst) -> Vec<Inst> {
    let nested = module[inst].op.regions().into_iter().flat_map(|body| module.nested_insts(body));
    [inst].into_iter().chain(nested).collect()
}

impl Plan {
    /// Plans for the blocks of `cfg` with these `numbers`, which are entered only at the first.
    pub fn new(
        module: &Module,
        analyses: &Analyses,
        cfg: &Cfg,
        numbers: &[usize],
    ) -> Result<Self, Obstacle> {
        let blocks: Vec<Block> = numbers.iter().map(|&number| cfg.blocks()[number]).collect();
        let direct = || blocks.iter().flat_map(|&block| module[block].insts.iter().copied());
        let (regions, serial): (Vec<Inst>, Vec<Inst>) =
            direct().partition(|&it| construct_of(module, it, Directive::Parallel).is_some());
        serial.iter().try_for_each(|&inst| check_serial(module, analyses, inst))?;
        let inside: FxHashSet<Block> = blocks.iter().copied().collect();
        let successors = blocks.iter().flat_map(|&block| module.successors(block));
        if successors.filter(|next| !inside.contains(next)).count() > MOST_EXITS {
            return Err("the loop has too many ways out".into());
        }
        let teams = regions
            .iter()
            .map(|&inst| team_of(module, analyses, inst))
            .collect::<Result<Vec<_>, _>>()?;

        let mut homes: FxHashMap<Value, usize> = FxHashMap::default();
        let is_slot = |inst: &Inst| matches!(module[*inst].op, Op::Alloca { .. });
        for (&block, &number) in blocks.iter().zip(numbers) {
            let results = module[block]
                .insts
                .iter()
                .filter(|inst| !is_slot(inst))
                .filter_map(|&inst| module[inst].result);
            homes.extend(
                results.chain(module[block].params.iter().copied()).map(|value| (value, number)),
            );
        }
        let mut varies = teams.iter().any(|team| *team != teams[0]);
        teams[0].each_use(|value| varies |= homes.contains_key(&value));
        if varies {
            return Err(DIFFERENT_TEAMS.into());
        }

        let (memory, uses) = (analyses.memory(module), analyses.uses(module));
        let all: Vec<Inst> = direct().flat_map(|inst| with_nested(module, inst)).collect();
        let inner_uses = Uses::new(module, all.iter().copied());
        let calls =
            |inst: Inst| analyses.calls.effects(module, &module[inst].op).contains(Effects::CALLS);
        let divider = Divider {
            module,
            memory,
            footprint: memory.footprint(module, all),
            uses: &inner_uses,
            may_stop: serial.iter().flat_map(|&inst| with_nested(module, inst)).any(calls),
        };
        let mut plan = Self {
            blocks: blocks.iter().map(|&block| (block, divider.runs(block))).collect(),
            slots: serial.into_iter().filter(is_slot).collect(),
            team: teams[0].clone(),
            regions,
            has_tasks: divider.footprint.effects.contains(Effects::TASKS),
            results: Vec::new(),
            exits: Vec::new(),
        };
        plan.find_exits(module, cfg, &inside, &homes, |value| {
            uses.of(value) > inner_uses.of(value)
        });
        Ok(plan)
    }

    /// How many barriers one pass through the blocks may need, taken as a loop.
    pub fn barriers(&self, module: &Module) -> usize {
        let (mut barriers, mut first_is_ahead) = (0, false);
        // The first pass finds out how one ends, and the second counts.
        for _ in 0..2 {
            barriers = 0;
            for run in self.blocks.iter().flat_map(|(_, runs)| runs) {
                if !run.shared.is_empty() {
                    barriers += 1;
                    first_is_ahead = false;
                } else if !run.by_first.is_empty() {
                    first_is_ahead = true;
                }
                if module[run.end].op.is_construct() {
                    barriers += if first_is_ahead { 2 } else { 1 };
                    first_is_ahead = false;
                }
            }
        }
        barriers
    }

    fn find_exits(
        &mut self,
        module: &Module,
        cfg: &Cfg,
        inside: &FxHashSet<Block>,
        homes: &FxHashMap<Value, usize>,
        is_used_after: impl Fn(Value) -> bool,
    ) {
        let leaving = |block| {
            module
                .terminator(block)
                .into_iter()
                .flat_map(Op::edges)
                .filter(|edge| !inside.contains(&edge.block))
        };
        let passed = self
            .blocks
            .iter()
            .flat_map(|&(block, _)| leaving(block))
            .flat_map(|edge| edge.args.iter().copied());
        self.results =
            homes.keys().copied().filter(|&value| is_used_after(value)).chain(passed).collect();
        self.results.retain(|value| homes.contains_key(value));
        self.results.sort_unstable();
        self.results.dedup();

        let runs = self.blocks.iter().flat_map(|(_, runs)| runs);
        let by_first: FxHashSet<Value> =
            runs.flat_map(|run| &run.by_first).filter_map(|&inst| module[inst].result).collect();
        for &(block, _) in &self.blocks {
            let is_known = |value: &Value| {
                !by_first.contains(value)
                    && cfg.number(block).is_some_and(|at| cfg.dominates(homes[value], at))
            };
            self.exits.extend(leaving(block).map(|edge| {
                (edge.clone(), self.results.iter().copied().filter(is_known).collect())
            }));
        }
    }

    /// The regions inside those that it encloses. A plan for one of them would go out of date.
    pub fn inner_regions(&self, module: &Module) -> Vec<Region> {
        let bodies = self.regions.iter().flat_map(|&inst| module[inst].op.regions());
        bodies.flat_map(|body| constructs(module, body)).map(|(region, _)| region).collect()
    }
}

/// Divides the serial code between all threads and the first.
struct Divider<'a> {
    module: &'a Module,
    memory: &'a Memory,
    /// Of all that is enclosed.
    footprint: Footprint,
    uses: &'a Uses,
    /// Whether a serial call may end the program, while the other threads are running ahead.
    may_stop: bool,
}

impl Divider<'_> {
    fn runs(&self, block: Block) -> Vec<Run> {
        let module = self.module;
        let ends_run = |&inst: &Inst| {
            module[inst].op.has(Directive::Parallel) || module[inst].op.is_terminator()
        };
        module[block].insts.split_inclusive(ends_run).map(|insts| self.run(insts)).collect()
    }

    fn run(&self, insts: &[Inst]) -> Run {
        let module = self.module;
        let (&end, serial) = insts.split_last().expect("a block ends in a terminator");
        let (mut by_all, mut by_first) = (Vec::new(), Vec::new());
        let mut first_knows = FxHashSet::default();
        for &inst in serial {
            let op = &module[inst].op;
            if matches!(op, Op::Alloca { .. }) {
                continue;
            }
            let mut needs_first = false;
            op.each_use(|value| needs_first |= first_knows.contains(&value));
            if needs_first || !self.is_repeatable(op) {
                by_first.push(inst);
                first_knows.extend(module[inst].result);
            } else {
                by_all.push(inst);
            }
        }
        let own_uses = Uses::new(module, by_first.iter().flat_map(|&it| with_nested(module, it)));
        let results = by_first.iter().filter_map(|&inst| module[inst].result);
        let shared = results.filter(|&it| self.uses.of(it) > own_uses.of(it)).collect();
        Run { by_all, by_first, shared, end }
    }

    /// Whether every thread can run `op`, and get what the first would.
    fn is_repeatable(&self, op: &Op) -> bool {
        let Self { module, memory, .. } = *self;
        if self.may_stop && !memory.cannot_trap(module, op) {
            return false;
        }
        match *op {
            Op::Load { address, access, .. } => {
                self.footprint.keeps(module, memory, &memory.read_at(module, address, access))
            }
            _ => op.is_pure() && !op.uses_float_environment(),
        }
    }
}
