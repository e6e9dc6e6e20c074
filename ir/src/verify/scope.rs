//! Which values an instruction sees: dominance, the borders of regions, and `omp.target`.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::inventory::Site;
use super::names::value_name;
use super::{Check, Verifier};
use crate::{Block, Cfg, Diagnostic, Region, Value, ValueDef};

/// The regions around the current instruction, and how far the walk has come in each.
///
/// A region's *depth* is the number of those around it.
#[derive(Default)]
pub(super) struct Scope {
    frames: Vec<Frame>,
    /// The depth of each region that has been entered.
    depths: SecondaryMap<Region, u16>,
    /// Each construct's values that are in scope, and the depth of its regions.
    bound: FxHashMap<Value, usize>,
    /// The depth of the innermost target body, beyond which nothing is seen.
    pub horizon: usize,
}

struct Frame {
    region: Region,
    cfg: Option<Cfg>,
    block: Option<Block>,
    /// The current block's number in `cfg`, if it is reachable.
    number: Option<usize>,
    position: u32,
}

impl Scope {
    /// Enters `region`. Without a graph, every block counts as unreachable but the entry.
    pub fn enter(&mut self, region: Region, cfg: Option<Cfg>) {
        self.depths[region] = self.frames.len() as u16;
        self.frames.push(Frame { region, cfg, block: None, number: None, position: 0 });
    }

    pub fn enter_block(&mut self, block: Block) {
        let frame = self.frames.last_mut().expect("a region has been entered");
        frame.number = match &frame.cfg {
            Some(cfg) => cfg.number(block),
            None => frame.block.is_none().then_some(0),
        };
        (frame.block, frame.position) = (Some(block), 0);
    }

    /// Goes on to the next instruction.
    #[inline]
    pub fn advance(&mut self) {
        self.frames.last_mut().expect("a region has been entered").position += 1;
    }

    pub fn leave(&mut self) {
        self.frames.pop();
    }

    /// The depth of the regions of a construct at the current place.
    pub fn inner_depth(&self) -> usize {
        self.frames.len()
    }

    /// Brings a value of the current construct into scope.
    pub fn bind(&mut self, value: Value) {
        self.bound.insert(value, self.inner_depth());
    }

    pub fn unbind(&mut self, value: Value) {
        self.bound.remove(&value);
    }
}

impl Frame {
    /// Whether every path to the current instruction passes `position` in `block`.
    #[inline]
    fn follows(&self, block: Block, position: u32) -> bool {
        let Some(here) = self.number else { return true };
        if self.block == Some(block) {
            return position <= self.position;
        }
        let dominates =
            |cfg: &Cfg| cfg.number(block).is_some_and(|there| cfg.dominates(there, here));
        self.cfg.as_ref().is_some_and(dominates)
    }
}

impl Verifier<'_, '_> {
    /// Checks a use of `value` by the current instruction.
    #[inline]
    pub(super) fn operand(&mut self, value: Value) {
        if !self.is_earlier_in_block(value) {
            self.report.check(self.is_visible(value));
        }
        if self.directives.has_default_none() {
            self.default_none(value);
        }
    }

    /// The commonest way to be visible.
    #[inline]
    fn is_earlier_in_block(&self, value: Value) -> bool {
        let (Site::Block { block, position }, Some(here)) =
            (self.inventory.sites[value], self.scope.frames.last())
        else {
            return false;
        };
        here.block == Some(block)
            && position <= here.position
            && self.scope.horizon < self.scope.frames.len()
    }

    /// The depth of the region that defines `value`, if that is around the current instruction.
    #[inline]
    pub(super) fn depth_of(&self, value: Value) -> Option<usize> {
        match self.inventory.sites[value] {
            Site::Block { block, .. } => {
                let region = self.inventory.regions[block].expand()?;
                let depth = usize::from(self.scope.depths[region]);
                (self.scope.frames.get(depth)?.region == region).then_some(depth)
            }
            Site::Construct(_) => self.scope.bound.get(&value).copied(),
            Site::Constant | Site::Nowhere => None,
        }
    }

    #[inline]
    pub(super) fn is_visible(&self, value: Value) -> Check {
        let site = self.inventory.sites[value];
        if site == Site::Constant {
            let is_intrinsic = self.inventory.constants.facts(value).is_intrinsic;
            require!(
                !is_intrinsic,
                SymbolName,
                "an intrinsic has no address, and can only be called"
            );
            return Ok(());
        }
        match (self.depth_of(value), site) {
            (None, _) => Err(self.out_of_scope(value)),
            (Some(depth), _) if depth < self.scope.horizon => Err(self.not_captured(value)),
            (Some(depth), Site::Block { block, position })
                if !self.scope.frames[depth].follows(block, position) =>
            {
                let name = value_name(self.module, value);
                let error = error!(Dominance, "{name} is not defined on every path to this use");
                Err(self.note_definition(error, value))
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn out_of_scope(&self, value: Value) -> Diagnostic {
        let name = value_name(self.module, value);
        if self.inventory.sites[value] == Site::Nowhere {
            return error!(OutOfScope, "{name} is defined nowhere in the module");
        }
        let error = error!(OutOfScope, "{name} is used outside the region that defines it");
        self.note_definition(error, value)
    }

    #[cold]
    fn not_captured(&self, value: Value) -> Diagnostic {
        let name = value_name(self.module, value);
        let error = error!(TargetCapture, "{name} is defined outside the `omp.target`");
        self.note_definition(error, value).hint("pass it in with `map` or `capture`")
    }

    /// Adds a note at the instruction that defines `value`, if one does.
    pub(super) fn note_definition(&self, error: Diagnostic, value: Value) -> Diagnostic {
        match (self.module.def(value), self.inventory.sites[value]) {
            (ValueDef::Result(inst), _) | (_, Site::Construct(inst)) => {
                error.note(self.module.location(self.module[inst].loc), "it is defined here")
            }
            _ => error,
        }
    }
}
