//! A taskloop is a loop that makes one ordinary task for each part of its range.
//!
//! The runtime's own `taskloop` copies tasks byte by byte and constructs extra ones, which every
//! kind of private copy would have to allow for.

use omplower_ir::{
    Binding, Build, Clause, ClauseKind, Clauses, Def, Directive, Grain, InReduction, Lastprivate,
    Level, Rank, Reduction, TaskReduction, Type, Value, key,
};

use super::{Lowerer, Nest, Span};

/// As in libomp.
const TASKS_PER_THREAD: i64 = 10;

impl Lowerer<'_> {
    pub(super) fn taskloop(&mut self, nest: &Nest, clauses: &mut Clauses, inner: &mut [Level]) {
        let mut reductions = Vec::new();
        for Reduction { operator, binding, .. } in clauses.take_all(key::Reduction) {
            reductions.push(TaskReduction { operator, variable: binding.original });
            clauses.insert(0, Clause::InReduction(InReduction { operator, binding }));
        }
        self.capture_linears(clauses, inner);
        let (count, strict_size) = self.task_count(nest.total, clauses);
        let is_grouped = !clauses.take_flag(ClauseKind::Nogroup);

        let mut make_tasks = |this: &mut Self| {
            let whole = Span { first: this.i64(0), end: nest.total };
            this.for_range(0, count, |this, number| {
                let part = match strict_size {
                    None => whole.even_share(this, Rank { number, count }),
                    Some(size) => {
                        let first = this.mul(number, size);
                        let left = this.sub(nest.total, first);
                        let length = this.smin(left, size);
                        Span { first, end: this.add(first, length) }
                    }
                };
                this.task(Directive::Task, clauses, |this, copies| {
                    this.run_levels(nest, inner, part, copies, 1)
                });
            });
        };
        if is_grouped { self.in_taskgroup(&reductions, make_tasks) } else { make_tasks(self) }
    }

    /// The number of tasks, and their size if all but the last must have exactly that.
    fn task_count(&mut self, total: Value, clauses: &mut Clauses) -> (Value, Option<Value>) {
        let wanted = match (clauses.take(key::Grainsize), clauses.take(key::NumTasks)) {
            (Some(Grain { strict, value }), _) => {
                let size = self.positive(value);
                if strict {
                    return (self.divide_up(total, size), Some(size));
                }
                let whole_grains = self.udiv(total, size);
                self.smax(whole_grains, 1)
            }
            (None, Some(Grain { value, .. })) => self.positive(value),
            (None, None) => {
                let threads = self.thread_rank().count;
                self.mul(threads, TASKS_PER_THREAD)
            }
        };
        (self.smin(wanted, total), None)
    }

    /// Each task must start a `linear` variable from the value that it had before any task ran.
    fn capture_linears(&mut self, clauses: &mut Clauses, inner: &mut [Level]) {
        let own: rustc_hash::FxHashSet<Value> =
            clauses.iter().filter_map(|clause| Some(clause.binding()?.copy.0)).collect();
        for clause in inner.iter_mut().flat_map(|level| level.clauses.iter_mut()) {
            if let Clause::Linear(linear) = clause
                && !own.contains(&linear.binding.original.address)
            {
                let copy = Def(self.module.new_param(Type::PTR));
                let binding = Binding { original: linear.binding.original, copy, allocate: None };
                clauses.push(Clause::Lastprivate(Lastprivate {
                    first: true,
                    conditional: false,
                    binding,
                }));
                linear.binding.original.address = copy.0;
            }
        }
    }
}
