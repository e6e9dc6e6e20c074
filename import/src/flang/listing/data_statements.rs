//! Puts a DATA statement of an OpenMP construct where flang keeps its values: before the construct.
//!
//! ```text
//!                                   if (.false.) then
//!                                     block; real w; data w /1/; end block
//!                                   end if
//! !$omp task                        !$omp task
//! block; real w; data w /1/    =>   block; real w; data w /1/
//! ```
//!
//! One of a BLOCK cannot move, so it is copied with the declarations. The repair of HLFIR then gives
//! each variable the values of its copy.

use omplower_ir::Location;

use super::Listing;
use super::statement::Statement;

/// Ends the name of the file of a copied statement.
pub const COPIED: &str = " (copied)";
/// The same, for a DATA statement that has a copy.
pub const DONE: &str = " (done)";

/// How the statements start on which the values of a saved variable may depend.
const DECLARATIONS: &str = "ALLOCATABLE BYTE CHARACTER CLASS COMPLEX DATA DIMENSION DOUBLE ENUM \
    ENUMERATOR IMPORT INTEGER INTRINSIC LOGICAL PARAMETER POINTER REAL SAVE TARGET TYPE USE";

impl Listing {
    /// Tells whether the statement was found.
    pub(super) fn initialise(&mut self, data: &Location, construct: &Location) -> bool {
        let is_start =
            |it: &Statement| it.line >= construct.line && starts_scope(it) && it.is_in(construct);
        let all = &mut self.statements;
        let Some(start) = all.iter().position(is_start) else { return false };
        // It may be on a continuation line.
        let lines = all[start..].iter().filter(|it| it.is_in(data)).map(|it| it.line);
        let line = lines.filter(|&it| it <= data.line).max();
        let Some(first) =
            (start..all.len()).find(|&it| Some(all[it].line) == line && all[it].is_in(data))
        else {
            return false;
        };
        // Or it may come from a file that is included after that line.
        let mut near =
            (first..all.len()).take_while(|&it| Some(all[it].line) == line || !all[it].is_in(data));
        let is_open = |it: &Statement| ![COPIED, DONE].iter().any(|mark| it.file.ends_with(mark));
        let Some(position) = near.find(|&it| all[it].code.starts_with("DATA") && is_open(&all[it]))
        else {
            return false;
        };
        let mut blocks = Vec::new();
        for (position, statement) in all[..position].iter().enumerate().skip(start) {
            if statement.named().1 == "block" {
                blocks.push(position);
            } else if statement.ends("block") {
                blocks.pop();
            }
        }
        // flang gives `sections` the place of the statement before it, which must not change.
        let before = all[..start].iter().rfind(|it| !it.is_directive());
        let spacer = before.unwrap_or(&all[start]).beside("CONTINUE");
        let mark = |it: &mut Statement| it.file = format!("{}{DONE}", it.file).into();
        if blocks.is_empty() {
            if !all[position].is_in(data) {
                mark(&mut all[position]);
            }
            all[start..=position].rotate_right(1);
            all.insert(start + 1, spacer);
            return true;
        }

        let line = |code| all[position].beside(code);
        let mut copy = vec![line("IF (.FALSE.) THEN")];
        for &block in &blocks {
            copy.push(line("BLOCK"));
            copy.extend(declarations(&all[block + 1..]));
        }
        copy.extend(blocks.iter().map(|_| line("END BLOCK")).chain([line("END IF")]));
        for statement in &mut copy {
            statement.file = format!("{}{COPIED}", statement.file.trim_end_matches(DONE)).into();
        }
        mark(&mut all[position]);
        all.splice(start..start, copy.into_iter().chain([spacer]));
        true
    }
}

fn starts_scope(statement: &Statement) -> bool {
    let words = "parallel teams task target do simd distribute loop sections single master masked";
    let text = statement.squeezed();
    text.strip_prefix("!$omp").is_some_and(|it| words.split(' ').any(|word| it.starts_with(word)))
}

/// Copies of those of the BLOCK with whose body `statements` start.
fn declarations(statements: &[Statement]) -> Vec<Statement> {
    let (mut found, mut depth) = (Vec::new(), 0);
    for statement in statements {
        let code = &statement.code;
        let mut words = code.trim_start_matches("END ").split(|it: char| !it.is_ascii_uppercase());
        let keyword = words.next().unwrap_or_default();
        let is_guard =
            ["TYPE IS", "CLASS IS", "CLASS DEFAULT"].iter().any(|it| code.starts_with(it));
        if statement.ends("block") || code.starts_with("END INTERFACE") {
            if depth == 0 {
                break;
            }
            depth -= 1;
        } else if statement.named().1 == "block" || matches!(keyword, "INTERFACE" | "ABSTRACT") {
            depth += 1;
        } else if depth == 0 && !is_guard && DECLARATIONS.split(' ').any(|it| it == keyword) {
            found.push(Statement { label: None, ..statement.clone() });
        }
    }
    found
}
