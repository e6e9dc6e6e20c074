//! Makes a function of each step of a recipe.
//!
//! A step may use other recipes, or its own, as that of a list does for the tail. So a use only
//! declares the function, which is filled later: a long chain of recipes needs no deep recursion.

use omplower_ir::{Region, Symbol};

use super::Lowerer;

impl Lowerer<'_> {
    pub(super) fn step_function(&mut self, recipe: Symbol, step: Region) -> Symbol {
        if let Some(&function) = self.shared.steps.get(&step) {
            return function;
        }
        let name = format!("{}.step", self.module[recipe].name());
        let function =
            self.declare_helper(&name, self.module.params(step).len(), self.module[recipe].loc);
        self.shared.steps.insert(step, function);
        self.shared.unfilled_steps.push((step, function));
        function
    }

    /// Lowers the steps that have been used, and those that they use.
    pub(super) fn fill_steps(&mut self) {
        while let Some((step, function)) = self.shared.unfilled_steps.pop() {
            let own = self.module.params(step).to_vec();
            self.fill(function, |this, params| {
                for (&old, &new) in own.iter().zip(params) {
                    this.module.replace_value(old, new);
                }
                this.inline(step);
            });
        }
    }
}
