//! Mends flang's high-level MLIR, HLFIR, which still says what each variable and statement is.
//!
//! flang's own passes then lower the result, so a repair here is written in Fortran's terms.

mod build;
mod clauses;
pub mod repairs;
pub mod source;
mod text;
mod tree;
mod variables;

pub use self::source::ReadSource;
