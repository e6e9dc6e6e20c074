//! What is particular to flang.

pub mod descriptor;
pub mod temporaries;
