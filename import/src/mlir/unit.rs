//! What all functions of a file share. Its symbols may be used before they are defined.

use std::borrow::Cow;

use omplower_ir::{Code, Definition, Loc, Module, Operator, Storage, Symbol};
use rustc_hash::FxHashMap;

use super::debug::DebugInfo;
use super::declarations::{self, is_declaration};
use super::facts::Facts;
use super::ignored::{is_ignored_attribute, is_of_another_dialect};
use super::locations::Locations;
use super::types::{OwnType, Types};
use crate::error::{Error, Result, excerpt};
use crate::syntax::{Attr, File, Operation};

/// What a producer's own dialect leaves behind among the three that we read.
#[derive(Clone, Copy)]
pub struct Vocabulary {
    /// Whether an attribute is one that the producer reads itself, or knows to have no effect.
    pub owns_attribute: fn(&str) -> bool,
    pub own_type: OwnType,
    /// The attribute that holds the name of a parameter in the source.
    pub parameter_name: Option<&'static str>,
}

impl Vocabulary {
    pub const NONE: Self =
        Self { owns_attribute: is_of_another_dialect, own_type: |_, _| None, parameter_name: None };
}

/// How the clauses that name a privatizer, reduction or recipe make their copies.
#[derive(Clone, Copy)]
pub struct Copier {
    pub storage: Storage,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Private,
    Firstprivate,
    /// With the operator that it applies, unless it has a recipe.
    Reduction(Option<Operator>),
}

pub struct Unit<'a> {
    pub file: &'a File<'a>,
    pub vocabulary: Vocabulary,
    pub types: Types<'a>,
    pub locations: Locations<'a>,
    pub facts: Facts<'a>,
    pub debug_info: DebugInfo<'a>,
    pub copiers: FxHashMap<Cow<'a, str>, Copier>,
    /// How many members initialisers have been given so far.
    pub listed_members: u64,
    definers: FxHashMap<Cow<'a, str>, &'a Operation<'a>>,
}

impl<'a> Unit<'a> {
    /// `input` is the place of operations that name no other.
    pub fn new(file: &'a File<'a>, input: omplower_ir::File, vocabulary: Vocabulary) -> Self {
        Self {
            file,
            vocabulary,
            types: Types::new(vocabulary.own_type),
            locations: Locations::new(file, input),
            facts: Facts::new(file),
            debug_info: DebugInfo::new(file),
            copiers: FxHashMap::default(),
            listed_members: 0,
            definers: FxHashMap::default(),
        }
    }

    /// Checks that the conversion of `op` left no attribute unread, and locates any error.
    pub fn conclude<T>(
        &mut self,
        module: &mut Module,
        op: &Operation<'a>,
        converted: Result<T>,
    ) -> Result<T> {
        let is_known = |key| is_ignored_attribute(key) || (self.vocabulary.owns_attribute)(key);
        let unread = op.entries.iter().find(|it| !it.consumed.get() && !is_known(it.key));
        let error = match (converted, unread) {
            (Ok(converted), None) => return Ok(converted),
            (Err(error), _) => error,
            (Ok(_), Some(entry)) => {
                let message = format!("unsupported attribute `{}` on `{}`", entry.key, op.name);
                Error::unsupported(entry.key, message)
            }
        };
        let loc = self.locations.of(module, op);
        Err(error.within(module.location(loc)))
    }

    /// Notes the symbol that the top-level `op` defines, if any.
    pub fn announce(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let Some(name) = op.read("sym_name", Attr::string)? else { return Ok(()) };
        match self.definers.insert(name.clone(), op) {
            None => Ok(()),
            Some(_) => {
                Err(Error::new(Code::DuplicateName, op.name, format!("`@{name}` is defined twice")))
            }
        }
    }

    /// The operation that defines the symbol `name`.
    pub fn find_definer(&self, name: &str) -> Option<&'a Operation<'a>> {
        self.definers.get(name).copied()
    }

    /// The operation that defines the symbol to which `reference` refers.
    pub fn definer(&self, reference: Attr<'a>) -> Result<&'a Operation<'a>> {
        self.find_definer(&reference.symbol()?).ok_or_else(|| {
            let message = format!("`{}` is not defined", excerpt(reference.text()));
            Error::new(Code::UndefinedName, reference.text(), message)
        })
    }

    /// The function or global to which `reference` refers.
    pub fn symbol(&mut self, module: &mut Module, reference: Attr<'a>) -> Result<Symbol> {
        let op = self.definer(reference)?;
        if !matches!(op.name, "llvm.func" | "llvm.mlir.global") {
            return Err(reference.expected("a function or global"));
        }
        let symbol = module.symbol(&reference.symbol()?);
        self.use_symbol(module, symbol, op)?;
        Ok(symbol)
    }

    /// A symbol that conversion itself needs. Unless the input has it too, `declare` describes it.
    pub fn external(
        &mut self,
        module: &mut Module,
        name: &str,
        declare: impl FnOnce() -> Definition,
    ) -> Result<Symbol> {
        let symbol = module.symbol(name);
        if let Some(op) = self.find_definer(name) {
            self.use_symbol(module, symbol, op)?;
        } else if let Definition::Missing = module[symbol].definition {
            module.define(symbol, Loc::default(), declare());
        }
        Ok(symbol)
    }

    /// A new symbol named after `stem`, unlike any in the input.
    pub fn fresh_symbol(&self, module: &mut Module, stem: &str) -> Symbol {
        loop {
            let symbol = module.fresh_symbol(stem);
            if self.find_definer(module[symbol].name()).is_none() {
                return symbol;
            }
        }
    }

    /// What the function or global `op` is, but for its body or initialiser.
    pub fn header(&mut self, module: &mut Module, op: &Operation<'a>) -> Result<Definition> {
        let mut reader = self.declarations(module);
        if op.name == "llvm.func" {
            reader.function(op).map(Definition::Function)
        } else {
            reader.global(op).map(Definition::Global)
        }
    }

    pub fn declarations<'r>(&'r mut self, module: &'r mut Module) -> declarations::Reader<'r, 'a> {
        let owns_attribute = self.vocabulary.owns_attribute;
        declarations::Reader { module, types: &mut self.types, owns_attribute }
    }

    /// Converts a declaration on the first use of its `symbol`, since most have none.
    fn use_symbol(
        &mut self,
        module: &mut Module,
        symbol: Symbol,
        op: &Operation<'a>,
    ) -> Result<()> {
        if !matches!(module[symbol].definition, Definition::Missing) {
            return Ok(());
        }
        if is_declaration(op) {
            let header = self.header(module, op);
            let header = self.conclude(module, op, header)?;
            let loc = self.locations.of(module, op);
            module.define(symbol, loc, header);
        } else if op.name == "llvm.func" {
            // A call takes its type from the function, whose body can wait.
            module[symbol].definition = self.header(module, op)?;
        }
        Ok(())
    }
}
