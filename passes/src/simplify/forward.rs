//! Makes a load from a slot that `memcpy` has just filled read the source instead.
//!
//! flang copies an allocatable array's descriptor before each use. Seen through, all uses of the
//! array have the same base and strides.

use omplower_ir::{Access, BulkOp, Inst, Module, Op, Value};

use crate::analysis::{Behaviour, Memory, Touch};

const MOST_COPIES: usize = 8;

/// The slots that equal their sources, at some point in a block.
#[derive(Default)]
pub(super) struct Copies(Vec<Copy>);

struct Copy {
    slot: Value,
    source: Value,
    access: Access,
}

impl Copies {
    /// Goes past `inst`. If it redirects a load, it may give the address to compute first.
    pub fn pass(&mut self, module: &mut Module, memory: &Memory, inst: Inst) -> Option<Inst> {
        if !self.0.is_empty() {
            self.forget_overwritten(module, memory, inst);
        }
        match module[inst].op {
            Op::Bulk { op: BulkOp::Memcpy, to: slot, source, bytes, access }
                if self.0.len() < MOST_COPIES && !access.volatile && fills(module, slot, bytes) =>
            {
                self.0.push(Copy { slot, source, access });
                None
            }
            Op::Load { .. } if !self.0.is_empty() => self.redirect(module, inst),
            _ => None,
        }
    }

    fn forget_overwritten(&mut self, module: &Module, memory: &Memory, inst: Inst) {
        let behaviour = memory.touches(module, inst, |touch| {
            let hits = |address, access| {
                let read = Touch::reading(memory.root(module, address), access);
                touch.writes && memory.may_alias(module, &touch, &read)
            };
            self.0.retain(|it| !hits(it.slot, Access::default()) && !hits(it.source, it.access));
        });
        let op = &module[inst].op;
        if !Behaviour::ASKS.contains(behaviour)
            || op.is_construct()
            || matches!(op, Op::StackRestore { .. })
        {
            self.0.clear();
        }
    }

    fn redirect(&self, module: &mut Module, load: Inst) -> Option<Inst> {
        let Op::Load { ty, address, access } = module[load].op else { return None };
        let Op::Gep { inbounds, ty: whole, base, ref indices } = *module.defining_op(address)?
        else {
            return None;
        };
        let copy = self.0.iter().find(|it| it.slot == base && it.access.alias == access.alias)?;
        let field = Op::Gep { inbounds, ty: whole, base: copy.source, indices: indices.clone() };
        let field = module.new_inst(field, module[load].loc);
        // `memcpy` asks no alignment of its source.
        let access = Access { align: Some(1), ..access };
        module[load].op = Op::Load { ty, address: module[field].result?, access };
        Some(field)
    }
}

/// Whether `slot` is an `alloca` of just that many bytes.
fn fills(module: &Module, slot: Value, bytes: Value) -> bool {
    matches!(module.defining_op(slot), Some(&Op::Alloca { ty, count: None, .. })
        if module.as_int(bytes) == Some(module.layout(ty).size.into()))
}
