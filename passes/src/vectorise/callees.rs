//! Guesses what a loop calls through a pointer, so that it can be inlined.
//!
//! ```text
//! omp.for %i {                omp.for %i {
//!   call %f(%i)        =>       if %f == @area: call @area(%i), else call %f(%i) cold
//! ```
//!
//! The guess is the only function of that signature whose address the module takes. For a pointer
//! that is loaded from a table, it is the only one that some constant has at that offset.

use omplower_ir::{
    Build, Builder, Constant, FunctionFlags, Inst, IntPredicate, Module, Op, Region, Symbol, Value,
    Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Changed, constant_offset_from_base, constructs};
use crate::context::Context;
use crate::rewrite::apply_edits;

/// Among more functions than this, hardly any is the only one of its signature.
const MOST_CANDIDATES: usize = 256;

/// A function whose address is taken, and its offset if that is in a table.
type Candidate = (Symbol, Option<u64>);

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let (mut candidates, mut changed) = (None, false);
    for (_, body) in module.bodies() {
        let mut edits = FxHashMap::default();
        for inst in indirect_calls_in_loops(module, body) {
            let candidates = candidates.get_or_insert_with(|| taken_addresses(module));
            if let Some(function) = guess(module, candidates, inst) {
                let name = module[function].source_name();
                cx.findings.did(module[inst].loc, format!("expects this call to be of `{name}`"));
                edits.insert(inst, function);
            }
        }
        changed |= apply_edits(module, body, edits, call_directly);
    }
    Changed::Everything.only_if(changed)
}

/// Those that stand directly in a loop construct.
fn indirect_calls_in_loops(module: &Module, body: Region) -> Vec<Inst> {
    let bodies =
        constructs(module, body).into_iter().filter_map(|(_, inst)| match &module[inst].op {
            Op::Loop(nest) => Some(nest.body),
            _ => None,
        });
    let is_indirect = |&inst: &Inst| matches!(&module[inst].op, Op::Call(call) if module.as_constant(call.callee).is_none());
    bodies.flat_map(|body| module.insts(body)).filter(is_indirect).collect()
}

fn taken_addresses(module: &Module) -> FxHashSet<Candidate> {
    let (mut found, mut pending, mut seen) =
        (FxHashSet::default(), Vec::new(), FxHashSet::default());
    for &symbol in module.symbols() {
        pending.extend(
            module.global(symbol).and_then(|it| Some((it.initialiser?, it.constant.then_some(0)))),
        );
    }
    for inst in module.bodies().into_iter().flat_map(|(_, body)| module.nested_insts(body)) {
        match &module[inst].op {
            Op::Call(call) => pending.extend(call.args.iter().map(|&arg| (arg, None))),
            op => op.each_use(|value| pending.push((value, None))),
        }
    }
    while let Some((value, offset)) = pending.pop() {
        match module.as_constant(value) {
            Some(&Constant::Address { symbol, offset: 0 }) if module.function(symbol).is_some() => {
                found.insert((symbol, offset));
            }
            Some(Constant::Aggregate(members)) if seen.insert(value) => {
                for (&member, index) in members.iter().zip(0..) {
                    let within = module.member(module.ty(value), index).map(|it| it.1);
                    pending
                        .push((member, offset.zip(within).map(|(offset, within)| offset + within)));
                }
            }
            _ => {}
        }
    }
    if found.len() > MOST_CANDIDATES { FxHashSet::default() } else { found }
}

fn guess(module: &Module, candidates: &FxHashSet<Candidate>, inst: Inst) -> Option<Symbol> {
    let Op::Call(call) = &module[inst].op else { return None };
    let fits = |function| {
        let own = module.function(function).map(|it| &it.signature);
        own.zip(call.signature.as_ref()).is_some_and(|(own, wanted)| own.passes_like(wanted))
    };
    let alike = || candidates.iter().copied().filter(|&(function, _)| fits(function));
    let offset = offset_in_table(module, call.callee);
    let is_in_table = offset.is_some() && alike().any(|it| it.1 == offset);
    let mut functions = alike().filter(|it| !is_in_table || it.1 == offset).map(|it| it.0);
    let first = functions.next().filter(|&it| !module.is_declaration(it))?;
    functions.all(|it| it == first).then_some(first)
}

fn offset_in_table(module: &Module, mut pointer: Value) -> Option<u64> {
    if let Op::Cast { value, .. } = *module.defining_op(pointer)? {
        pointer = value;
    }
    let &Op::Load { address, .. } = module.defining_op(pointer)? else { return None };
    constant_offset_from_base(module, address)?.try_into().ok()
}

fn call_directly(b: &mut Builder, inst: Inst, function: Symbol) {
    let (Op::Call(call), result) = (b.module()[inst].op.clone(), b.module()[inst].result) else {
        unreachable!("the edit is for a call")
    };
    let (mut direct, mut other) = (call.clone(), call);
    (direct.callee, direct.signature) = (b.module_mut().address(function), None);
    other.attributes |= FunctionFlags::COLD;
    let is_expected = b.icmp(IntPredicate::Eq, other.callee, direct.callee);
    let types = Vec::from_iter(result.map(|it| b.ty(it)));
    let done = b.block("called", &types);
    let ways = ["expected", "unexpected"].map(|name| b.block(name, &[]));
    b.branch(is_expected, ways[0], ways[1]);
    for (block, call) in ways.into_iter().zip([direct, other]) {
        b.switch_to(block);
        let value = b.emit(Op::Call(call));
        b.jump(done, value.as_slice());
    }
    b.switch_to(done);
    if let Some(result) = result {
        let new = b.module()[done].params[0];
        b.module_mut().replace_value(result, new);
    }
}
