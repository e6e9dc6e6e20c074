//! Turns what front ends keep in memory into values, so that the analyses can follow them.

mod fold;
mod forward;
mod frontiers;
mod promote;

use omplower_ir::{Module, Region, Symbol, Walk};

use crate::analysis::{Calls, parallel_functions};

/// Promotes variables to values, and folds and shares computations, in functions with constructs.
pub fn simplify(module: &mut Module) {
    let calls = Calls::new(module);
    for (function, body) in parallel_functions(module) {
        simplify_function(module, &calls, function, body);
    }
    module.settle();
}

/// Simplifies one function, and leaves its operands settled.
pub(crate) fn simplify_function(
    module: &mut Module,
    calls: &Calls,
    function: Symbol,
    body: Region,
) {
    drop_unreachable_blocks(module, body);
    promote::promote(module, body);
    fold::fold(module, calls, function, body);
}

fn drop_unreachable_blocks(module: &mut Module, region: Region) {
    if module[region].blocks.len() > 1 {
        module[region].blocks = module.reverse_postorder(region);
    }
    let constructs =
        module.insts(region).map(|inst| &module[inst].op).filter(|op| op.is_construct());
    for inner in constructs.flat_map(Walk::regions).collect::<Vec<_>>() {
        drop_unreachable_blocks(module, inner);
    }
}
