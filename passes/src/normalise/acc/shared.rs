//! Reductions of loops that the team does not share out, into variables that the gangs share.
//!
//! OpenACC wants those complete only at the end of the compute region. So each gang collects its
//! part until then, when the gangs can combine theirs in a fixed order.
//!
//! ```text
//! acc.parallel num_gangs(%a, %b) {            omp.parallel {
//!   acc.loop gang reduction(%s) { }     =>      omp.block whole_team reduction(%s -> %gang) {
//! }                                               loop reduction(%gang) { }
//! ```

use indexmap::IndexMap;
use omplower_ir::{Build, Builder, Clause, Module, Op, Reduction, Region, Value, Walk};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::analysis::shows_order;
use crate::rewrite::{block, split_off};

/// The reductions that wait for the end of the current team's region.
#[derive(Default)]
pub(super) struct Postponed {
    /// The parameters of the function.
    params: Vec<Value>,
    /// The results of the instructions in the region.
    inside: FxHashSet<Value>,
    by_original: IndexMap<Value, Reduction, FxBuildHasher>,
}

impl Postponed {
    pub fn new(module: &Module, function_body: Region) -> Self {
        Self { params: module.params(function_body).to_vec(), ..Self::default() }
    }

    /// Starts on the construct `op`, which gangs run.
    pub fn enter(&mut self, module: &Module, op: &Op) {
        let insts = op.regions().into_iter().flat_map(|region| module.nested_insts(region));
        self.inside = insts.filter_map(|inst| module[inst].result).collect();
    }

    /// Has `reduction` go into the gang's own copy, if it can and should, and says whether it does.
    pub fn redirect(&mut self, module: &mut Module, reduction: &mut Reduction) -> bool {
        let original = reduction.binding.original;
        let is_outside = |value| {
            module.as_constant(value).is_some()
                || self.params.contains(&value)
                || module.defining_op(value).is_some() && !self.inside.contains(&value)
        };
        if !shows_order(module, original)
            || !is_outside(original.address)
            || !original.count.is_none_or(is_outside)
        {
            return false;
        }
        let Some(known) = self.by_original.get(&original.address) else {
            self.by_original.insert(original.address, split_off(module, reduction));
            return true;
        };
        let is_alike = known.operator == reduction.operator && known.binding.original == original;
        if is_alike {
            reduction.binding.original.address = known.binding.copy.0;
        }
        is_alike
    }

    /// The body of the team's region: `work`, with the copies that it has come to need.
    pub fn around(&mut self, b: &mut Builder, work: Region) -> Region {
        if self.by_original.is_empty() {
            return work;
        }
        let reductions = self.by_original.drain(..).map(|(_, it)| Clause::Reduction(it));
        b.region(Op::Terminator, |b| block(b, reductions.chain([Clause::WholeTeam]), work))
    }
}
