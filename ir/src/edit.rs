//! What passes need in order to change a module: replace values, move blocks, clone regions.

use rustc_hash::FxHashMap;

use crate::arena::Arena;
use crate::module::ValueData;
use crate::{
    Block, BlockData, Inst, InstData, Module, Op, PartMut, Region, RegionData, Value, ValueDef,
    Walk,
};

#[doc(hidden)]
impl Module {
    /// Makes every use of `old` stand for `new`, in constant time.
    ///
    /// Operands keep the old id until [`Module::settle`] runs, as it must before a pass ends.
    /// Until then, read them through [`Module::resolve`].
    pub fn replace_value(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if new != old {
            self.values[old].def = ValueDef::Replaced(new);
            self.is_settled = false;
            self.share_descriptions(old, new);
            if self.name(new).is_none() && self.as_constant(new).is_none() {
                self.values[new].name = self.values[old].name.take().into();
            }
        }
    }

    /// The value that stands for `value` now.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let ValueDef::Replaced(new) = self.def(value) {
            value = new;
        }
        value
    }

    /// Resolves the operands of one instruction.
    #[inline]
    pub fn settle_inst(&mut self, inst: Inst) {
        if !self.is_settled {
            settle(&mut self.values, &mut self.insts[inst].op);
        }
    }

    /// Resolves every operand in the module.
    pub fn settle(&mut self) {
        if self.is_settled {
            return;
        }
        self.insts.values_mut().for_each(|inst| settle(&mut self.values, &mut inst.op));
        self.is_settled = true;
    }

    /// Like [`Self::settle`], if only values of the function with this `body` have been replaced.
    pub fn settle_region(&mut self, body: Region) {
        if !self.is_settled {
            self.nested_insts(body).into_iter().for_each(|inst| self.settle_inst(inst));
            self.is_settled = true;
        }
    }

    /// Moves the operation out of `inst`, which must then be dropped or be given another.
    #[inline]
    pub fn take_op(&mut self, inst: Inst) -> Op {
        std::mem::replace(&mut self[inst].op, Op::Unreachable)
    }

    /// Empties `region`, and gives its blocks, which can then be placed elsewhere.
    pub fn take_blocks(&mut self, region: Region) -> Vec<Block> {
        let blocks = std::mem::take(&mut self[region].blocks);
        for &block in &blocks {
            self[block].placed = false;
        }
        blocks
    }

    /// A deep copy of `region`, in which each key of `renamed` is replaced by its value.
    ///
    /// `renamed` gains an entry for every value that the region defines.
    pub fn clone_region(
        &mut self,
        region: Region,
        renamed: &mut FxHashMap<Value, Value>,
    ) -> Region {
        let first = self.insts.len();
        renamed.reserve(self[region].blocks.iter().map(|&block| self[block].insts.len()).sum());
        let clone = self.clone_definitions(region, renamed);
        // Blocks come in any order, so a use can be renamed only when all definitions are.
        for InstData { op, .. } in self.insts.values_mut().skip(first) {
            op.map_uses(|value| {
                let value = settled(&mut self.values, value);
                renamed.get(&value).copied().unwrap_or(value)
            });
        }
        clone
    }

    fn clone_definitions(
        &mut self,
        region: Region,
        renamed: &mut FxHashMap<Value, Value>,
    ) -> Region {
        let clone = self.regions.push(RegionData::default());
        let originals = self[region].blocks.clone();
        let blocks: FxHashMap<Block, Block> =
            originals.iter().map(|&block| (block, self.new_block(&[]))).collect();
        for original in originals {
            let block = blocks[&original];
            self.place_block(clone, block);
            let mut data = BlockData { placed: true, ..self[original].clone() };
            for param in &mut data.params {
                *param = self.clone_value(*param, ValueDef::Param, renamed);
            }
            for inst in &mut data.insts {
                let InstData { mut op, result, loc } = self[*inst].clone();
                if op.is_construct() || op.is_terminator() {
                    op.walk_mut(&mut |part| match part {
                        PartMut::Def(def) => {
                            *def = self.clone_value(*def, ValueDef::Param, renamed)
                        }
                        PartMut::Successor(successor) => *successor = blocks[successor],
                        PartMut::Region(inner) => *inner = self.clone_definitions(*inner, renamed),
                        _ => {}
                    });
                }
                let def = ValueDef::Result(self.insts.next_key());
                let result = result.map(|result| self.clone_value(result, def, renamed));
                *inst = self.insts.push(InstData { op, result, loc });
            }
            self[block] = data;
        }
        clone
    }

    fn clone_value(
        &mut self,
        old: Value,
        def: ValueDef,
        renamed: &mut FxHashMap<Value, Value>,
    ) -> Value {
        let data = ValueData { def, ..self.values[old] };
        let new = self.values.push(data);
        self.share_descriptions(old, new);
        renamed.insert(old, new);
        new
    }
}

fn settle(values: &mut Arena<Value, ValueData>, op: &mut Op) {
    op.map_uses(|operand| settled(values, operand));
}

/// The value that stands for `operand` now.
#[inline(always)]
fn settled(values: &mut Arena<Value, ValueData>, operand: Value) -> Value {
    match values.get(operand) {
        Some(ValueData { def: ValueDef::Replaced(_), .. }) => follow_replacements(values, operand),
        _ => operand,
    }
}

#[inline(never)]
fn follow_replacements(values: &mut Arena<Value, ValueData>, operand: Value) -> Value {
    let mut last = operand;
    while let ValueDef::Replaced(new) = values[last].def {
        last = new;
    }
    // Shorten the chain, or a long one would be followed once for every use.
    let mut link = operand;
    while let ValueDef::Replaced(next) = values[link].def {
        values[link].def = ValueDef::Replaced(last);
        link = next;
    }
    last
}
