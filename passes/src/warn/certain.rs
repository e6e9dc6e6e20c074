//! Finds the accesses to shared memory that all threads, or all iterations, are sure to make.
//!
//! They count only up to the first thing that could order the threads, such as a call that might
//! take a lock.

use omplower_ir::{Block, Cfg, Directive, Effects, Inst, Module, Op, Region, Value, Walk};
use rustc_hash::FxHashSet;

use crate::analysis::{
    CallGraph, LoopKind, Polynomial, Scope, callee, is_thread_local, mark_unavoidable,
};

/// How many accesses of one region are compared.
pub(super) const MOST_ACCESSES: usize = 128;
/// How many blocks an inner loop may have, how many instructions a value may come from, and how
/// many of a callee's are examined.
const MOST_STEPS: usize = 128;
/// How many constructs deep accesses are sought.
const MOST_DEPTH: usize = 4;

/// A plain access to shared memory.
#[derive(Clone)]
pub(super) struct CertainAccess {
    pub inst: Inst,
    pub address: Value,
    pub kind: Kind,
    pub place: Polynomial,
    pub block: Block,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Load,
    Store(Value),
    /// A callee or a clause reads it, and writes something that follows from that.
    Update,
}

impl CertainAccess {
    pub fn writes(&self) -> bool {
        self.kind != Kind::Load
    }

    pub fn verb(&self) -> &'static str {
        if self.writes() { "writes" } else { "reads" }
    }
}

/// Which values from outside a construct are the same for all who run it.
pub(super) enum Outside<'s, 'a> {
    /// All, as one thread meets it.
    Common,
    /// Those that are invariant in its team.
    OfTeam(&'s mut Scope<'a>),
    /// Constants, as its team is in a caller.
    Unknown,
}

/// A construct that several threads run at once, or several lanes.
pub(super) struct Concurrent<'s, 'a> {
    pub scope: Scope<'a>,
    outside: Outside<'s, 'a>,
    /// Its own, if it is a loop.
    pub indices: Vec<Value>,
    found: Vec<CertainAccess>,
}

impl<'s, 'a> Concurrent<'s, 'a> {
    pub fn new(mut scope: Scope<'a>, outside: Outside<'s, 'a>) -> Self {
        // Were a bound or a descriptor overwritten by some unseen route, that would be a race too.
        scope.footprint.keep_visible_writes();
        let indices = match &scope.module[scope.insts[0]].op {
            Op::Loop(nest) => nest.dimensions.iter().map(|it| it.index.0).collect(),
            _ => Vec::new(),
        };
        Self { scope, outside, indices, found: Vec::new() }
    }

    /// Those of its body, in the order in which one thread makes them.
    pub fn certain_accesses(&mut self) -> Vec<CertainAccess> {
        let body = self.scope.module[self.scope.insts[0]].op.regions()[0];
        self.add_region(body, 0);
        std::mem::take(&mut self.found)
    }

    /// Those of `insts`, which run in turn in `block`.
    pub fn accesses_of(&mut self, block: Block, insts: &[Inst]) -> Vec<CertainAccess> {
        self.add_insts(block, insts, 0);
        std::mem::take(&mut self.found)
    }

    fn add_region(&mut self, region: Region, depth: usize) {
        let Scope { module, analyses, .. } = self.scope;
        let cfg = analyses.cfg(module, region);
        let is_certain = self.certain_blocks(region, &cfg);
        let is_ordered =
            blocks_after(module, &cfg, |&it| orders(module, &analyses.calls, it, depth));
        for (number, &block) in cfg.blocks().iter().enumerate() {
            if is_certain[number] && !is_ordered[number] {
                self.add_insts(block, &module[block].insts, depth);
            }
        }
    }

    fn add_insts(&mut self, block: Block, insts: &[Inst], depth: usize) {
        let Scope { module, analyses, .. } = self.scope;
        for &inst in insts {
            let op = &module[inst].op;
            match *op {
                Op::Load { address, access, .. } if access.is_plain() => {
                    self.add(inst, block, address, Kind::Load);
                }
                Op::Store { value, address, access } if access.is_plain() => {
                    self.add(inst, block, address, Kind::Store(value));
                }
                Op::Call(_) => {
                    for address in updated_by_callee(module, &analyses.calls, inst) {
                        self.add(inst, block, address, Kind::Update);
                    }
                }
                _ if runs_in_place(op) && depth < MOST_DEPTH && self.runs_alike(op, block) => {
                    self.add_region(op.regions()[0], depth + 1);
                }
                _ => {}
            }
            if orders(module, &analyses.calls, inst, depth) {
                return;
            }
        }
    }

    fn add(&mut self, inst: Inst, block: Block, address: Value, kind: Kind) {
        if self.found.len() < MOST_ACCESSES && self.is_common(address, block) {
            let place = self.scope.polynomial(address);
            self.found.push(CertainAccess { inst, address, kind, place, block });
        }
    }

    /// Whether `value` follows from the indices of loops alone, in the same way on every thread.
    pub fn is_common(&mut self, value: Value, block: Block) -> bool {
        let module = self.scope.module;
        let loops = self.scope.analyses.loops(module);
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if seen.len() == MOST_STEPS || is_thread_local(module, value) {
                return false;
            } else if !seen.insert(value) || self.is_given(value) {
                continue;
            }
            // What is loaded before a loop may have been read under a lock.
            let is_inside = self.scope.defines(value);
            match (module.defining_op(value), loops.inductions(block).find(|it| it.index == value))
            {
                (_, Some(induction)) => pending.push(induction.start),
                (Some(op), _) if op.is_pure() || is_inside && matches!(op, Op::Load { .. }) => {
                    op.each_use(|operand| pending.push(operand));
                }
                _ => return false,
            }
        }
        true
    }

    fn is_given(&mut self, value: Value) -> bool {
        if self.indices.contains(&value) || self.scope.module.as_constant(value).is_some() {
            return true;
        }
        match &mut self.outside {
            _ if self.scope.defines(value) => false,
            Outside::Common => true,
            Outside::OfTeam(team) => team.invariant(value).is_some(),
            Outside::Unknown => false,
        }
    }

    fn is_alike(&mut self, bound: Value, block: Block) -> bool {
        self.scope.invariant(bound).is_some() && self.is_common(bound, block)
    }

    /// Whether the body of the construct `op` runs as often for one thread as for another.
    fn runs_alike(&mut self, op: &Op, block: Block) -> bool {
        let mut bounds = Vec::new();
        if let Op::Loop(nest) = op {
            nest.dimensions.each_use(|bound| bounds.push(bound));
        }
        bounds.into_iter().all(|bound| self.is_alike(bound, block))
    }

    /// The blocks on every path through `region`, taking it that loops run if all threads' do alike.
    pub fn certain_blocks(&mut self, region: Region, cfg: &Cfg) -> Vec<bool> {
        let module = self.scope.module;
        let mut is_certain = vec![false; cfg.blocks().len()];
        let is_exit =
            |&it: &usize| module.terminator(cfg.blocks()[it]).is_some_and(Op::is_region_exit);
        mark_unavoidable(cfg, (0..is_certain.len()).filter(is_exit), &mut is_certain);
        let loops = self.scope.analyses.loops(module);
        for id in loops.natural_in(module, region) {
            let (LoopKind::Natural { header, .. }, Some(induction)) =
                (loops[id].kind, loops[id].induction)
            else {
                continue;
            };
            let Some(numbers) = loops.numbers_in(id, cfg, MOST_STEPS) else { continue };
            let ends_iteration = |&number: &usize| {
                let mut next =
                    module.successors(cfg.blocks()[number]).filter_map(|to| cfg.number(to));
                next.any(|next| numbers[1..].binary_search(&next).is_err())
            };
            if is_certain[numbers[0]]
                && induction.bounds().into_iter().all(|bound| self.is_alike(bound, header))
            {
                let ends = numbers[1..].iter().copied().filter(ends_iteration);
                mark_unavoidable(cfg, ends, &mut is_certain);
            }
        }
        is_certain
    }
}

/// Whether `op` is a construct whose body the thread that meets it runs whole.
pub(super) fn runs_in_place(op: &Op) -> bool {
    use Directive::{Block, Canonical, Simd};
    !op.regions().is_empty()
        && op.directives().all(|(it, _)| matches!(it, Block | Canonical | Simd))
}

/// Whether `inst`, which stands so many constructs deep, could order threads.
pub(super) fn orders(module: &Module, calls: &CallGraph, inst: Inst, depth: usize) -> bool {
    let op = &module[inst].op;
    if calls.effects(module, op).intersects(Effects::SYNCHRONISES) {
        return true;
    }
    let inner = op.regions();
    let mut inside = inner.iter().flat_map(|&region| module.insts(region));
    if runs_in_place(op) && depth < MOST_DEPTH {
        inside.any(|inst| orders(module, calls, inst, depth + 1))
    } else {
        !inner.is_empty()
    }
}

/// The arguments and globals that the callee of `call` starts by updating.
pub(super) fn updated_by_callee(module: &Module, calls: &CallGraph, call: Inst) -> Vec<Value> {
    let function = callee(module, call).and_then(|callee| module.function(callee));
    let (Op::Call(call), Some(function)) = (&module[call].op, function) else { return Vec::new() };
    let Some(body) = function.body else { return Vec::new() };
    let for_caller = |address: Value| match module.params(body).iter().position(|&it| it == address)
    {
        Some(position) if function.signature.params[position].byval.is_some() => None,
        Some(position) => call.args.get(position).copied(),
        None => module.as_constant(address).map(|_| address),
    };
    let mut updated = Vec::new();
    for &inst in module[module.entry(body)].insts.iter().take(MOST_STEPS) {
        if orders(module, calls, inst, MOST_DEPTH) {
            break;
        }
        if let Op::Store { value, address, .. } = module[inst].op
            && let Some(outside) = for_caller(address)
            && comes_from(module, value, |it| loads_from(module, it, address))
        {
            updated.push(outside);
        }
    }
    updated
}

fn loads_from(module: &Module, value: Value, wanted: Value) -> bool {
    matches!(module.defining_op(value), Some(&Op::Load { address, .. }) if address == wanted)
}

/// The blocks that may begin after a chosen instruction has run.
fn blocks_after(module: &Module, cfg: &Cfg, is_chosen: impl Fn(&Inst) -> bool) -> Vec<bool> {
    let mut is_after = vec![false; cfg.blocks().len()];
    let mut pending = cfg.blocks().to_vec();
    pending.retain(|&block| module[block].insts.iter().any(&is_chosen));
    while let Some(block) = pending.pop() {
        let is_new = |&next: &_| {
            cfg.number(next).is_some_and(|next| !std::mem::replace(&mut is_after[next], true))
        };
        pending.extend(module.successors(block).filter(is_new));
    }
    is_after
}

/// Whether `value`, or one from which it is computed without a branch, is wanted.
pub(super) fn comes_from(module: &Module, value: Value, is_wanted: impl Fn(Value) -> bool) -> bool {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while seen.len() < MOST_STEPS
        && let Some(value) = pending.pop()
    {
        if is_wanted(value) {
            return true;
        } else if seen.insert(value) {
            module.defining_op(value).into_iter().for_each(|op| op.each_use(|it| pending.push(it)));
        }
    }
    false
}
