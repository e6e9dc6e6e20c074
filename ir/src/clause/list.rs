//! The clauses of one directive.

use crate::{Clause, ClauseKind, Part, PartMut, Walk};

/// Names a clause and the type of its payload. See [`key`](crate::key).
pub trait Key: Copy {
    /// What the clause holds.
    type Payload: Clone;

    /// The payload, if `clause` is of this kind.
    fn view(clause: &Clause) -> Option<&Self::Payload>;
}

/// The clauses of one directive, in the order written.
///
/// A pass takes each clause that it acts on, so whatever is left at the end was not handled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Clauses(pub Vec<Clause>);

impl Clauses {
    /// Whether a clause of that kind is present.
    pub fn has(&self, kind: ClauseKind) -> bool {
        self.iter().any(|clause| clause.kind() == kind)
    }

    /// The payload of the first clause of that kind.
    pub fn get<K: Key>(&self, _key: K) -> Option<&K::Payload> {
        self.iter().find_map(K::view)
    }

    /// The payload of every clause of that kind.
    pub fn all<'a, K: Key + 'a>(&'a self, _key: K) -> impl Iterator<Item = &'a K::Payload> {
        self.iter().filter_map(K::view)
    }

    /// Removes the clauses of that kind, and gives their payloads.
    #[doc(hidden)]
    pub fn take_all<K: Key>(&mut self, _key: K) -> Vec<K::Payload> {
        let taken = self.0.extract_if(.., |clause| K::view(clause).is_some());
        taken.filter_map(|clause| K::view(&clause).cloned()).collect()
    }

    /// Removes a clause that occurs once, and gives its payload.
    #[doc(hidden)]
    pub fn take<K: Key>(&mut self, key: K) -> Option<K::Payload> {
        self.take_all(key).pop()
    }

    /// Removes the clauses of that kind, and tells whether there were any.
    #[doc(hidden)]
    pub fn take_flag(&mut self, kind: ClauseKind) -> bool {
        !self.take_kinds(&[kind]).is_empty()
    }

    /// Moves the clauses of these kinds to a list of their own.
    #[doc(hidden)]
    pub fn take_kinds(&mut self, kinds: &[ClauseKind]) -> Self {
        self.0.extract_if(.., |clause| kinds.contains(&clause.kind())).collect()
    }
}

impl std::ops::Deref for Clauses {
    type Target = Vec<Clause>;

    fn deref(&self) -> &Vec<Clause> {
        &self.0
    }
}

impl std::ops::DerefMut for Clauses {
    fn deref_mut(&mut self) -> &mut Vec<Clause> {
        &mut self.0
    }
}

impl FromIterator<Clause> for Clauses {
    fn from_iter<I: IntoIterator<Item = Clause>>(clauses: I) -> Self {
        Self(clauses.into_iter().collect())
    }
}

impl IntoIterator for Clauses {
    type Item = Clause;
    type IntoIter = std::vec::IntoIter<Clause>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Walk for Clauses {
    fn walk(&self, visit: &mut impl FnMut(Part)) {
        self.0.walk(visit);
    }
    fn walk_mut(&mut self, visit: &mut impl FnMut(PartMut<'_>)) {
        self.0.walk_mut(visit);
    }
}
