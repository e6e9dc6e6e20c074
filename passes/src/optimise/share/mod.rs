//! Shares the outermost independent loops of `acc.kernels` among threads, where that pays.
//!
//! ```text
//! omp.canonical %j may_fork(%n) {         if %n > 1, the work is enough and the arrays are apart {
//!   omp.canonical %i may_fork(%n) {  =>     omp.parallel num_threads(%n) { omp.for %j { ... } }
//!     a[i, j] = b[i, j]                   } else { the loop as it was }
//! ```
//!
//! Unless the program has promised independence, the loop does not synchronise, use what is a
//! thread's own, take much stack or call what writes memory. Each scalar that it assigns is reduced, or
//! assigned before it is read in every iteration. Every other pair of accesses is proved independent,
//! or left to the [test at run time](crate::analysis::OverlapTest).

mod reductions;
mod scalars;
mod work;

use omplower_ir::{
    Build, Builder, Category, Clause, Directive, Effects, Inst, IntPredicate, Key, Level, MayFork,
    Module, Op, Region, Walk, key,
};
use rustc_hash::FxHashMap;

use self::scalars::Scalar;
use self::work::{Verdict, Work};
use crate::analysis::{
    Analyses, Changed, OverlapTest, Preheader, Reference, Scope, frame_bytes, is_thread_local,
};
use crate::findings::{Findings, Obstacle};
use crate::rewrite::{absorb, apply_edits};

/// A worker's stack may be much smaller than that of the first thread.
const MOST_FRAME_BYTES: u64 = 16 * 1024;
/// A loop inside so many that are not shared is not examined, so that time stays linear.
const MOST_DEPTH: usize = 8;

pub(crate) const AS_MARKED: &str = "shares the loop among gangs: it is marked independent";
pub(crate) const NOT_SHARED: &str = "does not share the loop among gangs";
pub(crate) const INSIDE_SHARED: &str = "runs the loop whole: any gangs go to a loop around it";

enum Edit {
    /// A loop around it is shared.
    WithdrawOffer,
    Share(Box<Plan>),
}

struct Plan {
    preheader: Preheader,
    /// None if it is sure to be enough.
    work: Option<Work>,
    overlap: Option<OverlapTest>,
    scalars: Vec<Scalar>,
}

/// What is known of the loops around a region.
#[derive(Clone, Copy, PartialEq)]
enum Around {
    Lanes,
    InOrder { depth: usize },
    Shared,
}

impl Around {
    const NOTHING: Self = Self::InOrder { depth: 0 };
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let (mut edits, mut arounds) = (FxHashMap::default(), FxHashMap::default());
    for &(region, inst) in analyses.constructs(module) {
        let mut around = arounds.get(&region).copied().unwrap_or(Around::NOTHING);
        if let Some(&offer) = module[inst].op.clauses().find_map(key::MayFork::view) {
            let loc = module[inst].loc;
            match around {
                Around::Shared => {
                    remarks.did(loc, INSIDE_SHARED);
                    edits.insert(inst, Edit::WithdrawOffer);
                }
                Around::Lanes => {
                    remarks.did_not(loc, NOT_SHARED, "it stands in a vector loop".into())
                }
                Around::InOrder { depth: MOST_DEPTH } => {
                    remarks.did_not(loc, NOT_SHARED, "it stands in too many others".into());
                }
                Around::InOrder { depth } => {
                    match plan(&mut Scope::new(module, analyses, inst), offer) {
                        Ok(plan) => {
                            remarks.did(loc, plan.remark(offer));
                            edits.insert(inst, Edit::Share(Box::new(plan)));
                            around = Around::Shared;
                        }
                        Err(obstacle) => {
                            remarks.did_not(loc, NOT_SHARED, obstacle);
                            around = Around::InOrder { depth: depth + 1 };
                        }
                    }
                }
            }
        }
        if around != Around::Shared && module[inst].op.has(Directive::Simd) {
            around = Around::Lanes;
        }
        if around != Around::NOTHING {
            arounds.extend(module[inst].op.regions().into_iter().map(|inner| (inner, around)));
        }
    }
    let changed = apply_edits(module, analyses.body, edits, |b, inst, edit| {
        let offer = level_of(b.module_mut(), inst).clauses.take(key::MayFork);
        match edit {
            Edit::WithdrawOffer => b.append(inst),
            Edit::Share(plan) => plan.apply(b, inst, offer.expect("the loop may fork")),
        }
    });
    Changed::Everything.only_if(changed)
}

fn plan(scope: &mut Scope, offer: MayFork) -> Result<Plan, Obstacle> {
    let Op::Loop(nest) = &scope.module[scope.insts[0]].op else { unreachable!("only loops fork") };
    let mut plan =
        Plan { preheader: Preheader::new(scope), work: None, overlap: None, scalars: Vec::new() };
    if scope.insts.iter().any(|&inst| binds_to_team(&scope.module[inst].op)) {
        return Err("it holds a construct of another team".into());
    }
    if offer.independent && !Effects::ORDERS.contains(scope.footprint.effects) {
        // Its work cannot be told, so the promise counts as a request.
        return Ok(plan);
    }
    // If a write could reach a bound or a descriptor unseen, that pair is among those tested.
    scope.footprint.keep_visible_writes();
    if !offer.independent {
        check_movable(scope, nest.body)?;
        let mut references = scope.references(nest.body);
        plan.scalars = scalars::take_private(scope, nest.body, &mut references)?;
        plan.overlap = overlap_test(scope, &mut plan.preheader, &references)?;
    }
    match work::estimate(scope, &mut plan.preheader, offer) {
        Verdict::TooLittle => return Err("it has too little work to pay for a fork".into()),
        Verdict::Enough => {}
        Verdict::AtRunTime(work) => plan.work = Some(work),
    }
    Ok(plan)
}

fn binds_to_team(op: &Op) -> bool {
    op.is_construct() && op.effects().contains(Effects::TEAM)
}

/// Whether another thread can run an iteration, as far as anything but its accesses goes.
fn check_movable(scope: &Scope, body: Region) -> Result<(), Obstacle> {
    let module = scope.module;
    for &inst in &scope.insts[1..] {
        let op = &module[inst].op;
        if !(Effects::READS | Effects::CALLS).contains(scope.analyses.calls.effects(module, op)) {
            return Err(match op.category() {
                Category::Call => {
                    Obstacle::at(module, inst, "it calls a function with side effects")
                }
                _ => "it synchronises, or holds another construct".into(),
            });
        }
        if matches!(op, Op::Alloca { count: Some(count), .. } if module.as_int(*count).is_none()) {
            return Err("it may need more stack than a worker has".into());
        }
        let mut thread_local = None;
        op.each_use(|value| {
            if is_thread_local(module, value) {
                thread_local = Some(value);
            }
        });
        if let Some(address) = thread_local {
            return Err(Obstacle::of_variable(module, address, "it uses a thread-local variable"));
        }
    }
    if frame_bytes(module, body) > MOST_FRAME_BYTES {
        return Err("it may need more stack than a worker has".into());
    }
    Ok(())
}

/// The test for the pairs of `references` that cannot be proved independent, if there are any.
fn overlap_test(
    scope: &mut Scope,
    preheader: &mut Preheader,
    references: &[Reference],
) -> Result<Option<OverlapTest>, Obstacle> {
    let (module, loops) = (scope.module, scope.analyses.loops(scope.module));
    let carrier = loops.of_dimension(scope.insts[0], 0);
    let induction = loops[carrier].induction.ok_or("its step is no constant")?;
    let pairs = scope.unproved_pairs(references, carrier, &[]).ok_or("it has too many accesses")?;
    let mut test = OverlapTest::new(induction);
    for [write, other] in pairs {
        if scope.is_carried(write, other, induction) {
            let reason = "one iteration uses what another writes";
            return Err(Obstacle::of_write(module, write.inst, reason));
        }
        if test.add(scope, preheader, [write, other]).is_none() {
            let reason =
                "one iteration may use what another writes, and no test before it can tell";
            return Err(Obstacle::of_write(module, write.inst, reason));
        }
    }
    Ok(if test.is_empty() { None } else { Some(test) })
}

impl Plan {
    fn remark(&self, offer: MayFork) -> &'static str {
        if offer.independent && self.work.is_none() {
            AS_MARKED
        } else if self.overlap.is_some() {
            "shares the loop among gangs, when a test before it finds independent iterations and enough work"
        } else if self.work.is_some() {
            "shares the independent loop among gangs, when a test before it finds enough work"
        } else {
            "shares the loop among gangs: it is proved independent"
        }
    }

    fn apply(self, b: &mut Builder, inst: Inst, offer: MayFork) {
        let [in_order, done] = ["in_order", "shared"].map(|name| b.block(name, &[]));
        let has_threads = b.icmp(IntPredicate::Sgt, offer.threads, 1);
        b.jump_unless(has_threads, in_order);
        let mut evaluator = self.preheader.append(b, in_order);
        if let Some(work) = &self.work {
            let is_enough = work.append_is_enough(b, &mut evaluator);
            b.jump_unless(is_enough, in_order);
        }
        if let Some(overlap) = &self.overlap {
            let are_apart = overlap.append(b, &mut evaluator);
            b.jump_unless(are_apart, in_order);
        }

        let original = b.region(Op::Terminator, |b| b.append(inst));
        let team = b.module_mut().clone_region(original, &mut FxHashMap::default());
        let twin = b.module().insts(team).next().expect("the region holds the loop");
        let copies = scalars::privatise(b.module_mut(), twin, &self.scalars);
        let level = level_of(b.module_mut(), twin);
        level.directive = Directive::For;
        level.clauses.extend(copies);
        level.clauses.extend([Clause::Nowait, Clause::PrivateOriginals]);
        if !offer.independent {
            level.clauses.push(Clause::Collapse(1));
        }
        b.construct(Directive::Parallel, [Clause::NumThreads(offer.threads)], Some(team));
        b.jump(done, &[]);

        b.switch_to(in_order);
        absorb(b, original, &Op::Jump { to: done.into(), hints: None });
        b.switch_to(done);
    }
}

fn level_of(module: &mut Module, inst: Inst) -> &mut Level {
    let Op::Loop(nest) = &mut module[inst].op else { unreachable!("only loops fork") };
    &mut nest.levels[0]
}
