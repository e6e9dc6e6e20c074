//! Private copies: how they are made before a construct's body, and ended after it.
//!
//! ```text
//! firstprivate(%x -> %own) { BODY }   =>   %own = a slot, or a block of the heap
//!                                          initialise %own;  assign %x to it
//!                                          BODY
//!                                          destroy %own;  free it
//! ```

use omplower_ir::{
    Binding, Clause, ClauseKind, Clauses, InReduction, Lastprivate, Reduction, Value, Variable,
};
use omplower_runtime_abi::ident;

use super::reduction::{self, Participants};
use super::taskgroup;
use crate::lower::lowerer::Lowerer;
use crate::lower::memory::{operators, variables};
use crate::lower::sanitizer;
use crate::lower::sync::barrier;

/// Runs `body` with the copies that `clauses` ask for, then completes their reductions.
pub fn around(
    b: &mut Lowerer,
    clauses: &mut Clauses,
    among: Participants,
    body: impl FnOnce(&mut Lowerer),
) {
    let (copies, awaits) = (take_copies(clauses), clauses.take_flag(ClauseKind::AwaitTasks));
    b.with_cleanups(|b| {
        make(b, &copies);
        taskgroup::with_task_participants(b, &copies, body);
        if awaits {
            await_tasks(b);
        }
        reduction::reduce(b, &copies, among);
    });
}

/// Completes the tasks that may use a construct's copies. A taskgroup would do it without the rest
/// of the team, but `cancel taskgroup` would take that for the program's own.
pub fn await_tasks(b: &mut Lowerer) {
    barrier::wait(b, ident::BARRIER_IMPLICIT);
}

/// Makes each copy at the cursor, and leaves its end to the pending clean-ups.
pub fn make(b: &mut Lowerer, copies: &[Clause]) {
    for copy in copies {
        let binding = binding_of(copy);
        if let Clause::InReduction(InReduction { binding, .. }) = *copy {
            if binding.allocate.is_some_and(|how| how.align.is_some()) {
                let reason = "libomp allocates the copies of a task reduction";
                b.refuse(format!("{reason}, so `allocate` cannot align them"));
            }
            let address = taskgroup::own_copy(b, binding.original);
            b.module.replace_value(binding.copy.0, address);
            b.defer(move |b| sanitizer::release(b, address));
            continue;
        }
        let address = variables::reserve(b, binding.original, binding.allocate);
        b.module.replace_value(binding.copy.0, address);
        initialise(b, copy, address);
        b.defer(move |b| variables::destroy(b, binding.variable()));
    }
}

/// Gives the fresh memory at `address` the first value that `copy` calls for.
pub fn initialise(b: &mut Lowerer, copy: &Clause, address: Value) {
    let original = binding_of(copy).original;
    if let Clause::Reduction(Reduction { operator, .. }) = *copy {
        return operators::set_identity(b, operator, original, address);
    }
    variables::apply_step(b, original, |recipe| recipe.init, &[address, original.address]);
    if starts_as_original(copy) {
        variables::assign(b, Variable { address, ..original }, original.address);
    }
}

/// Takes the clauses that make copies.
pub fn take_copies(clauses: &mut Clauses) -> Vec<Clause> {
    clauses.extract_if(.., |clause| clause.binding().is_some()).collect()
}

/// The binding of a clause that [`take_copies`] took.
pub fn binding_of(copy: &Clause) -> Binding {
    *copy.binding().expect("the clause makes a copy")
}

/// Whether the copy starts with the value of the original.
pub fn starts_as_original(copy: &Clause) -> bool {
    matches!(
        copy,
        Clause::Firstprivate(_)
            | Clause::Linear(_)
            | Clause::Lastprivate(Lastprivate { first: true, .. })
    )
}
