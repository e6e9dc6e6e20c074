//! Reads generic-form MLIR into omplower IR.
//!
//! The input is what a producer hands to LLVM's translator: the `llvm`, `omp` and `acc` dialects.
//! Every operation and attribute is converted or refused with its location, except for the few that
//! `mlir/ignored.rs` lists. This is the only crate that knows MLIR, and `flang` is the only module
//! that knows flang.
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

mod edit;
mod error;
mod flang;
mod mlir;
mod syntax;

use omplower_ir::{Diagnostics, Module};

#[doc(hidden)]
pub use self::flang::hlfir::{ReadSource, repairs::Mended};
#[doc(hidden)]
pub use self::flang::listing::{Dialect, Edit, Listing};

/// Converts one `builtin.module`. The result has not been verified.
///
/// Instructions get the locations that `source` holds, or else their place in the file
/// `file_name`.
///
/// # Errors
///
/// The first thing that is malformed or cannot be converted. Regions, types and attributes may
/// nest 256 deep.
pub fn import(source: &str, file_name: &str) -> Result<Module, Diagnostics> {
    import_without(source, file_name, &[])
}

/// Like [`import`], but leaves out the repairs of flang's output that `skipped` names.
#[doc(hidden)]
pub fn import_without(
    source: &str,
    file_name: &str,
    skipped: &[String],
) -> Result<Module, Diagnostics> {
    let source = source.strip_prefix('\u{feff}').unwrap_or(source);
    let mut arenas = Vec::new();
    syntax::parse(source, &mut arenas)
        .and_then(|file| convert(&file, file_name, skipped))
        .map_err(|error| flang::advise(error, source).into_diagnostic(source, file_name).into())
}

/// Mends flang's high-level MLIR, in generic form, before flang lowers it any further.
///
/// # Errors
///
/// What flang has lost for good, at its place in the Fortran.
#[doc(hidden)]
pub fn mend_hlfir(
    hlfir: &str,
    file_name: &str,
    read_source: ReadSource<'_>,
    skipped: &[String],
) -> Result<Mended, Diagnostics> {
    let (mut arenas, arena) = (Vec::new(), bumpalo::Bump::new());
    syntax::parse(hlfir, &mut arenas)
        .and_then(|file| flang::hlfir::repairs::run(&file, &arena, read_source, skipped))
        .map_err(|error| error.into_diagnostic(hlfir, file_name).into())
}

/// The names of the repairs of flang's output, in the order in which they run.
#[doc(hidden)]
pub fn repairs() -> impl Iterator<Item = &'static str> {
    flang::listing::names().chain(flang::hlfir::repairs::names()).chain(flang::repairs::names())
}

fn convert<'a>(
    file: &'a syntax::File<'a>,
    file_name: &str,
    skipped: &[String],
) -> error::Result<Module> {
    if !flang::has_written(file) {
        let converted = mlir::convert(file, file_name, mlir::Vocabulary::NONE, mlir::operation);
        return Ok(converted.map_err(|error| mlir::blame_unlowered(file, error))?.finish());
    }
    let mut converted = mlir::convert(file, file_name, flang::VOCABULARY, flang::operation)?;
    flang::repairs::run(&mut converted, skipped)?;
    Ok(converted.finish())
}
