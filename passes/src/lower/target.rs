//! The initial thread that runs a `target` region.

use omplower_ir::{Build, IntPredicate, Type};
use omplower_runtime_abi as abi;

use super::Lowerer;
use super::team::Microtask;

impl Lowerer<'_> {
    /// A target region binds to no construct around it. Outside all teams it is an initial
    /// thread already, and one more level would show in `omp_get_level` and the nested settings.
    pub(super) fn run_as_initial_thread(&mut self, microtask: &Microtask) {
        let needs_team = if self.shared.open_dispatches > 0 {
            self.int(Type::I1, 1)
        } else {
            let level = self.ask(abi::LEVEL, args![]);
            self.icmp(IntPredicate::Ne, level, 0)
        };
        self.when(needs_team, |this| this.runtime(abi::SERIALIZED_PARALLEL, args![]));
        self.run_here(microtask);
        self.when(needs_team, |this| this.runtime(abi::END_SERIALIZED_PARALLEL, args![]));
    }
}
