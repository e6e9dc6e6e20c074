//! Which way each device construct may move data.

use rustc_hash::FxHashMap;

use super::Directed;
use crate::MapKind::{Alloc, Delete, From, Release, To, Tofrom};
use crate::verify::Check;
use crate::verify::names::value_name;
use crate::{Clause, Directive, Map, Module, key};

pub(super) fn map(clause: &Clause, directive: Directive) -> Check {
    let Clause::Map(Map { kind, inside, .. }) = clause else { return Ok(()) };
    let allowed: &[_] = match directive {
        Directive::Target | Directive::TargetData => &[To, From, Tofrom, Alloc],
        Directive::TargetEnterData => &[To, Tofrom, Alloc],
        Directive::TargetExitData => &[From, Tofrom, Release, Delete],
        Directive::TargetUpdate => &[To, From],
        _ => return Ok(()),
    };
    require!(allowed.contains(kind), MapKind, "`{directive}` cannot map with `{kind}`");
    let may_rename = directive == Directive::Target;
    require!(may_rename || inside.is_none(), MapKind, "only `omp.target` renames what it maps");
    Ok(())
}

/// Requires an `omp.target_update` to move each variable one way.
pub(super) fn one_way(module: &Module, directed: &Directed<'_>) -> Check {
    if directed.directive == Directive::TargetUpdate {
        let mut ways = FxHashMap::default();
        for &Map { kind, variable, .. } in directed.clauses.all(key::Map) {
            let is_one_way = *ways.entry(variable.address).or_insert(kind) == kind;
            require!(
                is_one_way,
                MapKind,
                "{} moves both ways",
                value_name(module, variable.address)
            );
        }
    }
    Ok(())
}
