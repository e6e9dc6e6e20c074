//! Private copies: where they live, and how they are made, assigned and destroyed.

use omplower_ir::{
    Allocate, Binding, Build, Clause, ClauseKind, Clauses, InReduction, Lastprivate, Recipe,
    Reduction, Region, Storage, Type, Value, Variable,
};

use super::Lowerer;
use super::frame::Cleanup;
use super::heap::Allocation;
use super::reduction::Participants;
use crate::analysis::is_on_stack;

/// Takes the clauses that make copies.
pub(super) fn take_copies(clauses: &mut Clauses) -> Vec<Clause> {
    clauses.extract_if(.., |clause| clause.binding().is_some()).collect()
}

/// The binding of a clause that [`take_copies`] took.
pub(super) fn binding_of(copy: &Clause) -> Binding {
    *copy.binding().expect("the clause makes a copy")
}

/// The variable that is the copy.
pub(super) fn copy_of(binding: Binding) -> Variable {
    Variable { address: binding.copy.0, ..binding.original }
}

/// Whether the copy starts with the value of the original.
pub(super) fn starts_as_original(copy: &Clause) -> bool {
    matches!(
        copy,
        Clause::Firstprivate(_)
            | Clause::Linear(_)
            | Clause::Lastprivate(Lastprivate { first: true, .. })
    )
}

impl Lowerer<'_> {
    /// Runs `body` with the copies that `clauses` ask for, then completes their reductions.
    pub(super) fn with_copies(
        &mut self,
        clauses: &mut Clauses,
        among: Participants,
        body: impl FnOnce(&mut Self),
    ) {
        let (copies, awaits) = (take_copies(clauses), clauses.take_flag(ClauseKind::AwaitTasks));
        self.with_cleanups(|this| {
            this.make_copies(&copies);
            this.with_task_participants(&copies, awaits, body);
            this.reduce(&copies, among);
        });
    }

    /// Makes each copy at the cursor, and leaves its end to the pending clean-ups.
    pub(super) fn make_copies(&mut self, copies: &[Clause]) {
        for copy in copies {
            let binding = binding_of(copy);
            if let Clause::InReduction(InReduction { binding, .. }) = *copy {
                if binding.allocate.is_some_and(|how| how.align.is_some()) {
                    let reason = "libomp allocates the copies of a task reduction";
                    self.refuse(format!("{reason}, so `allocate` cannot align them"));
                }
                let address = self.task_reduction_copy(binding.original);
                self.module.replace_value(binding.copy.0, address);
                self.frame.cleanups.push(Cleanup::Contributed(address));
                continue;
            }
            let address = self.reserve(binding.original, binding.allocate);
            self.module.replace_value(binding.copy.0, address);
            self.initialise(copy, address);
            self.frame.cleanups.push(Cleanup::Destroy(copy_of(binding)));
        }
    }

    /// Memory for a variable like `model`, until the pending clean-ups run.
    pub(super) fn reserve(&mut self, model: Variable, allocate: Option<Allocate>) -> Value {
        if is_on_stack(self.module, model, allocate) {
            return self.slot(self.element_type(model));
        }
        let allocation = self.allocate_like(model, allocate);
        self.frame.cleanups.push(Cleanup::Free(allocation));
        allocation.address
    }

    /// A block for a variable like `model`, which the caller must free.
    pub(super) fn allocate_like(&mut self, model: Variable, how: Option<Allocate>) -> Allocation {
        let bytes = self.size_of(model);
        self.allocate(bytes, self.module.layout(self.element_type(model)).align, how)
    }

    /// Gives the fresh memory at `address` the first value that `copy` calls for.
    pub(super) fn initialise(&mut self, copy: &Clause, address: Value) {
        let original = binding_of(copy).original;
        if let Clause::Reduction(Reduction { operator, .. }) = *copy {
            return self.set_identity(operator, original, address);
        }
        self.apply_step(original, |recipe| recipe.init, &[address, original.address]);
        if starts_as_original(copy) {
            self.assign(Variable { address, ..original }, original.address);
        }
    }

    pub(super) fn assign(&mut self, to: Variable, from: Value) {
        match to.storage {
            Storage::Recipe(_) => self.apply_step(to, |recipe| recipe.copy, &[to.address, from]),
            Storage::Type(ty) if ty.is_scalar() && to.count.is_none() => {
                let value = self.load(ty, from);
                self.store(value, to.address);
            }
            Storage::Type(_) => {
                let bytes = self.size_of(to);
                self.memcpy(to.address, from, bytes);
            }
        }
    }

    pub(super) fn destroy(&mut self, copy: Variable) {
        self.apply_step(copy, |recipe| recipe.destroy, &[copy.address]);
    }

    /// The chosen step of the recipe of `variable`, if it has both.
    pub(super) fn step_of(
        &self,
        variable: Variable,
        step: fn(&Recipe) -> Option<Region>,
    ) -> Option<Region> {
        let Storage::Recipe(recipe) = variable.storage else { return None };
        step(self.module.recipe(recipe)?)
    }

    /// Runs that step, if there is one, on each element of variables like `model`.
    pub(super) fn apply_step(
        &mut self,
        model: Variable,
        step: fn(&Recipe) -> Option<Region>,
        addresses: &[Value],
    ) {
        if let (Storage::Recipe(recipe), Some(region)) = (model.storage, self.step_of(model, step))
        {
            let function = self.step_function(recipe, region);
            self.each_element(model, addresses, |this, elements| _ = this.call(function, elements));
        }
    }

    /// Runs `body` on the corresponding elements of variables like `model`.
    pub(super) fn each_element(
        &mut self,
        model: Variable,
        addresses: &[Value],
        body: impl FnOnce(&mut Self, &[Value]),
    ) {
        let Some(count) = model.count else { return body(self, addresses) };
        let (ty, count) = (self.element_type(model), self.resize(count, Type::I64));
        self.for_range(0, count, |this, index| {
            let elements: Vec<Value> =
                addresses.iter().map(|&array| this.gep(ty, array, index)).collect();
            body(this, &elements);
        });
    }

    pub(super) fn element_type(&self, variable: Variable) -> Type {
        self.module.storage_type(variable.storage).expect("the recipe exists")
    }

    /// The size of `variable` in bytes, as an `i64`.
    pub(super) fn size_of(&mut self, variable: Variable) -> Value {
        let size = self.module.layout(self.element_type(variable)).size as i64;
        let Some(count) = variable.count else { return self.i64(size) };
        let count = self.resize(count, Type::I64);
        let count = self.smax(count, 0);
        // A size that wrapped could be one that an allocator would grant.
        let count = self.smin(count, i64::MAX / 2 / size.max(1));
        self.mul(count, size)
    }

    /// A list of `variables` for the runtime to hand to a helper: an address and a count for each.
    pub(super) fn list_of(&mut self, variables: &[Variable]) -> Value {
        let mut words = Vec::new();
        for variable in variables {
            words.push(variable.address);
            words.extend(variable.count.map(|count| self.resize(count, Type::I64)));
        }
        self.spill_words(&words)
    }

    /// The variables in a list that [`Self::list_of`] made from ones like `models`.
    pub(super) fn read_list(&mut self, list: Value, models: &[Variable]) -> Vec<Variable> {
        let mut position = 0;
        let mut next = |this: &mut Self, ty| {
            let address = this.offset(list, 8 * position);
            position += 1;
            this.load(ty, address)
        };
        let read = |model: &Variable| {
            let address = next(self, Type::PTR);
            Variable { address, count: model.count.map(|_| next(self, Type::I64)), ..*model }
        };
        models.iter().map(read).collect()
    }
}
