//! The conversion of one function, initialiser or recipe: a walk over its regions.

use omplower_ir::{
    Block, Build, Clause, Code, Cursor, Inst, Module, Op, Region, ScanKind, Symbol, Type, Value,
    postorder,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::debug;
use super::ignored::is_ignored_operation;
use super::scope::Scope;
use super::unit::Unit;
use crate::edit::fold_or_emit;
use crate::error::{Error, Result};
use crate::syntax::{self, Argument, Attr, Name, Operation};

/// Converts an operation at the cursor, and gives its result unless it has bound that itself.
pub type Convert = for<'a> fn(&mut Body<'_, 'a>, &'a Operation<'a>) -> Result<Option<Value>>;

pub struct Body<'u, 'a> {
    pub module: &'u mut Module,
    pub unit: &'u mut Unit<'a>,
    pub scope: &'u mut Scope<'a>,
    pub cursor: Cursor,
    pub pending: Pending<'a>,
    /// The operations that a producer wants to read again, each with a value that it made.
    pub origins: Vec<(Value, &'a Operation<'a>)>,
    /// The blocks of the current region.
    labels: FxHashMap<&'a str, Block>,
    convert: Convert,
}

/// What operations leave for later ones.
#[derive(Default)]
pub struct Pending<'a> {
    /// An OpenACC recipe is being converted.
    pub in_recipe: bool,
    /// The operations that only describe an operand of a construct, by their results.
    descriptions: FxHashMap<Name, &'a Operation<'a>>,
    pub copies: FxHashMap<Name, PendingCopy>,
    /// The canonical loop that each handle names.
    pub loops: FxHashMap<Name, Inst>,
    /// The block that follows the `omp.scan` of the current loop.
    pub scan: Option<(ScanKind, Block)>,
    pub has_acc: bool,
}

/// A copy that an OpenACC construct is about to list.
pub struct PendingCopy {
    pub clause: Clause,
    /// What the region uses for the copy while it is being converted.
    pub stand_in: Value,
}

impl Build for Body<'_, '_> {
    fn module(&self) -> &Module {
        self.module
    }
    fn module_mut(&mut self) -> &mut Module {
        self.module
    }
    fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursor
    }
    fn value(&mut self, op: Op) -> Value {
        fold_or_emit(self, op)
    }
}

impl<'u, 'a> Body<'u, 'a> {
    /// The cursor starts in `region`.
    pub fn new(
        module: &'u mut Module,
        unit: &'u mut Unit<'a>,
        scope: &'u mut Scope<'a>,
        region: Region,
        convert: Convert,
    ) -> Self {
        let cursor = Cursor { region, block: module.entry(region), loc: Default::default() };
        let (pending, origins, labels) = Default::default();
        Self { module, unit, scope, cursor, pending, origins, labels, convert }
    }

    /// Runs `convert` at the location of `op`, and checks that it left no attribute unread.
    pub fn consume<T>(
        &mut self,
        op: &'a Operation<'a>,
        convert: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let loc = self.unit.locations.of(self.module, op);
        let outer = std::mem::replace(&mut self.cursor.loc, loc);
        let converted = convert(self);
        self.cursor.loc = outer;
        self.unit.conclude(self.module, op, converted)
    }

    /// Converts `source`, a region of `op`, into a new region without parameters.
    pub fn convert_region(
        &mut self,
        op: &'a Operation<'a>,
        source: &'a syntax::Region<'a>,
        arguments: &[Value],
    ) -> Result<Region> {
        let region = self.module.new_region(&[]);
        self.inside(region, |b| b.fill(op, source, arguments))?;
        Ok(region)
    }

    /// Converts `source`, a region of `op`, at the cursor.
    ///
    /// Blocks are visited with definitions before uses. Those that nothing reaches are dropped.
    pub fn fill(
        &mut self,
        op: &'a Operation<'a>,
        source: &'a syntax::Region<'a>,
        arguments: &[Value],
    ) -> Result<()> {
        self.bind_arguments(op, source.arguments(), arguments)?;
        let outer = std::mem::take(&mut self.labels);
        for (block, source) in self.create_blocks(op, source)? {
            self.cursor.block = block;
            self.fill_block(op, source)?;
        }
        self.labels = outer;
        self.scope.unbind(source);
        Ok(())
    }

    fn fill_block(&mut self, owner: &Operation<'a>, source: &'a syntax::Block<'a>) -> Result<()> {
        for op in source.operations {
            if is_ignored_operation(op.name) {
                debug::locate_variable(self, op);
                continue;
            }
            if !self.is_open() {
                return Err(op.malformed("follows the terminator of its block"));
            }
            self.consume(op, |b| b.operation(op))?;
        }
        if self.is_open() { Err(owner.malformed("has a block with no terminator")) } else { Ok(()) }
    }

    fn operation(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let (Some(value), Some(name)) = ((self.convert)(self, op)?, op.result) else {
            return Ok(());
        };
        if self.result_type(op)? != self.ty(value) {
            return Err(op.malformed(&format!("does not give `{}` here", op.result_type)));
        }
        self.scope.bind(name, value).map_err(|error| error.pointing_at(op.name))
    }

    /// Makes a block for each that is reachable, and lists the pairs in reverse postorder.
    fn create_blocks(
        &mut self,
        op: &Operation<'a>,
        source: &'a syntax::Region<'a>,
    ) -> Result<Vec<(Block, &'a syntax::Block<'a>)>> {
        if source.is_absent() {
            return Err(op.malformed("has an empty region"));
        }
        let order = reverse_postorder(source.blocks)?;
        let mut blocks = vec![self.cursor.block; source.blocks.len()];
        let mut layout = order[1..].to_vec();
        layout.sort_unstable();
        for index in layout {
            let syntax::Block { label, arguments, .. } = source.blocks[index];
            let types = self.argument_types(arguments)?;
            let block = self.module.new_block(&types);
            self.module.place_block(self.cursor.region, block);
            self.bind_arguments(op, arguments, &self.module[block].params.clone())?;
            self.labels.insert(label, block);
            blocks[index] = block;
        }
        Ok(order.into_iter().map(|index| (blocks[index], &source.blocks[index])).collect())
    }

    /// The block of the current region that has this label.
    pub fn successor(&self, label: &str) -> Result<Block> {
        self.labels.get(label).copied().ok_or_else(|| {
            let message = format!("`{label}` is not a block that can be branched to");
            Error::new(Code::UndefinedName, label, message)
        })
    }

    /// Binds the arguments of a block of `op` to as many values, of the same types.
    fn bind_arguments(
        &mut self,
        op: &Operation<'a>,
        arguments: &[Argument<'a>],
        values: &[Value],
    ) -> Result<()> {
        if !self.argument_types(arguments)?.into_iter().eq(values.iter().map(|&it| self.ty(it))) {
            return Err(op.malformed("has a region with the wrong arguments"));
        }
        let mut pairs = arguments.iter().zip(values);
        pairs.try_for_each(|(argument, &value)| self.scope.bind(argument.name, value))
    }

    pub fn lookup(&self, name: Name) -> Result<Value> {
        self.scope.lookup(name)
    }

    pub fn lookup_all(&self, names: &[Name]) -> Result<Vec<Value>> {
        names.iter().map(|&name| self.lookup(name)).collect()
    }

    /// The values of the `N` operands of `op`.
    pub fn operands<const N: usize>(&self, op: &Operation<'a>) -> Result<[Value; N]> {
        let mut values = [Value::from_u32(0); N];
        for (value, name) in values.iter_mut().zip(op.exact_operands::<N>()?) {
            *value = self.lookup(name)?;
        }
        Ok(values)
    }

    /// The value in a group of operands of `op` that has at most one.
    pub fn optional(&self, op: &Operation<'a>, group: &[Name]) -> Result<Option<Value>> {
        match *group {
            [] => Ok(None),
            [name] => self.lookup(name).map(Some),
            _ => Err(op.malformed("has several operands where it takes one")),
        }
    }

    /// Keeps `op` for those that use its result, and gives the name of that.
    pub fn describe(&mut self, op: &'a Operation<'a>) -> Result<Name> {
        let name = op.result.ok_or_else(|| op.malformed("needs a result"))?;
        self.pending.descriptions.insert(name, op);
        Ok(name)
    }

    pub fn described(&self, name: Name) -> Result<&'a Operation<'a>> {
        let found = self.pending.descriptions.get(&name).copied();
        found.ok_or_else(|| self.scope.misused(Code::Syntax, name, "is not described here"))
    }

    pub fn parse_type(&mut self, text: &'a str) -> Result<Type> {
        self.unit.types.parse(self.module, text)
    }

    pub fn argument_types(&mut self, arguments: &[Argument<'a>]) -> Result<Vec<Type>> {
        arguments.iter().map(|argument| self.parse_type(argument.ty)).collect()
    }

    pub fn result_type(&mut self, op: &Operation<'a>) -> Result<Type> {
        // Only the operations of `x87.rs` get this far with an `i80`.
        self.parse_type(if op.result_type == "i80" { "i128" } else { op.result_type })
    }

    /// Like [`Body::result_type`], for an operation that need not have a result.
    pub fn optional_result_type(&mut self, op: &Operation<'a>) -> Result<Option<Type>> {
        (op.result_type != "()").then(|| self.result_type(op)).transpose()
    }

    /// The type that the attribute `key` of `op` holds.
    pub fn type_attribute(&mut self, op: &Operation<'a>, key: &str) -> Result<Type> {
        self.parse_type(op.require(key)?.text())
    }

    /// The function or global to which `reference` refers.
    pub fn symbol(&mut self, reference: Attr<'a>) -> Result<Symbol> {
        self.unit.symbol(self.module, reference)
    }

    /// The symbol that `op` defines.
    pub fn own_symbol(&mut self, op: &Operation<'a>) -> Result<Symbol> {
        Ok(self.module.symbol(&op.require("sym_name")?.string()?))
    }
}

/// The indices of the blocks that the first reaches, each after those that dominate it.
fn reverse_postorder(blocks: &[syntax::Block<'_>]) -> Result<Vec<usize>> {
    if blocks.len() == 1 {
        return Ok(vec![0]);
    }
    let mut indices = FxHashMap::default();
    for (index, syntax::Block { label, .. }) in blocks.iter().enumerate().skip(1) {
        if indices.insert(*label, index).is_some() {
            let message = format!("`{label}` is defined twice");
            return Err(Error::new(Code::DuplicateName, label, message));
        }
    }
    // A label that is missing is reported when its branch is converted.
    let mut order = postorder(0, &mut FxHashSet::default(), |index| {
        let labels = blocks[index].operations.last().map_or(&[][..], |op| op.successors);
        labels.iter().filter_map(|label| indices.get(label).copied())
    });
    order.reverse();
    Ok(order)
}
