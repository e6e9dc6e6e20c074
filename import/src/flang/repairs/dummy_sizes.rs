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

use super::function::Function;
use crate::error::Result;
use crate::flang::descriptor::has_any_rank;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    let (module, Some(attributes)) = (&mut *f.b.module, f.op.get("arg_attrs")) else {
        return Ok(());
    };
    if f.constructs.is_empty() {
        return Ok(());
    }
    let (sizes, symbol) =
        (sizes(module, f.body), module.symbol(&f.op.require("sym_name")?.string()?));
    let params = &mut module.function_mut(symbol).expect("it is a function").signature.params;
    for ((param, size), attributes) in params.iter_mut().zip(sizes).zip(attributes.items()) {
        let has = |key| attributes.field(key).is_some();
        if param.ty == Type::PTR && size > 0 && has("fir.bindc_name") && !has("fir.optional") {
            param.dereferenceable = size.try_into().ok();
        }
    }
    Ok(())
}

/// The size of the largest type that `body` takes to be at each parameter.
fn sizes(module: &Module, body: Region) -> Vec<u64> {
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
