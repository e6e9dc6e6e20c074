//! Optimises a program while its parallel structure can still be seen.
//!
//! Every transformation keeps each result that OpenMP defines, with any number of threads.

mod accumulate;
mod barriers;
mod captures;
mod cutoff;
mod dynamic;
mod enclose;
mod hoist;
mod neighbours;
mod reductions;
mod strides;
mod uniform;

use omplower_ir::{
    Code, Diagnostic, DiagnosticLevel, Directive, Inst, Loc, Module, Region, Symbol,
};

use crate::RuntimeCalls;
use crate::analysis::{Calls, Memory, construct_of, parallel_functions};

/// Optimises a normalised and simplified module, and says what it did and what kept it from more.
pub fn optimise(module: &mut Module, runtime_calls: RuntimeCalls) -> Vec<Diagnostic> {
    // Tools see synchronisation only through the runtime's calls, so these change none.
    const PLAIN: &[Pass] = &[captures::run, strides::run];
    const LEAN: &[Pass] = &[
        accumulate::run,
        hoist::run,
        neighbours::run,
        barriers::run,
        captures::run,
        dynamic::run,
        reductions::run,
        strides::run,
        uniform::run,
    ];

    let (calls, mut remarks) = (Calls::new(module), Remarks::default());
    for (symbol, body) in parallel_functions(module) {
        let mut function = Subject::new(module, &calls, symbol, body);
        for pass in if runtime_calls == RuntimeCalls::Lean { LEAN } else { PLAIN } {
            if pass(module, &function, &mut remarks) == Changed::Yes {
                module.nested_insts(body).into_iter().for_each(|inst| module.settle_inst(inst));
                function = Subject::new(module, &calls, symbol, body);
            }
        }
    }
    if runtime_calls == RuntimeCalls::Lean {
        cutoff::run(module, &calls, &mut remarks);
    }
    module.settle();
    remarks.into_diagnostics(module)
}

type Pass = fn(&mut Module, &Subject, &mut Remarks) -> Changed;

#[derive(Clone, Copy, PartialEq)]
enum Changed {
    No,
    /// Instructions were altered, moved or dropped, and all that is known of the function holds.
    InPlace,
    Yes,
}

impl From<bool> for Changed {
    fn from(changed: bool) -> Self {
        if changed { Self::Yes } else { Self::No }
    }
}

/// The function being optimised, as it was when the current pass began.
struct Subject<'c> {
    body: Region,
    memory: Memory<'c>,
    /// Each construct before those inside it, with the region that holds it.
    constructs: Vec<(Region, Inst)>,
}

impl<'c> Subject<'c> {
    fn new(module: &Module, calls: &'c Calls, symbol: Symbol, body: Region) -> Self {
        Self {
            body,
            memory: Memory::new(module, calls, symbol),
            constructs: crate::rewrite::constructs(module, body),
        }
    }

    /// Each `parallel`, with its body.
    fn teams(&self, module: &Module) -> impl Iterator<Item = (Inst, Region)> {
        self.constructs.iter().filter_map(|&(_, inst)| {
            Some((inst, construct_of(module, inst, Directive::Parallel)?.body?))
        })
    }

    /// The regions that directly hold a `parallel`.
    fn forking_regions(&self, module: &Module) -> Vec<Region> {
        let forks = self
            .constructs
            .iter()
            .filter(|&&(_, inst)| construct_of(module, inst, Directive::Parallel).is_some());
        let regions: indexmap::IndexSet<Region, rustc_hash::FxBuildHasher> =
            forks.map(|&(region, _)| region).collect();
        regions.into_iter().collect()
    }
}

/// Why a transformation does not apply, as the end of a sentence.
type Obstacle = &'static str;

/// What to tell the user, by source line.
#[derive(Default)]
struct Remarks(Vec<(Loc, &'static str, Option<Obstacle>)>);

impl Remarks {
    fn did(&mut self, loc: Loc, what: &'static str) {
        self.0.push((loc, what, None));
    }

    fn did_not(&mut self, loc: Loc, what: &'static str, obstacle: Obstacle) {
        self.0.push((loc, what, Some(obstacle)));
    }

    fn into_diagnostics(mut self, module: &Module) -> Vec<Diagnostic> {
        self.0
            .sort_by_key(|&(loc, what, obstacle)| (loc.file, loc.line, loc.column, what, obstacle));
        self.0.dedup();
        let diagnostic = |(loc, what, obstacle): (Loc, &str, Option<Obstacle>)| {
            let (code, message) = match obstacle {
                None => (Code::Optimised, what.to_owned()),
                Some(obstacle) => (Code::NotOptimised, format!("{what}: {obstacle}")),
            };
            Diagnostic::new(DiagnosticLevel::Remark, code, message).at(module.location(loc))
        };
        self.0.into_iter().map(diagnostic).collect()
    }
}
