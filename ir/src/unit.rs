//! A share of a module's definitions, in a module of its own, so that it can be compiled apart.

use cranelift_entity::EntityRef;

use crate::copy::Copier;
use crate::symbol::Owner;
use crate::{Module, Symbol};

/// The definitions that one thread compiles, with as much of the others as they need.
///
/// It [owns](Module::owns) some symbols. Of those that they name it borrows each recipe, and the
/// header of each function or global.
#[derive(Debug)]
pub struct Unit {
    /// Passes may add definitions, and change those that it owns. They may drop only recipes, and
    /// what they have added.
    pub module: Module,
    /// What each of its first symbols is in the whole.
    pub(crate) origins: Vec<Symbol>,
    pub(crate) has_bodies: bool,
}

impl Unit {
    /// The unit of `whole` that owns `symbols`. It gets the bodies of the other functions that
    /// `lends` allows, to read.
    pub fn new(whole: &Module, symbols: &[Symbol], mut lends: impl FnMut(Symbol) -> bool) -> Self {
        let (target, files) = (whole.target.clone(), whole.files.clone());
        let mut module = Module { target, files, ..Module::new() };
        module.debug.source = whole.debug.source.clone();
        let mut copier = Copier::new(whole, &mut module);
        // What LLVM's intrinsics are called in the output depends on those that are declared.
        let intrinsics =
            whole.symbols().iter().filter(|&&it| whole[it].name().starts_with("llvm."));
        symbols.iter().chain(intrinsics).for_each(|&symbol| _ = copier.symbol(symbol));
        symbols.iter().for_each(|&symbol| copier.define(symbol));

        // The list grows as bodies are copied.
        let mut next = symbols.len();
        while let Some(&symbol) = copier.mentioned.get(next) {
            let has_body = whole.function(symbol).is_some_and(|function| function.body.is_some());
            if whole.recipe(symbol).is_some() || has_body && lends(symbol) {
                copier.define(symbol);
            } else {
                copier.declare(symbol);
            }
            let is_declaration = whole.is_declaration(symbol);
            copier.to[Symbol::new(next)].owner = Owner::Other { is_declaration };
            next += 1;
        }
        let origins = copier.mentioned;
        Self { module, origins, has_bodies: true }
    }

    /// Each symbol that came from the whole, and what it is there.
    pub fn origins(&self) -> impl Iterator<Item = (Symbol, Symbol)> {
        self.origins.iter().enumerate().map(|(index, &origin)| (Symbol::new(index), origin))
    }

    /// Frees the code, so that only the headers will be linked.
    pub fn drop_bodies(&mut self) {
        let Module { insts, blocks, regions, values, constants, value_names, .. } = Module::new();
        let rest = std::mem::take(&mut self.module);
        self.module = Module { insts, blocks, regions, values, constants, value_names, ..rest };
        self.module.debug.values = Default::default();
        self.has_bodies = false;
    }
}
