//! Functions that have a body.

use omplower_ir::{Build, Definition, Region};

use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::{Attr, Operation};

pub fn function<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<Region> {
    let (symbol, [source]) = (b.own_symbol(op)?, op.exact_regions()?);
    let mut function = b.unit.declarations(b.module).function(op)?;
    let types: Vec<_> = function.signature.params.iter().map(|param| param.ty).collect();
    let body = b.module.new_region(&types);
    let params = b.module.params(body).to_vec();
    if let Some((key, attributes)) = b.unit.vocabulary.parameter_name.zip(op.get("arg_attrs")) {
        for (&param, attributes) in params.iter().zip(attributes.items()) {
            if let Some(name) = attributes.field(key).map(Attr::string) {
                b.module.set_name(param, name?);
            }
        }
    }
    b.inside(body, |b| b.fill(op, source, &params))?;
    function.body = Some(body);
    b.module.define(symbol, b.cursor.loc, Definition::Function(function));
    Ok(body)
}
