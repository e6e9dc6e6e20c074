//! OpenACC on the host's cores: gangs are threads, vector lanes are SIMD lanes, memory is shared.
//!
//! A gang has one worker. No data moves, and `async` work is done at once, so nothing waits.

mod compute;
mod grid;
mod loops;
mod plan;

use omplower_ir::{
    Build, Builder, ClauseKind, Clauses, Construct, Diagnostic, Directive, Inst, Module, Op,
    Region, Routines, Symbol, Type, Value, Walk, key,
};
use rustc_hash::FxHashSet;

use self::plan::Plan;
use super::library::acc as library;
use crate::analysis::{Calls, independent_loops, is_acc};
use crate::rewrite::holder;
use crate::rewrite::rewrite;

/// Leaves no OpenACC directive, and defines the `acc_*` routines that the module declares.
pub(super) fn normalise(module: &mut Module, found: &mut Vec<Diagnostic>) {
    let symbols = module.symbols().iter().copied();
    let users: Vec<(Symbol, Region)> = symbols
        .flat_map(|symbol| {
            module[symbol].definition.regions().into_iter().map(move |it| (symbol, it))
        })
        .filter(|&(_, body)| module.nested_insts(body).iter().any(|&inst| is_acc(&module[inst].op)))
        .collect();
    let routines = Routines::of(module);
    let mut calls = None;
    for (function, body) in users {
        let mut independent = FxHashSet::default();
        if module.nested_insts(body).iter().any(|&inst| leaves_choice(&module[inst].op)) {
            drop_data_clauses(module, body);
            let calls = calls.get_or_insert_with(|| Calls::new(module));
            independent = independent_loops(module, calls, function);
        }
        let plan = Plan::new(module, (function, body), &routines, &independent);
        let mut rewriter = Rewriter { plan, cores: None, own: FxHashSet::default(), found };
        rewriter.region(module, body, Gangs::Callers);
        if let Some(cores) = rewriter.cores {
            ask_for_cores(module, body, cores);
        }
    }
}

/// Whether `op` leaves it to us to find out which loops can run in parallel.
fn leaves_choice(op: &Op) -> bool {
    match op {
        Op::Construct(construct) => construct.directive == Directive::AccKernels,
        Op::Loop(nest) => nest.levels[0].clauses.has(ClauseKind::Auto),
        _ => false,
    }
}

/// They move nothing, and the analysis would take them for accesses.
fn drop_data_clauses(module: &mut Module, body: Region) {
    for inst in module.nested_insts(body) {
        if let Op::Construct(construct) = &mut module[inst].op {
            construct.clauses.retain(|clause| clause.data().is_empty());
        }
    }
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
    /// What `ACC_NUM_CORES` asks for, once a team has needed it.
    cores: Option<Value>,
    /// The variables of which each gang of the current team has its own.
    own: FxHashSet<Value>,
    found: &'a mut Vec<Diagnostic>,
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
                    && nest.levels[0].clauses.has(ClauseKind::Gang) =>
            {
                Gangs::Team
            }
            _ => return gangs,
        };
        self.own = own_variables(module, &module[inst].op);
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
                        self.compute(b, directive, &mut clauses, body, inside);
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
        self.found.extend(crate::untaken(b.module(), loc, directive, untaken));
    }
}

/// The stack slots and copies that are made inside the construct `op`, or by it.
fn own_variables(module: &Module, op: &Op) -> FxHashSet<Value> {
    let mut own = FxHashSet::default();
    let inner = op.regions().into_iter().flat_map(|region| module.nested_insts(region));
    let inner = inner.map(|inst| (&module[inst].op, module[inst].result));
    for (op, result) in inner.chain([(op, None)]) {
        let clauses = match op {
            Op::Construct(construct) => &construct.clauses[..],
            Op::Loop(nest) => &nest.levels[0].clauses[..],
            _ => &[],
        };
        own.extend(clauses.iter().filter_map(|clause| Some(clause.binding()?.copy.0)));
        own.extend(result.filter(|_| matches!(op, Op::Alloca { .. })));
    }
    own
}

/// Defines `cores` at the start of `body`. With one value, the optimiser can merge equal teams.
fn ask_for_cores(module: &mut Module, body: Region, cores: Value) {
    let (function, entry) = (library::requested_cores(module), module.entry(body));
    let loc = module[module[entry].insts[0]].loc;
    let answer = Builder::new(module, body, loc).call(function, &[]).expect("it has a result");
    module[entry].insts.rotate_right(1);
    module.replace_value(cores, answer);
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
        holder(b, directive, [], body);
    }
}
