//! Reads what `loc(..)` encloses.

use std::borrow::Cow;

use super::{Attr, File, MAX_DEPTH};

impl<'a> File<'a> {
    /// The first `"file":line:column` in a location. Of included text, that is the text itself.
    pub fn first_place(&self, location: &'a str) -> Option<(Cow<'a, str>, u32, u32)> {
        let mut location = Attr::new(location);
        for _ in 0..MAX_DEPTH {
            let text = location.text();
            location = if text.starts_with('#') {
                *self.aliases.get(text)?
            } else if text.ends_with([')', ']']) {
                // `loc(it)`, `"name"(it)`, `callsite(it at caller)` or `fused<..>[it, ..]`.
                Attr::new(location.last_group().inner().untyped())
            } else {
                let mut numbers = text.rsplit_once("\":")?.1.split([':', ' ']).map(str::parse);
                let (line, column) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
                return Some((location.string().ok()?, line, column));
            };
        }
        None
    }
}
