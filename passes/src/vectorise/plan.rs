//! Decides whether and how each loop of a trial can run in lanes, and chooses among them.

use omplower_ir::{Block, CastOp, Effects, Inst, Loc, Module, Op, Type, Value, ValueDef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::carried::{Carried, DataFlow};
use super::checks::{self, Checks, Needs};
use super::cost::{self, Estimate};
use super::divergence::{Divergence, MaskId, Seeds, Shape};
use super::machine::Machine;
use super::maths::library_function;
use super::methods::{Method, Survey, divides_as_floats};
use super::references::{Base, Reference, References, allocation};
use super::tree::{ROOT, SideExit, Tree};
use super::trial::{Promise, Trial};
use super::unroll::FEWEST_TRIPS;
use super::{exits, interleave};
use crate::analysis::{InductionVariable, LoopId, LoopKind, Recurrence, base_of, calls_allocator};
use crate::findings::Obstacle;

/// A loop around a deeper nest than this is not examined.
const MOST_HEIGHT: usize = 4;
/// A loop must gain this much over the best that can be done inside it.
const LEAST_GAIN: f32 = 1.25;
/// One with many accesses lane by lane must gain more. They mostly are the neighbouring members of
/// an element, which LLVM packs into vectors in the scalar loop, and they make the code long.
const MOST_SCATTERED: usize = 8;
const LEAST_GAIN_IF_SCATTERED: f32 = 2.5;
/// How a loop is run in lanes.
pub(super) struct Plan {
    pub loc: Loc,
    pub tree: Tree,
    /// The block that leads into the loop.
    pub entry: Block,
    pub induction: InductionVariable,
    pub roles: Vec<Carried>,
    pub divergence: Divergence,
    pub methods: FxHashMap<Inst, Method>,
    pub lanes: u32,
    pub estimate: Estimate,
    pub checks: Checks,
    /// The side exits that cannot be ruled out before the loop. If any lane would take one, the scalar
    /// loop goes on from the vector's first iteration.
    pub exits: Vec<SideExit>,
    /// The scalar loop runs the last iteration, for the sake of what that leaves behind.
    pub leaves_last: bool,
    /// LLVM would do the same.
    pub is_plain: bool,
}

impl Plan {
    /// Whether lanes do floating-point work that their iterations would not.
    pub fn speculates(&self, module: &Module) -> bool {
        let is_masked = |node: usize| self.divergence.masks[node] != MaskId::Reaching(ROOT);
        self.tree.insts(module).any(|(node, inst)| {
            (is_masked(node) || !self.exits.is_empty()) && module[inst].op.uses_float_environment()
                || self.methods[&inst] == Method::Vector && divides_as_floats(module, inst)
        })
    }

    /// Whether it does so little with its data that memory sets its pace, with any registers.
    pub fn only_copies(&self, module: &Module) -> bool {
        let computes = |&(_, inst): &(usize, Inst)| {
            self.methods[&inst] == Method::Vector && !module[inst].op.is_terminator()
        };
        self.is_plain && self.tree.insts(module).filter(computes).count() < 2
    }
}

/// The best that has been found for a loop and those inside it.
#[derive(Default)]
pub(super) struct Choice {
    pub plans: Vec<Plan>,
    pub obstacles: Vec<(Loc, Obstacle)>,
    /// Of one iteration, with the plans and without.
    pub cost: f32,
    pub scalar_cost: f32,
}

pub(super) struct Planner<'t> {
    trial: &'t Trial,
    machine: Machine,
    flow: DataFlow,
    counters: FxHashMap<LoopId, Value>,
}

impl<'t> Planner<'t> {
    pub fn new(module: &mut Module, trial: &'t Trial, machine: Machine) -> Self {
        let counters = trial
            .analyses
            .loops(module)
            .all()
            .map(|id| (id, module.new_param(Type::I64)))
            .collect();
        Self { trial, machine, flow: DataFlow::new(module, trial.region, &trial.totals), counters }
    }

    pub fn choose(&self, module: &mut Module) -> Choice {
        match self.trial.analyses.loops(module).innermost(self.trial.row) {
            Some(row) => self.choose_in(module, row, 0).0,
            None => Choice::default(),
        }
    }

    /// Also gives the height of the nest.
    fn choose_in(&self, module: &mut Module, id: LoopId, depth: usize) -> (Choice, usize) {
        let analyses = &self.trial.analyses;
        let loops = analyses.loops(module);
        let LoopKind::Natural { header, .. } = loops[id].kind else {
            return (Choice::default(), MOST_HEIGHT);
        };
        let (mut choice, mut height) = (Choice::default(), 1);
        let mut inner_costs = FxHashMap::default();
        for &child in loops[id].children.iter().filter(|_| depth < 2 * MOST_HEIGHT) {
            let (inner, inner_height) = self.choose_in(module, child, depth + 1);
            height = height.max(inner_height + 1);
            inner_costs.insert(child, (inner.cost, inner.scalar_cost));
            choice.plans.extend(inner.plans);
            choice.obstacles.extend(inner.obstacles);
        }
        let inner_cost = |child| inner_costs.get(&child).copied().unwrap_or_default();
        choice.cost = cost::of_scalar_loop(module, analyses, id, |child| inner_cost(child).0);
        choice.scalar_cost =
            cost::of_scalar_loop(module, analyses, id, |child| inner_cost(child).1);
        if height > MOST_HEIGHT {
            return (choice, height);
        }
        match self.plan(module, id, header, choice.cost) {
            Ok(plan) => (choice.cost, choice.plans) = (plan.estimate.cost, vec![plan]),
            Err(obstacle) => choice.obstacles.push((loc_of(module, header), obstacle)),
        }
        (choice, height)
    }

    /// A plan for the loop `id`, if there is one that clearly beats the `rival` cost.
    fn plan(
        &self,
        module: &mut Module,
        id: LoopId,
        header: Block,
        rival: f32,
    ) -> Result<Plan, Obstacle> {
        const NOT_COUNTED: &str = "the number of its iterations is not known when it starts";
        let (analyses, is_row) = (&self.trial.analyses, header == self.trial.row);
        let (cfg, loops) = (analyses.cfg(module, analyses.body), analyses.loops(module));
        let induction = loops[id].induction.ok_or(NOT_COUNTED)?;
        let most_trips =
            if is_row { self.trial.longest_row } else { cost::constant_trips(module, induction) };
        if most_trips.is_some_and(|trips| trips < FEWEST_TRIPS) {
            return Err("it runs too few iterations in a row".into());
        }
        let promise = self.trial.promise.as_ref().filter(|_| is_row);
        let number = cfg.number(header).expect("a loop is reachable");
        let (tree, entry) =
            (Tree::new(module, &cfg, loops, id)?, cfg.blocks()[cfg.predecessors(number)[0]]);
        let defines = |value| {
            module[header].params.contains(&value)
                || tree.insts(module).any(|(_, it)| module[it].result == Some(value))
        };
        let is_only_test = module[header]
            .insts
            .iter()
            .all(|&it| module[it].op.is_speculable() || module[it].op.is_terminator());
        if !is_only_test || induction.bounds().into_iter().any(defines) {
            return Err(NOT_COUNTED.into());
        }

        let opaque = self.opaque_insts(module, &tree, promise)?;
        let roles = self.flow.roles(
            module,
            &tree,
            &Recurrence::of_header(module, &cfg, number).unwrap_or_default(),
        )?;
        let references = References::new(
            module,
            analyses,
            &tree,
            &self.counters,
            !opaque.is_empty(),
            promise.is_some(),
        );
        let private = self.private_accesses(module, &tree, &references, promise)?;
        let bases: FxHashSet<Base> = private.values().copied().collect();
        let keeps_memory = bases.iter().any(|base| !matches!(base, Base::Fresh(_)));
        let has_last = roles.iter().any(|role| matches!(role, Carried::Last));
        let mut exits = tree.side_exits.clone();
        exits.retain(|exit| !references.space.is_known(exit.condition));
        // The scalar loop would take over without what the iteration before has left.
        let is_hidden = references.all().all(|(base, it)| {
            !bases.contains(&base)
                || matches!(base, Base::Fresh(_))
                || !analyses.memory(module).escapes(it.access.root)
        });
        let misses_memory = |exit: &SideExit| keeps_memory && !(exit.stops_at_once && is_hidden);
        if exits.iter().any(|exit| !exit.is_cold || has_last || misses_memory(exit)) {
            return Err("it can be left early".into());
        }
        let varying = opaque
            .iter()
            .chain(private.keys())
            .copied()
            .filter(|&it| allocation(module, it).is_none())
            .collect();
        let divergence = Divergence::new(
            module,
            &tree,
            &Seeds { roles: &roles, space: &references.space, varying: &varying },
        );
        let survey = Survey {
            module,
            tree: &tree,
            divergence: &divergence,
            references: &references,
            private: &private,
            opaque: &opaque,
            memory: analyses.memory(module),
            has_promise: promise.is_some(),
            machine: self.machine,
        };
        let mut methods: FxHashMap<Inst, Method> = tree
            .insts(module)
            .map(|(node, inst)| Ok((inst, survey.method(node, inst)?)))
            .collect::<Result<_, Obstacle>>()?;
        interleave::find(&survey, &mut methods);
        let reads_ahead = exits::reads_ahead(&survey, &methods, &exits)?;
        survey.check_params()?;
        survey.check_calls(&methods)?;

        let most_lanes = promise
            .map_or(u32::MAX, |it| it.safe_lanes)
            .min(most_trips.map_or(u32::MAX, |it| it.min(64) as u32));
        let estimate = cost::of_vector_loop(
            module,
            analyses,
            &tree,
            &divergence,
            &methods,
            self.machine,
            most_lanes,
        )
        .ok_or("too few of its iterations may run at once")?;
        let is_scattered = |&(node, inst): &(usize, Inst)| {
            methods[&inst] == Method::ByLane
                && matches!(module[inst].op, Op::Load { address, .. } | Op::Store { address, .. } if divergence.shape(&tree, address, node) != Shape::Varying)
                && (loops[id].children.is_empty() || tree.inner_loops(node).next().is_some())
        };
        let scattered = tree.insts(module).filter(is_scattered).count();
        let least_gain =
            if scattered > MOST_SCATTERED { LEAST_GAIN_IF_SCATTERED } else { LEAST_GAIN };
        let (lanes, gains) = (estimate.lanes, least_gain * estimate.cost <= rival);
        // Whether it is possible is the more useful thing to be told.
        let needs = Needs { private: &bases, reads_ahead: &reads_ahead, promise, lanes };
        let checks = checks::build(module, analyses, &tree, &references, &needs)?;
        if !gains {
            return Err("it would be no faster".into());
        }
        let leaves_last = keeps_memory || has_last;
        let is_plain = is_plain(module, &tree, &roles, &methods);
        let loc = loc_of(module, header);
        Ok(Plan {
            loc,
            tree,
            entry,
            induction,
            roles,
            divergence,
            methods,
            lanes,
            estimate,
            checks,
            exits,
            leaves_last,
            is_plain,
        })
    }

    /// The calls and atomics that only a promise lets run lane by lane.
    fn opaque_insts(
        &self,
        module: &Module,
        tree: &Tree,
        promise: Option<&Promise>,
    ) -> Result<FxHashSet<Inst>, Obstacle> {
        let mut opaque = FxHashSet::default();
        for (_, inst) in tree.insts(module) {
            let op = &module[inst].op;
            let reason = match op {
                Op::Load { access, .. } | Op::Store { access, .. } if access.is_plain() => continue,
                Op::Alloca { .. } | Op::StackSave | Op::StackRestore { .. } => continue,
                _ if op.is_pure() || op.is_terminator() => continue,
                Op::Call(_)
                    if calls_allocator(module, inst, "malloc")
                        || calls_allocator(module, inst, "free") =>
                {
                    continue;
                }
                Op::Call(call) => {
                    let effects = self.trial.analyses.calls.effects(module, op);
                    let takes_numbers = call.args.iter().all(|&arg| module.ty(arg) != Type::PTR)
                        || library_function(module, inst).is_some();
                    let always_returns = effects.is_empty() || Effects::ASKS.contains(effects);
                    if takes_numbers && always_returns && module[inst].result.is_some() {
                        continue;
                    }
                    "it calls a function that may do anything"
                }
                Op::Atomic(_) => "it holds an atomic",
                Op::Bulk { .. } => return Err("it copies or fills a block of memory".into()),
                _ => return Err("it synchronises, or holds a construct".into()),
            };
            if promise.is_none() {
                return Err(Obstacle::at(module, inst, reason));
            }
            opaque.insert(inst);
        }
        Ok(opaque)
    }

    /// The accesses and allocations of memory that every iteration uses anew, each with its base.
    fn private_accesses(
        &self,
        module: &Module,
        tree: &Tree,
        references: &References,
        promise: Option<&Promise>,
    ) -> Result<FxHashMap<Inst, Base>, Obstacle> {
        let (space, mut private) = (&references.space, FxHashMap::default());
        for (&base, group) in references.groups.iter().filter(|(base, _)| **base != Base::Unknown) {
            let is_reused = |it: &Reference| {
                let is_shared = promise.is_some() && matches!(module[it.inst].op, Op::Atomic(_));
                it.access.writes
                    && !is_shared
                    && !it.offset.has(space.lane_counter())
                    && space.is_bounded(&it.offset)
            };
            if matches!(base, Base::Fresh(_)) || group.iter().any(is_reused) {
                private.extend(group.iter().map(|it| (it.inst, base)));
            }
        }
        for (_, inst) in tree.insts(module) {
            if let (Some((_, count)), Some(pointer)) =
                (allocation(module, inst), module[inst].result)
            {
                let mut unplaced = references.groups.get(&Base::Unknown).into_iter().flatten();
                if count.is_some_and(|count| !space.is_known(count))
                    || unplaced.any(|it| base_of(module, it.address) == pointer)
                    || !self.stays_in_sight(module, tree, inst, pointer)
                {
                    return Err(Obstacle::of_value(
                        module,
                        pointer,
                        "it allocates memory that lanes cannot have copies of",
                    ));
                }
                private.insert(inst, Base::Fresh(pointer));
            } else if let Op::Call(call) = &module[inst].op
                && calls_allocator(module, inst, "free")
                && !matches!(module.def(call.args[0]), ValueDef::Result(it) if private.contains_key(&it))
            {
                return Err("it frees memory".into());
            }
        }
        Ok(private)
    }

    /// Whether nothing can reach the memory that `inst` allocates, but through offsets from `pointer`.
    fn stays_in_sight(&self, module: &Module, tree: &Tree, inst: Inst, pointer: Value) -> bool {
        let is_freed =
            || self.flow.users(pointer).iter().any(|&user| calls_allocator(module, user, "free"));
        // Any other user is one that lanes never get to.
        let inside: FxHashSet<Inst> = tree.insts(module).map(|it| it.1).collect();
        let mut pending = vec![pointer];
        while let Some(address) = pending.pop() {
            for &user in self.flow.users(address).iter().filter(|it| inside.contains(it)) {
                let result = module[user].result;
                match module[user].op {
                    Op::Gep { .. } if result.is_some_and(|it| base_of(module, it) == pointer) => {
                        pending.extend(result)
                    }
                    Op::Store { value, .. } if value != address => {}
                    Op::Load { .. } | Op::Icmp { .. } => {}
                    // Front ends compare addresses as numbers.
                    Op::Cast { .. }
                        if result.is_some_and(|it| self.only_decides(module, it, 4)) => {}
                    _ if address == pointer && calls_allocator(module, user, "free") => {}
                    _ => return false,
                }
            }
        }
        matches!(module[inst].op, Op::Alloca { .. }) || is_freed()
    }

    /// Whether `number` goes into nothing but comparisons, within so many steps of arithmetic.
    fn only_decides(&self, module: &Module, number: Value, steps: u32) -> bool {
        self.flow.users(number).iter().all(|&user| match (&module[user].op, module[user].result) {
            (Op::Icmp { .. }, _) => true,
            (Op::Binary { .. }, Some(result)) => {
                steps > 0 && self.only_decides(module, result, steps - 1)
            }
            _ => false,
        })
    }
}

/// Whether the loop is straight code on neighbouring elements, with no sum that needs our leave.
fn is_plain(
    module: &Module,
    tree: &Tree,
    roles: &[Carried],
    methods: &FxHashMap<Inst, Method>,
) -> bool {
    let is_usual = |(&inst, method): (&Inst, &Method)| match method {
        Method::Private(_)
        | Method::Interleaved(_)
        | Method::Library
        | Method::MostlyNeighbours
        | Method::ByLane => false,
        Method::Vector => {
            !divides_as_floats(module, inst)
                && !matches!(module[inst].op, Op::Cast { op: CastOp::FptosiSat, .. })
        }
        _ => true,
    };
    (0..tree.nodes.len()).all(|node| node == ROOT || tree.selector(module, node).is_none())
        && tree.side_exits.is_empty()
        && methods.iter().all(is_usual)
        && !roles.iter().any(|role| matches!(role, Carried::Reduction { is_reordered: true, .. }))
}

fn loc_of(module: &Module, header: Block) -> Loc {
    module[*module[header].insts.last().expect("a block ends in a terminator")].loc
}
