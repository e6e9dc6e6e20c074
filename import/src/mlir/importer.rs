//! The state of a conversion, and the walk over regions that hands each operation to its dialect.

use omplower_ir::{Block, Build, Code, Cursor, Loc, Module, Op, Region, Type, Value};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::flang::temporaries::Temporaries;
use crate::mlir::ignored::{is_ignored_attribute, is_ignored_operation};
use crate::mlir::symbols::Symbols;
use crate::mlir::{acc, llvm, omp};
use crate::syntax::{self, Argument, File, Name, Operation};

/// Converts one file. Each family of operations adds its methods in a file of its own.
pub struct Importer<'a> {
    pub file: &'a File<'a>,
    pub module: Module,
    pub cursor: Cursor,
    /// The input itself, as the place of operations that name no other.
    pub input: omplower_ir::File,
    /// What each name in scope stands for.
    values: Vec<Option<Value>>,
    /// The blocks of the current region.
    labels: FxHashMap<&'a str, Block>,
    pub types: FxHashMap<&'a str, Type>,
    pub locations: FxHashMap<&'a str, Option<Loc>>,
    /// How many members initialisers have been given so far.
    pub listed_members: u64,
    pub symbols: Symbols<'a>,
    pub temporaries: Temporaries,
    pub facts: llvm::Facts<'a>,
    pub omp: omp::State<'a>,
    pub acc: acc::State<'a>,
}

impl Build for Importer<'_> {
    fn module(&self) -> &Module {
        &self.module
    }
    fn module_mut(&mut self) -> &mut Module {
        &mut self.module
    }
    fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursor
    }
    fn value(&mut self, op: Op) -> Value {
        let value = self.module.fold(&op).or_else(|| self.emit(op));
        value.expect("the operation has a result")
    }
}

impl<'a> Importer<'a> {
    pub fn new(file: &'a File<'a>, file_name: &str) -> Self {
        let mut module = Module::new();
        let nowhere = module.new_region(&[]);
        Self {
            file,
            cursor: Cursor { region: nowhere, block: module.entry(nowhere), loc: Loc::default() },
            input: module.file(file_name),
            module,
            values: vec![None; file.names.len()],
            labels: FxHashMap::default(),
            types: FxHashMap::default(),
            locations: FxHashMap::default(),
            listed_members: 0,
            symbols: Symbols::default(),
            temporaries: Temporaries::default(),
            facts: llvm::Facts::default(),
            omp: omp::State::default(),
            acc: acc::State::default(),
        }
    }

    /// Runs `convert` at the location of `op`, and checks that it left no attribute unread.
    pub fn consume<T>(
        &mut self,
        op: &'a Operation<'a>,
        convert: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let loc = self.location(op);
        let outer = std::mem::replace(&mut self.cursor.loc, loc);
        let converted = convert(self).and_then(|converted| all_consumed(op).map(|()| converted));
        self.cursor.loc = outer;
        converted.map_err(|error| error.within(self.module.location(loc)))
    }

    fn operation(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let value = match op.name.split_once('.') {
            Some(("llvm", name)) => self.llvm_operation(name, op),
            Some(("omp", name)) => self.omp_operation(name, op),
            Some(("acc", name)) => self.acc_operation(name, op),
            Some(("builtin", "unrealized_conversion_cast")) => self.fir_cast(op),
            _ => Err(unknown(op)),
        }?;
        match (op.result, value) {
            (Some(name), Some(value)) => self.bind_result(op, name, value),
            _ => Ok(()),
        }
    }

    fn bind_result(&mut self, op: &Operation<'a>, name: Name, value: Value) -> Result<()> {
        if self.result_type(op)? != self.ty(value) {
            return Err(op.malformed(&format!("does not give `{}` here", op.result_type)));
        }
        self.bind(name, value).map_err(|error| error.pointing_at(op.name))
    }

    /// Brings `name` into scope.
    pub fn bind(&mut self, name: Name, value: Value) -> Result<()> {
        match self.values[name.index()].replace(value) {
            None => Ok(()),
            Some(_) => Err(self.misused(Code::DuplicateName, name, "is defined twice")),
        }
    }

    /// Binds the arguments of a block of `op` to as many values, of the same types.
    pub fn bind_arguments(
        &mut self,
        op: &Operation<'a>,
        arguments: &[Argument<'a>],
        values: &[Value],
    ) -> Result<()> {
        if !self.argument_types(arguments)?.into_iter().eq(values.iter().map(|&it| self.ty(it))) {
            return Err(op.malformed("has a region with the wrong arguments"));
        }
        arguments.iter().zip(values).try_for_each(|(argument, &it)| self.bind(argument.name, it))
    }

    pub fn argument_types(&mut self, arguments: &[Argument<'a>]) -> Result<Vec<Type>> {
        arguments.iter().map(|argument| self.parse_type(argument.ty)).collect()
    }

    /// Ends the scope of the names that `region` defines.
    pub fn unbind(&mut self, region: &syntax::Region<'a>) {
        for block in region.blocks {
            let arguments = block.arguments.iter().map(|argument| argument.name);
            for name in arguments.chain(block.operations.iter().filter_map(|op| op.result)) {
                self.values[name.index()] = None;
            }
        }
    }

    /// The value that `name` stands for.
    pub fn lookup(&self, name: Name) -> Result<Value> {
        (self.values[name.index()].map(|value| self.renamed(value)))
            .ok_or_else(|| self.misused(Code::UndefinedName, name, "is not defined here"))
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

    pub fn misused(&self, code: Code, name: Name, complaint: &str) -> Error {
        self.file.names.misused(code, name, complaint)
    }

    /// The block of the current region that has this label.
    pub fn successor(&self, label: &str) -> Result<Block> {
        self.labels.get(label).copied().ok_or_else(|| no_such_block(label))
    }

    /// Converts `source`, a region of `op`, into a new region without parameters.
    ///
    /// `enter` runs at its start, and gives the values of the arguments of `source`.
    pub fn convert_region(
        &mut self,
        op: &'a Operation<'a>,
        source: &'a syntax::Region<'a>,
        enter: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Result<Region> {
        let region = self.module.new_region(&[]);
        self.inside(region, |this| {
            let arguments = enter(this);
            this.fill(op, source, &arguments)
        })?;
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
        self.unbind(source);
        Ok(())
    }

    fn fill_block(&mut self, owner: &Operation<'a>, source: &'a syntax::Block<'a>) -> Result<()> {
        for op in source.operations.iter().filter(|op| !is_ignored_operation(op.name)) {
            if !self.is_open() {
                return Err(op.malformed("follows the terminator of its block"));
            }
            self.consume(op, |this| this.operation(op))?;
        }
        if self.is_open() { Err(owner.malformed("has a block with no terminator")) } else { Ok(()) }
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

    /// Takes the terminator off `block`, and hands it to `append` with the cursor in its place.
    pub fn reopen(&mut self, block: Block, append: impl FnOnce(&mut Self, Op)) {
        let terminator = self.module[block].insts.pop().expect("a converted block has ended");
        let outer = self.cursor;
        (self.cursor.block, self.cursor.loc) = (block, self.module[terminator].loc);
        let op = self.module.take_op(terminator);
        append(self, op);
        self.cursor = outer;
    }

    /// Replaces each exit of `region` by what `append` makes of it.
    pub fn replace_exits(&mut self, region: Region, mut append: impl FnMut(&mut Self, Op)) {
        for block in self.module[region].blocks.clone() {
            if self.module.terminator(block).is_some_and(Op::is_region_exit) {
                self.reopen(block, &mut append);
            }
        }
    }
}

/// The error for an operation that no dialect converts.
pub fn unknown(op: &Operation<'_>) -> Error {
    match op.name.split_once('.') {
        Some(("fir" | "hlfir" | "func" | "arith" | "cf" | "scf" | "math", _)) => {
            Error::leftover_fir(op.name)
        }
        _ => syntax::Attr::new(op.name).unsupported("operation"),
    }
}

fn all_consumed(op: &Operation<'_>) -> Result<()> {
    match op.entries.iter().find(|it| !it.consumed.get() && !is_ignored_attribute(it.key)) {
        None => Ok(()),
        Some(entry) => {
            let message = format!("unsupported attribute `{}` on `{}`", entry.key, op.name);
            Err(Error::unsupported(entry.key, message))
        }
    }
}

fn no_such_block(label: &str) -> Error {
    Error::new(
        Code::UndefinedName,
        label,
        format!("`{label}` is not a block that can be branched to"),
    )
}

/// The indices of the blocks that the first reaches, each after those that dominate it.
fn reverse_postorder(blocks: &[syntax::Block<'_>]) -> Result<Vec<usize>> {
    let mut indices = FxHashMap::default();
    for (index, syntax::Block { label, .. }) in blocks.iter().enumerate().skip(1) {
        if indices.insert(*label, index).is_some() {
            return Err(Error::new(
                Code::DuplicateName,
                label,
                format!("`{label}` is defined twice"),
            ));
        }
    }
    let (mut order, mut seen) = (Vec::new(), vec![false; blocks.len()]);
    let mut stack = vec![(0, false)];
    while let Some((index, finished)) = stack.pop() {
        if finished {
            order.push(index);
        } else if !std::mem::replace(&mut seen[index], true) {
            stack.push((index, true));
            for label in blocks[index].operations.last().map_or(&[][..], |op| op.successors) {
                stack.push((*indices.get(label).ok_or_else(|| no_such_block(label))?, false));
            }
        }
    }
    order.reverse();
    Ok(order)
}
