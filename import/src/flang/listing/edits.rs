//! Changes to the Fortran for which the repairs of HLFIR ask, once they have seen the need.

use std::path;
use std::rc::Rc;

use omplower_ir::Location;
use rustc_hash::FxHashMap;

use super::Listing;
use super::names::uses;
use super::statement::Statement;
use super::text::quotable;

/// A change after which flang no longer loses a fact.
#[derive(Debug, PartialEq)]
pub enum Edit {
    /// Give a fresh name to a variable or constant of a BLOCK.
    Rename {
        /// As it is now.
        name: String,
        /// Where the BLOCK declares it.
        declared: Location,
    },
    /// Spell the path of a file in another way each time that the source passes its lines again.
    SeparateReadings,
}

impl Listing {
    /// Makes the changes, and tells whether there were any to make.
    pub fn edit(&mut self, edits: &[Edit]) -> bool {
        let mut is_changed = false;
        for edit in edits {
            if let Edit::Rename { name, declared } = edit {
                is_changed |= self.rename_in_blocks(name, declared);
            }
        }
        // This changes the places that the others name.
        edits.contains(&Edit::SeparateReadings) && self.separate_readings() || is_changed
    }

    fn rename_in_blocks(&mut self, name: &str, declared: &Location) -> bool {
        // Each open BLOCK, and whether it is the innermost around the declaration.
        let (mut open, mut is_changed) = (Vec::<(usize, bool)>::new(), false);
        let fresh = self.fresh.make(name);
        for position in 0..self.statements.len() {
            let statement = &self.statements[position];
            if statement.named().1 == "block" {
                open.push((position, false));
            } else if statement.ends("block") {
                if let Some((start, true)) = open.pop() {
                    let body = &mut self.statements[start + 1..position];
                    body.iter_mut().for_each(|it| it.rename(name, &fresh));
                    is_changed = true;
                }
            } else if let Some((_, declares)) = open.last_mut() {
                // It may be on a continuation line.
                let is_in_file =
                    |it: &&Statement| it.file == statement.file && it.line > statement.line;
                let next = self.statements.get(position + 1).filter(is_in_file);
                let lines = statement.line..next.map_or(statement.line + 1, |it| it.line);
                *declares |= lines.contains(&declared.line)
                    && absolute(&statement.file) == absolute(&declared.file)
                    && !uses(&statement.code, name).is_empty();
            }
        }
        is_changed
    }

    /// `/../dir/file` is the same file as `/dir/file`, and flang keeps the spelling.
    fn separate_readings(&mut self) -> bool {
        // For each file: the line of its last directive, and how often one has not been further on.
        let (mut files, mut is_changed) = (FxHashMap::<Rc<str>, (u32, usize)>::default(), false);
        for statement in &mut self.statements {
            let (last, repeats) = files.entry(statement.file.clone()).or_default();
            if statement.line < *last || statement.line == *last && statement.is_directive() {
                (*last, *repeats) = (0, *repeats + 1);
            }
            if statement.is_directive() {
                *last = statement.line;
            }
            if *repeats > 0 {
                let path = absolute(&statement.file);
                statement.file = ("/..".repeat(*repeats) + &path).into();
                is_changed = true;
            }
        }
        is_changed
    }
}

fn absolute(path: &str) -> String {
    let path = path::absolute(path).unwrap_or_else(|_| path.into());
    quotable(&path.to_string_lossy())
}
