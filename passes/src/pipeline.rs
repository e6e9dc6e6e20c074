//! The one list of passes, in order.

use std::fmt;
use std::str::FromStr;

use omplower_ir::Module;

use crate::analysis::{Analyses, Changed};
use crate::context::{Context, RuntimeCalls, Settings};
use crate::findings::Findings;
use crate::{abi, lower, normalise, optimise, simplify, unwinding, vectorise, warn};

/// One of the compiler's passes. It parses from its name, and displays as that.
///
/// The passes and their names may change in any release.
#[derive(Clone, Copy)]
pub struct Pass {
    name: &'static str,
    pub(crate) stage: Stage,
    when: When,
    pub(crate) run: Run,
}

/// A run of neighbouring passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Rewrites every construct into a small core.
    Normalise,
    /// Makes front ends' code analysable.
    Simplify,
    /// Finds races and divergence.
    Warn,
    /// Optimises while the parallel structure can still be seen.
    Optimise,
    /// Replaces the core by calls to libomp, and applies the C ABI.
    Lower,
}

#[derive(Clone, Copy)]
enum When {
    Always,
    Optimising,
    NotOptimising,
    /// It changes the runtime's calls, through which alone tools see synchronisation, or adds loads
    /// that a sanitizer would take for races.
    Lean,
    Vectorising,
    /// Another pass runs it on code of its own. A user can ask for it by name.
    OnRequest,
}

#[derive(Clone, Copy)]
pub(crate) enum Run {
    /// On each function that holds a construct. LLVM optimises the others as well as we could.
    Function(FunctionPass),
    /// On the module, or on each unit of a large one. Of a function in another unit it sees the
    /// header and the summary, and no body.
    Unit(fn(&mut Module, &mut Context) -> Changed),
    /// On the whole module, by one thread.
    Module(fn(&mut Module, &mut Context) -> Changed),
    /// Like `Function`, with the analyses of a simplified copy of the module, in which instructions
    /// have the same ids. Only functions that hold a construct that is `wanted` are copied for.
    WithCopy {
        wanted: fn(&omplower_ir::Op) -> bool,
        run: fn(&mut Module, &Module, &Analyses, &mut Findings) -> Changed,
    },
}

pub(crate) type FunctionPass = fn(&mut Module, &Analyses, &mut Findings) -> Changed;

const fn pass(name: &'static str, stage: Stage, when: When, run: Run) -> Pass {
    Pass { name, stage, when, run }
}

impl Pass {
    /// Every pass, in the order in which they run.
    pub const ALL: &[Self] = {
        use Run::{Function, Module, Unit};
        use Stage::{Lower, Normalise, Optimise, Simplify, Warn};
        use When::{Always, Lean, NotOptimising, OnRequest, Optimising, Vectorising};
        const PROVE: Run =
            Run::WithCopy { wanted: normalise::prove::is_wanted, run: normalise::prove::run };
        const WARN: Run = Run::WithCopy { wanted: |_| true, run: warn::of_copy };
        &[
            pass("scope-variables", Normalise, Always, Module(normalise::scopes::run)),
            pass("flatten-nests", Normalise, Always, Module(normalise::nests::run)),
            pass("merge-recipes", Normalise, Always, Module(normalise::merge_recipes)),
            pass(
                "freeze-allocas",
                Normalise,
                Always,
                Module(normalise::lifetimes::freeze_alloca_counts),
            ),
            pass("empty-unused", Normalise, Always, Module(normalise::unused::run)),
            pass("avoid-namesakes", Normalise, Always, Module(normalise::namesakes::run)),
            pass("define-routines", Normalise, Always, Module(normalise::library::define_declared)),
            // These ask about the whole module, so they come before that is divided.
            pass(
                "idle-initialisations",
                Normalise,
                Optimising,
                Module(simplify::initialisations::run),
            ),
            pass(
                "spare-recursions",
                Normalise,
                Optimising,
                Module(lower::inlining::spare_recursions),
            ),
            pass("guess-callees", Normalise, Vectorising, Module(vectorise::callees::run)),
            pass("cheap-locks", Normalise, Lean, Module(optimise::locks::run)),
            pass("drop-data-clauses", Normalise, Always, Module(normalise::acc::drop_data_clauses)),
            pass("check-copies", Normalise, Always, Function(warn::copies::run)),
            pass("prove-loops", Normalise, Always, PROVE),
            pass("openacc", Normalise, Always, Module(normalise::acc::run)),
            pass("core", Normalise, Always, Module(normalise::core::run)),
            pass("pin-library", Normalise, Always, Module(lower::pin::run)),
            pass("draw-borders", Normalise, Always, Unit(unwinding::draw_borders)),
            pass("order-leagues", Normalise, Always, Function(normalise::league::order_reductions)),
            pass("unreachable-blocks", Simplify, Optimising, Function(simplify::unreachable::run)),
            pass("expand-assignments", Simplify, Optimising, Function(simplify::assignments::run)),
            // The calls that have just gone could have made tasks, for all that anyone knew.
            pass("await-tasks", Simplify, Always, Function(normalise::lifetimes::await_tasks)),
            pass("expand-routines", Simplify, Optimising, Function(simplify::routines::run)),
            pass("small-allocations", Simplify, Optimising, Function(simplify::allocations::run)),
            pass("split-aggregates", Simplify, Optimising, Function(simplify::split::run)),
            pass("promote", Simplify, Optimising, Function(simplify::promote::run)),
            pass("number-values", Simplify, Optimising, Function(simplify::number::run)),
            pass("dead-code", Simplify, Optimising, Function(simplify::dead::run)),
            pass("warn", Warn, Optimising, Function(warn::run)),
            pass("warn-of-copy", Warn, NotOptimising, WARN),
            pass(
                "threadprivate-classes",
                Optimise,
                Optimising,
                Function(optimise::threadprivate::run),
            ),
            pass("share-loops", Optimise, Optimising, Function(optimise::share::run)),
            pass("accumulate", Optimise, Lean, Function(optimise::accumulate::run)),
            pass("move-invariants", Optimise, Lean, Function(optimise::invariants::run)),
            pass("drop-chunks", Optimise, Lean, Function(optimise::chunks::drop)),
            pass("inline-forks", Optimise, Lean, Unit(optimise::calls::run)),
            pass("reshape-loops", Optimise, Lean, Function(optimise::reshape::run)),
            pass("hoist-forks", Optimise, Lean, Function(optimise::hoist::run)),
            pass("merge-regions", Optimise, Lean, Function(optimise::merge::run)),
            pass("remove-barriers", Optimise, Lean, Function(optimise::barriers::run)),
            pass("capture-values", Optimise, Optimising, Function(optimise::captures::run)),
            pass("fuse-loops", Optimise, Lean, Function(optimise::fuse::run)),
            pass("batch-chunks", Optimise, Lean, Function(optimise::chunks::batch)),
            pass("straighten-branches", Optimise, OnRequest, Function(simplify::branches::run)),
            pass("vectorise", Optimise, Vectorising, Unit(vectorise::run)),
            pass("small-buffers", Optimise, Optimising, Function(optimise::buffers::run)),
            pass("claim-chunks", Optimise, Lean, Function(optimise::dynamic::claim)),
            pass("own-barriers", Optimise, Lean, Function(optimise::contained::run)),
            pass("reduction-slots", Optimise, Lean, Function(optimise::reductions::run)),
            pass("gather", Optimise, Lean, Function(optimise::gather::run)),
            pass("unit-strides", Optimise, Optimising, Function(optimise::strides::run)),
            pass("uniform-loads", Optimise, Lean, Function(optimise::uniform::run)),
            pass("task-cut-off", Optimise, Lean, Unit(optimise::cutoff::run)),
            pass("withdraw-promises", Lower, Always, Unit(lower::promises::withdraw)),
            pass("lower", Lower, Always, Unit(lower::run)),
            pass("keep-frames-apart", Lower, Always, Unit(lower::inlining::keep_frames_apart)),
            pass("versions", Lower, Always, Unit(vectorise::versions::run)),
            pass("c-abi", Lower, Always, Unit(abi::run)),
            pass("large-values", Lower, Always, Unit(lower::large_values::run)),
            pass("personalities", Lower, Always, Unit(unwinding::name_routines)),
        ]
    };

    /// Its name.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub(crate) fn suits_units(self) -> bool {
        !matches!(self.run, Run::Module(_))
    }

    /// The passes that `settings` call for, up to the end of the stage `last`.
    #[doc(hidden)]
    pub fn usual(settings: &Settings, last: Stage) -> Vec<Self> {
        let is_wanted = |pass: &&Self| match pass.when {
            When::Always => true,
            When::OnRequest => false,
            When::Optimising => settings.optimise,
            When::NotOptimising => !settings.optimise,
            When::Lean => settings.optimise && settings.runtime_calls == RuntimeCalls::Lean,
            When::Vectorising => {
                settings.optimise
                    && settings.vectorise
                    && settings.runtime_calls != RuntimeCalls::Sanitized
            }
        };
        Self::ALL.iter().take_while(|pass| pass.stage <= last).filter(is_wanted).copied().collect()
    }
}

impl PartialEq for Pass {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Pass {}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// The error for a name that no [`Pass`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnknownPass;

impl fmt::Display for UnknownPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = Pass::ALL.iter().map(|pass| pass.name).collect();
        write!(f, "the passes are {}", names.join(", "))
    }
}

impl std::error::Error for UnknownPass {}

impl FromStr for Pass {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<Self, UnknownPass> {
        Self::ALL.iter().copied().find(|pass| pass.name == name).ok_or(UnknownPass)
    }
}
