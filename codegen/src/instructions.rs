//! Instructions, other than those that LLVM has as intrinsics.

use omplower_ir::{
    Access, BinaryOp, Block, Call, CastOp, Flags, FunctionFlags, Inst, InstData, Op, Ordering,
    RmwOp, Signature, Type, TypeData, UnaryOp, Value,
};

use crate::Emitter;
use crate::attributes::Attributes;
use crate::constants::Typed;
use crate::print::Print;

impl Print for Ordering {
    fn print(self, emitter: &mut Emitter<'_>) {
        put!(emitter, " ", if self == Ordering::Relaxed { "monotonic" } else { self.name() });
    }
}

impl Emitter<'_> {
    /// Prints `inst`, which stands in `block`, as whole lines.
    pub(crate) fn instruction(&mut self, block: Block, inst: Inst) {
        let module = self.module;
        let InstData { ref op, result, loc } = module[inst];
        self.loc = loc;
        if self.splitting_instruction(inst) {
            return;
        }
        if let Op::Cas { address, expected, new, success, failure } = *op {
            let (pair, ty) = (self.locals.fresh("cas"), module.ty(new));
            put!(self, "  %", pair, " = cmpxchg ", Typed(address), ", ", Typed(expected), ", ");
            put!(self, Typed(new), success, failure.of_read(), ", align ", module.layout(ty).size);
            self.end_line(loc);
            put!(self, "  ", result, " = extractvalue { ", ty, ", i1 } %", pair, ", 0");
        } else {
            put!(self, "  ", result.map(|result| (result, " = ")));
            self.operation(block, op);
        }
        self.end_line(loc);
    }

    fn operation(&mut self, block: Block, op: &Op) {
        let module = self.module;
        match *op {
            Op::Unary { op: UnaryOp::Fneg, flags, value } => {
                put!(self, "fneg", flags & Flags::FAST_MATH, " ", Typed(value));
            }
            Op::Unary { op, flags, value } => self.unary_intrinsic(op, flags, value),
            Op::Binary { op, flags, lhs, rhs } => match instruction_flags(op) {
                Some(known) => put!(self, op.name(), flags & known, " ", Typed(lhs), ", ", rhs),
                None => self.binary_intrinsic(op, flags, lhs, rhs),
            },
            Op::Fma { flags, lhs, rhs, addend } => {
                self.arithmetic_intrinsic("fma", flags, &[lhs, rhs, addend], None);
            }
            Op::Icmp { predicate, lhs, rhs } => {
                put!(self, "icmp ", predicate.name(), " ", Typed(lhs), ", ", rhs);
            }
            Op::Fcmp { flags, predicate, lhs, rhs } => {
                put!(self, "fcmp", flags & Flags::FAST_MATH, " ", predicate.name());
                put!(self, " ", Typed(lhs), ", ", rhs);
            }
            // Clang 16 knows no flags on conversions. They only permit, so they can be left out.
            Op::Cast { op, flags: _, value, to } => match op {
                CastOp::FptosiSat => self.conversion_intrinsic("fptosi.sat", value, to),
                CastOp::FptouiSat => self.conversion_intrinsic("fptoui.sat", value, to),
                _ => put!(self, op.name(), " ", Typed(value), " to ", to),
            },
            Op::Select { flags, condition, then, otherwise } => {
                put!(self, "select", self.fast_math(flags, module.ty(then)), " ");
                self.operands(&[condition, then, otherwise]);
            }
            Op::VectorBytes => self.vector_bytes(),
            Op::Freeze { value } => put!(self, "freeze ", Typed(value)),

            Op::Extract { aggregate, ref path } => {
                put!(self, "extractvalue ", Typed(aggregate));
                self.path(module.ty(aggregate), path);
            }
            Op::Insert { aggregate, value, ref path } => {
                put!(self, "insertvalue ", Typed(aggregate), ", ", Typed(value));
                self.path(module.ty(aggregate), path);
            }
            Op::ExtractLane { vector, lane } => {
                put!(self, "extractelement ", Typed(vector), ", ", Typed(lane));
            }
            Op::InsertLane { vector, value, lane } => {
                put!(self, "insertelement ", Typed(vector), ", ", Typed(value), ", ", Typed(lane));
            }
            Op::Shuffle { lhs, rhs, ref lanes } => {
                put!(self, "shufflevector ", Typed(lhs), ", ", Typed(rhs));
                put!(self, ", <", lanes.len(), " x i32> <");
                self.list(lanes, |this, &lane| put!(this, "i32 ", lane));
                put!(self, ">");
            }

            Op::Alloca { ty, count, align } => {
                put!(self, "alloca ", ty, count.map(|count| (", ", Typed(count))));
                put!(self, ", align ", align.map_or(module.layout(ty).align, u64::from));
            }
            Op::StackSave => self.stack_save(),
            Op::StackRestore { saved } => self.stack_restore(saved),
            Op::Gep { inbounds, ty, base, ref indices } => {
                put!(self, "getelementptr ", inbounds.then_some("inbounds "));
                put!(self, ty, ", ", Typed(base));
                self.indices(ty, indices);
            }
            Op::Load { ty, address, access } => {
                put!(self, "load", qualifiers(access), " ", ty, ", ", Typed(address));
                self.access(ty, access, Ordering::of_read);
            }
            Op::Store { value, address, access } => {
                put!(self, "store", qualifiers(access), " ", Typed(value), ", ", Typed(address));
                self.access(module.ty(value), access, Ordering::of_write);
            }
            Op::Bulk { op, to, source, bytes, access } => self.bulk(op, to, source, bytes, access),
            Op::Rmw { op, address, value, ordering } => {
                put!(self, "atomicrmw ", rmw_name(op), " ", Typed(address), ", ", Typed(value));
                put!(self, ordering, ", align ", module.layout(module.ty(value)).size);
            }
            Op::Fence { ordering } => put!(self, "fence", ordering),
            Op::Call(ref call) => {
                let result = module.call_signature(call).and_then(|signature| signature.result);
                put!(self, "call", result.map(|result| self.fast_math(call.flags, result.ty)));
                self.callee_and_arguments(call);
            }
            Op::Asm(ref asm) => self.assembly(asm),

            Op::Jump { ref to, ref hints } => {
                put!(self, "br ");
                self.successor(block, 0, to);
                self.loop_hints(hints.as_deref());
            }
            Op::Branch { condition, ref hints, .. } => {
                put!(self, "br ", Typed(condition), ", ");
                self.list(op.edges().enumerate(), |this, (at, to)| this.successor(block, at, to));
                self.loop_hints(hints.as_deref());
            }
            Op::Switch { value, ref default, ref cases } => {
                put!(self, "switch ", Typed(value), ", ");
                self.successor(block, 0, default);
                put!(self, " [");
                for (case, place) in cases.iter().zip(1..) {
                    put!(self, "\n    ", Typed(case.constant), ", ");
                    self.successor(block, place, &case.to);
                }
                put!(self, "\n  ]");
            }
            Op::Return { value: Some(value) } => put!(self, "ret ", Typed(value)),
            Op::Return { value: None } => put!(self, "ret void"),
            Op::Unreachable => put!(self, "unreachable"),

            Op::Cas { .. } | Op::Try(_) | Op::Resume { .. } => {
                unreachable!("it takes several lines, which `instruction` prints")
            }
            Op::Yield { .. }
            | Op::Terminator
            | Op::Threadprivate { .. }
            | Op::Query { .. }
            | Op::Atomic(_)
            | Op::Loop(_)
            | Op::Construct(_) => unreachable!("a lowered module has no constructs"),
        }
    }

    pub(crate) fn operands(&mut self, values: &[Value]) {
        self.list(values, |this, &value| put!(this, Typed(value)));
    }

    /// Those of `flags` that LLVM takes on a call or `select` that gives a `ty`.
    pub(crate) fn fast_math(&self, flags: Flags, ty: Type) -> Flags {
        if self.module.lane_type(ty).is_float() { flags & Flags::FAST_MATH } else { Flags::empty() }
    }

    fn path(&mut self, mut ty: Type, path: &[u32]) {
        for &index in path {
            put!(self, ", ", self.types.member_index(ty, index));
            ty = self.module.member_type(ty, &[index]).expect("the path is verified");
        }
    }

    fn indices(&mut self, mut ty: Type, indices: &[Value]) {
        let module = self.module;
        put!(self, indices.first().map(|&index| (", ", Typed(index))));
        for &index in indices.iter().skip(1) {
            ty = match module[ty] {
                TypeData::Struct { ref fields, .. } => {
                    let field = module.as_int(index).expect("a field's index is constant") as u32;
                    put!(self, ", i32 ", self.types.member_index(ty, field));
                    fields[field as usize]
                }
                TypeData::Array { element, .. } | TypeData::Vector { element, .. } => {
                    put!(self, ", ", Typed(index));
                    element
                }
                _ => unreachable!("only aggregates and vectors have members"),
            };
        }
    }

    /// Ends a load or store, to which only the `applicable` part of an ordering applies.
    fn access(&mut self, ty: Type, access: Access, applicable: fn(Ordering) -> Ordering) {
        let align = access.align.map_or(self.module.layout(ty).align, u64::from);
        put!(self, access.atomic.map(applicable), ", align ", align);
        put!(self, access.nontemporal.then_some(", !nontemporal !{i32 1}"));
        self.access_metadata(access);
    }

    /// Prints what `call` and `invoke` have in common.
    pub(crate) fn callee_and_arguments(&mut self, call: &Call) {
        let signature = self.module.call_signature(call).expect("a verified call has a signature");
        put!(self, signature.convention);
        self.result(signature.result);
        if signature.variadic {
            put!(self, " (");
            self.list(&signature.params, |this, param| put!(this, param.ty));
            self.close_params(signature);
        }
        put!(self, " ", call.callee, "(");
        self.list(call.args.iter().enumerate(), |this, (index, &arg)| {
            let attributes = signature.params.get(index).copied().map(Attributes);
            put!(this, this.module.ty(arg), attributes, " ", arg);
        });
        put!(self, ")", call.attributes - FunctionFlags::NOEXCEPT, call.memory);
    }

    /// Ends a list of the parameters of `signature`.
    pub(crate) fn close_params(&mut self, signature: &Signature) {
        let ellipsis = if signature.params.is_empty() { "..." } else { ", ..." };
        put!(self, signature.variadic.then_some(ellipsis), ")");
    }
}

/// The flags that LLVM's instruction for `op` takes, if it has one.
fn instruction_flags(op: BinaryOp) -> Option<Flags> {
    use BinaryOp::*;
    match op {
        Add | Sub | Mul | Shl => Some(Flags::WRAPPING),
        Sdiv | Udiv | Lshr | Ashr => Some(Flags::EXACT),
        Srem | Urem | And | Or | Xor => Some(Flags::empty()),
        Fadd | Fsub | Fmul | Fdiv | Frem => Some(Flags::FAST_MATH),
        Smin | Smax | Umin | Umax | Fmin | Fmax | Copysign | Pow => None,
    }
}

fn qualifiers(access: Access) -> impl Print {
    (access.atomic.map(|_| " atomic"), access.volatile.then_some(" volatile"))
}

fn rmw_name(op: RmwOp) -> &'static str {
    match op {
        RmwOp::Smin => "min",
        RmwOp::Smax => "max",
        _ => op.name(),
    }
}
