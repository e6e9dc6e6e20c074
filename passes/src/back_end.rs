//! What is done with each unit after its last pass.

use omplower_ir::{Diagnostics, Module, Placement};

/// Makes a piece of each unit while that is in the cache, and joins the pieces as they arrive.
///
/// A module that is not divided counts as its own only unit.
pub trait BackEnd: Sync {
    /// What it makes of one unit.
    type Piece: Send;
    /// The pieces so far.
    type Joined;

    /// Runs on any thread.
    fn piece(&self, unit: &Module) -> Result<Self::Piece, Diagnostics>;

    /// Prepares for so many `units` of `whole`.
    fn start(&self, whole: &Module, units: usize) -> Self::Joined;

    /// Adds the piece of the next unit, whose symbols have their places in `linked`.
    fn join(
        &self,
        joined: &mut Self::Joined,
        piece: Self::Piece,
        linked: &Module,
        places: &Placement,
    );
}

/// Makes nothing.
impl BackEnd for () {
    type Piece = ();
    type Joined = ();

    fn piece(&self, _: &Module) -> Result<(), Diagnostics> {
        Ok(())
    }

    fn start(&self, _: &Module, _: usize) {}

    fn join(&self, (): &mut (), (): (), _: &Module, _: &Placement) {}
}
