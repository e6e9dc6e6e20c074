//! Reads flang's generic-form MLIR into omplower IR.
//!
//! The input is what flang 22 hands to LLVM's translator: the `llvm`, `omp` and `acc` dialects.
//! Every operation and attribute is converted or refused with its location, except for the few that
//! `ignored.rs` lists. This is the only crate that knows MLIR, or flang's habits.
//!
//! ```
//! let source = r#"
//!     "builtin.module"() ({
//!       "llvm.func"() <{function_type = !llvm.func<void ()>, sym_name = "wait_"}> ({
//!         "omp.barrier"() : () -> () loc("wait.f90":2:9)
//!         "llvm.return"() : () -> ()
//!       }) : () -> ()
//!     }) : () -> ()"#;
//! let module = omplower_import::import(source, "wait.mlir")?;
//!
//! let (_, body) = module.bodies()[0];
//! let barrier = module.insts(body).next().unwrap();
//! assert_eq!(module.location(module[barrier].loc).to_string(), "wait.f90:2:9");
//! # Ok::<(), omplower_ir::Diagnostics>(())
//! ```

mod error;
mod flang;
mod mlir;
mod syntax;

use omplower_ir::{Diagnostics, Module};

/// Converts one `builtin.module`. The result has not been verified.
///
/// Instructions get the Fortran locations that `source` holds, or else their place in the file
/// `file_name`.
///
/// # Errors
///
/// The first thing that is malformed or cannot be converted. Regions, types and attributes may
/// nest 256 deep.
pub fn import(source: &str, file_name: &str) -> Result<Module, Diagnostics> {
    let source = source.strip_prefix('\u{feff}').unwrap_or(source);
    let mut arenas = Vec::new();
    syntax::parse(source, &mut arenas)
        .and_then(|file| mlir::importer::Importer::new(&file, file_name).import())
        .map(|mut module| {
            flang::dummies::measure(&mut module);
            module
        })
        .map_err(|error| error.into_diagnostic(source, file_name).into())
}
