//! The types, variables and functions of the source language, as a debugger is to show them.

use crate::{Loc, SourceType};

keywords! {
    /// Whose syntax the debugger uses for expressions and values.
    #[derive(Default)]
    pub enum Language {
        #[default]
        C = "c",
        Cxx = "cxx",
        /// Names ignore case, and arrays start at 1 and lie column by column.
        Fortran = "fortran",
    }

    /// How the bits of a scalar are read.
    pub enum Encoding {
        Signed = "signed",
        Unsigned = "unsigned",
        Float = "float",
        Complex = "complex",
        Boolean = "boolean",
        Character = "character",
    }
}

forms! {
    /// The structure of a [`SourceType`]. Sizes and offsets count bytes.
    pub enum SourceTypeData {
        Scalar { encoding: Encoding, name: String, bytes: u64 },
        Pointer { "pointer" to: Option<SourceType> },
        Typedef { "typedef" name: String, ty: SourceType },
        /// Members that overlap make it a union.
        Struct { "struct" name: String, bytes: u64, "(" members: Vec<Member>; ")" },
        Enum { "enum" name: String, bytes: u64, "(" cases: Vec<Enumerator>; ")" },
        /// With `through`, the variable is a descriptor. It has the address of the elements at
        /// that offset, or null if there are none yet.
        Array { "array" element: SourceType, ["through"] through: Option<u64>, "(" axes: Vec<Extent>; ")" },
        /// Characters with no terminator.
        String { "string" length: Quantity, ["through"] through: Option<u64> },
    }

    /// A length, a lower bound or a stride.
    pub enum Quantity {
        Unknown = "unknown",
        Number(number: i64),
        /// The `i64` at this offset in the descriptor.
        Field { "field" offset: u64 },
        /// What the variable of that name holds, in the same function. Where that is out of the
        /// debugger's reach, what the `other` does.
        Variable { "variable" name: String, ["or"] other: Option<String> },
    }
}

records! {
    /// A member of a struct.
    pub struct Member {
        name: String,
        ":" ty: SourceType,
        "at" offset: u64,
    }

    /// A named value of an enumeration.
    pub struct Enumerator {
        name: String,
        "=" value: i64,
    }

    /// One dimension of an array.
    pub struct Extent {
        count: Quantity,
        /// By default, the language's.
        ["from"] lower: Option<Quantity>,
        /// By default, the elements are contiguous.
        ["stride"] stride: Option<Quantity>,
    }

    /// A stretch of one source file, with both of its ends.
    #[derive(Copy)]
    pub struct Scope {
        first: Loc,
        "to" last: Loc,
    }

    /// A variable of the source.
    pub struct SourceVariable {
        name: String,
        ":" ty: SourceType,
        /// Its place among the function's parameters, counted from 1.
        ["parameter"] parameter: Option<u32>,
        /// The front end has made it, as for the length of an array.
        ["artificial"] artificial: bool,
        /// The module or namespace of a global.
        ["module"] module: Option<String>,
        /// Where it is visible. By default, in all of the region that defines its value.
        ["scope"] scope: Option<Scope>,
        /// Where it is declared.
        loc: Loc,
    }

    /// A function of the source.
    #[derive(Default)]
    pub struct SourceFunction {
        name: String,
        ["->"] result: Option<SourceType>,
        /// The module or namespace that holds it.
        ["module"] module: Option<String>,
        /// The user's program starts here.
        ["main"] is_main: bool,
    }
}

impl crate::Walk for Loc {}
impl crate::Walk for SourceType {}

impl SourceTypeData {
    /// A number, a truth value or a character.
    pub fn scalar(encoding: Encoding, name: &str, bytes: u64) -> Self {
        Self::Scalar { encoding, name: name.to_owned(), bytes }
    }
}

impl From<Quantity> for Extent {
    fn from(count: Quantity) -> Self {
        Self { count, lower: None, stride: None }
    }
}

impl SourceVariable {
    /// An ordinary variable that is declared at `loc`.
    pub fn new(name: &str, ty: SourceType, loc: Loc) -> Self {
        let name = name.to_owned();
        Self { name, ty, parameter: None, artificial: false, module: None, scope: None, loc }
    }
}

impl Scope {
    /// The scope of `loc` alone.
    pub fn at(loc: Loc) -> Self {
        Self { first: loc, last: loc }
    }

    /// Grows to hold `loc`, if that is a known place in the same file.
    pub fn include(&mut self, loc: Loc) {
        if loc.file == self.first.file && loc.line > 0 {
            (self.first, self.last) = (self.first.min(loc), self.last.max(loc));
        }
    }
}
