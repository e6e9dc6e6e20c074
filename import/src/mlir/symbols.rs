//! The module and the symbols at its top level, which may be used before they are defined.

use std::borrow::Cow;

use omplower_ir::{Code, Definition, Module, Symbol, Target};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result, excerpt};
use crate::mlir::ignored::is_ignored_operation;
use crate::mlir::importer::{Importer, unknown};
use crate::syntax::{Attr, Operation};

/// The operation that defines each name.
pub type Symbols<'a> = FxHashMap<Cow<'a, str>, &'a Operation<'a>>;

impl<'a> Importer<'a> {
    /// Converts the whole file.
    pub fn import(mut self) -> Result<Module> {
        let module = &self.file.module;
        let members = self.consume(module, |this| this.module_header(module))?;
        let members = || members.iter().filter(|op| !is_ignored_operation(op.name));
        for op in members() {
            if let Some(name) = op.read("sym_name", Attr::string)?
                && let Some(_) = self.symbols.insert(name.clone(), op)
            {
                return Err(Error::new(
                    Code::DuplicateName,
                    op.name,
                    format!("`@{name}` is defined twice"),
                ));
            }
        }
        // Functions come last, since they use what the other dialects declare.
        let is_llvm = |op: &&Operation<'_>| op.name.starts_with("llvm.");
        for op in members().filter(|op| !is_llvm(op)).chain(members().filter(is_llvm)) {
            if !is_declaration(op) {
                self.consume(op, |this| this.definition(op))?;
            }
        }
        Ok(self.module)
    }

    fn module_header(&mut self, op: &'a Operation<'a>) -> Result<&'a [Operation<'a>]> {
        if op.name != "builtin.module" {
            return Err(op.malformed("must stand in a `builtin.module`"));
        }

        op.only("omp.is_gpu", "false")?;
        op.only("omp.is_target_device", "false")?;
        if let Some(triple) = op.get("llvm.target_triple") {
            let target = triple.string()?.parse::<Target>();
            let located = |error: omplower_ir::Diagnostic| {
                Error::new(error.code, triple.text(), error.message)
            };
            self.module.target = Some(target.map_err(located)?);
        }
        let [body] = op.exact_regions()?;
        body.straight_line().ok_or_else(|| op.malformed("has one block"))
    }

    fn definition(&mut self, op: &'a Operation<'a>) -> Result<()> {
        match op.name.split_once('.') {
            Some(("llvm", name)) => self.llvm_definition(name, op),
            Some(("omp", name)) => self.omp_definition(name, op),
            // These are read where they are used.
            Some(("acc", name)) if name == "routine" || name.ends_with(".recipe") => {
                op.entries.iter().for_each(|entry| entry.consumed.set(true));
                Ok(())
            }
            _ => Err(unknown(op)),
        }
    }

    /// The operation that defines the symbol to which `reference` refers.
    pub fn definer(&self, reference: Attr<'a>) -> Result<&'a Operation<'a>> {
        let found = self.symbols.get(&reference.symbol()?).copied();
        let message = || format!("`{}` is not defined", excerpt(reference.text()));
        found.ok_or_else(|| Error::new(Code::UndefinedName, reference.text(), message()))
    }

    /// The function or global to which `reference` refers.
    pub fn symbol(&mut self, reference: Attr<'a>) -> Result<Symbol> {
        let op = self.definer(reference)?;
        if !matches!(op.name, "llvm.func" | "llvm.mlir.global") {
            return Err(reference.expected("a function or global"));
        }
        let symbol = self.module.symbol(&reference.symbol()?);
        self.use_symbol(symbol, op).map(|()| symbol)
    }

    /// Converts the declaration `op` on the first use of its `symbol`: most of flang's have none.
    fn use_symbol(&mut self, symbol: Symbol, op: &'a Operation<'a>) -> Result<()> {
        match self.module[symbol].definition {
            Definition::Missing if is_declaration(op) => {
                self.consume(op, |this| this.definition(op))?
            }
            Definition::Missing if op.name == "llvm.func" => {
                // A call takes its type from the function, whose body can wait.
                self.module[symbol].definition = Definition::Function(self.function_header(op)?);
            }
            _ => {}
        }
        Ok(())
    }

    /// A symbol that conversion itself needs. Unless the input has it too, `declare` describes it.
    pub fn external(&mut self, name: &str, declare: impl FnOnce() -> Definition) -> Result<Symbol> {
        let symbol = self.module.symbol(name);
        if let Some(&op) = self.symbols.get(name) {
            self.use_symbol(symbol, op)?;
        } else if let Definition::Missing = self.module[symbol].definition {
            self.module.define(symbol, self.cursor.loc, declare());
        }
        Ok(symbol)
    }

    /// The symbol that `op` defines.
    pub fn own_symbol(&mut self, op: &Operation<'a>) -> Result<Symbol> {
        Ok(self.module.symbol(&op.require("sym_name")?.string()?))
    }

    /// A new symbol named after `stem`, unlike any in the input.
    pub fn fresh_symbol(&mut self, stem: &str) -> Symbol {
        loop {
            let symbol = self.module.fresh_symbol(stem);
            if !self.symbols.contains_key(self.module[symbol].name()) {
                return symbol;
            }
        }
    }
}

fn is_declaration(op: &Operation<'_>) -> bool {
    let has_body = op.regions.iter().any(|region| !region.is_absent());
    match op.name {
        "llvm.func" => !has_body,
        "llvm.mlir.global" => {
            !has_body && op.get("value").is_none() && crate::mlir::llvm::is_external(op)
        }
        _ => false,
    }
}
