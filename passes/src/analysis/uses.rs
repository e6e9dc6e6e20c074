//! How often values are used.

use omplower_ir::{Inst, Module, Value, Walk};
use rustc_hash::FxHashMap;

/// How often some instructions use each value.
pub(crate) struct Uses(FxHashMap<Value, u32>);

impl Uses {
    pub fn new(module: &Module, insts: impl IntoIterator<Item = Inst>) -> Self {
        let mut counts = FxHashMap::default();
        for inst in insts {
            module[inst].op.each_use(|value| *counts.entry(value).or_default() += 1);
        }
        Self(counts)
    }

    pub fn of(&self, value: Value) -> u32 {
        self.0.get(&value).copied().unwrap_or(0)
    }
}
