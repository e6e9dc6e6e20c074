//! Loops. The shared dimensions of a nest count as one range of iterations, `0..total`.
//!
//! Each level splits the [`Span`] that it is given, and the innermost runs its part. The part
//! that reaches `total` is the last at every level.

mod doacross;
mod iterate;
mod last;
mod scan;
mod schedule;
mod simd;
mod taskloop;

use omplower_ir::{
    Axis, Build, CancelKind, Clause, ClauseKind, Clauses, Directive, Lastprivate, Level, Loop,
    LoopHints, Reduction, ReductionModifier, Region, Scan, Span, Value, key,
};
use omplower_runtime_abi::ident;

pub(super) use self::iterate::Place;
use self::schedule::Worksharing;
use super::Lowerer;
use super::copies::{binding_of, take_copies};
use super::reduction::Participants;

/// A loop, apart from its levels.
#[derive(Clone)]
struct Nest {
    axes: Vec<Axis>,
    /// How many outer axes the levels share out. An iteration runs through all the others.
    depth: usize,
    total: Value,
    body: Region,
    scan: Option<Scan>,
    hints: LoopHints,
    /// If present, the hints are sound only where it holds.
    hints_hold: Option<Value>,
}

impl Lowerer<'_> {
    pub(super) fn loop_nest(&mut self, Loop { dimensions, mut levels, body, scan }: Loop) {
        let axes: Vec<Axis> =
            dimensions.into_iter().map(|dimension| Axis::measure(self, dimension)).collect();
        let outermost = &mut levels[0].clauses;
        let depth = outermost.take(key::Collapse).map_or(axes.len(), |depth| depth as usize);
        let hints = LoopHints { unroll: outermost.take(key::Unroll), ..LoopHints::default() };
        let total = self.product(&axes[..depth]);
        let mut nest = Nest { axes, depth, total, body, scan, hints, hints_hold: None };

        self.merge_chained_copies(&mut levels);
        let lanes = self.prepare_lanes(&mut nest, &mut levels);
        let whole = Span { first: self.i64(0), end: total };
        match &mut levels[..] {
            [Level { directive: Directive::Taskloop, clauses }, inner @ ..] => {
                self.taskloop(&nest, clauses, inner)
            }
            levels => self.run_levels(&nest, levels, whole, &[], lanes),
        }
        for Level { directive, clauses } in levels {
            self.finish(directive, clauses);
        }
    }

    /// Runs this thread's part of `span`. `outer` are the copies that an enclosing task has made.
    fn run_levels(
        &mut self,
        nest: &Nest,
        levels: &mut [Level],
        span: Span,
        outer: &[Clause],
        lanes: u32,
    ) {
        let distribute = clauses_of(levels, Directive::Distribute)
            .map(|clauses| clauses.take(key::DistSchedule));
        let mut sharing = clauses_of(levels, Directive::For)
            .map(|clauses| self.worksharing(nest, clauses, lanes));
        let by_level: Vec<(Participants, Vec<Clause>)> = levels
            .iter_mut()
            .map(|level| (among(level.directive), take_copies(&mut level.clauses)))
            .collect();
        let own: Vec<Clause> = by_level.iter().flat_map(|(_, copies)| copies).cloned().collect();
        let copies = [outer, &own].concat();

        // A thread that starts late must not see what the last iteration stores.
        let copy_barrier = sharing
            .as_ref()
            .is_some_and(|sharing| sharing.copy_barrier || own.iter().any(last::reads_and_writes));
        let (awaits, closing) =
            sharing.as_ref().map_or((false, None), |it| (it.awaits_tasks, it.closing_barrier));
        let needs_whole_team = sharing.as_ref().is_some_and(|sharing| {
            let of_team = by_level.iter().filter(|(among, _)| *among == Participants::Team);
            sharing.needs_whole_team(nest, &own)
                || of_team.into_iter().any(|(_, it)| self.reduces_together(it))
        });
        let run_loop = |this: &mut Self| {
            this.make_copies(&own);
            let state = this.track_iterations(nest, &copies);
            if let Some(sharing) = &mut sharing {
                this.share_progress(sharing, state.runs_in_order());
            }
            let sharing = sharing.as_ref();
            if copy_barrier {
                this.barrier(ident::BARRIER_IMPLICIT);
            }
            this.with_task_participants(&own, awaits, |this| {
                let run = |this: &mut Self, part| {
                    this.handing_on(&state, part, sharing, |this| {
                        this.run_span(nest, part, &state, sharing)
                    });
                    this.copy_out_if_last(nest, part, &copies);
                };
                match nest.scan {
                    Some(_) => this.scan(nest, sharing.is_some(), &copies, &state),
                    None => this.distribute(distribute, span, |this, span| match sharing {
                        Some(sharing) => this.share(nest, sharing, span, run),
                        None => run(this, span),
                    }),
                }
            });
            this.copy_out_conditionals(&state, sharing.is_some());
            for (among, copies) in by_level.iter().rev() {
                this.reduce(copies, *among);
            }
        };
        if needs_whole_team {
            self.with_whole_team(|this| this.with_cleanups(run_loop));
        } else {
            self.with_cleanups(run_loop);
        }
        if let Some(flags) = closing {
            self.barrier(flags);
        }
    }

    fn worksharing(&mut self, nest: &Nest, clauses: &mut Clauses, lanes: u32) -> Worksharing {
        let (work, barrier) = match clauses.take(key::Origin) {
            Some(Directive::Sections) => (ident::WORK_SECTIONS, ident::BARRIER_SECTIONS),
            _ => (ident::WORK_LOOP, ident::BARRIER_IMPLICIT),
        };
        let ordered = clauses.take(key::Ordered);
        Worksharing {
            schedule: self.schedule(clauses, lanes),
            ordered: ordered == Some(None),
            doacross: ordered.flatten().is_some(),
            is_cancellable: self.cancels(nest.body, CancelKind::For),
            copy_barrier: clauses.take_flag(ClauseKind::CopyBarrier),
            awaits_tasks: clauses.take_flag(ClauseKind::AwaitTasks),
            progress: None,
            work,
            closing_barrier: (!clauses.take_flag(ClauseKind::Nowait)).then_some(barrier),
        }
    }

    /// Where a level repeats a running total or a conditional `lastprivate` on the copy of the
    /// level before, one copy serves both, since a thread runs its lanes' iterations in order.
    fn merge_chained_copies(&mut self, levels: &mut [Level]) {
        let follows_iterations = |clause: &Clause| {
            matches!(
                clause,
                Clause::Reduction(Reduction { modifier: Some(ReductionModifier::Inscan), .. })
                    | Clause::Lastprivate(Lastprivate { conditional: true, .. })
            )
        };
        let mut outer_copies = rustc_hash::FxHashSet::default();
        for level in levels {
            level.clauses.retain(|clause| {
                if !follows_iterations(clause) {
                    return true;
                }
                let binding = binding_of(clause);
                let is_chained = outer_copies.contains(&binding.original.address);
                if is_chained {
                    self.module.replace_value(binding.copy.0, binding.original.address);
                }
                outer_copies.insert(binding.copy.0);
                !is_chained
            });
        }
    }

    fn product(&mut self, axes: &[Axis]) -> Value {
        axes[1..].iter().fold(axes[0].trips, |product, axis| self.mul(product, axis.trips))
    }
}

fn clauses_of(levels: &mut [Level], directive: Directive) -> Option<&mut Clauses> {
    levels.iter_mut().find(|level| level.directive == directive).map(|level| &mut level.clauses)
}

fn among(level: Directive) -> Participants {
    match level {
        Directive::Distribute => Participants::League,
        Directive::For => Participants::Team,
        _ => Participants::Nobody,
    }
}
