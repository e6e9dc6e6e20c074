//! A summary of what some instructions write and do.

use omplower_ir::{Effects, Inst, Module};
use rustc_hash::FxHashSet;

use super::{Memory, MemoryAccess, Root};

/// A footprint with more distinct escaped places than this counts as writing all of them.
const MOST_PLACES: usize = 96;
/// One that would absorb more private objects counts as writing everything.
const MOST_ABSORBED: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Footprint {
    pub effects: Effects,
    /// Objects that only visible accesses reach.
    private: FxHashSet<Root>,
    writes_everything: bool,
    escaped: Vec<MemoryAccess>,
}

impl Footprint {
    pub fn add(&mut self, module: &Module, memory: &Memory, inst: Inst) {
        let effects = memory.accesses(module, inst, |access| self.add_access(memory, access));
        self.effects |= effects;
    }

    /// Adds all that `other` writes and does.
    pub fn absorb(&mut self, memory: &Memory, other: &Self) {
        self.effects |= other.effects;
        self.writes_everything |= other.writes_everything || other.private.len() > MOST_ABSORBED;
        if !self.writes_everything {
            self.private.extend(&other.private);
        }
        other.escaped.iter().for_each(|&access| self.add_access(memory, access));
    }

    pub fn add_access(&mut self, memory: &Memory, access: MemoryAccess) {
        if !access.writes {
            return;
        }
        let place = MemoryAccess { exact: None, ..access };
        if !memory.escapes(place.root) {
            self.private.insert(place.root);
        } else if self.escaped.len() >= MOST_PLACES {
            self.escaped[0] = MemoryAccess::anywhere_in(Root::Unknown, true);
        } else if !self.escaped.contains(&place) {
            self.escaped.push(place);
        }
    }

    /// Forgets all but the writes to known objects, and takes it that nothing else overlaps those.
    pub fn keep_visible_writes(&mut self) {
        let roots = self.escaped.drain(..).map(|written| written.root);
        self.private.extend(roots.filter(|root| !matches!(root, Root::AnyHeap | Root::Unknown)));
        self.effects = Effects::empty();
    }

    /// Whether what `read` reads is the same whenever the instructions read it.
    ///
    /// Other threads may write it too, but without a race only if the instructions synchronise.
    pub fn keeps(&self, module: &Module, memory: &Memory, read: &MemoryAccess) -> bool {
        !self.effects.contains(Effects::ORDERS) && !self.may_write(module, memory, read)
    }

    /// Whether the instructions may write what `access` covers.
    pub fn may_write(&self, module: &Module, memory: &Memory, access: &MemoryAccess) -> bool {
        let is_constant = matches!(access.root, Root::Global(global) if module.global(global).is_some_and(|it| it.constant));
        let is_written =
            || self.escaped.iter().any(|written| memory.may_alias(module, written, access));
        self.private.contains(&access.root)
            || !is_constant && (self.writes_everything || is_written())
    }
}
