//! Source locations.

use omplower_ir::Loc;

use crate::mlir::importer::Importer;
use crate::syntax::{Attr, MAX_DEPTH, Operation};

impl<'a> Importer<'a> {
    /// The Fortran location of `op`, or else its place in the input.
    pub fn location(&mut self, op: &Operation<'a>) -> Loc {
        let fortran = op.location.and_then(|text| self.cached_place(text));
        fortran.unwrap_or(Loc { file: self.input, line: op.line, column: op.column })
    }

    fn cached_place(&mut self, text: &'a str) -> Option<Loc> {
        if let Some(&known) = self.locations.get(text) {
            return known;
        }
        let found = self.first_place(Attr::new(text));
        *self.locations.entry(text).or_insert(found)
    }

    /// The first `"file":line:column` in a location. Of included text, that is the text itself.
    fn first_place(&mut self, mut location: Attr<'a>) -> Option<Loc> {
        for _ in 0..MAX_DEPTH {
            let text = location.text();
            location = if text.starts_with('#') {
                *self.file.aliases.get(text)?
            } else if text.ends_with([')', ']']) {
                // `loc(it)`, `"name"(it)`, `callsite(it at caller)` or `fused<..>[it, ..]`.
                Attr::new(location.last_group().inner().untyped())
            } else {
                let mut numbers = text.rsplit_once("\":")?.1.split([':', ' ']).map(str::parse);
                let (line, column) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
                return Some(Loc {
                    file: self.module.file(&location.string().ok()?),
                    line,
                    column,
                });
            };
        }
        None
    }
}
