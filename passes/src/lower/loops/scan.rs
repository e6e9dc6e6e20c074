//! Scans, in two passes over a thread's part of the loop.
//!
//! The first runs the input phase and keeps the running totals. The threads then take turns to
//! learn the total before their part, and the second pass runs the scan phase.

use omplower_ir::{
    Build, Clause, LoopHints, Reduction, ReductionModifier, Scan, ScanKind, Type, Value, Variable,
};

use super::last::Tracked;
use super::{Lowerer, Nest, Span};
use crate::lower::copies::copy_of;
use crate::lower::frame::Cleanup;

/// One `inscan` reduction.
#[derive(Clone, Copy)]
struct Running {
    reduction: Reduction,
    /// Element `n` is the total of this thread's first `n` inputs.
    totals: Value,
    /// The total of the original and of all inputs before this thread's.
    before: Value,
}

impl Lowerer<'_> {
    pub(super) fn scan(
        &mut self,
        nest: &Nest,
        is_shared: bool,
        copies: &[Clause],
        tracked: &Tracked,
    ) {
        let Some(Scan { kind, body }) = nest.scan else { return };
        let input = Nest { hints: LoopHints::default(), ..nest.clone() };
        let output = self.duplicate(&input, body);
        let mut part = Span { first: self.i64(0), end: nest.total };
        if is_shared {
            let thread = self.thread_rank();
            part = part.even_share(self, thread);
        }
        let length = self.sub(part.end, part.first);
        let totals = self.add(length, 1);
        let inscan = |copy: &Clause| match *copy {
            Clause::Reduction(reduction)
                if reduction.modifier == Some(ReductionModifier::Inscan) =>
            {
                Some(reduction)
            }
            _ => None,
        };
        let all: Vec<Running> = copies
            .iter()
            .filter_map(inscan)
            .map(|inscan| self.start_running(inscan, totals))
            .collect();

        self.iterations(&input, part, tracked, |this, number, places| {
            all.iter().for_each(|running| this.reset_copy(running.reduction, &[]));
            this.rest_of_iteration(&input, places, false);
            let done = this.sub(number, part.first);
            let next = this.add(done, 1);
            for running in &all {
                let (so_far, total) = (this.total_at(running, done), this.total_at(running, next));
                this.construct_total(
                    running.reduction,
                    total,
                    &[so_far, running.reduction.binding.copy.0],
                );
            }
        });
        let add_own = |this: &mut Self| {
            for running @ &Running { reduction, before, .. } in &all {
                let (original, own) = (reduction.binding.original, this.total_at(running, length));
                this.combine(
                    reduction.operator,
                    Variable { address: before, ..original },
                    original.address,
                );
                this.combine(reduction.operator, original, own);
            }
        };
        if is_shared {
            self.in_turn(add_own)
        } else {
            add_own(self)
        }
        self.iterations(&output, part, tracked, |this, number, places| {
            let done = this.sub(number, part.first);
            let counted = this.add(done, i64::from(kind == ScanKind::Inclusive));
            for running in &all {
                let own = this.total_at(running, counted);
                this.reset_copy(running.reduction, &[running.before, own]);
            }
            this.rest_of_iteration(&output, places, false);
        });
        self.copy_out_if_last(nest, part, copies);
    }

    /// Makes room for `count` totals, all of which will be constructed, and constructs the first.
    fn start_running(&mut self, reduction: Reduction, count: Value) -> Running {
        let model = reduction.binding.original;
        let elements = match model.count {
            Some(each) => {
                let each = self.resize(each, Type::I64);
                let each = self.smax(each, 0);
                self.mul(count, each)
            }
            None => count,
        };
        let [totals, before] = [Variable { count: Some(elements), ..model }, model].map(|shape| {
            let address = self.reserve(shape, None);
            self.construct_total(reduction, address, &[]);
            self.frame.cleanups.push(Cleanup::Destroy(Variable { address, ..shape }));
            address
        });
        Running { reduction, totals, before }
    }

    fn total_at(&mut self, running: &Running, position: Value) -> Value {
        let size = self.size_of(running.reduction.binding.original);
        let offset = self.mul(position, size);
        self.gep(Type::I8, running.totals, offset)
    }

    /// Constructs the combination of `parts` in the fresh memory at `address`.
    fn construct_total(
        &mut self,
        Reduction { operator, binding, .. }: Reduction,
        address: Value,
        parts: &[Value],
    ) {
        self.set_identity(operator, binding.original, address);
        for &part in parts {
            self.combine(operator, Variable { address, ..binding.original }, part);
        }
    }

    fn reset_copy(&mut self, reduction: Reduction, parts: &[Value]) {
        self.destroy(copy_of(reduction.binding));
        self.construct_total(reduction, reduction.binding.copy.0, parts);
    }
}
