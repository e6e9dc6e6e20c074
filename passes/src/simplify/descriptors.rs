//! Fortran's arrays of numbers, as the descriptors in flang's stack slots tell of them.

use std::collections::hash_map::Entry;

use omplower_ir::{
    Access, AliasClass, Build, Builder, BulkOp, CastOp, Inst, IntPredicate, Module, Op, Region,
    Type, TypeData, Value,
};
use omplower_runtime_abi::{alias_classes, descriptor, fortran};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::callee;
use crate::externals;
use crate::inline::{flang_root, stores_nothing};

const MOST_RANK: u64 = 3;

/// An element is so many `parts` of one type.
#[derive(Clone, Copy)]
pub(super) struct Element {
    ty: Type,
    parts: u64,
    pub size: i64,
    /// That of all data, which is no descriptor's.
    class: Option<AliasClass>,
}

/// What a function's stack slots hold.
pub(super) struct Descriptors {
    /// What each is first set to.
    contents: FxHashMap<Value, Content>,
    set_again: FxHashSet<Value>,
    /// For an instruction and a slot that has been filled just before it, the slot that that is from.
    just_copied: FxHashMap<(Inst, Value), Value>,
    class: Option<AliasClass>,
}

#[derive(Clone, Copy)]
enum Content {
    Stored(Value),
    CopyOf(Value),
    /// It describes a copy of the elements that this slot describes.
    Like(Value),
}

impl Descriptors {
    pub fn of(module: &mut Module, body: Region, insts: &[Inst]) -> Self {
        let class = flang_root(module, body).map(|root| {
            alias_classes::DATA
                .iter()
                .fold(root, |parent, name| module.alias_class(name, Some(parent)))
        });
        let (mut contents, mut set_again) = (FxHashMap::default(), FxHashSet::default());
        for &inst in insts {
            let (slot, content) = match module[inst].op {
                _ if stores_nothing(module, inst) => continue,
                Op::Store { value, address, .. } => (address, Content::Stored(value)),
                Op::Bulk { op: BulkOp::Memcpy, to, source, .. } => (to, Content::CopyOf(source)),
                Op::Call(ref call)
                    if callee(module, inst)
                        .is_some_and(|it| module[it].name() == fortran::COPY_IN)
                        && let [to, source, ..] = call.args[..] =>
                {
                    (to, Content::Like(source))
                }
                _ => continue,
            };
            match contents.entry(slot) {
                Entry::Occupied(_) => _ = set_again.insert(slot),
                Entry::Vacant(it) if rank(module, slot).is_some() => _ = it.insert(content),
                Entry::Vacant(_) => {}
            }
        }
        let copied = |pair: &[Inst]| match module[pair[0]].op {
            Op::Bulk { op: BulkOp::Memcpy, to, source, .. } => Some(((pair[1], to), source)),
            _ => None,
        };
        Self {
            contents,
            set_again,
            just_copied: insts.windows(2).filter_map(copied).collect(),
            class,
        }
    }

    /// The slot that tells most of what `slot` holds at `call`. The copies that flang makes of a
    /// loop share the slot of a call's argument, but not the one that it is filled from.
    pub fn original(&self, call: Inst, slot: Value) -> Value {
        self.just_copied.get(&(call, slot)).copied().unwrap_or(slot)
    }

    /// The member at `path` of the descriptor in `slot`.
    pub fn member(&self, module: &mut Module, slot: Value, path: &[u32]) -> Option<Value> {
        let is_exact = |(slot, content): &(Value, Content)| {
            !self.set_again.contains(slot) && !matches!(content, Content::Like(_))
        };
        module.known_member(
            self.sources(slot).take_while(is_exact).find_map(|it| it.1.stored())?,
            path,
        )
    }

    /// The element of the array that `slot` describes, if that is a number. It never changes.
    pub fn element(&self, module: &mut Module, slot: Value) -> Option<Element> {
        Element::of(module, self.sources(slot).find_map(|it| it.1.stored())?, self.class)
    }

    /// Whether the array that `slot` describes may be an allocatable. That never changes either.
    pub fn may_be_allocatable(&self, module: &mut Module, slot: Value) -> bool {
        let content = self.sources(slot).find_map(|it| it.1.stored());
        let attribute =
            content.and_then(|it| module.known_member(it, &[descriptor::ATTRIBUTE_MEMBER]));
        attribute
            .and_then(|it| module.as_int(it))
            .is_none_or(|it| it == descriptor::ALLOCATABLE.into())
    }

    /// `slot` with its content, the slot that that is from with its own, and so on.
    fn sources(&self, slot: Value) -> impl Iterator<Item = (Value, Content)> {
        const MOST_COPIES: usize = 8;
        let content = |slot| Some((slot, *self.contents.get(&slot)?));
        let source = move |before: &(Value, Content)| match before.1 {
            Content::Stored(_) => None,
            Content::CopyOf(slot) | Content::Like(slot) => content(slot),
        };
        std::iter::successors(content(slot), source).take(MOST_COPIES)
    }
}

impl Content {
    fn stored(self) -> Option<Value> {
        match self {
            Self::Stored(value) => Some(value),
            Self::CopyOf(_) | Self::Like(_) => None,
        }
    }
}

impl Element {
    fn of(module: &mut Module, content: Value, class: Option<AliasClass>) -> Option<Self> {
        let [_, size, code] = descriptor::MEMBERS
            .map(|member| module.known_member(content, &[member]).and_then(|it| module.as_int(it)));
        let size = size.filter(|it| [1, 2, 4, 8, 16].contains(it))? as i64;
        let ty = match code.filter(|it| descriptor::NUMERIC_TYPES.contains(it))? {
            code if descriptor::SINGLE_TYPES.contains(&code) => Type::F32,
            code if descriptor::DOUBLE_TYPES.contains(&code) => Type::F64,
            _ => Type::int(8 * size.min(8) as u32)?,
        };
        Some(Self { ty, parts: size as u64 / module.layout(ty).size, size, class })
    }
}

#[derive(Clone)]
pub(super) struct Array {
    pub data: Value,
    pub element: Element,
    pub extents: Vec<Value>,
    /// In bytes.
    pub strides: Vec<Value>,
}

/// The field of the descriptor in `slot` that is an `i64` at that `offset`.
pub(super) fn field(b: &mut Builder, slot: Value, offset: u64) -> Value {
    let address = b.offset(slot, offset);
    b.load(Type::I64, address)
}

/// A new slot with the descriptor in `slot`. It reads that field by field, so that it can be split.
pub(super) fn duplicate(b: &mut Builder, slot: Value) -> Value {
    let Some(&Op::Alloca { ty, .. }) = b.module().defining_op(slot) else {
        unreachable!("the slot has a rank")
    };
    let (own, mut pending) = (b.alloca(ty), vec![(ty, 0)]);
    while let Some((ty, offset)) = pending.pop() {
        if ty.is_scalar() {
            let (from, to) = (b.offset(slot, offset), b.offset(own, offset));
            let value = b.load(ty, from);
            b.store(value, to);
        } else {
            let members = (0..).map_while(|index| b.module().member(ty, index));
            pending.extend(members.map(|(member, within)| (member, offset + within)));
        }
    }
    own
}

impl Array {
    /// Reads the descriptor at `slot`.
    pub fn read(b: &mut Builder, slot: Value, rank: u64, element: Element) -> Self {
        let [extents, strides] = [descriptor::extent, descriptor::stride]
            .map(|offset| (0..rank).map(|it| field(b, slot, offset(it))).collect());
        Self { data: b.load(Type::PTR, slot), element, extents, strides }
    }

    /// Allocates an array of the same shape, whose elements are neighbours.
    pub fn temporary(&self, b: &mut Builder) -> Self {
        let (mut bytes, mut strides) = (b.int(Type::I64, self.element.size), Vec::new());
        for &extent in &self.extents {
            strides.push(bytes);
            let extent = b.smax(extent, 0);
            bytes = b.mul(bytes, extent);
        }
        let bytes = b.smax(bytes, 1);
        let data =
            externals::call(b, "malloc", &[bytes], Some(Type::PTR)).expect("it has a result");
        Self { data, strides, ..self.clone() }
    }

    pub fn free(&self, b: &mut Builder) {
        externals::call(b, "free", &[self.data], None);
    }

    /// The addresses between which the elements lie.
    pub fn bytes(&self, b: &mut Builder) -> (Value, Value) {
        let mut start = b.cast(CastOp::Ptrtoint, self.data, Type::I64);
        let mut end = b.add(start, self.element.size);
        for (&extent, &stride) in self.extents.iter().zip(&self.strides) {
            let last = b.sub(extent, 1);
            let reach = b.mul(last, stride);
            let (back, forth) = (b.smin(reach, 0), b.smax(reach, 0));
            (start, end) = (b.add(start, back), b.add(end, forth));
        }
        (start, end)
    }

    /// Whether the elements of a column are neighbours, and the array for that case.
    pub fn if_dense(&self, b: &mut Builder) -> (Value, Self) {
        let mut dense = self.clone();
        dense.strides[0] = b.int(Type::I64, self.element.size);
        (b.icmp(IntPredicate::Eq, self.strides[0], dense.strides[0]), dense)
    }

    /// Copies the elements of `from`, which lies elsewhere.
    pub fn assign(&self, b: &mut Builder, from: &Self) {
        self.assign_part(b, from, self.extents.len(), [self.data, from.data]);
    }

    /// Copies along the first so many `dimensions`, the last of them outermost.
    fn assign_part(&self, b: &mut Builder, from: &Self, dimensions: usize, starts: [Value; 2]) {
        let Some(inner) = dimensions.checked_sub(1) else {
            let Element { ty, parts, size, class } = self.element;
            let access = Access { align: Some(1), alias: class, ..Access::default() };
            for part in 0..parts {
                let [to, from] = starts.map(|it| b.offset(it, part * size as u64 / parts));
                let value = b.value(Op::Load { ty, address: from, access });
                b.emit(Op::Store { value, address: to, access });
            }
            return;
        };
        b.for_range(0, self.extents[inner], |b, index| {
            let starts = [(self, starts[0]), (from, starts[1])].map(|(array, start)| {
                let offset = b.mul(index, array.strides[inner]);
                b.gep(Type::I8, start, offset)
            });
            self.assign_part(b, from, inner, starts);
        });
    }
}

/// The rank of the array of intrinsic type that the stack slot `slot` describes.
pub(super) fn rank(module: &Module, slot: Value) -> Option<u64> {
    let &Op::Alloca { ty, count: None, .. } = module.defining_op(slot)? else { return None };
    let TypeData::Struct { fields, .. } = &module[ty] else { return None };
    let &[dimensions] = fields.get(descriptor::DIMENSIONS..)? else { return None };
    let TypeData::Array { length: rank @ 1..=MOST_RANK, .. } = module[dimensions] else {
        return None;
    };
    Some(rank)
}
