//! The variables that a function shows, and the calls that tell LLVM where they are.

use indexmap::{IndexMap, IndexSet};
use omplower_ir::{
    Constant, Counterpart, Description, FunctionId, Holds, Loc, Module, Op, Quantity, Scope,
    Symbol, Type, Value, VariableId, Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::DebugInfo;
use super::scopes::{self, Scopes};
use super::types::{Types, list};
use super::unit::{Place, global_node};
use crate::Emitter;
use crate::constants::Typed;
use crate::functions::Body;
use crate::metadata::Node;
use crate::names::Quoted;

/// A variable of the current function.
#[derive(Clone, Copy)]
pub(super) struct Shown {
    node: Node,
    scope: Node,
    /// It has one address for as long as the function runs.
    is_fixed: bool,
}

/// The values of a function that stand for a variable.
#[derive(Clone, Copy, Default)]
struct Homes {
    count: usize,
    /// The last is a stack slot or a parameter, or at a constant offset from one.
    are_fixed: bool,
}

type Candidates = IndexMap<VariableId, Homes, FxBuildHasher>;

impl Emitter<'_> {
    /// Makes the nodes of the scopes and variables of `symbol`, and gives the field that lists them.
    pub(super) fn variables(
        &mut self,
        info: &mut DebugInfo,
        symbol: Symbol,
        body: &Body,
    ) -> String {
        (info.scopes, info.shown) = Default::default();
        let (module, source) = (self.module, self.module.source());
        if !module.has_variables() {
            return String::new();
        }
        let mut candidates = homes(module, body);
        let (own, is_whole) = match module.counterpart(symbol) {
            Some(&Counterpart::Function(id)) => (Some(id), true),
            Some(&Counterpart::Part(id)) => (Some(id), false),
            _ => (None, false),
        };
        if let Some(own) = own {
            // One that has no home still hides its namesakes, and shows as optimised out.
            let locals = &source.functions[own].locals[..];
            let homeless =
                if is_whole { locals } else { declared_in(module, symbol, body, locals) };
            homeless.iter().for_each(|&variable| _ = candidates.entry(variable).or_default());
        }

        // A variable that has been inlined is visible in the code of its own function.
        let scope_of = |variable: VariableId| {
            let entry = &source.variables[variable];
            let other = entry.owner.filter(|&owner| Some(owner) != own);
            entry.data.scope.or_else(|| source.functions[other?].scope)
        };
        let blocks = self.lexical_blocks(info, candidates.keys().filter_map(|&it| scope_of(it)));
        // Of two with one name and one scope, the later is the copy.
        candidates.sort_unstable_keys();
        let by_name: IndexMap<_, _, FxBuildHasher> = candidates
            .keys()
            .map(|&it| ((source.variables[it].data.name.as_str(), scope_of(it)), it))
            .collect();

        // A variable comes after those that give the size of its type.
        let plain = Types { source, variable: &|_| None };
        let is_sized_by_others = |&it: &VariableId| {
            plain
                .quantities(source.variables[it].data.ty)
                .any(|it| matches!(it, Quantity::Variable { .. }))
        };
        let (later, first): (Vec<_>, Vec<_>) =
            by_name.values().copied().partition(is_sized_by_others);
        let (mut sizes, mut numbers, mut retained) =
            (FxHashMap::default(), FxHashSet::default(), Vec::new());
        for (variable, may_be_size) in
            first.into_iter().map(|it| (it, true)).chain(later.into_iter().map(|it| (it, false)))
        {
            let (data, homes, scope) =
                (&source.variables[variable].data, candidates[&variable], scope_of(variable));
            let types = Types { source, variable: &|name| sizes.get(name).copied() };
            let is_addressable = types.is_addressable(data.ty);
            let is_parameter = |number: &u32| {
                is_whole
                    && scope.is_none()
                    && (1..=0xFFFF).contains(number)
                    && numbers.insert(*number)
            };
            let parameter =
                data.parameter.filter(is_parameter).map(|number| format!(", arg: {number}"));
            let (block, file) =
                (scope.map_or(info.subprogram, |it| blocks[&it]), self.file(info, data.loc.file));
            let node = self.metadata.node(format_args!(
                "!DILocalVariable(name: {}{}, scope: {block}, file: {file}, line: {}, type: {}{})",
                Quoted(data.name.as_str()),
                parameter.unwrap_or_default(),
                data.loc.line,
                types.mention(data.ty),
                if data.artificial { ", flags: DIFlagArtificial" } else { "" },
            ));
            retained.push(node.to_string());
            if homes.count > 0 && is_addressable {
                let is_fixed = homes.count == 1 && homes.are_fixed;
                info.shown.insert(variable, Shown { node, scope: block, is_fixed });
                if may_be_size {
                    sizes.entry(data.name.as_str()).or_insert(node);
                }
            }
        }
        if let Some(own) = own {
            let is_hidden = |it: VariableId| {
                by_name.contains_key(&(source.variables[it].data.name.as_str(), None))
            };
            let statics = if is_whole {
                source.functions[own].statics.clone()
            } else {
                statics_used(module, own, body)
            };
            for (variable, offset) in statics.into_iter().filter(|&(it, _)| !is_hidden(it)) {
                let scope = &info.subprogram.to_string();
                let place =
                    Place { scope, directory: &self.options.directory, offset, is_local: true };
                let node =
                    self.metadata.node(format_args!("{}", global_node(module, variable, place)));
                info.statics.push((variable, node));
            }
        }
        format!(", retainedNodes: {}", list(retained.into_iter()))
    }

    /// Makes a block for each of the `scopes`.
    fn lexical_blocks(
        &mut self,
        info: &mut DebugInfo,
        scopes: impl Iterator<Item = Scope>,
    ) -> FxHashMap<Scope, Node> {
        let mut scopes: Vec<Scope> = scopes.collect();
        scopes.sort_by_key(scopes::order);
        scopes.dedup();
        let (nested, blocks) = Scopes::new(&scopes, |Scope { first, .. }, parent| {
            let (file, parent) = (self.file(info, first.file), parent.unwrap_or(info.subprogram));
            self.metadata.node(format_args!(
                "distinct !DILexicalBlock(scope: {parent}, file: {file}, line: {})",
                first.line
            ))
        });
        info.scopes = nested;
        scopes.into_iter().zip(blocks).collect()
    }

    /// Prints a line for each variable that `value`, which has just been defined, stands for.
    #[inline]
    pub(crate) fn locate_variables(&mut self, value: Value) {
        if self.debug_info.is_some() {
            self.module.descriptions(value).iter().for_each(|&it| self.locate(value, it));
        }
    }

    fn locate(&mut self, value: Value, Description { variable, holds }: Description) {
        let shown = self.debug_info.as_ref().and_then(|info| info.shown.get(&variable));
        let Some(&Shown { node, scope, is_fixed }) = shown else { return };
        let (value, offset) =
            if holds == Holds::Address { without_offset(self.module, value) } else { (value, 0) };
        let (intrinsic, last_operation) = match holds {
            Holds::Address if is_fixed => ("declare", None),
            Holds::Address => ("value", Some("DW_OP_deref")),
            Holds::Value => ("value", None),
        };
        let addition = (offset > 0).then(|| format!("DW_OP_plus_uconst, {offset}"));
        let expression =
            &Vec::from_iter(addition.as_deref().into_iter().chain(last_operation)).join(", ")[..];
        put!(
            self,
            "  call void @llvm.dbg.",
            intrinsic,
            "(metadata ",
            Typed(value),
            ", metadata ",
            node
        );
        put!(self, ", metadata !DIExpression(", expression, "))");
        self.location_in(scope, self.module.source().variables[variable].data.loc);
        put!(self, "\n");
    }

    /// The declarations that [`Self::locate_variables`] needs.
    pub(crate) fn debug_intrinsics(&self) -> Option<String> {
        let declare =
            |name| format!("\ndeclare void @llvm.dbg.{name}(metadata, metadata, metadata)\n");
        (self.debug_info.is_some() && self.module.has_variables())
            .then(|| declare("declare") + &declare("value"))
    }
}

/// The address from which `address` is so many bytes on. LLVM folds such a sum into its uses, and
/// would have to compute it for a debugger alone.
fn without_offset(module: &Module, address: Value) -> (Value, u64) {
    if let Some(&Op::Gep { ty: Type::I8, base, ref indices, .. }) = module.defining_op(address)
        && module.as_constant(base).is_none()
        && let Some(offset) = module.as_int(indices[0]).and_then(|offset| offset.try_into().ok())
    {
        return (base, offset);
    }
    (address, 0)
}

fn homes(module: &Module, body: &Body) -> Candidates {
    let mut found = Candidates::default();
    let mut fixed: FxHashSet<_> =
        body.slots.iter().filter_map(|&slot| module[slot].result).collect();
    fixed.extend(&module[body.blocks[0]].params);
    for &block in &body.blocks {
        let results = module[block].insts.iter().filter_map(|&inst| module[inst].result);
        for value in module[block].params.iter().copied().chain(results) {
            for description in module.descriptions(value) {
                let homes = found.entry(description.variable).or_default();
                homes.count += 1;
                homes.are_fixed = fixed.contains(&without_offset(module, value).0);
            }
        }
    }
    found
}

/// Those of the `locals`, which are in order, whose scopes start in the outlined function `part`.
fn declared_in<'a>(
    module: &Module,
    part: Symbol,
    body: &Body,
    locals: &'a [VariableId],
) -> &'a [VariableId] {
    let start = module[part].loc;
    let locs =
        body.blocks.iter().flat_map(|&block| &module[block].insts).map(|&inst| module[inst].loc);
    let last = locs.filter(|loc| loc.file == start.file).fold(start, Loc::max);
    let up_to = |loc| {
        locals.partition_point(|&it| {
            module.source().variables[it].data.scope.is_none_or(|it| it.first <= loc)
        })
    };
    &locals[up_to(start)..up_to(last)]
}

/// The globals that `function` declares, and that `body` mentions.
fn statics_used(module: &Module, function: FunctionId, body: &Body) -> Vec<(VariableId, i64)> {
    let mut symbols = IndexSet::<Symbol, FxBuildHasher>::default();
    for &inst in body.blocks.iter().flat_map(|&block| &module[block].insts) {
        module[inst].op.each_use(|value| {
            if let Some(&Constant::Address { symbol, .. }) = module.as_constant(value) {
                symbols.insert(symbol);
            }
        });
    }
    let variables = symbols.into_iter().flat_map(|symbol| match module.counterpart(symbol) {
        Some(Counterpart::Global(variables)) => &variables[..],
        _ => &[],
    });
    variables
        .copied()
        .filter(|&(it, _)| module.source().variables[it].owner == Some(function))
        .collect()
}
