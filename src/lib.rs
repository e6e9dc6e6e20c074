//! Gives a language OpenMP and OpenACC parallelism without linking LLVM.
//!
//! Get a [`Module`] from [`parse`], from [`import`] or from [`Module::define_function`]. One call to
//! [`compile`] then gives LLVM assembly that calls libomp, for clang 16 or later to compile.
//!
//! ```
//! let source = "
//!     func @meet() {
//!       omp.parallel {
//!         omp.barrier
//!         terminator
//!       }
//!       return
//!     }";
//! let module = omplower::parse(source, "meet.omp")?;
//! let output = omplower::compile(module, &omplower::Options::default())?;
//! assert!(output.text.contains("define void @meet()"));
//! # Ok::<(), omplower::Diagnostics>(())
//! ```
//!
//! Bad input is a [`Diagnostics`] value. Only `driver`, which builds and links programs, reads
//! files and starts processes; it comes with the feature of that name.
//!
//! # Stability
//!
//! Semantic versioning covers what is documented here and in [`ir`], the `.omp` text form, the
//! diagnostic codes and the command line. It does not cover hidden items, the other `omplower-*`
//! crates, the names of passes, the wording of messages or the exact assembly.
//!
//! - Options, results, diagnostics and errors can gain members in any release. They are
//!   `non_exhaustive`, but for [`Options`], whose literals must end in `..Options::default()`.
//! - The types that spell out the IR, such as [`ir::Op`], [`ir::Clause`], [`ir::Directive`],
//!   [`ir::Function`] and [`ir::Arch`], are exhaustive on purpose: a pass or back end that lists
//!   every case, as ours do, stops compiling when there is a new one to handle. So they gain variants
//!   and fields only in a release that Cargo counts as incompatible, such as 0.2 after 0.1.
//!   Code that builds with [`Builder`], and matches with `_` and `..`, compiles with that one too.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod command;
#[cfg(doctest)]
mod manual;

#[cfg(feature = "driver")]
pub use omplower_driver as driver;
pub use omplower_import::import;
pub use omplower_ir::{
    self as ir, Build, Builder, Diagnostic, Diagnostics, Limit, Module, Operator, Range, Signature,
    Target, Type, Value, Variable, clauses, directives, merge, parse, with_threads,
};
pub use omplower_passes::{Edit, Pass, UnknownPass, edit};
#[doc(hidden)]
pub use omplower_pipeline::compile_in_pieces;
pub use omplower_pipeline::{Emit, Library, OptLevel, Options, Output, check, compile};
#[cfg(feature = "testgen")]
pub use omplower_testgen as testgen;
