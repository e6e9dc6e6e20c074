//! Rewrites the OpenMP constructs that are not in the core.
//!
//! ```text
//! omp.master                  =>  omp.masked
//! omp.sections                =>  omp.for over the sections
//! omp.loop                    =>  omp.distribute, omp.for or omp.canonical
//! tile, unroll                =>  a loop over tiles, around one over a tile
//! omp.allocate, target_data   =>  omp.block
//! omp.target                  =>  omp.target_task { omp.initial_thread }
//! other device constructs     =>  omp.task, or nothing
//! omp.error at compilation    =>  a diagnostic
//! default, shared, list       =>  nothing
//! ```

use omplower_ir::{
    Allocated, Bind, Binding, Build, Builder, Clause, ClauseKind, Clauses, Code, Construct,
    Diagnostic, DiagnosticLevel, Directive, ErrorTime, Inst, Level, Loop, Module, Op, Properties,
    Region, Severity, Type, Variable, Walk, key,
};

use super::device::empty_task;
use super::{device, sections, tile};
use crate::analysis::Changed;
use crate::context::Context;
use crate::findings::Findings;
use crate::rewrite::{all_bodies, block, rewrite};

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    for body in all_bodies(module) {
        normalise_region(module, body, None, &mut cx.findings);
    }
    Changed::Everything
}

/// `around` is the directive in which the constructs of `region` directly stand.
fn normalise_region(
    module: &mut Module,
    region: Region,
    around: Option<Directive>,
    found: &mut Findings,
) {
    let constructs: Vec<Inst> =
        module.insts(region).filter(|&inst| module[inst].op.is_construct()).collect();
    for &inst in &constructs {
        drop_sharing_hints(&mut module[inst].op);
        let directive = match &module[inst].op {
            op if op.is(Properties::TRANSPARENT) => around,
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

/// The verifier has checked these, and they would forbid a pass to use other values in the region.
fn drop_sharing_hints(op: &mut Op) {
    for (_, clauses) in op.directives_mut() {
        clauses
            .retain(|it| !matches!(it, Clause::Default(_) | Clause::Shared(_) | Clause::List(_)));
    }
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

fn normalise_construct(b: &mut Builder, construct: Construct, found: &mut Findings) {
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
            empty_task(b, &mut clauses);
        }
        (Directive::Error, _) if clauses.get(key::At) != Some(&ErrorTime::Execution) => {
            found.diagnostics.push(compilation_error(b, &mut clauses));
        }
        _ => return b.construct(directive, clauses, body),
    }
    let loc = b.cursor().loc;
    found.refuse_untaken(b.module(), loc, directive, clauses);
}

fn allocate(b: &mut Builder, clauses: &mut Clauses, body: Region) {
    let nothing = b.module_mut().zero(Type::PTR);
    let copy = |Allocated { storage, count, address, allocate }| {
        let original = Variable { storage, count, address: nothing };
        let allocate = Some(allocate.unwrap_or_default());
        Clause::Private(Binding { original, copy: address, allocate })
    };
    block(b, clauses.take_all(key::Variable).into_iter().map(copy), body);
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
