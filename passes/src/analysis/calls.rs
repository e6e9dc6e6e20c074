//! The call graph, with a summary of what each function and recipe may do.

use omplower_ir::{
    Call, Cfg, Definition, Directive, Effects, FunctionFlags, Inst, InstData, Linkage, Loc,
    MemoryEffects, Module, Op, ParamFlags, Part, Properties, Region, Symbol, Type, Unit, Value,
    Walk, postorder,
};
use omplower_runtime_abi::{self as abi, FLOAT_FLAG_ROUTINES, TRAP_ROUTINES};
use rustc_hash::{FxHashMap, FxHashSet};

use super::escapes::escaping;
use super::flow::unavoidable_insts;
use super::memory::base_of;
use super::{callee, is_thread_local, may_have_threads, routines};

/// A pass over one function keeps its summary true, so only passes over the module outdate this.
pub(crate) struct CallGraph {
    /// For the functions and recipes whose code the module has.
    summaries: FxHashMap<Symbol, Summary>,
    /// The sets of those that all reach one another.
    recursive_groups: Vec<Vec<Symbol>>,
    /// Each function that calls one that [only forks](Self::only_forks), with that one.
    forking_calls: Vec<(Symbol, Symbol)>,
    /// The module tests floating-point flags, or makes them trap.
    pub watches_float_flags: bool,
    /// Whether it may also make floating-point exceptions trap.
    pub enables_traps: bool,
    /// It has a definition of its own for a function that an operation may become.
    pub redefines_mathematics: bool,
}

#[derive(Clone, Default)]
struct Summary {
    /// `READS` and `WRITES` leave out the memory that `params` account for.
    effects: Effects,
    /// Empty if nothing is known of them.
    params: Vec<PointerUse>,
    meets_outsiders: bool,
    /// It reaches code of the program's that the module does not have.
    calls_out: bool,
    callers: Callers,
    is_recursive: bool,
    /// It is a recipe, and no address that a step is given escapes.
    forgets_addresses: bool,
    /// A construct that the whole team must meet, and that every call that returns has met.
    collective: Option<Collective>,
}

/// A barrier or worksharing construct.
#[derive(Clone, Copy)]
pub(crate) struct Collective {
    pub loc: Loc,
    pub is_barrier: bool,
}

/// Who calls a function, as far as the module shows. It is worked out only if there may be tasks.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Callers {
    #[default]
    OutOfSight,
    /// Only what `main` calls outside parallel regions.
    Serial,
    /// Some call comes from a team of several threads.
    Team,
}

/// What a callee does through one of its arguments.
#[derive(Clone, Copy, Default)]
pub(crate) struct PointerUse {
    pub reads: bool,
    pub writes: bool,
    /// A copy of the pointer may outlive the call, or be used where the summary cannot follow it.
    pub captures: bool,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let names_any = |names: &[&str]| names.iter().any(|it| module.find_symbol(it).is_some());
        let [watches_float_flags, enables_traps] =
            [FLOAT_FLAG_ROUTINES, TRAP_ROUTINES].map(names_any);
        let graph = Self::with_known(module, FxHashMap::default());
        Self {
            watches_float_flags,
            enables_traps,
            redefines_mathematics: module.defines_library_name(),
            ..graph
        }
    }

    /// What this graph of a whole module says of the symbols of one `unit`.
    pub fn of_unit(&self, unit: &Unit) -> Self {
        let summary = |(symbol, origin)| Some((symbol, self.summaries.get(&origin)?.clone()));
        let own = unit.origins().filter(|&(symbol, _)| unit.module.owns(symbol));
        let own: FxHashMap<Symbol, Symbol> = own.map(|(symbol, origin)| (origin, symbol)).collect();
        let own_group = |group: &Vec<Symbol>| group.iter().map(|it| own.get(it).copied()).collect();
        Self {
            summaries: unit.origins().filter_map(summary).collect(),
            recursive_groups: self.recursive_groups.iter().filter_map(own_group).collect(),
            forking_calls: Vec::new(),
            ..*self
        }
    }

    /// The graph of `module` as it is now. The functions of other units keep their summaries.
    pub fn renewed(&self, module: &Module) -> Self {
        let others = self.summaries.iter().filter(|&(&symbol, _)| !module.owns(symbol));
        let mut graph =
            Self::with_known(module, others.map(|(&symbol, it)| (symbol, it.clone())).collect());
        // Callers may be in other units.
        for (&symbol, summary) in &mut graph.summaries {
            summary.callers = summary.callers.max(self.callers_of(symbol));
        }
        let Self { watches_float_flags, enables_traps, redefines_mathematics, .. } = *self;
        Self { watches_float_flags, enables_traps, redefines_mathematics, ..graph }
    }

    fn with_known(module: &Module, summaries: FxHashMap<Symbol, Summary>) -> Self {
        let mut known = module.symbols().to_vec();
        known.retain(|&symbol| has_known_code(module, symbol));
        let callees: FxHashMap<Symbol, Vec<Symbol>> =
            known.iter().map(|&symbol| (symbol, used_by(module, symbol))).collect();
        let called: FxHashSet<Symbol> = callees.values().flatten().copied().collect();

        let mut graph = Self {
            summaries,
            recursive_groups: Vec::new(),
            forking_calls: Vec::new(),
            watches_float_flags: false,
            enables_traps: false,
            redefines_mathematics: false,
        };
        let groups = groups_from_leaves_up(&known, &callees);
        for group in &groups {
            if let [only] = group[..]
                && !callees[&only].contains(&only)
            {
                let summary = graph.summarise(module, only, called.contains(&only));
                graph.summaries.insert(only, summary);
            } else {
                graph.summarise_recursion(module, group);
                graph.recursive_groups.push(group.clone());
            }
        }
        for caller in &known {
            let forking = callees[caller].iter().filter(|&&callee| graph.only_forks(callee));
            let pairs: Vec<_> = forking.map(|&callee| (*caller, callee)).collect();
            graph.forking_calls.extend(pairs);
        }
        if known.iter().any(|it| graph.summaries[it].effects.contains(Effects::TASKS)) {
            groups.iter().rev().for_each(|group| graph.pass_on_callers(module, group, &callees));
        }
        graph
    }

    pub fn callers_of(&self, function: Symbol) -> Callers {
        self.summaries.get(&function).map_or(Callers::OutOfSight, |summary| summary.callers)
    }

    pub fn recursive_groups(&self) -> &[Vec<Symbol>] {
        &self.recursive_groups
    }

    pub fn forking_calls(&self) -> &[(Symbol, Symbol)] {
        &self.forking_calls
    }

    /// Whether `function` forks, is not recursive, and cannot change its thread's settings.
    pub fn only_forks(&self, function: Symbol) -> bool {
        self.summaries.get(&function).is_some_and(|Summary { effects, is_recursive, .. }| {
            effects.contains(Effects::FORKS)
                && !effects.contains(Effects::ENVIRONMENT)
                && !is_recursive
        })
    }

    /// What `op` itself may do, leaving aside its regions and the addresses that it names.
    pub fn effects(&self, module: &Module, op: &Op) -> Effects {
        if let Op::Call(call) = op {
            let callee = module.as_symbol(call.callee);
            let effects = callee.map_or(Effects::ANY, |it| {
                self.of_callee(module, it, call.attributes, call.memory)
            });
            // By a signature of its own, a call may pass a number where the callee takes a pointer.
            let is_punned = call.signature.is_some()
                && callee.is_some_and(|it| {
                    self.summaries.contains_key(&it) || routines::is_free(module, it)
                });
            return if is_punned { effects | Effects::READS | Effects::WRITES } else { effects };
        }
        let mut effects = op.effects();
        if op.is_construct() {
            each_recipe(module, op, |recipe| effects |= self.effects_of(module, recipe));
        }
        effects
    }

    /// What calling a function, or running the steps of a recipe, may do.
    pub fn effects_of(&self, module: &Module, symbol: Symbol) -> Effects {
        self.of_callee(module, symbol, FunctionFlags::empty(), None)
    }

    /// Whether a call of `function` may meet threads or tasks that it did not start itself, or
    /// leave tasks behind.
    pub fn meets_outsiders(&self, function: Symbol) -> bool {
        self.summaries.get(&function).is_none_or(|summary| summary.meets_outsiders)
    }

    /// Whether a call of `function` may reach another file of the program, and so come back in.
    pub fn calls_out(&self, module: &Module, function: Symbol) -> bool {
        let name = module[function].name();
        match self.summaries.get(&function) {
            Some(summary) => summary.calls_out,
            None if abi::is_fortran_runtime(name) || abi::is_openmp(name) => false,
            None => self.effects_of(module, function).contains(Effects::OPAQUE),
        }
    }

    /// The same, of an instruction.
    pub fn is_call_out(&self, module: &Module, inst: Inst) -> bool {
        let op = &module[inst].op;
        self.effects(module, op).contains(Effects::OPAQUE)
            && callee(module, inst).is_none_or(|it| self.calls_out(module, it))
    }

    /// Whether an address that a step of `recipe` is given may escape.
    pub fn keeps_addresses(&self, recipe: Symbol) -> bool {
        !self.summaries.get(&recipe).is_some_and(|summary| summary.forgets_addresses)
    }

    pub fn is_recursive(&self, function: Symbol) -> bool {
        self.summaries.get(&function).is_some_and(|summary| summary.is_recursive)
    }

    /// Whether the code that runs for `function` is the code that the module has, and cannot call it.
    pub fn is_known_and_finite(&self, function: Symbol) -> bool {
        self.summaries.get(&function).is_some_and(|summary| !summary.is_recursive)
    }

    /// The construct that the whole team must meet, and that `inst` is or surely leads to.
    pub fn collective_behind(&self, module: &Module, inst: Inst) -> Option<Collective> {
        match callee(module, inst) {
            Some(callee) => self.summaries.get(&callee)?.collective,
            None => {
                let InstData { ref op, loc, .. } = module[inst];
                let collective = || Collective { loc, is_barrier: op.has(Directive::Barrier) };
                op.is(Properties::COLLECTIVE).then(collective)
            }
        }
    }

    /// Each pointer that `call` passes, and what the callee does through it.
    pub fn pointer_uses<'a>(
        &'a self,
        module: &'a Module,
        call: &'a Call,
        effects: Effects,
    ) -> impl Iterator<Item = (Value, PointerUse)> + 'a {
        let callee = module.as_symbol(call.callee);
        let summary = callee.and_then(|callee| self.summaries.get(&callee));
        // By a signature of its own, a call may pass a pointer where the callee takes a number.
        let known = match summary {
            Some(summary) if call.signature.is_none() => &summary.params[..],
            None if callee.is_some_and(|it| routines::is_free(module, it)) => {
                &[PointerUse { reads: false, writes: true, captures: false }]
            }
            _ => &[],
        };
        let unknown = PointerUse {
            reads: effects.contains(Effects::READS),
            writes: effects.contains(Effects::WRITES),
            captures: true,
        };
        let declared = module.call_signature(call).map_or(&[][..], |signature| &signature.params);
        let use_at = move |position: usize| {
            let mut found = known.get(position).copied().unwrap_or(unknown);
            if let Some(param) = declared.get(position) {
                found.reads |= param.byval.is_some();
                // A callee that makes tasks may use even such an argument after it has returned.
                if param.flags.contains(ParamFlags::NOCAPTURE) && !effects.contains(Effects::TASKS)
                {
                    found.captures = false;
                }
            }
            found
        };
        let args = call.args.iter().enumerate().filter(|&(_, &arg)| module.ty(arg) == Type::PTR);
        args.map(move |(position, &arg)| (arg, use_at(position)))
    }

    fn of_callee(
        &self,
        module: &Module,
        callee: Symbol,
        flags: FunctionFlags,
        memory: Option<MemoryEffects>,
    ) -> Effects {
        match (self.summaries.get(&callee), module.function(callee)) {
            (Some(summary), _) => summary.effects | Effects::CALLS,
            (None, Some(declared)) if module.is_declaration(callee) => routines::effects_of(
                module,
                callee,
                flags | declared.flags,
                memory.or(declared.memory),
            ),
            (None, _) => Effects::ANY,
        }
    }

    /// Tells the callees of `group`, whose own callers are known, who calls them.
    fn pass_on_callers(
        &mut self,
        module: &Module,
        group: &[Symbol],
        callees: &FxHashMap<Symbol, Vec<Symbol>>,
    ) {
        let of_member = |&member: &Symbol| {
            if module[member].name() == "main" { Callers::Serial } else { self.callers_of(member) }
        };
        let callers = group.iter().map(of_member).max().unwrap_or_default();
        let mut note = |function, callers: Callers| {
            if let Some(summary) = self.summaries.get_mut(&function) {
                summary.callers = summary.callers.max(callers);
            }
        };
        for member in group {
            callees[member].iter().chain([member]).for_each(|&function| note(function, callers));
            let mut regions = module[*member].definition.regions().into_iter().collect::<Vec<_>>();
            while let Some(region) = regions.pop() {
                for op in
                    module.insts(region).map(|inst| &module[inst].op).filter(|op| op.is_construct())
                {
                    if !may_have_threads(module, op) {
                        regions.extend(op.regions());
                        continue;
                    }
                    let inside = module.nested_insts(op.regions()[0]).into_iter();
                    inside
                        .filter_map(|inst| callee(module, inst))
                        .for_each(|it| note(it, Callers::Team));
                }
            }
        }
    }

    /// All members of a recursion do what any one does, through any pointer.
    fn summarise_recursion(&mut self, module: &Module, group: &[Symbol]) {
        let mut shared = Summary { is_recursive: true, ..Summary::default() };
        self.summaries.extend(group.iter().map(|&member| (member, shared.clone())));
        for &member in group {
            let Summary { effects, calls_out, .. } = self.summarise(module, member, false);
            shared.effects |= effects;
            shared.calls_out |= calls_out;
        }
        shared.meets_outsiders = shared.effects.intersects(Effects::SYNCHRONISES);
        for &member in group {
            let collective = self.find_collective(module, member);
            self.summaries.insert(member, Summary { collective, ..shared.clone() });
        }
    }

    /// Summarises `symbol`, whose callees have been. Some facts are of use only if it `is_called`.
    fn summarise(&self, module: &Module, symbol: Symbol, is_called: bool) -> Summary {
        let mut summary = Summary::default();
        let mut positions = FxHashMap::default();
        if is_called && let Some(body) = module.function(symbol).and_then(|it| it.body) {
            let escaped = escaping(module, self, body);
            for (position, param) in module.params(body).iter().enumerate() {
                positions.insert(*param, position);
                let captures = escaped.contains(param);
                summary.params.push(PointerUse { reads: captures, writes: captures, captures });
            }
        }
        for region in module[symbol].definition.regions() {
            let mut locals = FxHashSet::default();
            for inst in module.nested_insts(region) {
                let op = &module[inst].op;
                let effects = self.effects(module, op);
                summary.effects |= effects;
                summary.calls_out |=
                    effects.contains(Effects::OPAQUE) && self.is_call_out(module, inst);
                locals.extend(op.clauses().filter_map(|clause| Some(clause.binding()?.copy.0)));
                if routines::calls_allocator(module, inst, "malloc") {
                    locals.extend(module[inst].result);
                }
                let mut note = |address, reads: bool, writes: bool| {
                    let base = base_of(module, address);
                    if is_thread_local(module, base) {
                        summary.effects |= Effects::ASKS;
                    }
                    if let Some(&position) = positions.get(&base) {
                        summary.params[position].reads |= reads;
                        summary.params[position].writes |= writes;
                    } else if !locals.contains(&base)
                        && !matches!(module.defining_op(base), Some(Op::Alloca { .. }))
                    {
                        if reads {
                            summary.effects |= Effects::READS;
                        }
                        if writes {
                            summary.effects |= Effects::WRITES;
                        }
                    }
                };
                op.accesses(module, |access| note(access.address, access.reads, access.writes));
                if let Op::Call(call) = op {
                    for (pointer, used) in self.pointer_uses(module, call, effects) {
                        note(pointer, used.reads, used.writes);
                    }
                }
            }
            summary.meets_outsiders |= summary.effects.intersects(Effects::SYNCHRONISES)
                && self.may_meet(module, region, Effects::SYNCHRONISES);
        }
        summary.forgets_addresses = module.recipe(symbol).is_some_and(|recipe| {
            recipe.regions().into_iter().all(|step| {
                let escaped = escaping(module, self, step);
                module.params(step).iter().all(|address| !escaped.contains(address))
            })
        });
        if is_called && summary.effects.contains(Effects::TEAM) {
            summary.collective = self.find_collective(module, symbol);
        }
        summary
    }

    fn find_collective(&self, module: &Module, function: Symbol) -> Option<Collective> {
        let cfg = Cfg::new(module, module.function(function)?.body?);
        let unavoidable = unavoidable_insts(module, &cfg, |end| matches!(end, Op::Return { .. }));
        unavoidable.into_iter().find_map(|inst| self.collective_behind(module, inst))
    }

    /// Whether anything under `region` synchronises in one of these `ways`.
    fn may_meet(&self, module: &Module, region: Region, ways: Effects) -> bool {
        module.insts(region).any(|inst| {
            let op = &module[inst].op;
            let mut effects = self.effects(module, op);
            if !op.is_construct() {
                return effects.intersects(ways);
            }
            if !op.ends_in_barrier() {
                effects.remove(Effects::TEAM);
            }
            // The barriers and tasks of a team that starts here concern nobody else.
            let starts_team = op.is(Properties::STARTS_TEAM | Properties::COMPUTE);
            let inside = if starts_team { Effects::ORDERS } else { ways };
            effects.intersects(inside)
                || op.regions().into_iter().any(|inner| self.may_meet(module, inner, inside))
        })
    }
}

/// Whether the code that runs for `symbol` is the code that the module has.
fn has_known_code(module: &Module, symbol: Symbol) -> bool {
    match &module[symbol].definition {
        Definition::Function(function) => {
            function.body.is_some()
                && module.owns(symbol)
                && !matches!(function.linking.linkage, Some(Linkage::Weak | Linkage::Linkonce))
        }
        other => matches!(other, Definition::Recipe(_)) && module.owns(symbol),
    }
}

/// The functions that `symbol` calls and the recipes that it uses, of those whose code is known.
fn used_by(module: &Module, symbol: Symbol) -> Vec<Symbol> {
    let mut used = Vec::new();
    for region in module[symbol].definition.regions() {
        for inst in module.nested_insts(region) {
            match &module[inst].op {
                Op::Call(call) => used.extend(module.as_symbol(call.callee)),
                op if op.is_construct() => each_recipe(module, op, |recipe| used.push(recipe)),
                _ => {}
            }
        }
    }
    used.retain(|&callee| has_known_code(module, callee));
    used
}

fn each_recipe(module: &Module, op: &Op, mut visit: impl FnMut(Symbol)) {
    op.walk(&mut |part| {
        if let Part::Symbol(recipe) = part
            && module.recipe(recipe).is_some()
        {
            visit(recipe);
        }
    });
}

/// The strongly connected components, each after those that it calls, by Kosaraju's method.
fn groups_from_leaves_up(
    symbols: &[Symbol],
    callees: &FxHashMap<Symbol, Vec<Symbol>>,
) -> Vec<Vec<Symbol>> {
    let mut callers: FxHashMap<Symbol, Vec<Symbol>> = FxHashMap::default();
    for caller in symbols {
        for &callee in &callees[caller] {
            callers.entry(callee).or_default().push(*caller);
        }
    }
    let (mut finished, mut seen) = (Vec::new(), FxHashSet::default());
    for &symbol in symbols {
        finished.extend(postorder(symbol, &mut seen, |it| {
            callers.get(&it).into_iter().flatten().copied()
        }));
    }
    seen.clear();
    let group_of =
        |&symbol: &Symbol| postorder(symbol, &mut seen, |it| callees[&it].iter().copied());
    finished.iter().rev().map(group_of).filter(|group| !group.is_empty()).collect()
}
