//! Refuses a construct in which flang has taken one name for another.
//!
//! Within a team or a task, flang files the `v` of `use m, only: v => x` under the name `x`. It may
//! then use `v` for another `x`, or for what USE has renamed from another `x`. Its MLIR no longer
//! says which was written where.

use std::collections::BTreeMap;

use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::Op;
use crate::flang::hlfir::variables::DECLARE;

const SCOPES: &[&str] = &["omp.parallel", "omp.teams", "omp.task", "omp.taskloop"];

pub fn check(p: &mut Program<'_, '_>) -> Result<()> {
    for construct in p.all(SCOPES) {
        let mut renamed = p.tree.captured(construct);
        renamed.extend(p.tree.find(construct, &[DECLARE]));
        renamed.retain(|&it| p.is_renamed(construct, it));
        if renamed.is_empty() {
            continue;
        }
        let old_names: Vec<&str> = renamed.iter().map(|&it| p.tree.source_name(it)).collect();
        for (op, used) in variables_by_statement(p, construct).into_values() {
            for &variable in &used {
                if old_names.contains(&p.tree.source_name(variable)) {
                    check_statement(p, op, &used, variable)?;
                }
            }
        }
    }
    Ok(())
}

/// For each statement in `construct`, by its last line: one of its operations, and what they use.
fn variables_by_statement(p: &mut Program<'_, '_>, construct: Op) -> BTreeMap<u32, (Op, Vec<Op>)> {
    let mut found = BTreeMap::new();
    for op in p.tree.inside(construct) {
        let used: Vec<Op> =
            p.tree[op].operands.iter().filter_map(|&it| p.tree.declaration(it)).collect();
        if !used.is_empty()
            && let Some(statement) = p.statements(op).first().filter(|it| !it.is_directive())
        {
            found.entry(statement.last_line).or_insert((op, Vec::new())).1.extend(used);
        }
    }
    found
}

/// Looks for a variable that the statement of `op` names, and in whose place it uses `suspect`.
fn check_statement(p: &mut Program<'_, '_>, op: Op, used: &[Op], suspect: Op) -> Result<()> {
    let old_name = p.tree.source_name(suspect);
    let Some(statement) = p.statements(op).first().cloned() else { return Ok(()) };
    for name in statement.operands() {
        let (Some(meant), tree) = (p.variable_called(op, name), &p.tree) else { continue };
        let is_used =
            used.iter().any(|&it| tree[it].text("uniq_name") == tree[meant].text("uniq_name"));
        let is_namesake = name == old_name || tree.source_name(meant) == old_name;
        if is_namesake && !is_used && !tree.is(meant, "parameter") {
            let message = format!(
                "flang confuses `{name}` with another variable, whose name before USE is `{old_name}`"
            );
            let hint = format!("declare one of the two under a name other than `{old_name}`");
            return Err(p.refuse(op, message, &hint));
        }
    }
    Ok(())
}
