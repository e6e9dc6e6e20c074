//! The analyses and transformations of omplower.
//!
//! [`Pass::ALL`] names the passes in order, and a [`Plan`] runs some of them. Each takes a module that
//! verifies, and leaves one that does.

mod abi;
mod analysis;
mod back_end;
mod context;
mod duplicates;
mod edit;
mod externals;
mod findings;
mod inline;
mod lower;
mod manager;
mod normalise;
mod optimise;
mod pipeline;
mod rewrite;
mod simplify;
mod thread_state;
mod units;
mod unwinding;
mod vectorise;
mod warn;

pub use back_end::BackEnd;
pub use context::{RuntimeCalls, Settings};
pub use edit::{Edit, edit};
pub use manager::{Plan, Report, blame};
pub use pipeline::{Pass, Stage, UnknownPass};
