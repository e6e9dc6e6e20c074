//! Reads the `llvm`, `omp` and `acc` dialects.

mod acc;
mod constants;
mod ignored;
pub mod importer;
mod llvm;
mod locations;
mod omp;
mod symbols;
mod types;
