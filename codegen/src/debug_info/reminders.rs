//! Says again where a variable is, wherever control comes back into its scope.
//!
//! LLVM forgets a variable that has no stack slot in each block that lies outside its scope. Such
//! blocks come between a loop's copies and its body, since they have the directive's location.

use indexmap::IndexSet;
use omplower_ir::{Block, Cfg, Description, Module, Region, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::DebugInfo;
use crate::metadata::Node;

/// The values to locate again at the start of each block.
pub(super) type Reminders = FxHashMap<Block, Vec<(Value, Description)>>;

pub(super) fn plan(module: &Module, info: &DebugInfo, body: Region) -> Reminders {
    let mut reminders = Reminders::default();
    if info.parents.is_empty() {
        return reminders;
    }
    let cfg = Cfg::new(module, body);
    let mut touched = Vec::new();
    let mut forgettable: FxHashMap<Node, Vec<(usize, Value, Description)>> = FxHashMap::default();
    for (number, &block) in cfg.blocks().iter().enumerate() {
        touched.push(scopes_touched(module, info, block));
        let above = &touched[cfg.immediate_dominator(number)];
        let entered = touched[number].difference(above);
        for &(home, value, description) in entered.filter_map(|it| forgettable.get(it)).flatten() {
            if cfg.dominates(home, number) {
                reminders.entry(block).or_default().push((value, description));
            }
        }

        let results = module[block].insts.iter().filter_map(|&inst| module[inst].result);
        for value in module[block].params.iter().copied().chain(results) {
            for &description in module.descriptions(value) {
                if let Some(shown) = info.shown.get(&description.variable)
                    && shown.may_be_forgotten
                {
                    forgettable.entry(shown.scope).or_default().push((number, value, description));
                }
            }
        }
    }
    reminders
}

/// The lexical blocks that hold an instruction of `block`.
fn scopes_touched(
    module: &Module,
    info: &DebugInfo,
    block: Block,
) -> IndexSet<Node, FxBuildHasher> {
    let mut scopes = IndexSet::default();
    for &inst in &module[block].insts {
        let mut next = info.scopes.at(module[inst].loc);
        while let Some(scope) = next.filter(|&scope| scopes.insert(scope)) {
            next = info.parents[&scope];
        }
    }
    scopes
}
