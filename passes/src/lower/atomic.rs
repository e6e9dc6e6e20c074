//! Atomic constructs.
//!
//! A variable's size and alignment alone choose between the processor's instructions and
//! libatomic, so that all accesses to one variable exclude one another.

use omplower_ir::{
    Access, Atomic, AtomicKind, BinaryOp, Build, Captured, FloatPredicate, IntPredicate, Op,
    Ordering, Region, RmwOp, Type, Value, key,
};
use omplower_runtime_abi::{self as abi, memory_order};

use super::Lowerer;

impl Lowerer<'_> {
    pub(super) fn atomic(&mut self, atomic: Atomic) -> Option<Value> {
        let Atomic { directive, ty, address, mut clauses, kind } = atomic;
        let order = clauses.take(key::MemoryOrder).unwrap_or(Ordering::Relaxed);
        let failure = clauses.take(key::Fail).unwrap_or(order.of_read());
        self.finish(directive, clauses);
        match kind {
            AtomicKind::Read => {
                let seen = self.slot(ty);
                self.read_into(seen, ty, address, order.of_read());
                Some(self.load(ty, seen))
            }
            AtomicKind::Write { value } => {
                self.write(value, address, order.of_write());
                None
            }
            AtomicKind::Update { capture, old, body } => {
                let (before, after) = self.update(ty, address, order, old.0, body);
                capture.map(|which| if which == Captured::Old { before } else { after })
            }
            AtomicKind::Compare { expected, new }
                if ty.is_float() || self.atomic_word(ty) != Some(ty) =>
            {
                let order = stronger(order, failure);
                let (before, _) = self.update_until_stored(ty, address, order, |this, old| {
                    let matches = this.equal(old, expected);
                    this.select(matches, new, old)
                });
                Some(before)
            }
            AtomicKind::Compare { expected, new } => {
                Some(self.value(Op::Cas { address, expected, new, success: order, failure }))
            }
        }
    }

    /// The type as which the processor moves a `ty` atomically, if it can.
    pub(super) fn atomic_word(&self, ty: Type) -> Option<Type> {
        let layout = self.module.layout(ty);
        let fits = matches!(layout.size, 1 | 2 | 4 | 8) && layout.align == layout.size;
        fits.then(|| if ty == Type::PTR { Some(ty) } else { Type::int(8 * layout.size as u32) })?
    }

    /// Applies `op` to memory in one instruction, if there is one, and gives what was there.
    pub(super) fn fetch_and(
        &mut self,
        op: BinaryOp,
        address: Value,
        value: Value,
        ordering: Ordering,
    ) -> Option<Value> {
        let op = self.rmw_op(op, self.ty(value))?;
        Some(self.value(Op::Rmw { op, address, value, ordering }))
    }

    /// Stores what `update` makes of the variable, again if another thread comes between.
    /// Gives the values before and after.
    pub(super) fn update_until_stored(
        &mut self,
        ty: Type,
        address: Value,
        order: Ordering,
        update: impl FnOnce(&mut Self, Value) -> Value,
    ) -> (Value, Value) {
        // The bytes as read stay in memory, where padding and NaNs compare equal to themselves.
        let (seen, wanted) = (self.slot(ty), self.slot(ty));
        let size = self.module.layout(ty).size as i64;
        self.read_into(seen, ty, address, order.of_read());
        let (attempt, stored) = (self.block("attempt", &[]), self.block("stored", &[]));
        self.jump(attempt, &[]);
        self.switch_to(attempt);
        let before = self.load(ty, seen);
        let after = update(self, before);
        self.memcpy(wanted, seen, size);
        self.store(after, wanted);

        let failure = order.of_read();
        let succeeded = match self.atomic_word(ty) {
            Some(word) => {
                let (expected, new) = (self.load(word, seen), self.load(word, wanted));
                let found = self.value(Op::Cas { address, expected, new, success: order, failure });
                self.store(found, seen);
                self.icmp(IntPredicate::Eq, found, expected)
            }
            None => self.ask(
                abi::ATOMIC_CAS,
                args![size, address, seen, wanted, c_order(order), c_order(failure)],
            ),
        };
        self.branch(succeeded, stored, attempt);
        self.switch_to(stored);
        (before, after)
    }

    fn update(
        &mut self,
        ty: Type,
        address: Value,
        order: Ordering,
        old: Value,
        body: Region,
    ) -> (Value, Value) {
        let run_body = |this: &mut Self, before| {
            this.module.replace_value(old, before);
            this.inline_yielding(body, Some(ty)).expect("an update yields a value")
        };
        let fetched = self
            .single_operation(old, body)
            .and_then(|(op, value)| self.fetch_and(op, address, value, order));
        match fetched {
            Some(before) => (before, run_body(self, before)),
            None => self.update_until_stored(ty, address, order, run_body),
        }
    }

    /// The operation and operand of an update that is just `old op operand`.
    fn single_operation(&self, old: Value, body: Region) -> Option<(BinaryOp, Value)> {
        let [only, exit] = self.module.insts(body).collect::<Vec<_>>()[..] else { return None };
        let (&Op::Binary { op, lhs, rhs, .. }, &Op::Yield { value }) =
            (&self.module[only].op, &self.module[exit].op)
        else {
            return None;
        };
        match (lhs == old, rhs == old) {
            _ if value != self.module[only].result => None,
            (true, false) => Some((op, rhs)),
            (false, true) if op.is_commutative() => Some((op, lhs)),
            _ => None,
        }
    }

    fn rmw_op(&self, op: BinaryOp, ty: Type) -> Option<RmwOp> {
        let is_native = matches!(ty, Type::F32 | Type::F64) || self.atomic_word(ty) == Some(ty);
        Some(match op {
            _ if !is_native => return None,
            BinaryOp::Add => RmwOp::Add,
            BinaryOp::Sub => RmwOp::Sub,
            BinaryOp::And => RmwOp::And,
            BinaryOp::Or => RmwOp::Or,
            BinaryOp::Xor => RmwOp::Xor,
            BinaryOp::Smin => RmwOp::Smin,
            BinaryOp::Smax => RmwOp::Smax,
            BinaryOp::Umin => RmwOp::Umin,
            BinaryOp::Umax => RmwOp::Umax,
            BinaryOp::Fadd => RmwOp::Fadd,
            BinaryOp::Fsub => RmwOp::Fsub,
            _ => return None,
        })
    }

    fn read_into(&mut self, slot: Value, ty: Type, address: Value, order: Ordering) {
        match self.atomic_word(ty) {
            Some(word) => {
                let bits = self.value(Op::Load { ty: word, address, access: atomically(order) });
                self.store(bits, slot);
            }
            None => {
                let size = self.module.layout(ty).size as i64;
                self.runtime(abi::ATOMIC_LOAD, args![size, address, slot, c_order(order)]);
            }
        }
    }

    fn write(&mut self, value: Value, address: Value, order: Ordering) {
        let (ty, slot) = (self.ty(value), self.spill(value));
        match self.atomic_word(ty) {
            Some(word) => {
                let value = self.load(word, slot);
                self.emit(Op::Store { value, address, access: atomically(order) });
            }
            None => {
                let size = self.module.layout(ty).size as i64;
                self.runtime(abi::ATOMIC_STORE, args![size, address, slot, c_order(order)]);
            }
        }
    }

    /// Compares number by number, so that zeros of either sign match and NaNs do not.
    fn equal(&mut self, lhs: Value, rhs: Value) -> Value {
        let ty = self.ty(lhs);
        if ty.is_float() {
            return self.fcmp(FloatPredicate::Oeq, lhs, rhs);
        } else if ty.is_scalar() {
            return self.icmp(IntPredicate::Eq, lhs, rhs);
        }
        let [real, imaginary] = [0, 1].map(|part| {
            let [lhs, rhs] =
                [lhs, rhs].map(|aggregate| self.value(Op::Extract { aggregate, path: vec![part] }));
            self.equal(lhs, rhs)
        });
        self.and(real, imaginary)
    }
}

fn atomically(order: Ordering) -> Access {
    Access { atomic: Some(order), ..Access::default() }
}

fn stronger(success: Ordering, failure: Ordering) -> Ordering {
    match (success, failure) {
        (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
        _ => success.max(failure),
    }
}

fn c_order(order: Ordering) -> i64 {
    match order {
        Ordering::Relaxed => memory_order::RELAXED,
        Ordering::Acquire => memory_order::ACQUIRE,
        Ordering::Release => memory_order::RELEASE,
        Ordering::AcqRel => memory_order::ACQ_REL,
        Ordering::SeqCst => memory_order::SEQ_CST,
    }
}
