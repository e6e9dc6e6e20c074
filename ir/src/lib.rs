//! The intermediate representation of omplower: low-level SSA with parallel constructs.
//!
//! A [`Module`] owns every entity in arenas and hands out 32-bit ids. A function's body is a
//! [`Region`], a graph of [`Block`]s that hold [`Inst`]ructions. A construct is an instruction
//! with [`Clause`]s that owns regions in turn. A region sees the values around it, and none of
//! its own escape.
//!
//! What only omplower's own passes need is hidden from these pages, and may change in any release.

#[macro_use]
mod define;

mod arena;
mod attributes;
#[macro_use]
mod build;
mod cfg;
mod clause;
mod constant;
mod construct;
mod diagnostic;
mod dominators;
mod edit;
mod effects;
mod entities;
mod fold;
mod intrinsics;
pub mod limits;
mod module;
mod op;
mod operators;
mod routines;
mod symbol;
mod target;
mod text;
mod trips;
mod types;
mod verify;
mod walk;
mod x86;

pub use attributes::*;
pub use build::*;
pub use clause::*;
pub use constant::Constant;
pub use construct::*;
pub use diagnostic::{
    Code, Diagnostic, Diagnostics, Level as DiagnosticLevel, Location, Note, SourceText,
};
pub use entities::*;
pub use module::{BlockData, InstData, Module, RegionData};
pub use op::*;
pub use symbol::*;
pub use target::{Arch, Os, Target};
pub use text::{Fingerprint, format, parse};
pub use types::{FloatKind, Layout, TypeData};
pub use verify::Verified;

#[doc(hidden)]
pub use {
    cfg::{Cfg, postorder},
    effects::{Category, Effects, NamedAccess, Properties},
    fold::GepTerm,
    intrinsics::Intrinsic,
    module::ValueDef,
    routines::Routines,
    trips::{Axis, Rank, Span, runs_at_all},
    verify::Lowered,
    walk::{Part, PartMut, Walk},
};
