//! Makes doctests of the manual's Rust samples. `tests/samples.rs` sees that no page is missing.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/tutorial.md")]
struct Tutorial;

#[doc = include_str!("../docs/library.md")]
struct Library;

#[doc = include_str!("../docs/exceptions.md")]
struct Exceptions;

#[doc = include_str!("../docs/debugging.md")]
struct Debugging;

#[cfg(feature = "testgen")]
#[doc = include_str!("../docs/testing.md")]
struct Testing;
