//! Inserts operations of FIR and of MLIR's own dialects.

use super::tree::{Block, Op, OpData, Renaming, Tree, Value};
use crate::flang::types::{Layers, pointee};

pub struct Builder<'t, 'a> {
    pub tree: &'t mut Tree<'a>,
    block: Block,
    position: usize,
    location: Option<&'a str>,
}

impl<'a> Tree<'a> {
    pub fn before(&mut self, op: Op) -> Builder<'_, 'a> {
        let block = self[op].parent.expect("it is in a block");
        let position = self[block].ops.iter().position(|&it| it == op).expect("its block lists it");
        Builder { block, position, location: self[op].location, tree: self }
    }

    pub fn after(&mut self, op: Op) -> Builder<'_, 'a> {
        let before = self.before(op);
        Builder { position: before.position + 1, ..before }
    }

    pub fn at_start(&mut self, block: Block) -> Builder<'_, 'a> {
        Builder { block, position: 0, location: self[self[block].owner].location, tree: self }
    }

    /// Adds a top-level definition, written in its dialect's own syntax.
    pub fn define(&mut self, text: &str) {
        let name = self.keep(text);
        let op = self.new_op(OpData { name, ..OpData::default() }, &[]);
        let members = self.entry(Self::MODULE);
        self[members].ops.push(op);
    }

    /// Adds a subroutine that only returns, at the location of `cause`. Gives it and its arguments.
    pub fn define_subroutine(
        &mut self,
        name: &str,
        types: &[&'a str],
        cause: Op,
    ) -> (Op, Vec<Value>) {
        let attributes = [
            ("sym_name", &*format!("\"{name}\"")),
            ("function_type", &format!("({}) -> ()", types.join(", "))),
            ("llvm.linkage", "#llvm.linkage<internal>"),
        ];
        let function =
            self.at_start(self.entry(Self::MODULE)).op("func.func", &[], &attributes, &[]);
        self[function].location = self[cause].location;
        let entry = self.add_region(function, types);
        self.at_start(entry).op("func.return", &[], &[], &[]);
        (function, self[entry].arguments.clone())
    }
}

impl<'a> Builder<'_, 'a> {
    /// Moves `op` here.
    pub fn put(&mut self, op: Op) -> Op {
        let earlier = &self.tree[self.block].ops[..self.position];
        if self.tree[op].parent == Some(self.block) && earlier.contains(&op) {
            self.position -= 1;
        }
        self.tree.detach(op);
        self.tree[op].parent = Some(self.block);
        self.tree[self.block].ops.insert(self.position, op);
        self.position += 1;
        op
    }

    /// Inserts a copy of `op`. See [`Tree::clone_op`].
    pub fn copy(&mut self, op: Op, renamed: &mut Renaming) -> Op {
        let clone = self.tree.clone_op(op, renamed);
        self.put(clone)
    }

    pub fn op(
        &mut self,
        name: &'a str,
        operands: &[Value],
        attributes: &[(&'a str, &str)],
        types: &[&str],
    ) -> Op {
        let data = OpData {
            name,
            operands: operands.to_vec(),
            attributes: attributes.iter().map(|&(key, it)| (key, self.tree.keep(it))).collect(),
            location: self.location,
            ..OpData::default()
        };
        let types: Vec<_> = types.iter().map(|ty| self.tree.keep(ty)).collect();
        let op = self.tree.new_op(data, &types);
        self.put(op)
    }

    /// An operation whose operands come in groups.
    pub fn grouped(
        &mut self,
        name: &'a str,
        groups: &[Vec<Value>],
        attributes: &[(&'a str, &str)],
        types: &[&str],
    ) -> Op {
        let op = self.op(name, &[], attributes, types);
        self.tree.set_groups(op, groups);
        op
    }

    pub fn value(&mut self, name: &'a str, operands: &[Value], ty: &str) -> Value {
        let op = self.op(name, operands, &[], &[ty]);
        self.tree[op].results[0]
    }

    /// Gives `op`, which has just been inserted, a region that `fill` fills, and that ends in `terminator`.
    pub fn region(&mut self, op: Op, terminator: &'a str, fill: impl FnOnce(&mut Builder<'_, 'a>)) {
        let block = self.tree.add_region(op, &[]);
        let mut inner = self.tree.at_start(block);
        fill(&mut inner);
        inner.op(terminator, &[], &[], &[]);
        // `fill` may have taken operations from our block.
        self.position = self.tree.after(op).position;
    }

    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Builder<'_, 'a>),
        otherwise: impl FnOnce(&mut Builder<'_, 'a>),
    ) {
        let op = self.op("fir.if", &[condition], &[], &[]);
        self.region(op, "fir.result", then);
        self.region(op, "fir.result", otherwise);
    }

    /// A loop from 1 to the `index` `last`.
    pub fn count_to(&mut self, last: Value, fill: impl FnOnce(&mut Builder<'_, 'a>, Value)) {
        let one = self.int(1, "index");
        let groups = [vec![one], vec![last], vec![one], vec![], vec![]];
        let op = self.grouped("fir.do_loop", &groups, &[], &[]);
        let block = self.tree.add_region(op, &["index"]);
        let (index, mut inner) = (self.tree[block].arguments[0], self.tree.at_start(block));
        fill(&mut inner, index);
        inner.op("fir.result", &[], &[], &[]);
    }

    pub fn int(&mut self, number: i64, ty: &str) -> Value {
        let op = self.op("arith.constant", &[], &[("value", &format!("{number} : {ty}"))], &[ty]);
        self.tree[op].results[0]
    }

    pub fn compare(&mut self, predicate: Predicate, lhs: Value, rhs: Value) -> Value {
        let predicate = format!("{} : i64", predicate as u8);
        let op = self.op("arith.cmpi", &[lhs, rhs], &[("predicate", &predicate)], &["i1"]);
        self.tree[op].results[0]
    }

    pub fn and(&mut self, lhs: Value, rhs: Value) -> Value {
        self.value("arith.andi", &[lhs, rhs], "i1")
    }

    pub fn or(&mut self, lhs: Value, rhs: Value) -> Value {
        self.value("arith.ori", &[lhs, rhs], "i1")
    }

    /// An operation on two `index`es that gives another.
    pub fn index(&mut self, name: &'a str, lhs: Value, rhs: Value) -> Value {
        self.value(name, &[lhs, rhs], "index")
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.value("arith.select", &[condition, then, otherwise], self.tree.ty(then))
    }

    pub fn convert(&mut self, value: Value, ty: &str) -> Value {
        if self.tree.ty(value) == ty { value } else { self.value("fir.convert", &[value], ty) }
    }

    /// Converts `address`, which may also become volatile or cease to be.
    pub fn cast_address(&mut self, address: Value, ty: &str) -> Value {
        let is_volatile = |ty: &str| ty.ends_with(", volatile>");
        if is_volatile(self.tree.ty(address)) == is_volatile(ty) {
            self.convert(address, ty)
        } else {
            self.value("fir.volatile_cast", &[address], ty)
        }
    }

    pub fn alloca(&mut self, ty: &str) -> Value {
        let reference = format!("!fir.ref<{ty}>");
        let op = self.grouped("fir.alloca", &[vec![], vec![]], &[("in_type", ty)], &[&reference]);
        self.tree[op].results[0]
    }

    /// Memory on the heap, with these `extents` where `ty` has none.
    pub fn allocate(&mut self, ty: &str, extents: Vec<Value>) -> Value {
        let heap = format!("!fir.heap<{ty}>");
        let op = self.grouped("fir.allocmem", &[vec![], extents], &[("in_type", ty)], &[&heap]);
        self.tree[op].results[0]
    }

    /// The same, for elements of the dynamic type that the descriptor `model` has.
    pub fn allocate_as(&mut self, model: Value, ty: &str, extents: Vec<Value>) -> Value {
        let mut size = self.value("fir.box_elesize", &[model], "index");
        for extent in extents {
            size = self.index("arith.muli", size, extent);
        }
        let bytes = self.allocate("!fir.array<?xi8>", vec![size]);
        self.convert(bytes, &format!("!fir.heap<{ty}>"))
    }

    pub fn load(&mut self, address: Value) -> Value {
        self.value("fir.load", &[address], pointee(self.tree.ty(address)))
    }

    pub fn store(&mut self, value: Value, address: Value) {
        self.op("fir.store", &[value, address], &[], &[]);
    }

    /// The address of the data that `descriptor` describes.
    pub fn data(&mut self, descriptor: Value) -> Value {
        self.value("fir.box_addr", &[descriptor], &data_type(self.tree.ty(descriptor)))
    }

    pub fn is_allocated(&mut self, descriptor: Value) -> Value {
        let data = self.data(descriptor);
        self.is_set(data)
    }

    /// Whether `address` is not null.
    pub fn is_set(&mut self, address: Value) -> Value {
        let (address, null) = (self.convert(address, "i64"), self.int(0, "i64"));
        self.compare(Predicate::Unequal, address, null)
    }

    /// The address of the bytes of `text`.
    pub fn string(&mut self, text: &str) -> Value {
        let escaped: String = text.bytes().map(|byte| format!("\\{byte:02X}")).collect();
        let (value, size) = (format!("\"{escaped}\""), format!("{} : i64", text.len()));
        let ty = format!("!fir.char<1,{}>", text.len());
        let literal = self.op("fir.string_lit", &[], &[("value", &value), ("size", &size)], &[&ty]);
        let slot = self.alloca(&ty);
        self.store(self.tree[literal].results[0], slot);
        self.convert(slot, "!fir.ref<i8>")
    }

    /// The lower bound, the extent and the stride in bytes of one dimension of `descriptor`.
    pub fn bounds(&mut self, descriptor: Value, dimension: usize) -> [Value; 3] {
        let dimension = self.int(dimension as i64, "index");
        let op = self.op("fir.box_dims", &[descriptor, dimension], &[], &["index"; 3]);
        [0, 1, 2].map(|it| self.tree[op].results[it])
    }

    /// A descriptor of type `ty`.
    pub fn describe(&mut self, data: Value, shape: &[Value], lengths: &[Value], ty: &str) -> Value {
        let groups = [vec![data], shape.to_vec(), vec![], lengths.to_vec(), vec![]];
        let op = self.grouped("fir.embox", &groups, &[], &[ty]);
        self.tree[op].results[0]
    }

    /// The same, with the dynamic type that the descriptor `model` has.
    pub fn describe_as(&mut self, model: Value, data: Value, shape: &[Value], ty: &str) -> Value {
        let groups = [vec![data], shape.to_vec(), vec![], vec![], vec![model]];
        let op = self.grouped("fir.embox", &groups, &[], &[ty]);
        self.tree[op].results[0]
    }

    /// A descriptor of a variable that has one, or whose type gives its shape.
    pub fn descriptor_of(&mut self, variable: Value) -> Value {
        let ty = self.tree.ty(variable);
        let layers = Layers::of(ty);
        if layers.is_described {
            return if ty.starts_with("!fir.ref<") { self.load(variable) } else { variable };
        }
        let extents = layers.extents.iter().flatten();
        let extents: Vec<_> = extents.map(|&it| self.int(it as i64, "index")).collect();
        let rank = extents.len();
        let shape =
            (rank > 0).then(|| self.value("fir.shape", &extents, &format!("!fir.shape<{rank}>")));
        let address = self.cast_address(variable, &format!("!fir.ref<{}>", pointee(ty)));
        self.describe(address, shape.as_slice(), &[], &format!("!fir.box<{}>", pointee(ty)))
    }

    /// The address of an element of what `descriptor` describes. Each subscript counts from 1.
    pub fn element(&mut self, descriptor: Value, subscripts: &[Value]) -> Value {
        let ty = format!("!fir.ref<{}>", Layers::of(self.tree.ty(descriptor)).element);
        if subscripts.is_empty() {
            let data = self.data(descriptor);
            return self.convert(data, &ty);
        }
        let groups = [vec![descriptor], vec![], vec![], subscripts.to_vec(), vec![]];
        let op = self.grouped("fir.array_coor", &groups, &[], &[&ty]);
        self.tree[op].results[0]
    }

    /// The address that is `offset` bytes after `start`.
    pub fn byte_at(&mut self, start: Value, offset: u64) -> Value {
        let bytes = "!fir.ref<!fir.array<?xi8>>";
        let operands = [self.convert(start, bytes), self.int(offset as i64, "index")];
        let op = self.op("fir.coordinate_of", &operands, &[("baseType", bytes)], &["!fir.ref<i8>"]);
        self.tree[op].results[0]
    }

    /// A descriptor of type `ty` that has no data.
    pub fn describe_nothing(&mut self, ty: &str) -> Value {
        let layers = Layers::of(ty);
        let (null, zero) = (self.value("fir.zero_bits", &[], &data_type(ty)), self.int(0, "index"));
        let mut shape = Vec::new();
        if let rank @ 1.. = layers.extents.len() {
            shape.push(self.value("fir.shape", &vec![zero; rank], &format!("!fir.shape<{rank}>")));
        }
        let lengths = if layers.element.ends_with(",?>") { vec![zero] } else { Vec::new() };
        self.describe(null, &shape, &lengths, ty)
    }
}

/// As `arith.cmpi` numbers them.
pub enum Predicate {
    Equal = 0,
    Unequal = 1,
    Less = 2,
    AtMost = 3,
}

/// The type of the address of what a descriptor of type `ty` describes.
pub fn data_type(ty: &str) -> String {
    match pointee(ty) {
        data if data.starts_with("!fir.heap<") || data.starts_with("!fir.ptr<") => data.to_owned(),
        data => format!("!fir.ref<{data}>"),
    }
}
