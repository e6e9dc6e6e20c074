//! The code that fills a thread's window, and empties it into the shared array.

use omplower_ir::{
    BinaryOp, Build, Builder, CastOp, Clause, Directive, Inst, IntPredicate, Op, Question, Type,
    Value,
};
use rustc_hash::FxHashMap;

use super::{Kind, Update, Window};
use crate::rewrite::{append_copy, atomic_update, before_barrier, block, scratch};

pub(super) fn accumulate(b: &mut Builder, update: &Update, base: Value, window: &Window) {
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
            b.store(base, window.base);
            if let Some(journal) = window.journal {
                return journal.note(b, window, offset, update.op, operand);
            }
            let sum = b.gep(Type::I8, window.sums, offset);
            apply(b, update.op, sum, operand);
            let reach = b.add(offset, size as i64);
            apply(b, BinaryOp::Umax, window.used, reach);
        };
        b.if_else(is_inside, inside, |b| {
            guarded(b, &window.kind, |b| publish(b, &window.kind, update.op, address, operand))
        });
    };
    if window.kind.critical.is_none() && window.journal.is_none() {
        return privately(b);
    }
    b.if_else(window.is_wanted, privately, |b| b.append(update.inst));
}

/// Sets up the windows, runs the loop, and empties them before its barrier.
pub(super) fn surround(b: &mut Builder, inst: Inst, windows: &[Window]) {
    let mut sums: Vec<Clause> = Vec::new();
    for window in windows {
        let array = b.module_mut().array_type(window.kind.ty, window.length);
        sums.push(scratch(b, array, None, window.sums));
        sums.extend(window.journal.into_iter().flat_map(|it| it.memory(b, window)));
    }
    before_barrier(b, inst, |b| {
        let body = b.region(Op::Terminator, |b| {
            windows.iter().for_each(|window| clear(b, window));
            b.append(inst);
            windows.iter().for_each(|window| empty(b, window));
        });
        block(b, sums, body);
    });
}

fn clear(b: &mut Builder, window: &Window) {
    let Kind { operator, ty, .. } = window.kind;
    for (name, ty) in [(window.base, Type::PTR), (window.used, Type::I64)] {
        let slot = b.alloca(ty);
        b.module_mut().replace_value(name, slot);
    }
    let (nothing, length, zero) = (
        operator.identity(b.module_mut(), ty),
        b.int(Type::I64, window.length as i64),
        b.int(Type::I64, 0),
    );
    b.store(zero, window.used);
    let mut is_wanted = b.int(Type::I1, 1);
    if window.journal.is_some() {
        let threads = b.query(Question::TeamSize);
        is_wanted = b.icmp(IntPredicate::Sgt, threads, 1);
    } else {
        b.for_range(0, length, |b, position| {
            let sum = b.gep(ty, window.sums, position);
            b.store(nothing, sum);
        });
    }
    if window.kind.critical.is_some() {
        let level = b.query(Question::Level);
        let is_alone = b.icmp(IntPredicate::Sle, level, 1);
        is_wanted = if window.journal.is_some() { b.and(is_wanted, is_alone) } else { is_alone };
    }
    b.module_mut().replace_value(window.is_wanted, is_wanted);
}

fn empty(b: &mut Builder, window: &Window) {
    if let Some(journal) = window.journal {
        return journal.empty(b, window);
    }
    let Kind { operator, ty, .. } = window.kind;
    let op = operator.instruction(ty).expect("the operator came from an instruction");
    let (used, nothing) = (b.load(Type::I64, window.used), operator.identity(b.module_mut(), ty));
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
pub(super) fn guarded(b: &mut Builder, kind: &Kind, body: impl FnOnce(&mut Builder)) {
    let Some(clauses) = kind.critical.clone() else { return body(b) };
    let body = b.region(Op::Terminator, body);
    b.construct(Directive::Critical, clauses, Some(body));
}

/// Updates shared memory, inside [`guarded`].
fn publish(b: &mut Builder, kind: &Kind, op: BinaryOp, address: Value, operand: Value) {
    if kind.critical.is_some() {
        return apply(b, op, address, operand);
    }
    atomic_update(b, kind.ty, address, |b, old| b.binary(op, old, operand));
}

fn apply(b: &mut Builder, op: BinaryOp, address: Value, operand: Value) {
    let old = b.load(b.ty(operand), address);
    let new = b.binary(op, old, operand);
    b.store(new, address);
}
