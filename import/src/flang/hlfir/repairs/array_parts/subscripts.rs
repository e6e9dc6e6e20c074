//! Computes the subscripts that flang has dropped, from their text in the source.

use super::Section;
use crate::flang::hlfir::repairs::program::Program;
use crate::flang::hlfir::source::split;
use crate::flang::hlfir::tree::{Op, Value};
use crate::flang::types::Layers;

/// What these `subscripts` select before `place`. None if one is beyond us, as a function's call is.
pub fn section(p: &mut Program<'_, '_>, place: Op, subscripts: &[&str]) -> Option<Section> {
    let mut reader = Reader { p, place };
    let mut limit =
        |text: &str| if text.is_empty() { Some(None) } else { reader.sum(text).map(Some) };
    let limits = |subscript: &&str| match split(subscript, ':')[..] {
        [only] => Some([limit(only)?; 2]),
        [first, last] | [first, last, "1"] => Some([limit(first)?, limit(last)?]),
        _ => None,
    };
    subscripts.iter().map(limits).collect()
}

struct Reader<'p, 'r, 'a> {
    p: &'p mut Program<'r, 'a>,
    place: Op,
}

impl<'a> Reader<'_, '_, 'a> {
    fn sum(&mut self, text: &str) -> Option<Value> {
        let Some((left, sign, right)) = last_operator(text, ['+', '-']) else {
            return self.product(text);
        };
        let left = if left.is_empty() { self.number(0) } else { self.sum(left)? };
        let right = self.product(right)?;
        Some(self.apply(if sign == '+' { "arith.addi" } else { "arith.subi" }, left, right))
    }

    fn product(&mut self, text: &str) -> Option<Value> {
        let Some((left, sign, right)) = last_operator(text, ['*', '/']) else {
            return self.primary(text);
        };
        let (left, right) = (self.product(left)?, self.primary(right)?);
        Some(self.apply(if sign == '*' { "arith.muli" } else { "arith.divsi" }, left, right))
    }

    fn primary(&mut self, text: &str) -> Option<Value> {
        if let Ok(number) = text.split('_').next()?.parse() {
            return Some(self.number(number));
        }
        if let Some(inner) = text.strip_prefix('(') {
            return self.sum(inner.strip_suffix(')')?);
        }
        let Some(address) = self.designator(text) else { return self.intrinsic(text) };
        let layers = Layers::of(self.p.tree.ty(address));
        if !layers.extents.is_empty() || !layers.element.starts_with('i') {
            return None;
        }
        let mut b = self.p.tree.before(self.place);
        let value = b.load(address);
        Some(b.convert(value, "index"))
    }

    fn intrinsic(&mut self, text: &str) -> Option<Value> {
        let (name, arguments) = with_arguments(text);
        let operation = match name {
            "mod" => "arith.remsi",
            "min" => "arith.minsi",
            "max" => "arith.maxsi",
            "int" => return self.sum(arguments.first()?),
            "size" | "lbound" | "ubound" => return self.inquiry(name, &arguments),
            _ => return None,
        };
        let values: Vec<_> = arguments.iter().map(|it| self.sum(it)).collect::<Option<_>>()?;
        values.into_iter().reduce(|left, right| self.apply(operation, left, right))
    }

    fn inquiry(&mut self, name: &str, arguments: &[&str]) -> Option<Value> {
        let array = self.designator(arguments.first()?)?;
        let rank = Layers::of(self.p.tree.ty(array)).extents.len();
        let dimension: usize = match arguments.get(1) {
            Some(text) => text.trim_start_matches("dim=").parse().ok()?,
            None => (rank == 1).then_some(1)?,
        };
        let mut b = self.p.tree.before(self.place);
        // An array whose lower bounds are not 1 comes with a descriptor.
        let descriptor = b.descriptor_of(array);
        let [lower, extent, _] = b.bounds(descriptor, dimension.checked_sub(1)?);
        let (end, one) = (b.index("arith.addi", lower, extent), b.int(1, "index"));
        Some(match name {
            "size" => extent,
            "lbound" => lower,
            _ => b.index("arith.subi", end, one),
        })
    }

    /// The address of a scalar, or the address or descriptor of an array. flang allows no components.
    fn designator(&mut self, text: &str) -> Option<Value> {
        let (name, subscripts) = with_arguments(text);
        let mut whole = self.variable(name)?;
        let indices: Vec<_> = subscripts.iter().map(|it| self.sum(it)).collect::<Option<_>>()?;
        let mut b = self.p.tree.before(self.place);
        let layers = Layers::of(b.tree.ty(whole));
        if layers.is_described && b.tree.ty(whole).starts_with("!fir.ref<") {
            whole = b.load(whole);
        }
        if indices.is_empty() {
            let is_boxed_scalar = layers.is_described && layers.extents.is_empty();
            return Some(if is_boxed_scalar { b.data(whole) } else { whole });
        }
        if indices.len() != layers.extents.len() {
            return None;
        }
        let kinds = format!("array<i1: {}>", vec!["false"; indices.len()].join(", "));
        let groups = [vec![whole], vec![], indices, vec![], vec![], vec![]];
        let ty = format!("!fir.ref<{}>", layers.element);
        let element = b.grouped("hlfir.designate", &groups, &[("is_triplet", &kinds)], &[&ty]);
        Some(b.tree[element].results[0])
    }

    fn variable(&mut self, name: &str) -> Option<Value> {
        let variable = self.p.variable_called(self.place, name)?;
        let (tree, address) = (&self.p.tree, self.p.tree[variable].results[0]);
        // A `target` sees only what it has mapped.
        let target = tree.ancestors(self.place).find(|&it| tree[it].name == "omp.target");
        target.is_none_or(|it| tree.is_within(address, it)).then_some(address)
    }

    fn number(&mut self, number: i64) -> Value {
        self.p.tree.before(self.place).int(number, "index")
    }

    fn apply(&mut self, operation: &'a str, left: Value, right: Value) -> Value {
        self.p.tree.before(self.place).index(operation, left, right)
    }
}

/// The last of the `operators` that stands in no brackets, between its operands.
fn last_operator(text: &str, operators: [char; 2]) -> Option<(&str, char, &str)> {
    let lasts = operators.map(|it| (split(text, it).pop().unwrap_or(text), it));
    let (right, operator) = lasts.into_iter().min_by_key(|it| it.0.len())?;
    Some((&text[..text.len().checked_sub(right.len() + 1)?], operator, right))
}

/// A name, and what the parentheses after it list.
fn with_arguments(text: &str) -> (&str, Vec<&str>) {
    match text.strip_suffix(')').and_then(|it| it.split_once('(')) {
        Some((name, list)) => (name, split(list, ',')),
        None => (text, Vec::new()),
    }
}
