//! The constants and plain instructions that front ends need, and passes do not.

use crate::{
    Access, Asm, Block, Build, Builder, BulkOp, Call, Case, Code, Diagnostic, Op, Operand,
    Signature, Symbol, Type, Value,
};

impl Builder<'_> {
    /// The float of type `ty` that is nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        if !ty.is_float() {
            let message = format!("`{}` is not a type of float", self.module.display_type(ty));
            self.mistake(Diagnostic::error(Code::Literal, message));
        }
        self.operand(ty, value)
    }

    /// `true` or `false`, as an `i1`.
    pub fn boolean(&mut self, value: bool) -> Value {
        self.int(Type::I1, value.into())
    }

    /// The null pointer.
    pub fn null(&mut self) -> Value {
        self.zero(Type::PTR)
    }

    /// The value of type `ty` whose bits are all zero.
    pub fn zero(&mut self, ty: Type) -> Value {
        self.module.zero(ty)
    }

    /// The address of a function or global.
    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.module.address(symbol)
    }

    /// Appends `freeze`, which gives any one value in place of an undefined one.
    pub fn freeze(&mut self, value: Value) -> Value {
        self.value(Op::Freeze { value })
    }

    /// Appends the replacing of member `index` of a struct or array value.
    pub fn insert(&mut self, aggregate: Value, index: u32, member: impl Operand) -> Value {
        let ty = self.module.member_type(self.ty(aggregate), &[index]).unwrap_or(Type::I64);
        let value = self.operand(ty, member);
        self.value(Op::Insert { aggregate, value, path: vec![index] })
    }

    /// Appends the filling of so many `bytes`, each with the `i8` `byte`.
    pub fn memset(&mut self, to: Value, byte: impl Operand, bytes: impl Operand) {
        let (source, bytes) = (self.operand(Type::I8, byte), self.operand(Type::I64, bytes));
        self.emit(Op::Bulk { op: BulkOp::Memset, to, source, bytes, access: Access::default() });
    }

    /// Appends a copy between places that may overlap.
    pub fn memmove(&mut self, to: Value, source: Value, bytes: impl Operand) {
        let bytes = self.operand(Type::I64, bytes);
        self.emit(Op::Bulk { op: BulkOp::Memmove, to, source, bytes, access: Access::default() });
    }

    /// Appends a call of the function to which `callee` points.
    pub fn call_indirect(
        &mut self,
        callee: Value,
        signature: Signature,
        args: &[Value],
    ) -> Option<Value> {
        let call = Call { signature: Some(signature), ..Call::new(callee, args.to_vec()) };
        self.emit(Op::Call(Box::new(call)))
    }

    /// Appends inline assembly that may have any effect, with LLVM's syntax for both strings.
    pub fn asm(
        &mut self,
        text: &str,
        constraints: &str,
        args: &[Value],
        result: Option<Type>,
    ) -> Option<Value> {
        let (text, constraints, args) = (text.to_owned(), constraints.to_owned(), args.to_vec());
        self.emit(Op::Asm(Box::new(Asm { pure: false, text, constraints, args, result })))
    }

    /// Ends the block by going to that of the case which equals `value`, or else to `default`.
    pub fn switch(
        &mut self,
        value: Value,
        default: Block,
        cases: impl IntoIterator<Item = (i64, Block)>,
    ) {
        let ty = self.ty(value);
        let case = |(number, block): (i64, Block)| Case {
            constant: self.int(ty, number),
            to: block.into(),
        };
        let cases = cases.into_iter().map(case).collect();
        self.emit(Op::Switch { value, default: default.into(), cases });
    }

    /// Ends a block whose end is never reached.
    pub fn unreachable(&mut self) {
        self.emit(Op::Unreachable);
    }
}
