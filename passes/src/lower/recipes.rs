//! Makes a function of each step of a recipe.

use omplower_ir::{Region, Symbol};

use super::Lowerer;

impl Lowerer<'_> {
    pub(super) fn step_function(&mut self, recipe: Symbol, step: Region) -> Symbol {
        if let Some(&function) = self.shared.steps.get(&step) {
            return function;
        }
        let name = format!("{}.step", self.module[recipe].name());
        let own = self.module.params(step).to_vec();
        let outside = std::mem::replace(&mut self.cursor.loc, self.module[recipe].loc);
        let function = self.helper(&name, own.len(), |this, params| {
            // A step may use its own recipe, as that of a list does for the tail.
            this.shared.steps.insert(step, this.frame.function);
            for (&old, &new) in own.iter().zip(params) {
                this.module.replace_value(old, new);
            }
            this.inline(step);
        });
        self.cursor.loc = outside;
        function
    }
}
