//! Turns modules and Fortran into programs, with the clang, flang and libomp of this machine.
//!
//! ```
//! # mod omplower { pub use {omplower_driver as driver, omplower_ir::parse}; }
//! use omplower::driver::{Program, Toolchain};
//!
//! # let is_optional = std::env::var_os("OMPLOWER_REQUIRE_TOOLS").is_none();
//! # let (libomp, host) = (omplower_pipeline::Library::Libomp, omplower_ir::Target::host()?);
//! # if is_optional && Toolchain::from_env().find_library(libomp, &host).is_err() { return Ok(()) }
//! let source = "
//!     func @main() -> i32 {
//!       %count = alloca i32
//!       store i32 0, %count
//!       omp.parallel num_threads(3) reduction(add i32 %count -> %mine) {
//!         store i32 1, %mine
//!         terminator
//!       }
//!       %threads = load i32, %count
//!       return %threads
//!     }";
//! let program = Program::default().module(omplower::parse(source, "count.omp")?);
//! let status = Toolchain::from_env().run(program, &[], &mut ())?;
//! assert_eq!(status.code(), Some(3));
//! # Ok::<(), omplower::driver::Error>(())
//! ```
//!
//! The driver has no global state and handles no signal, so several threads can use it at once.
//! It prints nothing: an [`Observer`] gets the warnings, and what the tools say. However the
//! calling process ends, its tools are ended and its temporary files removed.

mod error;
mod fc;
mod features;
mod libmvec;
mod libomp_version;
mod libraries;
mod plan;
mod program;
mod session;
mod source;
mod tools;
mod workspace;

pub use error::Error;
#[doc(hidden)]
pub use libmvec::functions_in as libmvec_functions;
pub use program::{Artifact, Product, Program};
pub use session::Observer;
pub use source::{Format, Source, refuse_overwriting};
pub use tools::{Tool, Toolchain};

type Result<T = ()> = std::result::Result<T, Error>;
