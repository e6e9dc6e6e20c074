//! What operations and directives mean to a pass: what they may do, and where their regions run.
//!
//! Every match here names every operation, so a new one does not compile until it is described.

use crate::{
    Access, AtomicKind, BinaryOp, BulkOp, CastOp, Clause, ClauseKind, Clauses, Directive, Module,
    Op, ReductionModifier, Type, UnaryOp, Value,
};

bitflags::bitflags! {
    /// What some code may do, beyond the [accesses](Op::accesses) that it names.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Effects: u16 {
        /// It reads memory that has escaped.
        const READS = 1;
        /// It writes memory that has escaped.
        const WRITES = 1 << 1;
        /// It can synchronise with any thread: atomics, critical sections, flushes.
        const ORDERS = 1 << 2;
        /// It works with the current team: barriers, worksharing, cancellation.
        const TEAM = 1 << 3;
        /// It makes tasks, or waits for them.
        const TASKS = 1 << 4;
        /// It starts a team of its own.
        const FORKS = 1 << 5;
        /// It asks which thread or team it is on.
        const ASKS = 1 << 6;
        /// It calls code of which nothing is known.
        const OPAQUE = 1 << 7;
        /// It calls a function whose cost is unknown.
        const CALLS = 1 << 8;
        /// It may read or change what is the thread's own: OpenMP's settings, the rounding mode, or
        /// the frame that it is called from.
        const ENVIRONMENT = 1 << 9;
        /// An exception may leave it. This comes only together with `ENVIRONMENT`.
        const UNWINDS = 1 << 10;
    }

    /// How a directive stands to the threads that meet it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u16 {
        /// Its body runs on a new team or league.
        const STARTS_TEAM = 1;
        /// Its body sees no team or task around it.
        const INITIAL_THREAD = 1 << 1;
        /// It is one of OpenACC's compute constructs.
        const COMPUTE = 1 << 2;
        /// Its body may still be running when the thread has gone on.
        const DEFERRED = 1 << 3;
        /// Every thread of the team must meet it, and it ends in a barrier unless it has `nowait`.
        const COLLECTIVE = 1 << 4;
        /// Each part of its work goes to just one thread.
        const DIVIDES_TEAM = 1 << 5;
        /// No two threads of the team run its body at once.
        const EXCLUSIVE = 1 << 6;
        /// What stands in it binds as if it stood in its place.
        const TRANSPARENT = 1 << 7;
        /// Only passes write it.
        const INTERNAL = 1 << 8;
    }
}

impl Effects {
    /// All that unknown code may do.
    pub const ANY: Self = Self::all();
    /// The ways in which the work of other threads, or of tasks, can come to be seen.
    pub const SYNCHRONISES: Self = Self::ORDERS.union(Self::TEAM).union(Self::TASKS);
}

impl Properties {
    /// The body runs on other threads than the one that meets the construct, or later.
    pub const ELSEWHERE: Self = Self::STARTS_TEAM.union(Self::COMPUTE).union(Self::DEFERRED);
}

/// The broad kind of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// It only computes its result from its operands.
    Pure,
    /// It reads or writes the memory that it names, or orders such accesses.
    Memory,
    /// It takes or gives back stack space.
    Stack,
    /// It runs other code: a callee, the unwinder or inline assembly.
    Call,
    /// It ends a block.
    Terminator,
    /// It belongs to OpenMP or OpenACC, so lowering must replace it.
    Construct,
}

/// Memory that an operation names, and reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct NamedAccess {
    /// Where it starts.
    pub address: Value,
    /// Whether it may read.
    pub reads: bool,
    /// Whether it may write.
    pub writes: bool,
    /// What is accessed, if it is just one value.
    pub ty: Option<Type>,
    /// Its alias class, and the like.
    pub facts: Access,
}

impl Access {
    /// Whether it is neither atomic nor volatile, so that it can be moved, shared or dropped.
    #[doc(hidden)]
    pub fn is_plain(self) -> bool {
        !self.volatile && self.atomic.is_none()
    }
}

#[doc(hidden)]
impl Op {
    #[inline]
    pub fn category(&self) -> Category {
        use Op::*;
        match self {
            Unary { .. } | Binary { .. } | Fma { .. } | Icmp { .. } | Fcmp { .. } | Cast { .. } => {
                Category::Pure
            }
            Select { .. } | Freeze { .. } | Gep { .. } | Extract { .. } | Insert { .. } => {
                Category::Pure
            }
            ExtractLane { .. } | InsertLane { .. } | Shuffle { .. } | VectorBytes => Category::Pure,
            Load { .. } | Store { .. } | Bulk { .. } | Rmw { .. } | Cas { .. } | Fence { .. } => {
                Category::Memory
            }
            Alloca { .. } | StackSave | StackRestore { .. } => Category::Stack,
            Call(_) | Try(_) | Resume { .. } | Asm(_) => Category::Call,
            Jump { .. } | Branch { .. } | Switch { .. } | Return { .. } => Category::Terminator,
            Unreachable | Yield { .. } | Terminator => Category::Terminator,
            Threadprivate { .. } | Query { .. } | Atomic(_) | Loop(_) | Construct(_) => {
                Category::Construct
            }
        }
    }

    pub fn is_pure(&self) -> bool {
        self.category() == Category::Pure
    }

    /// What it may do itself. A call or a recipe may do anything, for all that is known here.
    pub fn effects(&self) -> Effects {
        match self.category() {
            Category::Pure | Category::Stack | Category::Terminator => Effects::empty(),
            Category::Memory if self.facts().is_some_and(Access::is_plain) => Effects::empty(),
            Category::Memory => Effects::ORDERS,
            Category::Call => Effects::ANY,
            Category::Construct if self.directives().next().is_none() => Effects::ASKS,
            Category::Construct => self
                .directives()
                .map(|(directive, clauses)| {
                    directive.effects() | clauses.iter().map(Clause::effects).collect()
                })
                .collect(),
        }
    }

    /// The facts of a load, a store or a bulk operation.
    pub fn facts(&self) -> Option<Access> {
        match *self {
            Op::Load { access, .. } | Op::Store { access, .. } | Op::Bulk { access, .. } => {
                Some(access)
            }
            _ => None,
        }
    }

    /// Whether this is a load that is neither atomic nor volatile.
    pub fn is_plain_load(&self) -> bool {
        matches!(self, Op::Load { access, .. } if access.is_plain())
    }

    /// Gives `note` each access that it names, in its operands or in its clauses.
    pub fn accesses(&self, module: &Module, mut note: impl FnMut(NamedAccess)) {
        let facts = self.facts().unwrap_or_default();
        let overwrites = matches!(self, Op::Store { .. } | Op::Bulk { .. });
        let mut note = |address, writes, ty| {
            note(NamedAccess { address, reads: !(writes && overwrites), writes, ty, facts })
        };
        match *self {
            Op::Load { ty, address, .. } => note(address, false, Some(ty)),
            Op::Store { value, address, .. }
            | Op::Rmw { address, value, .. }
            | Op::Cas { address, new: value, .. } => note(address, true, Some(module.ty(value))),
            Op::Bulk { op, to, source, .. } => {
                note(to, true, None);
                if op != BulkOp::Memset {
                    note(source, false, None);
                }
            }
            Op::Atomic(ref it) => note(it.address, it.kind != AtomicKind::Read, Some(it.ty)),
            Op::Fence { .. } => {}
            _ => {
                debug_assert_ne!(self.category(), Category::Memory);
                self.clauses()
                    .for_each(|it| it.accesses(|address, writes| note(address, writes, None)));
            }
        }
    }

    /// Whether it follows the rounding mode of the thread that runs it, or may raise its flags.
    pub fn uses_float_environment(&self) -> bool {
        use CastOp::{Bitcast, Inttoptr, Ptrtoint, Sext, Trunc, Zext};
        match *self {
            Op::Unary { op, .. } => op.is_float() && !matches!(op, UnaryOp::Fneg | UnaryOp::Fabs),
            Op::Binary { op, .. } => op.is_float() && op != BinaryOp::Copysign,
            Op::Cast { op, .. } => {
                !matches!(op, Trunc | Zext | Sext | Ptrtoint | Inttoptr | Bitcast)
            }
            Op::Fma { .. } | Op::Fcmp { .. } => true,
            _ => false,
        }
    }

    /// Whether it is pure, and harmless even where the program would not have run it.
    pub fn is_speculable(&self) -> bool {
        use BinaryOp::{Sdiv, Srem, Udiv, Urem};
        let may_trap = matches!(self, Op::Binary { op: Sdiv | Udiv | Srem | Urem, .. });
        self.is_pure() && !may_trap && !self.uses_float_environment()
    }

    /// The directive of a construct or an atomic, or that of each level of a loop, with its clauses.
    pub fn directives(&self) -> impl Iterator<Item = (Directive, &Clauses)> + Clone {
        let (own, levels) = match self {
            Op::Construct(it) => (Some((it.directive, &it.clauses)), &[][..]),
            Op::Atomic(it) => (Some((it.directive, &it.clauses)), &[][..]),
            Op::Loop(nest) => (None, &nest.levels[..]),
            _ => (None, &[][..]),
        };
        own.into_iter().chain(levels.iter().map(|level| (level.directive, &level.clauses)))
    }

    /// Like [`Self::directives`], for clauses that are to be changed.
    pub fn directives_mut(&mut self) -> impl Iterator<Item = (Directive, &mut Clauses)> {
        let (own, levels) = match self {
            Op::Construct(it) => (Some((it.directive, &mut it.clauses)), &mut [][..]),
            Op::Atomic(it) => (Some((it.directive, &mut it.clauses)), &mut [][..]),
            Op::Loop(nest) => (None, &mut nest.levels[..]),
            _ => (None, &mut [][..]),
        };
        own.into_iter().chain(levels.iter_mut().map(|level| (level.directive, &mut level.clauses)))
    }

    /// The clauses of all its directives.
    pub fn clauses(&self) -> impl Iterator<Item = &Clause> + Clone {
        self.directives().flat_map(|(_, clauses)| clauses.iter())
    }

    /// Whether one of its directives has any of the `wanted` properties.
    pub fn is(&self, wanted: Properties) -> bool {
        self.directives().any(|(directive, _)| directive.is(wanted))
    }

    /// Whether it has that directive.
    pub fn has(&self, wanted: Directive) -> bool {
        self.directives().any(|(directive, _)| directive == wanted)
    }

    pub fn ends_in_barrier(&self) -> bool {
        self.directives().any(|(directive, clauses)| {
            directive.is(Properties::COLLECTIVE) && !clauses.has(ClauseKind::Nowait)
        })
    }
}

#[doc(hidden)]
impl Clause {
    /// What it adds to the effects of its directive, leaving aside its recipe.
    pub fn effects(&self) -> Effects {
        let own = match self {
            Self::Reduction(it) if it.modifier == Some(ReductionModifier::Task) => {
                Effects::TASKS | Effects::CALLS
            }
            Self::AwaitTasks => Effects::TASKS,
            Self::WholeTeam => Effects::TEAM,
            Self::Copyin(_) => Effects::READS | Effects::WRITES,
            _ => Effects::empty(),
        };
        let allocates = self.binding().is_some_and(|binding| binding.allocate.is_some());
        if allocates { own | Effects::CALLS } else { own }
    }

    /// Gives `note` the address of each variable that it accesses, and whether it may write it.
    pub fn accesses(&self, mut note: impl FnMut(Value, bool)) {
        match *self {
            Self::Private(_) => {}
            Self::Firstprivate(binding) => note(binding.original.address, false),
            Self::Copyprivate(variable) => note(variable.address, true),
            Self::Detach(address) => note(address, true),
            Self::TaskReduction(it) => note(it.variable.address, true),
            _ => self.binding().into_iter().for_each(|it| note(it.original.address, true)),
        }
        if let Some(binding) = self.binding() {
            note(binding.copy.0, true);
        }
    }
}
