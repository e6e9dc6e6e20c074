//! The constructs that must stand inside another of a given kind.

use std::fmt::Display;

use super::Directed;
use super::loops::has_level;
use super::nesting::Reach;
use crate::Directive::*;
use crate::verify::{Check, Verifier};
use crate::{Bind, CancelKind, ClauseKind, Code, Diagnostic, key};

impl Verifier<'_, '_> {
    pub(super) fn binding(&self, levels: &[Directed<'_>]) -> Check {
        let inner = &levels[0];
        let mut outward = self.outward(Reach::Anywhere);
        let in_teams = |outer: Option<&Directed<'_>>| {
            let message = format_args!("`{}` must stand directly in `omp.teams`", inner.directive);
            self.refuse(outer.filter(|outer| outer.directive != Teams), Code::Binding, message)
        };
        match inner.directive {
            Teams => {
                let misfit = outward.next().filter(|outer| !outer.starts_initial_thread());
                let message = "`omp.teams` must be outermost, or stand directly in `omp.target`";
                self.refuse(misfit, Code::Binding, message)
            }
            Distribute if has_level(levels, For) => {
                let misfit = outward.next().filter(|outer| !outer.counts_as_parallel());
                let misfit = misfit.or(outward.next().filter(|outer| outer.directive != Teams));
                let message = "this loop must stand directly in an `omp.parallel` in `omp.teams`";
                self.refuse(misfit, Code::Binding, message)
            }
            Distribute => in_teams(outward.next()),
            Loop if inner.firsts.get(key::Bind) == Some(&Bind::Teams) => in_teams(outward.next()),
            Section => {
                let parent = self.directives.around.last().map(|parent| parent.directive);
                let message = "`omp.section` must stand directly in `omp.sections`";
                require!(parent == Some(Sections), Sections, "{message}");
                Ok(())
            }
            Ordered => self.ordered(inner),
            Doacross => self.doacross(inner),
            Cancel | CancellationPoint => self.cancellation(inner),
            _ => self.acc_placement(inner),
        }
    }

    /// Reports an outer construct that does not fit. With none in sight, a caller may provide one.
    fn refuse(&self, misfit: Option<&Directed<'_>>, code: Code, message: impl Display) -> Check {
        match misfit {
            Some(_) => Err(self.note_outer(Diagnostic::error(code, message.to_string()), misfit)),
            None => Ok(()),
        }
    }

    /// The innermost construct that starts the team or divides work among it.
    fn work_giver(&self) -> Option<&Directed<'_>> {
        self.outward(Reach::Closely).find(|outer| outer.starts_team() || outer.divides_team())
    }

    fn ordered(&self, inner: &Directed<'_>) -> Check {
        if inner.has(ClauseKind::Simd) {
            let misfit =
                self.outward(Reach::Closely).next().filter(|outer| outer.directive != Simd);
            let message = "`omp.ordered simd` must stand directly in an `omp.simd`";
            self.refuse(misfit, Code::OrderedLoop, message)?;
        }
        let giver = self.work_giver().filter(|_| inner.orders_threads());
        let misfit = giver.filter(|outer| outer.firsts.get(key::Ordered) != Some(&None));
        let message = "`omp.ordered` needs an `omp.for` with `ordered` and no depth";
        self.refuse(misfit, Code::OrderedLoop, message)
    }

    fn doacross(&self, inner: &Directed<'_>) -> Check {
        let giver = self.work_giver();
        let Some(&Some(depth)) = giver.and_then(|outer| outer.firsts.get(key::Ordered)) else {
            let error = error!(OrderedLoop, "`omp.doacross` needs an `omp.for` with `ordered(n)`");
            return Err(self.note_outer(error, giver));
        };
        match inner.clauses.all(key::Sink).find(|offsets| offsets.len() != depth as usize) {
            Some(offsets) => {
                let error =
                    error!(LoopDepth, "`sink` covers {} dimension(s) of {depth}", offsets.len());
                Err(self.note_outer(error, giver))
            }
            None => Ok(()),
        }
    }

    fn cancellation(&self, inner: &Directed<'_>) -> Check {
        let Some(&kind) = inner.firsts.get(key::Kind) else { return Ok(()) };
        let is_of_loop = kind == CancelKind::For || !inner.has(ClauseKind::Alone);
        require!(is_of_loop, Cancel, "a thread can leave only an `omp.for` `alone`");
        let mut outward = self.outward(Reach::Closely);
        let parent = outward.next();
        let is_lenient = parent.is_some_and(Directed::is_lenient);
        let cancelled = match (kind, parent.map(|parent| parent.directive)) {
            (CancelKind::Parallel, Some(Parallel | InitialThread))
            | (CancelKind::Taskgroup, Some(Task | Taskloop)) => return Ok(()),
            (CancelKind::Taskgroup, Some(TargetTask)) | (CancelKind::For, Some(For))
                if is_lenient =>
            {
                return Ok(());
            }
            (CancelKind::Sections, Some(Section)) => outward.next(),
            (CancelKind::For, Some(For)) => parent,
            _ => {
                let place = match kind {
                    CancelKind::Parallel => "`omp.parallel`",
                    CancelKind::For => "`omp.for`",
                    CancelKind::Sections => "`omp.section`",
                    CancelKind::Taskgroup => "`omp.task` or `omp.taskloop`",
                };
                let error = error!(Cancel, "`kind({kind})` must stand directly in {place}");
                return Err(self.note_outer(error, parent));
            }
        };
        let cancelled = cancelled.filter(|_| inner.directive == Cancel);
        [ClauseKind::Nowait, ClauseKind::Ordered].into_iter().try_for_each(|clause| {
            let message = format_args!("a construct with `{clause}` cannot be cancelled");
            self.refuse(cancelled.filter(|outer| outer.has(clause)), Code::Cancel, message)
        })
    }
}
