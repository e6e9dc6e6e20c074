//! Passes through memory whether a RETURN has left an `acc.loop`, since our loops give no value.
//!
//! ```text
//! %left = acc.loop { .. acc.yield %true .. }   =>   acc.loop { .. fir.store %true to %flag; acc.yield .. }
//!                                                   %left = fir.load %flag
//! ```

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::Def;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for op in p.all(&["acc.loop"]) {
        let tree = &mut p.tree;
        let [result] = tree[op].results[..] else { continue };
        let ty = tree.ty(result);
        let flag = tree.before(op).alloca(ty);
        for block in tree[op].regions[0].clone() {
            if let Some(&exit) = tree[block].ops.last()
                && let ("acc.yield", &[value]) = (tree[exit].name, &tree[exit].operands[..])
            {
                tree.before(exit).store(value, flag);
                tree[exit].operands.clear();
            }
        }
        let load = tree.after(op).op("fir.load", &[flag], &[], &[]);
        tree[load].results = std::mem::take(&mut tree[op].results);
        tree.redefine(result, ty, Def::Result(load));
    }
    Ok(())
}
