//! Facts that flang's high-level MLIR states and its last MLIR has lost.
//!
//! They travel between the two as calls to functions that do not exist, since flang neither moves
//! nor drops a call. Each takes the address of a variable.

use omplower_ir::{Module, Op, Region, Type, Value, Walk};

use super::types::intrinsic_type;
use crate::edit::Site;

/// The variable lives only in the region that holds the call.
pub const LOCAL: &str = "omplower.local";

/// The variable is a scalar, whose FIR type ends the name. No loop in this region that runs its
/// iterations at once may share it.
pub const SCALAR: &str = "omplower.scalar ";

/// The variable is the copy that holds an index of this loop, and is lastprivate.
pub const LAST: &str = "omplower.last";

#[derive(Default)]
pub struct Marks {
    pub locals: Vec<(Region, Value)>,
    pub lasts: Vec<(Region, Value)>,
    pub scalars: Vec<(Region, Value, Type)>,
}

pub fn is_mark(name: &str) -> bool {
    name == LOCAL || name == LAST || name.starts_with(SCALAR)
}

/// The `t` of the unique name `_QFsolveB1Et`, whose last scope is the first BLOCK of `solve`.
pub fn block_variable(unique_name: &str) -> Option<&str> {
    let (scopes, name) = unique_name.strip_prefix("_Q")?.rsplit_once('E')?;
    scopes.trim_end_matches(|it: char| it.is_ascii_digit()).ends_with('B').then_some(name)
}

impl Marks {
    /// Takes the marks out of the regions of `constructs`, which is where they stand.
    pub fn take(module: &mut Module, constructs: &[Site]) -> Self {
        let mut marks = Self::default();
        for region in
            constructs.iter().flat_map(|it| module[it.inst].op.regions()).collect::<Vec<_>>()
        {
            for block in module[region].blocks.clone() {
                let mut insts = std::mem::take(&mut module[block].insts);
                insts.retain(|&inst| match mark(module, &module[inst].op) {
                    Some((name, variable)) => {
                        marks.add(module, region, &name, variable);
                        false
                    }
                    None => true,
                });
                module[block].insts = insts;
            }
        }
        marks
    }

    fn add(&mut self, module: &mut Module, region: Region, name: &str, variable: Value) {
        match name.strip_prefix(SCALAR).map(|ty| intrinsic_type(module, ty)) {
            Some(ty) => self.scalars.extend(ty.map(|ty| (region, variable, ty))),
            None if name == LAST => self.lasts.push((region, variable)),
            None => self.locals.push((region, variable)),
        }
    }
}

fn mark(module: &Module, op: &Op) -> Option<(String, Value)> {
    let Op::Call(call) = op else { return None };
    let name = module[module.as_symbol(call.callee)?].name();
    if is_mark(name) { Some((name.to_owned(), *call.args.first()?)) } else { None }
}
