//! Gives each team a copy of what a `distribute parallel for` reduces into a variable that the
//! teams may share. The league can then combine those in a fixed order.
//!
//! ```text
//! omp.parallel reduction(%s -> %own) {        omp.block whole_league reduction(%s -> %team) {
//!   omp.distribute omp.for { .. }        =>     omp.parallel reduction(%team -> %own) { .. }
//! }                                           }
//! ```

use omplower_ir::{
    Build, Builder, Category, Clause, Clauses, Directive, Inst, Module, Op, Reduction, Region,
    Value, Variable, key,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Analyses, Changed, shows_order};
use crate::findings::Findings;
use crate::rewrite::{apply_edits, block, split_off, team_clauses};

pub(crate) fn order_reductions(
    module: &mut Module,
    analyses: &Analyses,
    _: &mut Findings,
) -> Changed {
    let mut edits = FxHashMap::default();
    for (team, body) in analyses.teams(module) {
        if let Some(sites) = sites_of(module, team, body) {
            edits.insert(team, (body, sites));
        }
    }
    if edits.is_empty() {
        return Changed::Nothing;
    }
    let leagues = analyses
        .constructs(module)
        .iter()
        .map(|it| &module[it.1].op)
        .filter(|op| op.has(Directive::Teams));
    let of_teams: FxHashSet<Value> = leagues.flat_map(copies_of).collect();
    apply_edits(module, analyses.body, edits, |b, team, (body, sites)| {
        let inside = defined_in(b.module(), team, body);
        let may_be_shared = |Variable { address, count, .. }: Variable| {
            !of_teams.contains(&address)
                && !inside.contains(&address)
                && count.is_none_or(|count| !inside.contains(&count))
        };
        let mut outer = Clauses::default();
        for site in sites {
            interpose(b, site, &may_be_shared, &mut outer);
        }
        if outer.is_empty() {
            return b.append(team);
        }
        outer.push(Clause::WholeLeague);
        // No `shared` clause names the new copies.
        team_clauses(&mut b.module_mut()[team].op).take(key::Default);
        let fork = b.region(Op::Terminator, |b| b.append(team));
        block(b, outer, fork);
    });
    Changed::Everything
}

/// The constructs whose reductions can wait for the end of `team`, if a whole league meets it.
fn sites_of(module: &Module, team: Inst, body: Region) -> Option<Vec<Inst>> {
    let insts = &module[module.entry(body)].insts;
    let position = insts.iter().rposition(|&inst| module[inst].op.has(Directive::Distribute))?;
    let sees_nothing = |&inst: &Inst| {
        let op = &module[inst].op;
        matches!(op.category(), Category::Pure | Category::Stack) || op.is_region_exit()
    };
    if insts[position + 1..].iter().all(sees_nothing) {
        Some(vec![team, insts[position]])
    } else {
        Some(vec![team])
    }
}

/// Has each reduction of `site` whose order could show, and whose original is `wanted`, go into a
/// new copy. The clauses that make those copies are added to `outer`.
fn interpose(b: &mut Builder, site: Inst, wanted: &impl Fn(Variable) -> bool, outer: &mut Clauses) {
    let mut op = b.module_mut().take_op(site);
    for clause in op.directives_mut().flat_map(|(_, clauses)| clauses.iter_mut()) {
        if let Clause::Reduction(reduction @ Reduction { modifier: None, .. }) = clause
            && shows_order(b.module(), reduction.binding.original)
            && wanted(reduction.binding.original)
        {
            outer.push(Clause::Reduction(split_off(b.module_mut(), reduction)));
        }
    }
    b.module_mut()[site].op = op;
}

fn copies_of(op: &Op) -> impl Iterator<Item = Value> {
    op.clauses().filter_map(|clause| Some(clause.binding()?.copy.0))
}

/// The values that the loops at the start of `body` can use, and that do not exist outside `team`.
fn defined_in(module: &Module, team: Inst, body: Region) -> FxHashSet<Value> {
    let mut values: FxHashSet<Value> = copies_of(&module[team].op).collect();
    for &inst in &module[module.entry(body)].insts {
        values.extend(module[inst].result);
        values.extend(copies_of(&module[inst].op));
    }
    values
}
