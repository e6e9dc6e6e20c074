//! The constructs that must stand inside another of a given kind.

use super::Directed;
use super::loops::has_level;
use super::nesting::Reach;
use crate::Directive::*;
use crate::verify::{Check, Verifier};
use crate::{Bind, CancelKind, ClauseKind, Diagnostic, key};

impl Verifier<'_, '_> {
    pub(super) fn binding(&self, levels: &[Directed<'_>]) -> Check {
        let inner = &levels[0];
        let mut outward = self.outward(Reach::Anywhere);
        match inner.directive {
            Teams => self.unless(outward.next(), Directed::starts_initial_thread, || {
                error!(Binding, "`omp.teams` must be outermost, or stand directly in `omp.target`")
            }),
            Distribute if has_level(levels, For) => {
                let misplaced = || {
                    error!(
                        Binding,
                        "`omp.distribute` with `omp.for` must stand directly in an `omp.parallel` in `omp.teams`"
                    )
                };
                self.unless(
                    outward.next(),
                    |outer| outer.directive == Parallel && !outer.starts_initial_thread(),
                    misplaced,
                )?;
                self.unless(outward.next(), |outer| outer.directive == Teams, misplaced)
            }
            Distribute | Loop
                if inner.directive == Distribute
                    || inner.firsts.get(key::Bind) == Some(&Bind::Teams) =>
            {
                self.unless(
                    outward.next(),
                    |outer| outer.directive == Teams,
                    || error!(Binding, "`{}` must stand directly in `omp.teams`", inner.directive),
                )
            }
            Section => {
                let parent = self.directives.around.last();
                let is_placed = parent.is_some_and(|parent| parent.directive == Sections);
                require!(
                    is_placed,
                    Sections,
                    "`omp.section` must stand directly in `omp.sections`"
                );
                Ok(())
            }
            Ordered => self.ordered(inner),
            Doacross => self.doacross(inner),
            Cancel | CancellationPoint => self.cancellation(inner),
            _ => Ok(()),
        }
    }

    /// Reports `outer` unless it `fits`. If there is none, a caller may yet provide it.
    fn unless<'d>(
        &self,
        outer: Option<&Directed<'d>>,
        fits: impl FnOnce(&Directed<'d>) -> bool,
        error: impl FnOnce() -> Diagnostic,
    ) -> Check {
        match outer {
            Some(outer) if !fits(outer) => Err(self.note_outer(error(), Some(outer))),
            _ => Ok(()),
        }
    }

    /// The innermost construct that starts the team or divides work among it.
    fn work_giver(&self) -> Option<&Directed<'_>> {
        self.outward(Reach::Closely).find(|outer| outer.starts_team() || outer.divides_team())
    }

    fn ordered(&self, inner: &Directed<'_>) -> Check {
        if inner.has(ClauseKind::Simd) {
            self.unless(
                self.outward(Reach::Closely).next(),
                |outer| outer.directive == Simd,
                || error!(OrderedLoop, "`omp.ordered simd` must stand directly in an `omp.simd`"),
            )?;
        }
        let giver = self.work_giver().filter(|_| inner.orders_threads());
        self.unless(
            giver,
            |outer| outer.firsts.get(key::Ordered) == Some(&None),
            || error!(OrderedLoop, "`omp.ordered` needs an `omp.for` with `ordered` and no depth"),
        )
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
        let mut outward = self.outward(Reach::Closely);
        let parent = outward.next();
        let found = parent.map(|parent| (parent.directive, parent.origin()));
        let cancelled = match (kind, found) {
            (CancelKind::Parallel, Some((Parallel, _)))
            | (CancelKind::Taskgroup, Some((Task | Taskloop, _))) => return Ok(()),
            (CancelKind::Sections, Some((For, Some(Sections)))) => return Ok(()),
            (CancelKind::Sections, Some((Section, _))) => outward.next(),
            (CancelKind::For, Some((For, origin))) if origin != Some(Sections) => parent,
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
            self.unless(
                cancelled,
                |outer| !outer.has(clause),
                || error!(Cancel, "a construct with `{clause}` cannot be cancelled"),
            )
        })
    }
}
