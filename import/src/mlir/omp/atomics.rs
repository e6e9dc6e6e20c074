//! Atomics. MLIR's read stores what it reads, and its capture is a pair of atomics.

use omplower_ir::{Atomic, AtomicKind, Build, Captured, Clauses, Def, Directive, Op, Type, Value};

use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::Operation;

/// One atomic operation, without its clauses.
struct Access<'a> {
    ty: Type,
    address: Value,
    kind: AtomicKind,
    /// Where the result goes, and the type of that address.
    destination: Option<(Value, &'a str)>,
}

impl<'a> Importer<'a> {
    pub fn atomic(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let access = self.atomic_access(op)?;
        self.emit_atomic(op, access)
    }

    pub fn atomic_capture(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let not_a_pair =
            || op.malformed("must pair a read with an update or write of one variable");
        let [region] = op.exact_regions()?;
        let Some([first, second, _]) = region.straight_line() else { return Err(not_a_pair()) };
        let first = self.consume(first, |this| this.atomic_access(first))?;
        let second = self.consume(second, |this| this.atomic_access(second))?;
        let (read, change, captured) = match first.kind {
            AtomicKind::Read => (first, second, Captured::Old),
            _ => (second, first, Captured::New),
        };
        let (old, body) = match change.kind {
            _ if (read.kind, read.address) != (AtomicKind::Read, change.address) => {
                return Err(not_a_pair());
            }
            AtomicKind::Update { old, body, .. } => (old, body),
            AtomicKind::Write { value } => {
                let body = self.region(Op::Yield { value: Some(value) }, |_| {});
                (Def(self.module.new_param(change.ty)), body)
            }
            _ => return Err(not_a_pair()),
        };
        let kind = AtomicKind::Update { capture: Some(captured), old, body };
        self.emit_atomic(op, Access { kind, destination: read.destination, ..change })
    }

    fn atomic_access(&mut self, op: &'a Operation<'a>) -> Result<Access<'a>> {
        match op.name.split_once(".atomic.").map_or("", |(_, kind)| kind) {
            "read" => {
                let ([address, to], ty) =
                    (self.atomic_operands(op)?, self.type_attribute(op, "element_type")?);
                let reference = op.operand_type(1);
                Ok(Access {
                    ty,
                    address,
                    kind: AtomicKind::Read,
                    destination: Some((to, reference)),
                })
            }
            "write" => {
                let [address, value] = self.atomic_operands(op)?;
                let kind = AtomicKind::Write { value };
                Ok(Access { ty: self.ty(value), address, kind, destination: None })
            }
            "update" => {
                let ([address], [source]) = (self.atomic_operands(op)?, op.exact_regions()?);
                let [ty] = self.argument_types(source.arguments())?[..] else {
                    return Err(op.malformed("takes the old value as its one argument"));
                };
                let old = self.module.new_param(ty);
                let body = self.convert_region(op, source, |_| vec![old])?;
                let kind = AtomicKind::Update { capture: None, old: Def(old), body };
                Ok(Access { ty, address, kind, destination: None })
            }
            _ => Err(op.malformed("is not an atomic access")),
        }
    }

    /// OpenACC's `if` may follow them. An access that need not be atomic is no worse for it.
    fn atomic_operands<const N: usize>(&self, op: &Operation<'a>) -> Result<[Value; N]> {
        match self.lookup_all(op.operands)?.split_first_chunk() {
            Some((&operands, [_condition])) if op.name.starts_with("acc.") => Ok(operands),
            _ => self.operands(op),
        }
    }

    fn emit_atomic(&mut self, op: &Operation<'a>, access: Access<'a>) -> Result<()> {
        let Access { ty, address, kind, destination } = access;
        let (directive, clauses) = match op.name.starts_with("acc.") {
            true => (Directive::AccAtomic, Clauses::default()),
            false => (Directive::Atomic, self.atomic_clauses(op)?),
        };
        let result =
            self.emit(Op::Atomic(Box::new(Atomic { directive, ty, address, clauses, kind })));
        if let Some((value, (destination, reference))) = result.zip(destination) {
            let value = self.assigned_to(reference, value);
            self.store(value, destination);
        }
        Ok(())
    }
}
