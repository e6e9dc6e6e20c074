//! Links the [`Unit`]s of a module into one module again.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::copy::Copier;
use crate::debug::DebugInfo;
use crate::symbol::{Naming, Owner};
use crate::{Definition, Module, Symbol, Unit};

/// Puts the units of a module together. The result depends only on them and on their order.
#[derive(Debug)]
pub struct Linker {
    linked: Module,
    /// By its stem, each symbol that units have generated to share.
    shared: FxHashMap<String, Symbol>,
}

/// A unit needs something of the runtime's under a name that the program uses for something else.
/// That must be renamed everywhere, so the module cannot be divided.
#[derive(Debug)]
pub struct Clash;

/// What has become of each symbol of a unit. The default is for a module that was not divided.
#[derive(Debug, Default)]
pub struct Placement(SecondaryMap<Symbol, Option<Resolution>>);

#[derive(Clone, Copy, Debug)]
enum Resolution {
    /// The unit defines this symbol of the linked module.
    Defines(Symbol),
    /// It stands for this one, which another unit defines.
    Refers(Symbol),
}

impl Placement {
    /// What `symbol` is in the linked module.
    pub fn linked(&self, symbol: Symbol) -> Symbol {
        match self.0[symbol] {
            Some(Resolution::Defines(linked) | Resolution::Refers(linked)) => linked,
            None => symbol,
        }
    }

    /// Whether the unit's definition of `symbol` is the one that counts.
    pub fn defines(&self, symbol: Symbol) -> bool {
        !matches!(self.0[symbol], Some(Resolution::Refers(_)))
    }
}

impl Linker {
    /// Starts with the names and headers of `whole`, whose symbols keep their ids.
    pub fn new(whole: &Module) -> Self {
        let mut symbols = whole.symbols.clone();
        for data in symbols.values_mut() {
            data.definition = data.definition.header();
        }
        let linked = Module {
            target: whole.target.clone(),
            types: whole.types.clone(),
            files: whole.files.clone(),
            symbols,
            symbols_by_name: whole.symbols_by_name.clone(),
            last_suffix: whole.last_suffix.clone(),
            debug: DebugInfo { source: whole.debug.source.clone(), ..DebugInfo::default() },
            ..Module::new()
        };
        Self { linked, shared: FxHashMap::default() }
    }

    /// Appends the definitions that `unit` owns, and those that passes have added to it.
    pub fn add(&mut self, mut unit: Unit) -> Result<Placement, Clash> {
        let mut placement = Placement::default();
        for &symbol in unit.module.symbols() {
            placement.0[symbol] = Some(self.resolve(&unit, symbol)?);
        }
        if unit.has_bodies {
            self.state_signatures(&mut unit, &placement);
        }

        let symbols = unit.module.symbols().iter().copied();
        let mut copier = Copier::new(&unit.module, &mut self.linked);
        for symbol in symbols.clone() {
            copier.symbols[symbol] = placement.linked(symbol).into();
        }
        for symbol in symbols.filter(|&symbol| placement.defines(symbol)) {
            if unit.has_bodies {
                copier.define(symbol);
            } else {
                copier.declare(symbol);
                let is_declaration = unit.module.is_declaration(symbol);
                copier.to[placement.linked(symbol)].owner = Owner::Other { is_declaration };
            }
        }
        Ok(placement)
    }

    /// The units so far, and the headers of the others.
    pub fn linked(&self) -> &Module {
        &self.linked
    }

    /// The module, once it has every unit.
    pub fn finish(self) -> Module {
        self.linked
    }

    fn resolve(&mut self, unit: &Unit, symbol: Symbol) -> Result<Resolution, Clash> {
        let data = &unit.module[symbol];
        Ok(match (unit.origins.get(symbol.index()), data.naming) {
            (Some(&origin), _) if data.owner == Owner::This => Resolution::Defines(origin),
            (Some(&origin), _) => Resolution::Refers(origin),
            (None, Naming::Fresh { stem, is_shared }) => {
                self.resolve_fresh(&data.name[..stem], is_shared)
            }
            (None, Naming::Exact) => self.resolve_exact(&unit.module, symbol)?,
        })
    }

    fn resolve_fresh(&mut self, stem: &str, is_shared: bool) -> Resolution {
        if is_shared && let Some(&first) = self.shared.get(stem) {
            return Resolution::Refers(first);
        }
        let fresh = self.linked.fresh_symbol(stem);
        if is_shared {
            self.shared.insert(stem.to_owned(), fresh);
        }
        Resolution::Defines(fresh)
    }

    /// Resolves what the unit needs of the runtime's, by its name.
    fn resolve_exact(&mut self, unit: &Module, symbol: Symbol) -> Result<Resolution, Clash> {
        let name = unit[symbol].name();
        let Some(namesake) = self.linked.find_symbol(name) else {
            return Ok(Resolution::Defines(self.linked.symbol(name)));
        };
        let is_same = match (&unit[symbol].definition, &self.linked[namesake].definition) {
            (Definition::Function(_), Definition::Function(other)) => !other.linking.is_local(),
            (Definition::Global(own), Definition::Global(other)) if own.initialiser.is_some() => {
                own.linking == other.linking
                    && unit.layout(own.ty).size == self.linked.layout(other.ty).size
            }
            (Definition::Global(_), Definition::Global(other)) => !other.linking.is_local(),
            _ => false,
        };
        if is_same { Ok(Resolution::Refers(namesake)) } else { Err(Clash) }
    }

    /// Gives a call its own signature if the whole declares the callee otherwise than passes have.
    fn state_signatures(&mut self, unit: &mut Unit, placement: &Placement) {
        let mut redeclared = FxHashSet::default();
        for &symbol in unit.module.symbols() {
            if let Some(Resolution::Refers(linked)) = placement.0[symbol]
                && symbol.index() >= unit.origins.len()
                && let Some(function) = unit.module.function(symbol)
            {
                let mut signature = function.signature.clone();
                Copier::new(&unit.module, &mut self.linked).rename(&mut signature);
                if self.linked.function(linked).is_some_and(|it| it.signature != signature) {
                    redeclared.insert(symbol);
                }
            }
        }
        if redeclared.is_empty() {
            return;
        }
        let module = &mut unit.module;
        for inst in module.insts.keys() {
            if let Some(call) = module[inst].op.call()
                && module.as_symbol(call.callee).is_some_and(|it| redeclared.contains(&it))
                && let signature = module.call_signature(call).cloned()
                && let Some(call) = module[inst].op.call_mut()
            {
                call.signature = signature;
            }
        }
    }
}
