//! Which constructs may not stand inside which, as one table.
//!
//! A construct with nothing around it in its function may be bound by a caller, so only what is in
//! sight counts.

use super::Directed;
use crate::Directive::*;
use crate::verify::{Check, Verifier};
use crate::{Bind, ClauseKind, Code, Diagnostic, DiagnosticLevel, ErrorTime, Properties, key};

/// A pair of directives of which one may not stand inside the other.
struct Ban {
    inner: fn(&Directed<'_>) -> bool,
    reach: Reach,
    outer: fn(&Directed<'_>) -> bool,
    level: DiagnosticLevel,
    code: Code,
    hint: &'static str,
}

/// How far out from a construct a rule looks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// To the next construct, with all its levels.
    Directly,
    /// To the construct that starts the team.
    Closely,
    /// To the construct that starts the initial thread.
    Anywhere,
}

const ERROR: Ban = Ban {
    inner: |_| true,
    reach: Reach::Closely,
    outer: |_| true,
    level: DiagnosticLevel::Error,
    code: Code::Nesting,
    hint: "",
};

/// The first row that matches is reported.
const BANS: &[Ban] = &[
    Ban {
        outer: |outer| matches!(outer.directive, Atomic | AccAtomic),
        hint: "an update may run many times, so it can only compute",
        ..ERROR
    },
    Ban {
        inner: |inner| inner.directive.is_acc(),
        outer: |outer| !outer.directive.is_acc(),
        hint: "move the OpenACC construct into a function of its own",
        ..ERROR
    },
    Ban {
        inner: |inner| !inner.directive.is_acc(),
        outer: |outer| outer.directive.is_acc(),
        hint: "move the OpenMP construct into a function of its own",
        ..ERROR
    },
    Ban {
        inner: |inner| {
            inner.directive.is_acc_compute()
                || matches!(inner.directive, AccInit | AccShutdown | AccSet | AccUpdate)
        },
        outer: |outer| outer.directive.is_acc_compute() || outer.directive == AccLoop,
        hint: "only the host's own code may do this",
        ..ERROR
    },
    Ban {
        inner: |inner| !inner.runs_in_a_lane(),
        outer: |outer| outer.directive == Simd,
        hint: "lanes may run only `omp.atomic`, `omp.simd`, `omp.loop` and `omp.ordered simd`",
        ..ERROR
    },
    Ban {
        inner: |inner| !inner.is_concurrent_work() && !inner.is_lenient(),
        reach: Reach::Directly,
        outer: |outer| outer.directive == Loop || outer.has(ClauseKind::Order),
        hint: "concurrent iterations may run in any order, so they cannot synchronise or share work",
        ..ERROR
    },
    Ban {
        inner: |inner| !inner.is_concurrent_work() && inner.directive != Distribute,
        reach: Reach::Directly,
        outer: |outer| outer.directive == Teams,
        hint: "put it in an `omp.parallel`",
        ..ERROR
    },
    Ban {
        inner: |inner| inner.needs_whole_team(),
        outer: |outer| outer.directive.is(Properties::DIVIDES_TEAM | Properties::EXCLUSIVE),
        hint: "the whole team must reach it: move it out, or give it an `omp.parallel` of its own",
        ..ERROR
    },
    Ban {
        inner: |inner| matches!(inner.directive, Masked | Master),
        outer: |outer| outer.divides_team(),
        hint: "the chosen thread may never run this code",
        ..ERROR
    },
    Ban {
        inner: |inner| inner.orders_threads(),
        outer: |outer| {
            matches!(outer.directive, Critical | Ordered | Loop | Task | Taskloop | TargetTask)
        },
        hint: "it must be reached in the order of the loop's iterations",
        ..ERROR
    },
    Ban {
        inner: |inner| inner.directive.clauses().contains(&ClauseKind::Map),
        reach: Reach::Anywhere,
        outer: |outer| outer.directive == Target,
        level: DiagnosticLevel::Warning,
        code: Code::NestedTarget,
        hint: "OpenMP leaves its behaviour there unspecified",
    },
];

impl Directed<'_> {
    /// Whether nesting rules see through it.
    fn is_transparent(&self) -> bool {
        self.directive.is(Properties::TRANSPARENT)
            || self.directive == Error && self.firsts.get(key::At) != Some(&ErrorTime::Execution)
    }

    pub(super) fn starts_initial_thread(&self) -> bool {
        self.directive.is(Properties::INITIAL_THREAD)
    }

    pub(super) fn starts_team(&self) -> bool {
        self.directive.is(Properties::STARTS_TEAM)
    }

    pub(super) fn divides_team(&self) -> bool {
        self.directive.is(Properties::DIVIDES_TEAM)
    }

    pub(super) fn orders_threads(&self) -> bool {
        let only_lanes = self.has(ClauseKind::Simd) && !self.has(ClauseKind::Threads);
        self.directive == Doacross || self.directive == Ordered && !only_lanes
    }

    fn needs_whole_team(&self) -> bool {
        self.directive.is(Properties::COLLECTIVE)
            || self.firsts.get(key::Bind) == Some(&Bind::Parallel)
    }

    fn runs_in_a_lane(&self) -> bool {
        match self.directive {
            Ordered => self.has(ClauseKind::Simd),
            directive => matches!(directive, Atomic | Simd | Loop) && !self.needs_whole_team(),
        }
    }

    fn is_concurrent_work(&self) -> bool {
        self.counts_as_parallel() || matches!(self.directive, Loop | Simd | Atomic)
    }
}

impl<'m> Verifier<'m, '_> {
    /// Checks the place of a construct, given as its one directive or as the levels of its loop.
    pub(super) fn placement(&mut self, levels: &[Directed<'_>]) {
        if !levels[0].is_transparent() {
            let check = self.bans(levels);
            let is_banned =
                check.as_ref().is_err_and(|found| found.level == DiagnosticLevel::Error);
            self.report.check(check);
            if !is_banned {
                self.report.check(self.binding(levels));
            }
            self.beside_teams(&levels[0]);
        }
    }

    fn bans(&self, levels: &[Directed<'_>]) -> Check {
        for ban in BANS {
            let Some(inner) = levels.iter().find(|level| (ban.inner)(level)) else { continue };
            if let Some(outer) = self.outward(ban.reach).find(|outer| (ban.outer)(outer)) {
                let may = if ban.level == DiagnosticLevel::Error { "cannot" } else { "should not" };
                let message =
                    format!("`{}` {may} stand inside `{}`", inner.directive, outer.directive);
                let found = Diagnostic::new(ban.level, ban.code, message).hint(ban.hint);
                return Err(self.note_outer(found, Some(outer)));
            }
        }
        Ok(())
    }

    /// The directives around the current instruction, from the innermost to the end of `reach`.
    pub(super) fn outward(&self, reach: Reach) -> impl Iterator<Item = &Directed<'m>> {
        let mut previous: Option<&Directed<'_>> = None;
        let opaque = self.directives.around.iter().rev().filter(|outer| !outer.is_transparent());
        opaque.take_while(move |&outer| {
            previous.replace(outer).is_none_or(|previous| match reach {
                Reach::Directly => previous.depth == outer.depth,
                Reach::Closely => !previous.starts_team(),
                Reach::Anywhere => !previous.starts_initial_thread(),
            })
        })
    }

    /// Requires an `omp.teams` to be the only construct of its `omp.target`.
    fn beside_teams(&mut self, inner: &Directed<'_>) {
        let parent = self.directives.around.iter_mut().rfind(|outer| !outer.is_transparent());
        let Some(target) = parent.filter(|parent| parent.directive == Target) else { return };
        let Some((first, loc)) = target.first_child else {
            target.first_child = Some((inner.directive, inner.loc));
            return;
        };
        if first == Teams || inner.directive == Teams {
            let error =
                error!(Nesting, "an `omp.teams` must be the only construct of its `omp.target`");
            self.report
                .add(error.note(self.module.location(loc), format!("beside this `{first}`")));
        }
    }
}
