//! Decides which definitions of a large module are compiled together.
//!
//! A unit is small enough to stay in a processor's cache from the first pass to the last. The
//! division depends on the module alone, so the output is the same for any number of threads.

use omplower_ir::{Module, Symbol, Unit, parallel, postorder};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::CallGraph;

/// How many instructions a unit has at least, unless it is the last.
pub(crate) const UNIT_SIZE: usize = 500;

/// Each unit has a cost in proportion to the whole module, so their number is bounded.
const MOST_UNITS: usize = 256;

/// A unit may read the body of another's function that has no more instructions than this.
const LARGEST_LOAN: usize = 1000;

/// The symbols that each unit of a module owns.
pub(crate) struct Division<'a> {
    module: &'a Module,
    calls: &'a CallGraph,
    units: Vec<Vec<Symbol>>,
    /// The functions that an inliner could want, with their sizes.
    lendable: FxHashMap<Symbol, usize>,
}

impl<'a> Division<'a> {
    /// Divides `module`, unless too little of it could be compiled beside its largest unit.
    pub fn new(module: &'a Module, calls: &'a CallGraph, unit_size: usize) -> Option<Self> {
        let clusters = clusters(module, calls);
        let total: usize = clusters.iter().map(|cluster| cluster.size).sum();
        let scale = 1 + common_size(module).max(total / MOST_UNITS) / UNIT_SIZE;
        let least = unit_size.saturating_mul(scale);

        let units = parallel::batches(&clusters, least, |cluster| cluster.size);
        let largest: usize = units.iter().map(|unit| unit.iter().map(|it| it.size).sum()).max()?;
        if total - largest < least {
            return None;
        }
        let members = |unit: &[Cluster]| unit.iter().flat_map(|it| &it.members).copied().collect();
        let units = units.into_iter().map(members).collect();
        let lendable = clusters.iter().filter(|cluster| is_lendable(module, calls, cluster));
        let lendable = lendable.map(|cluster| (cluster.members[0], cluster.size)).collect();
        Some(Self { module, calls, units, lendable })
    }

    pub fn units(&self) -> usize {
        self.units.len()
    }

    /// Makes the unit with that `number`, and its call graph.
    pub fn unit(&self, number: usize) -> (Unit, CallGraph) {
        let symbols = &self.units[number];
        // Loans at most double a unit, or the smallest would grow with the depth of their calls.
        let size: usize = symbols.iter().map(|&symbol| self.module.size_of(symbol)).sum();
        let mut credit = size.max(LARGEST_LOAN);
        let unit = Unit::new(self.module, symbols, |function| {
            let left = self.lendable.get(&function).and_then(|&size| credit.checked_sub(size));
            credit = left.unwrap_or(credit);
            left.is_some()
        });
        let calls = self.calls.of_unit(&unit);
        (unit, calls)
    }
}

/// How much every unit may have to copy: the recipes, the types and a chain of alias classes.
fn common_size(module: &Module) -> usize {
    let recipes = module.symbols().iter().filter(|&&symbol| module.recipe(symbol).is_some());
    let recipes: usize = recipes.map(|&recipe| module.size_of(recipe)).sum();
    let types: usize = module.types().map(|ty| 1 + module.layout(ty).offsets.len()).sum();
    let mut depths = Vec::with_capacity(module.alias_classes().len());
    for class in module.alias_classes() {
        let parent = module.alias_class_data(class).1;
        depths.push(parent.map_or(0, |parent| 1 + depths[parent.as_u32() as usize]));
    }
    recipes + types + depths.into_iter().max().unwrap_or(0)
}

/// One definition, or several that must be compiled together: those of a recursion, which the
/// cut-off of tasks treats as one, and functions that fork with the callers that may inline them.
struct Cluster {
    members: Vec<Symbol>,
    size: usize,
}

/// The clusters, in the order of their first members.
fn clusters(module: &Module, calls: &CallGraph) -> Vec<Cluster> {
    let mut partners: FxHashMap<Symbol, Vec<Symbol>> = FxHashMap::default();
    let mut join = |a: Symbol, b: Symbol| {
        partners.entry(a).or_default().push(b);
        partners.entry(b).or_default().push(a);
    };
    for group in calls.recursive_groups() {
        group.iter().for_each(|&member| join(group[0], member));
    }
    for &(caller, callee) in calls.forking_calls() {
        join(caller, callee);
    }
    let (mut clusters, mut seen) =
        (Vec::with_capacity(module.symbols().len()), FxHashSet::default());
    let mut positions = None;
    for &symbol in module.symbols() {
        let mut members = vec![symbol];
        if partners.contains_key(&symbol) {
            members = postorder(symbol, &mut seen, |it| partners[&it].iter().copied());
            let positions: &FxHashMap<Symbol, usize> = positions
                .get_or_insert_with(|| module.symbols().iter().copied().zip(0..).collect());
            members.sort_by_key(|member| positions[member]);
        }
        if !members.is_empty() {
            let size = members.iter().map(|&member| module.size_of(member)).sum();
            clusters.push(Cluster { members, size });
        }
    }
    clusters
}

/// A function with a construct is not, as only its owner lowers that.
fn is_lendable(module: &Module, calls: &CallGraph, cluster: &Cluster) -> bool {
    let [function] = cluster.members[..] else { return false };
    let is_plain = |body| module.insts(body).all(|inst| !module[inst].op.is_construct());
    !calls.is_recursive(function)
        && cluster.size <= LARGEST_LOAN
        && module.function(function).and_then(|it| it.body).is_some_and(is_plain)
}
