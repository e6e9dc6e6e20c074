//! Atomics. MLIR's read stores what it reads, and its capture is a pair of atomics.

use omplower_ir::{
    Atomic, AtomicKind, Build, Captured, Clause, Clauses, Def, Directive, Op, Ordering, Type, Value,
};

use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::{Attr, Operation};

/// One atomic operation, without its clauses.
struct Access {
    ty: Type,
    address: Value,
    kind: AtomicKind,
    /// Where the result goes.
    destination: Option<Value>,
}

pub fn atomic<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let access = atomic_access(b, op)?;
    emit_atomic(b, op, access)
}

pub fn atomic_capture<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let not_a_pair = || op.malformed("must pair a read with an update or write of one variable");
    let [region] = op.exact_regions()?;
    let Some([first, second, _]) = region.straight_line() else { return Err(not_a_pair()) };
    let first = b.consume(first, |b| atomic_access(b, first))?;
    let second = b.consume(second, |b| atomic_access(b, second))?;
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
            let body = b.region(Op::Yield { value: Some(value) }, |_| {});
            (Def(b.module.new_param(change.ty)), body)
        }
        _ => return Err(not_a_pair()),
    };
    let kind = AtomicKind::Update { capture: Some(captured), old, body };
    emit_atomic(b, op, Access { kind, destination: read.destination, ..change })
}

fn atomic_access<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<Access> {
    match op.name.split_once(".atomic.").map_or("", |(_, kind)| kind) {
        "read" => {
            let ([address, to], ty) =
                (atomic_operands(b, op)?, b.type_attribute(op, "element_type")?);
            Ok(Access { ty, address, kind: AtomicKind::Read, destination: Some(to) })
        }
        "write" => {
            let [address, value] = atomic_operands(b, op)?;
            let kind = AtomicKind::Write { value };
            Ok(Access { ty: b.ty(value), address, kind, destination: None })
        }
        "update" => {
            let ([address], [source]) = (atomic_operands(b, op)?, op.exact_regions()?);
            let [ty] = b.argument_types(source.arguments())?[..] else {
                return Err(op.malformed("takes the old value as its one argument"));
            };
            let old = b.module.new_param(ty);
            let body = b.convert_region(op, source, &[old])?;
            let kind = AtomicKind::Update { capture: None, old: Def(old), body };
            Ok(Access { ty, address, kind, destination: None })
        }
        _ => Err(op.malformed("is not an atomic access")),
    }
}

/// OpenACC's `if` may follow them. An access that need not be atomic is no worse for it.
fn atomic_operands<const N: usize>(b: &Body<'_, '_>, op: &Operation<'_>) -> Result<[Value; N]> {
    match b.lookup_all(op.operands)?.split_first_chunk() {
        Some((&operands, [])) => Ok(operands),
        Some((&operands, [_condition])) if op.name.starts_with("acc.") => Ok(operands),
        _ => Err(op.malformed(&format!("takes {N} operands"))),
    }
}

fn emit_atomic<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>, access: Access) -> Result<()> {
    let Access { ty, address, kind, destination } = access;
    let (directive, clauses) = if op.name.starts_with("acc.") {
        (Directive::AccAtomic, Clauses::default())
    } else {
        (Directive::Atomic, clauses(op)?)
    };
    let result = b.emit(Op::Atomic(Box::new(Atomic { directive, ty, address, clauses, kind })));
    if let Some((value, destination)) = result.zip(destination) {
        b.store(value, destination);
    }
    Ok(())
}

fn clauses(op: &Operation<'_>) -> Result<Clauses> {
    let ordering = op.read("memory_order", |it| it.keyword(Ordering::from_name))?;
    let ordering = ordering.filter(|&ordering| ordering != Ordering::Relaxed);
    Ok(ordering.map(Clause::MemoryOrder).into_iter().chain(hint(op)?).collect())
}

/// The `hint` of an atomic or a critical section.
pub fn hint(op: &Operation<'_>) -> Result<Option<Clause>> {
    Ok(op.read("hint", Attr::int)?.filter(|&bits| bits != 0).map(Clause::Hint))
}
