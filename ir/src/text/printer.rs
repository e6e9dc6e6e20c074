//! The printer's state: where its tokens go, and the names that it has given out.

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::implied::Place;
use super::layout::{Role, Writer};
use super::summary::Summaries;
use super::{Syntax, lex, syntax::LINE};
use crate::{AliasClass, Block, Module, Symbol, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    /// With the location of every instruction and item.
    Located,
    /// Only the structure: no names, every type spelt, and blocks in reverse postorder.
    Canonical,
    /// Without the braces of regions and what they enclose.
    Heads,
    /// For a type in a message: the first fields of a struct, and no definitions of aliases.
    Message,
}

pub(crate) struct Printer<'m> {
    pub(super) module: &'m Module,
    pub(super) style: Style,
    pub(super) out: Writer,
    /// The definitions of the aliases that `out` mentions.
    pub(super) preamble: Writer,
    pub(super) type_aliases: IndexSet<Type, FxBuildHasher>,
    pub(super) alias_classes: IndexSet<AliasClass, FxBuildHasher>,
    /// In the canonical style, the symbols that stand for their content and not for their name.
    pub(super) anonymous: IndexSet<Symbol, FxBuildHasher>,
    pub(super) summaries: Summaries,
    pub(super) values: Names<Value>,
    pub(super) labels: Names<Block>,
    /// What the current instruction implies for the operands that are still to come.
    pub(super) places: std::vec::IntoIter<Place>,
    /// The type of what the current region returns or yields.
    pub(super) exit_type: Option<Type>,
    pub(super) depth: usize,
    /// The values of the construct whose region comes next.
    pub(super) undescribed: Vec<Value>,
    role: Role,
}

impl<'m> Printer<'m> {
    pub(super) fn new(module: &'m Module, style: Style) -> Self {
        Self {
            module,
            style,
            out: Writer::default(),
            preamble: Writer::default(),
            type_aliases: IndexSet::default(),
            alias_classes: IndexSet::default(),
            anonymous: IndexSet::default(),
            summaries: Summaries::default(),
            values: Names::default(),
            labels: Names::default(),
            places: Default::default(),
            exit_type: None,
            depth: 0,
            undescribed: Vec::new(),
            role: Role::Inline,
        }
    }

    pub fn print(&mut self, item: &impl Syntax) -> &mut Self {
        item.print(self);
        self
    }

    pub fn token(&mut self, token: &str) -> &mut Self {
        self.out.token(std::mem::take(&mut self.role), token);
        self
    }

    /// Gives the next token a role.
    pub(super) fn mark(&mut self, role: Role) -> &mut Self {
        self.role = role;
        self
    }

    /// Prints a token of a template, where braces enclose lines.
    pub fn template_token(&mut self, token: &str) -> &mut Self {
        match Role::of(token) {
            Some(role) => self.mark(role).token(token),
            None if token == LINE => self.mark(Role::Line),
            None if token == "..." && !self.out.ends_with('(') => self.token(",").token(token),
            None => self.token(token),
        }
    }

    /// Prints items with commas between them.
    pub(super) fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.token(",").mark(Role::Wrap);
            }
            print(self, item);
        }
        self
    }

    /// Starts an item, whose names are its own.
    pub(super) fn forget_names(&mut self) {
        (self.values, self.labels, self.exit_type) = (Names::default(), Names::default(), None);
    }

    /// Makes what `print` prints a line of the preamble.
    pub(super) fn in_preamble(&mut self, print: impl FnOnce(&mut Self)) {
        let out = std::mem::take(&mut self.out);
        let role = std::mem::replace(&mut self.role, Role::Line);
        print(self);
        self.role = role;
        let line = std::mem::replace(&mut self.out, out);
        self.preamble.append(&line);
    }

    pub(super) fn finish(mut self) -> String {
        if !self.out.is_empty() {
            self.preamble.blank_line();
            self.preamble.append(&self.out);
        }
        self.preamble.finish()
    }
}

/// Gives the entities of one item distinct names, as near to their own as it can.
pub(super) struct Names<T> {
    given: FxHashMap<T, String>,
    taken: FxHashSet<String>,
    next_number: FxHashMap<String, usize>,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self {
            given: Default::default(),
            taken: Default::default(),
            next_number: Default::default(),
        }
    }
}

impl<T: Hash + Eq> Names<T> {
    /// The token for `entity`.
    pub fn token(&mut self, sigil: char, entity: T, own: Option<&str>) -> String {
        let token = self.given.entry(entity).or_insert_with(|| {
            let own = own.filter(|own| !own.is_empty());
            let mut name = own.unwrap_or_default().to_owned();
            while name.is_empty() || !self.taken.insert(name.clone()) {
                let number = self.next_number.entry(own.unwrap_or_default().into()).or_default();
                *number += 1;
                name = own.map_or_else(|| number.to_string(), |own| format!("{own}.{number}"));
            }
            format!("{sigil}{}", lex::spell(&name))
        });
        token.clone()
    }
}
