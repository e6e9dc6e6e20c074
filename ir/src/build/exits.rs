//! Stops a shared loop early, with the result that a serial loop would have.
//!
//! The team shares the earliest index that has asked to stop. Each thread gets its iterations in
//! rising order, and leaves the loop at the first that lies beyond that index.

use super::loops::LoopKind;
use crate::{
    Build, Builder, CancelKind, Clause, Code, Diagnostic, Directive, IntPredicate, Monotonicity,
    Op, Operand, Pending, Region, ScheduleKind, Type, Value, Variable, clauses, directives,
};

/// No loop reaches this index, as it would be beyond its end.
const NEVER: i64 = i64::MAX;
const LOCK: &str = "omplower.exit";

/// The way out of one run of a shared loop. See [`Pending::each_until`].
#[derive(Clone, Copy, Debug)]
pub struct EarlyExit {
    earliest: Variable,
    region: Region,
}

impl Builder<'_> {
    /// A new way out of a loop. Make it before the `parallel`, so that the team shares it.
    pub fn early_exit(&mut self) -> EarlyExit {
        EarlyExit { earliest: self.variable("exit", Type::I64, NEVER), region: self.cursor.region }
    }

    /// Ends the block by stopping the loop that has this `exit`. No other construct may lie between.
    ///
    /// `record` runs if no earlier iteration has stopped it yet, on one thread at a time. So what it
    /// stores in shared variables is, in the end, that of the earliest. It should do nothing else.
    pub fn exit_loop(&mut self, exit: EarlyExit, record: impl FnOnce(&mut Self)) {
        let stoppable = self.loops.iter().rev().find_map(|open| match open.kind {
            LoopKind::Stoppable { exit: own, index } if own.earliest == exit.earliest => {
                Some((open.region, index))
            }
            _ => None,
        });
        let index = match stoppable {
            Some((region, index)) if region == self.cursor.region => index,
            Some(_) => {
                return self.misplaced_exit("cannot leave the construct that stands in its loop");
            }
            None => return self.misplaced_exit("stands in no loop with this exit"),
        };
        let region = self.region(Op::Terminator, |b| {
            let earliest = b.begin(directives::Atomic).read(exit.earliest);
            let is_earlier = b.icmp(IntPredicate::Slt, index, earliest);
            b.if_then(is_earlier, |b| {
                b.begin(directives::Atomic).write(exit.earliest, index);
                record(b);
            });
        });
        self.construct(Directive::Critical, [Clause::Name(LOCK.to_owned())], Some(region));
        self.leave_alone();
    }

    /// After the loop, whether it was stopped.
    pub fn has_exited(&mut self, exit: EarlyExit) -> Value {
        let index = self.exit_index(exit);
        self.icmp(IntPredicate::Ne, index, NEVER)
    }

    /// After the loop, the earliest index that has stopped it, as an `i64`, or else `i64::MAX`.
    pub fn exit_index(&mut self, exit: EarlyExit) -> Value {
        self.get(exit.earliest)
    }

    /// Like [`Build::region`], for a construct that starts no team.
    pub(super) fn region_of_same_team(&mut self, exit: Op, fill: impl FnOnce(&mut Self)) -> Region {
        let outer = self.cursor.region;
        self.region(exit, |b| {
            b.same_team.insert(b.cursor.region, outer);
            fill(b);
        })
    }

    /// Whether no team has started since `exit` was made.
    fn is_private(&self, exit: EarlyExit) -> bool {
        std::iter::successors(Some(&self.cursor.region), |inner| self.same_team.get(inner))
            .any(|&region| region == exit.region)
    }

    fn misplaced_exit(&mut self, fault: &str) {
        self.mistake(Diagnostic::error(Code::RegionExit, format!("`exit_loop` {fault}")));
        self.unreachable();
    }

    fn leave_alone(&mut self) {
        self.begin(directives::Cancel)
            .with(clauses::Kind(CancelKind::For))
            .with(clauses::Alone)
            .emit();
        self.emit(Op::Yield { value: None });
    }
}

impl<'m> Pending<'_, 'm, directives::For> {
    /// Like [`each`](Self::each), for a loop that [`Builder::exit_loop`] or
    /// [`Builder::break_loop`] can stop, whatever `OMP_CANCELLATION` says.
    ///
    /// Every iteration before the earliest that stops it runs to its end. Some later ones may run too.
    ///
    /// ```
    /// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
    /// use omplower::ir::IntPredicate;
    /// use omplower::{Build, Module, Signature, Type, directives};
    ///
    /// let mut module = Module::new();
    /// let process = module.declare_function("process", Signature::new(&[Type::I64], Some(Type::I32)));
    /// let signature = Signature::new(&[Type::I64], Some(Type::I32));
    /// module.define_function("first_error", signature, |b, params| {
    ///     let (error, exit) = (b.variable("error", Type::I32, 0), b.early_exit());
    ///     b.begin(directives::Parallel).body(|b| {
    ///         b.begin(directives::For).each_until(exit, 0, params[0], |b, item| {
    ///             let status = b.call(process, &[item]).unwrap();
    ///             let has_failed = b.icmp(IntPredicate::Ne, status, 0);
    ///             b.if_then(has_failed, |b| b.exit_loop(exit, |b| b.set(error, status)));
    ///         });
    ///     });
    ///     let error = b.get(error);
    ///     b.ret(Some(error));
    /// });
    /// module.verify()?;
    /// # Ok::<(), omplower::Diagnostics>(())
    /// ```
    pub fn each_until(
        mut self,
        exit: EarlyExit,
        start: impl Operand,
        end: impl Operand,
        body: impl FnOnce(&mut Builder<'m>, Value),
    ) {
        if self.builder.is_private(exit) {
            let error =
                Diagnostic::error(Code::MustBeShared, "each thread would have an exit of its own");
            self.builder.mistake(error.hint("call `early_exit` outside the `omp.parallel`"));
        }
        for clause in self.clauses.iter_mut() {
            if let Clause::Schedule(schedule) = clause
                && schedule.kind != ScheduleKind::Static
            {
                schedule.monotonicity = Some(Monotonicity::Monotonic);
            }
        }
        self.each(start, end, |b, index| {
            if b.ty(index) == Type::I128 {
                b.mistake(Diagnostic::error(
                    Code::LoopBounds,
                    "`each_until` counts in at most 64 bits",
                ));
            }
            let wide = b.resize(index, Type::I64);
            let earliest = b.begin(directives::Atomic).read(exit.earliest);
            let is_too_late = b.icmp(IntPredicate::Sgt, wide, earliest);
            b.if_then(is_too_late, Builder::leave_alone);
            b.set_innermost_loop(LoopKind::Stoppable { exit, index: wide });
            body(b, index);
        });
    }
}
