//! Mathematical functions: which there are, and their vector forms in glibc's libmvec.

use omplower_ir::{Arch, BinaryOp, Constant, Flags, Inst, Module, Op, Os, Type, UnaryOp, Value};
use omplower_runtime_abi::Role;

use super::machine::{MEDIUM, Machine, NARROW};
use crate::analysis::{callee, role_of};
use crate::context::Settings;

const IN_LIBMVEC: &str = "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 \
    log log2 log10 log1p pow cbrt hypot erf erfc";

/// All that it had on x86-64 before glibc 2.35.
const IN_FIRST_LIBMVEC: &str = "sin cos exp log pow";

/// The intrinsics that work on each lane of their operands, and need no library.
const LANE_WISE: &str = "fabs sqrt floor ceil trunc round roundeven rint nearbyint copysign minnum maxnum minimum \
    maximum fma fmuladd ctpop bitreverse bswap smin smax umin umax fshl fshr sadd.sat uadd.sat ssub.sat usub.sat";

/// Which of glibc's vector functions may stand in for its scalar ones.
#[derive(Clone, Copy)]
pub(super) struct VectorMaths {
    /// A bit for each name in [`IN_LIBMVEC`] that the program can be linked with.
    available: u32,
    /// Even for a call that lacks the `afn` flag.
    is_always_allowed: bool,
}

impl VectorMaths {
    pub fn of(settings: &Settings) -> Self {
        let target = &settings.target;
        let has_glibc = target.os() == Os::Linux && !target.triple().ends_with("musl");
        let is_available = |name: &str| match &settings.libmvec_functions {
            _ if !has_glibc => false,
            Some(functions) => functions.iter().any(|it| it == name),
            None if settings.vector_maths => true,
            // On AArch64, few systems have a glibc that is new enough.
            None => target.arch() == Arch::X86_64 && is_in(IN_FIRST_LIBMVEC, name),
        };
        let names = IN_LIBMVEC.split(' ').enumerate();
        let available = names.filter(|(_, name)| is_available(name)).map(|(bit, _)| 1 << bit).sum();
        Self { available, is_always_allowed: settings.vector_maths }
    }

    fn allows(self, function: &str, flags: Flags) -> bool {
        let bit = IN_LIBMVEC.split(' ').position(|name| name == function);
        (self.is_always_allowed || flags.contains(Flags::AFN))
            && bit.is_some_and(|bit| self.available & (1 << bit) != 0)
    }
}

/// The name that the C library has, for `double`s, for the function that `inst` computes.
pub(super) fn library_function(module: &Module, inst: Inst) -> Option<&str> {
    match module[inst].op {
        Op::Unary {
            op: op @ (UnaryOp::Sin | UnaryOp::Cos | UnaryOp::Exp | UnaryOp::Log), ..
        } => Some(op.name()),
        Op::Binary { op: BinaryOp::Pow, rhs, .. } if is_cheap_power(module, rhs) => None,
        Op::Binary { op: BinaryOp::Pow, .. } => Some("pow"),
        Op::Binary { op: BinaryOp::Frem, .. } => Some("fmod"),
        _ => {
            let function = callee(module, inst)?;
            if let Some(intrinsic) = module.intrinsic(function) {
                return is_in(IN_LIBMVEC, intrinsic.stem).then_some(intrinsic.stem);
            }
            let name = module[function].name();
            let is_single = module[inst].result.is_some_and(|it| module.ty(it) == Type::F32);
            let name = name.strip_suffix('f').filter(|_| is_single).unwrap_or(name);
            (role_of(module, function) == Some(Role::Mathematics)).then_some(name)
        }
    }
}

/// LLVM computes these powers without a call.
fn is_cheap_power(module: &Module, exponent: Value) -> bool {
    let Some(kind) = module.ty(exponent).float_kind() else { return false };
    let is = |number| module.as_constant(exponent) == Some(&Constant::Bits(kind.encode(number)));
    [2.0, 1.0, 0.5, -1.0].into_iter().any(is)
}

/// The function of libmvec that may stand in for `inst`.
pub(super) fn vector_function(module: &Module, inst: Inst, machine: Machine) -> Option<&str> {
    let flags = match &module[inst].op {
        &Op::Unary { flags, .. } | &Op::Binary { flags, .. } => flags,
        Op::Call(call) => call.flags,
        _ => return None,
    };
    library_function(module, inst).filter(|name| machine.maths.allows(name, flags))
}

/// The symbol of the form of `function` for registers of so many `bytes`, and the features that its
/// callers need.
pub(super) fn vector_symbol(
    function: &str,
    lane: Type,
    arity: usize,
    arch: Arch,
    bytes: u64,
) -> (String, &'static str) {
    let (isa, features) = match (arch, bytes) {
        (Arch::Aarch64, _) => ('n', ""),
        (Arch::X86_64, NARROW) => ('b', ""),
        (Arch::X86_64, MEDIUM) => ('d', "+avx"),
        (Arch::X86_64, _) => ('e', "+avx512f"),
    };
    let (lanes, suffix) = if lane == Type::F32 { (bytes / 4, "f") } else { (bytes / 8, "") };
    (format!("_ZGV{isa}N{lanes}{}_{function}{suffix}", "v".repeat(arity)), features)
}

/// The stem of the intrinsic that `inst` calls, if that takes vectors as it takes numbers.
pub(super) fn lane_wise_intrinsic(module: &Module, inst: Inst) -> Option<&'static str> {
    let stem = module.intrinsic(callee(module, inst)?)?.stem;
    (is_in(LANE_WISE, stem) || stem == "powi").then_some(stem)
}

fn is_in(names: &str, name: &str) -> bool {
    names.split(' ').any(|it| it == name)
}
