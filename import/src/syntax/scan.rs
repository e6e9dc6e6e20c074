//! Finds the end of a type or attribute by its brackets and quotes alone.

use omplower_ir::Code;

use super::MAX_DEPTH;
use crate::error::{Error, Result};

/// In rising order of interest: inside brackets, only those from `Newline` on matter.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Class {
    Word,
    Plain,
    Space,
    Comma,
    Newline,
    Open,
    Close,
    Quote,
}

const CLASSES: [Class; 256] = {
    let mut classes = [Class::Plain; 256];
    let mut byte = 0u8;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'(' | b'[' | b'{' | b'<' => Class::Open,
            b')' | b']' | b'}' | b'>' => Class::Close,
            b'"' => Class::Quote,
            b',' => Class::Comma,
            b' ' | b'\t' | b'\r' => Class::Space,
            b'\n' => Class::Newline,
            b'_' | b'.' | b'$' | b'-' | b'#' => Class::Word,
            _ if byte.is_ascii_alphanumeric() => Class::Word,
            _ => Class::Plain,
        };
        byte += 1;
    }
    classes
};

/// What ends a stretch of text outside brackets. A comma or a closing bracket always does.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    Comma,
    Newline,
    Space,
    /// The bracket that closes the first to open, which is included.
    Balanced,
}

/// The extent of a stretch of text.
pub struct Stretch {
    pub length: usize,
    pub has_newline: bool,
}

/// Measures the stretch with which `text` starts.
#[inline]
pub fn stretch(text: &str, until: Until) -> Result<Stretch> {
    let bytes = text.as_bytes();
    let (mut length, mut depth, mut has_newline) = (0, 0, false);
    let outside = if until == Until::Space { Class::Space } else { Class::Comma };
    loop {
        length += run_below(if depth == 0 { outside } else { Class::Newline }, &bytes[length..]);
        let Some(&byte) = bytes.get(length) else { break };
        match CLASSES[usize::from(byte)] {
            Class::Quote => length += quoted(&text[length..])? - 1,
            Class::Open if depth == MAX_DEPTH => return Err(too_deep(&text[length..])),
            Class::Open => depth += 1,
            Class::Close if byte == b'>' && bytes[..length].ends_with(b"-") => {}
            Class::Close if depth == 1 && until == Until::Balanced => {
                return Ok(Stretch { length: length + 1, has_newline });
            }
            Class::Close if depth > 0 => depth -= 1,
            Class::Newline if depth > 0 || until == Until::Comma => has_newline = true,
            _ => break,
        }
        length += 1;
    }
    if depth > 0 {
        return Err(Error::malformed(text, "a bracket here is never closed"));
    }
    Ok(Stretch { length, has_newline })
}

/// The length of the identifier with which `bytes` start.
#[inline]
pub fn word(bytes: &[u8]) -> usize {
    run_below(Class::Plain, bytes)
}

pub fn is_in_word(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == Class::Word
}

/// How many of `bytes` come before the first of class `least` or above.
#[inline]
fn run_below(least: Class, bytes: &[u8]) -> usize {
    bytes.iter().position(|&byte| CLASSES[usize::from(byte)] >= least).unwrap_or(bytes.len())
}

/// The length of the string literal with which `text` starts, quotes included.
pub fn quoted(text: &str) -> Result<usize> {
    let bytes = text.as_bytes();
    let mut length = 1;
    loop {
        match bytes.get(length) {
            Some(b'"') => return Ok(length + 1),
            Some(b'\\') => length += 2,
            Some(b'\n') | None => return Err(Error::malformed(text, "this string never ends")),
            Some(_) => length += 1,
        }
    }
}

#[cold]
fn too_deep(text: &str) -> Error {
    Error::new(Code::Limit, text, format!("a type or attribute nests more than {MAX_DEPTH} deep"))
}
