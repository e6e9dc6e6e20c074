//! OpenACC on the host's cores: gangs are threads, vector lanes are SIMD lanes, memory is shared.
//!
//! A gang has one worker. No data moves, and `async` work is done at once, so nothing waits.

mod compute;
mod grid;
mod loops;
mod plan;
mod shared;

use omplower_ir::{
    Build, Builder, ClauseKind, Clauses, Construct, Directive, Inst, IntPredicate, Module, Op,
    Question, Region, Routines, Symbol, Type, Value, Walk, key,
};
use rustc_hash::FxHashSet;

use self::plan::{Choice, Plan};
use self::shared::Postponed;
use super::library::acc as library;
use crate::analysis::{Changed, constructs};
use crate::context::Context;
use crate::findings::Findings;
use crate::rewrite::{all_bodies, block, remove_insts, rewrite};

/// Leaves no OpenACC directive.
pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let mut users: Vec<(Symbol, Region)> = Vec::new();
    for &symbol in module.symbols() {
        let regions = module[symbol].definition.regions().into_iter();
        let holds_acc = |&body: &Region| module.insts(body).any(|inst| holds_acc(module, inst));
        users.extend(regions.filter(holds_acc).map(|body| (symbol, body)));
    }
    if users.is_empty() {
        return Changed::Nothing;
    }
    let routines = Routines::of(module);
    for (function, body) in users {
        let plan = Plan::new(module, (function, body), &routines, cx.settings.optimise);
        let found = &mut cx.findings;
        let mut rewriter = Rewriter {
            plan,
            cores: None,
            own: FxHashSet::default(),
            postponed: Postponed::new(module, body),
            found,
        };
        rewriter.region(module, body, Gangs::Callers);
        if let Some(cores) = rewriter.cores {
            ask_for_cores(module, body, cores);
        }
    }
    Changed::Everything
}

/// Drops OpenACC's data clauses, and the directives that have no other work. They move nothing, and
/// the analyses would take them for accesses.
pub(crate) fn drop_data_clauses(module: &mut Module, _: &mut Context) -> Changed {
    let mut changed = Changed::Nothing;
    for body in all_bodies(module) {
        let mut idle = FxHashSet::default();
        for (_, inst) in constructs(module, body) {
            if let Op::Construct(construct) = &mut module[inst].op
                && construct.directive.is_acc()
            {
                let count = construct.clauses.len();
                construct
                    .clauses
                    .retain(|it| it.data().is_empty() && it.kind() != ClauseKind::Default);
                if construct.body.is_none() && construct.clauses.len() < count {
                    idle.insert(inst);
                }
                changed = Changed::Placement;
            }
        }
        if !idle.is_empty() {
            remove_insts(module, body, &|_, inst| idle.contains(&inst));
        }
    }
    changed
}

fn is_acc(op: &Op) -> bool {
    op.directives().any(|(directive, _)| directive.is_acc())
}

fn holds_acc(module: &Module, inst: Inst) -> bool {
    let op = &module[inst].op;
    let inner = || op.regions().into_iter().flat_map(|region| module.insts(region));
    op.is_construct() && (is_acc(op) || inner().any(|inst| holds_acc(module, inst)))
}

/// Who runs a piece of code, and so among whom a gang loop there is split.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gangs {
    /// One gang.
    One,
    /// The threads of the current team, in a row.
    Team,
    /// The threads of the current team, arranged as the [`grid`] says.
    Grid,
    /// Whoever has called the function, as the [`grid`] says.
    Callers,
    /// The one thread of an `acc.kernels`, which starts a team for each gang loop.
    OnDemand { most: Option<Value>, condition: Option<Value> },
}

/// Rewrites one function.
struct Rewriter<'a> {
    plan: Plan,
    /// How many threads a team may have, once a team has needed it.
    cores: Option<Value>,
    /// The variables of which each gang of the current team has its own.
    own: FxHashSet<Value>,
    postponed: Postponed,
    found: &'a mut Findings,
}

impl Rewriter<'_> {
    fn region(&mut self, module: &mut Module, region: Region, gangs: Gangs) {
        if !module.insts(region).any(|inst| module[inst].op.is_construct()) {
            return;
        }
        rewrite(module, region, |b, inst| {
            let inside = self.enter(b.module(), inst, gangs);
            for inner in b.module()[inst].op.regions() {
                self.region(b.module_mut(), inner, inside);
            }
            self.replace(b, inst, gangs, inside);
        });
    }

    /// Who runs the regions of `inst`.
    fn enter(&mut self, module: &Module, inst: Inst, gangs: Gangs) -> Gangs {
        let inside = match &module[inst].op {
            Op::Construct(construct) if construct.directive.is_acc_compute() => {
                self.gangs_of(module, construct)
            }
            Op::Loop(nest)
                if matches!(gangs, Gangs::OnDemand { .. })
                    && (nest.levels[0].clauses.has(ClauseKind::Gang)
                        || self.plan.choice(nest.body)
                            == Some(Choice::Open { independent: true })) =>
            {
                Gangs::Team
            }
            _ => return gangs,
        };
        self.own = own_variables(module, &module[inst].op);
        self.postponed.enter(module, &module[inst].op);
        inside
    }

    fn replace(&mut self, b: &mut Builder, inst: Inst, gangs: Gangs, inside: Gangs) {
        if !is_acc(&b.module()[inst].op) {
            return b.append(inst);
        }
        let (directive, untaken) = match b.module_mut().take_op(inst) {
            Op::Loop(mut nest) => {
                let mut clauses = std::mem::take(&mut nest.levels[0].clauses);
                self.acc_loop(b, *nest, &mut clauses, gangs);
                (Directive::AccLoop, clauses)
            }
            Op::Construct(construct) => {
                let Construct { directive, mut clauses, body } = *construct;
                match body {
                    Some(body) if directive.is_acc_compute() => {
                        self.compute(b, &mut clauses, body, inside);
                    }
                    _ => share_memory(b, directive, &mut clauses, body),
                }
                (directive, clauses)
            }
            Op::Atomic(mut atomic) => {
                atomic.directive = Directive::Atomic;
                b.module_mut()[inst].op = Op::Atomic(atomic);
                return b.append(inst);
            }
            _ => unreachable!("nothing else has a directive"),
        };
        let loc = b.cursor().loc;
        self.found.refuse_untaken(b.module(), loc, directive, untaken);
    }
}

/// The stack slots and copies that are made inside the construct `op`, or by it.
fn own_variables(module: &Module, op: &Op) -> FxHashSet<Value> {
    let mut own = FxHashSet::default();
    let inner = op.regions().into_iter().flat_map(|region| module.nested_insts(region));
    let inner = inner.map(|inst| (&module[inst].op, module[inst].result));
    for (op, result) in inner.chain([(op, None)]) {
        own.extend(op.clauses().filter_map(|clause| Some(clause.binding()?.copy.0)));
        own.extend(result.filter(|_| matches!(op, Op::Alloca { .. })));
    }
    own
}

/// Defines `cores` at the start of `body`: what `ACC_NUM_CORES` asks for, or else the usual size of
/// a team. With one value, the optimiser can merge equal teams.
fn ask_for_cores(module: &mut Module, body: Region, cores: Value) {
    let function = library::requested_cores(module);
    let loc = module[module[module.entry(body)].insts[0]].loc;
    Builder::new(module, body, loc).prepend(body, |b| {
        let requested = b.call(function, &[]).expect("it has a result");
        let (is_unset, usual) =
            (b.icmp(IntPredicate::Eq, requested, 0), b.query(Question::MaxThreads));
        let answer = b.select(is_unset, usual, requested);
        b.module_mut().replace_value(cores, answer);
    });
}

/// The directives that manage data, queues and devices, of which only settings remain.
fn share_memory(
    b: &mut Builder,
    directive: Directive,
    clauses: &mut Clauses,
    body: Option<Region>,
) {
    use ClauseKind::{DeviceType, Gang, Seq, Vector, Worker};
    let condition = clauses.take(key::If).unwrap_or_else(|| b.int(Type::I1, 1));
    // The plan has read the level of a routine, and there is one device to choose from.
    clauses.take_kinds(&[DeviceType, Gang, Worker, Vector, Seq]);
    for alias in clauses.take_all(key::UseDevice) {
        b.module_mut().replace_value(alias.inside.0, alias.outside);
    }
    if let Some(queue) = clauses.take(key::DefaultAsync) {
        b.if_then(condition, |b| library::set_default_queue(b, queue));
    }
    if let Some(number) = clauses.take(key::DeviceNum).filter(|_| directive == Directive::AccSet) {
        b.if_then(condition, |b| library::set_device_number(b, number));
    }
    if let Some(body) = body {
        block(b, [], body);
    }
}
