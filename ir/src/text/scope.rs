//! What each `%name` and `^label` refers to.
//!
//! A name is visible throughout the region or instruction that defines it, even before its
//! definition, and may not hide another. A label belongs to one region.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::lex::{Kind, Token};
use super::{Parsed, Parser};
use crate::{Block, Code, Diagnostic, Region, Value};

#[derive(Default)]
pub(super) struct Scopes<'s> {
    /// Each visible name with its definition, the innermost last.
    visible: IndexMap<Cow<'s, str>, (Value, Token<'s>), FxBuildHasher>,
    /// The definitions whose scope has ended.
    expired: FxHashMap<Cow<'s, str>, Token<'s>>,
    /// The uses that await a definition, in order, each with the operand that stands in for it.
    early_uses: FxHashMap<Cow<'s, str>, Vec<(Token<'s>, Value)>>,
    /// The offset in the source at which the innermost scope starts.
    start: usize,
    /// For each open region, its blocks with their first mention.
    labels: Vec<IndexMap<Cow<'s, str>, (Block, Token<'s>), FxBuildHasher>>,
}

impl<'s> Parser<'s> {
    /// Runs `parse`, after which the names that it defines are no longer visible.
    pub(super) fn in_scope<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = (self.scopes.start, self.scopes.visible.len());
        self.scopes.start = self.peek().offset;
        let parsed = parse(self);
        self.scopes.close(outer);
        parsed
    }

    pub(super) fn use_name(&mut self) -> Parsed<Value> {
        let token = self.peek();
        let name = self.name(token)?;
        if let Some(&(value, _)) = self.scopes.visible.get(&name) {
            self.bump();
            return Ok(value);
        }
        let operand = self.postpone();
        self.scopes.early_uses.entry(name).or_default().push((token, operand));
        Ok(operand)
    }

    pub(super) fn define_name(&mut self, token: Token<'s>, value: Value) -> Parsed<()> {
        let name = self.name(token)?;
        if let Some(uses) = self.scopes.early_uses.get_mut(&name) {
            while let Some((_, operand)) = uses.pop_if(|(it, _)| it.offset >= self.scopes.start) {
                self.unresolved.bind(operand, value);
            }
        }
        self.module.set_name(value, &*name);
        match self.scopes.visible.insert(name, (value, token)) {
            Some((_, first)) => {
                Err(self.redefined(token).note(self.location(first), "first defined here").into())
            }
            None => Ok(()),
        }
    }

    /// Ends an item, in which every name that is used must have been defined.
    pub(super) fn finish_names(&mut self) -> Parsed<()> {
        let Scopes { early_uses, expired, .. } = std::mem::take(&mut self.scopes);
        let first_uses = early_uses.iter().filter_map(|(name, uses)| Some((name, uses.first()?.0)));
        let Some((name, token)) = first_uses.min_by_key(|(_, token)| token.offset) else {
            return Ok(());
        };
        Err(Box::new(match expired.get(name) {
            None => self.undefined(token),
            Some(&definition) => {
                let message = format!("{token} is used outside the region that defines it");
                self.error(Code::OutOfScope, token, message)
                    .note(self.location(definition), "defined here")
                    .hint("a value leaves a region through memory: store it inside, load it after")
            }
        }))
    }

    /// The number of regions that are open.
    pub(super) fn region_depth(&self) -> usize {
        self.scopes.labels.len()
    }

    pub(super) fn open_labels(&mut self) {
        self.scopes.labels.push(IndexMap::default());
    }

    /// Parses a label, and gives its block, which is in no region before its definition.
    pub(super) fn label(&mut self) -> Parsed<Block> {
        let token = self.expect_kind(Kind::Label)?;
        let name = self.name(token)?;
        let labels = self.scopes.labels.last_mut().expect("labels stand only in regions");
        let (block, _) = labels.entry(name).or_insert_with_key(|name| {
            let block = self.module.new_block(&[]);
            self.module[block].name = Some(name.to_string().into());
            (block, token)
        });
        Ok(*block)
    }

    /// Parses a label that starts a block of `region`.
    pub(super) fn define_label(&mut self, region: Region) -> Parsed<Block> {
        let token = self.peek();
        let block = self.label()?;
        if self.module[block].placed {
            return Err(self.redefined(token).into());
        }
        self.module.place_block(region, block);
        Ok(block)
    }

    /// Ends a region, in which every label that is used must have been defined.
    pub(super) fn close_labels(&mut self) -> Parsed<()> {
        let labels = self.scopes.labels.pop().unwrap_or_default();
        let Some(&(_, token)) = labels.values().find(|(block, _)| !self.module[*block].placed)
        else {
            return Ok(());
        };
        let message = format!("this region has no block {token}");
        let error = self.error(Code::UndefinedName, token, message);
        Err(error.hint("a branch cannot enter or leave a region").into())
    }

    pub(super) fn undefined(&self, name: Token<'s>) -> Diagnostic {
        self.error(Code::UndefinedName, name, format!("{name} is not defined"))
    }

    pub(super) fn redefined(&self, name: Token<'s>) -> Diagnostic {
        self.error(Code::DuplicateName, name, format!("{name} is already defined"))
    }
}

impl Scopes<'_> {
    fn close(&mut self, (outer_start, outer_names): (usize, usize)) {
        self.start = outer_start;
        while self.visible.len() > outer_names
            && let Some((name, (_, token))) = self.visible.pop()
        {
            self.expired.insert(name, token);
        }
    }
}
