//! What is particular to flang.

pub mod descriptor;
pub mod dummies;
pub mod temporaries;
