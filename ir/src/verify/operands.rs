//! The types, flags, alignments and orderings of the instructions that LLVM has too.

use cranelift_entity::packed_option::ReservedValue;

use super::Check;
use super::names::{type_name, value_name};
use crate::{
    Access, BinaryOp, BulkOp, CastOp, Diagnostic, Flags, FloatKind, Module, Op, Ordering, RmwOp,
    Type, TypeData, UnaryOp, Value,
};

/// The rules on operands, which need nothing but the module.
#[derive(Clone, Copy)]
pub(super) struct Operands<'m>(pub &'m Module);

impl Operands<'_> {
    /// Checks an operation whose result has type `result`.
    pub fn op(self, op: &Op, result: Option<Type>) -> Check {
        let module = self.0;
        // A vector type cannot be interned here, so the result's own stands in if it fits.
        let shaped = |lane, lanes| {
            result.filter(|&ty| self.has_shape(ty, lane, lanes)).or(Some(Type::reserved_value()))
        };
        let gives = match *op {
            Op::Unary { op, flags: given, value } => {
                let ty = self.number(value, op.is_float())?;
                let has_bytes = module.lane_type(ty).int_bits() > Some(8);
                self.is(value, op != UnaryOp::Bswap || has_bytes, "two bytes or more")?;
                flags(given, fast_math(module, ty))?;
                Some(ty)
            }
            Op::Binary { op, flags: given, lhs, rhs } => {
                let ty = self.number(lhs, op.is_float())?;
                self.has_type(rhs, ty)?;
                flags(given, binary_flags(op))?;
                Some(ty)
            }
            Op::Fma { flags: given, lhs, rhs, addend } => {
                let ty = self.number(lhs, true)?;
                self.has_type(rhs, ty).and(self.has_type(addend, ty))?;
                flags(given, Flags::FAST_MATH)?;
                Some(ty)
            }
            Op::Icmp { lhs, rhs, .. } => {
                let lane = module.lane_type(module.ty(lhs));
                self.is(lhs, lane.is_int() || lane == Type::PTR, "an integer or a pointer")?;
                self.has_type(rhs, module.ty(lhs))?;
                shaped(Type::I1, self.lanes(module.ty(lhs)))
            }
            Op::Fcmp { flags: given, lhs, rhs, .. } => {
                self.has_type(rhs, self.number(lhs, true)?)?;
                flags(given, Flags::FAST_MATH)?;
                shaped(Type::I1, self.lanes(module.ty(lhs)))
            }
            Op::Cast { op, flags: given, value, to } => {
                self.cast(op, module.ty(value), to)?;
                flags(given, cast_flags(op))?;
                Some(to)
            }
            Op::Select { flags: given, condition, then, otherwise } => {
                let ty = module.ty(then);
                if !self.has_shape(module.ty(condition), Type::I1, self.lanes(ty)) {
                    self.has_type(condition, Type::I1)?;
                }
                self.has_type(otherwise, ty)?;
                flags(given, fast_math(module, ty))?;
                Some(ty)
            }
            Op::Freeze { value } => Some(module.ty(value)),

            Op::Extract { aggregate, ref path } => Some(self.member(aggregate, path)?),
            Op::Insert { aggregate, value, ref path } => {
                self.has_type(value, self.member(aggregate, path)?)?;
                Some(module.ty(aggregate))
            }
            Op::ExtractLane { vector, lane } => {
                self.integer(lane)?;
                Some(self.vector(vector)?.0)
            }
            Op::InsertLane { vector, value, lane } => {
                self.has_type(value, self.vector(vector)?.0).and(self.integer(lane))?;
                Some(module.ty(vector))
            }
            Op::Shuffle { lhs, rhs, ref lanes } => {
                let (element, each) = self.vector(lhs)?;
                self.has_type(rhs, module.ty(lhs))?;
                let exist = lanes.iter().all(|&lane| lane < 2 * each);
                require!(exist, InvalidIndex, "the operands have only {} lanes", 2 * each);
                shaped(element, Some(lanes.len() as u32))
            }

            Op::Alloca { count, align, .. } => {
                count.map_or(Ok(()), |count| self.integer(count)).and(alignment(align))?;
                Some(Type::PTR)
            }
            Op::StackSave | Op::Threadprivate { .. } => Some(Type::PTR),
            Op::Query { .. } | Op::VectorBytes => Some(Type::I64),
            Op::StackRestore { saved } => self.pointer(saved).map(|()| None)?,
            Op::Gep { ty, base, ref indices, .. } => {
                self.pointer(base)?;
                self.indices(ty, indices)?;
                Some(Type::PTR)
            }
            Op::Load { ty, address, access } => {
                self.pointer(address)?;
                self.access(ty, access, Ordering::of_read)?;
                Some(ty)
            }
            Op::Store { value, address, access } => {
                self.pointer(address)?;
                self.access(module.ty(value), access, Ordering::of_write)?;
                None
            }
            Op::Bulk { op, to, source, bytes, access } => {
                self.has_type(source, if op == BulkOp::Memset { Type::I8 } else { Type::PTR })?;
                self.pointer(to).and(self.integer(bytes)).and(alignment(access.align))?;
                require!(access.atomic.is_none(), MemoryOrder, "`{op}` cannot be atomic");
                None
            }
            Op::Rmw { op, address, value, .. } => {
                self.pointer(address).and(self.atomic_type(module.ty(value)))?;
                if op != RmwOp::Xchg {
                    self.number(value, matches!(op, RmwOp::Fadd | RmwOp::Fsub))?;
                    // Clang 16 crashes on it, on x86-64.
                    self.is(value, module.ty(value) != Type::F128, "a float of at most 64 bits")?;
                }
                Some(module.ty(value))
            }
            Op::Cas { address, expected, new, failure, .. } => {
                let ty = module.ty(new);
                self.pointer(address).and(self.has_type(expected, ty)).and(self.atomic_type(ty))?;
                self.is(new, !ty.is_float(), "an integer or a pointer")?;
                failure_ordering(failure)?;
                Some(ty)
            }
            Op::Fence { ordering } => fence_ordering(ordering).map(|()| None)?,
            Op::Call(ref call) => return self.call(call, result),
            Op::Try(ref attempt) => return self.attempt(attempt, result),
            Op::Resume { exception } => self.exception(exception).map(|()| None)?,
            Op::Asm(ref asm) => self.assembly(asm).map(|()| asm.result)?,

            Op::Atomic(ref atomic) => atomic.result_type(),
            Op::Jump { .. }
            | Op::Branch { .. }
            | Op::Switch { .. }
            | Op::Return { .. }
            | Op::Unreachable
            | Op::Yield { .. }
            | Op::Terminator
            | Op::Loop(_)
            | Op::Construct(_) => None,
        };
        require!(gives == result, TypeMismatch, "the result does not have the operation's type");
        Ok(())
    }

    #[inline]
    pub fn has_type(self, value: Value, ty: Type) -> Check {
        if self.0.ty(value) == ty {
            Ok(())
        } else {
            Err(self.mismatch(value, &type_name(self.0, ty)))
        }
    }

    #[inline]
    pub fn pointer(self, value: Value) -> Check {
        self.has_type(value, Type::PTR)
    }

    #[inline]
    pub fn integer(self, value: Value) -> Check {
        self.is(value, self.0.ty(value).is_int(), "an integer")
    }

    /// Requires `value` to be what is `expected`, of which `holds` tells.
    #[inline]
    pub fn is(self, value: Value, holds: bool, expected: &str) -> Check {
        if holds { Ok(()) } else { Err(self.mismatch(value, expected)) }
    }

    #[cold]
    fn mismatch(self, value: Value, expected: &str) -> Diagnostic {
        let (name, ty) = (value_name(self.0, value), type_name(self.0, self.0.ty(value)));
        error!(TypeMismatch, "expected {expected}, but {name} has type {ty}")
    }

    pub fn arguments(self, args: &[Value], types: impl ExactSizeIterator<Item = Type>) -> Check {
        let (given, needed) = (args.len(), types.len());
        require!(given == needed, ArgumentCount, "expected {needed} argument(s), not {given}");
        args.iter().zip(types).try_for_each(|(&arg, ty)| self.has_type(arg, ty))
    }

    /// The type of `value`, which must hold floats or else integers.
    #[inline]
    fn number(self, value: Value, is_float: bool) -> Result<Type, Diagnostic> {
        let ty = self.0.ty(value);
        let lane = self.0.lane_type(ty);
        match is_float {
            true => self.is(value, lane.is_float(), "a float")?,
            false => self.is(value, lane.is_int(), "an integer")?,
        }
        Ok(ty)
    }

    fn lanes(self, ty: Type) -> Option<u32> {
        if let TypeData::Vector { lanes, .. } = self.0[ty] { Some(lanes) } else { None }
    }

    /// Whether `ty` is `lane`, or a vector of so many `lanes` of it.
    fn has_shape(self, ty: Type, lane: Type, lanes: Option<u32>) -> bool {
        self.0.lane_type(ty) == lane && self.lanes(ty) == lanes
    }

    /// The type and number of the lanes of `value`.
    fn vector(self, value: Value) -> Result<(Type, u32), Diagnostic> {
        match self.0[self.0.ty(value)] {
            TypeData::Vector { element, lanes } => Ok((element, lanes)),
            _ => Err(self.mismatch(value, "a vector")),
        }
    }

    fn member(self, aggregate: Value, path: &[u32]) -> Result<Type, Diagnostic> {
        let whole = self.0.ty(aggregate);
        let found = path.iter().try_fold(whole, |ty, &index| {
            Some(self.0.member(ty, index.into()).filter(|_| self.lanes(ty).is_none())?.0)
        });
        found.filter(|_| !path.is_empty()).ok_or_else(|| {
            error!(InvalidIndex, "{} has no member {path:?}", type_name(self.0, whole))
        })
    }

    fn indices(self, mut ty: Type, indices: &[Value]) -> Check {
        let module = self.0;
        require!(!indices.is_empty(), InvalidIndex, "`gep` needs an index");
        indices.iter().try_for_each(|&index| self.integer(index))?;
        for &index in &indices[1..] {
            let member = match module[ty] {
                TypeData::Array { element, .. } | TypeData::Vector { element, .. } => Some(element),
                TypeData::Struct { ref fields, .. } => (module.as_int(index))
                    .and_then(|field| fields.get(usize::try_from(field).ok()?).copied()),
                _ => None,
            };
            ty = member.ok_or_else(|| {
                let (name, ty) = (value_name(module, index), type_name(module, ty));
                error!(InvalidIndex, "{name} selects no member of {ty}")
            })?;
        }
        Ok(())
    }

    fn cast(self, op: CastOp, source: Type, target: Type) -> Check {
        let module = self.0;
        let (from, to) = (module.lane_type(source), module.lane_type(target));
        let width = |lane: Type| lane.int_bits().or(lane.float_kind().map(FloatKind::bits));
        let total = |ty| Some(width(module.lane_type(ty))? * self.lanes(ty).unwrap_or(1));
        let (integers, floats) = (from.is_int() && to.is_int(), from.is_float() && to.is_float());
        let converts = match op {
            CastOp::Bitcast if source == target => from.is_scalar(),
            CastOp::Bitcast => total(source).is_some() && total(source) == total(target),
            _ if self.lanes(source) != self.lanes(target) => false,
            CastOp::Trunc => integers && width(from) > width(to),
            CastOp::Zext | CastOp::Sext => integers && width(from) < width(to),
            CastOp::Fptrunc => floats && width(from) > width(to),
            CastOp::Fpext => floats && width(from) < width(to),
            CastOp::Fptosi | CastOp::Fptoui | CastOp::FptosiSat | CastOp::FptouiSat => {
                from.is_float() && to.is_int()
            }
            CastOp::Sitofp | CastOp::Uitofp => from.is_int() && to.is_float(),
            CastOp::Ptrtoint => from == Type::PTR && to.is_int(),
            CastOp::Inttoptr => from.is_int() && to == Type::PTR,
        };
        let name = |ty| type_name(module, ty);
        require!(
            converts,
            InvalidCast,
            "`{op}` cannot turn {} into {}",
            name(source),
            name(target)
        );
        Ok(())
    }

    /// Checks a load or store, to which only the `applicable` part of an ordering applies.
    #[inline]
    fn access(self, ty: Type, access: Access, applicable: fn(Ordering) -> Ordering) -> Check {
        if let Some(ordering) = access.atomic {
            let applies = applicable(ordering) == ordering;
            require!(applies, MemoryOrder, "this access cannot be `{ordering}`");
            self.atomic_type(ty)?;
        }
        alignment(access.align)
    }

    fn atomic_type(self, ty: Type) -> Check {
        require!(
            ty.is_scalar() && ty != Type::I1 && ty != Type::F80,
            TypeMismatch,
            "no instruction accesses {} atomically",
            type_name(self.0, ty)
        );
        Ok(())
    }
}

fn binary_flags(op: BinaryOp) -> Flags {
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl => Flags::WRAPPING,
        BinaryOp::Sdiv | BinaryOp::Udiv | BinaryOp::Lshr | BinaryOp::Ashr => Flags::EXACT,
        _ if op.is_float() => Flags::FAST_MATH,
        _ => Flags::empty(),
    }
}

fn cast_flags(op: CastOp) -> Flags {
    match op {
        CastOp::Trunc => Flags::WRAPPING,
        CastOp::Fptrunc | CastOp::Fpext => Flags::FAST_MATH,
        _ => Flags::empty(),
    }
}

/// The flags that suit any operation whose result has type `ty`.
pub(super) fn fast_math(module: &Module, ty: Type) -> Flags {
    if module.lane_type(ty).is_float() { Flags::FAST_MATH } else { Flags::empty() }
}

#[inline]
pub(super) fn flags(given: Flags, allowed: Flags) -> Check {
    if allowed.contains(given) {
        return Ok(());
    }
    let word = (given - allowed).iter_names().next().map_or("this flag", |(word, _)| word);
    Err(error!(InvalidFlags, "`{}` means nothing on this instruction", word.to_lowercase()))
}

#[inline]
pub(super) fn alignment(bytes: Option<u32>) -> Check {
    let bytes = bytes.unwrap_or(1);
    require!(bytes.is_power_of_two(), Alignment, "alignment {bytes} is not a power of two");
    Ok(())
}

pub(super) fn failure_ordering(ordering: Ordering) -> Check {
    let only_reads = ordering.of_read() == ordering;
    require!(
        only_reads,
        MemoryOrder,
        "a failed comparison writes nothing, so cannot be `{ordering}`"
    );
    Ok(())
}

pub(super) fn fence_ordering(ordering: Ordering) -> Check {
    require!(ordering != Ordering::Relaxed, MemoryOrder, "a `relaxed` fence orders nothing");
    Ok(())
}
