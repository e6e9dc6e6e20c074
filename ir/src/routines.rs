//! What the `acc.routine` directives of a module say about its functions.

use rustc_hash::FxHashMap;

use crate::{Call, Clause, Directive, Module, Op, Parallelism, Symbol, key};

/// The level of each function that an `acc.routine` describes.
#[derive(Clone, Debug, Default)]
pub struct Routines(FxHashMap<Symbol, Option<Parallelism>>);

impl Routines {
    /// Reads the entry block of every function.
    pub fn of(module: &Module) -> Self {
        let mut levels = FxHashMap::default();
        for (function, body) in module.bodies() {
            for &inst in &module[module.entry(body)].insts {
                if let Op::Construct(routine) = &module[inst].op
                    && routine.directive == Directive::AccRoutine
                {
                    let clauses = routine.clauses.on_our_device();
                    let level = clauses.iter().find_map(Clause::parallelism);
                    let listed = clauses.get(key::List).into_iter().flatten();
                    let listed = listed.filter_map(|&address| module.as_symbol(address));
                    let own = clauses.get(key::List).is_none().then_some(function);
                    levels.extend(listed.chain(own).map(|function| (function, level)));
                }
            }
        }
        Self(levels)
    }

    /// The highest level that `function` may use, if it is a routine. That of `seq` is `None`.
    pub fn level(&self, function: Symbol) -> Option<Option<Parallelism>> {
        self.0.get(&function).copied()
    }

    /// The [`level`](Self::level) of the function that `call` names.
    pub fn callee_level(&self, module: &Module, call: &Call) -> Option<Option<Parallelism>> {
        self.level(module.as_symbol(call.callee)?)
    }
}
