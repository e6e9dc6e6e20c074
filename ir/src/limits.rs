//! The largest input that omplower accepts. Beyond these it reports [`Code::Limit`].
//!
//! [`Code::Limit`]: crate::Code::Limit

/// How deeply constructs may nest.
pub const REGION_DEPTH: usize = 256;

/// How deeply types may nest, and so constants too.
pub const TYPE_DEPTH: usize = 256;

/// How many characters a number in the text form may have.
pub const NUMBER_LENGTH: usize = 1 << 10;

/// How many types one type may mention when it is written out in full.
pub const TYPE_MENTIONS: u64 = 1 << 20;

/// The size in bytes of the largest type, and the length of the longest array.
pub const OBJECT_SIZE: u64 = 1 << 47;

/// How many lanes a vector may have.
pub const VECTOR_LANES: u32 = 1 << 10;

/// How many members a constant may have when it is written out in full. A zero counts as one.
pub const CONSTANT_MEMBERS: u64 = 1 << 26;

/// How many bytes of LLVM assembly the splats of one module may come to.
pub const SPLAT_TEXT: u64 = 768 << 20;

/// The dimensions of a loop nest in which a bound is an outer index.
pub const NON_RECTANGULAR_DEPTH: usize = 16;
