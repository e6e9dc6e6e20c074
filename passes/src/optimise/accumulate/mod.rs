//! Turns a loop's commutative integer updates under `atomic` or `critical` into private sums.
//!
//! The size of the array is unknown, so each thread keeps a window on its first elements, and
//! updates the others as before. It adds its window to the array when it has finished the loop.

use omplower_ir::{
    Atomic, AtomicKind, BinaryOp, Build, Builder, CastOp, Clause, ClauseKind, Clauses, Def,
    Directive, Inst, IntPredicate, Module, Op, Operator, Ordering, Region, Type, Value, key,
};
use omplower_runtime_abi as abi;
use rustc_hash::{FxHashMap, FxHashSet};

use super::enclose::Uses;
use super::{Changed, Obstacle, Remarks, Subject};
use crate::analysis::{Behaviour, Scope, Touch, construct_of, is_pure};
use crate::operators::{identity, instruction_of};
use crate::rewrite::{append_copy, apply_edits};
use crate::runtime;

const WINDOW_BYTES: u64 = 16 * 1024;
const MOST_WINDOWS: usize = 4;
const MOST_UPDATES: usize = 64;

/// `*address = *address op operand`, with no other use of the old or the new value.
#[derive(Clone)]
struct Update {
    inst: Inst,
    address: Value,
    operand: Value,
    op: BinaryOp,
    kind: Kind,
    touch: Touch,
    /// What a critical section computes and loads first.
    preamble: Vec<Inst>,
}

/// The updates of one array must agree on this.
#[derive(Clone, PartialEq)]
struct Kind {
    operator: Operator,
    ty: Type,
    /// The clauses of the critical section, if the update is not atomic.
    critical: Option<Clauses>,
}

/// One thread's partial results for the start of an array. All but `kind` are its stack slots.
#[derive(Clone)]
struct Window {
    kind: Kind,
    length: u64,
    sums: Value,
    /// The array's address, and how many bytes of the window have been used.
    base: Value,
    used: Value,
    /// Whether no other team can be using the critical section.
    is_alone: Value,
}

enum Edit {
    Loop(Vec<Window>),
    Update { update: Update, base: Value, window: Window },
}

pub(super) fn run(module: &mut Module, function: &Subject, remarks: &mut Remarks) -> Changed {
    let teams: FxHashMap<Region, Inst> =
        function.teams(module).map(|(team, body)| (body, team)).collect();
    let (mut planned, mut lockers_in) = (Vec::new(), FxHashMap::default());
    for &(region, inst) in &function.constructs {
        let Op::Loop(nest) = &module[inst].op else { continue };
        let is_guard = |&inst: &Inst| {
            matches!(module[inst].op, Op::Atomic(_))
                || construct_of(module, inst, Directive::Critical).is_some()
        };
        if nest.levels.last().is_none_or(|level| level.directive != Directive::For) {
            continue;
        }
        let Some(first) = module.nested_insts(nest.body).into_iter().find(is_guard) else {
            continue;
        };
        let lockers = teams.get(&region).map(|&team| {
            let count = || count_lockers(&Scope::new(module, &function.memory, team));
            *lockers_in.entry(team).or_insert_with(count)
        });
        match plan(&mut Scope::new(module, &function.memory, inst), lockers) {
            Ok(arrays) => planned.push((inst, arrays)),
            Err(obstacle) => {
                remarks.did_not(module[first].loc, "does not accumulate privately", obstacle)
            }
        }
    }

    let mut edits = FxHashMap::default();
    for (inst, arrays) in planned {
        let mut windows = Vec::new();
        for updates in arrays {
            let kind = updates[0].0.kind.clone();
            let is_scalar = updates.iter().all(|(update, base)| update.address == *base);
            let length = if is_scalar { 1 } else { WINDOW_BYTES / module.layout(kind.ty).size };
            let [sums, base, used, is_alone] =
                [Type::PTR, Type::PTR, Type::PTR, Type::I1].map(|ty| module.new_param(ty));
            let window = Window { kind, length, sums, base, used, is_alone };
            for (update, base) in updates {
                remarks.did(
                    module[update.inst].loc,
                    "accumulates privately, and combines after the loop",
                );
                edits.insert(update.inst, Edit::Update { update, base, window: window.clone() });
            }
            windows.push(window);
        }
        edits.insert(inst, Edit::Loop(windows));
    }
    let changed = apply_edits(module, function.body, edits, |b, inst, edit| match edit {
        Edit::Loop(windows) => surround(b, inst, &windows),
        Edit::Update { update, base, window } => accumulate(b, &update, base, &window),
    });
    changed.into()
}

/// The updates of each array, each with its own name for the array's address.
///
/// `lockers` counts for the whole team, if that is in sight.
fn plan(scope: &mut Scope, lockers: Option<usize>) -> Result<Vec<Vec<(Update, Value)>>, Obstacle> {
    let (module, memory) = (scope.module, scope.memory);
    let updates: Vec<Update> = scope
        .insts
        .iter()
        .filter_map(|&inst| atomic_update(scope, inst).or_else(|| critical_update(scope, inst)))
        .collect();
    if updates.is_empty() || updates.len() > MOST_UPDATES {
        return Err("it is no commutative update of an integer whose result goes unused");
    }
    let mut own: FxHashSet<Inst> = updates.iter().map(|update| update.inst).collect();
    for critical in
        updates.iter().filter_map(|update| construct_of(module, update.inst, Directive::Critical))
    {
        own.extend(critical.body.into_iter().flat_map(|body| module.insts(body)));
    }
    updates.iter().flat_map(|update| &update.preamble).for_each(|inst| _ = own.remove(inst));

    let mut is_observed = false;
    for &inst in scope.insts.iter().filter(|inst| !own.contains(inst)) {
        let behaviour = memory.touches(module, inst, |touch| {
            is_observed |=
                updates.iter().any(|update| memory.may_alias(module, &update.touch, &touch));
        });
        let waits = Behaviour::ORDERS | Behaviour::TASKS | Behaviour::FORKS;
        if behaviour.intersects(waits)
            && !matches!(&module[inst].op, Op::Atomic(atomic) if is_blind(atomic))
        {
            return Err("the loop also synchronises in another way, or calls a function that may");
        }
    }
    if is_observed {
        return Err("the loop may use the variable in another way");
    }
    let is_critical = updates.iter().any(|update| update.kind.critical.is_some());
    if is_critical && lockers.is_none_or(|in_team| in_team > count_lockers(scope)) {
        return Err("code outside the loop may use the critical section too");
    }

    // What is left orders no other memory.
    scope.footprint.behaviour.remove(Behaviour::ORDERS);
    let mut arrays: Vec<(Value, Vec<(Update, Value)>)> = Vec::new();
    for update in &updates {
        let conflicts = |other: &Update| {
            other.kind != update.kind && memory.may_alias(module, &other.touch, &update.touch)
        };
        let (name, base) = array_of(scope, update.address)
            .ok_or("the address of the array changes in the loop")?;
        match arrays.iter_mut().find(|(known, all)| *known == name && all[0].0.kind == update.kind)
        {
            _ if updates.iter().any(conflicts) => {
                return Err("the loop may update the variable in different ways");
            }
            Some((_, all)) => all.push((update.clone(), base)),
            None => arrays.push((name, vec![(update.clone(), base)])),
        }
    }
    let few = arrays.len() <= MOST_WINDOWS;
    few.then(|| arrays.into_iter().map(|(_, updates)| updates).collect())
        .ok_or("the loop updates too many arrays")
}

/// How many instructions may enter a critical section, where they could see half-made updates.
fn count_lockers(scope: &Scope) -> usize {
    let may_lock = |op: &&Op| {
        let orders = scope.memory.calls.of_op(scope.module, op).contains(Behaviour::ORDERS);
        orders && matches!(op, Op::Call(_) | Op::Construct(_) | Op::Loop(_))
    };
    scope.insts.iter().map(|&inst| &scope.module[inst].op).filter(may_lock).count()
}

/// The invariant pointer that `address` is derived from: a name common to its like, and itself.
fn array_of(scope: &mut Scope, address: Value) -> Option<(Value, Value)> {
    let module = scope.module;
    let bases = std::iter::successors(Some(address), |&it| {
        if let Op::Gep { base, .. } = *module.defining_op(it)? { Some(base) } else { None }
    });
    bases.take(8).find_map(|base| Some((scope.invariant(base)?, base)))
}

/// Whether a thread learns nothing from the access, and orders nothing by it.
fn is_blind(atomic: &Atomic) -> bool {
    let is_relaxed =
        atomic.clauses.get(key::MemoryOrder).is_none_or(|&order| order == Ordering::Relaxed);
    is_relaxed && matches!(atomic.kind, AtomicKind::Update { capture: None, .. })
}

fn atomic_update(scope: &Scope, inst: Inst) -> Option<Update> {
    let module = scope.module;
    let Op::Atomic(atomic) = &module[inst].op else { return None };
    let AtomicKind::Update { old, body, .. } = atomic.kind else { return None };
    let [only, exit] = module.insts(body).take(3).collect::<Vec<_>>()[..] else { return None };
    let yields_it = module[exit].op == Op::Yield { value: module[only].result };
    let (op, operator, operand) =
        commutative(module, &module[only].op, old.0).filter(|_| yields_it && is_blind(atomic))?;
    let touch = Touch {
        root: scope.memory.root(module, atomic.address),
        class: None,
        writes: true,
        exact: None,
    };
    let kind = Kind { operator, ty: atomic.ty, critical: None };
    Some(Update { inst, address: atomic.address, operand, op, kind, touch, preamble: Vec::new() })
}

fn critical_update(scope: &Scope, inst: Inst) -> Option<Update> {
    let module = scope.module;
    let critical = construct_of(module, inst, Directive::Critical)?;
    let &[block] = &module[critical.body?].blocks[..] else { return None };
    let [ref before @ .., store, _] = module[block].insts[..] else { return None };
    let Op::Store { value, address, access } = module[store].op else { return None };
    let is_plain = |&inst: &Inst| scope.memory.calls.of_op(module, &module[inst].op).is_empty();
    let reads_it = |&&inst: &&Inst| matches!(module[inst].op, Op::Load { address: from, .. } if from == address);
    let old = module[*before.iter().find(reads_it)?].result?;
    let (op, operator, operand) = commutative(module, module.defining_op(value)?, old)?;

    let uses = Uses::new(module, module[block].insts.iter().copied());
    let preamble: Vec<Inst> = before
        .iter()
        .copied()
        .filter(|&inst| ![Some(old), Some(value)].contains(&module[inst].result))
        .collect();
    let only_reads = preamble
        .iter()
        .all(|&inst| is_pure(&module[inst].op) || matches!(module[inst].op, Op::Load { .. }));
    let is_closed = uses.of(old) == 1
        && uses.of(value) == 1
        && module.terminator(block) == Some(&Op::Terminator);
    let touch = Touch {
        root: scope.memory.root(module, address),
        class: access.alias,
        writes: true,
        exact: None,
    };
    let kind = Kind { operator, ty: module.ty(value), critical: Some(critical.clauses.clone()) };
    let update = Update { inst, address, operand, op, kind, touch, preamble };
    (only_reads && is_closed && module[block].insts.iter().all(is_plain)).then_some(update)
}

/// If `op` applies an operand to `old` in a way that commutes: how, how sums combine, and that operand.
fn commutative(module: &Module, op: &Op, old: Value) -> Option<(BinaryOp, Operator, Value)> {
    let &Op::Binary { op, lhs, rhs, .. } = op else { return None };
    let ty = Some(module.ty(old))
        .filter(|ty| ty.int_bits().is_some_and(|bits| (8..=64).contains(&bits)))?;
    let combining = if op == BinaryOp::Sub && lhs == old { BinaryOp::Add } else { op };
    let operator = Operator::ALL
        .iter()
        .copied()
        .find(|&operator| instruction_of(operator, ty) == Some(combining))?;
    ((lhs == old) != (rhs == old)).then_some((op, operator, if lhs == old { rhs } else { lhs }))
}

fn accumulate(b: &mut Builder, update: &Update, base: Value, window: &Window) {
    let privately = |b: &mut Builder| {
        let mut renamed = FxHashMap::default();
        update.preamble.iter().for_each(|&inst| append_copy(b, inst, &mut renamed));
        let [address, operand, base] = [update.address, update.operand, base]
            .map(|it| renamed.get(&it).copied().unwrap_or(it));
        let [end, start] =
            [address, base].map(|pointer| b.cast(CastOp::Ptrtoint, pointer, Type::I64));
        let (offset, size) = (b.sub(end, start), b.module().layout(window.kind.ty).size);
        // Any other bit set means outside the window, or between two of its elements.
        let stray = b.and(offset, !(((window.length - 1) * size) as i64));
        let is_inside = b.icmp(IntPredicate::Eq, stray, 0);
        let inside = |b: &mut Builder| {
            let sum = b.gep(Type::I8, window.sums, offset);
            apply(b, update.op, sum, operand);
            let reach = b.add(offset, size as i64);
            apply(b, BinaryOp::Umax, window.used, reach);
            b.store(base, window.base);
        };
        b.if_else(is_inside, inside, |b| {
            guarded(b, &window.kind, |b| publish(b, &window.kind, update.op, address, operand))
        });
    };
    match window.kind.critical {
        None => privately(b),
        Some(_) => b.if_else(window.is_alone, privately, |b| b.append(update.inst)),
    }
}

/// Sets up the windows, runs the loop, and empties them before its barrier.
fn surround(b: &mut Builder, inst: Inst, windows: &[Window]) {
    for window in windows {
        let Kind { operator, ty, .. } = window.kind;
        let array = b.module_mut().array_type(ty, window.length);
        for (name, ty) in [(window.sums, array), (window.base, Type::PTR), (window.used, Type::I64)]
        {
            let slot = b.alloca(ty);
            b.module_mut().replace_value(name, slot);
        }
        let (nothing, length, zero) = (
            identity(b.module_mut(), operator, ty),
            b.int(Type::I64, window.length as i64),
            b.int(Type::I64, 0),
        );
        b.store(zero, window.used);
        b.for_range(0, length, |b, position| {
            let sum = b.gep(ty, window.sums, position);
            b.store(nothing, sum);
        });
        if window.kind.critical.is_some() {
            let level = runtime::call(b, abi::LEVEL, args![]).expect("the entry has a result");
            let is_alone = b.icmp(IntPredicate::Sle, level, 1);
            b.module_mut().replace_value(window.is_alone, is_alone);
        }
    }
    let Op::Loop(nest) = &mut b.module_mut()[inst].op else {
        unreachable!("the edit is for a loop")
    };
    let clauses = &mut nest.levels.last_mut().expect("a loop has a level").clauses;
    let waits = !clauses.take_flag(ClauseKind::Nowait);
    clauses.push(Clause::Nowait);
    b.append(inst);
    windows.iter().for_each(|window| empty(b, window));
    if waits {
        b.construct(Directive::Barrier, [], None);
    }
}

fn empty(b: &mut Builder, window: &Window) {
    let Kind { operator, ty, .. } = window.kind;
    let op = instruction_of(operator, ty).expect("the operator came from an instruction");
    let (used, nothing) = (b.load(Type::I64, window.used), identity(b.module_mut(), operator, ty));
    let count = b.udiv(used, b.module().layout(ty).size as i64);
    let add_all = |b: &mut Builder| {
        b.for_range(0, count, |b, position| {
            let sum = b.gep(ty, window.sums, position);
            let sum = b.load(ty, sum);
            let matters = b.icmp(IntPredicate::Ne, sum, nothing);
            b.if_then(matters, |b| {
                let base = b.load(Type::PTR, window.base);
                let element = b.gep(ty, base, position);
                publish(b, &window.kind, op, element, sum);
            });
        });
    };
    // A thread that has made no update may be inside the critical section already.
    let has_updated = b.icmp(IntPredicate::Ne, used, 0);
    b.if_then(has_updated, |b| guarded(b, &window.kind, add_all));
}

/// Runs `body` in the critical section of `kind`, if it has one.
fn guarded(b: &mut Builder, kind: &Kind, body: impl FnOnce(&mut Builder)) {
    let Some(clauses) = kind.critical.clone() else { return body(b) };
    let body = b.region(Op::Terminator, body);
    b.construct(Directive::Critical, clauses, Some(body));
}

/// Updates shared memory, inside [`guarded`].
fn publish(b: &mut Builder, kind: &Kind, op: BinaryOp, address: Value, operand: Value) {
    if kind.critical.is_some() {
        return apply(b, op, address, operand);
    }
    let old = b.module_mut().new_param(kind.ty);
    let body = b.region(Op::Unreachable, |b| {
        let value = Some(b.binary(op, old, operand));
        b.emit(Op::Yield { value });
    });
    let update = AtomicKind::Update { capture: None, old: Def(old), body };
    let atomic = Atomic {
        directive: Directive::Atomic,
        ty: kind.ty,
        address,
        clauses: Clauses::default(),
        kind: update,
    };
    b.emit(Op::Atomic(Box::new(atomic)));
}

fn apply(b: &mut Builder, op: BinaryOp, address: Value, operand: Value) {
    let old = b.load(b.ty(operand), address);
    let new = b.binary(op, old, operand);
    b.store(new, address);
}
