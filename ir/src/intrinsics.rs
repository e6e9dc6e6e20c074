//! What is known of LLVM's intrinsics: the functions named `llvm.*`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::verify::Pattern;
use crate::{Arch, Module, Symbol};

/// One of LLVM's intrinsics, with all its overloads.
#[derive(Clone, Copy, Debug)]
pub struct Intrinsic {
    /// Its name without `llvm.` and types, such as `sqrt`. It is empty if the table lacks it.
    pub stem: &'static str,
    /// It means something else in another function, so a call must stay where it is.
    pub is_bound_to_frame: bool,
    pub(crate) usage: Usage,
}

/// How an intrinsic may be called.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Usage {
    /// With one of these signatures, which `|` separates. `verify/intrinsics.rs` has their words.
    Typed(&'static str),
    /// Only on this processor, or with `None`, on none of ours.
    Processor(Option<Arch>),
    /// Never, as it needs something that the IR lacks, such as metadata or tokens.
    Inexpressible,
    /// In ways that only LLVM checks.
    Unknown,
}

use Usage::{Inexpressible, Processor, Typed, Unknown};

const BOUND_TO_FRAME: &[(&str, Usage)] = &[
    ("va_start stackrestore", Typed("(ptr)")),
    ("stacksave addressofreturnaddress sponentry stackaddress localaddress", Typed("() -> ptr")),
    ("frameaddress returnaddress", Typed("(#i32) -> ptr")),
    ("eh.dwarf.cfa", Typed("(i32) -> ptr")),
    ("eh.sjlj.setjmp", Typed("(ptr) -> i32")),
    ("get.dynamic.area.offset", Typed("() -> i64")),
    ("lifetime.start lifetime.end", Typed("(#i64, ptr) | (slot)")),
    ("stackprotector", Typed("(ptr, slot)")),
    ("localescape", Typed("(...)")),
    ("eh seh swift coro", Unknown),
];

/// Where LLVM has changed a signature, it still reads the old one.
const OTHERS: &[(&str, Usage)] = &[
    ("sqrt fabs floor ceil trunc round roundeven rint nearbyint canonicalize", Typed("(F) -> F")),
    ("sin cos tan asin acos atan sinh cosh tanh arithmetic.fence", Typed("(F) -> F")),
    ("exp exp2 exp10 log log2 log10", Typed("(F) -> F")),
    ("pow atan2 copysign minnum maxnum", Typed("(F, F) -> F")),
    ("minimum maximum minimumnum maximumnum", Typed("(F, F) -> F")),
    ("fma fmuladd", Typed("(F, F, F) -> F")),
    ("powi", Typed("(F, I) -> F")),
    ("ldexp", Typed("(F, ints) -> F")),
    ("frexp", Typed("(F) -> {F, ints}")),
    ("modf sincos sincospi", Typed("(F) -> {F, F}")),
    ("lround llround lrint llrint fptosi.sat fptoui.sat", Typed("(F) -> ints")),
    ("is.fpclass", Typed("(F, #i32<1024) -> mask")),
    ("convert.to.fp16", Typed("(F) -> i16")),
    ("convert.from.fp16", Typed("(i16) -> F")),
    ("get.rounding flt.rounds", Typed("() -> i32")),
    ("set.rounding pcmarker", Typed("(i32)")),
    ("get.fpenv get.fpmode vscale", Typed("() -> I")),
    ("set.fpenv set.fpmode", Typed("(I)")),
    ("ctpop bitreverse", Typed("(I) -> I")),
    ("bswap", Typed("(B) -> B")),
    ("abs", Typed("(I, #i1) -> I")),
    ("ctlz cttz", Typed("(I, #i1) -> I | (I) -> I")),
    ("smin smax umin umax clmul expect", Typed("(I, I) -> I")),
    ("sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat", Typed("(I, I) -> I")),
    ("sadd.with.overflow ssub.with.overflow smul.with.overflow", Typed("(I, I) -> {I, mask}")),
    ("uadd.with.overflow usub.with.overflow umul.with.overflow", Typed("(I, I) -> {I, mask}")),
    ("smul.fix sdiv.fix", Typed("(I, I, #i32<bits) -> I")),
    ("umul.fix udiv.fix", Typed("(I, I, #i32<=bits) -> I")),
    ("fshl fshr", Typed("(I, I, I) -> I")),
    ("scmp ucmp", Typed("(I, I) -> signs")),
    ("expect.with.probability", Typed("(I, I, #f64) -> I")),
    ("vector.reduce.add vector.reduce.mul vector.reduce.and", Typed("(VI) -> lane")),
    ("vector.reduce.or vector.reduce.xor vector.reduce.smin", Typed("(VI) -> lane")),
    ("vector.reduce.smax vector.reduce.umin vector.reduce.umax", Typed("(VI) -> lane")),
    ("vector.reduce.fmin vector.reduce.fmax", Typed("(VF) -> lane")),
    ("vector.reduce.fminimum vector.reduce.fmaximum", Typed("(VF) -> lane")),
    ("vector.reduce.fadd vector.reduce.fmul", Typed("(lane, VF) -> lane")),
    ("vector.reverse experimental.vector.reverse", Typed("(V) -> V")),
    ("vector.splice experimental.vector.splice", Typed("(V, V, #i32) -> V")),
    ("vector.extract", Typed("(V, #start) -> part")),
    ("vector.insert", Typed("(V, part, #start) -> V")),
    ("vector.interleave2", Typed("(half, half) -> V")),
    ("vector.deinterleave2", Typed("(V) -> {half, half}")),
    ("experimental.vector.compress", Typed("(V, mask, V) -> V")),
    ("stepvector experimental.stepvector", Typed("() -> VI")),
    ("get.active.lane.mask", Typed("(N, N) -> VM")),
    ("masked.load", Typed("(ptr, #align, mask, V) -> V | (ptr, mask, V) -> V")),
    ("masked.store", Typed("(V, ptr, #align, mask) | (V, ptr, mask)")),
    ("masked.gather", Typed("(ptrs, #align0, mask, V) -> V | (ptrs, mask, V) -> V")),
    ("masked.scatter", Typed("(V, ptrs, #align0, mask) | (V, ptrs, mask)")),
    ("masked.expandload", Typed("(ptr, mask, V) -> V")),
    ("masked.compressstore", Typed("(V, ptr, mask)")),
    ("vp.add vp.sub vp.mul vp.sdiv vp.udiv vp.srem vp.urem", Typed("(VI, VI, mask, i32) -> VI")),
    ("vp.and vp.or vp.xor vp.shl vp.lshr vp.ashr", Typed("(VI, VI, mask, i32) -> VI")),
    ("vp.fadd vp.fsub vp.fmul vp.fdiv vp.frem", Typed("(VF, VF, mask, i32) -> VF")),
    ("vp.smin vp.smax vp.umin vp.umax", Typed("(VI, VI, mask, i32) -> VI")),
    ("vp.reduce.add vp.reduce.mul vp.reduce.and", Typed("(lane, VI, mask, i32) -> lane")),
    ("vp.reduce.or vp.reduce.xor vp.reduce.smin", Typed("(lane, VI, mask, i32) -> lane")),
    ("vp.reduce.smax vp.reduce.umin vp.reduce.umax", Typed("(lane, VI, mask, i32) -> lane")),
    ("vp.reduce.fadd vp.reduce.fmul", Typed("(lane, VF, mask, i32) -> lane")),
    ("vp.reduce.fmin vp.reduce.fmax", Typed("(lane, VF, mask, i32) -> lane")),
    ("vp.select vp.merge", Typed("(mask, V, V, i32) -> V")),
    ("vp.load", Typed("(ptr, mask, i32) -> V")),
    ("vp.load.ff", Typed("(ptr, mask, i32) -> {V, i32}")),
    ("vp.store", Typed("(V, ptr, mask, i32)")),
    ("memcpy memmove", Typed("(ptr, ptr, N, #i1) | (ptr, ptr, N, #align0, #i1)")),
    ("memset", Typed("(ptr, i8, N, #i1) | (ptr, i8, N, #align0, #i1)")),
    ("memcpy.element memmove.element", Typed("(ptr, ptr, N, #align)")),
    ("memset.element", Typed("(ptr, i8, N, #align)")),
    ("prefetch", Typed("(ptr, #i32<2, #i32<4, #i32<2)")),
    ("objectsize", Typed("(ptr, #i1, #i1, #i1) -> N | (ptr, #i1, #i1) -> N | (ptr, #i1) -> N")),
    ("ptrmask", Typed("(ptr, i64) -> ptr | (VP, ints) -> VP")),
    ("threadlocal.address", Typed("(thread_local) -> ptr")),
    ("thread.pointer stackguard", Typed("() -> ptr")),
    ("invariant.start", Typed("(#i64, ptr) -> ptr")),
    ("invariant.end", Typed("(ptr, #i64, ptr)")),
    ("launder.invariant.group strip.invariant.group adjust.trampoline", Typed("(ptr) -> ptr")),
    ("init.trampoline", Typed("(ptr, function, ptr)")),
    ("load.relative", Typed("(ptr, N) -> ptr")),
    ("va_copy clear_cache", Typed("(ptr, ptr)")),
    ("va_end eh.sjlj.longjmp", Typed("(ptr)")),
    ("assume", Typed("(i1)")),
    ("is.constant", Typed("(T) -> i1")),
    ("ssa.copy", Typed("(T) -> T")),
    ("trap debugtrap donothing sideeffect reset.fpenv reset.fpmode", Typed("()")),
    ("ubsantrap", Typed("(#i8)")),
    ("readcyclecounter readsteadycounter", Typed("() -> i64")),
    ("annotation", Typed("(N, ptr, ptr, i32) -> N")),
    ("ptr.annotation", Typed("(ptr, ptr, ptr, i32, ptr) -> ptr | (ptr, ptr, ptr, i32) -> ptr")),
    ("var.annotation", Typed("(ptr, ptr, ptr, i32, ptr) | (ptr, ptr, ptr, i32)")),
    ("experimental.stackmap", Typed("(#i64, #i32, ...)")),
    ("fake.use", Typed("(...)")),
    ("x86", Processor(Some(Arch::X86_64))),
    ("aarch64", Processor(Some(Arch::Aarch64))),
    ("amdgcn arm bpf dx hexagon loongarch mips nvvm ppc", Processor(None)),
    ("r600 riscv s390 spv ve wasm xcore", Processor(None)),
    ("dbg read_register read_volatile_register write_register fptrunc.round", Inexpressible),
    ("experimental.constrained experimental.convergence experimental.noalias", Inexpressible),
    ("type.test type.checked public.type.test call.preallocated vp.icmp vp.fcmp", Inexpressible),
    ("gcroot gcread gcwrite experimental.guard experimental.deoptimize callbr", Inexpressible),
    ("preserve.array.access preserve.struct.access", Inexpressible),
    ("coro.id coro.begin coro.alloc coro.free coro.save allow.runtime.check", Inexpressible),
];

impl Intrinsic {
    /// Whether every target has it, and omplower knows it.
    pub fn is_portable(self) -> bool {
        matches!(self.usage, Typed(_))
    }

    /// The signature that every version of LLVM reads, if omplower knows it.
    pub fn pattern(self) -> Option<Pattern> {
        let Typed(signatures) = self.usage else { return None };
        signatures.split(" | ").next().map(Pattern::new)
    }

    /// Whether it makes a result from its arguments, with no access to memory and no trap.
    pub fn only_computes(self) -> bool {
        let Typed(signature) = self.usage else { return false };
        let is_function = signature.contains("->") && !signature.starts_with("()");
        let divides = self.stem.contains("div") || self.stem.contains("rem");
        is_function && !divides && !signature.contains("ptr")
    }
}

impl Module {
    /// The intrinsic that `symbol` names, if it begins with `llvm.`.
    #[doc(hidden)]
    #[inline]
    pub fn intrinsic(&self, symbol: Symbol) -> Option<Intrinsic> {
        self[symbol].intrinsic.copied()
    }
}

impl Intrinsic {
    /// The intrinsic that a symbol with this `name` is.
    pub fn named(name: &str) -> Option<&'static Self> {
        const UNKNOWN: Intrinsic = Intrinsic { stem: "", is_bound_to_frame: false, usage: Unknown };
        // valgrind would report a static hash table to a C host as possibly lost.
        static BY_STEM: LazyLock<BTreeMap<&str, Intrinsic>> = LazyLock::new(|| {
            let mut by_stem = BTreeMap::new();
            for (table, is_bound_to_frame) in [(BOUND_TO_FRAME, true), (OTHERS, false)] {
                for &(stems, usage) in table {
                    let entry = |stem| (stem, Intrinsic { stem, is_bound_to_frame, usage });
                    by_stem.extend(stems.split(' ').map(entry));
                }
            }
            by_stem
        });
        // As in LLVM, the longest stem wins, and what follows it does not count.
        let name = name.strip_prefix("llvm.")?;
        let mut stems = std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0));
        Some(stems.find_map(|stem| BY_STEM.get(stem)).unwrap_or(&UNKNOWN))
    }
}
