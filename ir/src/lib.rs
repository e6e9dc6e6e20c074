//! The intermediate representation of omplower: low-level SSA with parallel constructs.
//!
//! A [`Module`] owns every entity in arenas and hands out 32-bit ids. A function's body is a
//! [`Region`], a graph of [`Block`]s that hold [`Inst`]ructions. A construct is an instruction
//! with [`Clause`]s that owns regions in turn. A region sees the values around it, and none of
//! its own escape.
//!
//! The enums and structs with public fields describe today's IR exactly, and gain variants and fields
//! as it grows. Code that builds with [`Builder`], and matches with `_` and `..`, is not affected.
//! What only omplower's own passes need is hidden from these pages, and may change in any release.

#[macro_use]
mod define;

mod adjacency;
mod arena;
mod attributes;
#[macro_use]
mod build;
mod aarch64;
mod cfg;
mod clause;
mod constant;
mod construct;
mod copy;
mod debug;
mod diagnostic;
mod dominators;
mod edit;
mod effects;
mod entities;
mod fold;
mod intrinsics;
pub mod limits;
mod link;
mod merge;
mod module;
mod op;
mod operators;
#[doc(hidden)]
pub mod parallel;
mod routines;
mod symbol;
mod target;
mod text;
mod trips;
mod types;
mod unit;
mod verify;
mod walk;
mod x86;

pub use attributes::{
    Access, CallingConvention, Effect, Flags, FunctionFlags, LoopHints, MemoryEffects, Ordering,
    Param, ParamFlags, Signature, Toggle, Unroll,
};
pub use build::{
    Allows, Build, Builder, Caught, Cursor, EarlyExit, IntoPayload, Limit, Operand, Pending, Range,
    RecipeBuilder, ScanPhase, TypedClause, TypedDirective, shapes,
};
pub use clause::payload::{
    Alias, Aligned, Allocate, Allocated, Bind, Binding, CancelKind, Copyin, DefaultSharing, Depend,
    DependKind, DistSchedule, ErrorTime, Grain, InReduction, InteropUses, Lastprivate, Linear, Map,
    MapKind, MapModifiers, MayFork, Monotonicity, NumTeams, Operator, Order, OrderModifier,
    ProcBind, Reduction, ReductionModifier, Schedule, ScheduleKind, Severity, Storage,
    TaskReduction, Traits, UsesAllocator, Variable, Variant,
};
pub use clause::{
    Clause, ClauseKind, Clauses, DeviceType, GangArgument, Key, Occurs, clauses, key,
};
pub use constant::Constant;
pub use construct::{
    Atomic, AtomicKind, Bound, Captured, Construct, Dimension, Directive, Level, Loop, Scan,
    ScanKind, Shape, Terms, directives,
};
pub use debug::Holds;
pub use debug::source::{
    Encoding, Enumerator, Extent, Language, Member, Quantity, Scope, SourceFunction,
    SourceTypeData, SourceVariable,
};
pub use diagnostic::{
    Code, Diagnostic, Diagnostics, Level as DiagnosticLevel, Location, Note, SourceText,
};
pub use entities::{
    AliasClass, Block, Def, File, Inst, Loc, Region, SourceType, Symbol, Type, Value,
};
pub use merge::merge;
pub use module::{BlockData, InstData, Module, RegionData};
pub use op::{
    Arguments, Asm, BinaryOp, BulkOp, Call, Case, CastOp, Edge, FloatPredicate, IntPredicate, Op,
    Question, RmwOp, Try, UnaryOp,
};
pub use parallel::with_threads;
pub use symbol::{
    Automatic, Definition, Function, Global, Linkage, Linking, Moment, Recipe, Setting, SymbolData,
    Visibility,
};
pub use target::{Arch, Os, Target};
pub use text::{Fingerprint, format, parse};
pub use types::{FloatKind, Layout, TypeData};
pub use verify::Verified;
pub use walk::{Regions, Walk};

// Internal: for omplower's own crates, as are the methods that are `doc(hidden)`.
#[doc(hidden)]
pub use {
    cfg::{Cfg, postorder},
    clause::{Parallelism, Treatment},
    debug::{Counterpart, Description, FunctionEntry, Source, VariableEntry},
    effects::{Category, Effects, NamedAccess, Properties},
    entities::{FunctionId, VariableId},
    fold::GepTerm,
    intrinsics::Intrinsic,
    link::{Clash, Linker, Placement},
    module::ValueDef,
    routines::Routines,
    trips::{Axis, Rank, Span, runs_at_all},
    unit::Unit,
    verify::Lowered,
    verify::{Pattern as IntrinsicPattern, Word as IntrinsicWord},
    walk::{Part, PartMut},
};
