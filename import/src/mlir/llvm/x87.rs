//! `i80`, as which flang handles the bits of a `real(10)`.
//!
//! The IR has no such width. An `i80` is held in an `i128` whose upper bits are clear.

use omplower_ir::{
    BinaryOp, Build, CastOp, Constant, Flags, IntPredicate, Op, Type, UnaryOp, Value, Walk,
};

use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::Operation;

const SPARE_BITS: i64 = 128 - 80;

/// Whether `op` takes or gives an `i80`.
pub fn involves_i80(op: &Operation<'_>) -> bool {
    op.result_type == "i80"
        || op.operand_types.ends_with("i80")
        || op.operand_types.starts_with("i80")
}

impl<'a> Importer<'a> {
    pub(super) fn i80_operation(&mut self, name: &str, op: &Operation<'a>) -> Result<Value> {
        let wide = match name {
            "mlir.constant" => self.constant(op.require("value")?, Type::I128)?,
            "intr.ctlz" => {
                let zeros = self.unary(UnaryOp::Ctlz, self.operands::<1>(op)?[0]);
                self.sub(zeros, SPARE_BITS)
            }
            _ => {
                let computation = self.computation(name, op);
                let computation = computation.map_err(|_| op.unsupported("cannot take `i80`"))?;
                self.widened(computation, op.operand_types.ends_with("i80"))
            }
        };
        if op.result_type != "i80" {
            return Ok(wide);
        }
        let mask = self.module.constant(Type::I128, Constant::Bits(u128::MAX >> SPARE_BITS));
        Ok(self.and(wide, mask))
    }

    /// Appends what `op` means for 80 bits, but for clearing the rest of its result.
    fn widened(&mut self, mut op: Op, takes_i80: bool) -> Value {
        use IntPredicate::{Sge, Sgt, Sle, Slt};
        match op {
            Op::Cast { op: CastOp::Bitcast, value, to, .. } => {
                let (slot, zero) = (self.alloca(Type::I128), self.int(Type::I128, 0));
                self.temporaries.slots.insert(slot);
                self.store(zero, slot);
                self.store(value, slot);
                return self.load(to, slot);
            }
            Op::Binary { op: BinaryOp::Ashr | BinaryOp::Sdiv | BinaryOp::Srem, .. }
            | Op::Icmp { predicate: Slt | Sle | Sgt | Sge, .. }
            | Op::Cast { op: CastOp::Sext | CastOp::Sitofp, .. }
            | Op::Gep { .. }
                if takes_i80 =>
            {
                op.map_uses(|value| self.with_sign(value));
            }
            Op::Binary { ref mut flags, .. } => *flags = Flags::empty(),
            _ => {}
        }
        match op {
            Op::Cast { value, to, .. } if self.ty(value) == to => value,
            _ => self.value(op),
        }
    }

    fn with_sign(&mut self, value: Value) -> Value {
        if self.ty(value) != Type::I128 {
            return value;
        }
        let raised = self.binary(BinaryOp::Shl, value, SPARE_BITS);
        self.binary(BinaryOp::Ashr, raised, SPARE_BITS)
    }
}
