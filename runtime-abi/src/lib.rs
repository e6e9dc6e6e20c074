//! What omplower knows of libomp: entry points, flags and struct layouts, as data.
//!
//! The facts are the same on x86-64 and AArch64. They hold from libomp 16 on, except that
//! [`SET_THREAD_LIMIT`] needs 18.

mod entries;
mod layouts;
mod routines;
pub mod versions;

pub use entries::*;
pub use layouts::*;
pub use routines::*;
