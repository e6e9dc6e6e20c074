//! Which objects a function's pointers lead to, which of those escape, and what touches them.

use omplower_ir::{
    Access, AliasClass, AtomicKind, BulkOp, Call, Clause, ClauseKind, Clauses, Constant, Inst,
    Lastprivate, Module, Op, ParamFlags, ReductionModifier, Region, Storage, Symbol, Type, Value,
    Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Behaviour, Calls, is_deferred};

/// An object that reaches through a longer chain of `gep`s counts as escaped.
const MOST_GEPS: u32 = 12;
/// Alias classes deeper than this are not told apart.
const MOST_CLASS_DEPTH: usize = 16;
/// A footprint with more distinct places than this counts as touching anything.
const MOST_PLACES: usize = 48;

/// The object that an address lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    /// An `alloca` or a private copy.
    Slot(Value),
    /// A `noalias` parameter.
    Restricted(Value),
    Global(Symbol),
    /// Any object that has escaped.
    Unknown,
}

/// One access to memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub root: Root,
    pub class: Option<AliasClass>,
    pub writes: bool,
    /// The address and size, if it touches exactly those bytes.
    pub exact: Option<(Value, u64)>,
}

impl Touch {
    /// A load from somewhere in `root`.
    pub fn reading(root: Root, access: Access) -> Self {
        Self { root, class: access.alias, writes: false, exact: None }
    }
}

/// The objects of one function.
pub(crate) struct Memory<'c> {
    pub calls: &'c Calls,
    /// Each slot and restricted parameter, and whether other pointers, or tasks, may reach it.
    objects: FxHashMap<Value, (Root, bool)>,
    /// Whether threads or tasks from outside may write even what a `noalias` parameter leads to.
    meets_outsiders: bool,
}

/// The pointer that `address` is derived from by `gep`s, and how many there are.
pub(crate) fn base_of(module: &Module, mut address: Value) -> (Value, u32) {
    let mut steps = 0;
    while steps < MOST_GEPS
        && let Some(&Op::Gep { base, .. }) = module.defining_op(module.resolve(address))
    {
        (address, steps) = (base, steps + 1);
    }
    (module.resolve(address), steps)
}

impl<'c> Memory<'c> {
    pub fn new(module: &Module, calls: &'c Calls, function: Symbol) -> Self {
        let mut memory = Self { calls, objects: FxHashMap::default(), meets_outsiders: false };
        let Some((function, body)) = module.function(function).and_then(|it| Some((it, it.body?)))
        else {
            return memory;
        };
        for (param, &value) in function.signature.params.iter().zip(module.params(body)) {
            if param.flags.contains(ParamFlags::NOALIAS) {
                memory.objects.insert(value, (Root::Restricted(value), false));
            }
        }
        memory.meets_outsiders = !memory.objects.is_empty() && calls.meets_outsiders(module, body);
        for inst in module.nested_insts(body) {
            let op = &module[inst].op;
            let slot = module[inst].result.filter(|_| matches!(op, Op::Alloca { .. }));
            memory.objects.extend(slot.map(|slot| (slot, (Root::Slot(slot), false))));
            for clause in clause_lists(op).flat_map(|clauses| clauses.iter()) {
                // The copy of an `in_reduction` may be the original itself.
                if let Some(binding) =
                    clause.binding().filter(|_| !matches!(clause, Clause::InReduction(_)))
                {
                    let with_tasks = matches!(clause, Clause::Reduction(it) if it.modifier == Some(ReductionModifier::Task));
                    let escapes =
                        with_tasks || matches!(binding.original.storage, Storage::Recipe(_));
                    memory.objects.insert(binding.copy.0, (Root::Slot(binding.copy.0), escapes));
                }
            }
        }
        memory.find_escapes(module, body, false);
        memory
    }

    pub fn root(&self, module: &Module, address: Value) -> Root {
        let (base, _) = base_of(module, address);
        match module.as_constant(base) {
            Some(&Constant::Address { symbol, .. }) => Root::Global(symbol),
            _ => self.objects.get(&base).map_or(Root::Unknown, |&(root, _)| root),
        }
    }

    /// Whether nothing but the function's own accesses can change `root` during a call.
    pub fn is_exclusive(&self, root: Root) -> bool {
        matches!(root, Root::Restricted(_)) && !self.meets_outsiders
    }

    /// Whether pointers that are not visibly based on `root` may reach it.
    pub fn escapes(&self, root: Root) -> bool {
        match root {
            Root::Slot(value) | Root::Restricted(value) => {
                self.objects.get(&value).is_none_or(|&(_, escapes)| escapes)
            }
            Root::Global(_) | Root::Unknown => true,
        }
    }

    pub fn may_alias(&self, module: &Module, a: &Touch, b: &Touch) -> bool {
        let roots_meet = match (a.root, b.root) {
            (Root::Unknown, other) | (other, Root::Unknown) => self.escapes(other),
            (a, b) => a == b,
        };
        roots_meet && !a.class.zip(b.class).is_some_and(|(a, b)| are_disjoint(module, a, b))
    }

    /// Gives each access of `inst` itself to `note`, and tells what else it may do.
    pub fn touches(&self, module: &Module, inst: Inst, mut note: impl FnMut(Touch)) -> Behaviour {
        let op = &module[inst].op;
        let mut touch = |address, writes, ty: Option<Type>, class| {
            let exact = ty.map(|ty| (address, module.layout(ty).size));
            note(Touch { root: self.root(module, address), class, writes, exact });
        };
        let behaviour = self.calls.of_op(module, op);
        let writes = behaviour.contains(Behaviour::WRITES);
        match *op {
            Op::Load { ty, address, access } => touch(address, false, Some(ty), access.alias),
            Op::Store { value, address, access } => {
                touch(address, true, Some(module.ty(value)), access.alias)
            }
            Op::Bulk { op, to, source, access, .. } => {
                touch(to, true, None, access.alias);
                if op != BulkOp::Memset {
                    touch(source, false, None, access.alias);
                }
            }
            Op::Rmw { address, value, .. } | Op::Cas { address, new: value, .. } => {
                touch(address, true, Some(module.ty(value)), None);
            }
            Op::Atomic(ref atomic) => {
                touch(atomic.address, atomic.kind != AtomicKind::Read, Some(atomic.ty), None)
            }
            Op::Call(ref call) if behaviour.intersects(Behaviour::READS | Behaviour::WRITES) => {
                let pointers = call.args.iter().filter(|&&arg| module.ty(arg) == Type::PTR);
                pointers.for_each(|&pointer| touch(pointer, writes, None, None));
            }
            _ => {
                for clause in clause_lists(op).flat_map(|clauses| clauses.iter()) {
                    match *clause {
                        Clause::Private(_) => {}
                        Clause::Firstprivate(binding) => {
                            touch(binding.original.address, false, None, None)
                        }
                        Clause::Copyprivate(variable) => touch(variable.address, true, None, None),
                        Clause::Detach(address) => touch(address, true, None, None),
                        Clause::TaskReduction(it) => touch(it.variable.address, true, None, None),
                        _ => clause
                            .binding()
                            .into_iter()
                            .for_each(|it| touch(it.original.address, true, None, None)),
                    }
                    clause.binding().into_iter().for_each(|it| touch(it.copy.0, true, None, None));
                }
            }
        }
        let copies_in = clause_lists(op).any(|clauses| clauses.has(ClauseKind::Copyin));
        let anywhere = |writes| Touch { root: Root::Unknown, class: None, writes, exact: None };
        if behaviour.contains(Behaviour::READS) {
            note(anywhere(false));
        }
        if writes || copies_in {
            note(anywhere(true));
        }
        behaviour
    }

    /// What `insts` themselves touch and do.
    pub fn footprint(&self, module: &Module, insts: impl IntoIterator<Item = Inst>) -> Footprint {
        let mut footprint = Footprint::default();
        for inst in insts {
            let behaviour = self.touches(module, inst, |touch| footprint.add(self, touch));
            footprint.behaviour |= behaviour;
        }
        footprint
    }

    fn find_escapes(&mut self, module: &Module, region: Region, in_task: bool) {
        for inst in module.insts(region) {
            let op = &module[inst].op;
            let calls = self.calls;
            let mut escape = |value| {
                if module.ty(value) == Type::PTR
                    && let Some((_, escapes)) = self.objects.get_mut(&base_of(module, value).0)
                {
                    *escapes = true;
                }
            };
            match *op {
                _ if in_task => op.each_use(escape),
                Op::Load { .. } | Op::Bulk { .. } | Op::Icmp { .. } => {}
                Op::Gep { base, .. } if base_of(module, base).1 + 1 < MOST_GEPS => {}
                Op::Store { value, .. } | Op::Rmw { value, .. } | Op::Cas { new: value, .. } => {
                    escape(value)
                }
                Op::Atomic(ref atomic) => atomic.kind.each_use(escape),
                Op::Call(ref call) => {
                    captured_args(module, call, calls.of_op(module, op)).for_each(escape)
                }
                Op::Loop(_) | Op::Construct(_) => {
                    let clauses = clause_lists(op).flat_map(|clauses| clauses.iter());
                    let is_late = |clause: &&Clause| {
                        is_deferred(op)
                            && !matches!(clause, Clause::Private(_) | Clause::Firstprivate(_))
                    };
                    clauses
                        .filter(|clause| !only_accesses(clause) || is_late(clause))
                        .for_each(|clause| clause.each_use(&mut escape));
                }
                _ => op.each_use(escape),
            }
            if op.is_construct() {
                for inner in op.regions() {
                    self.find_escapes(module, inner, in_task || is_deferred(op));
                }
            }
        }
    }
}

/// The clauses of a construct, or of each level of a loop.
pub(crate) fn clause_lists(op: &Op) -> impl Iterator<Item = &Clauses> {
    let (own, levels) = match op {
        Op::Construct(construct) => (Some(&construct.clauses), &[][..]),
        Op::Loop(nest) => (None, &nest.levels[..]),
        _ => (None, &[][..]),
    };
    own.into_iter().chain(levels.iter().map(|level| &level.clauses))
}

/// Whether the clause does no more with its addresses than [`Memory::touches`] reports.
fn only_accesses(clause: &Clause) -> bool {
    match clause {
        Clause::Shared(_) | Clause::List(_) | Clause::Aligned(_) | Clause::Nontemporal(_) => true,
        Clause::InReduction(_) | Clause::Lastprivate(Lastprivate { conditional: true, .. }) => {
            false
        }
        _ => clause
            .binding()
            .is_some_and(|binding| matches!(binding.original.storage, Storage::Type(_))),
    }
}

/// A callee that makes tasks may use even a `nocapture` argument after it has returned.
fn captured_args<'a>(
    module: &'a Module,
    call: &'a Call,
    behaviour: Behaviour,
) -> impl Iterator<Item = Value> + 'a {
    let signature = module.call_signature(call).filter(|_| !behaviour.contains(Behaviour::TASKS));
    let is_kept = move |position: usize| {
        let param = signature.and_then(|signature| signature.params.get(position));
        !param.is_some_and(|param| param.flags.contains(ParamFlags::NOCAPTURE))
    };
    call.args
        .iter()
        .enumerate()
        .filter(move |&(position, _)| is_kept(position))
        .map(|(_, &arg)| arg)
}

/// Classes are disjoint if they are in one tree, and neither is above the other.
fn are_disjoint(module: &Module, a: AliasClass, b: AliasClass) -> bool {
    let lineage = |class| {
        std::iter::successors(Some(class), |&class| module.alias_class_data(class).1)
            .take(MOST_CLASS_DEPTH)
    };
    let top = |class| lineage(class).last().filter(|&top| module.alias_class_data(top).1.is_none());
    top(a).is_some()
        && top(a) == top(b)
        && !lineage(a).any(|above| above == b)
        && !lineage(b).any(|above| above == a)
}

/// A summary of what some instructions write and do.
#[derive(Default)]
pub(crate) struct Footprint {
    pub behaviour: Behaviour,
    /// Objects that only visible accesses reach.
    private: FxHashSet<Root>,
    escaped: Vec<Touch>,
}

impl Footprint {
    pub fn add(&mut self, memory: &Memory, touch: Touch) {
        let is_known = |known: &Touch| (known.root, known.class) == (touch.root, touch.class);
        if !touch.writes {
            return;
        }
        if !memory.escapes(touch.root) {
            self.private.insert(touch.root);
        } else if self.escaped.len() >= MOST_PLACES {
            self.escaped[0] = Touch { root: Root::Unknown, class: None, ..touch };
        } else if !self.escaped.iter().any(is_known) {
            self.escaped.push(touch);
        }
    }

    /// Forgets all but the writes to known objects, and takes it that nothing else overlaps those.
    pub fn keep_visible_writes(&mut self) {
        let roots = self.escaped.drain(..).map(|written| written.root);
        self.private.extend(roots.filter(|&root| root != Root::Unknown));
        self.behaviour = Behaviour::empty();
    }

    /// Whether what `touch` reads is the same whenever the instructions read it.
    ///
    /// Other threads may write it too, but without a race only if the instructions synchronise.
    pub fn keeps(&self, module: &Module, memory: &Memory, touch: &Touch) -> bool {
        !self.behaviour.contains(Behaviour::ORDERS) && !self.may_write(module, memory, touch)
    }

    /// Whether the instructions may write what `touch` touches.
    pub fn may_write(&self, module: &Module, memory: &Memory, touch: &Touch) -> bool {
        let is_constant = matches!(touch.root, Root::Global(global) if module.global(global).is_some_and(|it| it.constant));
        let is_written =
            || self.escaped.iter().any(|written| memory.may_alias(module, written, touch));
        self.private.contains(&touch.root) || !is_constant && is_written()
    }
}
