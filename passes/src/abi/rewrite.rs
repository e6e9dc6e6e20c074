//! Changes signatures, bodies and calls to follow their [`Convention`]s.

use omplower_ir::{
    Access, Arch, Block, Build, Builder, Call, CastOp, Code, Diagnostic, Effect, Inst, Loc,
    MemoryEffects, Module, Op, Os, Param, Region, Signature, Symbol, Target, Try, Type, Value,
};
use rustc_hash::FxHashMap;

use super::layout::convert;
use super::{Convention, Machine, NARROW, Passing, joined, promoted, registers};
use crate::analysis::Changed;
use crate::context::Context;

/// Makes every function and call of a lowered module pass its values as C does on `target`.
///
/// A `raw` signature is left as it is, and each that changes becomes `raw`.
///
/// It refuses a wide vector whose way of travelling is unclear, or a struct of them that is too
/// large to convert.
pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let target = &cx.settings.target;
    let has_wide_vectors = module.types().any(|ty| module.layout(ty).align > NARROW);
    if has_wide_vectors {
        cx.findings.diagnostics.extend(registers::reconcile(module, target));
    }
    let mut pass = Rewriter { target, has_wide_vectors, originals: FxHashMap::default() };
    if !cx.findings.has_errors() {
        cx.findings.diagnostics.extend(pass.module(module).err());
    }
    Changed::Everything
}

struct Rewriter<'t> {
    target: &'t Target,
    has_wide_vectors: bool,
    /// What each rewritten function's signature was, which its calls still follow.
    originals: FxHashMap<Symbol, Signature>,
}

type Outcome<T = ()> = Result<T, Diagnostic>;

impl Rewriter<'_> {
    fn module(&mut self, module: &mut Module) -> Outcome {
        for symbol in module.symbols().to_vec() {
            self.function(module, symbol)?;
        }
        for (caller, body) in module.bodies() {
            for index in 0..module[body].blocks.len() {
                self.calls(module, caller, body, module[body].blocks[index])?;
            }
        }
        Ok(())
    }

    /// The convention for `signature` with the features of `function`, unless LLVM's own is right.
    fn convention(
        &self,
        module: &mut Module,
        function: Symbol,
        signature: &Signature,
        variadic: &[Type],
        loc: Loc,
    ) -> Outcome<Option<Convention>> {
        if module.intrinsic(function).is_some() {
            return Ok(Convention::of_intrinsic(module, signature));
        }
        let vector_bytes = self.target.x86_vector_bytes(module.function(function));
        let (arch, os) = (self.target.arch(), self.target.os());
        let alignment_limit = match (arch, os) {
            (Arch::X86_64, Os::Linux) => None,
            (Arch::X86_64, Os::MacOs) => Some(vector_bytes),
            (Arch::Aarch64, _) => Some(NARROW),
        };
        let alignment_limit = alignment_limit.filter(|_| self.has_wide_vectors);
        Convention::new(
            module,
            Machine { arch, os, vector_bytes, alignment_limit },
            signature,
            variadic,
        )
        .map(Some)
        .map_err(|ty| {
            let ty = module.display_type(ty);
            let message = format!(
                "C lays out the wide vectors of `{ty}` in another way, and it has too many to move"
            );
            Diagnostic::error(Code::VectorAbi, message)
                .at(module.location(loc))
                .hint("pass it by address")
        })
    }

    fn function(&mut self, module: &mut Module, symbol: Symbol) -> Outcome {
        let Some(function) = module.function(symbol) else { return Ok(()) };
        if module.intrinsic(symbol).is_none()
            && !Convention::is_needed(&function.signature, [].into_iter())
        {
            return Ok(());
        }
        let (original, body, loc) = (function.signature.clone(), function.body, module[symbol].loc);
        let Some(convention) = self.convention(module, symbol, &original, &[], loc)? else {
            return Ok(());
        };
        let signature = convention.signature(module, original.params.len(), &original);
        if let Some(body) = body {
            rewrite_body(&mut Builder::new(module, body, loc), &convention);
        }
        let function = module.function_mut(symbol).expect("it was a function");
        function.signature = signature;
        widen(&mut function.memory, &convention);
        self.originals.insert(symbol, original);
        Ok(())
    }

    fn calls(
        &mut self,
        module: &mut Module,
        caller: Symbol,
        region: Region,
        block: Block,
    ) -> Outcome {
        if !module[block].insts.iter().any(|&inst| self.outdated(module, inst).is_some()) {
            return Ok(());
        }
        let mut builder = Builder::new(module, region, Loc::default());
        for inst in reopen(&mut builder, block) {
            match self.outdated(builder.module(), inst) {
                Some((call, signature)) => {
                    let (call, signature) = (call.clone(), signature.clone());
                    self.call(&mut builder, caller, inst, call, &signature)?;
                }
                None => builder.append(inst),
            }
        }
        Ok(())
    }

    /// The call that `inst` is and the signature that it follows, if it must be rewritten.
    fn outdated<'a>(&'a self, module: &'a Module, inst: Inst) -> Option<(&'a Call, &'a Signature)> {
        let call = module[inst].op.call()?;
        let callee = module.as_symbol(call.callee);
        let original = callee.filter(|_| call.signature.is_none());
        let original = original.and_then(|callee| self.originals.get(&callee));
        let signature = original.or_else(|| module.call_signature(call))?;
        let variadic = call.args[signature.params.len()..].iter().map(|&arg| module.ty(arg));
        let is_outdated = match callee.filter(|&callee| module.intrinsic(callee).is_some()) {
            Some(intrinsic) => self.originals.contains_key(&intrinsic),
            None => Convention::is_needed(signature, variadic),
        };
        is_outdated.then_some((call, signature))
    }

    fn call(
        &self,
        b: &mut Builder<'_>,
        caller: Symbol,
        inst: Inst,
        mut call: Call,
        signature: &Signature,
    ) -> Outcome {
        let loc = b.module()[inst].loc;
        b.cursor().loc = loc;
        let mut named = signature.params.len();
        let mut args = std::mem::take(&mut call.args);
        args[named..].iter_mut().for_each(|arg| *arg = promote(b, *arg));
        let variadic: Vec<Type> = args[named..].iter().map(|&arg| b.ty(arg)).collect();
        let callee =
            b.module().as_symbol(call.callee).filter(|&it| b.module().function(it).is_some());
        let convention =
            self.convention(b.module_mut(), callee.unwrap_or(caller), signature, &variadic, loc)?;
        let convention = convention.expect("the call is outdated");

        // Only a parameter can have attributes. Where they occur, variadic and named arguments
        // travel alike, so the call may name them all.
        let mut further = convention.args[named..].iter().flat_map(Passing::params);
        let names_all = further.any(|&param| param != param.ty.into());
        if names_all {
            named = args.len();
        }
        if names_all || call.signature.is_some() {
            call.signature = Some(convention.signature(b.module_mut(), named, signature));
        }
        widen(&mut call.memory, &convention);

        if let Some(Passing::Memory { content, .. }) = convention.result {
            call.args.push(b.alloca(content));
        }
        for (arg, passing) in args.into_iter().zip(&convention.args) {
            call.args.extend(send(b, arg, passing));
        }

        let first_arg = call.args.first().copied();
        // The members of a `try`'s result that stand before the callee's own.
        let mut members = Vec::new();
        let returned = match b.module_mut().take_op(inst) {
            Op::Try(attempt) => {
                let whole = b.value(Op::Try(Box::new(Try { call, ..*attempt })));
                members.extend([Try::OUTCOME, Try::EXCEPTION].map(|at| b.extract(whole, at)));
                let has_result = b.module().member_type(b.ty(whole), &[Try::RESULT]).is_some();
                has_result.then(|| b.extract(whole, Try::RESULT))
            }
            _ => b.emit(Op::Call(Box::new(call))),
        };
        let received = signature.result.zip(convention.result.as_ref()).map(|(result, passing)| {
            let carriers = match passing {
                Passing::Memory { .. } => first_arg.into_iter().collect(),
                _ => split(b, returned, passing.params().len()),
            };
            receive(b, result.ty, passing, &carriers)
        });
        if let Some(old) = b.module()[inst].result {
            let new = match received {
                Some(received) if members.is_empty() => received,
                _ => b.aggregate(b.ty(old), &[members, Vec::from_iter(received)].concat()),
            };
            b.module_mut().replace_value(old, new);
        }
        Ok(())
    }
}

/// Lets a function reach the values that now travel in memory.
fn widen(memory: &mut Option<MemoryEffects>, convention: &Convention) {
    if let Some(memory) = memory.as_mut().filter(|_| convention.uses_memory()) {
        memory.argument = Effect::ReadWrite;
    }
}

/// Empties `block`, goes on at its start, and gives what it held.
fn reopen(b: &mut Builder<'_>, block: Block) -> Vec<Inst> {
    b.switch_to(block);
    std::mem::take(&mut b.module_mut()[block].insts)
}

fn rewrite_body(b: &mut Builder<'_>, convention: &Convention) {
    let entry = b.cursor().block;
    let insts = reopen(b, entry);
    let originals = std::mem::take(&mut b.module_mut()[entry].params);
    let mut params = Vec::new();
    if let Some(Passing::Memory { pointer, .. }) = convention.result {
        params.push(b.module_mut().new_param(pointer.ty));
    }
    for (original, passing) in originals.into_iter().zip(&convention.args) {
        let first = params.len();
        params.extend(passing.params().iter().map(|param| b.module_mut().new_param(param.ty)));
        let received = receive(b, b.ty(original), passing, &params[first..]);
        b.module_mut().replace_value(original, received);
    }
    b.module_mut()[entry].params = params;
    b.module_mut()[entry].insts.extend(insts);
    if let Some(passing) = &convention.result {
        rewrite_returns(b, passing);
    }
}

fn rewrite_returns(b: &mut Builder<'_>, passing: &Passing) {
    let body = b.cursor().region;
    for block in b.module()[body].blocks.clone() {
        let Some(&Op::Return { value: Some(value) }) = b.module().terminator(block) else {
            continue;
        };
        b.switch_to(block);
        let old = b.module_mut()[block].insts.pop().expect("the block has a terminator");
        b.cursor().loc = b.module()[old].loc;
        let value = match passing {
            Passing::Direct(_) => Some(value),
            Passing::Pieces(pieces) => {
                joined(b.module_mut(), pieces).map(|ty| recast(b, value, ty))
            }
            &Passing::Memory { content, .. } => {
                let value = convert(b, value, content);
                let (address, access) = (b.module().params(body)[0], foreign(b, b.ty(value)));
                b.emit(Op::Store { value, address, access });
                None
            }
        };
        b.ret(value);
    }
}

fn promote(b: &mut Builder<'_>, value: Value) -> Value {
    match b.ty(value) {
        Type::F32 => b.cast(CastOp::Fpext, value, promoted(Type::F32)),
        ty => b.resize(value, promoted(ty)),
    }
}

/// The values that carry `value`.
fn send(b: &mut Builder<'_>, value: Value, passing: &Passing) -> Vec<Value> {
    match passing {
        Passing::Direct(_) => vec![value],
        Passing::Pieces(pieces) => {
            let whole = joined(b.module_mut(), pieces).map(|ty| recast(b, value, ty));
            split(b, whole, pieces.len())
        }
        &Passing::Memory { pointer: Param { align, .. }, content: ty } => {
            let value = convert(b, value, ty);
            let align = align.filter(|&align| u64::from(align) > b.module().layout(ty).align);
            let copy = b.value(Op::Alloca { ty, count: None, align });
            b.store(value, copy);
            vec![copy]
        }
    }
}

/// The value of type `ty` that `carriers` carry.
fn receive(b: &mut Builder<'_>, ty: Type, passing: &Passing, carriers: &[Value]) -> Value {
    match (passing, carriers) {
        (Passing::Direct(_), _) => carriers[0],
        (&Passing::Memory { content, .. }, _) => {
            let held = b.value(Op::Load {
                ty: content,
                address: carriers[0],
                access: foreign(b, content),
            });
            convert(b, held, ty)
        }
        (Passing::Pieces(_), &[piece]) => recast(b, piece, ty),
        (Passing::Pieces(pieces), _) => match joined(b.module_mut(), pieces) {
            None => b.module_mut().zero(ty),
            Some(joined) => {
                let aggregate = b.aggregate(joined, carriers);
                recast(b, aggregate, ty)
            }
        },
    }
}

/// An access to a `ty` for which C may have found the memory.
fn foreign(b: &Builder<'_>, ty: Type) -> Access {
    let align = b.module().layout(ty).align.min(NARROW);
    Access { align: Some(align as u32), ..Access::default() }
}

/// The `count` pieces that `whole` has [`joined`].
fn split(b: &mut Builder<'_>, whole: Option<Value>, count: usize) -> Vec<Value> {
    match whole {
        Some(aggregate) if count > 1 => {
            (0..count as u32).map(|index| b.extract(aggregate, index)).collect()
        }
        _ => whole.into_iter().collect(),
    }
}

/// The bytes of `value` as a `to`, which may be longer or shorter.
pub(super) fn recast(b: &mut Builder<'_>, value: Value, to: Type) -> Value {
    let [old, new] = [b.ty(value), to].map(|ty| b.module().layout(ty));
    let ty = if old.size > new.size { b.ty(value) } else { to };
    let align = Some(old.align.max(new.align) as u32);
    let slot = b.value(Op::Alloca { ty, count: None, align });
    b.store(value, slot);
    b.load(to, slot)
}
