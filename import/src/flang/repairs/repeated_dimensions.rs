//! For `collapse(force:)`, flang gives an `acc.loop` all its dimensions, and still leaves the inner
//! loops in the body. The nest is cut before the first index that the body sets again.
//!
//! ```text
//! acc.loop %i, %j collapse(2) { CODE; loop %j { BODY } }
//!   =>   acc.loop %i collapse(1) { CODE; loop %j { BODY } }
//! ```

use omplower_ir::{Clause, Dimension, Directive, Loop, Module, Op, Value, key};

use super::function::Function;
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    f.edit_loops(
        |op| op.has(Directive::AccLoop),
        |b, _, nest| {
            if nest.dimensions.len() > 1 {
                cut(b.module, nest);
            }
            let depth = nest.dimensions.len();
            for clause in nest.levels[0].clauses.iter_mut() {
                match clause {
                    Clause::Collapse(collapsed) => *collapsed = (depth as u32).min(*collapsed),
                    Clause::Tile(sizes) => sizes.truncate(depth),
                    _ => {}
                }
            }
        },
    );
    Ok(())
}

fn cut(module: &mut Module, nest: &mut Loop) {
    let insts = module.nested_insts(nest.body);
    let ops = || insts.iter().map(|&inst| &module[inst].op);
    let is_set_again = |dimension: &Dimension| {
        let variable = ops().find_map(|op| match *op {
            Op::Store { value, address, .. } if value == dimension.index.0 => Some(address),
            _ => None,
        });
        variable.is_some_and(|variable| ops().filter(|op| sets(op, variable)).count() > 1)
    };
    let kept = 1 + nest.dimensions[1..].iter().take_while(|it| !is_set_again(it)).count();
    for dropped in nest.dimensions.split_off(kept) {
        for &inst in &insts {
            if let Op::Store { value, .. } = &mut module[inst].op
                && *value == dropped.index.0
            {
                *value = dropped.start;
            }
        }
    }
}

/// Whether `op` stores to `variable`, or is a loop with a copy of it.
fn sets(op: &Op, variable: Value) -> bool {
    match op {
        Op::Store { address, .. } => *address == variable,
        Op::Loop(nest) => {
            nest.levels[0].clauses.all(key::Private).any(|copy| copy.original.address == variable)
        }
        _ => false,
    }
}
