//! Variables: where they live, and how they are assigned, combined and destroyed.

pub mod heap;
pub mod operators;
pub mod recipes;
pub mod variables;
