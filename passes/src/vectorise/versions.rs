//! Compiles a function that asks `vectorbytes` once for each answer, if no processor is named.
//!
//! ```text
//! func @f(%a) { BODY }   =>   func @f(%a) {
//!                               switch vectorbytes: call @f.avx512(%a), @f.avx2(%a) or @f.sse2(%a)
//!                             }
//!                             func @f.avx2(%a) "+avx2" { call @f.any(%a, 32) }    // and so on
//!                             func @f.any(%a, %bytes) alwaysinline { BODY }
//! ```
//!
//! So LLVM makes the copies, and the result is right even where it inlines nothing.
//!
//! Every version gives the same bits. So none fuses a multiplication with an addition, and nor does
//! anything that LLVM could inline into it. None makes LLVM vectorise a sum, whose order would
//! follow the width. With a named processor, the answer is just a constant.

use std::rc::Rc;

use omplower_ir::{
    BinaryOp, Block, Build, Builder, Definition, Flags, Function, FunctionFlags, Inst, InstData,
    IntPredicate, Linkage, Loc, Module, Op, ParamFlags, Region, Setting, Signature, Symbol, Toggle,
    Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::{MEDIUM, Machine, NARROW, WIDE};
use crate::analysis::{CallGraph, Changed, callee, returns_twice};
use crate::context::{Context, Settings};
use crate::rewrite::rewrite;
use crate::simplify::branches::straighten;

/// The size of the registers, the suffix of the name, and the features.
type Version = (u64, &'static str, &'static str);

const VERSIONS: [Version; 3] = [
    (WIDE, "avx512", "+avx512f,+avx512dq,+avx512bw,+avx512vl"),
    (MEDIUM, "avx2", "+avx2"),
    (NARROW, "sse2", ""),
];

/// A callee that is longer gets no versions for its caller's sake.
const MOST_INSTS: usize = 1500;

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let mut askers = module.bodies();
    askers.retain(|&(_, body)| module.insts(body).any(|inst| module[inst].op == Op::VectorBytes));
    if askers.is_empty() {
        return Changed::Nothing;
    }
    let (portable, fixed): (Vec<_>, Vec<_>) = askers.iter().partition(|&&(function, _)| {
        Machine::of(module, function, cx.settings).has_versions && can_move(module, function)
    });
    for (function, body) in fixed {
        answer(module, body, Machine::of(module, function, cx.settings).register_bytes);
    }

    let calls_arithmetic = |&(_, body): &(Symbol, Region)| {
        let mut callees = module.insts(body).filter_map(|inst| callee(module, inst));
        callees.any(|it| {
            !module.is_declaration(it) && may_fuse(module, it) && !calls_runtime(module, it)
        })
    };
    let mut versioner = Versioner {
        calls: portable.iter().any(calls_arithmetic).then(|| cx.calls(module)),
        settings: cx.settings,
        askers: portable.iter().map(|it| it.0).collect(),
        named: FxHashMap::default(),
        pending: Vec::new(),
    };
    for &(function, _) in &portable {
        versioner.versions_of(module, function);
    }
    while let Some((function, body)) = versioner.pending.pop() {
        versioner.adapt(module, body);
        define_versions(module, function, body, versioner.named[&function]);
    }
    for (function, _) in portable {
        dispatch(module, function, versioner.named[&function]);
    }
    Changed::Everything
}

/// Whether the body of `function` would mean the same in another, with other registers.
fn can_move(module: &Module, function: Symbol) -> bool {
    let Some(Function { signature, body: Some(body), .. }) = module.function(function) else {
        return false;
    };
    let is_tied = |inst: Inst| {
        let target = callee(module, inst);
        if let Some(intrinsic) = target.and_then(|it| module.intrinsic(it)) {
            return intrinsic.is_bound_to_frame && !intrinsic.stem.starts_with("lifetime");
        }
        let has_own_features =
            target.and_then(|it| module.function(it)?.setting("target-features")).is_some();
        passes_wide_vector(module, inst) && !has_own_features
            || target.is_some_and(|it| returns_twice(module, it))
    };
    !signature.variadic
        && !signature
            .params
            .iter()
            .chain(&signature.result)
            .any(|it| is_wide(module, it.ty) || it.byval.is_some())
        && !module.insts(*body).any(is_tied)
}

fn is_wide(module: &Module, ty: Type) -> bool {
    module.layout(ty).align > NARROW
}

/// Whether `inst` is a call whose convention depends on the caller's registers.
fn passes_wide_vector(module: &Module, inst: Inst) -> bool {
    let Op::Call(call) = &module[inst].op else { return false };
    call.args.iter().chain(&module[inst].result).any(|&it| is_wide(module, module.ty(it)))
        && callee(module, inst).is_none_or(|it| module.intrinsic(it).is_none())
}

struct Versioner<'a> {
    /// It is dear, and is left out where no callee could be worth copying.
    calls: Option<Rc<CallGraph>>,
    settings: &'a Settings,
    askers: FxHashSet<Symbol>,
    named: FxHashMap<Symbol, [Symbol; 3]>,
    /// The body that each function's versions will share, while it is still to be adapted.
    pending: Vec<(Symbol, Region)>,
}

impl Versioner<'_> {
    /// The symbols of the versions of `function`. One that does not ask is its own narrowest.
    fn versions_of(&mut self, module: &mut Module, function: Symbol) -> [Symbol; 3] {
        if let Some(&versions) = self.named.get(&function) {
            return versions;
        }
        let asks = self.askers.contains(&function);
        let versions = VERSIONS.map(|(bytes, suffix, _)| {
            if bytes == NARROW && !asks { function } else { sibling(module, function, suffix) }
        });
        let body = module.function(function).and_then(|it| it.body).expect("it has a body");
        let body = if asks { body } else { module.clone_region(body, &mut FxHashMap::default()) };
        self.pending.push((function, body));
        self.named.insert(function, versions);
        versions
    }

    /// Keeps the bits of the baseline, and takes the callees that compute along.
    fn adapt(&mut self, module: &mut Module, body: Region) {
        keep_order_of_sums(module, body);
        rewrite(module, body, |b, inst| {
            let target = callee(b.module(), inst);
            let intrinsic = target.and_then(|it| b.module().intrinsic(it));
            if intrinsic.is_some_and(|it| it.stem == "fmuladd") {
                return multiply_then_add(b, inst);
            }
            let is_unfused = intrinsic.is_some()
                || target.is_some_and(|it| !self.askers.contains(&it) && !may_fuse(b.module(), it));
            let chosen = (target
                .filter(|&it| !is_unfused && self.is_worth_copying(b.module(), it)))
            .map(|it| {
                let versions = self.versions_of(b.module_mut(), it);
                let signature = b.module().function(it).map(|it| it.signature.clone());
                (choose(b, versions), signature)
            });
            match &mut b.module_mut()[inst].op {
                Op::Unary { flags, .. } | Op::Binary { flags, .. } => flags.remove(Flags::CONTRACT),
                Op::Call(call) => match chosen {
                    Some((version, signature)) => {
                        call.callee = version;
                        call.signature = call.signature.take().or(signature);
                    }
                    None if is_unfused => {}
                    None => call.attributes = never_inlined(call.attributes),
                },
                _ => {}
            }
            b.append(inst);
        });
    }

    fn is_worth_copying(&self, module: &Module, function: Symbol) -> bool {
        let Some(&Function { body: Some(body), ref linking, .. }) = module.function(function)
        else {
            return false;
        };
        if self.askers.contains(&function) {
            return !matches!(linking.linkage, Some(Linkage::Weak | Linkage::Linkonce));
        }
        // The narrowest version calls the original, which keeps its hints.
        if module.insts(body).nth(MOST_INSTS).is_some() || !forced_sums(module, body).is_empty() {
            return false;
        }
        // It would have asked, if a loop of its constructs could gain.
        if calls_runtime(module, function) {
            return false;
        }
        // The promises of another unit's function have not been withdrawn here.
        let Some(calls) = &self.calls else { return false };
        calls.is_known_and_finite(function)
            && (module.owns(function) || !calls.meets_outsiders(function))
            && Machine::of(module, function, self.settings).has_versions
            && can_move(module, function)
    }
}

fn sibling(module: &mut Module, original: Symbol, suffix: &str) -> Symbol {
    let sibling = module.fresh_symbol(&format!("{}.{suffix}", module[original].name()));
    module.describe_as_version(sibling, original);
    sibling
}

/// The address of the one of `versions` that suits the registers.
fn choose(b: &mut Builder, versions: [Symbol; 3]) -> Value {
    let bytes = b.value(Op::VectorBytes);
    let [wide, medium, narrow] = versions.map(|it| b.module_mut().address(it));
    [(MEDIUM, medium), (WIDE, wide)].into_iter().fold(narrow, |others, (size, version)| {
        let has_size = b.icmp(IntPredicate::Eq, bytes, size as i64);
        b.select(has_size, version, others)
    })
}

/// Defines the `versions` of `original`, which all run `body`.
fn define_versions(module: &mut Module, original: Symbol, body: Region, versions: [Symbol; 3]) {
    let loc = module[original].loc;
    let model = module.function(original).expect("it is a function").clone();
    let model = Function { linking: Linkage::Internal.into(), ..model };
    // A wide vector would travel in other registers if LLVM did not inline the shared function.
    let can_share = !module.insts(body).any(|inst| passes_wide_vector(module, inst));
    let shared = can_share.then(|| define_shared(module, original, &model, body));
    for ((bytes, _, features), version) in VERSIONS.into_iter().zip(versions) {
        if version == original {
            continue;
        }
        let own_body = match shared {
            Some(shared) => forwarding_body(module, &model.signature, loc, |b, mut args| {
                args.push(b.int(Type::I64, bytes as i64));
                let result = b.call(shared, &args);
                b.ret(result);
            }),
            None => {
                let copy = module.clone_region(body, &mut FxHashMap::default());
                answer(module, copy, bytes);
                copy
            }
        };
        let mut function = Function { body: Some(own_body), ..model.clone() };
        if bytes == NARROW {
            // Its frame would otherwise lie under that of every other version.
            function.flags = never_inlined(function.flags);
        } else {
            function.flags -= FunctionFlags::ALWAYSINLINE;
            function.settings.retain(|it| it.key != "target-features" && it.key != "tune-cpu");
            let settings = [("target-features", features), ("tune-cpu", "generic")];
            function.settings.extend(
                settings
                    .map(|(key, value)| Setting { key: key.to_owned(), value: value.to_owned() }),
            );
        }
        module.define(version, loc, Definition::Function(function));
    }
}

/// Makes `body` that of a function like `model`, whose last parameter answers `vectorbytes`.
fn define_shared(module: &mut Module, original: Symbol, model: &Function, body: Region) -> Symbol {
    let (entry, bytes) = (module.entry(body), module.new_param(Type::I64));
    module[entry].params.push(bytes);
    rewrite(module, body, |b, inst| match b.module()[inst] {
        InstData { op: Op::VectorBytes, result: Some(result), .. } => {
            b.module_mut().replace_value(result, bytes)
        }
        _ => b.append(inst),
    });
    module.settle_region(body);

    let mut function = Function { body: Some(body), ..model.clone() };
    // The versions make these promises, which cost LLVM more when it inlines them.
    function.signature.params.iter_mut().for_each(|it| it.flags.remove(ParamFlags::NOALIAS));
    function.signature.params.push(Type::I64.into());
    function.flags = (function.flags - FunctionFlags::NOINLINE) | FunctionFlags::ALWAYSINLINE;
    let shared = sibling(module, original, "any");
    module.define(shared, module[original].loc, Definition::Function(function));
    shared
}

/// A body for a function with that `signature`, which `fill` makes from its arguments.
fn forwarding_body(
    module: &mut Module,
    signature: &Signature,
    loc: Loc,
    fill: impl FnOnce(&mut Builder, Vec<Value>),
) -> Region {
    let types: Vec<Type> = signature.params.iter().map(|param| param.ty).collect();
    let body = module.new_region(&types);
    let args = module.params(body).to_vec();
    fill(&mut Builder::new(module, body, loc), args);
    body
}

/// The branches that tell LLVM to vectorise a loop in which that may reorder a sum of floats.
fn forced_sums(module: &Module, body: Region) -> Vec<Inst> {
    let blocks = module.reverse_postorder(body);
    let is_forced_sum = |&(position, last): &(usize, Inst)| {
        let op = &module[last].op;
        let (Op::Jump { hints: Some(hints), .. } | Op::Branch { hints: Some(hints), .. }) = op
        else {
            return false;
        };
        let is_header = |block: &Block| op.edges().any(|edge| edge.block == *block);
        (hints.vectorize == Some(Toggle::On) || hints.width > Some(1))
            && (blocks[..=position].iter().rposition(is_header))
                .is_some_and(|header| may_accumulate(module, &blocks[header..=position]))
    };
    let lasts = blocks.iter().filter_map(|&block| module[block].insts.last().copied());
    lasts.enumerate().filter(is_forced_sum).map(|(_, last)| last).collect()
}

/// Whether the loop of these `blocks` may hand a float from one iteration to the next.
fn may_accumulate(module: &Module, blocks: &[Block]) -> bool {
    let mut loaded = FxHashSet::default();
    let updates = |&inst: &Inst| match module[inst].op {
        Op::Load { address, .. } => {
            loaded.insert(address);
            false
        }
        Op::Store { value, address, .. } => !module.ty(value).is_int() && loaded.contains(&address),
        Op::Call(_) => callee(module, inst).is_none_or(|it| module.intrinsic(it).is_none()),
        _ => false,
    };
    module[blocks[0]].params.iter().any(|&param| module.ty(param).is_float())
        || blocks.iter().flat_map(|&block| &module[block].insts).any(updates)
}

/// Lets LLVM choose whether to vectorise such loops, which it then does only if the order is kept.
fn keep_order_of_sums(module: &mut Module, body: Region) {
    for last in forced_sums(module, body) {
        if let Op::Jump { hints: Some(hints), .. } | Op::Branch { hints: Some(hints), .. } =
            &mut module[last].op
        {
            (hints.vectorize, hints.width) = (None, None);
        }
    }
}

fn never_inlined(flags: FunctionFlags) -> FunctionFlags {
    (flags - FunctionFlags::ALWAYSINLINE) | FunctionFlags::NOINLINE
}

/// Whether `function` could bring floating-point arithmetic along, if it were inlined.
fn may_fuse(module: &Module, function: Symbol) -> bool {
    let is_suspect = |inst: Inst| {
        let op = &module[inst].op;
        op.uses_float_environment()
            || matches!(op, Op::Call(_))
                && callee(module, inst).is_none_or(|it| !is_runtime(module, it))
    };
    match module.function(function).and_then(|it| it.body) {
        Some(body) => module.insts(body).any(is_suspect),
        None => !is_runtime(module, function),
    }
}

fn calls_runtime(module: &Module, function: Symbol) -> bool {
    let insts = module
        .function(function)
        .and_then(|it| it.body)
        .into_iter()
        .flat_map(|body| module.insts(body));
    insts
        .filter_map(|inst| callee(module, inst))
        .any(|it| omplower_runtime_abi::is_openmp(module[it].name()))
}

fn is_runtime(module: &Module, function: Symbol) -> bool {
    omplower_runtime_abi::is_openmp(module[function].name())
        || crate::analysis::role_of(module, function).is_some()
}

fn multiply_then_add(b: &mut Builder, inst: Inst) {
    let (Op::Call(call), Some(result)) = (b.module()[inst].op.clone(), b.module()[inst].result)
    else {
        unreachable!("the intrinsic gives a number")
    };
    let flags = call.flags - Flags::CONTRACT;
    let product = b.binary_with(BinaryOp::Fmul, flags, call.args[0], call.args[1]);
    let sum = b.binary_with(BinaryOp::Fadd, flags, product, call.args[2]);
    b.module_mut().replace_value(result, sum);
}

/// Makes `vectorbytes` give `bytes`, and drops the code for other answers.
fn answer(module: &mut Module, body: Region, bytes: u64) {
    module[body].blocks = module.reverse_postorder(body);
    rewrite(module, body, |b, inst| {
        let known = match &b.module()[inst].op {
            Op::VectorBytes => Some(b.int(Type::I64, bytes as i64)),
            op @ (Op::Icmp { .. } | Op::Select { .. } | Op::Binary { op: BinaryOp::And, .. }) => {
                let op = op.clone();
                b.module_mut().fold(&op)
            }
            _ => None,
        };
        match b.module()[inst].result.zip(known) {
            Some((result, known)) => b.module_mut().replace_value(result, known),
            None => b.append(inst),
        }
    });
    straighten(module, body);
    module.settle_region(body);
}

/// Gives `function` a body that only calls the best of its `versions`.
fn dispatch(module: &mut Module, function: Symbol, versions: [Symbol; 3]) {
    let signature = module.function(function).expect("it is a function").signature.clone();
    let body = forwarding_body(module, &signature, module[function].loc, |b, args| {
        let bytes = b.value(Op::VectorBytes);
        let call = |b: &mut Builder, version| {
            let result = b.call(version, &args);
            b.ret(result);
        };
        for ((size, ..), version) in VERSIONS.into_iter().zip(versions) {
            if size == NARROW {
                call(b, version);
            } else {
                let has_size = b.icmp(IntPredicate::Eq, bytes, size as i64);
                b.if_then(has_size, |b| call(b, version));
            }
        }
    });
    let data = module.function_mut(function).expect("it is a function");
    // Finding out about the processor writes to memory.
    (data.body, data.memory) = (Some(body), None);
}
