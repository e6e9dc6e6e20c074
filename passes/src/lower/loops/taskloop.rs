//! A taskloop is a loop that makes one ordinary task for each part of its range.
//!
//! The runtime's own `taskloop` copies tasks byte by byte and constructs extra ones, which every
//! kind of private copy would have to allow for.
//!
//! ```text
//! omp.taskloop { BODY }   =>   taskgroup { for each part: task { BODY for each iteration of it } }
//! ```

use omplower_ir::{
    Binding, Build, Clause, ClauseKind, Clauses, Def, Directive, Grain, InReduction, Lastprivate,
    Level, Rank, Reduction, Span, TaskReduction, Type, Value, key,
};

use super::levels;
use super::nest::{self, Nest};
use crate::lower::lowerer::Lowerer;
use crate::lower::sharing::taskgroup;
use crate::lower::{query, tasks};

/// As in libomp.
const TASKS_PER_THREAD: i64 = 10;

/// How the iterations are divided among tasks.
struct Split {
    count: Value,
    /// The size that all tasks but the last must have, if they must.
    strict_size: Option<Value>,
}

pub fn lower(b: &mut Lowerer, nest: &Nest, clauses: &mut Clauses, inner: &mut [Level]) {
    let mut reductions = Vec::new();
    for Reduction { operator, binding, .. } in clauses.take_all(key::Reduction) {
        reductions.push(TaskReduction { operator, variable: binding.original });
        clauses.insert(0, Clause::InReduction(InReduction { operator, binding }));
    }
    capture_linears(b, clauses, inner);
    let Split { count, strict_size } = split(b, nest.total, clauses);
    let is_grouped = !clauses.take_flag(ClauseKind::Nogroup);

    let mut make_tasks = |b: &mut Lowerer| {
        let whole = Span { first: b.i64(0), end: nest.total };
        b.for_range(0, count, |b, number| {
            let part = match strict_size {
                None => whole.even_share(b, Rank { number, count }),
                Some(size) => {
                    let first = b.mul(number, size);
                    let left = b.sub(nest.total, first);
                    let length = b.smin(left, size);
                    Span { first, end: b.add(first, length) }
                }
            };
            tasks::make(b, Directive::Task, clauses, |b, copies| {
                levels::run(b, nest, inner, part, copies, 1)
            });
        });
    };
    if is_grouped { taskgroup::around(b, &reductions, make_tasks) } else { make_tasks(b) }
}

fn split(b: &mut Lowerer, total: Value, clauses: &mut Clauses) -> Split {
    let wanted = match (clauses.take(key::Grainsize), clauses.take(key::NumTasks)) {
        (Some(Grain { strict, value }), _) => {
            let size = b.positive(value);
            if strict {
                return Split { count: nest::divide_up(b, total, size), strict_size: Some(size) };
            }
            let whole_grains = b.udiv(total, size);
            b.smax(whole_grains, 1)
        }
        (None, Some(Grain { value, .. })) => b.positive(value),
        (None, None) => {
            let threads = query::thread_rank(b).count;
            b.mul(threads, TASKS_PER_THREAD)
        }
    };
    Split { count: b.smin(wanted, total), strict_size: None }
}

/// Each task must start a `linear` variable from the value that it had before any task ran.
fn capture_linears(b: &mut Lowerer, clauses: &mut Clauses, inner: &mut [Level]) {
    let own: rustc_hash::FxHashSet<Value> =
        clauses.iter().filter_map(|clause| Some(clause.binding()?.copy.0)).collect();
    for clause in inner.iter_mut().flat_map(|level| level.clauses.iter_mut()) {
        if let Clause::Linear(linear) = clause
            && !own.contains(&linear.binding.original.address)
        {
            let copy = Def(b.module.new_param(Type::PTR));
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
