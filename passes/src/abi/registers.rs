//! Makes the two sides of a call agree on the vector registers of x86-64.
//!
//! A vector of 32 bytes travels in a register only with AVX, and one of 64 only with AVX-512. The
//! callee's features decide. A caller with other features calls through a *bridge*, which has those
//! of the callee and takes every value by address.

use omplower_ir::{
    Arch, Build, Builder, Call, Code, Diagnostic, DiagnosticLevel, Function, Inst, Linkage, Loc,
    Module, Op, Os, Signature, Symbol, Target, Type, Value,
};

use super::{NARROW, x86_64};

/// Bridges the calls that need it. Gives errors and warnings where the other side is in doubt.
pub(super) fn reconcile(module: &mut Module, target: &Target) -> Vec<Diagnostic> {
    if target.arch() != Arch::X86_64 {
        return Vec::new();
    }
    let mut pass = Reconciler { target, found: Vec::new() };
    for symbol in module.symbols().to_vec() {
        pass.function(module, symbol);
    }
    for (caller, body) in module.bodies() {
        for block in module[body].blocks.clone() {
            if !module[block].insts.iter().any(|&inst| pass.passes_wide_type(module, inst)) {
                continue;
            }
            let insts = std::mem::take(&mut module[block].insts);
            let mut builder = Builder::new(module, body, Loc::default());
            builder.switch_to(block);
            insts.into_iter().for_each(|inst| pass.inst(&mut builder, caller, inst));
        }
    }
    module.settle();
    pass.found
}

struct Reconciler<'t> {
    target: &'t Target,
    found: Vec<Diagnostic>,
}

impl Reconciler<'_> {
    /// A type of `signature` whose passing depends on the registers.
    fn wide_type(&self, module: &Module, signature: &Signature) -> Option<Type> {
        let depends = |&ty: &Type| match self.target.os() {
            Os::Linux => x86_64::wide_vector(module, ty).is_some(),
            // There the registers decide alignments too.
            Os::MacOs => module.layout(ty).align > NARROW,
        };
        let mut types = signature.params.iter().chain(&signature.result).map(|param| param.ty);
        types.find(depends).filter(|_| !signature.raw)
    }

    fn passes_wide_type(&self, module: &Module, inst: Inst) -> bool {
        let Op::Call(call) = &module[inst].op else { return false };
        module.as_symbol(call.callee).is_none_or(|callee| module.intrinsic(callee).is_none())
            && module.call_signature(call).is_some_and(|it| self.wide_type(module, it).is_some())
    }

    fn function(&mut self, module: &mut Module, symbol: Symbol) {
        let Some(function) = module.function(symbol) else { return };
        let Some(ty) = self.wide_type(module, &function.signature) else { return };
        let (size, default) = (module.layout(ty).size, self.target.x86_vector_bytes(None));
        let is_exposed = !function.linking.is_local() && module.intrinsic(symbol).is_none();
        if is_exposed
            && module.owns(symbol)
            && !states_features(function)
            && size > default
            && let Some(feature) = feature(size)
        {
            let (name, ty) = (module[symbol].name(), module.display_type(ty));
            let message = format!("`@{name}` passes `{ty}` as C code without `-m{feature}` does");
            let hint = format!(
                "if the other side has it, add `\"target-features\" = \"+{feature}\"`; \
                 or pass the vector by address"
            );
            let warning = Diagnostic::new(DiagnosticLevel::Warning, Code::VectorAbi, message);
            self.found.push(warning.at(module.location(module[symbol].loc)).hint(hint));
        }
        allow_wide_registers(module, symbol);
    }

    /// Appends `inst` of `caller`, or what calls through a bridge in its place.
    fn inst(&mut self, b: &mut Builder<'_>, caller: Symbol, inst: Inst) {
        let module = b.module();
        let Op::Call(call) = &module[inst].op else { return b.append(inst) };
        let callee = module.as_symbol(call.callee).filter(|&it| module.function(it).is_some());
        let wide = module.call_signature(call).and_then(|it| self.wide_type(module, it));
        let Some(ty) = wide.filter(|_| callee.and_then(|it| module.intrinsic(it)).is_none()) else {
            return b.append(inst);
        };
        let bytes = |function| self.target.x86_vector_bytes(module.function(function));
        match callee {
            Some(callee) if bytes(callee) != bytes(caller) => {
                self.found.extend(self.doubt(module, inst, callee, ty, bytes(caller)));
                let call = Call::clone(call);
                let bridge = call_through_bridge(b, inst, call, callee);
                allow_wide_registers(b.module_mut(), bridge);
            }
            _ => {
                allow_wide_registers(b.module_mut(), caller);
                b.append(inst);
            }
        }
    }

    /// The error for a call to a declaration that may or may not share the caller's registers.
    fn doubt(
        &self,
        module: &Module,
        call: Inst,
        callee: Symbol,
        ty: Type,
        bytes: u64,
    ) -> Option<Diagnostic> {
        let (function, default) = (module.function(callee)?, self.target.x86_vector_bytes(None));
        let matters = bytes.min(module.layout(ty).size) > default;
        if !matters || !module.is_declaration(callee) || states_features(function) {
            return None;
        }
        let (name, ty, feature) = (module[callee].name(), module.display_type(ty), feature(bytes)?);
        let message = format!(
            "how to pass `{ty}` depends on whether `@{name}` has `{feature}`, as its caller does"
        );
        let hint = format!(
            "declare it with `\"target-features\" = \"+{feature}\"`, or with `\"-{feature}\"`"
        );
        let error =
            Diagnostic::error(Code::VectorAbi, message).at(module.location(module[call].loc));
        Some(error.note(module.location(module[callee].loc), "it is declared here").hint(hint))
    }
}

/// Has LLVM use the registers that we count on.
fn allow_wide_registers(module: &mut Module, symbol: Symbol) {
    if let Some(function) = module.function_mut(symbol).filter(|it| it.body.is_some()) {
        function.settings.retain(|it| it.key != "min-legal-vector-width");
    }
}

fn states_features(function: &Function) -> bool {
    function.setting("target-features").or(function.setting("target-cpu")).is_some()
}

/// The feature that gives registers of so many bytes.
fn feature(bytes: u64) -> Option<&'static str> {
    match bytes {
        32 => Some("avx"),
        64 => Some("avx512f"),
        _ => None,
    }
}

/// Replaces `inst` by a call to a new function that makes `call`, and gives that function.
fn call_through_bridge(b: &mut Builder<'_>, inst: Inst, mut call: Call, callee: Symbol) -> Symbol {
    let (loc, result) = (b.module()[inst].loc, b.module()[inst].result);
    b.cursor().loc = loc;
    let types: Vec<Type> = call.args.iter().chain(&result).map(|&value| b.ty(value)).collect();
    let slots: Vec<Value> = types.iter().map(|&ty| b.alloca(ty)).collect();
    call.args.iter().zip(&slots).for_each(|(&arg, &slot)| b.store(arg, slot));

    let module = b.module_mut();
    let mut settings = module.function(callee).expect("it is a function").settings.clone();
    settings.retain(|setting| setting.key.starts_with("target-"));
    let signature = Signature::new(&vec![Type::PTR; slots.len()], None);
    let function =
        Function { linking: Linkage::Internal.into(), signature, settings, ..Function::default() };
    let bridge = module.fresh_symbol(&format!("{}.bridge", module[callee].name()));
    let mut inside = Builder::function(module, bridge, loc, function);
    let body = inside.cursor().region;
    let params = inside.module().params(body).to_vec();
    for (arg, &address) in call.args.iter_mut().zip(&params) {
        *arg = inside.load(inside.ty(*arg), address);
    }
    if let Some((returned, &address)) = inside.emit(Op::Call(Box::new(call))).zip(params.last()) {
        inside.store(returned, address);
    }
    inside.ret(None);

    b.call(bridge, &slots);
    if let Some((result, &slot)) = result.zip(slots.last()) {
        let returned = b.load(b.ty(result), slot);
        b.module_mut().replace_value(result, returned);
    }
    bridge
}
