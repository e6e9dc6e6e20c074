//! Source locations.

use omplower_ir::{Loc, Module};
use rustc_hash::FxHashMap;

use crate::syntax::{File, Operation};

pub struct Locations<'a> {
    file: &'a File<'a>,
    /// The input itself, as the place of operations that name no other.
    input: omplower_ir::File,
    known: FxHashMap<&'a str, Option<Loc>>,
}

impl<'a> Locations<'a> {
    pub fn new(file: &'a File<'a>, input: omplower_ir::File) -> Self {
        Self { file, input, known: FxHashMap::default() }
    }

    /// The place in the source that `op` comes from, or else its place in the input.
    pub fn of(&mut self, module: &mut Module, op: &Operation<'a>) -> Loc {
        let in_source = op.location.and_then(|text| {
            *self.known.entry(text).or_insert_with(|| {
                let (path, line, column) = self.file.first_place(text)?;
                Some(Loc { file: module.file(&path), line, column })
            })
        });
        in_source.unwrap_or(Loc { file: self.input, line: op.line, column: op.column })
    }
}
