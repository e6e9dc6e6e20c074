//! Whether one thread may access on one side of a barrier what another writes on the other.

use indexmap::{IndexMap, IndexSet};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::graph::{Executor, Graph};
use crate::analysis::{AccessRange, MemoryAccess, Polynomial, Reference, Scope};
use crate::findings::Obstacle;

pub(super) struct Conflicts<'a> {
    scope: Scope<'a>,
    patterns: IndexSet<Pattern, FxBuildHasher>,
    /// For each access of the graph that has been asked about.
    owners: FxHashMap<usize, Owner>,
    /// For pairs of patterns, whether each thread meets only itself.
    confined: FxHashMap<(usize, usize), bool>,
}

/// Which thread gets to access which bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Anyone,
    First,
    /// As the pattern with this index says.
    Pattern(usize),
}

/// How a static loop deals its iterations, and what one access covers in each.
#[derive(PartialEq, Eq, Hash)]
struct Pattern {
    chunk: Option<i128>,
    step: i64,
    reach: Polynomial,
    range: AccessRange,
}

/// Accesses of the graph, by all that decides whether they may alias.
type Places = IndexMap<MemoryAccess, Vec<usize>, FxBuildHasher>;

impl<'a> Conflicts<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        let (patterns, owners, confined) = Default::default();
        Self { scope, patterns, owners, confined }
    }

    /// Fails if any of the accesses `before` conflicts with any of those `after`.
    pub fn check(
        &mut self,
        graph: &Graph,
        before: &[usize],
        after: &[usize],
    ) -> Result<(), Obstacle> {
        let Scope { module, memory, .. } = self.scope;
        let (before, after) = (places(graph, before), places(graph, after));
        for (x, these) in &before {
            for (y, those) in &after {
                let are_own = self.scope.owns(x.root) && self.scope.owns(y.root);
                if (x.writes || y.writes)
                    && !are_own
                    && memory.may_alias(module, x, y)
                    && !self.have_one_owner(graph, these, those)
                {
                    let written = if x.writes { these[0] } else { those[0] };
                    let reason = "one thread may use data that another writes across it";
                    return Err(Obstacle::of_write(module, graph.accesses[written].0.inst, reason));
                }
            }
        }
        Ok(())
    }

    /// Whether every byte that both sets access is accessed by one thread only.
    fn have_one_owner(&mut self, graph: &Graph, these: &[usize], those: &[usize]) -> bool {
        let Some(these) = self.owners_of(graph, these) else { return false };
        let Some(those) = self.owners_of(graph, those) else { return false };
        these.iter().all(|&a| those.iter().all(|&b| self.agree(a, b)))
    }

    /// The distinct owners of some accesses, unless anyone makes one.
    fn owners_of(
        &mut self,
        graph: &Graph,
        accesses: &[usize],
    ) -> Option<IndexSet<Owner, FxBuildHasher>> {
        let known =
            |&access: &usize| Some(self.owner(graph, access)).filter(|&it| it != Owner::Anyone);
        accesses.iter().map(known).collect()
    }

    fn agree(&mut self, a: Owner, b: Owner) -> bool {
        let (Owner::Pattern(a), Owner::Pattern(b)) = (a, b) else {
            return (a, b) == (Owner::First, Owner::First);
        };
        let (x, y) = (&self.patterns[a], &self.patterns[b]);
        let deal_alike = || (x.chunk, x.step, &x.reach) == (y.chunk, y.step, &y.reach);
        *self
            .confined
            .entry((a, b))
            .or_insert_with(|| deal_alike() && x.range.is_confined_with(&y.range))
    }

    fn owner(&mut self, graph: &Graph, access: usize) -> Owner {
        *self.owners.entry(access).or_insert_with(|| match graph.accesses[access] {
            (_, Executor::First) => Owner::First,
            (reference, executor) => match Pattern::of(&mut self.scope, &reference, executor) {
                Some(pattern) => Owner::Pattern(self.patterns.insert_full(pattern).0),
                None => Owner::Anyone,
            },
        })
    }
}

impl Pattern {
    fn of(scope: &mut Scope, reference: &Reference, executor: Executor) -> Option<Self> {
        let Executor::Dealt { construct, chunk } = executor else { return None };
        let loops = scope.analyses.loops(scope.module);
        let carrier = loops.of_dimension(construct, 0);
        let induction = loops[carrier].induction?;
        let reach = scope.reach_of(induction).filter(|reach| scope.is_invariant(reach))?;
        Some(Self {
            chunk,
            step: induction.step,
            reach,
            range: scope.access_range(reference, carrier, &[])?,
        })
    }
}

fn places(graph: &Graph, accesses: &[usize]) -> Places {
    let mut places = Places::default();
    for &access in accesses {
        let place = MemoryAccess { exact: None, ..graph.accesses[access].0.access };
        places.entry(place).or_default().push(access);
    }
    places
}
