//! OpenACC: its levels of parallelism, its routines, and the clauses for particular devices.
//!
//! Every device's clauses must be well formed. Only those of ours must suit their surroundings.

use rustc_hash::FxHashSet;

use super::Directed;
use crate::Directive::*;
use crate::verify::operands::Operands;
use crate::verify::{Check, Verifier};
use crate::{
    Atomic, AtomicKind, Call, Clause, ClauseKind, Clauses, Code, DefaultSharing, Diagnostic,
    DiagnosticLevel, Directive, GangArgument, Module, Op, Parallelism, Region, Symbol, TypeData,
    key,
};

/// The clauses that may follow `device_type`.
const TUNABLE: &[ClauseKind] = {
    use ClauseKind::*;
    &[
        DeviceType,
        Async,
        Wait,
        NumGangs,
        NumWorkers,
        VectorLength,
        Gang,
        Worker,
        Vector,
        Seq,
        Auto,
        Independent,
        Collapse,
        Tile,
    ]
};

impl<'m> Verifier<'m, '_> {
    /// Starts on the `body` of `function`.
    pub(in crate::verify) fn enter_function(&mut self, function: Symbol, body: Region) {
        let module = self.module;
        self.directives.routine = self.directives.routines.level(function);
        self.directives.declared.clear();
        let is_routine = |op: &Op| matches!(op, Op::Construct(it) if it.directive == AccRoutine);
        let later = module[body].blocks[1..].iter().flat_map(|&block| &module[block].insts);
        for &inst in later.filter(|&&inst| is_routine(&module[inst].op)) {
            self.report.found.push(misplaced_routine().at(module.location(module[inst].loc)));
        }
    }

    /// Checks each group of `clauses` on its own, and gives the first of each kind for our device.
    pub(super) fn device_clauses(&mut self, directive: Directive, clauses: &Clauses) -> Clauses {
        for group in clauses.device_groups() {
            let firsts = self.first_clauses(directive, group);
            self.exclusions(&firsts);
            let is_fixed = |kind: &ClauseKind| !TUNABLE.contains(kind);
            if let [Clause::DeviceType(_), ..] = group
                && let Some(kind) = firsts.iter().map(Clause::kind).find(is_fixed)
            {
                self.report.add(error!(ClauseNotAllowed, "`{kind}` cannot follow `device_type`"));
            }
        }
        let mut firsts = Clauses::default();
        for clause in clauses.on_our_device() {
            if directive.clauses().contains(&clause.kind()) && !firsts.has(clause.kind()) {
                firsts.push(clause);
            }
        }
        firsts
    }

    /// Checks an OpenACC directive against what stands around it.
    pub(super) fn acc_placement(&self, inner: &Directed<'_>) -> Check {
        match inner.directive {
            AccLoop => self.acc_loop(inner),
            AccRoutine if !self.directives.around.is_empty() => Err(misplaced_routine()),
            AccRoutine => routine(self.module, inner),
            AccData
                if inner.clauses.iter().all(|it| it.data().is_empty())
                    && !inner.has(ClauseKind::Default) =>
            {
                let message = "this `acc.data` names no data";
                Err(Diagnostic::new(DiagnosticLevel::Warning, Code::EmptyData, message))
            }
            _ => Ok(()),
        }
    }

    fn acc_loop(&self, inner: &Directed<'_>) -> Check {
        let compute = self.directives.around.iter().rfind(|outer| outer.directive.is_acc_compute());
        let kernels = compute.filter(|outer| outer.directive == AccKernels);
        let level = inner.firsts.iter().filter_map(Clause::parallelism).max();
        if let Some(level) = level {
            self.is_free(level, "loop")?;
        }
        let is_gang = matches!(level, Some(Parallelism::Gang(_)));
        if is_gang && kernels.is_some() {
            let outer = self.directives.around.iter().rfind(|outer| outer.has(ClauseKind::Gang));
            if outer.is_some() {
                let error = error!(Parallelism, "gang loops cannot nest in `acc.kernels`");
                return Err(self.note_outer(error, outer));
            }
        }
        require!(
            compute.is_some() || !is_gang || !inner.has(ClauseKind::Reduction),
            ClauseConflict,
            "a gang loop outside a compute construct cannot have a `reduction`"
        );
        let has_row =
            compute.is_some_and(|it| it.firsts.get(key::NumGangs).is_none_or(|it| it.len() < 2));
        require!(
            has_row || !inner.has(ClauseKind::Lastprivate),
            ClauseConflict,
            "`lastprivate` needs a compute construct with one dimension of gangs"
        );
        for clause in inner.firsts.iter() {
            let Some(same) = size_clause(clause) else { continue };
            let kind = clause.kind();
            require!(kernels.is_some(), Modifier, "`{kind}` takes a size only in `acc.kernels`");
            if kernels.is_some_and(|kernels| kernels.has(same)) {
                let error = error!(ClauseConflict, "`{same}` excludes a size on `{kind}`");
                return Err(self.note_outer(error, kernels));
            }
        }
        Ok(())
    }

    /// Checks a call, if it is one to a routine.
    pub(in crate::verify) fn routine_call(&self, call: &Call) -> Check {
        let level = self.directives.routines.callee_level(self.module, call).flatten();
        level.map_or(Ok(()), |level| self.is_free(level, "routine"))
    }

    /// Requires that nothing around has used up `level`, which a loop or a routine wants.
    fn is_free(&self, level: Parallelism, wanter: &str) -> Check {
        for outer in self.directives.around.iter().rev() {
            if outer.directive.is_acc_compute() {
                return Ok(());
            }
            let lowest = outer.firsts.iter().filter_map(Clause::parallelism).min();
            if let Some(used) = lowest.filter(|&used| used <= level) {
                let error =
                    error!(Parallelism, "a `{level}` {wanter} cannot run in a `{used}` loop");
                return Err(self.note_outer(error, Some(outer)));
            }
        }
        match self.directives.routine {
            Some(own) if own < Some(level) => {
                let own = own.map_or("seq".to_owned(), |own| own.to_string());
                Err(error!(Parallelism, "a `{level}` {wanter} cannot run in a `{own}` routine"))
            }
            _ => Ok(()),
        }
    }
}

/// Checks what only the `directive` of `clause` tells about it.
pub(super) fn clause(clause: &Clause, directive: Directive) -> Check {
    match *clause {
        Clause::Default(sharing) => {
            let foreign =
                if directive.is_acc() { DefaultSharing::Shared } else { DefaultSharing::Present };
            require!(sharing != foreign, Modifier, "`{directive}` has no `default({sharing})`");
        }
        Clause::NumGangs(ref counts) => {
            let (most, found) = (if directive == AccKernels { 1 } else { 3 }, counts.len());
            let fits = (1..=most).contains(&found);
            require!(
                fits,
                ClauseValue,
                "`num_gangs` takes 1 to {most} number(s) here, not {found}"
            );
        }
        Clause::Gang(ref arguments) => {
            let mut kinds = FxHashSet::default();
            for argument in arguments {
                let is_new = kinds.insert(std::mem::discriminant(argument));
                require!(is_new, Modifier, "`gang` takes each kind of argument only once");
                if let GangArgument::Dim { dimension } = argument {
                    let exists = (1..=3).contains(dimension);
                    require!(exists, ClauseValue, "`dim` is 1, 2 or 3, not {dimension}");
                }
            }
        }
        Clause::DeviceType(ref devices) => {
            require!(!devices.is_empty(), Modifier, "`device_type` needs a type");
        }
        Clause::Reduction(reduction) if directive.is_acc() => {
            require!(
                reduction.modifier.is_none(),
                Modifier,
                "`{directive}` has plain reductions only"
            );
        }
        _ => {}
    }
    Ok(())
}

/// Requires an `acc.atomic` to read, write or update a scalar or a complex number.
pub(super) fn atomic(module: &Module, atomic: &Atomic) -> Check {
    if atomic.directive != AccAtomic {
        return Ok(());
    }
    let compares = matches!(atomic.kind, AtomicKind::Compare { .. });
    require!(!compares, DirectiveShape, "`acc.atomic` cannot `compare`");
    let is_complex = matches!(&module[atomic.ty], TypeData::Struct { fields, .. }
        if matches!(fields[..], [real, imaginary] if real == imaginary && real.is_float()));
    require!(atomic.ty.is_scalar() || is_complex, TypeMismatch, "`acc.atomic` needs a scalar");
    Ok(())
}

fn routine(module: &Module, routine: &Directed<'_>) -> Check {
    let levels = routine.firsts.iter().filter(|clause| clause.parallelism().is_some());
    require!(levels.count() < 2, ClauseConflict, "`acc.routine` states only one level");
    for &function in routine.firsts.get(key::List).into_iter().flatten() {
        let is_function =
            module.as_symbol(function).is_some_and(|it| module.function(it).is_some());
        Operands(module).is(function, is_function, "a function")?;
    }
    Ok(())
}

fn misplaced_routine() -> Diagnostic {
    error!(Binding, "`acc.routine` must stand in the entry block of a function")
}

/// If `clause` gives the size of a level, the clause by which `acc.kernels` would do so.
fn size_clause(clause: &Clause) -> Option<ClauseKind> {
    let is_size = |argument: &GangArgument| matches!(argument, GangArgument::Num { .. });
    match clause {
        Clause::Gang(arguments) if arguments.iter().any(is_size) => Some(ClauseKind::NumGangs),
        Clause::Worker(Some(_)) => Some(ClauseKind::NumWorkers),
        Clause::Vector(Some(_)) => Some(ClauseKind::VectorLength),
        _ => None,
    }
}
