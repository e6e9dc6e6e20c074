//! Makes lastprivate the loop variables that `loop-constructs` has marked.
//!
//! ```text
//! omp.for private(%i -> %own)   =>   omp.for lastprivate(%i -> %own)
//!
//! omp.parallel private(%i -> %own) { omp.distribute omp.for }
//!   =>   omp.parallel { omp.distribute lastprivate(%i -> %teams) omp.for lastprivate(%teams -> %own) }
//! ```

use omplower_ir::{Binding, Build, Clause, Directive, Op, Value};

use super::function::Function;
use super::loop_variables::make_last;
use crate::edit::Site;
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    for (body, copy) in std::mem::take(&mut f.marks.lasts) {
        for site in f.such_that(|op| matches!(op, Op::Loop(nest) if nest.body == body)) {
            let of_team = take_from_team(f, site, copy);
            let between = of_team.map(|binding| f.b.binding(binding.original));
            let Op::Loop(nest) = &mut f.b.module[site.inst].op else { continue };
            if let (Some((mut inner, outer)), [distribute, team, ..]) =
                (of_team.zip(between), &mut nest.levels[..])
            {
                inner.original.address = outer.copy.0;
                distribute.clauses.push(Clause::Private(outer));
                team.clauses.push(Clause::Private(inner));
            }
            make_last(&mut nest.levels, copy);
        }
    }
    Ok(())
}

/// Removes the clause that makes `copy`, if it is on the `parallel` of a `distribute parallel do`.
fn take_from_team(f: &mut Function<'_, '_>, site: Site, copy: Value) -> Option<Binding> {
    let op = &f.b.module[site.inst].op;
    if !op.has(Directive::Distribute) || !op.has(Directive::For) {
        return None;
    }
    let holds_it = |op: &Op| matches!(op, Op::Construct(it) if it.body == Some(site.region));
    let &team = f.such_that(holds_it).first()?;
    let (_, clauses) = f.b.module[team.inst].op.directives_mut().next()?;
    let makes_it = |it: &Clause| matches!(it, Clause::Private(it) if it.copy.0 == copy);
    let position = clauses.iter().position(makes_it)?;
    clauses.remove(position).binding().copied()
}
