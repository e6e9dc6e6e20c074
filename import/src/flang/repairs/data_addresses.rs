//! Makes `aligned` and `nontemporal` name the data of a variable, where flang names the variable.
//!
//! ```text
//! omp.simd aligned(%descriptor, 64)   =>   %data = load ptr, %descriptor
//!                                          omp.simd aligned(%data, 64)
//! ```
//!
//! Of a dummy or a copy, nothing says whether it has a descriptor. Both clauses are promises, so
//! one about such a variable can go.

use omplower_ir::{Aligned, Build, Clause, ClauseKind, Op, TypeData, Value};

use super::function::Function;
use crate::edit::Editor;
use crate::error::Result;
use crate::flang::descriptor::{Field, refers_to_data};

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    let is_promise =
        |it: &Clause| matches!(it.kind(), ClauseKind::Aligned | ClauseKind::Nontemporal);
    f.edit_loops(
        |op| op.clauses().any(is_promise),
        |b, site, nest| {
            for level in &mut nest.levels {
                level.clauses.retain_mut(|clause| {
                    let (Clause::Aligned(Aligned { pointer, .. }) | Clause::Nontemporal(pointer)) =
                        clause
                    else {
                        return true;
                    };
                    let data = b.before(site, |b| data_address(b, *pointer));
                    *pointer = data.unwrap_or(*pointer);
                    data.is_some()
                });
            }
        },
    );
    Ok(())
}

fn data_address(b: &mut Editor<'_>, variable: Value) -> Option<Value> {
    let ty = match b.module().defining_op(variable) {
        Some(&Op::Alloca { ty, .. }) => ty,
        _ => b.module.global(b.module.as_symbol(variable)?)?.ty,
    };
    if refers_to_data(b.module, ty) {
        Some(Field::Data.get(b, variable))
    } else {
        matches!(b.module[ty], TypeData::Array { .. }).then_some(variable)
    }
}
