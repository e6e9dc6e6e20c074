//! All that is particular to flang 22.
//!
//! `listing` mends the Fortran that it reads, and `hlfir` its first MLIR, which it then lowers.
//! `dialect` reads what remains of FIR in its last, and `repairs` mends the IR that comes of that.
//! Each repair has a name and a test, and can be deleted when flang is mended.

mod acc;
mod descriptor;
mod dialect;
pub mod hlfir;
pub mod listing;
mod marks;
pub mod repairs;
mod types;

pub use self::dialect::{VOCABULARY, advise, has_written, operation};
