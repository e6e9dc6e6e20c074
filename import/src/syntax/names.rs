//! The `%names` of values. The same spelling is the same name, whatever its scope.
//!
//! MLIR prints `%7` and `%arg7`. Their numbers are their indices, so they need no table, and pieces
//! of a file that are parsed apart agree on them.

use indexmap::IndexSet;
use omplower_ir::Code;
use rustc_hash::FxBuildHasher;

use crate::error::Error;

/// About the fewest bytes in which an operation can define a value.
const SHORTEST_OPERATION: usize = 40;

/// The indices of the kinds of name take turns.
const KINDS: usize = 3;
const RESULT: usize = 0;
const ARGUMENT: usize = 1;
const OTHER: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(u32);

impl Name {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The names that have been met.
pub struct Names<'a> {
    /// A number from here on counts as any other spelling, so that the indices stay dense.
    too_large: usize,
    others: IndexSet<&'a str, FxBuildHasher>,
    len: usize,
}

impl<'a> Names<'a> {
    /// For a file of so many `bytes`.
    pub(super) fn new(bytes: usize) -> Self {
        Self { too_large: bytes / SHORTEST_OPERATION, others: IndexSet::default(), len: 0 }
    }

    /// One more than the greatest index.
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn intern(&mut self, spelling: &'a str) -> Name {
        let (kind, digits) = match spelling.as_bytes() {
            [b'%', b'a', b'r', b'g', digits @ ..] => (ARGUMENT, digits),
            sigil_and_digits => (RESULT, &sigil_and_digits[1..]),
        };
        let index = match number(digits) {
            Some(number) if number < self.too_large => KINDS * number + kind,
            _ => KINDS * self.others.insert_full(spelling).0 + OTHER,
        };
        self.len = self.len.max(index + 1);
        Name(index as u32)
    }

    /// Whether any other table for the same file would have given the same indices.
    pub(super) fn are_all_numbers(&self) -> bool {
        self.others.is_empty()
    }

    /// Adds the names of a table that [are all numbers](Self::are_all_numbers).
    pub(super) fn include(&mut self, other: &Self) {
        self.len = self.len.max(other.len);
    }

    pub fn spelling(&self, name: Name) -> String {
        let number = name.index() / KINDS;
        match name.index() % KINDS {
            RESULT => format!("%{number}"),
            ARGUMENT => format!("%arg{number}"),
            _ => self.others[number].to_owned(),
        }
    }

    /// An error whose message is `name` and then `complaint`, at the first place where it occurs.
    #[cold]
    pub fn misused(&self, code: Code, name: Name, complaint: &str) -> Error {
        let spelling = self.spelling(name);
        Error::at_first(code, &spelling, format!("`{spelling}` {complaint}"))
    }
}

/// The number that `digits` spell, if they do so in the shortest way and it is small.
#[inline]
fn number(digits: &[u8]) -> Option<usize> {
    if !(1..=9).contains(&digits.len()) || digits[0] == b'0' && digits.len() > 1 {
        return None;
    }
    let append = |high, digit: &u8| Some(10 * high + char::from(*digit).to_digit(10)? as usize);
    digits.iter().try_fold(0, append)
}
