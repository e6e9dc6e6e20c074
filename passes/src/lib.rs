//! The analyses and transformations of omplower.

mod abi;
mod merge;

pub use abi::apply_c_abi;
pub use merge::merge_identical;
