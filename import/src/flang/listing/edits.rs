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
    /// Put a DATA statement, or a copy of it, before the OpenMP construct that holds it.
    Initialise {
        /// Where the statement is, or else the line that includes it.
        data: Location,
        /// Where the outermost construct around it starts.
        construct: Location,
    },
    /// Spell the path of a file in another way each time that the source passes its lines again.
    SeparateReadings,
}

impl Listing {
    /// Makes the changes, and tells whether there were any to make.
    pub fn edit(&mut self, edits: &[Edit]) -> bool {
        let mut is_changed = false;
        for edit in edits {
            is_changed |= match edit {
                Edit::Rename { name, declared } => self.rename_in_blocks(name, declared),
                Edit::Initialise { data, construct } => self.initialise(data, construct),
                Edit::SeparateReadings => false,
            };
        }
        // This changes the places that the others name.
        edits.contains(&Edit::SeparateReadings) && self.separate_readings() || is_changed
    }

    fn rename_in_blocks(&mut self, name: &str, declared: &Location) -> bool {
        // Each open BLOCK, and whether it is the innermost around the declaration.
        let (mut open, mut is_changed) = (Vec::<(usize, bool)>::new(), false);
        // The name may be on a continuation line.
        let has_name = |it: &Statement| !uses(&it.code, name).is_empty() && it.is_in(declared);
        let lines = self.statements.iter().filter(|it| has_name(it)).map(|it| it.line);
        let line = lines.filter(|&it| it <= declared.line).max();
        for position in 0..self.statements.len() {
            let statement = &self.statements[position];
            if statement.named().1 == "block" {
                open.push((position, false));
            } else if statement.ends("block") {
                if let Some((start, true)) = open.pop() {
                    let fresh = self.fresh.make(name);
                    let body = &mut self.statements[start + 1..position];
                    body.iter_mut().for_each(|it| it.rename(name, &fresh));
                    is_changed = true;
                }
            } else if let Some((_, declares)) = open.last_mut() {
                *declares |= Some(statement.line) == line && has_name(statement);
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

impl Statement {
    /// Whether it is in the file of `place`.
    pub(super) fn is_in(&self, place: &Location) -> bool {
        absolute(&self.file) == absolute(&place.file)
    }
}

fn absolute(path: &str) -> String {
    let path = path::absolute(path).unwrap_or_else(|_| path.into());
    quotable(&path.to_string_lossy())
}
