//! The `omp` dialect.

mod canonical;
mod clauses;
mod groups;
mod header;
mod loops;
mod recipes;
mod scan;
mod sharing;
mod target;

use omplower_ir::{Build, Clause, Constant, Directive, Op, Region, Shape, Value};

pub use self::clauses::HIDDEN_NOWAIT;
pub use self::groups::{Group, argument_order, operand_order};
use self::header::{Argument, Header};
pub use self::scan::check_no_scan;
use super::atomics;
use super::body::Body;
use crate::error::Result;
use crate::syntax::Operation;

/// Converts a top-level operation, whose name without the dialect is `name`.
pub fn definition<'a>(b: &mut Body<'_, 'a>, name: &str, op: &'a Operation<'a>) -> Result<()> {
    match name {
        "private" => recipes::privatizer(b, op),
        "declare_reduction" => recipes::reducer(b, op),
        "critical.declare" => atomics::hint(op).map(drop),
        _ => Err(op.unknown()),
    }
}

/// Converts an operation in a block, whose name without the dialect is `name`.
pub fn operation<'a>(
    b: &mut Body<'_, 'a>,
    name: &str,
    op: &'a Operation<'a>,
) -> Result<Option<Value>> {
    match name {
        "threadprivate" => return threadprivate(b, op).map(Some),
        "map.info" => return target::map_info(b, op).map(Some),
        "terminator" => return Ok(b.emit(Op::Terminator)),
        "yield" => return Ok(b.emit(Op::Yield { value: b.optional(op, op.operands)? })),
        "atomic.read" | "atomic.write" | "atomic.update" => atomics::atomic(b, op),
        "atomic.capture" => atomics::atomic_capture(b, op),
        "scan" => scan::scan(b, op),
        "new_cli" => Ok(()),
        "canonical_loop" => canonical::canonical_loop(b, op),
        "tile" => canonical::tile(b, op),
        "unroll_heuristic" => canonical::unroll(b, op),
        _ => directive(b, op),
    }?;
    Ok(None)
}

fn directive<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<()> {
    let header = clauses::header(b, op, Vec::new())?;
    let body = match header.directive.shape() {
        Shape::Level => return loops::loop_stack(b, header),
        Shape::Block if header.directive == Directive::Sections => Some(sections(b, &header)?),
        Shape::Block => Some(body(b, op, &header.arguments)?),
        Shape::Standalone | Shape::Atomic => op.exact_regions::<0>().map(|_| None)?,
    };
    b.construct(header.directive, header.clauses, body);
    Ok(())
}

fn body<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>, arguments: &[Argument]) -> Result<Region> {
    let ([source], region) = (op.exact_regions()?, b.module.new_region(&[]));
    b.inside(region, |b| {
        let values: Vec<_> = arguments.iter().map(|argument| argument.enter(b)).collect();
        b.fill(op, source, &values)
    })?;
    Ok(region)
}

/// The body of `omp.sections`, each of whose sections repeats its arguments.
fn sections<'a>(b: &mut Body<'_, 'a>, header: &Header<'a>) -> Result<Region> {
    let [source] = header.op.exact_regions()?;
    let members = source.straight_line().ok_or_else(|| header.op.malformed("has one block"))?;
    header.bind_wrapper(b, source)?;
    let region = b.module.new_region(&[]);
    b.inside(region, |b| {
        members.iter().try_for_each(|member| {
            b.consume(member, |b| match member.name {
                "omp.section" => {
                    let body = body(b, member, &header.arguments)?;
                    b.construct(Directive::Section, None::<Clause>, Some(body));
                    Ok(())
                }
                "omp.terminator" => operation(b, "terminator", member).map(drop),
                _ => Err(member.malformed("cannot stand between sections")),
            })
        })
    })?;
    b.scope.unbind(source);
    Ok(region)
}

fn threadprivate<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<Value> {
    let [address] = b.operands(op)?;
    let Some(&Constant::Address { symbol, offset: offset @ 0.. }) = b.module.as_constant(address)
    else {
        return Err(op.unsupported("is not given the address of a global"));
    };
    let copy = b.value(Op::Threadprivate { global: symbol });
    Ok(b.offset(copy, offset.cast_unsigned()))
}
