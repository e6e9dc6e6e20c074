//! Marks the variables of a `loop` construct, which are lastprivate unless a clause says otherwise.
//!
//! ```text
//! omp.wsloop private(%i -> %own) { BODY }   =>   omp.wsloop private(%i -> %own) { mark %own; BODY }
//! ```
//!
//! flang rewrites the construct as `do` or `distribute`, whose variables are private. Only the
//! source still says which it was. `kept-indices` acts on the mark.

use super::program::Program;
use crate::error::Result;
use crate::flang::marks::LAST;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for nest in p.all(&["omp.loop_nest"]) {
        let Some(directive) = p.directive(p.tree.outermost_wrapper(nest)) else { continue };
        if !directive.head().contains("loop") || directive.head().contains("taskloop") {
            continue;
        }
        let (private, tree) = (directive.items("private"), &p.tree);
        let entry = tree.entry(nest);
        let is_index = |value| {
            let wide = tree.made_by(value, "fir.convert").map_or(value, |it| tree[it].operands[0]);
            tree[entry].arguments.contains(&wide)
        };
        let mut settings = tree[entry].ops.clone();
        settings.retain(|&op| tree[op].name == "hlfir.assign" && is_index(tree[op].operands[0]));
        for setting in settings {
            let address = p.tree[setting].operands[1];
            if p.tree.declaration(address).is_some_and(|it| !p.names(nest, &private, it)) {
                p.mark(setting, LAST, address);
            }
        }
    }
    Ok(())
}
