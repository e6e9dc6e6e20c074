//! MLIR that can be changed. Types and attributes stay text.

use std::ops::{Index, IndexMut};

use bumpalo::Bump;
use rustc_hash::FxHashMap;

use crate::syntax::Attr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub u32);

pub type Renaming = FxHashMap<Value, Value>;

#[derive(Clone, Default)]
pub struct OpData<'a> {
    pub name: &'a str,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub successors: Vec<&'a str>,
    /// Properties too. The value of a unit is empty.
    pub attributes: Vec<(&'a str, &'a str)>,
    pub regions: Vec<Vec<Block>>,
    pub location: Option<&'a str>,
    /// Absent from the module, and from what has been taken out of its block.
    pub parent: Option<Block>,
}

pub struct BlockData<'a> {
    pub label: &'a str,
    pub arguments: Vec<Value>,
    pub ops: Vec<Op>,
    pub owner: Op,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Def {
    Result(Op),
    Argument(Block),
}

pub struct Tree<'a> {
    arena: &'a Bump,
    ops: Vec<OpData<'a>>,
    blocks: Vec<BlockData<'a>>,
    values: Vec<(&'a str, Def)>,
    /// Whether anything has been borrowed mutably since this was last cleared.
    pub is_changed: bool,
}

macro_rules! arena {
    ($field:ident: $id:ident => $data:ident) => {
        impl<'a> Index<$id> for Tree<'a> {
            type Output = $data<'a>;

            fn index(&self, id: $id) -> &Self::Output {
                &self.$field[id.0 as usize]
            }
        }

        impl IndexMut<$id> for Tree<'_> {
            fn index_mut(&mut self, id: $id) -> &mut Self::Output {
                self.is_changed = true;
                &mut self.$field[id.0 as usize]
            }
        }
    };
}

arena!(ops: Op => OpData);
arena!(blocks: Block => BlockData);

impl<'a> OpData<'a> {
    pub fn get(&self, key: &str) -> Option<Attr<'a>> {
        self.attributes.iter().find(|it| it.0 == key).map(|it| Attr::new(it.1))
    }

    /// The text of an attribute, which is empty if there is none.
    pub fn text(&self, key: &str) -> &'a str {
        self.get(key).map_or("", Attr::text)
    }

    /// The content of a string that has no escapes.
    pub fn string(&self, key: &str) -> &'a str {
        self.text(key).trim_matches('"')
    }

    /// The items of a list.
    pub fn list(&self, key: &str) -> Vec<&'a str> {
        self.get(key).into_iter().flat_map(Attr::items).map(Attr::text).collect()
    }

    pub fn set(&mut self, key: &'a str, value: &'a str) {
        self.unset(key);
        self.attributes.push((key, value));
    }

    pub fn unset(&mut self, key: &str) {
        self.attributes.retain(|it| it.0 != key);
    }
}

impl<'a> Tree<'a> {
    /// The first operation that is made.
    pub const MODULE: Op = Op(0);

    pub fn new(arena: &'a Bump) -> Self {
        Self { arena, ops: Vec::new(), blocks: Vec::new(), values: Vec::new(), is_changed: false }
    }

    /// `text`, for as long as the tree lives.
    pub fn keep(&self, text: impl AsRef<str>) -> &'a str {
        self.arena.alloc_str(text.as_ref())
    }

    pub fn ty(&self, value: Value) -> &'a str {
        self.values[value.0 as usize].0
    }

    pub fn def(&self, value: Value) -> Def {
        self.values[value.0 as usize].1
    }

    pub fn new_value(&mut self, ty: &'a str, def: Def) -> Value {
        self.values.push((ty, def));
        Value(self.values.len() as u32 - 1)
    }

    pub fn redefine(&mut self, value: Value, ty: &'a str, def: Def) {
        self.is_changed = true;
        self.values[value.0 as usize] = (ty, def);
    }

    /// A new operation, in no block.
    pub fn new_op(&mut self, data: OpData<'a>, result_types: &[&'a str]) -> Op {
        let op = Op(self.ops.len() as u32);
        let results = result_types.iter().map(|ty| self.new_value(ty, Def::Result(op))).collect();
        self.ops.push(OpData { results, parent: None, ..data });
        op
    }

    /// A new block of `owner`, which no region lists yet.
    pub fn new_block(&mut self, owner: Op, label: &'a str, types: &[&'a str]) -> Block {
        let block = Block(self.blocks.len() as u32);
        let arguments = types.iter().map(|ty| self.new_value(ty, Def::Argument(block))).collect();
        self.blocks.push(BlockData { label, arguments, ops: Vec::new(), owner });
        block
    }

    /// Gives `owner` one more region, of one block.
    pub fn add_region(&mut self, owner: Op, types: &[&'a str]) -> Block {
        let block = self.new_block(owner, "^bb0", types);
        self[owner].regions.push(vec![block]);
        block
    }

    /// Takes `op` out of its block.
    pub fn detach(&mut self, op: Op) {
        if let Some(block) = self[op].parent.take() {
            self[block].ops.retain(|&it| it != op);
        }
    }

    /// A deep copy of `op`, in no block. `renamed` gains each value that it defines.
    pub fn clone_op(&mut self, op: Op, renamed: &mut Renaming) -> Op {
        let clone = self.clone_definitions(op, renamed);
        self.rename(&self.with_all_inside(clone), renamed);
        clone
    }

    fn clone_definitions(&mut self, op: Op, renamed: &mut Renaming) -> Op {
        let data = self[op].clone();
        let clone = self.new_op(data.clone(), &self.types(&data.results));
        renamed.extend(data.results.into_iter().zip(self[clone].results.clone()));
        for (region, blocks) in data.regions.into_iter().enumerate() {
            for (position, block) in blocks.into_iter().enumerate() {
                let arguments = self[block].arguments.clone();
                let copy = self.new_block(clone, self[block].label, &self.types(&arguments));
                renamed.extend(arguments.into_iter().zip(self[copy].arguments.clone()));
                self[clone].regions[region][position] = copy;
                for inner in self[block].ops.clone() {
                    let inner = self.clone_definitions(inner, renamed);
                    self[inner].parent = Some(copy);
                    self[copy].ops.push(inner);
                }
            }
        }
        clone
    }

    /// Makes `ops` use the value of each key of `renamed` in its place.
    pub fn rename(&mut self, ops: &[Op], renamed: &Renaming) {
        for &op in ops {
            for position in 0..self[op].operands.len() {
                if let Some(&new) = renamed.get(&self[op].operands[position]) {
                    self[op].operands[position] = new;
                }
            }
        }
    }

    pub fn types(&self, values: &[Value]) -> Vec<&'a str> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// The operation called `name` of which `value` is a result.
    pub fn made_by(&self, value: Value, name: &str) -> Option<Op> {
        self.definer(value).filter(|&op| self[op].name == name)
    }

    pub fn definer(&self, value: Value) -> Option<Op> {
        match self.def(value) {
            Def::Result(op) => Some(op),
            Def::Argument(_) => None,
        }
    }

    /// The entry block of the first region of `op`.
    pub fn entry(&self, op: Op) -> Block {
        self[op].regions[0][0]
    }

    /// The operations under `op`, each before those inside it.
    pub fn inside(&self, op: Op) -> Vec<Op> {
        let mut found = Vec::new();
        self.collect(op, &mut found);
        found
    }

    pub fn with_all_inside(&self, op: Op) -> Vec<Op> {
        let mut found = vec![op];
        self.collect(op, &mut found);
        found
    }

    fn collect(&self, op: Op, found: &mut Vec<Op>) {
        for &inner in self[op].regions.iter().flatten().flat_map(|&block| &self[block].ops) {
            found.push(inner);
            self.collect(inner, found);
        }
    }

    /// Those [`inside`](Self::inside) `op` that have one of these names.
    pub fn find(&self, op: Op, names: &[&str]) -> Vec<Op> {
        let mut found = self.inside(op);
        found.retain(|&inner| names.contains(&self[inner].name));
        found
    }

    /// The operations around `op`, from the innermost.
    pub fn ancestors(&self, op: Op) -> impl Iterator<Item = Op> {
        let parent = |&op: &Op| self[op].parent.map(|block| self[block].owner);
        std::iter::successors(parent(&op), parent)
    }

    /// Whether `value` is defined in a region of `op`.
    pub fn is_within(&self, value: Value, op: Op) -> bool {
        match self.def(value) {
            Def::Result(definer) => self.ancestors(definer).any(|it| it == op),
            Def::Argument(block) => {
                self[block].owner == op || self.ancestors(self[block].owner).any(|it| it == op)
            }
        }
    }

    /// The operands of `op`, in the groups whose sizes it lists.
    pub fn groups(&self, op: Op) -> Vec<Vec<Value>> {
        let mut operands = self[op].operands.iter().copied();
        let sizes = self[op].list("operandSegmentSizes").into_iter();
        sizes.map(|size| operands.by_ref().take(size.parse().unwrap_or(0)).collect()).collect()
    }

    /// The operands in the group at `position`.
    pub fn group(&self, op: Op, position: usize) -> Vec<Value> {
        self.groups(op).into_iter().nth(position).unwrap_or_default()
    }

    pub fn set_groups(&mut self, op: Op, groups: &[Vec<Value>]) {
        let sizes: Vec<_> = groups.iter().map(|group| group.len().to_string()).collect();
        let sizes = self.keep(format!("array<i32: {}>", sizes.join(", ")));
        self[op].operands = groups.concat();
        self[op].set("operandSegmentSizes", sizes);
    }

    pub fn edit_group(&mut self, op: Op, position: usize, edit: impl FnOnce(&mut Vec<Value>)) {
        let mut groups = self.groups(op);
        edit(&mut groups[position]);
        self.set_groups(op, &groups);
    }

    pub fn set_list(&mut self, op: Op, key: &'a str, items: &[&str]) {
        let list = self.keep(format!("[{}]", items.join(", ")));
        if items.is_empty() { self[op].unset(key) } else { self[op].set(key, list) }
    }
}
