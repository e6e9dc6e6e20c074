//! Makes `linear` count the integer that an allocatable or pointer refers to, not its descriptor.
//!
//! ```text
//! omp.simd linear(%descriptor) {         %data = fir.box_addr %descriptor
//!   USE %descriptor                 =>   omp.simd linear(%data) {
//! }                                        %own = a descriptor of %data; USE %own
//!                                        }
//! ```

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::Renaming;
use crate::flang::types::{Layers, pointee};
use crate::mlir::omp::Group;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for op in p.all(&["omp.simd", "omp.wsloop"]) {
        let tree = &mut p.tree;
        for (position, variable) in tree.clause(op, Group::Linear).into_iter().enumerate() {
            let (ty, layers) = (pointee(tree.ty(variable)), Layers::of(tree.ty(variable)));
            let (true, Some(declaration)) = (layers.is_described, tree.declaration(variable))
            else {
                continue;
            };
            let mut b = tree.before(tree.outermost_wrapper(op));
            let descriptor = b.load(variable);
            let data = b.data(descriptor);
            let address = b.convert(data, &format!("!fir.ref<{}>", layers.element));
            tree.edit_clause(op, Group::Linear, |items| items[position] = address);
            let mut types = tree[op].list("linear_var_types");
            types[position] = layers.element;
            tree.set_list(op, "linear_var_types", &types);

            let users = tree.inside(op);
            let mut b = tree.at_start(tree.first_block(op));
            let (slot, descriptor) = (b.alloca(ty), b.describe(data, &[], &[], ty));
            b.store(descriptor, slot);
            let renamed: Renaming =
                tree[declaration].results.iter().map(|&it| (it, slot)).collect();
            tree.rename(&users, &renamed);
        }
    }
    Ok(())
}
