//! Random stencil solvers, and the results that they must give.
//!
//! A [`Solver`] is a time loop around sweeps over four arrays, with branches, exits and serial code
//! between them. The sweeps stand in one region, in one each, or in functions of their own. Each
//! solver has several inputs. In some the arrays overlap, or a row reaches into the next.
//!
//! The elements of an array lie far apart. So it takes few to make arrays that no cache would hold.
//!
//! ```
//! use omplower_testgen::solvers::{solvers, text};
//! use proptest::test_runner::{Config, TestRunner};
//!
//! TestRunner::new(Config::with_cases(8)).run(&solvers(), |solver| {
//!     let expected: Vec<u64> = solver.expected();
//!     let program = text(&[solver]);
//!     // Compile `program`. It prints each of `expected` on a line.
//!     assert!(!expected.is_empty() && program.contains("@main"));
//!     Ok(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod emit;
mod generate;
mod model;
mod oracle;

use proptest::strategy::Strategy;

pub use self::emit::text;
pub use self::model::Solver;
use crate::strategy::Generated;

/// Any solver. Every step of shrinking gives a valid one again.
pub fn solvers() -> impl Strategy<Value = Solver> {
    Generated(generate::solver)
}
