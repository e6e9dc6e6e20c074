//! Makes a function of each step of a recipe.
//!
//! A step may use other recipes, or its own, as that of a list does for the tail. So a use only
//! declares the function, which is filled later: a long chain of recipes needs no deep recursion.
//!
//! ```text
//! recipe @r { copy(%to, %from) { BODY } }   =>   func @r.step(%to, %from) { BODY }
//! ```

use omplower_ir::{Region, Symbol};

use crate::lower::lowerer::{Generated, Lowerer};

pub fn step_function(b: &mut Lowerer, recipe: Symbol, step: Region) -> Symbol {
    if let Some(&function) = b.shared.generated.get(&Generated::Step(step)) {
        return function;
    }
    let name = format!("{}.step", b.module[recipe].name());
    let function = b.declare_helper(&name, b.module.params(step).len(), b.module[recipe].loc);
    b.shared.generated.insert(Generated::Step(step), function);
    b.unfilled_steps.push((step, function));
    function
}

/// Lowers the steps that have been used, and those that they use.
pub fn fill_steps(b: &mut Lowerer) {
    while let Some((step, function)) = b.unfilled_steps.pop() {
        let own = b.module.params(step).to_vec();
        b.fill(function, |b, params| {
            for (&old, &new) in own.iter().zip(params) {
                b.module.replace_value(old, new);
            }
            b.inline(step);
        });
    }
}
