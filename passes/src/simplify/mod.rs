//! Turns what front ends keep in memory into values, so that the analyses can follow them.

pub(crate) mod allocations;
pub(crate) mod assignments;
pub(crate) mod branches;
pub(crate) mod dead;
mod descriptors;
mod frontiers;
pub(crate) mod initialisations;
mod joins;
pub(crate) mod number;
pub(crate) mod promote;
pub(crate) mod routines;
pub(crate) mod split;
pub(crate) mod unreachable;
