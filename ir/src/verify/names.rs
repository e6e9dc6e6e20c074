//! How messages speak of values and types.

use crate::{Constant, Module, Type, Value};

/// The name of `value` in the text form, or else a description.
pub(super) fn value_name(module: &Module, value: Value) -> String {
    match (module.as_constant(value), module.name(value)) {
        (Some(&Constant::Address { symbol, .. }), _) => format!("`@{}`", module[symbol].name()),
        (Some(_), _) => "a constant".to_owned(),
        (None, Some(name)) => format!("`%{name}`"),
        (None, None) => "a value".to_owned(),
    }
}

/// `ty` as the text form has it, in backticks.
pub(super) fn type_name(module: &Module, ty: Type) -> String {
    format!("`{}`", module.display_type(ty))
}
