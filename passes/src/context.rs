//! What a pass over the whole module is given.

use std::rc::Rc;

use omplower_ir::{Module, Target};

use crate::analysis::CallGraph;
use crate::findings::Findings;

/// The choices that decide which passes run, and what they do.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The machine to compile for.
    pub target: Target,
    /// Whether to simplify and optimise.
    pub optimise: bool,
    /// How closely the output keeps to libomp's protocols.
    pub runtime_calls: RuntimeCalls,
}

/// How closely the output keeps to libomp's protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeCalls {
    /// Every construct makes its usual calls, which OMPT tools and Archer observe.
    Plain,
    /// Like [`Self::Plain`], and ThreadSanitizer is told what Archer does not tell it.
    Sanitized,
    /// Calls are left out, or replaced by inline code, where that is faster.
    Lean,
}

pub(crate) struct Context<'s> {
    pub settings: &'s Settings,
    pub findings: Findings,
    calls: Option<Rc<CallGraph>>,
}

impl<'s> Context<'s> {
    pub fn new(settings: &'s Settings) -> Self {
        Self { settings, findings: Findings::default(), calls: None }
    }

    /// The call graph, which is kept until a pass over the module changes everything.
    pub fn calls(&mut self, module: &Module) -> Rc<CallGraph> {
        self.calls.get_or_insert_with(|| Rc::new(CallGraph::new(module))).clone()
    }

    pub fn forget_calls(&mut self) {
        self.calls = None;
    }
}
