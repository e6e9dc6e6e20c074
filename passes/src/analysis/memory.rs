//! Which objects a function's pointers lead to, and which accesses may overlap.

use std::rc::Rc;

use omplower_ir::{
    Access, AliasClass, Clause, Constant, Effects, Inst, Linkage, Module, NamedAccess, Op,
    ParamFlags, Region, Symbol, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::escapes::escaping;
use super::{CallGraph, Footprint};

/// An object that is reached through a longer chain of `gep`s counts as escaped.
pub(super) const MOST_GEPS: usize = 12;
/// Alias classes deeper than this are not told apart.
const MOST_CLASS_DEPTH: usize = 16;

/// The object that an address lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    /// An `alloca` or a private copy.
    Slot(Value),
    /// A `noalias` parameter.
    Restricted(Value),
    Global(Symbol),
    /// Any object that has escaped.
    Unknown,
}

/// One access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MemoryAccess {
    pub root: Root,
    pub class: Option<AliasClass>,
    pub writes: bool,
    /// The address and size, if it covers exactly those bytes.
    pub exact: Option<(Value, u64)>,
}

impl MemoryAccess {
    /// An access of anything in `root`.
    pub fn anywhere_in(root: Root, writes: bool) -> Self {
        Self { root, class: None, writes, exact: None }
    }
}

/// The objects of one function.
pub(crate) struct Memory {
    pub calls: Rc<CallGraph>,
    function: Symbol,
    /// Each slot and restricted parameter.
    roots: FxHashMap<Value, Root>,
    escaped: FxHashSet<Value>,
}

/// `address`, the base of the `gep` that gives it, the base of that, and so on.
pub(crate) fn bases(module: &Module, address: Value) -> impl Iterator<Item = Value> {
    let base = |&address: &Value| match *module.defining_op(address)? {
        Op::Gep { base, .. } => Some(module.resolve(base)),
        _ => None,
    };
    std::iter::successors(Some(module.resolve(address)), base).take(MOST_GEPS + 1)
}

/// The pointer that `address` is derived from by `gep`s.
pub(crate) fn base_of(module: &Module, address: Value) -> Value {
    bases(module, address).last().unwrap_or(address)
}

impl Memory {
    pub(super) fn new(
        module: &Module,
        calls: Rc<CallGraph>,
        function: Symbol,
        body: Region,
    ) -> Self {
        let mut roots = FxHashMap::default();
        let params = module.function(function).map_or(&[][..], |it| &it.signature.params);
        for (param, &value) in params.iter().zip(module.params(body)) {
            if param.flags.contains(ParamFlags::NOALIAS) {
                roots.insert(value, Root::Restricted(value));
            }
        }
        for inst in module.nested_insts(body) {
            let op = &module[inst].op;
            if let (Op::Alloca { .. }, Some(slot)) = (op, module[inst].result) {
                roots.insert(slot, Root::Slot(slot));
            }
            // The copy of an `in_reduction` may be the original itself.
            for clause in op.clauses().filter(|it| !matches!(it, Clause::InReduction(_))) {
                roots.extend(clause.binding().map(|it| (it.copy.0, Root::Slot(it.copy.0))));
            }
        }
        let escaped = escaping(module, &calls, body);
        Self { calls, function, roots, escaped }
    }

    pub fn root(&self, module: &Module, address: Value) -> Root {
        let base = base_of(module, address);
        match module.as_constant(base) {
            Some(&Constant::Address { symbol, .. }) => Root::Global(symbol),
            _ => self.roots.get(&base).copied().unwrap_or(Root::Unknown),
        }
    }

    /// Whether pointers that are not visibly based on `root`, or tasks, may reach it.
    pub fn escapes(&self, root: Root) -> bool {
        match root {
            Root::Slot(value) | Root::Restricted(value) => self.escaped.contains(&value),
            Root::Global(_) | Root::Unknown => true,
        }
    }

    /// Whether nothing but the function's own accesses can change `root` during a call.
    pub fn is_exclusive(&self, root: Root) -> bool {
        matches!(root, Root::Restricted(_)) && !self.calls.meets_outsiders(self.function)
    }

    pub fn may_alias(&self, module: &Module, a: &MemoryAccess, b: &MemoryAccess) -> bool {
        let roots_meet = match (a.root, b.root) {
            (Root::Unknown, other) | (other, Root::Unknown) => self.escapes(other),
            (a, b) => a == b,
        };
        roots_meet && !a.class.zip(b.class).is_some_and(|(a, b)| are_disjoint(module, a, b))
    }

    /// What a load from `address` with these `facts` reads.
    pub fn read_at(&self, module: &Module, address: Value, facts: Access) -> MemoryAccess {
        MemoryAccess {
            class: facts.alias,
            ..MemoryAccess::anywhere_in(self.root(module, address), false)
        }
    }

    /// Gives each access of `inst` itself to `note`, and tells what else it may do.
    pub fn accesses(
        &self,
        module: &Module,
        inst: Inst,
        mut note: impl FnMut(MemoryAccess),
    ) -> Effects {
        let op = &module[inst].op;
        if op.is_pure() {
            return Effects::empty();
        }
        op.accesses(module, |NamedAccess { address, writes, ty, facts }| {
            let exact = ty.map(|ty| (address, module.layout(ty).size));
            note(MemoryAccess {
                root: self.root(module, address),
                class: facts.alias,
                writes,
                exact,
            });
        });
        let effects = self.calls.effects(module, op);
        if let Op::Call(call) = op {
            for (pointer, used) in self.calls.pointer_uses(module, call, effects) {
                if used.reads || used.writes {
                    note(MemoryAccess::anywhere_in(self.root(module, pointer), used.writes));
                }
            }
        }
        if effects.intersects(Effects::READS | Effects::WRITES) {
            note(MemoryAccess::anywhere_in(Root::Unknown, effects.contains(Effects::WRITES)));
        }
        effects
    }

    /// What `insts` themselves write and do.
    pub fn footprint(&self, module: &Module, insts: impl IntoIterator<Item = Inst>) -> Footprint {
        let mut footprint = Footprint::default();
        insts.into_iter().for_each(|inst| footprint.add(module, self, inst));
        footprint
    }
}

/// How many bytes `address` lies after its [base](base_of), if that is a constant and the chain of
/// `gep`s is followed to its end.
pub(crate) fn constant_offset_from_base(module: &Module, address: Value) -> Option<i64> {
    let mut offset: i64 = 0;
    for pointer in bases(module, address) {
        let Some(Op::Gep { ty, indices, .. }) = module.defining_op(pointer) else {
            return Some(offset);
        };
        offset = offset.checked_add(module.constant_offset(*ty, indices)?)?;
    }
    None
}

/// Whether `op` is a load that cannot fault, even where the program would not have run it: it lies
/// within a stack slot or a global, and is as aligned as it claims.
pub(crate) fn is_safe_to_load(module: &Module, op: &Op) -> bool {
    let &Op::Load { ty, address, access } = op else { return false };
    let base = base_of(module, address);
    let (object, align, start) = match (module.defining_op(base), module.as_constant(base)) {
        (Some(&Op::Alloca { ty, count: None, align }), _) => (ty, align, 0),
        (_, Some(&Constant::Address { symbol, offset })) => match module.global(symbol) {
            Some(global) if global.linking.linkage != Some(Linkage::ExternWeak) => {
                (global.ty, global.align, offset)
            }
            _ => return false,
        },
        _ => return false,
    };
    let offset = constant_offset_from_base(module, address).and_then(|it| it.checked_add(start));
    let Some(Ok(offset)) = offset.map(u64::try_from) else { return false };
    let alignment = |stated: Option<u32>, ty| stated.map_or(module.layout(ty).align, u64::from);
    let claimed = alignment(access.align, ty);
    offset.saturating_add(module.layout(ty).size) <= module.layout(object).size
        && claimed <= alignment(align, object)
        && offset.is_multiple_of(claimed)
}

/// Classes are disjoint if they are in one tree, and neither is above the other.
fn are_disjoint(module: &Module, a: AliasClass, b: AliasClass) -> bool {
    let lineage = |class| {
        std::iter::successors(Some(class), |&class| module.alias_class_data(class).1)
            .take(MOST_CLASS_DEPTH)
    };
    let top = |class| lineage(class).last().filter(|&top| module.alias_class_data(top).1.is_none());
    top(a).is_some()
        && top(a) == top(b)
        && !lineage(a).any(|above| above == b)
        && !lineage(b).any(|above| above == a)
}
