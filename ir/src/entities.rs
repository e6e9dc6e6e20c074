//! The ids by which a [`Module`](crate::Module)'s entities refer to one another.

use std::num::NonZero;

use cranelift_entity::entity_impl;

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// An interned type. Equal types have equal ids, and scalars are constants such as [`Type::I32`].
    Type "type";
    /// An instruction.
    Inst "inst";
    /// A basic block: parameters, then instructions that end in one terminator.
    Block "block";
    /// A graph of blocks. The first is its entry, to which nothing may branch.
    Region "region";
    /// A named function, global variable or recipe.
    Symbol "symbol";
    /// A node in a tree of type-based aliasing facts.
    AliasClass "alias";
    /// A type of the source language, for debuggers.
SourceType "source_type";
/// A variable of the source, once it has been described.
#[doc(hidden)]
VariableId "variable";
/// A function of the source, once it has been described.
#[doc(hidden)]
FunctionId "function";
/// An interned source file name.
    File "file";
}

/// A constant, an instruction's result, or a parameter of a block or construct.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(NonZero<u32>);
// It holds one more than its index, so that an `Option<Value>` is no larger.
entity_impl!(Value, "value", it, Value(NonZero::<u32>::MIN.saturating_add(it)), it.0.get() - 1);

/// A place in a source file. Lines and columns count from 1; 0 means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub struct Loc {
    pub file: File,
    pub line: u32,
    pub column: u32,
}

impl Default for File {
    /// The file named `unknown`, which every module has.
    fn default() -> Self {
        Self(0)
    }
}

/// A value that a construct defines for its regions: a private copy or a loop index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Def(pub Value);
