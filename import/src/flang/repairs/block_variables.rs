//! Moves the variables of a BLOCK back into the construct that holds the BLOCK.
//!
//! ```text
//! %t = alloca [2 x f32]            omp.simd %i {
//! omp.simd %i { BODY }       =>      %t = alloca [2 x f32]
//!                                    BODY
//!                                  }
//! ```
//!
//! flang hoists them, so that gangs or lanes would share them. A mark says where each belongs.
//! MLIR that flang has written on its own has no marks. There the class of an access still says
//! that its variable is a BLOCK's, and a `simd` that saves the stack holds a BLOCK.

use omplower_ir::{Directive, Module, Op, Region, Value, ValueDef, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use super::function::Function;
use crate::edit::move_to_entries;
use crate::error::Result;
use crate::flang::marks::block_variable;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    let mut locals = std::mem::take(&mut f.marks.locals);
    if locals.is_empty() {
        for site in f.having(Directive::Simd) {
            if let Op::Loop(nest) = &f.b.module[site.inst].op {
                locals.extend(unmarked_locals(f.b.module, f.body, nest.body));
            }
        }
    }
    let module = &mut *f.b.module;
    let homes = locals.into_iter().filter_map(|(region, variable)| match module.def(variable) {
        ValueDef::Result(inst) if has_constant_size(module, &module[inst].op) => {
            Some((inst, region))
        }
        _ => None,
    });
    let homes: FxHashMap<_, _> = homes.collect();
    move_to_entries(module, f.body, &homes);
    Ok(())
}

fn has_constant_size(module: &Module, op: &Op) -> bool {
    matches!(op, Op::Alloca { count, .. } if count.is_none_or(|it| module.as_constant(it).is_some()))
}

fn unmarked_locals(module: &Module, function: Region, body: Region) -> Vec<(Region, Value)> {
    if !module.insts(body).any(|inst| module[inst].op == Op::StackSave) {
        return Vec::new();
    }
    let insts: FxHashSet<_> = module.nested_insts(body).into_iter().collect();
    let classes = insts.iter().filter_map(|&inst| module[inst].op.facts()?.alias);
    let names: FxHashSet<_> = classes
        .filter_map(|class| {
            block_variable(module.alias_class_data(class).0.strip_prefix("allocated data/")?)
        })
        .collect();
    let (mut inside, mut outside) = (Vec::new(), FxHashSet::default());
    for inst in module.nested_insts(function) {
        module[inst].op.each_use(|value| match module.name(value) {
            Some(name) if !names.contains(name) => {}
            Some(_) if insts.contains(&inst) => inside.push((body, value)),
            Some(_) => _ = outside.insert(value),
            None => {}
        });
    }
    inside.retain(|(_, value)| !outside.contains(value));
    inside
}
