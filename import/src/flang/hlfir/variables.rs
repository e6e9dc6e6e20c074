//! Variables. An `hlfir.declare` names each, and gives the value by which statements use it.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::build::Builder;
use super::tree::{Op, Renaming, Tree, Value};
use crate::flang::marks::block_variable;
use crate::flang::types::{Layers, pointee};

pub const DECLARE: &str = "hlfir.declare";

/// The groups of operands of a declaration, after its address.
pub const SHAPE: usize = 1;
pub const LENGTHS: usize = 2;
const DUMMY_SCOPE: usize = 3;
pub const STORAGE: usize = 4;

/// The `indices` among the groups of an `hlfir.designate`.
pub const SUBSCRIPTS: usize = 2;

/// What only gives another view of its first operand, or a part of that.
const VIEWS: &[&str] = &[
    "hlfir.designate",
    "hlfir.parent_comp",
    "fir.box_addr",
    "fir.convert",
    "fir.coordinate_of",
    "fir.embox",
    "fir.emboxchar",
    "fir.rebox",
    "fir.unboxchar",
];

impl<'a> Tree<'a> {
    pub fn declaration(&self, value: Value) -> Option<Op> {
        self.made_by(value, DECLARE)
    }

    /// The variable of which `value` is the whole or a part, or whose descriptor leads there.
    pub fn variable_of(&self, mut value: Value) -> Option<Op> {
        loop {
            let op = self.definer(value)?;
            match self[op].name {
                DECLARE => return Some(op),
                "fir.load" if Layers::of(self.ty(value)).is_described => {}
                name if VIEWS.contains(&name) => {}
                _ => return None,
            }
            value = self[op].operands[0];
        }
    }

    /// Its name in the source, which ends its unique name.
    pub fn source_name(&self, declaration: Op) -> &'a str {
        let unique = self[declaration].string("uniq_name");
        unique.rsplit(|it: char| it.is_ascii_uppercase()).next().unwrap_or(unique)
    }

    /// Whether it has an attribute such as `optional`.
    pub fn is(&self, declaration: Op, attribute: &str) -> bool {
        self[declaration].list("fortran_attrs").contains(&attribute)
    }

    pub fn is_assumed_size(&self, declaration: Op) -> bool {
        let shapes = self.group(declaration, SHAPE).into_iter().filter_map(|it| self.definer(it));
        let mut extents = shapes.flat_map(|it| &self[it].operands);
        extents.any(|&it| self.made_by(it, "fir.assumed_size_extent").is_some())
    }

    /// The type of a variable that is one number or logical value, and has memory to itself.
    pub fn scalar_type(&self, declaration: Op) -> Option<&'a str> {
        let ty = self.ty(self[declaration].results[0]);
        let is_plain = ty.starts_with("!fir.ref<") && !ty.ends_with(", volatile>");
        self.number_type(declaration).filter(|_| is_plain)
    }

    /// The same, though it may be volatile, or equivalenced to names that `op` does not use.
    pub fn scalar_type_within(&self, op: Op, declaration: Op) -> Option<&'a str> {
        self.number_type(declaration).filter(|_| self.aliases_within(op, declaration).is_empty())
    }

    /// The other variables that `op` uses and that share memory with an equivalenced one.
    pub fn aliases_within(&self, op: Op, declaration: Op) -> Vec<Op> {
        if self.equivalenced_bytes(declaration).is_none() {
            return Vec::new();
        }
        self.captured(op).into_iter().filter(|&it| self.are_aliases(declaration, it)).collect()
    }

    pub fn are_aliases(&self, one: Op, other: Op) -> bool {
        let places = self.equivalenced_bytes(one).zip(self.equivalenced_bytes(other));
        places.is_some_and(|((home, bytes), (other_home, other_bytes))| {
            one != other
                && home == other_home
                && bytes.start < other_bytes.end
                && other_bytes.start < bytes.end
        })
    }

    pub fn number_type(&self, declaration: Op) -> Option<&'a str> {
        let layers = Layers::of(self.ty(self[declaration].results[0]));
        let is_part = self.made_by(self[declaration].operands[0], VIEWS[0]).is_some();
        let is_scalar = !layers.is_described && layers.extents.is_empty() && layers.is_intrinsic();
        (is_scalar && !is_part && !self.is(declaration, "parameter")).then_some(layers.element)
    }

    /// The name of the storage that holds an equivalenced variable, and the bytes that it may take.
    pub fn equivalenced_bytes(&self, declaration: Op) -> Option<(&'a str, Range<u64>)> {
        let ty = self.ty(self[declaration].results[0]);
        if !ty.starts_with("!fir.ptr<") {
            return None;
        }
        let storage = self.definer(*self.group(declaration, STORAGE).first()?)?;
        let is_global = self[storage].name == "fir.address_of";
        let start: u64 = self[declaration].get("storage_offset")?.untyped().parse().ok()?;
        let end = Layers::of(ty).size().map_or(u64::MAX, |size| start.saturating_add(size));
        Some((self[storage].text(if is_global { "symbol" } else { "uniq_name" }), start..end))
    }

    /// The declarations outside `op` that its regions use, in the order first met.
    pub fn captured(&self, op: Op) -> Vec<Op> {
        let mut seen = FxHashSet::default();
        let operands = self.inside(op).into_iter().flat_map(|inner| &self[inner].operands);
        let declarations = operands.filter_map(|&operand| self.declaration(operand));
        declarations
            .filter(|&it| seen.insert(it) && !self.is_within(self[it].results[0], op))
            .collect()
    }

    /// The innermost declaration in scope at `op` for which `is_wanted` holds.
    pub fn visible(&self, op: Op, is_wanted: impl Fn(Op) -> bool) -> Option<Op> {
        // The copies of `sections` are declared before it, and end with it.
        let has_ended = |it: Op| {
            self.copying_construct(it).is_some_and(|construct| {
                self[construct].name == "omp.sections"
                    && construct != op
                    && self.ancestors(op).all(|it| it != construct)
            })
        };
        self.declared_before(op).find(|&it| is_wanted(it) && !has_ended(it))
    }

    /// From the innermost.
    fn declared_before(&self, op: Op) -> impl Iterator<Item = Op> {
        let before = |inner: Op| {
            let block = self[inner].parent?;
            let mut regions = self[self[block].owner].regions.iter();
            let entry = regions.find(|region| region.contains(&block))?[0];
            let earlier = self[block].ops.iter().rev().skip_while(move |&&it| it != inner);
            let at_entry = if entry == block { &[][..] } else { &self[entry].ops };
            Some(earlier.chain(at_entry.iter().rev()).copied())
        };
        let ops = [op].into_iter().chain(self.ancestors(op)).filter_map(before).flatten();
        ops.filter(|&it| self[it].name == DECLARE)
    }

    /// The declaration around `op` of the variable that `inner` declares again inside it.
    pub fn original(&self, op: Op, inner: Op) -> Option<Op> {
        let near =
            self.visible(op, |it| self[it].text("uniq_name") == self[inner].text("uniq_name"));
        near.or_else(|| self.in_block_around(op, inner))
    }

    /// The same, for a variable of a BLOCK. That may be declared after a branch, and before another.
    fn in_block_around(&self, op: Op, inner: Op) -> Option<Op> {
        let name = self[inner].string("uniq_name");
        block_variable(name)?;
        let function = self.ancestors(op).find(|&it| self[it].name == "func.func")?;
        let mut earlier = self.inside(function).into_iter().take_while(|&it| it != op);
        earlier.find(|&it| self[it].name == DECLARE && self[it].string("uniq_name") == name)
    }

    /// The original of `copy` and the construct that copies it, if that has no clause for it.
    ///
    /// `single`, `teams`, `workshare` and `sections` make their copies by plain code, the last before
    /// it starts.
    pub fn copied_by_code(&self, copy: Op) -> Option<(Op, Op)> {
        let (construct, allocation) = (self.copying_construct(copy)?, self.slot_of_copy(copy)?);
        Some((self.original(allocation, copy)?, construct))
    }

    /// What allocates `copy`, if it looks like such a copy. That of another copy may have a descriptor.
    pub fn slot_of_copy(&self, copy: Op) -> Option<Op> {
        let memory = self.definer(self[copy].operands[0])?;
        if self[memory].name == "fir.embox" {
            return self.made_by(self[memory].operands[0], "fir.alloca");
        }
        self[memory].get("pinned").map(|_| memory)
    }

    fn copying_construct(&self, copy: Op) -> Option<Op> {
        let allocation = self.slot_of_copy(copy)?;
        let name = self[copy].text("uniq_name");
        let near = self.declared_before(allocation).find(|&it| self[it].text("uniq_name") == name);
        near.or_else(|| self.in_block_around(allocation, copy))?;
        let block = self[copy].parent?;
        let later = self[block].ops.iter().copied().skip_while(|&it| it != copy);
        let mut constructs = later.filter(|&it| self[it].name == "omp.sections");
        let owner = Some(self[block].owner)
            .filter(|&it| matches!(self[it].name, "omp.single" | "omp.teams" | "omp.workshare"));
        owner.or_else(|| constructs.next())
    }

    /// The two declarations of one variable, if `assignment` copies the first to the second. Only a
    /// clause can do that.
    pub fn assigned_namesakes(&self, assignment: Op) -> Option<(Op, Op)> {
        let whole = |mut value: Value| loop {
            let op = self.definer(value)?;
            value = match self[op].name {
                DECLARE => return Some(op),
                "fir.load" | "fir.box_addr" => self[op].operands[0],
                // `absent-arguments` may have chosen between the original and a spare.
                "arith.select" => self[op].operands[1],
                _ => return None,
            };
        };
        let [from, to] = [0, 1].map(|side| whole(self[assignment].operands[side]));
        let name = |declaration: Op| self[declaration].text("uniq_name");
        let is_users = |declaration: Op| name(declaration).starts_with("\"_Q");
        from.zip(to).filter(|&(from, to)| from != to && is_users(to) && name(from) == name(to))
    }

    /// The renaming of the results of `old` to those of `new`.
    pub fn renaming(&self, old: Op, new: Op) -> Renaming {
        self[old].results.iter().copied().zip(self[new].results.iter().copied()).collect()
    }
}

impl Builder<'_, '_> {
    /// Declares a variable like `model` at `address`, which is no argument and has its own storage.
    pub fn redeclare(&mut self, model: Op, address: Value) -> Op {
        let declaration = self.copy(model, &mut Renaming::default());
        let mut groups = self.tree.groups(declaration);
        (groups[0], groups[STORAGE], groups[DUMMY_SCOPE]) = (vec![address], vec![], vec![]);
        self.tree.set_groups(declaration, &groups);
        self.tree[declaration].set("storage_offset", "0 : ui64");
        self.tree[declaration].unset("dummy_arg_no");
        declaration
    }

    /// Copies as a clause does: a pointer's association, and an allocatable's status too.
    pub fn copy_variable(&mut self, to: Value, from: Value) {
        let layers = Layers::of(self.tree.ty(to));
        if layers.is_allocatable {
            let source = self.load(from);
            let is_allocated = self.is_allocated(source);
            let copy = |b: &mut Builder<'_, '_>| {
                _ = b.op("hlfir.assign", &[source, to], &[("realloc", "")], &[])
            };
            self.if_else(is_allocated, copy, |b| {
                let old = b.load(to);
                let (data, nothing) = (b.data(old), b.describe_nothing(b.tree.ty(old)));
                b.op("fir.freemem", &[data], &[], &[]);
                b.store(nothing, to);
            });
        } else if layers.is_pointer || layers.extents.is_empty() && layers.is_intrinsic() {
            let value = self.load(from);
            self.store(value, to);
        } else {
            self.op("hlfir.assign", &[from, to], &[], &[]);
        }
    }

    /// Whether the optional `variable` is present.
    pub fn is_present(&mut self, variable: Op) -> Value {
        self.value("fir.is_present", &[self.tree[variable].results[1]], "i1")
    }

    /// The address or descriptor `value` if `is_present` holds, or else one that can be read.
    pub fn or_spare(&mut self, is_present: Value, value: Value) -> Value {
        let ty = self.tree.ty(value);
        let spare = if ty.starts_with("!fir.box<") || ty.starts_with("!fir.class<") {
            self.describe_nothing(ty)
        } else if let Some(kind) = ty.strip_prefix("!fir.boxchar<") {
            let text = format!("!fir.ref<!fir.char<{},?>>", kind.trim_end_matches('>'));
            let nothing = [self.value("fir.zero_bits", &[], &text), self.int(0, "index")];
            self.value("fir.emboxchar", &nothing, ty)
        } else {
            let content = pointee(ty);
            let nothing = if Layers::of(ty).is_described {
                self.describe_nothing(content)
            } else {
                self.value("fir.zero_bits", &[], content)
            };
            let slot = self.alloca(content);
            self.store(nothing, slot);
            slot
        };
        self.select(is_present, value, spare)
    }

    /// `value` if `is_present` holds, or else an absent argument.
    pub fn or_absent(&mut self, is_present: Value, value: Value) -> Value {
        let absent = self.value("fir.absent", &[], self.tree.ty(value));
        self.select(is_present, value, absent)
    }
}
