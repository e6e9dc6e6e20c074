//! Functions, globals and recipes: their names, linkage, initialisers and entry blocks.

use cranelift_entity::EntitySet;

use super::flow::Exit;
use super::names::type_name;
use super::operands::{Operands, alignment};
use super::sections::section;
use super::settings::settings;
use super::signatures::{convention, function_flags, signature};
use super::unwinding::handlers;
use super::{Check, Verifier};
use crate::{
    Automatic, Constant, Definition, Function, Global, Linkage, Linking, Module, Recipe, Region,
    Signature, Symbol, Type,
};

impl Verifier<'_, '_> {
    pub(super) fn symbols(&mut self) {
        let mut seen = EntitySet::new();
        for &symbol in self.module.symbols().iter().filter(|&&symbol| seen.insert(symbol)) {
            let data = &self.module[symbol];
            (self.report.loc, self.report.symbol, self.report.inst) =
                (data.loc, Some(symbol), None);
            self.report.check(name(self.module, symbol));
            // What a unit has borrowed is checked by its owner.
            if !self.module.owns(symbol) {
                continue;
            }
            self.function = self.module.function(symbol);
            match &data.definition {
                Definition::Function(function) => self.function(symbol, function),
                Definition::Global(global) => self.global(global),
                Definition::Recipe(recipe) => self.recipe(recipe),
                Definition::Missing => {}
            }
        }
    }

    fn function(&mut self, symbol: Symbol, function: &Function) {
        let Function { linking, flags, body, .. } = function;
        self.report.check(linkage(linking, body.is_some(), false));
        self.report.check(signature(self.module, &function.signature));
        self.report.check(function_flags(*flags));
        self.report.check(convention(&function.signature, self.target));
        self.report.check(handlers(self.module, function));
        self.report.check(automatic(function));
        if body.is_some() || self.target.is_some() {
            self.report.check(settings(function, self.target));
        }
        self.report.check(self.section(linking, body.is_some(), false));
        if let Some(body) = *body {
            let params: Vec<Type> =
                function.signature.params.iter().map(|param| param.ty).collect();
            self.report.check(entry_params(self.module, body, &params));
            self.enter_function(symbol, body);
            self.region(body, Exit::Return(function.signature.result.map(|result| result.ty)));
        }
    }

    fn global(&mut self, global: &Global) {
        let content = global.initialiser.and_then(|value| self.module.as_constant(value));
        let is_zero = matches!(content, Some(Constant::Zero | Constant::Bits(0)));
        let may_be_common = is_zero && !global.constant && !global.linking.comdat;
        self.report.check(linkage(&global.linking, global.initialiser.is_some(), may_be_common));
        let facts = global.initialiser.map(|value| self.inventory.constants.facts(value));
        let is_blank = facts.is_some_and(|facts| !facts.has_set_bits);
        self.report.check(self.section(&global.linking, global.initialiser.is_some(), is_blank));
        self.report.check(alignment(global.align));
        if let Some(Automatic { moment, .. }) = global.linking.automatic {
            self.report.add(error!(Linkage, "only a function can be a `{moment}`"));
        }
        self.report.check(self.initialiser(global));
    }

    fn section(&self, linking: &Linking, is_definition: bool, is_zero: bool) -> Check {
        let is_emitted = is_definition && linking.linkage != Some(Linkage::AvailableExternally);
        match (self.target, &linking.section) {
            (Some(target), Some(name)) if is_emitted => section(target, name, is_zero),
            _ => Ok(()),
        }
    }

    fn initialiser(&self, global: &Global) -> Check {
        let Some(value) = global.initialiser else { return Ok(()) };
        let facts = self.inventory.constants.facts(value);
        require!(
            self.module.as_constant(value).is_some()
                && !facts.is_thread_local
                && !facts.is_intrinsic,
            InvalidConstant,
            "an initialiser must be known at link time"
        );
        Operands(self.module).has_type(value, global.ty)
    }

    fn recipe(&mut self, recipe: &Recipe) {
        let Recipe { storage: _, init, copy, combine, destroy } = *recipe;
        for (step, addresses) in [(init, 2), (copy, 2), (combine, 2), (destroy, 1)] {
            if let Some(step) = step {
                self.report.check(entry_params(self.module, step, &[Type::PTR; 2][..addresses]));
                self.region(step, Exit::Yield(None));
            }
        }
    }
}

fn name(module: &Module, symbol: Symbol) -> Check {
    let data = &module[symbol];
    let name = data.name();
    require!(
        !name.is_empty() && !name.contains('\0'),
        SymbolName,
        "no linker takes the name {name:?}"
    );
    let is_declaration =
        matches!(data.definition, Definition::Function(Function { body: None, .. }));
    require!(
        is_declaration || module.intrinsic(symbol).is_none(),
        SymbolName,
        "`@{name}` is a name for one of LLVM's intrinsics, which can only be declared"
    );
    Ok(())
}

fn linkage(linking: &Linking, is_definition: bool, may_be_common: bool) -> Check {
    if let Some(linkage) = linking.linkage {
        let (suits, what) = match linkage {
            Linkage::ExternWeak => (!is_definition, "a declaration"),
            Linkage::Common => (may_be_common, "a writable global of zeros, without `comdat`"),
            _ => (is_definition, "a definition"),
        };
        require!(suits, Linkage, "`{linkage}` suits only {what}");
    }
    let is_emitted = is_definition && linking.linkage != Some(Linkage::AvailableExternally);
    require!(is_emitted || !linking.comdat, Linkage, "`comdat` needs a definition for the linker");
    require!(
        !linking.is_local() || linking.visibility.is_none(),
        Linkage,
        "a symbol that only this module can name has no visibility"
    );
    Ok(())
}

fn automatic(function: &Function) -> Check {
    let Some(Automatic { moment, priority }) = function.linking.automatic else { return Ok(()) };
    let is_emitted =
        function.body.is_some() && function.linking.linkage != Some(Linkage::AvailableExternally);
    require!(is_emitted, Linkage, "a `{moment}` needs a definition");
    let is_plain = function.signature == Signature::default();
    require!(is_plain, Linkage, "a `{moment}` takes nothing and gives nothing");
    require!(priority <= Some(u16::MAX.into()), Linkage, "a priority is at most 65535");
    Ok(())
}

/// Requires the entry block of `region` to have parameters of these types.
pub(super) fn entry_params(module: &Module, region: Region, types: &[Type]) -> Check {
    if module.params(region).iter().map(|&param| module.ty(param)).eq(types.iter().copied()) {
        return Ok(());
    }
    let names: Vec<String> = types.iter().map(|&ty| type_name(module, ty)).collect();
    let expected = if types.is_empty() { "no parameters".to_owned() } else { names.join(", ") };
    Err(error!(EntryParams, "the entry block must take {expected}"))
}

/// Requires `symbol` to be of the `kind` that `is_kind` tells, unless it is known to be missing.
pub(super) fn symbol_kind(module: &Module, symbol: Symbol, is_kind: bool, kind: &str) -> Check {
    let data = &module[symbol];
    let is_missing = matches!(data.definition, Definition::Missing);
    require!(is_kind || is_missing, SymbolKind, "`@{}` is not a {kind}", data.name());
    Ok(())
}
