//! Atomics. MLIR's read stores what it reads, and its capture is a pair of atomics.

use omplower_ir::{Atomic, AtomicKind, Build, Captured, Clauses, Def, Directive, Op, Type, Value};

use crate::error::Result;
use crate::importer::Importer;
use crate::syntax::Operation;

/// One atomic operation, without its clauses.
struct Access {
    ty: Type,
    address: Value,
    kind: AtomicKind,
    /// Where the result goes.
    destination: Option<Value>,
}

impl<'a> Importer<'a> {
    pub(super) fn atomic(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let (access, clauses) = (self.atomic_access(op)?, self.atomic_clauses(op)?);
        self.emit_atomic(access, clauses);
        Ok(())
    }

    pub(super) fn atomic_capture(&mut self, op: &'a Operation<'a>) -> Result<()> {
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
        let clauses = self.atomic_clauses(op)?;
        self.emit_atomic(Access { kind, destination: read.destination, ..change }, clauses);
        Ok(())
    }

    fn atomic_access(&mut self, op: &'a Operation<'a>) -> Result<Access> {
        match op.name {
            "omp.atomic.read" => {
                let ([address, to], ty) =
                    (self.operands(op)?, self.type_attribute(op, "element_type")?);
                Ok(Access { ty, address, kind: AtomicKind::Read, destination: Some(to) })
            }
            "omp.atomic.write" => {
                let [address, value] = self.operands(op)?;
                let kind = AtomicKind::Write { value };
                Ok(Access { ty: self.ty(value), address, kind, destination: None })
            }
            "omp.atomic.update" => {
                let ([address], [source]) = (self.operands(op)?, op.exact_regions()?);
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

    fn emit_atomic(&mut self, access: Access, clauses: Clauses) {
        let Access { ty, address, kind, destination } = access;
        let atomic = Atomic { directive: Directive::Atomic, ty, address, clauses, kind };
        if let Some((value, destination)) = self.emit(Op::Atomic(Box::new(atomic))).zip(destination)
        {
            self.store(value, destination);
        }
    }
}
