//! What functions, recipes and constructs may do, beyond the accesses that can be seen.

use omplower_ir::{
    Call, Clause, ClauseKind, Clauses, Definition, Directive, Effect, FunctionFlags, Intrinsic,
    Linkage, MemoryEffects, Module, Op, Param, Part, ReductionModifier, Region, Shape, Signature,
    Symbol, Type, Walk, key,
};
use omplower_runtime_abi::{self as abi, Kind, Role};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::base_of;
use super::{clause_lists, is_acc, starts_team};

bitflags::bitflags! {
    /// What some code may do.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Behaviour: u16 {
        /// A callee reads memory that has escaped.
        const READS = 1;
        /// A callee writes memory that has escaped.
        const WRITES = 1 << 1;
        /// It can synchronise with any thread: atomics, critical sections, flushes.
        const ORDERS = 1 << 2;
        /// It works with the current team: barriers, worksharing, cancellation.
        const TEAM = 1 << 3;
        /// It makes tasks, or waits for them.
        const TASKS = 1 << 4;
        /// It starts a team of its own.
        const FORKS = 1 << 5;
        /// It asks which thread or team it is on.
        const ASKS = 1 << 6;
        /// It calls code of which nothing is known, such as the OpenMP routines that change settings.
        const OPAQUE = 1 << 7;
        /// It calls a function whose cost is unknown.
        const CALLS = 1 << 8;
        /// It may read or change the thread's own settings: OpenMP's, the rounding mode, or
        /// the frame that it is called from.
        const ENVIRONMENT = 1 << 9;
    }
}

impl Behaviour {
    /// The ways in which the work of other threads, or of tasks, can come to be seen.
    pub const SYNCHRONISES: Self = Self::ORDERS.union(Self::TEAM).union(Self::TASKS);
}

/// The behaviour of every function and recipe that a module defines.
pub(crate) struct Calls {
    behaviours: FxHashMap<Symbol, Behaviour>,
    /// The defined functions and recipes that each one uses directly.
    callees: FxHashMap<Symbol, Vec<Symbol>>,
}

impl Calls {
    pub fn new(module: &Module) -> Self {
        let known = module.symbols().iter().copied().filter(|&symbol| is_known(module, symbol));
        let known: Vec<Symbol> = known.collect();
        let behaviours = known.iter().map(|&symbol| (symbol, Behaviour::empty())).collect();
        let mut calls = Self { behaviours, callees: FxHashMap::default() };
        let own: Vec<Behaviour> = known.iter().map(|&symbol| calls.scan(module, symbol)).collect();

        let callers = calls.callers(&known);
        let mut pending: Vec<(Symbol, Behaviour)> = known.into_iter().zip(own).collect();
        while let Some((symbol, found)) = pending.pop() {
            let behaviour = calls.behaviours.entry(symbol).or_default();
            if !behaviour.contains(found) {
                *behaviour |= found;
                pending.extend(
                    callers.get(&symbol).into_iter().flatten().map(|&caller| (caller, found)),
                );
            }
        }
        calls
    }

    /// What calling a function, or running the steps of a recipe, may do.
    pub fn of_symbol(&self, symbol: Symbol) -> Behaviour {
        self.behaviours
            .get(&symbol)
            .map_or(Behaviour::all(), |&behaviour| behaviour | Behaviour::CALLS)
    }

    /// What `op` itself may do, leaving aside its regions and the addresses that it names.
    pub fn of_op(&self, module: &Module, op: &Op) -> Behaviour {
        let mut behaviour = match op {
            Op::Call(call) => return self.of_call(module, call),
            Op::Load { access, .. } | Op::Store { access, .. } | Op::Bulk { access, .. } => {
                let orders = access.volatile || access.atomic.is_some();
                return if orders { Behaviour::ORDERS } else { Behaviour::empty() };
            }
            Op::Rmw { .. } | Op::Cas { .. } | Op::Fence { .. } | Op::Atomic(_) => {
                return Behaviour::ORDERS;
            }
            Op::Threadprivate { .. } => return Behaviour::ASKS,
            Op::Loop(nest) => nest
                .levels
                .iter()
                .map(|level| of_directive(level.directive, &level.clauses))
                .collect(),
            Op::Construct(construct) => of_directive(construct.directive, &construct.clauses),
            _ => return Behaviour::empty(),
        };
        op.walk(&mut |part| {
            if let Part::Symbol(recipe) = part
                && module.recipe(recipe).is_some()
            {
                behaviour |= self.of_symbol(recipe);
            }
        });
        behaviour
    }

    /// Each set of functions and recipes that all reach one another, by Kosaraju's method.
    pub fn recursive_groups(&self, module: &Module) -> Vec<Vec<Symbol>> {
        let mut functions = module.symbols().to_vec();
        functions.retain(|symbol| self.behaviours.contains_key(symbol));
        let (mut finished, mut seen) = (Vec::new(), FxHashSet::default());
        for &function in &functions {
            postorder(function, &self.callees, &mut seen, &mut finished);
        }
        let (callers, mut seen) = (self.callers(&functions), FxHashSet::default());
        let group_of = |&function: &Symbol| {
            let mut group = Vec::new();
            postorder(function, &callers, &mut seen, &mut group);
            let calls_itself =
                self.callees.get(&function).is_some_and(|callees| callees.contains(&function));
            (group.len() > 1 || group.len() == 1 && calls_itself).then_some(group)
        };
        finished.iter().rev().filter_map(group_of).collect()
    }

    /// Whether a call of the function with this `body` may meet threads or tasks that it did not
    /// start itself, or leave tasks behind.
    pub fn meets_outsiders(&self, module: &Module, body: Region) -> bool {
        self.meets_in(module, body, Behaviour::SYNCHRONISES)
    }

    /// Whether anything under `region` does one of the `ways`.
    fn meets_in(&self, module: &Module, region: Region, ways: Behaviour) -> bool {
        module.insts(region).any(|inst| {
            let op = &module[inst].op;
            let mut behaviour = self.of_op(module, op);
            if !op.is_construct() {
                return behaviour.intersects(ways);
            }
            if is_acc(op) {
                behaviour = Behaviour::empty();
            } else if clause_lists(op).any(|clauses| clauses.has(ClauseKind::Nowait)) {
                behaviour.remove(Behaviour::TEAM);
            }
            // The barriers and tasks of a team that starts here concern nobody else.
            let inner = if starts_team(op) { Behaviour::ORDERS } else { ways };
            behaviour.intersects(ways)
                || op.regions().into_iter().any(|region| self.meets_in(module, region, inner))
        })
    }

    fn of_call(&self, module: &Module, call: &Call) -> Behaviour {
        match module.as_symbol(call.callee) {
            Some(callee) => self.of_callee(module, callee, call.attributes, call.memory),
            None => Behaviour::all(),
        }
    }

    /// What a call of `callee` may do, if the call itself has these attributes.
    pub fn of_callee(
        &self,
        module: &Module,
        callee: Symbol,
        attributes: FunctionFlags,
        memory: Option<MemoryEffects>,
    ) -> Behaviour {
        let Some(function) = module.function(callee).filter(|it| it.body.is_none()) else {
            return self.of_symbol(callee);
        };
        let plain = Behaviour::READS | Behaviour::WRITES | Behaviour::CALLS;
        match role_of(module, callee) {
            Some(Role::ThreadNumber | Role::TeamQuery) => return Behaviour::ASKS,
            Some(Role::Mathematics) => return Behaviour::empty(),
            Some(Role::Allocator | Role::Exit) => return plain,
            Some(Role::ReturnsTwice) => return Behaviour::all(),
            None => {}
        }
        let (name, memory) = (module[callee].name(), memory.or(function.memory));
        let intrinsic = module.intrinsic(callee);
        let keeps_to_itself = intrinsic.is_some_and(Intrinsic::is_portable)
            || (attributes | function.flags)
                .contains(FunctionFlags::NOSYNC | FunctionFlags::NOCALLBACK);
        if abi::is_openmp(name) {
            Behaviour::all()
        } else if abi::is_fortran_intrinsic(name) {
            plain
        } else if intrinsic.is_some_and(|it| it.is_bound_to_frame) {
            plain | Behaviour::ENVIRONMENT
        } else if memory == Some(MemoryEffects::NONE) {
            if intrinsic.is_some() { Behaviour::empty() } else { Behaviour::CALLS }
        } else if !keeps_to_itself {
            Behaviour::all()
        } else if abi::is_fortran_io(name) || memory.is_some_and(only_touches_arguments) {
            plain
        } else {
            plain | Behaviour::ENVIRONMENT
        }
    }

    /// Notes what `symbol` uses, and gives what it does apart from that.
    fn scan(&mut self, module: &Module, symbol: Symbol) -> Behaviour {
        let (mut behaviour, mut callees) = (Behaviour::empty(), Vec::new());
        let is_local = |address| {
            matches!(module.defining_op(base_of(module, address).0), Some(Op::Alloca { .. }))
        };
        for inst in module[symbol]
            .definition
            .regions()
            .into_iter()
            .flat_map(|region| module.nested_insts(region))
        {
            let op = &module[inst].op;
            behaviour |= self.of_op(module, op);
            match *op {
                Op::Load { address, .. } if !is_local(address) => behaviour |= Behaviour::READS,
                Op::Store { address, .. } if !is_local(address) => behaviour |= Behaviour::WRITES,
                Op::Bulk { to, .. } if is_local(to) => behaviour |= Behaviour::READS,
                Op::Call(ref call) => callees.extend(module.as_symbol(call.callee)),
                Op::Bulk { .. }
                | Op::Rmw { .. }
                | Op::Cas { .. }
                | Op::Atomic(_)
                | Op::Loop(_)
                | Op::Construct(_) => {
                    behaviour |= Behaviour::READS | Behaviour::WRITES;
                    op.walk(&mut |part| {
                        callees.extend(if let Part::Symbol(recipe) = part {
                            Some(recipe)
                        } else {
                            None
                        })
                    });
                }
                _ => {}
            }
        }
        callees.retain(|callee| self.behaviours.contains_key(callee));
        self.callees.insert(symbol, callees);
        behaviour
    }

    fn callers(&self, among: &[Symbol]) -> FxHashMap<Symbol, Vec<Symbol>> {
        let mut callers: FxHashMap<Symbol, Vec<Symbol>> = FxHashMap::default();
        for caller in among {
            for &callee in self.callees.get(caller).into_iter().flatten() {
                callers.entry(callee).or_default().push(*caller);
            }
        }
        callers
    }
}

/// Whether the code that runs for `symbol` is the code that the module has.
fn is_known(module: &Module, symbol: Symbol) -> bool {
    match &module[symbol].definition {
        Definition::Function(function) => {
            function.body.is_some()
                && !matches!(function.linking.linkage, Some(Linkage::Weak | Linkage::Linkonce))
        }
        other => matches!(other, Definition::Recipe(_)),
    }
}

fn of_directive(directive: Directive, clauses: &Clauses) -> Behaviour {
    use Directive::*;
    let reduces = clauses.has(ClauseKind::Reduction);
    let is_allocated =
        |clause: &Clause| clause.binding().is_some_and(|binding| binding.allocate.is_some());
    let with_tasks =
        clauses.all(key::Reduction).any(|copy| copy.modifier == Some(ReductionModifier::Task));
    let of_clauses = match (with_tasks, clauses.iter().any(is_allocated)) {
        (true, _) => Behaviour::TASKS | Behaviour::CALLS,
        (_, true) => Behaviour::CALLS,
        _ => Behaviour::empty(),
    };
    of_clauses
        | match directive {
            Simd | Canonical => Behaviour::empty(),
            Scope if clauses.has(ClauseKind::Nowait) && !reduces => Behaviour::empty(),
            Scope | For | Distribute | Single | Masked | Barrier => Behaviour::TEAM,
            Ordered | Doacross | Cancel | CancellationPoint => Behaviour::TEAM | Behaviour::ORDERS,
            Critical | Flush => Behaviour::ORDERS,
            Task | Taskloop | Taskgroup | Taskwait | Taskyield => Behaviour::TASKS,
            Parallel | Teams => Behaviour::FORKS,
            _ if directive.shape() == Shape::Level => Behaviour::TEAM,
            _ => Behaviour::all(),
        }
}

fn postorder(
    start: Symbol,
    edges: &FxHashMap<Symbol, Vec<Symbol>>,
    seen: &mut FxHashSet<Symbol>,
    order: &mut Vec<Symbol>,
) {
    let mut stack = vec![(start, false)];
    while let Some((symbol, is_finished)) = stack.pop() {
        if is_finished {
            order.push(symbol);
        } else if seen.insert(symbol) {
            stack.push((symbol, true));
            stack.extend(edges.get(&symbol).into_iter().flatten().map(|&next| (next, false)));
        }
    }
}

/// What `function` does, if it is the declaration of a known routine.
pub(crate) fn role_of(module: &Module, function: Symbol) -> Option<Role> {
    let declared = module.function(function).filter(|it| it.body.is_none())?;
    let kind_of = |param: &Param| match param.ty {
        Type::I1 => Some(Kind::Bool),
        Type::I32 => Some(Kind::I32),
        Type::I64 => Some(Kind::I64),
        Type::F32 => Some(Kind::F32),
        Type::F64 => Some(Kind::F64),
        Type::PTR => Some(Kind::Ptr),
        _ => None,
    };
    let Signature { params, result, .. } = &declared.signature;
    let kinds: Vec<Kind> = params.iter().map(kind_of).collect::<Option<_>>()?;
    let role = abi::role_of(module[function].name(), &kinds)?;
    let gives_number =
        result.is_some_and(|result| params.first().is_some_and(|it| it.ty == result.ty));
    (role != Role::Mathematics || gives_number).then_some(role)
}

fn only_touches_arguments(memory: MemoryEffects) -> bool {
    memory.other == Effect::None && memory.inaccessible == Effect::None
}
