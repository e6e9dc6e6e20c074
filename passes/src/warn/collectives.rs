//! What all threads of a team must meet: barriers, worksharing, and calls that surely reach one.

use omplower_ir::{Cfg, ClauseKind, Directive, Inst, Module, Op, Region, Symbol};
use rustc_hash::FxHashMap;

use super::certain::mark_unavoidable;
use crate::analysis::callee;

/// For each function that cannot return without meeting such a construct, that construct.
pub(super) struct Collectives(FxHashMap<Symbol, Inst>);

impl Collectives {
    pub fn new(module: &Module) -> Self {
        let (mut found, bodies) = (FxHashMap::default(), module.bodies());
        let is_collective = |inst: Inst| kind_of(&module[inst].op).is_some();
        if !bodies.iter().any(|&(_, body)| module.insts(body).any(is_collective)) {
            return Self(found);
        }
        let (mut pending, mut callers) = (Vec::new(), FxHashMap::<Symbol, Vec<Symbol>>::default());
        for (function, body) in bodies {
            for inst in unavoidable_insts(module, body) {
                match callee(module, inst) {
                    Some(callee) => callers.entry(callee).or_default().push(function),
                    None => pending.extend(is_collective(inst).then_some((function, inst))),
                }
            }
        }
        while let Some((function, construct)) = pending.pop() {
            found.insert(function, construct);
            let callers = callers.remove(&function).unwrap_or_default();
            pending.extend(callers.into_iter().map(|caller| (caller, construct)));
        }
        Self(found)
    }

    /// The construct that `inst` is or surely leads to, and what to call it.
    pub fn behind(&self, module: &Module, inst: Inst) -> Option<(Inst, &'static str)> {
        let construct = match callee(module, inst) {
            Some(callee) => *self.0.get(&callee)?,
            None => inst,
        };
        Some((construct, kind_of(&module[construct].op)?))
    }
}

fn kind_of(op: &Op) -> Option<&'static str> {
    const WORKSHARING: &str = "worksharing construct";
    match op {
        Op::Loop(nest) => nest.level(Directive::For).map(|_| WORKSHARING),
        Op::Construct(construct) => match construct.directive {
            Directive::Barrier => Some("barrier"),
            Directive::Single => Some(WORKSHARING),
            Directive::Scope if !construct.clauses.has(ClauseKind::Origin) => Some(WORKSHARING),
            _ => None,
        },
        _ => None,
    }
}

/// The instructions that run in every call that returns.
fn unavoidable_insts(module: &Module, body: Region) -> Vec<Inst> {
    let cfg = Cfg::new(module, body);
    let mut marks = vec![false; cfg.blocks().len()];
    let returns = |&number: &usize| {
        matches!(module.terminator(cfg.blocks()[number]), Some(Op::Return { .. }))
    };
    mark_unavoidable(&cfg, (0..marks.len()).filter(returns), &mut marks);
    let blocks = cfg.blocks().iter().zip(marks).filter(|&(_, is_marked)| is_marked);
    blocks.flat_map(|(&block, _)| module[block].insts.iter().copied()).collect()
}
