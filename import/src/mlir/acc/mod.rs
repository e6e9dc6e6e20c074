//! The `acc` dialect, in which FIR's types remain.
//!
//! An operation that names a variable stands before the construct that lists it, and its result
//! is the variable's address on the device. For shared data that is the address that it has.

mod arrays;
mod clauses;
mod copies;
mod declared;
mod loops;
mod operators;
mod routines;
mod types;
mod unstructured;
mod variables;

use omplower_ir::{Build, Clause, Code, Directive, Inst, Op, Region, Shape, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use self::copies::Copy;
use crate::error::Result;
use crate::mlir::importer::{Importer, unknown};
use crate::syntax::{Attr, Name, Operation};

pub use types::intrinsic_type;

/// What operations of the dialect leave for later ones in the same function.
#[derive(Default)]
pub struct State<'a> {
    /// The operation behind each variable of a data clause, and each section's bounds.
    described: FxHashMap<Name, &'a Operation<'a>>,
    copies: FxHashMap<Name, Copy>,
    /// The parameters that are OPTIONAL.
    pub optionals: FxHashSet<Value>,
    /// The addresses that mean others within the current construct.
    renamed: FxHashMap<Value, Value>,
    /// The compute construct around the cursor.
    pub compute: Option<Directive>,
    /// The scalars that are shared only because `kernels` does so by default.
    implicit_scalars: FxHashMap<Value, Type>,
    /// The loops that have no directive in the source, and the variables of their indices.
    plain_loops: FxHashMap<Inst, Value>,
    is_used: bool,
}

impl<'a> Importer<'a> {
    /// Converts an operation in a block, whose name without the dialect is `name`.
    pub fn acc_operation(&mut self, name: &str, op: &'a Operation<'a>) -> Result<Option<Value>> {
        self.acc.is_used = true;
        match name {
            "yield" => _ = self.emit(Op::Yield { value: self.optional(op, op.operands)? }),
            "terminator" => _ = self.emit(Op::Terminator),
            "bounds" => _ = self.describe(op)?,
            "copyin"
            | "create"
            | "present"
            | "nocreate"
            | "deviceptr"
            | "attach"
            | "getdeviceptr"
            | "update_device"
            | "use_device"
            | "declare_device_resident"
            | "declare_link" => _ = self.shared_variable(op)?,
            "cache" => {
                let address = self.shared_variable(op)?;
                let list = Clause::List(self.address_in(address).into_iter().collect());
                self.construct(Directive::AccCache, [list], None);
            }
            "private" | "firstprivate" | "reduction" => self.private_variable(op)?,
            "atomic.read" | "atomic.write" | "atomic.update" => self.atomic(op)?,
            "atomic.capture" => self.atomic_capture(op)?,
            "loop" => self.acc_loop(op)?,
            "declare_enter" => self.acc_directive(Directive::AccDeclare, op)?,
            _ => {
                self.acc_directive(Directive::from_name(op.name).ok_or_else(|| unknown(op))?, op)?
            }
        }
        Ok(None)
    }

    /// Converts `builtin.unrealized_conversion_cast`, between a FIR type and its LLVM form.
    pub fn fir_cast(&mut self, op: &Operation<'a>) -> Result<Option<Value>> {
        let [value] = self.operands(op)?;
        let name = op.result.ok_or_else(|| op.malformed("needs a result"))?;
        self.bind(name, value).map(|()| None)
    }

    /// What `value` means at the cursor: the innermost copy, if it is the address of an original.
    pub fn renamed(&self, mut value: Value) -> Value {
        while let Some(&inside) = self.acc.renamed.get(&value) {
            value = inside;
        }
        value
    }

    /// Mends what can be seen only in the whole of a converted function, whose `body` this is.
    pub fn finish_acc(&mut self, op: &Operation<'a>, body: Region) -> Result<()> {
        if self.acc.is_used {
            self.mend_variables(body);
        }
        let is_used = std::mem::take(&mut self.acc).is_used;
        self.state_routines(op, body, is_used)
    }

    fn acc_directive(&mut self, directive: Directive, op: &'a Operation<'a>) -> Result<()> {
        let header = self.acc_header(directive, op)?;
        let body = match directive.shape() {
            Shape::Block => {
                let outer = self.acc.compute;
                self.acc.compute = outer.or(directive.is_acc_compute().then_some(directive));
                let body = self.acc_body(op, &header.copies, &[])?;
                self.acc.compute = outer;
                self.share_if_declared(&header.copies, body);
                self.replace_exits(body, |this, _| _ = this.emit(Op::Terminator));
                Some(body)
            }
            _ => op.exact_regions::<0>().map(|_| None)?,
        };
        self.construct(directive, header.into_clauses(), body);
        Ok(())
    }

    /// Converts the region of `op`, in which the names of its `copies` mean them.
    fn acc_body(
        &mut self,
        op: &'a Operation<'a>,
        copies: &[Copy],
        arguments: &[Value],
    ) -> Result<Region> {
        let ([source], mut hidden) = (op.exact_regions()?, Vec::new());
        let body = self.convert_region(op, source, |this| {
            for copy in copies {
                for (outside, inside) in this.enter_copy(copy) {
                    hidden.push((outside, this.acc.renamed.insert(outside, inside)));
                }
            }
            arguments.to_vec()
        });
        for (outside, before) in hidden.into_iter().rev() {
            match before {
                Some(before) => self.acc.renamed.insert(outside, before),
                None => self.acc.renamed.remove(&outside),
            };
        }
        body
    }

    /// Keeps `op` for those that use its result, and gives the name of that.
    fn describe(&mut self, op: &'a Operation<'a>) -> Result<Name> {
        let name = op.result.ok_or_else(|| op.malformed("needs a result"))?;
        op.entries.iter().for_each(|entry| entry.consumed.set(true));
        self.acc.described.insert(name, op);
        Ok(name)
    }

    fn described(&self, name: Name) -> Result<&'a Operation<'a>> {
        let found = self.acc.described.get(&name).copied();
        found.ok_or_else(|| self.misused(Code::Syntax, name, "is not described here"))
    }

    fn shared_variable(&mut self, op: &'a Operation<'a>) -> Result<Value> {
        let &variable = op.operands.first().ok_or_else(|| op.malformed("needs a variable"))?;
        let (address, name) = (self.lookup(variable)?, self.describe(op)?);
        if op.flag("implicit")
            && op.result_type.starts_with("!fir.ref<")
            && let Some(ty) = op.get("varType").map(Attr::text)
            && let Some(ty) = intrinsic_type(&mut self.module, ty).filter(|ty| ty.is_scalar())
        {
            self.acc.implicit_scalars.insert(address, ty);
        }
        self.bind(name, address).map(|()| address)
    }

    /// The address of a variable. A character variable may come paired with its length.
    fn address_in(&mut self, variable: Value) -> Option<Value> {
        match self.ty(variable) {
            Type::PTR => Some(variable),
            ty if crate::flang::descriptor::refers_to_data(&self.module, ty) => {
                Some(self.extract(variable, 0))
            }
            _ => None,
        }
    }
}
