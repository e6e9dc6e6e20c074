//! Matches what a host's user says of a function's arguments with its parameters.
//!
//! | Written | Parameters |
//! |---|---|
//! | `i64`, `f32`, `ptr`, .. | One of that type, from a number |
//! | `f64*`, `void*` | A `ptr`, from an array |
//! | `f64[:, :]` | A `ptr`, and an `i64` for each extent |
//! | `memref<?x4xf64>` | Those into which MLIR expands it |

use std::{fmt, iter};

use omplower_ir::{Code, Diagnostic, Module, ParamFlags, Symbol, Type};

use super::accesses::{Accesses, Elements};
use super::{Array, Layout, Number, Parameter, Passing, function};

const ELEMENTS: [Type; 9] = [
    Type::I1,
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I64,
    Type::F16,
    Type::F32,
    Type::F64,
    Type::PTR,
];

/// One item of a signature.
enum Item {
    Number(Number),
    Array(Option<Number>, Layout),
    Unknown,
}

/// The arguments of `symbol`. With no signature `written`, a pointer takes an array of the type
/// that is seen through it.
pub(super) fn read(
    module: &Module,
    symbol: Symbol,
    written: Option<&String>,
    accesses: &Accesses,
) -> Result<Vec<Parameter>, Diagnostic> {
    let defined = function(module, symbol);
    let values = module.params(defined.body.expect("the function is defined"));
    let types: Vec<Number> = values.iter().filter_map(|&it| Number::of(module.ty(it))).collect();
    let items = match written {
        Some(text) => declared(text, &types).map_err(|error| {
            let hint =
                "write `f64*` for a `ptr`, or `f64[:]` for a `ptr` and its length as an `i64`";
            error.at(module.location(module[symbol].loc)).hint(hint)
        })?,
        None => iter::zip(types, values)
            .map(|(ty, value)| match ty {
                Number::Address => Item::for_pointer(accesses[value].elements),
                _ => Item::Number(ty),
            })
            .collect(),
    };

    let (mut parameters, mut first) = (Vec::new(), 0);
    for item in items {
        let own = first..first + item.words().len();
        let position = (parameters.len() + 1).to_string();
        let name = module.name(values[first]).map_or(position, str::to_owned);
        let params = &defined.signature.params[own.clone()];
        let passing = match item {
            Item::Number(number) => Passing::Number(number),
            Item::Unknown => Passing::Unknown,
            Item::Array(element, layout) => {
                let uses = values[own.clone()].iter().filter_map(|value| accesses.get(value));
                let least_align = element.map_or(1, Number::bytes);
                let promised = params.iter().filter_map(|param| param.dereferenceable);
                Passing::Array(Array {
                    element,
                    layout,
                    is_written: uses.clone().any(|it| it.is_written),
                    is_exclusive: params.iter().any(|it| it.flags.contains(ParamFlags::NOALIAS)),
                    align: uses.map(|it| it.align).fold(least_align, u64::max),
                    least_bytes: promised.max().map_or(0, u64::from),
                })
            }
        };
        parameters.push(Parameter { name, passing });
        first = own.end;
    }
    Ok(parameters)
}

/// The items of `text`, which must stand for parameters of these `types`.
fn declared(text: &str, types: &[Number]) -> Result<Vec<Item>, Diagnostic> {
    // The commas between extents part no items.
    let compact = text.replace(char::is_whitespace, "").replace(",:", ":");
    let item = |word| {
        let unknown = || format!("`{word}` is no type of an argument, in the signature `{text}`");
        Item::parse(word).ok_or_else(|| Diagnostic::error(Code::Syntax, unknown()))
    };
    let items: Vec<Item> = compact.split_terminator(',').map(item).collect::<Result<_, _>>()?;
    let words: Vec<Number> = items.iter().flat_map(Item::words).collect();
    if words != types {
        let list =
            |types: &[Number]| Vec::from_iter(types.iter().map(Number::to_string)).join(", ");
        let (words, types) = (list(&words), list(types));
        let message = format!("the signature `{text}` means ({words}), but this takes ({types})");
        return Err(Diagnostic::error(Code::TypeMismatch, message));
    }
    Ok(items)
}

impl Item {
    fn for_pointer(elements: Elements) -> Self {
        match elements {
            Elements::Unused => Self::Array(None, Layout::Pointer),
            Elements::All(ty) if let Some(element) = Number::of(ty) => {
                Self::Array(Some(element), Layout::Pointer)
            }
            Elements::All(_) | Elements::Unseen | Elements::Mixed => Self::Unknown,
        }
    }

    fn parse(word: &str) -> Option<Self> {
        let number = |name: &str| {
            ELEMENTS.into_iter().filter_map(Number::of).find(|it| it.to_string() == name)
        };
        let element = |name| if name == "void" { Some(None) } else { number(name).map(Some) };
        if let Some(name) = word.strip_suffix('*') {
            Some(Self::Array(element(name)?, Layout::Pointer))
        } else if let Some((name, colons)) =
            word.strip_suffix(']').and_then(|it| it.split_once('['))
        {
            let is_shape = colons.bytes().all(|byte| byte == b':');
            is_shape.then_some(Self::Array(element(name)?, Layout::Extents(colons.len())))
        } else if let Some(shape) = word.strip_prefix("memref<") {
            let mut parts = shape.strip_suffix('>')?.split('x');
            let element = number(parts.next_back()?)?;
            let extent =
                |part: &str| if part == "?" { Some(None) } else { part.parse().ok().map(Some) };
            Some(Self::Array(
                Some(element),
                Layout::Memref(parts.map(extent).collect::<Option<_>>()?),
            ))
        } else {
            number(word).map(Self::Number)
        }
    }

    /// The types of the parameters that it stands for.
    fn words(&self) -> Vec<Number> {
        let (addresses, integers) = match self {
            Self::Number(number) => return vec![*number],
            Self::Array(_, Layout::Pointer) | Self::Unknown => (1, 0),
            Self::Array(_, Layout::Extents(rank)) => (1, *rank),
            Self::Array(_, Layout::Memref(extents)) => (2, 1 + 2 * extents.len()),
        };
        let integer = Number::Int { bits: 64, is_unsigned: false };
        iter::repeat_n(Number::Address, addresses)
            .chain(iter::repeat_n(integer, integers))
            .collect()
    }
}

/// As a signature has it.
impl fmt::Display for Passing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Array { element, layout, .. } = match self {
            Self::Number(number) => return write!(f, "{number}"),
            Self::Array(array) => array,
            Self::Unknown => return write!(f, "?"),
        };
        let element = element.map_or("void".to_owned(), |it| it.to_string());
        match layout {
            Layout::Pointer => write!(f, "{element}*"),
            Layout::Extents(rank) => write!(f, "{element}[{}]", vec![":"; *rank].join(", ")),
            Layout::Memref(extents) => {
                let extent = |it: &Option<usize>| it.map_or("?x".to_owned(), |it| format!("{it}x"));
                write!(f, "memref<{}{element}>", extents.iter().map(extent).collect::<String>())
            }
        }
    }
}
