//! Calls to OpenMP's library that depend on its version.

use omplower_ir::{Build, Definition, Global, IntPredicate, Type, Value};

use crate::error::Result;
use crate::mlir::importer::Importer;

/// What flang 22's `omp_lib` takes the default memory space to be. Up to libomp 19 it is 0.
const FLANG_DEFAULT_SPACE: i64 = 99;

/// The constant in which every libomp gives its own handle for that space.
const DEFAULT_SPACE: &str = "omp_default_mem_space";

impl Importer<'_> {
    /// Adapts the arguments of a call to `callee` to whichever libomp the program runs with.
    ///
    /// Debian pairs flang 22 with libomp 19, which aborts on a handle that it does not know.
    pub fn adapt_to_library(&mut self, callee: &str, args: &mut [Value]) -> Result<()> {
        if let ("omp_init_allocator_", [space, _, _]) = (callee, args) {
            let symbol = self.external(DEFAULT_SPACE, || {
                Definition::Global(Global { constant: true, ..Global::new(Type::I64) })
            })?;
            let (own, given) = (self.module.address(symbol), self.load(Type::I64, *space));
            let is_default = self.icmp(IntPredicate::Eq, given, FLANG_DEFAULT_SPACE);
            *space = self.select(is_default, own, *space);
        }
        Ok(())
    }
}
