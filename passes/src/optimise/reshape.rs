//! Gives a serial loop that forks the shape in which its fork can be [hoisted](super::hoist).
//!
//! ```text
//!                                        loop {
//! loop {                                   loop {
//!   omp.parallel { .. }                      omp.parallel { .. }
//!   loop { serial code }           =>        omp.block { loop { serial code } }
//!   if %rare { call @unknown() }             if %rare { break }
//!   TAIL                                     TAIL
//! }                                        }
//!                                          call @unknown();  TAIL
//!                                        }
//! ```
//!
//! An inner loop of serial code becomes one instruction, for thread 0 to run. What no team may run,
//! and only some iterations do, goes to an outer loop. The team then ends for it, and starts again.
//! An `omp.canonical` with no clauses becomes plain blocks.

use std::rc::Rc;

use indexmap::IndexSet;
use omplower_ir::{
    Axis, Block, Build, Builder, Cfg, Directive, Inst, Level, Loop, Module, Op, Region, Value,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::enclose::{check_serial, team_of};
use super::hoist::MOST_BLOCKS;
use crate::analysis::{Analyses, Changed, LoopKind, Uses, latches};
use crate::findings::Findings;
use crate::inline::splice;
use crate::rewrite::{append_copy, apply_edits, block, twin};

/// How many instructions may be copied, for the way from the rare code back to the header.
const MOST_TAIL: usize = 64;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let mut fresh = None;
    for step in [open_loops, wrap_inner_loops, split_off_rare_code] {
        if step(module, fresh.as_ref().unwrap_or(analyses), remarks) {
            module.settle_region(analyses.body);
            fresh = Some(Analyses::new(analyses.function, analyses.body, analyses.calls.clone()));
        }
    }
    Changed::Everything.only_if(fresh.is_some())
}

/// The loop that `inst` is, if that is serial and has one dimension and no clause.
pub(super) fn bare_loop(module: &Module, inst: Inst) -> Option<&Loop> {
    let Op::Loop(nest) = &module[inst].op else { return None };
    let [Level { directive: Directive::Canonical, clauses }] = &nest.levels[..] else {
        return None;
    };
    (clauses.is_empty() && nest.dimensions.len() == 1).then_some(nest)
}

fn open_loops(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> bool {
    let forking: FxHashSet<Region> = analyses.forking_regions(module).into_iter().collect();
    let is_wanted = |&inst: &Inst| {
        bare_loop(module, inst).is_some_and(|nest| {
            let may_enclose = |inst| !is_obstacle(module, analyses, inst);
            forking.contains(&nest.body)
                && module[module.entry(nest.body)].insts.iter().copied().all(may_enclose)
        })
    };
    let loops = analyses.constructs(module).iter().map(|&(_, inst)| inst).filter(is_wanted);
    apply_edits(module, analyses.body, loops.map(|inst| (inst, ())).collect(), |b, inst, ()| {
        let Op::Loop(nest) = b.module_mut().take_op(inst) else { unreachable!("it is a loop") };
        let axis = Axis::measure(b, nest.dimensions[0]);
        b.for_range(0, axis.trips, |b, position| {
            let index = axis.index_at(b, position);
            b.module_mut().replace_value(axis.index, index);
            splice(b, nest.body);
        });
    })
}

/// Whether `inst` cannot stand in a hoisted loop.
fn is_obstacle(module: &Module, analyses: &Analyses, inst: Inst) -> bool {
    if module[inst].op.has(Directive::Parallel) {
        team_of(module, analyses, inst).is_err()
    } else {
        check_serial(module, analyses, inst).is_err()
    }
}

/// A natural loop, every iteration of which forks, and only some of which meet an obstacle.
struct TimeLoop {
    region: Region,
    cfg: Rc<Cfg>,
    /// The rising numbers of its blocks.
    numbers: Vec<usize>,
    /// Those that hold an obstacle.
    rare: Vec<usize>,
}

/// Each such loop, before those inside it.
fn time_loops(module: &Module, analyses: &Analyses) -> Vec<TimeLoop> {
    let mut found = Vec::new();
    for region in analyses.forking_regions(module) {
        if module[region].blocks.len() == 1 {
            continue;
        }
        let (cfg, loops) = (analyses.cfg(module, region), analyses.loops(module));
        let mut obstacles = FxHashMap::default();
        for id in loops.natural_in(module, region) {
            let Some(numbers) = loops.numbers_in(id, &cfg, MOST_BLOCKS) else { continue };
            let insts = |number: usize| module[cfg.blocks()[number]].insts.iter().copied();
            let is_sure = |at| latches(&cfg, numbers[0]).all(|latch| cfg.dominates(at, latch));
            if !numbers.iter().any(|&at| is_sure(at) && forks(module, cfg.blocks()[at])) {
                continue;
            }
            let mut rare = numbers.clone();
            rare.retain(|&at| {
                let search = || insts(at).any(|inst| is_obstacle(module, analyses, inst));
                *obstacles.entry(at).or_insert_with(search)
            });
            if !rare.iter().copied().any(is_sure) {
                found.push(TimeLoop { region, cfg: cfg.clone(), numbers, rare });
            }
        }
    }
    found
}

fn forks(module: &Module, block: Block) -> bool {
    module[block].insts.iter().any(|&inst| module[inst].op.has(Directive::Parallel))
}

/// Whether only these `blocks` use what they define.
fn keeps_its_values(module: &Module, analyses: &Analyses, blocks: &[Block]) -> bool {
    let insts = || blocks.iter().flat_map(|&block| module[block].insts.iter().copied());
    let (all, own) = (analyses.uses(module), Uses::new(module, insts()));
    let params = blocks.iter().flat_map(|&block| module[block].params.iter().copied());
    let is_plain = |op: &Op| !op.is_construct() && !matches!(op, Op::Alloca { .. });
    insts().all(|inst| is_plain(&module[inst].op))
        && insts()
            .filter_map(|inst| module[inst].result)
            .chain(params)
            .all(|it| all.of(it) == own.of(it))
}

fn wrap_inner_loops(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> bool {
    let mut plans = Vec::new();
    for TimeLoop { region, cfg, numbers, rare } in time_loops(module, analyses) {
        let loops = analyses.loops(module);
        let outer = loops.innermost(cfg.blocks()[numbers[0]]).expect("a header is in its loop");
        for &id in &loops[outer].children {
            let is_plain =
                matches!(loops[id].kind, LoopKind::Natural { region: it, .. } if it == region);
            let Some(inner) = loops.numbers_in(id, &cfg, MOST_BLOCKS).filter(|_| is_plain) else {
                continue;
            };
            let blocks: Vec<Block> = inner.iter().map(|&number| cfg.blocks()[number]).collect();
            let ends = blocks.iter().filter_map(|&block| module.terminator(block));
            let mut exits = ends.flat_map(Op::edges).filter(|edge| !blocks.contains(&edge.block));
            if let (Some(exit), None) = (exits.next(), exits.next())
                && exit.args.is_empty()
                && !inner.iter().any(|number| rare.contains(number))
                && keeps_its_values(module, analyses, &blocks)
            {
                plans.push((region, exit.block, blocks));
            }
        }
    }
    for (region, exit, blocks) in &plans {
        wrap(module, *region, blocks, *exit);
    }
    let regions: IndexSet<Region, FxBuildHasher> = plans.iter().map(|plan| plan.0).collect();
    for &region in &regions {
        module[region].blocks = module.reverse_postorder(region);
    }
    !plans.is_empty()
}

/// Puts a copy of the loop with these `blocks`, which leads to `exit`, in its own header.
fn wrap(module: &mut Module, region: Region, blocks: &[Block], exit: Block) {
    let (header, loc) = (blocks[0], module[module[blocks[0]].insts[0]].loc);
    let b = &mut Builder::new(module, region, loc);
    let body = b.region(Op::Terminator, |b| {
        let (entry, done) = (b.cursor().block, b.block("done", &[]));
        let twins = copy_blocks(b, blocks, |to| if to == exit { done } else { to });
        b.switch_to(entry);
        b.jump(twins[&header], &b.module()[header].params.clone());
        b.switch_to(done);
    });
    b.module_mut()[header].insts.clear();
    b.switch_to(header);
    block(b, [], body);
    b.jump(exit, &[]);
}

/// Appends copies of `blocks`, each of which comes after those that dominate it. An edge that leaves
/// them goes where `outside` says.
fn copy_blocks(
    b: &mut Builder,
    blocks: &[Block],
    outside: impl Fn(Block) -> Block,
) -> FxHashMap<Block, Block> {
    let mut renamed: FxHashMap<Value, Value> = FxHashMap::default();
    let twins: FxHashMap<Block, Block> =
        blocks.iter().map(|&block| (block, twin(b.module_mut(), block, &mut renamed))).collect();
    for block in blocks {
        b.switch_to(twins[block]);
        b.module()[*block]
            .insts
            .clone()
            .into_iter()
            .for_each(|it| append_copy(b, it, &mut renamed));
        redirect(b.module_mut(), twins[block], |to| {
            twins.get(&to).copied().unwrap_or_else(|| outside(to))
        });
    }
    twins
}

fn redirect(module: &mut Module, block: Block, target: impl Fn(Block) -> Block) {
    let last = *module[block].insts.last().expect("a block ends in a terminator");
    module[last].op.edges_mut().for_each(|edge| edge.block = target(edge.block));
}

/// The blocks of a time loop, by whether an iteration reaches them before any rare code.
struct Division {
    region: Region,
    /// The header first.
    common: Vec<Block>,
    /// Those of `common` that rare code also leads to.
    tail: Vec<Block>,
    others: Vec<Block>,
}

fn split_off_rare_code(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> bool {
    let (mut divisions, mut taken) = (Vec::new(), FxHashSet::default());
    for time_loop in time_loops(module, analyses) {
        let TimeLoop { cfg, numbers, rare, .. } = &time_loop;
        if !rare.is_empty()
            && !taken.contains(&cfg.blocks()[numbers[0]])
            && let Some(division) = Division::of(module, analyses, &time_loop)
        {
            taken.extend(numbers.iter().map(|&number| cfg.blocks()[number]));
            for &inst in rare.iter().flat_map(|&number| &module[cfg.blocks()[number]].insts) {
                if is_obstacle(module, analyses, inst) {
                    remarks.did(module[inst].loc, "moved this out of a loop that forks");
                }
            }
            divisions.push(division);
        }
    }
    divisions.iter().for_each(|division| division.apply(module));
    !divisions.is_empty()
}

impl Division {
    fn of(module: &Module, analyses: &Analyses, time_loop: &TimeLoop) -> Option<Self> {
        let TimeLoop { region, ref cfg, ref numbers, ref rare } = *time_loop;
        let header = numbers[0];
        let (mut before, mut after) = (vec![header], Vec::new());
        for &number in &numbers[1..] {
            let follows =
                |earlier: &[usize]| cfg.predecessors(number).iter().any(|it| earlier.contains(it));
            if rare.contains(&number) || follows(&after) {
                after.push(number);
            }
            if !rare.contains(&number) && follows(&before) {
                before.push(number);
            }
        }
        // An inner loop lies wholly before the rare code, or is reached only through it.
        let is_in_order = |&number: &usize| {
            let mut later = cfg.predecessors(number).iter().filter(|&&from| from >= number);
            later.all(|from| !after.contains(from) && !after.contains(&number))
        };
        if !before[1..].iter().all(is_in_order)
            || !latches(cfg, header).any(|it| before.contains(&it))
        {
            return None;
        }
        let blocks = |numbers: &mut dyn Iterator<Item = &usize>| -> Vec<Block> {
            numbers.map(|&number| cfg.blocks()[number]).collect()
        };
        let tail = blocks(&mut after.iter().filter(|it| before.contains(it)));
        let length: usize = tail.iter().map(|&block| module[block].insts.len()).sum();
        (length <= MOST_TAIL && keeps_its_values(module, analyses, &tail)).then(|| Self {
            region,
            common: blocks(&mut before.iter()),
            tail,
            others: blocks(&mut after.iter().filter(|it| !before.contains(it))),
        })
    }

    /// The old header becomes that of the outer loop.
    fn apply(&self, module: &mut Module) {
        let header = self.common[0];
        let loc = module[module[header].insts[0]].loc;
        let b = &mut Builder::new(module, self.region, loc);
        let twins = copy_blocks(b, &self.tail, |to| to);
        for &block in &self.others {
            redirect(b.module_mut(), block, |to| twins.get(&to).copied().unwrap_or(to));
        }

        let inner = b.block("steps", &[]);
        let module = b.module_mut();
        let params = std::mem::take(&mut module[header].params);
        let args: Vec<Value> = params.iter().map(|&it| module.new_param(module.ty(it))).collect();
        module[inner].insts = std::mem::take(&mut module[header].insts);
        (module[inner].params, module[header].params) = (params, args.clone());
        for &block in self.common[1..].iter().chain([&inner]) {
            redirect(module, block, |to| if to == header { inner } else { to });
        }
        b.switch_to(inner);
        b.switch_to(header);
        b.jump(inner, &args);
    }
}
