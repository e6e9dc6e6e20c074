//! The one outliner, and the helper functions that the runtime calls back.
//!
//! A region is lowered straight into its new function. Constructs inside it have been outlined
//! by the time it is scanned for captures, so each instruction is scanned once.
//!
//! ```text
//! %x = ...                    func @f.omp_ROLE.LINE(PARAMS) {
//! { use %x }           =>       %inner = RECEIVE
//!                               use %inner
//!                             }
//! ```

use omplower_ir::{
    Build, Cursor, Definition, Function, FunctionFlags, Linkage, Loc, Param, Signature, Symbol,
    Type, Value, Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Lowerer;
use super::frame::Frame;

impl Lowerer<'_> {
    /// Makes a function of whatever `body` appends, given the function's parameters.
    ///
    /// For each value from outside that it uses, in a fixed order, `receive` appends the way to
    /// get that value inside. The function is named after its source, its `role` and its line.
    pub fn outline(
        &mut self,
        role: &str,
        signature: Signature,
        body: impl FnOnce(&mut Self, &[Value]),
        mut receive: impl FnMut(&mut Self, Value) -> Value,
    ) -> Symbol {
        let name =
            format!("{}.omp_{role}.{}", self.module[self.source].name(), self.cursor.loc.line);
        let parent = self.module.function(self.source).expect("the source is a function");
        let function = Function {
            signature,
            settings: parent.settings.clone(),
            personality: parent.personality,
            terminate: parent.terminate,
            ..Function::default()
        };
        self.function(&name, function, |this, params| {
            this.module.describe_as_part(this.frame.function, this.source);
            body(this, params);
            let region = this.cursor.region;
            let insts: Vec<_> = this.module.insts(region).collect();
            let own = this.own_values();
            let mut received = FxHashMap::default();
            for inst in insts {
                this.module.settle_inst(inst);
                let mut op = this.module.take_op(inst);
                op.map_uses(|value| {
                    if own.contains(&value) || this.module.as_constant(value).is_some() {
                        return value;
                    }
                    *received.entry(value).or_insert_with(|| {
                        let inside = this.in_prologue(|this| receive(this, value));
                        if let Some(name) = this.module.name(value).map(str::to_owned) {
                            this.module.set_name(inside, name);
                        }
                        this.module.share_descriptions(value, inside);
                        inside
                    })
                });
                this.module[inst].op = op;
            }
        })
    }

    /// Makes a function of `arity` pointers that uses no value from outside.
    pub fn helper(
        &mut self,
        name: &str,
        arity: usize,
        body: impl FnOnce(&mut Self, &[Value]),
    ) -> Symbol {
        let helper = self.declare_helper(name, arity, self.cursor.loc);
        self.fill(helper, body);
        helper
    }

    /// Like [`Self::helper`], but leaves the body to [`Self::fill`].
    pub fn declare_helper(&mut self, name: &str, arity: usize, loc: Loc) -> Symbol {
        let signature = Signature::new(&vec![Type::PTR; arity], None);
        let helper = self.declare(name, Function { signature, ..Function::default() }, loc);
        self.shared.helpers.push(helper);
        helper
    }

    /// Gives the function being filled one more parameter.
    pub fn add_param(&mut self, param: Param) -> Value {
        let function =
            self.module.function_mut(self.frame.function).expect("a frame has a function");
        function.signature.params.push(param);
        let (value, entry) =
            (self.module.new_param(param.ty), self.module.entry(self.cursor.region));
        self.module[entry].params.push(value);
        value
    }

    /// Defines an internal function, which returns zero where `body` does not return itself.
    pub fn function(
        &mut self,
        name: &str,
        function: Function,
        body: impl FnOnce(&mut Self, &[Value]),
    ) -> Symbol {
        let symbol = self.declare(name, function, self.cursor.loc);
        self.fill(symbol, body);
        symbol
    }

    fn declare(&mut self, name: &str, function: Function, loc: Loc) -> Symbol {
        let types: Vec<Type> = function.signature.params.iter().map(|param| param.ty).collect();
        let (symbol, region) = (self.module.fresh_symbol(name), self.module.new_region(&types));
        let (linking, flags) = (Linkage::Internal.into(), FunctionFlags::NOUNWIND);
        let function = Function { linking, flags, body: Some(region), ..function };
        self.module.define(symbol, loc, Definition::Function(function));
        symbol
    }

    /// Gives a function that has been declared here whatever `body` appends.
    pub fn fill(&mut self, symbol: Symbol, body: impl FnOnce(&mut Self, &[Value])) {
        let function = self.module.function(symbol).expect("the symbol is a function");
        let (region, result) =
            (function.body.expect("it has an empty body"), function.signature.result);
        let result = result.map(|result| self.module.zero(result.ty));

        let outer_frame = std::mem::replace(&mut self.frame, Frame::new(self.module, symbol));
        let outer_cursor = self.cursor;
        self.cursor =
            Cursor { region, block: self.module.entry(region), loc: self.module[symbol].loc };
        let params = self.module.params(region).to_vec();
        body(self, &params);
        if self.is_open() {
            self.ret(result);
        }
        self.finish_frame();
        (self.frame, self.cursor) = (outer_frame, outer_cursor);
    }

    /// The values that the function being filled defines.
    fn own_values(&self) -> FxHashSet<Value> {
        let blocks = self.module[self.cursor.region].blocks.iter().chain([&self.frame.prologue]);
        let size = blocks.clone().map(|&block| self.module[block].insts.len()).sum();
        let mut own = FxHashSet::with_capacity_and_hasher(size, FxBuildHasher);
        for &block in blocks {
            own.extend(&self.module[block].params);
            own.extend(
                self.module[block].insts.iter().filter_map(|&inst| self.module[inst].result),
            );
        }
        own
    }
}
