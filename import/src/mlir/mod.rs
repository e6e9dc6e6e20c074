//! Reads the `llvm`, `omp` and `acc` dialects, from any producer.
//!
//! A [`Unit`] holds what the whole file shares, and a [`Body`] what belongs to one function. Each
//! dialect is a set of functions over a `Body`, which reaches them only through [`Convert`].

pub mod acc;
mod atomics;
mod block_scopes;
mod body;
mod constants;
mod debug;
mod declarations;
mod facts;
mod ignored;
mod llvm;
mod locations;
pub mod omp;
pub mod operators;
mod recipes;
mod scope;
mod types;
mod unit;
mod unlowered;

use omplower_ir::{Definition, Module, Part, Region, Target, Value, Walk};
use rustc_hash::FxHashSet;

pub use self::body::{Body, Convert};
use self::scope::Scope;
pub use self::unit::{Unit, Vocabulary};
pub use self::unlowered::blame_unlowered;
use crate::edit::constructs;
use crate::error::{Error, Result};
use crate::syntax::{File, Operation};

/// A module whose producer has yet to have its say. [`Converted::finish`] completes it.
pub struct Converted<'a> {
    pub module: Module,
    pub unit: Unit<'a>,
    pub functions: Vec<Function<'a>>,
}

/// A function that has a body.
pub struct Function<'a> {
    pub op: &'a Operation<'a>,
    pub body: Region,
    /// See [`Body::origins`].
    pub origins: Vec<(Value, &'a Operation<'a>)>,
}

/// Converts `file`, and hands each operation of a block to `convert`.
pub fn convert<'a>(
    file: &'a File<'a>,
    file_name: &str,
    vocabulary: Vocabulary,
    convert: Convert,
) -> Result<Converted<'a>> {
    let mut module = Module::new();
    let mut unit = Unit::new(file, module.file(file_name), vocabulary);
    let members = module_header(&mut module, &file.module);
    let members = unit.conclude(&mut module, &file.module, members)?;
    let members = || members.iter().filter(|op| !ignored::is_ignored_operation(op.name));
    members().try_for_each(|op| unit.announce(op))?;

    // Functions come last, since they use what the other dialects declare.
    let is_llvm = |op: &&Operation<'_>| op.name.starts_with("llvm.");
    let (mut scope, mut functions) = (Scope::new(file), Vec::new());
    let nowhere = module.new_region(&[]);
    for op in members().filter(|op| !is_llvm(op)).chain(members().filter(is_llvm)) {
        if !declarations::is_declaration(op) {
            let mut b = Body::new(&mut module, &mut unit, &mut scope, nowhere, convert);
            if let Some(body) = b.consume(op, |b| definition(b, op))? {
                functions.push(Function { op, body, origins: b.origins });
            }
        }
    }
    if file.aliases.keys().any(|alias| alias.starts_with("#di_")) {
        members().for_each(|op| _ = unit.debug_info.describe_symbol(&mut module, op));
        functions.iter().for_each(|function| block_scopes::assign(&mut module, function.body));
    }
    Ok(Converted { module, unit, functions })
}

impl Converted<'_> {
    pub fn finish(mut self) -> Module {
        let module = &mut self.module;
        let mut used = FxHashSet::default();
        for function in &self.functions {
            for site in constructs(module, function.body) {
                acc::bound_if_unbounded(module, site.inst);
                module[site.inst].op.walk(&mut |part| {
                    if let Part::Symbol(symbol) = part {
                        used.insert(symbol);
                    }
                });
            }
        }
        module.retain_symbols(|symbol, data| {
            used.contains(&symbol) || !matches!(data.definition, Definition::Recipe(_))
        });
        self.module
    }
}

/// Converts an operation of the three dialects.
pub fn operation<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<Option<Value>> {
    match op.name.split_once('.') {
        Some(("llvm", name)) => llvm::operation(b, name, op),
        Some(("omp", name)) => omp::operation(b, name, op),
        Some(("acc", name)) => acc::operation(b, name, op),
        _ => Err(op.unknown()),
    }
}

/// Converts a top-level operation, and gives its body if it is a function.
fn definition<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<Option<Region>> {
    match op.name.split_once('.') {
        Some(("llvm", "func")) => {
            let body = llvm::function(b, op)?;
            omp::check_no_scan(b, op)?;
            acc::state_routines(b, op, body)?;
            return Ok(Some(body));
        }
        Some(("llvm", name)) => llvm::definition(b, name, op)?,
        Some(("omp", name)) => omp::definition(b, name, op)?,
        Some(("acc", name)) => acc::definition(b, name, op)?,
        _ => return Err(op.unknown()),
    }
    Ok(None)
}

fn module_header<'a>(module: &mut Module, op: &'a Operation<'a>) -> Result<&'a [Operation<'a>]> {
    if op.name != "builtin.module" {
        return Err(op.malformed("must stand in a `builtin.module`"));
    }
    op.only("omp.is_gpu", "false")?;
    op.only("omp.is_target_device", "false")?;
    if let Some(triple) = op.get("llvm.target_triple") {
        let target = triple.string()?.parse::<Target>();
        let target =
            target.map_err(|error| Error::new(error.code, triple.text(), error.message))?;
        module.target = Some(target);
    }
    let [body] = op.exact_regions()?;
    body.straight_line().ok_or_else(|| op.malformed("has one block"))
}
