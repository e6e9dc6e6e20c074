//! Rewrites every construct into the core that the optimiser and the lowering know.

mod acc;
mod device;
mod library;
mod lifetimes;
mod offload;
mod sections;
mod tile;

use omplower_ir::{
    Allocated, Bind, Binding, Build, Builder, Clause, ClauseKind, Clauses, Code, Construct,
    Diagnostic, DiagnosticLevel, Diagnostics, Directive, ErrorTime, Inst, Level, Loop, Module, Op,
    Region, Severity, Type, Variable, Walk, key,
};

use crate::nesting::transparent_body;
use crate::rewrite::{holder, rewrite};

/// Leaves only `parallel`, `teams`, loops of `distribute`, `for`, `taskloop`, `simd` and
/// `canonical` levels, `task`, `taskgroup`, `single`, `scope`, `masked`, `critical`, `ordered`,
/// `atomic`, and standalone directives that call the runtime. Gives the warnings.
///
/// # Errors
///
/// If an `omp.error` is fatal at compilation, or a clause cannot be lowered.
pub fn normalise(module: &mut Module) -> Result<Vec<Diagnostic>, Diagnostics> {
    let recipes =
        module.symbols().iter().copied().filter(|&symbol| module.recipe(symbol).is_some());
    let recipes: Vec<_> = recipes.collect();
    crate::merge::merge_identical(module, &recipes);
    lifetimes::freeze_alloca_counts(module);
    let mut found = Vec::new();
    library::define_declared(module);
    acc::normalise(module, &mut found);
    for symbol in module.symbols().to_vec() {
        for region in module[symbol].definition.regions() {
            normalise_region(module, region, None, &mut found);
        }
    }
    module.settle();
    lifetimes::await_tasks(module);
    let failed = found.iter().any(|finding| finding.level == DiagnosticLevel::Error);
    if failed { Err(Diagnostics(found)) } else { Ok(found) }
}

/// `around` is the directive in which the constructs of `region` directly stand.
fn normalise_region(
    module: &mut Module,
    region: Region,
    around: Option<Directive>,
    found: &mut Vec<Diagnostic>,
) {
    let constructs: Vec<Inst> =
        module.insts(region).filter(|&inst| module[inst].op.is_construct()).collect();
    for &inst in &constructs {
        let directive = match &module[inst].op {
            op if transparent_body(op).is_some() => around,
            Op::Construct(construct) => Some(construct.directive),
            _ => None,
        };
        for inner in module[inst].op.regions() {
            normalise_region(module, inner, directive, found);
        }
    }
    if constructs.is_empty() {
        return;
    }
    rewrite(module, region, |b, inst| match b.module_mut().take_op(inst) {
        Op::Loop(nest) => normalise_loop(b, *nest, around),
        Op::Construct(construct) => normalise_construct(b, *construct, found),
        other => {
            b.module_mut()[inst].op = other;
            b.append(inst);
        }
    });
}

fn normalise_loop(b: &mut Builder, mut nest: Loop, around: Option<Directive>) {
    let Level { directive, clauses } = &mut nest.levels[0];
    if *directive == Directive::Loop {
        *directive = match (clauses.take(key::Bind), around) {
            (Some(Bind::Teams), _) | (None, Some(Directive::Teams)) => Directive::Distribute,
            (Some(Bind::Parallel), _) | (None, Some(Directive::Parallel)) => Directive::For,
            (Some(Bind::Thread) | None, _) => Directive::Canonical,
        };
        if *directive == Directive::Canonical {
            clauses.take_kinds(&[ClauseKind::Collapse, ClauseKind::Order]);
        }
    }
    tile::tile(b, &mut nest);
    b.emit(Op::Loop(Box::new(nest)));
}

fn normalise_construct(b: &mut Builder, construct: Construct, found: &mut Vec<Diagnostic>) {
    let Construct { directive, mut clauses, body } = construct;
    match (directive, body) {
        (Directive::Master, _) => b.construct(Directive::Masked, [], body),
        (Directive::Sections, Some(body)) => sections::sections(b, &mut clauses, body),
        (Directive::Allocate, Some(body)) => allocate(b, &mut clauses, body),
        (Directive::Target, Some(body)) => device::target(b, &mut clauses, body),
        (Directive::TargetData, Some(body)) => device::target_data(b, &mut clauses, body),
        (Directive::Dispatch, Some(body)) => device::dispatch(b, &mut clauses, body),
        (Directive::Interop, _) => device::interop(b, &mut clauses),
        (Directive::TargetEnterData | Directive::TargetExitData | Directive::TargetUpdate, _) => {
            device::move_data(b, directive, &mut clauses);
        }
        (Directive::Taskwait, _) if clauses.has(ClauseKind::Nowait) => {
            empty_task(b, directive, &mut clauses);
        }
        (Directive::Error, _) if clauses.get(key::At) != Some(&ErrorTime::Execution) => {
            found.push(compilation_error(b, &mut clauses));
        }
        _ => return b.construct(directive, clauses, body),
    }
    let loc = b.cursor().loc;
    found.extend(crate::untaken(b.module(), loc, directive, clauses));
}

/// Takes `depend` and `nowait`, and gives the clauses of the task that they stand for.
fn task_clauses(b: &mut Builder, origin: Directive, clauses: &mut Clauses) -> Clauses {
    let mut task = clauses.take_kinds(&[ClauseKind::Depend]);
    task.push(Clause::Origin(origin));
    if !clauses.take_flag(ClauseKind::Nowait) {
        task.push(Clause::If(b.int(Type::I1, 0)));
    }
    task
}

/// A directive with no work of its own still takes its place among the dependences.
fn empty_task(b: &mut Builder, origin: Directive, clauses: &mut Clauses) {
    let task = task_clauses(b, origin, clauses);
    if task.has(ClauseKind::Depend) {
        let body = b.region(Op::Terminator, |_| {});
        b.construct(Directive::Task, task, Some(body));
    }
}

fn allocate(b: &mut Builder, clauses: &mut Clauses, body: Region) {
    let nothing = b.module_mut().zero(Type::PTR);
    let copy = |Allocated { storage, count, address, allocate }| {
        let original = Variable { storage, count, address: nothing };
        let allocate = Some(allocate.unwrap_or_default());
        Clause::Private(Binding { original, copy: address, allocate })
    };
    holder(b, Directive::Allocate, clauses.take_all(key::Variable).into_iter().map(copy), body);
}

fn compilation_error(b: &mut Builder, clauses: &mut Clauses) -> Diagnostic {
    clauses.take(key::At);
    let level = match clauses.take(key::Severity) {
        Some(Severity::Warning) => DiagnosticLevel::Warning,
        Some(Severity::Fatal) | None => DiagnosticLevel::Error,
    };
    let message = clauses.take(key::Message).unwrap_or_else(|| "`omp.error` was met".into());
    let loc = b.cursor().loc;
    Diagnostic::new(level, Code::ErrorDirective, message).at(b.module().location(loc))
}
