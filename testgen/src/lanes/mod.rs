//! Random loops for a vectoriser, and the results that they must give.
//!
//! A [`Kernel`] is one loop construct and a few inputs. Its body is made with no regard for
//! dependences. The oracle then runs it, and what that sees decides how much the construct promises,
//! which variables are private, and where each array meets a page that faults.
//!
//! ```
//! use omplower_testgen::lanes::{kernels, text};
//! use proptest::test_runner::{Config, TestRunner};
//!
//! TestRunner::new(Config::with_cases(8)).run(&kernels(), |kernel| {
//!     let expected: Vec<u64> = kernel.expected();
//!     let program = text(&[kernel]);
//!     // Compile `program`. Each line that it prints starts with the next of `expected`.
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
pub use self::model::Kernel;
use crate::strategy::Generated;

/// Any kernel. Every step of shrinking gives a valid one again.
pub fn kernels() -> impl Strategy<Value = Kernel> {
    Generated(generate::kernel)
}
