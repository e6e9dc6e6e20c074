//! Builds variables and expressions.

use omplower_ir::FloatPredicate::{Ogt, Olt};
use omplower_ir::{
    Access, Arch, BinaryOp, Build, BulkOp, CastOp, Definition, Global, Linkage, Op, Operator,
    Signature, Symbol, Type, Value,
};

use super::{Emitter, Side};
use crate::model::{Expr, FILL_STEP, Home, Place, Shape, Var};

impl Emitter<'_> {
    /// The type of a cell on this target.
    pub fn scalar(&self, var: Var, cell: usize) -> Type {
        match self.variables[var].cells[cell] {
            Type::F80 if self.arch != Arch::X86_64 => Type::F128,
            ty => ty,
        }
    }

    pub fn whole_type(&mut self, var: Var) -> Type {
        let (first, length) = (self.scalar(var, 0), self.variables[var].cells.len());
        match self.variables[var].shape {
            Shape::Scalar => first,
            Shape::Array | Shape::Counted => self.module.array_type(first, length as u64),
            Shape::Vector => self.module.vector_type(first, length as u32),
            Shape::Object => Type::PTR,
            Shape::Padded(bytes) => self.module.array_type(first, bytes / 8),
            Shape::Struct => {
                let fields: Vec<Type> = (0..length).map(|cell| self.scalar(var, cell)).collect();
                self.module.struct_type(&fields)
            }
        }
    }

    /// The address of a variable in memory, or else its value.
    pub fn whole(&mut self, var: Var) -> Value {
        self.values[var].unwrap_or_else(|| {
            let global = self.global(var);
            match self.variables[var].home {
                Home::Threadprivate => self.value(Op::Threadprivate { global }),
                _ => self.module.address(global),
            }
        })
    }

    /// The variable's global, which is exported if the library needs it.
    pub fn global(&mut self, var: Var) -> Symbol {
        let symbol = self.globals[var].expect("a variable in use is in scope, or global");
        if let Definition::Global(global) = &mut self.module[symbol].definition
            && self.function.side == Side::Library
        {
            global.linking.linkage = None;
        }
        symbol
    }

    /// Gives the variable a global of type `ty`, and returns its address.
    fn define_global(&mut self, var: Var, ty: Type) -> Value {
        let global = Global {
            linking: Linkage::Internal.into(),
            thread_local: self.variables[var].home == Home::Threadprivate,
            initialiser: Some(self.module.zero(ty)),
            ..Global::new(ty)
        };
        let symbol = self.module.fresh_symbol("global");
        self.module.define(symbol, self.cursor.loc, Definition::Global(global));
        self.globals[var] = Some(symbol);
        let symbol = self.global(var);
        self.module.address(symbol)
    }

    pub fn declare(&mut self, var: Var, value: &Expr) {
        let (ty, home) = (self.whole_type(var), self.variables[var].home);
        match home {
            Home::Value => return self.define_value(var, ty, value),
            Home::Stack => {
                let slot = self.alloca(ty);
                self.bind(var, slot);
            }
            Home::Kept => {
                let (slot, keeper) = (self.alloca(ty), self.define_global(var, Type::PTR));
                self.bind(var, slot);
                self.support("keep", &[keeper, slot]);
            }
            Home::Dynamic => {
                let (one, length) = (self.int(Type::I64, 1), self.alloca(Type::I64));
                self.store(one, length);
                let count = Some(self.load(Type::I64, length));
                let slot = self.value(Op::Alloca { ty, count, align: None });
                self.bind(var, slot);
            }
            Home::Global | Home::Threadprivate => _ = self.define_global(var, ty),
        }
        if self.variables[var].shape == Shape::Object {
            let (cell, object) = (self.alloca(Type::I64), self.whole(var));
            self.store(cell, object);
        }
        self.fill(var, value);
    }

    fn define_value(&mut self, var: Var, ty: Type, value: &Expr) {
        let (mut whole, mut number) = (self.module.zero(ty), self.expr(value));
        for cell in 0..self.variables[var].cells.len() {
            if cell > 0 {
                number = self.add(number, FILL_STEP);
            }
            let value = self.encode(var, cell, number);
            whole = match self.variables[var].shape {
                Shape::Scalar => value,
                Shape::Vector => {
                    let lane = self.int(Type::I64, cell as i64);
                    self.value(Op::InsertLane { vector: whole, value, lane })
                }
                _ => self.value(Op::Insert { aggregate: whole, value, path: vec![cell as u32] }),
            };
        }
        self.bind(var, whole);
    }

    pub fn fill(&mut self, var: Var, value: &Expr) {
        let first = self.expr(value);
        if let Shape::Padded(bytes) = self.variables[var].shape {
            let (to, source) = (self.whole(var), self.int(Type::I8, 0));
            let bytes = self.int(Type::I64, bytes as i64);
            self.emit(Op::Bulk {
                op: BulkOp::Memset,
                to,
                source,
                bytes,
                access: Access::default(),
            });
        }
        self.each_cell(var, |b, cell, index| {
            let offset = b.arithmetic(BinaryOp::Mul, index, FILL_STEP);
            let number = b.arithmetic(BinaryOp::Add, first, offset);
            let (value, address) = (b.encode(var, cell, number), b.address(var, cell, index));
            b.store(value, address);
        });
    }

    fn digest(&mut self, var: Var) -> Value {
        let (zero, is_looped) = (self.int(Type::I64, 0), self.variables[var].is_indexable());
        let mut hash = zero;
        let slot = is_looped.then(|| self.alloca(Type::I64));
        slot.inspect(|&slot| self.store(zero, slot));
        self.each_cell(var, |b, cell, index| {
            let before = slot.map_or(hash, |slot| b.load(Type::I64, slot));
            let (shifted, number) =
                (b.arithmetic(BinaryOp::Mul, before, 31), b.read(var, cell, index));
            hash = b.arithmetic(BinaryOp::Add, number, shifted);
            slot.inspect(|&slot| b.store(hash, slot));
        });
        slot.map_or(hash, |slot| self.load(Type::I64, slot))
    }

    /// Runs `visit` with each cell's index, and the number of a cell that has the same type.
    fn each_cell(&mut self, var: Var, mut visit: impl FnMut(&mut Self, usize, Value)) {
        let length = self.variables[var].cells.len();
        if self.variables[var].is_indexable() {
            let end = self.int(Type::I64, length as i64);
            return self.for_range(0, end, |b, index| visit(b, 0, index));
        }
        for cell in 0..length {
            let index = self.int(Type::I64, cell as i64);
            visit(self, cell, index);
        }
    }

    /// Adds or multiplies, unless a zero makes that needless.
    fn arithmetic(&mut self, op: BinaryOp, lhs: Value, rhs: impl omplower_ir::Operand) -> Value {
        let rhs = self.operand(Type::I64, rhs);
        match (self.module.as_int(lhs), op, self.module.as_int(rhs)) {
            (Some(0), BinaryOp::Mul, _) | (_, BinaryOp::Add, Some(0)) => lhs,
            _ => self.binary(op, lhs, rhs),
        }
    }

    fn address(&mut self, var: Var, cell: usize, index: Value) -> Value {
        let base = self.whole(var);
        match self.variables[var].shape {
            Shape::Scalar => base,
            Shape::Object => self.load(Type::PTR, base),
            Shape::Struct => {
                let indices = vec![self.int(Type::I64, 0), self.int(Type::I32, cell as i64)];
                let ty = self.whole_type(var);
                self.value(Op::Gep { inbounds: true, ty, base, indices })
            }
            _ => self.value(Op::Gep {
                inbounds: true,
                ty: self.scalar(var, 0),
                base,
                indices: vec![index],
            }),
        }
    }

    pub fn cell_type(&self, place: &Place) -> Type {
        self.scalar(place.var, place.cell())
    }

    pub fn cell_address(&mut self, place: &Place) -> Value {
        let index = self.expr(&place.index);
        if place.in_bytes {
            let base = self.whole(place.var);
            return self.gep(Type::I8, base, index);
        }
        self.address(place.var, place.cell(), index)
    }

    /// What a cell holds for `value`.
    pub fn cell_value(&mut self, place: &Place, value: &Expr) -> Value {
        let number = self.expr(value);
        self.encode(place.var, place.cell(), number)
    }

    fn read(&mut self, var: Var, cell: usize, index: Value) -> Value {
        let variable = &self.variables[var];
        let value = if variable.home == Home::Value {
            let whole = self.whole(var);
            match variable.shape {
                Shape::Scalar => whole,
                Shape::Vector => self.value(Op::ExtractLane { vector: whole, lane: index }),
                _ => self.value(Op::Extract { aggregate: whole, path: vec![cell as u32] }),
            }
        } else {
            let address = self.address(var, cell, index);
            self.load(self.scalar(var, cell), address)
        };
        self.decode(var, value)
    }

    fn encode(&mut self, var: Var, cell: usize, mut number: Value) -> Value {
        if self.variables[var].is_logical() {
            number = self.and(number, 1);
        }
        match self.scalar(var, cell) {
            Type::PTR => self.cast(CastOp::Inttoptr, number, Type::PTR),
            Type::I128 if !self.variables[var].is_logical() => {
                let low = self.cast(CastOp::Zext, number, Type::I128);
                let high = self.shl(low, 64);
                self.or(high, low)
            }
            ty if self.variables[var].rounds => {
                let top = self.lshr(number, 11);
                self.cast(CastOp::Sitofp, top, ty)
            }
            ty if ty.is_float() => {
                let byte = self.resize(number, Type::I8);
                self.cast(CastOp::Sitofp, byte, ty)
            }
            ty => self.resize(number, ty),
        }
    }

    fn decode(&mut self, var: Var, value: Value) -> Value {
        match self.ty(value) {
            _ if self.variables[var].rounds => self.cast(CastOp::Bitcast, value, Type::I64),
            Type::PTR => self.cast(CastOp::Ptrtoint, value, Type::I64),
            Type::I128 => {
                let high = self.lshr(value, 64);
                let sum = self.add(high, value);
                self.resize(sum, Type::I64)
            }
            ty if ty.is_float() => self.cast(CastOp::Fptosi, value, Type::I64),
            _ => self.resize(value, Type::I64),
        }
    }

    /// Applies the variable's operator.
    pub fn combine(&mut self, var: Var, old: Value, operand: Value) -> Value {
        let operator =
            self.variables[var].operator.expect("only a variable with an operator is updated");
        let op = match (operator, self.ty(old).is_float()) {
            (Operator::Add, true) => BinaryOp::Fadd,
            (Operator::Mul, true) => BinaryOp::Fmul,
            // As front ends write them.
            (Operator::Min | Operator::Max, true) => {
                let order = if operator == Operator::Min { Olt } else { Ogt };
                let keeps_old = self.fcmp(order, old, operand);
                return self.select(keeps_old, old, operand);
            }
            (Operator::Add, _) => BinaryOp::Add,
            (Operator::Mul, _) => BinaryOp::Mul,
            (Operator::Min, _) => BinaryOp::Smin,
            (Operator::Max, _) => BinaryOp::Smax,
            (Operator::Umin, _) => BinaryOp::Umin,
            (Operator::Umax, _) => BinaryOp::Umax,
            (Operator::And | Operator::LogicalAnd, _) => BinaryOp::And,
            (Operator::Or | Operator::LogicalOr, _) => BinaryOp::Or,
            (Operator::Xor, _) => BinaryOp::Xor,
        };
        self.binary(op, old, operand)
    }

    /// `value` as an integer of type `ty`.
    pub fn number(&mut self, ty: Type, value: &Expr) -> Value {
        let number = self.expr(value);
        self.resize(number, ty)
    }

    pub fn expr(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Const(value) => self.int(Type::I64, *value),
            Expr::Read(place) if place.in_bytes => {
                let address = self.cell_address(place);
                let value = self.load(self.cell_type(place), address);
                self.decode(place.var, value)
            }
            Expr::Read(place) => {
                let index = self.expr(&place.index);
                self.read(place.var, place.cell(), index)
            }
            Expr::Digest(var) => self.digest(*var),
            Expr::Binary(op, lhs, rhs) => {
                let (lhs, rhs) = (self.expr(lhs), self.expr(rhs));
                self.binary(*op, lhs, rhs)
            }
            Expr::Misalignment(var, align) => {
                let address = self.whole(*var);
                let number = self.cast(CastOp::Ptrtoint, address, Type::I64);
                self.urem(number, i64::from(*align))
            }
            Expr::Callee(var) => {
                let (callee, signature) = (self.whole(*var), Signature::new(&[], Some(Type::I64)));
                self.call_through(callee, Vec::new(), signature).expect("the function has a result")
            }
            Expr::TeamSize => self.ask("omp_get_num_threads", &[]),
            Expr::ThreadNumber => self.ask("omp_get_thread_num", &[]),
            Expr::Level => self.ask("omp_get_level", &[]),
            Expr::TeamNumber => self.ask("omp_get_team_num", &[]),
            Expr::InExplicitTask => self.ask("omp_in_explicit_task", &[]),
            Expr::Cancellation => self.ask("omp_get_cancellation", &[]),
        }
    }

    /// Calls a function of the support code that gives an integer.
    pub fn ask(&mut self, name: &str, args: &[Value]) -> Value {
        let answer = self.support(name, args).expect("the function has a result");
        self.resize(answer, Type::I64)
    }
}
