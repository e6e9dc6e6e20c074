//! The analyses and transformations of omplower.

mod abi;

pub use abi::apply_c_abi;
