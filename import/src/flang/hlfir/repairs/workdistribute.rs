//! Runs `workdistribute` as a `workshare` among the threads of one team.
//!
//! ```text
//! omp.teams { omp.workdistribute { BODY } }
//!   =>   omp.teams num_teams(1) { omp.parallel { omp.workshare { BODY } } }
//! ```
//!
//! flang lowers it only for other devices, and on the host every team would run all of it.

use super::program::Program;
use crate::error::Result;
use crate::mlir::omp::Group;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for op in p.all(&["omp.workdistribute"]) {
        let tree = &mut p.tree;
        let Some(teams) = tree.ancestors(op).find(|&it| tree[it].name == "omp.teams") else {
            continue;
        };
        let one = tree.before(teams).int(1, "i32");
        tree.edit_clause(teams, Group::TeamsLower, Vec::clear);
        tree.edit_clause(teams, Group::TeamsUpper, |count| *count = vec![one]);

        tree[op].name = "omp.workshare";
        let mut b = tree.before(op);
        let team = b.construct("omp.parallel");
        b.region(team, "omp.terminator", |b| _ = b.put(op));
    }
    Ok(())
}
