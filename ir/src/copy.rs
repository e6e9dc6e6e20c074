//! Copies definitions from one module to another, where everything gets new ids.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::module::ValueData;
use crate::{
    AliasClass, Block, Constant, Definition, Function, Global, InstData, Module, PartMut, Region,
    RegionData, Symbol, Type, TypeData, Value, ValueDef, Walk,
};

type Renaming<Id> = SecondaryMap<Id, PackedOption<Id>>;

/// Copies what a definition reaches, and nothing that passes have dropped or replaced.
///
/// The source must verify, and the two modules must share their files and their [`Source`](crate::Source).
pub(crate) struct Copier<'m> {
    from: &'m Module,
    pub to: &'m mut Module,
    /// What each symbol becomes. One that is not here yet keeps its name.
    pub symbols: Renaming<Symbol>,
    /// The symbols that have been added so, in order.
    pub mentioned: Vec<Symbol>,
    types: Renaming<Type>,
    alias_classes: Renaming<AliasClass>,
    values: SecondaryMap<Value, Option<Value>>,
    blocks: Renaming<Block>,
}

impl<'m> Copier<'m> {
    pub fn new(from: &'m Module, to: &'m mut Module) -> Self {
        let (symbols, mentioned, types, alias_classes, values, blocks) = Default::default();
        Self { from, to, symbols, mentioned, types, alias_classes, values, blocks }
    }

    /// Defines the copy of `symbol`, with all its content.
    pub fn define(&mut self, symbol: Symbol) {
        self.define_as(symbol, self.from[symbol].definition.clone());
    }

    /// Defines the copy of `symbol` by its header alone.
    pub fn declare(&mut self, symbol: Symbol) {
        self.define_as(symbol, self.from[symbol].definition.header());
    }

    fn define_as(&mut self, symbol: Symbol, mut definition: Definition) {
        match &mut definition {
            Definition::Function(Function { signature, personality, terminate, body, .. }) => {
                self.rename(signature);
                self.rename(personality);
                self.rename(terminate);
                self.rename(body);
            }
            Definition::Global(Global { ty, initialiser, .. }) => {
                self.rename(ty);
                self.rename(initialiser);
            }
            Definition::Recipe(recipe) => self.rename(recipe),
            Definition::Missing => {}
        }
        let (copy, original) = (self.symbol(symbol), &self.from[symbol]);
        self.to[copy].source_name.clone_from(&original.source_name);
        if let Some(counterpart) = self.from.counterpart(symbol) {
            self.to.debug.symbols.insert(copy, counterpart.clone());
        }
        self.to.define(copy, original.loc, definition);
    }

    pub fn symbol(&mut self, symbol: Symbol) -> Symbol {
        if self.symbols[symbol].is_none() {
            self.symbols[symbol] = self.to.symbol(self.from[symbol].name()).into();
            self.mentioned.push(symbol);
        }
        self.symbols[symbol].unwrap()
    }

    #[inline]
    pub fn rename(&mut self, item: &mut impl Walk) {
        item.walk_mut(&mut |part| match part {
            PartMut::Use(value) | PartMut::Def(value) => *value = self.value(*value),
            PartMut::Successor(block) => *block = self.blocks[*block].unwrap(),
            PartMut::Region(region) => *region = self.region(*region),
            PartMut::Type(ty) => *ty = self.ty(*ty),
            PartMut::Symbol(symbol) => *symbol = self.symbol(*symbol),
            PartMut::AliasClass(class) => *class = self.alias_class(*class),
        });
    }

    fn region(&mut self, region: Region) -> Region {
        let from = self.from;
        let mut blocks = Vec::with_capacity(from[region].blocks.len());
        for &block in &from[region].blocks {
            let copy = self.to.blocks.push(from[block].clone());
            self.blocks[block] = copy.into();
            blocks.push(copy);
        }
        blocks.iter().for_each(|&block| self.fill(block));
        self.to.regions.push(RegionData { blocks })
    }

    /// Replaces the source's parameters and instructions in the new `block` by copies.
    fn fill(&mut self, block: Block) {
        let mut data = std::mem::take(&mut self.to[block]);
        self.rename(&mut data.params);
        for inst in &mut data.insts {
            let InstData { mut op, mut result, loc } = self.from[*inst].clone();
            self.rename(&mut op);
            self.rename(&mut result);
            *inst = self.to.insts.push(InstData { op, result, loc });
            if let Some(result) = result {
                self.to.values[result].def = ValueDef::Result(*inst);
            }
        }
        self.to[block] = data;
    }

    #[inline]
    fn value(&mut self, value: Value) -> Value {
        self.values[value].unwrap_or_else(|| self.new_value(value))
    }

    /// A use may come before its definition, so a result counts as a parameter until then.
    fn new_value(&mut self, value: Value) -> Value {
        let from = self.from;
        let ty = self.ty(from.ty(value));
        let copy = match from.as_constant(value) {
            Some(constant) => {
                let mut constant = constant.clone();
                match &mut constant {
                    Constant::Address { symbol, .. } => self.rename(symbol),
                    Constant::Aggregate(members) => self.rename(members),
                    Constant::Splat(member) => self.rename(member),
                    Constant::Bits(_) | Constant::Zero | Constant::Undef | Constant::Bytes(_) => {}
                }
                self.to.constant(ty, constant)
            }
            None => {
                let name = from.name(value).map(|name| self.to.value_names.push(name.to_owned()));
                let copy =
                    self.to.values.push(ValueData { ty, def: ValueDef::Param, name: name.into() });
                if let Some(descriptions) = from.debug.values.get(&value) {
                    self.to.debug.values.insert(copy, descriptions.clone());
                }
                copy
            }
        };
        self.values[value] = copy.into();
        copy
    }

    #[inline]
    fn ty(&mut self, ty: Type) -> Type {
        if ty.is_scalar() { ty } else { self.composite_type(ty) }
    }

    fn composite_type(&mut self, ty: Type) -> Type {
        if self.types[ty].is_none() {
            let mut data = self.from[ty].clone();
            match &mut data {
                TypeData::Array { element, .. } | TypeData::Vector { element, .. } => {
                    self.rename(element);
                }
                TypeData::Struct { fields, .. } => self.rename(fields),
                TypeData::Int(_) | TypeData::Float(_) | TypeData::Ptr => {}
            }
            self.types[ty] = self.to.intern_type(data).into();
        }
        self.types[ty].unwrap()
    }

    /// Trees of classes may be of any depth, so this does not recur.
    fn alias_class(&mut self, class: AliasClass) -> AliasClass {
        let from = self.from;
        let ancestors = std::iter::successors(Some(class), |&it| from.alias_class_data(it).1);
        let new: Vec<_> = ancestors.take_while(|&it| self.alias_classes[it].is_none()).collect();
        for &class in new.iter().rev() {
            let (name, parent) = from.alias_class_data(class);
            let parent = parent.map(|parent| self.alias_classes[parent].unwrap());
            self.alias_classes[class] = self.to.alias_class(name, parent).into();
        }
        self.alias_classes[class].unwrap()
    }
}
