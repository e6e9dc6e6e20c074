//! The walk through a construct, which hands each directive to the groups of rules.

mod acc;
mod binding;
mod clauses;
mod copies;
mod devices;
mod loops;
mod nesting;
mod sharing;
mod synchronisation;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Exit;
use super::operands::Operands;
use super::symbols::entry_params;
use super::{Check, Verifier};
use crate::{
    Atomic, AtomicKind, Clause, ClauseKind, Clauses, Construct, Diagnostic, Directive, Loc, Loop,
    Module, Op, Parallelism, Part, Region, Routines, Shape, TypeData, Value, Walk, key,
};

/// What the rules remember of the directives that they have met.
#[derive(Default)]
pub(super) struct Directives<'m> {
    /// Those around the current instruction, outermost first. A loop has one for each level.
    around: Vec<Directed<'m>>,
    /// For each of them with `default(none)`, its place there and the variables that it names.
    explicit: Vec<(usize, FxHashSet<Value>)>,
    /// The addresses of the copies that clauses make.
    copies: FxHashSet<Value>,
    /// The hint of the first critical region of each name.
    critical_hints: FxHashMap<String, (u64, Loc)>,
    routines: Routines,
    /// The level of the current function, if that is a routine.
    routine: Option<Option<Parallelism>>,
    /// The variables of its `acc.declare` directives.
    declared: FxHashSet<Value>,
}

/// A directive where it stands.
struct Directed<'m> {
    directive: Directive,
    clauses: &'m Clauses,
    /// The first clause of each kind, so that a search is quick however many there are.
    firsts: Clauses,
    loc: Loc,
    /// The depth of its regions.
    depth: usize,
    /// The first construct that stands directly in it.
    first_child: Option<(Directive, Loc)>,
}

impl Directed<'_> {
    fn has(&self, kind: ClauseKind) -> bool {
        self.firsts.has(kind)
    }

    fn is_lenient(&self) -> bool {
        self.has(ClauseKind::Lenient)
    }

    /// Whether it may stand wherever an `omp.parallel` may, as version 1 wrote it as one.
    fn counts_as_parallel(&self) -> bool {
        self.directive == Directive::Parallel
            || self.directive == Directive::InitialThread && self.is_lenient()
    }
}

impl Directives<'_> {
    pub fn new(module: &Module) -> Self {
        Self { routines: Routines::of(module), ..Self::default() }
    }

    #[inline]
    pub fn has_default_none(&self) -> bool {
        !self.explicit.is_empty()
    }
}

impl<'m> Verifier<'m, '_> {
    /// Checks the directives of `op`, and its regions, if it has any.
    #[inline]
    pub(super) fn construct(&mut self, op: &'m Op) {
        let (around, horizon) = (self.directives.around.len(), self.scope.horizon);
        let exit = match op {
            Op::Construct(construct) => self.open_construct(construct),
            Op::Loop(nest) => self.open_loop(nest),
            Op::Atomic(atomic) => self.open_atomic(atomic),
            _ => return,
        };
        self.bind(op);
        for region in op.regions() {
            self.body(region, exit);
        }
        each_def(op, |value| self.scope.unbind(value));
        self.directives.around.truncate(around);
        self.directives.explicit.retain(|&(place, _)| place < around);
        self.scope.horizon = horizon;
    }

    fn body(&mut self, region: Region, exit: Exit) {
        self.report.check(entry_params(self.module, region, &[]));
        self.region(region, exit);
    }

    fn open_construct(&mut self, construct: &'m Construct) -> Exit {
        let Construct { directive, ref clauses, body } = *construct;
        let shape = if body.is_some() { Shape::Block } else { Shape::Standalone };
        let directed = self.directed(directive, clauses, shape);
        self.placement(std::slice::from_ref(&directed));
        self.synchronisation(&directed);
        self.report.check(loops::no_scan(&directed));
        if let (Directive::Sections, Some(body)) = (directive, body) {
            self.sections(body);
        }
        self.open(directed);
        if directive == Directive::Target {
            self.scope.horizon = self.scope.inner_depth();
        }
        Exit::Terminator
    }

    fn open_loop(&mut self, nest: &'m Loop) -> Exit {
        let levels = nest.levels.iter();
        let levels: Vec<_> = levels
            .map(|level| self.directed(level.directive, &level.clauses, Shape::Level))
            .collect();
        self.dimensions(&nest.dimensions);
        // No rule makes sense of a wrong stack, which may also be of any height.
        if let Err(error) = loops::stack(&levels) {
            self.report.add(error);
            return Exit::Yield(None);
        }
        self.loop_clauses(nest, &levels);
        self.placement(&levels);
        levels.into_iter().for_each(|level| self.open(level));
        Exit::Yield(None)
    }

    fn open_atomic(&mut self, atomic: &'m Atomic) -> Exit {
        let Atomic { directive, ty, address, ref clauses, kind } = *atomic;
        let operands = Operands(self.module);
        self.operand(address);
        self.report.check(operands.pointer(address));
        kind.walk(&mut |part| {
            if let Part::Use(value) = part {
                self.operand(value);
            }
            if let Part::Use(value) | Part::Def(value) = part {
                self.report.check(operands.has_type(value, ty));
            }
        });
        if let AtomicKind::Compare { new, .. } = kind {
            let is_complex = matches!(&self.module[ty], TypeData::Struct { fields, .. }
                if matches!(fields[..], [real, imaginary] if real == imaginary && real.is_float()));
            let wanted = "a number, a pointer or a pair of floats";
            self.report.check(operands.is(new, ty.is_scalar() || is_complex, wanted));
        }
        let directed = self.directed(directive, clauses, Shape::Atomic);
        self.placement(std::slice::from_ref(&directed));
        self.report.check(acc::atomic(self.module, atomic));
        self.report.check(synchronisation::atomic(&directed, kind));
        self.open(directed);
        Exit::Yield(Some(ty))
    }

    /// Checks which clauses stand on a directive that is used in that `shape`.
    fn directed(
        &mut self,
        directive: Directive,
        clauses: &'m Clauses,
        shape: Shape,
    ) -> Directed<'m> {
        self.report.check(has_shape(directive, shape));
        let (loc, depth) = (self.report.loc, self.scope.inner_depth());
        let firsts = match directive.groups_by_device() {
            true => self.device_clauses(directive, clauses),
            false => self.first_clauses(directive, clauses),
        };
        let directed = Directed { directive, clauses, firsts, loc, depth, first_child: None };
        self.exclusions(&directed.firsts);
        self.requirements(&directed);
        directed
    }

    /// Checks the operands of the clauses, and steps inside the directive.
    fn open(&mut self, directed: Directed<'m>) {
        let allocators = directed.clauses.all(key::UsesAllocators);
        let handles: FxHashSet<Value> = allocators.map(|allocator| allocator.handle.0).collect();
        for clause in directed.clauses.iter() {
            self.clause_operands(clause, &handles);
            self.report.check(self.clause_values(clause));
            self.report.check(self.copy(clause, &directed));
            self.report.check(acc::clause(clause, directed.directive));
            self.report.check(devices::map(clause, directed.directive));
        }
        self.report.check(devices::one_way(self.module, &directed));
        self.sharing(&directed);
        self.bind(directed.clauses);
        self.directives.around.push(directed);
    }

    /// Checks that the operands are in scope, as the directive's own allocator `handles` are for
    /// its copies alone.
    fn clause_operands(&mut self, clause: &Clause, handles: &FxHashSet<Value>) {
        let allocator = clause.binding().and_then(|binding| binding.allocate?.allocator);
        clause.each_use(|value| match clause {
            _ if Some(value) == allocator && handles.contains(&value) => {}
            // To `default(none)`, making a fresh copy is no use of the original.
            Clause::Private(_) => self.report.check(self.is_visible(value)),
            _ => self.operand(value),
        });
    }

    fn bind(&mut self, owner: &impl Walk) {
        each_def(owner, |value| self.scope.bind(value));
    }

    /// Adds a note at the construct that owns the current region, if one does.
    pub(super) fn note_owner(&self, error: Diagnostic) -> Diagnostic {
        self.note_outer(error, self.directives.around.last())
    }

    fn note_outer(&self, error: Diagnostic, outer: Option<&Directed<'_>>) -> Diagnostic {
        let Some(outer) = outer else { return error };
        error.note(self.module.location(outer.loc), format!("inside this `{}`", outer.directive))
    }
}

fn each_def(owner: &impl Walk, mut visit: impl FnMut(Value)) {
    owner.walk(&mut |part| {
        if let Part::Def(value) = part {
            visit(value);
        }
    });
}

fn has_shape(directive: Directive, shape: Shape) -> Check {
    let needs = match directive.shape() {
        Shape::Standalone => "stands alone, without a body",
        Shape::Block => "needs a body, and nothing else",
        Shape::Level => "is a level of a loop",
        Shape::Atomic => "needs a variable to access",
    };
    require!(directive.shape() == shape, DirectiveShape, "`{directive}` {needs}");
    Ok(())
}
