//! Passes that mend flang's high-level MLIR, or mark in it what later repairs need to know.

mod absent_arguments;
mod acc_copies;
mod acc_in_loops;
mod acc_returns;
mod allocatable_copies;
mod array_assignments;
mod array_parts;
mod block_namesakes;
mod block_scopes;
mod common_blocks;
mod common_copies;
mod concurrent_locals;
mod copies;
mod data_sharing;
mod data_statements;
mod declared_reductions;
mod deferred_targets;
mod derived_copies;
mod derived_types;
mod final_procedures;
mod hidden_names;
mod implicit_data;
mod implied_loops;
mod kernels_updates;
mod large_copies;
mod linear_descriptors;
mod loop_constructs;
mod lost_bounds;
mod names;
mod outer_indices;
mod overwritten_bounds;
mod polymorphic_copies;
mod privatizers;
mod program;
mod rearranged_arrays;
mod shared_data;
mod single_copies;
mod target_copies;
mod threadprivate_in_tasks;
mod threadprivate_namelists;
mod workdistribute;
mod zero_arrays;

use bumpalo::Bump;
use omplower_ir::Diagnostic;

use self::program::Program;
use super::source::{ReadSource, Source};
use super::text;
use crate::error::Result;
use crate::flang::listing::Edit;
use crate::syntax::File;

type Repair = fn(&mut Program<'_, '_>) -> Result<()>;

/// In the order in which they run.
const REPAIRS: &[(&str, Repair)] = &[
    ("zero-arrays", zero_arrays::run),
    ("block-namesakes", block_namesakes::run),
    ("data-statements", data_statements::run),
    ("lost-bounds", lost_bounds::run),
    ("concurrent-locals", concurrent_locals::run),
    ("common-blocks", common_blocks::run),
    ("common-copies", common_copies::run),
    ("overwritten-bounds", overwritten_bounds::run),
    ("threadprivate-in-tasks", threadprivate_in_tasks::run),
    ("implied-loops", implied_loops::run),
    ("privatizers", privatizers::run),
    ("polymorphic-copies", polymorphic_copies::run),
    ("target-copies", target_copies::run),
    ("absent-arguments", absent_arguments::run),
    ("allocatable-copies", allocatable_copies::run),
    ("linear-descriptors", linear_descriptors::run),
    ("loop-constructs", loop_constructs::run),
    ("acc-returns", acc_returns::run),
    ("shared-data", shared_data::run),
    ("outer-indices", outer_indices::run),
    ("implicit-data", implicit_data::run),
    ("acc-copies", acc_copies::run),
    ("array-parts", array_parts::run),
    ("declared-reductions", declared_reductions::run),
    ("kernels-updates", kernels_updates::run),
    ("data-sharing", data_sharing::run),
    ("derived-copies", derived_copies::run),
    ("final-procedures", final_procedures::run),
    ("large-copies", large_copies::run),
    ("single-copies", single_copies::run),
    ("block-scopes", block_scopes::run),
    ("workdistribute", workdistribute::run),
    ("array-assignments", array_assignments::run),
    ("rearranged-arrays", rearranged_arrays::run),
    ("deferred-targets", deferred_targets::run),
    ("threadprivate-namelists", threadprivate_namelists::run),
];

/// What has come of flang's high-level MLIR.
#[derive(Debug)]
pub enum Mended {
    /// It was right.
    Unchanged,
    /// This is to take its place.
    Changed(String),
    /// flang has lost a fact that it keeps after these changes to the source. If they cannot be
    /// made, the error stands.
    NeedsEdits(Vec<Edit>, Box<Diagnostic>),
}

pub fn names() -> impl Iterator<Item = &'static str> {
    REPAIRS.iter().map(|&(name, _)| name)
}

/// Runs every repair but those that are `skipped`.
pub fn run<'a>(
    file: &'a File<'a>,
    arena: &'a Bump,
    read: ReadSource<'_>,
    skipped: &[String],
) -> Result<Mended> {
    let mut program = Program::new(file, text::load(file, arena), Source::new(read));
    acc_in_loops::check(&program)?;
    hidden_names::check(&mut program)?;
    for (name, repair) in REPAIRS {
        if !skipped.iter().any(|it| it == name) {
            repair(&mut program)?;
        }
        if let Some((edits, refusal)) = program.needed_edits.take() {
            return Ok(Mended::NeedsEdits(edits, Box::new(refusal.into_diagnostic("", ""))));
        }
    }
    Ok(if program.tree.is_changed {
        Mended::Changed(text::print(&program.tree, file))
    } else {
        Mended::Unchanged
    })
}
