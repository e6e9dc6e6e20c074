//! The ids by which a [`Module`](crate::Module)'s entities refer to one another.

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
    /// A constant, an instruction's result, or a parameter of a block or construct.
    Value "value";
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
    /// An interned source file name.
    File "file";
}

/// A place in a source file. Lines and columns count from 1; 0 means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
