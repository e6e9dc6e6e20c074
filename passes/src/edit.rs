//! The way in which a pass outside omplower changes a function.

use omplower_ir::{Build, Builder, Inst, Module, Region, Value, Walk};

use crate::rewrite::rewrite;

/// What becomes of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edit {
    /// It stays, after whatever has been built.
    Keep,
    /// It goes, with its regions. Nothing may use its result.
    Remove,
    /// It goes, and this value stands for its result.
    Replace(Value),
}

/// Asks `decide` about each instruction of `region` and of the regions inside it, in linear time.
///
/// The builder stands just before the instruction, at its source location, and may add blocks and
/// constructs. What it builds is not offered to `decide`. A construct comes before its regions.
///
/// As in all building, nothing is checked until the module is verified.
///
/// ```
/// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*, omplower_passes::*}; }
/// use omplower::ir::Op;
/// use omplower::{Build, Edit};
///
/// let text = "func @f(%x: i32) -> i32 { %y = freeze %x  return %y }";
/// let mut module = omplower::parse(text, "f.omp")?;
/// for (_, body) in module.bodies() {
///     omplower::edit(&mut module, body, |b, inst| match b.module()[inst].op {
///         Op::Freeze { value } => Edit::Replace(value),
///         _ => Edit::Keep,
///     });
/// }
/// assert!(module.verify()?.to_string().contains("return %x"));
/// # Ok::<(), omplower::Diagnostics>(())
/// ```
pub fn edit(
    module: &mut Module,
    region: Region,
    mut decide: impl FnMut(&mut Builder, Inst) -> Edit,
) {
    let mut waiting = vec![region];
    while let Some(next) = waiting.pop() {
        let mut inner = Vec::new();
        rewrite(module, next, |b, inst| match decide(b, inst) {
            Edit::Keep => {
                inner.extend(b.module()[inst].op.regions());
                b.append(inst);
            }
            Edit::Remove => {}
            Edit::Replace(new) => {
                if let Some(old) = b.module()[inst].result {
                    b.module_mut().replace_value(old, new);
                }
            }
        });
        waiting.extend(inner.into_iter().rev());
    }
    module.settle_region(region);
}
