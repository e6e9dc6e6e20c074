//! Shares a scalar of a module in another file, if `declare` names it there.
//!
//! ```text
//! acc.parallel firstprivate(@x -> %own) {        acc.parallel firstprivate(@x -> %own) {
//!   store 1, %own                           =>     %x = select (@x.declared != null), @x, %own
//! }                                                store 1, %x
//!                                                }
//! ```
//!
//! Only the file that defines such a variable says that it is declared. So that file also defines
//! a marker, and a region in another file that may write the variable asks whether there is one.

use omplower_ir::{
    Build, Constant, Definition, Global, IntPredicate, Linkage, Module, Op, Properties, Symbol,
    Type, Value, Walk, key,
};
use rustc_hash::FxHashMap;

use super::function::Function;
use crate::edit::prepend_renaming;
use crate::error::Result;
use crate::mlir::Unit;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    for site in f.such_that(|op| op.is(Properties::COMPUTE)) {
        let module = &*f.b.module;
        let Op::Construct(compute) = &module[site.inst].op else { continue };
        let mut doubtful = FxHashMap::default();
        for binding in compute.clauses.all(key::Firstprivate) {
            if let Some(&Constant::Address { symbol, .. }) =
                module.as_constant(binding.original.address)
                && module.global(symbol).is_some_and(|global| global.initialiser.is_none())
                && f.origins.get(&binding.copy.0).is_some_and(|op| op.flag("implicit"))
            {
                doubtful.insert(binding.copy.0, (binding.original.address, symbol));
            }
        }
        let Some(body) = compute.body.filter(|_| !doubtful.is_empty()) else { continue };
        let mut written = Vec::new();
        for inst in module.nested_insts(body) {
            if !matches!(module[inst].op, Op::Load { .. }) {
                module[inst].op.each_use(|value| written.extend(doubtful.remove_entry(&value)));
            }
        }
        f.b.cursor.loc = module[site.inst].loc;
        prepend_renaming(&mut f.b, body, |b| {
            let choose = |(copy, (original, global))| {
                let marker = marker(b.module, global, Linkage::ExternWeak, None);
                let null = b.module.zero(Type::PTR);
                let is_declared = b.icmp(IntPredicate::Ne, marker, null);
                (copy, b.select(is_declared, original, copy))
            };
            written.into_iter().map(choose).collect()
        });
    }
    Ok(())
}

/// Defines the marker of each global that is defined and declared here.
pub fn define_markers(module: &mut Module, unit: &Unit<'_>) {
    for symbol in module.symbols().to_vec() {
        if module.global(symbol).is_some_and(|global| global.initialiser.is_some())
            && unit
                .find_definer(module[symbol].name())
                .is_some_and(|op| op.get("acc.declare").is_some())
        {
            let initialiser = Some(module.int(Type::I8, 0));
            marker(module, symbol, Linkage::WeakOdr, initialiser);
        }
    }
}

fn marker(
    module: &mut Module,
    global: Symbol,
    linkage: Linkage,
    initialiser: Option<Value>,
) -> Value {
    let symbol = module.symbol(&format!("{}.declared", module[global].name()));
    if matches!(module[symbol].definition, Definition::Missing) {
        let marker = Global { linking: linkage.into(), initialiser, ..Global::new(Type::I8) };
        module.define(symbol, module[global].loc, Definition::Global(marker));
    }
    module.address(symbol)
}
