//! Gives each further copy of one variable another spelling of its address.
//!
//! ```text
//! omp.task firstprivate(%x -> %a, %x -> %b)   =>   %same = gep i8, %x, 0
//!                                                  omp.task firstprivate(%x -> %a, %same -> %b)
//! ```
//!
//! flang copies a variable again for the tasks inside a construct, and an array once for each of
//! its parts that is reduced. Each copy is used, and an address may stand in one clause only.

use omplower_ir::{Build, Clause, Op, Reduction, Type, Value};
use rustc_hash::FxHashMap;

use super::function::Function;
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    // Each spelling is made from the one before, so that no two are alike.
    let mut latest = FxHashMap::default();
    for site in f.such_that(|op| op.clauses().filter_map(Clause::binding).count() > 1) {
        let mut op = f.b.module.take_op(site.inst);
        for (_, clauses) in op.directives_mut() {
            latest.clear();
            for address in clauses.iter_mut().filter_map(copied_address) {
                let original = *address;
                if let Some(&base) = latest.get(&original) {
                    let indices = vec![f.b.int(Type::I64, 0)];
                    let same = Op::Gep { inbounds: false, ty: Type::I8, base, indices };
                    *address = f.b.before(site, |b| b.emit(same)).unwrap_or(base);
                }
                latest.insert(original, *address);
            }
        }
        f.b.module[site.inst].op = op;
    }
    Ok(())
}

fn copied_address(clause: &mut Clause) -> Option<&mut Value> {
    match clause {
        Clause::Private(binding)
        | Clause::Firstprivate(binding)
        | Clause::Reduction(Reduction { binding, .. }) => Some(&mut binding.original.address),
        _ => None,
    }
}
