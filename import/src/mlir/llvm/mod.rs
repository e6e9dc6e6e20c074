//! The `llvm` dialect. Arithmetic, memory and branches are here, and map one to one.

mod calls;
mod facts;
mod functions;
mod globals;
mod intrinsics;
mod x87;

use omplower_ir::{
    BinaryOp, Build, Case, CastOp, Constant, Edge, FloatPredicate, IntPredicate, Op, Type, UnaryOp,
    Value,
};

pub use facts::Facts;
pub use globals::is_external;

use crate::error::Result;
use crate::mlir::importer::{Importer, unknown};
use crate::syntax::{Attr, Name, Operation};

/// Among the constant indices of a `getelementptr`, stands for the next operand.
const DYNAMIC_INDEX: i32 = i32::MIN;

impl<'a> Importer<'a> {
    /// Converts a top-level operation, whose name without the dialect is `name`.
    pub fn llvm_definition(&mut self, name: &str, op: &'a Operation<'a>) -> Result<()> {
        match name {
            "func" => self.function(op),
            "mlir.global" => self.global(op),
            "comdat" => self.comdat(op),
            _ => Err(unknown(op)),
        }
    }

    /// Converts an operation in a block, whose name without the dialect is `name`.
    pub fn llvm_operation(&mut self, name: &str, op: &'a Operation<'a>) -> Result<Option<Value>> {
        op.exact_regions::<0>()?;
        if x87::involves_i80(op) {
            return self.i80_operation(name, op).map(Some);
        }
        if let Some(name) = name.strip_prefix("mlir.") {
            return self.constant_operation(name, op).map(Some);
        }
        if let Some(name) = name.strip_prefix("intr.") {
            return self.intrinsic(name, op);
        }
        let converted = match name {
            "alloca" => return self.stack_slot(op).map(Some),
            "call_intrinsic" => return self.named_intrinsic(op),
            "call" => self.call_operation(op)?,
            "load" => {
                let [address] = self.operands(op)?;
                let (ty, access) = (self.result_type(op)?, self.access(op)?);
                match self.described_field(address).filter(|&field| self.ty(field) == ty) {
                    Some(field) => return Ok(Some(field)),
                    None => Op::Load { ty, address, access },
                }
            }
            "store" => {
                let [value, address] = self.operands(op)?;
                self.note_store(value, address);
                Op::Store { value, address, access: self.access(op)? }
            }
            "br" | "cond_br" => self.branch_operation(op)?,
            "switch" => self.switch(op)?,
            "return" => Op::Return { value: self.optional(op, op.operands)? },
            "unreachable" => Op::Unreachable,
            _ => return self.computation(name, op).map(|pure| Some(self.value(pure))),
        };
        Ok(self.emit(converted))
    }

    fn constant_operation(&mut self, name: &str, op: &Operation<'a>) -> Result<Value> {
        let ty = self.result_type(op)?;
        match name {
            "constant" => self.constant(op.require("value")?, ty),
            "addressof" => self.constant(op.require("global_name")?, ty),
            "zero" => Ok(self.module.zero(ty)),
            "undef" | "poison" => Ok(self.module.constant(ty, Constant::Undef)),
            _ => Err(unknown(op)),
        }
    }

    /// An operation that has a result and no effect.
    fn computation(&mut self, name: &str, op: &Operation<'a>) -> Result<Op> {
        let flags = self.flags(op)?;
        Ok(match name {
            "getelementptr" => self.element_address(op)?,
            "insertvalue" => {
                let [aggregate, value] = self.operands(op)?;
                let path = self.member_path(op, aggregate, self.ty(value))?;
                Op::Insert { aggregate, value, path }
            }
            "extractvalue" => {
                let ([aggregate], ty) = (self.operands(op)?, self.result_type(op)?);
                Op::Extract { aggregate, path: self.member_path(op, aggregate, ty)? }
            }
            "icmp" => {
                let ([lhs, rhs], number) = (self.operands(op)?, op.require("predicate")?);
                let predicate = IntPredicate::ALL.get(number.int::<usize>()?);
                Op::Icmp {
                    predicate: *predicate.ok_or_else(|| number.unsupported("predicate"))?,
                    lhs,
                    rhs,
                }
            }
            "fcmp" => {
                // MLIR has the same order, between a `false` and a `true` that flang never uses.
                let ([lhs, rhs], number) = (self.operands(op)?, op.require("predicate")?);
                let predicate = FloatPredicate::ALL.get(number.int::<usize>()?.wrapping_sub(1));
                let predicate = *predicate.ok_or_else(|| number.unsupported("predicate"))?;
                Op::Fcmp { flags, predicate, lhs, rhs }
            }
            "select" => {
                let [condition, then, otherwise] = self.operands(op)?;
                Op::Select {
                    flags: self.flags_for(self.ty(then), flags),
                    condition,
                    then,
                    otherwise,
                }
            }
            "fneg" => Op::Unary { op: UnaryOp::Fneg, flags, value: self.operands::<1>(op)?[0] },
            "extractelement" => {
                let [vector, lane] = self.operands(op)?;
                Op::ExtractLane { vector, lane }
            }
            "insertelement" => {
                let [vector, value, lane] = self.operands(op)?;
                Op::InsertLane { vector, value, lane }
            }
            _ => match (BinaryOp::from_name(name), CastOp::from_name(name)) {
                (Some(binary), _) => {
                    let [lhs, rhs] = self.operands(op)?;
                    Op::Binary { op: binary, flags, lhs, rhs }
                }
                (_, Some(cast)) => {
                    let [value] = self.operands(op)?;
                    Op::Cast { op: cast, flags, value, to: self.result_type(op)? }
                }
                _ => return Err(unknown(op)),
            },
        })
    }

    /// The position of a member of type `ty`. Folding relies on its being right.
    fn member_path(&self, op: &Operation<'a>, aggregate: Value, ty: Type) -> Result<Vec<u32>> {
        let path: Vec<_> = op.require("position")?.items().map(Attr::int).collect::<Result<_>>()?;
        if path.is_empty() || self.module.member_type(self.ty(aggregate), &path) != Some(ty) {
            return Err(op.malformed("has a position that leads to no member of its type"));
        }
        Ok(path)
    }

    fn stack_slot(&mut self, op: &Operation<'a>) -> Result<Value> {
        let [count] = self.operands(op)?;
        let count = Some(count).filter(|&count| self.module.as_int(count) != Some(1));
        let (ty, align) = (self.type_attribute(op, "elem_type")?, op.read("alignment", Attr::int)?);
        let slot = self.value(Op::Alloca { ty, count, align });
        match op.read("bindc_name", Attr::string)? {
            Some(name) if name.starts_with(char::is_alphabetic) => self.module.set_name(slot, name),
            _ => _ = self.temporaries.slots.insert(slot),
        }
        Ok(slot)
    }

    fn element_address(&mut self, op: &Operation<'a>) -> Result<Op> {
        let mismatch = || op.malformed("has operands that do not match its indices");
        let (&base, mut dynamic) = op.operands.split_first().ok_or_else(mismatch)?;
        let mut indices = Vec::new();
        for index in op.require("rawConstantIndices")?.items() {
            indices.push(match index.int()? {
                DYNAMIC_INDEX => self.lookup(*dynamic.split_off_first().ok_or_else(mismatch)?)?,
                constant => self.int(Type::I32, constant.into()),
            });
        }
        if !dynamic.is_empty() {
            return Err(mismatch());
        }
        let inbounds = op.read("noWrapFlags", Attr::int::<u32>)?.is_some_and(|bits| bits & 1 != 0);
        let ty = self.type_attribute(op, "elem_type")?;
        Ok(Op::Gep { inbounds, ty, base: self.lookup(base)?, indices })
    }

    fn edge(&self, label: &str, args: &[Name]) -> Result<Edge> {
        Ok(Edge { block: self.successor(label)?, args: self.lookup_all(args)?.into() })
    }

    fn branch_operation(&mut self, op: &Operation<'a>) -> Result<Op> {
        let hints = self.loop_hints(op)?;
        match (op.name, op.successors) {
            ("llvm.br", [to]) => Ok(Op::Jump { to: self.edge(to, op.operands)?, hints }),
            ("llvm.cond_br", [then, otherwise]) => {
                let [condition, then_args, otherwise_args] = op.exact_groups()?;
                let condition = self.optional(op, condition)?;
                Ok(Op::Branch {
                    condition: condition.ok_or_else(|| op.malformed("needs a condition"))?,
                    then: self.edge(then, then_args)?,
                    otherwise: self.edge(otherwise, otherwise_args)?,
                    hints,
                })
            }
            _ => Err(op.malformed("has the wrong number of successors")),
        }
    }

    fn switch(&mut self, op: &Operation<'a>) -> Result<Op> {
        let [value, default_args, case_args] = op.exact_groups()?;
        let (Some(value), [default, labels @ ..]) = (self.optional(op, value)?, op.successors)
        else {
            return Err(op.malformed("needs a value and a default"));
        };
        let ty = self.ty(value);
        let image = op.get("case_values").map(|it| self.dense_image(it, ty)).transpose()?;
        let image = image.unwrap_or_default();
        let constants = image.chunks(self.module.layout(ty).size.max(1) as usize);
        if constants.len() != labels.len() {
            return Err(op.malformed("needs one value for each case"));
        }
        let args = op.split(case_args, "case_operand_segments", labels.len())?;
        let mut cases = Vec::new();
        for ((constant, label), args) in constants.zip(labels).zip(args) {
            cases.push(Case {
                constant: self.module.decode(ty, constant),
                to: self.edge(label, args)?,
            });
        }
        Ok(Op::Switch { value, default: self.edge(default, default_args)?, cases })
    }
}
