//! Makes one module of several, as a linker would.

use cranelift_entity::EntityRef;
use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::copy::Copier;
use crate::debug::DebugInfo;
use crate::symbol::Naming;
use crate::{
    Code, Definition, Diagnostic, Diagnostics, File, Function, Global, Inst, Linkage, Linking, Loc,
    Module, Signature, Symbol, Visibility,
};

/// Makes one module of several, so that the optimiser sees through the calls between them.
///
/// Names are resolved as by a linker. A definition takes the place of declarations, and a strong
/// one that of weak ones. Local symbols and recipes are renamed where they clash. The variables of
/// the source are kept if they are in the language of the first module that describes any.
///
/// # Errors
///
/// If a module does not verify, two are for different targets, or two disagree about a name.
///
/// ```
/// # mod omplower { pub use omplower_ir::*; }
/// let main = omplower::parse("func @f() func @g() { call @f() return }", "main.omp")?;
/// let library = omplower::parse("func @f() { return }", "library.omp")?;
/// let whole = omplower::merge(&[main, library])?;
/// assert_eq!(whole.bodies().len(), 2);
/// # Ok::<(), omplower::Diagnostics>(())
/// ```
pub fn merge(modules: &[Module]) -> Result<Module, Diagnostics> {
    modules.iter().try_for_each(Module::check)?;
    let mut whole = Module::new();
    for target in modules.iter().filter_map(|module| module.target.as_ref()) {
        if whole.target.get_or_insert_with(|| target.clone()) != target {
            let message = "the modules are for different targets or processors";
            return Err(Diagnostic::error(Code::UnsupportedTarget, message).into());
        }
    }
    let chosen = resolve(modules)?;
    chosen.keys().for_each(|name| _ = whole.symbol(name));

    let mut calls = Vec::new();
    for (number, module) in modules.iter().enumerate() {
        let is_chosen = |name: &str| chosen[name].module == number;
        calls.extend(copy(module, &mut whole, is_chosen));
    }
    for (name, choice) in &chosen {
        let symbol = whole.symbol(name);
        if let Definition::Function(Function { linking, .. })
        | Definition::Global(Global { linking, .. }) = &mut whole[symbol].definition
        {
            linking.visibility = choice.visibility;
        }
    }
    for (inst, declared) in calls {
        let Some(call) = whole[inst].op.call() else { continue };
        if !whole.call_signature(call).is_some_and(|actual| actual.passes_like(&declared))
            && let Some(call) = whole[inst].op.call_mut()
        {
            call.signature = Some(declared);
        }
    }
    Ok(whole)
}

/// Of the symbols with one name, the strongest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    WeakDeclaration,
    Declaration,
    AvailableExternally,
    Discardable,
    Weak,
    /// With its size and its alignment.
    Common(u64, u64),
    Strong,
}

/// The symbol that a name stands for.
struct Choice {
    module: usize,
    symbol: Symbol,
    strength: Strength,
    /// The narrowest that any module asks for.
    visibility: Option<Visibility>,
}

/// How `symbol` is linked, if other modules can name it.
fn outer_linking(module: &Module, symbol: Symbol) -> Option<&Linking> {
    let function = module.function(symbol).map(|it| &it.linking);
    function.or(module.global(symbol).map(|it| &it.linking)).filter(|it| !it.is_local())
}

fn strength(module: &Module, symbol: Symbol, linking: &Linking) -> Strength {
    match (linking.linkage, module.global(symbol)) {
        (Some(Linkage::ExternWeak), _) => Strength::WeakDeclaration,
        _ if module.is_declaration(symbol) => Strength::Declaration,
        (Some(Linkage::AvailableExternally), _) => Strength::AvailableExternally,
        (Some(Linkage::Linkonce | Linkage::LinkonceOdr), _) => Strength::Discardable,
        (Some(Linkage::Common), Some(global)) => {
            let layout = module.layout(global.ty);
            Strength::Common(layout.size, global.align.map_or(layout.align, u64::from))
        }
        (Some(Linkage::Weak | Linkage::WeakOdr), _) => Strength::Weak,
        _ if linking.comdat => Strength::Weak,
        _ => Strength::Strong,
    }
}

fn resolve(modules: &[Module]) -> Result<IndexMap<&str, Choice, FxBuildHasher>, Diagnostics> {
    let (mut chosen, mut errors) = (IndexMap::default(), Vec::new());
    for (number, module) in modules.iter().enumerate() {
        for &symbol in module.symbols() {
            let Some(linking) = outer_linking(module, symbol) else { continue };
            let (strength, visibility) = (strength(module, symbol, linking), linking.visibility);
            let own = Choice { module: number, symbol, strength, visibility };
            let earlier = match chosen.entry(module[symbol].name()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert(own);
                    continue;
                }
            };
            errors.extend(disagreement(modules, earlier, &own));
            let visibility = match (earlier.visibility, own.visibility) {
                (Some(Visibility::Hidden), _) | (_, None) => earlier.visibility,
                _ => own.visibility,
            };
            if own.strength > earlier.strength {
                *earlier = own;
            }
            earlier.visibility = visibility;
        }
    }
    if errors.is_empty() { Ok(chosen) } else { Err(Diagnostics(errors)) }
}

fn disagreement(modules: &[Module], earlier: &Choice, later: &Choice) -> Option<Diagnostic> {
    let [(first, a), (second, b)] = [earlier, later].map(|it| (&modules[it.module], it.symbol));
    let kind = |module: &Module, symbol| module.global(symbol).map(|it| it.thread_local);
    let fault = if (earlier.strength, later.strength) == (Strength::Strong, Strength::Strong) {
        "is defined in two modules"
    } else if kind(first, a) != kind(second, b) {
        "is another kind of symbol in another module"
    } else {
        return None;
    };
    let error = Diagnostic::error(Code::DuplicateName, format!("`@{}` {fault}", second[b].name()));
    Some(
        error
            .at(second.location(second[b].loc))
            .note(first.location(first[a].loc), "here is the other"),
    )
}

/// Copies the local symbols of `module`, and those others whose name `is_chosen`. Gives each call
/// of a function that was not, with the signature that the call meant.
fn copy(
    module: &Module,
    whole: &mut Module,
    is_chosen: impl Fn(&str) -> bool,
) -> Vec<(Inst, Signature)> {
    let files: Vec<File> = module.files.iter().map(|path| whole.file(path)).collect();
    let moved =
        |loc: Loc| Loc { file: files.get(loc.file.0 as usize).copied().unwrap_or_default(), ..loc };
    let (first_inst, first_defined) = (whole.insts.len(), whole.defined.len());

    let earlier = std::mem::take(&mut whole.debug);
    let mut copier = Copier::new(module, whole);
    let (local, outer): (Vec<Symbol>, Vec<Symbol>) =
        module.symbols().iter().partition(|&&symbol| outer_linking(module, symbol).is_none());
    for symbol in local {
        let copy = copier.to.fresh_symbol(module[symbol].name());
        copier.to[copy].naming = Naming::Exact;
        copier.symbols[symbol] = copy.into();
    }
    let mut declared: FxHashMap<Symbol, Option<Signature>> = FxHashMap::default();
    for symbol in outer.into_iter().filter(|&symbol| !is_chosen(module[symbol].name())) {
        let mut signature = module.function(symbol).map(|function| function.signature.clone());
        copier.rename(&mut signature);
        declared.insert(copier.symbol(symbol), signature);
    }
    for &symbol in module.symbols() {
        if !declared.contains_key(&copier.symbol(symbol)) {
            copier.define(symbol);
        }
    }

    let copied = std::mem::replace(&mut whole.debug, earlier);
    whole.debug.append(DebugInfo { source: module.debug.source.clone(), ..copied }, moved);
    for &symbol in &whole.defined[first_defined..] {
        whole.symbols[symbol].loc = moved(whole.symbols[symbol].loc);
    }
    let mut calls = Vec::new();
    for inst in (first_inst..whole.insts.len()).map(Inst::new) {
        whole[inst].loc = moved(whole[inst].loc);
        if let Some(call) = whole[inst].op.call()
            && call.signature.is_none()
            && let Some(Some(signature)) =
                whole.as_symbol(call.callee).and_then(|it| declared.get(&it))
        {
            calls.push((inst, signature.clone()));
        }
    }
    calls
}
