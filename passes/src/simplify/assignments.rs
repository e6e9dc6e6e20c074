//! Turns flang's calls that assign one array of numbers to another into loops.
//!
//! ```text
//! call @_FortranAAssign(%to, %from, ..)   =>   if they lie apart { for each %k { to[%k] = from[%k] } }
//!                                              else { the same, by way of a buffer }
//! ```
//!
//! flang makes the call wherever it cannot rule out an overlap, as for every private array. It costs
//! as much as a hundred elements, and no analysis sees through it. The call is in a construct, and
//! its descriptors are temporaries, so that it cannot allocate the destination anew.

use omplower_ir::{
    Access, Build, Builder, BulkOp, Inst, IntPredicate, Module, Op, Symbol, Type, TypeData, Value,
    Walk,
};
use omplower_runtime_abi::{FORTRAN_ASSIGN, descriptor};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Analyses, Changed, callee, constant_offset_from_base};
use crate::externals;
use crate::findings::Findings;
use crate::rewrite::apply_edits;

const MOST_RANK: u64 = 3;
/// How far before the call its descriptors are sought.
const MOST_DISTANCE: usize = 200;

struct Assignment {
    to: Value,
    from: Value,
    rank: u64,
    /// The size of an element.
    size: i64,
    may_overlap: bool,
    /// Neither array is known to be a section across columns.
    may_be_dense: bool,
}

struct Array {
    data: Value,
    strides: Vec<Value>,
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> Changed {
    let Some(assign) = module.find_symbol(FORTRAN_ASSIGN).filter(|&it| module.is_declaration(it))
    else {
        return Changed::Nothing;
    };
    let (read, mut edits) = (read_values(module, analyses, assign), FxHashMap::default());
    let regions: Vec<_> = analyses
        .constructs(module)
        .iter()
        .flat_map(|&(_, inst)| module[inst].op.regions())
        .collect();
    for block in
        regions.into_iter().flat_map(|region| module[region].blocks.clone()).collect::<Vec<_>>()
    {
        let insts = module[block].insts.clone();
        for (position, &inst) in insts.iter().enumerate() {
            if callee(module, inst) == Some(assign) {
                let before = &insts[position.saturating_sub(MOST_DISTANCE)..position];
                edits.extend(Assignment::of(module, &read, before, inst).map(|it| (inst, it)));
            }
        }
    }
    Changed::Everything
        .only_if(apply_edits(module, analyses.body, edits, |b, _, assignment| assignment.expand(b)))
}

/// The values that are used other than as the place that is stored, copied or assigned to.
fn read_values(module: &Module, analyses: &Analyses, assign: Symbol) -> FxHashSet<Value> {
    let mut read = FxHashSet::default();
    for inst in module.nested_insts(analyses.body) {
        match &module[inst].op {
            &Op::Store { value: source, .. } | &Op::Bulk { source, .. } => _ = read.insert(source),
            Op::Call(call) if callee(module, inst) == Some(assign) => {
                read.extend(call.args.iter().skip(1))
            }
            op => op.each_use(|value| _ = read.insert(value)),
        }
    }
    read
}

impl Assignment {
    fn of(
        module: &mut Module,
        read: &FxHashSet<Value>,
        before: &[Inst],
        inst: Inst,
    ) -> Option<Self> {
        let Op::Call(call) = &module[inst].op else { return None };
        let [to, from, ..] = call.args[..] else { return None };
        let rank =
            rank(module, to).filter(|&it| rank(module, from) == Some(it) && !read.contains(&to))?;
        let contents = [to, from].map(|slot| content(module, before, slot));
        let [destination, source] = contents.map(|content| {
            descriptor::MEMBERS.map(|member| module.known_member(content?, &[member]))
        });
        let strides = contents
            .map(|content| module.known_member(content?, &[descriptor::DIMENSIONS as u32, 0, 2]));
        let number =
            |member: usize| [destination, source].iter().find_map(|it| module.as_int(it[member]?));
        let is_buffer = |data| matches!(module.def(data), omplower_ir::ValueDef::Result(it) if callee(module, it).is_some_and(|it| module[it].name() == "malloc"));
        let size = number(1).filter(|it| [1, 2, 4, 8, 16].contains(it))? as i64;
        let may_be_dense =
            strides.into_iter().flatten().all(|stride| match module.defining_op(stride) {
                Some(&Op::Load { address, .. }) => {
                    constant_offset_from_base(module, address) == Some(descriptor::stride(0) as i64)
                }
                _ => module.as_int(stride) == Some(size.into()),
            });
        let may_overlap = !source[0].is_some_and(is_buffer);
        descriptor::NUMERIC_TYPES.contains(&number(2)?).then_some(Self {
            to,
            from,
            rank,
            size,
            may_overlap,
            may_be_dense,
        })
    }

    fn expand(&self, b: &mut Builder) {
        let field = |b: &mut Builder, base, offset| {
            let address = b.offset(base, offset);
            b.load(Type::I64, address)
        };
        let extents: Vec<Value> =
            (0..self.rank).map(|it| field(b, self.to, descriptor::extent(it))).collect();
        let [to, from] = [self.to, self.from].map(|base| Array {
            data: b.load(Type::PTR, base),
            strides: (0..self.rank).map(|it| field(b, base, descriptor::stride(it))).collect(),
        });
        if !self.may_overlap {
            return self.copy_by_strides(b, &to, &from, &extents);
        }
        let [(to_start, to_end), (from_start, from_end)] =
            [&to, &from].map(|array| self.bytes(b, array, &extents));
        let (is_before, is_after) = (
            b.icmp(IntPredicate::Ule, to_end, from_start),
            b.icmp(IntPredicate::Ule, from_end, to_start),
        );
        let are_apart = b.or(is_before, is_after);
        b.if_else(
            are_apart,
            |b| self.copy_by_strides(b, &to, &from, &extents),
            |b| self.copy_by_buffer(b, &to, &from, &extents),
        );
    }

    /// The addresses between which the elements lie.
    fn bytes(&self, b: &mut Builder, array: &Array, extents: &[Value]) -> (Value, Value) {
        let mut start = b.cast(omplower_ir::CastOp::Ptrtoint, array.data, Type::I64);
        let mut end = b.add(start, self.size);
        for (&extent, &stride) in extents.iter().zip(&array.strides) {
            let last = b.sub(extent, 1);
            let reach = b.mul(last, stride);
            let (back, forth) = (b.smin(reach, 0), b.smax(reach, 0));
            (start, end) = (b.add(start, back), b.add(end, forth));
        }
        (start, end)
    }

    /// LLVM copies fast only where it sees that the elements are neighbours.
    fn copy_by_strides(&self, b: &mut Builder, to: &Array, from: &Array, extents: &[Value]) {
        if !self.may_be_dense {
            return self.copy(b, to, from, extents);
        }
        let size = b.int(Type::I64, self.size);
        let [is_to_dense, is_from_dense] =
            [to, from].map(|it| b.icmp(IntPredicate::Eq, it.strides[0], size));
        let are_dense = b.and(is_to_dense, is_from_dense);
        let dense = |array: &Array| Array {
            data: array.data,
            strides: [&[size], &array.strides[1..]].concat(),
        };
        b.if_else(
            are_dense,
            |b| self.copy(b, &dense(to), &dense(from), extents),
            |b| self.copy(b, to, from, extents),
        );
    }

    fn copy_by_buffer(&self, b: &mut Builder, to: &Array, from: &Array, extents: &[Value]) {
        let (mut bytes, mut strides) = (b.int(Type::I64, self.size), Vec::new());
        for &extent in extents {
            strides.push(bytes);
            let extent = b.smax(extent, 0);
            bytes = b.mul(bytes, extent);
        }
        let buffer = Array {
            data: externals::call(b, "malloc", &[bytes], Some(Type::PTR)).expect("it has a result"),
            strides,
        };
        self.copy(b, &buffer, from, extents);
        self.copy(b, to, &buffer, extents);
        externals::call(b, "free", &[buffer.data], None);
    }

    /// Copies along the dimensions that have these `extents`, the last one outermost.
    fn copy(&self, b: &mut Builder, to: &Array, from: &Array, extents: &[Value]) {
        let Some((&extent, inner)) = extents.split_last() else {
            let (ty, access) = (
                Type::int(8 * self.size.min(8) as u32).expect("the size is usual"),
                Access { align: Some(1), ..Access::default() },
            );
            for offset in (0..self.size as u64).step_by(8) {
                let [to, from] = [to, from].map(|it| b.offset(it.data, offset));
                let value = b.value(Op::Load { ty, address: from, access });
                b.emit(Op::Store { value, address: to, access });
            }
            return;
        };
        b.for_range(0, extent, |b, index| {
            let [to, from] = [to, from].map(|array| {
                let offset = b.mul(index, array.strides[inner.len()]);
                Array { data: b.gep(Type::I8, array.data, offset), strides: array.strides.clone() }
            });
            self.copy(b, &to, &from, inner);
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

/// What `insts` have last stored in `slot`, or in one from which they have copied it.
fn content(module: &Module, insts: &[Inst], mut slot: Value) -> Option<Value> {
    for &inst in insts.iter().rev() {
        match module[inst].op {
            Op::Store { value, address, .. } if address == slot => return Some(value),
            Op::Bulk { op: BulkOp::Memcpy, to, source, .. } if to == slot => slot = source,
            _ => {}
        }
    }
    None
}
