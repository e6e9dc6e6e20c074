//! Loops: their bounds, their stacks of levels, and the clauses that depend on both.

use rustc_hash::FxHashMap;

use super::Directed;
use crate::limits::NON_RECTANGULAR_DEPTH;
use crate::verify::operands::Operands;
use crate::verify::{Check, Verifier};
use crate::{
    ClauseKind, Dimension, Directive, Loop, Module, Monotonicity, Op, ReductionModifier, Region,
    Terms, Type, Value, Walk, key,
};

/// A loop's levels are those of one row, or some of them, in that order.
const STACKS: &[&[Directive]] = {
    use Directive::*;
    &[&[Distribute, For, Simd], &[Taskloop, Simd], &[Loop], &[Canonical], &[AccLoop]]
};

/// The clauses that reshape the nest, and so stand on its first level.
const RESHAPING: [ClauseKind; 4] =
    [ClauseKind::Collapse, ClauseKind::Tile, ClauseKind::Unroll, ClauseKind::Rows];

pub(super) fn stack(levels: &[Directed<'_>]) -> Check {
    let follows = |row: &&[Directive]| {
        let mut row = row.iter();
        levels.iter().all(|level| row.any(|&directive| directive == level.directive))
    };
    if levels.is_empty() || !STACKS.iter().any(follows) {
        return Err(error!(LoopLevels, "these levels do not make a loop").hint(
            "the order is `omp.distribute`, `omp.for`, `omp.simd`, or `omp.taskloop`, `omp.simd`",
        ));
    }
    Ok(())
}

impl Verifier<'_, '_> {
    pub(super) fn dimensions(&mut self, dimensions: &[Dimension]) {
        if dimensions.is_empty() {
            self.report.add(error!(LoopBounds, "a loop needs an index"));
        }
        let depths: FxHashMap<Value, usize> =
            dimensions.iter().map(|it| it.index.0).zip(0..).collect();
        for (depth, dimension) in dimensions.iter().enumerate() {
            let Dimension { start, start_terms, end, end_terms, step, .. } = *dimension;
            let mut invariants = Vec::from_iter(step);
            for (value, terms) in [(start, start_terms), (end, end_terms)] {
                terms.each_use(|term| invariants.push(term));
                if depths.get(&value).is_none_or(|&outer| outer >= depth) {
                    invariants.push(value);
                    if terms != Terms::default() {
                        self.report.add(error!(
                            LoopBounds,
                            "only an outer index can have `*` or `+` in a bound"
                        ));
                    }
                }
            }
            for value in invariants {
                if depths.contains_key(&value) {
                    self.report.add(
                        error!(LoopBounds, "this index cannot stand here in its own nest")
                            .hint("a bound can be `%outer * factor + offset`, and a step is fixed"),
                    );
                } else {
                    self.operand(value);
                }
            }
            self.report.check(self.dimension(dimension));
        }
    }

    fn dimension(&self, dimension: &Dimension) -> Check {
        let Dimension { index, step, .. } = *dimension;
        let (operands, ty) = (Operands(self.module), self.module.ty(index.0));
        operands.is(index.0, ty.is_int() && ty != Type::I1, "an integer of 8 bits or more")?;
        let mut values = Vec::new();
        dimension.each_use(|value| values.push(value));
        values.into_iter().try_for_each(|value| operands.has_type(value, ty))?;
        let step = step.and_then(|step| self.module.as_int(step));
        require!(step != Some(0), LoopBounds, "the step is zero");
        Ok(())
    }

    pub(super) fn loop_clauses(&mut self, nest: &Loop, levels: &[Directed<'_>]) {
        for level in levels {
            self.report.check(depths(level, nest.dimensions.len()));
            self.report.check(ordered(level, levels));
            self.report.check(lanes(level));
            self.report.check(modifiers(level, levels));
        }
        self.report.check(reshaping(nest, levels));
        self.report.check(non_rectangular(self.module, nest, levels));
        self.report.check(scan(nest, levels));
    }

    /// Checks the `body` of an `omp.sections`.
    pub(super) fn sections(&mut self, body: Region) {
        let (module, owner) = (self.module, self.report.loc);
        let is_allowed = |op: &Op| match op {
            Op::Construct(construct) => construct.directive == Directive::Section,
            // A wrong exit is reported as such.
            _ => op.is_region_exit(),
        };
        if let Some(stranger) = module.insts(body).find(|&inst| !is_allowed(&module[inst].op)) {
            self.report.loc = module[stranger].loc;
            let error = error!(Sections, "`omp.sections` may hold only `omp.section`s");
            self.report.add(error.note(module.location(owner), "inside this `omp.sections`"));
            self.report.loc = owner;
        } else if module[body].blocks.len() > 1 {
            self.report.add(error!(Sections, "the body of `omp.sections` must be one block"));
        }
    }
}

fn depths(level: &Directed<'_>, dimensions: usize) -> Check {
    let collapsed = level.firsts.get(key::Collapse).map(|&depth| ("collapse", depth as usize));
    let tiled = level.firsts.get(key::Tile).map(|sizes| ("tile", sizes.len()));
    for (word, depth) in collapsed.into_iter().chain(tiled) {
        let fits = (1..=dimensions).contains(&depth);
        require!(fits, LoopDepth, "`{word}` covers {depth} dimension(s) of {dimensions}");
    }
    if let Some(&Some(depth)) = level.firsts.get(key::Ordered) {
        let fits = depth as usize == dimensions;
        require!(fits, LoopDepth, "`ordered` covers {depth} dimension(s) of {dimensions}");
    }
    Ok(())
}

fn ordered(level: &Directed<'_>, levels: &[Directed<'_>]) -> Check {
    let Some(depth) = level.firsts.get(key::Ordered) else { return Ok(()) };
    let monotonicity = level.firsts.get(key::Schedule).and_then(|schedule| schedule.monotonicity);
    let is_monotonic = monotonicity != Some(Monotonicity::Nonmonotonic);
    require!(is_monotonic, ClauseConflict, "`nonmonotonic` excludes `ordered`");
    let is_distributed = has_level(levels, Directive::Distribute);
    require!(!is_distributed, ClauseConflict, "`omp.distribute` excludes `ordered`");
    require!(
        depth.is_none() || !level.has(ClauseKind::Linear) && !has_level(levels, Directive::Simd),
        ClauseConflict,
        "`ordered` with a depth excludes `linear` and `omp.simd`"
    );
    Ok(())
}

fn lanes(level: &Directed<'_>) -> Check {
    if let (Some(lanes), Some(safe)) =
        (level.firsts.get(key::Simdlen), level.firsts.get(key::Safelen))
    {
        require!(lanes <= safe, ClauseValue, "`simdlen({lanes})` exceeds `safelen({safe})`");
    }
    Ok(())
}

fn modifiers(level: &Directed<'_>, levels: &[Directed<'_>]) -> Check {
    if level.clauses.all(key::Lastprivate).any(|copy| copy.conditional) {
        let apart = [Directive::Distribute, Directive::Taskloop];
        if let Some(apart) = apart.into_iter().find(|&directive| has_level(levels, directive)) {
            return Err(error!(Modifier, "`{apart}` excludes a `conditional` lastprivate"));
        }
    }
    require!(
        level.directive != Directive::For
            || !has_reduction(level, ReductionModifier::Task)
            || !has_level(levels, Directive::Simd),
        Modifier,
        "no task can take part in a reduction of `omp.simd`"
    );
    Ok(())
}

fn reshaping(nest: &Loop, levels: &[Directed<'_>]) -> Check {
    for kind in RESHAPING {
        let is_misplaced = has_clause(&levels[1..], kind);
        require!(!is_misplaced, LoopLevels, "`{kind}` belongs on the loop's first level");
    }
    if levels[0].has(ClauseKind::Rows) {
        let follows_iterations = [ClauseKind::Ordered, ClauseKind::Tile]
            .into_iter()
            .any(|kind| has_clause(levels, kind))
            || levels
                .iter()
                .any(|level| level.clauses.all(key::Lastprivate).any(|copy| copy.conditional))
            || nest.scan.is_some();
        require!(
            !follows_iterations,
            ClauseConflict,
            "`rows` excludes `ordered`, `tile`, a scan and a conditional `lastprivate`"
        );
    }
    for kind in
        [ClauseKind::Tile, ClauseKind::Unroll].into_iter().filter(|&kind| levels[0].has(kind))
    {
        let counts_iterations = has_clause(levels, ClauseKind::Linear)
            || has_clause(levels, ClauseKind::Ordered)
            || nest.scan.is_some();
        require!(
            !counts_iterations,
            ClauseConflict,
            "`{kind}` excludes `linear`, `ordered` and `scan`"
        );
    }
    Ok(())
}

fn non_rectangular(module: &Module, nest: &Loop, levels: &[Directed<'_>]) -> Check {
    if nest.is_rectangular() {
        return Ok(());
    }
    let what = "a nest whose bounds use its own indices";
    let hint = "make the inner dimension a loop in the body";
    if levels[0].directive == Directive::AccLoop {
        return Err(error!(LoopBounds, "`acc.loop` cannot share {what}").hint(hint));
    }
    let is_doacross =
        levels.iter().any(|level| matches!(level.firsts.get(key::Ordered), Some(Some(_))));
    require!(!is_doacross, ClauseConflict, "{what} takes no `ordered` with a depth");
    for kind in [ClauseKind::Tile, ClauseKind::Unroll, ClauseKind::Rows, ClauseKind::MayFork] {
        require!(!levels[0].has(kind), ClauseConflict, "{what} takes no `{kind}`");
    }
    require!(
        nest.dimensions.len() <= NON_RECTANGULAR_DEPTH,
        Limit,
        "{what} has at most {NON_RECTANGULAR_DEPTH} dimensions"
    );
    let depth = levels[0].firsts.get(key::Collapse).map(|&depth| depth as usize);
    let is_whole = depth.is_none_or(|depth| depth == nest.dimensions.len());
    require!(is_whole || nest.scan.is_none(), Scan, "{what} scans only over all its dimensions");
    let are_words = nest.dimensions.iter().all(|it| module.ty(it.index.0) != Type::I128);
    require!(are_words, LoopBounds, "{what} has indices of at most 64 bits");
    Ok(())
}

fn scan(nest: &Loop, levels: &[Directed<'_>]) -> Check {
    let is_inscan = levels.iter().any(|level| has_reduction(level, ReductionModifier::Inscan));
    if nest.scan.is_none() {
        require!(!is_inscan, Scan, "an `inscan` reduction needs a `scan` phase");
        return Ok(());
    }
    require!(is_inscan, Scan, "a `scan` phase needs an `inscan` reduction");
    for Directed { directive, .. } in levels {
        require!(
            matches!(directive, Directive::For | Directive::Simd),
            Scan,
            "`{directive}` cannot scan"
        );
    }
    for kind in [ClauseKind::Schedule, ClauseKind::Ordered] {
        require!(!has_clause(levels, kind), Scan, "a loop that scans takes no `{kind}`");
    }
    Ok(())
}

/// Requires a directive that is not a loop to have no `inscan` reduction.
pub(super) fn no_scan(directed: &Directed<'_>) -> Check {
    let is_inscan = has_reduction(directed, ReductionModifier::Inscan);
    require!(!is_inscan, Scan, "only a loop can have an `inscan` reduction");
    Ok(())
}

pub(super) fn has_level(levels: &[Directed<'_>], directive: Directive) -> bool {
    levels.iter().any(|level| level.directive == directive)
}

fn has_clause(levels: &[Directed<'_>], kind: ClauseKind) -> bool {
    levels.iter().any(|level| level.has(kind))
}

fn has_reduction(directed: &Directed<'_>, modifier: ReductionModifier) -> bool {
    directed.clauses.all(key::Reduction).any(|reduction| reduction.modifier == Some(modifier))
}
