//! The first walk: ids resolve, everything has one owner, and nothing exceeds a limit.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::constants::Constants;
use super::names::value_name;
use super::types::Types;
use super::{Check, Report};
use crate::limits::REGION_DEPTH;
use crate::{
    AliasClass, Block, Code, Definition, Inst, InstData, Loc, Module, Op, Part, Region, Symbol,
    Target, Value, ValueDef, Walk,
};

/// Where everything that the module's symbols reach is defined.
pub(super) struct Inventory {
    pub sites: SecondaryMap<Value, Site>,
    pub regions: SecondaryMap<Block, PackedOption<Region>>,
    pub types: Types,
    pub constants: Constants,
    /// The globals that an `omp.threadprivate` names.
    pub threadprivate: EntitySet<Symbol>,
}

/// Where a value is defined.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Site {
    #[default]
    Nowhere,
    Constant,
    /// It is known in `block` from the instruction at `position` on.
    Block {
        block: Block,
        position: u32,
    },
    /// It is a [`Def`](crate::Def) of this construct.
    Construct(Inst),
}

struct Survey<'m, 'r> {
    module: &'m Module,
    is_lowered: bool,
    report: &'r mut Report<'m>,
    inventory: Inventory,
    symbols: EntitySet<Symbol>,
    regions: EntitySet<Region>,
    insts: EntitySet<Inst>,
}

impl Inventory {
    /// Surveys `module`, and gives nothing if the second walk could not finish.
    pub fn take<'m>(
        module: &'m Module,
        lowered_for: Option<&Target>,
        report: &mut Report<'m>,
    ) -> Option<Self> {
        let inventory = Self {
            sites: sized(module.values.len()),
            regions: sized(module.blocks.len()),
            types: Types::new(module, lowered_for),
            constants: Constants::default(),
            threadprivate: EntitySet::new(),
        };
        let mut survey = Survey {
            module,
            is_lowered: lowered_for.is_some(),
            report,
            inventory,
            symbols: EntitySet::new(),
            regions: EntitySet::new(),
            insts: EntitySet::with_capacity(module.insts.len()),
        };
        survey.module();
        let is_fatal = |code| matches!(code, Code::DanglingId | Code::Ownership | Code::Limit);
        let can_go_on = !survey.report.found.iter().any(|found| is_fatal(found.code));
        can_go_on.then_some(survey.inventory)
    }
}

impl Survey<'_, '_> {
    fn module(&mut self) {
        let module = self.module;
        self.report.check(no_strays(module));
        let mut unique = Vec::new();
        for &symbol in module.symbols() {
            self.report.loc = module[symbol].loc;
            if self.symbols.insert(symbol) {
                unique.push(symbol);
            } else {
                let name = module[symbol].name();
                self.report.add(error!(DuplicateName, "`@{name}` is defined twice"));
            }
        }
        unique.into_iter().for_each(|symbol| self.definition(symbol));
    }

    fn definition(&mut self, symbol: Symbol) {
        let data = &self.module[symbol];
        self.report.symbol = Some(symbol);
        self.locate(data.loc);
        match &data.definition {
            Definition::Missing => self.part(Part::Symbol(symbol)),
            Definition::Function(function) => {
                function.signature.walk(&mut |part| self.part(part));
                function.personality.walk(&mut |part| self.part(part));
                function.terminate.walk(&mut |part| self.part(part));
            }
            Definition::Global(global) => {
                self.part(Part::Type(global.ty));
                global.initialiser.walk(&mut |part| self.part(part));
            }
            Definition::Recipe(recipe) => {
                self.part(Part::Type(recipe.storage));
                self.must_be_lowered("recipe");
            }
        }
        for region in data.definition.regions() {
            self.report.loc = data.loc;
            self.region(region, 0);
        }
    }

    fn region(&mut self, region: Region, depth: usize) {
        let module = self.module;
        if let Err(error) = self.claim_region(region, depth) {
            return self.report.add(error);
        }
        for &block in &module[region].blocks {
            if let Err(error) = self.claim_block(block, region) {
                return self.report.add(error);
            }
            for &param in &module[block].params {
                self.define(param, None, Site::Block { block, position: 0 });
            }
            for (&inst, position) in module[block].insts.iter().zip(1..) {
                self.inst(inst, Site::Block { block, position });
                if module[inst].op.is_construct() {
                    for inner in module[inst].op.regions() {
                        self.report.loc = module[inst].loc;
                        self.region(inner, depth + 1);
                    }
                }
            }
        }
    }

    fn claim_region(&mut self, region: Region, depth: usize) -> Check {
        require!(depth <= REGION_DEPTH, Limit, "regions nest more than {REGION_DEPTH} deep");
        known(self.module.regions.is_valid(region), "a region")?;
        require!(self.regions.insert(region), Ownership, "{region} has two owners");
        require!(!self.module[region].blocks.is_empty(), Ownership, "{region} has no entry block");
        Ok(())
    }

    fn claim_block(&mut self, block: Block, region: Region) -> Check {
        known(self.module.blocks.is_valid(block), "a block")?;
        let owner = std::mem::replace(&mut self.inventory.regions[block], region.into());
        require!(owner.is_none(), Ownership, "{block} is listed twice");
        Ok(())
    }

    fn inst(&mut self, inst: Inst, site: Site) {
        let Some(InstData { op, result, loc }) = self.module.insts.get(inst) else {
            return self.report.check(known(false, "an instruction"));
        };
        self.locate(*loc);
        if !self.insts.insert(inst) {
            return self.report.add(error!(Ownership, "{inst} is listed twice"));
        }
        op.walk(&mut |part| match part {
            Part::Def(value) => self.define(value, None, Site::Construct(inst)),
            part => self.part(part),
        });
        if let Some(result) = *result {
            self.define(result, Some(inst), site);
        }
        if op.is_construct() {
            self.must_be_lowered("construct");
        }
        if let Op::Threadprivate { global } = *op
            && self.module.symbols.is_valid(global)
        {
            self.inventory.threadprivate.insert(global);
        }
    }

    fn locate(&mut self, loc: Loc) {
        self.report.loc = loc;
        self.report.check(known((loc.file.0 as usize) < self.module.files.len(), "a file"));
    }

    fn must_be_lowered(&mut self, what: &str) {
        if self.is_lowered {
            self.report.add(error!(NotLowered, "this {what} has not been lowered"));
        }
    }

    fn define(&mut self, value: Value, result_of: Option<Inst>, site: Site) {
        let Some(data) = self.module.values.get(value) else {
            return self.report.check(known(false, "a value"));
        };
        let is_free = match data.def {
            ValueDef::Constant(_) => false,
            ValueDef::Result(inst) => result_of == Some(inst),
            ValueDef::Param | ValueDef::Replaced(_) => true,
        };
        if is_free && self.inventory.sites[value] == Site::Nowhere {
            self.inventory.sites[value] = site;
            self.part(Part::Type(data.ty));
        } else {
            let name = value_name(self.module, value);
            self.report.add(error!(Ownership, "{name} has two definitions"));
        }
    }

    #[inline(always)]
    fn part(&mut self, part: Part) {
        let module = self.module;
        // Nearly all are one of these, which need no more than a glance.
        let is_plain = match part {
            Part::Use(value) => module.values.get(value).is_some_and(|data| match data.def {
                ValueDef::Result(_) | ValueDef::Param => true,
                ValueDef::Constant(_) => self.inventory.sites[value] == Site::Constant,
                ValueDef::Replaced(_) => false,
            }),
            Part::Type(ty) => self.inventory.types.is_valid(module, ty),
            _ => false,
        };
        if !is_plain {
            self.examine(part);
        }
    }

    fn examine(&mut self, part: Part) {
        let module = self.module;
        let check = match part {
            Part::Use(value) => self.operand(value),
            Part::Type(ty) => self.inventory.types.check(module, ty),
            Part::Symbol(symbol) => declared(module, &self.symbols, symbol),
            Part::Successor(block) => known(module.blocks.is_valid(block), "a block"),
            Part::AliasClass(AliasClass(index)) => {
                known((index as usize) < module.alias_classes.len(), "an alias class")
            }
            Part::Def(_) | Part::Region(_) => Ok(()),
        };
        self.report.check(check);
    }

    #[inline]
    fn operand(&mut self, value: Value) -> Check {
        let Inventory { sites, types, constants, .. } = &mut self.inventory;
        match self.module.values.get(value).map(|data| data.def) {
            Some(ValueDef::Result(_) | ValueDef::Param) => Ok(()),
            Some(ValueDef::Constant(_)) => {
                sites[value] = Site::Constant;
                types.check(self.module, self.module.ty(value))?;
                constants.check(self.module, types, &self.symbols, value)
            }
            Some(ValueDef::Replaced(_)) => Err(error!(DanglingId, "{value} has been replaced")
                .hint("call `Module::settle` after `Module::replace_value`")),
            None => known(false, "a value"),
        }
    }
}

/// A map that need not grow for so many `keys`.
fn sized<K: EntityRef, V: Clone + Default>(keys: usize) -> SecondaryMap<K, V> {
    let mut map = SecondaryMap::new();
    map.resize(keys);
    map
}

/// Checks what no instruction refers to.
fn no_strays(module: &Module) -> Check {
    known(!module.values.has_stray(), "a value")?;
    known(!module.insts.has_stray(), "an instruction")?;
    known(!module.blocks.has_stray(), "a block")?;
    known(!module.regions.has_stray(), "a region")?;
    known(!module.symbols.has_stray(), "a symbol")?;
    let follows_parent = |class| module.alias_class_data(class).1 < Some(class);
    known(module.alias_classes().all(follows_parent), "an alias class")
}

#[inline]
pub(super) fn known(is_known: bool, what: &str) -> Check {
    require!(is_known, DanglingId, "{what} of another module is used");
    Ok(())
}

/// Requires `symbol` to be among those that the module has `defined`.
pub(super) fn declared(module: &Module, defined: &EntitySet<Symbol>, symbol: Symbol) -> Check {
    known(module.symbols.is_valid(symbol), "a symbol")?;
    let data = &module[symbol];
    let is_declared = defined.contains(symbol) && !matches!(data.definition, Definition::Missing);
    require!(is_declared, UndefinedName, "`@{}` is not declared", data.name());
    Ok(())
}
