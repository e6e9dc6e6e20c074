//! Makes the attributes that LLVM will see true of the lowered program.
//!
//! Front ends promise `noalias`, `nocapture` and the like with one thread in mind. Where another
//! thread or a task can come between, LLVM would carry a loaded value across a barrier on the
//! strength of them.

use omplower_ir::{Call, Effects, FunctionFlags, Module, ParamFlags, Signature, Symbol};
use omplower_runtime_abi::Role;
use rustc_hash::FxHashMap;

use crate::analysis::{CallGraph, Changed, reports_in_errno, role_of};
use crate::context::Context;
use crate::rewrite::all_bodies;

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
        let sets_errno = reports_in_errno(module, symbol);
        let broken = broken_by(module, &calls, symbol);
        let Some(function) = module.function_mut(symbol) else { continue };
        if returns_twice {
            function.flags |= FunctionFlags::RETURNS_TWICE;
        }
        if sets_errno {
            function.flags |= FunctionFlags::NOBUILTIN;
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
