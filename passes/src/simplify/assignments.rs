//! Turns flang's calls that assign one array of numbers to another into loops.
//!
//! ```text
//! call @_FortranAAssign(%to, %from, ..)   =>   if they lie apart { for each %k { to[%k] = from[%k] } }
//!                                              else { the same, by way of a buffer }
//! ```
//!
//! flang makes the call wherever it cannot rule out an overlap, as for every private array. The same
//! goes for the calls that copy a section in and out, for a callee that wants it contiguous. Each costs
//! as much as a hundred elements, and no analysis sees through it. The call is in a construct, or
//! assigns a vector. It stays for the case that an allocatable must be allocated anew.

use omplower_ir::{
    Build, Builder, Constant, FunctionFlags, Inst, IntPredicate, Module, Op, Type, Value, Walk,
};
use omplower_runtime_abi::{descriptor, fortran};
use rustc_hash::{FxHashMap, FxHashSet};

use super::descriptors::{Array, Descriptors, Element, duplicate, field, rank};
use crate::analysis::{Analyses, Changed, callee, calls_allocator, constant_offset_from_base};
use crate::findings::Findings;
use crate::rewrite::apply_edits;

/// So many elements fit in registers.
const SHORT: i128 = 9;

/// Each value is a slot that holds a descriptor.
enum Edit {
    Assign(Assignment),
    /// The assignment stays a call, which runs none of the program's code.
    Mark,
    IsContiguous(Value),
    CopyIn {
        temporary: Value,
        section: Value,
        element: Element,
    },
    CopyOut {
        temporary: Value,
        section: Option<Value>,
        element: Element,
    },
}

struct Assignment {
    to: Value,
    from: Value,
    element: Element,
    /// The destination may be an allocatable.
    may_reallocate: bool,
    may_overlap: bool,
    /// Its buffer will become registers, which costs less than a test.
    is_short: bool,
    /// Neither array is known to be a section across columns.
    may_be_dense: bool,
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> Changed {
    if [fortran::ASSIGN, fortran::COPY_OUT].iter().all(|name| module.find_symbol(name).is_none()) {
        return Changed::Nothing;
    }
    let insts = module.nested_insts(analyses.body);
    let freed = freed_after(module, &insts);
    let descriptors = Descriptors::of(module, analyses.body, &insts);
    let constructs = analyses.constructs(module).iter();
    let regions = constructs.flat_map(|&(_, inst)| module[inst].op.regions());
    let regions = regions.chain(analyses.is_of_part().then_some(analyses.body));
    let inside: FxHashSet<Inst> = regions.flat_map(|region| module.insts(region)).collect();
    let edit = |inst| match Edit::of(module, &freed, &descriptors, inst)? {
        edit if inside.contains(&inst) => Some((inst, edit)),
        Edit::Assign(it) if rank(module, it.from) > Some(1) => Some((inst, Edit::Mark)),
        edit => Some((inst, edit)).filter(|it| matches!(it.1, Edit::Assign(_))),
    };
    let edits = insts.into_iter().filter_map(edit).collect();
    Changed::Everything.only_if(apply_edits(module, analyses.body, edits, expand))
}

fn routine(module: &Module, inst: Inst) -> Option<&str> {
    callee(module, inst).filter(|&it| module.is_declaration(it)).map(|it| module[it].name())
}

/// For each instruction after which nothing happens until a pointer is freed, that pointer.
fn freed_after(module: &Module, insts: &[Inst]) -> FxHashMap<Inst, Value> {
    let acts = |&&inst: &&Inst| {
        let op = &module[inst].op;
        op.is_terminator() || !op.is_pure() && !matches!(op, Op::StackRestore { .. })
    };
    let acting: Vec<Inst> = insts.iter().filter(acts).copied().collect();
    let frees = acting.windows(2).filter(|pair| calls_allocator(module, pair[1], "free"));
    frees.filter_map(|pair| Some((pair[0], module[pair[1]].op.call()?.args[0]))).collect()
}

impl Edit {
    fn of(
        module: &mut Module,
        freed: &FxHashMap<Inst, Value>,
        descriptors: &Descriptors,
        inst: Inst,
    ) -> Option<Self> {
        let Op::Call(call) = &module[inst].op else { return None };
        let result = module[inst].result.map(|it| module.ty(it));
        let are_alike = |a, b| rank(module, a).is_some() && rank(module, a) == rank(module, b);
        match (routine(module, inst)?, &call.args[..], result) {
            (fortran::IS_CONTIGUOUS, &[array], Some(Type::I1)) => {
                rank(module, array).map(|_| Self::IsContiguous(array))
            }
            (fortran::COPY_IN, &[temporary, section, ..], None)
                if are_alike(temporary, section) =>
            {
                Some(Self::CopyIn {
                    temporary,
                    section,
                    element: descriptors.element(module, section)?,
                })
            }
            (fortran::COPY_OUT, &[section, temporary, ..], None) => {
                let is_null = module.as_constant(section) == Some(&Constant::Zero);
                let section = (!is_null).then_some(section);
                let fits = are_alike(temporary, section.unwrap_or(temporary));
                let element = descriptors.element(module, temporary).filter(|_| fits)?;
                Some(Self::CopyOut { temporary, section, element })
            }
            (fortran::ASSIGN, &[to, from, ..], None)
                if rank(module, from).is_some()
                    && !call.attributes.contains(FunctionFlags::NOCALLBACK) =>
            {
                Assignment::of(module, descriptors, inst, [to, from], freed.get(&inst))
                    .map(Self::Assign)
            }
            _ => None,
        }
    }
}

fn expand(b: &mut Builder, inst: Inst, edit: Edit) {
    match edit {
        Edit::Assign(assignment) => assignment.expand(b, inst),
        Edit::Mark => keep(b, inst, FunctionFlags::empty()),
        Edit::IsContiguous(array) => {
            let (old, new) = (b.module()[inst].result, is_contiguous(b, array));
            b.module_mut().replace_value(old.expect("it gives an answer"), new);
        }
        Edit::CopyIn { temporary, section, element } => copy_in(b, temporary, section, element),
        Edit::CopyOut { temporary, section, element } => {
            let rank = rank(b.module(), temporary).expect("the slot holds a descriptor");
            let copy = Array::read(b, temporary, rank, element);
            if let Some(section) = section {
                Array::read(b, section, rank, element).assign(b, &copy);
            }
            copy.free(b);
        }
    }
}

/// Appends the call `inst`, which assigns numbers, with these `flags` too.
fn keep(b: &mut Builder, inst: Inst, flags: FunctionFlags) {
    if let Op::Call(call) = &mut b.module_mut()[inst].op {
        call.attributes |= FunctionFlags::NOSYNC | FunctionFlags::NOCALLBACK | flags;
    }
    b.append(inst);
}

fn is_contiguous(b: &mut Builder, array: Value) -> Value {
    let (mut bytes, mut has_no_gap) =
        (field(b, array, descriptor::ELEMENT_SIZE), b.int(Type::I1, 1));
    for dimension in 0..rank(b.module(), array).expect("the slot holds a descriptor") {
        let [extent, stride] = [descriptor::extent, descriptor::stride]
            .map(|offset| field(b, array, offset(dimension)));
        let (follows, is_alone) =
            (b.icmp(IntPredicate::Eq, stride, bytes), b.icmp(IntPredicate::Eq, extent, 1));
        let fits = b.or(follows, is_alone);
        (has_no_gap, bytes) = (b.and(has_no_gap, fits), b.mul(bytes, extent));
    }
    let is_empty = b.icmp(IntPredicate::Eq, bytes, 0);
    b.or(has_no_gap, is_empty)
}

fn copy_in(b: &mut Builder, temporary: Value, section: Value, element: Element) {
    let rank = rank(b.module(), section).expect("the slot holds a descriptor");
    let original = Array::read(b, section, rank, element);
    let copy = original.temporary(b);
    let end = descriptor::stride(rank - 1) + 8;
    b.memcpy(temporary, section, end as i64);
    b.store(copy.data, temporary);
    for (&stride, dimension) in copy.strides.iter().zip(0..) {
        let address = b.offset(temporary, descriptor::stride(dimension));
        b.store(stride, address);
    }
    let (attribute, address) =
        (b.int(Type::I8, descriptor::ALLOCATABLE), b.offset(temporary, descriptor::ATTRIBUTE));
    b.store(attribute, address);
    copy.assign(b, &original);
}

impl Assignment {
    fn of(
        module: &mut Module,
        descriptors: &Descriptors,
        call: Inst,
        [to, from]: [Value; 2],
        freed_next: Option<&Value>,
    ) -> Option<Self> {
        const DIMENSIONS: u32 = descriptor::DIMENSIONS as u32;
        let element = [to, from].into_iter().find_map(|slot| descriptors.element(module, slot))?;
        let [extents, strides] = [1, 2].map(|field| {
            [descriptors.original(call, to), from]
                .map(|slot| descriptors.member(module, slot, &[DIMENSIONS, 0, field]))
        });
        let source = descriptors.member(module, from, &descriptor::MEMBERS[..1]);
        let may_reallocate = descriptors.may_be_allocatable(module, to);
        let is_short = rank(module, from) == Some(1)
            && extents
                .into_iter()
                .flatten()
                .any(|it| module.as_int(it).is_some_and(|it| it <= SHORT));
        let may_be_dense =
            strides.into_iter().flatten().all(|stride| match module.defining_op(stride) {
                Some(&Op::Load { address, .. }) => {
                    constant_offset_from_base(module, address) == Some(descriptor::stride(0) as i64)
                }
                _ => module.as_int(stride) == Some(element.size.into()),
            });
        // Nobody can tell what is in a buffer that is about to be freed.
        let may_overlap = source.is_none() || source.as_ref() != freed_next;
        Some(Self { to, from, element, may_reallocate, may_overlap, is_short, may_be_dense })
    }

    /// `call` stays where the destination is not allocated with the shape of the source.
    fn expand(&self, b: &mut Builder, call: Inst) {
        let rank = rank(b.module(), self.from).expect("the slot holds a descriptor");
        let [to, from] = [self.to, self.from].map(|slot| Array::read(b, slot, rank, self.element));
        if !self.may_reallocate {
            return self.copy(b, &to, &from);
        }
        let null = b.module_mut().zero(Type::PTR);
        let (is_allocated, (is_dense, to)) =
            (b.icmp(IntPredicate::Ne, to.data, null), to.if_dense(b));
        let mut fits = b.and(is_allocated, is_dense);
        for (&have, &need) in to.extents.iter().zip(&from.extents) {
            let is_same = b.icmp(IntPredicate::Eq, have, need);
            fits = b.and(fits, is_same);
        }
        let reallocate = |b: &mut Builder| {
            let source = duplicate(b, self.from);
            if let Op::Call(call) = &mut b.module_mut()[call].op {
                call.args[1] = source;
            }
            keep(b, call, FunctionFlags::COLD);
        };
        b.if_else(fits, |b| self.copy(b, &to, &from), reallocate);
    }

    fn copy(&self, b: &mut Builder, to: &Array, from: &Array) {
        let copy_by_buffer = |b: &mut Builder| {
            let buffer = to.temporary(b);
            buffer.assign(b, from);
            to.assign(b, &buffer);
            buffer.free(b);
        };
        if !self.may_overlap {
            return self.copy_by_strides(b, to, from);
        } else if self.is_short {
            return copy_by_buffer(b);
        }
        let ((to_start, to_end), (from_start, from_end)) = (to.bytes(b), from.bytes(b));
        let (is_before, is_after) = (
            b.icmp(IntPredicate::Ule, to_end, from_start),
            b.icmp(IntPredicate::Ule, from_end, to_start),
        );
        let are_apart = b.or(is_before, is_after);
        b.if_else(are_apart, |b| self.copy_by_strides(b, to, from), copy_by_buffer);
    }

    /// LLVM copies fast only where it sees that the elements are neighbours.
    fn copy_by_strides(&self, b: &mut Builder, to: &Array, from: &Array) {
        if !self.may_be_dense {
            return to.assign(b, from);
        }
        let ((is_to_dense, dense_to), (is_from_dense, dense_from)) =
            (to.if_dense(b), from.if_dense(b));
        let are_dense = b.and(is_to_dense, is_from_dense);
        b.if_else(are_dense, |b| dense_to.assign(b, &dense_from), |b| to.assign(b, from));
    }
}
