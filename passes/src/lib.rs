//! The analyses and transformations of omplower.
//!
//! [`normalise`] rewrites every construct into a small core. [`simplify`] turns variables into
//! values, for [`warnings`] and [`optimise`] to reason about. [`lower`] replaces the core by calls
//! to libomp. Each takes a module that verifies, and leaves one that does.

#[macro_use]
mod runtime;

mod abi;
mod analysis;
mod lower;
mod merge;
mod nesting;
mod normalise;
mod operators;
mod optimise;
mod rewrite;
mod simplify;
mod trips;
mod warn;

pub use abi::apply_c_abi;
pub use lower::lower;
pub use normalise::normalise;
pub use optimise::optimise;
pub use simplify::simplify;
pub use warn::warnings;

use omplower_ir::{Clauses, Code, Diagnostic, Directive, Loc, Module, Treatment};

/// How closely the output keeps to libomp's protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeCalls {
    /// Every construct makes its usual calls, which OMPT tools and Archer observe.
    Plain,
    /// Like [`Self::Plain`], and ThreadSanitizer is told what Archer does not tell it.
    Sanitized,
    /// Calls are left out, or replaced by inline code, where that is faster.
    Lean,
}

/// An error for each clause that a pass has left untaken, so that none is dropped in silence.
fn untaken(module: &Module, loc: Loc, directive: Directive, clauses: Clauses) -> Vec<Diagnostic> {
    let kinds = clauses.into_iter().map(|clause| clause.kind());
    let refuse = |kind| {
        Diagnostic::error(Code::Unsupported, format!("cannot lower `{kind}` on this `{directive}`"))
            .at(module.location(loc))
    };
    kinds.filter(|kind| kind.treatment() != Treatment::Hint).map(refuse).collect()
}
