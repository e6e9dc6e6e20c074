//! Keeps the values of the DATA statements in OpenMP constructs.
//!
//! flang gives their values to the construct's view of each variable, from which it makes no code.
//! So the source must state them again, before the construct.

use omplower_ir::Location;

use super::program::Program;
use crate::error::{Error, Result};
use crate::flang::hlfir::source::{Statement, split};
use crate::flang::hlfir::tree::{Op, Tree};
use crate::flang::listing::{COPIED, DONE, Edit};
use crate::flang::marks::block_variable;

const SCOPES: &[&str] = &[
    "omp.parallel",
    "omp.teams",
    "omp.task",
    "omp.taskloop",
    "omp.target",
    "omp.wsloop",
    "omp.simd",
    "omp.distribute",
    "omp.loop",
    "omp.sections",
    "omp.single",
];

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    take_copied_values(p)?;
    for op in p.all(SCOPES) {
        let is_outermost = p.tree.ancestors(op).all(|it| !SCOPES.contains(&p.tree[it].name));
        let Some(construct) = p.location(op).filter(|_| is_outermost) else { continue };
        let statements = statements_in(p, op, &construct);
        let with_values = statements.iter().filter(|it| has_values(it));
        for statement in with_values {
            let data = Location { line: statement.first_line, column: 1, ..construct.clone() };
            let refusal = refusal(data.clone());
            p.need(Edit::Initialise { data, construct: construct.clone() }, refusal);
        }
    }
    Ok(())
}

fn refusal(place: Location) -> Error {
    Error::at(place, "flang drops a DATA statement in an OpenMP construct")
        .hint("give each variable its value where it is declared, as in `real :: w(2) = [1, 2]`")
}

/// Has each saved variable of a BLOCK change places with its copy.
fn take_copied_values(p: &mut Program<'_, '_>) -> Result<()> {
    let (mut copies, mut originals) = (Vec::new(), Vec::new());
    for &global in &p.tree[p.tree.entry(Tree::MODULE)].ops {
        let symbol = p.tree[global].string("sym_name");
        if p.tree[global].name == "fir.global"
            && block_variable(symbol).is_some()
            && let Some(mut place) = p.location(global)
        {
            let list = if place.file.ends_with(COPIED) { &mut copies } else { &mut originals };
            place.file = place.file.trim_end_matches(COPIED).trim_end_matches(DONE).to_owned();
            list.push((global, (place, symbol.rsplit('E').next())));
        }
    }
    for (original, declared) in originals {
        let Some(position) = copies.iter().position(|it| it.1 == declared) else { continue };
        let (copy, _) = copies.remove(position);
        // A type that the BLOCK defines is another in the copy.
        if p.tree[copy].text("type") != p.tree[original].text("type") {
            let name = declared.1.unwrap_or_default();
            if p.whole_file(copy).iter().any(|it| gives_value(it, name))
                || !says_it_is_saved(p, original)
            {
                return Err(refusal(declared.0));
            }
            continue;
        }
        for name in ["sym_name", "symref"] {
            let [one, other] = [original, copy].map(|it| p.tree[it].text(name));
            p.tree[original].set(name, other);
            p.tree[copy].set(name, one);
        }
        p.tree[copy].location = p.tree[original].location;
    }
    Ok(())
}

/// Those of its own file from the `start` of `construct` to the next code after it, if any could
/// matter. A DATA statement leaves no operation to tell on which side of the end it is.
fn statements_in(p: &mut Program<'_, '_>, construct: Op, start: &Location) -> Vec<Statement> {
    if !p.statements(construct).iter().any(|it| data_sets(it).is_some()) {
        return Vec::new();
    }
    let lines = |op| {
        let places = p.tree.inside(op).into_iter().filter_map(|it| p.location(it));
        places.filter(|it| it.file == start.file).map(|it| it.line)
    };
    let last = lines(construct).max().unwrap_or(start.line);
    let function = p.tree.ancestors(construct).find(|&it| p.tree[it].name == "func.func");
    let next = function.and_then(|it| lines(it).filter(|&it| it > last).min());
    let end = next.unwrap_or(last + 1);
    let statements = p.statements(construct).iter().skip_while(|it| !it.is_directive());
    statements.take_while(|it| it.first_line < end).cloned().collect()
}

/// Whether the declaration of `global` has SAVE or a value.
fn says_it_is_saved(p: &mut Program<'_, '_>, global: Op) -> bool {
    let says = |it: &Statement| it.text.contains("save") || split(&it.text, '=').len() > 1;
    p.statements(global).first().is_none_or(says)
}

/// Whether it is a DATA statement for the variable `name`.
fn gives_value(statement: &Statement, name: &str) -> bool {
    let sets = data_sets(statement).unwrap_or_default();
    let mut words = sets.iter().step_by(2).flat_map(|it| it.split(['(', ')', ',', '%']));
    words.any(|it| it == name)
}

/// The lists of variables and of values in turn, if it is a DATA statement.
fn data_sets(statement: &Statement) -> Option<Vec<&str>> {
    let text = statement.text.trim_start_matches(|it: char| it.is_ascii_digit());
    // An assignment may look alike once its strings are gone, as `dataset = name // 'x'` does.
    let is_data = |rest: &&str| rest.ends_with('/') && split(rest, '=').len() == 1;
    text.strip_prefix("data").filter(is_data).map(|it| split(it, '/'))
}

/// Whether it is a DATA statement that gives more than zeros, which the variables have anyway.
fn has_values(statement: &Statement) -> bool {
    let is_zero = |item: &str| {
        let value = item.rsplit('*').next().unwrap_or(item);
        value == ".false." || value.starts_with('0') && value.chars().all(|it| "0.de".contains(it))
    };
    let sets = data_sets(statement).unwrap_or_default();
    sets.iter().skip(1).step_by(2).any(|values| !values.split(',').all(is_zero))
}
