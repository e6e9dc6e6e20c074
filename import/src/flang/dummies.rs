//! Says how much can be read at each dummy argument that must be present.
//!
//! ```text
//! func @f(%scale: ptr) {            func @f(%scale: ptr dereferenceable 8) {
//!   .. load f64, %scale ..     =>     .. load f64, %scale ..
//! ```
//!
//! Its load can then leave a loop. flang's MLIR does not give the type. But only a scalar is loaded
//! straight from the argument, and only a descriptor or a derived type has its members selected.

use omplower_ir::{Module, Op, Region, Type, TypeData, Value};
use rustc_hash::FxHashMap;

/// Stands for the size, until the body has been read.
pub const PRESENT: Option<u32> = Some(0);

pub fn measure(module: &mut Module) {
    for symbol in module.symbols().to_vec() {
        let Some(function) = module.function(symbol) else { continue };
        let sizes = function.body.map(|body| sizes(module, body)).unwrap_or_default();
        let params = &mut module.function_mut(symbol).expect("it is a function").signature.params;
        for (position, param) in
            params.iter_mut().enumerate().filter(|(_, it)| it.dereferenceable == PRESENT)
        {
            param.dereferenceable =
                sizes.get(position).and_then(|&size| size.try_into().ok()).filter(|&size| size > 0);
        }
    }
}

/// The size of the largest type that a `body` with constructs takes to be at each parameter.
fn sizes(module: &Module, body: Region) -> Vec<u64> {
    if !module.insts(body).any(|inst| module[inst].op.is_construct()) {
        return Vec::new();
    }
    let mut sizes: FxHashMap<Value, u64> =
        module.params(body).iter().map(|&param| (param, 0)).collect();
    for inst in module.nested_insts(body) {
        let (address, ty) = match module[inst].op {
            Op::Load { ty, address, .. } => (address, ty),
            Op::Gep { ty, base, ref indices, .. }
                if matches!(module[ty], TypeData::Struct { .. })
                    && indices.len() > 1
                    && module.as_int(indices[0]) == Some(0) =>
            {
                (base, ty)
            }
            _ => continue,
        };
        if has_any_rank(module, ty) {
            sizes.remove(&address);
        } else if let Some(size) = sizes.get_mut(&address) {
            *size = module.layout(ty).size.max(*size);
        }
    }
    module.params(body).iter().map(|param| sizes.get(param).copied().unwrap_or(0)).collect()
}

/// The descriptor of an assumed-rank array is only as long as its rank needs.
fn has_any_rank(module: &Module, ty: Type) -> bool {
    let TypeData::Struct { fields, .. } = &module[ty] else { return false };
    fields
        .get(7)
        .is_some_and(|&dimensions| matches!(module[dimensions], TypeData::Array { length: 15, .. }))
}
