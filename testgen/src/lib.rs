//! Random parallel programs, and the results that they must give.
//!
//! [`programs`] is a proptest strategy. Each [`Program`] is free of races and has one right
//! answer, whatever the number of threads and teams, the schedule or `OMP_CANCELLATION`.
//! [`Program::expected`] computes that answer from a small model, without any IR. [`module`] turns
//! any number of programs into one module, whose `main` prints a line for each.
//! [`two_modules`] splits that code, so that a compiler meets callees which it cannot see.
//! [`lanes`] does the same for loops that a vectoriser might take, and [`solvers`] for those that
//! could be fused.
//!
//! ```
//! use omplower_testgen::{module, programs};
//! use proptest::test_runner::TestRunner;
//!
//! let target = "aarch64-unknown-linux-gnu".parse()?;
//! TestRunner::default().run(&programs(), |program| {
//!     let expected = format!("{}\n", program.expected());
//!     let module = module(&[program], &target);
//!     // Run your own pass here. Then compile the module, and compare its output with `expected`.
//!     assert!(module.check().is_ok());
//!     Ok(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dice;
mod emit;
mod generate;
pub mod lanes;
mod model;
mod oracle;
pub mod solvers;
mod strategy;

pub use emit::{module, two_modules};
pub use model::Program;
pub use strategy::programs;
