//! The `acc` dialect.
//!
//! An operation that names a variable stands before the construct that lists it, and its result
//! is the variable's address on the device. For shared data that is the address that it has.

mod clauses;
mod header;
mod loops;
mod routines;
mod variables;

use omplower_ir::{Build, Clause, Directive, Op, Shape, Value};

pub use self::loops::bound_if_unbounded;
pub use self::routines::state_routines;
pub use self::variables::{await_construct, describe_variable};
use super::atomics;
use super::body::Body;
use crate::edit::replace_exits;
use crate::error::Result;
use crate::syntax::Operation;

/// Converts a top-level operation, whose name without the dialect is `name`.
pub fn definition<'a>(_: &mut Body<'_, 'a>, name: &str, op: &'a Operation<'a>) -> Result<()> {
    match name {
        "routine" => routines::clauses(op).map(drop),
        "private.recipe" | "firstprivate.recipe" | "reduction.recipe" => {
            variables::check_recipe(op)
        }
        _ => Err(op.unknown()),
    }
}

/// Converts an operation in a block, whose name without the dialect is `name`.
pub fn operation<'a>(
    b: &mut Body<'_, 'a>,
    name: &str,
    op: &'a Operation<'a>,
) -> Result<Option<Value>> {
    b.pending.has_acc = true;
    match name {
        "yield" => _ = b.emit(Op::Yield { value: b.optional(op, op.operands)? }),
        "terminator" => _ = b.emit(Op::Terminator),
        "bounds" => _ = op.exact_groups::<5>().and(b.describe(op))?,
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
        | "declare_link" => {
            variables::shared(b, op)?;
        }
        "cache" => {
            let list = Clause::List(vec![variables::shared(b, op)?]);
            b.construct(Directive::AccCache, [list], None);
        }
        "private" | "firstprivate" | "reduction" => variables::copied(b, op)?,
        "atomic.read" | "atomic.write" | "atomic.update" => atomics::atomic(b, op)?,
        "atomic.capture" => atomics::atomic_capture(b, op)?,
        "loop" => loops::acc_loop(b, op)?,
        "declare_enter" => directive(b, Directive::AccDeclare, op)?,
        _ => directive(b, Directive::from_name(op.name).ok_or_else(|| op.unknown())?, op)?,
    }
    Ok(None)
}

fn directive<'a>(b: &mut Body<'_, 'a>, directive: Directive, op: &'a Operation<'a>) -> Result<()> {
    let header = clauses::header(b, directive, op)?;
    let body = if directive.shape() == Shape::Block {
        let body = header.convert_body(b, op, &[])?;
        replace_exits(b, body, |b, _| _ = b.emit(Op::Terminator));
        Some(body)
    } else {
        op.exact_regions::<0>().map(|_| None)?
    };
    b.construct(directive, header.into_clauses(), body);
    Ok(())
}
