//! What an operation reads or writes: a variable, or a part of it.

use crate::flang::hlfir::repairs::program::Program;
use crate::flang::hlfir::tree::{Op, Tree, Value};
use crate::flang::hlfir::variables::{DECLARE, STORAGE, SUBSCRIPTS};
use crate::flang::types::Layers;

pub struct Place<'a> {
    /// What accesses it, and by which address.
    pub op: Op,
    pub address: Value,
    /// Never an ASSOCIATE name, but what that stands for.
    pub variable: Op,
    /// The address of the last pointer on the way to it.
    pub pointer: Option<Value>,
    /// The address of the last pointer or allocatable.
    pub descriptor: Option<Value>,
    /// From left to right, after the last pointer.
    components: Vec<&'a str>,
    /// Likewise. `None` stands for a triplet.
    pub subscripts: Vec<Option<Value>>,
}

pub enum Relation {
    Distinct,
    /// Their subscripts can be compared.
    SameArray,
    Unknown,
}

impl<'a> Place<'a> {
    pub fn of(tree: &Tree<'a>, op: Op, address: Value) -> Option<Self> {
        let (mut value, mut variable, mut pointer, mut descriptor) = (address, None, None, None);
        let (mut components, mut subscripts) = (Vec::new(), Vec::new());
        while tree.variable_of(value).is_some() {
            let step = tree.definer(value)?;
            match tree[step].name {
                DECLARE => variable = Some(step),
                _ if pointer.is_some() => {}
                "fir.load" => {
                    let source = Some(tree[step].operands[0]);
                    descriptor = descriptor.or(source);
                    pointer = source.filter(|_| Layers::of(tree.ty(value)).is_pointer);
                }
                "hlfir.designate" => {
                    let mut operands = tree.group(step, SUBSCRIPTS).into_iter();
                    let own = tree[step].list("is_triplet").into_iter().map(|it| match it {
                        "true" => operands.nth(2).and(None),
                        _ => operands.next(),
                    });
                    subscripts.splice(..0, own);
                    components.splice(..0, tree[step].get("component").map(|it| it.text()));
                }
                _ => {}
            }
            value = tree[step].operands[0];
        }
        Some(Self { op, address, variable: variable?, pointer, descriptor, components, subscripts })
    }

    /// Whether each thread has it to itself, or none can change it.
    pub fn is_own(&self, tree: &Tree<'_>, team: Op) -> bool {
        let is_constant = ["parameter", "intent_in"].iter().any(|it| tree.is(self.variable, it));
        self.pointer.is_none()
            && (is_constant || tree.is_within(tree[self.variable].results[0], team))
    }

    /// Whether it is assigned to in a way that only stores bytes, and frees or allocates nothing.
    pub fn is_plainly_assigned(&self, tree: &Tree<'_>) -> bool {
        let layers = Layers::of(tree.ty(self.address));
        tree[self.op].name == "hlfir.assign"
            && tree[self.op].get("realloc").is_none()
            && !layers.owns_memory()
            && !layers.is_polymorphic
    }

    /// Whether the statement that assigns to it reads all of it first, as `a(k) = a(k) + 1` does.
    pub fn is_update(&self, tree: &Tree<'_>) -> bool {
        tree[self.op].name == "hlfir.assign" && self.is_read_for(tree, tree[self.op].operands[0])
    }

    fn is_read_for(&self, tree: &Tree<'_>, value: Value) -> bool {
        let Some(op) = tree.definer(value) else { return false };
        match (tree[op].name, &tree[op].operands[..]) {
            ("fir.load", &[address]) => are_equal(tree, address, self.address),
            ("hlfir.elemental", _) => {
                let body = &tree[tree.entry(op)];
                body.ops.iter().any(|&it| match (tree[it].name, &tree[it].operands[..]) {
                    ("hlfir.designate", [array, indices @ ..]) => {
                        *indices == body.arguments && are_equal(tree, *array, self.address)
                    }
                    ("hlfir.apply", [array, indices @ ..]) => {
                        *indices == body.arguments && self.is_read_for(tree, *array)
                    }
                    _ => false,
                })
            }
            (name, operands) => {
                is_arithmetic(name) && operands.iter().any(|&it| self.is_read_for(tree, it))
            }
        }
    }

    pub fn relation(&self, tree: &Tree<'_>, other: &Place<'_>) -> Relation {
        let is_target = |it: &Place<'_>| it.pointer.is_some() || tree.is(it.variable, "target");
        // A pointer, or a dummy argument that is a target, may be any other target.
        let is_open = |it: &Place<'_>| {
            it.pointer.is_some()
                || tree[it.variable].get("dummy_arg_no").is_some()
                || tree.is(it.variable, "host_assoc")
        };
        let is_equivalenced =
            |it: &Place<'_>| tree.ty(tree[it.variable].results[0]).starts_with("!fir.ptr<");
        let has_same_root = match (self.pointer, other.pointer) {
            (Some(one), Some(other)) => are_equal(tree, one, other),
            (None, None) => self.variable == other.variable,
            _ => false,
        };
        if has_same_root {
            let mut pairs = self.components.iter().zip(&other.components);
            return if pairs.all(|(a, b)| a == b) {
                Relation::SameArray
            } else {
                Relation::Distinct
            };
        }
        // The write of a pointer meets what goes through it.
        let may_meet = self.variable == other.variable
            && !(self.is_data(tree) && other.is_data(tree))
            || is_target(self) && is_target(other) && (is_open(self) || is_open(other))
            || is_equivalenced(self)
                && tree.group(self.variable, STORAGE) == tree.group(other.variable, STORAGE);
        if may_meet { Relation::Unknown } else { Relation::Distinct }
    }

    /// Whether it holds no descriptor.
    pub fn is_data(&self, tree: &Tree<'_>) -> bool {
        let ty = tree.ty(self.address);
        let layers = Layers::of(ty);
        let is_descriptor = ty.starts_with("!fir.ref<") && layers.is_described;
        let has_descriptors =
            ["!fir.box<", "!fir.class<"].iter().any(|it| layers.element.contains(it));
        !(is_descriptor || has_descriptors || layers.is_polymorphic)
    }
}

pub fn is_arithmetic(name: &str) -> bool {
    matches!(name, "fir.convert" | "hlfir.no_reassoc" | "fir.addc" | "fir.subc" | "fir.mulc")
        || name.starts_with("arith.")
        || name.starts_with("math.")
}

/// Whether both are computed in the same way.
pub fn are_equal(tree: &Tree<'_>, a: Value, b: Value) -> bool {
    let (Some(x), Some(y)) = (tree.definer(a), tree.definer(b)) else { return a == b };
    let (x, y) = (&tree[x], &tree[y]);
    a == b
        || (x.name, &x.attributes, x.operands.len()) == (y.name, &y.attributes, y.operands.len())
            && x.name != "fir.alloca"
            && x.regions.is_empty()
            && x.results.iter().zip(&y.results).any(|(&one, &other)| (one, other) == (a, b))
            && x.operands.iter().zip(&y.operands).all(|(&a, &b)| are_equal(tree, a, b))
}

/// The addresses that `op` may read.
pub fn read(tree: &Tree<'_>, op: Op) -> Vec<Value> {
    let data = &tree[op];
    let is_view = data.results.first().is_some_and(|&it| tree.variable_of(it).is_some());
    match data.name {
        "hlfir.assign" | "fir.store" => vec![data.operands[0]],
        "fir.box_dims" => Vec::new(),
        _ if is_view => Vec::new(),
        _ => data.operands.clone(),
    }
}

/// The addresses that `op` may write.
pub fn written(p: &Program<'_, '_>, op: Op) -> Vec<Value> {
    let (tree, operands) = (&p.tree, &p.tree[op].operands);
    match tree[op].name {
        "hlfir.assign" | "fir.store" => vec![operands[1]],
        "hlfir.copy_out" => operands[2..].to_vec(),
        "hlfir.region_assign" => {
            let target = tree.find(op, &["hlfir.yield"]).pop();
            target.map_or_else(Vec::new, |it| tree[it].operands.clone())
        }
        "fir.call" | "fir.dispatch" if may_change_arguments(tree, op) => {
            let read_only =
                p.symbol(tree[op].text("callee")).map_or_else(Vec::new, |it| intent_in(tree, it));
            let changed = operands.iter().enumerate().filter(|it| !read_only.contains(&it.0));
            changed.map(|it| *it.1).collect()
        }
        _ => Vec::new(),
    }
}

/// A pure function changes no argument. A subroutine may, and so may a statement for which flang's
/// runtime returns a status.
fn may_change_arguments(tree: &Tree<'_>, call: Op) -> bool {
    let is_any = |names: &[&str]| {
        let name = tree[call].text("callee").strip_prefix("@_FortranA");
        name.is_some_and(|name| names.iter().any(|it| name.starts_with(it)))
    };
    tree[call].results.is_empty()
        || is_any(&["io", "Allocatable", "Pointer", "MoveAlloc"])
            && !is_any(&["ioOutput", "PointerIsAssociated"])
}

/// The positions of the arguments that `function` is known not to change.
fn intent_in(tree: &Tree<'_>, function: Op) -> Vec<usize> {
    let dummies = tree.find(function, &[DECLARE]).into_iter();
    let numbers = dummies
        .filter(|&it| tree.is(it, "intent_in"))
        .filter_map(|it| tree[it].get("dummy_arg_no"));
    numbers.filter_map(|number| number.int::<usize>().ok()?.checked_sub(1)).collect()
}
