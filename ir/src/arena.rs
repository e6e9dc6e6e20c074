//! The store behind each kind of id, which survives ids from another module.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap};

/// A [`PrimaryMap`] whose indexing never panics, so that building needs no checks.
///
/// An unknown id reads as a blank entity, and what is written to it is set aside. The verifier
/// reports both.
#[derive(Clone, Debug)]
pub(crate) struct Arena<Id: EntityRef, Data> {
    known: PrimaryMap<Id, Data>,
    blank: Data,
    stray: Option<Data>,
}

impl<Id: EntityRef, Data> Arena<Id, Data> {
    pub(crate) fn new(blank: Data) -> Self {
        Self { known: PrimaryMap::new(), blank, stray: None }
    }

    /// Whether anything has been written to an unknown id.
    pub(crate) fn has_stray(&self) -> bool {
        self.stray.is_some()
    }
}

impl<Id: EntityRef, Data> Index<Id> for Arena<Id, Data> {
    type Output = Data;

    #[inline]
    fn index(&self, id: Id) -> &Data {
        self.known.get(id).unwrap_or(&self.blank)
    }
}

impl<Id: EntityRef, Data: Clone> IndexMut<Id> for Arena<Id, Data> {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut Data {
        self.known.get_mut(id).unwrap_or_else(|| self.stray.insert(self.blank.clone()))
    }
}

impl<Id: EntityRef, Data> Deref for Arena<Id, Data> {
    type Target = PrimaryMap<Id, Data>;

    fn deref(&self) -> &Self::Target {
        &self.known
    }
}

impl<Id: EntityRef, Data> DerefMut for Arena<Id, Data> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.known
    }
}
