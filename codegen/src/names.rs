//! The one place where names are made unique, and where users' text is quoted.

use std::fmt;

use cranelift_entity::SecondaryMap;
use omplower_ir::{Block, Symbol, Value};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::Emitter;
use crate::print::Print;
use crate::references::Reference;

/// LLVM refuses local names of more than 1,024 bytes; this leaves room for a suffix.
const LONGEST_LOCAL: usize = 1000;

const USUAL_NAMES: usize = 28;

/// Text or bytes as a string literal.
pub(crate) struct Quoted<T>(pub T);

impl<T: AsRef<[u8]>> Print for Quoted<T> {
    fn print(self, emitter: &mut Emitter<'_>) {
        push_quoted(&mut emitter.out, self.0.as_ref());
    }
}

impl fmt::Display for Quoted<&str> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut quoted = String::new();
        push_quoted(&mut quoted, self.0.as_bytes());
        f.write_str(&quoted)
    }
}

pub(crate) fn push_quoted(out: &mut String, bytes: &[u8]) {
    let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[usize::from(nibble)]);
    out.push('"');
    for &byte in bytes {
        if matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\') {
            out.push(byte.into());
        } else {
            out.extend(['\\', digit(byte >> 4), digit(byte & 15)]);
        }
    }
    out.push('"');
}

/// Appends `name`, in quotes if it needs them.
pub(crate) fn push_identifier(out: &mut String, name: &str) {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"$._".contains(&byte);
    if name.starts_with(|first: char| !first.is_ascii_digit()) && name.bytes().all(is_plain) {
        out.push_str(name);
    } else {
        push_quoted(out, name.as_bytes());
    }
}

impl Print for Symbol {
    fn print(self, emitter: &mut Emitter<'_>) {
        put!(emitter, "@", Reference::Name(self));
    }
}

/// The name of a value or block of the current function, without its `%`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Local {
    start: usize,
    end: usize,
}

impl Print for Local {
    #[inline]
    fn print(self, emitter: &mut Emitter<'_>) {
        emitter.out.push_str(&emitter.locals.spellings[self.start..self.end]);
    }
}

/// The names in the current function.
///
/// The first to ask for a name gets it as it is. Others get a suffix `.N` that occurs once in the
/// function, as does any name that seems to have such a suffix already, so no two can be equal.
#[derive(Default)]
pub(crate) struct Locals<'m> {
    spellings: String,
    taken: FxHashSet<&'m str>,
    last_suffix: u32,
    next_number: u32,
    pub values: SecondaryMap<Value, Local>,
    pub blocks: SecondaryMap<Block, Local>,
}

impl<'m> Locals<'m> {
    pub fn start_function(&mut self) {
        self.spellings.clear();
        // Clearing would cost every later function the capacity that the largest one needed.
        self.taken = FxHashSet::with_capacity_and_hasher(USUAL_NAMES, FxBuildHasher);
        (self.last_suffix, self.next_number) = (0, 0);
    }

    /// Names `value`. LLVM wants values without a name numbered in the order of the text.
    pub fn name_value(&mut self, value: Value, name: Option<&'m str>) {
        self.values[value] = match name.filter(|name| is_usable(name)) {
            Some(name) => self.fresh(name),
            None => {
                let start = self.spellings.len();
                self.spellings.push_str(itoa::Buffer::new().format(self.next_number));
                self.next_number += 1;
                Local { start, end: self.spellings.len() }
            }
        };
    }

    pub fn name_block(&mut self, block: Block, name: Option<&'m str>, fallback: &'static str) {
        self.blocks[block] = self.fresh(name.filter(|name| is_usable(name)).unwrap_or(fallback));
    }

    /// A name like `stem` that nothing else in the function has.
    pub fn fresh(&mut self, stem: &'m str) -> Local {
        let start = self.spellings.len();
        push_identifier(&mut self.spellings, stem);
        let seems_suffixed = stem.trim_end_matches(|it: char| it.is_ascii_digit()).ends_with('.');
        if seems_suffixed || !self.taken.insert(stem) {
            self.last_suffix += 1;
            let quote = self.spellings.ends_with('"').then(|| self.spellings.pop()).flatten();
            self.spellings.push('.');
            self.spellings.push_str(itoa::Buffer::new().format(self.last_suffix));
            self.spellings.extend(quote);
        }
        Local { start, end: self.spellings.len() }
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_usable(name: &str) -> bool {
    !is_number(name) && name.len() <= LONGEST_LOCAL && !name.contains('\0')
}
