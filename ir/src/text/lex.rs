//! Splits text into tokens, and reads and writes the escapes in strings.

use std::borrow::Cow;
use std::fmt::Write;

use super::layout::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A word or a punctuation mark, which its text identifies.
    Fixed,
    /// `%name`
    Local,
    /// `@name`
    Symbol,
    /// `^name`
    Label,
    /// `!name`
    Alias,
    Number,
    String,
    /// A string or quoted name that its line ends inside.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub offset: usize,
    pub line: u32,
    pub column: u32,
    /// Set by the parser, for the formatter.
    pub role: Role,
}

/// The tokens of `source`, ending in [`Kind::End`]. It is the parser that refuses stray ones.
pub(crate) fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = source.strip_prefix('\u{feff}').unwrap_or(source);
    let (mut line, mut column) = (1u32, 1u32);
    loop {
        let offset = source.len() - rest.len();
        let (kind, length) = scan(rest);
        let text;
        (text, rest) = rest.split_at(length);
        if let Some(kind) = kind {
            tokens.push(Token { kind, text, offset, line, column, role: Role::Inline });
        }
        (line, column) = match text {
            "" => return tokens,
            "\n" => (line.saturating_add(1), 1),
            _ => (line, column.saturating_add(text.chars().count() as u32)),
        };
    }
}

/// The kind and length of the token that starts `text`. Blanks and comments have no kind.
fn scan(text: &str) -> (Option<Kind>, usize) {
    let run = |from: usize, goes_on: fn(char) -> bool| {
        text[from..].find(|c| !goes_on(c)).map_or(text.len(), |length| from + length)
    };
    let name = |kind| match text.as_bytes().get(1) {
        Some(b'"') => quoted(kind, text, 2),
        _ => match run(1, is_name_char) {
            1 => (Kind::Fixed, 1),
            length => (kind, length),
        },
    };
    let (kind, length) = match text.as_bytes() {
        [] => (Kind::End, 0),
        [b'\n', ..] => return (None, 1),
        [b' ' | b'\t' | b'\r', ..] => return (None, run(1, |c| matches!(c, ' ' | '\t' | '\r'))),
        [b'/', b'/', ..] => return (None, run(2, |c| !matches!(c, '\n' | '\r'))),
        [b'%', ..] => name(Kind::Local),
        [b'@', ..] => name(Kind::Symbol),
        [b'^', ..] => name(Kind::Label),
        [b'!', ..] => name(Kind::Alias),
        [b'"', ..] => quoted(Kind::String, text, 1),
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9' | b'i', ..] => {
            let end = run(1, is_name_char);
            match text.as_bytes()[end - 1..] {
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
                    (Kind::Number, run(end + 1, is_name_char))
                }
                _ => (Kind::Number, end),
            }
        }
        [b'-', b'>', ..] => (Kind::Fixed, 2),
        [b'.', b'.', b'.', ..] => (Kind::Fixed, 3),
        _ => match &text[..run(0, is_name_char)] {
            "" => (Kind::Fixed, text.ceil_char_boundary(1)),
            "inf" | "nan" => (Kind::Number, 3),
            word => (Kind::Fixed, word.len()),
        },
    };
    (Some(kind), length)
}

/// Scans on from `at`, which follows an opening quote.
fn quoted(kind: Kind, text: &str, mut at: usize) -> (Kind, usize) {
    loop {
        match text.as_bytes()[at..] {
            [b'"', ..] => return (kind, at + 1),
            [] | [b'\n', ..] => return (Kind::Unclosed, at),
            [b'\\', b'\\' | b'"', ..] => at += 2,
            _ => at += 1,
        }
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '$')
}

const ESCAPES: [(u8, u8); 5] =
    [(b'n', b'\n'), (b't', b'\t'), (b'0', 0), (b'\\', b'\\'), (b'"', b'"')];

/// The bytes that a string stands for, unless it has an unknown escape.
pub(crate) fn unquote(string: &str) -> Option<Vec<u8>> {
    let mut rest = string[1..string.len() - 1].bytes();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        bytes.push(match byte {
            b'\\' => match rest.next()? {
                b'x' => {
                    let mut digit = || char::from(rest.next()?).to_digit(16);
                    (digit()? * 16 + digit()?) as u8
                }
                letter => ESCAPES.iter().find(|escape| escape.0 == letter)?.1,
            },
            _ => byte,
        });
    }
    Some(bytes)
}

/// `bytes` as a string of printable ASCII.
pub(crate) fn quote(bytes: &[u8]) -> String {
    let mut string = String::from('"');
    for &byte in bytes {
        match ESCAPES.iter().find(|escape| escape.1 == byte) {
            Some(escape) => string.extend(['\\', escape.0.into()]),
            None if matches!(byte, b' '..=b'~') => string.push(byte.into()),
            None => write!(string, "\\x{byte:02X}").expect("a string takes any text"),
        }
    }
    string + "\""
}

/// `name` as it stands after a sigil.
pub(crate) fn spell(name: &str) -> Cow<'_, str> {
    let plain = !name.is_empty() && name.chars().all(is_name_char);
    if plain { name.into() } else { quote(name.as_bytes()).into() }
}
