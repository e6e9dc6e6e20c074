//! omplower inside a program of another language: text and named options in, text and messages out.
//!
//! The bindings for Python and C only convert what this crate takes and gives.
//!
//! ```
//! let mut request = omplower_embed::Request::new("meet.omp", b"func @meet() { omp.barrier return }");
//! request.set("opt_level", "0")?;
//! assert!(request.compile().text.unwrap().contains("@__kmpc_barrier"));
//! # Ok::<(), omplower_ir::Diagnostic>(())
//! ```

mod entries;
mod options;
mod request;

pub use entries::{Array, Entry, Export, Layout, Number, Parameter, Passing};
pub use omplower_driver::libmvec_functions;
pub use omplower_ir::{Diagnostic, DiagnosticLevel};
pub use request::{Message, Outcome, Request};
