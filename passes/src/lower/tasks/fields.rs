//! The memory through which a task or a job gets the values that it captures.
//!
//! ```text
//! { use %x }   =>   store %x, %block + 40        func @entry(%block) { use (load %block + 40) }
//! ```

use omplower_ir::{Access, Build, Op, Value};
use omplower_runtime_abi::task;

use crate::lower::lowerer::Lowerer;

/// The memory that hands values to an outlined function.
pub struct Fields {
    pub size: u64,
    /// The values to store when the task is made, with their offsets.
    pub captures: Vec<(Value, u64)>,
}

impl Fields {
    /// A block whose fields follow a `header` of so many bytes.
    pub fn after(header: u64) -> Self {
        Self { size: header, captures: Vec::new() }
    }

    pub fn add_field(&mut self, size: u64) -> u64 {
        let offset = self.size;
        self.size += size.next_multiple_of(task::ALIGN);
        offset
    }
}

/// A captured value may want more alignment than a field has.
const FIELD: Access = Access {
    atomic: None,
    volatile: false,
    nontemporal: false,
    align: Some(task::ALIGN as u32),
    alias: None,
    group: None,
};

/// Gives `value` a field of `block`, and loads it from the block at `base`.
pub fn receive(b: &mut Lowerer, block: &mut Fields, base: Value, value: Value) -> Value {
    let ty = b.ty(value);
    let offset = block.add_field(b.module.layout(ty).size);
    block.captures.push((value, offset));
    let address = b.offset(base, offset);
    b.value(Op::Load { ty, address, access: FIELD })
}

pub fn store(b: &mut Lowerer, block: Fields, base: Value) {
    for (value, offset) in block.captures {
        let address = b.offset(base, offset);
        b.emit(Op::Store { value, address, access: FIELD });
    }
}
