//! Makes the attributes that LLVM will see true of the lowered program.
//!
//! Front ends promise `noalias`, `nocapture` and the like with one thread in mind. Where another
//! thread or a task can come between, LLVM would carry a loaded value across a barrier on the
//! strength of them.

use omplower_ir::{
    Call, Effects, FunctionFlags, Module, Op, ParamFlags, Region, Signature, Symbol,
};
use omplower_runtime_abi::Role;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{CallGraph, Changed, SMALL_FRAME, frame_bytes, role_of};
use crate::context::Context;
use crate::rewrite::all_bodies;

/// A function with a larger frame is not inlined.
const LARGE_FRAME: u64 = 4096;

/// What a function can no longer promise.
#[derive(Clone, Copy)]
struct Broken {
    of_params: ParamFlags,
    of_function: FunctionFlags,
}

/// Withdraws the promises that constructs and unknown calls can break, from functions and calls.
pub(crate) fn withdraw(module: &mut Module, cx: &mut Context) -> Changed {
    let (mut by_function, calls) = (FxHashMap::default(), cx.calls(module));
    for symbol in module.symbols().to_vec() {
        let returns_twice = role_of(module, symbol) == Some(Role::ReturnsTwice);
        let broken = broken_by(module, &calls, symbol);
        let Some(function) = module.function_mut(symbol) else { continue };
        if returns_twice {
            function.flags |= FunctionFlags::RETURNS_TWICE;
        }
        if let Some(broken) = broken {
            broken.withdraw(Some(&mut function.signature), &mut function.flags);
            function.memory = None;
            by_function.insert(symbol, broken);
        }
    }
    let insts = all_bodies(module).into_iter().flat_map(|body| module.nested_insts(body));
    for inst in insts.collect::<Vec<_>>() {
        let op = &module[inst].op;
        let Some(call) = op.call() else { continue };
        let broken = match module.as_symbol(call.callee) {
            Some(callee) => by_function.get(&callee).copied(),
            None => Some(Broken::ALL),
        };
        if let Some(broken) = broken
            && calls.effects(module, op).intersects(Effects::SYNCHRONISES | Effects::FORKS)
            && let Some(Call { signature, attributes, memory, .. }) = module[inst].op.call_mut()
        {
            broken.withdraw(signature.as_mut(), attributes);
            *memory = None;
        }
    }
    // What was withdrawn, the summaries did not believe.
    Changed::Instructions
}

/// Keeps LLVM from adding a large frame to those of its callers, where it would be held on other
/// threads, or at every level of a recursion.
pub(crate) fn keep_frames_apart(module: &mut Module, _: &mut Context) -> Changed {
    forbid_inlining(module, module.bodies(), LARGE_FRAME)
}

/// Each level of a recursion would hold the frames that were inlined into it, even small ones.
pub(crate) fn spare_recursions(module: &mut Module, cx: &mut Context) -> Changed {
    let (called, mut functions) =
        (called_from_recursions(module, &cx.calls(module)), module.bodies());
    functions.retain(|(function, _)| called.contains(function));
    forbid_inlining(module, functions, SMALL_FRAME)
}

/// Keeps those `functions` from being inlined whose frames are larger than the `most`.
fn forbid_inlining(module: &mut Module, functions: Vec<(Symbol, Region)>, most: u64) -> Changed {
    for (symbol, body) in functions {
        if frame_bytes(module, body) > most
            && let Some(function) = module.function_mut(symbol)
            && !function.flags.contains(FunctionFlags::ALWAYSINLINE)
        {
            function.flags |= FunctionFlags::NOINLINE;
        }
    }
    Changed::Placement
}

/// The functions that LLVM could inline into one that may call itself, directly or by a pointer.
fn called_from_recursions(module: &Module, calls: &CallGraph) -> FxHashSet<Symbol> {
    let callees = |function: Symbol| {
        let body = module.function(function).and_then(|it| it.body);
        body.into_iter().flat_map(|body| module.nested_insts(body)).filter_map(|inst| match &module
            [inst]
            .op
        {
            Op::Call(call) => Some(module.as_symbol(call.callee)),
            _ => None,
        })
    };
    let mut pending: Vec<Symbol> =
        module.bodies().into_iter().map(|(function, _)| function).collect();
    pending.retain(|&it| calls.is_recursive(it) || callees(it).any(|callee| callee.is_none()));
    let mut called = FxHashSet::default();
    while let Some(function) = pending.pop() {
        pending.extend(callees(function).flatten().filter(|&callee| called.insert(callee)));
    }
    called
}

fn broken_by(module: &Module, calls: &CallGraph, symbol: Symbol) -> Option<Broken> {
    let effects = calls.effects_of(module, symbol);
    if module.intrinsic(symbol).is_some()
        || !effects.intersects(Effects::SYNCHRONISES | Effects::FORKS)
    {
        return None;
    }
    // A team that the function starts gets its pointers from the function, and ends before it.
    let of_params =
        if calls.meets_outsiders(symbol) { Broken::ALL.of_params } else { ParamFlags::empty() };
    Some(Broken { of_params, ..Broken::ALL })
}

impl Broken {
    const ALL: Self = Self {
        of_params: ParamFlags::NOALIAS.union(ParamFlags::NOCAPTURE),
        // A thread that waits runs any task meanwhile.
        of_function: FunctionFlags::NOSYNC
            .union(FunctionFlags::NOFREE)
            .union(FunctionFlags::NOCALLBACK)
            .union(FunctionFlags::NORECURSE),
    };

    fn withdraw(self, signature: Option<&mut Signature>, flags: &mut FunctionFlags) {
        for param in signature.into_iter().flat_map(|signature| &mut signature.params) {
            param.flags.remove(self.of_params);
        }
        flags.remove(self.of_function);
    }
}
