//! The arenas that hold a program.
//!
//! They span the module rather than one function, so that a block moves to another function
//! without any id changing. Functions that are compiled side by side get a module of their own.

use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use cranelift_entity::{PrimaryMap, entity_impl};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::arena::Arena;
use crate::debug::DebugInfo;
use crate::types::Types;
use crate::{
    AliasClass, Block, Constant, Diagnostic, File, Inst, Loc, Location, Op, Region, Symbol,
    SymbolData, Target, Type, Value, Walk,
};

/// Most blocks have no more instructions, so that they never grow.
const USUAL_BLOCK: usize = 8;

/// One translation unit.
#[derive(Clone, Debug)]
pub struct Module {
    /// The target whose ABI the module is written for, if it depends on one.
    pub target: Option<Target>,
    pub(crate) types: Types,
    pub(crate) values: Arena<Value, ValueData>,
    pub(crate) constants: IndexMap<(Type, Constant), Value, FxBuildHasher>,
    pub(crate) insts: Arena<Inst, InstData>,
    pub(crate) blocks: Arena<Block, BlockData>,
    pub(crate) regions: Arena<Region, RegionData>,
    pub(crate) symbols: Arena<Symbol, SymbolData>,
    pub(crate) symbols_by_name: FxHashMap<String, Symbol>,
    pub(crate) last_suffix: FxHashMap<String, u32>,
    pub(crate) defined: Vec<Symbol>,
    pub(crate) alias_classes: IndexSet<(String, Option<AliasClass>), FxBuildHasher>,
    pub(crate) files: IndexSet<String, FxBuildHasher>,
    pub(crate) value_names: PrimaryMap<Name, String>,
    pub(crate) debug: DebugInfo,
    /// What a builder has been asked to do wrongly, which the module itself does not show.
    pub(crate) mistakes: Vec<Mistake>,
    /// Whether no operand is a value that has been replaced.
    pub(crate) is_settled: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueData {
    pub(crate) ty: Type,
    pub(crate) def: ValueDef,
    pub(crate) name: PackedOption<Name>,
}

impl ValueData {
    pub(crate) fn new(ty: Type, def: ValueDef) -> Self {
        Self { ty, def, name: None.into() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Mistake {
    pub(crate) error: Diagnostic,
    pub(crate) loc: Loc,
    /// The instruction that was built next, if one was.
    pub(crate) inst: Inst,
}

/// A name for readers, which any number of values may share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Name(u32);
entity_impl!(Name, "name");

/// Where a [`Value`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueDef {
    /// It is a constant, whose content [`Module::as_constant`] gives.
    Constant(u32),
    /// It is the result of an instruction.
    Result(Inst),
    /// It is a parameter of a block, or a [`Def`](crate::Def) of a construct.
    Param,
    /// It has been replaced. See [`Module::replace_value`].
    Replaced(Value),
}

/// The content of an [`Inst`].
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct InstData {
    pub op: Op,
    pub result: Option<Value>,
    pub loc: Loc,
}

// Every pass reads every instruction, so what would make one larger belongs in a box.
const _: () = assert!(size_of::<InstData>() <= 64);

/// The content of a [`Block`].
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    /// A label for readers. It need not be unique.
    pub name: Option<std::borrow::Cow<'static, str>>,
    /// Whether a region lists the block.
    pub(crate) placed: bool,
}

/// The content of a [`Region`].
#[derive(Clone, Debug, Default)]
pub struct RegionData {
    /// The entry, then the others in any order.
    pub blocks: Vec<Block>,
}

macro_rules! arenas {
    ($($field:ident: $id:ident => $data:ident),*) => {$(
        impl Index<$id> for Module {
            type Output = $data;

            #[inline]
            fn index(&self, id: $id) -> &$data {
                &self.$field[id]
            }
        }

        impl IndexMut<$id> for Module {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $data {
                &mut self.$field[id]
            }
        }
    )*};
}

arenas!(insts: Inst => InstData, blocks: Block => BlockData, regions: Region => RegionData);
arenas!(symbols: Symbol => SymbolData);

impl Default for Module {
    fn default() -> Self {
        Self::new()
    }
}

impl Module {
    /// An empty module.
    pub fn new() -> Self {
        Self {
            target: None,
            types: Types::default(),
            values: Arena::new(ValueData::new(Type::I1, ValueDef::Param)),
            constants: IndexMap::default(),
            insts: Arena::new(InstData { op: Op::Unreachable, result: None, loc: Loc::default() }),
            blocks: Arena::new(BlockData::default()),
            regions: Arena::new(RegionData::default()),
            symbols: Arena::new(SymbolData::default()),
            symbols_by_name: FxHashMap::default(),
            last_suffix: FxHashMap::default(),
            defined: Vec::new(),
            alias_classes: IndexSet::default(),
            files: IndexSet::from_iter(["unknown".to_owned()]),
            value_names: PrimaryMap::new(),
            debug: DebugInfo::default(),
            mistakes: Vec::new(),
            is_settled: true,
        }
    }

    /// The type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// Where `value` comes from.
    #[doc(hidden)]
    #[inline]
    pub fn def(&self, value: Value) -> ValueDef {
        self.values[value].def
    }

    /// The operation whose result `value` is.
    #[inline]
    pub fn defining_op(&self, value: Value) -> Option<&Op> {
        match self.def(value) {
            ValueDef::Result(inst) => Some(&self[inst].op),
            _ => None,
        }
    }

    /// A new value, for use as a block's parameter or a construct's [`Def`](crate::Def).
    #[inline]
    pub fn new_param(&mut self, ty: Type) -> Value {
        self.values.push(ValueData::new(ty, ValueDef::Param))
    }

    /// A new instruction, in no block yet, with a result if `op` gives one.
    #[doc(hidden)]
    pub fn new_inst(&mut self, op: Op, loc: Loc) -> Inst {
        let def = ValueDef::Result(self.insts.next_key());
        let result = self.result_type(&op).map(|ty| self.values.push(ValueData::new(ty, def)));
        self.insts.push(InstData { op, result, loc })
    }

    pub(crate) fn note_mistake(&mut self, loc: Loc, error: Diagnostic) {
        self.mistakes.push(Mistake { error, loc, inst: self.insts.next_key() });
    }

    /// A new block, in no region yet, with parameters of these types.
    pub fn new_block(&mut self, params: &[Type]) -> Block {
        let params = params.iter().map(|&ty| self.new_param(ty)).collect();
        let insts = Vec::with_capacity(USUAL_BLOCK);
        self.blocks.push(BlockData { params, insts, ..BlockData::default() })
    }

    /// A new region that holds one empty block, with parameters of these types.
    pub fn new_region(&mut self, params: &[Type]) -> Region {
        let region = self.regions.push(RegionData::default());
        let entry = self.new_block(params);
        self.place_block(region, entry);
        region
    }

    /// Puts `block` last in `region`, unless it is in a region already.
    #[doc(hidden)]
    #[inline]
    pub fn place_block(&mut self, region: Region, block: Block) {
        if !std::mem::replace(&mut self[block].placed, true) {
            self[region].blocks.push(block);
        }
    }

    /// The entry block of `region`.
    #[inline]
    pub fn entry(&self, region: Region) -> Block {
        self[region].blocks.first().copied().unwrap_or_else(Block::reserved_value)
    }

    /// The parameters of the entry block of `region`.
    #[inline]
    pub fn params(&self, region: Region) -> &[Value] {
        &self[self.entry(region)].params
    }

    /// The last operation of `block`, if it is a terminator.
    #[inline]
    pub fn terminator(&self, block: Block) -> Option<&Op> {
        Some(&self[*self[block].insts.last()?].op).filter(|op| op.is_terminator())
    }

    /// The instructions of `region` itself, block by block.
    pub fn insts(&self, region: Region) -> impl Iterator<Item = Inst> {
        self[region].blocks.iter().flat_map(|&block| self[block].insts.iter().copied())
    }

    /// The instructions of `region` and of all regions inside it, each construct before its body.
    pub fn nested_insts(&self, region: Region) -> Vec<Inst> {
        let mut found = Vec::with_capacity(64);
        self.collect_insts(region, &mut found);
        found
    }

    /// Whether any instruction is `wanted`, or one that has been dropped. This is quicker than a walk.
    #[doc(hidden)]
    pub fn has_ever_held(&self, wanted: impl Fn(&Op) -> bool) -> bool {
        self.insts.values().any(|data| wanted(&data.op))
    }

    /// How many instructions the definition of `symbol` has.
    #[doc(hidden)]
    pub fn size_of(&self, symbol: Symbol) -> usize {
        let (mut regions, mut size) = (self[symbol].definition.regions(), 0);
        while let Some(region) = regions.pop() {
            for op in self.insts(region).map(|inst| &self[inst].op) {
                size += 1;
                if op.is_construct() {
                    regions.extend(op.regions());
                }
            }
        }
        size
    }

    fn collect_insts(&self, region: Region, found: &mut Vec<Inst>) {
        for &block in &self[region].blocks {
            found.reserve(self[block].insts.len());
            for &inst in &self[block].insts {
                found.push(inst);
                if self[inst].op.is_construct() {
                    for inner in self[inst].op.regions() {
                        self.collect_insts(inner, found);
                    }
                }
            }
        }
    }

    /// Gives `value` a name for readers. It need not be unique, and constants have none.
    pub fn set_name(&mut self, value: Value, name: impl Into<String>) {
        if self.as_constant(value).is_none() {
            self.values[value].name = self.value_names.push(name.into()).into();
        }
    }

    /// The name of `value`, if it has one.
    #[inline]
    pub fn name(&self, value: Value) -> Option<&str> {
        Some(&self.value_names[self.values[value].name.expand()?])
    }

    /// The alias class with that name and parent. One without a parent is the root of a tree.
    pub fn alias_class(&mut self, name: &str, parent: Option<AliasClass>) -> AliasClass {
        AliasClass(self.alias_classes.insert_full((name.to_owned(), parent)).0 as u32)
    }

    /// The name and parent of `class`.
    #[doc(hidden)]
    pub fn alias_class_data(&self, class: AliasClass) -> (&str, Option<AliasClass>) {
        let (name, parent) = &self.alias_classes[class.0 as usize];
        (name, *parent)
    }

    /// Every alias class, each after its parent.
    #[doc(hidden)]
    pub fn alias_classes(&self) -> impl ExactSizeIterator<Item = AliasClass> + use<> {
        (0..self.alias_classes.len() as u32).map(AliasClass)
    }

    /// The id of the source file with that path.
    pub fn file(&mut self, path: &str) -> File {
        let index = self.files.get_index_of(path);
        File(index.unwrap_or_else(|| self.files.insert_full(path.to_owned()).0) as u32)
    }

    /// The path of `file`.
    pub fn file_path(&self, file: File) -> &str {
        self.files.get_index(file.0 as usize).unwrap_or(&self.files[0])
    }

    /// `loc` in a form that outlives the module.
    pub fn location(&self, loc: Loc) -> Location {
        Location { file: self.file_path(loc.file).to_owned(), line: loc.line, column: loc.column }
    }
}
