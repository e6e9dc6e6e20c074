//! Passes the running libomp's own handle for the default memory space.
//!
//! ```text
//! call @omp_init_allocator_(%space, ..)   =>   %given = load i64, %space
//!                                              %own = select (%given == 99), @omp_default_mem_space, %space
//!                                              call @omp_init_allocator_(%own, ..)
//! ```
//!
//! Debian pairs flang 22 with libomp 19, which aborts on a handle that it does not know.

use omplower_ir::{Build, Definition, Global, IntPredicate, Op, Region, Type, Walk};
use omplower_runtime_abi::allocator::DEFAULT_SPACE;

use super::function::Function;
use crate::edit::Site;
use crate::error::Result;

/// What flang 22's `omp_lib` takes the default memory space to be. Up to libomp 19 it is 0.
const FLANGS_HANDLE: i64 = 99;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    let Some(callee) = f.b.module.find_symbol("omp_init_allocator_") else { return Ok(()) };
    let inner = f.constructs.iter().flat_map(|site| f.b.module[site.inst].op.regions());
    let regions: Vec<Region> = inner.chain([f.body]).collect();
    for region in regions {
        for block in f.b.module[region].blocks.clone() {
            for inst in f.b.module[block].insts.clone() {
                if let Op::Call(call) = &f.b.module[inst].op
                    && f.b.module.as_symbol(call.callee) == Some(callee)
                {
                    adapt(f, Site { region, block, inst })?;
                }
            }
        }
    }
    Ok(())
}

fn adapt(f: &mut Function<'_, '_>, site: Site) -> Result<()> {
    let constant = || Definition::Global(Global { constant: true, ..Global::new(Type::I64) });
    let symbol = f.unit.external(f.b.module, DEFAULT_SPACE, constant)?;
    let mut op = f.b.module.take_op(site.inst);
    if let Op::Call(call) = &mut op
        && let [space, _, _] = &mut call.args[..]
    {
        *space = f.b.before(site, |b| {
            let (own, given) = (b.module.address(symbol), b.load(Type::I64, *space));
            let is_default = b.icmp(IntPredicate::Eq, given, FLANGS_HANDLE);
            b.select(is_default, own, *space)
        });
    }
    f.b.module[site.inst].op = op;
    Ok(())
}
