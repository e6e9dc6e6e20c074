//! Stand-ins for the text that only the whole module decides, like an object file's relocations.
//!
//! A reference stands in the text itself, so that a spelling can be kept and repeated with it. It
//! starts with a NUL, which is escaped wherever users' text has one.

use std::fmt;

use omplower_ir::Symbol;

use crate::Emitter;
use crate::print::Print;

/// Numbers count within the fragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reference {
    /// A symbol's name, without its sigil.
    Name(Symbol),
    /// The same as a string.
    QuotedName(Symbol),
    Struct(u32),
    AttributeGroup(u32),
    Node(u32),
    /// The members of a splat.
    Splat(u32),
    /// The attributes that name the C functions which the module replaces.
    ReplacedBuiltins,
}

/// A NUL, a letter for the kind, and seven digits of five bits. With a fixed width, the length of
/// a spelling is the same in every fragment.
const WIDTH: usize = 9;

impl Reference {
    fn encode(self) -> [u8; WIDTH] {
        let (kind, number) = match self {
            Self::Name(symbol) => (b'n', symbol.as_u32()),
            Self::QuotedName(symbol) => (b'q', symbol.as_u32()),
            Self::Struct(number) => (b's', number),
            Self::AttributeGroup(number) => (b'a', number),
            Self::Node(number) => (b'm', number),

            Self::Splat(number) => (b'p', number),
            Self::ReplacedBuiltins => (b'b', 0),
        };
        std::array::from_fn(|place| match place {
            0 => 0,
            1 => kind,
            _ => b'@' + (number >> (5 * (WIDTH - 1 - place)) & 31) as u8,
        })
    }

    fn decode(bytes: &[u8]) -> Self {
        let number =
            bytes[2..WIDTH].iter().fold(0, |high, digit| high << 5 | u32::from(digit & 31));
        match bytes[1] {
            b'n' => Self::Name(Symbol::from_u32(number)),
            b'q' => Self::QuotedName(Symbol::from_u32(number)),
            b's' => Self::Struct(number),
            b'a' => Self::AttributeGroup(number),
            b'm' => Self::Node(number),

            b'p' => Self::Splat(number),
            b'b' => Self::ReplacedBuiltins,
            _ => unreachable!("every NUL starts a reference"),
        }
    }

    /// What stands before the first reference in `text`, the reference, and what follows it.
    #[inline]
    pub fn split(text: &str) -> Option<(&str, Self, &str)> {
        let (before, rest) = text.split_at(memchr::memchr(0, text.as_bytes())?);
        Some((before, Self::decode(rest.as_bytes()), &rest[WIDTH..]))
    }
}

impl Print for Reference {
    fn print(self, emitter: &mut Emitter<'_>) {
        put!(emitter, str::from_utf8(&self.encode()).expect("a reference is ASCII"));
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(str::from_utf8(&self.encode()).expect("a reference is ASCII"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_reads_back() {
        for reference in [0, 31, 32, 123_456_789, u32::MAX].map(Reference::Node) {
            assert_eq!(Reference::split(&format!("a{reference}b")), Some(("a", reference, "b")));
        }
    }
}
