//! Gives each of flang's threadprivate variables an alias class of its own.
//!
//! ```text
//! %copy = omp.threadprivate @work
//! store %x, %copy alias "any data access"   =>   store %x, %copy alias "target data/work"
//! ```
//!
//! flang does not see which variable such a copy is of. So a store to it seems to change every
//! other variable, and nothing leaves a loop that fills a work array. The new class is the one that
//! flang gives to a variable with the TARGET attribute, which pointers may reach.

use omplower_ir::{AliasClass, Constant, Module, Op, ValueDef, Walk};
use omplower_runtime_abi::alias_classes::{ANY_DATA, ROOT, TARGET_DATA};
use rustc_hash::FxHashSet;

use crate::analysis::{Analyses, Changed, base_of};
use crate::findings::Findings;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, remarks: &mut Findings) -> Changed {
    let mut constructs = analyses.constructs(module).iter();
    if !constructs.any(|&(_, inst)| matches!(module[inst].op, Op::Threadprivate { .. })) {
        return Changed::Nothing;
    }
    // The first thread's copy is the global itself, which has another class under its own name.
    let (insts, mut named) = (module.nested_insts(analyses.body), FxHashSet::default());
    for &inst in &insts {
        module[inst].op.each_use(|value| {
            if let Some(&Constant::Address { symbol, .. }) = module.as_constant(value) {
                named.insert(symbol);
            }
        });
    }
    let mut changed = Changed::Nothing;
    for inst in insts {
        if let Op::Load { address, access, .. } | Op::Store { address, access, .. } =
            module[inst].op
            && let Some(any_data) = access.alias.filter(|&class| is_any_data(module, class))
            && let ValueDef::Result(copy) = module.def(base_of(module, address))
            && let Op::Threadprivate { global } = module[copy].op
            && !named.contains(&global)
        {
            let name = format!("{TARGET_DATA}/{}", module[global].name());
            let targets = module.alias_class(TARGET_DATA, Some(any_data));
            let class = module.alias_class(&name, Some(targets));
            if let Op::Load { access, .. } | Op::Store { access, .. } = &mut module[inst].op {
                access.alias = Some(class);
            }
            remarks.did(module[copy].loc, "told this threadprivate variable apart from other data");
            changed = Changed::Instructions;
        }
    }
    changed
}

/// Whether `class` is flang's for data of which it knows nothing. That lies two below the root.
fn is_any_data(module: &Module, class: AliasClass) -> bool {
    let above = |class| module.alias_class_data(class).1;
    let root = above(class).and_then(above);
    module.alias_class_data(class).0 == ANY_DATA
        && root.is_some_and(|root| module.alias_class_data(root).0.starts_with(ROOT))
}
