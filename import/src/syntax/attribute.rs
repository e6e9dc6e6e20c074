//! Reads attributes and types from their text, one level of brackets at a time.

use std::borrow::Cow;

use super::scan::{self, Until};
use crate::error::{Error, Result, excerpt};

/// The text of an attribute or a type. That of a unit attribute is empty.
#[derive(Clone, Copy)]
pub struct Attr<'a>(&'a str);

impl<'a> Attr<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    /// The `1` of `1 : i32`.
    pub fn untyped(self) -> &'a str {
        let length = scan::stretch(self.0, Until::Space).map_or(0, |stretch| stretch.length);
        &self.0[..length]
    }

    /// Whether a unit or boolean holds.
    pub fn is_set(self) -> bool {
        self.0 != "false"
    }

    /// An integer that fits `T`.
    pub fn int<T: std::str::FromStr>(self) -> Result<T> {
        self.untyped().parse().map_err(|_| self.expected("an integer in range"))
    }

    /// The bytes of a string.
    pub fn bytes(self) -> Result<Cow<'a, [u8]>> {
        let mut rest = self.quoted()?.as_bytes();
        if !rest.contains(&b'\\') {
            return Ok(rest.into());
        }
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, length) = match *rest {
                [] => return Ok(bytes.into()),
                [b'\\', byte @ (b'\\' | b'"'), ..] => (Some(byte), 2),
                [b'\\', b'n', ..] => (Some(b'\n'), 2),
                [b'\\', b't', ..] => (Some(b'\t'), 2),
                [b'\\', high, low, ..] => (hex_byte([high, low]), 3),
                [byte, ..] => (Some(byte).filter(|&byte| byte != b'\\'), 1),
            };
            bytes.push(byte.ok_or_else(|| self.expected("a string with valid escapes"))?);
            rest = &rest[length..];
        }
    }

    /// The bytes of `"0x0A1B"`.
    pub fn hex_bytes(self) -> Result<Vec<u8>> {
        let pairs = self.quoted()?.strip_prefix("0x").map(|digits| digits.as_bytes().as_chunks());
        let bytes = match pairs {
            Some((pairs, [])) => pairs.iter().copied().map(hex_byte).collect(),
            _ => None,
        };
        bytes.ok_or_else(|| self.expected("hexadecimal bytes"))
    }

    /// A string, with whatever is not UTF-8 replaced.
    pub fn string(self) -> Result<Cow<'a, str>> {
        Ok(match self.bytes()? {
            Cow::Borrowed(_) => self.quoted()?.into(),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        })
    }

    /// The name in `@name` or `@"name"`.
    pub fn symbol(self) -> Result<Cow<'a, str>> {
        match self.0.strip_prefix('@') {
            Some(quoted) if quoted.starts_with('"') => Self(quoted).string(),
            Some(name) => Ok(name.into()),
            None => Err(self.expected("a symbol")),
        }
    }

    /// What the outermost brackets enclose: the `a, b` of `#name<a, b>`.
    pub fn inner(self) -> Self {
        let text = self.0.find(['<', '[', '(', '{']).map_or(&self.0[..0], |open| &self.0[open..]);
        let length = scan::stretch(text, Until::Balanced).map_or(0, |stretch| stretch.length);
        Self::new(text.get(1..length.saturating_sub(1)).unwrap_or(&text[..0]))
    }

    /// The last pair of outermost brackets, with what they enclose: the `[b]` of `fused<a>[b]`.
    pub fn last_group(self) -> Self {
        let mut rest = self.0;
        while let Ok(first) = scan::stretch(rest, Until::Balanced)
            && (1..rest.len()).contains(&first.length)
        {
            rest = &rest[first.length..];
        }
        let name = if rest.starts_with('"') { scan::quoted(rest).unwrap_or(0) } else { 0 };
        Self(&rest[name..])
    }

    /// The items of `[a, b]`, `{a, b}`, `#name<a, b>` or `array<i32: a, b>`.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let rest = match self.0.strip_prefix("array<i") {
            Some(typed) => typed.split_once(':').map_or("", |(_, items)| items),
            None => self.inner().0,
        };
        separated(rest)
    }

    /// The keys and values of `{a = 1, b}` or `#name<a = 1, b>`.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.items().map(|Self(item)| {
            let (key, value) = item.split_once('=').unwrap_or((item, &item[item.len()..]));
            (key.trim_ascii_end(), Self::new(value))
        })
    }

    /// The value of one of the [`Attr::fields`].
    pub fn field(self, key: &str) -> Option<Self> {
        self.fields().find(|field| field.0 == key).map(|field| field.1)
    }

    /// The last word of `#llvm.kind<word>`, `#omp<kind word>`, `#omp<kind(word)>` and the like.
    pub fn word(self) -> &'a str {
        let text = self.0.trim_end_matches(['>', ')', '}']);
        text.rsplit([' ', '<', '(']).next().unwrap_or(text)
    }

    /// What `lookup` makes of the [`Attr::word`].
    pub fn keyword<T>(self, lookup: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        lookup(self.word()).ok_or_else(|| self.unsupported("value"))
    }

    pub fn expected(self, what: &str) -> Error {
        Error::malformed(self.0, format!("expected {what}, found `{}`", excerpt(self.0)))
    }

    /// An error that says that this is a `what` that cannot be converted.
    pub fn unsupported(self, what: &str) -> Error {
        Error::unsupported(self.0, format!("unsupported {what} `{}`", excerpt(self.0)))
    }

    fn quoted(self) -> Result<&'a str> {
        if !self.0.starts_with('"') {
            return Err(self.expected("a string"));
        }
        Ok(&self.0[1..scan::quoted(self.0)? - 1])
    }
}

/// The items of `a, b`.
pub fn separated(mut rest: &str) -> impl Iterator<Item = Attr<'_>> {
    std::iter::from_fn(move || {
        let length = scan::stretch(rest, Until::Comma).ok().filter(|it| it.length > 0)?.length;
        let (item, after) = rest.split_at(length);
        rest = after.strip_prefix(',').unwrap_or("");
        Some(Attr::new(item))
    })
}

fn hex_byte(digits: [u8; 2]) -> Option<u8> {
    let [high, low] = digits.map(|digit| char::from(digit).to_digit(16));
    Some((high? << 4 | low?) as u8)
}
