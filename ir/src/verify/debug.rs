//! What is told to debuggers: its types must be finite, and an address must be a pointer.

use cranelift_entity::SecondaryMap;

use super::inventory::known;
use super::operands::Operands;
use super::symbols::symbol_kind;
use super::{Check, Report};
use crate::limits::{OBJECT_SIZE, TYPE_DEPTH};
use crate::{Counterpart, Holds, Loc, Module, Source, SourceType, SourceTypeData, Symbol};

impl Report<'_> {
    pub(super) fn debug_info(&mut self) {
        let (module, source) = (self.module, self.module.source());
        (self.loc, self.symbol, self.inst) = (Loc::default(), None, None);
        self.check(types(source));
        for (&value, descriptions) in &module.debug.values {
            for description in descriptions.iter().filter(|it| it.holds == Holds::Address) {
                self.loc = source.variables[description.variable].data.loc;
                let check = known(module.values.is_valid(value), "a value")
                    .and_then(|()| Operands(module).pointer(value));
                self.check(
                    check.map_err(|error| error.hint("describe what is no address as a `value`")),
                );
            }
        }
        for &symbol in module.symbols() {
            (self.loc, self.symbol) = (module[symbol].loc, Some(symbol));
            self.check(counterpart(module, symbol));
        }
    }
}

fn counterpart(module: &Module, symbol: Symbol) -> Check {
    match module.counterpart(symbol) {
        Some(Counterpart::Global(_)) => {
            symbol_kind(module, symbol, module.global(symbol).is_some(), "global")
        }
        Some(_) => symbol_kind(module, symbol, module.function(symbol).is_some(), "function"),
        None => Ok(()),
    }
}

fn types(source: &Source) -> Check {
    let of_variables = source.variables.values().map(|variable| variable.data.ty);
    let results = source.functions.values().filter_map(|function| function.data.result);
    let mut mentioned = of_variables.chain(results).chain(source.types.values().flat_map(parts));
    known(mentioned.all(|ty| source.types.is_valid(ty)), "a type of the source")?;
    let mut depths = SecondaryMap::new();
    for (ty, data) in &source.types {
        let is_finite = depth(source, ty, TYPE_DEPTH, &mut depths).is_some();
        require!(
            is_finite,
            InvalidType,
            "a type of the source holds itself, or nests more than {TYPE_DEPTH} deep"
        );
        let largest = match data {
            SourceTypeData::Scalar { bytes, .. } | SourceTypeData::Enum { bytes, .. } => {
                require!(
                    (1..=64).contains(bytes),
                    InvalidType,
                    "a scalar of the source has 1 to 64 bytes"
                );
                *bytes
            }
            SourceTypeData::Struct { bytes, members, .. } => {
                members.iter().fold(*bytes, |most, it| most.max(it.offset))
            }
            SourceTypeData::Array { axes, .. } => {
                require!(!axes.is_empty(), InvalidType, "an array of the source needs a dimension");
                0
            }
            _ => 0,
        };
        require!(
            largest <= OBJECT_SIZE,
            Limit,
            "a type of the source has more than {OBJECT_SIZE} bytes"
        );
    }
    Ok(())
}

/// The types that `data` mentions.
fn parts(data: &SourceTypeData) -> Vec<SourceType> {
    match *data {
        SourceTypeData::Pointer { to } => to.into_iter().collect(),
        SourceTypeData::Typedef { ty, .. } | SourceTypeData::Array { element: ty, .. } => vec![ty],
        SourceTypeData::Struct { ref members, .. } => members.iter().map(|it| it.ty).collect(),
        SourceTypeData::Scalar { .. }
        | SourceTypeData::Enum { .. }
        | SourceTypeData::String { .. } => Vec::new(),
    }
}

/// How deeply `ty` nests, unless that is more than `room`. A way to a struct by address does not count.
fn depth(
    source: &Source,
    ty: SourceType,
    room: usize,
    depths: &mut SecondaryMap<SourceType, usize>,
) -> Option<usize> {
    if depths[ty] == 0 {
        let data = &source.types[ty];
        let is_indirect = matches!(
            data,
            SourceTypeData::Pointer { .. } | SourceTypeData::Array { through: Some(_), .. }
        );
        let mut deepest = 0;
        for part in
            parts(data).into_iter().filter(|&part| !(is_indirect && is_struct(source, part)))
        {
            deepest = deepest.max(depth(source, part, room.checked_sub(1)?, depths)?);
        }
        depths[ty] = deepest + 1;
    }
    Some(depths[ty]).filter(|&depth| depth <= room)
}

fn is_struct(source: &Source, ty: SourceType) -> bool {
    let names = std::iter::successors(Some(ty), |&ty| match source.types[ty] {
        SourceTypeData::Typedef { ty, .. } => Some(ty),
        _ => None,
    });
    names.take(TYPE_DEPTH).any(|ty| matches!(source.types[ty], SourceTypeData::Struct { .. }))
}
